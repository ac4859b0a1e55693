"""What is within reach at a cost: how far each action can go, and which leaves and ReLUs still matter.

Everything here errs on the wide side, so that a proof about what is left is a proof about the whole.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from mace_causal.encoders.linear import ZERO
from mace_causal.predictors.forms import Network, Trees, activate
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.cost import Price
from mace_causal.spec.cost import Distribution
from mace_causal.spec.numbers import Bools, Bound, Floats, Ints

_PAD = 1e-9  # relative; far above the rounding of any sum made here


def lever_within(lever: Lever, threshold: Bound) -> Lever | None:
    """The lever cut down to the actions that cost at most the threshold; None if there are none."""
    if threshold == math.inf:
        return lever
    budget = Fraction(threshold) - lever.fee
    if budget < 0:
        return None
    if lever.variable.kind == "categorical":
        is_afforded = lever.least_price.per_unit_alone <= budget
        return lever.between(lever.low, lever.high) if is_afforded else lever.between(ZERO, ZERO)
    down, up = lever.prices
    low, high = _changes_within(down, lever.old, budget)
    return lever.between(low, high if up is down else _changes_within(up, lever.old, budget)[1])


def _changes_within(price: Price, old: Fraction, budget: Fraction) -> tuple[Bound, Bound]:
    low: Bound = -budget / price.per_unit_alone if price.per_unit_alone else -math.inf
    high = -low
    if price.distribution and price.per_share:
        least, most = _values_within(price.distribution, old, budget / price.per_share)
        low, high = max(low, least - old), min(high, most - old)
    return low, high


def _values_within(distribution: Distribution, old: Fraction, shift: Fraction) -> tuple[Bound, Bound]:
    rows, share = distribution.counts[-1], distribution.share(old)
    beyond = bisect_right(distribution.counts, (share + shift) * rows)
    return (
        distribution.values[bisect_left(distribution.counts, (share - shift) * rows)]
        if share > shift
        else -math.inf,
        distribution.values[beyond] if beyond < len(distribution.values) else math.inf,
    )


@dataclass(frozen=True)
class Axes:
    """Where a point can lie on each axis of a tree ensemble, and the least that getting there costs."""

    low: Floats
    """NaN where the value is missing."""
    high: Floats
    positions: Bools
    """Axes by positions, for the variables with categories."""
    free_low: Floats
    free_high: Floats
    """What the value spans with no action of its own. For a variable with categories, one position."""
    fee: Floats
    """What leaving that span costs; 0 where nothing is known."""
    price: Floats
    """What it costs on top, per unit."""


def live_nodes(trees: Trees, axes: Axes, budget: float) -> Bools:
    """The nodes that some point within the budget reaches."""
    live = np.zeros(len(trees.axis), dtype=bool)
    priced = np.flatnonzero(axes.fee + axes.price > 0) if budget < math.inf else np.zeros(0, dtype=int)
    # Each node carries what its path costs on each priced axis. The last column takes the free moves.
    column = np.full(len(trees.axes), len(priced))
    column[priced] = np.arange(len(priced))
    nodes, spent = trees.roots, np.zeros((len(trees.roots), len(priced) + 1))
    while nodes.size:
        live[nodes] = True
        inner = trees.axis[nodes] >= 0
        nodes, spent = nodes[inner], spent[inner]
        rows, columns = np.arange(len(nodes)), column[trees.axis[nodes]]
        reached = []
        for children, (is_open, entry_cost) in zip(
            (trees.left, trees.right), _sides(trees, axes, nodes), strict=True
        ):
            after = spent.copy()
            after[rows, columns] = np.maximum(after[rows, columns], entry_cost)
            keep = is_open & (after[:, :-1].sum(axis=1) <= budget * (1 + _PAD))
            reached.append((children[nodes[keep]], after[keep]))
        nodes, spent = (np.concatenate(parts) for parts in zip(*reached, strict=True))
    return live


def _sides(trees: Trees, axes: Axes, nodes: Ints) -> list[tuple[Bools, Floats]]:
    """For the left and then the right side of each node: whether it is open, and what entering it costs."""
    axis, cut = trees.axis[nodes], trees.cut[nodes]
    low, high, by_set = axes.free_low[axis], axes.free_high[axis], trees.left_set[nodes] >= 0
    missing = np.isnan(axes.low[axis])
    left, right = axes.low[axis] <= cut, axes.high[axis] > cut
    free_left, free_right = low <= cut, high > cut
    if (chosen := by_set & ~missing).any():
        sets, open_positions = trees.left_sets[trees.left_set[nodes[chosen]]], axes.positions[axis[chosen]]
        left[chosen] = (sets & open_positions).any(axis=1)
        right[chosen] = (~sets & open_positions).any(axis=1)
        free_left[chosen] = sets[np.arange(len(sets)), low[chosen].astype(int)]
        free_right[chosen] = ~free_left[chosen]
    left[missing], right[missing] = trees.missing_left[nodes[missing]], ~trees.missing_left[nodes[missing]]
    with np.errstate(invalid="ignore"):
        start = np.where(free_left, high, low)
        distance = np.abs(cut - start) - 4 * np.spacing(np.abs(cut) + np.abs(start))
    distance = np.where(by_set, 1.0, np.where(np.isfinite(distance), np.maximum(distance, 0.0), 0.0))
    entry_cost = axes.fee[axis] + axes.price[axis] * distance
    return [(left, np.where(free_left, 0.0, entry_cost)), (right, np.where(free_right, 0.0, entry_cost))]


@dataclass(frozen=True)
class Region:
    """Points s in a box that holds 0 on every priced side, with `price @ |s| <= budget`."""

    low: Floats
    high: Floats
    price: Floats
    budget: float

    def most(self, slopes: Floats) -> Floats:
        """The maximum of `s @ slopes` for each column: a fractional knapsack."""
        gains = np.maximum(slopes * self.low[:, None], slopes * self.high[:, None])
        priced = self.price > 0
        if self.budget == math.inf or not priced.any():
            return np.asarray(gains.sum(axis=0))
        worth = np.abs(slopes[priced]) / self.price[priced, None]
        order = np.argsort(-worth, axis=0)
        spends = np.where(slopes > 0, self.high[:, None], -self.low[:, None]) * self.price[:, None]
        spends = np.take_along_axis(spends[priced], order, axis=0)
        afforded = np.clip(self.budget * (1 + _PAD) - (np.cumsum(spends, axis=0) - spends), 0.0, spends)
        return np.asarray(
            gains[~priced].sum(axis=0) + (afforded * np.take_along_axis(worth, order, axis=0)).sum(axis=0)
        )


def neuron_bounds(
    network: Network, slopes: Floats, offsets: Floats, region: Region, magnitudes: Sequence[Floats]
) -> list[tuple[Floats, Floats]]:
    """Each layer's range before its activation, when the inputs are `s @ slopes + offsets`.

    Every earlier activation is replaced by a line above and a line below it, back to the inputs.
    """
    first = network.layers[0]
    layers = [replace(first, weights=slopes @ first.weights, bias=offsets @ first.weights + first.bias)]
    layers += network.layers[1:]
    bounds: list[tuple[Floats, Floats]] = []
    lines: list[tuple[Floats, Floats, Floats, Floats]] = []
    for depth, layer in enumerate(layers):
        weights, bias = np.hstack([layer.weights, -layer.weights]), np.hstack([layer.bias, -layer.bias])
        for before, (up_slope, up_shift, down_slope, down_shift) in zip(
            layers[:depth][::-1], lines[::-1], strict=True
        ):
            rising, falling = np.maximum(weights, 0.0), np.minimum(weights, 0.0)
            weights = rising * up_slope[:, None] + falling * down_slope[:, None]
            bias = bias + up_shift @ rising + down_shift @ falling + before.bias @ weights
            weights = before.weights @ weights
        high, minus_low = np.split(region.most(weights) + bias, 2)
        pad = _PAD * magnitudes[depth]
        bounds.append((-minus_low - pad, high + pad))
        lines.append(_lines_around(network, *bounds[-1]))
    return bounds


def _lines_around(network: Network, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The slope and shift of a line above the activation on [low, high], and of one below it."""
    zero = np.zeros_like(low)
    if network.activation == "identity":
        return zero + 1, zero, zero + 1, zero
    if network.activation == "relu":
        unstable = (low < 0) & (high > 0)
        chord = np.where(unstable, high / np.where(unstable, high - low, 1.0), (low >= 0) * 1.0)
        return chord, np.where(unstable, -chord * low, 0.0), np.where(high + low > 0, 1.0, 0.0), zero
    # An S-curve is flattest at an end of the range, so lines of that slope through the ends enclose it.
    at_low, at_high = activate(network.activation, low), activate(network.activation, high)
    floor = -1.0 if network.activation == "tanh" else 0.0
    slope = np.minimum((1 - at_low) * (at_low - floor), (1 - at_high) * (at_high - floor))
    return slope, at_high - slope * high, slope, at_low - slope * low
