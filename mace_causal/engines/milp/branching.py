"""Branch and bound over linear relaxations, in which every bound is checked."""

import heapq
import math
from itertools import count

import numpy as np

from mace_causal.engines.milp.highs_lp import TOLERANCE, Relaxation
from mace_causal.engines.milp.matrix import MixedIntegerProgram
from mace_causal.runtime.deadline import NEVER, Deadline
from mace_causal.spec.numbers import Bools, Floats


class Branching:
    """A search that can be paused. It looks for points that cost less than the cutoff, to within the gap."""

    def __init__(
        self,
        program: MixedIntegerProgram,
        cutoff: float,
        gap: float,
        ceiling: float = math.inf,
        deadline: Deadline = NEVER,
    ) -> None:
        """The program's own rows keep the cost under the ceiling, so an empty box counts as reaching it."""
        self.program, self.cutoff, self.gap = program, cutoff, gap
        self.point: Floats | None = None
        """The cheapest solution so far."""
        self._relaxation = Relaxation(program, deadline)
        self._order = count(1)
        low, high = program.low, program.high
        self._open: list[tuple[float, int, Floats, Floats]] = [(-math.inf, 0, low, high)]
        self._closed, self._ceiling = math.inf, ceiling
        # By direction and column: the gains in the bound per unit of rounding, and how many were seen.
        self._gains, self._trials = np.zeros((2, len(low))), np.zeros((2, len(low)))
        self._parents: dict[int, tuple[int, int, float]] = {}
        self.nodes = 0

    @property
    def bound(self) -> float:
        """Proved: no solution costs less."""
        return min(self._closed, self._open[0][0]) if self._open else self._closed

    @property
    def is_finished(self) -> bool:
        return not self._open or self._open[0][0] >= self.cutoff

    def advance(self, nodes: int, deadline: Deadline) -> None:
        """Dive from the most promising box, again and again, for about this many nodes."""
        last = self.nodes + nodes
        while not self.is_finished and self.nodes < last and deadline.remaining > 0:
            node = heapq.heappop(self._open)
            while children := self._visit(*node):
                node, other = children
                heapq.heappush(self._open, other)
                if self.nodes >= last + nodes or deadline.remaining <= 0:
                    heapq.heappush(self._open, node)
                    break

    def _visit(
        self, inherited: float, order: int, low: Floats, high: Floats
    ) -> list[tuple[float, int, Floats, Floats]]:
        """The two halves of a box, the likelier first; none if the box is settled."""
        self.nodes += 1
        bound, point = self._relaxation.solve(low, high)
        bound = max(bound, inherited)
        if order in self._parents:
            side, column, distance = self._parents.pop(order)
            if math.isfinite(gain := min(bound, self.cutoff, self._ceiling) - inherited):
                self._gains[side, column] += gain / distance
                self._trials[side, column] += 1
        split = self._split(point) if point is not None and bound < self.cutoff else None
        if split is None:
            self._closed = min(self._closed, bound)
            return []
        assert point is not None
        column, rises = split
        scale = self.program.scale[column]
        steps = point[column] * scale
        below, above = high.copy(), low.copy()
        below[column], above[column] = math.floor(steps) / scale, math.ceil(steps) / scale
        halves = [(bound, next(self._order), low, below), (bound, next(self._order), above, high)]
        for side, distance in enumerate((steps % 1, 1 - steps % 1)):
            self._parents[halves[side][1]] = side, column, max(distance, 1e-3)
        return halves[::-1] if rises else halves

    def _split(self, point: Floats) -> tuple[int, bool] | None:
        """The column to branch on and whether to go up first; None if the point needs only rounding."""
        program = self.program
        steps = point * program.scale
        nearest = np.where(program.whole, np.rint(steps), steps)
        loose = np.abs(steps - nearest) > TOLERANCE
        if not loose.any():
            self._keep(nearest / program.scale)
            return None
        parts = np.array([steps - np.floor(steps), np.ceil(steps) - steps])
        harm = self._harm(point, loose, parts)
        stuck = loose & (harm.min(axis=0) > TOLERANCE)
        if not stuck.any():
            rounded = np.where(loose, np.where(harm[1] < harm[0], np.ceil(steps), np.floor(steps)), nearest)
            rounded /= program.scale
            is_cheap = program.cost @ (rounded - point) * program.cost_unit <= self.gap / 2
            if is_cheap and self._violations(program.slack(rounded)).max(initial=0.0) <= 10 * TOLERANCE:
                self._keep(rounded)
                return None
        seen = self._trials > 0
        rates = self._gains / np.maximum(self._trials, 1)
        usual = (rates * program.scale).sum() / max(seen.sum(), 1) or 1.0
        gains = np.where(seen, rates, usual / program.scale) * parts
        scores = np.maximum(gains, 1e-3 * usual / program.scale).prod(axis=0)
        column = int(np.argmax(np.where(stuck if stuck.any() else loose, scores, -1.0)))
        return column, bool(harm[1, column] < harm[0, column])

    def _harm(self, point: Floats, loose: Bools, parts: Floats) -> Floats:
        """For each direction and column: by how much the rows are broken if it alone is rounded."""
        program = self.program
        cells = np.flatnonzero(loose[program.columns])
        rows, columns = program.rows[cells], program.columns[cells]
        slack, rates = program.slack(point)[rows], program.entries[cells] / program.scale[columns]
        equal = program.equal[rows]
        harm = []
        for moves in (-parts[0], parts[1]):
            after = slack + rates * moves[columns]
            harm.append(
                np.bincount(columns, np.where(equal, np.abs(after), np.maximum(-after, 0.0)), len(point))
            )
        return np.array(harm)

    def _violations(self, slack: Floats) -> Floats:
        return np.where(self.program.equal, np.abs(slack), -slack)

    def _keep(self, point: Floats) -> None:
        cost = self.program.true_cost(float(self.program.cost @ point))
        if cost - self.gap < self.cutoff:
            self.point, self.cutoff = point, cost - self.gap
