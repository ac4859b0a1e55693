"""A bound on the score in which all trees must share one budget.

A leaf's gain over the box's own point is credited to the sides along which the point must move to reach it.
That gives each side a gain as a step function of cost, and no point gains more than its sides' gains add up
to. The best way to share the budget among the sides is a small knapsack.
"""

import math

import numpy as np

from .arrays import EMPTY, KEPT, NARROWED, PARTS, Floats, Leaves, Program, Record, Scratch, Stack
from .box import opposite, register_of, tighten
from .jit import compiled, inlined, phase
from .leaves import extra_cost


@phase
def _credit_leaf(
    program: Program, leaves: Leaves, scratch: Scratch, leaf: int, gain: float, scale: float, noted: int
) -> int:
    """Raise `tree_gains` until they cover a leaf's gain. Returns how many credits are then noted."""
    tree_gains, moves, end, spent = scratch.tree_gains, scratch.move_costs, noted, 0.0
    for condition in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
        side, edge = leaves.sides[condition], leaves.edges[condition]
        if edge > moves[side].start:
            credit, cost = leaves.credits[end], extra_cost(program, moves[side], side, edge) * scale
            credit.side, credit.edge, credit.part = side, edge, min(int(cost), PARTS - 1)
            credit.gain = cost + 0.01
            gain, spent, end = gain - tree_gains[side, credit.part], spent + credit.gain, end + 1
    if not gain > 0:
        return noted
    for index in range(noted, end):
        credit = leaves.credits[index]
        credit.gain *= gain / spent
        row, start = tree_gains[credit.side], credit.part
        height = row[start] + credit.gain
        for part in range(PARTS):
            row[part] = max(row[part], height if part >= start else 0.0)
    return end


@compiled
def _tabulate_gains(
    program: Program, leaves: Leaves, stack: Stack, scratch: Scratch, output: int, scale: float
) -> tuple[int, int]:
    """Fill in `gains`. Returns how many credits were noted, and how many `gaining_sides` are listed."""
    tree_gains, gains, last_tree = scratch.tree_gains, scratch.gains, scratch.last_tree
    counts = stack.counts[scratch.status[0].depth]
    noted = listed = 0
    last_tree[:] = -1
    for tree in range(len(counts)):
        first, at_point, before = leaves.starts[tree], scratch.point_scores[tree, output], noted
        # Leaves that need few moves come first, as their gains often cover the others.
        for unmet in range(1, 4):
            for at in range(first, first + counts[tree]):
                leaf = leaves.order[at]
                gain = leaves.scores[leaf, output] - at_point
                if gain > 0 and min(leaves.unmet[leaf], 3) == unmet:
                    noted = _credit_leaf(program, leaves, scratch, leaf, gain, scale, noted)
        for index in range(before, noted):
            side = leaves.credits[index].side
            if last_tree[side] < 0:
                scratch.gaining_sides[listed], listed = side, listed + 1
                gains[side, :] = 0.0
            if last_tree[side] != tree:
                last_tree[side] = tree
                for part in range(PARTS):
                    gains[side, part] += tree_gains[side, part]
                    tree_gains[side, part] = 0.0
    return noted, listed


@inlined
def _combine(gains: Floats, others: Floats, both: Floats) -> None:
    """The most that two step functions gain together, for each budget: their max-plus convolution."""
    for part in range(PARTS):
        both[part] = gains[0] + others[part]
    for own in range(1, PARTS):
        if gains[own] > gains[own - 1]:
            for rest in range(PARTS - own):
                both[own + rest] = max(both[own + rest], gains[own] + others[rest])


@inlined
def _edge_at(move: Record, length: float) -> float:
    """The furthest edge that an action of this length reaches."""
    if move.base + length >= move.pivot:
        return float(move.base + length)
    overshot = move.far_base + length / move.shrink if move.shrink else math.inf
    return float(max(move.base + length, min(move.pivot, overshot)))


@inlined
def _narrow_side(
    program: Program, scratch: Scratch, box: Floats, side: int, least: float, most: float
) -> bool:
    """Keep a side to where its cost lies in a range. True if that moves the box's own point."""
    move = scratch.move_costs[side]
    if move.free == math.inf or not move.slope:
        return False
    whole = program.whole[register_of(side)]
    far = _edge_at(move, max(most - move.fixed, 0.0) / move.slope)
    far = max(far + 1e-14 * (abs(far) + abs(move.base)), move.free, move.start)
    tighten(box, opposite(side), -(np.floor(far) if whole else far))
    if least <= max(move.fixed, 0.0) or move.curvature or move.percentile_of >= 0:
        return False
    near = _edge_at(move, (least - move.fixed) / move.slope)
    near -= 1e-14 * (abs(near) + abs(move.base))
    tighten(box, side, np.ceil(near) if whole else near)
    return bool(move.slope * (box[side] - move.start) > least / 2)


@compiled
def knapsack_bound(
    program: Program,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    output: int,
    shortfall: float,
    slack: float,
) -> tuple[int, int, float]:
    """What becomes of a box whose point scores too little and, if it is KEPT, a side and edge to split at."""
    scale = PARTS * (1 - 1e-9) / max(slack, 1e-100)
    noted, listed = _tabulate_gains(program, leaves, stack, scratch, output, scale)
    gains, sides, combined = scratch.gains, scratch.gaining_sides, scratch.combined
    box, shortfall = stack.boxes[scratch.status[0].depth], shortfall - 0.5
    combined[0, :] = 0.0
    for at in range(listed):
        _combine(gains[sides[at]], combined[at], combined[at + 1])
    if combined[listed, PARTS - 1] < shortfall:
        return EMPTY, -1, 0.0
    # Keep each side to the parts of the budget with which the others can still make up the rest.
    later, others = combined[listed], combined[listed + 1]
    later[:] = 0.0
    chosen, chosen_part, chosen_gain, moved = -1, 0, -1.0, False
    for at in range(listed - 1, -1, -1):
        side = sides[at]
        _combine(later, combined[at], others)
        first, last, best, most = PARTS, 0, 0, -1.0
        for part in range(PARTS):
            total = gains[side, part] + others[PARTS - 1 - part]
            if total >= shortfall:
                first, last = min(first, part), part
            if total > most:
                best, most = part, total
        if first < PARTS and scale:
            moved |= _narrow_side(program, scratch, box, side, first / scale * (1 - 1e-9), (last + 1) / scale)
        if gains[side, best] > chosen_gain:
            chosen, chosen_part, chosen_gain = side, best, gains[side, best]
        _combine(gains[side], later, others)
        later, others = others, later
    if moved:
        return NARROWED, -1, 0.0
    edge = _middle_edge(leaves, noted, chosen, chosen_part if chosen_gain > 0 else PARTS)
    return KEPT if chosen >= 0 else EMPTY, chosen, edge


@compiled
def _middle_edge(leaves: Leaves, noted: int, side: int, part: int) -> float:
    """Of the edges needed on a side within a part of the budget, the nearest to their mean by gain."""
    weight = moment = 0.0
    for index in range(noted):
        credit = leaves.credits[index]
        if credit.side == side and credit.part <= part:
            weight, moment = weight + credit.gain, moment + credit.gain * credit.edge
    edge, mean = math.nan, moment / weight
    for index in range(noted):
        credit = leaves.credits[index]
        if credit.side == side and not abs(edge - mean) <= abs(credit.edge - mean):
            edge = credit.edge
    return edge
