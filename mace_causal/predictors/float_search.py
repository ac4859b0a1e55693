"""Exact answers to "where does this floating-point test flip?"."""

from collections.abc import Callable

import numpy as np

from mace_causal.spec.numbers import Bools, Floats, Ints

ROUNDING32 = 2.0**-23
_LARGEST = float(np.finfo(np.float64).max)


def _ranked(ranks: Ints) -> Floats:
    """Floats by their rank among all floats, with 0.0 at rank 0."""
    return np.asarray(np.copysign(np.abs(ranks).view(np.float64), ranks))


def _ranks(x: Floats) -> Ints:
    return np.asarray(np.where(x < 0, -1, 1) * np.abs(x).view(np.int64))


def last_true(holds: Callable[[Floats], Bools], count: int) -> Floats:
    """The largest float at which each of `count` tests holds, for tests that hold up to some point.

    It is -inf for a test that holds at no finite float, and inf for one that holds at all of them.
    """
    low, high = np.full(count, -_LARGEST), np.full(count, _LARGEST)
    with np.errstate(all="ignore"):
        never, always = ~holds(low), holds(high)
    return np.where(never, -np.inf, np.where(always, np.inf, last_true_between(holds, low, high)))


def last_true_between(holds: Callable[[Floats], Bools], first: Floats, last: Floats) -> Floats:
    """The same for tests that hold at the first float, and fail at the last."""
    low, high = _ranks(first), _ranks(last)
    with np.errstate(all="ignore"):
        for _ in range(64 if len(low) else 0):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            held = holds(_ranked(middle))
            low, high = np.where(held, middle, low), np.where(held, high, middle)
    return _ranked(low)


def before(x: Floats) -> Floats:
    return np.asarray(np.nextafter(x, -np.inf))


def float32_cut(thresholds: Floats) -> Floats:
    """The cuts for which `x <= cut` exactly when `float32(x) <= threshold`."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == below, middle, before(middle))
