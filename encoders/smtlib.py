"""Formulas as SMT-LIB 2 text, a piece at a time, for a solver or for a reader."""

import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import islice

from pysmt import operators

from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import Formula

_OPERATORS = {
    operators.AND: "and",
    operators.OR: "or",
    operators.NOT: "not",
    operators.ITE: "ite",
    operators.LE: "<=",
    operators.LT: "<",
    operators.EQUALS: "=",
    operators.PLUS: "+",
    operators.TIMES: "*",
    operators.TOREAL: "to_real",
}
_LONGEST_INLINE = 400
_LARGEST_PSEUDO_BOOLEAN = 2**31 - 1


def comment(text: str) -> str:
    """Any text as one comment line of printable ASCII."""
    return "; " + _escaped(text, r"[^ -~]")


def _escaped(text: str, pattern: str) -> str:
    return re.sub(pattern, lambda found: f"%{{{ord(found[0]):x}}}", text)


def real(number: Fraction) -> str:
    # By way of Decimal, since Python refuses to print an int of more than 4,300 digits.
    size = f"{Decimal(abs(number.numerator))}.0"
    text = size if number.denominator == 1 else f"(/ {size} {Decimal(number.denominator)}.0)"
    return f"(- {text})" if number < 0 else text


class Script:
    """Hands out the commands for whatever has been added to the formulas since it was last asked.

    With `pseudo_boolean`, sums of Booleans use Z3's own operators, which are faster but not standard.
    """

    def __init__(self, formulas: Formulas, *, pseudo_boolean: bool) -> None:
        self.formulas, self.pseudo_boolean = formulas, pseudo_boolean
        self.names: dict[Formula, str] = {}
        self._texts: dict[Formula, str] = {formulas.true: "true", formulas.false: "false"}
        self._asserted = 0

    def new_commands(self) -> Iterator[str]:
        for symbol, (low, high) in islice(self.formulas.ranges.items(), len(self.names), None):
            # Our own names all hold a space, so none can clash with a word of the language.
            name = "|" + _escaped(symbol.symbol_name(), r"[^ -~]|[|\\%]|^[.@]") + "|"
            self.names[symbol] = self._texts[symbol] = name
            sort = symbol.symbol_type()
            yield f"(declare-const {name} {sort})"
            if not sort.is_bool_type():
                value = f"(to_real {name})" if sort.is_int_type() else name
                for operator, end in ((">=", low), ("<=", high)):
                    if isinstance(end, Fraction):
                        yield f"(assert ({operator} {value} {real(end)}))"
        group = None
        for name, formula in self.formulas.assertions[self._asserted :]:
            self.formulas.deadline.check()
            if name != group:
                yield comment(group := name)
            definitions: list[str] = []
            text = self._text(formula, definitions)
            yield from definitions
            yield f"(assert {text})"
        self._asserted = len(self.formulas.assertions)

    def _text(self, node: Formula, definitions: list[str]) -> str:
        if (text := self._texts.get(node)) is not None:
            return text
        kind = node.node_type()
        if kind == operators.REAL_CONSTANT:
            text = real(node.constant_value())
        elif not (self.pseudo_boolean and node in self.formulas.atoms and (text := self._count(node))):
            text = f"({_OPERATORS[kind]} {' '.join([self._text(arg, definitions) for arg in node.args()])})"
        if kind in (operators.AND, operators.OR) and len(text) > _LONGEST_INLINE:
            # Formulas share their parts, and spelling each out every time could take exponential room.
            definitions.append(f"(define-fun part{node.node_id()} () Bool {text})")
            text = f"part{node.node_id()}"
        self._texts[node] = text
        return text

    def _count(self, atom: Formula) -> str | None:
        form, relation = self.formulas.atoms[atom]
        if (
            relation == ">"
            or not all(s.symbol_type().is_bool_type() for s in form.terms)
            or not form.is_whole
        ):
            return None
        weights = [abs(weight.numerator) for weight in form.terms.values()]
        needed = -form.constant.numerator - sum(min(weight.numerator, 0) for weight in form.terms.values())
        if not 0 <= needed <= sum(weights) <= _LARGEST_PSEUDO_BOOLEAN:
            return None
        literals = [
            self.names[s] if weight > 0 else f"(not {self.names[s]})" for s, weight in form.terms.items()
        ]
        operator = "pbeq" if relation == "=" else "pbge"
        return f"((_ {operator} {needed} {' '.join(map(str, weights))}) {' '.join(literals)})"
