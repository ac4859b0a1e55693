"""The settings that decide what a table's own contents leave open."""

import json
from dataclasses import dataclass

from mace_causal.spec.errors import RecourseError, listing

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def option(name: str, value: str | int | list[str]) -> str:
    """Both ways to give an option, for a message."""
    written = json.dumps(value, ensure_ascii=False)
    flag = f'"{",".join(value)}"' if isinstance(value, list) else written
    return f"--{name.replace('_', '-')} {flag} (in a problem file, {name} = {written} under [table])"


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. Whatever is left as None is detected."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    """The empty string says that digits are never grouped."""
    encoding: str | None = None
    header_row: int | None = None
    """A line number, from 1."""
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    """Spellings of a missing value in any column, beside those that are detected."""
    percent: tuple[str, ...] = ()
    """Either "points" if 10% is 10, or "fraction" if it is 0.1. For one column, as in rate=points."""
    columns: tuple[str, ...] = ()
    """The names of the columns, in order, for a file that has no header."""

    def __post_init__(self) -> None:
        for name in ("separator", "decimal", "thousands"):
            given = getattr(self, name)
            object.__setattr__(self, name, _SPELLED_OUT.get(given, given))
        for name in ("missing", "percent", "columns"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given or ()))
        if len(self.columns) == 1:
            object.__setattr__(self, "columns", tuple(name.strip() for name in self.columns[0].split(",")))
        for entry in self.percent:
            if entry.rpartition("=")[2].strip() not in ("points", "fraction"):
                raise RecourseError(
                    f"The table option percent must be points (10% is 10) or fraction (10% is 0.1), not "
                    f"{entry!r}. For example: {option('percent', 'points')}, or rate=points for one column."
                )
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise self._refusal("separator", 'one character, or "tab"', ";")
        if self.decimal not in (None, ".", ","):
            raise self._refusal("decimal", "a point or a comma", ",")
        marks = [mark for mark in (",", ".", " ", "'", "") if mark != self.decimal]
        if self.thousands is not None and self.thousands not in marks:
            raise self._refusal("thousands", f"one of {listing(marks)}", marks[0])
        if self.header_row is not None and self.header_row < 1:
            raise self._refusal("header_row", "a line number, counted from 1", 1)
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise self._refusal("encoding", "the name of a text encoding", "cp1252") from None

    def _refusal(self, name: str, wanted: str, example: str | int) -> RecourseError:
        return RecourseError(
            f"The table option {name} must be {wanted}, not {getattr(self, name)!r}. "
            f"For example: {option(name, example)}."
        )
