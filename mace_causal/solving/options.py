"""The options of a query, checked once for a whole batch."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any, TypedDict

from mace_causal.engines import ENGINES, SCENARIOS
from mace_causal.semantics.request import METHODS, WITH_A_GOAL
from mace_causal.solving.preferences import Preferences, checked_preferences
from mace_causal.spec.confidence import Confidence, as_confidence
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import exact
from mace_causal.spec.robust import Robust
from mace_causal.spec.world import World


class SolveOptions(TypedDict, total=False):
    """The keywords of `Problem.solve`."""

    method: str
    epsilon: float
    time_limit: float | None
    engine: str
    robust: Robust | None
    preferences: Preferences | str | None
    confidence: Confidence | float | None


@dataclass(frozen=True)
class Options:
    method: str = "mint"
    epsilon: float = 1e-4
    time_limit: float | None = 60
    engine: str = "auto"
    robust: Robust | None = None
    """Its models and SCMs count only once `Problem` has read them into the compiled problem."""
    with_ranges: bool = False
    """Whether results are shown and saved with their ranges. With an overshoot, they always are."""
    preferences: Preferences | str | None = None
    """Text names the column that holds each row's own."""
    with_reasons: bool = True
    """Whether an infeasible result can say what rules recourse out."""
    confidence: Confidence | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if self.engine not in ENGINES:
            raise unknown("engine", self.engine, ENGINES)
        if not is_number(self.epsilon) or self.epsilon <= 0:
            raise RecourseError(f"epsilon must be a number above 0, such as 0.0001, not {self.epsilon!r}.")
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit >= 0):
            raise RecourseError(
                f"time_limit must be a number of seconds, at least 0, not {self.time_limit!r}."
            )

        if not isinstance(self.robust, Robust | None):
            raise RecourseError(
                f"robust must be a Robust(...), as in Robust(radius=0.01), not {self.robust!r}."
            )
        object.__setattr__(self, "confidence", as_confidence(self.confidence))
        self._check_confidence()
        if not isinstance(self.preferences, str | None):
            object.__setattr__(self, "preferences", checked_preferences(self.preferences))

    @cached_property
    def exact_epsilon(self) -> Fraction:
        return exact(self.epsilon)

    def _check_confidence(self) -> None:
        if self.confidence is None:
            if self.method == "icr" or self.engine == SCENARIOS:
                what = "Method 'icr'" if self.method == "icr" else f"Engine {SCENARIOS!r}"
                raise RecourseError(f"{what} needs a confidence. Give one, such as 0.9.")
        elif self.method == "mace":
            raise RecourseError("Method 'mace' ignores causes, and so their noise. Drop the confidence.")
        elif self.robust and self.robust.asks_anything:
            raise RecourseError(
                "A plan can be robust, or work with a confidence, but not both at once. Drop one. To set "
                "aside a problem file's [robust] table, give --plain, or in Python, robust=Robust()."
            )
        elif self.with_ranges:
            raise RecourseError(
                "Ranges are proved only for plans that are certain. Drop them, or the confidence."
            )

    @classmethod
    def of(cls, given: SolveOptions) -> "Options":
        for key in given.keys() - SolveOptions.__annotations__.keys():
            raise unknown("option", key, SolveOptions.__annotations__)
        keywords: dict[str, Any] = {**given}
        return cls(**keywords)

    @property
    def radius(self) -> Fraction:
        return exact(self.robust.radius if self.robust else 0)

    @property
    def shows_ranges(self) -> bool:
        return self.with_ranges or bool(self.robust and self.robust.overshoot)

    @property
    def seconds(self) -> float:
        return math.inf if self.time_limit is None else float(self.time_limit)

    def check_against(self, world: World) -> None:
        if self.method in ("mar", "ear", "icr") and world.outcome is None:
            raise RecourseError(
                f"Method {self.method!r} needs the true outcome. Declare one, as a node of the SCM."
            )
        if self.method in WITH_A_GOAL and world.goal is None:
            raise RecourseError(
                f"Method {self.method!r} needs a goal for {world.outcome!r}. Give one, or use method 'ear'."
            )
