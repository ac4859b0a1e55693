"""What readers learn about the raw columns on their way through a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mace_causal.predictors.columns import Column, Columns, Mixture, is_gap
from mace_causal.predictors.domain import Hazard, hazards_of, unknown_of
from mace_causal.predictors.own_steps import StatedStep
from mace_causal.spec.errors import RecourseError, encoding_hint, listing
from mace_causal.spec.feature import Feature
from mace_causal.spec.labels import spelling_key
from mace_causal.spec.numbers import Bools, Floats
from mace_causal.spec.variable import Variable


def plain(label: Any) -> Any:
    """A Python value in place of a NumPy one."""
    return label.item() if isinstance(label, np.generic) else label


@dataclass
class ColumnUsage:
    data: Any = None
    """The user's DataFrame, if there is one."""
    stated: Mapping[str, Feature | Variable] = field(default_factory=dict)
    """What is declared of each feature, or settled."""
    used: set[str] = field(default_factory=set)
    categories: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    objects: set[str] = field(default_factory=set)
    """Columns that a step was fitted on as Python objects."""
    hashed: set[str] = field(default_factory=set)
    """Categorical columns whose labels the model does not keep, so that each must be listed to be read."""
    closed: set[str] = field(default_factory=set)
    """Categorical columns in which the model takes no category but those that it knows."""
    none_gaps: set[str] = field(default_factory=set)
    """Columns in which a step expects None, not NaN, for a missing value."""
    native: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """Columns that must arrive as pandas categoricals, with these categories."""
    allowed: dict[str, Floats] = field(default_factory=dict)
    """For variables with values on which the library raises: those on which it does not."""
    encoded: set[str] = field(default_factory=set)
    """Columns that a step turns into codes or bins."""
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """The numbers that a step takes for labels and not for quantities, such as -9 for "no record"."""
    narrowed: dict[str, np.dtype[Any]] = field(default_factory=dict)
    """Columns that a step holds in one array of narrow floats, whatever their own types."""
    fitted_on_float32: set[str] = field(default_factory=set)
    """Columns that were float32 in training, as far as the model shows."""
    fitted_on_float64: set[str] = field(default_factory=set)
    """Columns that a step held as float64 in training, whatever they were before."""
    summarised: list[tuple[Any, Columns]] = field(default_factory=list)
    """Each scaler and imputer, with the columns that it is given."""
    models: list[tuple[Any, Columns]] = field(default_factory=list)
    """Each model at the bottom, with the columns that it is given. Only a survey fills this in."""
    hazards: dict[Hazard, None] = field(default_factory=dict)
    """In order, the places where some column has no finite value."""
    summed: list[Hazard] = field(default_factory=list)
    """Those that the model is not asked about. Some libraries let NaN into a sum, and return nonsense."""
    own_steps: list[StatedStep] = field(default_factory=list)
    """The user's own steps, to be compared with what is stated of them."""

    @cached_property
    def declared(self) -> dict[str, tuple[Any, ...]]:
        """The categories of the columns that have pandas' category type in the user's data."""
        dtypes = {} if self.data is None else dict(self.data.dtypes)
        return {name: tuple(kind.categories) for name, kind in dtypes.items() if hasattr(kind, "categories")}

    def values(self, source: str) -> list[Any]:
        """The different values in a raw column: the data's, or else those declared. It may be none."""
        if self.data is not None and source in self.data:
            return list(map(plain, self.data[source].dropna().unique()))
        return list(getattr(self.stated.get(source), "categories", None) or ())

    def holds_text(self, source: str) -> bool:
        """Whether a raw column holds something that is no number, however that is spelled."""
        if self.data is not None and source in self.data and self.data[source].dtype.kind in "biuf":
            return False
        return any(isinstance(spelling_key(value), str) for value in self.values(source))

    def use(self, columns: Columns) -> None:
        self.used.update(column.source for column in columns if isinstance(column, Column))

    def watch(self, column: Column | Mixture) -> None:
        """Note where a column has no finite value after a curved step. The model is asked about those."""
        self.hazards.update(dict.fromkeys([*hazards_of(column), *unknown_of(column)]))
        self.summed += unknown_of(column)

    def add_up(self, columns: Columns) -> None:
        """Note that these columns go into a weighted sum."""
        self.summed += [hazard for column in columns for hazard in hazards_of(column)]

    def learn(self, column: Column, categories: Sequence[Any]) -> None:
        if not column.raw:
            return
        known = [plain(label) for label in categories if not is_gap(label) and label != column.filler]
        self.categories[column.source] = tuple(
            dict.fromkeys([*self.categories.get(column.source, ()), *known])
        )
        if any(label is None for label in categories):
            self.none_gaps.add(column.source)

    def check_spelling(self, column: Column, categories: Sequence[Any], step: str) -> None:
        """A step that tolerates unknown categories would silently take every 1 for a stranger to "1"."""
        given = [plain(level) for level in column.levels[:-1] if not is_gap(level)]
        known = [plain(label) for label in categories if not is_gap(label) and label != column.filler]
        if not (column.raw and given and known):
            return
        knows = f"The model's {step} knows {column.source!r} as {listing(known)}"
        texts = [{isinstance(label, str) for label in labels} for labels in (given, known)]
        if texts[0].isdisjoint(texts[1]):
            raise RecourseError(
                f"{knows}, but the feature holds {'text' if True in texts[0] else 'numbers'}. Declare it "
                "with the model's categories, or give the data's column the type that it had in training."
            )
        held, familiar = self.values(column.source), set(known)
        absent = {spelling_key(label): label for label in familiar.difference(held)}
        for label in given if column.variable.has_categories else held:
            if label not in familiar and spelling_key(label) in absent:
                raise RecourseError(
                    f"{knows}, but the feature holds {label!r}, which it does not take for "
                    f"{absent[spelling_key(label)]!r}. Declare it with the model's categories, or give the "
                    "data's column the type that it had in training."
                )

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
