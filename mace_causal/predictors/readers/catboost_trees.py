"""CatBoost's trees with plain splits on numbers and on codes, whatever statistics they test."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mace_causal.predictors.float_search import float32_cut
from mace_causal.predictors.lookup_tables import Bins, Codes, as_tree
from mace_causal.predictors.raw_splits import Tree
from mace_causal.predictors.readers.catboost_format import nodes_of
from mace_causal.predictors.readers.catboost_splits import Splits
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bools, Ints

MOST_CELLS = 1_000_000
"""In the table of one combination, or of one tree."""
MOST_NODES = 4_000_000

_FLOAT32_END = math.nextafter(2.0**128 - 2.0**103, 0)
"""The last number that is finite in float32."""


def _check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise RecourseError(
            f"This CatBoost model is too large: {what.format(f'{count:,}')}, and the limit is {most:,}. Fit "
            "it with max_ctr_complexity=1, which combines no features, or with a smaller depth."
        )


def _cuts(borders: Sequence[float]) -> list[float]:
    """A value goes right if it is above the border once it is cast to float32."""
    return list(np.minimum(float32_cut(np.array(borders, dtype=np.float64)), _FLOAT32_END).tolist())


def _alike(outcomes: Sequence[Bools], along: int, count: int) -> list[list[int]]:
    """The places along an axis, in groups that none of these splits tells apart."""
    telling = [np.moveaxis(each, along, 0).reshape(count, -1) for each in outcomes if each.shape[along] > 1]
    groups: dict[bytes, list[int]] = {}
    for place, row in enumerate(np.hstack([np.zeros((count, 0), dtype=bool), *telling])):
        groups.setdefault(row.tobytes(), []).append(place)
    return list(groups.values())


def _symmetric(stored: Any, splits: Splits, hashes: Mapping[int, Ints]) -> Tree:
    """Every level has one split, so the tree is a table. That leaves out the leaves that nothing reaches."""
    levels = stored["splits"] or []
    reads = [splits.reads(split) for split in levels]
    borders: dict[int, set[float]] = {}
    for column, border in (pair for each in reads for pair in each):
        borders.setdefault(column, set()).update([] if border is None else [border])
    # Each bin is tried at its upper end. Categories come last, where most of them can be merged.
    tried = {c: hashes[c] if c in hashes else np.array([*sorted(borders[c]), np.inf]) for c in borders}
    columns = sorted(tried, key=lambda column: len(hashes.get(column, ())))
    for each in reads:
        cells = math.prod(len(tried[column]) for column in dict(each))
        _check_size(cells, MOST_CELLS, "it combines features that have {} joint values")
    grid = dict(zip(columns, np.ix_(*(tried[column] for column in columns)), strict=True))
    outcomes = [splits.goes_right(split, grid) for split in levels]

    axes: list[Bins | Codes] = []
    for along, column in enumerate(columns):
        if column in hashes:
            groups = _alike(outcomes, along, len(hashes[column]))
            firsts = [group[0] for group in groups]
            outcomes = [each.take(firsts, along) if each.shape[along] > 1 else each for each in outcomes]
            axes.append(Codes(column, groups))
        else:
            cuts = _cuts(sorted(borders[column]))
            axes.append(Bins(column, cuts, len(cuts) if column in splits.missing_high else 0))
    shape = np.broadcast_shapes(*(each.shape for each in outcomes))
    _check_size(math.prod(shape), MOST_CELLS, "one tree tells {} joint values of its features apart")
    leaves = np.zeros(shape, dtype=np.int64)
    for level, goes_right in enumerate(outcomes):
        leaves += goes_right.astype(np.int64) << level
    return as_tree(axes, leaves, np.array(stored["leaf_values"], dtype=float).reshape(2 ** len(levels), -1))


def _asymmetric(stored: Any, splits: Splits, hashes: Mapping[int, Ints]) -> Tree:
    nodes = nodes_of(stored)
    inner = np.array(["split" in node for node in nodes])
    columns, borders, members = np.full(len(nodes), -1), [0.0] * len(nodes), {}
    for at in np.flatnonzero(inner).tolist():
        (column, border), *others = splits.reads(nodes[at]["split"])
        if others:
            raise RecourseError(
                "This CatBoost model combines features in trees that are not symmetric, which cannot be "
                "read. Fit it with max_ctr_complexity=1."
            )
        columns[at], borders[at] = column, border or 0.0
        if border is None:
            goes_right = splits.goes_right(nodes[at]["split"], hashes)
            members[at] = frozenset(np.flatnonzero(~goes_right).tolist())
    leaves = np.array([node["value"] for node in nodes if "value" in node], dtype=np.float64)
    values = np.zeros((len(nodes), leaves[0].size))
    values[~inner] = leaves.reshape(len(leaves), -1)
    left = np.where(inner, 2 * np.cumsum(inner) - 1, -1)
    missing_left = ~np.isin(columns, list(splits.missing_high))
    return Tree(columns, np.array(_cuts(borders)), missing_left, left, left + inner, values, members=members)


def plain_trees(stored: Any, splits: Splits, hashes: Mapping[int, Ints]) -> Iterator[Tree]:
    """`hashes` has, by categorical column, the hash of each code."""
    key, read = ("trees", _asymmetric) if "trees" in stored else ("oblivious_trees", _symmetric)
    nodes = 0
    for each in stored[key] or ():
        tree = read(each, splits, hashes)
        nodes += len(tree.column)
        _check_size(nodes, MOST_NODES, "with plain splits its trees have at least {} nodes")
        yield tree
