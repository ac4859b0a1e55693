"""What a plan costs: a mix of norms over the sizes of its actions."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import Variable

NORMS = ("l0", "l1", "l2", "linf", "percentile")


@dataclass(frozen=True)
class Cost:
    """The weight of each norm in the mix."""

    l0: Fraction = Fraction(0)
    l1: Fraction = Fraction(0)
    l2: Fraction = Fraction(0)
    linf: Fraction = Fraction(0)
    percentile: Fraction = Fraction(0)
    is_weighted: bool = True
    """Whether the features' weights count. They do not while a plan's actions are being shrunk."""

    @classmethod
    def of(cls, given: str | Mapping[str, float]) -> "Cost":
        mix = {given: 1.0} if isinstance(given, str) else given
        if not isinstance(mix, Mapping):
            raise RecourseError(
                f'The cost must be a name such as "l1", or names with weights, not {given!r}.'
            )
        for norm, weight in mix.items():
            if norm not in NORMS:
                raise unknown("cost", norm, NORMS)
            if not is_number(weight) or weight < 0:
                raise RecourseError(f"The weight of cost {norm!r} must be at least 0, not {weight!r}.")
        if not any(mix.values()):
            raise RecourseError("The cost needs at least one norm with a weight above 0.")
        weights: dict[str, Any] = {norm: exact(weight) for norm, weight in mix.items()}
        return cls(**weights)

    def __str__(self) -> str:
        used = {norm: getattr(self, norm) for norm in NORMS if getattr(self, norm)}
        return " + ".join(
            norm if weight == 1 else f"{float(weight):g} {norm}" for norm, weight in used.items()
        )

    def weight(self, variable: Variable, change: Fraction | int) -> Fraction:
        return variable.weight(change) if self.is_weighted else Fraction(1)

    def rate(self, variable: Variable, change: Fraction | int) -> Fraction:
        """The size of a change of one unit in this direction."""
        weight = self.weight(variable, change)
        return variable.unit_size if weight == 1 else weight * variable.unit_size

    def total(self, sizes: Sequence[Fraction], shifts: Sequence[Fraction]) -> Fraction:
        """For one size per action, and under `percentile` one shift."""
        total = self.l1 * (sum(sizes[1:], sizes[0]) if sizes else 0)
        if self.l0 or self.linf:
            total += self.l0 * len(sizes) + self.linf * max(sizes, default=0)
        if self.l2:
            moved = [size for size in sizes if size]
            total += self.l2 * (sum(moved) if len(moved) < 2 else exact(math.hypot(*moved)))
        return total + self.percentile * sum(shifts) if self.percentile else total


@dataclass(frozen=True)
class Distribution:
    """A column's empirical distribution: its distinct values, and how many rows are at or below each."""

    values: Sequence[Fraction]
    counts: Sequence[int]

    def share(self, value: Fraction) -> Fraction:
        """The share of rows at or below the value."""
        index = bisect_right(self.values, value)
        return Fraction(self.counts[index - 1], self.counts[-1]) if index else Fraction(0)
