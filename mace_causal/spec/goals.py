"""What a plan aims at: what the model must say, and the true outcome that it tries to predict."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

from mace_causal.spec.errors import RecourseError

Measure: TypeAlias = Literal["probability", "score", "value"]
"""The kinds of figure that a model gives."""


@dataclass(frozen=True)
class Target:
    """A class, perhaps with the least probability it must get, or a closed interval for a regressor."""

    label: Any = None
    probability: float | None = None
    _: KW_ONLY
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        for key in ("probability", "low", "high"):
            value = getattr(self, key)
            if value is not None and (not isinstance(value, Real) or math.isnan(value)):
                raise RecourseError(f"The target's {key} must be a number, not {value!r}.")
        if self.probability is not None and not 0 < self.probability <= 1:
            raise RecourseError(
                f"The target's probability is {self.probability}. Give one above 0 and at most 1."
            )
        if self.is_interval and (self.label is not None or self.probability is not None):
            raise RecourseError(
                "A target takes a label and probability for a classifier, or low and high for a "
                "regressor, but not both."
            )
        if self.low is not None and self.high is not None and self.low > self.high:
            raise RecourseError(f"The target's low ({self.low}) is above its high ({self.high}). Swap them.")

    @property
    def is_interval(self) -> bool:
        return self.low is not None or self.high is not None


@dataclass(frozen=True)
class Outcome:
    """A node of the SCM that the model does not read and nobody can act on, and what counts as good."""

    name: str
    goal: str | None = None
