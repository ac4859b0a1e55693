"""The box search of one query: floats propose, and the replay and exact solves dispose."""

import math
from dataclasses import replace

from mace_causal.engines.boxes.cutoffs import GrowingCutoff
from mace_causal.engines.boxes.forest import forest_of
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.box import low_end
from mace_causal.engines.boxes.kernel.branching import lower_cutoff
from mace_causal.engines.boxes.members import members_of
from mace_causal.engines.boxes.slivers import Slivers
from mace_causal.engines.boxes.stencils import layout_of
from mace_causal.engines.boxes.workspace import SLICE, Workspace
from mace_causal.engines.protocol import Answer, Proposer
from mace_causal.predictors.forms import Decision
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import written_down
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bound, exact

_MOST_BOXES_SOLVED_ON_RAMPS = 3


class BoxSearch(GrowingCutoff, Proposer):
    """For a query with one scenario.

    At first the compiled loop trusts its own candidates, and only the last is replayed: its bound holds
    whether they work or not. If that one fails, or splitting stalls, the search starts verifying:
    each candidate is replayed, and each box that splitting cannot decide is solved exactly. On ramps such
    solves settle little, so a failed candidate only has the later ones replayed.
    """

    def __init__(self, query: Query, decision: Decision, deadline: Deadline) -> None:
        layout = layout_of(query, members_of(decision).trees, deadline)
        workspace = Workspace(layout.program, layout.sides, layout.trees, forest_of(decision))
        super().__init__(query, layout, workspace, deadline, 0)
        self._is_infeasible = self._has_given_up = False
        self._accepted_boxes = 0
        self._slivers = Slivers(layout, deadline)
        self._is_proposing = False
        self._proposed: Plan | None = None

    def propose(self, expected: float = 0.0) -> Answer:
        self._is_proposing, self.expected = True, expected
        answer = self.probe(math.inf)
        self._is_proposing = False
        return replace(answer, candidate=self._proposed)

    def probe(self, threshold: Bound) -> Answer:
        if self._proposed:
            # The caller could not use the candidate, so it gets the replay that was put off.
            self._proposed = None
            if self._vouch():
                return self._answer()
            self._is_spent = False
        return super().probe(threshold)

    def _gives_up(self) -> bool:
        return self._has_given_up

    def _is_beyond_ramps(self, stop: int) -> bool:
        """A ramp's boundary runs through boxes without end, so solving them one by one leads nowhere."""
        if not self.workspace.has_ramps:
            return False
        self._accepted_boxes += stop == arrays.ACCEPTED_BOX
        is_open_tie = stop == arrays.NEAR_TIE and not self.workspace.is_level()
        return is_open_tie or self._accepted_boxes > _MOST_BOXES_SOLVED_ON_RAMPS

    def _search(self, cutoff: float, effort: float, *, unless_found: bool = False) -> bool:
        workspace, status = self.workspace, self.workspace.status
        self._begin(cutoff)
        until = status["effort"] + effort
        while (stop := workspace.advance(int(min(SLICE, effort)) + 1)) != arrays.FINISHED:
            if stop != arrays.PAUSED and workspace.has_ramps and self._slivers.drop(workspace):
                stop, status["replayed"] = arrays.PAUSED, False
            if stop == arrays.CANDIDATE:
                self._try_point()
            self.deadline.check()
            if self._is_beyond_ramps(stop):
                self._has_given_up = True
                self._undecided = min(self._undecided, self.proved)
                return True
            if stop == arrays.STALLED:
                if not self._sidesteps():
                    self._start_verifying()
                    self._begin(cutoff)
            elif stop not in (arrays.PAUSED, arrays.CANDIDATE):
                if stop == arrays.ACCEPTED_BOX or not self._is_point_rejected():
                    self._solve_box()
                workspace.drop_box()
            if status["effort"] >= until and not (unless_found and status["best"] < math.inf):
                return False
        return True

    def _try_point(self) -> None:
        """Replay the point of the box in hand, and keep it if it is a better plan."""
        workspace, best = self.workspace, float(self.workspace.status["best"])
        for point in self._slivers.points(workspace) if workspace.has_ramps else [workspace.scratch.point]:
            self._keep(self._replayed(point, workspace.status["cost"]))
            if workspace.status["best"] < best:
                workspace.scratch.best[:] = point
                return

    def _sidesteps(self) -> bool:
        """Get past a box that ramps have narrowed to a speck, with no exact solve. False if none will do.

        Its point may stray from it by a hair and still be a plan. If not, the cutoff gives way a little.
        """
        if not self.workspace.has_ramps:
            return False
        self._try_point()
        return self._gives_way()

    def _start_asking(self) -> None:
        """Forget the best candidate, and take no more on trust."""
        status = self.workspace.status
        status["asking"], status["best"], status["gap"] = True, math.inf, self._gap()
        self._keep(self.found)

    def _start_verifying(self) -> None:
        self._confirm()
        self.workspace.status["verifying"] = True
        self._start_asking()
        if self.found is None:
            from mace_causal.engines.boxes.exact_box import restrictions_are_infeasible

            self._is_infeasible = restrictions_are_infeasible(self.layout, self.deadline)

    def _begin(self, cutoff: float) -> None:
        self.workspace.begin(min(cutoff, self.workspace.status["best"] - self.workspace.status["gap"]))
        if self._is_infeasible:
            self.workspace.drop_box()

    def _vouch(self) -> bool:
        status = self.workspace.status
        if self._is_proposing and status["best"] < math.inf and not status["asking"]:
            self._proposed = written_down(self.layout.plan(self.workspace.scratch.best))
            return True
        if self._confirm():
            return True
        if self.workspace.has_ramps:
            self._start_asking()
        else:
            self._start_verifying()
        return False

    def _confirm(self) -> bool:
        """Replay the best candidate. False if it does not work at about the cost that was taken on trust."""
        best = float(self.workspace.status["best"])
        if best == math.inf or self.workspace.status["asking"]:
            return True
        found = self._replayed(self.workspace.scratch.best, best)
        if found and (self.found is None or found.cost < self.found.cost):
            self.found = found
        return found is not None and found.cost <= best + self.epsilon / 4 + self._doubt(best)

    def _keep(self, found: Replayed | None) -> None:
        status = self.workspace.status
        if found and float(found.cost) < status["best"]:
            self.found = found
            lower_cutoff(status, float(found.cost))

    def _is_point_rejected(self) -> bool:
        """In a near tie, where all of the box reaches the same leaves."""
        if not self.layout.trees.is_axis_aligned:
            return False
        point = self.workspace.scratch.point
        moved = {str(name): exact(low_end(point, row["value"])) for name, row in self.layout.rows.items()}
        return self._is_tie_rejected(self.workspace, self.query.conditions[0], self.query.old | moved)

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
