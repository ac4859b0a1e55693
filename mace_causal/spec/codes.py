"""Spotting numbers that are likely to be labels, such as -9 for "no record" or 999 for "never"."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mace_causal.spec.numbers import Bools, Floats

_MOST_CODES = 5
_FEWEST_QUANTITIES = 3
_FEWEST_BESIDE_MINUS_ONE = 10
"""With fewer other values, -1 may be the lowest level of a scale."""
_SENTINEL = re.compile(r"9+\d|77+|88+")
"""As in 98, 999 and 9996."""


def likely_codes(data: pd.DataFrame, names: Iterable[str]) -> dict[str, list[int]]:
    """For those of these numeric columns that seem to have codes. A guess, for a person to confirm."""
    candidates = {}
    for name in names:
        numbers = pd.to_numeric(data[name], errors="coerce").to_numpy(float, na_value=np.nan)
        values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
        is_code = _are_small_negatives(values) | _are_far_sentinels(values)
        candidates[name] = dict(zip(values[is_code].tolist(), counts[is_code].tolist(), strict=True))
    # A value that only one cell of the whole table holds is more likely an outlier.
    cells = pd.DataFrame(candidates).sum(axis=1)
    found = {name: [int(code) for code in codes if cells[code] > 1] for name, codes in candidates.items()}
    # A bureau uses one set of negative codes throughout, so an applicant may bring any of them in any column.
    shared = {code for codes in found.values() for code in codes if -9 <= code < -1}
    return {
        name: sorted({*codes, *shared}) if shared.intersection(codes) else codes
        for name, codes in found.items()
        if codes
    }


def _are_small_negatives(values: Floats) -> Bools:
    """A few of -1 to -9, set apart from values that are otherwise never negative."""
    is_small: Bools = (values < 0) & (values >= -9) & (values == np.round(values))
    negatives, others = values[is_small], values[~is_small & ~_are_far_sentinels(values)]
    if not 0 < len(negatives) <= _MOST_CODES or len(others) < _FEWEST_QUANTITIES or others[0] < 0:
        return np.zeros(len(values), bool)
    if negatives[-1] < -1:
        # In -5, 0, 5, 10, the first is one more step.
        return is_small & bool(others[0] - negatives[-1] > np.diff(others).min() or others[0] > 0)
    return is_small & (len(negatives) == 1 and len(others) >= _FEWEST_BESIDE_MINUS_ONE)


def _are_far_sentinels(values: Floats) -> Bools:
    """Numbers such as 999 or -99, further from the other values than those are from one another."""
    is_spelled: Bools = np.array([bool(_SENTINEL.fullmatch(f"{abs(value):.15g}")) for value in values], bool)
    others = values[~is_spelled]
    if len(others) < _FEWEST_QUANTITIES:
        return np.zeros(len(values), bool)
    low, high = others[0], others[-1]
    is_alone_below_0 = (values < 0) & (low >= 0)
    is_far: Bools = is_alone_below_0 | (values > 2 * high - low) | (values < 2 * low - high)
    return is_spelled & is_far
