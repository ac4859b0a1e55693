"""The question behind a certificate: does any plan cost strictly less than a claimed bound?"""

from fractions import Fraction

import z3

from mace_causal.encoders.encoding import Encoding
from mace_causal.encoders.linear import Values
from mace_causal.engines.protocol import Undecided
from mace_causal.engines.refinement import Refinement, exclude_candidate, refine_around
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import round_to_working_plan, works_as_it_is
from mace_causal.spec.numbers import Bound

_MOST_EXCLUDED = 500


class CheaperPlan(Refinement[Replayed]):
    def __init__(self, encoding: Encoding, bound: Bound) -> None:
        self.encoding, self.bound, formulas = encoding, bound, encoding.formulas
        if isinstance(bound, Fraction):
            formulas.require(formulas.at_least_0(-encoding.cost + bound, strict=True))
        self._solver, self._excluded = Z3Solver(formulas, z3.Context(), formulas.deadline), 0

    def solve(self) -> Values | None:
        """A candidate that needs none of the model's tolerance comes first: it rules out most."""
        nominal = self.encoding.formulas.nominal
        return (self._solver.solve(nominal) if nominal else None) or self._solver.solve()

    def check(self, values: Values) -> Replayed | None:
        query, candidate = self.encoding.query, self.encoding.actions.plan(values)
        found = round_to_working_plan(query, candidate, self.bound, self._solver.deadline)
        return found if found and found.cost < self.bound else None

    def refine(self, values: Values) -> bool:
        return refine_around(self.encoding, values)

    def exclude(self, values: Values) -> None:
        self._excluded += 1
        # One that works, and reaches the bound only by rounding, neither refutes it nor may be excluded.
        works = works_as_it_is(self.encoding.query, self.encoding.actions.plan(values))
        if works or self._excluded >= _MOST_EXCLUDED:
            raise Undecided
        exclude_candidate(self.encoding, values)
