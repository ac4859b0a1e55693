"""The reader for CalibratedClassifierCV: each member's score through its calibrator, and their mean."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.affine import Affine, compose, dense_layer
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.ensembles import loosened, scaled, summed
from mace_causal.predictors.float_search import ROUNDING32
from mace_causal.predictors.forms import ROUNDING, Form, Layer, Network
from mace_causal.predictors.member_outputs import reported, share_against, through
from mace_causal.predictors.readers.kinds import Wrapper
from mace_causal.predictors.readers.sklearn_ensembles import mean_probability, members_of
from mace_causal.predictors.readers.sklearn_wrappers import two_responses
from mace_causal.predictors.readers.versions import at_least
from mace_causal.predictors.scores import Response, Scores, both_classes, either, expit
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats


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
    step = _precision(probability)
    return probability.then(chains.clipped(step, 1 - step)).then(chains.LOGIT, 4 * step)


def _isotonic(score: Response, calibrator: Any, *, alone: bool) -> Response:
    """Alone, it calls the calibrator itself, so that a level stretch right at the cut-off is decided."""
    knots, levels = calibrator.X_thresholds_, calibrator.y_thresholds_
    line = chains.interpolated(knots.astype(np.float64), levels.astype(np.float64))
    if knots.dtype == np.float32:
        # In float32, SciPy can overshoot a knot. From 1.18 it also wavers along a level stretch.
        if not alone or at_least("scipy", "1.18") or (calibrator.predict(knots) > levels).any():
            return score.then(_IN_FLOAT32).then(line, 4 * ROUNDING32)
    elif not alone:
        return score.then(line, 4 * ROUNDING)

    def interpolate(x: Floats) -> Floats:
        inside = np.clip(x, calibrator.X_min_, calibrator.X_max_)
        return np.asarray(calibrator.predict(inside), dtype=np.float64)

    return score.then(interpolate)


def _in_float32(x: Floats) -> Any:
    return np.clip(x, -3e38, 3e38).astype(np.float32)


_IN_FLOAT32 = chains.Step(_in_float32, bends=(-3e38, 3e38), noise=ROUNDING32)


def _calibrated(member: Any, calibrator: Any, score: Response, *, alone: bool = False) -> Response:
    method = _calibrates(member)
    if member.method == "isotonic":
        return _isotonic(score, calibrator, alone=alone)
    by_logit = method == "predict_proba" and at_least("sklearn", "1.10")
    if member.method == "sigmoid":
        a, b = float(calibrator.a_), float(calibrator.b_)
        # Before NumPy 2, a float32 score keeps the whole sum in float32.
        noise = ROUNDING if at_least("numpy", "2.0") else _precision(score)
        logit = (_logit(score) if by_logit else score).then(chains.times(-a), noise)
        if noise == ROUNDING:
            return logit.then(chains.plus(-b)).then(expit, 2 * noise)
        return logit.then(chains.plus(-b), noise).then(expit, (2 + abs(b)) * noise)
    beta = float(calibrator.beta_)
    noise = ROUNDING32 if np.asarray(calibrator.beta_).dtype == np.float32 else ROUNDING
    if by_logit:
        # Each class's logarithm is rounded on its own, which counts where their difference is near 0.
        noise = max(noise, _precision(score))
        return _logit(score).then(chains.times(beta), 4 * noise).then(expit, (4 + 8 * beta) * noise)
    if method != "decision_function":
        raise _no_temperature("around a classifier with a decision_function")
    return score.then(chains.times(2 * beta), noise).then(expit, 4 * noise)


def _no_temperature(only: str) -> RecourseError:
    return RecourseError(
        f"Temperature scaling can be read only {only}. Calibrate with method='sigmoid' or method='isotonic'."
    )


def _second_class(model: Any, member: Any, scores: Scores, *, alone: bool = False) -> Response:
    score = two_responses(model, scores, _calibrates(member))[1]
    return _calibrated(member, member.calibrators[0], score, alone=alone)


def _one_calibrator(model: Any, scores: Scores) -> Scores:
    positive = _second_class(model, model.calibrated_classifiers_[0], scores, alone=True)
    # A softmax rounds the first class's share on its own.
    shares = both_classes(positive, 2 * _precision(positive) if model.method == "temperature" else 0.0)
    return _by_probability(model, scores.form, shares)


def _by_probability(model: Any, form: Form, shares: tuple[Response, Response]) -> Scores:
    """A tie goes to the first class."""
    first = shares[1].then(np.negative).at_least(-0.5, form.output_count)
    classes, rounding = tuple(model.classes_.tolist()), _precision(shares[1])
    return Scores(form, classes, either(first.opposite()), {"predict_proba": shares}, rounding=rounding)


def _is_sigmoid_of_a_line(member: Any, scores: Scores) -> bool:
    """Bins and curves do not count as a line, since box search is quicker on those than a network is."""
    form = scores.form
    is_line = isinstance(form, Network) and form.is_affine and not form.is_far_from_straight
    is_line = is_line and scores.outputs == 1
    return is_line and member.method == "sigmoid" and _calibrates(member) == "decision_function"


def _mean_of_sigmoids(model: Any, members: Sequence[Scores]) -> Scores:
    """Calibrated linear scores are the hidden units of a small network."""
    logits = []
    for member, scores in zip(model.calibrated_classifiers_, members, strict=True):
        form = scores.form
        assert isinstance(form, Network)
        (layer,), (calibrator,) = form.layers, member.calibrators
        line = Affine(
            form.terms, layer.weights[:, 0], layer.weight_error[:, 0], layer.bias[0], layer.bias_error[0]
        )
        logits.append(line.then(("multiply", -float(calibrator.a_))).then(("add", -float(calibrator.b_))))
    count = len(logits)
    unchanged = Layer(np.eye(count), np.zeros(count), np.zeros((count, count)), np.zeros(count))
    terms, hidden = compose(logits, unchanged)
    form = Network(terms, (hidden, dense_layer(np.full((count, 1), 1 / count), [0.0], ROUNDING)), "sigmoid")
    return _by_probability(model, form, both_classes(Response().then(chains.times(1), 8 * ROUNDING)))


def _rescaled_shares(member: Any, scores: Scores) -> list[Form]:
    """For three or more classes, each is calibrated against the rest, and they are scaled to add up to 1."""
    if member.method == "temperature":
        raise _no_temperature("for two classes")
    if len(member.calibrators) != len(member.classes):
        raise RecourseError("A calibrated model has not met every class. Fit it with stratified folds.")
    logs = []
    for position, calibrator in enumerate(member.calibrators):
        score = reported(scores, _calibrates(member), position)
        share = _calibrated(member, calibrator, Response().then(chains.times(1), scores.rounding))
        # If every share is 0, the library makes them equal, and so does this floor.
        logs.append(through(score, share.then(chains.clipped(1e-100, 1)).then(chains.LOG, 4 * ROUNDING)))
    logs = [loosened(log, 4 * ROUNDING) for log in logs]
    return [
        share_against(
            [summed([log, scaled(own, -np.eye(1))]) for log in logs if log is not own], 8 * ROUNDING
        )
        for own in logs
    ]


def read_calibrated(model: Any, members: Sequence[Scores], columns: Columns) -> Scores:
    classes, fitted = model.classes_.tolist(), model.calibrated_classifiers_
    if len(classes) == 2 and len(members) == 1:
        return _one_calibrator(model, members[0])
    if len(classes) == 2 and all(map(_is_sigmoid_of_a_line, fitted, members)):
        return _mean_of_sigmoids(model, members)
    shares = cache(lambda member: _rescaled_shares(fitted[member], members[member]))

    def probability(member: int, position: int) -> Form:
        if len(classes) > 2:
            return shares(member)[position]
        return through(members[member].form, _second_class(model, fitted[member], members[member]))

    # Whatever its members report, the library holds their calibrated probabilities in float64.
    rounding = ROUNDING32 if model.method == "temperature" else ROUNDING
    calibrated = [replace(member, rounding=min(member.rounding, rounding)) for member in members]
    with members_of(model):
        return mean_probability(classes, probability, calibrated, np.ones(len(members)))


WRAPPER = Wrapper(
    ("sklearn.calibration.CalibratedClassifierCV",),
    lambda model: [member.estimator for member in model.calibrated_classifiers_],
    read_calibrated,
)
