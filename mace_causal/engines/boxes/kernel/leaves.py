"""Which leaves a box can still reach within the budget."""

import math

import numpy as np

from . import arrays
from .arrays import PAD, Floats, Forest, Leaves, Program, Record, Scratch, Stack
from .box import (
    allows,
    category,
    ends,
    farthest,
    high_side,
    is_high_side,
    low_end,
    low_side,
    may_act,
    must_act,
    square,
    tighten,
)
from .jit import compiled, inlined, phase
from .landings import aim_of, landing_end, moved_edge
from .propagation import shift_cost


@compiled
def set_move_costs(program: Program, scratch: Scratch, box: Floats, curvature: float) -> None:
    """Work out what it costs to move each side away from the box's own point."""
    moves = scratch.move_costs
    for side in range(len(moves)):
        moves[side].start, moves[side].free = scratch.point[side], math.inf
    for index in range(len(program.variables)):
        variable = program.variables[index]
        if variable.owner < 0 or variable.moves_cuts or not may_act(box, variable):
            continue
        paid = scratch.box_paid[variable.owner]
        must, (least, most) = must_act(box, variable), ends(box, variable.natural)
        fixed = variable.fixed_cost - paid.cost - curvature * square(paid.size)
        for side in (low_side(variable.value), high_side(variable.value)):
            natural, old = (-least, -variable.old) if is_high_side(side) else (most, variable.old)
            move, base = moves[side], natural if variable.soft else old
            move.free = math.inf if variable.nominal else -math.inf if must else natural
            move.base = base if program.whole[variable.value] else base + 2 * PAD * abs(base)
            rate = variable.rate_down if is_high_side(side) else variable.rate_up
            move.fixed, move.slope, move.curvature = fixed, variable.slope * rate, curvature * square(rate)
            move.percentile_of, move.pivot = index if variable.weight else -1, -math.inf
            if index >= program.owners:
                _allow_for_landing(program, box, index, move, -1.0 if is_high_side(side) else 1.0)
        if variable.nominal and not variable.soft and (must or least == most == variable.old):
            # Any other category costs the same, so the cost falls on leaving the old one.
            move = moves[high_side(category(variable.value, int(variable.old)))]
            move.free, move.base, move.slope, move.curvature, move.percentile_of = -1.0, 0.0, 0.0, 0.0, -1
            move.fixed = fixed + variable.rate * (variable.slope + curvature * variable.rate)
            move.pivot = -math.inf


@compiled
def _allow_for_landing(program: Program, box: Floats, index: int, move: Record, sign: float) -> None:
    """Short of the aim, slip and overshoot do part of the action's work. Past it, the slip undoes some."""
    variable, aim = program.variables[index], aim_of(program.aims, index, sign)
    acts = must_act(box, variable)
    if not (variable.nominal or acts):
        move.free = landing_end(program, box, index, acts, sign)
    if not math.isnan(aim):
        pad = 0.0 if program.whole[variable.value] else 4 * PAD * (abs(move.base) + variable.radius)
        move.base, move.far_base = move.base - variable.radius + pad, move.base + variable.radius + pad
        move.pivot, move.shrink = aim, variable.stretch_parts / variable.stretch * (1 - 4 * PAD)


@inlined
def extra_cost(program: Program, move: Record, side: int, edge: float) -> float:
    """The least that reaching an edge adds to the box's bound. Those of different variables add up."""
    if edge <= move.free:
        return 0.0
    length = max(edge - move.base, 0.0) if edge > move.pivot else max(edge - move.far_base, 0.0) * move.shrink
    cost = move.fixed + length * (move.slope + move.curvature * length)
    if move.percentile_of >= 0:
        change = -length if is_high_side(side) else length
        cost += shift_cost(program, program.variables[move.percentile_of], change)
    return float(max(cost, 0.0))


@inlined
def _add_condition(
    program: Program, scratch: Scratch, count: int, side: int, edge: float
) -> tuple[int, float]:
    """Add a condition to the path. Returns the trail's length, and the cost added: NaN if out of reach."""
    before, move = scratch.path[side], scratch.move_costs[side]
    if edge <= before:
        return count, 0.0
    if edge > farthest(scratch.path, side) or edge == math.inf:
        return count, math.nan
    mark = scratch.trail[count]
    mark.side, mark.edge, mark.before = side, edge, before
    scratch.path[side] = edge
    if edge <= move.start:
        return count + 1, 0.0
    paid = extra_cost(program, move, side, before) if before > move.start else 0.0
    return count + 1, extra_cost(program, move, side, edge) - paid


@inlined
def is_left(forest: Forest, node: Record, position: int) -> bool:
    """For a node that splits on categories. Those past the end of its set go right."""
    return bool(position < forest.left_sets.shape[1] and forest.left_sets[node.left_set, position])


@inlined
def _take_branch(
    program: Program, forest: Forest, scratch: Scratch, count: int, node: Record, left: bool
) -> tuple[int, float]:
    """Add to the path what it takes to go one way at a node."""
    if program.axes[node.axis] < 0:
        return count, 0.0 if left == node.missing_left else math.nan
    index = program.axes[node.axis]
    variable = program.variables[index]
    tested = variable.intended if variable.moves_cuts else variable.value
    lower, upper = low_side(tested), high_side(tested)
    if node.left_set < 0:
        whole = program.whole[tested]
        cut = np.floor(node.cut) if whole else node.cut
        above = max(np.nextafter(cut, math.inf), cut + 1 if whole else cut)
        if variable.moves_cuts and math.isfinite(cut):
            above = moved_edge(variable, above, low_end(program.aims, index))
            cut = min(np.nextafter(above, -math.inf), above - 1 if whole else above)
        return _add_condition(program, scratch, count, upper if left else lower, -cut if left else above)
    first, last = variable.levels, -1
    for at in range(variable.levels):
        if is_left(forest, node, at) == left and allows(scratch.path, variable, at):
            first, last = min(first, at), at
    count, rise = _add_condition(program, scratch, count, lower, float(first))
    count, fall = _add_condition(program, scratch, count, upper, -float(last))
    cost = rise + fall
    for at in range(variable.levels):
        matters = first < at < last or (variable.nominal and at == variable.old)
        if matters and is_left(forest, node, at) != left:
            side = high_side(category(variable.value, at))
            count, extra = _add_condition(program, scratch, count, side, 0.0)
            cost += extra
    return count, cost


@phase
def _store_leaf(forest: Forest, leaves: Leaves, scratch: Scratch, leaf: int, node: int, count: int) -> None:
    """List a leaf, with the tightest condition that its path puts on each side."""
    leaves.order[leaf], stored = leaf, int(leaves.conditions[leaf])
    for output in range(leaves.scores.shape[1]):
        leaves.scores[leaf, output] = forest.scores[node, output]
    for at in range(count):
        mark = scratch.trail[at]
        if scratch.path[mark.side] == mark.edge:
            leaves.sides[stored], leaves.edges[stored] = mark.side, mark.edge
            stored += 1
    leaves.conditions[leaf + 1] = stored


@compiled
def collect_leaves(
    program: Program, forest: Forest, leaves: Leaves, stack: Stack, scratch: Scratch, slack: float
) -> bool:
    """List the leaves that the first box reaches within the cutoff. False if there is too little room."""
    status, box, pending = scratch.status[0], stack.boxes[0], scratch.pending
    leaf, count = 0, int(np.int64(0))  # a literal 0 would have `_take_branch` compiled twice
    leaves.conditions[0] = 0
    for side in range(len(scratch.path)):
        scratch.path[side] = box[side]
    for tree in range(len(forest.roots)):
        leaves.starts[tree], waiting, root = leaf, 1, pending[0]
        root.node, root.parent, root.trail, root.spent = forest.roots[tree], -1, 0, 0.0
        while waiting:
            waiting -= 1
            index, parent, spent = pending[waiting].node, pending[waiting].parent, pending[waiting].spent
            while count > pending[waiting].trail:  # Backtrack to the parent.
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
            elif leaves.conditions[leaf] + count > len(leaves.sides):
                return False
            else:
                _store_leaf(forest, leaves, scratch, leaf, index, count)
                leaf += 1
        stack.counts[0, tree] = leaf - leaves.starts[tree]
        if leaf == leaves.starts[tree]:
            status.depth = -1
    status.effort += leaf
    status.collected = True
    return True


@phase
def _drop_out_of_reach(
    program: Program, leaves: Leaves, scratch: Scratch, box: Floats, first: int, last: int, slack: float
) -> tuple[int, int]:
    """Move one tree's live leaves to the front. Returns where they end, and the point's own leaf or -1."""
    at, own, moves = first, -1, scratch.move_costs
    while at < last:
        leaf, spent, unmet, outside = leaves.order[at], 0.0, 0, False
        for condition in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
            side, edge = leaves.sides[condition], leaves.edges[condition]
            if edge > moves[side].start:
                if edge > farthest(box, side):
                    outside = True
                    break
                spent += extra_cost(program, moves[side], side, edge)
                unmet += 1
        if outside or spent > slack:
            last -= 1
            leaves.order[at], leaves.order[last] = leaves.order[last], leaf
        else:
            leaves.unmet[leaf], at, own = unmet, at + 1, own if unmet else leaf
    return last, own


@phase
def _fix_leaf(leaves: Leaves, box: Floats, fixed_scores: Floats, first_sum: int, leaf: int) -> bool:
    """Cut the box down to a tree's last leaf, and say whether anything is left."""
    for condition in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
        side = leaves.sides[condition]
        tighten(box, side, leaves.edges[condition])
        if box[side] > farthest(box, side):
            return False
    for output in range(leaves.scores.shape[1]):
        fixed_scores[first_sum + output] += leaves.scores[leaf, output]
    return True


@phase
def _add_scores(
    leaves: Leaves, scratch: Scratch, tree: int, first_sum: int, first: int, last: int, own: int
) -> None:
    for output in range(leaves.scores.shape[1]):
        least, most = math.inf, -math.inf
        for at in range(first, last):
            score = leaves.scores[leaves.order[at], output]
            least, most = min(least, score), max(most, score)
        scratch.point_scores[tree, output] = least if own < 0 else leaves.scores[own, output]
        scratch.sums[arrays.LEAST, first_sum + output] += least
        scratch.sums[arrays.AT_POINT, first_sum + output] += scratch.point_scores[tree, output]
        scratch.sums[arrays.GREATEST, first_sum + output] += most


@compiled
def prune_leaves(
    program: Program, forest: Forest, leaves: Leaves, stack: Stack, scratch: Scratch, slack: float
) -> int:
    """Drop the leaves that the box cannot reach, sum the scores of the rest, and say what became of it."""
    status, sums, outcome = scratch.status[0], scratch.sums, arrays.KEPT
    box, counts = stack.boxes[status.depth], stack.counts[status.depth]
    fixed_scores = stack.fixed_scores[status.depth]
    sums[:] = 0.0
    for tree in range(len(counts)):
        if not counts[tree]:
            continue
        status.effort += counts[tree]
        first = leaves.starts[tree]
        last, own = _drop_out_of_reach(program, leaves, scratch, box, first, first + counts[tree], slack)
        if last == first:
            return arrays.EMPTY
        if last == first + 1:
            counts[tree] = 0
            if not _fix_leaf(leaves, box, fixed_scores, forest.first_sums[tree], leaves.order[first]):
                return arrays.EMPTY
            outcome = arrays.NARROWED if own < 0 else outcome
        else:
            counts[tree] = last - first
            _add_scores(leaves, scratch, tree, forest.first_sums[tree], first, last, own)
            outcome = min(outcome, arrays.POINT_LOST) if own < 0 else outcome
    for row in range(len(sums)):
        for output in range(len(fixed_scores)):
            sums[row, output] += fixed_scores[output]
    return outcome
