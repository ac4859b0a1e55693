"""Linear relaxations on HiGHS. It only suggests multipliers: the program works out what they prove."""

import math
import threading
from typing import Any

import highspy
import numpy as np

from mace_causal.engines.milp.matrix import MixedIntegerProgram
from mace_causal.runtime.deadline import NEVER, Deadline
from mace_causal.spec.numbers import Bools, Floats

TOLERANCE = 1e-9
RUNNING = threading.Lock()
"""Held while HiGHS runs, since a branch and cut may outlast the query that started it."""

_OPTIONS = {
    "solver": "simplex",
    "simplex_scale_strategy": 0,
    "simplex_iteration_limit": 20_000,
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
}
_LEAST_SECONDS = 0.02
"""What a program gets even after the deadline, since it may turn a solution in hand into a plan."""
_PRIMAL = 4
_STATUS = highspy.HighsModelStatus


def load(
    program: MixedIntegerProgram,
    options: dict[str, Any],
    *,
    cost: Floats,
    box: tuple[Floats, Floats],
    sides: tuple[Floats, Floats],
    entries: Floats,
    integral: Bools,
) -> Any:
    """A silent, single-threaded HiGHS that holds a matrix of the program's shape."""
    highs: Any = highspy._core._Highs()
    common = {"output_flag": False, "threads": 1, "presolve": "off", "small_matrix_value": 1e-12}
    for name, value in (common | options).items():
        highs.setOptionValue(name, value)
    shape = len(cost), len(program.floor), len(entries)
    layout = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize), 0.0
    matrix = program.starts.astype(np.int32), program.columns.astype(np.int32), entries
    highs.passModel(*shape, *layout, cost, *box, *sides, *matrix, integral.astype(np.int32))
    return highs


def run(highs: Any) -> Any:
    if highs.run() == highspy.HighsStatus.kError:
        # HiGHS refuses a number of threads other than that which the caller's own models have started.
        highs.setOptionValue("threads", 0)
        highs.run()
    return highs.getModelStatus()


class Relaxation:
    """The program without its integrality, over one box after another. One cut short proves nothing."""

    def __init__(self, program: MixedIntegerProgram, deadline: Deadline = NEVER) -> None:
        self.program, self._deadline = program, deadline
        self._all = np.arange(len(program.cost), dtype=np.int32)
        self._highs = load(
            program,
            _OPTIONS,
            cost=program.cost,
            box=(program.low, program.high),
            sides=(program.floor, np.where(program.equal, program.floor, np.inf)),
            entries=program.entries,
            integral=np.zeros_like(program.whole),
        )

    def _run(self) -> Any:
        if not RUNNING.acquire(timeout=min(self._seconds, threading.TIMEOUT_MAX)):
            return _STATUS.kTimeLimit
        try:
            # HiGHS counts its limit over all the runs of one model.
            self._highs.setOptionValue("time_limit", self._highs.getRunTime() + self._seconds)
            return run(self._highs)
        finally:
            RUNNING.release()

    @property
    def _seconds(self) -> float:
        return max(self._deadline.remaining, _LEAST_SECONDS)

    def solve(self, low: Floats, high: Floats) -> tuple[float, Floats | None]:
        """A proved bound on the cost in the box, which is infinite if it is empty, and the cheapest point."""
        program, highs = self.program, self._highs
        highs.changeColsBounds(len(low), self._all, low, high)
        for _ in range(2):
            status = self._run()
            if status == _STATUS.kOptimal:
                solution = highs.getSolution()
                point = np.minimum(np.maximum(solution.col_value, low), high)
                return program.bound(np.array(solution.row_dual), low, high), point
            if status == _STATUS.kInfeasible:
                _, has_ray, ray = highs.getDualRay()
                if has_ray and program.refutes(ray, low, high):
                    return math.inf, None
            highs.clearSolver()
        return -math.inf, None

    def highest(self, aim: Floats) -> tuple[float, Floats | None]:
        """A proved bound on `aim @ x`, and where it is met. It takes the place of the cost for good."""
        highs = self._highs
        highs.setOptionValue("simplex_strategy", _PRIMAL)
        highs.changeColsCost(len(aim), self._all, -aim)
        if self._run() != _STATUS.kOptimal:
            return math.inf, None
        solution = highs.getSolution()
        return self.program.ceiling(aim, np.array(solution.row_dual)), np.array(solution.col_value)

    def narrow(self, column: int, low: float, high: float) -> None:
        """Change a column's range, in the program too."""
        self.program.low[column], self.program.high[column] = low, high
        self._highs.changeColBounds(column, low, high)

    def amend(self, row: int, column: int, entry: float, floor: float) -> None:
        """Change an entry and the floor of an inequality, in the program too."""
        self.program.entries[self.program.cell(row, column)], self.program.floor[row] = entry, floor
        self._highs.changeCoeff(row, column, entry)
        self._highs.changeRowBounds(row, floor, math.inf)


def clear_of_edges(
    program: MixedIntegerProgram, point: Floats, margin: float, allowance: float, deadline: Deadline
) -> Floats | None:
    """A point with the same integers, dearer by the allowance at most, clear of what edges it can be."""
    edges = np.flatnonzero(program.edge & (program.slack(point) < 100 * margin)).astype(np.int32)
    if not edges.size:
        return None
    relaxation = Relaxation(program, deadline)
    highs, count = relaxation._highs, len(edges)
    everything = np.arange(len(point), dtype=np.int32)
    low, high = np.where(program.whole, point, program.low), np.where(program.whole, point, program.high)
    highs.changeColsBounds(len(point), everything, low, high)
    most = program.cost @ point + allowance / program.cost_unit
    highs.addRow(-np.inf, most, len(point), everything, program.cost)
    ones, starts = np.ones(count), np.arange(count, dtype=np.int32)
    highs.addCols(count, -1e4 * ones, 0 * ones, margin * ones, count, starts, edges, -ones)
    is_solved = relaxation._run() == _STATUS.kOptimal
    return np.array(highs.getSolution().col_value[: len(point)]) if is_solved else None
