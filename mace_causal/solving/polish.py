"""Making a working plan one that a person would want to read: no idle actions, and short decimals.

Each step yields one plan after another, all of which work. So at the deadline, the latest is the answer.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.cost import Objective
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.rounding import action_value, as_written, continuous, decimal_grid, neighbours
from mace_causal.spec.actions import Plan
from mace_causal.spec.cost import Cost
from mace_causal.spec.expressions.long_numbers import TooClose
from mace_causal.spec.numbers import Bound

_TOTAL_SIZE = Cost(l1=Fraction(1), is_weighted=False)
_MOST_HEIRS = 8
"""How many of the largest actions are offered the job of a sliver."""


def without_idle_actions(
    query: Query, best: Replayed, deadline: Deadline, floor: Bound = Fraction(0)
) -> Replayed:
    """Drop each action that the plan works without. Below the `floor`, a proved bound, nothing works."""
    return _latest(best, _drop_idle(query, best, floor, deadline))


def polish(query: Query, best: Replayed, floor: Bound, budget: Fraction, deadline: Deadline) -> Replayed:
    """The plainest plan nearby that costs at most the budget, or no more than this one."""
    budget = max(budget, best.cost)
    best = _latest(best, _merge_slivers(query, best, floor, budget, deadline))
    best = _latest(best, _shorten(query, best, floor, budget, deadline))
    return without_idle_actions(query, best, deadline, floor)


def needs_shrinking(query: Query, plan: Plan) -> bool:
    """Whether the cost is blind to the size of some action."""
    return any(
        query.levers[name].variable.kind != "categorical"
        and not query.levers[name].price_of(action).grows_with_size
        for name, action in plan.actions.items()
    )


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
        elif not lever.prices.up.distribution:
            # It may turn the other way, as far as that costs no more.
            rate = lever.price_of(action).rate
            low, high = (
                sign * abs(change) * (rate / price.rate if price.rate > rate else 1)
                for sign, price in zip((-1, 1), lever.prices, strict=True)
            )
        if smaller := lever.between(low, high):
            levers[name] = replace(smaller, prices=objective.prices(name))
    request = replace(query.request, cost=_TOTAL_SIZE)
    return replace(
        query, request=request, objective=objective, levers=levers, joint_actions=plan.joint_actions
    )


def _latest(best: Replayed, plans: Iterator[Replayed]) -> Replayed:
    with suppress(OutOfTime, TooClose):
        for plan in plans:
            best = plan
    return best


def _drop_idle(query: Query, best: Replayed, floor: Bound, deadline: Deadline) -> Iterator[Replayed]:
    """Go round the actions, until all that are left have been tried since the last was dropped."""
    names, kept = deque([*best.plan.actions, *best.plan.joint_actions]), 0
    while len(names) > max(kept, 1):
        deadline.check()
        rest = best.plan.without(name := names.popleft())
        if cost_of(query.request, rest) >= floor and (found := query.replayed(rest, deadline)):
            best, kept = found, 0
            yield best
        else:
            names.append(name)
            kept += 1


def _within(query: Query, plan: Plan, floor: Bound, budget: Fraction, deadline: Deadline) -> Replayed | None:
    deadline.check()
    is_in_range = floor <= cost_of(query.request, plan) <= budget
    return query.replayed(plan, deadline, safely=True) if is_in_range else None


def _merge_slivers(
    query: Query, best: Replayed, floor: Bound, budget: Fraction, deadline: Deadline
) -> Iterator[Replayed]:
    """Within epsilon, a solver may split an action's job with a sliver of another. Give it back."""

    def size(name: str) -> Fraction:
        lever, action = query.levers[name], best.plan.actions[name]
        return lever.price_of(action).rate * abs(lever.change(action))

    if len(best.plan.actions) < 2:
        return
    free = continuous(query, best.plan)
    largest = sorted(free, key=size)[-_MOST_HEIRS:]
    for sliver in free:
        if size(sliver) * query.objective.steepness >= 50 * query.epsilon:
            continue
        deadline.check()
        rest = best.plan.without(sliver)
        spare = budget - cost_of(query.request, rest)
        if spare >= 50 * query.epsilon:
            continue
        for name in filter(largest.__contains__, continuous(query, rest)):
            lever = query.levers[name]
            change = lever.change(rest.actions[name])
            price = lever.price_of(rest.actions[name]).rate * query.objective.steepness
            grown = change + (1 if change > 0 else -1) * (Fraction(99, 100) * spare / price if price else 0)
            action = as_written(lever.action(Fraction(min(max(grown, lever.low), lever.high))))
            if found := _within(query, rest.changed({name: action}), floor, budget, deadline):
                yield (best := found)
                break


def _shorten(
    query: Query, best: Replayed, floor: Bound, budget: Fraction, deadline: Deadline
) -> Iterator[Replayed]:
    """Round each action to as few digits as work: all at one precision, before any tries the next."""
    grids = {}
    for name, action in best.plan.actions.items():
        lever = query.levers[name]
        # Whole numbers are worth rounding too where one unit costs next to nothing, as with money.
        is_count = lever.unit == 1 and not lever.variable.has_categories
        is_fine = is_count and lever.price_of(action).rate < query.epsilon
        if (lever.unit is None or is_fine) and lever.change(action):
            grids[name] = 10 * decimal_grid(max(abs(action_value(action)), abs(lever.change(action))))
    price = {name: query.levers[name].price_of(best.plan.actions[name]).per_unit for name in grids}
    while grids:
        for name, grid in list(grids.items()):
            lever, action = query.levers[name], best.plan.actions[name]
            if past := action_value(action) % grid:
                if price[name] * min(past, grid - past) > budget - floor:
                    grids[name] = grid / 10  # Either way, the cost would leave the bracket.
                    continue
                options = [a for a in reversed(neighbours(lever, action, grid)) if lever.change(a)]
                tried = (
                    _within(query, best.plan.changed({name: option}), floor, budget, deadline)
                    for option in options
                )
                if (found := next(filter(None, tried), None)) is None:
                    grids[name] = grid / 10
                    continue
                yield (best := found)
            del grids[name]
