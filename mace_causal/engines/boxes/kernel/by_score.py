"""Depth-first branch and bound on the score alone, for whether there is a plan at any cost."""

import math

import numpy as np

from . import arrays
from .action_fee import charge_actions, refund_actions
from .additive_bound import covers, share_anew
from .any_point import above, cell_of, choose_actions, choose_cells
from .arrays import Floats, Forest, Program, Record, Scratch
from .box import allows, copy, ends, low_side, may_act, must_act, opposite
from .cell_arrays import Frames, Grid, Work
from .intervals import narrow_whole
from .jit import compiled, entry, inlined, phase
from .ratios import divisor_around_0, propagate_with_ratios
from .splitting import branching_register, far_half, split_box

_WORTHWHILE = 0.35
"""Trees go on choosing their shares while a round takes this much off the bound's excess."""
_MOST_STALLS = 2_000


@entry
def seek(
    program: Program, forest: Forest, grid: Grid, frames: Frames, scratch: Scratch, work: Work, until: int
) -> int:
    """Search on until the effort reaches `until`, or something needs Python."""
    progress = work.progress[0]
    if not progress.started:
        if not propagate_with_ratios(program, frames.boxes[0], scratch.box_paid, work):
            return arrays.FINISHED
        _fit_cells(program, grid, work, frames.boxes[0], frames.totals[0])
        _follow_fixed_values(program, grid, frames, work)
        progress.started = True
    while progress.depth >= 0:
        depth = progress.depth
        if progress.effort >= until:
            return arrays.PAUSED
        if depth + 1 == len(frames.boxes):
            return arrays.STACK_FULL
        box, totals = frames.boxes[depth], frames.totals[depth]
        progress.fee = 0.0
        excess = _bound(program, forest, grid, frames, scratch, work)
        if not excess >= 0:
            progress.depth -= 1
            continue
        failed = choose_cells(program, grid, scratch, work, box, totals)
        score = _blame_trees(program, forest, grid, frames, work)
        violated = -1
        if failed < 0 and score >= forest.needed[0]:
            violated = choose_actions(program, scratch, work)
            if violated < 0:
                return arrays.CANDIDATE
        side, edge = -1, 0.0
        if failed >= 0 or violated >= 0:
            side, edge = _split_at_0(program, box)
        if side < 0 and progress.max_actions < program.owners and (progress.fee > 0 or failed >= 0):
            side, edge = _split_on_a_cause(program, box)
        if side < 0:
            side, edge = _split_by_blame(program, grid, work, box, totals, failed, excess)
        if side < 0:
            progress.stalls += 1
            side, edge = _split_for_a_point(program, grid, scratch, work, box, violated)
            if side < 0 or progress.stalls > _MOST_STALLS:
                return arrays.STALLED
        refund_actions(grid, work, totals)
        _split(program, frames, depth, side, edge)
        progress.depth += 1
    return arrays.FINISHED


@inlined
def _segment_of(grid: Grid, link: Record, cell: int) -> int:
    segment = link.first
    while grid.segment_ends[segment] < cell:
        segment += 1
    return int(segment)


@compiled
def _follow_fixed_values(program: Program, grid: Grid, frames: Frames, work: Work) -> None:
    """Keep each tree to the leaves that fixed and missing values lead to, and drop those values' links."""
    for index in range(len(grid.trees) - 1):
        tree = grid.trees[index]
        place, stop, end = tree.links, grid.trees[index + 1].links, grid.trees[index + 1].leaves
        while place < stop:
            link = grid.links[work.links[place]]
            is_missing = program.axes[link.axis] < 0
            segment = _segment_of(grid, link, work.lows[link.axis])
            if not is_missing and work.highs[link.axis] > grid.segment_ends[segment]:
                place += 1
                continue
            stop, at = stop - 1, tree.leaves
            work.links[place], work.links[stop] = work.links[stop], work.links[place]
            while at < end:
                leaf = work.leaves[at]
                span = grid.spans[tree.spans + (leaf - tree.leaves) * tree.width + link.column]
                if span.takes_missing if is_missing else covers(span, segment):
                    at += 1
                else:
                    end -= 1
                    work.leaves[at], work.leaves[end] = work.leaves[end], leaf
        frames.live_leaves[0, index], frames.live_links[0, index] = end - tree.leaves, stop - tree.links
        frames.rests[0, index] = -math.inf
        for at in range(tree.leaves, end):
            frames.rests[0, index] = max(frames.rests[0, index], grid.scores[work.leaves[at]])


@compiled
def _fit_cells(program: Program, grid: Grid, work: Work, box: Floats, totals: Floats) -> float:
    """Note each axis's cells within the box, and their peak. Returns the sum of the peaks."""
    together = 0.0
    for axis in range(len(grid.axes)):
        if program.axes[axis] < 0:
            continue
        variable, peak = program.variables[program.axes[axis]], -math.inf
        low, high = ends(box, variable.value)
        work.lows[axis], work.highs[axis] = cell_of(grid, axis, low), cell_of(grid, axis, high)
        for cell in range(work.lows[axis], work.highs[axis] + 1):
            if grid.axes[axis].by_category:
                is_open = allows(box, variable, cell - grid.axes[axis].first)
            else:
                is_open = (
                    not program.whole[variable.value] or np.ceil(above(grid, axis, cell)) <= grid.tops[cell]
                )
            totals[cell] = totals[cell] if is_open else -math.inf
            peak = max(peak, totals[cell])
        work.peaks[axis], together = peak, together + peak
    return together


@compiled
def _trim(program: Program, grid: Grid, work: Work, box: Floats, totals: Floats, excess: float) -> bool:
    """Close the cells that fall short whatever the other axes do, and say whether the box has shrunk."""
    has_shrunk = False
    for axis in range(len(grid.axes)):
        if program.axes[axis] < 0:
            continue
        first, last = -1, -1
        for cell in range(work.lows[axis], work.highs[axis] + 1):
            if totals[cell] < work.peaks[axis] - excess:
                totals[cell] = -math.inf
            else:
                first, last = cell if first < 0 else first, cell
        if first > work.lows[axis] or last < work.highs[axis]:
            register = program.variables[program.axes[axis]].value
            narrow_whole(program, box, register, above(grid, axis, first), grid.tops[last])
            has_shrunk = True
    return has_shrunk


@phase
def _bound(
    program: Program, forest: Forest, grid: Grid, frames: Frames, scratch: Scratch, work: Work
) -> float:
    """By how much the bound on the score of the box in hand exceeds what is needed."""
    depth = work.progress[0].depth
    box, totals = frames.boxes[depth], frames.totals[depth]
    excess, is_stale, is_falling = 0.0, True, True
    while is_stale or is_falling:
        if is_stale or work.progress[0].max_actions < program.owners:
            refund_actions(grid, work, totals)
            if is_stale and not propagate_with_ratios(program, box, scratch.box_paid, work):
                return -math.inf
            excess = _fit_cells(program, grid, work, box, totals) - forest.needed[0]
            for tree in range(len(forest.roots)):
                excess += frames.rests[depth, tree]
            if excess >= 0:
                excess += charge_actions(program, grid, work, box, totals)
        if not is_falling:
            break
        before = excess
        for tree in range(len(forest.roots)):
            if excess >= 0 and frames.live_links[depth, tree]:
                excess = share_anew(grid, frames, work, depth, tree, excess)
        if not excess >= 0:
            break
        is_stale = _trim(program, grid, work, box, totals, excess)
        is_falling = before - excess > _WORTHWHILE * before
    return excess


@inlined
def _score_at_point(program: Program, forest: Forest, grid: Grid, work: Work, tree: int) -> float:
    at = forest.roots[tree]
    while forest.nodes[at].axis >= 0:
        node = forest.nodes[at]
        if program.axes[node.axis] < 0:
            goes_left = node.missing_left
        elif node.left_set < 0:
            goes_left = grid.tops[work.chosen[node.axis]] <= node.cut
        else:
            goes_left = forest.left_sets[node.left_set, work.chosen[node.axis] - grid.axes[node.axis].first]
        at = node.left if goes_left else node.right
    return float(forest.scores[at, 0])


@compiled
def _blame_trees(program: Program, forest: Forest, grid: Grid, frames: Frames, work: Work) -> float:
    """The score of the chosen cells. What a tree's shares overstate is laid on its nearest thresholds."""
    depth, score = work.progress[0].depth, 0.0
    work.blame[:] = 0.0
    for index in range(len(forest.roots)):
        own, first = _score_at_point(program, forest, grid, work, index), grid.trees[index].links
        score, overstated, count = score + own, -own, frames.live_links[depth, index]
        for is_known in (False, True):
            for place in range(first, first + count):
                link = grid.links[work.links[place]]
                segment = _segment_of(grid, link, work.chosen[link.axis])
                if not is_known:
                    overstated += frames.shares[depth, segment]
                    continue
                for cell in (grid.segment_starts[segment] - 1, grid.segment_ends[segment]):
                    if overstated > 0 and work.lows[link.axis] <= cell < work.highs[link.axis]:
                        work.blame[cell] += overstated / count
    work.progress[0].effort += 4 * len(forest.roots)
    return score


@inlined
def _toward_point(program: Program, grid: Grid, work: Work, axis: int, cell: int) -> tuple[int, float]:
    """The split at the top of a cell, as the side and edge of the half that holds the chosen cell."""
    register, top = program.variables[program.axes[axis]].value, grid.tops[cell]
    if work.chosen[axis] <= cell:
        return opposite(low_side(register)), -(np.floor(top) if program.whole[register] else top)
    edge = above(grid, axis, cell + 1)
    return low_side(register), np.ceil(edge) if program.whole[register] else edge


@compiled
def _split_by_blame(
    program: Program, grid: Grid, work: Work, box: Floats, totals: Floats, failed: int, excess: float
) -> tuple[int, float]:
    """The middle of the blame on the axis that has most. Its peak is blamed too, if the point misses that."""
    worst, most = -1, 0.0
    for axis in range(len(grid.axes)):
        low, high, chosen = work.lows[axis], work.highs[axis], work.chosen[axis]
        if program.axes[axis] < 0 or low == high:
            continue
        peak = low
        while totals[peak] < work.peaks[axis]:
            peak += 1
        missed = excess + 1 if axis == failed else min(work.peaks[axis] - totals[chosen], excess)
        work.blame[min((peak + chosen) // 2, high - 1)] += missed
        blame = 0.0
        for cell in range(low, high):
            blame += work.blame[cell]
        if blame > most:
            worst, most = axis, blame
    if worst < 0:
        return -1, 0.0
    variable = program.variables[program.axes[worst]]
    is_scarce = work.progress[0].fee > 0 or not may_act(work.narrowed, variable)
    if is_scarce and may_act(box, variable) and not must_act(box, variable):
        return low_side(variable.acts), 1.0
    cell, blame = work.lows[worst], work.blame[work.lows[worst]]
    while blame < most / 2:
        cell, blame = cell + 1, blame + work.blame[cell + 1]
    return _toward_point(program, grid, work, worst, cell)


@phase
def _split_on_a_cause(program: Program, box: Floats) -> tuple[int, float]:
    """The fee misses what an action does to other variables, so such actions are settled first."""
    for owner in range(program.owners):
        variable = program.variables[owner]
        if variable.coupled and may_act(box, variable) and not must_act(box, variable):
            return low_side(variable.acts), 1.0
    return -1, 0.0


@phase
def _split_at_0(program: Program, box: Floats) -> tuple[int, float]:
    """A ratio has no bounds until the sign of its divisor is known."""
    register = divisor_around_0(program, box)
    if register < 0:
        return -1, 0.0
    side = low_side(register) if ends(box, register)[1] > 0 else opposite(low_side(register))
    return side, 1.0 if program.whole[register] else np.nextafter(0.0, 1.0)


@compiled
def _split_for_a_point(
    program: Program, grid: Grid, scratch: Scratch, work: Work, box: Floats, violated: int
) -> tuple[int, float]:
    """For cells that the trees accept, but that no actions were found to reach: part them from the rest."""
    for axis in range(len(grid.axes)):
        if program.axes[axis] >= 0 and work.lows[axis] < work.highs[axis]:
            variable = program.variables[program.axes[axis]]
            if variable.coupled or variable.driven:
                return _toward_point(program, grid, work, axis, min(work.chosen[axis], work.highs[axis] - 1))
    register = branching_register(program, box, violated)[0]
    return far_half(program, box, scratch.point, register) if register >= 0 else (-1, 0.0)


@compiled
def _split(program: Program, frames: Frames, depth: int, side: int, edge: float) -> None:
    """Split the box at this depth. Each half starts with the whole's bound on the score."""
    split_box(program, frames.boxes, depth, side, edge)
    for table in (frames.shares, frames.totals, frames.rests):
        copy(table[depth], table[depth + 1])
    for counts in (frames.live_leaves, frames.live_links):
        for tree in range(counts.shape[1]):
            counts[depth + 1, tree] = counts[depth, tree]
