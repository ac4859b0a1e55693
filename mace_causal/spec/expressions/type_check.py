"""A syntax tree to an expression over known variables, with every name, category and type checked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mace_causal.spec.errors import listing, suggestion
from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.parser import Source, Syntax, quote_name
from mace_causal.spec.expressions.tree import Expr, Predicate, difference, nodes, number, weighted_sum
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import Variable

MOST_EXPONENT = 64
_CONDITIONS = ("truth", "compare", "and", "or", "not")


def bind_predicate(source: Source, variables: Mapping[str, Variable]) -> Predicate:
    """A condition of policy or a goal: bare names."""
    return Predicate(source.text, _Binder(source, variables).truth(source.parse()))


def bind_model(source: Source, variables: Mapping[str, Variable]) -> Predicate:
    """A text model: bare names, with each code as the number that it is."""
    return Predicate(source.text, _Binder(source, variables, counts_codes=True).truth(source.parse()))


def bind_rule(source: Source, variables: Mapping[str, Variable], joint_actions: Collection[str]) -> Predicate:
    """A rule or a `when`: old.x, new.x and acts(x)."""
    binder = _Binder(source, variables, timed=True, joint_actions=joint_actions)
    return Predicate(source.text, binder.truth(source.parse()))


def bind_equation(source: Source, variables: Mapping[str, Variable], child: Variable) -> Expr:
    """For a categorical child the expression gives a position, and for any other a number."""
    binder = _Binder(source, variables, noisy=True)
    node = source.parse()
    if child.kind == "categorical" or (child.kind == "ordinal" and binder.is_text(node)):
        return binder.position(node, child)
    return binder.number(node)


def bind_number(source: Source, variables: Mapping[str, Variable]) -> Expr:
    """What a user's own function computes: bare names, and no noise."""
    return _Binder(source, variables).number(source.parse())


def is_condition(node: Syntax) -> bool:
    return node.form in _CONDITIONS or (node.form == "call" and node.value in ("acts", "implies"))


def branches(node: Syntax) -> list[Syntax]:
    """What an expression can yield: itself, or the ends of its if-else branches."""
    return [*branches(node.parts[1]), *branches(node.parts[2])] if node.form == "if" else [node]


def categories_yielded(source: Source) -> list[Any] | None:
    """Those of an equation whose every branch ends in a text, or in a condition."""
    ends = branches(source.parse())
    if all(end.form == "text" for end in ends):
        return list(dict.fromkeys(end.value for end in ends))
    return [False, True] if all(map(is_condition, ends)) else None


@dataclass(frozen=True)
class _Binder:
    source: Source
    variables: Mapping[str, Variable]
    timed: bool = False
    noisy: bool = False
    counts_codes: bool = False
    joint_actions: Collection[str] = ()

    def number(self, node: Syntax) -> Expr:
        if is_condition(node):
            return Expr("if", (self.truth(node), number(1), number(0)))
        match node.form:
            case "number":
                return number(node.value)
            case "name":
                return self._numeric_variable(node)
            case "noise" if self.noisy:
                return Expr("noise")
            case "noise":
                message = "'noise' belongs in an equation. For a column, write `noise`."
                raise self.source.error(node.at, message)
            case "text":
                raise self.source.error(
                    node.at, "a category is no number. Compare it with a feature, using ==."
                )
            case "if":
                return Expr("if", (self.truth(node.parts[0]), *map(self.number, node.parts[1:])))
        parts = list(map(self.number, node.parts))
        match node.form:
            case "negate":
                return weighted_sum([(-1, parts[0])])
            case "sum":
                return weighted_sum(
                    zip([1, *(1 if s == "+" else -1 for s in node.value)], parts, strict=True)
                )
            case "product":
                return self._product(node, parts)
            case "power":
                return self._power(node, *parts)
        if node.value in ("min", "max"):
            return Expr(node.value, tuple(parts))
        if node.value == "abs":
            return Expr("max", (parts[0], weighted_sum([(-1, parts[0])])))
        return Expr(
            "curve",
            (parts[0],),
            Curve("power", Fraction(1, 2)) if node.value == "sqrt" else Curve(node.value),
        )

    def truth(self, node: Syntax) -> Expr:
        match node.form, node.value:
            case "truth", value:
                return Expr("truth", value=value)
            case ("and" | "or" | "not" | "if") as form, _:
                return Expr(form, tuple(map(self.truth, node.parts)))
            case "call", "implies":
                premise, conclusion = map(self.truth, node.parts)
                return Expr("or", (Expr("not", (premise,)), conclusion))
            case "call", "acts":
                return self._acts(node)
            case "compare", operators:
                return Expr("and", tuple(map(self._compare, operators, node.parts, node.parts[1:])))
            case "name", _:
                variable, read = self._variable(node)
                if variable.has_categories and set(variable.categories) <= {False, True}:
                    return Expr(
                        "among", (read,), frozenset(i for i, c in enumerate(variable.categories) if c)
                    )
        raise self.source.error(
            node.at, "this must be true or false. Compare it with something, as in x >= 1."
        )

    def position(self, node: Syntax, variable: Variable) -> Expr:
        """The position, among this variable's categories, of the category that the node yields."""
        if node.form == "if":
            then, otherwise = (self.position(part, variable) for part in node.parts[1:])
            return Expr("if", (self.truth(node.parts[0]), then, otherwise))
        if (label := self._literal(node)) is not None:
            return number(self._find(label, variable, node))
        if node.form == "name" and (found := self._variable(node))[0].has_categories:
            table = tuple(Fraction(self._find(label, variable, node)) for label in found[0].categories)
            return Expr("lookup", (found[1],), table)
        if is_condition(node) and set(variable.categories) == {False, True}:
            yes, no = (number(variable.categories.index(value)) for value in (True, False))
            return Expr("if", (self.truth(node), yes, no))
        raise self.source.error(
            node.at,
            f"this must yield a category of {variable.name!r} ({listing(variable.categories)}), as in "
            '"a" if x > 0 else "b".',
        )

    def is_text(self, node: Syntax) -> bool:
        """Whether the node yields categories that are words."""
        return any(
            end.form == "text"
            or (end.form == "name" and any(isinstance(c, str) for c in self._variable(end)[0].categories))
            for end in branches(node)
        )

    def _variable(self, node: Syntax) -> tuple[Variable, Expr]:
        prefix, name = node.value
        if name not in self.variables:
            raise self.source.error(node.at, f"unknown feature {name!r}. {suggestion(name, self.variables)}")
        if self.timed and prefix is None:
            spelled = quote_name(name)
            raise self.source.error(node.at, f"say which value you mean: old.{spelled} or new.{spelled}.")
        if prefix is not None and not self.timed:
            raise self.source.error(
                node.at, f"'{prefix}.' belongs in rules and `when`. Use the bare name here."
            )
        return self.variables[name], Expr(prefix or "new", value=name)

    def _numeric_variable(self, node: Syntax) -> Expr:
        variable, read = self._variable(node)
        if not variable.has_categories:
            value = read
            if self.counts_codes:
                for code in variable.codes:
                    value = Expr("if", (Expr("has_code", (read,), code), number(code), value))
            return value
        if variable.numbers is None:
            example = f'{quote_name(variable.name)} == "{variable.categories[0]}"'
            raise self.source.error(
                node.at, f"{variable.name!r} is categorical and has no number. Compare it, as in ({example})."
            )
        return Expr("lookup", (read,), variable.numbers)

    def _acts(self, node: Syntax) -> Expr:
        (argument,) = node.parts
        if not self.timed:
            raise self.source.error(node.at, "acts(...) belongs in rules and `when`.")
        if argument.form != "text" and (argument.form != "name" or argument.value[0] is not None):
            raise self.source.error(argument.at, "acts takes the bare name of a feature or joint action.")
        name = argument.value if argument.form == "text" else argument.value[1]
        if name not in self.variables and name not in self.joint_actions:
            hint = suggestion(name, [*self.variables, *self.joint_actions])
            raise self.source.error(argument.at, f"unknown feature {name!r}. {hint}")
        return Expr("acts", value=name)

    def _constant(self, tree: Expr, node: Syntax) -> Fraction | None:
        if any(part.op in ("new", "old", "acts", "noise") for part in nodes(tree)):
            return None
        try:
            return Fraction(evaluate(tree, {}))
        except Undefined as problem:
            raise self.source.error(node.at, f"this has no value: {problem}.") from None

    def _product(self, node: Syntax, parts: list[Expr]) -> Expr:
        scale, product = Fraction(1), None
        for sign, part, written in zip(("*", *node.value), parts, node.parts, strict=True):
            constant = self._constant(part, written)
            if constant == 0 and sign == "/":
                raise self.source.error(written.at, "this divides by zero.")
            if constant is not None:
                scale = scale * constant if sign == "*" else scale / constant
            elif sign == "/":
                product = Expr("divide", (product or number(1), part))
            else:
                product = part if product is None else Expr("times", (product, part))
        return number(scale) if product is None else weighted_sum([(scale, product)])

    def _power(self, node: Syntax, base: Expr, exponent: Expr) -> Expr:
        power = self._constant(exponent, node.parts[1])
        if power is None:
            fixed = self._constant(base, node)
            if fixed is None:
                logarithm = Expr("curve", (base,), Curve("log"))
                return Expr("curve", (Expr("times", (exponent, logarithm)),), Curve("exp"))
            if fixed <= 0:
                raise self.source.error(node.at, "a varying exponent needs a positive base.")
            return number(1) if fixed == 1 else Expr("curve", (exponent,), Curve("base", fixed))
        if abs(power) > MOST_EXPONENT:
            raise self.source.error(node.parts[1].at, f"exponents are limited to {MOST_EXPONENT} in size.")
        if power.denominator > 1:
            return Expr("curve", (base,), Curve("power", power))
        if power == 0:
            return weighted_sum([(0, base), (1, number(1))])
        raised = base if abs(power) == 1 else Expr("curve", (base,), Curve("power", abs(power)))
        return raised if power > 0 else Expr("divide", (number(1), raised))

    def _literal(self, node: Syntax) -> Any:
        if node.form == "negate" and node.parts[0].form == "number":
            return -node.parts[0].value
        return node.value if node.form in ("number", "text", "truth") else None

    def _find(self, label: Any, variable: Variable, node: Syntax) -> int:
        for position, category in enumerate(variable.categories):
            both_numbers = not isinstance(category, str) and not isinstance(label, str)
            if exact(category) == exact(label) if both_numbers else category == label:
                return position
        shown = f"{float(label):g}" if isinstance(label, Fraction) else repr(label)
        hint = suggestion(label, variable.categories)
        raise self.source.error(node.at, f"unknown category {shown} of {variable.name!r}. {hint}")

    def _compare(self, operator: str, left: Syntax, right: Syntax) -> Expr:
        if operator in ("in", "not"):
            found = Expr("or", tuple(self._equal(left, item) for item in right.parts))
            return found if operator == "in" else Expr("not", (found,))
        if left.form == "list":
            raise self.source.error(right.at, "join two comparisons with 'and'.")
        if operator in ("==", "!="):
            same = self._equal(left, right)
            return same if operator == "==" else Expr("not", (same,))
        if self.is_text(left) and self.is_text(right):
            variable = self._labelled(left, right)
            if variable.kind != "ordinal":
                message = f'{variable.name!r} has no order. Use == or in, or declare kind="ordinal".'
                raise self.source.error(left.at, message)
            sides = [self.position(left, variable), self.position(right, variable)]
        else:
            sides = [self.number(left), self.number(right)]
        gap = difference(*sides) if operator[0] == ">" else difference(*reversed(sides))
        return Expr("at_least_0" if operator[-1] == "=" else "above_0", (gap,))

    def _equal(self, left: Syntax, right: Syntax) -> Expr:
        for one, other in ((left, right), (right, left)):
            if one.form != "name":
                continue
            (variable, read), label = self._variable(one), self._literal(other)
            if isinstance(label, Fraction) and label in variable.codes and not self.counts_codes:
                return Expr("has_code", (read,), label)
            if not variable.has_categories:
                continue
            is_level = variable.kind == "ordinal" and self.is_text(one) and isinstance(label, Fraction)
            if label is not None and not is_level:
                return Expr("among", (read,), frozenset([self._find(label, variable, other)]))
            if other.form == "name" and self.is_text(one) and self.is_text(other):
                twin, twin_read = self._variable(other)
                table = [
                    variable.categories.index(c) if c in variable.categories else -1 for c in twin.categories
                ]
                return Expr(
                    "is_0", (difference(read, Expr("lookup", (twin_read,), tuple(map(Fraction, table)))),)
                )
        if self.is_text(left) and self.is_text(right):
            variable = self._labelled(left, right)
            return Expr("is_0", (difference(self.position(left, variable), self.position(right, variable)),))
        return Expr("is_0", (difference(self.number(left), self.number(right)),))

    def _labelled(self, left: Syntax, right: Syntax) -> Variable:
        for end in (*branches(left), *branches(right)):
            if end.form == "name" and self.is_text(end):
                return self._variable(end)[0]
        raise self.source.error(left.at, "this compares two categories. Put an odd column name in backticks.")
