"""JSON Lines: one object per line, whose keys are the columns.

pandas.read_json stops at the first bad line, and rounds long integers in a column with gaps.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from mace_causal.files.tables.matching import fold
from mace_causal.files.tables.records import Record, Table, lines, plain_cell
from mace_causal.spec.errors import RecourseError

_MEND = 'Write one object on each line, such as {"age": 32}.'


def open_json_lines(path: Path, encoding: str) -> Table:
    header: list[str] = []
    columns: dict[str, int] = {}
    first_fault = f"{path} is empty. {_MEND}"
    for index, (line, entry, fault) in enumerate(_objects(path, encoding)):
        if fault and index == 0:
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

    def records() -> Iterator[Record]:
        for line, entry, fault in _objects(path, encoding):
            cells: list[object] = [None] * len(header)
            for key, value in entry.items():
                if cells[columns[key]] is not None:
                    fault = f"the key {key!r} appears in two spellings. Remove one."
                cells[columns[key]] = plain_cell(value)
            yield Record(line, cells, fault)

    # Numbers that JSON holds as text follow the same custom as those of a comma-separated file.
    return Table(str(path), header, records, comma_separated=True)


def _objects(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, object], str | None]]:
    for line, text in enumerate(lines(path, encoding), 1):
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
