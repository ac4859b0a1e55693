"""What a contender is given and what it answers. The peers' environment imports this, so it needs only NumPy.

A baseline is a module with `prepare(task)`, which does the work that depends on no row and returns a `Solve`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

EPSILON = 1e-4
"""The absolute gap in cost at which a contender may stop: mace-causal's default."""


@dataclass(frozen=True)
class Task:
    """A workload whose features are all numbers, by column position."""

    model: Any
    names: list[str]
    integers: list[str]
    low: Array
    high: Array
    rows: Array
    train: Array
    labels: Array
    slopes: dict[int, dict[int, float]]
    """Of each child's linear equation, by parent."""
    soft: bool
    limit: float
    isolation: Any = None
    """An isolation forest that must call a plan's end an inlier."""
    ends: Array | None = None
    """For a contender that only widens plans: where the plan of each row ends."""

    @property
    def ranges(self) -> Array:
        return self.high - self.low


@dataclass(frozen=True)
class Answer:
    """A plan is `point` without an SCM and `actions` with one. The referee works out what it costs."""

    proved: bool = False
    lower_bound: float = 0.0
    point: list[float] | None = None
    actions: dict[str, float] | None = None
    """The value set, or under soft interventions the amount added."""
    region: dict[str, tuple[float, float]] | None = None
    """The range of each feature that a given plan changes."""


Solve = Callable[[Array], Answer]
