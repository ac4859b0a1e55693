"""Results files: JSON Lines, CSV and Parquet. Each reads back whole; docs/batches.md has their fields."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from mace_causal.files.checkpoint.log import checkpoint_of, is_unfinished
from mace_causal.files.results.added_columns import ADDED
from mace_causal.files.results.escaping import csv_cell
from mace_causal.files.results.flat import Columns, flatten, from_text, unflatten
from mace_causal.files.results.parquet import arrow, parquet_cells, write_parquet
from mace_causal.files.text import reading
from mace_causal.results.result import Result
from mace_causal.spec.errors import RecourseError


@dataclass(frozen=True)
class Writing:
    """`encode` takes `Result.to_dict()` plus `row` and `id`. The rest is for `Output`."""

    encode: Callable[[Mapping[str, Any]], bytes]
    header: bytes = b""
    convert: Callable[[Path, Path], None] | None = None


def format_of(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".csv", ".parquet"):
        raise RecourseError(
            f"The name of a results file ends in .jsonl, .csv or .parquet, and {path} does not."
        )
    if suffix == ".parquet":
        arrow()
    return suffix


def writing(path: Path, columns: Columns) -> Writing:
    suffix = format_of(path)
    if suffix == ".csv":
        return Writing(
            lambda saved: _csv_line(flatten(saved, columns, _through_csv).values()), _csv_line(columns)
        )
    return Writing(json_line, convert=partial(write_parquet, columns) if suffix == ".parquet" else None)


def continuing(path: Path, columns: Columns) -> Writing:
    """For a file that is begun. A CSV file keeps its header, though an earlier version wrote less."""
    if format_of(path) == ".csv":
        with path.open(encoding="utf-8", newline="") as file:
            header = next(csv.reader(file))
        columns = {name: kind for name, kind in columns.items() if name in header or name not in ADDED}
    return writing(path, columns)


def json_line(value: object) -> bytes:
    return json.dumps(value, allow_nan=False).encode() + b"\n"


def read_results(path: str | PathLike[str]) -> Iterator[tuple[int, str | None, Result]]:
    """Each result with its row number and id. A row's alternatives follow each other, cheapest first."""
    path = Path(path)
    suffix = format_of(path)
    if is_unfinished(path):
        raise RecourseError(
            f"The run that writes {path} has not finished. Let it end, go on with --resume, or delete "
            f"{checkpoint_of(path).name} to take the file as it is."
        )
    count = 1
    with reading(path):
        try:
            for saved in _READERS[suffix](path):
                yield _result(saved, f"{path}, result {count}")
                count += 1
        except RecourseError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, csv.Error) as fault:
            cause = f"it has no {fault}" if isinstance(fault, KeyError) else fault
            raise RecourseError(
                f"Cannot read {path}, result {count}: {cause}. Give the file as `mace-causal solve` wrote it."
            ) from None


def missing_from(path: Path) -> list[str]:
    """What shows that results were taken out of a file that `read_results` can read, or added to it."""
    found, expected, totals = Counter[int](), dict[int, int](), set[int]()
    for saved in _READERS[format_of(path)](path):
        row = int(saved["row"])
        found[row] += 1
        if isinstance(saved.get("alternatives"), int):
            expected[row] = saved["alternatives"]
        if isinstance(saved.get("rows"), int):
            totals.add(saved["rows"])
    if not found:
        return ["it holds no results"]
    # A file that does not say how many rows it had can show only the gaps before its last.
    total = max(totals, default=max(found) + 1)
    faults = [f"row {row} has {found[row]} of its {n} plans" for row, n in expected.items() if found[row] < n]
    if lacking := total - sum(0 <= row < total for row in found):
        first = next(row for row in range(total) if row not in found)
        faults.append(f"it lacks {lacking:,} of its {total:,} rows, the first being row {first}")
    if len(totals) > 1 or not all(0 <= row < total for row in found):
        faults.append("it holds results from another run")
    return faults


def _result(saved: Mapping[str, Any], place: str) -> tuple[int, str | None, Result]:
    row = int(saved["row"])
    try:
        return row, saved.get("id"), Result.from_dict(saved)
    except RecourseError as error:
        raise RecourseError(f"{place}: {error}") from None


def _read_json(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        yield from (json.loads(line) for line in file if line.strip())


def _read_csv(path: Path) -> Iterator[dict[str, Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = filter(None, csv.reader(file, strict=True))
        header = next(lines, [])
        for cells in lines:
            if len(cells) != len(header):
                raise ValueError(f"it has {len(cells)} cells under {len(header)} columns")
            yield unflatten({name: _from_csv(name, cell) for name, cell in zip(header, cells, strict=True)})


def _read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    return map(unflatten, parquet_cells(path))


_READERS = {".jsonl": _read_json, ".csv": _read_csv, ".parquet": _read_parquet}


def _to_csv(value: Any) -> str:
    if isinstance(value, str):
        return csv_cell(value)
    return "" if value is None else str(value)


def _from_csv(column: str, cell: str) -> Any:
    return from_text(column, cell[1:] if cell.startswith("'") and csv_cell(cell[1:]) == cell else cell)


def _through_csv(column: str, value: Any) -> Any:
    return _from_csv(column, _to_csv(value))


def _csv_line(values: Iterable[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_to_csv, values))
    return text.getvalue().encode(errors="backslashreplace")
