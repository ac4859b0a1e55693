"""Results as Parquet, which cannot be appended to: a run gathers JSON Lines, and converts them at its end."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mace_causal.files.results.flat import Columns, flatten
from mace_causal.spec.errors import RecourseError

_ROW_GROUP = 2048


def arrow() -> Any:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise RecourseError("Parquet files need pyarrow: pip install 'mace-causal[parquet]'.") from None
    return pyarrow


def write_parquet(columns: Columns, lines: Path, target: Path) -> None:
    def stored(column: str, value: Any) -> Any:
        if value is None or (columns[column] is int and not -(2**63) <= value < 2**63):
            return None
        if columns[column] is str:
            return str(value).encode(errors="replace").decode()
        return columns[column](value)

    pa = arrow()
    types = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})
    with (
        lines.open("rb") as source,
        target.open("wb") as file,
        pa.parquet.ParquetWriter(file, schema) as writer,
    ):
        while rows := [flatten(json.loads(line), columns, stored) for line in islice(source, _ROW_GROUP)]:
            writer.write_table(pa.table({n: [stored(n, row[n]) for row in rows] for n in columns}, schema))


def parquet_cells(path: Path) -> Iterator[dict[str, Any]]:
    pa = arrow()
    try:
        with path.open("rb") as file:
            for batch in pa.parquet.ParquetFile(file).iter_batches(_ROW_GROUP, use_threads=False):
                yield from batch.to_pylist()
    except pa.ArrowException as error:
        raise RecourseError(f"{path} is not a readable Parquet file ({error}). Solve again.") from None
