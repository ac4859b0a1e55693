"""Numbers too long to keep exactly, as along a chain of products, where each link doubles their length.

Such a number is held between two close ends. Whatever is asked of it gets the answer that the exact number
would give, or none. So the exact value stays the only meaning of an equation, for plans and proofs alike.
"""

import math
from fractions import Fraction
from typing import Any

from mace_causal.spec.errors import RecourseError

_LONGEST = 2**14
"""The bits that a denominator may have, some 5,000 digits."""
_FINE = 10**400
"""Ends are multiples of one over this, so the decimal of every float is one of them."""


class TooClose(RecourseError):
    """The digits that were kept do not settle a question. That shows neither a yes nor a no."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "A value with thousands of digits, from a long chain of nonlinear equations, lies too close to "
            "a limit or to another value to tell which is greater. Leave some room in the rule or the bound "
            "that it meets, or shorten the chain."
        )


def is_long(number: Fraction) -> bool:
    return number.denominator.bit_length() > _LONGEST


def ends_around(number: Fraction) -> tuple[Fraction, Fraction]:
    """Two short numbers close by, one on each side."""
    return _below(number), _above(number)


def enclosed(number: Fraction) -> Fraction:
    """For a number that `is_long`, and so equals neither of its ends."""
    return Enclosed(number, number)


def _below(number: Fraction) -> Fraction:
    return Fraction(number.numerator * _FINE // number.denominator, _FINE)


def _above(number: Fraction) -> Fraction:
    return Fraction(-(-number.numerator * _FINE // number.denominator), _FINE)


class Enclosed(Fraction):
    """A number that lies strictly between `low` and `high`. As a plain Fraction, it is near their middle."""

    __slots__ = ("high", "low")
    low: Fraction
    high: Fraction

    def __new__(cls, low: Fraction, high: Fraction) -> "Enclosed":
        low, high = _below(low), _above(high)
        # Just off the middle is never a whole number, so nothing takes it for one.
        self = super().__new__(cls, (low + high) / 2 + Fraction(1, 3 * _FINE))
        self.low, self.high = low, high
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Enclosed, (self.low, self.high)

    def __add__(self, other: Any) -> Any:
        low, high = _ends(other)
        return Enclosed(self.low + low, self.high + high)

    def __sub__(self, other: Any) -> Any:
        return Fraction(0) if other is self else self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Fraction:
        return Enclosed(-self.high, -self.low)

    def __abs__(self) -> Fraction:
        return -self if self < 0 else self

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Enclosed) and other in (0, 1):
            return self if other else Fraction(0)
        corners = [a * b for a in (self.low, self.high) for b in {*_ends(other)}]
        return Enclosed(min(corners), max(corners))

    def __truediv__(self, other: Any) -> Any:
        return self * (Fraction(1) / other)

    def __rtruediv__(self, other: Any) -> Any:
        if self.low <= 0 <= self.high:
            raise TooClose
        return Enclosed(1 / self.high, 1 / self.low) * other

    def __pow__(self, power: Any) -> Any:
        """For a whole power from 1 up."""
        if power == 1:
            return self
        return (self * self) ** (power // 2) * (self if power % 2 else 1)

    __radd__, __rmul__ = __add__, __mul__

    def _side(self, other: Any) -> int:
        """1 if it is above the other number, -1 if below, and 0 if it is that very number."""
        if other is self:
            return 0
        low, high = _ends(other)
        if self.low < high and self.high > low:
            raise TooClose
        return 1 if self.low >= high else -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float | Fraction) and self._side(other) == 0

    def __lt__(self, other: Any) -> bool:
        return self._side(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._side(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._side(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._side(other) >= 0

    def __bool__(self) -> bool:
        return self._side(0) != 0

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.low, self.high))

    def __float__(self) -> float:
        if (nearest := float(self.low)) != float(self.high):
            raise TooClose
        return nearest

    def __floor__(self) -> int:
        if self.high > (whole := math.floor(self.low)) + 1:
            raise TooClose
        return whole


def _ends(number: Any) -> tuple[Any, Any]:
    return (number.low, number.high) if isinstance(number, Enclosed) else (number, number)
