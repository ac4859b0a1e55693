"""From a solver's exact candidate to numbers that can be written down, and that work."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, product

from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of, replay
from mace_causal.spec.actions import Action, Add, Plan, Set
from mace_causal.spec.numbers import Bound, exact, to_float, to_fraction

_MOST_COMBINED = 3
_MOST_DOUBLINGS = 12
_TRIED_LATE = 2
"""How many roundings a candidate gets even after the deadline, so that it is not lost."""


def round_to_working_plan(
    query: Query, candidate: Plan, budget: Bound, deadline: Deadline
) -> Replayed | None:
    """A plan close to the candidate that works and is within the budget, if rounding can make one."""
    candidate, is_late = written_down(candidate), False
    cost = cost_of(query.request, candidate)
    for tried, plan in enumerate(chain(_roundings(query, candidate, cost), _past_the_blur(query, candidate))):
        if is_late := tried >= _TRIED_LATE and deadline.remaining <= 0:
            break
        if cost_of(query.request, plan) <= budget and (found := query.replayed(plan, deadline, safely=True)):
            return found
    found = query.replayed(candidate, deadline) if cost <= budget else None
    if is_late and not found:
        raise OutOfTime
    return found


def _past_the_blur(query: Query, candidate: Plan) -> Iterator[Plan]:
    """The candidate taken further in growing steps, for a boundary that float32 blurs past any rounding."""
    if not any(c.is_coarse for scenario in query.request.scenarios for c in scenario.acceptance):
        return
    rates = {n: query.levers[n].price_of(candidate.actions[n]).rate for n in continuous(query, candidate)}
    free = [name for name, rate in rates.items() if rate]
    for doublings in range(_MOST_DOUBLINGS if free else 0):
        moved, extra = {}, query.epsilon * 2**doublings / 16
        for name in free:
            lever = query.levers[name]
            change = lever.change(candidate.actions[name])
            change += (1 if change > 0 else -1) * extra / rates[name]
            moved[name] = as_written(lever.action(Fraction(min(max(change, lever.low), lever.high))))
            if moved[name] != candidate.actions[name]:
                yield candidate.changed({name: moved[name]})
        yield candidate.changed(moved)


def works_as_it_is(query: Query, candidate: Plan) -> bool:
    """Whether the candidate stands for a plan that works. Then it must never be excluded.

    It may be too dear for one threshold, or be a number like 1/3 that no float holds. To call a problem
    infeasible for want of that float would mislead.
    """
    is_discrete = not continuous(query, candidate)
    return replay(query.request, written_down(candidate) if is_discrete else candidate) is not None


def written_down(plan: Plan) -> Plan:
    return Plan({name: as_written(action) for name, action in plan.actions.items()}, plan.joint_actions)


def as_written(action: Action) -> Action:
    """The action with its number as the nearest float's shortest decimal."""
    number = action_value(action)
    number = number if number.denominator == 1 and abs(number) < 2**53 else exact(to_float(number))
    return Set(number) if isinstance(action, Set) else Add(number)


def action_value(action: Action) -> Fraction:
    """The number that the user reads."""
    return to_fraction(action.value if isinstance(action, Set) else action.amount)


def continuous(query: Query, plan: Plan) -> list[str]:
    """The actions whose size can be varied freely."""
    return [n for n, a in plan.actions.items() if query.levers[n].unit is None and query.levers[n].change(a)]


def decimal_grid(size: Fraction) -> Fraction:
    """The greatest power of ten that is at most this."""
    return Fraction(10) ** decimal_place(float(size))


def decimal_place(size: float) -> int:
    """The exponent of that power."""
    return math.floor(math.log10(max(size, 1e-300)))


def neighbours(lever: Lever, action: Action, grid: Fraction) -> list[Action]:
    """The grid points beyond and then short of the action, kept to the lever's range."""
    number, change = action_value(action), lever.change(action)
    up, down = math.ceil(number / grid) * grid, math.floor(number / grid) * grid
    # A candidate sits on the generous side of a boundary, which may itself be the very next grid point.
    up, down = up + grid * (up - number < grid / 8), down - grid * (number - down < grid / 8)
    changes = [change + end - number for end in ((up, down) if change > 0 else (down, up))]
    return [as_written(lever.action(Fraction(min(max(c, lever.low), lever.high)))) for c in changes]


def _roundings(query: Query, candidate: Plan, cost: Fraction) -> Iterator[Plan]:
    """Outward first, since boundaries are mostly crossed by doing more; then the other ways round."""
    if not (free := continuous(query, candidate)):
        return
    count, steepness = len(free), max(query.objective.steepness, Fraction(1))

    def ways(allowance: Fraction) -> list[list[Action]]:
        found = []
        for name in free:
            lever, action = query.levers[name], candidate.actions[name]
            price = steepness * (lever.price_of(action).rate or 1 / abs(lever.change(action)))
            grid = decimal_grid(allowance / (5 * count * price))
            found.append([*neighbours(lever, action, grid), action])
        return found

    if (negligible := query.negligible(candidate, cost)) < query.epsilon:
        yield candidate.changed({name: way[0] for name, way in zip(free, ways(negligible), strict=True)})
    for fineness in (1, Fraction(1, 10**3), Fraction(1, 10**7)):
        options = ways(fineness * query.epsilon)
        for choice in _choices(count):
            yield candidate.changed({n: way[i] for n, way, i in zip(free, options, choice, strict=True)})


def _choices(count: int) -> Iterator[tuple[int, ...]]:
    """For each action: 0 to round it outward, 1 inward, and 2 to leave it."""
    if count <= _MOST_COMBINED:
        yield from sorted(product(range(3), repeat=count), key=sum)[:-1]
        return
    yield (0,) * count
    for way, odd in product((2, 1), range(count)):
        yield tuple(way * (i == odd) for i in range(count))
