"""A row may hold a category that the data never did. If the model takes it, that row gets a wider problem.

The category cannot stand in every row's problem, where plans could lead to it. Nor can it be taken for a
missing value, which nobody can act on: leaving it may be the cheapest plan.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from mace_causal.predictors.conditions import Condition
from mace_causal.spec.errors import RecourseError, suggestion
from mace_causal.spec.feature import as_label, is_number
from mace_causal.spec.labels import spelling_key
from mace_causal.spec.rows import is_missing
from mace_causal.spec.variable import Label, Variable
from mace_causal.spec.world import World

_MOST_KEPT = 32


@dataclass(frozen=True)
class Widened:
    world: World
    model: Condition
    warnings: tuple[str, ...]
    plausibility: tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class UnseenCategories:
    world: World
    model: Condition
    open_features: frozenset[str]
    """Those that the model encodes, and whose categories nobody listed."""
    recompile: Callable[[World, Mapping[str, Variable]], tuple[World, Condition]]
    read_plausibility: Callable[[World], tuple[Condition, ...]]
    _kept: dict[tuple[tuple[str, Label], ...], Widened | None] = field(default_factory=dict)

    def widened_for(self, record: Mapping[Any, Any]) -> Widened | None:
        """None if the row has no such category, or if the model does not take it."""
        unseen = tuple(
            (name, _label(record[name], self.world.variables[name]))
            for name in sorted(self.open_features)
            if name in record and _is_new(record[name], self.world.variables[name])
        )
        if unseen and unseen not in self._kept:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            self._kept[unseen] = self._widened(dict(unseen))
        return self._kept.get(unseen)

    def _widened(self, unseen: Mapping[str, Label]) -> Widened | None:
        wider = {name: _with_category(self.world.variables[name], label) for name, label in unseen.items()}
        try:
            world, model = self.recompile(self.world, {**self.world.variables, **wider})
            plausibility = self.read_plausibility(world)
        except RecourseError:
            return None
        warnings = tuple(
            f"{name} is {label!r}, which is in neither the data nor the model's categories. The model "
            "takes it as unknown."
            for name, label in unseen.items()
        )
        return Widened(world, model, warnings, plausibility)


def _label(cell: Any, variable: Variable) -> Label:
    """A file gives a number that is no known category as text."""
    if isinstance(cell, str) and all(map(is_number, variable.categories)):
        with suppress(ValueError):
            return int(cell) if float(cell).is_integer() else float(cell)
    return as_label(cell)


def _is_new(cell: Any, variable: Variable) -> bool:
    """Whether it is a category of its own, and no other spelling of a known one."""
    label, known = _label(cell, variable), variable.categories
    if is_missing(cell) or label in known or spelling_key(label) in map(spelling_key, known):
        return False
    if not isinstance(label, str):
        return is_number(label) and all(map(is_number, known))
    is_text = all(isinstance(other, str) for other in known) and variable.kind == "categorical"
    return is_text and bool(label.strip()) and not suggestion(label, known).startswith("Did you mean")


def _with_category(variable: Variable, label: Label) -> Variable:
    if variable.kind == "categorical":
        return replace(variable, categories=(*variable.categories, label))
    levels = tuple(sorted([*variable.categories, label]))
    return replace(variable, categories=levels, bounds=(Fraction(0), Fraction(len(levels) - 1)))
