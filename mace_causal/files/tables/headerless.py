"""The columns of a file with no header, where their contents leave only one way to name them."""

import re
from collections.abc import Sequence

from mace_causal.files.tables.matching import Spellings, as_text, is_textual, truth
from mace_causal.files.tables.numbers import NumberFormat, means_missing
from mace_causal.files.tables.records import Record
from mace_causal.spec.variable import Variable


def deduce_columns(rows: Sequence[Record], variables: Sequence[Variable]) -> tuple[str, ...] | None:
    """A name for each column, empty for the extras. None if a variable could be in two: order is no guide."""
    if len({len(row.cells) for row in rows}) != 1 or any(variable.dummies for variable in variables):
        return None
    columns = list(zip(*(row.cells for row in rows), strict=True))
    titles = [""] * len(columns)
    for variable in variables:
        places = [at for at, cells in enumerate(columns) if _could_hold(cells, variable)]
        if len(places) != 1 or titles[places[0]] or all(map(means_missing, columns[places[0]])):
            return None
        titles[places[0]] = variable.name
    return tuple(titles)


def _could_hold(cells: Sequence[object], variable: Variable) -> bool:
    if all(map(means_missing, cells)):
        return True
    spellings = Spellings(variable.categories, NumberFormat())
    if any(spellings.label(cell) in variable.categories for cell in cells):
        return True
    if is_textual(variable.categories):
        return False
    return any(re.search(r"\d", as_text(cell)) or truth(cell) is not None for cell in cells)
