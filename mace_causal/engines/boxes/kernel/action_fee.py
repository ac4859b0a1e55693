"""`max_actions` in the bound on the score, by Lagrangian relaxation.

Every cell that only an action reaches pays one fee, and the bound gets a fee back for each action that is
left. No plan within `max_actions` loses by that, whatever the fee. The best fee leaves just as many actions
worthwhile as may be taken.
"""

import math

import numpy as np

from .any_point import cell_of
from .arrays import Floats, Program
from .box import ends, may_act, must_act
from .cell_arrays import Grid, Work
from .jit import compiled


@compiled
def charge_actions(program: Program, grid: Grid, work: Work, box: Floats, totals: Floats) -> float:
    """Take the fee off the totals and their peaks. Returns the change in the bound, which is no rise."""
    progress = work.progress[0]
    left = progress.max_actions
    if left >= program.owners:
        return 0.0
    for owner in range(program.owners):
        left -= must_act(box, program.variables[owner])
    for axis in range(len(grid.axes)):
        work.gains[axis] = _gain_by_acting(program, grid, work, box, totals, axis)
    last_taken, first_left_out = _ranked(work.gains, left - 1), _ranked(work.gains, left)
    if first_left_out == math.inf:
        return -math.inf
    progress.fee = first_left_out if last_taken == math.inf else np.floor((last_taken + first_left_out) / 2)
    _add_where_acting(grid, work, totals, -progress.fee)
    change = progress.fee * left
    for axis in range(len(grid.axes)):
        fall = min(work.gains[axis], progress.fee)
        work.peaks[axis], change = work.peaks[axis] - fall, change - fall
    return float(change)


@compiled
def refund_actions(grid: Grid, work: Work, totals: Floats) -> None:
    _add_where_acting(grid, work, totals, work.progress[0].fee)
    work.progress[0].fee = 0.0


@compiled
def _gain_by_acting(
    program: Program, grid: Grid, work: Work, box: Floats, totals: Floats, axis: int
) -> float:
    """How far the peak is above the cells that need no further action, which are noted."""
    work.first_free[axis], work.last_free[axis] = work.lows[axis], work.highs[axis]
    if program.axes[axis] < 0:
        return 0.0
    variable = program.variables[program.axes[axis]]
    if must_act(box, variable) or not may_act(box, variable):
        return 0.0
    low, high = ends(box, variable.natural)
    work.first_free[axis], work.last_free[axis] = cell_of(grid, axis, low), cell_of(grid, axis, high)
    free = -math.inf
    for cell in range(
        max(work.first_free[axis], work.lows[axis]), min(work.last_free[axis], work.highs[axis]) + 1
    ):
        free = max(free, totals[cell])
    return float(work.peaks[axis] - free)


@compiled
def _ranked(gains: Floats, rank: int) -> float:
    """The gain that has `rank` others above it, counting ties either way."""
    if rank < 0:
        return math.inf
    for gain in gains:
        above = level = 0
        for other in gains:
            above, level = above + (other > gain), level + (other == gain)
        if above <= rank < above + level:
            return float(gain)
    return 0.0


@compiled
def _add_where_acting(grid: Grid, work: Work, totals: Floats, amount: float) -> None:
    for axis in range(len(grid.axes) if amount else 0):
        for cell in range(work.lows[axis], work.highs[axis] + 1):
            if not work.first_free[axis] <= cell <= work.last_free[axis]:
                totals[cell] += amount
