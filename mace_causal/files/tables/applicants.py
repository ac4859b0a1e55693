"""Applicants, streamed one row at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path

from mace_causal.files.tables.header import Record, match_columns
from mace_causal.files.tables.matching import Spellings, as_text, is_textual, truth
from mace_causal.files.tables.numbers import (
    Marks,
    NumberFormat,
    Undecided,
    means_missing,
    not_a_number,
    settle,
)
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.read import open_table
from mace_causal.files.tables.records import Source
from mace_causal.spec.errors import RecourseError, encoding_hint, listing, suggestion
from mace_causal.spec.variable import Variable

_DETECT = TableOptions()


@dataclass(frozen=True)
class Row:
    values: dict[str, object]
    """By variable, or by dummy column where the file has those. Empty if there is an error."""
    id: str | None
    line: int
    error: str | None = None


class Rows(Iterator[Row]):
    """An iterator that knows how many rows it has in all."""

    def __init__(self, rows: Iterator[Row], count: int) -> None:
        self._rows, self._count = rows, count

    def __next__(self) -> Row:
        return next(self._rows)

    def __len__(self) -> int:
        return self._count


def read_rows(
    path: str | PathLike[str],
    variables: Mapping[str, Variable],
    options: TableOptions = _DETECT,
    *,
    id_column: str | None = None,
    optional: Collection[str] = (),
) -> Rows:
    """Read rows in constant memory. A fault of the file is raised here; a row's fault is in its `error`."""
    dummies = [name for variable in variables.values() for name in variable.dummies if name is not None]
    names = [*variables, *dummies]
    source = open_table(Path(path), options, names + ([id_column] if id_column else []))
    found = match_columns(source.header, names, source.where)
    columns = _columns(source, found, variables, optional)
    id_at = None
    if id_column is not None:
        id_at = match_columns(source.header, [id_column], source.where).get(id_column)
        if id_at is None:
            raise _absent(source, id_column, found)

    textual = {found[name] for name, v in columns.items() if v is not None and is_textual(v.categories)}
    if id_at is not None and id_at not in found.values():
        textual.add(id_at)
    marks = {at: Marks(options.thousands) for at in range(len(source.header)) if at not in textual}
    count = 0
    for record in source.records():
        count += 1
        if not record.fault:
            for at, column in marks.items():
                column.see(record.cells[at], record.line)

    readers: dict[str, tuple[int, Callable[[object], object]]] = {}
    for name, variable in columns.items():
        at, form = found[name], NumberFormat(options.decimal or ".")
        try:
            if at in marks:
                form = settle(marks[at], marks.values(), options, source.comma_separated)
        except Undecided as doubt:
            raise doubt.refusal(source.place(doubt.line, source.header[at])) from None
        if variable is not None and variable.has_categories:
            readers[name] = at, Spellings(variable.categories, form).label
        else:
            readers[name] = at, partial(_number, form, variable)
    return Rows((_row(source, record, readers, id_at) for record in source.records()), count)


def _columns(
    source: Source, found: Mapping[str, int], variables: Mapping[str, Variable], optional: Collection[str]
) -> dict[str, Variable | None]:
    """The columns to read, each with its variable, or with None if it is a dummy."""
    columns: dict[str, Variable | None] = {}
    for name, variable in variables.items():
        dummies = [dummy for dummy in variable.dummies if dummy is not None]
        if name in found and name not in dummies:
            columns[name] = variable
        elif any(dummy in found for dummy in dummies):
            for dummy in dummies:
                if dummy not in found:
                    raise _absent(source, dummy, found)
                columns[dummy] = None
        elif name not in optional:
            raise _absent(source, name, found)
    return columns


def _absent(source: Source, name: str, found: Mapping[str, int]) -> RecourseError:
    spare = [title for at, title in enumerate(source.header) if title and at not in found.values()]
    advice = suggestion(name, spare) if spare else ""
    if not advice.startswith("Did you mean"):
        advice = f"Its columns are {listing(title for title in source.header if title)}."
        advice += encoding_hint(name, spare)
    advice += " Rename or add the column."
    if not found and source.unit == "line":
        advice += (
            f" If the file was misread, give its layout, as in {option('separator', ';')} "
            f"or {option('header_row', 3)}."
        )
    return RecourseError(f"{source.where} has no column {name!r}. {advice}")


def _number(form: NumberFormat, variable: Variable | None, cell: object) -> int | float | None:
    number = form.read(cell)
    if number is None:
        if means_missing(cell):
            return None
        flag = truth(cell)
        if flag is None or not (variable is None or variable.bounds == (Fraction(0), Fraction(1))):
            raise RecourseError(not_a_number(cell, form))
        number = int(flag)
    # The type follows the variable, so that 3 and 3.0 give the same row.
    if variable is not None and variable.kind == "real":
        return float(number) if abs(number) < 2**53 else number
    return int(number) if number == int(number) else number


def _row(
    source: Source,
    record: Record,
    readers: Mapping[str, tuple[int, Callable[[object], object]]],
    id_at: int | None,
) -> Row:
    identifier = None
    if id_at is not None and id_at < len(record.cells):
        identifier = as_text(record.cells[id_at]) or None
    if record.fault:
        return Row({}, identifier, record.line, f"{source.place(record.line)}: {record.fault}")
    values = {}
    for name, (at, read) in readers.items():
        try:
            values[name] = read(record.cells[at])
        except RecourseError as error:
            return Row(
                {}, identifier, record.line, f"{source.place(record.line, source.header[at])}: {error}"
            )
    return Row(values, identifier, record.line)
