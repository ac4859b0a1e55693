"""Interval arithmetic over the steps of equations and rules, forward and backward. Always rounded outward."""

import math

import numpy as np

from . import arrays
from .arrays import PAD, Floats, Program, Record
from .box import ends, low_end, narrow
from .jit import compiled, inlined

_CURVE_PAD = 1e-12
_LARGEST_EXPONENT = math.log(np.finfo(float).max)
"""Past it, as for the logarithm of 0, compiled code gives an infinity where Python would raise."""
_TINY = 1e-150
"""Nearer to 0 than this, a float may have lost the precision that the padding assumes."""


@inlined
def narrow_whole(program: Program, box: Floats, register: int, low: float, high: float) -> bool:
    if program.whole[register]:
        return narrow(box, register, np.ceil(low), np.floor(high))
    return narrow(box, register, low, high)


@inlined
def _sum(program: Program, box: Floats, step: Record) -> tuple[float, float]:
    low = high = step.constant
    low_size = high_size = abs(step.constant)
    for at in range(step.first, step.last):
        weight = program.weights[at]
        start, end = ends(box, program.args[at])
        least, most = (weight * start, weight * end) if weight > 0 else (weight * end, weight * start)
        low, high = low + least, high + most
        low_size, high_size = low_size + abs(least), high_size + abs(most)
    pad = PAD * (step.last - step.first + 2)
    return low - pad * low_size, high + pad * high_size


@compiled
def _curve(step: Record, x: float) -> float:
    """A rising function, carried on level where it has no value."""
    if step.code == arrays.EXP:
        return math.inf if x > _LARGEST_EXPONENT else math.exp(x)
    if step.code == arrays.LOG:
        return -math.inf if x <= 0 else math.log(x)
    return math.tanh(x) if step.code == arrays.TANH else float(max(x, 0.0) ** step.constant)


@inlined
def _image(program: Program, box: Floats, step: Record) -> tuple[float, float]:
    code = step.code
    if code == arrays.SUM:
        low, high = _sum(program, box, step)
        parts = step.denominator
        if parts > 0:
            return np.ceil(low * parts) / parts, np.floor(high * parts) / parts
        return low, high
    if code in (arrays.MIN, arrays.LOOKUP):
        low, high = math.inf, math.inf if code == arrays.MIN else -math.inf
        for at in range(step.first, step.last):
            start, end = ends(box, program.args[at])
            if code == arrays.MIN:
                low, high = min(low, start), min(high, end)
            elif end > 0:
                low, high = min(low, program.weights[at]), max(high, program.weights[at])
        return low, high
    low, high = ends(box, program.args[step.first])
    if code == arrays.AT_LEAST_0:
        return 1.0 if low >= 0 else 0.0, 1.0 if high >= 0 else 0.0
    if code == arrays.FLOOR:
        return np.floor(low), np.floor(high)
    if code == arrays.IF:
        then, otherwise = ends(box, program.args[step.first + 1]), ends(box, program.args[step.first + 2])
        if low > 0 or high < 1:
            return then if low > 0 else otherwise
        return min(then[0], otherwise[0]), max(then[1], otherwise[1])
    if code == arrays.TIMES:
        start, end = ends(box, program.args[step.first + 1])
        corners = low * start, low * end, high * start, high * end
        low, high = math.inf, -math.inf
        for corner in corners:
            product = 0.0 if math.isnan(corner) else corner
            low, high = min(low, product), max(high, product)
        low, high = low - PAD * abs(low), high + PAD * abs(high)
        return (np.ceil(low), np.floor(high)) if program.whole[step.out] else (low, high)
    if code == arrays.INVERSE:
        low, high = (-math.inf, math.inf) if low <= 0 <= high else (1 / high, 1 / low)
    else:
        low, high = _curve(step, low - PAD * abs(low)), _curve(step, high + PAD * abs(high))
        low, high = min(low, 1e300), max(high, -1e300)
    return low - _CURVE_PAD * abs(low) - 1e-300, high + _CURVE_PAD * abs(high) + 1e-300


@compiled
def forward(program: Program, box: Floats, step: Record) -> bool:
    """Cut a step's result down to what its arguments allow."""
    low, high = _image(program, box, step)
    return narrow(box, step.out, low, high)


@inlined
def _least_factor(low: float, start: float, end: float) -> float:
    """The least x whose product with something from `start` to `end`, both at least 0, reaches `low`."""
    if low > _TINY and end > _TINY:
        return low / end * (1 - 4 * PAD) - _TINY
    if start > _TINY:
        return min(low, 0.0) / start * (1 + 4 * PAD) - _TINY
    return -math.inf


@compiled
def narrow_factor(program: Program, box: Floats, factor: int, other: int, low: float, high: float) -> bool:
    """Cut a factor down to what the other factor and the range of their product allow."""
    start, end = ends(box, other)
    if start < 0 < end:
        return True
    if start < 0:
        start, end, low, high = -end, -start, -high, -low
    least, most = _least_factor(low, start, end), -_least_factor(-high, start, end)
    return narrow_whole(program, box, factor, least, most)


@compiled
def backward(program: Program, box: Floats, step: Record) -> bool:
    """Cut a step's arguments down to what its result allows."""
    code, first = step.code, program.args[step.first]
    low, high = ends(box, step.out)
    if code == arrays.SUM:
        return _back_through_sum(program, box, step)
    if code == arrays.AT_LEAST_0:
        return narrow(box, first, 0.0 if low > 0 else -math.inf, -step.constant if high < 1 else math.inf)
    if code == arrays.FLOOR:
        return narrow(box, first, low, high + 1)
    if code == arrays.TIMES:
        second = program.args[step.first + 1]
        is_possible = narrow_factor(program, box, first, second, low, high)
        return is_possible and narrow_factor(program, box, second, first, low, high)
    if code == arrays.INVERSE:
        start, end = ends(box, first)
        return start <= 0 <= end or narrow_factor(program, box, first, step.out, 1.0, 1.0)
    if code == arrays.IF:
        for side in range(2):
            branch = program.args[step.first + 1 + side]
            start, end = ends(box, branch)
            if (start > high or end < low) and not narrow(box, first, float(side), float(side)):
                return False
        start, end = ends(box, first)
        return start < end or narrow(box, program.args[step.first + (1 if start > 0 else 2)], low, high)
    if code == arrays.LOOKUP:
        for at in range(step.first, step.last):
            if not low <= program.weights[at] <= high and not narrow(box, program.args[at], 0.0, 0.0):
                return False
    if code == arrays.MIN:
        able, last = 0, first
        for at in range(step.first, step.last):
            if not narrow(box, program.args[at], low, math.inf):
                return False
            if low_end(box, program.args[at]) <= high:
                able, last = able + 1, program.args[at]
        return able > 1 or narrow(box, last, low, high)
    return True


@inlined
def _back_through_sum(program: Program, box: Floats, step: Record) -> bool:
    low, high = ends(box, step.out)
    least, most = _sum(program, box, step)
    # How far the sum may rise above its least value, and fall below its greatest.
    rise = high - least + PAD * (abs(high) + abs(least))
    fall = most - low + PAD * (abs(low) + abs(most))
    for at in range(step.first, step.last):
        weight = program.weights[at]
        start, end = ends(box, program.args[at])
        up, down = (rise / weight, fall / weight) if weight > 0 else (-fall / weight, -rise / weight)
        start, end = end - down - PAD * (abs(end) + abs(down)), start + up + PAD * (abs(start) + abs(up))
        if not narrow_whole(program, box, program.args[at], start, end):
            return False
    return True
