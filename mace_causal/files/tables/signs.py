"""Currency and percent signs: which one a column carries, and whether 10% stands for 10 or for 0.1."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import accumulate
from typing import TypeAlias

Bounds: TypeAlias = tuple[float, float]

# Dollar (also as in US$ and R$), pound, yen, baht, and Unicode's block of currencies. Not the cent.
_SIGN = re.compile(r"\s*(%|\uff05|[A-Z]{0,2}\$|[\u00a3\u00a5\u0e3f\u20a0-\u20c0\uffe5])\s*")
_FAR = 10
"""A reading is ruled out when it misses a feature's bounds by this factor."""


@dataclass(frozen=True)
class Percentage:
    """A workbook's cell that stores 0.1 and shows 10%."""

    stored: int | float

    @property
    def shown(self) -> float:
        return shifted(self.stored, 2)

    def __str__(self) -> str:
        return str(self.stored)


def shifted(number: int | float, places: int) -> float:
    """With the decimal point moved, so that 83.7 becomes 0.837 and not 0.8370000000000001."""
    return float(Decimal(repr(number)).scaleb(places))


def split_sign(cell: object) -> tuple[object, str]:
    """A cell without its sign, and that sign or else the empty string."""
    if isinstance(cell, Percentage):
        return cell.shown, "%"
    if not isinstance(cell, str) or (cell.isascii() and "%" not in cell and "$" not in cell):
        return cell, ""
    if found := _SIGN.search(cell):
        before, after = cell[: found.start()], cell[found.end() :]
        if not (re.search(r"\d", before) and re.search(r"\d", after)):
            return before + after, found[1].replace("\uff05", "%")
    return cell, ""


def are_at_odds(sign: str, other: str) -> bool:
    """Whether two columns are in different units. No sign fits any, and a bare $ any dollar."""
    short, long = sorted((unicodedata.normalize("NFKC", each) for each in (sign, other)), key=len)
    return bool(short) and short != long and not (short == "$" and long.endswith("$"))


@dataclass
class SignEvidence:
    """What the numbers of one column say about its sign."""

    counts: Counter[str] = field(default_factory=Counter)
    """Numbers other than a plain 0, by their sign."""
    sizes: Counter[float] = field(default_factory=Counter)
    """The percentages other than 0, to one digit."""
    first: tuple[int, float] = (0, 0.0)
    """The line and the number of the first percentage."""
    typed_out: bool = False
    """Whether a percent sign is in a cell's text, and not only in its format."""

    def see_percentage(self, cell: object, number: float, line: int, times: int) -> None:
        if not self.first[1]:
            self.first = line, number
        if number and times:
            self.sizes[float(f"{abs(number):.0e}")] += times
        self.typed_out |= isinstance(cell, str)

    @property
    def sign(self) -> str:
        """The sign of most numbers. The others can then be reported cell by cell."""
        return next((sign for sign, times in self.counts.items() if 2 * times > self.counts.total()), "")

    def scale(self, bounds: Bounds | None) -> tuple[str, str] | None:
        """The value of the option `percent` that the feature's bounds or the workbook imply, and why."""
        if bounds and bounds in ((0, 100), (0, 1)):
            return "points" if bounds == (0, 100) else "fraction", f"its bounds are 0 and {bounds[1]:g}"
        if bounds and self.sizes:
            low, high = bounds
            sizes = sorted(self.sizes)
            below = accumulate(self.sizes[size] for size in sizes)
            median = next(size for size, n in zip(sizes, below, strict=True) if 2 * n > self.sizes.total())
            reason = f"the other reading is far outside its bounds, {low:g} to {high:g}"
            if low <= median / 100 <= high and median > _FAR * high:
                return "fraction", reason
            if low <= median <= high and median / 100 < low / _FAR:
                return "points", reason
        if not self.typed_out and (bounds is None or bounds[1] <= 2):
            return "fraction", "the workbook stores it so"
        return None
