"""Folding a target into a model's scores, so that acceptance is a matter of margins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from mace_causal.predictors.forms import ROUNDING, Decision, Form, Trees
from mace_causal.predictors.scores import Margins, Scores, beats
from mace_causal.spec.errors import RecourseError, listing, unknown
from mace_causal.spec.goals import Target


def _spelling(label: Any) -> str | float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return {"true": 1.0, "false": 0.0}.get(str(label).lower(), str(label))


def class_position(classes: Sequence[Any] | None, target: Target) -> int | None:
    """Where the target's class is among the model's, or None for a regressor."""
    if classes is None:
        if not target.is_interval:
            raise RecourseError(
                "The model is a regressor, so the target must be an interval, such as Target(low=50000)."
            )
        return None
    if target.is_interval:
        raise RecourseError(
            f"The model is a classifier, so the target must be a class, not an interval: {listing(classes)}."
        )
    if len(classes) < 2:
        raise RecourseError(f"The model knows only the class {listing(classes)}. Fit it on two or more.")
    if target.label is None:
        if len(classes) > 2:
            raise RecourseError(f"The model has {len(classes)} classes. Name the target: {listing(classes)}.")
        return 1
    if target.label in classes:
        return classes.index(target.label)
    alike = [index for index, label in enumerate(classes) if _spelling(label) == _spelling(target.label)]
    if len(alike) != 1:
        raise unknown("target class", target.label, classes)
    return alike[0]


def _margins(scores: Scores, target: Target, position: int | None) -> Margins:
    if position is None:
        (value,) = scores.responses["predict"]
        sides = [] if target.low is None else [value.at_least(target.low, 1)]
        if target.high is not None:
            sides.append(value.then(np.negative).at_least(-target.high, 1))
        return reduce(Margins.also, sides)
    p = target.probability
    if p is None:
        assert scores.predicts is not None
        return scores.predicts(position)
    if "predict_proba" in scores.responses:
        return scores.responses["predict_proba"][position].at_least(p, scores.outputs)
    if scores.softmax is None:
        raise RecourseError(
            "This model has no probabilities that can be read exactly: it has no predict_proba, it "
            "rescales one-against-the-rest scores, or it is an SVC, which works them out only roughly. Give "
            "the target a class only, or wrap a model of two classes in a CalibratedClassifierCV."
        )
    if p == 1:
        raise RecourseError(
            "The model reaches a probability of 1 only by rounding. Choose one such as 0.999."
        )
    scale, noise = scores.softmax
    slack = noise * (1 - math.log(p)) / (1 - p)
    margins = beats(scores.outputs, slack, position)
    offset = margins.offset + math.log((1 - p) / p)
    return Margins(scale * margins.mix, offset, margins.slack, (False,) * len(offset), 2 * slack)


def decision(scores: Scores, target: Target, position: int | None) -> Decision:
    margins = _margins(scores, target, position)
    form = scores.form.combined(margins.mix, margins.offset, margins.slack)
    if margins.odds_error is None:
        return Decision(form, margins.strict)
    return Decision(form, margins.strict, 1.0, margins.odds_error)


def prediction(scores: Scores) -> Form:
    """The form whose one output is a regressor's prediction."""
    form, divisor = scores.form, scores.divisor
    if scores.classes is not None:
        raise RecourseError("An equation needs a regressor, but this model is a classifier.")
    if divisor is None:
        raise RecourseError(
            "This regressor predicts the exponential of its score, so it cannot be an equation. "
            "Fit it with a squared or absolute error."
        )
    if divisor == 1:
        return form
    assert isinstance(form, Trees), "Only a forest averages."
    values = form.values / divisor
    errors = form.errors / divisor + (divisor + 2) * ROUNDING * np.abs(values)
    return replace(form, values=values, errors=errors)
