"""The probability with which a plan must work."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypeAlias, get_args

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import is_number

Over: TypeAlias = Literal["individual", "subpopulation"]


@dataclass(frozen=True)
class Confidence:
    """A plan must work with at least this probability. See docs/noise.md."""

    level: float
    over: Over = "individual"
    """This person's own noise as far as their row reveals it, or fresh noise downstream of the actions."""
    samples: int = 200
    """How many scenarios the search draws, where no closed form exists."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not is_number(self.level) or not 0 < self.level < 1:
            raise RecourseError(
                f"The confidence must be a probability above 0 and below 1, such as 0.9, not {self.level!r}."
            )
        if self.over not in get_args(Over):
            raise unknown("value", self.over, get_args(Over), "the confidence's over")
        object.__setattr__(self, "level", float(self.level))
        for key, least in (("samples", 1), ("seed", 0)):
            value = getattr(self, key)
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
                raise RecourseError(
                    f"The confidence's {key} must be a whole number, at least {least}, not {value!r}."
                )
            object.__setattr__(self, key, int(value))


def as_confidence(given: Confidence | float | None) -> Confidence | None:
    """A bare number stands for its level."""
    return given if given is None or isinstance(given, Confidence) else Confidence(given)
