"""What every format is read into: a header, and records that can be gone through again."""

import gzip
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from mace_causal.files.text import read_lines

if TYPE_CHECKING:
    import pandas as pd


class Record(NamedTuple):
    """One row of a file. An empty cell is None; any other is text, or whatever type the format stores."""

    line: int
    cells: Sequence[object]
    fault: str | None = None
    is_note: bool = False
    """Whether its fault is only that it is a heading or a subtotal between the rows."""
    lacking: Collection[int] = ()
    """The columns for which it has not even an empty cell, as a JSON object may not."""

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return max((at for at, cell in enumerate(self.cells, 1) if cell is not None), default=0)

    @property
    def filled(self) -> int:
        return sum(cell is not None for cell in self.cells)


@dataclass(frozen=True)
class Table:
    where: str
    """The file, and the sheet if it has several, for messages."""
    header: Sequence[str]
    records: Callable[[], Iterator[Record]]
    """Starts a pass over the rows. A record without a fault has a cell for each column."""
    unit: str = "line"
    comma_separated: bool = False
    may_hold_notes: bool = False
    """Whether the format lets people write around the table."""
    typed_columns: "Callable[[], dict[str, pd.Series]]" = dict
    """Reads whole columns with their dtypes, by title, if the format stores any."""

    def place(self, line: int, column: int | None = None) -> str:
        row = f"{self.where}, {self.unit} {line}"
        return row if column is None else f"{row}, column {self.header[column] or column + 1!r}"


@cache
def tell(choice: str) -> None:
    """Say on standard error how a file is taken, once however often it is read."""
    logging.getLogger(__name__).warning("%s", choice)


class Nested(str):
    """A list or an object in a cell. It is text to all but the reader of a column of JSON."""

    value: object


def plain_cell(value: object) -> object:
    """A typed value as a cell: None for blanks and NaN, and text for anything nested."""
    if isinstance(value, str):
        text = value.rstrip("\x00")  # Fixed-width exports pad with NUL.
        return text if text.strip() else None
    if isinstance(value, list | dict):
        nested = Nested(value)
        nested.value = value
        return nested
    return None if value != value else value


def open_bytes(path: Path) -> IO[bytes]:
    """The file's contents, unpacked if they are gzip, whatever its name says."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if packed else path.open("rb")


def lines(path: Path, encoding: str) -> Iterator[str]:
    return read_lines(open_bytes(path), path, encoding)
