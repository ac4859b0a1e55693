"""Judging a plan by its very numbers, from the user's own limits, equations and model.

It shares only the `Request` with the engines: not their abduction, their levers or their prices.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from mace_causal.predictors.conditions import Condition
from mace_causal.semantics.counterfactual import Impossible, interventions, simulate
from mace_causal.semantics.request import ON_CAUSES_ONLY, Request, Scenario
from mace_causal.spec.actions import Action, Add, Plan, Set
from mace_causal.spec.expressions.evaluation import holds
from mace_causal.spec.numbers import exact, show, to_fraction
from mace_causal.spec.person import Person
from mace_causal.spec.variable import State, Variable, as_returned


@dataclass(frozen=True)
class Replayed:
    """A plan that works."""

    plan: Plan
    new: State
    cost: Fraction


def replay(request: Request, plan: Plan, *, safely: bool = False) -> Replayed | None:
    """The plan with its consequences and cost, if it works in every scenario.

    A native judge is asked only where a condition's value leaves doubt, since a forest's `predict` takes
    longer than most searches. `safely` refuses such a plan, and any other that rounding could tip.
    """
    landings = []
    for reading in readings_of(request.person, plan):
        for scenario in request.scenarios:
            if (new := _landing(request, scenario, reading, safely)) is None:
                return None
            landings.append(new)
    return Replayed(plan, landings[0], cost_of(request, plan))


def readings_of(person: Person, plan: Plan) -> list[Plan]:
    """The plan as it is written, and if that differs, with the exact steps and limits that it stands for.

    The old value plus a step may have no float of its own, so a number that misses by a hair is let through.
    It must gain nothing by that hair, and so it has to work both ways.
    """
    exact: dict[str, Action] = {}
    for name, action in plan.actions.items():
        variable, old = person.world.variables[name], person.old[name]
        if variable.limits_its_changes and old is not None:
            change = _change(action, old)
            if (meant := _change_meant(variable, old, change)) != change:
                exact[name] = Set(old + meant) if isinstance(action, Set) else Add(meant)
    return [plan, plan.changed(exact)] if exact else [plan]


def _change_meant(variable: Variable, old: Fraction, change: Fraction) -> Fraction:
    if variable.step:
        legal = round(change / variable.step) * variable.step
    else:
        size = max(abs(change), variable.min_change)
        legal = min(size, variable.max_change or size) * (1 if change > 0 else -1)
    is_near = abs(legal - change) <= 2 * math.ulp(float(abs(old) + abs(change)))
    return legal if change and is_near else change


def _landing(request: Request, scenario: Scenario, plan: Plan, safely: bool) -> State | None:
    """The new values in one scenario, if the plan works there."""
    try:
        new = simulate(scenario.person, plan, scenario.slips)
    except Impossible:
        return None
    if scenario.is_intended and not _is_allowed(request, scenario.person, plan, new, safely):
        return None
    return new if all(is_met(condition, new, safely) for condition in scenario.acceptance) else None


def _is_allowed(request: Request, person: Person, plan: Plan, new: State, safely: bool) -> bool:
    if any(violations_of(request, person, plan, new)) or not meets_goal(request, new):
        return False
    if safely and (request.rules or person.world.when) and (rounded := as_returned(new)) != new:
        return not any(violations_of(request, person, plan, rounded))
    return True


def meets_goal(request: Request, new: State) -> bool:
    return request.goal is None or holds(request.goal, new)


def is_met(condition: Condition, new: State, safely: bool) -> bool:
    verdict = condition.verdict(new)
    if verdict is not None:
        return verdict
    return not safely and condition.judge([new])[0]


def cost_of(request: Request, plan: Plan) -> Fraction:
    person, cost, sizes, shifts = request.person, request.cost, [], []
    world = person.world
    fees = [world.joint_actions[name].cost for name in plan.joint_actions]
    for name, action in plan.actions.items():
        variable, old = world.variables[name], person.old[name] or Fraction(0)
        change = _change(action, old)
        distance = bool(change) if variable.kind == "categorical" else abs(change)
        sizes.append(cost.rate(variable, change) * distance)
        if cost.percentile and name in world.distributions:
            share = world.distributions[name].share
            shifts.append(variable.weight(change) * abs(share(old + change) - share(old)))
        elif cost.percentile:
            shifts.append(sizes[-1])
        if variable.fixed_cost:
            fees.append(variable.fixed_cost)
    return sum(fees, cost.total(sizes, shifts))


def violations_of(request: Request, person: Person, plan: Plan, new: State) -> Iterator[str]:
    """Each restriction that the plan breaks, in words."""
    world, old = person.world, person.old
    acted = [*interventions(person, plan), *plan.joint_actions]
    yield from against_actions(request, person, plan)
    for name, variable in world.variables.items():
        before, after = old[name], new[name]
        if before is not after and before is not None and after is not None:
            yield from against_value(variable, before, after)
    for name in (*plan.actions, *plan.joint_actions):
        if name in world.when and not holds(world.when[name], new, old, acted):
            yield f"acting on {name} needs {world.when[name].text}"
    for rule in request.rules:
        if not holds(rule, new, old, acted):
            yield f"it breaks the rule {rule.text}"


def against_actions(request: Request, person: Person, plan: Plan) -> Iterator[str]:
    """Those that it breaks whatever it leads to."""
    world, old, taken = person.world, person.old, [*plan.actions, *plan.joint_actions]
    if world.max_actions is not None and len(taken) > world.max_actions:
        yield f"it takes {len(taken)} actions, and max_actions is {world.max_actions}"
    for name, action in plan.actions.items():
        yield from _against_action(world.variables[name], action, old[name] or Fraction(0))
    for joint in plan.joint_actions:
        for name in world.joint_actions[joint].effects:
            if world.variables[name].role == "immutable":
                yield f"{joint} touches {name}, which is immutable"
    if request.method in ON_CAUSES_ONLY:
        for name in interventions(person, plan):
            if name not in world.causes:
                yield f"{name} is no cause of {world.outcome}"


def _change(action: Action, old: Fraction) -> Fraction:
    return to_fraction(action.value - old if isinstance(action, Set) else action.amount)


def _against_action(variable: Variable, action: Action, old: Fraction) -> Iterator[str]:
    name, change = variable.name, _change(action, old)
    if variable.role != "actionable":
        yield f"{name} is {variable.role}, and cannot be acted on"
        return
    if isinstance(action, Set) != (variable.intervention == "hard"):
        yield f"{name} takes {variable.intervention} interventions"
    elif isinstance(action, Add) and not change:
        yield f"{name} takes soft interventions, and adding 0 is none"
    if _is_against(variable, change):
        yield f"{name} may only {variable.direction}"
    if variable.limits_its_changes:
        change = _change_meant(variable, old, change)
    if variable.step and change % variable.step:
        yield f"{name} changes in steps of {show(variable.step)}"
    if variable.min_change and abs(change) < variable.min_change:
        yield f"{name} must change by at least {show(variable.min_change)}"
    if variable.max_change is not None and abs(change) > variable.max_change:
        yield f"{name} may change by at most {show(variable.max_change)}"
    if change and variable.has_no_range:
        yield f"{name} has no range to move in"
    if (
        change
        and variable.transitions
        and old + change not in variable.transitions.get(int(old), [old + change])
    ):
        yield f"{name} may not make this transition from {variable.categories[int(old)]}"


def against_value(variable: Variable, old: Fraction, new: Fraction) -> Iterator[str]:
    if variable.direction != "any" and _is_against(variable, new - old):
        yield f"{variable.name} may only {variable.direction}"
    if variable.bounds and not min(variable.bounds[0], old) <= new <= max(variable.bounds[1], old):
        yield f"{variable.name} ends outside its bounds"
    if variable.codes and exact(float(new)) in variable.codes:
        yield f"{variable.name} ends on a code"


def _is_against(variable: Variable, change: Fraction) -> bool:
    return change < 0 if variable.direction == "increase" else variable.direction == "decrease" and change > 0
