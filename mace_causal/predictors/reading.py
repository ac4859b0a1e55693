"""Reading a fitted model, preprocessing included, into a neutral form that is checked against it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from mace_causal.predictors import float32_signs, other_widths, self_check, targets
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Column, is_narrow, raw_column
from mace_causal.predictors.conditions import Predictor
from mace_causal.predictors.domain import Domain
from mace_causal.predictors.forms import ROUNDING, Form, Point
from mace_causal.predictors.native_predict import Decoder, NativeModel, decoder, private_copy
from mace_causal.predictors.polars_data import PolarsData
from mace_causal.predictors.readers import registry
from mace_causal.predictors.readers.sklearn_isolation import INLIER
from mace_causal.predictors.readers.sklearn_pipelines import (
    Stage,
    final_type,
    in_points,
    take_apart,
    with_working_methods,
)
from mace_causal.predictors.readers.versions import library_errors
from mace_causal.predictors.scores import Scores
from mace_causal.predictors.to_expression import output_expressions
from mace_causal.spec.errors import RecourseError, listing, suggestion
from mace_causal.spec.expressions.tree import Expr
from mace_causal.spec.feature import Feature
from mace_causal.spec.goals import Measure, Target
from mace_causal.spec.labels import originals_among
from mace_causal.spec.numbers import show
from mace_causal.spec.variable import Variable

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class ModelInputs:
    names: tuple[str, ...] | None
    """All the raw columns, in order. None if the model was fitted on an array."""
    count: int
    ignored: frozenset[str]
    """The columns that the pipeline drops unread."""
    categories: dict[str, tuple[Any, ...]]
    """What the fitted encoders and native categorical features know, by raw column."""
    hashed: frozenset[str] = frozenset()
    """The categorical columns of which the model can only say whether it knows a given label."""
    closed: frozenset[str] = frozenset()
    """The categorical columns in which it is sure to take no new category."""
    codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The model's own special codes, by raw column."""


def register_reader(kind: type, reader: Callable[[Any], Any]) -> None:
    """Make a type of estimator or transformer readable.

    `reader` takes a fitted instance of exactly that type and returns a fitted, supported estimator or
    transformer that computes the same. Plans are still replayed through the instance itself.
    """
    if not isinstance(kind, type) or not callable(reader):
        raise RecourseError("register_reader takes a class, then a function of a fitted instance of it.")
    registry.REGISTERED[kind] = reader


def _inputs(stage: Stage) -> tuple[tuple[str, ...] | None, int]:
    names, count = stage.inputs()
    if count is None:
        raise RecourseError(
            f"The {type(stage.given).__name__} does not say how many columns it takes. Fit it, or set "
            "its n_features_in_."
        )
    return None if names is None else tuple(map(str, names)), int(count)


def _survey(stage: Stage, columns: Sequence[str], usage: ColumnUsage) -> ColumnUsage:
    stage.survey([raw_column(name, Variable(name, "categorical"), np.nan) for name in columns], usage)
    return usage


@library_errors()
def match_names(model: Any, available: Iterable[object]) -> tuple[str, ...] | None:
    """The model's columns as they are spelled among those available, since a library may respell them."""
    stage = take_apart(model)
    names, _ = _inputs(stage)
    if names is None:
        return None
    known = [name for name in available if isinstance(name, str)]
    spelled = {stage.family.spelling(name): name for name in known}
    return tuple(name if name in known else spelled.get(name, name) for name in names)


@library_errors()
def inspect_model(
    model: Any,
    columns: Sequence[str] | None = None,
    data: "DataFrame | None" = None,
    features: Mapping[str, Feature] = MappingProxyType({}),
) -> ModelInputs:
    """What the model takes. Give `columns` to name them: those of an array, or from `match_names`.

    `data` and `features` settle what a model does not record, such as which column had which categories.
    """
    stage = take_apart(model)
    names, count = _inputs(stage)
    if columns is not None:
        names = _counted(columns, count)
    usage = _survey(stage, names or [str(index) for index in range(count)], ColumnUsage(data, features))
    if names is None:
        return ModelInputs(None, count, frozenset(), {})
    ignored, hashed, closed = frozenset(names) - usage.used, frozenset(usage.hashed), frozenset(usage.closed)
    return ModelInputs(names, count, ignored, usage.categories, hashed, closed, usage.codes)


@library_errors()
def widths_in_training(model: Any, columns: Sequence[str], data: "DataFrame") -> float32_signs.Widths:
    """The columns' widths in training, as far as the model and these data show."""
    stage = take_apart(model)
    usage = _survey(stage, columns, ColumnUsage(data))
    for member, given in usage.models:
        float32_signs.note_model(member, given, usage)
    shown = [
        pair for step, given in usage.summarised for pair in float32_signs.shown_by_refit(step, given, data)
    ]
    narrow = usage.fitted_on_float32 | {name for name, bits in shown if bits == 32}
    wide = {name for name, bits in shown if bits == 64}
    for member, _ in usage.models:
        float32_signs.refuse_unknown_arithmetic(member, narrow, wide, usage)
    return float32_signs.Widths(narrow, wide, usage.fitted_on_float64)


def places_are_recorded(model: Any) -> bool:
    """Whether the model itself says which column each of its lists of categories belongs to."""
    boosters = (getattr(member, "booster_", member) for member in take_apart(model).models())
    return not any(getattr(booster, "pandas_categorical", None) for booster in boosters)


def _counted(columns: Sequence[str], count: int) -> tuple[str, ...]:
    if len(columns) != count:
        raise RecourseError(f"The model takes {count} columns, but got {len(columns)}: {listing(columns)}.")
    return tuple(columns)


@dataclass(frozen=True)
class Reading:
    stage: Stage
    scores: Scores
    native: NativeModel
    features: tuple[str, ...]
    points: list[Point]
    refuses_missing: frozenset[str]
    has_narrow_floats: bool
    in_float64: Scores | None
    """If some columns are narrower, and that moves a cut: the scores on float64 columns."""
    unknown_width: other_widths.UnknownWidth
    domain: Domain


def _raw_column(name: str, variable: Variable | None, given: Any, survey: ColumnUsage) -> Column:
    """`given` is the column's type in the user's data, if there is any."""
    kind = getattr(given, "numpy_dtype", given)
    is_number = isinstance(kind, np.dtype) and kind.kind in "biuf"
    labels = (*survey.declared.get(name, ()), *survey.categories.get(name, ()))
    return raw_column(
        name,
        variable or Variable(name, "real"),
        None if name in survey.none_gaps else np.nan,
        kind if is_number else WIDE,
        {**(variable.originals if variable else {}), **originals_among(labels)},
    )


@library_errors()
def require_isolation_forest(model: Any) -> None:
    from sklearn.ensemble import IsolationForest

    if (kind := final_type(model)) is not IsolationForest:
        advice = " A condition given as text belongs under rules." if kind is str else ""
        raise RecourseError(
            "It must be a fitted scikit-learn IsolationForest, alone or at the end of a pipeline, not "
            f"{'a class' if isinstance(model, type) else kind.__name__}.{advice}"
        )


@library_errors()
def read_checked(model: Any, columns: Sequence[str], variables: Mapping[str, Variable], data: Any) -> Reading:
    """For a classifier or a regressor."""
    if any(stage.name == registry.ISOLATION_FOREST for stage in take_apart(model).descent()):
        raise RecourseError(
            "An IsolationForest finds outliers, and is no classifier or regressor. To keep plans among its "
            "inliers, give it as plausibility, beside the model that decides."
        )
    return _read_checked(model, columns, variables, data)


@library_errors()
def _read_checked(
    model: Any, columns: Sequence[str], variables: Mapping[str, Variable], data: Any
) -> Reading:
    stage = take_apart(model)
    names, count = _inputs(stage)
    columns = _counted(columns, count)
    dtypes = {} if data is None else dict(data.dtypes)
    survey = _survey(stage, columns, ColumnUsage(data, variables))
    owners = {**variables, **{name: v for v in variables.values() for name in v.dummies if name is not None}}
    for name in columns:
        if name in survey.used and name not in owners:
            raise RecourseError(f"The model reads {name!r}, which is no feature. {suggestion(name, owners)}")
    read = {name: owners[name] for name in columns if name in survey.used}

    usage, polars = ColumnUsage(data, variables), PolarsData.of(model, names, data)
    raw = [polars.column(_raw_column(name, read.get(name), dtypes.get(name), survey)) for name in columns]
    scores = stage.read(raw, usage)
    decoders = tuple(
        polars.decoder(decoder(column, dtypes.get(name), usage)) if name in read else Decoder(None)
        for name, column in zip(columns, raw, strict=True)
    )
    adapt = stage.kind.adapt
    kept = private_copy(model)
    judge = adapt(kept) if adapt and model is stage.model else with_working_methods(kept)
    native = NativeModel(judge, decoders, names)
    features = {variable.name: variable for variable in read.values()}
    points, refusing, domain = self_check.sample(scores.form, features, data, usage, native)
    self_check.check_scores(scores, native, points)
    self_check.check_on_data(scores, native, columns, features, refusing, polars.usage(usage), domain)
    polars.check(scores, native, points)
    narrow = bool(polars.widened) or any(is_narrow(column.dtype) for column in raw if column.source in read)

    def read_again(others: Sequence[Column]) -> Scores:
        return stage.read(others, ColumnUsage(data, variables))

    wide = other_widths.in_float64(read_again, raw, scores.form)
    unknown = other_widths.in_float32(read_again, raw, scores.form, usage)
    return Reading(stage, scores, native, tuple(features), points, refusing, narrow, wide, unknown, domain)


def _nesting(stage: Stage) -> list[str]:
    """The types from the inside out. An ensemble's members stand side by side."""
    if not stage.inside and stage.family.title and stage.given is stage.model:
        return [stage.family.title(stage.model)]
    members = list(dict.fromkeys(tuple(_nesting(member)) for member in stage.inside))
    inner = members[0] if len(members) == 1 else [" and ".join(dict.fromkeys(names[0] for names in members))]
    return list(dict.fromkeys(filter(None, [*inner, type(stage.model).__name__, type(stage.given).__name__])))


def _summary(reading: Reading, target: Target, by_points: bool) -> str:
    text = " in a ".join(_nesting(reading.stage))
    if size := reading.scores.form.describe():
        text += f", {size}"
    if target.is_interval:
        ends = (("at least", target.low), ("at most", target.high))
        span = " and ".join(f"{word} {show(end)}" for word, end in ends if end is not None)
        goal = f"gives {span} points" if by_points else f"predicts {span}"
    elif target.probability is None:
        goal = f"predicts {target.label!r}"
    else:
        goal = f"gives {target.label!r} a probability of at least {show(target.probability)}"
    return f"{text}; accepted when it {goal}"


def read_predictor(
    model: Any,
    columns: Sequence[str],
    variables: Mapping[str, Variable],
    target: Target,
    data: "DataFrame | None" = None,
) -> Predictor:
    """`columns` are the model's raw inputs in order: each a variable, one of its dummies, or ignored."""
    with library_errors():
        points = in_points(model) if target.is_interval else None
    if points is not None:
        return _predictor(read_checked(points, columns, variables, data), target, by_points=True)
    return _predictor(read_checked(model, columns, variables, data), target)


def read_inliers(
    forest: Any, columns: Sequence[str], variables: Mapping[str, Variable], data: "DataFrame | None" = None
) -> Predictor:
    """The condition that an isolation forest calls a point an inlier."""
    require_isolation_forest(forest)
    return _predictor(_read_checked(forest, columns, variables, data), Target(INLIER))


def _predictor(reading: Reading, target: Target, by_points: bool = False) -> Predictor:
    classes, native = reading.scores.classes, reading.native
    position = targets.class_position(classes, target)
    if classes is not None and position is not None:
        target = Target(classes[position], target.probability)
    if target.probability is not None and not hasattr(native.model, "predict_proba"):
        raise RecourseError(
            f"This {type(reading.stage.given).__name__} has no predict_proba. Give the target a class only, "
            "or wrap the model in a CalibratedClassifierCV."
        )
    decision = targets.decision(reading.scores, target, position)
    summary = _summary(reading, target, by_points)
    wide = targets.decision(reading.in_float64, target, position) if reading.in_float64 else None
    unknown = reading.unknown_width
    in_float32 = reading.has_narrow_floats or reading.scores.rounding > ROUNDING
    is_coarse = in_float32 and not decision.form.tree_nodes
    predictor = Predictor(
        decision,
        reading.features,
        reading.refuses_missing,
        native,
        target,
        position,
        summary,
        wide,
        is_coarse,
        tuple(targets.decision(scores, target, position) for scores in unknown.scores),
        unknown.columns,
        unknown.warnings,
        "score" if by_points else _measure(reading, position),
        domain=reading.domain,
    )
    for point, accepted in zip(reading.points, predictor.accepts(reading.points), strict=True):
        if decision.verdict(point) not in (None, accepted):
            raise self_check.mismatch(native, "decision", point)
    return predictor


def _measure(reading: Reading, position: int | None) -> Measure | None:
    """The most telling figure that the model gives."""
    if position is None:
        return "value"
    if hasattr(reading.native.model, "predict_proba"):
        return "probability"
    return "score" if hasattr(reading.native.model, "decision_function") else None


def read_regressor(
    model: Any, columns: Sequence[str], variables: Mapping[str, Variable], data: "DataFrame | None" = None
) -> Form:
    """The form whose one output is the regressor's prediction."""
    return targets.prediction(read_checked(model, columns, variables, data).scores)


def read_equation(
    model: Any, columns: Sequence[str], variables: Mapping[str, Variable], data: "DataFrame | None" = None
) -> Expr:
    """The regressor's prediction, which has no value outside its domain."""
    reading = read_checked(model, columns, variables, data)
    return reading.domain.confining(output_expressions(targets.prediction(reading.scores))[0])
