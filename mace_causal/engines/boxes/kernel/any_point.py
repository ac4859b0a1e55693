"""A promising point in a box: the best cells that fit together, and then actions that lead there."""

import math

import numpy as np

from .arrays import Floats, Program, Record, Scratch
from .box import copy, ends, may_act, must_act
from .cell_arrays import Grid, Work
from .intervals import narrow_whole
from .jit import compiled, inlined
from .points import cheapest_point
from .propagation import legal_changes
from .ratios import propagate_with_ratios

_SHARES = (0.5, 0.01, 0.99)
"""Where in its range an action is tried."""


@compiled
def cell_of(grid: Grid, axis: int, value: float) -> int:
    low, high = grid.axes[axis].first, grid.axes[axis].last
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if value <= grid.tops[middle] else (middle + 1, high)
    return int(low)


@inlined
def above(grid: Grid, axis: int, cell: int) -> float:
    """The least value in a cell."""
    return float(np.nextafter(grid.tops[cell - 1], math.inf)) if cell > grid.axes[axis].first else -math.inf


@compiled
def _try(program: Program, scratch: Scratch, work: Work, register: int, low: float, high: float) -> bool:
    """Narrow the point's box, unless that is seen to leave no plan."""
    start, end = ends(work.narrowed, register)
    if low <= start and end <= high:
        return True
    copy(work.narrowed, work.saved)
    is_left = narrow_whole(program, work.narrowed, register, low, high)
    if is_left and propagate_with_ratios(program, work.narrowed, scratch.box_paid, work):
        return True
    copy(work.saved, work.narrowed)
    return False


@compiled
def choose_cells(
    program: Program, grid: Grid, scratch: Scratch, work: Work, box: Floats, totals: Floats
) -> int:
    """Give each axis the best cell that the earlier ones leave it. Returns an axis that has none, or -1."""
    copy(box, work.narrowed)
    failed = -1
    for axis in range(len(grid.axes)):
        if program.axes[axis] < 0:
            continue
        variable, chosen = program.variables[program.axes[axis]], work.lows[axis]
        low, high = ends(work.narrowed, variable.value)
        first, last = cell_of(grid, axis, low), cell_of(grid, axis, high)
        own, most = cell_of(grid, axis, variable.old), -math.inf
        for cell in range(max(first, work.lows[axis]), min(last, work.highs[axis]) + 1):
            if totals[cell] > most or (totals[cell] == most > -math.inf and cell <= own):
                chosen, most = cell, totals[cell]
        work.chosen[axis] = chosen
        fits = _try(program, scratch, work, variable.value, above(grid, axis, chosen), grid.tops[chosen])
        if not (fits and most > -math.inf) and (failed < 0 or work.lows[failed] == work.highs[failed]):
            failed = axis
    return failed


@inlined
def _change_near(variable: Record, low: float, high: float, share: float) -> tuple[float, float]:
    """A legal change part of the way through a range, with a little room if it is continuous."""
    size = max(abs(variable.old), 1.0)
    if low == -math.inf:
        low = min(high, 0.0) - max(size, abs(high) if high < 0 else 0.0)
    if high == math.inf:
        high = max(low, 0.0) + max(size, low)
    middle = low + share * (high - low)
    start = legal_changes(variable, middle, high)[0]
    start = start if start <= high else legal_changes(variable, low, middle)[1]
    room = 1e-9 * abs(start) if variable.unit else 1e-4 * (high - low)
    return start - room, start + room


@compiled
def choose_actions(program: Program, scratch: Scratch, work: Work) -> int:
    """Fill in `scratch.point` within the chosen cells. Returns the first step that it violates, or -1."""
    box = work.narrowed
    for index in range(program.owners):
        variable = program.variables[index]
        if not may_act(box, variable):
            continue
        if not must_act(box, variable) and _try(program, scratch, work, variable.acts, 0.0, 0.0):
            continue
        if _try(program, scratch, work, variable.acts, 1.0, 1.0) and not variable.levels:
            low, high = ends(box, variable.change)
            for share in _SHARES:
                start, end = _change_near(variable, low, high, share)
                if _try(program, scratch, work, variable.change, start, end):
                    break
    return cheapest_point(program, box, scratch)
