"""Robust plans, by counterexamples: solve for the scenarios that have broken a plan, until none does."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from mace_causal.engines.protocol import Undecided
from mace_causal.predictors.conditions import accepted, contradiction
from mace_causal.runtime.deadline import NEVER, Deadline, OutOfTime
from mace_causal.semantics.query import Query, pose
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario, Slip, person_under
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.search import Bracket
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.variable import State
from mace_causal.spec.world import World


def radii_of(world: World, radius: Fraction) -> dict[str, Fraction]:
    """How far each variable may land off, in its own units."""
    if not radius:
        return {}
    radii = {}
    for name, variable in world.variables.items():
        if variable.kind == "real" and variable.role != "immutable" and name not in world.latent:
            if variable.bounds is None:
                raise RecourseError(
                    f"radius is a share of each range, and {name!r} has none. Give it bounds."
                )
            radii[name] = radius * (variable.bounds[1] - variable.bounds[0])
    return radii


class ScenarioSet:
    """Every scenario in which a row's plan must work, and those that the engines have been told of.

    Leaving a scenario out can only lower a bound, so a bound for the active ones holds for all.
    """

    def __init__(
        self,
        compiled: CompiledProblem,
        row: State,
        method: str,
        epsilon: Fraction,
        radii: Mapping[str, Fraction],
        extra_rules: tuple[Predicate, ...] = (),
        deadline: Deadline = NEVER,
    ) -> None:
        request = compiled.request(row, method, extra_rules)
        (nominal,), everyone = request.scenarios, (*compiled.acceptance, *compiled.challengers)
        rivals = [person_under(method, world, row) for world in compiled.rivals]
        slips = {name: Slip(size, None) for name, size in radii.items() if size and row[name] is not None}
        scenarios = [nominal]
        if compiled.challengers:
            scenarios.append(Scenario(nominal.person, compiled.challengers))
        scenarios += [Scenario(person, everyone) for person in rivals]
        if slips:
            scenarios += [Scenario(person, everyone, slips) for person in (nominal.person, *rivals)]
        self.whole: Query = pose(request.under(*scenarios), compiled.objective, epsilon, deadline)
        self.active = [nominal]

    @property
    def is_plain(self) -> bool:
        return len(self.whole.scenarios) == 1

    @property
    def relaxed(self) -> Query:
        return self.whole.under(*self.active)

    def solve(self, search: Callable[[Query, Bracket], Bracket], deadline: Deadline) -> Bracket:
        """What `search` finds, given the bound so far, once its plan is proved to work in every scenario."""
        known = Bracket()
        while True:
            bracket = search(self.relaxed, known)
            known, best = replace(bracket, best=None), bracket.best
            if best is None:
                return bracket
            try:
                try:
                    failing = self.counterexample(best.plan, deadline)
                except Undecided:
                    # Its worst slip lands on the very boundary. A hair further out, there is no doubt.
                    if (best := round_to_working_plan(self.relaxed, best.plan, math.inf, deadline)) is None:
                        raise
                    failing = self.counterexample(best.plan, deadline)
            except (OutOfTime, Undecided):
                return known
            if failing is None:
                return replace(known, best=best)
            self.active.append(failing)

    def counterexample(self, plan: Plan, deadline: Deadline) -> Scenario | None:
        """A scenario, with its slips aimed, in which the plan fails; None if it is proved that none does."""
        request, further = self.whole.request, list(self._further())
        if plan == Plan():
            # As in a plain query, rules bind plans, and not a row that is accepted as it is.
            request = replace(request, rules=())
        for scenario in (*self.active[1:], *(scenario for scenario in further if scenario.is_intended)):
            if not (survived := replay(request.under(scenario), plan)):
                return scenario
            if not accepted(scenario.acceptance, [survived.new])[0]:
                raise contradiction()
        for scenario in further:
            if scenario.slips:
                from mace_causal.engines.smt.failing_slip import FailingSlip

                if failing := FailingSlip(self.whole, scenario, plan, deadline).run():
                    return failing
        return None

    def _further(self) -> Iterator[Scenario]:
        """Those after the first, one condition at a time: the engines need hear only of one that fails."""
        for scenario in self.whole.scenarios[1:]:
            for condition in scenario.acceptance:
                yield replace(scenario, acceptance=(condition,))
