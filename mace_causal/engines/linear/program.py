"""A small mixed-integer program, and the bound that any multipliers prove for it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

Terms: TypeAlias = Mapping[int, float]
"""A multiple of each of some columns."""

ROUNDING = 2.0**-50
"""A few times the share by which one operation rounds."""
VAST = 1e100
"""Numbers between this and its inverse can be multiplied and divided within the range of floats."""


class Limit(NamedTuple):
    variable: int
    low: float
    high: float


Side: TypeAlias = tuple[Limit, ...]
Either: TypeAlias = tuple[Side, ...]
"""A point must keep to all the limits of one of its sides."""


def narrowed(
    low: list[float], high: list[float], limits: Iterable[Limit]
) -> tuple[list[float], list[float]] | None:
    """Copies of these ends that keep to the limits too. None if they cross."""
    low, high = low.copy(), high.copy()
    for variable, least, most in limits:
        low[variable], high[variable] = max(low[variable], least), min(high[variable], most)
        if low[variable] > high[variable]:
            return None
    return low, high


@dataclass
class Program:
    """Its variables are columns, which have a cost and finite bounds, and rows, which are sums of columns.

    Each number may be the nearest float to the one that is meant.
    """

    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    """The most that each variable can be in size. For a row, nothing in it is taken to cancel."""
    costs: dict[int, float] = field(default_factory=dict)
    """By column. One that costs anything starts from 0."""
    rows: dict[int, Terms] = field(default_factory=dict)
    whole: list[int] = field(default_factory=list)
    eithers: list[Either] = field(default_factory=list)
    margins: dict[int, float] = field(default_factory=dict)
    """For a row whose bounds are generous: how far inside them a point is sure to work."""

    def column(self, low: float, high: float, cost: float = 0.0, *, whole: bool) -> int:
        column = self._variable(low, high, max(-low, high))
        self.costs[column] = cost
        if whole:
            self.whole.append(column)
        return column

    def row(self, terms: Terms, low: float = -math.inf, high: float = math.inf) -> int:
        row = self._variable(low, high, self.size(terms))
        self.rows[row] = terms
        return row

    def copy(self) -> "Program":
        """One to which rows can be added."""
        return replace(self, low=[*self.low], high=[*self.high], sizes=[*self.sizes], rows={**self.rows})

    def within(self, limits: Iterable[Limit]) -> "Program | None":
        """A copy with tighter limits. None if they cross."""
        ends = narrowed(self.low, self.high, limits)
        return None if ends is None else replace(self, low=ends[0], high=ends[1])

    def cost_at(self, point: Mapping[int, float]) -> float:
        return sum([each * point[column] for column, each in self.costs.items()])

    def size(self, terms: Terms) -> float:
        return sum([abs(weight) * self.sizes[column] for column, weight in terms.items()])

    def _variable(self, low: float, high: float, size: float) -> int:
        self.low.append(low)
        self.high.append(high)
        self.sizes.append(size)
        return len(self.sizes) - 1

    def proved_by(
        self, multipliers: Mapping[int, float], costs: Terms, low: Sequence[float], high: Sequence[float]
    ) -> float:
        """A bound on these costs within these limits. Poor multipliers give a weak bound, never a false one.

        The cost is each row times its multiplier, plus what that leaves of each column's cost. Each of these
        parts is least at one of its limits.
        """
        left, bound, magnitude = dict(costs), 0.0, self.size(costs)
        for row, multiplier in multipliers.items():
            end = low[row] if multiplier > 0 else high[row]
            if math.isfinite(end):
                bound += multiplier * end
                magnitude += abs(multiplier) * (abs(end) + self.sizes[row])
                for column, weight in self.rows[row].items():
                    left[column] = left.get(column, 0.0) - multiplier * weight
        bound += sum([cost * (low[column] if cost > 0 else high[column]) for column, cost in left.items()])
        bound -= ROUNDING * (len(self.sizes) + 8) * magnitude
        return bound if math.isfinite(bound) else -math.inf
