"""Cuts that tell a relaxation that the ReLUs share one budget.

Within a budget, the actions are a mixture of corners: doing nothing, or spending it all on one action. A
ReLU is convex, so it is at most the same mixture of its values at the corners. Big-M rows alone let every
ReLU act as if the budget were spent on it. See Behl, Kumar, Torr and Dvijotham, NeurIPS 2021.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mace_causal.engines.milp.matrix import ProgramBuilder, Terms
from mace_causal.spec.numbers import Floats

_PAD = 1e-10  # relative; far above the rounding of any sum made here


@dataclass(frozen=True)
class Rectifier:
    """Columns with `above - below = terms + constant`. `below` is 0 if the switch is on, else `above` is."""

    above: int
    below: int
    switch: int
    rows: tuple[int, int]
    """The big-M rows of `above` and `below`."""
    terms: Terms
    constant: float


def add_hull_cuts(
    builder: ProgramBuilder,
    rectifiers: Sequence[Rectifier],
    prices: Terms,
    budget: float,
    cost: tuple[Terms, float],
) -> None:
    """The sum of price times size must be at most the cost, and the cost at most the budget."""
    corners = _Corners(builder, prices, budget * (1 + _PAD))
    spent = [(column, -rate * corners.budget) for share in corners.shares for column, rate in share]
    builder.row([*cost[0], *spent], [cost[1], _PAD * budget])
    least, most = corners.least, corners.most
    for rectifier in rectifiers:
        columns, weights = [c for c, _ in rectifier.terms], np.array([w for _, w in rectifier.terms])
        rising, falling = np.maximum(weights, 0.0), np.minimum(weights, 0.0)
        lows, highs = least[columns], most[columns]
        pad = _PAD * (np.abs(weights) @ np.maximum(-lows, highs).max(axis=1) + abs(rectifier.constant))
        top = rising @ highs + falling @ lows + rectifier.constant + pad
        bottom = rising @ lows + falling @ highs + rectifier.constant - pad
        up, down = corners.highest(top) + pad, corners.highest(-bottom) + pad
        most[rectifier.above] = np.maximum(top, 0.0)
        least[rectifier.above] = bottom if up > down else 0.0
        if min(up, down) < 0:
            builder.row([(rectifier.switch, 1.0)], [-1.0 * (up >= 0)], equal=True)
            continue
        corners.cap(rectifier.above, np.maximum(top, 0.0) + pad)
        if (top - bottom).max() > 4 * pad:
            corners.cap(rectifier.below, np.maximum(-bottom, 0.0) + pad)


class _Corners:
    """A function that is linear in the mixture is kept as its values at the corners, doing nothing first."""

    def __init__(self, builder: ProgramBuilder, prices: Terms, budget: float) -> None:
        self.builder, self.budget = builder, budget
        self.shares: list[Terms] = []
        """Each corner's share in the mixture."""
        ranges = np.array([column[:2] for column in builder.columns])
        places, limits = [], []
        for column, price in prices:
            (low, high), rate = ranges[column].tolist(), price / budget
            sides = [(high, [(column, rate)]), (low, [(column, -rate)])]
            if low < 0 < high:
                rise = builder.column(0.0, high, whole=False)
                builder.row([(rise, 1.0), (column, -1.0)], [])
                sides = [(high, [(rise, rate)]), (low, [(rise, rate), (column, -rate)])]
            for sign, (end, share) in zip((1, -1), sides, strict=True):
                if sign * end > 0:
                    self.shares.append(share)
                    places.append((column, sign / rate))
                    limits.append(min(sign * end * rate * (1 + _PAD), 1.0))
        self._limits = np.array(limits)
        self.least, self.most = (np.repeat(ends[:, None], len(places) + 1, axis=1) for ends in ranges.T)
        """Columns by corners: a function below each column, and one above it."""
        for table in (self.least, self.most):
            table[[column for column, _ in places]] = 0.0
            for corner, (column, value) in enumerate(places, 1):
                table[column, corner] = value

    def highest(self, values: Floats) -> float:
        """The maximum, given how much of each corner the ranges allow: a fractional knapsack."""
        gains = np.maximum(values[1:] - values[0], 0.0)
        order = np.argsort(-gains)
        limits = self._limits[order]
        return float(values[0] + gains[order] @ np.clip(1.0 - np.cumsum(limits) + limits, 0.0, limits))

    def cap(self, column: int, values: Floats) -> None:
        gains = zip((values[1:] - values[0]).tolist(), self.shares, strict=True)
        terms = [(part, gain * rate) for gain, share in gains if gain for part, rate in share]
        self.builder.row([(column, -1.0), *terms], [float(values[0])])
