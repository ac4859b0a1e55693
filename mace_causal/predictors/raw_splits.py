"""Turning a library's trees over preprocessed columns into trees over the raw variables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mace_causal.predictors import mixed_axes
from mace_causal.predictors.columns import Column, Columns, Mixture
from mace_causal.predictors.forms import ROUNDING, Network, Trees
from mace_causal.predictors.size_limits import check_size
from mace_causal.predictors.tree_edits import expand, renumber
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bools, Floats, Ints


@dataclass(eq=False)
class Tree:
    """One tree as the library holds it, with the root first. A value goes left when `<= threshold`."""

    column: Ints
    """-1 at a leaf."""
    threshold: Floats
    missing_left: Bools
    left: Ints
    right: Ints
    values: Floats
    """Nodes by the outputs that it adds to."""
    output: int = 0
    """The first of those outputs."""
    errors: Floats | None = None
    members: dict[int, frozenset[int]] = field(default_factory=dict)
    """For the nodes that split on codes: those that go left."""


def check_trees(trees: int, nodes: int, outputs: int) -> None:
    if not trees:
        raise RecourseError("The model has no trees. Fit it for at least one round.")
    check_size("trees", trees)
    check_size("tree nodes", nodes)
    check_size("tree nodes times classes", nodes * outputs)


def _goes_left(values: Floats, threshold: float, members: frozenset[int] | None, missing_left: bool) -> Bools:
    left = values <= threshold if members is None else np.isin(values, list(members))
    return np.where(np.isnan(values), missing_left, left)


def _flips_by_rank(cuts: Floats, least: Ints, count: int) -> tuple[Floats, Ints]:
    """The cuts at which `least <= rank` flips, for one rank after another, and where each rank's start."""
    lowest, spans = np.minimum(least[:-1], least[1:]), np.abs(np.diff(least))
    places = np.repeat(np.arange(len(cuts)), spans)
    ranks = lowest[places] + np.arange(len(places)) - (np.cumsum(spans) - spans)[places]
    order = np.argsort(ranks, kind="stable")
    return cuts[places[order]], np.searchsorted(ranks[order], np.arange(count + 1))


class _Translation:
    """The nodes of all the trees, as they are rewritten column by column."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        sizes = [len(tree.column) for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
        shift = np.repeat(self.roots, sizes)
        self.column = np.concatenate([tree.column for tree in trees])
        self.cut = np.concatenate([tree.threshold for tree in trees], dtype=np.float64)
        self.missing_left = np.concatenate([tree.missing_left for tree in trees]).astype(bool)
        self.left = np.concatenate([tree.left for tree in trees]) + shift
        self.right = np.concatenate([tree.right for tree in trees]) + shift
        self.axis, self.left_set, self.member = np.full((3, len(shift)), -1, dtype=np.int64)
        members: dict[frozenset[int], int] = {}
        for root, tree in zip(self.roots, trees, strict=True):
            for node, codes in tree.members.items():
                self.member[root + node] = members.setdefault(codes, len(members))
        self.members = [*members, None]
        self.axes: dict[str | Network, int] = {}
        self.sets: dict[bytes, int] = {}
        self.flips: dict[int, list[float]] = {}
        self.has_stretch_of_gaps = False

    def _swap(self, nodes: Ints) -> None:
        self.left[nodes], self.right[nodes] = self.right[nodes], self.left[nodes]
        self.missing_left[nodes] ^= True

    def translate(self, nodes: Ints, column: Column | Mixture) -> None:
        if isinstance(column, Mixture):
            self._translate_mixed(nodes, column)
            return
        self.axis[nodes] = self.axes.setdefault(column.variable.name, len(self.axes))
        column = column.numeric()
        if column.is_curved:
            self._by_levels(nodes, column)
            return
        if not column.sloped[:-1].all() or len(column.cuts):
            self._by_pieces(nodes, column)
            return
        if not np.isnan(column.levels[-1]):
            self.missing_left[nodes] = column.levels[-1] <= self.cut[nodes]
        thresholds, back = np.unique(self.cut[nodes], return_inverse=True)
        self.cut[nodes] = column.crossings(thresholds)[back]
        if not column.rising:
            self._swap(nodes)

    def _translate_mixed(self, nodes: Ints, mixture: Mixture) -> None:
        if mixed_axes.is_plain(mixture):
            axis = mixture.sum.network()
        else:
            axis, pieces = mixed_axes.as_axis(mixture, np.unique(self.cut[nodes]))
            self._by_levels(nodes, pieces)
        self.axis[nodes] = self.axes.setdefault(axis, len(self.axes))

    def _by_levels(self, nodes: Ints, column: Column) -> None:
        """For a curve, which may pass a threshold any number of times, and be NaN in places."""
        thresholds, ranks = np.unique(self.cut[nodes], return_inverse=True)
        flat = column.flatten(thresholds)
        self.has_stretch_of_gaps |= column.is_curved and bool(np.isnan(flat.levels[:-1]).any())
        for gaps_left, chosen in ((True, self.missing_left[nodes]), (False, ~self.missing_left[nodes])):
            group, rank = nodes[chosen], ranks[chosen]
            # A piece goes left at the thresholds from this rank up.
            least = np.searchsorted(thresholds, flat.levels)
            least[np.isnan(flat.levels)] = 0 if gaps_left else len(thresholds)
            flips, starts = _flips_by_rank(flat.cuts, least[:-1], len(thresholds))
            counts = np.diff(starts)[rank]
            self.cut[group] = np.where(counts > 0, np.append(flips, np.inf)[starts[rank]], np.inf)
            self.missing_left[group] = least[-1] <= rank
            self._swap(group[least[0] > rank])
            for node, at in zip(group[counts > 1].tolist(), rank[counts > 1].tolist(), strict=True):
                self.flips[node] = flips[starts[at] : starts[at + 1]].tolist()

    def _by_pieces(self, nodes: Ints, column: Column) -> None:
        keys = self.cut[nodes], self.member[nodes], self.missing_left[nodes]
        order = np.lexsort(keys)
        starts = np.flatnonzero(np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)) + 1
        groups = np.split(nodes[order], starts)
        thresholds = self.cut[[group[0] for group in groups]]
        crossings = column.crossings(thresholds) if column.sloped.any() else np.full(len(groups), np.inf)
        for group, threshold, crossing in zip(groups, thresholds, crossings, strict=True):
            test = threshold, self.members[self.member[group[0]]], self.missing_left[group[0]]
            left = _goes_left(column.levels, *test)
            self.missing_left[group] = left[-1]
            if column.variable.has_categories:
                self.cut[group] = 0.0
                self.left_set[group] = self.sets.setdefault(left[:-1].tobytes(), len(self.sets))
                continue
            cuts, inside = column.refine(np.array([crossing]))
            left = _goes_left(column.at(inside), *test)
            flips = cuts[left[1:] != left[:-1]].tolist()
            self.cut[group] = flips[0] if flips else np.inf
            if not left[0]:
                self._swap(group)
            if len(flips) > 1:
                self.flips.update(dict.fromkeys(group.tolist(), flips))

    def left_sets(self) -> Bools:
        table = np.zeros((len(self.sets), max(map(len, self.sets), default=0)), dtype=bool)
        for row, members in zip(table, self.sets, strict=True):
            row[: len(members)] = np.frombuffer(members, dtype=bool)
        return table


def sum_of_trees(
    trees: Sequence[Tree], columns: Columns, base: Floats, base_error: Floats | None = None
) -> Trees:
    """Where no errors are given, the library is taken to add up in float64, in any order."""
    count = sum(len(tree.column) for tree in trees)
    check_trees(len(trees), count, len(base))
    nodes = _Translation(trees)
    order = np.argsort(nodes.column, kind="stable")
    starts = np.searchsorted(nodes.column[order], np.arange(len(columns) + 1))
    for column, start, end in zip(columns, starts[:-1], starts[1:], strict=True):
        if start < end:
            nodes.translate(order[start:end], column)

    share = (sum(tree.output == 0 for tree in trees) + 4) * ROUNDING
    values, errors = np.zeros((2, count, len(base)))
    for root, tree in zip(nodes.roots, trees, strict=True):
        place = np.s_[root : root + len(tree.column), tree.output : tree.output + tree.values.shape[1]]
        values[place] = tree.values
        errors[place] = share * np.abs(tree.values) if tree.errors is None else tree.errors
    leaf = nodes.axis < 0
    values[~leaf] = errors[~leaf] = 0.0
    form = Trees(
        axes=tuple(nodes.axes),
        roots=nodes.roots,
        axis=nodes.axis,
        cut=np.where(leaf, 0.0, nodes.cut),
        left_set=nodes.left_set,
        left_sets=nodes.left_sets(),
        missing_left=nodes.missing_left,
        left=nodes.left,
        right=nodes.right,
        values=values,
        errors=errors,
        base=base,
        base_error=share * np.abs(base) if base_error is None else base_error,
    )
    try:
        form = expand(form, nodes.flips) if nodes.flips else renumber(form)
    except RecourseError as error:
        if not nodes.has_stretch_of_gaps:
            raise
        raise RecourseError(
            f"{error} Or put np.clip before the logarithm or root: these trees route its NaN for negative "
            "numbers as a gap, which takes more nodes."
        ) from None
    leaf = form.axis < 0
    return replace(form, left=np.where(leaf, -1, form.left), right=np.where(leaf, -1, form.right))
