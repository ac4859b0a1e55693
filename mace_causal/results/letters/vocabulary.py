"""Features and their values as an applicant reads them: labels, units and short numbers."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import count
from typing import Any

from mace_causal.spec.feature import as_label, is_number
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import Variable
from mace_causal.spec.world import World

_PLURAL = re.compile(r"^(minute|hour|day|week|month|year|point|percentage point|level)s\b")
_YEAR = re.compile(r"(?<![a-z])year(?![a-z])", re.IGNORECASE)
_AGE = re.compile(r"(?<![A-Za-z])(age|AGE)(?![a-z])|Age(?![a-z])")


class Vocabulary:
    """The words for one person's features. It keeps a note of those that it has been asked to name."""

    def __init__(self, world: World | None, row: Mapping[str, Any]) -> None:
        self.world, self.row = world, row
        self.variables = world.variables if world else {n: _guessed(n, value) for n, value in row.items()}
        self.named: dict[str, None] = {}

    def label(self, name: str) -> str:
        self.named[name] = None
        return self.variables[name].label or name

    def is_age(self, name: str) -> bool:
        """Whether only time can raise it, going by its name or its label."""
        return bool(_AGE.search(f"{name} {self.variables[name].label or ''}"))

    def is_gap(self, name: str) -> bool:
        """Whether the row holds no quantity for it, but a missing value or a code."""
        return self.row[name] is None or self.code(name, self.row[name]) is not None

    def value(self, name: str, value: Any) -> str:
        """To the last digit."""
        if is_number(value):
            return self._amount(name, exact(value))
        label = as_label(value)
        return ("yes" if label else "no") if isinstance(label, bool) else f'"{label}"'

    def bound(self, name: str, is_upper: bool) -> str:
        variable = self.variables[name]
        assert variable.bounds is not None
        bound = variable.bounds[is_upper]
        return self.value(name, variable.categories[int(bound)] if variable.categories else bound)

    def code(self, name: str, value: Any) -> str | None:
        """The words for a value that is one of the feature's codes."""
        is_code = is_number(value) and exact(value) in self.variables[name].codes
        return f"recorded as code {digits(exact(value))}" if is_code else None

    def rounded(self, name: str, value: Any, marks: Iterable[Any] = (), *, hedge: str = "about ") -> str:
        """In a few digits, though enough to stay on its side of each mark. Never for a target."""
        variable = self.variables[name]
        if value is None:
            return "not on record"
        if code := self.code(name, value):
            return code
        if variable.has_categories or not is_number(value):
            return self.value(name, value)
        short = _shortened(exact(value), [exact(mark) for mark in marks if is_number(mark)])
        return ("" if short == exact(value) else hedge) + self._amount(name, short)

    def change(self, name: str, size: Any) -> str:
        """The size of a change."""
        variable = self.variables[name]
        unit = "percentage points" if variable.unit == "%" else variable.unit
        if variable.has_categories:
            unit = "levels"
        return with_unit(abs(exact(size)), unit)

    def _amount(self, name: str, number: Fraction) -> str:
        variable = self.variables[name]
        is_year = number.denominator == 1 and 1900 <= number <= 2100 and not variable.unit
        if is_year and _YEAR.search(variable.label or name):
            return str(number)
        return with_unit(number, variable.unit)


def with_unit(number: Fraction, unit: str | None) -> str:
    """A currency's sign goes before the number, and every other unit after it."""
    if not unit:
        return digits(number)
    if unicodedata.category(unit[-1]) == "Sc":
        return f"{'-' * (number < 0)}{unit}{digits(abs(number), least_decimals=2)}"
    if unit == "%":
        return f"{digits(number)}%"
    return f"{digits(number)} " + (_PLURAL.sub(r"\1", unit) if number == 1 else unit)


def digits(number: Fraction, least_decimals: int = 0) -> str:
    """With thousands separated, and never with an exponent."""
    if number.denominator == 1:
        return f"{number.numerator:,}"
    whole, _, decimals = f"{Decimal(repr(float(number))):,f}".partition(".")
    return f"{whole}.{decimals.ljust(least_decimals, '0')}".rstrip(".")


def listed(items: Sequence[str], word: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {word} {last}" if others else last


def sentence(words: str) -> str:
    return words if words.endswith((".", "!", "?")) else f"{words}."


def _shortened(number: Fraction, marks: Sequence[Fraction]) -> Fraction:
    """Cents stay. Anything longer gets three significant digits, or whole units."""
    if (100 * number).denominator == 1:
        return number
    for places in count(max(0, 2 - Decimal(float(number)).adjusted())):
        short = round(number, places)
        if short == number or all((short - mark) * (number - mark) > 0 for mark in marks):
            break
    return short


def _guessed(name: str, value: Any) -> Variable:
    """All that a value tells of its feature."""
    if not is_number(value):
        return Variable(name, "categorical")
    return Variable(name, "integer" if isinstance(value, int) else "real")
