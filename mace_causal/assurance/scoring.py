"""Anyone's plan, judged by the same replay as ours."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from mace_causal.outcomes.improvement import effect_on_outcome
from mace_causal.predictors.conditions import accepted
from mace_causal.results.findings import OutcomeEffect, Probability
from mace_causal.results.probability import figure
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import LOCK, Deadline
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.drawn_replay import IMPLAUSIBLE
from mace_causal.semantics.replay import cost_of, meets_goal, readings_of, replay, violations_of
from mace_causal.semantics.request import person_under
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.given_plans import GivenPlan
from mace_causal.solving.options import Options
from mace_causal.solving.scenarios import slips_of
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import show
from mace_causal.spec.variable import State


@dataclass(frozen=True)
class Score:
    allowed: bool
    """Whether the plan keeps to every role, limit and rule, and ends on an inlier if it must."""
    violations: tuple[str, ...]
    works: bool
    """Whether the model and the policy accept its counterfactual (and, under `mar`, the goal holds)."""
    cost: float
    counterfactual: dict[str, Any] | None
    outcome: OutcomeEffect | None
    gap: float | None = None
    """The cost less the optimum's; None unless the optimum is proved."""
    optimum: Result | None = None
    landing: dict[str, Any] | None = None
    """Under `robust`: values at which the plan can land, and at which it is turned down."""
    probability: Probability | None = None
    """Under a confidence. The plan then `works` if `at_least` reaches the level."""
    _uncertain: frozenset[str] = field(default=frozenset(), repr=False)
    """The columns of the counterfactual that hold only a typical value."""

    def __str__(self) -> str:
        lines = ["Allowed." if self.allowed else f"Not allowed: {'; '.join(self.violations)}."]
        if self.probability:
            enough = (
                "enough"
                if self.works
                else "too little"
                if self.probability.exact
                else "not shown to be enough"
            )
            lines.append(f"The probability that it works is {figure(self.probability)}, which is {enough}.")
        else:
            lines.append("It works." if self.works else "It does not work.")
        if self.landing and self.counterfactual:
            off = {
                name: value for name, value in self.landing.items() if value != self.counterfactual.get(name)
            }
            where = ", ".join(f"{name} = {show(value, 10)}" for name, value in off.items())
            lines.append(
                f"It is turned down if it lands at {where}." if off else "Another model turns it down."
            )
        return " ".join([*lines, f"It costs {show(self.cost, 6)}{_against_optimum(self.gap)}."])


def _against_optimum(gap: float | None) -> str:
    if gap is None:
        return ""
    if gap == 0:
        return ", the same as the optimum"
    return f", {show(abs(gap), 6)} {'below' if gap < 0 else 'above'} the optimum"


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
    broken = (*violations_of(request, request.person, plan, new), *_implausible(compiled, plan, new))
    violations = tuple(dict.fromkeys(broken))
    works = accepted(compiled.acceptance, [new])[0] and meets_goal(request, new)
    for exactly in exact_readings:
        if works and not violations and not replay(compiled.with_plausibility(request), exactly):
            rounded = ", ".join(n for n, action in plan.actions.items() if action != exactly.actions[n])
            violations = (f"it fails unless the step, min_change or max_change of {rounded} is rounded",)
    effect = effect_on_outcome(request.person, plan)
    return Score(not violations, violations, works, cost, compiled.show(record, new), effect)


def _implausible(compiled: CompiledProblem, plan: Plan, new: State) -> Iterator[str]:
    """Plausibility binds only plans, and so not a row that is left as it is."""
    if compiled.plausibility and plan != Plan():
        compiled.check_for_plans(new)
        if not accepted(compiled.plausibility, [new])[0]:
            yield IMPLAUSIBLE


def judge_robustly(compiled: CompiledProblem, row: Any, plan: Plan, options: Options) -> Score:
    """The same in every case of `options.robust`. May raise `OutOfTime` or `Undecided`."""
    score = judge(compiled, row, plan, options)
    if score.counterfactual is None or options.robust is None:
        return score
    record, state = compiled.read(row)
    request, everyone = compiled.request(state, options.method), (*compiled.acceptance, *compiled.challengers)
    violations, landings = list(score.violations), []
    people = [request.person, *(person_under(options.method, rival, state) for rival in compiled.rivals)]
    for number, person in enumerate(people):
        try:
            new = simulate(person, plan)
        except Impossible as problem:
            violations.append(f"under SCM {number}: {str(problem).rstrip('.')}")
            return replace(score, allowed=False, violations=tuple(violations), works=False)
        broken = (*violations_of(request, person, plan, new), *_implausible(compiled, plan, new))
        violations += [f"under SCM {number}, {words}" for words in broken if words not in score.violations]
        if not (accepted(everyone, [new])[0] and meets_goal(request, new)):
            landings.append(new)
    score = replace(score, allowed=not violations, violations=tuple(violations))
    if not score.works:
        return score
    if landings:
        return replace(score, works=False, landing=compiled.show(record, landings[0]))
    with LOCK:
        given = GivenPlan(compiled, state, plan, slips_of(compiled.world, options.robust), options)
        failing = given.failing(Deadline.after(options.seconds))
    if failing is None:
        return score
    with suppress(Impossible):
        landing = simulate(failing.person, plan, failing.slips)
        score = replace(score, landing=compiled.show(record, landing))
    return replace(score, works=False)


def compared(score: Score, optimum: Result) -> Score:
    proved = optimum.status in ("optimal", "already_accepted") and optimum.cost is not None
    return replace(score, optimum=optimum, gap=score.cost - (optimum.cost or 0.0) if proved else None)
