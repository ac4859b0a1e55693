"""Where a variable lands: as near to an aim as its slip and its action's overshoot allow.

Under a fixed aim, the landing never falls as the action or the natural value rises. So the ends of a range
of landings come from the ends of those. Each function is written for the high end. With a `sign` of -1 it
takes and gives negated numbers, and so serves the low end.
"""

import math

import numpy as np

from .arrays import PAD, Floats, Program, Record
from .box import ends, high_end, low_end, may_act, must_act, narrow
from .intervals import narrow_whole
from .jit import accessor, compiled, inlined

_EXACT_PRODUCTS = 2.0**50
_TINY = 5e-324


@accessor
def aim_of(aims: Floats, index: int, sign: float) -> float:
    """The aim that takes a variable furthest in this direction."""
    return high_end(aims, index) if sign > 0 else -low_end(aims, index)


@accessor
def _is_exact(variable: Record, size: float) -> bool:
    """Whether stretching a whole number of this size leaves nothing to round."""
    stretch = variable["stretch"]
    fits = stretch == math.inf or (stretch == np.floor(stretch) and size * stretch < _EXACT_PRODUCTS)
    return bool(variable["is_round"] and fits)


@inlined
def _overshoot(variable: Record, size: float, pad: float) -> float:
    """How much further a change of this size may go. It is rounded in the direction of `pad`."""
    if size <= 0:
        return 0.0
    stretched = min(size * variable.stretch / variable.stretch_parts, variable.max_change)
    stretched *= 1.0 if _is_exact(variable, size) else 1 + pad
    return float(max((np.floor(stretched) if variable["is_round"] else stretched) - size, 0.0))


@compiled
def _furthest(variable: Record, value: float, change: float, aim: float, sign: float) -> float:
    """The landing of a value, which an action with this change has led to. It is rounded up."""
    if math.isnan(aim) or math.isinf(value):
        return value
    top, bottom = (variable.highest, variable.lowest) if sign > 0 else (-variable.lowest, -variable.highest)
    pad = 0.0 if variable["is_round"] else 4 * PAD * (abs(value) + abs(variable.old) + variable.radius)
    least = most = value
    if change > 0 and variable.stretch > variable.stretch_parts:
        most = max(value, min(value + _overshoot(variable, change + pad, 4 * PAD) + pad, top))
    elif change < 0:
        least = min(value, max(value - _overshoot(variable, -change - pad, -4 * PAD) + pad, bottom))
    if variable.radius:
        pad += 0.0 if variable["is_round"] else 4 * PAD * max(abs(least), abs(most))
        least, most = least - variable.radius + pad, most + variable.radius + pad
    return float(min(max(aim, least), most))


@accessor
def least_change(
    variable: Record, start: float, edge: float, aim: float, sign: float, rounding: float
) -> float:
    """The least change from `start` whose landing reaches `edge`. A `rounding` of 1 is up, and -1 down."""
    radius = 0.0 if math.isnan(aim) else variable["radius"]
    pad = 0.0 if variable["is_round"] else rounding * 4 * PAD * (abs(edge) + abs(start) + radius)
    top, bottom = variable["highest"], variable["lowest"]
    top, bottom = (top, bottom) if sign > 0 else (-bottom, -top)
    # Short of the aim, the landing is the highest that there is. Past it, it is the lowest.
    is_helped = edge <= aim
    needed = np.ceil(edge) if variable["is_round"] else edge
    needed += 0.0 if not radius else pad - radius if is_helped else pad + radius
    gap = needed - start + pad
    if is_helped:
        overshoots = 0 < gap <= variable["max_change"] and needed <= top
    else:
        overshoots = 0 < -gap < variable["max_change"] and needed > bottom and edge > aim
    if not overshoots:
        return gap
    # A whole overshoot is rounded toward 0, so going down it may be just short of one more.
    size = gap if is_helped else 1 - gap if variable["is_round"] else -gap
    shrunk = size * variable["stretch_parts"] / variable["stretch"]
    if not _is_exact(variable, size * variable["stretch_parts"]):
        shrunk *= 1 + 4 * PAD * (rounding if is_helped else -rounding)
    if not variable["is_round"]:
        return float(max(shrunk, _TINY) if is_helped else -shrunk)
    return float(max(np.ceil(shrunk), 1.0) if is_helped else min(1 - np.ceil(shrunk), 0.0))


@accessor
def moved_edge(variable: Record, edge: float, aim: float) -> float:
    """The least intended value whose landing is at least `edge`, for a variable that nothing else moves.

    It is rounded toward the edge. So the landings are a hair tamer than they could be, and all can happen.
    """
    if math.isnan(aim) or math.isinf(edge):
        return edge
    old, rounding = variable["old"], 1.0 if edge <= aim else -1.0
    moved = old + least_change(variable, old, edge, aim, 1.0, rounding)
    if not variable["is_round"]:
        moved = np.nextafter(moved + rounding * 4 * PAD * (abs(moved) + abs(old)), rounding * math.inf)
    return float(min(moved, edge) if edge <= aim else max(moved, edge))


@inlined
def _end(box: Floats, variable: Record, register: int, sign: float) -> float:
    """The end of one of a variable's registers."""
    end = high_end(box, register) if sign > 0 else -low_end(box, register)
    return float(np.floor(end) if variable["is_round"] else end)


@inlined
def _natural_end(program: Program, box: Floats, variable: Record, sign: float) -> float:
    """While every parent is exactly as it was, so is the variable, whatever its equation rounds."""
    for at in range(variable.first_parent, variable.last_parent):
        low, high = ends(box, program.args[at])
        if not low == high == program.weights[at]:
            return _end(box, variable, variable.natural, sign)
    return float(sign * variable.old)


@compiled
def landing_end(program: Program, box: Floats, index: int, acts: bool, sign: float) -> float:
    """The furthest landing in a box, with or without the variable's own action."""
    variable, aim = program.variables[index], aim_of(program.aims, index, sign)
    value, change = _natural_end(program, box, variable, sign), 0.0
    if acts:
        change = _end(box, variable, variable.change, sign)
        start = value if variable.soft else sign * variable.old
        value = start + change + (0.0 if variable["is_round"] else PAD * (abs(start) + abs(change)))
        if not variable.soft:
            # The value that is set has been through no rounding, so it decides which way the action goes.
            value = min(value, _end(box, variable, variable.intended, sign))
            change = value - start
    end = _furthest(variable, value, change, aim, sign)
    if variable.keeps_to_levels:
        first, last = (0.0, variable.levels - 1.0) if sign > 0 else (1.0 - variable.levels, 0.0)
        end = min(max(end, first), last)
    return end


@compiled
def demand_action(program: Program, box: Floats, start: Floats, index: int) -> bool:
    """Cut an action down to the changes that can land in the box. `start` has the natural values."""
    variable = program.variables[index]
    low, high = ends(box, variable.value)
    down, up = ends(box, variable.change)
    for sign in (1.0, -1.0):
        edge, aim = low if sign > 0 else -high, aim_of(program.aims, index, sign)
        origin = _natural_end(program, start, variable, sign) if variable.soft else sign * variable.old
        if _binds(variable, edge, sign) and origin < math.inf:
            change = least_change(variable, origin, edge, aim, sign, -1.0)
            down, up = (max(down, change), up) if sign > 0 else (down, min(up, -change))
    return down <= up and narrow(box, variable.change, down, up)


@inlined
def _binds(variable: Record, edge: float, sign: float) -> bool:
    """Whether an edge says anything of the value before it is kept to its levels."""
    return edge > ((0.0 if sign > 0 else 1.0 - variable.levels) if variable.keeps_to_levels else -math.inf)


@compiled
def propagate_landing(program: Program, box: Floats, index: int) -> bool:
    """Forward from the action and the natural value to the landing, and back."""
    variable = program.variables[index]
    (low, high), least, most = ends(box, variable.value), math.inf, -math.inf
    for acts in (False, True):
        if may_act(box, variable) if acts else not must_act(box, variable):
            start, end = (
                -landing_end(program, box, index, acts, -1.0),
                landing_end(program, box, index, acts, 1.0),
            )
            is_given = variable.owner < 0
            if (
                start <= high
                and low <= end
                and (not acts or is_given or demand_action(program, box, box, index))
            ):
                least, most = min(least, start), max(most, end)
            elif not narrow(box, variable.acts, 0.0 if acts else 1.0, 0.0 if acts else 1.0):
                return False
    if not narrow_whole(program, box, variable.value, least, most):
        return False
    if may_act(box, variable) and not variable.soft:
        return variable.owner < 0 or not must_act(box, variable) or _demand_value(program, box, index)
    floor = _least_natural(program, box, index, low, 1.0) if low > least else -math.inf
    ceiling = -_least_natural(program, box, index, -high, -1.0) if high < most else math.inf
    return narrow(box, variable.natural, floor, ceiling)


@inlined
def _demand_value(program: Program, box: Floats, index: int) -> bool:
    """An action must itself reach each edge to which no slip carries it.

    Going by the change would round, and leave a sliver of plans that seem to land on both sides of a cut.
    """
    variable = program.variables[index]
    least, most = ends(box, variable.value)
    if least <= aim_of(program.aims, index, 1.0) and (variable.radius or least > variable.old):
        least = -math.inf
    if -most <= aim_of(program.aims, index, -1.0) and (variable.radius or most < variable.old):
        most = math.inf
    return bool(variable.keeps_to_levels) or narrow(box, variable.intended, least, most)


@compiled
def _least_natural(program: Program, box: Floats, index: int, edge: float, sign: float) -> float:
    """No lower natural value lands at the edge or above it."""
    variable, aim, change = program.variables[index], aim_of(program.aims, index, sign), 0.0
    if may_act(box, variable):
        change = _end(box, variable, variable.change, sign)
        change = change if must_act(box, variable) else max(change, 0.0)
    if edge <= aim:
        change += _overshoot(variable, change, 4 * PAD) + variable.radius
    elif edge > aim:
        change -= variable.radius
    pad = 0.0 if variable["is_round"] else 4 * PAD * (abs(edge) + abs(change) + 2 * variable.radius)
    return float(edge - change - pad)
