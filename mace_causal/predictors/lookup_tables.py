"""Writing a lookup table over a few columns as one tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mace_causal.predictors.raw_splits import Tree
from mace_causal.spec.numbers import Floats, Ints


@dataclass(frozen=True)
class Bins:
    """A table's axis along a number. Bin i ends at `cuts[i]`, which it includes, and the last has no end."""

    column: int
    cuts: Sequence[float]
    missing: int
    """The place of a missing value: one of the bins, or one more after them."""


@dataclass(frozen=True)
class Codes:
    """A table's axis along a column of codes, which is never missing."""

    column: int
    groups: Sequence[Sequence[int]]
    """The codes at each place."""


def as_tree(axes: Sequence[Bins | Codes], table: Ints, values: Floats) -> Tree:
    """The tree that gives the row `values[table[place]]`, with no split between parts that are equal."""
    distinct, rows = np.unique(values, axis=0, return_inverse=True)
    writer = _Writer(axes, table.shape)
    writer.part(0, rows.ravel()[table].astype(np.int32).tobytes())
    column, threshold, missing_left, left, right, row = map(np.array, zip(*writer.nodes, strict=True))
    return Tree(column, threshold, missing_left, left, right, distinct[row], members=writer.members)


class _Writer:
    """Splits on one axis after another. Parts of the table are bytes, which are quick to compare."""

    def __init__(self, axes: Sequence[Bins | Codes], shape: Sequence[int]) -> None:
        self.axes, self.shape = axes, shape
        self.nodes: list[tuple[int, float, bool, int, int, int]] = []
        self.members: dict[int, frozenset[int]] = {}

    def _reserve(self, row: int = 0) -> int:
        self.nodes.append((-1, 0.0, False, -1, -1, row))
        return len(self.nodes) - 1

    def part(self, depth: int, cells: bytes) -> int:
        """Write the subtree for these cells, and return its root."""
        if depth == len(self.axes):
            return self._reserve(memoryview(cells).cast("i")[0])
        axis, size = self.axes[depth], len(cells) // self.shape[depth]
        parts = [cells[start : start + size] for start in range(0, len(cells), size)]
        if isinstance(axis, Codes):
            codes: dict[bytes, list[int]] = {}
            for part, group in zip(parts, axis.groups, strict=True):
                codes.setdefault(part, []).extend(group)
            return self._by_codes(depth, axis, list(codes.items()))
        bins = range(len(axis.cuts) + 1)
        runs = [(part, max(places)) for part, places in groupby(bins, parts.__getitem__)]
        alike = [at for at, (part, _) in enumerate(runs) if part == parts[axis.missing]]
        if alike:
            return self._by_cuts(depth, axis, runs, alike[0])
        node = self._reserve()
        present, missing = self._by_cuts(depth, axis, runs, 0), self.part(depth + 1, parts[axis.missing])
        self.nodes[node] = (axis.column, np.inf, False, present, missing, 0)
        return node

    def _by_cuts(self, depth: int, axis: Bins, runs: Sequence[tuple[bytes, int]], missing: int) -> int:
        """Each run of equal bins comes with its last. A missing value goes to the run at `missing`."""
        if len(runs) == 1:
            return self.part(depth + 1, runs[0][0])
        node, half = self._reserve(), len(runs) // 2
        left = self._by_cuts(depth, axis, runs[:half], missing)
        right = self._by_cuts(depth, axis, runs[half:], missing - half)
        self.nodes[node] = (axis.column, axis.cuts[runs[half - 1][1]], missing < half, left, right, 0)
        return node

    def _by_codes(self, depth: int, axis: Codes, groups: Sequence[tuple[bytes, list[int]]]) -> int:
        if len(groups) == 1:
            return self.part(depth + 1, groups[0][0])
        node, half = self._reserve(), len(groups) // 2
        self.members[node] = frozenset(code for _, codes in groups[:half] for code in codes)
        left, right = self._by_codes(depth, axis, groups[:half]), self._by_codes(depth, axis, groups[half:])
        self.nodes[node] = (axis.column, 0.0, False, left, right, 0)
        return node
