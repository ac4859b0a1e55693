"""A bound on the score in which all trees must share one budget.

A leaf's gain over the box's own point is credited to the sides along which the point must move to reach it.
That gives each side a gain as a step function of cost, and no point gains more than its sides' gains add up
to. The best way to share the budget among the sides is a small knapsack.
"""

import math

import numpy as np

from .arrays import EMPTY, KEPT, NARROWED, PARTS, Floats, Forest, Leaves, Program, Record, Scratch, Stack
from .box import farthest, opposite, register_of, square, tighten
from .jit import compiled, inlined, phase
from .leaves import extra_cost
from .ramps import edge_between, gaining_side, height_at_edge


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
def tabulate_gains(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    output: int,
    scale: float,
    noted: int,
) -> tuple[int, int]:
    """Fill in `gains`. Returns how many credits are then noted, and how many `gaining_sides` are listed."""
    tree_gains, gains, last_tree = scratch.tree_gains, scratch.gains, scratch.last_tree
    counts = stack.counts[scratch.status[0].depth]
    listed = 0
    last_tree[:] = -1
    for tree in range(len(counts)):
        column = output - forest.first_sums[tree]
        if not 0 <= column < leaves.scores.shape[1]:
            continue
        first, at_point, before = leaves.starts[tree], scratch.point_scores[tree, column], noted
        # Leaves that need few moves come first, as their gains often cover the others.
        for unmet in range(1, 4):
            for at in range(first, first + counts[tree]):
                leaf = leaves.order[at]
                gain = leaves.scores[leaf, column] - at_point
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


@compiled
def add_ramp_gains(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    box: Floats,
    scratch: Scratch,
    output: int,
    scale: float,
    noted: int,
    listed: int,
) -> tuple[int, int]:
    """Go on from `tabulate_gains`, with the output's ramps."""
    gains, last_tree = scratch.gains, scratch.last_tree
    for ramp in forest.ramps:
        side = gaining_side(program, ramp)
        if ramp.output != output or side < 0:
            continue
        if last_tree[side] < 0:
            gains[side, :] = 0.0
        before, noted = noted, _credit_ramp(program, forest, leaves, scratch, box, ramp, scale, noted)
        if noted > before and last_tree[side] < 0:
            scratch.gaining_sides[listed], listed, last_tree[side] = side, listed + 1, len(forest.roots)
    return noted, listed


@phase
def _credit_ramp(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    scratch: Scratch,
    box: Floats,
    ramp: Record,
    scale: float,
    noted: int,
) -> int:
    """Add what a ramp gains with each part of the budget. Returns how many credits are then noted."""
    side = gaining_side(program, ramp)
    move, end = scratch.move_costs[side], farthest(box, side)
    reached, gain, here = move.start, 0.0, height_at_edge(forest, ramp, move.start)
    if not height_at_edge(forest, ramp, end) > here:
        return noted
    scratch.status[0].effort += PARTS
    for part in range(PARTS):
        edge = min(_reach(move, (part + 1) / scale), end) if scale else end
        edge = np.floor(edge) if program.whole[register_of(side)] else edge
        more = height_at_edge(forest, ramp, edge) - here - gain if edge > reached else 0.0
        if more > 0:
            credit = leaves.credits[noted]
            credit.side, credit.part, credit.gain = side, part, more
            credit.edge = edge_between(program, side, reached, edge)
            reached, gain, noted = edge, gain + more + 1e-13 * abs(here), noted + 1
        scratch.gains[side, part] += gain
    return noted


@compiled
def _reach(move: Record, budget: float) -> float:
    """No edge past this adds so little to the box's bound."""
    funds = budget - move.fixed
    if move.free == math.inf or (funds >= 0 and not (move.slope or move.curvature)):
        return math.inf
    if funds < 0:
        return float(move.free)
    length = 2 * funds / (move.slope + math.sqrt(square(move.slope) + 4 * move.curvature * funds) + 1e-300)
    far = _edge_at(move, length * (1 + 1e-12))
    return float(max(far + 1e-14 * (abs(far) + abs(move.base)), move.free))


@inlined
def combine(gains: Floats, others: Floats, both: Floats) -> None:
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
def greatest_gain(scratch: Scratch, listed: int) -> float:
    """The most that the listed sides gain together. Fills in `combined`."""
    combined = scratch.combined
    combined[0, :] = 0.0
    for at in range(listed):
        combine(scratch.gains[scratch.gaining_sides[at]], combined[at], combined[at + 1])
    return float(combined[listed, PARTS - 1])


@inlined
def parts_per_cost(slack: float) -> float:
    return PARTS * (1 - 1e-9) / max(slack, 1e-100)


@compiled
def knapsack_bound(
    program: Program,
    leaves: Leaves,
    box: Floats,
    scratch: Scratch,
    noted: int,
    listed: int,
    shortfall: float,
    scale: float,
) -> tuple[int, int, float]:
    """What becomes of a box whose point scores too little and, if it is KEPT, a side and edge to split at."""
    gains, sides, combined, shortfall = (
        scratch.gains,
        scratch.gaining_sides,
        scratch.combined,
        shortfall - 0.5,
    )
    if greatest_gain(scratch, listed) < shortfall:
        return EMPTY, -1, 0.0
    # Keep each side to the parts of the budget with which the others can still make up the rest.
    later, others = combined[listed], combined[listed + 1]
    later[:] = 0.0
    chosen, chosen_part, chosen_gain, moved = -1, 0, -1.0, False
    for at in range(listed - 1, -1, -1):
        side = sides[at]
        combine(later, combined[at], others)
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
        combine(gains[side], later, others)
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
