"""The reader for CatBoost, which compares in float32 and adds up in float64."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Columns, unmixed
from mace_causal.predictors.forms import ROUNDING, Trees
from mace_causal.predictors.raw_splits import sum_of_trees
from mace_causal.predictors.readers import catboost_format
from mace_causal.predictors.readers.catboost_categories import coded, note_labels
from mace_causal.predictors.readers.catboost_splits import Splits
from mace_causal.predictors.readers.catboost_trees import plain_trees
from mace_causal.predictors.readers.kinds import Family, FileFormat, Inputs, Library, named
from mace_causal.predictors.readers.sklearn_linear import several_outputs
from mace_causal.predictors.scores import (
    Margins,
    Response,
    Scores,
    above,
    classification,
    either,
    expit,
    regression,
)
from mace_causal.spec.errors import RecourseError

_FAST_EXP = 2.0**-32
"""A softmax and a log link use an approximate exponential, which differs between processors."""


@dataclass(frozen=True, eq=False)
class _BareClassifier:
    """A bare `CatBoost` with a classifier's methods. Its own `predict` gives scores unless told otherwise."""

    model: Any

    def predict(self, table: Any) -> Cells:
        return np.ravel(self.model.predict(table, "Class"))

    def predict_proba(self, table: Any) -> Cells:
        return np.asarray(self.model.predict(table, "Probability"))


def adapt(model: Any) -> Any:
    return _BareClassifier(model) if len(model.classes_) else model


def inputs(model: Any) -> Inputs:
    names = model.feature_names_
    unnamed = names == [str(index) for index in range(len(names))]
    return None if unnamed else names, len(names)


def survey(model: Any, columns: Columns, usage: ColumnUsage) -> None:
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        splits = Splits(catboost_format.json_form(model))
        for index in splits.categorical:
            note_labels(unmixed(columns[index], "A categorical feature"), splits, index, usage)


def _form(stored: Any, columns: Columns) -> Trees:
    splits, seen, hashes = Splits(stored), list(columns), {}
    for index in splits.categorical:
        seen[index], hashes[index] = coded(unmixed(columns[index], "A categorical feature"))
    scale, bias = stored["scale_and_bias"]
    trees = [replace(tree, values=scale * tree.values) for tree in plain_trees(stored, splits, hashes)]
    base = np.zeros(trees[0].values.shape[1] if trees else 1) + (bias or 0.0)
    return sum_of_trees(trees, seen, base)


def _second_class(info: Any) -> Margins:
    """CatBoost compares the score with the logit of its threshold."""
    p = float(info.get("binclass_probability_threshold", 0.5))
    if not 0 < p < 1:
        raise RecourseError(
            f"This CatBoost model has a probability threshold of {p:g}, so it predicts one class for "
            "everyone. Call set_probability_threshold with a number between 0 and 1."
        )
    logit = math.log(p / (1 - p))
    return above(logit, slack=0.0 if p == 0.5 else 4 * ROUNDING * (1 / (1 - p) + abs(logit)))


def _classification(model: Any, info: Any, form: Trees) -> Scores:
    count = form.output_count
    if len(model.classes_) != max(2, count):
        raise RecourseError(
            f"This CatBoost model names {len(model.classes_)} classes, but was fitted on {max(2, count)}. "
            "Fit it with a built-in loss, and with no class in classes_count or class_names that has no rows."
        )
    scores = classification(form, model.classes_, rounding=2 * ROUNDING if count == 1 else _FAST_EXP)
    if count == 1:
        shares = {"predict_proba": scores.responses["predict_proba"]}
        return replace(scores, predicts=either(_second_class(info)), responses=shares)
    if catboost_format.loss_of(model) == "MultiClassOneVsAll":
        each = tuple(Response(output).then(expit, 4 * ROUNDING) for output in range(count))
        return replace(scores, responses={"predict_proba": each}, softmax=None)
    return replace(scores, responses={})


def read(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    import catboost

    stored = catboost_format.json_form(model)
    survey(model, columns, usage)
    form = _form(stored, columns)
    is_regressor = isinstance(model, catboost.CatBoostRegressor)
    if isinstance(model, catboost.CatBoostClassifier) or (len(model.classes_) and not is_regressor):
        return _classification(model, stored["model_info"], form)
    if form.output_count > 1:
        raise several_outputs(model)
    log_link = is_regressor and model._get_default_prediction_type() == "Exponent"
    return regression(form, log_link=log_link, rounding=_FAST_EXP)


_CATBOOST = Family(
    named("catboost", "CatBoostClassifier CatBoostRegressor"),
    read,
    survey,
    inputs,
    file=FileFormat(
        "a CatBoost model",
        "CatBoost's save_model (.cbm or .json)",
        (catboost_format.BINARY_START, b"{"),
        catboost_format.load,
        recognises=catboost_format.recognises,
    ),
    trusted_types=named("catboost.core", "CatBoost CatBoostClassifier CatBoostRegressor"),
    is_fitted=lambda model: bool(model.is_fitted()),
)
LIBRARY = Library(
    "catboost",
    ("catboost",),
    (_CATBOOST, replace(_CATBOOST, types=("catboost.CatBoost",), adapt=adapt, file=None)),
)
