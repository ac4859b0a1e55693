"""The search over cost thresholds: grow until a plan appears, then close the gap."""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.engines.protocol import Engine
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import decimal_grid
from mace_causal.solving.bracket import Bracket, refuse_undercut, take
from mace_causal.solving.fallback import random_search
from mace_causal.solving.polish import (
    NEGLIGIBLE_GAP,
    POLISHED_GAP,
    needs_shrinking,
    polish,
    room_to_polish,
    shrinking,
)
from mace_causal.solving.proposals import closes_at_once
from mace_causal.spec.expressions.long_numbers import TooClose
from mace_causal.spec.numbers import Bound

# The gap is closed to this share of epsilon. The rest is spent on short decimals.
_GAP = Fraction(3, 5)
# A linear program's bound touches the optimum of its own formulas. A certificate's formulas have another
# reach, and so allow for slightly other rounding. Such a bound gives way by this share of epsilon,
# or by a tenth of what is negligible if that is less.
_ROOM_FOR_CERTIFICATE = Fraction(1, 200)


def minimise(
    query: Query, engine: str, deadline: Deadline, known: Bracket | None = None, start: Replayed | None = None
) -> Bracket:
    """The cheapest plan, or the best plan and bound that the time allows.

    `known` has a proved bound, and `start` is a plan that works.
    """
    bracket = replace(known, best=start) if known else Bracket(best=start)
    spare = min(max(deadline.remaining, 0.0) / 10, 1.0)
    searching = deadline.earlier(spare)
    try:
        solver = _start(query, engine, bracket, searching)
        if start is None and closes_at_once(query, engine, solver, bracket, searching):
            return _reported(query, bracket, known)
        _close(query, solver, bracket, searching)
    except OutOfTime:
        bracket.best = random_search(query, bracket.best, deadline.earlier(spare / 3))
    except TooClose:
        if bracket.best is None:
            raise
    if bracket.best:
        _finish(query, engine, bracket, deadline)
    if bracket.best and needs_shrinking(query, bracket.best.plan):
        bracket.best = _shrunk(query, engine, bracket.best, deadline)
    return _reported(query, bracket, known)


def _start(query: Query, engine: str, bracket: Bracket, deadline: Deadline) -> Engine:
    deadline.check()
    return engines.start(engine, query, deadline, bracket.lower_bound)


def _close(
    query: Query, solver: Engine, bracket: Bracket, deadline: Deadline, patience: float = math.inf
) -> None:
    """Close the bracket. Only a proof raises its lower end, and only a replayed plan lowers its upper end.

    `patience` is how many probes may be left undecided.
    """
    undecided: list[Bound] = []
    closing = False
    while not bracket.is_within(_GAP * query.epsilon) and len(undecided) <= patience:
        threshold = _next_threshold(query, solver, bracket, undecided, closing)
        if threshold is None:
            return
        before = bracket.lower_bound, bracket.upper_bound
        take(query, solver.probe(threshold), bracket, deadline)
        if before == (bracket.lower_bound, bracket.upper_bound):
            undecided.append(threshold)
        # A new plan is often the optimum itself, which one probe just below it can prove.
        closing = not closing and bracket.upper_bound < before[1]


def _finish(query: Query, engine: str, bracket: Bracket, deadline: Deadline) -> None:
    """Tighten the bracket if epsilon is much of the cost, and spend what is left on a plainer plan."""
    assert bracket.best is not None
    if NEGLIGIBLE_GAP * query.negligible(bracket.best.plan, bracket.best.cost) < POLISHED_GAP * query.epsilon:
        with suppress(OutOfTime, TooClose):
            _tighten(query, engine, bracket, deadline.halfway())
    floor = Fraction(bracket.lower_bound)
    query, budget = room_to_polish(query, bracket.best.plan, bracket.best.cost, floor)
    bracket.best = polish(query, bracket.best, floor, budget, deadline)


def _tighten(query: Query, engine: str, bracket: Bracket, deadline: Deadline) -> None:
    """Search again with a finer epsilon, until the gap is negligible.

    Each round has a smaller epsilon than the last, down to a floor. One that leaves its gap open is the last.
    """
    epsilon = query.epsilon
    while (best := bracket.best) and bracket.is_within(_GAP * epsilon):
        if bracket.is_within(NEGLIGIBLE_GAP * query.negligible(best.plan, best.cost)):
            return
        # The optimum may be far below the plan in hand, so aim lower at once.
        epsilon = query.negligible(best.plan, max(Fraction(bracket.lower_bound), best.cost / 10))
        finer = query.within(epsilon)
        _close(finer, _start(finer, engine, bracket, deadline), bracket, deadline, patience=1)


def _shrunk(query: Query, engine: str, best: Replayed, deadline: Deadline) -> Replayed:
    smaller = shrinking(query, best.plan)
    with suppress(TooClose):
        sizes = Bracket(best=smaller.replayed_as_listed(best.plan))
        with suppress(OutOfTime):
            _close(smaller, _start(smaller, engine, sizes, deadline), sizes, deadline)
        if sizes.best:
            _finish(smaller, engine, sizes, deadline)
            shrunk = query.replayed_as_listed(sizes.best.plan)
            return shrunk if shrunk and shrunk.cost <= best.cost else best
    return best


def _reported(query: Query, bracket: Bracket, known: Bracket | None) -> Bracket:
    refuse_undercut(query, bracket)
    bound, earlier = bracket.lower_bound, known.lower_bound if known else Fraction(0)
    if bracket.proof != "exact" and bound < math.inf:
        room = _ROOM_FOR_CERTIFICATE * query.epsilon
        if best := bracket.best:
            room = min(room, query.negligible(best.plan, best.cost) / 10)
        bound = max(bound - room, earlier)
    return Bracket(min(bound, bracket.upper_bound), bracket.best, bracket.proof)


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
