"""Judging a plan in every drawn scenario, by the user's own limits, equations and model."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from mace_causal.predictors.conditions import Condition
from mace_causal.semantics.counterfactual import Impossible, interventions
from mace_causal.semantics.drawn_counterfactual import simulate_over_draws
from mace_causal.semantics.replay import (
    Replayed,
    against_actions,
    against_value,
    cost_of,
    is_met,
    readings_of,
)
from mace_causal.semantics.request import Request
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.evaluation import MissingValue
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.noise.evaluation import DrawnState, as_floats, evaluate_over_draws, is_drawn
from mace_causal.spec.numbers import Bools, Floats
from mace_causal.spec.variable import State, Variable

IMPLAUSIBLE = "it is not plausible, as the isolation forest calls its end an outlier"


@dataclass(frozen=True)
class Tally:
    """How a plan fares. Each array has an entry for each scenario."""

    new: DrawnState
    violations: tuple[str, ...]
    """The restrictions that it breaks for certain."""
    is_allowed: Bools
    """Whether the uncertain values keep to their bounds and rules."""
    succeeds: Bools
    """Whether it is accepted, and meets the goal, as far as the method asks either."""

    @property
    def works(self) -> Bools:
        return self.is_allowed & self.succeeds


def replay_over_draws(request: Request, plan: Plan, *, safely: bool = False) -> Replayed | None:
    """The plan with its cost and its certain consequences, if it works in as many scenarios as it must."""
    tallies = []
    for reading in readings_of(request.person, plan):
        try:
            tallies.append(tally := tally_of(request, reading, safely=safely))
        except Impossible:
            return None
        if tally.violations or tally.works.sum() < request.required:
            return None
    return Replayed(plan, certain_part(tallies[0].new), cost_of(request, plan))


def certain_part(state: DrawnState) -> State:
    return {name: None if is_drawn(value) else value for name, value in state.items()}


def is_certain(condition: Condition, state: DrawnState) -> bool:
    return not any(is_drawn(state[name]) for name in condition.features)


def with_values(state: DrawnState, count: int) -> Bools:
    """The scenarios in which every equation has a value."""
    return np.asarray(~np.isnan([np.zeros(count), *filter(is_drawn, state.values())]).any(axis=0))


def tally_of(request: Request, plan: Plan, *, safely: bool = False) -> Tally:
    """May raise `Impossible`."""
    draws, person = request.draws, request.person
    assert draws is not None
    world, new = person.world, simulate_over_draws(draws, plan)
    violations, is_allowed = list(against_actions(request, person, plan)), np.ones(draws.count, dtype=bool)
    has_values = with_values(new, draws.count)
    for name, variable in world.variables.items():
        before, after = draws.old[name], new[name]
        if before is after or before is None or after is None or is_drawn(before):
            continue
        if is_drawn(after):
            is_allowed &= _keeps_to_limits(variable, before, after)
        else:
            violations += against_value(variable, before, after)
    acted = [*interventions(person, plan), *plan.joint_actions]
    taken = [name for name in (*plan.actions, *plan.joint_actions) if name in world.when]
    # Rules and plausibility bind only plans, and so not a row that is left as it is.
    rules = [(f"it breaks the rule {rule.text}", rule) for rule in request.rules] if acted else []
    for words, rule in (
        *((f"acting on {n} needs {world.when[n].text}", world.when[n]) for n in taken),
        *rules,
    ):
        if is_drawn(truth := _truth(rule, new, draws.old, acted)):
            is_allowed &= truth == 1
        elif not truth:
            violations.append(words)
    decision, *plausibility = request.scenarios
    for forest in (condition for scenario in plausibility if acted for condition in scenario.acceptance):
        if not is_certain(forest, new):
            is_allowed &= meets_all([forest], new, has_values)
        elif not is_met(forest, certain_part(new), safely):
            violations.append(IMPLAUSIBLE)
    if request.goal:
        has_values &= as_floats(_truth(request.goal, new, draws.old, acted)) == 1
    return Tally(new, tuple(violations), is_allowed, meets_all(decision.acceptance, new, has_values, safely))


def meets_all(conditions: Sequence[Condition], new: DrawnState, among: Bools, safely: bool = False) -> Bools:
    """In which of these scenarios the native judges accept."""
    met = among.copy()
    for condition in conditions:
        if is_certain(condition, new):
            met &= is_met(condition, certain_part(new), safely)
        elif met.any():
            still = {name: value[met] if is_drawn(value) else value for name, value in new.items()}
            met[met.copy()] = condition.judge_draws(still, int(met.sum()))
    return met


def _truth(predicate: Predicate, new: DrawnState, old: DrawnState, acted: Sequence[str]) -> Any:
    try:
        return evaluate_over_draws(predicate.tree, new, old, acted)
    except MissingValue as gap:
        raise gap.in_predicate(predicate) from None


def _keeps_to_limits(variable: Variable, old: Fraction, new: Floats) -> Bools:
    low, high = variable.bounds or (-np.inf, np.inf)
    low = old if variable.direction == "increase" else min(low, old)
    high = old if variable.direction == "decrease" else max(high, old)
    is_within = (new >= float(low)) & (new <= float(high))
    return np.asarray(is_within & ~np.isin(new, as_floats(variable.codes)))
