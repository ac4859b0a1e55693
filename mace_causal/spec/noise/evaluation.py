"""The value of an expression in many scenarios at once.

A value that is the same in all of them is an exact number or a bool, just as in `evaluate`. Any other is an
array of floats with an entry for each scenario. There a truth is 1 or 0, and NaN stands for no value.
"""

from collections.abc import Collection, Mapping
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import apply_operation, evaluate
from mace_causal.spec.expressions.tree import Expr, Visit, each, walk, weighted_sum
from mace_causal.spec.noise.functions import Functions
from mace_causal.spec.noise.ties import Ties
from mace_causal.spec.numbers import Floats

DrawnState: TypeAlias = dict[str, Any]
"""A `State` in which some values are arrays."""

_NO_VALUE = np.array(np.nan)
_SUM = weighted_sum((1, Expr("new", value=name)) for name in ("value", "amount"))


def is_drawn(value: object) -> bool:
    return isinstance(value, np.ndarray)


def as_floats(value: Any) -> Floats:
    return np.asarray(value, dtype=np.float64)


def evaluate_over_draws(
    tree: Expr,
    new: Mapping[str, Any],
    old: Mapping[str, Any] | None = None,
    acted: Collection[str] = (),
    *,
    noise: Floats | None = None,
    functions: Functions | None = None,
) -> Any:
    """For an equation, `noise` and `functions` are what was drawn for its own variable."""
    ties = Ties()

    def visit(node: Expr) -> "Visit[Any]":
        op, args = node.op, node.args
        if op in ("number", "truth", "new", "old", "has_code", "acts"):
            return evaluate(node, new, old, acted)
        if op == "noise":
            assert noise is not None
            return noise if node.value is None else noise[:, node.value]
        if op == "if":
            if not is_drawn(test := (yield args[0])):
                return (yield args[1] if test else args[2])
            then, otherwise = map(as_floats, (yield from each(args[1:])))
            return np.where(test == 1, then, np.where(test == 0, otherwise, np.nan))
        if op in ("and", "or"):
            # Each scenario reads on for as long as its result is still the one that settles nothing.
            result: Any = (unsettled := op == "and")
            for arg in args:
                if is_drawn(result):
                    result = np.where(result == unsettled, as_floats((yield arg)), result)
                elif result == unsettled:
                    result = yield arg
            return result
        values: list[Any] = yield from each(args)
        if op == "drawn":
            assert functions is not None
            columns = np.broadcast_arrays(np.zeros(functions.count), *map(as_floats, values))[1:]
            return functions.at(np.column_stack(columns))[:, node.value]
        if any(map(is_drawn, values)):
            result = as_floats(_apply(node, list(map(as_floats, values))))
            return ties.settled(node, values, np.where(np.isfinite(result), result, np.nan))
        try:
            return apply_operation(node, values)
        except Undefined:
            return _NO_VALUE

    with np.errstate(all="ignore"):
        return walk(tree, visit)


def plus(value: Any, amount: Any) -> Any:
    """Either may be drawn. Unlike `+`, this tips no tie."""
    return evaluate_over_draws(_SUM, {"value": value, "amount": amount})


def _apply(node: Expr, values: list[Floats]) -> Any:
    first = values[0]
    match node.op:
        case "sum":
            return sum(float(weight) * value for weight, value in zip(node.value, values, strict=True))
        case "times":
            return first * values[1]
        case "divide":
            return first / values[1]
        case "curve":
            return node.value.at(first)
        case "round":
            return np.floor(first + 0.5)
        case "indicator":
            return first
        case "min" | "max":
            return reduce(np.minimum if node.op == "min" else np.maximum, values)
        case "not":
            return 1 - first
    return np.where(np.isnan(first), np.nan, _test(node, first))


def _test(node: Expr, value: Floats) -> Any:
    match node.op:
        case "lookup":
            return as_floats(node.value)[np.nan_to_num(value).astype(int)]
        case "among":
            return np.isin(value, list(node.value))
        case "at_least_0":
            return value >= 0
        case "above_0":
            return value > 0
        case "is_0":
            return value == 0
    raise AssertionError(f"{node.op} has no value over draws")


def nearest_over_draws(numbers: tuple[Fraction, ...], value: Floats) -> Floats:
    """The position of the nearest of an ordinal's numbers. Halves go up."""
    order = np.argsort(as_floats(numbers))
    halfway = as_floats([(below + above) / 2 for below, above in pairwise(sorted(numbers))])
    return np.where(np.isnan(value), np.nan, order[np.searchsorted(halfway, value, side="right")])
