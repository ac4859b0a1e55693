"""Which leaves a box can still reach within the budget."""

import math

import numpy as np

from mace_causal.engines.boxes.kernel.arrays import (
    PAD,
    Floats,
    Forest,
    Leaves,
    Program,
    Record,
    Scratch,
    Stack,
)
from mace_causal.engines.boxes.kernel.intervals import ends
from mace_causal.engines.boxes.kernel.jit import compiled, inlined
from mace_causal.engines.boxes.kernel.propagation import is_open, pick, settle, shift_cost

EMPTY, NARROWED, LOST, SIFTED = range(4)


@compiled
def survey(program: Program, scratch: Scratch, box: Floats) -> int:
    """Bound the box's cost, choose its point and set the tolls. Returns the point's fault, as `pick` does."""
    status, paid = scratch.status[0], scratch.paid[0]
    status.bound, curve = settle(program, box, paid, status.cutoff)
    if status.bound == math.inf:
        return -1
    fault = pick(program, box, scratch.point)
    for side in range(len(scratch.tolls)):
        scratch.tolls[side].start, scratch.tolls[side].free = scratch.point[side], math.inf
    for index in range(len(program.variables)):
        variable = program.variables[index]
        must, may = ends(box, variable.acts)
        if not may:
            continue
        jump = variable.fee - paid[index, 0] - curve * paid[index, 1] ** 2
        for down in range(2):
            toll, natural = scratch.tolls[2 * variable.value + down], -box[2 * variable.natural + 1 - down]
            toll.free = -math.inf if must else natural
            base = natural if variable.soft else -variable.old if down else variable.old
            toll.base = base if program.whole[variable.value] else base + 2 * PAD * abs(base)
            toll.jump, toll.slope, toll.curve = jump, variable.slope * variable.rate, curve * variable.rate**2
            toll.ranked = index if variable.weight else -1
            if variable.nominal:
                toll.free = math.inf
        least, most = ends(box, variable.natural)
        if variable.nominal and not variable.soft and (must or least == most == variable.old):
            # Any other category costs the same, so the toll falls on leaving the old one.
            toll = scratch.tolls[2 * (variable.value + 1 + int(variable.old)) + 1]
            toll.free, toll.base, toll.slope, toll.curve, toll.ranked = -1.0, 0.0, 0.0, 0.0, -1
            toll.jump = jump + variable.rate * (variable.slope + curve * variable.rate)
    return fault


@inlined
def price(program: Program, toll: Record, side: int, edge: float) -> float:
    """The least that reaching an edge adds to the box's bound. Prices of different variables add up."""
    if edge <= toll.free:
        return 0.0
    length = max(edge - toll.base, 0.0)
    cost = toll.jump + length * (toll.slope + toll.curve * length)
    if toll.ranked >= 0:
        cost += shift_cost(program, program.variables[toll.ranked], -length if side & 1 else length)
    return float(max(cost, 0.0))


@inlined
def _ask(program: Program, scratch: Scratch, count: int, side: int, edge: float) -> tuple[int, float]:
    """Add a demand to the path. Returns the length of the trail, and the cost added: NaN if it is barred."""
    before, toll = scratch.path[side], scratch.tolls[side]
    if edge <= before:
        return count, 0.0
    if edge > -scratch.path[side ^ 1] or edge == math.inf:
        return count, math.nan
    mark = scratch.trail[count]
    mark.side, mark.edge, mark.before = side, edge, before
    scratch.path[side] = edge
    if edge <= toll.start:
        return count + 1, 0.0
    paid = price(program, toll, side, before) if before > toll.start else 0.0
    return count + 1, price(program, toll, side, edge) - paid


@inlined
def _turn(
    program: Program, forest: Forest, scratch: Scratch, count: int, node: Record, left: bool
) -> tuple[int, float]:
    """Add to the path what it takes to go one way at a node."""
    if program.axes[node.axis] < 0:
        return count, 0.0 if left == node.missing_left else math.nan
    variable = program.variables[program.axes[node.axis]]
    side = 2 * variable.value
    if node.left_set < 0:
        whole = program.whole[variable.value]
        cut = np.floor(node.cut) if whole else node.cut
        above = max(np.nextafter(cut, math.inf), cut + 1 if whole else cut)
        return _ask(program, scratch, count, side + 1 if left else side, -cut if left else above)
    first, last = variable.levels, -1
    for at in range(variable.levels):
        if forest.left_sets[node.left_set, at] == left and is_open(scratch.path, variable, at):
            first, last = min(first, at), at
    count, rise = _ask(program, scratch, count, side, float(first))
    count, fall = _ask(program, scratch, count, side + 1, -float(last))
    cost = rise + fall
    for at in range(variable.levels):
        matters = first < at < last or (variable.nominal and at == variable.old)
        if matters and forest.left_sets[node.left_set, at] != left:
            count, extra = _ask(program, scratch, count, side + 2 * at + 3, 0.0)
            cost += extra
    return count, cost


@compiled
def gather(
    program: Program, forest: Forest, leaves: Leaves, stack: Stack, scratch: Scratch, spare: float
) -> bool:
    """List the leaves that the first box reaches within the cutoff. False if there is too little room."""
    status, box, pending = scratch.status[0], stack.boxes[0], scratch.pending
    leaf, asked, count = 0, 0, int(np.int64(0))  # a literal 0 would have `_turn` compiled twice
    for side in range(len(scratch.path)):
        scratch.path[side] = box[side]
    for tree in range(len(forest.roots)):
        leaves.starts[tree], waiting = leaf, 1
        pending[0].node, pending[0].parent, pending[0].trail, pending[0].spent = (
            forest.roots[tree],
            -1,
            0,
            0.0,
        )
        while waiting:
            waiting -= 1
            index, parent, spent = pending[waiting].node, pending[waiting].parent, pending[waiting].spent
            while count > pending[waiting].trail:
                count -= 1
                scratch.path[scratch.trail[count].side] = scratch.trail[count].before
            if parent >= 0:
                fork = forest.nodes[parent]
                count, extra = _turn(program, forest, scratch, count, fork, fork.left == index)
                spent += extra
            if not spent <= spare:
                continue
            node = forest.nodes[index]
            if node.axis >= 0:
                for child in (node.right, node.left):
                    later = pending[waiting]
                    later.node, later.parent, later.trail, later.spent = child, index, count, spent
                    waiting += 1
                continue
            if asked + count > len(leaves.sides):
                return False
            leaves.order[leaf], leaves.asks[leaf] = leaf, asked
            for output in range(len(forest.needed)):
                leaves.scores[leaf, output] = forest.scores[index, output]
            for at in range(count):
                mark = scratch.trail[at]
                if scratch.path[mark.side] == mark.edge:
                    leaves.sides[asked], leaves.edges[asked] = mark.side, mark.edge
                    asked += 1
            leaf += 1
        stack.counts[0, tree] = leaf - leaves.starts[tree]
        if leaf == leaves.starts[tree]:
            status.depth = -1
    leaves.asks[leaf] = asked
    status.effort += leaf
    return True


@compiled
def sift(program: Program, leaves: Leaves, stack: Stack, scratch: Scratch, spare: float) -> int:
    """Drop the leaves that the box cannot reach, and sum the scores of the rest.

    LOST: the box's own point lies in a leaf that was dropped. NARROWED: the point must be chosen again.
    """
    status, sums, tolls = scratch.status[0], scratch.sums, scratch.tolls
    box, counts, settled = stack.boxes[status.depth], stack.counts[status.depth], stack.settled[status.depth]
    outcome = SIFTED
    sums[:] = 0.0
    for tree in range(len(counts)):
        if not counts[tree]:
            continue
        first = at = leaves.starts[tree]
        last, own = first + counts[tree], -1
        status.effort += counts[tree]
        while at < last:
            leaf, spent, unmet, barred = leaves.order[at], 0.0, 0, False
            for ask in range(leaves.asks[leaf], leaves.asks[leaf + 1]):
                side, edge = leaves.sides[ask], leaves.edges[ask]
                if edge > tolls[side].start:
                    if edge > -box[side ^ 1]:
                        barred = True
                        break
                    spent += price(program, tolls[side], side, edge)
                    unmet += 1
            if barred or spent > spare:
                last -= 1
                leaves.order[at], leaves.order[last] = leaves.order[last], leaf
            else:
                leaves.unmet[leaf], at, own = unmet, at + 1, own if unmet else leaf
        if last == first:
            return EMPTY
        counts[tree] = last - first
        if counts[tree] == 1:
            leaf, counts[tree] = leaves.order[first], 0
            for ask in range(leaves.asks[leaf], leaves.asks[leaf + 1]):
                side = leaves.sides[ask]
                box[side] = max(box[side], leaves.edges[ask])
                if box[side] > -box[side ^ 1]:
                    return EMPTY
            for output in range(len(settled)):
                settled[output] += leaves.scores[leaf, output]
            outcome = NARROWED if own < 0 else outcome
            continue
        outcome = min(outcome, LOST) if own < 0 else outcome
        for output in range(len(settled)):
            least, most = math.inf, -math.inf
            for at in range(first, last):
                score = leaves.scores[leaves.order[at], output]
                least, most = min(least, score), max(most, score)
            scratch.floors[tree, output] = least if own < 0 else leaves.scores[own, output]
            sums[0, output] += least
            sums[1, output] += scratch.floors[tree, output]
            sums[2, output] += most
    for row in range(3):
        for output in range(len(settled)):
            sums[row, output] += settled[output]
    return outcome
