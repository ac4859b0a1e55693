"""Ranges carried backward through products, ratios and endless sums, which a budget would otherwise bound."""

import math

from .arrays import INVERSE, PAD, SUM, TIMES, Floats, Program, Record, Records
from .box import ends, may_act, narrow, width
from .cell_arrays import Work
from .intervals import narrow_factor, narrow_whole
from .jit import compiled, inlined
from .propagation import add_ranges, propagate

_ROUNDS = 3


@inlined
def _back_through_inverse(program: Program, box: Floats, work: Work, index: int) -> bool:
    step = program.steps[index]
    divisor = program.args[step.first]
    low, high = ends(box, divisor)
    if low > 0 or high < 0:
        keeps_sign = narrow(box, step.out, 0.0 if low > 0 else -math.inf, math.inf if low > 0 else 0.0)
        return keeps_sign and narrow_factor(program, box, divisor, step.out, 1.0, 1.0)
    for owner in range(program.owners if low == high else 0):
        variable = program.variables[owner]
        if work.divisors[owner, index] and (variable.soft or not may_act(box, variable)):
            return False
    return True


@inlined
def _has_open_term(program: Program, box: Floats, step: Record) -> bool:
    widest = 0.0
    for at in range(step.first, step.last):
        widest = max(widest, width(box, program.args[at]))
    return widest == math.inf


@compiled
def _back_through_open_sum(program: Program, box: Floats, step: Record) -> bool:
    """Cut each term that has no end down to what the sum and the other terms allow."""
    for at in range(step.first, step.last):
        if width(box, program.args[at]) < math.inf:
            continue
        low, high = ends(box, step.out)
        low, high = add_ranges(low, high, -step.constant, -step.constant)
        for other in range(step.first, step.last):
            if other != at:
                start, end = ends(box, program.args[other])
                start, end = _scaled(start, end, -program.weights[other])
                low, high = add_ranges(low, high, start, end)
        low, high = _scaled(low, high, 1 / program.weights[at])
        if not narrow_whole(program, box, program.args[at], low, high):
            return False
    return True


@inlined
def _scaled(low: float, high: float, factor: float) -> tuple[float, float]:
    """A range times a factor that is not 0, rounded outward."""
    low, high = (low * factor, high * factor) if factor > 0 else (high * factor, low * factor)
    return low - 2 * PAD * abs(low), high + 2 * PAD * abs(high)


@compiled
def propagate_with_ratios(program: Program, box: Floats, paid: Records, work: Work) -> bool:
    """Narrow the box to its plans, at any cost. False if it has none."""
    for _ in range(_ROUNDS):
        work.progress[0].effort += len(program.steps)
        if propagate(program, box, paid, math.inf)[0] == math.inf:
            return False
        is_narrower = False
        for index in range(len(program.steps) - 1, -1, -1):
            step = program.steps[index]
            if step.code == SUM and _has_open_term(program, box, step):
                if not _back_through_open_sum(program, box, step):
                    return False
                is_narrower = True
            if step.code not in (TIMES, INVERSE):
                continue
            left, right = program.args[step.first], program.args[step.last - 1]
            before = ends(box, left), ends(box, right), ends(box, step.out)
            low, high = before[2]
            if step.code == INVERSE:
                possible = _back_through_inverse(program, box, work, index)
            else:
                possible = narrow_factor(program, box, left, right, low, high)
                possible = possible and narrow_factor(program, box, right, left, low, high)
            if not possible:
                return False
            is_narrower |= before != (ends(box, left), ends(box, right), ends(box, step.out))
        if not is_narrower:
            break
    return True


@compiled
def divisor_around_0(program: Program, box: Floats) -> int:
    """A register that is divided by, and that may or may not be 0; or -1."""
    for step in program.steps:
        if step.code == INVERSE:
            low, high = ends(box, program.args[step.first])
            if low <= 0 <= high and low < high:
                return int(program.args[step.first])
    return -1
