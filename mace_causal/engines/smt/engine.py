"""The reference engine: the encoders' formulas on Z3, in exact arithmetic."""

import math
from fractions import Fraction
from functools import cached_property
from itertools import count

import z3

from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.linear import Formula, Values, plus
from mace_causal.engines.protocol import Answer
from mace_causal.engines.smt.z3_solver import GaveUp, Z3Solver
from mace_causal.predictors.forms import Network
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import continuous, decimal_grid, round_to_working_plan, works_as_it_is
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.numbers import Bound

_MOST_BLURRED = 60
"""How many candidates with real-valued actions one probe rules out, one at a time, before it gives up."""
_SMALL_TREES = 200


def objection(query: Query) -> str | None:
    """Why the engine cannot take the query. Z3 takes them all."""
    return None


def start(query: Query, deadline: Deadline) -> "Smt":
    return Smt(query, deadline)


class Smt:
    growth = Fraction(8, 5)

    def __init__(self, query: Query, deadline: Deadline, refinements: Refinements | None = None) -> None:
        self.query, self.deadline, self.refinements = query, deadline, refinements or Refinements()
        self.first_threshold: Bound = Fraction(1, 200) if shrinks_with_reach(query) else math.inf
        self.encoding: Encoding | None = None
        self._solver: Z3Solver | None = None

    @cached_property
    def _context(self) -> z3.Context:
        return z3.Context()

    def probe(self, threshold: Bound) -> Answer:
        encoding = self._encode(threshold)
        if encoding.is_refuted:
            return Answer(lower_bound=encoding.threshold)
        self._solver = self._solver or Z3Solver(encoding.formulas, self._context, self.deadline)
        try:
            return self._decide(encoding, self._solver, threshold)
        except GaveUp:
            return Answer()

    def _encode(self, threshold: Bound) -> Encoding:
        """Keep the solver, and what it has learned, unless the reach has grown or has shrunk by much."""
        kept = self.encoding
        worth_shrinking = self.first_threshold < math.inf or (kept is not None and kept.formulas.refiners)
        if kept is None or threshold > kept.threshold or (worth_shrinking and threshold * 3 < kept.threshold):
            self.deadline.check()
            kept = self.encoding = Encoding(self.query, threshold, self.refinements, self.deadline)
            self._solver = None
        return kept

    def _decide(self, encoding: Encoding, solver: Z3Solver, threshold: Bound) -> Answer:
        budget, blurred = plus(threshold, self.query.epsilon / 4), 0
        for attempt in count(1):
            values = solver.solve([encoding.costs_at_most(threshold)])
            if values is None:
                return Answer(lower_bound=threshold)
            candidate = encoding.actions.plan(values)
            if found := round_to_working_plan(self.query, candidate, budget):
                return Answer(found)
            refined, is_continuous = encoding.refine(values), bool(continuous(self.query, candidate))
            tries_safe_side = attempt % 4 == 0 if refined else is_continuous and blurred % 8 == 0
            if tries_safe_side and (found := self._safe_side(encoding, solver, values, threshold, refined)):
                return Answer(found)
            if (
                is_continuous
                and not refined
                and not blurred
                and (found := self._on_grid(encoding, solver, threshold))
            ):
                return Answer(found)
            if not refined:
                blurred += is_continuous
                if blurred > _MOST_BLURRED or works_as_it_is(self.query, candidate):
                    break
                encoding.exclude(values)
                if is_continuous and (found := self._best_case(encoding, solver, threshold, budget)):
                    return Answer(found)
        return Answer()

    def _safe_side(
        self, encoding: Encoding, solver: Z3Solver, values: Values, threshold: Bound, coarse: bool
    ) -> Replayed | None:
        """Ask again, keeping clear of each boundary that the failed candidates sit on."""
        epsilon = self.query.epsilon
        within = encoding.costs_at_most(plus(threshold, epsilon / 8))
        for margin in (Fraction(1, 100), epsilon) if coarse else (epsilon / 16, epsilon / 10**5):
            kept, tried, latest = [within], set(), values
            for _ in range(4):
                zones = [zone for zone in _zones(encoding, latest, margin) if zone not in tried]
                tried.update(zones)
                before = len(kept)
                for group in [zones] if (solution := solver.solve([*kept, *zones])) else [[z] for z in zones]:
                    if clear := solution or solver.solve([*kept, *group]):
                        kept, latest = [*kept, *group], clear
                if len(kept) == before:
                    break
                if found := round_to_working_plan(
                    self.query, encoding.actions.plan(latest), plus(threshold, epsilon / 4)
                ):
                    return found
                encoding.refine(latest)
        return None

    def _on_grid(self, encoding: Encoding, solver: Z3Solver, threshold: Bound) -> Replayed | None:
        """Ask for changes that are short decimals already, since an equality survives no rounding."""
        query, formulas = self.query, encoding.formulas
        if not query.has_equalities:
            return None
        moves = {name: move for name, move in encoding.actions.moves.items() if move.lever.unit is None}
        wanted = [encoding.costs_at_most(plus(threshold, query.epsilon / 8))]
        for name, move in moves.items():
            grid = decimal_grid(query.epsilon / (100 * len(moves) * (move.lever.rate or 1)))
            steps = formulas.number(f"decimals of {name}", -math.inf, math.inf, whole=True)
            wanted.append(formulas.is_0(move.change - steps * grid))
        values = solver.solve(wanted)
        return (
            round_to_working_plan(query, encoding.actions.plan(values), plus(threshold, query.epsilon / 4))
            if values
            else None
        )

    def _best_case(
        self, encoding: Encoding, solver: Z3Solver, threshold: Bound, budget: Bound
    ) -> Replayed | None:
        """Try a candidate that needs none of the model's tolerance: if it fails, most others go with it."""
        if encoding.formulas.nominal:
            values = solver.solve([encoding.costs_at_most(threshold), *encoding.formulas.nominal])
            if values is not None:
                if found := round_to_working_plan(self.query, encoding.actions.plan(values), budget):
                    return found
                if not encoding.refine(values) and not works_as_it_is(
                    self.query, encoding.actions.plan(values)
                ):
                    encoding.exclude(values)
        return None


def _zones(encoding: Encoding, values: Values, margin: Fraction) -> list[Formula]:
    formulas, zones = encoding.formulas, []
    for form in list(formulas.edges.values()):
        width = plus(form.high, -form.low)
        gap = margin * (width if isinstance(width, Fraction) else 1)
        if abs(form.at(values)) < gap:
            zones.append(formulas.any(formulas.at_least_0(side - gap) for side in (form, -form)))
    return zones


def shrinks_with_reach(query: Query) -> bool:
    """Whether a small threshold makes the formulas much smaller."""
    for case in (query, *query.variants):
        if case.is_curved:
            return True
        if not isinstance(case.model, Predicate):
            form = case.model.decision.form
            if len(form.layers) > 1 if isinstance(form, Network) else len(form.axis) > _SMALL_TREES:
                return True
    return False
