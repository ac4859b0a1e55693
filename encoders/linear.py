"""Linear forms over solver symbols, each with a range that it is known to stay in."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeAlias

from mace_causal.spec.numbers import Bound

Formula: TypeAlias = Any
"""A pysmt node."""

Values: TypeAlias = Callable[[Formula], Fraction]
"""A solver's answer: the value of each symbol, with 1 and 0 for true and false."""

ZERO, ONE = Fraction(0), Fraction(1)


def product(a: Bound, b: Bound) -> Bound:
    """The product of two ends of ranges, where 0 times infinity is 0."""
    if isinstance(a, float) or isinstance(b, float):
        return ZERO if a == 0 or b == 0 else math.inf if (a > 0) == (b > 0) else -math.inf
    return a * b


def plus(a: Bound, b: Bound) -> Bound:
    return a if isinstance(a, float) else b if isinstance(b, float) else a + b


@dataclass(frozen=True, eq=False, slots=True)
class Linear:
    """`constant + sum(coefficient * symbol)`, with a Boolean symbol counted as 0 or 1."""

    terms: dict[Formula, Fraction]
    constant: Fraction
    low: Bound
    high: Bound

    @staticmethod
    def of(value: Fraction | int) -> "Linear":
        constant = Fraction(value)
        return Linear({}, constant, constant, constant)

    @staticmethod
    def sum(parts: Iterable[tuple[Fraction, "Linear"]], constant: Fraction = ZERO) -> "Linear":
        terms: dict[Formula, Fraction] = {}
        low: Bound = constant
        high: Bound = constant
        for weight, part in parts:
            if not weight:
                continue
            unit = weight == 1
            for symbol, coefficient in part.terms.items():
                scaled = coefficient if unit else weight * coefficient
                terms[symbol] = terms[symbol] + scaled if symbol in terms else scaled
            if part.constant:
                constant += weight * part.constant
            ends = (part.low, part.high) if unit else (product(weight, part.low), product(weight, part.high))
            least, most = ends if unit or weight > 0 else ends[::-1]
            low, high = plus(low, least), plus(high, most)
        terms = {symbol: coefficient for symbol, coefficient in terms.items() if coefficient}
        return Linear(terms, constant, low, high) if terms else Linear.of(constant)

    def __add__(self, other: "Linear | Fraction | int") -> "Linear":
        if isinstance(other, Linear) and other.terms:
            return Linear.sum([(ONE, self), (ONE, other)])
        shift = other.constant if isinstance(other, Linear) else Fraction(other)
        if not shift:
            return self
        return Linear(self.terms, self.constant + shift, plus(self.low, shift), plus(self.high, shift))

    def __sub__(self, other: "Linear | Fraction | int") -> "Linear":
        return self + -other

    def __mul__(self, weight: Fraction | int) -> "Linear":
        return self if weight == 1 else Linear.sum([(Fraction(weight), self)])

    def __neg__(self) -> "Linear":
        negated = {symbol: -coefficient for symbol, coefficient in self.terms.items()}
        return Linear(negated, -self.constant, -self.high, -self.low)

    def known_within(self, low: Bound, high: Bound) -> "Linear":
        """The same form, given that something already asserted keeps it in this range."""
        low, high = max(low, self.low), min(high, self.high)
        return replace(self, low=low, high=high) if self.terms and low <= high else self

    def at(self, values: Values) -> Fraction:
        return sum(
            (coefficient * values(symbol) for symbol, coefficient in self.terms.items()), self.constant
        )

    @property
    def magnitude(self) -> Bound:
        return max(-self.low, self.high)

    @property
    def is_continuous(self) -> bool:
        return any(symbol.symbol_type().is_real_type() for symbol in self.terms)

    @property
    def is_whole(self) -> bool:
        numbers = (self.constant, *self.terms.values())
        return all(number.denominator == 1 for number in numbers) and not self.is_continuous
