"""A mixed column as an axis of trees, on which NaN and the infinities have places of their own."""

from dataclasses import replace

import numpy as np

from mace_causal.predictors import products
from mace_causal.predictors.columns import Column, Mixture
from mace_causal.predictors.forms import Network
from mace_causal.predictors.truths import is_never
from mace_causal.spec.expressions.tree import Expr, number
from mace_causal.spec.numbers import Floats, exact

_VAST = 1e30


def is_plain(mixture: Mixture) -> bool:
    """Whether it is always just its sum."""
    return mixture.outer is None and all(map(is_never, (mixture.gap, *mixture.infinite)))


def as_axis(mixture: Mixture, thresholds: Floats) -> tuple[Network, Column]:
    """The axis, and in flat pieces along it, what trees with these thresholds are given.

    The sum is held between -m and m, which lie beyond every cut. Then minus infinity is put at -2 m, plus
    infinity at 2 m, and NaN at -4 m.
    """
    column = mixture.as_column()
    flat = column.flatten(thresholds)
    within = np.abs(flat.cuts) < _VAST
    m = 2.0 ** np.ceil(np.log2(2 * np.abs(flat.cuts[within]).max(initial=0.0) + 1))
    if all(map(is_never, (mixture.gap, *mixture.infinite))):
        return mixture.sum.network(), flat

    below, above = mixture.infinite
    tree = Expr("max", (products.value_tree(mixture.sum), number(exact(-m))))
    tree = Expr("min", (tree, number(exact(m))))
    for condition, place in ((below, -2 * m), (above, 2 * m), (mixture.gap, -4 * m)):
        if not is_never(condition):
            tree = Expr("if", (condition, number(exact(place)), tree))

    cuts, levels = flat.cuts[within], flat.at(np.append(flat.cuts[within], m))
    lowest, highest = column.at(np.array([-np.inf, np.inf]))
    # A place that nothing takes gets its neighbour's level, so that no node is split for it.
    lowest, highest = levels[0] if is_never(below) else lowest, levels[-1] if is_never(above) else highest
    gap = lowest if is_never(mixture.gap) else flat.levels[-1]
    cuts, levels = np.r_[-3 * m, -1.5 * m, cuts, 1.5 * m], np.r_[gap, lowest, levels, highest, gap]
    pieces = replace(flat, cuts=cuts, levels=levels, sloped=np.zeros(len(levels), dtype=bool))
    return products.picked(tree, [mixture.sum]).network(), pieces
