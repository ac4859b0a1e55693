"""Curves as tables for the compiled search: straight between knots, and never below the curve.

A feature's slopes add up to one table, which is split into a ramp that only rises and one that only falls.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mace_causal.engines.boxes.members import Slope
from mace_causal.predictors import chains
from mace_causal.predictors.chains import LARGEST, Chain
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.terms import Curved, Value
from mace_causal.spec.numbers import Floats

CLOSENESS = 1e-7
"""How far a table may be above its curve, as a share of the curve's usual range."""
_LOOSENING = 1e-4
"""The same where the curve is one such range outside it. This grows with the square of that distance."""
_ROUNDING = 1e-12
_VAST = 1e150
"""Values stop here, so that sums stay finite."""
_POWERS = 16.0 ** np.arange(-4, 256)
_SPREAD = np.concatenate([-_POWERS, [0.0], _POWERS])
"""Knots that keep every stretch short beside its distance from 0, so that interpolating loses no digits."""


class Table(NamedTuple):
    knots: Floats
    values: Floats
    errors: Floats
    """The curve is within these of the line through the values."""
    size: float
    """The curve's largest value in its usual range."""


def _table(chain: Chain, tolerance: Callable[[Floats], Floats], size: float, *, whole: bool) -> Table:
    """`tolerance` is by the curve's value."""
    with np.errstate(over="ignore"):
        cells = chain.fine_outline(_SPREAD, -LARGEST, LARGEST, lambda x: tolerance(chain.at(x)), whole=whole)
    knots, kept = np.unique(np.c_[cells.first, cells.last], return_index=True)
    values, errors = np.c_[cells.at_first, cells.at_last].ravel()[kept], np.repeat(cells.error, 2)[kept]
    return Table(knots, np.clip(values, -_VAST, _VAST), np.minimum(errors, _VAST), size)


@lru_cache(maxsize=1 << 8)
def _curved_table(term: Curved) -> Table:
    usual = term.chain.outline(np.zeros(0), *term.span)
    heights = np.append(usual.at_first, usual.at_last)
    least, most = heights.min(), heights.max()
    height = most - least or 1.0

    def tolerance(y: Floats) -> Floats:
        beyond = np.abs(y - np.clip(y, least, most)) / height
        return np.asarray(height * (CLOSENESS + _LOOSENING * beyond * np.minimum(beyond, 100.0)))

    table = _table(term.chain, tolerance, max(-least, most), whole=term.whole)
    # Errors that wavered would make a rising curve fall here and there, so they only grow toward both ends.
    errors, (first, last) = table.errors, np.searchsorted(table.knots, term.span)
    errors[first:last] = errors[first:last].max(initial=0.0)
    errors[first:], errors[first::-1] = map(np.maximum.accumulate, (errors[first:], errors[first::-1]))
    return table


def table_of(term: Value | Curved) -> Table:
    if isinstance(term, Curved):
        return _curved_table(term)
    return _straight_table(term.low, term.high, term.centre)


@lru_cache(maxsize=1 << 10)
def _straight_table(low: float, high: float, centre: float) -> Table:
    knots = np.union1d(_SPREAD, [end for end in (low, high, centre) if np.isfinite(end)])
    values = np.clip(np.clip(knots, low, high) - centre, -_VAST, _VAST)
    return Table(knots, values, np.zeros(len(knots)), max(abs(centre), 1.0))


def ramps_of(slopes: Sequence[Slope], output: int, scale: float) -> Iterator[tuple[bool, Floats, Floats]]:
    """For the slopes of one feature: whether each ramp rises, its knots, and its scaled heights."""
    tables = [table_of(slope.term) for slope in slopes]
    knots = np.unique(np.concatenate([table.knots for table in tables]))
    heights = np.zeros(len(knots))
    for slope, table in zip(slopes, tables, strict=True):
        weight, error = slope.weights[output], slope.weight_error[output]
        above = weight * table.values + (abs(weight) + error) * table.errors + error * np.abs(table.values)
        heights += np.interp(knots, table.knots, above + _ROUNDING * np.abs(weight * table.values))
    # The steps are added up outward from a usual value, since the heights far from there may be vast.
    low, high = next((slope.term.span for slope in slopes if isinstance(slope.term, Curved)), (0.0, 0.0))
    usual = np.nan_to_num(low / 2 + high / 2)
    centre, steps = int(np.searchsorted(knots[:-1], usual)), np.diff(heights)
    rises_first = bool((steps > 0).any())
    for rises, start in ((rises_first, heights[centre]), (not rises_first, 0.0)):
        own = np.maximum(steps, 0.0) if rises else np.minimum(steps, 0.0)
        if rises == rises_first or own.any():
            moved = np.concatenate([-np.cumsum(own[:centre][::-1])[::-1], [0.0], np.cumsum(own[centre:])])
            pad = (len(knots) * ROUNDING) * np.abs(moved) + _ROUNDING * abs(start)
            yield rises, knots, _rounded_up((start + moved + pad) * scale, rises=rises)


def _rounded_up(heights: Floats, *, rises: bool) -> Floats:
    """Whole, and monotone even in the last digit."""
    heights, order = np.ceil(heights), slice(None, None, 1 if rises else -1)
    return np.ascontiguousarray(np.maximum.accumulate(heights[order])[order])


def link_table(link: Chain, base: float, scale: float) -> Table:
    """By a member's whole score, which is its own less `base`, times `scale`."""
    chain = Chain((chains.over(scale), chains.plus(base), *link.steps))
    size = float(np.abs(chain.at([-LARGEST, LARGEST])).max())
    if size < _VAST:
        return _table(chain, lambda y: np.full(len(y), CLOSENESS * size), size, whole=True)

    def tolerance(y: Floats) -> Floats:
        """For the exponential of a log link, which has no size of its own."""
        return np.asarray(np.where(np.abs(y) < 1e12, CLOSENESS, 0.01) * np.abs(y) + CLOSENESS**2)

    return _table(chain, tolerance, 0.0, whole=True)


def link_heights(table: Table, scale: float) -> Floats:
    return _rounded_up((table.values + table.errors + _ROUNDING * np.abs(table.values)) * scale, rises=True)
