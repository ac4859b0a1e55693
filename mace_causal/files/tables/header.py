"""Finding the header among a file's first lines, and the wanted columns in the header."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from mace_causal.files.tables.matching import as_text, fold
from mace_causal.files.tables.numbers import is_number, means_missing
from mace_causal.files.tables.options import option
from mace_causal.spec.errors import RecourseError

_SAMPLE = 100
_LONGEST_PREAMBLE = 20


class Record(NamedTuple):
    """One row of a file. An empty cell is None; any other is text, or whatever type the format stores."""

    line: int
    cells: Sequence[object]
    fault: str | None = None


def extent(record: Record) -> int:
    """The number of cells up to the last that is filled."""
    return max((at for at, cell in enumerate(record.cells, 1) if cell is not None), default=0)


def opening(records: Iterable[Record], header_row: int | None) -> list[Record]:
    """Enough records to find the header by."""
    return list(islice((record for record in records if record.line >= (header_row or 1)), _SAMPLE))


def recognised(record: Record, names: Collection[str]) -> int:
    """How many of the names a record holds."""
    return len({fold(name) for name in names} & {fold(as_text(cell)) for cell in record.cells})


def find_header(
    sample: Sequence[Record], names: Collection[str], header_row: int | None, where: str
) -> Record:
    if header_row is not None:
        if not sample or sample[0].line != header_row:
            raise RecourseError(
                f"{where}: line {header_row} is empty or past the end, so it cannot be the header. "
                f"Give the line of the column names, as in {option('header_row', 1)}."
            )
        return sample[0]
    if not sample:
        raise RecourseError(f"{where} is empty. It needs a header with the column names, then the rows.")
    best = max(sample, key=lambda record: (recognised(record, names), _filled(record)))
    if recognised(best, names) >= 2:
        return next(r for r in sample if recognised(r, names) == recognised(best, names))
    header = _by_shape(sample)
    if recognised(best, names) and (header is None or not recognised(header, names)):
        spans = _filled(best) >= min(2, max(map(_filled, sample)))
        if spans and (header is None or best.line < header.line or extent(header) == 1):
            return best
    if header is None:
        raise RecourseError(
            f"{where} has no line that looks like a header. Add a line of column names, or give its number, "
            f"as in {option('header_row', sample[0].line)}."
        )
    return header


def _filled(record: Record) -> int:
    return sum(cell is not None for cell in record.cells)


def _by_shape(sample: Sequence[Record]) -> Record | None:
    """The first line of words that spans the table: titles are narrower, and rows have numbers."""
    widths = Counter(extent(record) for record in reversed(sample[len(sample) // 2 :]))
    width = widths.most_common(1)[0][0]
    first = sample[0]
    if len(sample) <= 2 and _filled(first) > 1:
        width = min(width, extent(first))
    fullest = max(_filled(record) for record in sample if extent(record) <= width)
    # One name may be absent: pandas and R leave the index column without one.
    wide = [
        record
        for record in sample[:_LONGEST_PREAMBLE]
        if extent(record) >= width and _filled(record) >= max(min(2, fullest), fullest - 1)
    ]
    worded = [
        record
        for record in wide
        if not any(is_number(cell) for cell in record.cells)
        and (record is wide[0] or not any(cell is not None and means_missing(cell) for cell in record.cells))
    ]
    if not worded:
        return None
    # In a narrow table, notes like "Author, Ann" span it too. An empty line sets them apart from the header.
    lines = {record.line for record in sample}
    has_numbers = any(is_number(cell) for cell in sample[-1].cells)
    for record in worded[1:] if has_numbers and width <= 3 else ():
        before = [other for other in sample if other.line < record.line]
        if record.line - 1 not in lines and record.line + 1 in lines and len(before) > 1:
            return record
    # A row with numbers straight above is data: then this is a row too, and the header is absent.
    if worded[0] is not wide[0] and any(record.line == worded[0].line - 1 for record in wide):
        return None
    return worded[0]


def match_columns(header: Sequence[str], names: Iterable[str], where: str) -> dict[str, int]:
    """The position of each name that the header has. An exact spelling wins over a loose one."""
    wanted = list(dict.fromkeys(names))
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = {name.strip() for name in wanted}
    for at, title in enumerate(header):
        exact.setdefault(title, []).append(at)
        if title and title not in taken:
            loose.setdefault(fold(title), []).append(at)
    found: dict[str, int] = {}
    for name in wanted:
        places = exact.get(name.strip()) or loose.get(fold(name), [])
        if len(places) > 1:
            first, second = places[:2]
            raise RecourseError(
                f"{where}: the column {name!r} appears twice, as column {first + 1} ({header[first]!r}) and "
                f"column {second + 1} ({header[second]!r}). Rename or remove one."
            )
        if places:
            rival = next((other for other, at in found.items() if at == places[0]), None)
            if rival is not None:
                raise RecourseError(
                    f"{where}: the column {header[places[0]]!r} could be {rival!r} or {name!r}. "
                    "Spell it exactly as one of them."
                )
            found[name] = places[0]
    return found
