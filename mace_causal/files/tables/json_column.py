"""A column of JSON, such as each person's preferences, which is handed over as it was written."""

from collections.abc import Callable
from dataclasses import dataclass

from mace_causal.files.tables.matching import fold
from mace_causal.files.tables.numbers import means_missing
from mace_causal.files.tables.records import Nested, Table, tell


@dataclass(frozen=True)
class JsonColumn:
    name: str
    check: Callable[[object], None]
    """Raises what is wrong with a cell, in words that name the column."""


def json_cell(cell: object) -> object:
    """Text, or the object that the format stores. None for a gap, however the program marked it."""
    if isinstance(cell, Nested):
        return cell.value
    return None if means_missing(cell) else cell


def tell_of_unread_preferences(table: Table, read: set[int]) -> None:
    """Only a flag has such a column read, since it may as well hold free text."""
    for at, title in enumerate(table.header):
        if at not in read and fold(title) == "preferences":
            cells = (record.cells[at] for record in table.records() if not record.fault)
            if any(isinstance(cell, str) and cell.lstrip().startswith("{") for cell in cells):
                tell(
                    f"{table.where} has a column {title!r} that looks like JSON, and it is not read. "
                    f"To solve with each row's own preferences, give --preferences {title}."
                )
