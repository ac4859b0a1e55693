"""Readers for scikit-learn's boosted trees."""

from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.raw_splits import Tree, check_trees, sum_of_trees
from mace_causal.predictors.readers.settings import check_settings
from mace_causal.predictors.readers.sklearn_forests import check_estimators, has_categories, read_nodes
from mace_causal.predictors.readers.sklearn_linear import has_log_link
from mace_causal.predictors.readers.sklearn_transformers import read_ordinal_encoder
from mace_causal.predictors.scores import Scores, above, classification, either, regression
from mace_causal.spec.errors import RecourseError


def read_gradient_boosting(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    start = model.init_
    constant = type(start) in (DummyClassifier, DummyRegressor) and start.strategy != "stratified"
    if not constant and start != "zero":
        raise RecourseError(
            f"This {type(model).__name__} starts from a {type(start).__name__}, whose prediction is not "
            "a constant. Fit it with the default init."
        )
    base = model._raw_predict_init(np.zeros((1, len(columns)), dtype=np.float32))[0].astype(np.float64)
    check_estimators(model.estimators_.ravel(), len(base))
    trees = [
        read_nodes(estimator, model.learning_rate * estimator.tree_.value[:, 0, :], output)
        for stage in model.estimators_
        for output, estimator in enumerate(stage)
    ]
    form = sum_of_trees(trees, columns, base)
    if not hasattr(model, "classes_"):
        return regression(form)
    scores = classification(form, model.classes_, scale=2.0 if model.loss == "exponential" else 1.0)
    return replace(scores, predicts=either(above(strict=False))) if len(base) == 1 else scores


def encode_categories(model: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    """The columns as histogram boosting numbers them: those with categories come first, as codes."""
    if model._preprocessor is None:
        return columns
    coded = [columns[index] for index in np.flatnonzero(model.is_categorical_).tolist()]
    others = [columns[index] for index in np.flatnonzero(~model.is_categorical_).tolist()]
    return [*read_ordinal_encoder(model._preprocessor.named_transformers_["encoder"], coded, usage), *others]


def _histogram_tree(predictor: Any, output: int) -> Tree:
    nodes = predictor.nodes
    leaf = nodes["is_leaf"].astype(bool)
    members = {}
    for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf):
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        members[int(node)] = frozenset(np.flatnonzero(bits).tolist())
    return Tree(
        column=np.where(leaf, -1, nodes["feature_idx"].astype(np.int64)),
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        left=nodes["left"].astype(np.int64),
        right=nodes["right"].astype(np.int64),
        values=nodes["value"][:, None],
        output=output,
        members=members,
    )


def read_histogram_boosting(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    base = np.ravel(model._baseline_prediction).astype(np.float64)
    predictors = [pair for stage in model._predictors for pair in enumerate(stage)]
    check_trees(len(predictors), sum(len(predictor.nodes) for _, predictor in predictors), len(base))
    trees = [_histogram_tree(predictor, output) for output, predictor in predictors]
    form = sum_of_trees(trees, encode_categories(model, columns, usage), base)
    if hasattr(model, "classes_"):
        return classification(form, model.classes_)
    return regression(form, log_link=has_log_link(model, "_loss"))


def read_adaboost(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

    voter = type(model.estimators_[0])
    if voter not in (DecisionTreeClassifier, ExtraTreeClassifier):
        raise RecourseError(
            f"This AdaBoostClassifier boosts {voter.__name__}, and only decision trees can be read. "
            "Fit it with the default estimator."
        )
    check_settings(model.estimators_[0])
    if has_categories(model.estimators_[0]):
        raise RecourseError(
            "This AdaBoostClassifier boosts trees with categorical_features, which cannot be read. "
            "Fit it after a OneHotEncoder instead."
        )
    count = len(model.classes_)
    votes = np.array([[-2.0], [2.0]]) if count == 2 else np.where(np.eye(count), 1.0, -1 / (count - 1))
    check_estimators(model.estimators_, votes.shape[1])
    shares = model.estimator_weights_ / model.estimator_weights_.sum()
    trees = [
        read_nodes(estimator, share * votes[estimator.tree_.value[:, 0, :].argmax(axis=1)])
        for estimator, share in zip(model.estimators_, shares, strict=False)
    ]
    form = sum_of_trees(trees, columns, np.zeros(votes.shape[1]))
    return classification(form, model.classes_, scale=1 / (count - 1))
