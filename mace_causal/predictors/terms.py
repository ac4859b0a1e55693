"""The inputs of an affine model or a network: each is a simple function of one raw variable."""

import math
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Value:
    """A real or integer variable, clipped to [low, high], less its centre. It is 0 when missing."""

    feature: str
    low: float = -math.inf
    high: float = math.inf
    centre: float = 0.0
    """Rounding errors are shares of a term's size, so they are bounded more tightly around a scaler's 0."""

    def at(self, x: float) -> float:
        return 0.0 if x != x else min(max(x, self.low), self.high) - self.centre


@dataclass(frozen=True)
class Above:
    """1 when a real or integer variable is strictly above the cut. It is 0 when missing."""

    feature: str
    cut: float

    def at(self, x: float) -> float:
        return float(x > self.cut)


@dataclass(frozen=True)
class Is:
    """1 when an ordinal or categorical variable is at this position. It is 0 when missing."""

    feature: str
    position: int

    def at(self, x: float) -> float:
        return float(x == self.position)


@dataclass(frozen=True)
class Missing:
    """1 when the variable is missing."""

    feature: str

    def at(self, x: float) -> float:
        return float(x != x)


Term: TypeAlias = Value | Above | Is | Missing
