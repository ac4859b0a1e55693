"""The laws of noise that the follow-ups use and SciPy has under another name, or not at all."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats


def normal(mean: float, variance: float) -> Any:
    return stats.norm(mean, math.sqrt(variance))


def gamma_poisson(shape: float, mean: float) -> Any:
    """A Poisson count whose rate is a Gamma variable, which makes it a negative binomial."""
    return stats.nbinom(shape, shape / (shape + mean))


def chances(*of_each: float) -> Any:
    """Of 0, 1, 2 and so on."""
    return stats.rv_discrete(values=(range(len(of_each)), of_each))()


@dataclass(frozen=True)
class Mixture:
    """Either of two continuous laws, with equal chances. It has the methods of a frozen SciPy law."""

    first: Any
    second: Any

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        rng = np.random.default_rng(random_state)
        return np.where(rng.random(size) < 0.5, self.first.rvs(size, rng), self.second.rvs(size, rng))

    def pdf(self, x: Any) -> Any:
        return (self.first.pdf(x) + self.second.pdf(x)) / 2

    def cdf(self, x: Any) -> Any:
        return (self.first.cdf(x) + self.second.cdf(x)) / 2

    def ppf(self, share: Any) -> Any:
        """By bisection: it lies between those of the two laws."""
        low, high = np.sort([self.first.ppf(share), self.second.ppf(share)], axis=0)
        for _ in range(60):
            middle = low / 2 + high / 2
            is_short = self.cdf(middle) < share
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        return high

    def mean(self) -> float:
        return float(self.first.mean() + self.second.mean()) / 2

    def std(self) -> float:
        apart = (self.first.mean() - self.second.mean()) / 2
        return math.sqrt((self.first.var() + self.second.var()) / 2 + apart**2)
