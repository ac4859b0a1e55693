"""The box's own point: a cheap plan in it, and where that lands."""

import math

import numpy as np

from .arrays import LANDING, PAD, VARIABLE, Floats, Program, Record, Scratch
from .box import allows, category, copy, ends, may_act, must_act, narrow
from .intervals import forward
from .jit import compiled, inlined, phase
from .landings import demand_action, landing_end
from .propagation import legal_changes


@inlined
def _is_smaller(variable: Record, change: float, best: float) -> bool:
    """Whether a change has less size than the best so far, which may be NaN. In a tie, the shorter wins."""
    size = -change * variable.rate_down if change < 0 else change * variable.rate_up
    least = -best * variable.rate_down if best < 0 else best * variable.rate_up
    return bool(not least <= size or (least == size and abs(change) < abs(best)))


@compiled
def _smallest_change(box: Floats, variable: Record, base: float) -> float:
    """The smallest legal action that takes the variable from its base into the box; NaN if there is none."""
    low, high = ends(box, variable.value)
    down, up = ends(box, variable.change)
    down, up, best = max(down, low - base), min(up, high - base), math.nan
    if variable.levels:
        for at in range(variable.levels):
            first, last = legal_changes(variable, at - base, at - base)
            if (
                down <= first <= last <= up
                and allows(box, variable, at)
                and _is_smaller(variable, first, best)
            ):
                best = first
        return best
    if variable.can_hold and down <= 0 <= up:
        return 0.0
    error = PAD * (abs(base) + max(down, -up, 0.0)) if variable.unit else 0.0
    for sign in (1.0, -1.0):
        start, end = (down, up) if sign > 0 else (-up, -down)
        first, last = legal_changes(variable, max(start - error, 0.0), end + error)
        if not variable.unit and (variable.coupled or not first):
            # The box is a hair wider than what the equations and rules allow.
            first += min(variable.negligible, max(last - first, 0.0) / 2)
        if 0 < first <= last and _is_smaller(variable, sign * first, best):
            best = sign * first
    return best


@compiled
def cheapest_point(program: Program, box: Floats, scratch: Scratch) -> int:
    """Choose a point in the box, parents first, acting no more than each variable needs.

    Returns the first step that no choice could keep inside the box, or -1.
    """
    point, index, violated, mended = scratch.point, 0, -1, -1
    while index < len(program.steps):
        if index == 0:
            copy(program.blank, point)
        step = program.steps[index]
        if step.code == VARIABLE:
            is_inside = _choose_action(program, box, point, program.variables[step.first])
        elif step.code == LANDING:
            is_inside = _choose_landing(program, box, point, step.first)
            variable = program.variables[step.first]
            if not is_inside and index > mended and variable.owner >= 0 and may_act(box, variable):
                # Actions are chosen before their landings are known. Start again, with what this one needs.
                copy(box, scratch.demands)
                box, mended = scratch.demands, index
                if demand_action(program, box, point, step.first):
                    narrow(box, variable.acts, 1.0, 1.0)
                    index, violated = 0, -1
                    continue
        else:
            forward(program, point, step)
            (low, high), (start, end) = ends(box, step.out), ends(point, step.out)
            is_inside = not (start > high or end < low)
        violated = index if violated < 0 and not is_inside else violated
        index += 1
    if not len(program.steps):
        copy(program.blank, point)
    return violated


@phase
def _choose_action(program: Program, box: Floats, point: Floats, variable: Record) -> bool:
    (low, high), (start, end) = ends(box, variable.value), ends(point, variable.natural)
    value = variable.old if start <= variable.old <= end else start / 2 + end / 2
    value = np.ceil(value) if program.whole[variable.value] else value
    acts, change, is_inside = 0.0, 0.0, True
    stays = low <= value <= high and (not variable.levels or allows(box, variable, int(value)))
    if must_act(box, variable) or not stays:
        base = value if variable.soft else variable.old
        change = _smallest_change(box, variable, base) if may_act(box, variable) else math.nan
        if math.isnan(change):
            is_inside, change = False, 0.0
        else:
            acts, value = 1.0, base + change
    place(box, point, variable, value)
    narrow(point, variable.acts, acts, acts)
    narrow(point, variable.change, change, change)
    return is_inside


@phase
def _choose_landing(program: Program, box: Floats, point: Floats, index: int) -> bool:
    variable = program.variables[index]
    acts = must_act(point, variable)
    start, end = (
        -landing_end(program, point, index, acts, -1.0),
        landing_end(program, point, index, acts, 1.0),
    )
    value = variable.old if start <= variable.old <= end else start / 2 + end / 2
    if variable.levels:
        value = np.ceil(start)
    value = place(box, point, variable, np.ceil(value) if program.whole[variable.value] else value)
    return bool(start <= value <= end)


@compiled
def place(box: Floats, point: Floats, variable: Record, value: float) -> float:
    """Give the point this value, or the next that the box allows."""
    low, high = ends(box, variable.value)
    value = min(value, high) if value >= low else low
    while variable.levels and not allows(box, variable, int(value)):
        value += 1
    narrow(point, variable.value, value, value)
    for at in range(variable.levels):
        chosen = 1.0 if at == value else 0.0
        narrow(point, category(variable.value, at), chosen, chosen)
    return value
