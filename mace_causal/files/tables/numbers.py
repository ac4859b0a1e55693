"""Numbers as people write them, and which mark in a table is the decimal one."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.records import Table
from mace_causal.spec.errors import RecourseError

_NO_NUMBER = frozenset(
    ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", "--", "."]
)
_LONGEST_NUMBER = 400
# Not NFKC, which would also turn a squared 2 into 22.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   "
)
_OTHER_MARK = {".": ",", ",": "."}


def means_missing(cell: object) -> bool:
    """Whether a cell of a numeric column stands for no value."""
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in _NO_NUMBER)


@cache
def _pattern(decimal: str, thousands: str | None) -> re.Pattern[str]:
    marks = _OTHER_MARK[decimal] + " '" if thousands is None else thousands.replace(decimal, "")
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

    def read(self, cell: object) -> int | float | None:
        """The finite number in a cell, or None if it holds something else."""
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


@dataclass
class DecimalEvidence:
    """What the cells of one column say about its decimal mark."""

    thousands: str | None
    votes: Counter[str] = field(default_factory=Counter)
    """Cells that are numbers with just one of the marks as the decimal one."""
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)
    doubts: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each mark, the line and text of the first cell like 1.234 that reads both ways."""
    points_group: bool = False
    """Whether some cell, like 1.234,5, shows a point to be a thousands separator."""
    has_text: bool = False

    def see(self, cell: object, line: int, times: int = 1) -> None:
        if not isinstance(cell, str) or (cell.isascii() and "." not in cell and "," not in cell):
            return
        point, comma = (NumberFormat(mark, self.thousands).read(cell) for mark in ".,")
        if point is None and comma is None:
            self.has_text |= not means_missing(cell)
        elif point is None or comma is None:
            mark = "," if point is None else "."
            self.votes[mark] += times
            self.examples.setdefault(mark, (line, cell))
            self.points_group |= mark == "," and "." in cell
        elif point != comma:
            self.doubts.setdefault("." if "." in cell else ",", (line, cell))


def number_format(
    table: Table, column: int, evidence: Mapping[int, DecimalEvidence], options: TableOptions
) -> NumberFormat:
    """A column's format: from the options, else its own cells, else the file's other numeric columns."""
    if column not in evidence:  # It holds text.
        return NumberFormat(options.decimal or ".")
    own = evidence[column]
    given = options.decimal or _OTHER_MARK.get(options.thousands or "")
    marks = {given} if given else _possible_marks(own, evidence.values(), table.comma_separated)
    if len(marks) == 1:
        return NumberFormat(marks.pop(), options.thousands)
    line, text = min(own.doubts.values()) if own.doubts else own.examples[","]
    raise RecourseError(
        f"{table.place(line, column)}: {text.strip()!r} is ambiguous, as the file does not settle whether "
        f"its decimal mark is a point or a comma. Give {option('decimal', '.')} if one and a half is written "
        f"1.5, or {option('decimal', ',')} if it is written 1,5."
    )


def _possible_marks(
    own: DecimalEvidence, others: Iterable[DecimalEvidence], comma_separated: bool
) -> set[str]:
    points, commas = own.votes["."], own.votes[","]
    if not own.doubts:
        # Every cell reads one way only, so the minority can be reported cell by cell.
        return {".", ","} if commas and commas == points else {"," if commas > points else "."}
    witnesses = [own, *(other for other in others if not other.has_text)]
    seen = set(own.votes) or {mark for witness in witnesses for mark in witness.votes}
    if comma_separated and set(own.doubts) == {"."}:
        # Here 1.234 is a decimal by custom, and one stray "1,5" must not multiply a column by a thousand.
        if points > commas or "," not in seen:
            return {"."}
        if not any(witness.points_group for witness in witnesses):
            return {".", ","}
    return seen


def not_a_number(cell: object, form: NumberFormat) -> str:
    """What is wrong with a cell of a numeric column, and how to mend it."""
    text = str(cell).strip()
    shown = text if len(text) <= 40 else text[:37] + "..."
    if is_number(cell):
        return (
            f"{shown!r} does not fit the column's number format, whose decimal mark is {form.decimal!r}. "
            f"Correct the cell, or give {option('decimal', _OTHER_MARK[form.decimal])}."
        )
    return (
        f"{shown!r} is not a finite number. Write a plain number with no unit, or leave the cell empty; "
        f"if it means a missing value, give --missing {shown!r} "
        f"(in a problem file, missing = [{shown!r}] under [table])."
    )
