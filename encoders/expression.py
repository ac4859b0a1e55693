"""An expression as a linear form or a formula, over variables that are themselves encoded."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

from mace_causal.encoders import enclosures
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import Formula, Linear, Values
from mace_causal.semantics.request import Scenario
from mace_causal.spec.expressions.evaluation import MissingValue, has_code
from mace_causal.spec.expressions.tree import Expr, Predicate, Visit, each, walk
from mace_causal.spec.numbers import Code
from mace_causal.spec.variable import State

_Encoded: TypeAlias = tuple[Any, Formula]
"""A linear form or a formula, and when it has a value."""


@dataclass(frozen=True)
class Quantity:
    """A variable's new value. For one with categories: its position, and when it is at each possible one."""

    number: Linear
    is_at: Mapping[int, Formula] = field(default_factory=dict)
    natural: Linear | None = None
    """What it would be with no action of its own, unless it may slip."""


@dataclass
class EncodedScenario:
    """The variables of one counterfactual. Those that are not in `moved` keep their old values."""

    formulas: Formulas
    name: str
    """Empty, or what tells this scenario from the others in which the same plan must work."""
    scenario: Scenario
    acts: Callable[[str], Formula]
    takes: Callable[[str], Formula]
    moved: dict[str, Quantity] = field(default_factory=dict)

    @property
    def old(self) -> State:
        return self.scenario.person.old

    def state(self, values: Values) -> State:
        """The new values in a solution."""
        return self.old | {name: quantity.number.at(values) for name, quantity in self.moved.items()}

    def quantity(self, name: str, *, old: bool = False) -> Quantity:
        if name in self.moved and not old:
            return self.moved[name]
        if (value := self.old[name]) is None:
            raise MissingValue(name)
        return Quantity(Linear.of(value), {int(value): self.formulas.true})

    def holds(self, predicate: Predicate) -> Formula:
        """That the predicate has a value, and that it is true."""
        try:
            return self.formulas.all(self.encode(predicate.tree))
        except MissingValue as gap:
            raise gap.in_predicate(predicate) from None

    def encode(self, tree: Expr) -> _Encoded:
        return walk(tree, self._visit)

    def look_up(self, quantity: Quantity, table: tuple[Fraction, ...]) -> Linear:
        entries = [table[position] for position in quantity.is_at]
        if all(
            entry - entries[0] == at - next(iter(quantity.is_at))
            for at, entry in zip(quantity.is_at, entries, strict=True)
        ):
            return quantity.number + (entries[0] - next(iter(quantity.is_at)))
        parts = zip(entries, map(self.formulas.indicator, quantity.is_at.values()), strict=True)
        return Linear.sum(parts).known_within(min(entries), max(entries))

    def _visit(self, node: Expr) -> Visit[_Encoded]:
        formulas = self.formulas
        match node.op:
            case "number":
                return Linear.of(node.value), formulas.true
            case "truth":
                return formulas.true if node.value else formulas.false, formulas.true
            case "has_code":
                return formulas.true if has_code(node, self.old) else formulas.false, formulas.true
            case "new" | "old":
                if type(code := self.old[node.value]) is Code:
                    raise MissingValue(node.value, code)
                return self.quantity(node.value, old=node.op == "old").number, formulas.true
            case "acts":
                return self.acts(node.value), formulas.true
            case "takes":
                return self.takes(node.value), formulas.true
            case "lookup" | "among":
                quantity = self.quantity(node.args[0].value, old=node.args[0].op == "old")
                if node.op == "lookup":
                    return self.look_up(quantity, node.value), formulas.true
                chosen = [formula for at, formula in quantity.is_at.items() if at in node.value]
                return formulas.true if len(chosen) == len(quantity.is_at) else formulas.any(
                    chosen
                ), formulas.true
            case "if":
                return (yield from self._branch(node))
            case "and" | "or":
                return (yield from self._connective(node))
        parts: list[_Encoded] = yield from each(node.args)
        value, defined = self._apply(node, [value for value, _ in parts])
        return value, formulas.all([defined, *(has_value for _, has_value in parts)])

    def _branch(self, node: Expr) -> Generator[Expr, _Encoded, _Encoded]:
        formulas = self.formulas
        condition, defined = yield node.args[0]
        if condition is formulas.true or condition is formulas.false:
            value, has_value = yield node.args[1 if condition is formulas.true else 2]
            return value, formulas.all([defined, has_value])
        then, then_defined = yield node.args[1]
        otherwise, otherwise_defined = yield node.args[2]
        defined = formulas.all([defined, formulas.either(condition, then_defined, otherwise_defined)])
        if isinstance(then, Linear):
            return formulas.choice("an if-else", condition, then, otherwise), defined
        return formulas.either(condition, then, otherwise), defined

    def _connective(self, node: Expr) -> Generator[Expr, _Encoded, _Encoded]:
        """As in the replay, an operand needs a value only if those before it have settled nothing."""
        formulas, is_or = self.formulas, node.op == "or"
        settled: list[Formula] = []
        values, defined = [], []
        for arg in node.args:
            value, has_value = yield arg
            values.append(value)
            if has_value is not formulas.true:
                defined.append(formulas.any([*settled, has_value]))
            settled.append(value if is_or else formulas.negation(value))
            if settled[-1] is formulas.true:
                break
        return formulas.any(values) if is_or else formulas.all(values), formulas.all(defined)

    def _apply(self, node: Expr, values: list[Any]) -> _Encoded:
        formulas, key = self.formulas, (self.name, node)
        match node.op:
            case "divide":
                return enclosures.divided(formulas, key, *values)
            case "curve":
                return enclosures.curve(formulas, key, node.value, *values)
            case "times":
                value = enclosures.times(formulas, key, *values)
            case "sum":
                value = Linear.sum(zip(node.value, values, strict=True))
            case "round":
                value = formulas.rounded(f"{node.value}, rounded", values[0])
            case "indicator":
                value = formulas.indicator(values[0])
            case "min":
                value = formulas.smallest("a minimum", values)
            case "max":
                value = formulas.largest("a maximum", values)
            case "at_least_0" | "above_0":
                value = formulas.at_least_0(values[0], strict=node.op == "above_0", edge=True)
            case "is_0":
                value = formulas.is_0(values[0])
            case _:
                value = formulas.negation(values[0])
        return value, formulas.true
