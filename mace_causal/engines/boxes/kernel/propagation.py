"""What a box demands of the actions: which must be taken, and the least that they cost."""

import math

import numpy as np

from .arrays import LANDING, PAD, VARIABLE, Floats, Program, Record, Records
from .box import allows, category, ends, low_end, low_side, may_act, must_act, narrow, square
from .intervals import backward, forward, narrow_whole
from .jit import compiled, inlined
from .landings import propagate_landing

_ROUNDS = 6


@compiled
def _match_levels(box: Floats, variable: Record) -> bool:
    """Make the range of positions and the register of each category agree."""
    low, high = ends(box, variable.value)
    first, last = math.inf, -math.inf
    for at in range(variable.levels):
        if low_end(box, category(variable.value, at)) > 0:
            low, high = max(low, float(at)), min(high, float(at))
    for at in range(variable.levels):
        if not low <= at <= high:
            if not narrow(box, category(variable.value, at), 0.0, 0.0):
                return False
        elif allows(box, variable, at):
            first, last = min(first, float(at)), float(at)
    if first == last:
        box[low_side(category(variable.value, int(first)))] = 1.0
    return narrow(box, variable.value, first, last)


@compiled
def legal_changes(variable: Record, low: float, high: float) -> tuple[float, float]:
    """The least and the greatest change in a range that keep to the steps and the smallest size."""
    if low > -variable.min_change:
        low = max(low, variable.min_change)
    if high < variable.min_change:
        high = min(high, -variable.min_change)
    unit = variable.unit
    if unit > 0:
        low = max(low, np.ceil((low - 4 * PAD * abs(low)) / unit) * unit * (1 - _step_error(unit, low)))
        high = min(high, np.floor((high + 4 * PAD * abs(high)) / unit) * unit * (1 + _step_error(unit, high)))
    return low, high


@compiled
def _step_error(unit: float, change: float) -> float:
    """The relative rounding error of a multiple of the unit, with the sign of the change."""
    return 0.0 if unit == np.floor(unit) else math.copysign(PAD, change)


@inlined
def add_ranges(low: float, high: float, down: float, up: float) -> tuple[float, float]:
    """The sum of two ranges, rounded outward."""
    return low + down - PAD * (abs(low) + abs(down)), high + up + PAD * (abs(high) + abs(up))


@inlined
def _values_without_action(box: Floats, variable: Record) -> tuple[float, float]:
    """The part of the variable's range that its parents can lead to."""
    low, high = ends(box, variable.value)
    least, most = ends(box, variable.natural)
    start, end = max(low, least), min(high, most)
    start = np.ceil(start) if variable.levels else start
    while variable.levels and start <= end and not allows(box, variable, int(start)):
        start += 1
    return start, end


@inlined
def propagate_variable(program: Program, box: Floats, variable: Record) -> bool:
    """Eq. 7 and 8 on ranges: the value is natural with no action, and a base plus the change with one."""
    if variable.levels and not _match_levels(box, variable):
        return False
    low, high = ends(box, variable.value)
    base_low, base_high = ends(box, variable.natural) if variable.soft else (variable.old, variable.old)

    # The action: it is a must if no natural value is in range, and ruled out if no legal change is.
    start, end = _values_without_action(box, variable)
    if start > end and not narrow(box, variable.acts, 1.0, 1.0):
        return False
    down, up = ends(box, variable.change)
    if may_act(box, variable):
        least, most = add_ranges(low, high, -base_high, -base_low)
        down, up = legal_changes(variable, max(down, least), min(up, most))
        if down <= up and (variable.can_hold or down < 0 or up > 0):
            narrow(box, variable.change, down, up)
        elif not narrow(box, variable.acts, 0.0, 0.0):
            return False
    must, may = must_act(box, variable), may_act(box, variable)

    # Forward, to the value.
    if may:
        least, most = add_ranges(base_low, base_high, down, up)
        start, end = (least, most) if must else (min(start, least), max(end, most))
    if not narrow_whole(program, box, variable.value, start, end):
        return False

    # Backward, to the natural value. A hard action cuts that link.
    if may and variable.soft:
        down, up = (down, up) if must else (min(down, 0.0), max(up, 0.0))
        low, high = add_ranges(low, high, -up, -down)
        if not narrow_whole(program, box, variable.natural, low, high):
            return False
    elif not may and not narrow(box, variable.natural, low, high):
        return False

    if not variable.levels:
        return True
    leaves_old = must and not variable.soft and not variable.can_hold
    if leaves_old and not narrow(box, category(variable.value, int(variable.old)), 0.0, 0.0):
        return False
    return _match_levels(box, variable)


@compiled
def _cdf(quantiles: Floats, cdf: Floats, variable: Record, value: float) -> float:
    low, high = variable.first, variable.last
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if quantiles[middle] <= value else (low, middle)
    return float(cdf[low - 1]) if low > variable.first else 0.0


@inlined
def shift_cost(program: Program, variable: Record, change: float) -> float:
    """The percentile cost of a change, from below."""
    pad = 0.0 if program.whole[variable.value] else 4 * PAD * (abs(variable.old) + abs(change))
    if abs(change) <= pad:
        return 0.0
    reached = _cdf(
        program.quantiles, program.cdf, variable, variable.old + change - math.copysign(pad, change)
    )
    weight = variable.weight_down if change < 0 else variable.weight_up
    return float(weight * abs(reached - _cdf(program.quantiles, program.cdf, variable, variable.old)))


@inlined
def _least_rate(variable: Record, down: float, up: float) -> float:
    """The least size of one unit of a change in this range."""
    if down >= 0 or up <= 0:
        return float(variable.rate_up if down >= 0 else variable.rate_down)
    return float(min(variable.rate_down, variable.rate_up))


@inlined
def _reach(variable: Record, size: float, rate: float) -> float:
    """The longest change that has at most this size."""
    reach = size * (1 + 1e-12) / rate if rate else math.inf
    return reach if not variable.nominal else math.inf if reach >= 1 else 0.0


@compiled
def least_cost(program: Program, box: Floats, paid: Records) -> tuple[float, float, float]:
    """The least cost of a plan in the box, and the l2 and largest of its sizes. Fills in `paid`."""
    total = squares = largest = 0.0
    for index in range(program.owners):
        variable, cost, size = program.variables[index], 0.0, 0.0
        if must_act(box, variable):
            down, up = ends(box, variable.change)
            change = min(max(down, 0.0), up)
            size = max(abs(change), variable.min_change)
            if variable.levels and not variable.soft and not allows(box, variable, int(variable.old)):
                size = max(size, 1.0)
            size = _least_rate(variable, down, up) * (min(size, 1.0) if variable.nominal else size)
            cost = variable.fixed_cost + variable.slope * size
            if variable.weight:
                cost += shift_cost(program, variable, change)
        paid[index].cost, paid[index].size = cost, size
        total, squares, largest = total + cost, squares + size * size, max(largest, size)
    length = math.sqrt(squares)
    return total + program.l2 * length + program.linf * largest, length, largest


@compiled
def _narrow_to_budget(
    program: Program, box: Floats, paid: Records, slack: float, curvature: float, largest: float
) -> bool:
    """Cut each action down to what the rest of the budget pays for."""
    for index in range(program.owners):
        variable = program.variables[index]
        own = slack + (paid[index].cost - variable.fixed_cost) + curvature * square(paid[index].size)
        size = math.inf
        for extra in (0.0, program.linf):
            slope, funds = variable.slope + extra, max(own, 0.0) + extra * largest
            if slope or curvature:
                size = min(
                    size, 2 * funds / (slope + math.sqrt(square(slope) + 4 * curvature * funds) + 1e-300)
                )
        least, most = -_reach(variable, size, variable.rate_down), _reach(variable, size, variable.rate_up)
        down, up = ends(box, variable.change)
        if own >= 0 and down <= most and up >= least:
            narrow(box, variable.change, least, most)
        elif not narrow(box, variable.acts, 0.0, 0.0):
            return False
    return True


@compiled
def propagate(program: Program, box: Floats, paid: Records, cutoff: float) -> tuple[float, float]:
    """Narrow the box to the plans within the cutoff.

    Returns their least cost, infinite if there are none, and the least that the l2 norm charges for each
    unit added to the sum of squared sizes.
    """
    bound, curvature, count = -math.inf, 0.0, len(program.steps)
    for round_ in range(_ROUNDS):
        for turn in range(0 if count > program.owners else count, 2 * count):
            step = program.steps[count - 1 - turn if turn < count else turn - count]
            if step.code == VARIABLE:
                possible = propagate_variable(program, box, program.variables[step.first])
            elif step.code == LANDING:
                variable = program.variables[step.first]
                possible = propagate_landing(program, box, step.first)
                possible = possible and (not variable.levels or _match_levels(box, variable))
            else:
                possible = backward(program, box, step) if turn < count else forward(program, box, step)
            if not possible:
                return math.inf, 0.0
        before = bound
        bound, length, largest = least_cost(program, box, paid)
        if bound > cutoff:
            return math.inf, 0.0
        slack = cutoff * (1 + 1e-12) - bound
        # The square root lies above its chord, up to the greatest length that the budget allows.
        curvature = program.l2 / (2 * length + slack / program.l2 + 1e-100) if program.l2 else 0.0
        if round_ == _ROUNDS - 1 or (round_ and bound - before <= slack / 32):
            break
        if slack < math.inf and not _narrow_to_budget(program, box, paid, slack, curvature, largest):
            return math.inf, 0.0
    return bound, curvature
