"""Signs in a fitted model that a column was float32, for data from a text file, which keeps no types."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.labels import were_float32
from mace_causal.spec.numbers import Floats

_STATISTICS = ("mean_", "center_", "scale_", "data_min_", "statistics_")


class Widths(NamedTuple):
    narrow: set[str]
    wide: set[str]
    widened: set[str]
    """Columns that a step held as float64, which one wide column among them is enough for."""


def note_fitted_type(fitted: Any, columns: Columns, usage: ColumnUsage) -> None:
    """`fitted` is something that a step learnt from these columns, and that has their type."""
    if getattr(fitted, "dtype", fitted) == np.float32:
        usage.fitted_on_float32.update(_unencoded(columns, usage))
    elif fitted is not None:
        usage.fitted_on_float64.update(c.source for c in columns if isinstance(c, Column) and c.raw)


def shown_by_refit(step: Any, columns: Columns, data: Any) -> Iterator[tuple[str, int]]:
    """The columns that give a scaler or an imputer its very statistics in only one width, with its bits."""
    from sklearn.base import clone

    for at, column in enumerate(columns):
        values = data.get(column.source) if isinstance(column, Column) and column.raw else None
        if not isinstance(column, Column) or values is None or values.dtype != np.float64:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                tables = (values.to_numpy(kind).astype(float)[:, None] for kind in (float, np.float32))
                wide, narrow = (_statistics(clone(step).fit(table), 0) for table in tables)
            fitted = _statistics(step, at)
        except (ValueError, TypeError):
            continue
        wide_gap, narrow_gap = np.abs(wide - fitted).sum(), np.abs(narrow - fitted).sum()
        near, far = sorted([wide_gap, narrow_gap])
        if near < far / 100 and far > 1e-13 * np.abs(fitted).sum():
            yield column.source, 32 if narrow_gap < wide_gap else 64


def refuse_unknown_arithmetic(model: Any, narrow: set[str], wide: set[str], usage: ColumnUsage) -> None:
    """Refuse a scaler of float32 columns if the type of another of its columns is unknown.

    A StandardScaler works in float32 beside int8 and in float64 beside int64, and keeps no sign of which.

    The last digit of a scaled value matters only to a model that compares it with a cut.
    """
    if hasattr(model, "coef_") or hasattr(model, "coefs_"):
        return
    data, settled = usage.data, set[str]()
    for step, columns in usage.summarised:
        names = [c.source for c in columns if isinstance(c, Column) and c.raw and c.source in data]
        cast = [name for name in names if name in narrow and data[name].dtype == np.float64]
        whole = [name for name in names if data[name].dtype.kind == "i" and data[name].abs().max() < 2**15]
        floats = [name for name in names if name not in narrow | wide and data[name].dtype == np.float64]
        if cast and (unknown := [name for name in floats if _is_changed_by_a_cast(data[name].dropna())]):
            raise _unknown_type(cast, "float", unknown)
        is_open = hasattr(step, "var_") and settled.isdisjoint(names) and not narrow.issuperset(whole)
        if is_open and cast and len(cast) + len(whole) == len(columns):
            raise _unknown_type(cast, "integer", whole)
        settled.update(names)


def _is_changed_by_a_cast(values: Any) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32).astype(np.float64) != values).any())


def _unknown_type(cast: Sequence[str], kind: str, unknown: Sequence[str]) -> RecourseError:
    return RecourseError(
        f"The model was fitted on {listing(cast)} as float32. How it rounds also depends on the type of "
        f"{kind} in {listing(unknown)}, which neither it nor a text file keeps. Give the data in Parquet, "
        "with the types that they had in training."
    )


def _statistics(step: Any, at: int) -> Floats:
    found = (getattr(step, name, None) for name in _STATISTICS)
    return np.array([values[at] for values in found if values is not None], dtype=np.float64)


def note_values(values: Sequence[Any], column: Any, usage: ColumnUsage) -> None:
    """`values` are some that the model met in this column."""
    if isinstance(column, Column) and column.raw and were_float32(values):
        usage.fitted_on_float32.add(column.source)


def note_edges(edges: Floats, column: Any, usage: ColumnUsage) -> None:
    """`edges` lie midway between the column's values, so those of float32 values need few bits."""
    edges = edges[np.isfinite(edges) & (np.abs(edges) > 1e-30)]
    has_tails = any(float(f"{edge:.12g}") != edge for edge in edges)
    are_short = has_tails and np.mean(np.frexp(edges)[0] * 2**36 % 1 == 0) > 0.9
    if are_short and isinstance(column, Column) and column.raw:
        usage.fitted_on_float32.add(column.source)


def note_model(model: Any, columns: Columns, usage: ColumnUsage) -> None:
    """Weights are float32 only if every column was. Histogram boosting keeps the edges of its bins."""
    weights = model.coefs_[0] if hasattr(model, "coefs_") else vars(model).get("coef_")
    if getattr(weights, "dtype", None) == np.float32:
        usage.fitted_on_float32.update(_unencoded(columns, usage))
    if hasattr(model, "_bin_mapper"):
        coded = [] if model.is_categorical_ is None else np.flatnonzero(model.is_categorical_).tolist()
        numeric = [column for at, column in enumerate(columns) if at not in coded]
        for column, edges in zip(numeric, model._bin_mapper.bin_thresholds_[len(coded) :], strict=True):
            note_edges(edges, column, usage)


def _unencoded(columns: Columns, usage: ColumnUsage) -> set[str]:
    return {column.source for column in columns if isinstance(column, Column)} - usage.encoded
