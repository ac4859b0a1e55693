"""A chain of a library's own steps, held between straight lines in cells that are split where a solver looks.

Unlike a curve of the expression language, a chain may jump, and may bend at thousands of places.
"""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterator
from fractions import Fraction
from itertools import pairwise

import numpy as np

from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import Formula, Linear, Values
from mace_causal.predictors.chains import LARGEST, Chain, Outline
from mace_causal.spec.numbers import Bound, Floats, as_float, exact_cut

GROUP = "enclosures of curves and products"

_VAST = 1e30
_ROUNDING = 2.0**-46
"""Covers the arithmetic by which a line is placed."""
_FEW_CUTS = 8
"""A chain with no more than these in reach is cut at all of them from the start."""
_STEEPEST = 1e3
"""As a multiple of a cell's height over its width. A steeper line follows a jump, and is of no use."""
_TOWARD_AN_END = 2.0 ** -np.arange(5, 13)
_SHARES = np.concatenate([np.linspace(0, 1, 17)[1:-1], _TOWARD_AN_END, 1 - _TOWARD_AN_END])
"""Where a cell is sampled. Its lines must be closest at the ends, since a solver's answer becomes one."""


def outlined(formulas: Formulas, key: Hashable, chain: Chain, x: Linear) -> Linear:
    """The chain's value at the float that x rounds to. It must have a finite one wherever x can be."""
    if not x.terms:
        return Linear.of(chain(x.constant))
    return _Cells(formulas, key, chain, x).y


class _Cells:
    def __init__(self, formulas: Formulas, key: Hashable, chain: Chain, x: Linear) -> None:
        self.formulas, self.chain, self.x, self.whole = formulas, chain, x, x.is_whole
        self.low, self.high = as_float(x.low, LARGEST), as_float(x.high, LARGEST)
        self.knots: list[float] = formulas.knots.setdefault(key, [])
        outline = self._outline(-math.inf, math.inf)
        least, most = _heights(outline)
        self.y = formulas.number("a transformed value", _as_bound(least, -1), _as_bound(most, 1))
        if not self.y.terms:
            return
        own = self._inside(chain.cuts.tolist())
        self.cuts = self._inside([*self.knots, *(own if len(own) <= _FEW_CUTS else ())])
        self._claim(-math.inf, math.inf)
        for left, right in pairwise([-math.inf, *self.cuts, math.inf]) if self.cuts else ():
            self._claim(left, right)
        formulas.refiners.append(self._refine)

    def _inside(self, cuts: list[float]) -> list[float]:
        cuts = [float(math.floor(cut)) for cut in cuts] if self.whole else cuts
        return sorted({cut for cut in cuts if self.low <= cut < self.high})

    def _outline(self, left: float, right: float) -> Outline:
        """Of all that is above the left cut, and up to the right one."""
        first, last = max(self.low, math.nextafter(left, math.inf)), min(self.high, right)
        samples = first * (1 - _SHARES) + last * _SHARES
        return self.chain.outline(samples, first, last, whole=self.whole)

    def _is_above(self, cut: float) -> Formula:
        if math.isinf(cut):
            return self.formulas.true if cut < 0 else self.formulas.false
        edge, strict = (Fraction(cut), True) if self.whole else exact_cut(cut)
        return self.formulas.at_least_0(self.x - edge, strict=strict, edge=cut in self.chain.cuts)

    def _claim(self, left: float, right: float) -> None:
        formulas, outline = self.formulas, self._outline(left, right)
        x = np.append(outline.first, outline.last)
        y, error = np.append(outline.at_first, outline.at_last), np.tile(outline.error, 2)
        bounds = [
            formulas.at_least_0(self.x * Fraction(slope) + Fraction(offset) - self.y * sign)
            for sign in (1, -1)
            for slope, offset in _lines_above(x, sign * y + error)
        ]
        with formulas.group(GROUP):
            outside = formulas.negation(self._is_above(left)), self._is_above(right)
            formulas.require(formulas.any([*outside, formulas.all(bounds)]))

    def _refine(self, values: Values) -> bool:
        x = min(max(as_float(self.x.at(values)), self.low), self.high)
        height = self.chain(Fraction(x))
        if abs(self.y.at(values) - height) <= 64 * _ROUNDING * abs(height):
            return False
        at = bisect_left(self.cuts, x)
        left, right = [-math.inf, *self.cuts][at], [*self.cuts, math.inf][at]
        new = [cut for cut in self._inside(self._splits(x, left, right)) if left < cut < right]
        if not new:
            return False
        self.cuts[at:at] = new
        self.knots += new
        for cell in pairwise([left, *new, right]):
            self._claim(*cell)
        return True

    def _splits(self, x: float, left: float, right: float) -> list[float]:
        """At the chain's own cuts on either side of x if the cell has any, and else near x itself."""
        first, last, own = max(self.low, left), min(self.high, right), self.chain.cuts
        room = min(last / 4 - first / 4, max(1.0, abs(x)) if last - first > _VAST else math.inf)
        if self.whole:
            return [x - 1, x, x - room, x + room]
        own = own[(left < own) & (self.low <= own) & (own < last)]
        if len(own) and last - first < _VAST:
            at = int(np.searchsorted(own, x))
            return [*own[max(at - 1, 0) : at + 1].tolist(), float(own[len(own) // 2])]
        grid = 2.0 ** (math.frexp(room)[1] - 7)
        nearby = (x, x - room, x + room)
        return [round(point / grid) * grid for point in nearby] if room > 1e-12 * abs(x) + 1e-200 else []


def _heights(outline: Outline) -> tuple[float, float]:
    """A chain is monotone within each cell, but for its rounding."""
    ends = np.append(outline.at_first, outline.at_last)
    pad = np.minimum(np.tile(outline.error, 2), 2.0**-20 * np.abs(ends))
    return float((ends - pad).min()), float((ends + pad).max())


def _lines_above(x: Floats, y: Floats) -> Iterator[tuple[float, float]]:
    """The slope and the offset of a few edges of these points' upper hull, each moved up a little."""
    start, end = int(x.argmin()), int(x.argmax())
    slopes = {0.0}
    if not np.abs(y).max() < _VAST:
        return
    if 1 / _VAST < (width := x[end] / 2 - x[start] / 2) < _VAST:
        with np.errstate(all="ignore"):
            from_start, to_end = (y - y[start]) / (x - x[start]), (y[end] - y) / (x[end] - x)
        # Between points that are a float apart, a slope is all rounding.
        near = width * _TOWARD_AN_END[-1] / 2
        hull = from_start[end], from_start[x - x[start] > near].max(), to_end[x[end] - x > near].min()
        slopes.update(_short(slope) for slope in hull if abs(slope) * width <= _STEEPEST * np.ptp(y))
    for slope in sorted(slopes):
        pad = _ROUNDING * float(np.abs(slope * x).max() + np.abs(y).max()) if slope else 0.0
        yield slope, float((y - slope * x).max()) + pad


def _short(slope: float) -> float:
    """Long numbers make every later pivot slow."""
    mantissa, exponent = math.frexp(slope)
    return math.ldexp(round(mantissa * 2**20), exponent - 20)


def _as_bound(height: float, side: int) -> Bound:
    return Fraction(height) if abs(height) < _VAST else side * math.inf
