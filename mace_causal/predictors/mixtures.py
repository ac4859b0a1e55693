"""Arithmetic on whole columns, with NaN and the infinities treated as NumPy treats them."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Literal

import numpy as np

from mace_causal.predictors import products
from mace_causal.predictors.affine import Affine
from mace_causal.predictors.columns import Column, Mixture, is_narrow
from mace_causal.predictors.domain import Stretch
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.products import value_tree
from mace_causal.predictors.terms import Missing
from mace_causal.predictors.truths import NEVER, all_of, any_of, either, is_never, is_one, negated
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Expr, difference, number, weighted_sum
from mace_causal.spec.numbers import Bools

_UNDERFLOW = 1e-40
_ULPS = 4
"""How far off a library's logarithm or power may be."""


def _rounding(*operands: Mixture) -> float:
    """That of the narrowest, since it is not known in which width their function works."""
    return max([ROUNDING, *(float(np.finfo(m.dtype).eps) for m in operands if is_narrow(m.dtype))])


def on_pieces(column: Column, chosen: Bools) -> Expr:
    """That the variable lies in one of these pieces, of which the last is its gap."""
    name, ends = column.variable.name, np.r_[-np.inf, column.cuts, np.inf].tolist()
    if column.variable.has_categories:
        places = [Stretch(name, at - 1.0, float(at), True) for at in np.flatnonzero(chosen[:-1]).tolist()]
    else:
        runs = np.flatnonzero(np.diff(np.r_[False, chosen[:-1], False])).reshape(-1, 2)
        places = [Stretch(name, ends[start], ends[stop]) for start, stop in runs]
    return any_of(is_one(Missing(name)) if chosen[-1] else NEVER, *(place.condition.tree for place in places))


def as_mixture(column: Column | Mixture) -> Mixture:
    if isinstance(column, Mixture):
        return replace(column, sum=column.affine())
    column = column.numeric()
    flat = np.where(column.sloped, 0.0, column.levels)
    gap, below, above = (on_pieces(column, at) for at in (np.isnan(flat), flat == -np.inf, flat == np.inf))
    # A variable's exact value is a decimal, and the library gets the float that is nearest to it.
    total = products.rounded(column.affine(), ROUNDING)
    # Underflow is not followed. To allow for it would cost every divisor its small relative error.
    total = replace(total, bias_error=0.0) if total.bias_error < _UNDERFLOW else total
    return Mixture(total, column.sparse, column.dtype, gap, (below, above))


def constant(value: float) -> Mixture:
    return Mixture(products.rounded(products.constant(value), ROUNDING))


def _of(total: Affine, *operands: Mixture) -> Mixture:
    """A gap in any operand is one in the result. An infinity is not followed any further."""
    gap = any_of(*(each.gap for each in operands))
    lost = all_of(negated(gap), any_of(*(side for each in operands for side in each.infinite)))
    unknown = any_of(lost, *(each.unknown for each in operands))
    narrow = [each.dtype for each in operands if is_narrow(each.dtype)]
    kind = min(narrow, key=lambda each: each.itemsize, default=np.dtype(np.float64))
    return Mixture(total, dtype=kind, gap=gap, unknown=unknown)


def added(addends: Sequence[tuple[float, Mixture]]) -> Mixture:
    operands = [each for _, each in addends]
    total = products.added([(weight, each.sum) for weight, each in addends], _rounding(*operands))
    varying = [(weight, each) for weight, each in addends if each.sum.terms]
    if len(varying) != 1 or not varying[0][0]:
        return _of(total, *operands)
    ((weight, only),) = varying
    result = _of(
        total, *(replace(each, infinite=(NEVER, NEVER)) if each is only else each for each in operands)
    )
    below, above = (all_of(negated(result.gap), side) for side in only.infinite)
    return replace(result, infinite=(below, above) if weight > 0 else (above, below))


def multiplied(left: Mixture, right: Mixture) -> Mixture:
    return _of(products.multiplied(left.sum, right.sum, _rounding(left, right)), left, right)


def _signs(mixture: Mixture) -> tuple[Expr, Expr, Expr]:
    """Where it is below 0, at 0, and above 0."""
    tree = value_tree(mixture.sum)
    return Expr("above_0", (weighted_sum([(-1, tree)]),)), Expr("is_0", (tree,)), Expr("above_0", (tree,))


def _except_where(
    result: Mixture, gap: Expr = NEVER, below: Expr = NEVER, above: Expr = NEVER, unknown: Expr | None = None
) -> Mixture:
    """With these further cases, where its operands have values."""
    has_value = negated(result.gap)
    return replace(
        result,
        gap=any_of(result.gap, gap),
        infinite=(all_of(has_value, below), all_of(has_value, above)),
        unknown=any_of(result.unknown, all_of(has_value, unknown or NEVER)),
    )


def divided(top: Mixture, bottom: Mixture) -> Mixture:
    rounding, divisor = _rounding(top, bottom), value_tree(bottom.sum)
    share, cancels = products.relative_error(bottom.sum, rounding)
    by_0 = Expr("is_0", (divisor,))

    def over(tree: Expr) -> Expr:
        return Expr("if", (by_0, number(0), Expr("divide", (tree, divisor))))

    result = _of(products.each_term(top.sum, over, share + 2 * rounding), top, bottom)
    below, neither, above = (all_of(by_0, sign) for sign in _signs(top))
    unsure = all_of(by_0, products.relative_error(top.sum, rounding)[1] or NEVER)
    return _except_where(result, neither, below, above, any_of(cancels or NEVER, unsure))


def curved(curve: Curve, inner: Mixture) -> Mixture:
    rounding, tree = _rounding(inner), value_tree(inner.sum)
    if curve.is_polynomial:
        result = inner
        for _ in range(int(curve.parameter) - 1):
            result = multiplied(result, inner)
        return result
    if curve.name in ("tanh", "sigmoid"):
        return _of(products.squashed(curve, inner.sum, rounding), inner)
    value, (negative, zero, positive) = Expr("curve", (tree,), curve), _signs(inner)
    if curve.name in ("exp", "base"):
        return _exponential(curve, inner)
    share, cancels = products.relative_error(inner.sum, rounding)
    guarded = Expr("if", (positive, value, number(0)))
    if curve.name == "log":
        result = _of(products.single(guarded, _ULPS * rounding, share + rounding), inner)
        return _except_where(result, negative, below=zero, unknown=cancels)
    # An exponent such as a third is rounded too, and that counts for up to 700 times as much.
    own = _ULPS if curve.parameter.denominator in (2, 4) else 700 if rounding == ROUNDING else 90
    result = _of(products.single(guarded, abs(float(curve.parameter)) * share + own * rounding), inner)
    return _except_where(result, negative, above=zero if curve.parameter < 0 else NEVER, unknown=cancels)


def _exponential(curve: Curve, inner: Mixture) -> Mixture:
    rounding, tree = _rounding(inner), value_tree(inner.sum)
    rate = 1.0 if curve.name == "exp" else abs(float(np.log(float(curve.parameter))))
    # Beyond this, the result is too large for float32, or too small.
    vast = Expr("above_0", (difference(products.size_of(tree), number(int(85 / rate))),))
    rises = curve.name == "exp" or curve.parameter > 1
    overflows = all_of(vast, _signs(inner)[2 if rises else 0])
    guarded = Expr("if", (vast, number(0), Expr("curve", (tree,), curve)))
    share = float(np.expm1(2 * rate * products.tolerated_error(inner.sum, rounding))) + 90 * rounding
    result = _of(products.single(guarded, share, float(np.exp(-int(85 / rate) * rate))), inner)
    return _except_where(result, unknown=any_of(overflows, products.is_blurred(inner.sum, rounding)))


def extreme(which: Literal["min", "max"], operands: Sequence[Mixture]) -> Mixture:
    limits = [each for each in operands if not each.sum.terms]
    if len(limits) == len(operands) - 1:  # A clip, which may take an infinity away.
        result = next(each for each in operands if each.sum.terms)
        result = result.then(*(("at most" if which == "min" else "at least", m.sum.bias) for m in limits))
        return replace(result, gap=any_of(*(each.gap for each in operands)))
    sums = [each.sum for each in operands]
    return _of(products.picked(Expr(which, tuple(map(value_tree, sums))), sums), *operands)


def absolute(inner: Mixture) -> Mixture:
    total = products.picked(products.size_of(value_tree(inner.sum)), [inner.sum])
    return replace(inner, sum=total, infinite=(NEVER, any_of(*inner.infinite)))


def chosen(condition: Expr, then: Mixture, otherwise: Mixture) -> Mixture:
    sums = [then.sum, otherwise.sum]
    total = products.picked(Expr("if", (condition, *map(value_tree, sums))), sums)
    below, above = (
        either(condition, *sides) for sides in zip(then.infinite, otherwise.infinite, strict=True)
    )
    return replace(
        _of(total, then, otherwise),
        gap=either(condition, then.gap, otherwise.gap),
        infinite=(below, above),
        unknown=either(condition, then.unknown, otherwise.unknown),
    )


def gap_flag(mixture: Mixture) -> Mixture:
    """1 where it is NaN, and else 0."""
    if mixture.outer:
        flat = mixture.outer.flatten(np.zeros(0))
        return mixture.within(flat.holding(np.isnan(flat.levels).astype(np.float64)))
    total = (
        products.constant(0.0)
        if is_never(mixture.gap)
        else products.single(Expr("indicator", (mixture.gap,)), 0.0)
    )
    return Mixture(total, mixture.sparse, mixture.dtype, unknown=mixture.unknown)


def in_bins(mixture: Mixture, bins: Column) -> Mixture:
    """The level of its bin. `bins` are flat pieces of `mixture.as_column()`, and their levels are finite.

    Within its rounding of a cut, the library may find it in either bin. The sum is then halfway between the
    two levels, with an error that reaches both.
    """
    levels, (below, above) = bins.levels, mixture.infinite
    is_finite = negated(any_of(mixture.gap, below, above))
    value, error = value_tree(mixture.sum), products.error_tree(mixture.sum)

    def exceeds(cut: float, side: int) -> Expr:
        lead = weighted_sum([(1, value), (side, error), (-1, number(Fraction(cut)))])
        return all_of(is_finite, Expr("above_0", (lead,)))

    steps = [(mixture.gap, levels[-1] - levels[0], 0.0), (above, levels[-2] - levels[0], 0.0)]
    for cut, rise in zip(bins.cuts.tolist(), np.diff(levels[:-1]).tolist(), strict=True):
        surely, perhaps = exceeds(cut, -1), exceeds(cut, 1)
        steps += [(surely, rise, 0.0), (all_of(perhaps, negated(surely)), rise / 2, abs(rise) / 2)]
    return Mixture(products.stepped(levels[0], steps), unknown=mixture.unknown)
