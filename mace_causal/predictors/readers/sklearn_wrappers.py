"""Readers for the wrappers around one model: a pipeline, and a moved cut-off."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mace_causal.predictors.columns import Columns
from mace_causal.predictors.readers.kinds import Wrapper, named
from mace_causal.predictors.scores import Response, Scores, either
from mace_causal.spec.errors import RecourseError


def two_responses(wrapper: Any, scores: Scores, method: str) -> tuple[Response, ...]:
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
    responses = two_responses(model, scores, method)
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
)
