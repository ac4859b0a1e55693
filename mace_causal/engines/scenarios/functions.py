"""Enclosures of fitted functions: those drawn for an equation, a library's chain of steps, and trees."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from mace_causal.engines.scenarios.enclosures import (
    ROUNDING,
    Arithmetic,
    Enclosure,
    shared_out,
    stacked,
    widened,
)
from mace_causal.predictors.chains import LARGEST, Chain
from mace_causal.spec.noise.functions import DrawnTrees, Functions, Hinges
from mace_causal.spec.numbers import Bools, Floats, Ints

_ENDLESS = 1e150


def drawn_function(
    arithmetic: Arithmetic, functions: Functions, inputs: Sequence[Enclosure], output: int
) -> Enclosure:
    """There is one function for each pair."""
    if isinstance(functions, DrawnTrees):
        return _drawn_trees(arithmetic, functions, stacked(inputs, functions.count), output)
    return _hinges(arithmetic, functions, inputs, output)


def _hinges(arithmetic: Arithmetic, hinges: Hinges, inputs: Sequence[Enclosure], output: int) -> Enclosure:
    """Each hinge is replaced by its chord over the inputs' ranges, which leaves one line in the inputs."""
    slopes, bias, stray = hinges.slopes[:, :, output], hinges.bias[:, output], np.zeros(hinges.count)
    ranges = stacked(inputs, hinges.count)
    low, high = (
        np.nan_to_num((end.T - hinges.centre) / hinges.spread, nan=0.0, posinf=_ENDLESS, neginf=-_ENDLESS)
        for end in (ranges.low, ranges.high)
    )
    size = np.maximum(np.abs(low), np.abs(high)) + np.abs(hinges.centre) / hinges.spread
    rounding = np.abs(bias) + (np.abs(slopes) * size).sum(axis=1)
    doubt = np.zeros(slopes.shape)
    if hinges.offsets.size:
        bends, sizes = hinges.bends[:, :, output], np.abs(hinges.directions)
        middle = _product(low / 2 + high / 2, hinges.directions) + hinges.offsets
        reach = _product(high / 2 - low / 2, sizes)
        least, most = middle - reach, middle + reach
        chord = np.where(least >= 0, 1.0, np.where(most <= 0, 0.0, most / (most - least)))
        gap = chord * np.maximum(-least, 0.0) / 2
        slopes = slopes + _product(bends * chord, hinges.directions.swapaxes(1, 2))
        bias = bias + (bends * (chord * hinges.offsets + gap)).sum(axis=1)
        stray = (np.abs(bends) * gap).sum(axis=1)
        rounding += (np.abs(bends) * (_product(size, sizes) + np.abs(hinges.offsets))).sum(axis=1)
        doubt = _product(np.abs(bends) * (gap > 0), sizes.swapaxes(1, 2)) / hinges.spread
    weights = slopes / hinges.spread
    constant = arithmetic.point(bias - weights @ hinges.centre)
    is_endless = (size >= _ENDLESS).any(axis=1) & bool(hinges.offsets.size)
    error = np.where(is_endless, np.inf, stray + ROUNDING * rounding)
    line = arithmetic.sum([1.0, *weights.T], [constant, *inputs], error)
    return line._replace(
        blame=line.blame + sum(d * x.blame for d, x in zip(doubt.T / 4, inputs, strict=True))
    )


def _product(rows: Floats, matrices: Floats) -> Floats:
    """Each row times its own matrix, or all times the only one."""
    return np.asarray(rows @ matrices[0] if len(matrices) == 1 else np.einsum("np,npm->nm", rows, matrices))


def _drawn_trees(arithmetic: Arithmetic, trees: DrawnTrees, inputs: Enclosure, output: int) -> Enclosure:
    def sides(nodes: Ints, pairs: Ints) -> tuple[Bools, Bools]:
        axes, cuts = trees.axis[nodes], trees.cut[nodes]
        return inputs.low[axes, pairs] <= cuts, inputs.high[axes, pairs] > cuts

    reached = Reached(trees, trees.roots[None, :], sides, inputs)
    return reached.total(
        arithmetic, trees.values[:, output], trees.values[:, output], inputs.is_void.any(axis=0)
    )


class Reached:
    """The leaves that each pair can reach in each tree, and the splits that it straddles on the way."""

    def __init__(
        self, trees: Any, roots: Ints, sides: Callable[[Ints, Ints], tuple[Bools, Bools]], axes: Enclosure
    ) -> None:
        """`roots` are trees by pairs. `sides` tells whether pairs can go left at nodes, and whether right."""
        self._shape, self._axes = roots.shape, axes
        nodes, walks = roots.ravel(), np.arange(roots.size)
        leaves, straddled = [], [np.zeros((2, 0), dtype=int)]
        while nodes.size:
            is_leaf = trees.axis[nodes] < 0
            leaves.append(np.array([walks[is_leaf], nodes[is_leaf]]))
            nodes, walks = nodes[~is_leaf], walks[~is_leaf]
            left, right = sides(nodes, walks % roots.shape[1])
            straddled.append(np.array([walks[left & right], trees.axis[nodes[left & right]]]))
            nodes = np.concatenate([trees.left[nodes[left]], trees.right[nodes[right]]])
            walks = np.concatenate([walks[left], walks[right]])
        self._leaves, self._straddled = np.hstack(leaves), np.hstack(straddled)

    def total(self, arithmetic: Arithmetic, least: Floats, most: Floats, is_void: Any = False) -> Enclosure:
        """The sum over the trees, from the least and the most that each leaf may add."""
        (walks, leaves), (trees, pairs) = self._leaves, self._shape
        low, high = np.full(trees * pairs, np.inf), np.full(trees * pairs, -np.inf)
        np.minimum.at(low, walks, least[leaves])
        np.maximum.at(high, walks, most[leaves])
        walks, axes = self._straddled
        shares = (high - low)[walks] / np.bincount(walks, minlength=1)[walks]
        by_axis = np.bincount(axes * pairs + walks % pairs, shares, len(self._axes.low) * pairs)
        blame = shared_out(self._axes.blame, by_axis.reshape(-1, pairs).astype(float)).sum(
            axis=1, keepdims=True
        )
        low, high = (end.reshape(self._shape).sum(axis=0, keepdims=True) for end in (low, high))
        return arithmetic.between(low, high, blame, is_void)


def chain_of(arithmetic: Arithmetic, x: Enclosure, chain: Chain) -> Enclosure:
    """A chain is monotone between its cuts, so its extremes lie at the ends of the range, or beside a cut."""
    first, last = np.broadcast_arrays(*(np.clip(end, -LARGEST, LARGEST) for end in (x.low, x.high)))
    beside = np.column_stack([chain.cuts, np.nextafter(chain.cuts, np.inf)]).ravel()
    values = np.append(chain.at(beside), np.nan)
    starts, ends = np.searchsorted(beside, first.ravel()), np.searchsorted(beside, last.ravel(), "right")
    spans = np.column_stack([starts, ends]).ravel()

    def extreme(pick: Any) -> Floats:
        inner = np.where(starts < ends, pick.reduceat(values, spans)[::2], np.nan).reshape(first.shape)
        return np.asarray(reduce(pick, (chain.at(first), chain.at(last), inner)))

    low, high = extreme(np.fmin), extreme(np.fmax)
    # Rounding can make a chain turn back a little between its cuts. At a single float, it is what it is.
    noise = 6 * sum(step.noise for step in chain.steps) + ROUNDING
    floor = noise * max((step.floor for step in chain.steps), default=0.0)
    wide_low, wide_high = widened(low - floor, high + floor, noise)
    low, high = np.where(first < last, wide_low, low), np.where(first < last, wide_high, high)
    return arithmetic.between(low, high, shared_out(x.blame, high - low), x.is_void | np.isnan(low))
