"""A model by cells, for the search by score. This is done once for each model, whatever the rows."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.engines.boxes.forest import forest_of
from mace_causal.engines.boxes.kernel import cell_arrays
from mace_causal.engines.boxes.kernel.cell_arrays import Grid
from mace_causal.predictors.forms import Decision, Trees
from mace_causal.spec.numbers import Bools, Floats, Ints

_MOST_CATEGORIES = 63
"""A set of categories is held in the bits of one integer."""
_LARGEST_TABLE = 3_000_000
"""Nodes times axes."""
_GRIDS: WeakKeyDictionary[Decision, Grid] = WeakKeyDictionary()


def has_grid(decision: Decision) -> bool:
    """Whether acceptance is one sum of trees along the features, and the tables stay small."""
    trees = decision.form
    return (
        isinstance(trees, Trees)
        and trees.is_axis_aligned
        and trees.output_count == 1
        and decision.odds is None
        and (not len(trees.left_sets) or trees.left_sets.shape[1] <= _MOST_CATEGORIES)
        and 0 < trees.tree_nodes * len(trees.axes) <= _LARGEST_TABLE
    )


def grid_of(decision: Decision) -> Grid:
    if decision not in _GRIDS:
        assert isinstance(decision.form, Trees)
        _GRIDS[decision] = _grid(decision.form, forest_of(decision).scores[:, 0])
    return _GRIDS[decision]


def _grid(trees: Trees, scores: Floats) -> Grid:
    by_category = [bool((trees.left_set[trees.axis == at] >= 0).any()) for at in range(len(trees.axes))]
    tops = [_tops(trees, at, is_by_category) for at, is_by_category in enumerate(by_category)]
    firsts = np.cumsum([0, *map(len, tops)])
    axes = np.array(list(zip(firsts[:-1], firsts[1:] - 1, by_category, strict=True)), cell_arrays.AXIS)
    last_left = np.zeros(len(trees.axis), np.int64)
    for at, ends in enumerate(tops):
        nodes = trees.axis == at
        last_left[nodes] = firsts[at] - 1 + np.searchsorted(ends, trees.cut[nodes], side="right")
    owner, low, high, bits, takes_missing = _paths(trees, axes, last_left)

    rows, links, starts, ends_of, spans, leaves = [], [], [], [], [], []
    counts = np.zeros(4, np.int64)  # of leaves, links, spans and segments so far
    by_tree = np.argsort(owner, kind="stable")
    for nodes in np.split(by_tree, np.searchsorted(owner[by_tree], np.arange(len(trees.roots))))[1:]:
        own = nodes[trees.axis[nodes] < 0]
        tested = np.unique(trees.axis[nodes[trees.axis[nodes] >= 0]])
        rows.append((*counts[:3], len(tested)))
        table = np.zeros((len(own), len(tested)), cell_arrays.SPAN)
        for column, at in enumerate(tested):
            first, last = firsts[at], firsts[at + 1] - 1
            inner = range(first, last) if by_category[at] else last_left[nodes[trees.axis[nodes] == at]]
            ends = np.array(sorted({cell for cell in inner if cell >= first} | {last}))
            links.append((at, counts[3], counts[3] + len(ends) - 1, column))
            starts += [first, *(ends[:-1] + 1)]
            ends_of += [*ends]
            table["first"][:, column] = counts[3] + np.searchsorted(ends, low[own, at])
            table["last"][:, column] = counts[3] - 1 + np.searchsorted(ends, high[own, at], side="right")
            table["bits"][:, column] = bits[own, at] >> np.minimum(low[own, at] - first, 63)
            counts[3] += len(ends)
        table["takes_missing"] = takes_missing[np.ix_(own, tested)]
        spans.append(table.ravel())
        leaves.append(own)
        counts[:3] += len(own), len(tested), table.size
    return Grid(
        axes=axes,
        tops=np.concatenate(tops),
        trees=np.array([*rows, (*counts[:3], 0)], cell_arrays.TREE),
        links=np.array(links, cell_arrays.LINK),
        segment_starts=np.array(starts, np.int64),
        segment_ends=np.array(ends_of, np.int64),
        spans=np.concatenate(spans, dtype=cell_arrays.SPAN),
        scores=scores[np.concatenate(leaves)],
    )


def _tops(trees: Trees, axis: int, by_category: bool) -> Floats:
    """The greatest value in each cell of an axis."""
    if by_category:
        return np.arange(trees.left_sets.shape[1], dtype=float)
    cuts = trees.cut[trees.axis == axis]
    return np.append(np.unique(cuts[np.isfinite(cuts)]), math.inf)


def _paths(trees: Trees, axes: np.ndarray, last_left: Ints) -> tuple[Ints, Ints, Ints, Ints, Bools]:
    """By node, its tree. By node and axis, what leads there: a range of cells, categories, and a gap."""
    count = len(trees.axis)
    owner = np.full(count, -1)
    owner[trees.roots] = np.arange(len(trees.roots))
    low, high = np.tile(axes["first"], (count, 1)), np.tile(axes["last"], (count, 1))
    bits, takes_missing = np.full(low.shape, -1), np.ones(low.shape, bool)
    sets = np.array(trees.left_sets, np.int64, ndmin=2)
    set_bits = sets @ (1 << np.arange(sets.shape[1]))
    nodes = trees.roots
    while (nodes := nodes[trees.axis[nodes] >= 0]).size:
        left, right, at = trees.left[nodes], trees.right[nodes], trees.axis[nodes]
        for table in (owner, low, high, bits, takes_missing):
            table[left] = table[right] = table[nodes]
        takes_missing[left, at] &= trees.missing_left[nodes]
        takes_missing[right, at] &= ~trees.missing_left[nodes]
        by_set, by_cut = trees.left_set[nodes] >= 0, trees.left_set[nodes] < 0
        goes_left = set_bits[trees.left_set[nodes[by_set]]]
        bits[left[by_set], at[by_set]] &= goes_left
        bits[right[by_set], at[by_set]] &= ~goes_left
        np.minimum.at(high, (left[by_cut], at[by_cut]), last_left[nodes[by_cut]])
        np.maximum.at(low, (right[by_cut], at[by_cut]), last_left[nodes[by_cut]] + 1)
        nodes = np.concatenate([left, right])
    return owner, low, high, bits, takes_missing
