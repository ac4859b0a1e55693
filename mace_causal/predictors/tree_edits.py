"""Rebuilding the nodes of a sum of trees, without recursion: each tree in one run, parents first."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import replace

import numpy as np

from mace_causal.predictors.forms import Trees
from mace_causal.predictors.size_limits import check_size
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Ints

_Span = tuple[float, float, bool]
"""What a variable can still be: above the first number, at most the second, or missing."""
_ANYTHING: _Span = (-math.inf, math.inf, True)


def _copy(form: Trees, nodes: Ints) -> Trees:
    fields = ("axis", "cut", "left_set", "missing_left", "values", "errors")
    return replace(form, **{name: getattr(form, name)[nodes] for name in fields})


def renumber(form: Trees) -> Trees:
    """Drop the nodes that no root leads to, and put the others in order."""
    nodes, owners, count = [form.roots], [np.arange(len(form.roots))], 0
    while len(nodes[-1]):
        count += len(nodes[-1])
        if count > len(form.axis):
            raise RecourseError("The model is damaged: its nodes do not form trees. Save it again.")
        inner = form.axis[nodes[-1]] >= 0
        parents = nodes[-1][inner]
        nodes.append(np.concatenate([form.left[parents], form.right[parents]]))
        owners.append(np.tile(owners[-1][inner], 2))
    kept = np.concatenate(nodes)[np.argsort(np.concatenate(owners), kind="stable")]
    place = np.full(len(form.axis), -1, dtype=np.int64)
    place[kept] = np.arange(len(kept))
    return replace(
        _copy(form, kept), roots=place[form.roots], left=place[form.left[kept]], right=place[form.right[kept]]
    )


def _branches(flips: list[float], missing_left: bool, span: _Span) -> list[tuple[bool, _Span]]:
    """The live stretches of a split, in order, each with whether it goes left."""
    low, high, missing = span
    if low >= high:
        return [(missing_left, span)]
    first = bisect_right(flips, low)
    ends = [*flips[first : bisect_left(flips, high)], high]
    branches = []
    for index, end in enumerate(ends, first):
        left = index % 2 == 0
        takes_missing = missing and left == missing_left
        branches.append((left, (low, end, takes_missing)))
        low, missing = end, missing and not takes_missing
    if missing:
        branches.append((missing_left, (high, high, True)))
    return branches


def expand(form: Trees, flips: dict[int, list[float]]) -> Trees:
    """Write out the nodes that change sides at several cuts, starting on the left, as plain splits."""
    axis, cut, missing_left = form.axis.tolist(), form.cut.tolist(), form.missing_left.tolist()
    children = form.right.tolist(), form.left.tolist()
    tracked = {axis[node] for node in flips}
    origins: list[int] = []
    cuts: list[float] = []
    gaps_left: list[bool] = []
    lefts: list[int] = []
    rights: list[int] = []
    roots = form.roots.tolist()

    def add(origin: int, at: float, gap_left: bool, links: list[int], parent: int) -> int:
        links[parent] = index = len(origins)
        if not index % 4096:
            check_size("tree nodes once splits on bins and codes are written out", index - len(axis))
        origins.append(origin)
        cuts.append(at)
        gaps_left.append(gap_left)
        lefts.append(-1)
        rights.append(-1)
        return index

    stack: list[tuple[int, dict[int, _Span], list[int], int]]
    stack = [(roots[tree], {}, roots, tree) for tree in reversed(range(len(roots)))]
    while stack:
        node, spans, links, parent = stack.pop()
        on = axis[node]
        if on not in tracked:
            index = add(node, cut[node], missing_left[node], links, parent)
            if on >= 0:
                stack.append((children[False][node], spans, rights, index))
                stack.append((children[True][node], spans, lefts, index))
            continue
        *chain, last = _branches(flips.get(node) or [cut[node]], missing_left[node], spans.get(on, _ANYTHING))
        for left, span in chain:
            links, parent = rights, add(node, span[1], span[2], links, parent)
            stack.append((children[left][node], {**spans, on: span}, lefts, parent))
        stack.append((children[last[0]][node], {**spans, on: last[1]}, links, parent))
    return replace(
        _copy(form, np.array(origins)),
        roots=np.array(roots),
        cut=np.array(cuts),
        missing_left=np.array(gaps_left),
        left=np.array(lefts),
        right=np.array(rights),
    )
