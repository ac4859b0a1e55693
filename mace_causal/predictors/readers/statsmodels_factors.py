"""What one factor of a formula computes, such as `np.log(income + 1)`.

Its text is parsed and never evaluated. Each operation is followed in the order in which NumPy does it.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from mace_causal.predictors import mixtures
from mace_causal.predictors.chains import Step
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Mixture
from mace_causal.predictors.readers.sklearn_curves import NUMPY_STEPS, applied, curved
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Curve

_FUNCTIONS = {
    f"{module}.{name}": function
    for name, function in [*((function.__name__, function) for function in NUMPY_STEPS), ("abs", np.abs)]
    for module in ("np", "numpy")
}
_POWERS = {0.5: np.sqrt, 2: np.square}
"""NumPy takes these by functions of their own."""
_HIGHEST_POWER = 8


def unreadable(code: str) -> RecourseError:
    return RecourseError(
        f"The formula's term {code} cannot be read. Work it out as a column of the data, and fit the model "
        "on that column. An SCM equation can tie it to the columns that it is made of."
    )


def _parsed(code: str) -> ast.expr:
    # formulaic also quotes a name in backticks.
    quoted = code if code.startswith("Q(") else re.sub(r"`([^`]*)`", lambda name: f"Q({name[1]!r})", code)
    return ast.parse(quoted, mode="eval").body


def _name(node: ast.expr) -> str | None:
    """That of a raw column, written as `income` or `Q("net income")`."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
    return None


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -float(value)
    return None


def category_source(code: str) -> str:
    """The raw column of a categorical factor, with or without `C(...)` around it."""
    match node := _parsed(code):
        case ast.Call(ast.Name("C"), [inside, *_]):
            node = inside
    if (name := _name(node)) is None:
        raise unreadable(code)
    return name


def _is_known_power(exponent: float | None) -> bool:
    return exponent in _POWERS or exponent in range(3, _HIGHEST_POWER + 1)


def number_sources(code: str) -> tuple[str, ...]:
    """The raw columns of a numeric factor. This refuses whatever `number_column` could not follow."""

    def names(node: ast.expr) -> Iterator[str]:
        match node:
            case _ if (name := _name(node)) is not None:
                yield name
            case ast.Call(function, [inside], []) if ast.unparse(function) in ("I", *_FUNCTIONS):
                yield from names(inside)
            case ast.UnaryOp(ast.USub(), inside):
                yield from names(inside)
            case ast.BinOp(inside, ast.Pow(), exponent) if _is_known_power(_number(exponent)):
                yield from names(inside)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
                varying = [side for side in (left, right) if _number(side) is None]
                if not varying or (isinstance(node.op, ast.Div) and _number(right) == 0):
                    raise unreadable(code)
                for side in varying:
                    yield from names(side)
            case _:
                raise unreadable(code)

    return tuple(dict.fromkeys(names(_parsed(code))))


def number_column(code: str, raw: Mapping[str, Column | Mixture], usage: ColumnUsage) -> Column | Mixture:
    def value(node: ast.expr) -> Column | Mixture:
        if (name := _name(node)) is not None:
            return raw[name]
        if (number := _number(node)) is not None:
            return mixtures.constant(number)
        if isinstance(node, ast.Call):
            function, inside = _FUNCTIONS.get(ast.unparse(node.func)), value(node.args[0])
            return applied(function, inside, usage) if function else inside
        if isinstance(node, ast.UnaryOp):
            return value(node.operand).then(("multiply", -1.0))
        assert isinstance(node, ast.BinOp)
        if isinstance(node.op, ast.Pow):
            return _power(value(node.left), _number(node.right) or 0, usage)
        left, right = value(node.left), value(node.right)
        if isinstance(left, Column) and (number := _number(node.right)) is not None:
            return _with_a_number(left, node.op, number)
        # A column stays one if it can, which keeps a curve after it a curve of one variable.
        is_turnable = isinstance(right, Column) and not isinstance(node.op, ast.Div)
        if is_turnable and (number := _number(node.left)) is not None:
            is_difference = isinstance(node.op, ast.Sub)
            turned = right.then(("multiply", -1.0)) if is_difference else right
            return _with_a_number(turned, ast.Add() if is_difference else node.op, number)
        return _mixed(mixtures.as_mixture(left), node.op, mixtures.as_mixture(right))

    return value(_parsed(code))


def _power(base: Column | Mixture, exponent: float, usage: ColumnUsage) -> Column | Mixture:
    if exponent in _POWERS:
        return applied(_POWERS[exponent], base, usage)
    if isinstance(base, Column):
        return curved(base, [Step(np.power, (exponent,), (0.0,))], usage)
    return mixtures.curved(Curve("power", Fraction(exponent)), base)


def _with_a_number(column: Column | Mixture, operator: ast.operator, number: float) -> Column | Mixture:
    if isinstance(operator, ast.Add | ast.Sub):
        return column.then(("add", number if isinstance(operator, ast.Add) else -number))
    return column.then(("multiply" if isinstance(operator, ast.Mult) else "divide", number))


def _mixed(left: Mixture, operator: ast.operator, right: Mixture) -> Mixture:
    if isinstance(operator, ast.Add | ast.Sub):
        return mixtures.added([(1.0, left), (1.0 if isinstance(operator, ast.Add) else -1.0, right)])
    return (mixtures.multiplied if isinstance(operator, ast.Mult) else mixtures.divided)(left, right)
