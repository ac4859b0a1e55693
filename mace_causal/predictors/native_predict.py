"""Calling the user's own model on points. Nothing here looks at a form."""

import pickle
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Column, is_narrow
from mace_causal.predictors.forms import Point
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.goals import Measure
from mace_causal.spec.numbers import Floats


class PointTable(Sequence[Point]):
    """Many points, held by column. A value that is no array is that of every point."""

    def __init__(self, state: Mapping[str, Any], count: int) -> None:
        self.columns = {name: np.broadcast_to(np.asarray(v, dtype=float), count) for name, v in state.items()}
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        return {name: float(column[at]) for name, column in self.columns.items()}


@dataclass(frozen=True, eq=False)
class Decoder:
    """Writes one raw column from the values of its variable."""

    feature: str | None
    """None for a column that the model drops."""
    labels: Cells | None = None
    """By position, and last the missing value."""
    dtype: Any = np.float64
    width: Any = None
    """The narrow float that the user's own column is, if it is one."""

    def column(self, points: Sequence[Point]) -> Any:
        if self.feature is None:
            return np.zeros(len(points))
        name = self.feature
        cells = points.columns[name] if isinstance(points, PointTable) else [point[name] for point in points]
        values: Any = np.array(cells, dtype=np.float64)
        missing = np.isnan(values)
        if self.labels is not None:
            values = self.labels[np.where(missing, -1, values).astype(np.intp)]
        elif self.width is not None:
            values = values.astype(self.width).astype(np.float64)
        if hasattr(self.dtype, "categories"):
            import pandas as pd

            codes = {label: code for code, label in enumerate(self.dtype.categories)}
            return pd.Categorical.from_codes([codes.get(value, -1) for value in values], dtype=self.dtype)
        return values.astype(np.float64 if self.dtype is bool and missing.any() else self.dtype)


def decoder(column: Column, given: Any, usage: ColumnUsage) -> Decoder:
    """For a raw column. `given` is its type in the user's data, if there is any."""
    import pandas as pd

    source, variable = column.source, column.variable
    labels = column.levels if variable.has_categories else None
    is_boolean = labels is not None and given is not None and given == np.dtype(bool)
    chosen: Any = np.float64
    if source in usage.native:
        same = usage.declared.get(source) == usage.native[source]
        chosen = given if same else pd.CategoricalDtype(list(usage.native[source]))
    elif is_boolean and source not in usage.narrowed and source not in usage.objects:
        chosen = bool
    elif source in usage.objects or (labels is not None and any(isinstance(v, str) for v in labels)):
        chosen = object
    elif is_narrow(column.dtype) or source in usage.narrowed:
        chosen = column.dtype if is_narrow(column.dtype) else usage.narrowed[source]
    return Decoder(variable.name, labels, chosen, column.dtype if is_narrow(column.dtype) else None)


def private_copy(model: Any) -> Any:
    """The model as it is now, whatever is done to the user's own object later."""
    # Not by deepcopy, with which a LightGBM booster forgets its best iteration.
    try:
        return pickle.loads(pickle.dumps(model))
    except Exception:  # A user's own class may not pickle. A later change then shows as a contradiction.
        return model


@dataclass(frozen=True, eq=False)
class NativeModel:
    model: Any
    decoders: tuple[Decoder, ...]
    names: tuple[str, ...] | None
    """None if the model takes an array."""

    def table(self, points: Sequence[Point]) -> Any:
        import pandas as pd

        columns = [decoder.column(points) for decoder in self.decoders]
        if all(column.dtype == np.float64 for column in columns):
            array = np.column_stack(columns)
            return array if self.names is None else pd.DataFrame(array, columns=self.names, copy=False)
        if self.names is None and all(isinstance(column, np.ndarray) for column in columns):
            return np.column_stack(columns)
        # Left to itself pandas would take objects for text, and None for NaN.
        typed = [pd.Series(c, dtype=object, copy=False) if c.dtype == object else c for c in columns]
        return pd.DataFrame(dict(zip(self.names or range(len(typed)), typed, strict=True)), copy=False)

    def call(self, method: str, points: Sequence[Point]) -> Cells:
        return self.call_on(method, self.table(points))

    def call_on(self, method: str, table: Any) -> Cells:
        from joblib import parallel_config

        try:
            # Threads would add up a forest's votes in a different order each time.
            with parallel_config(backend="sequential"), warnings.catch_warnings(action="ignore"):
                return np.asarray(getattr(self.model, method)(table))
        except Exception as error:
            # CatBoost has one error of its own for every bad input.
            if not isinstance(error, ValueError | TypeError) and type(error).__name__ != "CatBoostError":
                raise
            reason = str(error).strip().partition("\n")[0]
            raise RecourseError(f"The model's own {method} fails on these values: {reason}") from error

    def figures(self, measure: Measure, position: int | None, points: Sequence[Point]) -> Floats:
        """One for each point. A probability or a score is that of the class in this position."""
        if position is None:
            return self.numbers("predict", points)[:, 0]
        if measure == "probability":
            return self.numbers("predict_proba", points)[:, position]
        scores = self.numbers("decision_function", points)
        if scores.shape[1] == 1:  # Two classes share one score, which is the second's.
            return scores[:, 0] * (1 if position else -1)
        return scores[:, position]

    def numbers(self, method: str, points: Sequence[Point]) -> Floats:
        """Points by outputs."""
        return self.call(method, points).astype(np.float64).reshape(len(points), -1)
