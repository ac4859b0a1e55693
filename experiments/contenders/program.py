"""A mixed-integer program for the two MILP baselines, solved by HiGHS at its defaults on one thread."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import highspy
import numpy as np

from experiments.contenders import EPSILON, Array

Terms = Iterable[tuple[int, float]]
"""Columns, each at most once, with their coefficients."""


@dataclass(frozen=True)
class Solution:
    proved: bool
    lower_bound: float
    values: Array | None


@dataclass
class Program:
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    integer: list[bool] = field(default_factory=list)
    row_low: list[float] = field(default_factory=list)
    row_high: list[float] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])
    columns: list[int] = field(default_factory=list)
    coefficients: list[float] = field(default_factory=list)

    def copy(self) -> "Program":
        return Program(**{name: list(values) for name, values in vars(self).items()})

    def variable(self, low: float, high: float, integer: bool = False) -> int:
        self.low.append(low)
        self.high.append(high)
        self.integer.append(integer)
        return len(self.low) - 1

    def require(self, terms: Terms, low: float = -math.inf, high: float = math.inf) -> None:
        for column, coefficient in terms:
            self.columns.append(column)
            self.coefficients.append(coefficient)
        self.starts.append(len(self.columns))
        self.row_low.append(low)
        self.row_high.append(high)

    def minimise(self, cost: Terms, limit: float) -> Solution:
        # In units of epsilon, so that the cost of one unit of a wide feature is well above the tolerances.
        highs = self._load([(column, rate / EPSILON) for column, rate in cost], self.integer)
        highs.setOptionValue("time_limit", float(limit))
        highs.setOptionValue("mip_abs_gap", 1.0)
        highs.run()
        status, info = highs.getModelStatus(), highs.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return Solution(True, math.inf, None)
        found = info.primal_solution_status == highspy.kSolutionStatusFeasible
        return Solution(
            status == highspy.HighsModelStatus.kOptimal,
            max(0.0, info.mip_dual_bound * EPSILON),
            np.array(highs.getSolution().col_value) if found else None,
        )

    def relaxed_minimum(self, cost: Terms) -> float:
        highs = self._load(cost, [False] * len(self.low))
        highs.run()
        assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return float(highs.getInfo().objective_function_value)

    def _load(self, cost: Terms, integer: list[bool]) -> highspy.Highs:
        model, rates = highspy.HighsLp(), np.zeros(len(self.low))
        for column, rate in cost:
            rates[column] = rate
        model.num_col_, model.num_row_ = len(self.low), len(self.row_low)
        model.col_cost_, model.col_lower_, model.col_upper_ = rates, self.low, self.high
        model.row_lower_, model.row_upper_ = self.row_low, self.row_high
        matrix, kinds = model.a_matrix_, highspy.HighsVarType
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_, matrix.index_, matrix.value_ = self.starts, self.columns, self.coefficients
        model.integrality_ = [kinds.kInteger if whole else kinds.kContinuous for whole in integer]
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 1)
        highs.passModel(model)
        return highs
