"""The options of a query, checked once for a whole batch."""

import math
from dataclasses import dataclass
from numbers import Real

from mace_causal.engines import ENGINES
from mace_causal.query import METHODS
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import is_number
from mace_causal.spec.world import World


@dataclass(frozen=True)
class Options:
    method: str = "mint"
    epsilon: float = 1e-4
    time_limit: float | None = 60
    engine: str = "auto"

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

    @property
    def seconds(self) -> float:
        return math.inf if self.time_limit is None else float(self.time_limit)

    def check_against(self, world: World) -> None:
        if self.method in ("mar", "ear") and world.outcome is None:
            raise RecourseError(
                f"Method {self.method!r} needs the true outcome. Declare one, as a node of the SCM."
            )
        if self.method == "mar" and world.goal is None:
            raise RecourseError(
                f"Method 'mar' needs a goal for {world.outcome!r}. Give one, or use method 'ear'."
            )
