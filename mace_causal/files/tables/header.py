"""Finding the header among a file's first lines."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from mace_causal.files.tables.matching import as_text, fold
from mace_causal.files.tables.notes import is_note
from mace_causal.files.tables.numbers import is_amount, means_missing
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.records import Record
from mace_causal.spec.errors import RecourseError

_SAMPLE = 100
_LONGEST_PREAMBLE = 20


class NoHeaderError(RecourseError):
    """A file that starts with its rows."""

    def __init__(self, message: str, rows: Sequence[Record] = ()) -> None:
        super().__init__(message)
        self.rows = rows


def opening(records: Iterable[Record], header_row: int | None) -> list[Record]:
    """Enough records to find the header by."""
    return list(islice((record for record in records if record.line >= (header_row or 1)), _SAMPLE))


def recognised(record: Record, names: Collection[str]) -> int:
    """How many of the names a record holds."""
    return len({fold(name) for name in names} & {fold(as_text(cell)) for cell in record.cells})


def find_header(
    sample: Sequence[Record], names: Collection[str], options: TableOptions, where: str
) -> Record:
    """The line of names. For a file that has none, the given `columns`, as if just above its first row."""
    header_row = options.header_row
    if header_row is not None:
        if not sample or sample[0].line != header_row:
            raise RecourseError(
                f"{where}: line {header_row} is empty or past the end, so it cannot be the header. "
                f"Give the line of the column names, as in {option('header_row', 1)}."
            )
        return sample[0]
    if not sample:
        raise RecourseError(f"{where} is empty. It needs a header with the column names, then the rows.")
    widest = max(record.filled for record in sample)
    body = [record for record in sample if not is_note(record, widest)] or sample
    if options.columns and not _has_header(body, [*names, *options.columns]):
        return _given_header(body, options.columns, where)
    best = max(sample, key=lambda record: (recognised(record, names), record.filled))
    if recognised(best, names) >= 2:
        return next(r for r in sample if recognised(r, names) == recognised(best, names))
    header = _by_shape(body if widest > 1 else sample)
    if recognised(best, names) and (header is None or not recognised(header, names)):
        spans = best.filled >= min(2, max(record.filled for record in sample))
        if spans and (header is None or best.line < header.line or header.width == 1):
            return best
    if header is None:
        raise NoHeaderError(
            f"{where} has no line that looks like a header. If it has none, name all its columns in order, "
            f"as in {option('columns', ['first', 'second'])}. If it has one whose names are numbers, give "
            "its line with --header-row (header_row).",
            body,
        )
    return header


def _has_header(body: Sequence[Record], names: Collection[str]) -> bool:
    """One problem's files may differ, and a file's own names win over `columns`."""
    if any(recognised(record, names) >= min(2, record.filled) for record in body):
        return True
    worded = not any(is_amount(cell) or means_missing(cell) for cell in body[0].cells[1 : body[0].width])
    return worded and not is_amount(body[0].cells[0]) and any(map(is_amount, body[-1].cells))


def _given_header(body: Sequence[Record], columns: Sequence[str], where: str) -> Record:
    # A workbook does not store the empty cells at the end of a row.
    lengths = Counter(len(record.cells) for record in body)
    length = lengths.most_common(1)[0][0]
    filled = max(record.width for record in body if len(record.cells) == length)
    if not filled <= len(columns) <= length and max(record.width for record in body) != len(columns):
        raise RecourseError(
            f"{where} has {filled} columns, and the table option columns names {len(columns)}. "
            "Name every column in order, even those that are not needed."
        )
    return Record(body[0].line - 1, columns)


def _by_shape(sample: Sequence[Record]) -> Record | None:
    """The first line of words that spans the table: titles are narrower, and rows have numbers."""
    widths = Counter(record.width for record in reversed(sample[len(sample) // 2 :]))
    width = widths.most_common(1)[0][0]
    first = sample[0]
    if len(sample) <= 2 and first.filled > 1:
        width = min(width, first.width)
    fullest = max(record.filled for record in sample if record.width <= width)
    # One name may be absent: pandas and R leave the index column without one.
    wide = [
        record
        for record in sample[:_LONGEST_PREAMBLE]
        if record.width >= width and record.filled >= max(min(2, fullest), fullest - 1)
    ]
    worded = [
        record
        for record in wide
        if not any(is_amount(cell) for cell in record.cells)
        and (record is wide[0] or not any(cell is not None and means_missing(cell) for cell in record.cells))
    ]
    if not worded:
        return None
    # In a narrow table, notes like "Author, Ann" span it too. An empty line sets them apart from the header.
    lines = {record.line for record in sample}
    has_numbers = any(is_amount(cell) for cell in sample[-1].cells)
    if has_numbers and width <= 3:
        for record in worded[1:]:
            above = sum(line < record.line for line in lines)
            if record.line - 1 not in lines and record.line + 1 in lines and above > 1:
                return record
    # A row with numbers straight above is data: then this is a row too, and the header is absent.
    if worded[0] is not wide[0] and any(record.line == worded[0].line - 1 for record in wide):
        return None
    return worded[0]
