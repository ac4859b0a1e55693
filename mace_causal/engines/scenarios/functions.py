"""Enclosures of fitted functions: those drawn for an equation, a library's chain of steps, and trees."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mace_causal.engines.scenarios.enclosures import (
    ROUNDING,
    Arithmetic,
    Enclosure,
    shared_out,
    stacked,
    widened,
)
from mace_causal.engines.scenarios.jumps import Jumps
from mace_causal.predictors.chains import LARGEST, Chain
from mace_causal.spec.noise.functions import Functions, Hinges
from mace_causal.spec.numbers import Bools, Floats, Ints

_ENDLESS = 1e150


def drawn_function(
    arithmetic: Arithmetic,
    jumps: Jumps,
    variable: str,
    functions: Functions,
    inputs: Sequence[Enclosure],
    output: int,
) -> Enclosure:
    """There is one function for each pair."""
    if isinstance(functions, Hinges):
        return _hinges(arithmetic, functions, inputs, output)
    trees, values = functions, functions.values[:, output]

    def sides(nodes: Ints, low: Floats, high: Floats) -> tuple[Bools, Bools]:
        return low <= trees.cut[nodes], high > trees.cut[nodes]

    axes = [Axis((variable, index), x, False) for index, x in enumerate(inputs)]
    is_void = reduce(np.logical_or, (x.is_void for x in inputs))
    return Reached(trees, trees.roots[None, :], axes, sides, jumps).total(arithmetic, values, values, is_void)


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


class Axis(NamedTuple):
    key: Hashable
    value: Enclosure
    is_certain: Any


class Reached:
    """The leaves that each pair can reach in each tree, and the splits that it straddles on the way."""

    def __init__(
        self,
        trees: Any,
        roots: Ints,
        axes: Sequence[Axis],
        sides: Callable[[Ints, Floats, Floats], tuple[Bools, Bools]],
        jumps: Jumps,
    ) -> None:
        """`roots` are trees by pairs. `sides` tells if ranges can go left at nodes, and if right."""
        self._shape, count = roots.shape, roots.shape[1]
        self._blame = stacked([axis.value for axis in axes], count).blame
        low, high, is_certain = np.zeros((3, len(axes), count))
        for at, axis in enumerate(axes):
            low[at], high[at] = jumps.kept_to_cases(axis.key, axis.value.low, axis.value.high)
            is_certain[at] = axis.is_certain
        onward = _past_settled_splits(trees, low.min(axis=1), high.max(axis=1), sides)
        nodes, walks = onward[roots.ravel()], np.arange(roots.size)
        lefts, rights = onward[trees.left], onward[trees.right]
        leaves, straddled = [], []
        while nodes.size:
            is_leaf = trees.axis[nodes] < 0
            leaves.append(np.array([walks[is_leaf], nodes[is_leaf]]))
            nodes, walks = nodes[~is_leaf], walks[~is_leaf]
            place = trees.axis[nodes] * count + walks % count
            left, right = sides(nodes, low.take(place), high.take(place))
            straddled.append(np.array([walks[both := left & right], nodes[both]]))
            nodes = np.concatenate([lefts[nodes[left]], rights[nodes[right]]])
            walks = np.concatenate([walks[left], walks[right]])
        self._leaves, (walks, nodes) = np.hstack(leaves), np.hstack(straddled)
        self._straddled = walks, trees.axis[nodes]
        one = np.full(count, -1)
        one[walks % count] = nodes
        pairs = np.flatnonzero((one >= 0) & np.isfinite(trees.cut[one]))
        tested, sites = trees.axis[one[pairs]], np.array([jumps.site(axis.key) for axis in axes])
        jumps.straddle(pairs, sites[tested], trees.cut[one[pairs]], is_certain[tested, pairs] > 0)

    def total(self, arithmetic: Arithmetic, least: Floats, most: Floats, is_void: Any = False) -> Enclosure:
        """The sum over the trees, from the least and the most that each leaf may add."""
        (walks, leaves), (trees, pairs) = self._leaves, self._shape
        low, high = np.full(trees * pairs, np.inf), np.full(trees * pairs, -np.inf)
        np.minimum.at(low, walks, least[leaves])
        np.maximum.at(high, walks, most[leaves])
        walks, axes = self._straddled
        shares = (high - low)[walks] / np.bincount(walks, minlength=1)[walks]
        by_axis = np.bincount(axes * pairs + walks % pairs, shares, self._blame.shape[1] * pairs)
        blame = shared_out(self._blame, by_axis.reshape(-1, pairs).astype(float)).sum(axis=1, keepdims=True)
        low, high = (end.reshape(self._shape).sum(axis=0, keepdims=True) for end in (low, high))
        return arithmetic.between(low, high, blame, is_void)


def _past_settled_splits(
    trees: Any, low: Floats, high: Floats, sides: Callable[[Ints, Floats, Floats], tuple[Bools, Bools]]
) -> Ints:
    """For each node: the first from there on that is a leaf, or that these ranges straddle."""
    onward, inner = np.arange(len(trees.axis)), np.flatnonzero(trees.axis >= 0)
    left, right = sides(inner, low[trees.axis[inner]], high[trees.axis[inner]])
    onward[inner] = np.where(left & right, inner, np.where(left, trees.left[inner], trees.right[inner]))
    while ((further := onward[onward]) != onward).any():
        onward = further
    return onward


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
