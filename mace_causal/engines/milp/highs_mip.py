"""HiGHS's own branch and cut, for programs too large to branch on from Python.

Its bounds cannot be checked, so it gets a program that is wider than ours by more than its tolerances.
"""

import math
import threading
from contextlib import suppress
from typing import Any

import highspy
import numpy as np

from mace_causal.engines.milp.highs_lp import RUNNING, load, run
from mace_causal.engines.milp.matrix import MixedIntegerProgram
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.spec.numbers import Bools, Floats

_TOLERANCE = 1e-7
_WIDENING = 4 * _TOLERANCE
_SMALLEST_ENTRY = 1e-8
_WIDEST_INTEGER = 2**14
_COST_SCALE = 2.0**10
"""Makes the tolerance on reduced costs small beside the cost."""

_OPTIONS = {
    "mip_feasibility_tolerance": _TOLERANCE,
    "primal_feasibility_tolerance": _TOLERANCE / 10,
    "dual_feasibility_tolerance": _TOLERANCE / 10,
    "mip_rel_gap": 0.0,
    "mip_detect_symmetry": False,
    "mip_allow_restart": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
_STATUS = highspy.HighsModelStatus
_CALLBACK = highspy.cb.HighsCallbackType


def integral_columns(program: MixedIntegerProgram) -> Bools:
    """The integers with few enough values for HiGHS to tell apart. It takes the others as real."""
    return program.whole & (program.scale <= _WIDEST_INTEGER)


def branch_and_cut(
    program: MixedIntegerProgram, cutoff: float, gap: float, deadline: Deadline
) -> tuple[float, Floats | None]:
    """A bound on the cost, and the best point below the cutoff that was found in time."""
    integral = integral_columns(program)
    stretch = np.where(integral, program.scale, 1.0)
    entries, sides = _widened(program, stretch, integral)
    unit = program.cost_unit / _COST_SCALE
    limits = {"mip_abs_gap": gap / unit, "objective_bound": (cutoff - program.cost_base) / unit}
    highs = load(
        program,
        _OPTIONS | limits | {"time_limit": max(deadline.remaining, 0.0)},
        cost=program.cost * _COST_SCALE / stretch,
        box=(program.low * stretch, program.high * stretch),
        sides=sides,
        entries=entries,
        integral=integral,
    )

    def unstretched(point: Floats) -> Floats:
        return np.where(integral, np.rint(point), point) / stretch

    incumbents: list[Floats] = []
    if not _run_interruptibly(highs, deadline, incumbents):
        return -math.inf, unstretched(incumbents[-1]) if incumbents else None
    status, info = highs.getModelStatus(), highs.getInfo()
    if status == _STATUS.kInfeasible:
        bound = limits["objective_bound"]
    elif status in (_STATUS.kOptimal, _STATUS.kTimeLimit, _STATUS.kInterrupt) and info.valid:
        bound = min(info.mip_dual_bound, limits["objective_bound"])
        if status == _STATUS.kOptimal:
            # What was pruned for being within the gap may be missing from the reported bound.
            bound = min(bound, info.objective_function_value - limits["mip_abs_gap"])
    else:
        return -math.inf, None
    solution = highs.getSolution()
    point = np.array(solution.col_value) if solution.value_valid and status != _STATUS.kInfeasible else None
    allowance = _TOLERANCE * (_COST_SCALE + stretch.sum() / 10)
    return (
        program.true_cost((bound - allowance) / _COST_SCALE),
        None if point is None else unstretched(point),
    )


def _widened(
    program: MixedIntegerProgram, stretch: Floats, integral: Bools
) -> tuple[Floats, tuple[Floats, Floats]]:
    """The entries without the tiny ones, and row sides that leave room for those and for the tolerances."""
    rows, count = program.rows, len(program.floor)
    entries = program.entries / stretch[program.columns]
    tiny = np.abs(entries) < _SMALLEST_ENTRY
    room = np.bincount(rows, np.abs(program.entries) * tiny, count) + program.rounding_error + _WIDENING
    # A row that counts integers is met or missed by a whole step, and room would only hide that from HiGHS.
    uneven = np.bincount(rows, ~integral[program.columns] | (entries * 64 % 1 != 0), count)
    room[(uneven == 0) & (program.floor * 64 % 1 == 0) & (program.rounding_error < _TOLERANCE)] = 0.0
    sides = program.floor - room, np.where(program.equal, program.floor + room, np.inf)
    return np.where(tiny, 0.0, entries), sides


def _run_interruptibly(highs: Any, deadline: Deadline, incumbents: list[Floats]) -> bool:
    """Whether HiGHS has stopped. It hears no interrupt within a round of cuts, and then is not waited for."""
    stopping, stopped = threading.Event(), threading.Event()

    def poll(kind: Any, message: Any, progress: Any, orders: Any, data: Any) -> None:
        if int(kind) == int(_CALLBACK.kCallbackMipImprovingSolution):
            incumbents.append(np.array(progress.mip_solution))
        else:
            orders.user_interrupt = stopping.is_set()

    def solve() -> None:
        with RUNNING:
            if not stopping.is_set():
                run(highs)
        stopped.set()

    highs.setCallback(poll, incumbents)
    highs.startCallback(_CALLBACK.kCallbackMipInterrupt)
    highs.startCallback(_CALLBACK.kCallbackMipImprovingSolution)
    with suppress(OutOfTime):
        deadline.run(solve, stopping.set, patience=0.1 + max(deadline.remaining, 0.0) / 20)
    return stopped.is_set()
