"""The smooth functions of the expression language: their values, domains and shapes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.long_numbers import Enclosed, TooClose
from mace_causal.spec.numbers import Floats, exact

_MOST_BITS = 200_000
_LARGEST_EXPONENT = 700  # exp of more than this is about to overflow a float


class Undefined(ArithmeticError):
    """A division by zero, or a value outside a function's domain."""


def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x)) if x >= 0 else math.exp(x) / (1 + math.exp(x))


_VALUES: dict[str, Callable[[float, float], float]] = {
    "exp": lambda x, _: math.exp(x),
    "log": lambda x, _: math.log(x),
    "tanh": lambda x, _: math.tanh(x),
    "sigmoid": lambda x, _: _sigmoid(x),
    "power": lambda x, p: math.sqrt(x) if p == 0.5 else math.pow(x, p),
    "base": lambda x, b: math.pow(b, x),
}
_SLOPES: dict[str, Callable[[float, float], float]] = {
    "exp": lambda x, _: math.exp(x),
    "log": lambda x, _: 1 / x,
    "tanh": lambda x, _: 4 * _sigmoid(2 * x) * _sigmoid(-2 * x),
    "sigmoid": lambda x, _: _sigmoid(x) * _sigmoid(-x),
    "power": lambda x, p: p * math.pow(x, p - 1),
    "base": lambda x, b: math.log(b) * math.pow(b, x),
}


@dataclass(frozen=True)
class Curve:
    """A function of one number that is monotone, and convex or concave, on each side of 0.

    `power` is x ** parameter, for a whole parameter from 2 up or a fraction. `base` is parameter ** x.
    """

    name: Literal["exp", "log", "tanh", "sigmoid", "power", "base"]
    parameter: Fraction = Fraction(0)

    @property
    def is_polynomial(self) -> bool:
        """Whether values and slopes are exact. Otherwise they are computed in float64."""
        return self.name == "power" and self.parameter.denominator == 1

    @property
    def domain(self) -> tuple[Fraction | None, Fraction | None]:
        """The least and greatest argument; None for no limit. See also `excludes_0`."""
        if self.name == "log" or (self.name == "power" and not self.is_polynomial):
            return Fraction(0), None
        if self.name == "exp":
            return None, Fraction(_LARGEST_EXPONENT)
        if self.name == "base" and self.parameter != 1:
            limit = Fraction(int(_LARGEST_EXPONENT / math.log(self.parameter)))
            return (None, limit) if self.parameter > 1 else (limit, None)
        return None, None

    @property
    def excludes_0(self) -> bool:
        return self.name == "log" or (self.name == "power" and self.parameter < 0)

    def __call__(self, x: Fraction) -> Fraction:
        low, high = self.domain
        if (low is not None and x < low) or (high is not None and x > high) or (self.excludes_0 and x == 0):
            raise Undefined(f"{self.name} is not defined at {float(x):g}")
        if self.is_polynomial:
            return _whole_power(x, self.parameter.numerator)
        if self.name == "base" and abs(x) <= 1000 and x == math.floor(x):
            return _whole_power(self.parameter, x.numerator)
        try:
            return exact(_VALUES[self.name](float(x), float(self.parameter)))
        except TooClose:
            raise
        except (OverflowError, ValueError, ZeroDivisionError):
            raise Undefined(f"{self.name} goes beyond what a float can hold") from None

    def at(self, x: Floats) -> Floats:
        """In floats, for many numbers. Outside the domain, the value is NaN or infinite."""
        from scipy.special import expit

        by_name: dict[str, Any] = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "sigmoid": expit}
        if self.name in by_name:
            return np.asarray(by_name[self.name](x))
        parameter = float(self.parameter)
        return np.asarray(np.power(x, parameter) if self.name == "power" else np.power(parameter, x))

    def slope(self, x: Fraction) -> Fraction | None:
        """The derivative, or None where it is infinite."""
        if self.is_polynomial:
            return self.parameter * _whole_power(x, self.parameter.numerator - 1)
        try:
            return exact(_SLOPES[self.name](float(x), float(self.parameter)))
        except (OverflowError, ValueError, ZeroDivisionError):
            return None

    def is_convex(self, positive_side: bool) -> bool:
        if self.name in ("tanh", "sigmoid"):
            return not positive_side
        if self.is_polynomial:
            return positive_side or self.parameter % 2 == 0
        if self.name == "power":
            return not 0 < self.parameter < 1
        return self.name != "log"

    def limit(self, at: float) -> Fraction | float:
        """What the value tends to at an open end of the domain: 0, or either infinity."""
        if self.name == "tanh":
            return Fraction(1 if at > 0 else -1)
        if self.name == "sigmoid":
            return Fraction(at > 0)
        if self.name == "log":
            return math.inf if at > 0 else -math.inf
        if self.name == "power" and self.parameter < 0:
            return Fraction(0) if at > 0 else math.inf
        if self.name == "power":
            return -math.inf if at < 0 and self.parameter % 2 == 1 else math.inf
        rising = self.name == "exp" or self.parameter > 1
        return math.inf if (at > 0) == rising else Fraction(0)


def _whole_power(x: Fraction, power: int) -> Fraction:
    # An enclosed number gains digits only before the point.
    parts = (x.numerator // x.denominator,) if isinstance(x, Enclosed) else (x.numerator, x.denominator)
    if max(part.bit_length() for part in parts) * abs(power) > _MOST_BITS:
        raise RecourseError(
            "Powers of powers have made a number too long to work with. Use smaller exponents."
        )
    return x**power
