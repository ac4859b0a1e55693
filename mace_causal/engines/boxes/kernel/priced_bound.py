"""A bound on the ramps' score that puts a price on the budget, where the knapsack cuts it into parts.

The knapsack gives every feature its first part for nothing, which never lets it close in on the best mix of
smooth gains. With a price, each feature chooses alone: the cell of its range whose gain most exceeds what it
costs. Cells that fall too far short of that are cut from the box, so the next round's cells are finer.

A feature that only follows its parents has no cost. Its ramps lie under a line, whose slope is handed back
through the equations to the features that pay.
"""

import math

import numpy as np

from . import arrays
from .arrays import CELLS, EMPTY, KEPT, NARROWED, Extended, Floats, Forest, Program, Record, Scratch
from .box import category, ends, high_side, is_sliver, low_end, low_side, may_act, narrow, square, width
from .jit import compiled, inlined, phase
from .leaves import extra_cost
from .profiles import highest_between
from .ramps import edge_between, height

_ROUNDING = 1e-13
_HALVINGS = 20
_PRICES = 1e7
"""The price is sought from this much below the scale of the scores to this much above."""


@compiled
def priced_bound(
    program: Program,
    forest: Forest,
    box: Floats,
    scratch: Scratch,
    extended: Extended,
    shortfall: float,
    slack: float,
    output: int,
    has_profiles: bool,
) -> tuple[int, int, float]:
    """What becomes of the box and, if it is KEPT, a side and edge to split at, or -1 to leave that to others.

    Each output counts by its `extended.weights`. Without profiles, the trees are granted all they can gain.
    """
    of_trees = 0.0
    if has_profiles:
        of_trees = _gain_of_categories(program, extended)
    else:
        extended.profiles.counts[:] = 0
        for at in range(len(extended.weights)):
            of_trees += extended.weights[at] * scratch.tree_room[at]
    listed, constant = _tabulate(program, forest, box, scratch, extended)
    needed = shortfall - of_trees * (1 + _ROUNDING) - constant - 1
    if not abs(needed) < 1e100:
        return KEPT, -1, 0.0

    # The highest price at which the features still choose enough. They then choose about the cheapest plan.
    price, too_high = forest.scale[output] / _PRICES, forest.scale[output] * _PRICES
    for _ in range(_HALVINGS if slack < math.inf else 0):
        middle = math.sqrt(price * too_high)
        price, too_high = (
            (middle, too_high) if _choose(extended, listed, middle)[0] >= needed else (price, middle)
        )
    price = price if slack < math.inf else 0.0
    gain, cost = _choose(extended, listed, price)
    spare = gain - needed + (price * (slack - cost + 1e-12 * slack) if price else 0.0)
    if spare < 0:
        return EMPTY, -1, 0.0
    if _keep_good_cells(program, box, extended, listed, price, spare):
        return NARROWED, -1, 0.0
    # A split for a sliver of what the point lacks would only peel a sliver off the box.
    lack = forest.needed[output] - scratch.sums[arrays.AT_POINT, output]
    least = max(of_trees, lack / (4 * listed + 1))
    side, edge = _most_hopeful(program, box, extended, listed, least, len(forest.ramps) > 0)
    return KEPT, side, edge


@phase
def _gain_of_categories(program: Program, extended: Extended) -> float:
    """Ranges cannot tell which categories are left, so that gain is granted."""
    gain = 0.0
    for index in range(len(program.variables)):
        variable = program.variables[index]
        for side in range(
            low_side(category(variable.value, 0)), low_side(category(variable.value, variable.levels))
        ):
            gain += highest_between(extended.profiles, side, -math.inf, math.inf)
    return gain


@phase
def _tabulate(
    program: Program, forest: Forest, box: Floats, scratch: Scratch, extended: Extended
) -> tuple[int, float]:
    """Fill in `choices`. Returns how many are listed, and the most that the score gains apart from them."""
    slopes, constant, listed = extended.slopes, 0.0, int(np.int64(0))
    slopes[:] = 0.0
    for at in range(len(program.steps) - 1, -1, -1):
        step = program.steps[at]
        if step.code not in (arrays.VARIABLE, arrays.LANDING):
            constant += _hand_back(program, box, slopes, step)
        elif _follows(program, box, step.first):
            variable = program.variables[step.first]
            chord = _chord(program, forest, box, scratch, extended, step.first)
            slopes[variable.natural] += slopes[variable.value] + chord
            slopes[variable.value] = -chord
    for index in range(len(program.variables)):
        if not program.variables[index].moves_cuts:  # Trees test its owner's value, which is listed already.
            listed += _list_cells(program, forest, box, scratch, extended, index, listed)
    for register in range(len(slopes)):
        if slopes[register]:
            low, high = ends(box, register)
            most = max(slopes[register] * low, slopes[register] * high)
            constant += most + _ROUNDING * abs(most)
    return listed, constant


@inlined
def _follows(program: Program, box: Floats, index: int) -> bool:
    """Whether a variable, or its landing, is its natural value all over the box."""
    variable = program.variables[index]
    strays = may_act(box, variable) or variable.radius or variable.keeps_to_levels
    return bool(variable.driven and not strays and 0 < width(box, variable.value) < 1e100)


@compiled
def _hand_back(program: Program, box: Floats, slopes: Floats, step: Record) -> float:
    """Move the slope on a step's result to its arguments, if it is nearly linear. Returns what is left."""
    slope, size = slopes[step.out], 0.0
    for at in range(step.first, step.last if slope else 0):
        low, high = ends(box, program.args[at])
        size += max(-low, high) * (abs(program.weights[at]) if step.code == arrays.SUM else 1.0)
    if not (slope and size < 1e100):
        return 0.0
    x, y = program.args[step.first], program.args[step.last - 1]
    (low, high), rest = ends(box, x), 0.0
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    if step.code == arrays.SUM:
        for at in range(step.first, step.last):
            slopes[program.args[at]] += slope * program.weights[at]
        rest, size = slope * step.constant, size + abs(step.constant)
    elif step.code == arrays.FLOOR:
        slopes[x] += slope
        rest = max(-slope, 0.0)
    elif step.code == arrays.TIMES:
        other = low_end(box, y) + width(box, y) / 2
        slopes[x] += slope * other
        slopes[y] += slope * middle
        rest, size = (
            abs(slope) * radius * width(box, y) / 2 - slope * middle * other,
            max(-low, high) * (abs(other) + width(box, y)),
        )
    elif step.code == arrays.INVERSE and radius < abs(middle) / 2 and abs(middle) > 1e-50:
        slopes[x] -= slope / square(middle)
        rest = 2 * slope / middle + 2 * abs(slope) * square(radius) / (abs(middle) * square(middle))
        size = 4 / abs(middle)
    else:
        return 0.0
    slopes[step.out] = 0.0
    return float(rest + _ROUNDING * abs(slope) * size)


@compiled
def _gain(
    program: Program,
    forest: Forest,
    scratch: Scratch,
    extended: Extended,
    index: int,
    low: float,
    high: float,
) -> float:
    """The most that a variable's ramps and profiles gain within a range. NaN if it has none."""
    gain, profiles, register = math.nan, extended.profiles, program.variables[index].value
    if profiles.counts[low_side(register)] or profiles.counts[high_side(register)]:
        gain = highest_between(profiles, low_side(register), low, high)
        gain += highest_between(profiles, high_side(register), -high, -low)
    for at in range(len(forest.ramps)):
        ramp = forest.ramps[at]
        if program.axes[ramp.axis] == index:
            top, here = height(forest, ramp, high if ramp.rises else low), scratch.ramps_at_point[at]
            own = extended.weights[ramp.output] * (top + 1 - here + _ROUNDING * (abs(top) + abs(here)))
            gain = own if math.isnan(gain) else gain + own
    return gain


@inlined
def _chord(
    program: Program, forest: Forest, box: Floats, scratch: Scratch, extended: Extended, index: int
) -> float:
    low, high = ends(box, program.variables[index].value)
    rise = _gain(program, forest, scratch, extended, index, high, high)
    rise -= _gain(program, forest, scratch, extended, index, low, low)
    return 0.0 if math.isnan(rise) or is_sliver(low, high) else rise / (high - low)


@compiled
def _list_cells(
    program: Program,
    forest: Forest,
    box: Floats,
    scratch: Scratch,
    extended: Extended,
    index: int,
    listed: int,
) -> int:
    """List a variable that matters to the score, with the point's own value as its first cell. 1 if so."""
    register = program.variables[index].value
    (low, high), own, slope = ends(box, register), low_end(scratch.point, register), extended.slopes[register]
    start, whole = min(max(own, low), high), program.whole[register]
    has_gains = not math.isnan(_gain(program, forest, scratch, extended, index, start, start))
    if not (has_gains or slope):
        return 0
    choice, cells, count = extended.choices[listed], extended.cells[listed], 0
    for sign in (0.0, 1.0, -1.0):
        end, reached = max(sign * low, sign * high), sign * start
        for part in range(1, CELLS + 1 if sign else 2):
            near = max(np.nextafter(reached, math.inf), reached + 1 if whole else reached)
            far = sign * start + (end - sign * start) * part / CELLS if part < CELLS else end
            far = min(np.floor(far) if whole else far, end)
            if sign and not near <= far:
                continue
            cell, count, reached = cells[count], count + 1, far
            cell.low, cell.high = (near, far) if sign > 0 else (-far, -near) if sign else (start, start)
            line = max(slope * cell.low, slope * cell.high) if slope else 0.0
            cell.gain, cell.cost = line + _ROUNDING * abs(line), _cost(program, scratch, register, own, cell)
            if has_gains:
                cell.gain += _gain(program, forest, scratch, extended, index, cell.low, cell.high)
    choice.variable, choice.count, extended.slopes[register] = index, count, 0.0
    scratch.status[0].effort += count
    return 1


@inlined
def _cost(program: Program, scratch: Scratch, register: int, own: float, cell: Record) -> float:
    if cell.low <= own <= cell.high:
        return 0.0
    side, edge = (low_side(register), cell.low) if cell.low > own else (high_side(register), -cell.high)
    return extra_cost(program, scratch.move_costs[side], side, edge)


@compiled
def _choose(extended: Extended, listed: int, price: float) -> tuple[float, float]:
    """Let each variable choose its best cell at this price. Returns their gains and their costs, added up."""
    gain = cost = 0.0
    for at in range(listed):
        cells, chosen, best = extended.cells[at], 0, -math.inf
        for cell in range(extended.choices[at].count):
            if cells[cell].gain - price * cells[cell].cost > best:
                chosen, best = cell, cells[cell].gain - price * cells[cell].cost
        extended.choices[at].cell = chosen
        gain, cost = gain + cells[chosen].gain, cost + cells[chosen].cost
    return gain, cost


@phase
def _keep_good_cells(
    program: Program, box: Floats, extended: Extended, listed: int, price: float, spare: float
) -> bool:
    """Cut off the cells that lose more than there is to spare. True if some range shrinks by much."""
    has_shrunk = False
    for at in range(listed):
        choice, cells = extended.choices[at], extended.cells[at]
        variable, low, high = program.variables[choice.variable], math.inf, -math.inf
        gain, paid = cells[choice.cell].gain, price * cells[choice.cell].cost
        # A vast gain is part of `spare` too, and takes the other variables' gains with it as it cancels.
        least = gain - paid - spare - _ROUNDING * (abs(gain) + paid + spare)
        for cell in range(choice.count):
            if not cells[cell].gain - price * cells[cell].cost < least:
                low, high = min(low, cells[cell].low), max(high, cells[cell].high)
        before = width(box, variable.value)
        narrow(box, variable.value, low, high)
        has_shrunk |= high - low < before / 2 and before > 4 * variable.negligible and before < math.inf
    return has_shrunk


@phase
def _most_hopeful(
    program: Program, box: Floats, extended: Extended, listed: int, least: float, has_ramps: bool
) -> tuple[int, float]:
    """A split toward the chosen cell that gains most over the point, if that is more than `least`.

    Trees alone are better split at their own cuts, so for them it only settles whether an action is taken.
    """
    side, edge = -1, 0.0
    for at in range(listed):
        choice = extended.choices[at]
        variable, own, cell = (
            program.variables[choice.variable],
            extended.cells[at][0],
            extended.cells[at][choice.cell],
        )
        if choice.cell and cell.gain - own.gain > least:
            least = cell.gain - own.gain
            if variable.driven and variable.owner >= 0 and width(box, variable.acts) > 0:
                side, edge = high_side(variable.acts), 0.0
            elif not has_ramps:
                side = -1
            elif cell.low > own.low:
                side = low_side(variable.value)
                edge = edge_between(program, side, own.low, cell.high)
            else:
                side = high_side(variable.value)
                edge = edge_between(program, side, -own.low, -cell.low)
    return side, edge
