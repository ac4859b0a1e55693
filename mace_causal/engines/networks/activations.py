"""Two lines that hold an activation between them, over a range of its input."""

from typing import NamedTuple

import numpy as np

from mace_causal.predictors.forms import Activation, activate
from mace_causal.spec.numbers import Floats

_CURVE_ERROR = 1e-14
"""Far more than `tanh` is off by in float64."""


class Lines(NamedTuple):
    """For each neuron of a layer."""

    upper_slope: Floats
    upper_offset: Floats
    lower_slope: Floats
    lower_offset: Floats


def lines_around(activation: Activation, low: Floats, high: Floats) -> Lines:
    return _around_relu(low, high) if activation == "relu" else _around_curve(activation, low, high)


def touching(lines: Lines, x: Floats) -> Lines:
    """The lines around ReLUs, with the lower ones touching at these inputs."""
    return lines._replace(lower_slope=np.where(lines.upper_offset > 0, x > 0, lines.lower_slope))


def slope_at(activation: Activation, x: Floats) -> Floats:
    value = activate(activation, x)
    if activation == "relu":
        return np.asarray(x > 0, dtype=float)
    return 1 - value**2 if activation == "tanh" else value * (1 - value)


def _around_relu(low: Floats, high: Floats) -> Lines:
    """The chord above, and below it whichever half of the ReLU covers more of the range."""
    below, above = np.maximum(-low, 0.0), np.maximum(high, 0.0)
    chord = np.divide(above, above + below, out=np.zeros(len(low)), where=above > 0)
    return Lines(chord, chord * below, np.asarray(above > below, dtype=float), np.zeros(len(low)))


def _around_curve(activation: Activation, low: Floats, high: Floats) -> Lines:
    """Two parallels to the chord. The curve strays furthest at an end, or where it has the chord's slope."""
    steepest, stretch = (1.0, 1.0) if activation == "tanh" else (0.25, 2.0)
    rise = activate(activation, high) - activate(activation, low)
    slope = np.clip(rise / np.maximum(high - low, 1e-300), 0.0, steepest)
    touch = stretch * np.arccosh(np.sqrt(steepest / slope))
    places = np.clip([low, high, touch, -touch], low, high)
    strays = activate(activation, places) - slope * places
    return Lines(slope, strays.max(axis=0) + _CURVE_ERROR, slope, strays.min(axis=0) - _CURVE_ERROR)
