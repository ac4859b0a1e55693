"""Scores that vary smoothly with a feature, and the links through which members add to a margin."""

import math

import numpy as np

from . import arrays
from .arrays import Floats, Forest, Program, Record, Scratch
from .box import ends, farthest, high_side, is_sliver, low_side, register_of
from .jit import compiled, inlined

_LEVEL = 4.0
"""A ramp that rises by no more than this within a box is not worth a split."""


@compiled
def knot_before(forest: Forest, curve: Record, x: float) -> int:
    """The last knot of a ramp or a link that is at most x, or else its first."""
    low, high = curve.first, curve.last - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if forest.knots[middle] <= x else (low, middle - 1)
    return int(low)


@compiled
def height(forest: Forest, curve: Record, x: float) -> float:
    """Of a ramp or a link, rounded up. A link with no knots passes its score on as it is."""
    if curve.first == curve.last:
        return x
    at = knot_before(forest, curve, x)
    start, low = forest.knots[at], forest.heights[at]
    if at == curve.last - 1 or x <= start or forest.heights[at + 1] == low:
        return float(low)
    rise = (forest.heights[at + 1] - low) * ((x - start) / (forest.knots[at + 1] - start))
    return float(np.ceil(low + rise + 1e-13 * (abs(low) + abs(rise))))


@inlined
def gaining_side(program: Program, ramp: Record) -> int:
    """The side along which a ramp rises, or -1 if its feature is missing."""
    if program.axes[ramp.axis] < 0:
        return -1
    value = program.variables[program.axes[ramp.axis]].value
    return low_side(value) if ramp.rises else high_side(value)


@inlined
def height_at_edge(forest: Forest, ramp: Record, edge: float) -> float:
    return height(forest, ramp, edge if ramp.rises else -edge)


@compiled
def add_curves(program: Program, forest: Forest, box: Floats, scratch: Scratch) -> None:
    """Add the ramps to the sums of the trees' scores. Then add up the members, if there are links."""
    sums = scratch.sums
    for output in range(sums.shape[1]):
        scratch.tree_room[output] = sums[arrays.GREATEST, output] - sums[arrays.AT_POINT, output]
    for at, ramp in enumerate(forest.ramps):
        side = gaining_side(program, ramp)
        if side >= 0:
            scratch.ramps_at_point[at] = height_at_edge(forest, ramp, scratch.point[side])
            sums[arrays.LEAST, ramp.output] += height_at_edge(forest, ramp, box[side])
            sums[arrays.AT_POINT, ramp.output] += scratch.ramps_at_point[at]
            sums[arrays.GREATEST, ramp.output] += height_at_edge(forest, ramp, farthest(box, side))
    for member in range(1, len(forest.links)):
        for row in range(len(sums)):
            sums[row, 0] += height(forest, forest.links[member], sums[row, member])


@compiled
def edge_between(program: Program, side: int, start: float, end: float) -> float:
    """An edge past the start and no further than the end: halfway, if the end is finite."""
    middle = start / 2 + end / 2 if end < 1e300 else start + max(abs(start), 1.0)
    middle = max(middle, np.nextafter(start, math.inf))
    return float(min(np.ceil(middle) if program.whole[register_of(side)] else middle, end))


@compiled
def edge_at_jump(program: Program, forest: Forest, box: Floats, side: int, edge: float) -> tuple[int, float]:
    """The split given or, if its feature's ramp makes much of its rise in one jump, a split right there.

    Halving would close in on the jump with some fifty boxes, each of which has to be searched.
    """
    register = register_of(side)
    low, high = ends(box, register)
    for ramp in forest.ramps:
        gaining = gaining_side(program, ramp)
        if gaining < 0 or register_of(gaining) != register or program.whole[register]:
            continue
        at = _steepest(forest, knot_before(forest, ramp, low), knot_before(forest, ramp, high))
        if at < 0:
            continue
        start, end = forest.knots[at], forest.knots[at + 1]
        rise = abs(height(forest, ramp, high) - height(forest, ramp, low))
        is_jump = is_sliver(start, end) and abs(forest.heights[at + 1] - forest.heights[at]) > rise / 8
        if is_jump and low <= start and end <= high and rise > _LEVEL:
            return gaining, end if ramp.rises else -start
    return side, edge


@inlined
def _steepest(forest: Forest, first: int, last: int) -> int:
    """The knot that starts a steep stretch, found by taking the half that rises more. -1 if there is none."""
    heights = forest.heights
    while last - first > 1:
        middle = (first + last) // 2
        is_before = abs(heights[middle] - heights[first]) > abs(heights[last] - heights[middle])
        first, last = (first, middle) if is_before else (middle, last)
    return first if first < last else -1


@compiled
def any_ramp_edge(program: Program, forest: Forest, box: Floats, scratch: Scratch) -> tuple[int, float]:
    """Halfway from the point along the ramp that has most to gain in the box; -1 if all are level."""
    chosen, most = -1, _LEVEL
    for ramp in forest.ramps:
        side = gaining_side(program, ramp)
        if side >= 0:
            gain = height_at_edge(forest, ramp, farthest(box, side))
            gain -= height_at_edge(forest, ramp, scratch.point[side])
            if gain > most:
                chosen, most = side, gain
    if chosen < 0:
        return -1, 0.0
    return chosen, edge_between(program, chosen, scratch.point[chosen], farthest(box, chosen))
