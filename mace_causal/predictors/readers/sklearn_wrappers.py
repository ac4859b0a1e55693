"""Readers for the wrappers that move a classifier's cut-off or calibrate its probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.affine import Affine, compose, dense_layer
from mace_causal.predictors.float_search import ROUNDING32
from mace_causal.predictors.forms import ROUNDING, Layer, Network
from mace_causal.predictors.scores import Response, Scores, both_classes, either, expit
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats


def _responses(wrapper: Any, scores: Scores, method: str) -> tuple[Response, ...]:
    if scores.classes is None or len(scores.classes) != 2 or method not in scores.responses:
        raise RecourseError(
            f"A {type(wrapper).__name__} can be read only around a classifier of two classes whose "
            f"{method} is a monotone function of one score. Pass the classifier inside it instead."
        )
    return scores.responses[method]


def read_threshold(model: Any, scores: Scores) -> Scores:
    method = model.response_method
    if method == "auto":
        inner = getattr(model, "estimator_", model.estimator)
        method = "predict_proba" if hasattr(inner, "predict_proba") else "decision_function"
    responses = _responses(model, scores, method)
    if hasattr(model, "best_threshold_"):
        level, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        level, label = model.threshold, model.pos_label
        if level == "auto":
            level = 0.5 if method == "predict_proba" else 0.0
    assert scores.classes is not None
    position = 1 if label is None else scores.classes.index(label)
    reached = responses[position].at_least(float(level), scores.outputs)
    return replace(scores, predicts=either(reached if position else reached.opposite()))


def _calibrated(model: Any, member: Any, scores: Scores) -> Response:
    method = "decision_function" if hasattr(member.estimator, "decision_function") else "predict_proba"
    score = _responses(model, scores, method)[1]
    calibrator = member.calibrators[0]
    if member.method == "sigmoid":
        a, b = float(calibrator.a_), float(calibrator.b_)
        return score.then(lambda x: a * x, ROUNDING).then(lambda x: expit(-(x + b)), 2 * ROUNDING)
    if member.method == "isotonic":

        def interpolate(x: Floats) -> Floats:
            inside = np.clip(x, calibrator.X_min_, calibrator.X_max_)
            return np.asarray(calibrator.predict(inside), dtype=np.float64)

        return score.then(interpolate)
    if method != "decision_function":
        raise RecourseError(
            "Temperature scaling can be read only around a classifier with a decision_function. "
            "Calibrate with method='sigmoid' or method='isotonic'."
        )
    beta = float(calibrator.beta_)
    noise = ROUNDING32 if np.asarray(calibrator.beta_).dtype == np.float32 else ROUNDING
    return score.then(lambda x: 2 * beta * x, noise).then(expit, 4 * noise)


def _mean_of_sigmoids(model: Any, members: Sequence[Scores]) -> Network:
    """Calibrated linear scores are the hidden units of a small network."""
    logits = []
    for member, scores in zip(model.calibrated_classifiers_, members, strict=True):
        form = scores.form
        linear = form.is_affine and scores.outputs == 1
        if not (linear and member.method == "sigmoid" and "decision_function" in scores.responses):
            raise RecourseError(
                f"This CalibratedClassifierCV averages {len(members)} calibrated models, which can be read "
                "only for linear models of two classes with method='sigmoid'. Fit it with ensemble=False, "
                "or around a FrozenEstimator."
            )
        assert isinstance(form, Network)
        (layer,), (calibrator,) = form.layers, member.calibrators
        line = Affine(
            form.terms, layer.weights[:, 0], layer.weight_error[:, 0], layer.bias[0], layer.bias_error[0]
        )
        logits.append(line.then(("multiply", -float(calibrator.a_))).then(("add", -float(calibrator.b_))))
    count = len(logits)
    unchanged = Layer(np.eye(count), np.zeros(count), np.zeros((count, count)), np.zeros(count))
    terms, hidden = compose(logits, unchanged)
    return Network(terms, (hidden, dense_layer(np.full((count, 1), 1 / count), [0.0], ROUNDING)), "sigmoid")


def read_calibrated(model: Any, members: Sequence[Scores]) -> Scores:
    if len(members) == 1:
        form, positive = members[0].form, _calibrated(model, model.calibrated_classifiers_[0], members[0])
    else:
        form, positive = _mean_of_sigmoids(model, members), Response().then(np.positive, 8 * ROUNDING)
    scores = Scores(form, tuple(model.classes_.tolist()), responses={"predict_proba": both_classes(positive)})
    # A tie goes to the first class.
    first = positive.then(np.negative).at_least(-0.5, scores.outputs)
    return replace(scores, predicts=either(first.opposite()))
