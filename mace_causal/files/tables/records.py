"""What every table format is read into: a header, and records that can be gone through again."""

import gzip
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from mace_causal.files.tables.header import Record
from mace_causal.files.text import read_lines


@dataclass(frozen=True)
class Source:
    where: str
    """The file, and the sheet if it has several, for messages."""
    header: Sequence[str]
    records: Callable[[], Iterator[Record]]
    """Starts a pass over the rows. A record without a fault has a cell for each column."""
    unit: str = "line"
    comma_separated: bool = False

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.where}, {self.unit} {line}" + ("" if column is None else f", column {column!r}")


def open_bytes(path: Path) -> IO[bytes]:
    """The file's contents, unpacked if they are gzip, whatever its name says."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if packed else path.open("rb")


def lines(path: Path, encoding: str) -> Iterator[str]:
    return read_lines(open_bytes(path), path, encoding)
