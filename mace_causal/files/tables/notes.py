"""Lines that are no rows: notes and totals below a table, and headings within it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from textwrap import shorten

from mace_causal.files.tables.matching import as_text
from mace_causal.files.tables.numbers import is_amount, readings
from mace_causal.files.tables.records import Record, Table, tell

_TOTAL = re.compile(
    r"((?P<surely>grand |sub[- ]?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|suma|somme"
    r"|(?P<statistic>average|avg|mean|median|count|min|max))( ?\(.*\))? ?:?",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(#|//|\*+) +[^\W\d]|```|(notes?|sources?|totals?\b[^:]*): ", re.IGNORECASE)
_OTHER_SEPARATOR = re.compile(r"(?<=\S)[,;|\t](?=\S)")
_UNIT = re.compile(r"-+|=+|\[\D*\]|\(\D*\)")
_TOTALS = "this looks like a row of totals. Delete it, or if it is a person, move it up."
_MOST_NOTES = 100


def is_note(record: Record, width: int, set_apart: bool = True) -> bool:
    """Whether a line is prose. One or two words could be a row cut short, unless an empty line is above."""
    if width < 2 or (len(record.cells) >= width and None not in record.cells):
        return False
    text = record.cells[0]
    if not isinstance(text, str) or text.lstrip().startswith('"'):
        return False
    if _REMARK.match(text) and record.filled < width:
        return True
    # A row with another separator, or with a stray quotation mark, is also one long cell.
    if record.filled > 1 or len(_OTHER_SEPARATOR.findall(text)) >= min(2, width - 1):
        return False
    words = len(re.findall(r"[^\W\d_]{2,}", text))
    return words >= 3 or (words > 0 and (":" in text or "(" in text or (set_apart and " " in text.strip())))


def without_notes(table: Table) -> Callable[[], Iterator[Record]]:
    """The table's records, less the notes and totals below the last row."""
    width = len(table.header) if table.may_hold_notes else 0

    @cache
    def sums_above(line: int) -> tuple[Counter[tuple[int, int]], Counter[int]]:
        sums: Counter[tuple[int, int]] = Counter()
        terms: Counter[int] = Counter()
        for record in takewhile(lambda record: record.line < line, table.records()):
            for at, cell in enumerate(() if record.fault else record.cells):
                numbers = readings(cell)
                sums.update({(at, way): number for way, number in enumerate(numbers) if number})
                terms[at] += any(numbers)
        return sums, terms

    def summed(record: Record, line: int, fewest_terms: int) -> list[bool]:
        """For each of its numbers, whether that is the sum of its column above the line."""
        sums, terms = sums_above(line)
        return [
            terms[at] >= fewest_terms
            and any(n and math.isclose(n, sums[at, way], rel_tol=1e-4) for way, n in enumerate(numbers))
            for at, numbers in enumerate(map(readings, record.cells))
            if any(numbers)
        ]

    def footer(held: Sequence[Record], above: Record | None, is_category: bool) -> Iterator[Record]:
        left_out = []
        for record in held:
            label = _label(record)
            if label is None:
                left_out.append(record)
            elif is_category or not (record.fault or any(map(is_amount, record.cells))):
                yield record
            elif label["statistic"] and not left_out:  # It may be a person called Max.
                doubted = label["statistic"].lower() not in ("max", "min")
                yield record._replace(fault=_TOTALS) if doubted else record
            elif _has_holes(record, above) or any(summed(record, held[0].line, 1)):
                left_out.append(record)
            else:
                yield record._replace(fault=_TOTALS)
        if left_out:
            tell_left_out(table, left_out)

    def records() -> Iterator[Record]:
        above: Record | None = None
        held: list[Record] = []
        is_category = False
        """Whether a word such as "total" has begun an ordinary row."""
        last: Record | None = None
        for record in table.records():
            if last is None and not held and _holds_units(record):
                yield record._replace(fault="this is a line of units, not a row. Delete it.", is_note=True)
                continue
            before = held[-1] if held else last
            set_apart = bool(held) or (before is not None and record.line > before.line + 1)
            if len(held) < _MOST_NOTES and (_label(record) or is_note(record, width, set_apart)):
                held.append(record)
                continue
            if last is not None:
                yield last
            for within in held:
                marked = _within(within, last)
                is_category |= marked is within and _label(within) is not None
                yield marked
            above, last, held = last, record, []
        if last is not None:
            # With no label, only its sums tell a row of totals from a very rich applicant.
            if not last.fault and _has_holes(last, above):
                sums = summed(last, last.line, 2)
                if sums and all(sums) and (len(sums) > 1 or last.cells[0] is None):
                    last = last._replace(fault=_TOTALS)
            yield last
        yield from footer(held, last, is_category)

    return records


def _holds_units(record: Record) -> bool:
    return record.filled > 1 and all(c is None or _UNIT.fullmatch(as_text(c)) for c in record.cells)


def _label(record: Record) -> re.Match[str] | None:
    first = next((cell for cell in record.cells if cell is not None), None)
    return _TOTAL.fullmatch(first.strip()) if isinstance(first, str) else None


def _has_holes(record: Record, above: Record | None) -> bool:
    return above is not None and record.filled < above.filled


def _within(record: Record, above: Record | None) -> Record:
    """A note or a total that has rows below it."""
    label = _label(record)
    if label is None:
        if above and record.line == above.line + 1 and not _REMARK.match(as_text(record.cells[0])):
            return record
        return record._replace(fault="this is a note or a heading, not a row. Delete it.", is_note=True)
    if label["surely"]:
        return record._replace(fault="this is a row of totals. Delete it.", is_note=True)
    return record


def tell_left_out(table: Table, notes: Sequence[Record]) -> None:
    first = next(as_text(cell) for cell in notes[0].cells if cell is not None)
    last = f"{table.unit} {notes[-1].line}"
    more = {1: "", 2: f" So is {last}."}.get(len(notes), f" So are {len(notes) - 1:,} more, down to {last}.")
    shown = shorten(first, 60, placeholder=" ...")
    tell(f"{table.place(notes[0].line)}: {shown!r} is left out as a note or a total.{more}")
