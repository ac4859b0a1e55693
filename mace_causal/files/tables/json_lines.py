"""JSON Lines, or a JSON array: one object per row, whose keys are the columns.

pandas.read_json stops at the first bad line, and rounds long integers in a column with gaps.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from mace_causal.files.tables.json_values import split_values
from mace_causal.files.tables.matching import fold
from mace_causal.files.tables.records import Record, Table, lines, plain_cell
from mace_causal.spec.errors import RecourseError

_MEND = 'Write one object for each row, such as {"age": 32}, on a line of its own or in an array.'


def open_json_lines(path: Path, encoding: str) -> Table:
    header: list[str] = []
    columns: dict[str, int] = {}
    first_fault = f"{path} is empty. {_MEND}"
    rows, entry = 0, dict[str, object]()
    for rows, (line, entry, fault) in enumerate(_objects(path, encoding), 1):
        if fault and rows == 1:
            first_fault = f"{path}, line {line}: {fault}"
        for key in entry:
            if key not in columns:
                # "Age" on one line and "age" on another are one column, unless a line has both.
                used = {columns.get(other) for other in entry}
                alike = (at for at, title in enumerate(header) if fold(title) == fold(key) and at not in used)
                columns[key] = next(alike, len(header))
                if columns[key] == len(header):
                    header.append(key.strip())
    if not header:
        raise RecourseError(first_fault)
    nested = [value for value in entry.values() if isinstance(value, list | dict)]
    if rows == 1 and len(nested) == len(entry):
        raise RecourseError(
            f'{path} holds a whole table in one object. {_MEND} In pandas, that is orient="records".'
        )

    everywhere = frozenset(range(len(header)))

    def records() -> Iterator[Record]:
        for line, entry, fault in _objects(path, encoding):
            cells: list[object] = [None] * len(header)
            for key, value in entry.items():
                if cells[columns[key]] is not None:
                    fault = f"the key {key!r} appears in two spellings. Remove one."
                cells[columns[key]] = plain_cell(value)
            yield Record(line, cells, fault, lacking=everywhere.difference(map(columns.get, entry)))

    # Numbers that JSON holds as text follow the same custom as those of a comma-separated file.
    return Table(str(path), header, records, comma_separated=True)


def _texts(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    filled = (line.strip() for line in lines(path, encoding) if line.strip())
    first, second = next(filled, ""), next(filled, "")
    # A first line such as [1, 2] above lines of objects is only a bad row.
    in_array = first.startswith("[") and not (first.endswith("]") and second.startswith("{"))
    if in_array or first == "{":
        return split_values(lines(path, encoding), path, in_array)
    return enumerate(lines(path, encoding), 1)


def _objects(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, object], str | None]]:
    for line, text in _texts(path, encoding):
        if not text.strip():
            continue
        try:
            entry = json.loads(text, object_pairs_hook=_without_repeats)
        except RecourseError as error:
            yield line, {}, str(error)
        except (ValueError, RecursionError) as error:
            yield line, {}, f"this is not JSON ({getattr(error, 'msg', 'too large')}). {_MEND}"
        else:
            if isinstance(entry, dict):
                yield line, entry, None
            else:
                yield line, {}, f"this is not a JSON object. {_MEND}"


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    entry: dict[str, object] = {}
    for key, value in pairs:
        if key in entry:
            raise RecourseError(f"the key {key!r} appears twice. Remove one.")
        entry[key] = value
    return entry
