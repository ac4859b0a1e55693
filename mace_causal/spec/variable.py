"""A feature once everything about it is settled: what was declared, completed from the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

from mace_causal.spec.numbers import exact, is_quantity

Kind: TypeAlias = Literal["real", "integer", "ordinal", "categorical"]
Role: TypeAlias = Literal["actionable", "mutable", "immutable"]
Direction: TypeAlias = Literal["any", "increase", "decrease"]
Intervention: TypeAlias = Literal["hard", "soft"]
Label: TypeAlias = str | bool | int | float

_HALF = Fraction(1, 2)

State: TypeAlias = dict[str, Fraction | None]
"""Exact values by name. A category is held as its position in `categories`; None is a missing value."""


def as_returned(state: State) -> State:
    """The state once its numbers have become floats."""
    return {
        name: exact(float(value)) if is_quantity(value) and value.denominator != 1 else value
        for name, value in state.items()
    }


def _halves_up(number: Fraction) -> int:
    if type(number) is not Fraction:  # It has an arithmetic of its own, as an `Enclosed` does.
        return math.floor(number + _HALF)
    top, bottom = number.as_integer_ratio()
    return (2 * top + bottom) // (2 * bottom)


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Kind
    bounds: tuple[Fraction, Fraction] | None = None
    """For an ordinal, in positions. None for a categorical, and where none are needed."""
    categories: tuple[Label, ...] = ()
    """Empty for real and integer variables."""
    role: Role = "actionable"
    direction: Direction = "any"
    intervention: Intervention = "hard"
    step: Fraction | None = None
    min_change: Fraction = Fraction(0)
    max_change: Fraction | None = None
    weight_down: Fraction = Fraction(1)
    weight_up: Fraction = Fraction(1)
    scale: Fraction | None = None
    """The change that has size 1, if it is not the whole range."""
    fixed_cost: Fraction = Fraction(0)
    transitions: Mapping[int, frozenset[int]] = field(default_factory=dict)
    """The positions that an action may lead to, for those starting positions that are restricted."""
    dummies: tuple[str | None, ...] = ()
    """If the model reads hand-made 0/1 columns: one name per category, None for the all-zero one."""
    originals: Mapping[Label, Any] = field(default_factory=dict)
    """The user's own objects for categories that are neither text nor numbers, such as intervals."""
    codes: tuple[Fraction, ...] = ()
    default: Any = None
    """For a row that lacks the column, in the user's own terms."""
    label: str | None = None
    unit: str | None = None

    @property
    def has_categories(self) -> bool:
        return self.kind in ("ordinal", "categorical")

    @cached_property
    def limits_its_changes(self) -> bool:
        """Whether it is real, with a step or a least or greatest change. Then floats may only come near."""
        return self.kind == "real" and bool(self.step or self.min_change or self.max_change)

    @cached_property
    def has_no_range(self) -> bool:
        """Whether it is a number whose bounds are equal."""
        return not self.has_categories and self.bounds is not None and self.bounds[0] == self.bounds[1]

    @cached_property
    def numbers(self) -> tuple[Fraction, ...] | None:
        """What each category is worth in arithmetic: its label if numeric, else an ordinal's position."""
        if not any(isinstance(label, str) for label in self.categories):
            return tuple(exact(label) for label in self.categories)
        if self.kind == "ordinal":
            return tuple(Fraction(position) for position in range(len(self.categories)))
        return None

    def as_number(self, value: Fraction) -> Fraction:
        """A value as the variable's equation counts it."""
        return self.numbers[int(value)] if self.kind == "ordinal" and self.numbers else value

    def nearest(self, number: Fraction) -> Fraction:
        """A number as a value of the variable: the nearest whole number or level, halves up."""
        if self.kind == "integer":
            return Fraction(_halves_up(number))
        if self.kind == "ordinal" and (levels := self.numbers):
            return Fraction(min(range(len(levels)), key=lambda at: (abs(levels[at] - number), -levels[at])))
        return number

    @cached_property
    def span(self) -> Fraction:
        """Its whole range, in units or levels. A categorical's is one change of category."""
        if self.has_categories:
            return Fraction(1 if self.kind == "categorical" else len(self.categories) - 1)
        return self.bounds[1] - self.bounds[0] if self.bounds else Fraction(0)

    @cached_property
    def unit_size(self) -> Fraction:
        """The size of a change of one unit, one level, or to another category, before its weight."""
        scale = self.scale or self.span
        return 1 / scale if 0 < scale < math.inf else Fraction(0)

    def weight(self, change: Fraction | int) -> Fraction:
        """For a change in this direction."""
        return self.weight_down if change < 0 else self.weight_up
