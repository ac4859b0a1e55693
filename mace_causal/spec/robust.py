"""The cases in which a plan must still work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import is_number
from mace_causal.spec.scm import SCM


@dataclass(frozen=True)
class Robust:
    """`radius` is the share of its range by which each real variable that is not immutable may land off.

    `models` must accept too, and the plan must work under each of `scms`, in every combination.
    """

    radius: float = 0.0
    models: Sequence[Any] = ()
    scms: Sequence[SCM] = ()

    def __post_init__(self) -> None:
        if not is_number(self.radius) or self.radius < 0:
            raise RecourseError(f"radius must be a share of the range, such as 0.01, not {self.radius!r}.")
        for key in ("models", "scms"):
            given = getattr(self, key)
            if isinstance(given, str) or hasattr(given, "predict") or not isinstance(given, Iterable):
                raise RecourseError(f"Robust takes {key} as a list. Put this one in brackets.")
            object.__setattr__(self, key, tuple(given))
        if not all(isinstance(scm, SCM) for scm in self.scms):
            raise RecourseError("Each of Robust's scms must be an SCM.")
