"""The knapsack bound for a model whose members each add to the margin through a link, as in a soft vote.

Within a box, each link lies under a straight line. So the margin is at most a weighted sum of the members'
scores, and one knapsack bounds that. The lines are close, since each score is confined first: from above
by its own knapsack, and from below by what the others leave for it to make up.
"""

import math

import numpy as np

from . import arrays
from .arrays import PARTS, Extended, Forest, Leaves, Program, Record, Scratch, Stack
from .jit import compiled, phase
from .knapsack_bound import add_ramp_gains, greatest_gain, tabulate_gains
from .ramps import height, knot_before

_ROUNDING = 1e-12
_TREES_RANGE = 2.0 ** (arrays.SCORE_BITS + 1)
"""Profiles add up gains and losses as large as this, and a steep line magnifies their rounding."""


@phase
def tabulate_linked_gains(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    extended: Extended,
    scale: float,
) -> tuple[int, int, float]:
    """As `tabulate_gains`, for the weighted sum. Also returns what that must gain: inf if nothing will do."""
    sums, members, noted, spare = scratch.sums, extended.members, int(np.int64(0)), -forest.needed[0]
    box = stack.boxes[scratch.status[0].depth]
    for index in range(1, len(forest.links)):
        member = members[index]
        noted, listed = tabulate_gains(program, forest, leaves, stack, scratch, index, scale, noted)
        noted, member.listed = add_ramp_gains(
            program, forest, leaves, box, scratch, index, scale, noted, listed
        )
        most = sums[arrays.AT_POINT, index] + greatest_gain(scratch, member.listed) + 1
        member.most = min(most, sums[arrays.GREATEST, index])
        spare += height(forest, forest.links[index], member.most)
        for at in range(member.listed):
            side = extended.member_sides[index, at] = scratch.gaining_sides[at]
            for part in range(PARTS):
                extended.member_gains[index, side, part] = scratch.gains[side, part]
    if spare < 0:
        return noted, 0, math.inf

    shortfall, listed = forest.needed[0], 0
    scratch.last_tree[:] = -1
    for index in range(1, len(forest.links)):
        member, own = members[index], sums[arrays.AT_POINT, index]
        least = sums[arrays.LEAST, index]
        slope, at_most = _line_above(forest, forest.links[index], least, member.most, spare)
        extended.weights[index] = slope
        drop = slope * (member.most - own)
        shortfall -= at_most - drop + _ROUNDING * (abs(at_most) + abs(drop) + slope * _TREES_RANGE)
        for at in range(member.listed):
            side = extended.member_sides[index, at]
            if scratch.last_tree[side] < 0:
                scratch.gaining_sides[listed], scratch.last_tree[side], listed = side, 0, listed + 1
                scratch.gains[side, :] = 0.0
            for part in range(PARTS):
                scratch.gains[side, part] += (
                    slope * extended.member_gains[index, side, part] * (1 + _ROUNDING)
                )
    return noted, listed, shortfall


@compiled
def _line_above(forest: Forest, link: Record, least: float, most: float, spare: float) -> tuple[float, float]:
    """The slope of a line, and its height at `most`. It is above all of the link that `spare` allows."""
    if link.first == link.last:
        return 1.0, most
    top, last = height(forest, link, most), knot_before(forest, link, most)
    first, lowest = last, knot_before(forest, link, least)
    enough = top - spare - _ROUNDING * (abs(top) + spare)
    while first > lowest and forest.heights[first] >= enough:
        first -= 1
    least = max(least, forest.knots[first])
    if not 0 < most - least < 1e100:
        return 0.0, top
    bottom = height(forest, link, least)
    slope = max(top - bottom, 0.0) / (most - least)
    at_most = max(top, bottom + slope * (most - least))
    for at in range(first + 1, last + 1):
        at_most = max(at_most, forest.heights[at] + slope * (most - forest.knots[at]))
    return slope, at_most + 1
