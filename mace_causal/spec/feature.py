"""What a user may declare about one feature."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, get_args

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.variable import Direction, Intervention, Kind, Label, Role


def is_number(value: object) -> bool:
    """Whether this is a finite number, and no boolean."""
    try:
        return isinstance(value, Real | Decimal) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:
        return False


def as_label(value: Any) -> Label:
    """A category as a plain Python value, whatever NumPy or pandas wrapped it in."""
    plain = value.item() if hasattr(value, "item") else value
    return plain if isinstance(plain, str | bool | int | float) else str(plain)


@dataclass(frozen=True, kw_only=True)
class Feature:
    """What is not given comes from the data. The fields are described in docs/problem-file.md."""

    kind: Kind | None = None
    bounds: tuple[Any, Any] | None = None
    categories: Sequence[Label] | None = None
    role: Role | None = None
    direction: Direction = "any"
    intervention: Intervention = "hard"
    step: float | None = None
    min_change: float | None = None
    max_change: float | None = None
    when: str | None = None
    weight: float = 1.0
    fixed_cost: float = 0.0
    transitions: Mapping[Label, Sequence[Label]] | None = None
    dummies: Mapping[Label, str] | None = None

    def __post_init__(self) -> None:
        choices = {"kind": Kind, "role": Role, "direction": Direction, "intervention": Intervention}
        for key, allowed in choices.items():
            value = getattr(self, key)
            if value not in get_args(allowed) and (value is not None or key not in ("kind", "role")):
                raise unknown(key, value, get_args(allowed))
        for key in ("step", "min_change", "max_change", "weight", "fixed_cost"):
            value = getattr(self, key)
            if value is None and key not in ("weight", "fixed_cost"):
                continue
            if not is_number(value) or value < 0 or (key == "step" and value == 0):
                least = "above 0" if key == "step" else "of at least 0"
                raise RecourseError(f"{key} must be a number {least}, not {value!r}.")
        if self.min_change is not None and self.max_change is not None and self.min_change > self.max_change:
            raise RecourseError(
                f"min_change ({self.min_change}) is above max_change ({self.max_change}). Swap them."
            )
        for key in ("transitions", "dummies"):
            if not isinstance(getattr(self, key), Mapping | None):
                raise RecourseError(f"{key} must be a mapping with categories as its keys.")
        if self.bounds is not None:
            if isinstance(self.bounds, str) or not hasattr(self.bounds, "__len__") or len(self.bounds) != 2:
                raise RecourseError(f"bounds must be a pair (lower, upper), not {self.bounds!r}.")
            object.__setattr__(self, "bounds", tuple(self.bounds))
        if self.categories is not None:
            if isinstance(self.categories, str) or not hasattr(self.categories, "__iter__"):
                raise RecourseError(f"categories must be a list, not {self.categories!r}.")
            labels = tuple(map(as_label, self.categories))
            if not labels or len(set(labels)) < len(labels):
                raise RecourseError(f"categories must name each category once, but are {list(labels)!r}.")
            object.__setattr__(self, "categories", labels)
