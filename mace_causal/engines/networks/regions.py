"""The plans that a node stands for: ranges of the free variables, and a budget that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mace_causal.engines.linear.program import Limit, Program
from mace_causal.spec.numbers import Floats

_PAD = 1 + 1e-12


class FreeVariables:
    """The program's variables that settle all the others: the actions, and what each equation rounds away."""

    def __init__(self, program: Program, holding: Mapping[int, int], whole: Sequence[int]) -> None:
        """`holding` has the row that sets each of some columns, parents first. The other columns are free."""
        self.program = program
        self.places = np.array([holding.get(column, column) for column in program.costs])
        self.costs = np.array(list(program.costs.values()))
        self.is_whole = np.isin(self.places, whole)
        self.effects = np.zeros((len(self.places), len(program.sizes)))
        """Free variables by the program's variables: how far each moves each column."""
        self.effects[np.arange(len(self.places)), list(program.costs)] = 1.0
        self.effect_sizes = self.effects.copy()
        """The same, if nothing cancelled."""
        for column, row in holding.items():
            # The row is the sum of its other terms, less the column.
            self.effects[:, column] *= -1
            for other, weight in program.rows[row].items():
                if other != column:
                    self.effects[:, column] += weight * self.effects[:, other]
                    self.effect_sizes[:, column] += abs(weight) * self.effect_sizes[:, other]

    def region(self, program: Program, ceiling: float) -> "Region | None":
        """What costs at most the ceiling within the program's limits. None if nothing does."""
        least, most = np.take(program.low, self.places), np.take(program.high, self.places)
        spare = ceiling * _PAD - self.costs @ least
        if spare < 0:
            return None
        affordable = np.divide(
            spare * _PAD, self.costs, out=np.full(len(least), np.inf), where=self.costs > 0
        )
        widths = np.minimum(most - least, np.where(self.is_whole, np.floor(affordable), affordable))
        return Region(self, least, widths, min(spare, self.costs @ widths * _PAD))


@dataclass(frozen=True)
class Region:
    free: FreeVariables
    corner: Floats
    """The lowest value of each free variable, which is also the cheapest."""
    widths: Floats
    spare: float
    """How much more than the corner a plan may cost."""

    def whole_limits(self) -> list[Limit]:
        """A program would otherwise spend the budget on part of a step that is too dear as a whole."""
        places, ends = self.free.places[self.free.is_whole], (self.corner + self.widths)[self.free.is_whole]
        return [Limit(at, -np.inf, end) for at, end in zip(places.tolist(), ends.tolist(), strict=True)]

    def greatest_rise(self, slopes: Floats) -> Floats:
        """For each line of slopes: the most that it can gain on the corner. That is a fractional knapsack.

        Any price on the budget gives a bound, so rounding in the choice of that price does no harm.
        """
        costs, lines = self.free.costs, np.arange(len(slopes))
        value = np.divide(np.maximum(slopes, 0.0), costs, out=np.zeros(slopes.shape), where=costs > 0)
        best_first = np.argsort(-value, axis=1)
        is_beyond = (costs * self.widths)[best_first].cumsum(axis=1) >= self.spare
        price = value[lines, best_first[lines, is_beyond.argmax(axis=1)]] * is_beyond[:, -1]
        return np.asarray(price * self.spare + np.maximum(slopes - price[:, None] * costs, 0.0) @ self.widths)
