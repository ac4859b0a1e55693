"""Products, ratios and other functions of weighted sums, as weighted sums of derived terms.

Each result carries a bound on the library's rounding, which is again a weighted sum of the terms' sizes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, reduce
from typing import TypeAlias

import numpy as np

from mace_causal.predictors.affine import Affine
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.size_limits import check_size
from mace_causal.predictors.terms import Above, Derived, Is, Missing, Term, as_expression
from mace_causal.predictors.truths import is_never
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Expr, difference, number, weighted_sum
from mace_causal.spec.numbers import exact

_Part: TypeAlias = tuple[Term | None, float, float]
"""A term with its weight and its error. None stands for the constant 1."""


def _parts(total: Affine) -> Iterator[_Part]:
    yield from zip(total.terms, total.weights.tolist(), total.weight_error.tolist(), strict=True)
    if total.bias or total.bias_error:
        yield None, float(total.bias), float(total.bias_error)


def _gathered(parts: Iterable[_Part], rounding: float = 0.0) -> Affine:
    """`rounding` is a further share of each part's size by which the library may be off."""
    weights: dict[Term | None, float] = {None: 0.0}
    errors = dict(weights)
    for term, weight, error in parts:
        weights[term] = weights.get(term, 0.0) + weight
        errors[term] = errors.get(term, 0.0) + error + rounding * (abs(weight) + error)
    terms = tuple(term for term in weights if term is not None)
    own, own_errors = (np.array([table[term] for term in terms]) for table in (weights, errors))
    return Affine(terms, own, own_errors, weights[None], errors[None])


def constant(value: float) -> Affine:
    return _gathered([(None, value, 0.0)])


def rounded(total: Affine, rounding: float) -> Affine:
    return _gathered(_parts(total), rounding)


def added(addends: Sequence[tuple[float, Affine]], rounding: float) -> Affine:
    """The library may add them up in any order."""
    parts = ((t, k * w, abs(k) * e) for k, total in addends for t, w, e in _parts(total))
    return _gathered(parts, (len(addends) + 1) * rounding)


def multiplied(left: Affine, right: Affine, rounding: float) -> Affine:
    """Multiplied out, so that the columns of a polynomial share their terms."""
    check_size("weights", len(left.terms) * len(right.terms))
    parts = [
        (term, w * v, abs(w) * f + e * (abs(v) + f))
        for one, w, e in _parts(left)
        for other, v, f in _parts(right)
        for term in _product(one, other)
    ]
    return _gathered(parts, 2 * rounding)


class _Monomial(Derived):
    """A product of other terms. It remembers them, so that equal products are one term."""

    factors: tuple[Term, ...]


def _product(*terms: Term | None) -> tuple[Term | None, ...]:
    """Nothing if it is always 0, as for two categories of one variable."""
    present = [term for term in terms if term is not None]
    powers = Counter(f for term in present for f in (term.factors if isinstance(term, _Monomial) else [term]))
    categories = [term.feature for term in powers if isinstance(term, Is)]
    if len(set(categories)) < len(categories):
        return ()
    for term in powers:
        if isinstance(term, Above | Is | Missing):
            powers[term] = 1
    if powers.total() <= 1:
        return (next(iter(powers), None),)
    return (_monomial(_Factors(powers)),)


class _Factors(Counter[Term]):
    """Equal whatever their order, which is still kept so that formulas come out the same in every run."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@lru_cache(maxsize=1 << 14)
def _monomial(powers: _Factors) -> _Monomial:
    trees = [
        as_expression(term) if n == 1 else Expr("curve", (as_expression(term),), Curve("power", Fraction(n)))
        for term, n in powers.items()
    ]
    term = _Monomial(reduce(lambda left, right: Expr("times", (left, right)), trees))
    term.factors = tuple(powers.elements())
    return term


def value_tree(total: Affine) -> Expr:
    parts = [(exact(w), number(1) if t is None else as_expression(t)) for t, w, _ in _parts(total) if w]
    return parts[0][1] if len(parts) == 1 and parts[0][0] == 1 else weighted_sum(parts)


def size_of(tree: Expr) -> Expr:
    return Expr("max", (tree, weighted_sum([(-1, tree)])))


def _error_tree(total: Affine) -> Expr:
    sizes = ((exact(e), number(1) if t is None else size_of(as_expression(t))) for t, _, e in _parts(total))
    return weighted_sum(sizes)


def error_tree(total: Affine) -> Expr:
    """How far the library can be from `value_tree`, whose weights are rounded too."""
    return _error_tree(rounded(total, (len(total.terms) + 2) * ROUNDING))


def stepped(start: float, steps: Iterable[tuple[Expr, float, float]]) -> Affine:
    """Each step is a condition, what it adds where that holds, and how far that may be off."""
    parts = [
        (Derived(Expr("indicator", (condition,))), float(rise), error)
        for condition, rise, error in steps
        if rise and not is_never(condition)
    ]
    return _gathered([(None, float(start), 0.0), *parts], 2 * ROUNDING)


def _error_in_own_size(total: Affine) -> tuple[float, float] | None:
    """For a sum of at most one term: its error is within a share of its size, plus a constant."""
    if len(total.terms) > 1 or not total.weights.all():
        return None
    share = float((total.weight_error / np.abs(total.weights)).max(initial=0.0))
    return share, total.bias_error + share * abs(total.bias)


def picked(tree: Expr, sources: Sequence[Affine], rounding: float = 0.0) -> Affine:
    """For an expression that is always one of these sums, or its negative: a minimum, a size or a branch."""
    parts: list[_Part] = []
    share = 0.0
    for source in sources:
        if own := _error_in_own_size(rounded(source, ROUNDING)):
            share = max(share, own[0])
            parts.append((None, 0.0, 2 * own[1]))
        else:
            parts += errors_of(source)
    return _gathered([(Derived(tree), 1.0, 2 * share + rounding), *parts])


def errors_of(total: Affine) -> list[_Part]:
    """Parts that add its error to a sum, and nothing to the value."""
    return [(term, 0.0, error + ROUNDING * abs(weight)) for term, weight, error in _parts(total)]


def squashed(curve: Curve, total: Affine, rounding: float) -> Affine:
    """For tanh and the sigmoid, which move by no more than their input does."""
    term = Derived(Expr("curve", (value_tree(total),), curve))
    return _gathered([(term, 1.0, 0.0), (None, 0.0, 8 * rounding), *errors_of(total)])


def relative_error(total: Affine, rounding: float) -> tuple[float, Expr | None]:
    """The share of its size by which a sum can be off, except where the condition holds.

    That is where its parts all but cancel. Its digits are then mostly rounding, and so are its inverse's.
    """
    total = rounded(total, ROUNDING)
    if len(list(_parts(total))) <= 1 and (own := _error_in_own_size(total)):
        if total.terms:
            return 2 * own[0], None
        return (own[1] / abs(total.bias) if total.bias else 0.0), None
    share, tree = tolerated_error(total, rounding), value_tree(total)
    excess = difference(weighted_sum([(exact(1 / share), _error_tree(total))]), size_of(tree))
    return 2 * share, Expr("and", (Expr("above_0", (excess,)), Expr("not", (Expr("is_0", (tree,)),))))


def tolerated_error(total: Affine, rounding: float) -> float:
    """A power of two that is about 1e-9 in float64 and 1e-4 in float32, or more if the parts are rougher."""
    largest = float(np.abs(total.weights).max(initial=0.0)) or 1.0
    roughest = max((error / (abs(weight) or largest) for _, weight, error in _parts(total)), default=0.0)
    return float(2.0 ** min(round(0.6 * np.log2(max(rounding, roughest))), -3))


def is_blurred(total: Affine, rounding: float) -> Expr:
    """Where a sum is so large that it can be off by more than the tolerated error."""
    error = _error_tree(rounded(total, ROUNDING))
    return Expr("above_0", (difference(error, number(exact(tolerated_error(total, rounding)))),))


def each_term(total: Affine, change: Callable[[Expr], Expr], share: float) -> Affine:
    """With each part's term changed linearly, as by a division that is off by this share."""
    parts = (
        (Derived(change(number(1) if term is None else as_expression(term))), weight, error)
        for term, weight, error in _parts(total)
    )
    return _gathered(parts, share)


def single(tree: Expr, share: float, least_error: float = 0.0) -> Affine:
    return replace(_gathered([(Derived(tree), 1.0, share)]), bias_error=least_error)
