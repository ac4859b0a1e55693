"""Neutral forms as expressions, so that a fitted model can serve as a structural equation."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from mace_causal.predictors.forms import Above, Decision, Form, Is, Network, Term, Trees, Value
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Expr, difference, number, weighted_sum
from mace_causal.spec.numbers import exact, exact_cut


def output_expressions(form: Form) -> list[Expr]:
    """The form's outputs in exact arithmetic, for rows with no missing input."""
    return _network(form) if isinstance(form, Network) else _trees(form)


def class_expression(classes: Sequence[tuple[Expr, Decision]]) -> Expr:
    """The value of the class that a classifier picks, given each class's value and when it is picked."""
    *others, (choice, _) = classes
    for value, picked in reversed(others):
        margins = zip(output_expressions(picked.form), picked.strict, strict=True)
        wins = Expr("and", tuple(Expr("above_0" if strict else "at_least_0", (m,)) for m, strict in margins))
        choice = Expr("if", (wins, value, choice))
    return choice


def _is_above(value: Expr, cut: float) -> Expr:
    if math.isinf(cut):
        return Expr("truth", value=cut < 0)
    edge, strict = exact_cut(cut)
    return Expr("above_0" if strict else "at_least_0", (difference(value, number(edge)),))


def _term(term: Term) -> Expr:
    value = Expr("new", value=term.feature)
    if isinstance(term, Value):
        if term.low > -math.inf:
            value = Expr("max", (value, number(exact(term.low))))
        return Expr("min", (value, number(exact(term.high)))) if term.high < math.inf else value
    if isinstance(term, Above):
        return Expr("if", (_is_above(value, term.cut), number(1), number(0)))
    if isinstance(term, Is):
        return Expr("if", (Expr("among", (value,), frozenset([term.position])), number(1), number(0)))
    return number(0)


def _network(network: Network) -> list[Expr]:
    values = [_term(term) for term in network.terms]
    for depth, layer in enumerate(network.layers):
        if depth and network.activation == "relu":
            values = [Expr("max", (value, number(0))) for value in values]
        elif depth and network.activation in ("tanh", "sigmoid"):
            values = [Expr("curve", (value,), Curve(network.activation)) for value in values]
        values = [
            _affine(column, values, bias) for column, bias in zip(layer.weights.T, layer.bias, strict=True)
        ]
    return values


def _affine(weights: Sequence[float], values: Sequence[Expr], bias: float) -> Expr:
    terms: list[tuple[Fraction, Expr]] = [(exact(w), v) for w, v in zip(weights, values, strict=True) if w]
    return weighted_sum([*terms, (exact(bias), number(1))])


def _trees(trees: Trees) -> list[Expr]:
    axes = [Expr("new", value=axis) if isinstance(axis, str) else _network(axis)[0] for axis in trees.axes]
    outputs = []
    for output, base in enumerate(trees.base):
        built: dict[int, Expr] = {}
        for node in reversed(range(len(trees.axis))):
            if trees.axis[node] < 0:
                built[node] = number(exact(trees.values[node, output]))
                continue
            value, left, right = axes[trees.axis[node]], built[trees.left[node]], built[trees.right[node]]
            if trees.left_set[node] >= 0:
                positions = frozenset(np.flatnonzero(trees.left_sets[trees.left_set[node]]).tolist())
                built[node] = Expr("if", (Expr("among", (value,), positions), left, right))
            else:
                built[node] = Expr("if", (_is_above(value, float(trees.cut[node])), right, left))
        outputs.append(_affine([1.0] * len(trees.roots), [built[root] for root in trees.roots], base))
    return outputs
