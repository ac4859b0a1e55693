"""The search for a slip that makes a given plan fail."""

import math
from dataclasses import replace

import z3

from mace_causal.encoders.counterexample import Counterexamples
from mace_causal.encoders.linear import Values
from mace_causal.engines.protocol import Undecided
from mace_causal.engines.refinement import Refinement
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario, Slip
from mace_causal.spec.actions import Plan

_MOST_EXCLUDED = 60


class FailingSlip(Refinement[Scenario]):
    """It finds the scenario with its slips aimed so that the plan fails, or proves that there is none."""

    def __init__(self, query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> None:
        self.request, self.scenario, self.plan = query.request, scenario, plan
        self._encoding = Counterexamples(query, scenario, plan, deadline)
        self._solver, self._excluded = Z3Solver(self._encoding.formulas, z3.Context(), deadline), 0

    def solve(self) -> Values | None:
        return self._solver.solve()

    def check(self, values: Values) -> Scenario | None:
        worst = self._worsened(self._aimed(values))
        return None if replay(self.request.under(worst), self.plan) else worst

    def refine(self, values: Values) -> bool:
        return self._encoding.formulas.refine(values)

    def exclude(self, values: Values) -> None:
        self._excluded += 1
        aimed = self._aimed(values)
        for scenario in (self._worsened(aimed), aimed):
            survived = replay(self.request.under(scenario), self.plan)
            if not survived or self._excluded >= _MOST_EXCLUDED or not self._encoding.exclude(survived.new):
                raise Undecided

    def _aimed(self, values: Values) -> Scenario:
        state = self._encoding.encoded.state(values)
        slips = {name: Slip(slip.radius, state[name]) for name, slip in self.scenario.slips.items()}
        return replace(self.scenario, slips=slips)

    def _worsened(self, scenario: Scenario) -> Scenario:
        """Push each slip to its end where that is no kinder to the plan, which rules out far more plans."""
        margin = self._margin(scenario)
        for name, slip in self.scenario.slips.items():
            self._solver.deadline.check()
            for aim in (-math.inf, math.inf):
                pushed = replace(scenario, slips={**scenario.slips, name: Slip(slip.radius, aim)})
                if (after := self._margin(pushed)) <= margin:
                    scenario, margin = pushed, after
        return scenario

    def _margin(self, scenario: Scenario) -> tuple[bool, float]:
        """Whether the plan works, and then by how much."""
        try:
            new = simulate(scenario.person, self.plan, scenario.slips)
        except Impossible:
            return False, -math.inf
        works = replay(self.request.under(scenario), self.plan) is not None
        return works, min(condition.margin(new) for condition in scenario.acceptance)
