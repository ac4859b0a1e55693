"""An audit's cost in the features' own units: what a change to each lever costs, and what a cost buys."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from mace_causal.results.result import Result
from mace_causal.semantics.cost import Objective, Price
from mace_causal.semantics.request import ON_CAUSES_ONLY
from mace_causal.spec.actions import Add
from mace_causal.spec.cost import NORMS
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import exact
from mace_causal.spec.rows import plain, read_value, show_value
from mace_causal.spec.variable import Variable
from mace_causal.spec.world import World

_DIGITS = 9
"""A real feature with no step is measured to this many digits of its largest change."""
_FLOAT_ERROR = Fraction(1, 10**12)
"""A cost of 1/12 has been through a float, and must still buy one month in twelve."""


@dataclass(frozen=True)
class Move:
    """Acting on one feature in one direction, and on nothing else."""

    variable: Variable
    sign: int
    """1 or -1. For a change of category, 0."""
    price: Price

    @property
    def name(self) -> dict[str, str]:
        direction = {1: "increase", -1: "decrease", 0: "change"}[self.sign]
        return {"feature": self.variable.name, "direction": direction}

    @property
    def start(self) -> Fraction | None:
        """The percentile cost depends on where a change starts, so it is told from the data's median."""
        if (data := self.price.distribution) is None:
            return None
        return data.values[bisect_left(data.counts, data.counts[-1] / 2)]

    @property
    def room(self) -> Fraction:
        """The most that anyone may change it by, or from the `start` if there is one."""
        variable, room = self.variable, self.variable.span
        if self.start is not None and variable.bounds:
            room = max(self.sign * (variable.bounds[self.sign > 0] - self.start), Fraction(0))
        return room if variable.max_change is None else min(room, variable.max_change)

    @property
    def grain(self) -> Fraction:
        if self.variable.step or self.variable.kind != "real":
            return self.variable.step or Fraction(1)
        return _power_of_ten_below(self.room or Fraction(1)) / Fraction(10) ** _DIGITS

    @property
    def counts(self) -> range:
        """The changes that are allowed, in grains."""
        return range(max(math.ceil(self.variable.min_change / self.grain), 1), self.room // self.grain + 1)

    def cost(self, change: Fraction) -> Fraction:
        cost = self.price.fee + self.price.per_unit_alone * change
        if (data := self.price.distribution) and (start := self.start) is not None:
            cost += self.price.per_share * abs(data.share(start + self.sign * change) - data.share(start))
        return cost

    def bought_by(self, cost: float) -> Fraction:
        """The largest allowed change that costs no more than this, or 0 if there is none."""
        budget, grain = exact(cost) * (1 + _FLOAT_ERROR), self.grain
        # By hand, since a fine step over wide bounds has more counts than `bisect` can index.
        low, high = self.counts.start - 1, self.counts.stop
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.cost(middle * grain) <= budget else (low, middle)
        return low * grain if low in self.counts else Fraction(0)

    @property
    def example(self) -> Fraction:
        """An allowed change of a round size, to quote a price for."""
        wanted = self.variable.scale or _power_of_ten_below(self.room / 5)
        return min(max(math.ceil(wanted / self.grain), self.counts[0]), self.counts[-1]) * self.grain

    def made_in(self, result: Result) -> Fraction | None:
        """The size of the change, if the plan makes this move."""
        if (action := result.actions.get(self.variable.name)) is None:
            return None
        if isinstance(action, Add):
            change = exact(action.amount)
        else:
            old = result.factual[self.variable.name]
            change = read_value(self.variable, action.value) - read_value(self.variable, old)
        size = self.sign * change if self.sign else Fraction(change != 0)
        return size if size > 0 else None


def _power_of_ten_below(size: Fraction) -> Fraction:
    return Fraction(10) ** math.floor(math.log10(size))


def moves_of(world: World, method: str) -> list[Move]:
    """All that the problem allows, before anyone's preferences."""
    objective = Objective(world, world.cost)

    def open_to(variable: Variable) -> Iterator[Move]:
        down, up = objective.prices(variable.name)
        if variable.kind == "categorical":
            yield Move(variable, 0, up)
            return
        if variable.direction != "decrease":
            yield Move(variable, 1, up)
        if variable.direction != "increase":
            yield Move(variable, -1, down)

    return [
        move
        for name, variable in world.variables.items()
        if variable.role == "actionable" and (method not in ON_CAUSES_ONLY or name in world.causes)
        for move in open_to(variable)
        if move.counts and len(variable.categories) != 1
    ]


def price_list(world: World, moves: Sequence[Move]) -> dict[str, Any]:
    return {
        "norms": {norm: float(weight) for norm in NORMS if (weight := getattr(world.cost, norm))},
        "levers": [
            {
                **move.name,
                "label": move.variable.label or move.variable.name,
                "unit": move.variable.unit,
                "kind": move.variable.kind,
                "level_size": _level_size(move.variable),
                "start": plain(show_value(move.variable, move.start)),
                "fee": float(move.price.fee),
                "example_change": float(move.example),
                "example_cost": float(move.cost(move.example)),
                "largest_change": float(move.counts[-1] * move.grain),
            }
            for move in moves
        ],
        "joint_actions": [{"name": n, "cost": float(joint.cost)} for n, joint in world.joint_actions.items()],
    }


def _level_size(variable: Variable) -> float | None:
    """For an ordinal whose levels are numbers that rise evenly, such as terms of 36, 48 and 60 months."""
    if variable.kind != "ordinal" or not all(map(is_number, variable.categories)):
        return None
    sizes = {exact(high) - exact(low) for low, high in pairwise(variable.categories)}
    return float(min(sizes)) if len(sizes) == 1 and min(sizes) > 0 else None


def in_own_units(moves: Sequence[Move], plans: Sequence[Result]) -> Iterator[dict[str, Any]]:
    """For each move: what these plans' median cost would buy of it, and how much of it they ask for."""
    median = float(np.median([plan.cost or 0.0 for plan in plans])) if plans else None
    for move in moves:
        changes = [float(size) for plan in plans if (size := move.made_in(plan))]
        yield {
            **move.name,
            "median_cost_buys": None if median is None else float(move.bought_by(median)),
            "plans": len(changes),
            "median_change": float(np.median(changes)) if changes else None,
        }
