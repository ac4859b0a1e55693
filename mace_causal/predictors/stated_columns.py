"""The column that an expression makes of other columns."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from mace_causal.predictors import chains, mixtures, products
from mace_causal.predictors.columns import Column, Mixture, is_gap, is_narrow
from mace_causal.predictors.float_search import before
from mace_causal.predictors.operations import Operations
from mace_causal.predictors.truths import ALWAYS, NEVER, all_of, any_of, either, negated
from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.expressions.tree import Expr, Visit, added_terms, difference, each, names, walk
from mace_causal.spec.expressions.type_check import bind_number
from mace_causal.spec.variable import Variable

_COMPARISONS = ("at_least_0", "above_0", "is_0")
_STEPS = {
    Curve("log"): chains.LOG,
    Curve("exp"): chains.EXP,
    Curve("power", Fraction(1, 2)): chains.SQRT,
    Curve("power", Fraction(2)): chains.SQUARE,
}


def _as_variable(name: str, column: Column | Mixture) -> Variable:
    if isinstance(column, Column) and column.variable.has_categories:
        labels = tuple(dict.fromkeys(level for level in column.levels.tolist() if not is_gap(level)))
        if any(isinstance(label, str | bool) for label in labels):
            return Variable(name, "categorical", categories=labels)
    return Variable(name, "real")


def _constant(tree: Expr) -> Fraction | None:
    return None if names(tree, "new") else Fraction(evaluate(tree, {}))


def _is_size(node: Expr) -> bool:
    """Whether it is how `abs` is written."""
    other = node.args[-1]
    return node.op == "max" and other.op == "sum" and (other.args, other.value) == (node.args[:-1], (-1,))


class StatedColumn:
    """One expression, over the columns that a step is given."""

    def __init__(self, source: Source, inputs: Mapping[str, Column | Mixture]) -> None:
        self.source, self.inputs = source, inputs
        self.variables = {name: _as_variable(name, column) for name, column in inputs.items()}
        self.tree = bind_number(source, self.variables)

    def mixture(self) -> Mixture:
        """With room for the rounding of any way to work it out."""
        try:
            result: Mixture = walk(self.tree, self._visit)
        except Undefined as problem:
            raise self.source.error(0, f"this has no value: {problem}.") from None
        return result

    def columns(self) -> Iterator[Column]:
        """If it does one thing after another to a single column: each way in which floats may do that."""
        read = [self.inputs[name] for name in names(self.tree, "new")]
        if len(read) != 1 or not isinstance(column := read[0], Column):
            return
        if self.tree.op == "if" and self.tree.args[0].op == "and" and len(self.tree.args[0].args) == 1:
            levels = [_constant(branch) for branch in self.tree.args[1:]]
            if None not in levels and (test := self._test(self.tree.args[0].args[0])):
                yield test[0].holding(np.where(test[1], *map(float, levels)))  # type: ignore[arg-type]
        for operations in _ways(self.tree):
            yield column.then(*operations)

    def _visit(self, node: Expr) -> Visit[Any]:
        """A mixture, or for what is true or false, a condition over terms."""
        if not names(node, "new"):
            value = evaluate(node, {})
            return (
                (ALWAYS if value else NEVER) if isinstance(value, bool) else mixtures.constant(float(value))
            )
        if node.op in ("new", "lookup"):
            return mixtures.as_mixture(self.inputs[(node.args or [node])[0].value])
        if node.op in (*_COMPARISONS, "among"):
            return mixtures.on_pieces(*test) if (test := self._test(node)) else self._between_columns(node)
        if _is_size(node):
            return mixtures.absolute((yield node.args[0]))
        parts: list[Any] = yield from each(node.args)
        match node.op:
            case "sum":
                return mixtures.added(list(zip(map(float, node.value), parts, strict=True)))
            case "times":
                return mixtures.multiplied(*parts)
            case "divide":
                return mixtures.divided(*parts)
            case "curve":
                return mixtures.curved(node.value, *parts)
            case "min" | "max":
                return mixtures.extreme(node.op, parts)
            case "not":
                return negated(*parts)
            case "and" | "or":
                return (all_of if node.op == "and" else any_of)(*parts)
        condition, then, otherwise = parts
        return (mixtures.chosen if isinstance(then, Mixture) else either)(condition, then, otherwise)

    def _test(self, node: Expr) -> tuple[Column, Any] | None:
        """For a comparison of one column with a number or a category: its pieces, and which of them pass."""
        if node.op == "among":
            name = node.args[0].value
            labels, column = [self.variables[name].categories[at] for at in node.value], self.inputs[name]
            assert isinstance(column, Column)
            return column, column.where(lambda level: not is_gap(level) and level in labels)
        if node.op not in _COMPARISONS:
            return None
        weights, shift = _linear(node.args[0])
        if len(weights) != 1:
            return None
        ((part, sign),) = weights
        if part.op != "new" or abs(sign) != 1 or not isinstance(column := self.inputs[part.value], Column):
            return None
        # NumPy rounds a plain number to the type of the array that it is compared with.
        limit = float(column.dtype.type(-shift / sign) if is_narrow(column.dtype) else -shift / sign)
        flat = column.numeric().flatten(np.array([before(np.array(limit)), limit]))
        excess = int(sign) * (flat.levels - limit)
        return flat, excess == 0 if node.op == "is_0" else excess > 0 if node.op == "above_0" else excess >= 0

    def _between_columns(self, node: Expr) -> Expr:
        """Two raw numbers compare in floats as they do exactly. Any other tie could tip either way."""
        weights, shift = _linear(node.args[0])
        sides = [
            self.inputs[part.value]
            for part, _ in sorted(weights, key=lambda pair: -pair[1])
            if part.op == "new"
        ]
        are_raw = all(isinstance(side, Column) and not side.operations for side in sides)
        if shift or sorted(weight for _, weight in weights) != [-1, 1] or len(sides) != 2 or not are_raw:
            raise self.source.error(
                0,
                "only a column and a number, or two raw columns, can be compared, since rounding would "
                "decide any other tie. Put this column in the data, and give it an equation in the SCM.",
            )
        left, right = map(mixtures.as_mixture, sides)
        gap = difference(products.value_tree(left.sum), products.value_tree(right.sum))
        return all_of(negated(any_of(left.gap, right.gap)), Expr(node.op, (gap,)))


def _linear(tree: Expr) -> tuple[list[tuple[Expr, Fraction]], Fraction]:
    """The parts of a sum that vary, with their weights, and the rest."""
    parts = [(part, weight, _constant(part)) for weight, part in added_terms(tree)]
    shift = sum((weight * value for _, weight, value in parts if value is not None), Fraction(0))
    return [(part, weight) for part, weight, value in parts if value is None], shift


def _ways(node: Expr) -> Iterator[Operations]:
    if node.op == "new":
        yield ()
        return
    varying = [node.args[0]] if node.args and _is_size(node) else [a for a in node.args if names(a, "new")]
    if len(varying) != 1:
        return
    for earlier in _ways(varying[0]):
        if node.op == "sum":
            factor = node.value[node.args.index(varying[0])]
            shift = sum(w * (_constant(arg) or 0) for w, arg in zip(node.value, node.args, strict=True))
            plus: Operations = (("add", float(shift)),) if shift else ()
            if factor:
                yield (*earlier, *((("multiply", float(factor)),) if factor != 1 else ()), *plus)
            if factor and abs(factor) != 1:
                yield (*earlier, ("divide", float(1 / factor)), *plus)
        elif _is_size(node):
            yield (*earlier, chains.ABS)
        elif node.op in ("min", "max"):
            limits = [float(value) for value in map(_constant, node.args) if value is not None]
            yield (*earlier, ("at most", min(limits)) if node.op == "min" else ("at least", max(limits)))
        elif node.op == "curve" and node.value in _STEPS:
            yield (*earlier, _STEPS[node.value])
            if node.value.name == "log" and earlier[-1:] == (("add", 1.0),):
                yield (*earlier[:-1], chains.LOG1P)
