"""What a user may declare about one feature."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, get_args

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.variable import Direction, Intervention, Kind, Label, Role

_NUMBERS = (float, int, Real, Decimal)  # The first two are quick to test for.


def is_number(value: object) -> bool:
    """Whether this is a finite number, and no boolean."""
    try:
        return isinstance(value, _NUMBERS) and not isinstance(value, bool) and math.isfinite(value)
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
    weight: float | Mapping[str, float] = 1.0
    fixed_cost: float = 0.0
    transitions: Mapping[Label, Sequence[Label]] | None = None
    dummies: Mapping[Label, str] | None = None
    codes: Sequence[float] = ()
    default: Any = None
    scale: float | None = None
    label: str | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        choices = {"kind": Kind, "role": Role, "direction": Direction, "intervention": Intervention}
        for key, allowed in choices.items():
            value = getattr(self, key)
            if value not in get_args(allowed) and (value is not None or key not in ("kind", "role")):
                raise unknown(key, value, get_args(allowed))
        for key in ("step", "scale", "min_change", "max_change"):
            if (value := getattr(self, key)) is not None:
                _check_amount(key, value, may_be_0=key.endswith("_change"))
        _check_amount("fixed_cost", self.fixed_cost)
        _check_weight(self.weight)
        for key in ("label", "unit"):
            if not isinstance(value := getattr(self, key), str | None):
                raise RecourseError(f"{key} must be text, not {value!r}.")
        object.__setattr__(self, "codes", _checked_codes(self.codes))
        if self.default is not None and isinstance(self.default, list | tuple | set | Mapping):
            raise RecourseError(f"default must be one number or category, not {self.default!r}.")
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


def weights_of(feature: Feature) -> tuple[float, float]:
    """For a decrease, and for an increase."""
    if isinstance(feature.weight, Mapping):
        return feature.weight.get("decrease", 1), feature.weight.get("increase", 1)
    return feature.weight, feature.weight


def _check_amount(key: str, value: Any, *, may_be_0: bool = True) -> None:
    if not is_number(value) or value < 0 or (value == 0 and not may_be_0):
        least = "of at least 0" if may_be_0 else "above 0"
        raise RecourseError(f"{key} must be a number {least}, not {value!r}.")


def _check_weight(weight: Any) -> None:
    if not isinstance(weight, Mapping):
        return _check_amount("weight", weight)
    for direction, value in weight.items():
        if direction not in ("increase", "decrease"):
            raise unknown("direction", direction, ("increase", "decrease"), "weight")
        _check_amount(f"The weight of {direction}", value)
    return None


def _checked_codes(codes: Any) -> tuple[Any, ...]:
    listed = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else None
    if listed is None or not all(map(is_number, listed)):
        raise RecourseError(f"codes must be a list of numbers, as in [-7, -8, -9], not {codes!r}.")
    return tuple(dict.fromkeys(listed))
