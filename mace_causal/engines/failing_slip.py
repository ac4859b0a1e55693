"""The search, in formulas, for a slip that makes a given plan fail."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from mace_causal.encoders.counterexample import Counterexamples
from mace_causal.encoders.linear import Values
from mace_causal.engines.protocol import Undecided
from mace_causal.engines.refinement import Refinement
from mace_causal.engines.worst_corner import aimed_at, deepened, worsened, worst_corner
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario
from mace_causal.spec.actions import Plan

Solver: TypeAlias = Callable[[Counterexamples], Callable[[], Values | None]]
"""Makes a function that gives a solution of the formulas as they then stand, or None if they have none."""

_MOST_EXCLUDED = 60


class SlipsInFormulas:
    """A `SlipSearch` for any condition. It asks a solver only where the worst corner is accepted.

    What one solver leaves undecided goes to the next, which starts afresh.
    """

    def __init__(self, query: Query, *solvers: Solver) -> None:
        self._query, self._solvers = query, solvers

    def failing(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        if found := self.suspect(scenario, plan, deadline):
            return found
        for solver in self._solvers:
            with suppress(Undecided):
                return FailingSlip(self._query, scenario, plan, deadline, solver).run()
        raise Undecided

    def suspect(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        worst = worst_corner(self._query, scenario, plan, deadline)
        return None if replay(self._query.request.under(worst), plan) else worst


class FailingSlip(Refinement[Scenario]):
    """It finds the scenario with its slips aimed so that the plan fails, or proves that there is none."""

    def __init__(
        self,
        query: Query,
        scenario: Scenario,
        plan: Plan,
        deadline: Deadline,
        solver: Solver,
    ) -> None:
        self.query, self.scenario, self.plan, self.deadline = query, scenario, plan, deadline
        self._encoding, self._excluded = Counterexamples(query, scenario, plan, deadline), 0
        self._solve = None if self._encoding.is_refuted else solver(self._encoding)

    def solve(self) -> Values | None:
        return self._solve() if self._solve else None

    def check(self, values: Values) -> Scenario | None:
        worst = worsened(self.query, self._aimed(values), self.plan, self.deadline)
        if replay(self.query.request.under(worst), self.plan):
            return None
        deeper = deepened(self.query, worst, self.plan, self.deadline)
        return worst if replay(self.query.request.under(deeper), self.plan) else deeper

    def refine(self, values: Values) -> bool:
        return self._encoding.formulas.refine(values)

    def exclude(self, values: Values) -> None:
        self._excluded += 1
        aimed = self._aimed(values)
        for scenario in (worsened(self.query, aimed, self.plan, self.deadline), aimed):
            survived = replay(self.query.request.under(scenario), self.plan)
            if not survived or self._excluded >= _MOST_EXCLUDED or not self._encoding.exclude(survived.new):
                raise Undecided

    def _aimed(self, values: Values) -> Scenario:
        return aimed_at(self.scenario, self.plan, self._encoding.encoded.state(values))
