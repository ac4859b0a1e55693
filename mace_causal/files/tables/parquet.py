"""Parquet, whose columns come with their own types."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mace_causal.files.tables.header import Record
from mace_causal.files.tables.json_lines import plain_cell
from mace_causal.files.tables.records import Source, open_bytes
from mace_causal.spec.errors import RecourseError

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 1024


def open_parquet(path: Path) -> Source:
    with _parquet(path) as file:
        header = [_title(name) for name in file.schema_arrow.names]

    def records() -> Iterator[Record]:
        line = 0
        with _parquet(path) as file:
            for batch in file.iter_batches(_BATCH, use_threads=False):
                for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    line += 1
                    yield Record(line, [plain_cell(value) for value in values])

    return Source(str(path), header, records, unit="row", comma_separated=True)


def parquet_frame(path: Path) -> pd.DataFrame:
    """The whole file with its stored dtypes. A named index becomes a column."""
    with _parquet(path) as file:
        frame: pd.DataFrame = file.read().to_pandas()
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)


def _title(name: str) -> str:
    return "" if name.startswith("__index_level_") else name.strip()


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
