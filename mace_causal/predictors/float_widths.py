"""Columns of float32 or float16: the arithmetic that a step does on them, and signs of them in a model."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.affine import Operation
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, in_width, is_narrow, run
from mace_causal.spec.labels import were_float32

_PROBES = 64


def common_type(columns: Columns) -> np.dtype[Any]:
    """The type of float in one array that holds all these columns."""
    kind = np.result_type(*(column.dtype for column in columns))
    return kind if is_narrow(kind) else np.dtype(np.float64)


def converted(columns: Columns, kind: np.dtype[Any], usage: ColumnUsage) -> Columns:
    """The columns as a step holds them in one array."""
    if is_narrow(kind):
        usage.narrowed.update({column.source: kind for column in columns if isinstance(column, Column)})
    return [replace(column, dtype=kind) for column in columns]


def scaled(
    step: Any, columns: Columns, operations: Sequence[Sequence[Operation]], usage: ColumnUsage
) -> Columns:
    """Each column after its operations, rounded as this scaler rounds them."""
    kind, casts_numbers = np.dtype(np.float64), False
    if is_narrow(common_type(columns)):
        kind, casts_numbers = _arithmetic(step, columns, operations)
    return [
        column.then(*own, casts_numbers=casts_numbers)
        for column, own in zip(converted(columns, kind, usage), operations, strict=True)
    ]


def _arithmetic(
    step: Any, columns: Columns, operations: Sequence[Sequence[Operation]]
) -> tuple[np.dtype[Any], bool]:
    """The type that a scaler works in, and whether it casts its own numbers to that. Versions differ."""
    import pandas as pd
    from scipy.sparse import csr_matrix

    draws = np.random.default_rng(0).uniform(0, 1, (_PROBES, 1)) * np.logspace(-2, 2, _PROBES)[:, None]
    names = getattr(step, "feature_names_in_", None)
    frame = pd.DataFrame({at: draws[:, 0].astype(column.dtype) for at, column in enumerate(columns)})
    table: Any = frame.to_numpy(common_type(columns)) if names is None else frame.set_axis(names, axis=1)
    with warnings.catch_warnings(action="ignore"):
        answer = step.transform(csr_matrix(table) if columns[0].sparse else table)
    answer = answer.toarray() if hasattr(answer, "toarray") else np.asarray(answer)
    casts_numbers = all(
        np.array_equal(run(in_width(own, answer.dtype), frame[at].to_numpy(float)), answer[:, at], True)
        for at, own in enumerate(operations)
    )
    return answer.dtype, casts_numbers


def note_fitted_type(fitted: Any, columns: Columns, usage: ColumnUsage) -> None:
    """`fitted` is something that a step learnt from these columns, and that has their type."""
    if getattr(fitted, "dtype", fitted) == np.float32:
        usage.fitted_on_float32.update(_unencoded(columns, usage))


def note_means(step: Any, columns: Columns, usage: ColumnUsage) -> None:
    """A StandardScaler's means are float64, but on its own training data they tell the two widths apart."""
    if usage.data is None or step.mean_ is None or np.max(step.n_samples_seen_) != len(usage.data):
        return
    for column, mean in zip(columns, step.mean_, strict=True):
        values = usage.data.get(column.source) if isinstance(column, Column) and column.raw else None
        if isinstance(column, Column) and values is not None and values.dtype == np.float64:
            with np.errstate(over="ignore", invalid="ignore"):
                wide, narrow = (values.astype(kind).astype(float).mean() for kind in (float, np.float32))
            if abs(narrow - mean) < abs(wide - mean) / 1000 and abs(wide - mean) > 1e-13 * abs(mean):
                usage.fitted_on_float32.add(column.source)


def note_values(values: Sequence[Any], column: Any, usage: ColumnUsage) -> None:
    """`values` are some that the model met in this column."""
    if isinstance(column, Column) and column.raw and were_float32(values):
        usage.fitted_on_float32.add(column.source)


def note_model(model: Any, usage: ColumnUsage) -> None:
    """Weights are float32 only if every column was, and a histogram's edges lie midway between values."""
    weights = model.coefs_[0] if hasattr(model, "coefs_") else vars(model).get("coef_")
    if getattr(weights, "dtype", None) == np.float32:
        usage.fitted_on_float32.update(_unencoded(usage.model_columns, usage))
    if hasattr(model, "_bin_mapper"):
        coded = [] if model.is_categorical_ is None else np.flatnonzero(model.is_categorical_).tolist()
        numeric = [column for at, column in enumerate(usage.model_columns) if at not in coded]
        for column, edges in zip(numeric, model._bin_mapper.bin_thresholds_[len(coded) :], strict=True):
            short = (np.frexp(edges[np.isfinite(edges)])[0] * 2**36 % 1 == 0).mean() if len(edges) else 0
            has_tails = any(float(f"{edge:.12g}") != edge for edge in edges)
            if isinstance(column, Column) and column.raw and short > 0.9 and has_tails:
                usage.fitted_on_float32.add(column.source)


def _unencoded(columns: Columns, usage: ColumnUsage) -> set[str]:
    return {column.source for column in columns if isinstance(column, Column)} - usage.encoded
