"""Curves and products, each held between piecewise-linear bounds that tighten where a solver looks.

The bounds hold for the values that the replay computes, float rounding included. So a proof about them is a
proof about the true equations, while a plan found in them is only a candidate.
"""

import math
from bisect import bisect_left
from collections.abc import Hashable
from contextlib import suppress
from fractions import Fraction

from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, ZERO, Formula, Linear, Values, plus, product
from mace_causal.encoders.outlines import GROUP, outlined
from mace_causal.predictors.chains import Chain
from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.long_numbers import ends_around, is_long
from mace_causal.spec.numbers import Bound

KNOT_VALUES = "values of curves at their knots"
"""This group only decides exact ties, so a solver that works to a tolerance may leave it out."""

# A float function is within an ulp, and rounding its argument costs at most 700 more (at exp(700)).
_RELATIVE_ERROR = Fraction(1, 2**40)
_UNDERFLOW = Fraction(1, 2**1000)
_HUGE = Fraction(10**308)
_RANGES: dict[str, tuple[Bound, Bound]] = {
    **dict.fromkeys(("exp", "power", "base"), (ZERO, math.inf)),
    "tanh": (-ONE, ONE),
    "sigmoid": (ZERO, ONE),
}
"""No rounding takes a value past these."""
_LONGEST_END = 512
"""In bits. Each product doubles the length of a range's ends, unless they are cut."""
_SQUARE = Curve("power", Fraction(2))


def curve(formulas: Formulas, key: Hashable, function: Curve | Chain, x: Linear) -> tuple[Linear, Formula]:
    """The function's value, and when it has one."""
    if isinstance(function, Chain):
        return outlined(formulas, key, function, x), formulas.true
    if not x.terms:
        try:
            return _kept_short(formulas, Linear.of(function(x.constant))), formulas.true
        except Undefined:
            return Linear.of(0), formulas.false
    enclosure = _Curve(formulas, function, x)
    if enclosure.defined is not formulas.false:
        knots = formulas.knots.setdefault(key, [])
        for knot in knots:
            enclosure.add(knot)

        def refine(values: Values) -> bool:
            knot = enclosure.needs(values)
            if knot is None or not enclosure.add(knot):
                return False
            knots.append(knot)
            return True

        formulas.refiners.append(refine)
    return enclosure.y, enclosure.defined


def times(formulas: Formulas, key: Hashable, x: Linear, y: Linear) -> Linear:
    corners = [product(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    for switch, other in ((x, y), (y, x)):
        if not switch.terms:
            return _kept_short(formulas, other * switch.constant)
    for switch, other in ((x, y), (y, x)):
        if all(symbol.symbol_type().is_bool_type() for symbol in switch.terms):
            parts = [
                (c, formulas.choice("a product", s, other, Linear.of(0))) for s, c in switch.terms.items()
            ]
            return Linear.sum([*parts, (switch.constant, other)]).known_within(min(corners), max(corners))
    z = formulas.number("a product", *_outward(min(corners), max(corners)))
    _Product(formulas, key, x, y, z, formulas.true)
    return z


def divided(formulas: Formulas, key: Hashable, x: Linear, y: Linear) -> tuple[Linear, Formula]:
    """x / y, and when it has a value."""
    if y.low == y.high:
        if not y.low:
            return Linear.of(0), formulas.false
        return _kept_short(formulas, x * Fraction(1 / y.low)), formulas.true
    defined = formulas.any(formulas.at_least_0(side, strict=True, edge=True) for side in (y, -y))
    if y.low < 0 < y.high:
        inverses: list[Bound] = [-math.inf, math.inf]
    else:
        pole = math.inf if y.high > 0 else -math.inf
        inverses = [ZERO if isinstance(end, float) else 1 / end if end else pole for end in (y.low, y.high)]
    corners = [product(a, b) for a in (x.low, x.high) for b in inverses]
    ratio = formulas.number("a ratio", *_outward(min(corners), max(corners)))
    if ratio.terms:
        _Product(formulas, key, ratio, y, x, defined)
    return ratio, defined


def _kept_short(formulas: Formulas, form: Linear) -> Linear:
    """The form, or for a constant that has grown too long, a symbol in a narrow range around it."""
    if form.terms or not is_long(form.constant):
        return form
    return formulas.number("a long number", *ends_around(form.constant))


def _outward(low: Bound, high: Bound) -> tuple[Bound, Bound]:
    """The range with each long end moved out by a hair, to a short one."""

    def above(end: Bound) -> Bound:
        if isinstance(end, float):
            return end
        bits = end.numerator.bit_length(), end.denominator.bit_length()
        if max(bits) <= _LONGEST_END:
            return end
        if abs(end) > _HUGE:
            return math.inf if end > 0 else -_HUGE
        grid = max(Fraction(2) ** (bits[0] - bits[1] - 64), _UNDERFLOW)
        return math.ceil(end / grid) * grid

    return -above(-low), above(high)


def _is_short(x: Fraction, bits: int) -> bool:
    return x.denominator.bit_length() <= bits


def _rounded(x: Fraction, gap: Bound) -> Fraction:
    """A point near x, given the gap to its nearest neighbour. Long numbers make every later pivot slow."""
    is_closing_in = gap * 2**24 < abs(x) and _is_short(x, 256)  # on a tie, which only x itself can settle
    if _is_short(x, 7) or is_closing_in or not 1e-300 < gap < 1e300:
        return x
    grid = Fraction(2) ** (math.frexp(gap)[1] - 5)
    return round(x / grid) * grid


def _widened(low: Bound, high: Bound) -> tuple[Bound, Bound]:
    """The range with its ends moved out a little, to short numbers on the same sides of 0."""

    def above(end: Bound) -> Bound:
        size = min(max(end, -end), plus(high, -low))
        if isinstance(end, float) or _is_short(end, 7) or not 1e-300 < size < 1e300:
            return end
        grid = Fraction(2) ** (math.frexp(size)[1] - 7)
        return math.ceil(end / grid) * grid

    return -above(-low), above(high)


class _Curve:
    """Tangents on one side of the curve and chords on the other."""

    def __init__(self, formulas: Formulas, function: Curve, x: Linear) -> None:
        self.formulas, self.function, self.x = formulas, function, x
        least, most = function.domain
        inside = [formulas.at_least_0(-x + most)] if most is not None else []
        if least is not None:
            inside.append(formulas.at_least_0(x - least, strict=function.excludes_0, edge=True))
        self.defined = formulas.all(inside)
        self.low = x.low if least is None else max(x.low, least)
        self.high = x.high if most is None else min(x.high, most)
        self.knots: list[Fraction] = []
        self.relative_error = ZERO if function.is_polynomial else _RELATIVE_ERROR
        if self.low > self.high or (function.excludes_0 and self.high == 0):
            self.defined, self.y = formulas.false, Linear.of(0)
            return
        ends = [self.low, self.high, *([ZERO] if self.low < 0 < self.high else [])]
        heights = [self._height(end) for end in ends]
        bottom = min(_HUGE, *(plus(height, -self._pad(height)) for height in heights))
        top = max(plus(height, self._pad(height)) for height in heights)
        floor, ceiling = (
            _RANGES.get(function.name, (-math.inf, math.inf)) if self.relative_error else (bottom, top)
        )
        reach = _outward(max(bottom, floor), min(top, ceiling))
        self.y = formulas.number(f"the {function.name} of a value", *reach)
        self.low, self.high = _widened(self.low, self.high)
        for end in (self.low, self.high, *ends[2:]):
            if isinstance(end, Fraction):
                self.add(end)
        if isinstance(self.low, Fraction) and isinstance(self.high, Fraction):
            self.add(_rounded((self.low + self.high) / 2, self.high - self.low))

    def _height(self, x: Bound) -> Bound:
        with suppress(Undefined):
            if isinstance(x, Fraction):
                return self.function(x)
        return self.function.limit(float(x) if isinstance(x, float) or x == 0 else math.inf if x > 1 else 0.0)

    def _pad(self, height: Bound) -> Fraction:
        if isinstance(height, float) or not self.relative_error:
            return ZERO
        # A power of two keeps the numbers short.
        size = abs(height) + (ONE if self.function.name == "log" else _UNDERFLOW)
        return self.relative_error * Fraction(2) ** (
            size.numerator.bit_length() - size.denominator.bit_length() + 1
        )

    def needs(self, values: Values) -> Fraction | None:
        """A knot that would rule out this answer, if it is off the curve."""
        x = self.x.at(values)
        try:
            error = abs(self.y.at(values) - (height := self.function(x)))
        except Undefined:
            return None
        if error > 8 * self._pad(height):
            return _rounded(x, min((abs(x - knot) for knot in self.knots), default=ONE))
        return x if error and _is_short(x, 256) else None

    def add(self, knot: Fraction) -> bool:
        at = bisect_left(self.knots, knot)
        if not self.low <= knot <= self.high or self.knots[at : at + 1] == [knot]:
            return False
        try:
            height = self.function(knot)
        except Undefined:
            return False
        self.knots.insert(at, knot)
        formulas = self.formulas
        with formulas.group(GROUP):
            for positive_side in {knot >= 0 and self.high > 0, knot > 0 or self.low >= 0}:
                self._tangent(knot, height, positive_side)
            for index, direction in ((at - 1, -1), (at + 1, 1)):
                if 0 <= index < len(self.knots):
                    self._chord(*sorted((knot, self.knots[index])))
                else:
                    self._tail(knot, height, direction)
        if self.relative_error:
            with formulas.group(KNOT_VALUES):
                self._claim([formulas.is_0(self.x - knot)], formulas.is_0(self.y - height))
        return True

    def _claim(self, guards: list[Formula], conclusion: Formula) -> None:
        formulas = self.formulas
        formulas.require(formulas.any([*map(formulas.negation, (self.defined, *guards)), conclusion]))

    def _beyond(self, knot: Fraction, direction: int) -> Formula:
        return self.formulas.at_least_0((self.x - knot) * direction)

    def _tangent(self, knot: Fraction, height: Fraction, positive_side: bool) -> None:
        if (slope := self.function.slope(knot)) is None:
            return
        if self.relative_error and abs(slope) < _UNDERFLOW and abs(knot) > 1:
            return  # The slope has lost its digits, and over such distances they may count.
        convex = self.function.is_convex(positive_side)
        sign = 1 if convex else -1
        bends = self.function.is_convex(not positive_side) != convex
        side = [self._beyond(ZERO, 1 if positive_side else -1)] if bends else []
        # The slope is rounded too, so the line must give way in proportion to the distance from the knot.
        pad, give = self._pad(height), abs(slope) * self.relative_error
        gap = (self.y - (self.x - knot) * slope - height) * sign + pad
        drift = product(give, max(plus(self.high, -knot), plus(-self.low, knot)))
        if drift <= 1024 * pad:
            self._claim(side, self.formulas.at_least_0(gap + (1024 * pad if drift else 0)))
            return
        for direction in (1, -1):
            conclusion = self.formulas.at_least_0(gap + (self.x - knot) * (give * direction))
            self._claim([*side, self._beyond(knot, direction)], conclusion)

    def _chord(self, left: Fraction, right: Fraction) -> None:
        if left < 0 < right:
            return  # 0 is about to become a knot, since the curve may bend the other way there.
        at_left, at_right = self.function(left), self.function(right)
        line = (self.x - left) * ((at_right - at_left) / (right - left)) + at_left
        gap = (line - self.y) * (1 if self.function.is_convex(left >= 0) else -1)
        pad = self._pad(max(abs(at_left), abs(at_right)))
        self._claim([self._beyond(left, 1), self._beyond(right, -1)], self.formulas.at_least_0(gap + pad))

    def _tail(self, knot: Fraction, height: Fraction, direction: int) -> None:
        """Past the outermost knot, toward an open end, the curve is at least monotone."""
        end = self.high if direction > 0 else self.low
        if (isinstance(end, float) and knot * direction >= 0) or (end == 0 and self.function.excludes_0):
            sign = 1 if self._height(end) > height else -1
            if self._height(end) != height:
                gap = (self.y - height) * sign + self._pad(height)
                self._claim([self._beyond(knot, direction)], self.formulas.at_least_0(gap))


class _Product:
    """z = x * y wherever `holds`.

    Planes through a point (a, b) are exact along x = a and y = b, which settles integers, thresholds and
    factors at rest. The identity 4xy = (x + y)^2 - (x - y)^2 closes in faster everywhere else.
    """

    def __init__(
        self, formulas: Formulas, key: Hashable, x: Linear, y: Linear, z: Linear, holds: Formula
    ) -> None:
        x, y = (Linear(f.terms, f.constant, *_widened(f.low, f.high)) for f in (x, y))
        self.formulas, self.x, self.y, self.z, self.holds = formulas, x, y, z, holds
        self.points: list[tuple[Fraction, Fraction]] = formulas.knots.setdefault(key, [])
        self.planes: set[tuple[Bound, Bound]] = set()
        self.scales = _scale(x), _scale(y)
        with formulas.group(GROUP):
            u, v = x * self.scales[0], y * self.scales[1]
            self.squares = [_Curve(formulas, _SQUARE, side) for side in (u + v, u - v)]
            identity = self.squares[0].y - self.squares[1].y - z * (4 * self.scales[0] * self.scales[1])
            formulas.require(formulas.implies(holds, formulas.is_0(identity)))
            for a in (x.low, x.high):
                for b in (y.low, y.high):
                    self._plane(a, b)
            if math.inf in (x.magnitude, y.magnitude):
                self._plane(ZERO, ZERO)
            for point in self.points:
                self._add(*point)
        formulas.refiners.append(self._refine)

    def _refine(self, values: Values) -> bool:
        a, b = self.x.at(values), self.y.at(values)
        if a * b == self.z.at(values) or (b == 0 and self.holds is not self.formulas.true):
            return False
        gaps = [
            min((abs(at - p[i]) for p in self.points if p[i] != at), default=math.inf)
            for i, at in enumerate((a, b))
        ]
        point = tuple(
            _rounded(at, min(gap, 1 / scale))
            for at, gap, scale in zip((a, b), gaps, self.scales, strict=True)
        )
        if point in self.points:
            return False
        self.points.append((point[0], point[1]))
        with self.formulas.group(GROUP):
            self._add(*point)
        return True

    def _add(self, a: Fraction, b: Fraction) -> None:
        if not (self.x.low <= a <= self.x.high and self.y.low <= b <= self.y.high):
            return
        for end in (self.y.low, self.y.high):
            self._plane(a, end if isinstance(end, Fraction) else b)
        for end in (self.x.low, self.x.high):
            self._plane(end if isinstance(end, Fraction) else a, b)
        u, v = a * self.scales[0], b * self.scales[1]
        for square, knot in zip(self.squares, (u + v, u - v), strict=True):
            square.add(_rounded(knot, min((abs(knot - other) for other in square.knots), default=ONE)))

    def _plane(self, a: Bound, b: Bound) -> None:
        if isinstance(a, float) or isinstance(b, float) or (a, b) in self.planes:
            return
        self.planes.add((a, b))
        formulas = self.formulas
        excess = self.z - self.x * b - self.y * a + a * b  # equals (x - a) * (y - b)
        for x_side in (1, -1):
            for y_side in (1, -1):
                sides = (self.x - a) * x_side, (self.y - b) * y_side
                if all(side.high > 0 for side in sides):
                    unless = map(formulas.negation, (self.holds, *map(formulas.at_least_0, sides)))
                    formulas.require(formulas.any([*unless, formulas.at_least_0(excess * (x_side * y_side))]))


def _scale(form: Linear) -> Fraction:
    """A power of two that brings the form's range near 1."""
    width = plus(form.high, -form.low)
    return Fraction(2) ** -math.frexp(width)[1] if 1e-300 < width < 1e300 else ONE
