"""A bound on the score in which all trees must share one budget.

A leaf's gain over the box's own point is laid on the sides along which the point must move to reach it. That
gives each side a staircase of gain by cost, and no point gains more than its sides' stairs add up to. The
best way to share the budget among the sides is a small knapsack.
"""

import math

import numpy as np

from mace_causal.engines.boxes.kernel.arrays import SHARES, Floats, Leaves, Program, Scratch, Stack
from mace_causal.engines.boxes.kernel.jit import compiled, inlined
from mace_causal.engines.boxes.kernel.leaves import price

HOPELESS, MOVED = -1, -2


@compiled
def _build_stairs(
    program: Program, leaves: Leaves, stack: Stack, scratch: Scratch, output: int, scale: float
) -> tuple[int, int]:
    """Fill in `gains`. Returns how many needs were noted, and how many sides are listed in `marks[0]`."""
    stairs, gains, needs, tolls = scratch.stairs, scratch.gains, leaves.needs, scratch.tolls
    counts, marks = stack.counts[scratch.status[0].depth], scratch.marks
    noted = listed = 0
    marks[1, :] = -1
    for tree in range(len(counts)):
        first, floor, before = leaves.starts[tree], scratch.floors[tree, output], noted
        # Leaves that need few moves come first, as their stairs often cover the others.
        for moves in range(1, 4):
            for at in range(first, first + counts[tree]):
                leaf = leaves.order[at]
                gain = leaves.scores[leaf, output] - floor
                if gain <= 0 or min(leaves.unmet[leaf], 3) != moves:
                    continue
                end, spent = noted, 0.0
                for ask in range(leaves.asks[leaf], leaves.asks[leaf + 1]):
                    side, edge = leaves.sides[ask], leaves.edges[ask]
                    if edge > tolls[side].start:
                        need, cost = needs[end], price(program, tolls[side], side, edge) * scale
                        need.side, need.edge, need.share = side, edge, min(int(cost), SHARES - 1)
                        need.gain = cost + 0.01
                        gain, spent, end = gain - stairs[side, need.share], spent + need.gain, end + 1
                if gain > 0:
                    for index in range(noted, end):
                        need = needs[index]
                        need.gain *= gain / spent
                        row, start = stairs[need.side], need.share
                        height = row[start] + need.gain
                        for share in range(SHARES):
                            row[share] = max(row[share], height if share >= start else 0.0)
                    noted = end
        for index in range(before, noted):
            side = needs[index].side
            if marks[1, side] < 0:
                marks[0, listed], listed = side, listed + 1
                gains[side, :] = 0.0
            if marks[1, side] != tree:
                marks[1, side] = tree
                for share in range(SHARES):
                    gains[side, share] += stairs[side, share]
                    stairs[side, share] = 0.0
    return noted, listed


@inlined
def _pack(stairs: Floats, others: Floats, both: Floats) -> None:
    """The most that two staircases gain together, for each budget."""
    for share in range(SHARES):
        both[share] = stairs[0] + others[share]
    for own in range(1, SHARES):
        if stairs[own] > stairs[own - 1]:
            for rest in range(SHARES - own):
                both[own + rest] = max(both[own + rest], stairs[own] + others[rest])


@inlined
def _confine(program: Program, scratch: Scratch, box: Floats, side: int, least: float, most: float) -> bool:
    """Keep a side to where its price lies in a range. True if that moves the box's own point."""
    toll = scratch.tolls[side]
    if toll.free == math.inf or not toll.slope:
        return False
    whole = program.whole[side // 2]
    far = toll.base + max(most - toll.jump, 0.0) / toll.slope
    far = max(far + 1e-14 * (abs(far) + abs(toll.base)), toll.free, toll.start)
    box[side ^ 1] = max(box[side ^ 1], -(np.floor(far) if whole else far))
    if least <= max(toll.jump, 0.0) or toll.curve or toll.ranked >= 0:
        return False
    near = toll.base + (least - toll.jump) / toll.slope
    near -= 1e-14 * (abs(near) + abs(toll.base))
    box[side] = max(box[side], np.ceil(near) if whole else near)
    return bool(toll.slope * (box[side] - toll.start) > least / 2)


@compiled
def share_budget(
    program: Program, leaves: Leaves, stack: Stack, scratch: Scratch, output: int, lack: float, spare: float
) -> tuple[int, float]:
    """Where to split a box whose point lacks this much: a side and an edge. Or else HOPELESS or MOVED."""
    scale = SHARES * (1 - 1e-9) / max(spare, 1e-100)
    noted, listed = _build_stairs(program, leaves, stack, scratch, output, scale)
    gains, marks, packed = scratch.gains, scratch.marks, scratch.packed
    box, lack = stack.boxes[scratch.status[0].depth], lack - 0.5
    packed[0, :] = 0.0
    for at in range(listed):
        _pack(gains[marks[0, at]], packed[at], packed[at + 1])
    if packed[listed, SHARES - 1] < lack:
        return HOPELESS, 0.0
    later, others = packed[listed], packed[listed + 1]
    later[:] = 0.0
    chosen, chosen_share, chosen_gain, moved = HOPELESS, 0, -1.0, False
    for at in range(listed - 1, -1, -1):
        side = marks[0, at]
        _pack(later, packed[at], others)
        first, last, best, most = SHARES, 0, 0, -1.0
        for share in range(SHARES):
            total = gains[side, share] + others[SHARES - 1 - share]
            if total >= lack:
                first, last = min(first, share), share
            if total > most:
                best, most = share, total
        if first < SHARES and scale:
            moved |= _confine(program, scratch, box, side, first / scale * (1 - 1e-9), (last + 1) / scale)
        if gains[side, best] > chosen_gain:
            chosen, chosen_share, chosen_gain = side, best, gains[side, best]
        _pack(gains[side], later, others)
        later, others = others, later
    if moved:
        return MOVED, 0.0
    return chosen, _middle_edge(leaves, noted, chosen, chosen_share if chosen_gain > 0 else SHARES)


@compiled
def _middle_edge(leaves: Leaves, noted: int, side: int, share: int) -> float:
    """Of the edges needed on a side within a share of the budget, the nearest to their mean by gain."""
    weight = moment = 0.0
    for index in range(noted):
        need = leaves.needs[index]
        if need.side == side and need.share <= share:
            weight, moment = weight + need.gain, moment + need.gain * need.edge
    edge, mean = math.nan, moment / weight
    for index in range(noted):
        need = leaves.needs[index]
        if need.side == side and not abs(edge - mean) <= abs(need.edge - mean):
            edge = need.edge
    return edge
