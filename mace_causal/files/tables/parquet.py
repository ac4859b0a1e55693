"""Parquet, whose columns come with their own types."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mace_causal.files.tables.records import Record, Table, open_bytes, plain_cell
from mace_causal.spec.errors import RecourseError

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 1024


def open_parquet(path: Path) -> Table:
    with _parquet(path) as file:
        header = [
            "" if name.startswith("__index_level_") else name.strip() for name in file.schema_arrow.names
        ]

    def records() -> Iterator[Record]:
        line = 0
        with _parquet(path) as file:
            for batch in file.iter_batches(_BATCH, use_threads=False):
                for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    line += 1
                    yield Record(line, [plain_cell(_as_written(value)) for value in values])

    def typed_columns() -> dict[str, pd.Series[Any]]:
        with _parquet(path) as file:
            frame = file.read().to_pandas()
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(named).reset_index(drop=True)  # A named index becomes a column.
        return {str(title).strip(): series for title, series in frame.items()}

    return Table(str(path), header, records, unit="row", comma_separated=True, typed_columns=typed_columns)


def _as_written(value: object) -> object:
    """A struct gives each row the fields of all rows, as nulls. A map comes as a list of pairs."""
    if isinstance(value, dict):
        return {key: _as_written(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list) and all(isinstance(pair, tuple) for pair in value):
        return {str(key): _as_written(inner) for key, inner in value}
    return value


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise RecourseError(
            f"{path} is a Parquet file, which needs pyarrow: pip install 'mace-causal[parquet]'."
        ) from None
    try:
        with open_bytes(path) as file:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    except pyarrow.ArrowException as error:
        raise RecourseError(f"{path} is not a readable Parquet file ({error}). Write it again.") from None
