"""The search over cost thresholds: grow until a plan appears, then close the gap."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.engines.protocol import Engine
from mace_causal.results.findings import ProofKind
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, replay
from mace_causal.semantics.rounding import decimal_grid
from mace_causal.solving.fallback import random_search
from mace_causal.solving.polish import needs_shrinking, polish, shrinking, without_idle_actions
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bound

# The gap is closed to this share of epsilon. The rest is spent on short decimals.
_GAP = Fraction(3, 5)
# A linear program's bound touches the optimum of its own formulas. A certificate's formulas have another
# reach, and so allow for slightly other rounding. Such a bound gives way by this share of epsilon.
_ROOM_FOR_CERTIFICATE = Fraction(1, 200)
# Writing a plan's numbers as floats moves its cost, by far less than this share of epsilon.
_ROUNDING_OF_COSTS = Fraction(1, 1000)


@dataclass
class Bracket:
    """The optimum lies between a proved bound and the cost of a plan that works."""

    lower_bound: Bound = Fraction(0)
    best: Replayed | None = None
    proof: ProofKind = "exact"

    @property
    def upper_bound(self) -> Bound:
        return self.best.cost if self.best else math.inf

    def is_within(self, gap: Fraction) -> bool:
        return self.lower_bound == math.inf or self.upper_bound - self.lower_bound <= gap


def minimise(query: Query, engine: str, deadline: Deadline, known: Bracket | None = None) -> Bracket:
    """The cheapest plan, or the best plan and bound that the time allows. `known` has a proved bound."""
    bracket = replace(known, best=None) if known else Bracket()
    spare = min(max(deadline.remaining, 0.0) / 10, 1.0)
    try:
        close_bracket(query, engines.start(engine, query, Deadline(deadline.at - spare)), bracket)
    except OutOfTime:
        bracket.best = random_search(query, bracket.best, Deadline(deadline.at - spare / 3))
    if bracket.best is None:
        return _reported(query, bracket, known)
    best = _polished(query, bracket)
    if needs_shrinking(query, best.plan):
        smaller = shrinking(query, best.plan)
        sizes = Bracket(best=replay(smaller.request, best.plan))
        with suppress(OutOfTime):
            close_bracket(smaller, engines.start(engine, smaller, deadline), sizes)
        if sizes.best:
            shrunk = replay(query.request, _polished(smaller, sizes).plan)
            best = shrunk if shrunk and shrunk.cost <= best.cost else best
    return _reported(query, replace(bracket, best=best), known)


def _reported(query: Query, bracket: Bracket, known: Bracket | None) -> Bracket:
    _refuse_undercut(query, bracket)
    bound, earlier = bracket.lower_bound, known.lower_bound if known else Fraction(0)
    if bracket.proof != "exact" and bound < math.inf:
        bound = max(bound - _ROOM_FOR_CERTIFICATE * query.epsilon, earlier)
    return replace(bracket, lower_bound=min(bound, bracket.upper_bound))


def _refuse_undercut(query: Query, bracket: Bracket) -> None:
    if bracket.lower_bound > bracket.upper_bound + _ROUNDING_OF_COSTS * query.epsilon:
        raise RecourseError(
            "A plan that works costs less than a bound that was proved, so no result could be trusted. "
            "If you registered a reader, it is not equivalent to the model. Otherwise, please report it."
        )


def _polished(query: Query, bracket: Bracket) -> Replayed:
    assert bracket.best is not None
    floor = Fraction(bracket.lower_bound)
    return polish(query, bracket.best, floor, floor + query.epsilon * Fraction(99, 100))


def close_bracket(query: Query, engine: Engine, bracket: Bracket) -> None:
    """Close the bracket. Only a proof raises its lower end, and only a replayed plan lowers its upper end."""
    undecided: list[Bound] = []
    closing = False
    while not bracket.is_within(_GAP * query.epsilon):
        threshold = _next_threshold(query, engine, bracket, undecided, closing)
        if threshold is None:
            return
        answer, before = engine.probe(threshold), (bracket.lower_bound, bracket.upper_bound)
        if answer.lower_bound > bracket.lower_bound:
            bracket.lower_bound, bracket.proof = answer.lower_bound, answer.proof
        if answer.found and answer.found.cost < bracket.upper_bound:
            bracket.best = without_idle_actions(query, answer.found, bracket.lower_bound)
        _refuse_undercut(query, bracket)
        if before == (bracket.lower_bound, bracket.upper_bound):
            undecided.append(threshold)
        # A new plan is often the optimum itself, which one probe just below it can prove.
        closing = not closing and bracket.upper_bound < before[1]


def _next_threshold(
    query: Query, engine: Engine, bracket: Bracket, undecided: list[Bound], closing: bool
) -> Bound | None:
    """None once every threshold worth asking about has been left undecided."""
    low, high, epsilon = bracket.lower_bound, bracket.upper_bound, query.epsilon
    grid = decimal_grid(epsilon / 50)
    in_doubt = [
        threshold for threshold in undecided if low <= threshold < high or threshold == high == math.inf
    ]
    if bracket.best is None:
        grown = max(max([low, *in_doubt]) * engine.growth, engine.first_threshold)
        if grown < query.dearest:
            return math.ceil(grown / grid) * grid
        if math.inf not in in_doubt:
            return math.inf
        # The widest question is undecided, but a narrower one may still give a plan or a bound.
        high = min(in_doubt) if len(in_doubt) > 1 else query.dearest + epsilon
        return (
            math.ceil((low + high) / 2 / grid) * grid
            if high - low > epsilon and len(undecided) < 20
            else None
        )
    last = math.floor((high - epsilon / 2) / grid) * grid
    if not in_doubt:
        middle = min((low + high) / 2, max(low * engine.growth, engine.first_threshold))
        return last if closing else min(last, math.ceil(middle / grid) * grid)
    # Work toward the thresholds left undecided, from above for a plan and from below for a bound.
    for start, end in ((max(in_doubt), last), (low, min(in_doubt))):
        if end - start > epsilon / 4:
            return math.ceil((start + end) / 2 / grid) * grid
    return None
