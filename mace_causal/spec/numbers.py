"""Moving between the floats that users hold and the exact numbers that proofs need."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

Bound: TypeAlias = Fraction | float
"""An exact number, or an infinity."""

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


class Code(Fraction):
    """A row's value that is a label and no quantity, such as a credit bureau's -9 for "no record".

    The model reads it as the number that it is. To all else it is like a missing value.
    """

    __slots__ = ()


def is_quantity(value: Fraction | None) -> TypeGuard[Fraction]:
    """Whether a row's value can be reckoned with, and can change: it is neither missing nor a code."""
    return value is not None and type(value) is not Code


def absence(value: Fraction | None) -> str:
    """For a value that is no quantity: what it is, to follow "x is"."""
    return "missing" if value is None else f"the code {show(value)}"


def exact(number: Any) -> Fraction:
    """The number as written: a float stands for its shortest decimal, so 0.3 is 3/10."""
    if type(number) is int:
        return Fraction(number)
    if not isinstance(number, float):
        if isinstance(number, Fraction):
            return number
        if isinstance(number, Integral):
            return Fraction(int(number))
        if isinstance(number, Decimal):
            return Fraction(number)
    value = float(number)
    if value.is_integer() and abs(value) < 2**53:
        return Fraction(int(value))
    return Fraction(*Decimal(repr(value)).as_integer_ratio())


def to_float(number: Bound) -> float:
    """`float(number)`, for inner loops: on a Fraction it takes half the time."""
    return number.numerator / number.denominator if type(number) is Fraction else float(number)


def as_float(bound: Bound, beyond: float = math.inf) -> float:
    """The nearest float. A bound that is too large for one becomes `beyond`, with its own sign."""
    largest = sys.float_info.max
    return float(bound) if -largest <= bound <= largest else beyond if bound > 0 else -beyond


def to_fraction(number: Any) -> Fraction:
    """`Fraction(number)`, with no copy of what is one already."""
    return number if type(number) is Fraction else Fraction(number)


def exact_ratio(number: Any) -> Fraction:
    """The same, except that the float of a simple ratio stands for that ratio, so 1 / 3 is a third."""
    written = exact(number)
    simple = written.limit_denominator(1000)
    return simple if float(simple) == float(written) and written.denominator > 10**12 else written


@lru_cache(maxsize=1 << 16)
def exact_cut(cut: float) -> tuple[Fraction, bool]:
    """Where exact numbers start to round to floats above `cut`, and whether they must exceed that edge."""
    above = math.nextafter(cut, math.inf)
    if math.isinf(above):
        return Fraction(cut), True
    edge = (Fraction(cut) + Fraction(above)) / 2
    return edge, float(edge) == cut


def show(value: object, digits: int = 15) -> str:
    """A value for people to read: thousands separated, and no needless zeros."""
    if value is None:
        return "missing"
    if isinstance(value, bool) or not isinstance(value, int | float | Fraction):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    number = float(value)
    if digits >= 15 and float(f"{number:.{digits}g}") != number:
        return f"{number:,}"
    if abs(number) >= 10**digits and abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:,.{digits}g}"
