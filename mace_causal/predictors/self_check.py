"""Comparing a form with the model it was read from: the guard against a library that has changed."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from mace_causal.predictors import domain_check, own_data
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.domain import Domain
from mace_causal.predictors.forms import Form, Point
from mace_causal.predictors.native_predict import NativeModel
from mace_causal.predictors.own_steps import check_own_steps
from mace_causal.predictors.scores import Scores
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import as_label
from mace_causal.spec.numbers import Floats
from mace_causal.spec.variable import Variable

_POINTS = 48
"""Of each sort: rows, random points, points at cuts and points with gaps."""
_LARGEST = 1e30
_FAR_OUT = 1e4
"""Cuts are tried up to this many times as far from 0 as a variable's bounds."""
_UNDERFLOW = 1e-30


def _observed(variable: Variable, data: Any) -> Floats:
    """The variable in some rows of the data, with NaN where it is absent or unreadable."""
    import pandas as pd

    if data is None or list(data.columns).count(variable.name) != 1 or not len(data):
        return np.full(_POINTS, np.nan)
    column = data[variable.name].iloc[np.linspace(0, len(data) - 1, _POINTS).astype(int)]
    if variable.has_categories:
        positions = {label: position for position, label in enumerate(variable.categories)}
        return np.array([positions.get(as_label(label), np.nan) for label in column], dtype=np.float64)
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _values(variable: Variable, cuts: Floats, data: Any, rng: np.random.Generator) -> Floats:
    observed = _observed(variable, data)
    if variable.has_categories:
        values = rng.integers(len(variable.categories), size=4 * _POINTS).astype(np.float64)
    else:
        seen = np.append(observed[~np.isnan(observed)], cuts)
        low, high = (seen.min() - 1, seen.max() + 1) if len(seen) else (-3.0, 3.0)
        if variable.bounds:
            low, high = (min(max(float(end), -_LARGEST), _LARGEST) for end in variable.bounds)
            # A curve is cut where it overflows, and at several such cuts at once, so does the library's sum.
            cuts = cuts[np.abs(cuts) <= _FAR_OUT * max(abs(low), abs(high), 1.0)]
        values = rng.uniform(low, high, 4 * _POINTS)
        if len(cuts):
            at = rng.choice(cuts, _POINTS)
            past = np.floor(at) + 1 if variable.kind == "integer" else np.nextafter(at, np.inf)
            at = np.floor(at) if variable.kind == "integer" else at
            values[_POINTS : 2 * _POINTS] = np.where(rng.random(_POINTS) < 0.5, at, past)
    values[:_POINTS] = np.where(np.isnan(observed), values[:_POINTS], observed)
    return np.round(values) if variable.kind == "integer" else values


def _refusing(native: NativeModel, point: Point, names: Sequence[str]) -> set[str]:
    """Those of the variables that the library will not take as missing."""
    try:
        native.call("predict", [{**point, name: math.nan} for name in names])
    except RecourseError:
        if len(names) == 1:
            return set(names)
        return {name for name in names if _refusing(native, point, [name])}
    return set()


def sample(
    form: Form, variables: Mapping[str, Variable], data: Any, usage: ColumnUsage, native: NativeModel
) -> tuple[list[Point], frozenset[str], Domain]:
    """Seeded points that the library takes, the variables that may not be missing, and the model's domain."""
    rng = np.random.default_rng(0)
    cuts = {name: values[np.abs(values) < _LARGEST] for name, values in form.cuts().items()}
    table = {}
    for name, variable in variables.items():
        values = _values(variable, cuts.get(name, np.zeros(0)), data, rng)
        if name in usage.allowed:
            allowed = usage.allowed[name]
            values = np.where(np.isin(values, allowed), values, rng.choice(allowed, len(values)))
        table[name] = values
    ordinary = domain_check.ordinary_points(table, usage)
    first = ordinary[0]
    native.call("predict", [first])
    domain, examples = domain_check.find_domain(native, ordinary, variables, usage)
    table = {name: domain_check.moved_out(name, values, domain.excluded) for name, values in table.items()}
    refusing = _refusing(native, first, list(table))
    for name, values in table.items():
        if name not in refusing:
            values[-_POINTS:][rng.random(_POINTS) < 0.3] = np.nan
    rows = np.column_stack(list(table.values())).tolist()
    points = [*(dict(zip(table, row, strict=True)) for row in rows), *examples]
    points, unstated = check_own_steps(
        usage.own_steps, list(filter(domain.contains, points)) or [first], data
    )
    return points, frozenset(refusing | unstated), domain


def mismatch(native: NativeModel, method: str, point: Point) -> RecourseError:
    row = np.asarray(native.table([point]), dtype=object)[0].tolist()
    shown = dict(zip(native.names, row, strict=True)) if native.names else row
    return RecourseError(
        f"What was read from the {type(native.model).__name__} disagrees with its own {method} at {shown}, "
        "so no result could be trusted. If you registered a reader, it is not equivalent to the model. "
        "Otherwise the model uses an option or a library version that is not understood: please report it."
    )


def check_scores(scores: Scores, native: NativeModel, points: Sequence[Point]) -> None:
    if found := disagreement(scores, native, points, native.table(points)):
        raise mismatch(native, found[0], points[found[1]])


def check_on_data(
    scores: Scores,
    native: NativeModel,
    columns: Sequence[str],
    variables: Mapping[str, Variable],
    refusing: frozenset[str],
    usage: ColumnUsage,
    domain: Domain,
) -> None:
    """Compare on the user's own rows, which share no guess about a column with the form."""
    if usage.data is None or not usage.used <= set(usage.data.columns):
        return
    rows = own_data.chosen_rows(usage.data, variables)
    values = np.column_stack([own_data.values_in(rows, variable, usage) for variable in variables.values()])
    may_be_missing = np.array([name not in refusing for name in variables])
    usable = ((np.abs(values) < _LARGEST) | (np.isnan(values) & may_be_missing)).all(axis=1)
    for row in np.flatnonzero(usable):
        usable[row] = domain.contains(dict(zip(variables, values[row].tolist(), strict=True)))
    if not usable.any():
        return
    points = [dict(zip(variables, row, strict=True)) for row in values[usable].tolist()]
    check_own_steps(usage.own_steps, points, usage.data)
    table = own_data.as_they_stand(rows[usable], columns, usage, native.names is not None)
    try:
        found = disagreement(scores, native, points, table)
    except RecourseError:  # The model cannot take these types, so they are not the ones that it is used on.
        return
    if found:
        row = rows[usable].iloc[[found[1]]]
        cells = ", ".join(
            f"{n} = {row[n].tolist()[0]!r} ({row[n].dtype})" for n in columns if n in usage.used
        )
        raise RecourseError(
            f"On row {row.index[0]} of the data, as it stands, the {type(native.model).__name__}'s own "
            f"{found[0]} disagrees with what was read from it, so no result could be trusted. The row has "
            f"{cells}. Give each column the type, and the kind of missing value, that it had in training."
        )


def disagreement(
    scores: Scores, native: NativeModel, points: Sequence[Point], table: Any
) -> tuple[str, int] | None:
    """The first method and point at which the library's answer on `table` is not the form's.

    This compares every number that the library reports, which says far more than labels do.
    """
    outputs, errors = np.array([scores.form.outputs(point) for point in points]).transpose(1, 0, 2)
    errors = np.minimum(errors, _LARGEST)
    bands = {
        method: np.array(
            [r.band(*((outputs + side * errors)[:, r.output] for side in (-1, 1))) for r in each]
        )
        for method, each in scores.responses.items()
    }
    if scores.softmax:
        from scipy.special import softmax

        scale, noise = scores.softmax
        shares = softmax(scale * outputs, axis=1).T
        error = 2 * scale * errors.max(axis=1) + noise
        bands["predict_proba"] = np.stack([shares - error, shares + error], axis=1)
    for method, band in bands.items():
        if not hasattr(native.model, method):
            continue
        reported = native.call_on(method, copy(table)).astype(np.float64).reshape(len(points), -1).T
        # Two classes share one decision function, which is the second's.
        low, high = band[-len(reported) :].transpose(1, 0, 2)
        wrong = ~((low - _UNDERFLOW <= reported) & (reported <= high + _UNDERFLOW)).all(axis=0)
        if wrong.any():
            return method, int(wrong.argmax())
    return None
