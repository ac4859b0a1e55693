"""What the trees gain along each side, as a step function in which one tree's loss offsets another's gain.

Each tree gets a profile for each side that it tests, such that they add up to at least its gain at every live
leaf. They start as what moving that side alone gains or loses, and are raised where a leaf needs more. This
is tighter than the knapsack's own gains, and takes longer, so only a hard search uses it.
"""

import math

import numpy as np

from .arrays import (
    EMPTY,
    KEPT,
    NARROWED,
    PARTS,
    Extended,
    Floats,
    Forest,
    Leaves,
    Profiles,
    Program,
    Scratch,
    Stack,
)
from .box import opposite, register_of, tighten
from .jit import compiled, inlined, phase
from .knapsack_bound import combine, greatest_gain
from .leaves import extra_cost


@inlined
def _place(profiles: Profiles, side: int, edge: float) -> int:
    """The first of the side's steps that starts at this edge or beyond."""
    low, high = 0, profiles.counts[side]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if profiles.edges[side, middle] < edge else (low, middle)
    return low


@compiled
def _step_at(profiles: Profiles, side: int, edge: float, height: float) -> int:
    """The place of the step that starts at this edge. A new one gets this height."""
    at, count = _place(profiles, side, edge), profiles.counts[side]
    if at == count or profiles.edges[side, at] != edge:
        for later in range(count, at, -1):
            profiles.edges[side, later] = profiles.edges[side, later - 1]
            profiles.heights[side, later] = profiles.heights[side, later - 1]
        profiles.edges[side, at], profiles.heights[side, at], profiles.counts[side] = edge, height, count + 1
    return at


@compiled
def highest_between(profiles: Profiles, side: int, first: float, last: float) -> float:
    """The most that a side gains anywhere from one edge to another."""
    at, count = _place(profiles, side, np.nextafter(first, math.inf)), profiles.counts[side]
    most = profiles.heights[side, at - 1] if at else 0.0
    while at < count and profiles.edges[side, at] <= last:
        most, at = max(most, profiles.heights[side, at]), at + 1
    return float(most)


@compiled
def tabulate_profiles(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    extended: Extended,
    scale: float,
) -> int:
    """Fill in `profiles`, with each output counted by its weight. Returns how many sides are listed."""
    own, total, counts = extended.tree_profiles, extended.profiles, stack.counts[scratch.status[0].depth]
    listed = 0
    total.counts[:] = 0
    for tree in range(len(counts)):
        for column in range(leaves.scores.shape[1] if counts[tree] else 0):
            weight = extended.weights[forest.first_sums[tree] + column]
            if not weight:
                continue
            first, last = leaves.starts[tree], leaves.starts[tree] + counts[tree]
            used = _single_moves(
                leaves, scratch, extended, first, last, column, scratch.point_scores[tree, column]
            )
            # Along one number alone, single moves reach every leaf.
            is_covered = used == 0 or (used == 1 and not extended.has_categories[extended.tested[0].side])
            for unmet in range(1, 1 if is_covered else 4):
                for at in range(first, last):
                    leaf = leaves.order[at]
                    if min(leaves.unmet[leaf], 3) == unmet:
                        gain = leaves.scores[leaf, column] - scratch.point_scores[tree, column]
                        _cover_leaf(program, leaves, scratch, extended, leaf, gain, used, scale)
            # The total holds each step's rise, until all trees are in.
            for index in range(used):
                side, before = extended.tested[index].side, 0.0
                if not total.counts[side]:
                    scratch.gaining_sides[listed], listed = side, listed + 1
                for place in range(own.counts[side]):
                    at = _step_at(total, side, own.edges[side, place], 0.0)
                    total.heights[side, at] += weight * (own.heights[side, place] - before)
                    before = own.heights[side, place]
                own.counts[side] = 0
            scratch.status[0].effort += counts[tree]
    for index in range(listed):
        side = scratch.gaining_sides[index]
        for place in range(1, total.counts[side]):
            total.heights[side, place] += total.heights[side, place - 1]
    return listed


@phase
def _single_moves(
    leaves: Leaves, scratch: Scratch, extended: Extended, first: int, last: int, column: int, at_point: float
) -> int:
    """Start one tree's profiles. Returns how many sides it has to be moved along."""
    own, used = extended.tree_profiles, 0
    for at in range(first, last):
        leaf = leaves.order[at]
        for condition in range(
            leaves.conditions[leaf], leaves.conditions[leaf + 1] if leaves.unmet[leaf] else 0
        ):
            side, edge = np.int64(leaves.sides[condition]), leaves.edges[condition]
            if edge > scratch.move_costs[side].start:
                if not own.counts[side]:
                    extended.tested[used].side, used = side, used + 1
                place = _step_at(own, side, edge, -math.inf)  # type: ignore[arg-type]
                if leaves.unmet[leaf] == 1:
                    gain = leaves.scores[leaf, column] - at_point
                    own.heights[side, place] = max(own.heights[side, place], gain)
    for index in range(used):
        side, height = extended.tested[index].side, 0.0
        for place in range(own.counts[side]):
            height = own.heights[side, place] if own.heights[side, place] > -math.inf else height
            # A category is left by several sides at once, so none of them can claim a loss.
            own.heights[side, place] = height = max(height, 0.0) if extended.has_categories[side] else height
    return used


@phase
def _cover_leaf(
    program: Program,
    leaves: Leaves,
    scratch: Scratch,
    extended: Extended,
    leaf: int,
    gain: float,
    used: int,
    scale: float,
) -> None:
    """Raise one tree's profiles until they add up to a leaf's gain all over that leaf."""
    own, spent = extended.tree_profiles, 0.0
    for index in range(used):
        tested = extended.tested[index]
        side, move, tested.first, tested.last = (
            tested.side,
            scratch.move_costs[tested.side],
            -math.inf,
            math.inf,
        )
        for condition in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
            if leaves.sides[condition] == side:
                tested.first = leaves.edges[condition]
            elif leaves.sides[condition] == opposite(side):
                tested.last = -leaves.edges[condition]
        must_move = tested.first > move.start
        place, least = (_place(own, side, tested.first), math.inf) if must_move else (0, 0.0)
        while place < own.counts[side] and own.edges[side, place] <= tested.last:
            least, place = min(least, own.heights[side, place]), place + 1
        tested.least, tested.share, gain = least, 1.0 if must_move else 0.0, gain - least
    if not gain > 0:
        return
    for index in range(used):
        tested = extended.tested[index]
        if tested.share:
            tested.share = (
                extra_cost(program, scratch.move_costs[tested.side], tested.side, tested.first) * scale + 0.01
            )
            spent += tested.share
    for index in range(used):
        tested = extended.tested[index]
        side, height = tested.side, tested.least + gain * tested.share / spent
        place = _place(own, side, tested.first) if tested.share else own.counts[side]
        while place < own.counts[side] and own.edges[side, place] <= tested.last:
            own.heights[side, place], place = max(own.heights[side, place], height), place + 1


@inlined
def _part(program: Program, scratch: Scratch, extended: Extended, side: int, place: int, scale: float) -> int:
    """The part of the budget that reaches a step."""
    cost = extra_cost(program, scratch.move_costs[side], side, extended.profiles.edges[side, place])
    return min(int(cost * scale), PARTS - 1)


@compiled
def knapsack_of_profiles(
    program: Program,
    box: Floats,
    scratch: Scratch,
    extended: Extended,
    listed: int,
    shortfall: float,
    scale: float,
) -> tuple[int, int, float]:
    """As `knapsack_bound`. If the box is KEPT, the side may be -1."""
    gains, sides, combined, profiles = (
        scratch.gains,
        scratch.gaining_sides,
        scratch.combined,
        extended.profiles,
    )
    for at in range(listed):
        row = gains[sides[at]]
        row[:] = 0.0
        for place in range(profiles.counts[sides[at]]):
            part = _part(program, scratch, extended, sides[at], place, scale)
            row[part] = max(row[part], profiles.heights[sides[at], place])
        for part in range(1, PARTS):
            row[part] = max(row[part], row[part - 1])
    if greatest_gain(scratch, listed) < shortfall - 0.5:
        return EMPTY, -1, 0.0
    later, others = combined[listed], combined[listed + 1]
    later[:] = 0.0
    outcome, chosen, edge, most = KEPT, -1, 0.0, 0.0
    for at in range(listed - 1, -1, -1):
        side = sides[at]
        combine(later, combined[at], others)
        must_move, best = _keep_good_steps(
            program, box, scratch, extended, side, others, shortfall - 0.5, scale
        )
        outcome = NARROWED if must_move else outcome
        if best >= 0 and profiles.heights[side, best] > most:
            chosen, most, place = side, profiles.heights[side, best], 0
            while profiles.heights[side, place] < most / 2:
                place += 1
            edge = profiles.edges[side, place]
        combine(gains[side], later, others)
        later, others = others, later
    return outcome, chosen, edge


@phase
def _keep_good_steps(
    program: Program,
    box: Floats,
    scratch: Scratch,
    extended: Extended,
    side: int,
    others: Floats,
    shortfall: float,
    scale: float,
) -> tuple[bool, int]:
    """Cut a side down to the steps that can still win. Returns whether it must move, and its best step."""
    profiles, best, most = extended.profiles, -1, others[PARTS - 1]
    may_stay, first, last = most >= shortfall, -1, -1
    for place in range(profiles.counts[side]):
        total = (
            profiles.heights[side, place]
            + others[PARTS - 1 - _part(program, scratch, extended, side, place, scale)]
        )
        if total >= shortfall:
            first, last = place if first < 0 else first, place
        if total > most:
            best, most = place, total
    if last + 1 < profiles.counts[side]:
        edge = profiles.edges[side, last + 1]
        short = min(np.nextafter(edge, -math.inf), edge - 1 if program.whole[register_of(side)] else edge)
        tighten(box, opposite(side), -short)
    must_move = first >= 0 and not may_stay
    if must_move:
        tighten(box, side, profiles.edges[side, first])
    return must_move, best
