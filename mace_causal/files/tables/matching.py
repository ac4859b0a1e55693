"""Recognising a column or a category whatever its spaces, underscores and letter case."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from mace_causal.files.tables.numbers import NumberFormat, means_missing
from mace_causal.files.tables.records import Table
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.labels import as_float32
from mace_causal.spec.variable import Label

TRUTH = {"true": True, "false": False}
_ANSWERS = TRUTH | {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2212", "''\"\"--", "\ufeff\u200b")
# A gap between digits counts, so that x_1_1 is not x_11, and so does a hyphen beside one or at an end.
_GAP = re.compile(r"(?<!\d) | (?!\d)|(?<=[^\W\d])-(?=[^\W\d])")


@lru_cache(maxsize=2048)
def fold(text: str) -> str:
    """What all spellings of a name have in common."""
    plain = unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold()
    return _GAP.sub("", " ".join(plain.replace("_", " ").split()))


def as_text(cell: object) -> str:
    """A cell as a spreadsheet would show it."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def truth(cell: object) -> bool | None:
    """The value of a cell that says true or false."""
    return TRUTH.get(as_text(cell).casefold())


def is_textual(labels: Iterable[Label]) -> bool:
    return any(isinstance(label, str) for label in labels)


class Spellings:
    """Finds the known category that a cell stands for."""

    def __init__(self, labels: Sequence[Label], form: NumberFormat) -> None:
        self._form = form
        self._exact = {label: label for label in labels if isinstance(label, str)}
        self._numbers: dict[object, Label] = {label: label for label in labels if not isinstance(label, str)}
        # A file has 0.1 where a model that was fitted on float32 has 0.10000000149011612.
        for label in labels:
            if isinstance(label, float) and as_float32(label) == label:
                self._numbers.setdefault(float(str(np.float32(label))), label)
        self._folded: dict[str, list[str]] = {}
        for label in self._exact:
            self._folded.setdefault(fold(label), []).append(label)

    def label(self, cell: object) -> Label | None:
        """The category, None for a missing value, or else the cell's own text."""
        if cell is None:
            return None
        text = as_text(cell)
        for spelling in (cell, text):
            if isinstance(spelling, str) and spelling in self._exact:
                return self._exact[spelling]
        alike = self._folded.get(fold(text), [])
        if len(alike) == 1:
            return alike[0]
        if self._numbers:
            number = self._form.read(cell)
            if number is None and self._numbers.keys() <= {0, 1}:
                number = _ANSWERS.get(text.casefold())
            if number in self._numbers:
                return self._numbers[number]
        return None if means_missing(cell) else text


def match_columns(table: Table, names: Iterable[str]) -> dict[str, int]:
    """The position of each name that the header has. An exact spelling wins over a loose one."""
    wanted, where = list(dict.fromkeys(names)), table.where
    header = [
        alias if alias in wanted and alias not in table.header else title
        for title, alias in zip(table.header, _as_pandas_names(table.header), strict=True)
    ]
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = {name.strip() for name in wanted}
    for at, title in enumerate(header):
        exact.setdefault(title, []).append(at)
        if title and title not in taken:
            loose.setdefault(fold(title), []).append(at)
    found: dict[str, int] = {}
    for name in wanted:
        places = exact.get(name.strip()) or loose.get(fold(name), [])
        if len(places) > 1:
            _require_identical(table, name, places)
        if places:
            rival = next((other for other, at in found.items() if at == places[0]), None)
            if rival is not None:
                raise RecourseError(
                    f"{where}: the column {header[places[0]]!r} could be {rival!r} or {name!r}. "
                    "Spell it exactly as one of them."
                )
            found[name] = places[0]
    return found


def _as_pandas_names(header: Sequence[str]) -> list[str]:
    """The names that a model knows if pandas read its data: "Unnamed: 0", and "rate.1" for a second rate."""
    seen: Counter[str] = Counter()
    names = []
    for at, title in enumerate(header):
        name = title or f"Unnamed: {at}"
        repeats = seen[title] if title else int(name in header)
        names.append(f"{name}.{repeats}" if repeats else name)
        seen[title] += 1
    return names


def _require_identical(table: Table, name: str, places: Sequence[int]) -> None:
    """Copies of a column do no harm if they agree in every row."""
    first, second = places[:2]
    has_rows, difference = False, ""
    for record in table.records():
        if not record.fault:
            has_rows = True
            if unlike := [at for at in places if as_text(record.cells[at]) != as_text(record.cells[first])]:
                second, difference = unlike[0], f", which differ in {table.unit} {record.line}"
                break
    if difference or not has_rows:
        raise RecourseError(
            f"{table.where}: the column {name!r} appears twice, as column {first + 1} "
            f"({table.header[first]!r}) and column {second + 1} ({table.header[second]!r}){difference}. "
            "Rename or remove one."
        )
