"""What a letter needs to know of a result's problem."""

from dataclasses import replace
from functools import partial

from mace_causal.predictors.conditions import accepted
from mace_causal.results.background import Background, PendingBackground
from mace_causal.results.conflict import Conflict
from mace_causal.results.findings import THE_MODEL
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import LOCK
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.restrictions import restrictions
from mace_causal.solving.round_numbers import in_round_numbers
from mace_causal.solving.scenarios import slips_in, slips_of
from mace_causal.spec.expressions.evaluation import holds
from mace_causal.spec.numbers import is_quantity
from mace_causal.spec.rows import read_plan, show_action
from mace_causal.spec.variable import State


def pending_background(compiled: CompiledProblem) -> PendingBackground:
    return PendingBackground(partial(_background, compiled))


def with_background(result: Result, compiled: CompiledProblem) -> Result:
    """For a result that has come from another process, or from a file."""
    return result if result.status == "error" else replace(result, _background=pending_background(compiled))


def turned_down_by(compiled: CompiledProblem, row: State) -> tuple[str, ...]:
    with LOCK:
        model = () if accepted([compiled.model], [row])[0] else (THE_MODEL,)
    return *model, *(policy.text for policy in compiled.world.policy if not holds(policy, row))


def _background(compiled: CompiledProblem, result: Result) -> Background:
    compiled = compiled.for_row(result.factual, result.preferences)
    world, (record, row) = compiled.world, compiled.read(result.factual)
    slips = slips_of(world, slips_in(result.robust) if result.robust else None)
    conflict = result.conflict or Conflict()
    background = Background(
        world,
        result.rejected_by,
        result.actions,
        result.counterfactual or {},
        drift={name: slip.radius for name, slip in slips.items() if slip.radius and is_quantity(row[name])},
        obstacles=tuple((r.key, r.subject) for r in restrictions(world) if r.words in conflict),
        has_spare_obstacles=not conflict.is_minimal,
    )
    if not (ranges := result.ranges):
        return background
    plan = read_plan(world, result.actions, result.joint_actions)
    if (rounded := in_round_numbers(compiled, row, plan, ranges, result.method)) is None:
        return background
    actions = {name: show_action(world.variables[name], a) for name, a in rounded.plan.actions.items()}
    return replace(background, actions=actions, counterfactual=compiled.show(record, rounded.new))
