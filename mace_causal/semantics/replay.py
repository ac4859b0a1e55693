"""Judging a plan by its very numbers. Nothing here knows of formulas or solvers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from mace_causal.predictors.forms import Point
from mace_causal.semantics.counterfactual import Impossible, interventions, simulate
from mace_causal.semantics.query import Model, Query
from mace_causal.spec.actions import Action, Plan, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import MissingValue, evaluate
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.numbers import exact, show
from mace_causal.spec.variable import State, Variable


@dataclass(frozen=True)
class Replayed:
    """A plan that works."""

    plan: Plan
    new: State
    cost: Fraction


def replay(query: Query, plan: Plan, *, safely: bool = False) -> Replayed | None:
    """The plan with its consequences and cost, if it works. `safely` also refuses one that rounding blurs."""
    try:
        new = simulate(query.person, plan, query.slips)
    except Impossible:
        return None
    if not query.slips:
        if next(violations_of(query, plan, new), None) or not meets_goal(query, new):
            return None
        is_ruled = query.rules or query.world.when
        if (
            safely
            and is_ruled
            and (rounded := as_returned(new)) != new
            and next(violations_of(query, plan, rounded), None)
        ):
            return None
    if not _is_accepted(query, new, safely):
        return None
    if not all(replay(variant, plan, safely=safely) for variant in query.variants):
        return None
    return Replayed(plan, new, cost_of(query, plan))


def accepted(model: Model, states: Sequence[State]) -> list[bool]:
    """The word of the model's own `predict`, or of the text rule."""
    if isinstance(model, Predicate):
        return [holds(model, state) for state in states]
    return [bool(answer) for answer in model.accepts([as_point(state) for state in states])] if states else []


def as_point(state: State) -> Point:
    return {name: math.nan if value is None else float(value) for name, value in state.items()}


def as_returned(state: State) -> State:
    """The state once its numbers have become floats."""
    return {name: v if v is None or v.denominator == 1 else exact(float(v)) for name, v in state.items()}


def holds(condition: Predicate, new: State, old: State | None = None, acted: Sequence[str] = ()) -> bool:
    try:
        return bool(evaluate(condition.tree, new, old, acted))
    except Undefined:
        return False
    except MissingValue as gap:
        raise missing_in(condition, gap) from None


def missing_in(condition: Predicate, gap: MissingValue) -> RecourseError:
    return RecourseError(f"{gap.name!r} is missing in this row, and {condition.text!r} needs it. Fill it in.")


def meets_goal(query: Query, new: State) -> bool:
    return query.goal is None or holds(query.goal, new)


def _is_accepted(query: Query, new: State, safely: bool) -> bool:
    model = query.model
    if isinstance(model, Predicate):
        return holds(model, new) and (not safely or holds(model, as_returned(new)))
    verdict = model.decision.verdict(as_point(new))
    if verdict is None and safely:
        return False
    return verdict if verdict is not None and query.screened else accepted(model, [new])[0]


def cost_of(query: Query, plan: Plan) -> Fraction:
    world, sizes, shifts = query.world, [], []
    total = sum((world.joint_actions[name].cost for name in plan.joint_actions), Fraction(0))
    for name, action in plan.actions.items():
        variable, old = world.variables[name], query.old[name] or Fraction(0)
        change = _change(action, old)
        rate = query.levers[name].rate if name in query.levers else variable.rate
        sizes.append(rate * (bool(change) if variable.kind == "categorical" else abs(change)))
        if query.cost.percentile and name in world.distributions:
            share = world.distributions[name].share
            shifts.append(variable.weight * abs(share(old + change) - share(old)))
        elif query.cost.percentile:
            shifts.append(sizes[-1])
        if variable.fixed_cost:
            total += variable.fixed_cost
    return total + query.cost.total(sizes, shifts)


def violations_of(query: Query, plan: Plan, new: State) -> Iterator[str]:
    """Each restriction that the plan breaks, in words."""
    world, old = query.world, query.old
    taken = [*plan.actions, *plan.joint_actions]
    acted = [*interventions(query.person, plan), *plan.joint_actions]
    if world.max_actions is not None and len(taken) > world.max_actions:
        yield f"it takes {len(taken)} actions, and max_actions is {world.max_actions}"
    for name, action in plan.actions.items():
        yield from _against_action(world.variables[name], action, old[name] or Fraction(0))
    for name, variable in world.variables.items():
        before, after = old[name], new[name]
        if before is not after and before is not None and after is not None:
            yield from _against_value(variable, before, after)
        if query.causes_only and name in acted and name not in world.causes:
            yield f"{name} is no cause of {world.outcome}"
    for name in taken:
        if name in world.when and not holds(world.when[name], new, old, acted):
            yield f"acting on {name} needs {world.when[name].text}"
    for rule in query.rules:
        if not holds(rule, new, old, acted):
            yield f"it breaks the rule {rule.text}"


def _change(action: Action, old: Fraction) -> Fraction:
    return Fraction(action.value - old if isinstance(action, Set) else action.amount)


def _against_action(variable: Variable, action: Action, old: Fraction) -> Iterator[str]:
    name, change = variable.name, _change(action, old)
    if variable.role != "actionable":
        yield f"{name} is {variable.role}, and cannot be acted on"
        return
    if isinstance(action, Set) != (variable.intervention == "hard"):
        yield f"{name} takes {variable.intervention} interventions"
    if _is_against(variable, change):
        yield f"{name} may only {variable.direction}"
    # The float nearest to old + step may be all that can be written down.
    is_sized = (
        variable.kind == "real" and change and (variable.step or variable.min_change or variable.max_change)
    )
    slack = Fraction(2 * math.ulp(float(abs(old) + abs(change)))) if is_sized else 0
    if variable.step and abs(change - round(change / variable.step) * variable.step) > slack:
        yield f"{name} changes in steps of {show(variable.step)}"
    if variable.min_change and abs(change) + slack < variable.min_change:
        yield f"{name} must change by at least {show(variable.min_change)}"
    if variable.max_change is not None and abs(change) - slack > variable.max_change:
        yield f"{name} may change by at most {show(variable.max_change)}"
    if (
        change
        and not variable.has_categories
        and variable.bounds
        and variable.bounds[0] == variable.bounds[1]
    ):
        yield f"{name} has no range to move in"
    if (
        change
        and variable.transitions
        and old + change not in variable.transitions.get(int(old), [old + change])
    ):
        yield f"{name} may not make this transition from {variable.categories[int(old)]}"


def _against_value(variable: Variable, old: Fraction, new: Fraction) -> Iterator[str]:
    if _is_against(variable, new - old):
        yield f"{variable.name} may only {variable.direction}"
    if variable.bounds and not min(variable.bounds[0], old) <= new <= max(variable.bounds[1], old):
        yield f"{variable.name} ends outside its bounds"


def _is_against(variable: Variable, change: Fraction) -> bool:
    return change < 0 if variable.direction == "increase" else change > 0 and variable.direction == "decrease"
