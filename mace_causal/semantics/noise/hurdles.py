"""The probability that a score clears a random hurdle, and the least score that does so often enough."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from mace_causal.spec.noise.laws import StatedLaw
from mace_causal.spec.numbers import Floats

_NODES = np.linspace(-8.5, 8.5, 2001)
_DENSITY = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_SIZES = 16.0 ** np.arange(-2, 16)
_SCORES = np.concatenate([-_SIZES[::-1], _SIZES])
_ACCURACY = 1e-8


class Inexact(ArithmeticError):
    """An integral could not be worked out to the accuracy that a closed form promises."""


@dataclass(frozen=True)
class OwnNoise:
    """The outcome meets its goal when `scale * link(score) + shift + weight * noise` is at least 0."""

    law: StatedLaw
    weight: float
    is_sigmoid: bool = False
    scale: float = 1.0
    shift: float = 0.0
    before: tuple[float, float] | None = None
    """If the noise is this person's own: the goal's probability p given the old parents, and its
    probability q given the whole row."""

    def chance(self, score: Any) -> Floats:
        from scipy.special import expit

        lead = self.scale * (expit(score) if self.is_sigmoid else score) + self.shift
        below = self.law.cdf(-lead / self.weight)
        after = 1 - below if self.weight > 0 else below
        if self.before is None:
            return after
        # The noise lies on the good side of the old score with probability q, and evenly within each side.
        p, q = self.before
        kept = q * np.minimum(after / p, 1.0) if p > 0 else 0.0
        gained = (1 - q) * np.maximum(after - p, 0.0) / (1 - p) if p < 1 else 0.0
        return np.asarray(kept + gained + np.zeros_like(after))


@dataclass(frozen=True)
class Hurdle:
    """The score gains Gaussian noise, and must then be at least 0, or else beat the outcome's own noise."""

    spread: float
    own: OwnNoise | None = None

    def chance(self, score: float) -> float:
        if self.own is None:
            return 0.5 * math.erfc(-score / self.spread / math.sqrt(2))
        if not self.spread:
            return float(self.own.chance(score))
        terms = self.own.chance(score + self.spread * _NODES) * _DENSITY
        if (
            abs(terms[::2].sum() - terms[1::2].sum() - (_DENSITY[::2].sum() - 0.5) * 2 * terms.sum())
            > _ACCURACY
        ):
            raise Inexact
        return float(terms.sum())


@lru_cache(maxsize=256)
def least_score(hurdle: Hurdle, level: float) -> float:
    """It is infinite if no score will do, or if any will."""
    from scipy import optimize, special

    if hurdle.own is None:
        return float(special.ndtri(level)) * hurdle.spread
    chances = [*map(hurdle.chance, _SCORES)] if hurdle.spread else hurdle.own.chance(_SCORES)
    clears = np.asarray(chances) >= level
    if clears[0] or not clears.any():
        return -math.inf if clears[0] else math.inf
    low, high = _SCORES[clears.argmax() - 1], _SCORES[clears.argmax()]
    return float(optimize.brentq(lambda score: hurdle.chance(score) - level, low, high, xtol=1e-15))
