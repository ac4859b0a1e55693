"""What readers learn about the raw columns on their way through a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mace_causal.predictors.columns import Column, Columns, is_gap
from mace_causal.spec.errors import RecourseError, encoding_hint, listing
from mace_causal.spec.numbers import Bools, Floats


def plain(label: Any) -> Any:
    """A Python value in place of a NumPy one."""
    return label.item() if isinstance(label, np.generic) else label


@dataclass
class ColumnUsage:
    declared: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """The categories of the columns that have pandas' category type in the user's data."""
    used: set[str] = field(default_factory=set)
    categories: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    objects: set[str] = field(default_factory=set)
    """Columns that a step was fitted on as Python objects."""
    none_gaps: set[str] = field(default_factory=set)
    """Columns in which a step expects None, not NaN, for a missing value."""
    native: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """Columns that must arrive as pandas categoricals, with these categories."""
    allowed: dict[str, Floats] = field(default_factory=dict)
    """For variables with values on which the library raises: those on which it does not."""

    def use(self, columns: Columns) -> None:
        self.used.update(column.source for column in columns if isinstance(column, Column))

    def learn(self, column: Column, categories: Sequence[Any]) -> None:
        if not column.raw:
            return
        known = [plain(label) for label in categories if not is_gap(label) and label != column.filler]
        self.categories[column.source] = tuple(
            dict.fromkeys([*self.categories.get(column.source, ()), *known])
        )
        if any(label is None for label in categories):
            self.none_gaps.add(column.source)

    def require(self, column: Column, known: Bools, step: str) -> None:
        """Refuse a variable that a plan could move onto a piece where `step` raises."""
        variable, known = column.variable, known[:-1]
        if known.all():
            return
        if variable.has_categories:
            values = np.arange(len(known), dtype=np.float64)
            strays = listing(label for label, ok in zip(variable.categories, known, strict=True) if not ok)
        else:
            values, strays = column.refine(np.zeros(0))[1], ""
            if variable.bounds:
                low, high = map(float, variable.bounds)
                if variable.kind == "integer":
                    low, high = math.ceil(low), math.floor(high)
                tried = np.clip(np.append(values, [low, high]), low, high)
                unknown = tried[~known[np.searchsorted(column.cuts, tried)]]
                strays = f"values such as {unknown[0]:.17g}" if len(unknown) else ""
        earlier = self.allowed.get(variable.name, values)
        self.allowed[variable.name] = np.intersect1d(earlier, values[known])
        if (strays and variable.role != "immutable") or not len(self.allowed[variable.name]):
            choices = self.categories.get(column.source)
            raise RecourseError(
                f"{variable.name!r} can take {strays or 'values'}, which the model's {step} has not seen "
                "and rejects. Declare the feature as categorical or ordinal, with only the categories "
                f"that the model knows{f': {listing(choices)}' if choices else ''}."
                + encoding_hint(strays, choices or ())
            )
