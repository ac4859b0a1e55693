"""The passes of a box search: its cost cutoff grows until a plan appears, and then falls with each."""

import math
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from fractions import Fraction

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.boxes.reference import start_reference
from mace_causal.engines.boxes.workspace import SLICE, Workspace
from mace_causal.engines.protocol import Answer, Engine, TooHard
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import round_to_working_plan, written_down
from mace_causal.spec.numbers import Bound, Floats, to_float
from mace_causal.spec.variable import State

_FIRST_CUTOFF = 1 / 200
_FIRST_CUTOFF_FOR_ONE_TREE = 1 / 8
"""A pass over a small tree takes less time than the call that starts it."""
_FIRST_CUTOFF_FOR_ANY_PLAN = 1 / 2
_EFFORT_GROWTH = 6
_SHARE_OF_COST = 1 / 200
_MOST_STALLS = 50


class GrowingCutoff(ABC):
    """An engine that grows a cutoff of its own and returns the optimum, so one probe is mostly enough."""

    first_threshold: Bound = math.inf
    growth = Fraction(8, 5)
    first_growth = 2.0

    def __init__(
        self, query: Query, layout: Layout, workspace: Workspace, deadline: Deadline, proved: Bound
    ) -> None:
        """No plan is known to cost less than `proved`."""
        self.query, self.layout, self.workspace, self.deadline = query, layout, workspace, deadline
        self.epsilon = to_float(query.epsilon)
        workspace.status["gap"] = 0.3 * self.epsilon
        variables = layout.program.variables
        # A cost is a sum over the variables, and a percentile shift a difference of two rounded shares.
        self._rounding = arrays.PAD * (len(variables) + 16)
        self._rounding_of_shifts = arrays.PAD * sum(variables["weight"].tolist())
        self.found: Replayed | None = None
        self.proved = math.nextafter(to_float(proved), 0.0)
        self.expected = 0.0
        """A cost within which a plan is thought to lie."""
        self._undecided = math.inf
        """The least bound of a box that no solve could close."""
        self._is_spent = False
        """Whether floats have found the optimum as nearly as they can."""
        self._takes_any_plan = False
        self._stalls = 0
        self._failed: set[bytes] = set()
        self._reference: Engine | None = None

    @abstractmethod
    def _search(self, cutoff: float, effort: float, *, unless_found: bool = False) -> bool:
        """Search all boxes within the cutoff, which falls as plans are found. False if the effort ran out."""

    def _start_reference(self) -> Engine:
        return start_reference(self.query, self.deadline)

    def _confirm(self) -> bool:
        """Replay a best candidate that was taken on trust. False if it fails."""
        return True

    def _vouch(self) -> bool:
        """The same, when a pass has ended. If it fails, the next pass must be more careful."""
        return True

    def _leeway(self) -> float:
        """How far below the best plan a pass may end, and be the last."""
        status = self.workspace.status
        return float(status["gap"]) * (2.1 if self._stalls and not status["verifying"] else 1)

    def _gives_way(self) -> bool:
        """Take the cutoff below a box that splitting cannot settle, if one step will do. False if not.

        Such boxes lie along the cutoff, so the steps grow.
        """
        status, self._stalls = self.workspace.status, self._stalls + 1
        if self._stalls > _MOST_STALLS or self._takes_any_plan:
            return False
        cutoff, gap = float(status["cutoff"]), float(status["gap"])
        step = max(gap / 2, min(gap * 2.0 ** (self._stalls - 2), (cutoff - self.proved) / 2))
        if 0 < cutoff - step < status["bound"] <= cutoff:
            status["cutoff"] = cutoff - step
        return bool(status["cutoff"] < status["bound"])

    def _gives_up(self) -> bool:
        """Whether a wider cutoff is not worth trying."""
        return False

    def probe(self, threshold: Bound) -> Answer:
        self.deadline.check()
        if (self._is_spent or self.proved >= self._undecided) and self.proved < threshold:
            return self._ask_reference(threshold)
        before = self.proved
        try:
            self._optimise(float(threshold))
        except OutOfTime:
            with suppress(OutOfTime):
                self._confirm()
            if self.found is None and not self.proved:
                raise
        if self.found is None and self._undecided <= self.proved == before < threshold:
            return self._ask_reference(threshold)
        return self._answer()

    def _answer(self) -> Answer:
        return Answer(self.found, Fraction(self.proved) if self.proved < math.inf else math.inf)

    def first_plan(self, effort: float) -> Answer:
        """Any plan, a proof that there is none, or neither. Raises `TooHard` if the effort runs out."""
        self._takes_any_plan = True
        self.workspace.status["gap"] = self._gap()
        cutoff = _FIRST_CUTOFF_FOR_ANY_PLAN
        while True:
            is_finished = self._search(cutoff, effort if cutoff == math.inf else min(effort, 40 * SLICE) / 4)
            if not self._vouch():
                continue
            if self.found or self._gives_up():
                return Answer(self.found)
            if cutoff == math.inf and not is_finished:
                raise TooHard
            if cutoff == math.inf:
                return Answer(lower_bound=math.inf) if self._undecided == math.inf else Answer()
            cutoff = 2 * cutoff if cutoff < self.query.dearest else math.inf

    def _ask_reference(self, threshold: Bound) -> Answer:
        """What rounding left open, in some box or in the last digits of a large cost, goes to formulas."""
        self._reference = self._reference or self._start_reference()
        return self._reference.probe(threshold)

    def _optimise(self, threshold: float) -> None:
        status, dearest = self.workspace.status, self.query.dearest
        first = _FIRST_CUTOFF_FOR_ONE_TREE if self.workspace.is_one_small_tree else _FIRST_CUTOFF
        cutoff = max(first * min(dearest, 1.0), self.first_growth * self.proved, 1.001 * self.expected)
        threshold += 2 * self._doubt(threshold)
        growth, effort = self.first_growth, 1
        while True:
            before, earlier = int(status["effort"]), effort
            cutoff = min(cutoff if cutoff < dearest else math.inf, threshold)
            status["gap"], status["proved"] = self._gap(), self.proved
            status["bisecting"] = self.workspace.has_ramps
            if not self._search(cutoff, 8 * SLICE, unless_found=True):
                self._seek_incumbent(cutoff, dearest, 2 * SLICE)
                self._search(cutoff, math.inf)
            reached, effort = float(status["cutoff"]), int(status["effort"]) - before
            self.proved = max(self.proved, min(self._surely(reached), self._undecided))
            if reached >= min(status["best"] - self._leeway(), threshold):
                if self._gap() < status["gap"] / 2:
                    continue  # The plan is so cheap that the gap is much of its cost.
                if self._vouch():
                    self._is_spent = reached < threshold and self._doubt(reached) > self.epsilon / 100
                    return
                continue
            if self._gives_up():
                return
            if effort > SLICE and reached == cutoff:
                self._seek_incumbent(cutoff, dearest, effort / 4)
            if effort > SLICE / 100:
                # Effort grows like a power of the cutoff. Let the next pass take a few times this one.
                power = math.log(max(effort / earlier, 2.0)) / math.log(growth)
                growth = min(max(_EFFORT_GROWTH ** (1 / power), 1.05), 1.75)
            cutoff *= growth

    def _doubt(self, cost: float) -> float:
        """The most by which rounding can have raised a cost that the compiled search worked out."""
        return cost * self._rounding + self._rounding_of_shifts

    def _surely(self, bound: float) -> float:
        return bound if bound == math.inf else max(bound - self._doubt(bound), 0.0)

    def _gap(self) -> float:
        """How much cheaper a plan must be to count. Small costs get a small gap, to spare a second search."""
        if self._takes_any_plan:
            return sys.float_info.max
        if (status := self.workspace.status)["verifying"]:
            gap = self.epsilon / 2
        else:
            least = min(self.epsilon / 100, max(float(status["best"]) * _SHARE_OF_COST, self.epsilon / 2000))
            gap = min(0.3 * self.epsilon, max(self.proved * _SHARE_OF_COST, least))
        return max(gap, 4 * self._doubt(self.proved))

    def _seek_incumbent(self, cutoff: float, dearest: float, effort: float) -> None:
        """The proof is hard, so look further out for a plan to fall back on, or for a better one."""
        first = cutoff
        while cutoff < math.inf:
            cutoff = max(2.0, cutoff / first) * cutoff if 0 < cutoff < dearest else math.inf
            before = self.workspace.status["best"]
            self._search(cutoff, effort)
            if self.workspace.status["best"] < before or cutoff >= before:
                return

    @staticmethod
    def _is_tie_rejected(workspace: Workspace, model: Condition, state: State) -> bool:
        """If all of the box in hand has one score, the model's word on one state in it holds for all."""
        return workspace.is_level() and not (model.objection(state) or model.judge([state])[0])

    def _replayed(self, point: Floats, cost: float) -> Replayed | None:
        if (key := point.tobytes()) in self._failed:
            return None
        plan = self.layout.plan(point)
        found = self.query.replayed(written_down(plan), self.deadline, safely=True)
        budget = Fraction(cost + self._doubt(cost)) + self.query.epsilon * Fraction(6, 25)
        found = found or round_to_working_plan(self.query, plan, budget, self.deadline)
        if found is None:
            self._failed.add(key)
        return found
