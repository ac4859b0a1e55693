"""The reader for scikit-learn's isolation forest, as a classifier of outliers (-1) and inliers (1).

Its output is a point's path lengths, summed over the trees. Outliers are isolated in few splits, so an inlier
is a point whose sum is large enough.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.raw_splits import Tree, sum_of_trees
from mace_causal.predictors.readers.sklearn_forests import check_estimators, read_nodes
from mace_causal.predictors.readers.versions import at_least
from mace_causal.predictors.scores import Margins, Response, Scores, either
from mace_causal.spec.numbers import Floats

OUTLIER, INLIER = -1, 1
_ERROR_OF_POWER = 8 * ROUNDING
"""NumPy's vectorised power is off by up to 4 units in the last place, here as in the library."""


def read_isolation_forest(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    from sklearn.ensemble._iforest import _average_path_length

    check_estimators(model.estimators_, 1)
    trees = list(_trees(model))
    if any(column.sparse for column in columns) and not at_least("sklearn", "1.10"):
        # In a sparse matrix, a missing value just fails the comparison with the threshold.
        trees = [replace(tree, missing_left=np.zeros_like(tree.missing_left)) for tree in trees]
    usual_total = len(trees) * float(_average_path_length([model._max_samples])[0])
    offset = float(model.offset_)

    def score_of(total: Floats) -> Floats:
        """With one sample to a tree there are no paths, and the library takes every total for the usual."""
        return -(2 ** -(total / usual_total if usual_total else np.ones_like(total)))

    score = Response().then(score_of, _ERROR_OF_POWER)
    if (total := _only_total(trees)) is None:
        inlier = score.at_least(offset, 1)
    else:
        # Every point lies on the threshold, or within rounding of it, so an error bound would decide nothing.
        margin = 1.0 if score_of(total)[0] >= offset else -1.0
        inlier = Margins(np.zeros((1, 1)), np.array([margin]), np.zeros(1), (False,))
    responses = {"score_samples": (score,), "decision_function": (score.then(lambda s: s - offset),)}
    return Scores(sum_of_trees(trees, columns, np.zeros(1)), (OUTLIER, INLIER), either(inlier), responses)


def _trees(model: Any) -> Iterator[Tree]:
    """A leaf's path length is its depth, plus the average depth of a tree over the samples left in it."""
    for estimator, features, nodes_on_path, further in zip(
        model.estimators_,
        model.estimators_features_,
        model._decision_path_lengths,
        model._average_path_length_per_tree,
        strict=True,
    ):
        tree = read_nodes(estimator, (nodes_on_path + further - 1.0)[:, None])
        # A tree that is given every column gets them in their own order, whatever its list says.
        if model._max_features != model.n_features_in_:
            tree = replace(tree, column=np.where(tree.column < 0, -1, features[tree.column]))
        yield tree


def _only_total(trees: list[Tree]) -> Floats | None:
    """The total, added up in the library's order, if it is the same everywhere, as with `max_samples=2`."""
    lengths = [np.unique(tree.values[tree.column < 0]) for tree in trees]
    return np.cumsum(lengths)[-1:] if all(len(each) == 1 for each in lengths) else None
