"""What every table format is read into: a header, and records that can be gone through again."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mace_causal.files.tables.header import Record
from mace_causal.spec.errors import RecourseError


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


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a file that cannot be opened or unpacked as bad input."""
    try:
        yield
    except FileNotFoundError:
        raise RecourseError(f"There is no file {path}. Check the path.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise RecourseError(
            f"Cannot read {path}: {cause}. Check that the file is whole and readable."
        ) from None
