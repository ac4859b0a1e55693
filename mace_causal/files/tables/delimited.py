"""CSV and its relatives: the separator, the header line, and rows that do not fit.

pandas.read_csv gives no line numbers, and loses the rows after a stray quotation mark.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from pathlib import Path

from mace_causal.files.tables.header import find_header, opening, recognised
from mace_causal.files.tables.matching import as_text
from mace_causal.files.tables.numbers import is_number
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.records import Record, Table, lines
from mace_causal.spec.errors import RecourseError

# In a tie the comma comes last, as it also turns up inside names and numbers.
_SEPARATORS = "\t;|,"
_ONE_COLUMN = "\x1f"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*\s*', re.IGNORECASE)
_OPEN_QUOTE = 'a quotation mark is never closed, or a cell is too long. Close it, or double it ("") in text.'


def open_delimited(path: Path, encoding: str, options: TableOptions, names: Collection[str]) -> Table:
    declared = _SEP_LINE.fullmatch(next(lines(path, encoding), ""))
    given = options.separator or (declared[1] if declared else None)

    def split(separator: str) -> Iterator[Record]:
        return (record for record in _split(path, encoding, separator) if not (declared and record.line == 1))

    samples = {mark: opening(split(mark), options.header_row) for mark in given or _SEPARATORS + _ONE_COLUMN}
    separator = given or _choose_separator(samples, names)
    sample = samples[separator]
    header = find_header(sample, names, options, str(path))
    if header.fault:
        raise RecourseError(f"{path}, line {header.line}: {header.fault}")
    body = Counter(len(record.cells) for record in sample if record.line > header.line)
    named, width = header.width, len(header.cells)
    # Empty cells past the header are harmless only if they are the file's habit: else the row has slipped.
    fitting = {named, width, *(length for length, _ in body.most_common(1) if length >= named)}
    source = f"the header on line {header.line}" if header in sample else "the table"
    shown = "," if separator == _ONE_COLUMN else separator

    def records() -> Iterator[Record]:
        for record in split(separator):
            if record.line <= header.line:
                continue
            length = len(record.cells)
            if record.fault or length == width or (length in fitting and record.width <= named):
                yield record
                continue
            mend = (
                f"Put quotation marks around any cell that holds {shown!r}"
                if length > width
                else "Give every column a cell, even an empty one"
            )
            yield record._replace(
                fault=f"it has {length} cell{'s' * (length != 1)}, but {source} has {named}. "
                f"{mend}; or if the separator is not {shown!r}, give it, as in "
                f"{option('separator', ',' if shown == ';' else ';')}."
            )

    titles = [as_text(cell) for cell in header.cells[:named]]
    return Table(str(path), titles, records, comma_separated=shown == ",", may_hold_notes=True)


def _choose_separator(samples: dict[str, list[Record]], names: Collection[str]) -> str:
    """The separator that shows most of the expected names, and then the most regular table."""
    whole = samples[_ONE_COLUMN]

    def merit(separator: str) -> tuple[int, float]:
        sample = samples[separator]
        known = max((recognised(record, names) for record in sample), default=0)
        if separator == _ONE_COLUMN:
            return known, 0.0
        widths = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
        if not widths or not any(record.filled for record in sample):
            return known, -1.0
        rows = widths.most_common(1)[0][1]
        # A lone column of 1,5 and 2,5 splits evenly too, but leaves no line of names.
        split = [record for record in sample if len(record.cells) > 1]
        if all(is_number(cell) for record in split for cell in record.cells if cell is not None):
            lone = {record.line for record in whole if is_number(record.cells[0])}
            if len(split) < len(sample) and all(record.line in lone for record in split):
                return known, -1.0
        # Likewise a lone column of text, a few of whose cells hold the mark.
        if len(sample[0].cells) == 1 and len(split) <= len(sample) / 4:
            return known, -1.0
        return known, rows / len(sample)

    return max(samples, key=merit)


def _split(path: Path, encoding: str, separator: str) -> Iterator[Record]:
    """The records that hold anything. A stray quotation mark spoils its own line, not those after it."""
    unread = lines(path, encoding)
    again: deque[str] = deque()
    held: list[str] = []
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        while (line := again.popleft() if again else next(unread, None)) is not None:
            held.append(line)
            yield line
        ended = True

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    number = 1
    while True:
        try:
            cells = next(reader)
            sound = not ended and (len(held) == 1 or _quotes_pair_up(held, separator))
        except StopIteration:
            return
        except csv.Error:
            sound = False
        if not sound:
            yield Record(number, [held[0].strip()], _OPEN_QUOTE)
            again.extendleft(reversed(held[1:]))
            del held[1:]
            ended = False
            reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
        else:
            # Fixed-width exports pad cells with NUL, and old Windows programs end a file with Ctrl-Z.
            filled = [cell.rstrip("\x00\x1a") if cell.rstrip("\x00\x1a").strip() else None for cell in cells]
            if any(filled):
                yield Record(number, filled)
        number += len(held)
        held.clear()


def _quotes_pair_up(held: list[str], separator: str) -> bool:
    tight = (re.sub(rf'" +(?={re.escape(separator)}|\s*$)', '"', line) for line in held)
    try:
        list(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True
