"""The cost as the engines see it: a price for each action, and two norms across the actions.

    cost = sum(fee + per_size * size + per_share * shift) + euclidean * l2(sizes) + largest * max(sizes)

An action's size is its rate times its change, and its shift is the share of the data that it moves past.
"""

import math
import sys
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from mace_causal.spec.cost import Cost, Distribution
from mace_causal.spec.numbers import as_float
from mace_causal.spec.world import World


class PriceInFloats(NamedTuple):
    """The fields of a `Price`, as the nearest floats."""

    fee: float
    rate: float
    per_size: float
    per_share: float
    per_unit: float
    per_unit_alone: float
    across_range: float
    """The size of a change across the feature's whole range, or 1 if that has no end."""


@dataclass(frozen=True)
class Price:
    """What an action on one feature costs, in one direction."""

    fee: Fraction
    """For acting at all."""
    rate: Fraction
    """The size of a change of one unit, one level, or to another category."""
    per_size: Fraction
    per_share: Fraction
    distribution: Distribution | None
    """None where shifts are not charged for."""
    per_unit: Fraction
    """One more unit of change adds at least this, whatever the other actions are."""
    per_unit_alone: Fraction
    """What a unit of change costs if no other action is taken, apart from its shift."""
    grows_with_size: bool
    """Whether a larger action always costs more."""
    in_floats: PriceInFloats


class Prices(NamedTuple):
    """They differ only by their weights. If those are equal, the two are one object."""

    down: Price
    up: Price

    @property
    def cheaper(self) -> Price:
        return self.up if self.up is self.down else min(self, key=_weight)

    @property
    def dearer(self) -> Price:
        return self.up if self.up is self.down else max(self, key=_weight)


def _weight(price: Price) -> tuple[Fraction, Fraction]:
    return price.rate, price.per_share


class Objective:
    """A world's cost, priced. It depends on no row."""

    def __init__(self, world: World, cost: Cost) -> None:
        self._world, self.cost = world, cost
        self._prices: dict[str, Prices] = {}
        self.euclidean, self.largest = cost.l2, cost.linf
        self.steepness = cost.l1 + cost.l2 + cost.linf + cost.percentile
        """Roughly the most that one more unit of size can add."""

    @cached_property
    def total_size(self) -> "Objective":
        """What is minimised while a plan's actions are shrunk."""
        return Objective(self._world, Cost(l1=Fraction(1), is_weighted=False))

    def prices(self, name: str) -> Prices:
        if name not in self._prices:
            down, up = self._priced(name, -1), self._priced(name, 1)
            self._prices[name] = Prices(up if down == up else down, up)
        return self._prices[name]

    def joint_fee(self, name: str) -> Fraction:
        return self._world.joint_actions[name].cost

    def _priced(self, name: str, direction: int) -> Price:
        cost, variable = self.cost, self._world.variables[name]
        rate = cost.rate(variable, direction)
        distribution = self._world.distributions.get(name) if cost.percentile else None
        # Categories have no order to shift in, so the percentile cost charges for their size.
        per_size = cost.l1 if distribution else cost.l1 + cost.percentile
        amounts = {
            "fee": cost.l0 + variable.fixed_cost,
            "rate": rate,
            "per_size": per_size,
            "per_share": cost.percentile * variable.weight(direction) if distribution else Fraction(0),
            "per_unit": rate * per_size,
            "per_unit_alone": rate * (per_size + cost.l2 + cost.linf),
        }
        size_of_range = rate * variable.span if variable.span < math.inf else 1.0
        across_range = as_float(size_of_range, beyond=sys.float_info.max)
        return Price(
            **amounts,
            distribution=distribution,
            grows_with_size=bool(rate and (cost.l1 or cost.l2)),
            in_floats=PriceInFloats(
                **{key: float(x) for key, x in amounts.items()}, across_range=across_range
            ),
        )
