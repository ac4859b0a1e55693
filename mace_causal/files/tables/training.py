"""Training data, read whole into a DataFrame with a type for each column."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from mace_causal.files.tables.matching import Spellings, as_text, is_textual, match_columns, truth
from mace_causal.files.tables.notes import tell_left_out
from mace_causal.files.tables.number_formats import not_a_number, number_format
from mace_causal.files.tables.numbers import Evidence, NumberFormat, is_amount, means_missing
from mace_causal.files.tables.options import TableOptions
from mace_causal.files.tables.read import NO_CODES, Codes, open_table
from mace_causal.files.tables.records import Table
from mace_causal.files.tables.signs import Bounds
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.provenance import note_provenance
from mace_causal.spec.variable import Label

if TYPE_CHECKING:
    import pandas as pd

_DETECT = TableOptions()
_BAND = re.compile(r"[<>]=? ?\d+|\d+ ?\+|\d+ ?- ?\d+")
_MOST_LEVELS = 20


@dataclass
class _Column:
    table: Table
    at: int
    cells: Sequence[object]
    lines: Sequence[int]

    @cached_property
    def counts(self) -> Counter[object]:
        """The filled cells, in order of first appearance: each spelling is then worked on once."""
        return Counter(cell for cell in self.cells if cell is not None)

    @cached_property
    def first_lines(self) -> dict[object, int]:
        return dict(zip(reversed(self.cells), reversed(self.lines), strict=True))

    def evidence(self, options: TableOptions, codes: tuple[float, ...]) -> Evidence:
        evidence = Evidence(options.thousands, codes)
        for cell, times in self.counts.items():
            evidence.see(cell, self.first_lines[cell], times)
        return evidence


def read_table(
    path: str | PathLike[str],
    options: TableOptions = _DETECT,
    *,
    expected: Sequence[str] = (),
    categories: Mapping[str, Sequence[Label]] = MappingProxyType({}),
    numeric: Collection[str] = (),
    text: Collection[str] = (),
    bounds: Mapping[str, Bounds] = MappingProxyType({}),
    codes: Codes = NO_CODES,
) -> pd.DataFrame:
    """Read a table, with its headers spelled as in `expected` and its cells as in `categories`.

    Columns in `numeric` must hold numbers, and those in `text` stay text; other types are inferred. If
    `expected` is given, a column that no argument names is an extra, and is left out if it cannot be read.
    An expected column that the file lacks is for the caller to report. `bounds` help to read percentages.
    """
    import pandas as pd

    names = list(dict.fromkeys([*expected, *categories, *numeric, *text]))
    table = open_table(Path(path), options, names, codes)
    places = _places(table, names, extras_matter=not expected)
    typed = table.typed_columns()
    columns = _load(table, places)
    evidence = {
        column.at: column.evidence(options, codes.get(name, ()))
        for name, column in columns.items()
        if name not in text and not is_textual(categories.get(name, ()))
    }
    frame = {}
    for name, column in columns.items():
        # Only asked for where it matters, since it refuses an ambiguous number.
        is_extra = bool(expected) and name not in names
        form = partial(number_format, table, column.at, evidence, options, bounds.get(name), is_extra)
        stored = typed.get(table.header[column.at])
        try:
            if categories.get(name):
                frame[name] = _known(column, Spellings(categories[name], form()), stored)
            elif stored is not None and _keeps_dtype(stored, column, name in numeric, name in text):
                frame[name] = _with_gaps(stored, column) if options.missing else stored
            elif name in text:
                frame[name] = _series(column, _merged(column))
            elif (flags := _booleans(column, as_numbers=name in numeric)) is not None:
                frame[name] = _series(column, flags)
            elif name in numeric or _looks_numeric(column):
                frame[name] = _series(column, _numbers(column, form(), declared=name in numeric))
            else:
                frame[name] = _series(column, _merged(column))
        except RecourseError:
            if not is_extra:
                raise
    data = pd.DataFrame(frame)
    numbers = {name: columns[name].at for name in frame if data[name].dtype.kind in "if"}
    note_provenance(
        data,
        untyped=frozenset(name for name, at in numbers.items() if table.header[at] not in typed),
        signs={name: evidence[at].signs.sign for name, at in numbers.items() if at in evidence},
    )
    return data


def _places(table: Table, names: Sequence[str], extras_matter: bool) -> dict[str, int]:
    """The position of each column, by the name that it will have, in the file's order."""
    found = match_columns(table, names)
    extras = Counter(title for at, title in enumerate(table.header) if title and at not in found.values())
    kept = [title for title, times in extras.items() if (times == 1 or extras_matter) and title not in found]
    found = match_columns(table, [*found, *kept])
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _load(table: Table, places: Mapping[str, int]) -> dict[str, _Column]:
    rows, lines, notes = [], [], []
    for record in table.records():
        if record.is_note:
            notes.append(record)
            continue
        if record.fault:
            raise RecourseError(f"{table.place(record.line)}: {record.fault}")
        rows.append(record.cells)
        lines.append(record.line)
    if notes:
        tell_left_out(table, notes)
    if not rows:
        raise RecourseError(f"{table.where} has a header but no rows. Add the rows below it.")
    # As text, True cannot be mistaken for the 1 that it equals.
    return {
        name: _Column(table, at, [str(r[at]) if isinstance(r[at], bool) else r[at] for r in rows], lines)
        for name, at in places.items()
    }


def _keeps_dtype(stored: pd.Series[Any], column: _Column, numeric: bool, text: bool) -> bool:
    if stored.dtype.kind in "iufb":
        return not text
    if stored.dtype == object and any(isinstance(cell, Decimal | bool) for cell in stored.dropna()[:1]):
        return False
    return not numeric and (not text or all(isinstance(cell, str) for cell in column.counts))


def _with_gaps(stored: pd.Series[Any], column: _Column) -> pd.Series[Any]:
    import numpy as np

    gaps = np.array([cell is None for cell in column.cells], dtype=np.bool_)
    if not gaps.any():
        return stored
    return (stored.convert_dtypes() if stored.dtype.kind in "iub" else stored).mask(gaps)


def _known(column: _Column, spellings: Spellings, stored: pd.Series[Any] | None) -> pd.Series[Any]:
    import pandas as pd

    series = _series(column, {cell: spellings.label(cell) for cell in column.counts})
    if stored is not None and isinstance(stored.dtype, pd.CategoricalDtype):
        levels = dict.fromkeys(spellings.label(level) for level in stored.dtype.categories.tolist())
        levels.pop(None, None)
        return series.astype(pd.CategoricalDtype(list(levels), ordered=stored.dtype.ordered))
    if stored is not None and series.tolist() == stored.tolist() and series.dtype.kind == stored.dtype.kind:
        return stored
    return series


def _booleans(column: _Column, as_numbers: bool) -> dict[object, object] | None:
    """The column as booleans, if that is all it holds."""
    flags = {cell: truth(cell) for cell in column.counts if not means_missing(cell)}
    if not flags or None in flags.values():
        return None
    return {cell: int(bool(flag)) if as_numbers else flag for cell, flag in flags.items()}


def _looks_numeric(column: _Column) -> bool:
    """Whether the cells that are no numbers are slips, rather than categories."""
    numbers: Counter[object] = Counter()
    others: Counter[object] = Counter()
    for cell, times in column.counts.items():
        if not means_missing(cell):
            (numbers if is_amount(cell) else others)[cell] = times
    if not numbers:
        return not column.counts
    if len(numbers) > _MOST_LEVELS:
        return others.total() < numbers.total()
    if others and all(_BAND.fullmatch(as_text(cell)) for cell in others):  # As in 0, 1, 2, 3+.
        return False
    return others.total() <= numbers.total() and others.total() <= max(3, numbers.total() / 10)


def _numbers(column: _Column, form: NumberFormat, declared: bool) -> dict[object, object]:
    numbers: dict[object, object] = {}
    for cell in column.counts:
        numbers[cell] = form.read(cell)
        if numbers[cell] is None and not means_missing(cell):
            # Codes have no decimals.
            is_plain = declared or is_amount(cell) or any((form.read(c) or 0) % 1 for c in column.counts)
            advice = "" if is_plain else ' If the column holds categories, give it kind = "categorical".'
            place = column.table.place(column.first_lines[cell], column.at)
            raise RecourseError(f"{place}: {not_a_number(cell, form)}{advice}")
    huge = any(isinstance(number, int) and abs(number) >= 2**63 for number in numbers.values())
    if huge and not declared:  # Account numbers, which a float would garble.
        return _merged(column)
    # 1 and 1.0 share a key, but a single float makes the column real.
    if huge or any(isinstance(cell, float) for cell in column.cells):
        return {cell: float(n) if isinstance(n, int) else n for cell, n in numbers.items()}
    return numbers


def _merged(column: _Column) -> dict[object, object]:
    """Each cell as the commonest of the spellings that differ from it only by case or surrounding spaces."""
    spellings = {cell: as_text(cell) for cell in column.counts}
    votes: Counter[str] = Counter()
    for cell, times in column.counts.items():
        votes[spellings[cell]] += times
    commonest: dict[str, str] = {}
    for spelling, _ in votes.most_common():
        commonest.setdefault(_caseless(spelling), spelling)
    return {cell: commonest[_caseless(spelling)] for cell, spelling in spellings.items()}


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _series(column: _Column, meaning: Mapping[object, object]) -> pd.Series[Any]:
    import pandas as pd

    values: list[Any] = [meaning.get(cell) for cell in column.cells]
    types = {type(value) for value in meaning.values() if value is not None}
    dtype: Any = object
    if types == {bool}:
        dtype = "boolean" if None in values else "bool"
    elif types == {int}:
        dtype = "Int64" if None in values else "int64"
    elif types <= {int, float}:
        dtype = "float64"
    elif types == {str}:
        dtype = None
        values = [float("nan") if value is None else value for value in values]
    series: pd.Series[Any] = pd.Series(values, dtype=dtype)
    return series
