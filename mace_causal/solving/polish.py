"""Making a working plan one that a person would want to read: no idle actions, and short decimals."""

from dataclasses import replace
from fractions import Fraction

from mace_causal.semantics.cost import Objective
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of, replay
from mace_causal.semantics.rounding import action_value, as_written, continuous, decimal_grid, neighbours
from mace_causal.spec.actions import Plan
from mace_causal.spec.cost import Cost
from mace_causal.spec.numbers import Bound

_TOTAL_SIZE = Cost(l1=Fraction(1), is_weighted=False)


def without_idle_actions(query: Query, best: Replayed, floor: Bound = Fraction(0)) -> Replayed:
    """Drop each action that the plan works without. Below the `floor`, a proved bound, nothing works."""
    while len(names := [*best.plan.actions, *best.plan.joint_actions]) > 1:
        fewer = (
            replay(query.request, p)
            for p in map(best.plan.without, names)
            if cost_of(query.request, p) >= floor
        )
        if (found := next(filter(None, fewer), None)) is None:
            break
        best = found
    return best


def polish(query: Query, best: Replayed, floor: Bound, budget: Fraction) -> Replayed:
    """The plainest plan nearby that costs at most the budget, or no more than this one."""
    # A loose epsilon is for saving time, not for paying much more to lose a digit.
    budget = max(min(budget, best.cost * Fraction(51, 50) + Fraction(1, 10**4)), best.cost)
    best = _merge_slivers(query, best, floor, budget)
    return without_idle_actions(query, _shorten(query, best, floor, budget), floor)


def needs_shrinking(query: Query, plan: Plan) -> bool:
    """Whether the cost is blind to the size of some action."""
    levers = (query.levers[name] for name in plan.actions)
    return any(lever.variable.kind != "categorical" and not lever.price.grows_with_size for lever in levers)


def shrinking(query: Query, plan: Plan) -> Query:
    """The query for the smallest total size among the plan's own actions, none of them growing."""
    levers, objective = {}, Objective(query.world, _TOTAL_SIZE)
    for name, action in plan.actions.items():
        lever = query.levers[name]
        change = lever.change(action)
        # A change that was written as a float may fall a hair short of its step or its least size.
        if lever.unit:
            change = round(change / lever.unit) * lever.unit
        elif 0 < abs(change) < lever.variable.min_change:
            change *= lever.variable.min_change / abs(change)
        low, high = min(change, Fraction(0)), max(change, Fraction(0))
        if lever.variable.kind == "categorical":
            lever = replace(lever, options=(int(lever.old + change),) if change else ())
        elif not lever.price.distribution:
            low, high = -abs(change), abs(change)
        if smaller := lever.between(low, high):
            levers[name] = replace(smaller, price=objective.price(name))
    request = replace(query.request, cost=_TOTAL_SIZE)
    return replace(
        query, request=request, objective=objective, levers=levers, joint_actions=plan.joint_actions
    )


def _within(query: Query, plan: Plan, floor: Bound, budget: Fraction) -> Replayed | None:
    return (
        replay(query.request, plan, safely=True) if floor <= cost_of(query.request, plan) <= budget else None
    )


def _merge_slivers(query: Query, best: Replayed, floor: Bound, budget: Fraction) -> Replayed:
    """Within epsilon, a solver may split an action's job with a sliver of another. Give it back."""
    for sliver in continuous(query, best.plan):
        if sliver not in best.plan.actions:
            continue
        rest = best.plan.without(sliver)
        spare = budget - cost_of(query.request, rest)
        if spare >= 50 * query.epsilon:
            continue
        for name in continuous(query, rest):
            lever = query.levers[name]
            change = lever.change(rest.actions[name])
            price = lever.price.rate * query.objective.steepness
            grown = change + (1 if change > 0 else -1) * (Fraction(99, 100) * spare / price if price else 0)
            action = as_written(lever.action(Fraction(min(max(grown, lever.low), lever.high))))
            if found := _within(query, rest.changed({name: action}), floor, budget):
                best = found
                break
    return best


def _shorten(query: Query, best: Replayed, floor: Bound, budget: Fraction) -> Replayed:
    """Round each action to as few digits as work: all at one precision, before any tries the next."""
    grids = {}
    for name, action in best.plan.actions.items():
        lever = query.levers[name]
        # Whole numbers are worth rounding too where one unit costs next to nothing, as with money.
        is_fine = lever.unit == 1 and not lever.variable.has_categories and lever.price.rate < query.epsilon
        if (lever.unit is None or is_fine) and lever.change(action):
            grids[name] = 10 * decimal_grid(max(abs(action_value(action)), abs(lever.change(action))))
    price = {name: query.levers[name].price.per_unit for name in grids}
    while grids:
        for name, grid in list(grids.items()):
            lever, action = query.levers[name], best.plan.actions[name]
            found = None
            if past := action_value(action) % grid:
                if price[name] * min(past, grid - past) > budget - floor:
                    grids[name] = grid / 10  # Either way, the cost would leave the bracket.
                    continue
                options = [a for a in reversed(neighbours(lever, action, grid)) if lever.change(a)]
                tried = (
                    _within(query, best.plan.changed({name: option}), floor, budget) for option in options
                )
                if (found := next(filter(None, tried), None)) is None:
                    grids[name] = grid / 10
                    continue
            best = found or best
            del grids[name]
    return best
