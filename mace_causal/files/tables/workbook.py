"""Excel workbooks: choosing the sheet, and reading its cells.

pandas.read_excel cannot stream, and gives an empty cell for a formula with no saved value.
"""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import repeat
from pathlib import Path
from typing import Any

from mace_causal.files.tables.header import find_header, opening, recognised
from mace_causal.files.tables.matching import as_text, fold
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.records import Record, Table, open_bytes, plain_cell
from mace_causal.files.tables.signs import Percentage
from mace_causal.spec.errors import RecourseError, listing, unknown

_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
"""The parts of a number format that are only shown. A percent sign elsewhere multiplies by 100."""


def open_workbook(path: Path, options: TableOptions, names: Collection[str]) -> Table:
    with _workbook(path) as book:
        visible = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
        formulas = _has_formulas(path)
    if options.sheet is not None:
        titles = [title for title in visible if fold(title) == fold(options.sheet)]
        if not titles:
            raise unknown("sheet", options.sheet, visible, str(path))
        titles = [options.sheet] if options.sheet in visible else titles
    else:
        titles = [title for title in visible if visible[title]]
    samples = {title: opening(_cells(path, title, formulas), options.header_row) for title in titles}
    title = _choose_sheet(path, samples, names)
    where = f"{path}, sheet {title!r}" if len(visible) > 1 else str(path)
    header = find_header(samples[title], names, options, where)
    width = header.width

    def records() -> Iterator[Record]:
        for record in _cells(path, title, formulas):
            cells = [*record.cells[:width], *[None] * (width - len(record.cells))]
            if record.line > header.line and any(cell is not None for cell in cells):
                yield record._replace(cells=cells)

    return Table(
        where, [as_text(cell) for cell in header.cells[:width]], records, unit="row", may_hold_notes=True
    )


def _choose_sheet(path: Path, samples: dict[str, list[Record]], names: Collection[str]) -> str:
    def merit(title: str) -> tuple[int, bool, bool]:
        sample = samples[title]
        known = max((recognised(record, names) for record in sample), default=0)
        return known, sum(record.width > 1 for record in sample) > 1, bool(sample)

    if not samples:
        raise RecourseError(f"{path} has no visible sheet. Name one, as in {option('sheet', 'Sheet1')}.")
    best = max(map(merit, samples))
    titles = [title for title in samples if merit(title) == best]
    if len(titles) > 1 and any(best):
        raise RecourseError(
            f"{path} has a table on several sheets: {listing(titles)}. "
            f"Choose one, as in {option('sheet', titles[0])}."
        )
    return titles[0]


@contextmanager
def _workbook(path: Path, values: bool = True) -> Iterator[Any]:
    import openpyxl

    try:
        with open_bytes(path) as file:
            with warnings.catch_warnings(action="ignore"):  # About styles and other things that we skip.
                book = openpyxl.load_workbook(file, read_only=True, data_only=values)
            with closing(book):
                yield book
    except RecourseError:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile and its XML parser raise.
        raise RecourseError(
            f"{path} is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _has_formulas(path: Path) -> bool:
    with open_bytes(path) as file, zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if "worksheets/" in name:
                with archive.open(name) as part:
                    tail = b""
                    while block := part.read(1 << 16):
                        if _FORMULA.search(tail + block):
                            return True
                        tail = block[-16:]
    return False


def _value(cell: Any) -> object:
    value = plain_cell(cell.value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        with suppress(IndexError):  # Some programs refer to styles that they do not write.
            if "%" in cell.number_format and "%" in _LITERAL.sub("", cell.number_format):
                return Percentage(value)
    return value


def _cells(path: Path, title: str, formulas: bool) -> Iterator[Record]:
    with ExitStack() as stack:

        def rows(values: bool) -> Any:
            sheet = stack.enter_context(_workbook(path, values))[title]
            sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
            return sheet.iter_rows()

        both = zip(rows(True), rows(False) if formulas else repeat(()), strict=False)
        for line, (row, written) in enumerate(both, 1):
            cells = [_value(cell) for cell in row]
            fault = None
            # A formula that no spreadsheet has worked out yet would pass for a missing value.
            for cell, source in zip(row, written, strict=False):
                if source.data_type == "f" and cell.value is None and cell.data_type != "str":
                    fault = (
                        f"the formula in {source.coordinate} has no saved value. "
                        "Open the workbook in a spreadsheet and save it."
                    )
            if fault or any(cell is not None for cell in cells):
                yield Record(line, cells, fault)
