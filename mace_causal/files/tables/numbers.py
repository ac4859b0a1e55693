"""Numbers as people write them, and what a column's cells say about their format."""

import math
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, lru_cache

from mace_causal.files.tables.signs import Percentage, SignEvidence, shifted, split_sign

_NO_NUMBER = frozenset(
    ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", "--", "."]
)
_LONGEST_NUMBER = 400
# Not NFKC, which would also turn a squared 2 into 22.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   "
)
OTHER_MARK = {".": ",", ",": "."}


def means_missing(cell: object) -> bool:
    """Whether a cell of a numeric column stands for no value."""
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in _NO_NUMBER)


@cache
def _pattern(decimal: str, thousands: str | None) -> re.Pattern[str]:
    marks = OTHER_MARK[decimal] + " '" if thousands is None else thousands.replace(decimal, "")
    whole = r"\d+"
    for mark in map(re.escape, marks):
        whole += rf"|[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"
    if "," in marks:
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
    point = re.escape(decimal)
    return re.compile(rf"([+-]?)(?={point}?\d)({whole})?(?:{point}(\d*))?([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class NumberFormat:
    decimal: str = "."
    thousands: str | None = None
    """None admits every usual mark."""
    sign: str = ""
    """The currency or percent sign that the column carries."""
    percent: str | None = None
    """How a percentage is read, as points or as a fraction. None admits none."""
    codes: tuple[float, ...] = ()
    """The feature's codes. They are labels, so they need not follow the column's sign or decimal mark."""

    def read(self, cell: object) -> int | float | None:
        """The finite number in a cell, or None if it holds something else."""
        if self.codes and (code := code_in(cell, self.codes)) is not None:
            return code
        number = self._plain(cell)
        if number is not None:
            # Among percentages, a plain 0.5 could be 0.5% or 50%.
            return None if number and self.sign == "%" else number
        bare, sign = split_sign(cell)
        number = self._plain(bare) if sign else None
        if number is None:
            return None
        if sign != "%":
            return number if sign == self.sign else None
        if self.percent == "fraction":
            return cell.stored if isinstance(cell, Percentage) else shifted(number, -2)
        return number if self.percent else None

    def _plain(self, cell: object) -> int | float | None:
        if isinstance(cell, str):
            return self._parse(cell.strip())
        if isinstance(cell, bool):
            return None
        if isinstance(cell, int):
            return cell if abs(cell) <= sys.float_info.max else None
        if isinstance(cell, float | Decimal) and math.isfinite(cell):
            return float(cell)
        return None

    def _parse(self, text: str) -> int | float | None:
        if len(text) > _LONGEST_NUMBER:
            return None
        if not text.isascii():
            text = text.translate(_TO_ASCII)
        if text.startswith("(") and text.endswith(")"):  # Accountants' negatives.
            text = "-" + text[1:-1]
        elif text.endswith("-"):
            text = "-" + text[:-1]
        match = _pattern(self.decimal, self.thousands).fullmatch(text)
        if not match:
            return None
        sign, whole, fraction, exponent = match.groups()
        digits = whole if whole and whole.isdigit() else re.sub(r"\D", "", whole or "0")
        number = float(f"{sign}{digits}.{fraction or 0}{exponent or ''}")
        if not math.isfinite(number):
            return None
        return int(sign + digits) if fraction is None and exponent is None else number


_EITHER = (NumberFormat("."), NumberFormat(","))


def is_number(cell: object) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(form.read(cell) is not None for form in _EITHER)


@lru_cache(maxsize=1 << 14, typed=True)
def code_in(cell: object, codes: tuple[float, ...]) -> int | float | None:
    """The code that a cell holds, if it holds one with no sign and can be read in no other way."""
    bare = cell.stored if isinstance(cell, Percentage) else cell
    numbers = {number for form in _EITHER if (number := form.read(bare)) is not None}
    return numbers.pop() if len(numbers) == 1 and numbers.issubset(codes) else None


def is_amount(cell: object) -> bool:
    """Whether a cell is a number, with or without a currency or percent sign."""
    return is_number(split_sign(cell)[0])


def readings(cell: object) -> list[int | float | None]:
    """A cell's number, whatever its sign, with each decimal mark."""
    bare, _ = split_sign(cell)
    return [form.read(bare) for form in _EITHER]


@dataclass
class Evidence:
    """What the cells of one column say about its decimal mark and its sign."""

    thousands: str | None
    codes: tuple[float, ...] = ()
    votes: Counter[str] = field(default_factory=Counter)
    """Cells that are numbers with just one of the marks as the decimal one."""
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)
    doubts: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each mark, the line and text of the first cell like 1.234 that reads both ways."""
    points_group: bool = False
    """Whether some cell, like 1.234,5, shows a point to be a thousands separator."""
    has_text: bool = False
    signs: SignEvidence = field(default_factory=SignEvidence)

    def see(self, cell: object, line: int, times: int = 1) -> None:
        if self.codes and code_in(cell, self.codes) is not None:
            return
        bare, sign = split_sign(cell)
        if not sign:
            self.signs.counts[""] += times * (not means_missing(cell) and cell not in (0, "0"))
        elif numbers := [number for number in readings(cell) if number is not None]:
            self.signs.counts[sign] += times
            if sign == "%":
                number = min(numbers, key=abs)
                may_be_code = any(n in self.codes for n in (number, shifted(number, -2)))
                self.signs.see_percentage(cell, number, line, 0 if may_be_code else times)
        if not isinstance(bare, str) or (bare.isascii() and "." not in bare and "," not in bare):
            return
        cell = str(cell)
        point, comma = (NumberFormat(mark, self.thousands).read(bare) for mark in ".,")
        if point is None and comma is None:
            self.has_text |= not means_missing(cell)
        elif point is None or comma is None:
            mark = "," if point is None else "."
            self.votes[mark] += times
            self.examples.setdefault(mark, (line, cell))
            self.points_group |= mark == "," and "." in cell
        elif point != comma:
            self.doubts.setdefault("." if "." in cell else ",", (line, cell))
