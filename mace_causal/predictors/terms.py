"""The inputs of an affine model or a network: each is a simple function of one raw variable."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from mace_causal.predictors.chains import Chain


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


@dataclass(frozen=True)
class Curved:
    """A real or integer variable after a chain of steps, such as a logarithm. It is 0 when missing.

    The chain has a finite value at every float.
    """

    feature: str
    chain: Chain
    span: tuple[float, float]
    """Where the variable usually lies. Box search follows the curve most closely there."""
    whole: bool = False
    """Whether the variable is an integer."""

    def at(self, x: float) -> float:
        return 0.0 if x != x else _value_of(self.chain, x)


@lru_cache(maxsize=1 << 12)
def _value_of(chain: Chain, x: float) -> float:
    """The plans of one row share most of their values."""
    return float(chain.at([x])[0])


Term: TypeAlias = Value | Above | Is | Missing | Curved
