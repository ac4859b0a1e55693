"""Anyone's plan, judged by the same replay as ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mace_causal.outcomes.improvement import effect_on_outcome
from mace_causal.predictors.conditions import accepted
from mace_causal.results.findings import OutcomeEffect
from mace_causal.results.result import Result
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.replay import cost_of, meets_goal, readings_of, replay, violations_of
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.numbers import show
from mace_causal.spec.rows import read_action
from mace_causal.spec.world import World


@dataclass(frozen=True)
class Score:
    allowed: bool
    """Whether the plan keeps to every role, limit and rule."""
    violations: tuple[str, ...]
    works: bool
    """Whether the model accepts the plan's counterfactual (and, under `mar`, the goal holds)."""
    cost: float
    counterfactual: dict[str, Any] | None
    outcome: OutcomeEffect | None
    gap: float | None = None
    """The cost less the optimum's; None unless the optimum is proved."""
    optimum: Result | None = None

    def __str__(self) -> str:
        lines = ["Allowed." if self.allowed else f"Not allowed: {'; '.join(self.violations)}."]
        lines.append("It works." if self.works else "It does not work.")
        against = (
            ""
            if self.gap is None
            else f", {show(abs(self.gap), 6)} {'below' if self.gap < 0 else 'above'} the optimum"
        )
        return " ".join([*lines, f"It costs {show(self.cost, 6)}{against}."])


def read_plan(world: World, actions: Any, joint_actions: Iterable[str]) -> Plan:
    if not isinstance(actions, Mapping):
        raise RecourseError('Actions map features to Set or Add, as in {"salary": Set(85000)}.')
    joints = tuple(dict.fromkeys([joint_actions] if isinstance(joint_actions, str) else joint_actions))
    for name in actions:
        if name not in world.variables:
            raise unknown("feature", name, world.variables, "the actions")
    for name in joints:
        if name not in world.joint_actions:
            raise unknown("joint action", name, world.joint_actions)
    return Plan(
        {name: read_action(world.variables[name], action) for name, action in actions.items()}, joints
    )


def judge(compiled: CompiledProblem, row: Any, plan: Plan, options: Options) -> Score:
    """All but the comparison with the optimum. Under `mace` the SCM is ignored, as that method does."""
    record, state = compiled.read(row)
    request = compiled.request(state, options.method)
    cost = float(cost_of(request, plan))
    written, *exact_readings = readings_of(request.person, plan)
    try:
        new = simulate(request.person, written)
    except Impossible as problem:
        return Score(False, (str(problem).rstrip("."),), False, cost, None, None)
    violations = tuple(dict.fromkeys(violations_of(request, request.person, plan, new)))
    works = accepted(compiled.acceptance, [new])[0] and meets_goal(request, new)
    for exactly in exact_readings:
        if works and not violations and not replay(request, exactly):
            rounded = ", ".join(n for n, action in plan.actions.items() if action != exactly.actions[n])
            violations = (f"it fails unless the step, min_change or max_change of {rounded} is rounded",)
    effect = effect_on_outcome(request.person, plan)
    return Score(not violations, violations, works, cost, compiled.show(record, new), effect)


def compared(score: Score, optimum: Result) -> Score:
    proved = optimum.status in ("optimal", "already_accepted") and optimum.cost is not None
    return replace(score, optimum=optimum, gap=score.cost - (optimum.cost or 0.0) if proved else None)
