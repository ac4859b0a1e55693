"""The box search for a plan that must work in several scenarios: one branch and bound, not many solves.

Each box is bounded by a single case. When its cheapest point passes that case but fails another, the search
of that box goes on under the other. A robust plan passes every case, so any of them gives a sound bound.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mace_causal.engines.adversary import ScenarioAdversary
from mace_causal.engines.boxes.action_registers import ActionRegisters
from mace_causal.engines.boxes.cases import Case, Cases
from mace_causal.engines.boxes.cutoffs import GrowingCutoff
from mace_causal.engines.boxes.forest import forest_of
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.branching import lower_cutoff
from mace_causal.engines.boxes.lowering import TapedLayout
from mace_causal.engines.boxes.members import members_of
from mace_causal.engines.boxes.scenario_program import Handover
from mace_causal.engines.boxes.workspace import SLICE, Workspace
from mace_causal.predictors.conditions import Predictor
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.rounding import written_down
from mace_causal.spec.numbers import Bound, Floats
from mace_causal.spec.variable import State

_EFFORT_OF_A_CANDIDATE = 20_000
_PATIENCE = 3
"""How many boxes a case hands on before another takes over the rest."""
_MOST_UNDECIDED = 100
_MOST_CASES_AT_A_POINT = 6


@dataclass
class _Level:
    """The search of one box under one case."""

    case: Case
    aims: tuple[Floats, ...]
    """Those of earlier cases that its boxes still speak of, and then its own."""
    workspace: Workspace
    entry: Floats | None
    """The plan that this case broke."""
    handed_on: int = 0
    depth: int = 0
    """Where its own stack stood when a box of it was handed on."""
    latest: bytes = b""
    """Its latest candidate."""

    def handed_to(self, case: Case, box: Floats) -> Handover:
        return case.program.aimed_anew(box, self.aims if case.program is self.case.program else (), case.aims)

    def landing(self) -> State:
        return self.case.landing(self.workspace.program, self.workspace.scratch.point)

    def is_near_tie(self) -> bool:
        if self.workspace.has_curves:
            return self.workspace.is_point_near_tie()
        return self.case.model.verdict(self.landing()) is None


class RobustBoxSearch(GrowingCutoff):
    first_growth = 1.25

    def __init__(self, query: Query, model: Predictor, deadline: Deadline, proved: Bound) -> None:
        assert isinstance(query.adversary, ScenarioAdversary)
        others = {name for scenario in query.scenarios for name in query.statement(scenario).assignments}
        others.update(name for condition in query.conditions for name in condition.features)
        present = [name for name in query.world.parents if name in others and query.old[name] is not None]
        layout = TapedLayout(query, members_of(model.decision).trees, deadline, present)
        self._cases = Cases(layout, query, query.adversary, model)
        self._spare: dict[object, list[Workspace]] = defaultdict(list)
        self._status = np.zeros(1, arrays.STATUS)
        self._status["best"], self._status["asking"] = math.inf, True
        self._first = self._cases.case_of(query.adversary.active[-1])
        super().__init__(
            query, layout, self._workspace_for(self._first, (self._first.aims,)), deadline, proved
        )
        self._spare[self._first.program, self._first.model, 1].append(self.workspace)
        self._levels: list[_Level] = []
        self._undecided_boxes = 0
        self._actions = ActionRegisters(layout)

    def _gives_up(self) -> bool:
        return self._undecided_boxes >= _MOST_UNDECIDED

    def _search(self, cutoff: float, effort: float, *, unless_found: bool = False) -> bool:
        status = self.workspace.status
        while self._levels:
            self._pop()
        status["cutoff"] = min(cutoff, status["best"] - status["gap"])
        self._push(self._first, None, None)
        until = status["effort"] + effort
        while True:
            level = self._levels[-1]
            stop = level.workspace.advance(int(min(SLICE, effort)) + 1)
            if stop == arrays.FINISHED and len(self._levels) == 1:
                return True
            if stop == arrays.FINISHED:
                self._resume(self._pop().case)
            elif stop == arrays.CANDIDATE:
                status["effort"] += _EFFORT_OF_A_CANDIDATE
                self._try_candidate(level)
            elif stop == arrays.NEAR_TIE and self._is_tie_rejected(
                level.workspace, level.case.model, level.landing()
            ):
                level.workspace.drop_box()
            elif stop != arrays.PAUSED:
                is_past = self._drop_contradictions(level) or (stop == arrays.STALLED and self._gives_way())
                if not is_past:
                    self._leave_undecided(level)
            self.deadline.check()
            if self._gives_up():
                self._undecided = min(self._undecided, self.proved)
                return True
            if status["effort"] >= until and not (unless_found and status["best"] < math.inf):
                return False

    def _drop_contradictions(self, level: _Level) -> bool:
        """Drop the box in hand if its landings contradict each other, and the next ones whose do."""
        workspace, program, status = level.workspace, level.case.program, self.workspace.status
        depth = int(status["depth"])
        while (
            len(level.aims) > 1
            and status["depth"] >= 0
            and program.contradicts_itself(workspace.box, level.aims)
        ):
            workspace.drop_box()
            status["replayed"] = False
        return bool(status["depth"] < depth)

    def _try_candidate(self, level: _Level) -> None:
        """Go on under a case that breaks the box's point, or keep it as the best plan."""
        status, point = (
            self.workspace.status,
            level.workspace.scratch.point[: len(self.layout.program.root)].copy(),
        )
        is_seen, level.latest = level.latest == point.tobytes(), point.tobytes()
        if is_seen and level.latest in self._failed:
            return
        is_in_doubt = False
        for case, is_certain in self._cases.breaking(point, self.deadline):
            if is_certain and self._is_new(case, level.latest):
                return self._enter(case, level, point)
            is_in_doubt |= not is_certain
        if is_in_doubt and not level.workspace.is_level():
            return None  # A little further along a ramp, floats can tell.
        if self._drop_contradictions(level):
            return None
        exactly = self._cases.breaking_exactly(written_down(self.layout.plan(point)), self.deadline)
        if exactly and self._is_new(exactly, level.latest):
            return self._enter(exactly, level, point)
        cost = float(status["cost"])
        if found := self._replayed(point, cost):
            self._keep(found, cost, level)
        elif not level.is_near_tie():
            self._leave_undecided(level)
        return None

    def _keep(self, found: Replayed, cost: float, level: _Level) -> None:
        """A plan can cost more than its point did, as where it lands right on a percentile's jump."""
        status = self.workspace.status
        self.found = found if self.found is None or found.cost < self.found.cost else self.found
        if found.cost > cost + self.epsilon / 4 + self._doubt(cost):
            cost = min(float(found.cost), float(status["best"]))
            self._leave_undecided(level)
        lower_cutoff(status, cost)
        status["replayed"] = False

    def _is_new(self, case: Case, point: bytes) -> bool:
        """False if the point has passed this case already, as it can where floats and the replay differ."""
        passed = [level.case.key for level in self._levels if level.latest == point]
        return case.key not in passed and len(passed) < _MOST_CASES_AT_A_POINT + len(self.query.conditions)

    def _enter(self, case: Case, level: _Level, point: Floats) -> None:
        status = self.workspace.status
        box = level.workspace.stack.boxes[status["depth"]]
        handover, is_split = level.handed_to(case, box), False
        if handover.forgets and level.entry is not None:
            # Two cases that forget each other could hand one box to and fro for ever.
            is_split = self._actions.split_between(handover.box, point, box, level.entry)
        level.depth = int(status["depth"]) - (not is_split)
        level.handed_on += 1
        self._push(case, handover, point)

    def _resume(self, latest: Case) -> None:
        """Go on with the level above. If its case keeps passing plans that fail, the latest takes over."""
        level, status = self._levels[-1], self.workspace.status
        status["depth"], status["collected"], status["replayed"] = level.depth, True, False
        if level.handed_on >= _PATIENCE and level.depth >= 0:
            handover = level.handed_to(latest, level.workspace.box)
            if not handover.forgets:
                self._first = latest if len(self._levels) == 1 else self._first
                level.depth -= 1
                self._push(latest, handover, None)

    def _push(self, case: Case, handover: Handover | None, entry: Floats | None) -> None:
        aims = handover.aims if handover else (case.aims,)
        workspace = self._workspace_for(case, aims)
        workspace.begin(self.workspace.status["cutoff"], handover.box if handover else None)
        self._levels.append(_Level(case, aims, workspace, entry))

    def _pop(self) -> _Level:
        level = self._levels.pop()
        self._spare[level.case.program, level.case.model, len(level.aims)].append(level.workspace)
        return level

    def _leave_undecided(self, level: _Level) -> None:
        status = self.workspace.status
        self._undecided = min(self._undecided, self._surely(float(status["bound"])))
        self._undecided_boxes += 1
        status["replayed"] = False
        level.workspace.drop_box()

    def _workspace_for(self, case: Case, aims: tuple[Floats, ...]) -> Workspace:
        form, spare = members_of(case.model.decision).trees, self._spare[case.program, case.model, len(aims)]
        program = case.program.program(form, aims)
        if spare:
            spare[-1].program = program
            return spare.pop()
        return Workspace(program, len(program.root), form, forest_of(case.model.decision), self._status)
