"""Readers for scikit-learn's decision trees and the forests that average them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.float_search import float32_cut
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.raw_splits import Tree, check_trees, sum_of_trees
from mace_causal.predictors.readers.sklearn_linear import several_outputs
from mace_causal.predictors.scores import Response, Scores, beats
from mace_causal.spec.numbers import Floats

_GRID = 1024.0
"""Multiples of one over this add up without rounding, and their sums stay apart when divided."""


def check_estimators(estimators: Sequence[Any], outputs: int) -> None:
    check_trees(len(estimators), sum(estimator.tree_.node_count for estimator in estimators), outputs)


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
    # One leaf off the grid can make every later addition round, and then the division.
    whole_sum = (count + 4) * ROUNDING / 2 * largest if count > 1 else 0.0
    for tree in trees:
        on_grid = (tree.values * _GRID % 1 == 0) & (largest * _GRID < 2**50)
        tree.errors = np.where(on_grid, 0.0, whole_sum)
    form = sum_of_trees(trees, columns, np.zeros(outputs))
    means = tuple(Response(output).then(lambda total: total / count) for output in range(outputs))
    if not hasattr(model, "classes_"):
        return Scores(form, responses={"predict": means}, divisor=count)
    classes = tuple(model.classes_.tolist())
    return Scores(form, classes, partial(beats, outputs, 0.0), {"predict_proba": means})
