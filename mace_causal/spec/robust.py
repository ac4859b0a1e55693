"""The cases in which a plan must still work."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import is_number
from mace_causal.spec.scm import SCM


@dataclass(frozen=True)
class Robust:
    """A plan must work in all of these cases, in every combination. See docs/robust-plans.md."""

    radius: float = 0.0
    """The share of its range by which each real variable that is not immutable may land off."""
    models: Sequence[Any] = ()
    """Other models that must accept too."""
    scms: Sequence[SCM] = ()
    """Other SCMs under which the plan must be allowed, and work."""
    overshoot: float = 0.0
    """An action that changes a feature by d may turn out anywhere from d to (1 + overshoot) d."""
    drift: Mapping[str, float] = field(default_factory=dict, hash=False)
    """By feature: how far it may land off, in its own units."""

    @property
    def asks_anything(self) -> bool:
        return bool(self.radius or self.overshoot or any(self.drift.values()) or self.models or self.scms)

    def __post_init__(self) -> None:
        if not is_number(self.radius) or self.radius < 0:
            raise RecourseError(f"radius must be a share of the range, such as 0.01, not {self.radius!r}.")
        if not (is_number(self.overshoot) or self.overshoot == math.inf) or self.overshoot < 0:
            raise RecourseError(
                "overshoot must be a share of each change, such as 1 for up to twice as much, or inf, "
                f"not {self.overshoot!r}."
            )
        for key in ("models", "scms"):
            given = getattr(self, key)
            if isinstance(given, str) or hasattr(given, "predict") or not isinstance(given, Iterable):
                raise RecourseError(f"Robust takes {key} as a list. Put this one in brackets.")
            object.__setattr__(self, key, tuple(given))
        if not all(isinstance(scm, SCM) for scm in self.scms):
            raise RecourseError("Each of Robust's scms must be an SCM.")
        if not isinstance(self.drift, Mapping):
            raise RecourseError(
                f'drift maps features to distances, as in {{"balance": 250}}, and is not {self.drift!r}.'
            )
        for name, size in self.drift.items():
            if not is_number(size) or size < 0:
                raise RecourseError(f"The drift of {name!r} must be a number, at least 0, not {size!r}.")
        object.__setattr__(self, "drift", dict(self.drift))
