"""Whether a bound that nobody chose stands in a plan's way.

A mutable feature with no declared bounds gets those of the data. So a clock stops at the longest time that
the data happen to hold, and with it every action that moves the clock. To find out whether that matters, the
row is solved again with such bounds moved far out.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TypeAlias

from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.statement import LinearValue
from mace_causal.spec.expressions.tree import Expr, Visit, each, walk
from mace_causal.spec.numbers import Bound, show, to_float
from mace_causal.spec.rows import show_value
from mace_causal.spec.world import World

_Range: TypeAlias = tuple[float, float]

_ANYTHING = -math.inf, math.inf
_ROOM = 100
"""How many times its range a bound is moved out. A network needs its inputs to have some bounds."""


def may_bind(query: Query, cost: Bound) -> bool:
    """Whether a plan within this cost might take a feature past an inferred bound. This spares most rows."""
    if not query.world.inferred_bounds:
        return False
    if len(query.scenarios) > 1:
        return True
    world, budget = query.world, to_float(cost)
    olds = {name: query.old[name] for name in world.upstream_of_inferred_bounds}
    ranges = {name: (to_float(old),) * 2 for name, old in olds.items() if old is not None}
    for name, assignment in query.statement(query.scenarios[0]).assignments.items():
        if name not in olds:
            continue
        if linear := assignment.linear:
            low, high = _linear_range(linear, ranges)
            low, high = _rounded(low, high) if world.variables[name].kind == "integer" else (low, high)
        else:
            low, high = _range_of(assignment.natural, ranges)
        limits = to_float(assignment.low), to_float(assignment.high)
        if name in world.inferred_bounds and not limits[0] <= low <= high <= limits[1]:
            return True
        if lever := query.levers.get(name):
            rate = lever.least_price.in_floats.per_unit_alone
            reach = budget / rate if rate and lever.variable.kind != "categorical" else math.inf
            down, up = max(to_float(lever.low), -reach), min(to_float(lever.high), reach)
            old = to_float(lever.old)
            low, high = (
                (low + down, high + up) if lever.is_soft else (min(low, old + down), max(high, old + up))
            )
        ranges[name] = max(low, limits[0]), min(high, limits[1])
    return False


def _linear_range(linear: LinearValue, ranges: Mapping[str, _Range]) -> _Range:
    low = high = to_float(linear.constant)
    for parent, slope in linear.slopes.items():
        least, most = sorted([slope * end for end in ranges.get(parent, _ANYTHING)])
        low, high = low + least, high + most
    return (low, high) if low <= high else _ANYTHING  # NaN, where infinities met


def _rounded(low: float, high: float) -> _Range:
    return (low + 0.5) // 1 if low > -math.inf else low, (high + 0.5) // 1 if high < math.inf else high


def _range_of(tree: Expr, ranges: Mapping[str, _Range]) -> _Range:
    """Close for a linear equation, and otherwise far too wide."""

    def visit(node: Expr) -> "Visit[_Range]":
        match node.op:
            case "number":
                return float(node.value), float(node.value)
            case "new":
                return ranges.get(node.value, _ANYTHING)
            case "sum":
                parts: list[_Range] = yield from each(node.args)
                weighted = zip(map(float, node.value), parts, strict=True)
                ends = [sorted((weight * low, weight * high)) for weight, (low, high) in weighted if weight]
                return sum(low for low, _ in ends), sum(high for _, high in ends)
            case "round":
                return _rounded(*(yield node.args[0]))
            case "among":
                low, high = yield node.args[0]
                return (float(low in node.value),) * 2 if low == high else (0.0, 1.0)
            case "if":
                branches: list[_Range] = yield from each(node.args)
                (least, most), then, otherwise = branches
                if least == most:
                    return then if least else otherwise
                return min(then[0], otherwise[0]), max(then[1], otherwise[1])
        return _ANYTHING

    low, high = walk(tree, visit)
    return (low, high) if low <= high else _ANYTHING  # NaN, where infinities met


def with_room(world: World) -> World:
    variables = dict(world.variables)
    for name in world.inferred_bounds:
        low, high = variables[name].bounds or (Fraction(0), Fraction(0))
        room = _ROOM * max(high - low, abs(low), abs(high), Fraction(1))
        variables[name] = replace(variables[name], bounds=(low - room, high + room))
    return replace(world, variables=variables)


def in_the_way(world: World, old: Mapping[str, Fraction | None], freer: Replayed) -> Iterator[str]:
    """A warning for each inferred bound that a better plan crosses."""
    for name, variable in world.variables.items():
        before, after = old[name], freer.new[name]
        if name not in world.inferred_bounds or before is None or after is None or not variable.bounds:
            continue
        low, high = min(variable.bounds[0], before), max(variable.bounds[1], before)
        if not low <= after <= high:
            end, most = (low, "lowest") if after < low else (high, "highest")
            yield (
                f"{name} has no declared bounds, so it stops at {show(float(end), 10)}, the {most} value "
                f"seen. If it could reach {show(show_value(variable, after), 10)}, a plan would cost "
                f"{show(freer.cost, 6)}. Give it bounds to say how far it can go."
            )
