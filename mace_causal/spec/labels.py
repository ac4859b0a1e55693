"""Telling when two categories are one value, spelled as text and as a number, or in two widths of float."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mace_causal.spec.feature import as_label
from mace_causal.spec.variable import Label


def as_float32(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def originals_among(values: Iterable[Any]) -> dict[Label, Any]:
    """Those that are neither text nor numbers, such as the intervals of `pd.cut`, by their labels."""
    return {as_label(v): v for v in values if not isinstance(v, str | int | float | np.generic | None)}


def spelling_key(value: Any) -> Label:
    """What `1`, `"1"` and `"1.0"` share, and `True` with `"true"`, and 0.1 with its nearest float32."""
    label = as_label(value)
    try:
        number = float(label)
    except (ValueError, OverflowError):
        return {"true": 1.0, "false": 0.0}.get(str(label).lower(), label)
    if not math.isfinite(number):
        return label
    return number if number.is_integer() else as_float32(number)


def were_float32(numbers: Iterable[Any]) -> bool:
    """Whether all are float32 values, some with the long tail that shows it, as 0.10000000149011612 does."""
    labels = list(map(as_label, numbers))
    floats = [label for label in labels if isinstance(label, float) and as_float32(label) == label]
    return len(floats) == len(labels) and any(float(f"{number:.12g}") != number for number in floats)
