"""Running a user's own step by itself, to compare it with the columns that were read for it."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mace_causal.predictors.columns import WIDE, Cells, Column, Columns, Mixture, is_gap, is_narrow
from mace_causal.predictors.forms import ROUNDING, Point
from mace_causal.predictors.statements import name_of
from mace_causal.predictors.terms import Derived, features_of, value_of
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bools, Floats, show

_TINY = 1e-30


def features_in(column: Column | Mixture) -> tuple[str, ...]:
    if isinstance(column, Column):
        return (column.variable.name,)
    terms = (*column.sum.terms, *map(Derived, (column.gap, *column.infinite)))
    return tuple(dict.fromkeys(name for term in terms for name in features_of(term)))


def held(column: Column | Mixture, points: Sequence[Point]) -> tuple[Cells, Floats]:
    """The column at these points, and how far the library may be from that."""
    if isinstance(column, Column):
        x = np.array([point[column.variable.name] for point in points])
        if column.variable.has_categories:
            return column.levels[np.where(np.isnan(x), -1, x).astype(int)], np.zeros(len(x))
        return np.where(np.isnan(x), column.levels[-1], column.at(x)), np.zeros(len(x))
    network = column.affine().network()
    values, errors = np.array([network.outputs(point) for point in points])[:, :, 0].T
    for condition, level in zip((*column.infinite, column.gap), (-np.inf, np.inf, np.nan), strict=True):
        values[[bool(value_of(Derived(condition), point)) for point in points]] = level
    return values, errors


def agrees(column: Column | Mixture, points: Sequence[Point], given: Cells, rounding: float = 0.0) -> Bools:
    """Where the step's own output is the column's, to within its error and this share of its size."""
    values, errors = held(column, points)
    try:
        ours, theirs = values.astype(np.float64), given.astype(np.float64)
    except (TypeError, ValueError):
        return np.array([a == b or (is_gap(a) and is_gap(b)) for a, b in zip(values, given, strict=True)])
    with np.errstate(invalid="ignore"):
        is_near = np.isfinite(ours) & (np.abs(ours - theirs) <= errors + rounding * np.abs(ours))
    return np.asarray(is_near | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs)))


@dataclass(frozen=True)
class OwnStep:
    step: Any
    inputs: Mapping[str, Column | Mixture]

    def run(self, cells: Sequence[Cells]) -> Any:
        """Its output as a DataFrame. The columns have numbers for names if it returns an array."""
        import pandas as pd

        frame = pd.DataFrame(
            {n: pd.Series(c, dtype=c.dtype) for n, c in zip(self.inputs, cells, strict=True)}
        )
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                output = self.step.transform(
                    frame if hasattr(self.step, "feature_names_in_") else frame.to_numpy()
                )
            return pd.DataFrame(output.toarray() if hasattr(output, "toarray") else output)
        except Exception as error:  # A user's own code can fail in any way.
            raise RecourseError(
                f"{name_of(self.step)} fails on a table with the columns {', '.join(self.inputs)}: "
                f"{type(error).__name__}: {error}. It must work on each row by itself, and take floats."
            ) from error

    def at(self, points: Sequence[Point]) -> Any:
        return self.run([_typed(held(column, points)[0], column.dtype) for column in self.inputs.values()])


def _typed(values: Cells, kind: np.dtype[Any]) -> Cells:
    if values.dtype == object and any(isinstance(value, str) for value in values):
        return values
    numbers = values.astype(np.float64)
    is_bool = kind.kind == "b" and not np.isnan(numbers).any()
    with np.errstate(over="ignore"):
        return numbers.astype(kind if is_bool or is_narrow(kind) else WIDE)


@dataclass(frozen=True)
class StatedStep:
    """A user's own step, and the columns that its statement says it gives."""

    own: OwnStep
    outputs: Columns
    labels: Sequence[str]
    texts: Sequence[str | None]
    """None for a column that is taken to pass through."""

    def mismatches(self, points: Sequence[Point]) -> Iterator[tuple[set[str], RecourseError]]:
        """For each point at which a column differs: which of its variables are missing, and the error."""
        complete = [_AnyPoint(point) for point in points]
        table = self.own.at(complete)
        if table.shape != (len(points), len(self.outputs)):
            raise RecourseError(
                f"{name_of(self.own.step)} must return the same columns for any rows, and every row."
            )
        for index, column in enumerate(self.outputs):
            if not points[0].keys() >= set(features_in(column)):
                continue  # The model drops it.
            given = table.iloc[:, index].to_numpy()
            share = 4 * float(np.finfo(column.dtype).eps if is_narrow(column.dtype) else ROUNDING)
            for at in np.flatnonzero(~agrees(column, complete, given, share)).tolist():
                gaps = {name for name in features_in(column) if math.isnan(points[at][name])}
                yield gaps, self._error(index, complete[at], given[at])

    def _error(self, index: int, point: Point, given: Any) -> RecourseError:
        name, label, text = name_of(self.own.step), self.labels[index], self.texts[index]
        inputs = {key: held(column, [point])[0][0] for key, column in self.own.inputs.items()}
        where = ", ".join(f"{key} = {_shown(value)}" for key, value in inputs.items())
        if text is None:
            return RecourseError(
                f"{name} changes {label!r}, which its statement leaves out: it gives {_shown(given)} at "
                f"{where}. State that column too."
            )
        ours = held(self.outputs[index], [point])[0][0]
        return RecourseError(
            f"{name} does not compute {label!r} as stated: it gives {_shown(given)}, and {text!r} gives "
            f"{_shown(ours)}, at {where}. Correct the statement. If the function fills in gaps, leave that "
            "to a SimpleImputer before it."
        )


class _AnyPoint(dict[str, float]):
    """A point that also has the columns which the model drops."""

    def __missing__(self, name: str) -> float:
        return 0.0


def _shown(value: Any) -> str:
    return "NaN" if is_gap(value) else show(value.item() if isinstance(value, np.generic) else value)


def check_own_steps(
    steps: Sequence[StatedStep], points: Sequence[Point], data: Any
) -> tuple[list[Point], set[str]]:
    """Compare each stated step with its statement. This gives the points that are left, and some variables.

    Those may not be missing: the step deals with such a gap in its own way, and the data have none.
    """
    refusing: set[str] = set()
    if steps:  # The float next to 0 underflows in a product or a ratio, which no statement follows.
        points = [point for point in points if not any(0 < abs(x) < _TINY for x in point.values())]
    for step in steps:
        for gaps, error in step.mismatches(points):
            if not gaps or (data is not None and data.filter(sorted(gaps)).isna().any().all()):
                raise error
            refusing |= {
                name for name in gaps if data is None or name not in data or data[name].notna().all()
            }
    return [point for point in points if not any(np.isnan(point[name]) for name in refusing)], refusing
