"""The dual simplex method. It only suggests multipliers: `Program.proved_by` says what they prove."""

import math
from collections.abc import Iterable
from operator import mul

from mace_causal.engines.linear.program import Limit, Program, narrowed
from mace_causal.engines.protocol import Undecided

TOLERANCE = 1e-13
"""The share of its size by which a variable may miss its limits."""


class Tableau:
    """The cost and each basic variable as sums of the others, which rest where they cost least."""

    def __init__(self, program: Program) -> None:
        self._program, self.low, self.high = program, program.low, program.high
        self._basic, self._resting = list(program.rows), list(program.costs)
        self._table = [[row.get(column, 0.0) for column in self._resting] for row in program.rows.values()]
        self._reduced_costs = list(program.costs.values())
        self._at = [min(max(0.0, self.low[at]), self.high[at]) for at in self._resting]
        self._values: list[float] = []
        """Of the basic variables."""

    def within(self, limits: Iterable[Limit]) -> "Tableau | None":
        """A tableau that starts from this one, with tighter limits. None if they cross."""
        if (ends := narrowed(self.low, self.high, limits)) is None:
            return None
        low, high = ends
        other = object.__new__(Tableau)
        other._program, other._reduced_costs, other._values = self._program, self._reduced_costs, []
        other.low, other.high, other._table = low, high, self._table.copy()
        other._basic, other._resting = self._basic.copy(), self._resting.copy()
        other._at = [min(max(x, low[at]), high[at]) for at, x in zip(self._resting, self._at, strict=True)]
        return other

    @property
    def cost(self) -> float:
        return float(sum(map(mul, self._reduced_costs, self._at)))

    @property
    def point(self) -> dict[int, float]:
        return dict(zip(self._resting + self._basic, self._at + self._values, strict=True))

    def bound(self) -> float:
        """Proved: no point within the limits costs less."""
        return self._program.proved_by(
            self._on_rows(self._reduced_costs), self._program.costs, self.low, self.high
        )

    def solve(self) -> bool:
        """False if it is proved that no point lies within the limits. May raise `Undecided`."""
        for _ in range(4 * len(self.low)):
            self._values = [sum(map(mul, line, self._at)) for line in self._table]
            if not math.isfinite(sum(self._values)):
                break
            line, shortfall = self._worst_miss()
            if not shortfall:
                return True
            entering = self._make_up(line, shortfall)
            if entering is None:
                if self._proves_no_point(line, math.copysign(1.0, shortfall)):
                    return False
                break
            leaving = self._basic[line]
            self._pivot(line, entering)
            self._at[entering] = self.low[leaving] if shortfall > 0 else self.high[leaving]
        raise Undecided

    def _worst_miss(self) -> tuple[int, float]:
        """The line whose variable is furthest outside its limits, and by how much it must rise."""
        worst, found = TOLERANCE, (0, 0.0)
        for line, variable in enumerate(self._basic):
            value, low, high = self._values[line], self.low[variable], self.high[variable]
            if not low <= value <= high:
                shortfall = (low if value < low else high) - value
                if (share := abs(shortfall) / (self._program.sizes[variable] or 1.0)) > worst:
                    worst, found = share, (line, shortfall)
        return found

    def _make_up(self, line: int, shortfall: float) -> int | None:
        """Move the variables that help most cheaply to their limits, up to the first that has enough room."""
        offers, sizes = [], self._program.sizes
        slack = TOLERANCE * sizes[self._basic[line]]
        for place, (variable, weight) in enumerate(zip(self._resting, self._table[line], strict=True)):
            # A weight that is only what rounding left of 0 would ruin the table as a pivot.
            if abs(weight) * sizes[variable] > slack:
                end = self.high[variable] if (weight > 0) == (shortfall > 0) else self.low[variable]
                if room := abs(weight * (end - self._at[place])):
                    offers.append((abs(self._reduced_costs[place] / weight), -room, place, end))
        left = abs(shortfall) - slack
        for _, less_room, place, end in sorted(offers):
            if (left := left + less_room) <= 0:
                return place
            self._at[place] = end
        return None

    def _pivot(self, line: int, place: int) -> None:
        """Swap a basic variable for a resting one. Lines are replaced, since other tableaus share them."""
        pivot = self._table[line][place]
        solved = [-weight / pivot for weight in self._table[line]]
        solved[place] = 1 / pivot

        def substituted(weights: list[float]) -> list[float]:
            if not (factor := weights[place]):
                return weights
            result = [weight + factor * other for weight, other in zip(weights, solved, strict=True)]
            result[place] = factor / pivot
            return result

        self._table = [solved if at == line else substituted(each) for at, each in enumerate(self._table)]
        self._reduced_costs = substituted(self._reduced_costs)
        self._basic[line], self._resting[place] = self._resting[place], self._basic[line]

    def _proves_no_point(self, line: int, sign: float) -> bool:
        """With no costs, a bound above 0 is a contradiction."""
        multipliers = self._on_rows([-sign * weight for weight in self._table[line]])
        if self._basic[line] in self._program.rows:
            multipliers[self._basic[line]] = sign
        return self._program.proved_by(multipliers, {}, self.low, self.high) > 0

    def _on_rows(self, weights: list[float]) -> dict[int, float]:
        rows = self._program.rows
        return {
            at: weight for at, weight in zip(self._resting, weights, strict=True) if weight and at in rows
        }
