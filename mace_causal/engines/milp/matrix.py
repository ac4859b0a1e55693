"""A mixed-integer program in floats, scaled, and the bounds that hold whatever a solver's tolerances were."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mace_causal.predictors.forms import ROUNDING
from mace_causal.spec.numbers import Bools, Floats, Ints

Terms: TypeAlias = list[tuple[int, float]]
"""Columns with their coefficients."""

_LARGEST = 1e60
_LARGEST_WHOLE = 2.0**50
_UNDERFLOW = 1e-200


class BeyondFloats(Exception):
    """A range is unbounded, or a number is too large to be worked with in floating point."""


@dataclass(frozen=True, eq=False)
class MixedIntegerProgram:
    """Minimise `cost @ x` over `low <= x <= high`, with each row at least its floor, or equal to it.

    A column stands for `origin + scale * x`, and spans at most 1. No entry exceeds 1.
    """

    low: Floats
    high: Floats
    whole: Bools
    """Whether what the column stands for is a whole number."""
    origin: Floats
    scale: Floats
    rows: Ints
    """With `columns` and `entries`: the matrix, row by row."""
    columns: Ints
    entries: Floats
    floor: Floats
    equal: Bools
    edge: Bools
    """The rows that part plans that work from plans that fail."""
    rounding_error: Floats
    """How far rounding may have moved each row, here and in any sum that is made with it."""
    cost: Floats
    cost_unit: float
    cost_base: float
    """A true cost is `cost_base + cost_unit * (cost @ x)`, to within `cost_error`."""
    cost_error: float

    @cached_property
    def starts(self) -> Ints:
        return np.searchsorted(self.rows, np.arange(len(self.floor) + 1))

    def cell(self, row: int, column: int) -> int:
        start = self.starts[row]
        return int(start + np.searchsorted(self.columns[start : self.starts[row + 1]], column))

    def unscaled(self, point: Floats) -> Floats:
        return self.origin + self.scale * point

    def true_cost(self, objective: float) -> float:
        """From below."""
        return self.cost_base + self.cost_unit * objective - self.cost_error

    def slack(self, point: Floats) -> Floats:
        return _sums(self.rows, self.entries * point[self.columns], len(self.floor)) - self.floor

    def bound(self, duals: Floats, low: Floats, high: Floats) -> float:
        """A cost that no point of the box undercuts. Any multipliers give one; good ones give a good one."""
        least = self.true_cost(self._least(self.cost, duals, low, high))
        return least if math.isfinite(least) else -math.inf

    def refutes(self, ray: Floats, low: Floats, high: Floats) -> bool:
        """Whether this mix of the rows shows that the box holds no solution."""
        return 0 < self._least(np.zeros_like(self.cost), ray, low, high) < math.inf

    def ceiling(self, aim: Floats, duals: Floats) -> float:
        """A value that `aim @ x` does not exceed, from the multipliers of minimising its opposite."""
        most = 4 * ROUNDING * len(aim) * np.abs(aim).sum() - self._least(-aim, duals, self.low, self.high)
        return float(most) if math.isfinite(most) else math.inf

    def _least(self, cost: Floats, duals: Floats, low: Floats, high: Floats) -> float:
        """Weak duality, less all rounding: Neumaier and Shcherbina, Math. Programming 99 (2004)."""
        duals = np.where(self.equal, duals, np.maximum(duals, 0.0))
        reduced = cost - _sums(self.columns, self.entries * duals[self.rows], len(cost))
        at_corner = reduced @ np.where(reduced > 0, low, high)
        return float(duals @ self.floor + at_corner - np.abs(duals) @ self.rounding_error)


class ProgramBuilder:
    """Columns and rows in the problem's own units, each number within a rounding of its true value."""

    def __init__(self) -> None:
        self.columns: list[tuple[float, float, bool]] = []
        self._rows: list[tuple[int, float, float, bool, bool]] = []
        self._terms: Terms = []

    def column(self, low: float, high: float, *, whole: bool) -> int:
        if max(-low, high) > (_LARGEST_WHOLE if whole else _LARGEST):
            raise BeyondFloats
        self.columns.append((low, high, whole))
        return len(self.columns) - 1

    def row(
        self,
        terms: Terms,
        constants: list[float],
        *,
        equal: bool = False,
        edge: bool = False,
    ) -> None:
        """The terms and constants add up to at least 0, or to 0."""
        self._terms += terms
        self._rows.append((len(terms), sum(constants), sum(map(abs, constants)), equal, edge))

    @property
    def row_count(self) -> int:
        return len(self._rows)

    def program(self, cost_terms: Terms, cost_constant: float) -> MixedIntegerProgram:
        low, high, whole = np.array(self.columns, dtype=float).reshape(-1, 3).T
        lengths, constants, sizes, equal, edge = np.array(self._rows, dtype=float).reshape(-1, 5).T
        indices, entries = np.array(self._terms, dtype=float).reshape(-1, 2).T
        prices = np.zeros(len(low))
        for column, price in cost_terms:
            prices[column] = price
        if not np.abs(np.concatenate([entries, sizes, prices, [cost_constant]])).max() < _LARGEST:
            raise BeyondFloats
        count, width = len(lengths), len(low)
        rows, columns = np.repeat(np.arange(count), lengths.astype(int)), indices.astype(int)
        extent, origin, scale = np.maximum(-low, high), np.clip(0.0, low, high), _power_of_2(high - low)
        # A sum of n terms is off by n roundings at most, and no sum is longer than this.
        rounding = 2 * ROUNDING * (count + width + lengths.max(initial=0) + 16)
        rounding_error = (
            rounding * (sizes + _sums(rows, np.abs(entries) * extent[columns], count)) + _UNDERFLOW
        )
        floor = -constants - _sums(rows, entries * origin[columns], count)

        # HiGHS takes one entry for each row and column.
        cells, cell = np.unique(rows * width + columns, return_inverse=True)
        rows, columns = np.divmod(cells, max(width, 1))
        entries = _sums(cell, entries, len(cells)) * scale[columns]
        largest = np.zeros(count)
        np.maximum.at(largest, rows, np.abs(entries))
        row_unit, cost_unit = _power_of_2(largest), _power_of_2(np.abs(prices * scale).max(initial=0.0))
        return MixedIntegerProgram(
            low=(low - origin) / scale,
            high=(high - origin) / scale,
            whole=whole > 0,
            origin=origin,
            scale=scale,
            rows=rows,
            columns=columns,
            entries=entries / row_unit[rows],
            floor=floor / row_unit,
            equal=equal > 0,
            edge=edge > 0,
            rounding_error=rounding_error / row_unit,
            cost=prices * scale / cost_unit,
            cost_unit=float(cost_unit),
            cost_base=cost_constant + float(prices @ origin),
            cost_error=rounding * (abs(cost_constant) + float(np.abs(prices) @ extent)) + _UNDERFLOW,
        )


def _power_of_2(size: Floats) -> Floats:
    """The least one that is at least this size, or 1 for a size of next to nothing. It scales exactly."""
    mantissa, exponent = np.frexp(np.where(size > 1 / _LARGEST, size, 1.0))
    return np.asarray(np.ldexp(1.0, exponent - (mantissa == 0.5)))


def _sums(groups: Ints, numbers: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(groups, numbers, count), dtype=float)
