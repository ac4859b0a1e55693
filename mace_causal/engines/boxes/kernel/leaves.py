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
from mace_causal.engines.boxes.kernel.propagation import cheapest_point, is_open, propagate, shift_cost

EMPTY, NARROWED, POINT_LOST, KEPT = range(4)


@compiled
def survey(program: Program, scratch: Scratch, box: Floats) -> int:
    """Bound the box's cost, choose its point and set the costs of moves. Returns the violated step."""
    status, paid = scratch.status[0], scratch.paid[0]
    status.bound, curvature = propagate(program, box, paid, status.cutoff)
    if status.bound == math.inf:
        return -1
    violated = cheapest_point(program, box, scratch.point)
    for side in range(len(scratch.move_costs)):
        scratch.move_costs[side].start, scratch.move_costs[side].free = scratch.point[side], math.inf
    for index in range(len(program.variables)):
        variable = program.variables[index]
        must, may = ends(box, variable.acts)
        if not may:
            continue
        fixed = variable.fixed_cost - paid[index, 0] - curvature * paid[index, 1] ** 2
        for down in range(2):
            move, natural = (
                scratch.move_costs[2 * variable.value + down],
                -box[2 * variable.natural + 1 - down],
            )
            move.free = -math.inf if must else natural
            base = natural if variable.soft else -variable.old if down else variable.old
            move.base = base if program.whole[variable.value] else base + 2 * PAD * abs(base)
            move.fixed, move.slope, move.curvature = (
                fixed,
                variable.slope * variable.rate,
                curvature * variable.rate**2,
            )
            move.percentile_of = index if variable.weight else -1
            if variable.nominal:
                move.free = math.inf
        least, most = ends(box, variable.natural)
        if variable.nominal and not variable.soft and (must or least == most == variable.old):
            # Any other category costs the same, so the cost falls on leaving the old one.
            move = scratch.move_costs[2 * (variable.value + 1 + int(variable.old)) + 1]
            move.free, move.base, move.slope, move.curvature, move.percentile_of = -1.0, 0.0, 0.0, 0.0, -1
            move.fixed = fixed + variable.rate * (variable.slope + curvature * variable.rate)
    return violated


@inlined
def extra_cost(program: Program, move: Record, side: int, edge: float) -> float:
    """The least that reaching an edge adds to the box's bound. Prices of different variables add up."""
    if edge <= move.free:
        return 0.0
    length = max(edge - move.base, 0.0)
    cost = move.fixed + length * (move.slope + move.curvature * length)
    if move.percentile_of >= 0:
        cost += shift_cost(program, program.variables[move.percentile_of], -length if side & 1 else length)
    return float(max(cost, 0.0))


@inlined
def _add_condition(
    program: Program, scratch: Scratch, count: int, side: int, edge: float
) -> tuple[int, float]:
    """Add a condition to the path. Returns the trail's length, and the cost added: NaN if out of reach."""
    before, move = scratch.path[side], scratch.move_costs[side]
    if edge <= before:
        return count, 0.0
    if edge > -scratch.path[side ^ 1] or edge == math.inf:
        return count, math.nan
    mark = scratch.trail[count]
    mark.side, mark.edge, mark.before = side, edge, before
    scratch.path[side] = edge
    if edge <= move.start:
        return count + 1, 0.0
    paid = extra_cost(program, move, side, before) if before > move.start else 0.0
    return count + 1, extra_cost(program, move, side, edge) - paid


@inlined
def _take_branch(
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
        return _add_condition(program, scratch, count, side + 1 if left else side, -cut if left else above)
    first, last = variable.levels, -1
    for at in range(variable.levels):
        if forest.left_sets[node.left_set, at] == left and is_open(scratch.path, variable, at):
            first, last = min(first, at), at
    count, rise = _add_condition(program, scratch, count, side, float(first))
    count, fall = _add_condition(program, scratch, count, side + 1, -float(last))
    cost = rise + fall
    for at in range(variable.levels):
        matters = first < at < last or (variable.nominal and at == variable.old)
        if matters and forest.left_sets[node.left_set, at] != left:
            count, extra = _add_condition(program, scratch, count, side + 2 * at + 3, 0.0)
            cost += extra
    return count, cost


@compiled
def collect_leaves(
    program: Program, forest: Forest, leaves: Leaves, stack: Stack, scratch: Scratch, slack: float
) -> bool:
    """List the leaves that the first box reaches within the cutoff. False if there is too little room."""
    status, box, pending = scratch.status[0], stack.boxes[0], scratch.pending
    leaf, stored, count = 0, 0, int(np.int64(0))  # a literal 0 would have `_take_branch` compiled twice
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
                count, extra = _take_branch(program, forest, scratch, count, fork, fork.left == index)
                spent += extra
            if not spent <= slack:
                continue
            node = forest.nodes[index]
            if node.axis >= 0:
                for child in (node.right, node.left):
                    later = pending[waiting]
                    later.node, later.parent, later.trail, later.spent = child, index, count, spent
                    waiting += 1
                continue
            if stored + count > len(leaves.sides):
                return False
            leaves.order[leaf], leaves.conditions[leaf] = leaf, stored
            for output in range(len(forest.needed)):
                leaves.scores[leaf, output] = forest.scores[index, output]
            for at in range(count):
                mark = scratch.trail[at]
                if scratch.path[mark.side] == mark.edge:
                    leaves.sides[stored], leaves.edges[stored] = mark.side, mark.edge
                    stored += 1
            leaf += 1
        stack.counts[0, tree] = leaf - leaves.starts[tree]
        if leaf == leaves.starts[tree]:
            status.depth = -1
    leaves.conditions[leaf] = stored
    status.effort += leaf
    return True


@compiled
def prune_leaves(program: Program, leaves: Leaves, stack: Stack, scratch: Scratch, slack: float) -> int:
    """Drop the leaves that the box cannot reach, and sum the scores of the rest.

    POINT_LOST: the box's own point lies in a leaf that was dropped. NARROWED: the point must be chosen again.
    """
    status, sums, move_costs = scratch.status[0], scratch.sums, scratch.move_costs
    box, counts, fixed_scores = (
        stack.boxes[status.depth],
        stack.counts[status.depth],
        stack.fixed_scores[status.depth],
    )
    outcome = KEPT
    sums[:] = 0.0
    for tree in range(len(counts)):
        if not counts[tree]:
            continue
        first = at = leaves.starts[tree]
        last, own = first + counts[tree], -1
        status.effort += counts[tree]
        while at < last:
            leaf, spent, unmet, outside = leaves.order[at], 0.0, 0, False
            for condition in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
                side, edge = leaves.sides[condition], leaves.edges[condition]
                if edge > move_costs[side].start:
                    if edge > -box[side ^ 1]:
                        outside = True
                        break
                    spent += extra_cost(program, move_costs[side], side, edge)
                    unmet += 1
            if outside or spent > slack:
                last -= 1
                leaves.order[at], leaves.order[last] = leaves.order[last], leaf
            else:
                leaves.unmet[leaf], at, own = unmet, at + 1, own if unmet else leaf
        if last == first:
            return EMPTY
        counts[tree] = last - first
        if counts[tree] == 1:
            leaf, counts[tree] = leaves.order[first], 0
            for condition in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
                side = leaves.sides[condition]
                box[side] = max(box[side], leaves.edges[condition])
                if box[side] > -box[side ^ 1]:
                    return EMPTY
            for output in range(len(fixed_scores)):
                fixed_scores[output] += leaves.scores[leaf, output]
            outcome = NARROWED if own < 0 else outcome
            continue
        outcome = min(outcome, POINT_LOST) if own < 0 else outcome
        for output in range(len(fixed_scores)):
            least, most = math.inf, -math.inf
            for at in range(first, last):
                score = leaves.scores[leaves.order[at], output]
                least, most = min(least, score), max(most, score)
            scratch.point_scores[tree, output] = least if own < 0 else leaves.scores[own, output]
            sums[0, output] += least
            sums[1, output] += scratch.point_scores[tree, output]
            sums[2, output] += most
    for row in range(3):
        for output in range(len(fixed_scores)):
            sums[row, output] += fixed_scores[output]
    return outcome
