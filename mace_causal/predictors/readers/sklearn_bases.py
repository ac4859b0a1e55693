"""Readers for the transformers that expand columns into a basis: polynomials and splines."""

import math
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from mace_causal.predictors import mixtures, products
from mace_causal.predictors.chains import Step
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, Mixture
from mace_causal.predictors.float_search import before
from mace_causal.predictors.readers.sklearn_curves import curved, in_one_array
from mace_causal.predictors.size_limits import check_size
from mace_causal.predictors.truths import NEVER
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats

_FARTHEST = 1e30
"""A spline that is continued past this would overflow into NaN."""
_SPLINE_NOISE = 2.0**-46


def _power(x: Floats, exponent: int) -> Any:
    """By repeated multiplication, which rounds as the library does."""
    return reduce(np.multiply, [x] * exponent)


def read_polynomial(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    columns = in_one_array(step, columns, usage)
    check_size("weights", step.n_output_features_ * len(columns))
    kind, sparse = columns[0].dtype, any(column.sparse for column in columns)
    factors: dict[int, Mixture] = {}

    def factor(index: int) -> Mixture:
        """The step raises on NaN and the infinities, so no product has to follow them."""
        if index not in factors:
            factors[index] = replace(mixtures.as_mixture(columns[index]), gap=NEVER, infinite=(NEVER, NEVER))
        return factors[index]

    outputs: list[Column | Mixture] = []
    for powers in step.powers_:
        chosen = np.repeat(np.arange(len(powers)), powers).tolist()
        output: Column | Mixture
        if not chosen:
            output = Mixture(products.constant(1.0))
        elif len(chosen) == 1:
            output = columns[chosen[0]].then()
        elif len(set(chosen)) == 1 and isinstance(columns[chosen[0]], Column):
            power = Step(_power, (len(chosen),), (0.0,), len(chosen) * 2.0**-51)
            output = curved(columns[chosen[0]], [power], usage)
        else:
            output = reduce(mixtures.multiplied, map(factor, chosen))
        outputs.append(replace(output, sparse=sparse, dtype=kind))
    return outputs


def _basis_function(x: Floats, knots: Floats, weights: Floats, degree: int, tails: Any) -> Any:
    """`tails` has the level and the slope beyond each end of the knots. None continues the curve."""
    from scipy.interpolate import BSpline

    x = np.clip(x.astype(np.float64), -_FARTHEST, _FARTHEST)
    values = BSpline.construct_fast(knots, weights, degree)(x)
    if tails is None:
        return values
    first, last = knots[degree], knots[-degree - 1]
    below, above = (
        level + (x - end) * slope for (level, slope), end in zip(tails, (first, last), strict=True)
    )
    return np.where(x < first, below, np.where(x > last, above, values))


def _tails(spline: Any, index: int, extrapolation: str) -> Any:
    if extrapolation == "continue":
        return None
    if extrapolation == "error":
        return (np.nan, 0.0), (np.nan, 0.0)
    degree, is_linear = spline.k, extrapolation == "linear"
    # Only this many functions at each end go on beyond it.
    count = max(degree, 2) if is_linear else degree
    ends = (spline.t[degree], index < count), (spline.t[-degree - 1], index >= spline.c.shape[1] - count)
    return tuple(
        (float(spline(end)[index]), float(spline(end, nu=1)[index]) * is_linear) if goes_on else (0.0, 0.0)
        for end, goes_on in ends
    )


def _bends(spline: Any, weights: Floats) -> Floats:
    """The knots, and wherever the function turns or changes its curvature."""
    from scipy.interpolate import BSpline

    degree, knots = spline.k, np.unique(spline.t[spline.k : len(spline.t) - spline.k])
    curve, found = (
        BSpline.construct_fast(spline.t, weights, degree),
        [knots, before(knots), np.array([-_FARTHEST, _FARTHEST])],
    )
    for piece, (start, end) in enumerate(pairwise(knots)):
        middle, width = (start + end) / 2, end - start
        powers = [curve(middle, nu=n) * width**n / math.factorial(n) for n in range(degree + 1)]
        low, high = -np.inf if piece == 0 else start, np.inf if end == knots[-1] else end
        for order in range(1, min(degree, 3)):
            # A repeated root comes out as several, some a little off the real line. Spare bends do no harm.
            roots = middle + width * np.polynomial.Polynomial(powers).deriv(order).trim(1e-13).roots().real
            found.append(roots[(low < roots) & (roots < high)])
    return np.unique(np.concatenate(found))


def _refuse_odd_splines(step: Any, count: int) -> None:
    if step.extrapolation == "periodic":
        raise RecourseError(
            'A SplineTransformer with extrapolation="periodic" turns without end, which cannot be read. Fit '
            'it with "constant", or encode the hour or month as a category.'
        )
    if step.degree == 0:
        raise RecourseError("A SplineTransformer of degree 0 cannot be read. Use a KBinsDiscretizer.")
    if step.degree == 1 and step.extrapolation == "linear" and count > 1:
        raise RecourseError(
            'A SplineTransformer of degree 1 with extrapolation="linear" moves the ends of all columns but '
            'its first. Fit it with "continue", which gives the same lines.'
        )


def read_splines(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    _refuse_odd_splines(step, len(columns))
    is_constant = getattr(step, "_unique_knot_mask", [False] * len(columns))
    outputs: list[Column | Mixture] = []
    for given, spline, is_0 in zip(
        in_one_array(step, columns, usage), step.bsplines_, is_constant, strict=True
    ):
        for index in range(step.n_features_out_ // len(columns)):
            if is_0:
                flat = given.as_column().numeric().flatten(np.zeros(0))
                column = given.within(flat.holding(np.zeros(len(flat.levels))))
            else:
                weights = np.ascontiguousarray(spline.c[:, index])
                numbers = spline.t, weights, spline.k, _tails(spline, index, step.extrapolation)
                column = curved(
                    given,
                    [Step(_basis_function, numbers, _bends(spline, weights), _SPLINE_NOISE, 1.0)],
                    usage,
                )
            if getattr(step, "handle_missing", None) == "zeros":
                own = column.as_column()
                column = column.within(own.holding(np.where(np.isnan(own.levels), 0.0, own.levels)))
            outputs.append(replace(column, sparse=step.sparse_output))
    return outputs
