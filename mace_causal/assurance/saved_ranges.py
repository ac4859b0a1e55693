"""Whether a saved result's ranges are ones that its plan could have. Their proof is a separate step."""

from collections.abc import Iterator

from mace_causal.results.findings import Ranges
from mace_causal.semantics.counterfactual import simulate
from mace_causal.semantics.request import Slip, person_under
from mace_causal.solving.action_range import HIGH, LOW, ActionRange, Ends
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.scenarios import slips_of
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import show
from mace_causal.spec.variable import State


def misstatements(
    compiled: CompiledProblem, row: State, plan: Plan, ranges: Ranges, options: Options
) -> Iterator[str]:
    world, slips = compiled.world, slips_of(compiled.world, options.robust)
    if ranges.keys() != {name for name in plan.actions if world.variables[name].kind != "categorical"}:
        yield "its ranges are not those of its actions on numbers and ordinals"
        return
    new = simulate(person_under(options.method, world, row), plan)
    for name, saved in ranges.items():
        old = row[name]
        assert old is not None
        action = ActionRange(world.variables[name], plan.actions[name], old, new[name])
        ends, needed = action.read(saved), action.with_overshoot(slips.get(name, Slip()).overshoot)
        if not _covers(action.limits, ends):
            yield f"the range of {name} goes beyond the action's limits, {_said(action, action.limits)}"
        elif name in ranges.open_ended and not action.is_open_ended(ends):
            yield f"the range of {name} is called open-ended, but does not run on to the feature's bound"
        if not _covers(ends, needed):
            yield f"the range of {name} does not cover the overshoot, {_said(action, needed)}"
        if (name in ranges.in_levels) != action.is_in_levels:
            yield f"the range of {name} mistakes whether it counts in levels"


def _covers(outer: Ends, inner: Ends) -> bool:
    return outer[LOW] <= inner[LOW] and inner[HIGH] <= outer[HIGH]


def _said(action: ActionRange, ends: Ends) -> str:
    return " to ".join(map(show, action.shown(ends)))
