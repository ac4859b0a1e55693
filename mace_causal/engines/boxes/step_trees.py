"""The terms of an affine model that move in steps, as trees."""

from collections import defaultdict
from dataclasses import replace
from typing import cast

import numpy as np

from mace_causal.predictors.forms import ROUNDING, Network, Trees
from mace_causal.predictors.lookup_tables import Bins, Codes, as_tree
from mace_causal.predictors.raw_splits import Tree
from mace_causal.predictors.terms import Above, Is, Missing
from mace_causal.spec.numbers import Floats

_OTHERS = -1
"""Stands for all the categories that have no term."""


def steps_as_trees(form: Network) -> list[Trees]:
    """One tree for each feature whose bins, categories or gaps have weights."""
    rows = defaultdict(list)
    for row, term in enumerate(form.terms):
        if isinstance(term, Above | Is | Missing):
            rows[term.feature].append(row)
    return [_feature_tree(form, name, own) for name, own in rows.items()]


def _feature_tree(form: Network, name: str, rows: list[int]) -> Trees:
    terms, layer = [cast(Above | Is | Missing, form.terms[row]) for row in rows], form.layers[0]
    weights = layer.weights[rows]
    weight_error = layer.weight_error[rows] + (len(rows) + 1) * ROUNDING * np.abs(weights)
    cuts = sorted({term.cut for term in terms if isinstance(term, Above)})
    positions = sorted({term.position for term in terms if isinstance(term, Is)})
    # A value for each place in the table. The last is a gap.
    places = [*positions, _OTHERS, np.nan] if positions else [*cuts, np.inf, np.nan]
    lit = np.array([[term.at(at) for term in terms] for at in places], float)
    axes: list[Bins | Codes] = [Bins(0, cuts, len(cuts) + 1)]
    table = np.arange(len(places))
    if positions:
        axes = [Bins(0, [], 1), Codes(0, [[at] for at in (*positions, _OTHERS)])]
        table = np.stack([table[:-1], np.full(len(table) - 1, table[-1])])
    return _as_form(as_tree(axes, table, np.c_[lit @ weights, lit @ weight_error]), name, positions)


def _as_form(tree: Tree, name: str, positions: list[int]) -> Trees:
    """The tree's values are followed by their errors."""
    values, errors = np.hsplit(np.where((tree.column < 0)[:, None], tree.values, 0.0), 2)
    left_set, left, right = np.full(len(values), -1), tree.left.copy(), tree.right.copy()
    left_sets = np.zeros((len(tree.members), max(positions, default=-1) + 1), bool)
    for index, (node, codes) in enumerate(tree.members.items()):
        if _OTHERS in codes:  # No set lists them, so they must go right.
            codes, left[node], right[node] = frozenset(positions) - codes, right[node], left[node]
        left_set[node], left_sets[index, list(codes)] = index, True
    return replace(
        no_trees(*np.zeros((2, values.shape[1]))),
        axes=(name,),
        roots=np.array([0]),
        axis=tree.column,
        cut=tree.threshold,
        left_set=left_set,
        left_sets=left_sets,
        missing_left=tree.missing_left,
        left=left,
        right=right,
        values=values,
        errors=errors,
    )


def no_trees(base: Floats, base_error: Floats) -> Trees:
    none, leaves = np.zeros(0, np.int64), np.zeros((0, len(base)))
    return Trees(
        (),
        none,
        none,
        np.zeros(0),
        none,
        np.zeros((0, 0), bool),
        none > 0,
        none,
        none,
        leaves,
        leaves,
        base,
        base_error,
    )
