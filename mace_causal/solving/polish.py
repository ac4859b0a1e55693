"""Making a working plan one that a person would want to read: no idle actions, and short decimals.

Each step yields one plan after another, all of which work. So at the deadline, the latest is the answer.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.screen import Numbers, Screen, numbers_of, sees_acceptance, with_numbers
from mace_causal.solving.tidying import Tidying, tidied_in_floats
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.long_numbers import TooClose
from mace_causal.spec.numbers import Bound, to_float

# A polished plan stays within these shares of epsilon and of a negligible cost. The rest is the room below.
POLISHED_GAP, NEGLIGIBLE_GAP = Fraction(99, 100), Fraction(89, 100)


def without_idle_actions(
    query: Query, best: Replayed, deadline: Deadline, floor: Bound = Fraction(0)
) -> Replayed:
    """Drop each action that the plan works without. Below the `floor`, a proved bound, nothing works."""
    return _latest(best, _drop_idle(query, best, floor, deadline))


def room_to_polish(query: Query, plan: Plan, cost: Fraction, floor: Fraction) -> tuple[Query, Fraction]:
    """The query to polish under, which is finer if epsilon is much of the cost, and the most to spend."""
    negligible, allowed = query.negligible(plan, cost), POLISHED_GAP * query.epsilon
    if (finer := NEGLIGIBLE_GAP * negligible) < allowed:
        return query.within(min(query.epsilon, negligible)), floor + finer
    return query, floor + allowed


def polish(query: Query, best: Replayed, floor: Bound, budget: Fraction, deadline: Deadline) -> Replayed:
    """The plainest plan nearby that costs at most the budget, or no more than this one."""
    budget = max(budget, best.cost)
    best = _latest(best, _tidy(query, best, floor, budget, deadline))
    return without_idle_actions(query, best, deadline, floor)


def needs_shrinking(query: Query, plan: Plan) -> bool:
    """Whether the cost is blind to the size of some action."""
    return any(
        query.levers[name].variable.kind != "categorical"
        and not query.levers[name].price_of(action).grows_with_size
        for name, action in plan.actions.items()
    )


def shrinking(query: Query, plan: Plan, leeway: Fraction = Fraction(0)) -> Query:
    """The query for the smallest total size among the plan's own actions.

    None may grow, except a real one by a size of `leeway`.
    """
    levers, objective = {}, query.objective.total_size
    for name, action in plan.actions.items():
        lever = query.levers[name]
        change = lever.change(action)
        # A change that was written as a float may fall a hair short of its step or its least size.
        if lever.unit:
            change = round(change / lever.unit) * lever.unit
        elif 0 < abs(change) < lever.variable.min_change:
            change *= lever.variable.min_change / abs(change)
        if leeway and change and not lever.unit and (per_unit := objective.prices(name).up.rate):
            change += leeway / per_unit if change > 0 else -leeway / per_unit
        low, high = min(change, Fraction(0)), max(change, Fraction(0))
        if lever.variable.kind == "categorical":
            lever = lever._replace(options=(int(lever.old + change),) if change else ())
        elif not lever.prices.up.distribution:
            # It may turn the other way, as far as that costs no more.
            rate = lever.price_of(action).rate
            low, high = (
                sign * abs(change) * (rate / price.rate if price.rate > rate else 1)
                for sign, price in zip((-1, 1), lever.prices, strict=True)
            )
        if smaller := lever.between(low, high):
            levers[name] = smaller._replace(prices=objective.prices(name))
    request = replace(query.request, cost=objective.cost)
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
    if len(names) < 2:
        return
    screen, numbers, least = Screen(query, best.plan), numbers_of(best.plan), to_float(floor)
    while len(names) > max(kept, 1):
        deadline.check()
        name = names.popleft()
        rest = {key: number for key, number in numbers.items() if key != name}
        is_needed = name in numbers and (not screen.may_cost(rest, least) or screen.surely_fails(rest))
        if not is_needed and (found := query.replayed(best.plan.without(name), deadline)):
            best, numbers, kept = found, rest, 0
            yield best
        else:
            names.append(name)
            kept += 1


def _tidy(
    query: Query, best: Replayed, floor: Bound, budget: Fraction, deadline: Deadline
) -> Iterator[Replayed]:
    """Tidy in floats, and replay only the outcome. If that fails, or floats cannot tell, replay each step."""
    plan = best.plan
    if sees_acceptance(query):
        tidied = tidied_in_floats(query, plan, to_float(floor), to_float(budget), deadline)
        if tidied is plan:
            return
        if found := _within(query, tidied, floor, budget, deadline):
            yield found
            return

    def works(numbers: Numbers) -> bool:
        nonlocal best
        found = _within(query, with_numbers(plan, numbers), floor, budget, deadline)
        best = found or best
        return found is not None

    for _ in Tidying(Screen(query, plan), to_float(floor), to_float(budget), works).steps(numbers_of(plan)):
        yield best


def _within(query: Query, plan: Plan, floor: Bound, budget: Fraction, deadline: Deadline) -> Replayed | None:
    deadline.check()
    is_in_range = floor <= cost_of(query.request, plan) <= budget
    return query.replayed(plan, deadline, safely=True) if is_in_range else None
