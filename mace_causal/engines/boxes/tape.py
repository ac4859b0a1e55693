"""Equations and rules as a list of steps over registers, for the compiled search to bound."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.box import category, narrow
from mace_causal.predictors.chains import Chain
from mace_causal.predictors.forms import Network
from mace_causal.predictors.to_expression import term_in_state
from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.evaluation import evaluate, has_code
from mace_causal.spec.expressions.tree import Expr, Visit, each, number, walk
from mace_causal.spec.numbers import is_quantity
from mace_causal.spec.variable import State

Row: TypeAlias = dict[str, Any]
"""The fields of one of a program's variables."""

NO_FIELDS: Row = dict.fromkeys(arrays.VARIABLES.names or (), 0)
LARGEST_DENOMINATOR = 2**30


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of registers. True is 1 and false is 0."""

    constant: Fraction = Fraction(0)
    terms: dict[int, Fraction] = field(default_factory=dict)

    @staticmethod
    def of(register: int) -> "Sum":
        return Sum(terms={register: Fraction(1)})


def combined(parts: Iterable[tuple[Fraction | int, Sum]], constant: Fraction | int = 0) -> Sum:
    terms: dict[int, Fraction] = {}
    for weight, part in parts:
        constant += weight * part.constant
        for register, factor in part.terms.items():
            terms[register] = terms.get(register, 0) + weight * factor
    return Sum(Fraction(constant), {register: factor for register, factor in terms.items() if factor})


def minus(value: Sum) -> Sum:
    return combined([(-1, value)])


def negation(truth: Sum) -> Sum:
    return combined([(-1, truth)], 1)


class Tape:
    """Where an expression has no value, its register may take any: that rules out no plan that works."""

    def __init__(
        self, old: State, takes: Callable[[str], Sum], intervening_on: Callable[[str], Sequence[str]]
    ) -> None:
        """`takes` must add no step, since every branch of the tape shares it."""
        self.old, self.takes, self._intervening_on = old, takes, intervening_on
        self.moving: dict[str, int] = {}
        self.blank: list[float] = []
        self.whole: list[bool] = []
        self.defined_by: list[int] = []
        self.steps: list[tuple[int, int, int, int, float, float]] = []
        self.args: list[int] = []
        self.weights: list[float] = []
        self.limits: list[tuple[int, float, float]] = []

    def branch(self) -> "Tape":
        """A tape that starts as this one, and goes on by itself."""
        branch = copy.copy(self)
        for name in ("moving", "blank", "whole", "defined_by", "steps", "args", "weights", "limits"):
            setattr(branch, name, copy.copy(getattr(self, name)))
        return branch

    def define(self, code: int, value: int, levels: int, index: int) -> None:
        """Add the step that gives the variable with this index its value."""
        for register in range(value, category(value, levels)):
            self.defined_by[register] = len(self.steps)
        self.steps.append((code, value, index, levels, 0.0, 0.0))

    def declare(self, levels: int = 0, *, whole: bool) -> int:
        """The register of a variable's value. One for each of its categories follows it."""
        value = self.register(*((0.0, levels - 1.0) if levels else ()), whole=whole)
        for _ in range(levels):
            self.register(0.0, 1.0, whole=True)
        return value

    def limit(self, register: int, low: float, high: float) -> None:
        self.limits.append((register, low, high))

    def require(self, truth: Sum) -> None:
        if not truth.terms:  # Only a step can find that a range is empty.
            truth = self.step(arrays.MIN, [self.stored(truth)], whole=True)
        self.limit(self.stored(truth), 1.0, math.inf)

    def affine(self, network: Network, output: int = 0) -> Sum:
        """What the library may compute for one output of an affine form."""
        (layer,) = network.layers
        terms = [self.encode(term_in_state(term, self.old)) for term in network.terms]
        sizes = [self.greatest([term, minus(term)]) for term in terms]
        error = combined(
            zip(map(Fraction, layer.weight_error[:, output]), sizes, strict=True),
            Fraction(layer.bias_error[output]),
        )
        parts = zip(map(Fraction, layer.weights[:, output]), terms, strict=True)
        rounding = self.times(Sum.of(self.register(-2.0, 2.0)), error)
        return combined([*parts, (1, rounding)], Fraction(layer.bias[output]))

    def program(self, rows: Iterable[Row], owners: int, axes: Sequence[int]) -> Program:
        """With no slips, and no cost but that of each variable alone."""
        root, variables = np.array(self.blank, float), [tuple(row.values()) for row in rows]
        for register, low, high in self.limits:
            narrow(root, register, low, high)
        return Program(
            steps=np.array(self.steps, arrays.STEP),
            args=np.array(self.args, np.int64),
            weights=np.array(self.weights, float),
            variables=np.array(variables, arrays.VARIABLES),
            whole=np.array(self.whole, bool),
            defined_by=np.array(self.defined_by, np.int64),
            blank=np.array(self.blank, float),
            root=root,
            quantiles=np.zeros(0),
            cdf=np.zeros(0),
            axes=np.array(axes, np.int64),
            aims=np.full(2 * len(variables), math.nan),
            owners=owners,
            l2=0.0,
            linf=0.0,
        )

    def register(self, low: float = -math.inf, high: float = math.inf, *, whole: bool = False) -> int:
        self.blank += low, -high  # its low side and its high side
        self.whole.append(whole)
        self.defined_by.append(-1)
        return len(self.whole) - 1

    def step(
        self,
        code: int,
        args: Sequence[int],
        weights: Sequence[float] = (),
        *,
        whole: bool = False,
        constant: float = 0.0,
        denominator: int = 0,
    ) -> Sum:
        out = self.register(whole=whole)
        self.defined_by[out] = len(self.steps)
        self.steps.append((code, out, len(self.args), len(self.args) + len(args), constant, denominator))
        self.args += args
        self.weights += weights or [0.0] * len(args)
        return Sum.of(out)

    def stored(self, value: Sum) -> int:
        """A register that holds the value."""
        constant = float(value.constant)
        if not value.terms:
            return self.register(constant, constant, whole=value.constant.denominator == 1)
        if value.constant or list(value.terms.values()) != [1]:
            weights, parts = [float(weight) for weight in value.terms.values()], self._denominator(value)
            value = self.step(
                arrays.SUM, list(value.terms), weights, whole=parts == 1, constant=constant, denominator=parts
            )
        return next(iter(value.terms))

    def _denominator(self, value: Sum) -> int:
        if not all(self.whole[register] for register in value.terms):
            return 0
        common = math.lcm(*(part.denominator for part in (value.constant, *value.terms.values())))
        return common if common <= LARGEST_DENOMINATOR else 0

    def at_least_0(self, value: Sum) -> Sum:
        if not value.terms:
            return Sum(Fraction(value.constant >= 0))
        parts = self._denominator(value)
        return self.step(arrays.AT_LEAST_0, [self.stored(value)], whole=True, constant=parts and 1 / parts)

    def is_0(self, value: Sum) -> Sum:
        return self.least([self.at_least_0(value), self.at_least_0(minus(value))])

    def least(self, values: Sequence[Sum]) -> Sum:
        if not any(value.terms for value in values):
            return Sum(min(value.constant for value in values))
        args = [self.stored(value) for value in values]
        return self.step(arrays.MIN, args, whole=all(self.whole[arg] for arg in args))

    def greatest(self, values: Sequence[Sum]) -> Sum:
        return negation(self.least([negation(value) for value in values]))

    def acts(self, name: str) -> Sum:
        first, *others = map(self.takes, self._intervening_on(name))
        return self.greatest([first, *others]) if others else first

    def rounded(self, value: Sum) -> Sum:
        """The nearest whole number, halves up."""
        if self._denominator(value) == 1:
            return value
        return self.step(arrays.FLOOR, [self.stored(combined([(1, value)], Fraction(1, 2)))], whole=True)

    def choice(self, condition: Sum, then: Sum, otherwise: Sum) -> Sum:
        args = [self.stored(value) for value in (condition, then, otherwise)]
        return self.step(arrays.IF, args, whole=all(self.whole[arg] for arg in args))

    def times(self, left: Sum, right: Sum) -> Sum:
        if not left.terms or not right.terms:
            return combined([(right.constant, left) if left.terms else (left.constant, right)])
        args = [self.stored(left), self.stored(right)]
        return self.step(arrays.TIMES, args, whole=all(self.whole[arg] for arg in args))

    def value(self, name: str, *, old: bool = False) -> Sum:
        if name in self.moving and not old:
            return Sum.of(self.moving[name])
        value = self.old[name]
        return Sum(value) if is_quantity(value) else Sum.of(self.register())

    def encode(self, tree: Expr) -> Sum:
        return walk(tree, self._visit)

    def _visit(self, node: Expr) -> Visit[Sum]:
        match node.op:
            case "number" | "truth":
                return Sum(Fraction(node.value))
            case "new" | "old":
                return self.value(node.value, old=node.op == "old")
            case "has_code":
                return Sum(Fraction(has_code(node, self.old)))
            case "acts":
                return self.acts(node.value)
            case "takes":
                return self.takes(node.value)
            case "if":
                condition = yield node.args[0]
                if not condition.terms:
                    return (yield node.args[1 if condition.constant else 2])
                return self.choice(condition, *(yield from each(node.args[1:])))
        values: list[Sum] = yield from each(node.args)
        if any(value.terms for value in values):
            return self._apply(node, values)
        try:
            constants = tuple(number(value.constant) for value in values)
            return Sum(Fraction(evaluate(Expr(node.op, constants, node.value), {})))
        except Undefined:
            return Sum.of(self.register())

    def _apply(self, node: Expr, values: list[Sum]) -> Sum:
        first = values[0]
        match node.op:
            case "sum":
                return combined(zip(node.value, values, strict=True))
            case "min" | "and":
                return self.least(values)
            case "max" | "or":
                return self.greatest(values)
            case "round":
                return self.rounded(first)
            case "indicator":
                return first
            case "not":
                return negation(first)
            case "at_least_0":
                return self.at_least_0(first)
            case "above_0":
                return negation(self.at_least_0(minus(first)))
            case "is_0":
                return self.is_0(first)
            case "times":
                return self.times(*values)
            case "divide" if values[1].terms or not values[1].constant:
                return self.times(first, self.step(arrays.INVERSE, [self.stored(values[1])]))
            case "divide":
                return combined([(1 / values[1].constant, first)])
            case "curve" if isinstance(node.value, Chain):  # No step bounds one, so it may be anything.
                return Sum.of(self.register())
            case "curve":
                return self._curve(node.value, first)
        return self._look_up(node, self.stored(first))

    def _look_up(self, node: Expr, position: int) -> Sum:
        if self.defined_by[position] < 0:  # a missing value
            return Sum.of(
                self.register(*((0.0, 1.0) if node.op == "among" else ()), whole=node.op == "among")
            )
        levels = range(self.steps[self.defined_by[position]][3])
        table = [Fraction(at in node.value) for at in levels] if node.op == "among" else node.value
        whole = all(entry.denominator == 1 for entry in table)
        return self.step(
            arrays.LOOKUP, [category(position, at) for at in levels], [*map(float, table)], whole=whole
        )

    def _curve(self, curve: Curve, value: Sum) -> Sum:
        """In terms of curves that only rise."""
        parameter = curve.parameter
        if curve.name == "sigmoid":
            odds = self.step(arrays.EXP, [self.stored(minus(value))])
            return self.step(arrays.INVERSE, [self.stored(combined([(1, odds)], 1))])
        if curve.name == "base":
            # The logarithm of a base near 1 is known only roughly.
            rate = math.log(parameter)
            error = arrays.PAD * (1 + abs(rate))
            exponent = self.times(Sum.of(self.register(rate - error, rate + error)), value)
            return self.step(arrays.EXP, [self.stored(exponent)])
        if curve.name != "power":
            code = {"exp": arrays.EXP, "log": arrays.LOG, "tanh": arrays.TANH}[curve.name]
            return self.step(code, [self.stored(value)])
        above, below = (
            self.step(arrays.POWER, [self.stored(side)], constant=float(abs(parameter)))
            for side in (value, minus(value))
        )
        if curve.is_polynomial:
            above = combined([(1, above), (-1 if parameter % 2 else 1, below)])
        return self.step(arrays.INVERSE, [self.stored(above)]) if parameter < 0 else above
