"""Readers for scikit-learn's decision trees and the forests that average them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.float_search import float32_cut
from mace_causal.predictors.forms import ROUNDING, Trees
from mace_causal.predictors.raw_splits import Tree, check_trees, sum_of_trees
from mace_causal.predictors.readers.sklearn_linear import several_outputs
from mace_causal.predictors.readers.sklearn_transformers import read_ordinal_encoder
from mace_causal.predictors.scores import Response, Scores, beats
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats

VOTE_GRID = 1024.0
"""Multiples of one over this add up without rounding, and their sums stay apart when divided."""
_BY_BITSET, _BY_HASH = 1, 2
"""The values of `split_kind` at a node that splits on categories. At a cut it is 0."""


def check_estimators(estimators: Sequence[Any], outputs: int) -> None:
    check_trees(len(estimators), sum(estimator.tree_.node_count for estimator in estimators), outputs)


def has_categories(model: Any) -> bool:
    return getattr(model, "is_categorical_", None) is not None


def encode_categories(model: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    """The columns as the trees see them: each of the `categorical_features` as codes, in its own place."""
    if not has_categories(model):
        return columns
    places = np.flatnonzero(model.is_categorical_).tolist()
    coded = read_ordinal_encoder(model._categorical_encoder, [columns[place] for place in places], usage)
    by_place = dict(zip(places, coded, strict=True))
    return [by_place.get(place, column) for place, column in enumerate(columns)]


def _hashed_left(seed: int, count: int) -> Any:
    """An extra tree sends a code left by the last bit of this hash, which is scikit-learn's `mix_uint32`."""
    x = np.arange(count, dtype=np.uint32) ^ np.uint32(seed)
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return (x ^ x >> 16) & 1


def _members(tree: Any) -> dict[int, frozenset[int]]:
    """The codes that go left, at each node that splits on categories."""
    if not hasattr(tree, "split_kind"):
        return {}
    members, nodes = {}, tree.__getstate__()["nodes"]
    for node in np.flatnonzero((tree.split_kind != 0) & (tree.children_left >= 0)).tolist():
        kind, words = nodes["split_kind"][node], nodes["left_cat_bitset"][node].astype("<u4")
        if kind == _BY_BITSET:
            left = np.unpackbits(words.view(np.uint8), bitorder="little")
        elif kind == _BY_HASH:
            left = _hashed_left(words[0], tree._n_categories[nodes["feature"][node]])
        else:
            raise RecourseError(
                f"A tree has a split_kind of {kind}, which cannot be read. Fit it with the default splits."
            )
        members[node] = frozenset(np.flatnonzero(left).tolist())
    return members


def read_nodes(estimator: Any, values: Floats, output: int = 0) -> Tree:
    tree = estimator.tree_
    return Tree(
        column=np.where(tree.children_left < 0, -1, tree.feature),
        threshold=float32_cut(tree.threshold),
        missing_left=tree.missing_go_to_left,
        left=tree.children_left,
        right=tree.children_right,
        values=values,
        output=output,
        members=_members(tree),
    )


def read_forest(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    """The outputs are sums over the trees, not means, so that whole votes stay whole."""
    if model.n_outputs_ > 1:
        raise several_outputs(model)
    estimators = getattr(model, "estimators_", [model])
    count, outputs = len(estimators), estimators[0].tree_.value.shape[2]
    check_estimators(estimators, outputs)
    trees = [read_nodes(estimator, estimator.tree_.value[:, 0, :]) for estimator in estimators]
    largest = sum(float(np.abs(tree.values).max()) for tree in trees)
    for tree in trees:
        tree.errors = _errors_in_sum(tree.values, count, largest)
    form = sum_of_trees(trees, encode_categories(model, columns, usage), np.zeros(outputs))
    return _mean(form, model.classes_.tolist() if hasattr(model, "classes_") else None)


def mean_of_votes(form: Trees, classes: Sequence[Any]) -> Scores:
    """For trees that were read one by one, and whose leaves hold the classes' shares."""
    count = len(form.roots)
    return _mean(replace(form, errors=_errors_in_sum(form.values, count, count)), classes)


def _errors_in_sum(values: Floats, count: int, largest: float) -> Floats:
    """One leaf off the grid can make every later addition round, and then the division."""
    whole_sum = (count + 4) * ROUNDING / 2 * largest if count > 1 else 0.0
    return np.where((values * VOTE_GRID % 1 == 0) & (largest * VOTE_GRID < 2**50), 0.0, whole_sum)


def _mean(form: Trees, classes: Sequence[Any] | None) -> Scores:
    count, outputs = len(form.roots), form.output_count
    means = tuple(Response(output).then(chains.over(count)) for output in range(outputs))
    if classes is None:
        return Scores(form, responses={"predict": means}, divisor=count)
    return Scores(form, tuple(classes), partial(beats, outputs, 0.0), {"predict_proba": means})
