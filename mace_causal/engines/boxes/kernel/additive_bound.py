"""A bound on the score for when there is no budget: a sum of one step function for each axis.

Each tree is bounded by shares, one step function for each axis that it tests. The shares of an axis are added
up before their greatest value is taken, so that one tree's gain is set against another's loss. Trees take
turns to choose their shares anew, which never raises the bound. This is max-product linear programming
(Globerson and Jaakkola, 2007). Shares are whole numbers, rounded up, so every sum is exact.
"""

import math

import numpy as np

from .arrays import Floats, Record
from .cell_arrays import Frames, Grid, Work
from .jit import compiled, inlined, phase, vectorised


@inlined
def covers(span: Record, segment: int) -> bool:
    is_within = (span.first <= segment) & (segment <= span.last)
    return bool(is_within & ((span.bits >> ((segment - span.first) & 63)) & 1))


@inlined
def _most_within(span: Record, others: Floats) -> float:
    most = -math.inf
    for segment in range(span.first, span.last + 1):
        most = max(most, others[np.uint64(segment)] if covers(span, segment) else -math.inf)
    return most


@vectorised
def _greatest(totals: Floats, first: int, last: int) -> float:
    most = -math.inf
    for cell in range(first, last + 1):
        total = totals[np.uint64(cell)]
        most = total if total > most else most
    return most


@phase
def _withdraw(grid: Grid, work: Work, totals: Floats, shares: Floats, link: Record) -> None:
    """Note the greatest total in each segment of a link, as it would be without the link's share."""
    low, high = work.lows[link.axis], work.highs[link.axis]
    for segment in range(link.first, link.last + 1):
        first, last = max(grid.segment_starts[segment], low), min(grid.segment_ends[segment], high)
        work.others[segment] = _greatest(totals, first, last) - shares[segment]


@phase
def _deposit(grid: Grid, work: Work, totals: Floats, shares: Floats, link: Record) -> float:
    """Change the shares so that each segment's greatest total is its `best`. Returns the peak's rise."""
    low, high, peak = work.lows[link.axis], work.highs[link.axis], -math.inf
    for segment in range(link.first, link.last + 1):
        if work.others[segment] == -math.inf:
            continue
        change = work.best[segment] - work.others[segment] - shares[segment]
        peak = max(peak, work.best[segment])
        if change:
            shares[segment] += change if change > -math.inf else 0.0
            first, last = max(grid.segment_starts[segment], low), min(grid.segment_ends[segment], high)
            for cell in range(first, last + 1):
                totals[np.uint64(cell)] += change
    rise, work.peaks[link.axis] = peak - work.peaks[link.axis], peak
    return float(rise)


@phase
def _value_leaves(grid: Grid, frames: Frames, work: Work, depth: int, index: int, least: float) -> int:
    """Note the most that each leaf and the tree's axes can make together, and drop those short of `least`."""
    tree, count = grid.trees[index], frames.live_links[depth, index]
    at, end = tree.leaves, tree.leaves + frames.live_leaves[depth, index]
    while at < end:
        leaf = work.leaves[at]
        value, row = grid.scores[leaf], tree.spans + (leaf - tree.leaves) * tree.width
        for place in range(tree.links, tree.links + count):
            value += _most_within(grid.spans[row + grid.links[work.links[place]].column], work.others)
        if value < least:
            end -= 1
            work.leaves[at], work.leaves[end] = work.leaves[end], leaf
        else:
            work.values[leaf], at = value, at + 1
    frames.live_leaves[depth, index] = end - tree.leaves
    return int(end)


@phase
def _tells_apart(grid: Grid, work: Work, tree: Record, end: int, link: Record) -> bool:
    """Fill in the link's `best`, and say whether some live leaf is out of reach from some live segment."""
    matters = False
    for segment in range(link.first, link.last + 1):
        work.best[segment] = -math.inf
    for at in range(tree.leaves, end):
        leaf = work.leaves[at]
        span = grid.spans[tree.spans + (leaf - tree.leaves) * tree.width + link.column]
        rest = work.values[leaf] - _most_within(span, work.others)
        for segment in range(link.first, link.last + 1):
            if covers(span, segment):
                work.best[segment] = max(work.best[segment], rest + work.others[segment])
            elif work.others[segment] > -math.inf:
                matters = True
    return matters


@compiled
def share_anew(grid: Grid, frames: Frames, work: Work, depth: int, index: int, excess: float) -> float:
    """Choose one tree's shares, given all others'. Takes and returns the bound, less the score needed."""
    tree, totals, shares = grid.trees[index], frames.totals[depth], frames.shares[depth]
    stop, held = tree.links + frames.live_links[depth, index], frames.rests[depth, index]
    for place in range(tree.links, stop):
        link = grid.links[work.links[place]]
        _withdraw(grid, work, totals, shares, link)
        held += work.peaks[link.axis]
    end = _value_leaves(grid, frames, work, depth, index, held - excess)
    if end == tree.leaves:
        return -math.inf
    work.progress[0].effort += (end - tree.leaves + 4) * (stop - tree.links)

    # A link that no longer matters gives its share back.
    place, returned = tree.links, 0.0
    while place < stop:
        link = grid.links[work.links[place]]
        if _tells_apart(grid, work, tree, end, link):
            place += 1
            continue
        for segment in range(link.first, link.last + 1):
            work.best[segment] = work.others[segment]
        excess += _deposit(grid, work, totals, shares, link)
        returned, stop = returned + work.peaks[link.axis], stop - 1
        work.links[place], work.links[stop] = work.links[stop], work.links[place]

    # The others divide evenly what the tree and they can make.
    count = stop - tree.links
    for place in range(tree.links, stop):
        link = grid.links[work.links[place]]
        for segment in range(link.first, link.last + 1):
            work.best[segment] = np.ceil((work.best[segment] - returned) / count)
        excess += _deposit(grid, work, totals, shares, link)
    rest = 0.0 if count else grid.scores[work.leaves[tree.leaves]]
    excess, frames.rests[depth, index] = excess + rest - frames.rests[depth, index], rest
    frames.live_links[depth, index] = count if count > 1 else 0
    return float(excess)
