"""Terms and neutral forms as expressions: for the engines, and for a fitted model to serve as an equation."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, singledispatch

import numpy as np

from mace_causal.predictors.ensembles import Linked, Sum
from mace_causal.predictors.forms import Decision, Form, Network, Trees
from mace_causal.predictors.terms import Above, Curved, Derived, Is, Missing, SimpleTerm, Term, Value
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import (
    Expr,
    difference,
    indicator,
    nodes,
    number,
    substitute,
    weighted_sum,
)
from mace_causal.spec.numbers import Code, exact, exact_cut, is_quantity
from mace_causal.spec.variable import State, Variable


def term_in_state(term: Term, old: State) -> Expr:
    """Any term, as the model reads it in this row."""
    if not isinstance(term, Derived):
        return term_in_row(term, old[term.feature])
    if all(is_quantity(old[name]) for name in term.features):
        return term_expression(term)
    return _derived_in_row(
        term, tuple((name, old[name]) for name in term.features if not is_quantity(old[name]))
    )


@lru_cache(maxsize=1 << 12)
def _derived_in_row(term: Derived, gaps_and_codes: tuple[tuple[str, Fraction | None], ...]) -> Expr:
    fixed = dict(gaps_and_codes)
    return _with_inputs(term, lambda part: term_in_row(part, fixed.get(part.feature, Fraction(0))))


def derived_in_any_row(term: Derived, variables: Mapping[str, Variable]) -> Expr:
    """One expression for all rows, which asks each whether it has a gap or a code."""

    def read(part: SimpleTerm) -> Expr:
        tree, variable = term_expression(part), Expr("new", value=part.feature)
        for code in (None, *variables[part.feature].codes):
            fixed = number(exact(part.at(math.nan if code is None else float(code))))
            tree = Expr("if", (Expr("has_code", (variable,), code), fixed, tree))
        return tree

    return _with_inputs(term, read)


def _with_inputs(term: Derived, read: Callable[[SimpleTerm], Expr]) -> Expr:
    inputs = {part: read(part) for part in term.inputs}
    return substitute(term.tree, {node: inputs[node.value] for node in nodes(term.tree) if node.op == "new"})


def term_in_row(term: SimpleTerm, old: Fraction | None) -> Expr:
    """The term as the model reads it in one row. A code never changes, so it stands there as a number."""
    tree = term_expression(term, old is None)
    if type(old) is not Code:
        return tree
    return substitute(tree, {node: number(old) for node in nodes(tree) if node.op == "new"})


@lru_cache(maxsize=1 << 14)
def term_expression(term: Term, is_missing: bool = False) -> Expr:
    """The one translation of a term. Equations, the encoders and box search all read it."""
    if isinstance(term, Derived):
        return _with_inputs(term, term_expression)
    if is_missing:
        return number(exact(term.at(math.nan)))
    value = Expr("new", value=term.feature)
    match term:
        case Value(low=low, high=high, centre=centre):
            if low > -math.inf:
                value = Expr("max", (value, number(exact(low))))
            if high < math.inf:
                value = Expr("min", (value, number(exact(high))))
            return difference(value, number(exact(centre))) if centre else value
        case Above(cut=cut):
            return indicator(_is_above(value, cut))
        case Is(position=position):
            return indicator(Expr("among", (value,), frozenset([position])))
        case Curved(chain=chain):
            return Expr("curve", (value,), chain)
        case Missing():
            return number(0)


@singledispatch
def output_expressions(form: Form) -> list[Expr]:
    """The form's outputs in exact arithmetic, for rows with no missing input."""
    raise NotImplementedError(f"{type(form).__name__} has no expression.")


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


@output_expressions.register
def _network(network: Network) -> list[Expr]:
    values = [term_expression(term) for term in network.terms]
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


@output_expressions.register
def _sum(form: Sum) -> list[Expr]:
    by_output = zip(*map(output_expressions, form.parts), strict=True)
    return [weighted_sum((1, part) for part in parts) for parts in by_output]


@output_expressions.register
def _linked(form: Linked) -> list[Expr]:
    link = Expr("curve", tuple(output_expressions(form.score)), form.highest)
    return [_affine([weight], [link], base) for weight, base in zip(form.weights, form.base, strict=True)]


@output_expressions.register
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
