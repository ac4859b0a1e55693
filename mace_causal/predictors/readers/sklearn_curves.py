"""Readers for the transformers that bend one column at a time: NumPy's functions, powers and quantiles."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np

from mace_causal.predictors import chains, float32_signs, float_widths, mixtures
from mace_causal.predictors.affine import Operation
from mace_causal.predictors.chains import Step
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Column, Columns, Mixture, is_narrow
from mace_causal.predictors.float_search import before, last_true
from mace_causal.predictors.readers.sklearn_transformers import read_standard_scaler
from mace_causal.predictors.statements import unstated
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.numbers import Floats

NUMPY_STEPS: dict[Any, Step] = {
    np.log: chains.LOG,
    np.log2: chains.LOG2,
    np.log10: chains.LOG10,
    np.log1p: chains.LOG1P,
    np.sqrt: chains.SQRT,
    np.exp: chains.EXP,
    np.expm1: chains.EXPM1,
    np.abs: chains.ABS,
    np.square: chains.SQUARE,
}
_CLIP_KEYWORDS: dict[str, Literal["at least", "at most"]] = {
    "a_min": "at least",
    "min": "at least",
    "a_max": "at most",
    "max": "at most",
}
_POWER_NOISE = 2.0**-46
"""A power is worked out through an exponent of up to 700, whose own rounding it inherits."""
_NEAR_AN_END = 1e-7
"""A `QuantileTransformer` with a normal output takes a value this close to its range's end for that end."""


def curved(column: Column | Mixture, steps: Sequence[Step], usage: ColumnUsage) -> Column | Mixture:
    """The column after these steps, with a note of where it then has no value."""
    column = column.then(*steps)
    usage.watch(column)
    return column


def in_one_array(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    usage.summarised.append((step, columns))
    return float_widths.converted(columns, float_widths.common_type(columns), usage)


def read_function_transformer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    function, keywords = step.func, dict(step.kw_args or {})
    while type(function) is partial and not function.args:
        keywords = function.keywords | keywords
        function = function.func
    if function is None:
        return columns
    is_curve = isinstance(function, np.ufunc) and function in NUMPY_STEPS and not keywords
    if not (is_curve or (function is np.clip and keywords.keys() <= _CLIP_KEYWORDS.keys())):
        raise unstated(step)
    if step.validate or not hasattr(step, "feature_names_in_"):
        if step.validate:
            usage.use(columns)
        shared = np.result_type(*(column.dtype for column in columns))
        columns = float_widths.converted(columns, shared, usage)
    if not is_curve:
        return _clipped(columns, keywords)
    usage.summarised.append((step, columns))
    return [applied(function, _as_taken_by(function, column, usage), usage) for column in columns]


def applied(function: Any, column: Column | Mixture, usage: ColumnUsage) -> Column | Mixture:
    if isinstance(column, Column) or column.outer:
        return curved(column, [NUMPY_STEPS[function]], usage)
    result = replace(_on_mixture(function, column), sparse=column.sparse, dtype=column.dtype)
    usage.watch(result)
    return result


def _on_mixture(function: Any, inner: Mixture) -> Mixture:
    if function is np.abs:
        return mixtures.absolute(inner)
    if function in (np.sqrt, np.square):
        return mixtures.curved(Curve("power", Fraction(1, 2) if function is np.sqrt else Fraction(2)), inner)
    if function in (np.exp, np.expm1):
        power = mixtures.curved(Curve("exp"), inner)
        return power if function is np.exp else power.then(("add", -1.0))
    logarithm = mixtures.curved(Curve("log"), inner.then(("add", 1.0)) if function is np.log1p else inner)
    return logarithm.then(("divide", math.log({np.log2: 2, np.log10: 10}.get(function, math.e))))


def _as_taken_by(function: Any, column: Column | Mixture, usage: ColumnUsage) -> Column | Mixture:
    """NumPy takes the logarithm of a small integer type in a narrow float, and squares it in its own."""
    kind = function(np.ones(1, column.dtype)).dtype
    if kind.kind in "iu" and function is np.square and isinstance(column, Column):
        variable = column.variable
        sizes = column.numeric().levels[:-1] if variable.has_categories else variable.bounds or ()
        if any(size * size > np.iinfo(kind).max for size in sizes):
            raise RecourseError(
                f"The square of {column.source!r} can overflow its type, {kind}. Fit the model on that "
                "column as float64."
            )
    return float_widths.converted([column], kind, usage)[0]


def _clipped(columns: Columns, keywords: dict[str, Any]) -> Columns:
    """A limit is one number, or one for each column."""
    limits: list[list[Operation]] = [[] for _ in columns]
    for key, side in _CLIP_KEYWORDS.items():
        if keywords.get(key) is not None:
            for own, limit in zip(limits, np.broadcast_to(keywords[key], len(columns)), strict=True):
                if np.isfinite(limit):
                    own.append((side, float(limit)))
    return [column.then(*own) for column, own in zip(columns, limits, strict=True)]


def _box_cox(x: Floats, power: Any) -> Any:
    from scipy.special import boxcox

    return np.where(x > 0, boxcox(x, power), np.nan)  # The library raises on the others.


def _yeo_johnson(x: Floats, power: Any) -> Any:
    """By the routine of the installed version, since they round differently."""
    from scipy.stats import yeojohnson
    from sklearn.preprocessing import PowerTransformer

    own = getattr(PowerTransformer, "_yeo_johnson_transform", None)
    flat = np.ravel(x)
    return (own(PowerTransformer(), flat, power) if own else yeojohnson(flat, power)).reshape(np.shape(x))


def read_power_transformer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    float32_signs.note_fitted_type(step.lambdas_, columns, usage)
    function, outputs = _box_cox if step.method == "box-cox" else _yeo_johnson, []
    for column, power in zip(in_one_array(step, columns, usage), step.lambdas_, strict=True):
        # Some versions subtract 1 from a power and divide by the exponent, which loses digits near 0.
        floor = max(1 / abs(float(each)) for each in (power, 2 - power, 1) if abs(each) > 2.0**-52) / 16
        outputs.append(curved(column, [Step(function, (power,), (0.0,), _POWER_NOISE, floor)], usage))
    return read_standard_scaler(step._scaler, outputs, usage) if step.standardize else outputs


def _is_at_bottom(x: Floats, quantiles: Floats, normal: bool) -> Any:
    return x - _NEAR_AN_END < quantiles[0] if normal else x == quantiles[0]


def _is_at_top(x: Floats, quantiles: Floats, normal: bool) -> Any:
    return x + _NEAR_AN_END > quantiles[-1] if normal else x == quantiles[-1]


def _share_below(x: Floats, quantiles: Floats, shares: Floats, normal: bool) -> Any:
    """On tied quantiles, this is midway between the first's share and the last's."""
    upward, downward = np.interp(x, quantiles, shares), np.interp(-x, -quantiles[::-1], -shares[::-1])
    share = np.where(_is_at_top(x, quantiles, normal), 1.0, 0.5 * (upward - downward))
    return np.where(np.isnan(x), np.nan, np.where(_is_at_bottom(x, quantiles, normal), 0.0, share))


def _quantile_step(quantiles: Floats, shares: Floats, normal: bool, kind: np.dtype[Any]) -> Step:
    """It is straight between quantiles, and jumps on either side of tied ones."""
    values, counts = np.unique(quantiles[np.isfinite(quantiles)].astype(np.float64), return_counts=True)
    bends = [values, before(values[counts > 1]), before(values[[0, -1]] if len(values) else values)]
    if normal:
        bends.append(last_true(lambda x: _is_at_bottom(x.astype(kind), quantiles, True), 1))
        bends.append(last_true(lambda x: ~_is_at_top(x.astype(kind), quantiles, True), 1))
    return Step(_share_below, (quantiles, shares, normal), np.unique(np.concatenate(bends)), floor=1.0)


def _normal_score(share: Floats, lowest: float, highest: float) -> Any:
    from scipy import special, stats

    # The two agree in float64, where the first is far quicker.
    score = special.ndtri(share) if share.dtype == WIDE else stats.norm.ppf(share)
    return np.clip(score, lowest, highest)


def _normal_step() -> Step:
    from scipy.special import ndtri

    least = _NEAR_AN_END - float(np.spacing(1))
    return Step(_normal_score, (ndtri(least), ndtri(1 - least)), (least, 0.5, 1 - least), 2.0**-48, 1.0)


def read_quantile_transformer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    if any(column.sparse for column in columns):
        raise RecourseError(
            "A QuantileTransformer leaves the zeros of a sparse matrix as they are, which cannot be read. "
            "Give it a dense one, as with sparse_threshold=0 in the ColumnTransformer before it."
        )
    normal, outputs = step.output_distribution == "normal", []
    for column, quantiles in zip(in_one_array(step, columns, usage), step.quantiles_.T, strict=True):
        steps = [_quantile_step(quantiles.copy(), step.references_.copy(), normal, column.dtype)]
        outputs.append(curved(column, [*steps, _normal_step()] if normal else steps, usage))
    return outputs


def read_binarizer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    import pandas as pd

    columns = float_widths.converted(columns, float_widths.common_type(columns), usage)
    kind, threshold = columns[0].dtype, float(step.threshold)
    if is_narrow(kind):
        # Versions differ in whether they round the threshold to the columns' type, so the step is asked.
        rounded = kind.type(threshold)
        table = pd.DataFrame(
            np.full((1, len(columns)), rounded), columns=getattr(step, "feature_names_in_", None)
        )
        with warnings.catch_warnings(action="ignore"):
            threshold = threshold if np.asarray(step.transform(table))[0, 0] else float(rounded)
    outputs = []
    for given in columns:
        column = given.as_column().numeric().flatten(np.array([threshold]))
        outputs.append(given.within(column.holding((column.levels > threshold).astype(np.float64))))
    return outputs
