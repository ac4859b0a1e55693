"""Readers for scikit-learn's linear models and multi-layer perceptrons."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.affine import compose, dense_layer
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, precision
from mace_causal.predictors.forms import ROUNDING, Activation, Network
from mace_causal.predictors.scores import Response, Scores, both_classes, classification, regression
from mace_causal.predictors.size_limits import check_size
from mace_causal.spec.errors import RecourseError


def several_outputs(model: Any) -> RecourseError:
    return RecourseError(
        f"This {type(model).__name__} predicts several outputs at once. Fit it on the one that matters."
    )


def _affine(model: Any, columns: Columns) -> Network:
    given = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.atleast_2d(given).T
    bias = np.broadcast_to(np.ravel(model.intercept_), weights.shape[1:])
    rounding = precision(weights, columns)
    inputs = [column.affine() for column in columns]
    terms, layer = compose(inputs, dense_layer(weights, bias, rounding))
    plain = [column for column in columns if isinstance(column, Column)]
    routes = Counter(column.variable.name for column in plain)
    monotone = len(plain) == len(columns) and all(
        routes[column.variable.name] == 1 and not len(column.cuts) for column in plain if column.sloped.any()
    )
    direct = (
        monotone
        and rounding == ROUNDING
        and sum(len(source.terms) for source in inputs) == len(terms)
        and not any(column.operations or len(column.cuts) for column in plain)
        and all((source.weights == 1).all() and not source.bias for source in inputs)
    )
    return Network(terms, (layer,), monotone=monotone, direct=direct)


def read_linear_classifier(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    form, count = _affine(model, columns), len(model.classes_)
    binarizer = getattr(model, "_label_binarizer", None)
    if binarizer is not None and binarizer.y_type_.startswith("multilabel"):
        raise several_outputs(model)
    loss = getattr(model, "loss", None)
    one_against_rest = (
        loss is not None
        or getattr(model, "multi_class", None) == "ovr"
        or getattr(model, "solver", None) == "liblinear"
    )
    logistic = hasattr(model, "predict_proba") and loss != "modified_huber"
    scale = 1.0 if logistic and (count == 2 or not one_against_rest) else None
    if scale and count == 2 and getattr(model, "multi_class", None) == "multinomial":
        scale = 2.0  # A softmax over the score and its negative.
    rounding = ROUNDING if hasattr(model.coef_, "toarray") else precision(model.coef_, columns)
    scores = classification(form, model.classes_, scale=scale, rounding=rounding)
    if loss == "modified_huber" and count == 2:
        positive = Response().then(chains.clipped(-1, 1)).then(chains.plus(1)).then(chains.over(2))
        return replace(scores, responses={**scores.responses, "predict_proba": both_classes(positive)})
    return scores


def read_linear_regressor(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    scores = regression(_affine(model, columns), log_link=has_log_link(model, "_base_loss"))
    if scores.outputs > 1:
        raise several_outputs(model)
    return scores


def has_log_link(model: Any, loss: str) -> bool:
    return type(getattr(getattr(model, loss, None), "link", None)).__name__ == "LogLink"


def read_perceptrons(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    check_size("weights", sum(weights.size for weights in model.coefs_))
    if model.n_outputs_ > 1 and model.out_activation_ != "softmax":
        raise several_outputs(model)
    rounding = precision(model.coefs_[0], columns)
    layers = [dense_layer(*pair, rounding) for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    terms, layers[0] = compose([column.affine() for column in columns], layers[0])
    activation: Activation = "sigmoid" if model.activation == "logistic" else model.activation
    form = Network(terms, tuple(layers), activation)
    if hasattr(model, "classes_"):
        return classification(form, model.classes_, rounding=rounding, by_score=False)
    return regression(form, log_link=model.out_activation_ == "exp", rounding=rounding)
