"""Estimates with 95% confidence intervals, which depend on the seed but not on the order of the rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from scipy.stats import binomtest

CONFIDENCE = 0.95
RESAMPLES = 2000
FEWEST = 5
"""With fewer values than this, a bootstrap would claim a precision that is not there."""
SMALL_GROUP = 30
"""A share of fewer people than this is marked, as its interval is only rough."""

_CELLS = 1 << 21


class Estimate(TypedDict):
    value: float
    low: float | None
    high: float | None


def share(count: int, total: int) -> Estimate | None:
    """Wilson's score interval, which holds up at 0% and 100%."""
    if not total:
        return None
    low, high = _wilson(count, total)
    return {"value": count / total, "low": low, "high": high}


def share_gap(first: tuple[int, int], second: tuple[int, int]) -> Estimate | None:
    """One (count, total) less another, with Newcombe's interval."""
    if not first[1] or not second[1]:
        return None
    p, q = first[0] / first[1], second[0] / second[1]
    (p_low, p_high), (q_low, q_high) = _wilson(*first), _wilson(*second)
    return {
        "value": p - q,
        "low": p - q - math.hypot(p - p_low, q_high - q),
        "high": p - q + math.hypot(p_high - p, q - q_low),
    }


def share_ratio(first: tuple[int, int], second: tuple[int, int]) -> Estimate | None:
    """One (count, total) over another, with the MOVER-R interval on Wilson's limits. None if that is x / 0.

    SciPy's `relative_risk` has Katz's interval, which has no limit at a count of 0 and no width where both
    shares are 100%. Shares with recourse are often there.
    """
    if not first[1] or not second[0]:
        return None
    return {
        "value": first[0] * second[1] / (first[1] * second[0]),
        "low": _least_ratio(first, second),
        "high": 1 / _least_ratio(second, first),
    }


def _least_ratio(first: tuple[int, int], second: tuple[int, int]) -> float:
    """The r at which Newcombe's lower limit for p - r q is 0. It is a root of a r^2 - 2 p q r + c."""
    if not first[0]:
        return 0.0
    p, q = first[0] / first[1], second[0] / second[1]
    p_low, q_high = _wilson(*first)[0], _wilson(*second)[1]
    a, c = q_high * (2 * q - q_high), p_low * (2 * p - p_low)
    return c / (p * q + math.sqrt((p * q) ** 2 - a * c))


def _wilson(count: int, total: int) -> tuple[float, float]:
    low, high = binomtest(count, total).proportion_ci(CONFIDENCE, method="wilson")
    return float(low), float(high)


def bootstrap(
    statistic: Callable[..., Any], values: Sequence[float], less: Sequence[float] | None = None, *, seed: int
) -> Estimate | None:
    """The percentile bootstrap of a statistic of `values`, less that of an independent sample if given."""
    samples = [np.sort(sample) for sample in (values, less) if sample is not None]
    if not all(map(len, samples)):
        return None

    def contrast(*drawn: Any) -> Any:
        return statistic(drawn[0], axis=-1) - sum(statistic(other, axis=-1) for other in drawn[1:])

    value = float(contrast(*samples))
    if min(map(len, samples)) < FEWEST:
        return {"value": value, "low": None, "high": None}
    random, batch = np.random.default_rng(seed), max(1, _CELLS // max(map(len, samples)))
    draws = [
        contrast(*(random.choice(sample, (min(batch, RESAMPLES - done), len(sample))) for sample in samples))
        for done in range(0, RESAMPLES, batch)
    ]
    low, high = np.quantile(np.concatenate(draws), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return {"value": value, "low": float(low), "high": float(high)}
