"""Applicants, streamed one row at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType

from mace_causal.files.tables.header import NoHeaderError
from mace_causal.files.tables.headerless import deduce_columns
from mace_causal.files.tables.json_column import JsonColumn, json_cell, tell_of_unread_preferences
from mace_causal.files.tables.matching import Spellings, as_text, is_textual, match_columns, truth
from mace_causal.files.tables.number_formats import not_a_number, number_format
from mace_causal.files.tables.numbers import Evidence, NumberFormat, means_missing
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.read import open_table
from mace_causal.files.tables.records import Record, Table, tell
from mace_causal.files.tables.signs import are_at_odds
from mace_causal.spec.errors import RecourseError, encoding_hint, listing, suggestion
from mace_causal.spec.variable import Variable

_DETECT = TableOptions()


@dataclass(frozen=True)
class Row:
    values: dict[str, object]
    """By variable, or by dummy column where the file has those, and the cell of preferences if one was
    asked for. Empty if there is an error."""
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
    preferences: JsonColumn | None = None,
    optional: Collection[str] = (),
    signs: Mapping[str, str] = MappingProxyType({}),
) -> Rows:
    """Read rows in constant memory. A fault of the file is raised here; a row's fault is in its `error`.

    `signs` has the currency or percent sign of each column in the problem's data.
    """
    dummies = [name for variable in variables.values() for name in variable.dummies if name is not None]
    names = [*variables, *dummies]
    extras = [name for name in (id_column, preferences and preferences.name) if name]
    expected = names + extras
    codes = {name: tuple(map(float, v.codes)) for name, v in variables.items() if v.codes}
    try:
        table = open_table(Path(path), options, expected, codes)
    except NoHeaderError as error:
        needed = [variable for name, variable in variables.items() if name not in optional]
        if extras or not (titles := deduce_columns(error.rows, needed)):
            raise
        table = open_table(Path(path), replace(options, columns=titles), expected, codes)
        places = ", ".join(f"{title!r} as column {at}" for at, title in enumerate(titles, 1) if title)
        tell(
            f"{table.where} has no header, and is read with {places}: no other column fits. "
            "If that is wrong, name them all with --columns."
        )
    found = match_columns(table, names)
    columns = _columns(table, found, variables, optional)
    id_at = None if id_column is None else _place_of(table, id_column, found)
    json_at = None if preferences is None else _place_of(table, preferences.name, found)
    if preferences and json_at in found.values():
        raise RecourseError(
            f"{table.where}: the column {preferences.name!r} is a feature, so it cannot hold preferences. "
            "Give --preferences the column of JSON."
        )
    carried = {at for at in (id_at, json_at) if at is not None and at not in found.values()}
    tell_of_unread_preferences(table, carried.union(found.values()))

    textual = {found[name] for name, v in columns.items() if v is not None and is_textual(v.categories)}
    textual |= carried
    # A first pass counts the rows and finds each column's decimal mark, which its last cell may decide.
    coded = {found[name]: codes[name] for name in codes if name in found}
    evidence = {
        at: Evidence(options.thousands, coded.get(at, ()))
        for at in range(len(table.header))
        if at not in textual
    }
    count = 0
    for record in table.records():
        count += 1
        if not record.fault:
            for at, column in evidence.items():
                column.see(record.cells[at], record.line)

    readers: dict[str, tuple[int, Callable[[object], object]]] = {}
    for name, variable in columns.items():
        at = found[name]
        if at in evidence and are_at_odds(own := evidence[at].signs.sign, signs.get(name, "")):
            raise RecourseError(
                f"{table.where} has {name!r} in {own}, but the problem's data have it in {signs[name]}. "
                "Nothing is converted: write the column in the unit that the model takes."
            )
        limits = variable.bounds if variable is not None and not variable.has_categories else None
        bounds = (float(limits[0]), float(limits[1])) if limits else None
        form = number_format(table, at, evidence, options, bounds)
        if variable is not None and variable.has_categories:
            readers[name] = at, Spellings(variable.categories, form).label
        else:
            readers[name] = at, partial(_number, form, variable)
    if preferences and json_at is not None:
        readers[preferences.name] = json_at, json_cell
    defaulted = {name for name, v in columns.items() if v is not None and v.default is not None}
    return Rows(map(partial(_row, table, readers, id_at, preferences, defaulted), table.records()), count)


def _place_of(table: Table, name: str, found: Mapping[str, int]) -> int:
    at = match_columns(table, [name]).get(name)
    if at is None:
        raise _absent(table, name, found)
    return at


def _columns(
    table: Table, found: Mapping[str, int], variables: Mapping[str, Variable], optional: Collection[str]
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
                    raise _absent(table, dummy, found)
                columns[dummy] = None
        elif name not in optional:
            raise _absent(table, name, found)
    return columns


def _absent(table: Table, name: str, found: Mapping[str, int]) -> RecourseError:
    spare = [title for at, title in enumerate(table.header) if title and at not in found.values()]
    advice = suggestion(name, spare) if spare else ""
    if not advice.startswith("Did you mean"):
        advice = f"Its columns are {listing(title for title in table.header if title)}."
        advice += encoding_hint(name, spare)
    advice += " Rename or add the column."
    if not found and table.unit == "line":
        advice += (
            f" If the file was misread, give its layout, as in {option('separator', ';')} "
            f"or {option('header_row', 3)}. If it has no header, name its columns with --columns."
        )
    return RecourseError(f"{table.where} has no column {name!r}. {advice}")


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
    table: Table,
    readers: Mapping[str, tuple[int, Callable[[object], object]]],
    id_at: int | None,
    preferences: JsonColumn | None,
    defaulted: Collection[str],
    record: Record,
) -> Row:
    identifier = None
    if id_at is not None and id_at < len(record.cells):
        identifier = as_text(record.cells[id_at]) or None
    if record.fault:
        return Row({}, identifier, record.line, f"{table.place(record.line)}: {record.fault}")
    values = {}
    for name, (at, read) in readers.items():
        if name in defaulted and at in record.lacking:
            continue
        try:
            values[name] = read(record.cells[at])
        except RecourseError as error:
            return Row({}, identifier, record.line, f"{table.place(record.line, at)}: {error}")
    if preferences:
        try:
            preferences.check(values[preferences.name])
        except RecourseError as error:
            return Row({}, identifier, record.line, f"{table.place(record.line)}: {error}")
    return Row(values, identifier, record.line)
