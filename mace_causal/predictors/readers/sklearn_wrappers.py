"""Readers for the wrappers that move a classifier's cut-off or calibrate its probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.affine import Affine, compose, dense_layer
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.float_search import ROUNDING32
from mace_causal.predictors.forms import ROUNDING, Layer, Network
from mace_causal.predictors.readers.kinds import Wrapper, named
from mace_causal.predictors.readers.versions import at_least
from mace_causal.predictors.scores import Response, Scores, both_classes, either, expit
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats

_LARGEST_DETOUR_ERROR = 1e-4


def _responses(wrapper: Any, scores: Scores, method: str) -> tuple[Response, ...]:
    if scores.classes is None or len(scores.classes) != 2 or method not in scores.responses:
        raise RecourseError(
            f"A {type(wrapper).__name__} can be read only around a classifier of two classes whose "
            f"{method} is a monotone function of one score. Pass the classifier inside it instead."
        )
    return scores.responses[method]


def _thresholded(model: Any) -> Any:
    return getattr(model, "estimator_", model.estimator)


def read_threshold(model: Any, members: Sequence[Scores], columns: Columns) -> Scores:
    (scores,), method = members, model.response_method
    if method == "auto":
        method = "predict_proba" if hasattr(_thresholded(model), "predict_proba") else "decision_function"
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


def _calibrates(member: Any) -> str:
    """The method whose output the calibrator takes. scikit-learn 1.10 changes its preference."""
    methods = ["decision_function", "predict_proba"]
    if at_least("sklearn", "1.10"):
        methods.reverse()
    return methods[0] if hasattr(member.estimator, methods[0]) else methods[1]


def _precision(response: Response) -> float:
    """That of the floats in which the library reports it."""
    return ROUNDING32 if any(noise >= ROUNDING32 for _, noise in response.steps) else ROUNDING


def _logit(probability: Response) -> Response:
    from scipy.special import logit

    step = _precision(probability)
    return probability.then(lambda p: logit(np.clip(p, step, 1 - step)), 4 * step)


def _isotonic(score: Response, calibrator: Any) -> Response:
    knots, levels = calibrator.X_thresholds_, calibrator.y_thresholds_
    # In float32, SciPy can overshoot a knot. From 1.18 it also wavers along a level stretch.
    if knots.dtype == np.float32 and (
        at_least("scipy", "1.18") or (calibrator.predict(knots) > levels).any()
    ):
        return score.then(lambda x: np.interp(x.astype(np.float32), knots, levels), 4 * ROUNDING32)

    def interpolate(x: Floats) -> Floats:
        inside = np.clip(x, calibrator.X_min_, calibrator.X_max_)
        return np.asarray(calibrator.predict(inside), dtype=np.float64)

    return score.then(interpolate)


def _calibrated(model: Any, member: Any, scores: Scores) -> Response:
    method = _calibrates(member)
    score, calibrator = _responses(model, scores, method)[1], member.calibrators[0]
    if member.method == "isotonic":
        return _isotonic(score, calibrator)
    by_logit = method == "predict_proba" and at_least("sklearn", "1.10")
    if member.method == "sigmoid":
        a, b = float(calibrator.a_), float(calibrator.b_)
        # Before NumPy 2, a float32 score keeps the whole sum in float32.
        noise = ROUNDING if at_least("numpy", "2.0") else _precision(score)
        scaled = (_logit(score) if by_logit else score).then(lambda x: a * x, noise)
        if noise == ROUNDING:
            return scaled.then(lambda x: expit(-(x + b)), 2 * noise)
        return scaled.then(lambda x: -(x + b), noise).then(expit, (2 + abs(b)) * noise)
    beta = float(calibrator.beta_)
    noise = ROUNDING32 if np.asarray(calibrator.beta_).dtype == np.float32 else ROUNDING
    if by_logit:
        # Each class's logarithm is rounded on its own, which counts where their difference is near 0.
        noise = max(noise, _precision(score))
        return _logit(score).then(lambda x: beta * x, 4 * noise).then(expit, (4 + 8 * beta) * noise)
    if method != "decision_function":
        raise RecourseError(
            "Temperature scaling can be read only around a classifier with a decision_function. "
            "Calibrate with method='sigmoid' or method='isotonic'."
        )
    return score.then(lambda x: 2 * beta * x, noise).then(expit, 4 * noise)


def _detour_error(model: Any, member: Any, scores: Scores) -> float:
    """How far a probability can move if the score is first made a probability, clipped, and made a logit."""
    if _calibrates(member) == "decision_function":
        return 0.0
    a, b = float(member.calibrators[0].a_), float(member.calibrators[0].b_)
    # The gap is smooth in the score, and past the clip it is widest at the far end.
    grid = np.append(np.linspace(-40, 40, 1281), [-1e30, 1e30])
    response = _calibrated(model, member, scores)
    gap = np.abs(np.array(response.band(grid, grid)) - expit(-(a * grid + b))).max()
    return float(2 * gap + 8 * abs(a) * _precision(response))


def _mean_of_sigmoids(model: Any, members: Sequence[Scores]) -> Network:
    """Calibrated linear scores are the hidden units of a small network."""
    logits, errors = [], []
    for member, scores in zip(model.calibrated_classifiers_, members, strict=True):
        form = scores.form
        linear = form.is_affine and scores.outputs == 1
        if not (linear and member.method == "sigmoid" and "decision_function" in scores.responses):
            raise RecourseError(
                f"This CalibratedClassifierCV averages {len(members)} calibrated models, which can be read "
                "only for linear models of two classes with method='sigmoid'. Fit it with ensemble=False, "
                "or around a FrozenEstimator."
            )
        errors.append(_detour_error(model, member, scores))
        if errors[-1] > _LARGEST_DETOUR_ERROR:
            raise RecourseError(
                f"This CalibratedClassifierCV averages {len(members)} calibrated models whose probabilities "
                "are clipped before they are calibrated, which cannot be read. Fit it with ensemble=False, "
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
    mean = dense_layer(np.full((count, 1), 1 / count), [0.0], ROUNDING)
    return Network(terms, (hidden, replace(mean, bias_error=mean.bias_error + np.mean(errors))), "sigmoid")


def read_calibrated(model: Any, members: Sequence[Scores], columns: Columns) -> Scores:
    if len(members) == 1:
        form, positive = members[0].form, _calibrated(model, model.calibrated_classifiers_[0], members[0])
    else:
        form, positive = _mean_of_sigmoids(model, members), Response().then(np.positive, 8 * ROUNDING)
    # A softmax rounds the first class's share on its own.
    shares = both_classes(positive, 2 * _precision(positive) if model.method == "temperature" else 0.0)
    scores = Scores(form, tuple(model.classes_.tolist()), responses={"predict_proba": shares})
    # A tie goes to the first class.
    first = positive.then(np.negative).at_least(-0.5, scores.outputs)
    return replace(scores, predicts=either(first.opposite()))


WRAPPERS = (
    Wrapper(
        ("sklearn.pipeline.Pipeline",),
        lambda model: [model.steps[-1][1]],
        steps=lambda model: [step for _, step in model.steps[:-1]],
        is_fitted=lambda model: True,  # Each step is asked in its turn.
    ),
    Wrapper(
        named("sklearn.model_selection", "FixedThresholdClassifier TunedThresholdClassifierCV"),
        lambda model: [_thresholded(model)],
        read_threshold,
        # A fixed threshold around a fitted model works without being fitted itself.
        is_fitted=lambda model: hasattr(model, "threshold") or hasattr(model, "estimator_"),
    ),
    Wrapper(
        ("sklearn.calibration.CalibratedClassifierCV",),
        lambda model: [member.estimator for member in model.calibrated_classifiers_],
        read_calibrated,
    ),
)
