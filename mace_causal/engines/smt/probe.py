"""One question to Z3: is there a plan this cheap? And what to try when its candidates sit on a boundary."""

import math
from fractions import Fraction

from mace_causal.encoders.encoding import Encoding
from mace_causal.encoders.linear import Formula, Values, plus
from mace_causal.engines.protocol import Undecided
from mace_causal.engines.refinement import Refinement, exclude_candidate, refine_around
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import continuous, decimal_grid, round_to_working_plan, works_as_it_is
from mace_causal.spec.numbers import Bound

_MOST_EXCLUDED = 60
"""How many candidates with real-valued actions one probe rules out, one at a time, before it gives up."""


class Probe(Refinement[Replayed]):
    def __init__(self, encoding: Encoding, solver: Z3Solver, threshold: Bound) -> None:
        self.encoding, self.query, self.solver, self.threshold = encoding, encoding.query, solver, threshold
        self._attempts = self._excluded = 0
        self._wants_nominal = self._is_nominal = False

    def solve(self) -> Values | None:
        """After an exclusion, first try without the model's tolerance: if that fails, most others go too."""
        within, nominal = self.encoding.costs_at_most(self.threshold), self.encoding.formulas.nominal
        values = self.solver.solve([within, *nominal]) if self._wants_nominal and nominal else None
        self._wants_nominal, self._is_nominal = False, values is not None
        return values or self.solver.solve([within])

    def check(self, values: Values) -> Replayed | None:
        budget = plus(self.threshold, self.query.epsilon / 4)
        return round_to_working_plan(
            self.query, self.encoding.actions.plan(values), budget, self.solver.deadline
        )

    def refine(self, values: Values) -> bool:
        return refine_around(self.encoding, values)

    def look_nearby(self, values: Values, is_refined: bool) -> Replayed | None:
        if self._is_nominal:
            return None
        self._attempts += 1
        epsilon = self.query.epsilon
        if is_refined:
            return None if self._attempts % 4 else self._safe_side(values, (Fraction(1, 100), epsilon))
        if self._excluded % 8 or not continuous(self.query, self.encoding.actions.plan(values)):
            return None
        found = self._safe_side(values, (epsilon / 16, epsilon / 10**5))
        return found or (None if self._excluded else self._on_grid())

    def exclude(self, values: Values) -> None:
        candidate = self.encoding.actions.plan(values)
        works = works_as_it_is(self.query, candidate)
        if not self._is_nominal:
            self._wants_nominal = bool(continuous(self.query, candidate))
            self._excluded += self._wants_nominal
            if works or self._excluded > _MOST_EXCLUDED:
                raise Undecided
        if not works:
            exclude_candidate(self.encoding, values)

    def _safe_side(self, values: Values, margins: tuple[Fraction, ...]) -> Replayed | None:
        """Ask again, keeping clear of each boundary that the failed candidates sit on."""
        for margin in margins:
            kept, tried, latest = [self._nearly_within()], set(), values
            for _ in range(4):
                zones = [zone for zone in self._zones(latest, margin) if zone not in tried]
                tried.update(zones)
                before, solution = len(kept), self.solver.solve([*kept, *zones])
                for group in [zones] if solution else [[zone] for zone in zones]:
                    if clear := solution or self.solver.solve([*kept, *group]):
                        kept, latest = [*kept, *group], clear
                if len(kept) == before:
                    break
                if found := self.check(latest):
                    return found
                self.refine(latest)
        return None

    def _zones(self, values: Values, margin: Fraction) -> list[Formula]:
        """For each boundary that the solution is near: that a plan keeps clear of it, on either side."""
        formulas, zones = self.encoding.formulas, []
        for form in list(formulas.edges.values()):
            width = plus(form.high, -form.low)
            gap = margin * (width if isinstance(width, Fraction) else 1)
            if abs(form.at(values)) < gap:
                zones.append(formulas.any(formulas.at_least_0(side - gap) for side in (form, -form)))
        return zones

    def _on_grid(self) -> Replayed | None:
        """Ask for changes that are short decimals already, since an equality survives no rounding."""
        query, formulas = self.query, self.encoding.formulas
        if not query.has_equalities:
            return None
        moves = {name: move for name, move in self.encoding.actions.moves.items() if move.lever.unit is None}
        wanted = [self._nearly_within()]
        for name, move in moves.items():
            grid = decimal_grid(query.epsilon / (100 * len(moves) * (move.lever.prices.dearer.rate or 1)))
            steps = formulas.number(f"decimals of {name}", -math.inf, math.inf, whole=True)
            wanted.append(formulas.is_0(move.change - steps * grid))
        values = self.solver.solve(wanted)
        return self.check(values) if values else None

    def _nearly_within(self) -> Formula:
        return self.encoding.costs_at_most(plus(self.threshold, self.query.epsilon / 8))
