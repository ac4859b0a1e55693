"""The box search of one query: floats propose, and the replay and exact solves dispose."""

import math
from contextlib import suppress
from fractions import Fraction

from mace_causal.engines.boxes.forest import forest_of
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.box import low_end
from mace_causal.engines.boxes.kernel.branching import explore
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.boxes.workspace import Workspace
from mace_causal.engines.protocol import Answer, Engine
from mace_causal.predictors.forms import Decision, Trees
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, replay
from mace_causal.semantics.rounding import round_to_working_plan, written_down
from mace_causal.spec.numbers import Bound, Floats, exact

_SLICE = 1_000_000  # the effort between two looks at the clock
_FIRST_CUTOFF = 1 / 200
_EFFORT_GROWTH = 6
_SHARE_OF_COST = 1 / 200


class BoxSearch:
    """It grows a cutoff of its own and returns the optimum, so one probe is mostly enough.

    At first the compiled loop trusts its own candidates, and only the last is replayed: its bound holds
    whether they work or not. If that one fails, or splitting stalls, the search starts verifying:
    each candidate is replayed, and each box that splitting cannot decide is solved exactly.
    """

    first_threshold: Bound = math.inf
    growth = Fraction(8, 5)

    def __init__(self, query: Query, decision: Decision, deadline: Deadline) -> None:
        assert isinstance(decision.form, Trees)
        self.query, self.deadline, self.epsilon = query, deadline, float(query.epsilon)
        self.layout = Layout(query, decision.form, deadline)
        self.workspace = Workspace(self.layout, forest_of(decision), 0.3 * self.epsilon)
        variables = self.layout.program.variables
        # A cost is a sum over the variables, and a percentile shift a difference of two rounded shares.
        self._rounding = arrays.PAD * (len(variables) + 16)
        self._rounding_of_shifts = arrays.PAD * float(variables["weight"].sum())
        self.found: Replayed | None = None
        self.proved = 0.0
        self._undecided = math.inf
        """The least bound of a box that no solve could close."""
        self._is_spent = False
        """Whether floats have found the optimum as nearly as they can."""
        self._failed: set[bytes] = set()
        self._reference: Engine | None = None
        self._is_infeasible = False

    def warm_up(self) -> None:
        """Compile the search, or load it from disk, unless this process already has it."""
        if not explore.signatures:  # type: ignore[attr-defined]
            self.workspace.advance(0)

    def probe(self, threshold: Bound) -> Answer:
        self.deadline.check()
        if (self._is_spent or self.proved >= self._undecided) and self.proved < threshold:
            return self._ask_reference(threshold)
        try:
            self._optimise(float(threshold))
        except OutOfTime:
            with suppress(OutOfTime):
                self._confirm()
            if self.found is None and not self.proved:
                raise
        return Answer(self.found, Fraction(self.proved) if self.proved < math.inf else math.inf)

    def _ask_reference(self, threshold: Bound) -> Answer:
        """What rounding left open, in some box or in the last digits of a large cost, is Z3's to decide."""
        from mace_causal.engines.smt.engine import Smt

        self._reference = self._reference or Smt(self.query, self.deadline)
        return self._reference.probe(threshold)

    def _optimise(self, threshold: float) -> None:
        status, dearest = self.workspace.status, self.query.dearest
        cutoff = max(_FIRST_CUTOFF * min(dearest, 1.0), 2 * self.proved)
        threshold += 2 * self._doubt(threshold)
        growth, effort = 2.0, 1
        while True:
            before, earlier = int(status["effort"]), effort
            cutoff = min(cutoff if cutoff < dearest else math.inf, threshold)
            status["gap"] = self._gap()
            if not self._search(cutoff, 8 * _SLICE, unless_found=True):
                self._seek_incumbent(cutoff, dearest, 2 * _SLICE)
                self._search(cutoff, math.inf)
            reached, effort = float(status["cutoff"]), int(status["effort"]) - before
            self.proved = max(self.proved, min(self._surely(reached), self._undecided))
            if reached >= min(status["best"] - status["gap"], threshold):
                if self._confirm():
                    self._is_spent = reached < threshold and self._doubt(reached) > self.epsilon / 100
                    return
                self._start_verifying()
                continue
            if effort > _SLICE:
                self._seek_incumbent(cutoff, dearest, effort / 4)
            if effort > _SLICE / 100:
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
        if self.workspace.status["verifying"]:
            gap = self.epsilon / 2
        else:
            gap = min(0.3 * self.epsilon, max(self.proved * _SHARE_OF_COST, self.epsilon / 100))
        return max(gap, 4 * self._doubt(self.proved))

    def _seek_incumbent(self, cutoff: float, dearest: float, effort: float) -> None:
        """The proof is hard, so look further out for a plan to fall back on, or for a better one."""
        while cutoff < math.inf:
            cutoff = 2 * cutoff if 0 < cutoff < dearest else math.inf
            before = self.workspace.status["best"]
            self._search(cutoff, effort)
            if self.workspace.status["best"] < before or cutoff >= before:
                return

    def _search(self, cutoff: float, effort: float, *, unless_found: bool = False) -> bool:
        """Search all boxes within the cutoff, which falls as plans are found. False if the effort ran out."""
        workspace, status = self.workspace, self.workspace.status
        self._begin(cutoff)
        until = status["effort"] + effort
        while (stop := workspace.advance(int(min(_SLICE, effort)) + 1)) != arrays.FINISHED:
            if stop == arrays.CANDIDATE:
                self._keep(self._replayed(workspace.scratch.point, status["cost"]))
            self.deadline.check()
            if stop == arrays.STALLED:
                self._start_verifying()
                self._begin(cutoff)
            elif stop not in (arrays.PAUSED, arrays.CANDIDATE):
                if stop == arrays.ACCEPTED_BOX or not self._is_tie_rejected():
                    self._solve_box()
                workspace.drop_box()
            if status["effort"] >= until and not (unless_found and status["best"] < math.inf):
                return False
        return True

    def _start_verifying(self) -> None:
        self._confirm()
        self.workspace.status["verifying"], self.workspace.status["best"] = True, math.inf
        self.workspace.status["gap"] = self._gap()
        self._keep(self.found)
        if self.found is None:
            from mace_causal.engines.boxes.exact_box import restrictions_are_infeasible

            self._is_infeasible = restrictions_are_infeasible(self.query, self.deadline)

    def _begin(self, cutoff: float) -> None:
        self.workspace.begin(min(cutoff, self.workspace.status["best"] - self.workspace.status["gap"]))
        if self._is_infeasible:
            self.workspace.drop_box()

    def _confirm(self) -> bool:
        """Replay the best candidate. False if it does not work at about the cost that was taken on trust."""
        best = float(self.workspace.status["best"])
        if best == math.inf or self.workspace.status["verifying"]:
            return True
        found = self._replayed(self.workspace.scratch.best, best)
        if found and (self.found is None or found.cost < self.found.cost):
            self.found = found
        return found is not None and found.cost <= best + self.epsilon / 4 + self._doubt(best)

    def _keep(self, found: Replayed | None) -> None:
        status = self.workspace.status
        if found and float(found.cost) < status["best"]:
            self.found, status["best"] = found, float(found.cost)
            status["cutoff"] = min(status["cutoff"], status["best"] - status["gap"])

    def _replayed(self, point: Floats, cost: float) -> Replayed | None:
        if (key := point.tobytes()) in self._failed:
            return None
        plan = self.layout.plan(point)
        found = replay(self.query.request, written_down(plan), safely=True)
        budget = Fraction(cost + self._doubt(cost)) + self.query.epsilon * Fraction(6, 25)
        found = found or round_to_working_plan(self.query, plan, budget, self.deadline)
        if found is None:
            self._failed.add(key)
        return found

    def _is_tie_rejected(self) -> bool:
        """All of the box reaches the same leaves, so the model's word on one point holds for all."""
        if not self.layout.trees.is_axis_aligned:
            return False
        point = self.workspace.scratch.point
        moved = {str(name): exact(low_end(point, row["value"])) for name, row in self.layout.rows.items()}
        return not self.query.conditions[0].judge([self.query.old | moved])[0]

    def _solve_box(self) -> None:
        """Find the cheapest plan in the box in hand, if there is one within the cutoff."""
        from mace_causal.engines.boxes.exact_box import solver_in_box

        status = self.workspace.status
        solver = solver_in_box(self.layout, self.workspace.box, self.deadline)
        low, closing, ceiling = self._surely(float(status["bound"])), True, math.inf
        while low < (high := float(status["cutoff"])):
            if ceiling - low < max(self.epsilon / 8, self._doubt(low)):
                self._undecided = min(self._undecided, low)
                return
            is_open = high < ceiling or ceiling == math.inf
            threshold = high if closing and is_open else (low + min(high, ceiling, 4 * low + 1)) / 2
            before = status["best"]
            asked = exact(threshold) if threshold < math.inf else math.inf
            answer = solver.probe(asked)
            self._keep(answer.found)
            if answer.lower_bound >= asked and not answer.found:
                low = math.nextafter(threshold, math.inf)
            elif status["best"] == before or status["cutoff"] >= threshold:
                ceiling = threshold if threshold < math.inf else 4 * low + 1
            closing = not closing
