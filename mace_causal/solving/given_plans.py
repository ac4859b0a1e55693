"""Anyone's plan, put to the adversary. It need not keep to the problem's roles and limits."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.engines.adversary import further_scenarios
from mace_causal.engines.protocol import SlipSearch
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario, Slip
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.scenarios import pose_row
from mace_causal.spec.actions import Plan, Set
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World


class GivenPlan:
    """The landings of one plan, under every model and SCM. Only acceptance is asked of them."""

    def __init__(
        self, compiled: CompiledProblem, row: State, plan: Plan, slips: Mapping[str, Slip], options: Options
    ) -> None:
        world, *rivals = (_allowing_only(plan, row, world) for world in (compiled.world, *compiled.rivals))
        allowing = replace(compiled, world=world, rivals=tuple(rivals), plausibility=())
        # Each action gets a slip, if only an empty one, so that it can be given a range.
        slips = {**dict.fromkeys(plan.actions, Slip()), **slips}
        method = "mace" if options.method == "mace" else "mint"
        self.query = query = pose_row(allowing, row, method, exact(options.epsilon), slips)
        # An action has no lever only if it holds still what nothing can move.
        self.plan = Plan({n: a for n, a in plan.actions.items() if n in query.levers}, plan.joint_actions)
        self.scenarios = [scenario for scenario in further_scenarios(query) if scenario.slips]
        engine = engines.choose(query, options.engine)
        self._failures: list[Scenario] = []
        self._searches: dict[object, SlipSearch] = {
            condition: engines.slip_search(engine, query, condition) for condition in set(query.conditions)
        }

    def failing(self, deadline: Deadline, slips: Mapping[str, Slip] | None = None) -> Scenario | None:
        """A scenario in which it fails, with these slips in place of its own; None if it is proved not to."""
        for scenario in self.scenarios:
            search = self._searches[scenario.acceptance[0]]
            asked = scenario.with_slips(slips or {})
            if failing := search.failing(asked, self.plan, deadline):
                if slips and not search.suspect(asked, self.plan, deadline):
                    self._failures.append(failing)
                return failing
        return None

    def suspect(self, deadline: Deadline, slips: Mapping[str, Slip]) -> Scenario | None:
        """The same from a quick look, which may miss one. It first aims where such a look has missed."""
        for failure in reversed(self._failures):
            again = failure.with_slips({n: replace(s, aim=failure.slips[n].aim) for n, s in slips.items()})
            if not replay(self.query.request.under(again), self.plan):
                return again
        for scenario in self.scenarios:
            search = self._searches[scenario.acceptance[0]]
            if failing := search.suspect(scenario.with_slips(slips), self.plan, deadline):
                return failing
        return None


def _allowing_only(plan: Plan, row: State, world: World) -> World:
    """The world in which these are the only actions, and nothing but an overshoot's own limits is left."""
    touched = {name for joint in plan.joint_actions for name in world.joint_actions[joint].effects}

    def allowing(variable: Variable) -> Variable:
        if (action := plan.actions.get(variable.name)) is None:
            can_move = variable.role == "actionable" or variable.name in touched
            return replace(variable, role="mutable") if can_move else variable
        change = Fraction(
            action.value - (row[variable.name] or 0) if isinstance(action, Set) else action.amount
        )
        return replace(
            _with_room_for(change, variable),
            role="actionable",
            intervention="hard" if isinstance(action, Set) else "soft",
            direction="any",
            step=None,
            min_change=Fraction(0),
            transitions={},
        )

    return replace(
        world,
        variables={name: allowing(variable) for name, variable in world.variables.items()},
        joint_actions={name: world.joint_actions[name] for name in plan.joint_actions},
        rules=(),
        when={},
        max_actions=None,
    )


def _with_room_for(change: Fraction, variable: Variable) -> Variable:
    """Limits that leave no change at all would take the action away. These stop an overshoot as they did."""
    if variable.max_change is not None:
        variable = replace(variable, max_change=max(variable.max_change, abs(change)))
    if change and variable.bounds and variable.bounds[0] == variable.bounds[1]:
        only = variable.bounds[0]
        variable = replace(variable, bounds=(only - 1, only) if change > 0 else (only, only + 1))
    return variable
