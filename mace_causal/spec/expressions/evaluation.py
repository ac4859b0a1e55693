"""The value of an expression, in exact arithmetic."""

import math
import operator
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.tree import Expr, Predicate, Visit, each, walk
from mace_causal.spec.numbers import Code, absence, is_quantity


class MissingValue(LookupError):
    """An expression read a value that the row does not have, or has only as a code."""

    def __init__(self, name: str, code: Fraction | None = None) -> None:
        super().__init__(name)
        self.name, self.code = name, code

    def in_predicate(self, predicate: Predicate) -> RecourseError:
        if self.code is not None:
            return RecourseError(
                f"{self.name!r} is {absence(self.code)} in this row, and {predicate.text!r} needs a "
                f"quantity. Deal with the code first, as in (... == {float(self.code):.15g} or ...)."
            )
        return RecourseError(
            f"{self.name!r} is missing in this row, and {predicate.text!r} needs it. Fill it in."
        )


def evaluate(
    tree: Expr,
    new: Mapping[str, Fraction | None],
    old: Mapping[str, Fraction | None] | None = None,
    acted: Collection[str] = (),
) -> Any:
    """A Fraction or a bool. `if`, `and` and `or` read no further than they must, as in Python."""
    if tree.op == "sum":
        # Most equations are sums of numbers and variables, which need no walk.
        terms = [_plain_term(arg, new) for arg in tree.args]
        if all(map(is_quantity, terms)):
            return _sum_of_products(tree.value, terms)

    def visit(node: Expr) -> "Visit[Any]":  # Unquoted, this would be worked out at every call.
        op, args = node.op, node.args
        if op == "sum":
            values = []
            for arg in args:
                known = _plain_term(arg, new)
                values.append(known if is_quantity(known) else (yield arg))
            return _sum_of_products(node.value, values)
        if op in ("number", "truth"):
            return node.value
        if op in ("new", "old"):
            value = (new if op == "new" or old is None else old)[node.value]
            if not is_quantity(value):
                raise MissingValue(node.value, value)
            return value
        if op == "has_code":
            return has_code(node, new)
        if op == "acts":
            return node.value in acted
        if op == "if":
            return (yield args[1] if (yield args[0]) else args[2])
        if op in ("and", "or"):
            settles = op == "or"
            for arg in args:
                if (yield arg) == settles:
                    return settles
            return not settles
        return apply_operation(node, (yield from each(args)))

    return walk(tree, visit)


def _plain_term(term: Expr, new: Mapping[str, Fraction | None]) -> Fraction | None:
    """The value of a number or of a variable. None for any other term."""
    return term.value if term.op == "number" else new[term.value] if term.op == "new" else None


def has_code(node: Expr, state: Mapping[str, Fraction | None]) -> bool:
    """The value of a `has_code` node. A code stays, so the row and any of its landings agree on it."""
    value = state[node.args[0].value]
    return value is None if node.value is None else type(value) is Code and value == node.value


def holds(
    predicate: Predicate,
    new: Mapping[str, Fraction | None],
    old: Mapping[str, Fraction | None] | None = None,
    acted: Collection[str] = (),
) -> bool:
    """A predicate with no value, as after a division by zero, does not hold."""
    try:
        return bool(evaluate(predicate.tree, new, old, acted))
    except Undefined:
        return False
    except MissingValue as gap:
        raise gap.in_predicate(predicate) from None


def leeway(tree: Expr, state: Mapping[str, Fraction | None]) -> float:
    """Roughly by how much a condition holds, or below 0, fails. It ranks states; it decides nothing."""
    if tree.op in ("and", "or"):
        return (min if tree.op == "and" else max)((leeway(arg, state) for arg in tree.args), default=0.0)
    if tree.op == "not":
        return -leeway(tree.args[0], state)
    try:
        if tree.op in ("at_least_0", "above_0"):
            return float(evaluate(tree.args[0], state))
        return math.inf if evaluate(tree, state) else -math.inf
    except (Undefined, MissingValue, OverflowError):
        return -math.inf


def _sum_of_products(weights: Sequence[Fraction], values: Sequence[Any]) -> Any:
    """Over one denominator, which is reduced once at the end, and not at each step as Fractions are."""
    top, bottom = 0, 1
    for weight, value in zip(weights, values, strict=True):
        if type(value) is not Fraction:  # It has an arithmetic of its own, as an `Enclosed` does.
            return sum(map(operator.mul, weights, values), Fraction(0))
        (a, b), (c, d) = weight.as_integer_ratio(), value.as_integer_ratio()
        common = math.lcm(bottom, b * d)
        top, bottom = top * (common // bottom) + a * c * (common // (b * d)), common
    return Fraction(top, bottom)


def apply_operation(node: Expr, values: list[Any]) -> Any:
    """For a node that needs the values of all its arguments."""
    match node.op:
        case "sum":
            return _sum_of_products(node.value, values)
        case "times":
            return values[0] * values[1]
        case "divide":
            if values[1] == 0:
                raise Undefined("division by zero")
            return values[0] / values[1]
        case "curve":
            return node.value(values[0])
        case "round":
            return Fraction(math.floor(values[0] + Fraction(1, 2)))
        case "indicator":
            return Fraction(values[0])
        case "min":
            return min(values)
        case "max":
            return max(values)
        case "lookup":
            return node.value[int(values[0])]
        case "among":
            return int(values[0]) in node.value
        case "at_least_0":
            return values[0] >= 0
        case "above_0":
            return values[0] > 0
        case "is_0":
            return values[0] == 0
        case "not":
            return not values[0]
    raise AssertionError(f"{node.op} has no value before abduction")
