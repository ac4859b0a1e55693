"""The box search for a plan that must work in several scenarios: one branch and bound, not many solves.

Each box is bounded by a single case. When its cheapest point passes that case but fails another, the search
of that box goes on under the other. A robust plan passes every case, so any of them gives a sound bound.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mace_causal.engines.adversary import ScenarioAdversary, further_scenarios
from mace_causal.engines.boxes.cases import Case, ScenarioProgram
from mace_causal.engines.boxes.cutoffs import GrowingCutoff
from mace_causal.engines.boxes.forest import forest_of
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.box import low_end, tighten
from mace_causal.engines.boxes.kernel.landings import moved_edge
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.boxes.rejected_landings import SlipProgram, SlipsInBoxes
from mace_causal.engines.boxes.workspace import SLICE, Workspace
from mace_causal.engines.protocol import Engine, Undecided
from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.predictors.forms import Trees
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario
from mace_causal.semantics.rounding import written_down
from mace_causal.spec.numbers import Bound, Floats, Ints, exact
from mace_causal.spec.variable import State

_EFFORT_OF_A_CANDIDATE = 20_000
_MOST_UNDECIDED = 100
_MOST_CASES_AT_A_POINT = 6


@dataclass
class _Level:
    """The search of one box under one case."""

    case: Case
    workspace: Workspace
    entry: Floats | None
    """The plan that this case broke."""
    depth: int = 0
    """Where its own stack stood when a box of it was handed on."""
    latest: bytes = b""
    """Its latest candidate."""


class RobustBoxSearch(GrowingCutoff):
    first_growth = 1.25

    def __init__(
        self,
        query: Query,
        model: Predictor,
        deadline: Deadline,
        proved: Bound,
        reference: Callable[[], Engine],
    ) -> None:
        assert isinstance(query.adversary, ScenarioAdversary)
        assert isinstance(model.decision.form, Trees)
        self._adversary, self._model, self._new_reference = query.adversary, model, reference
        others = {name for scenario in query.scenarios for name in query.statement(scenario).assignments}
        others.update(name for condition in query.conditions for name in condition.features)
        present = [name for name in query.world.parents if name in others and query.old[name] is not None]
        layout = Layout(query, model.decision.form, deadline, present)
        self.query, self.layout = query, layout
        self._programs: dict[object, ScenarioProgram] = {}
        self._spare: dict[object, list[Workspace]] = defaultdict(list)
        self._status = np.zeros(1, arrays.STATUS)
        self._status["best"], self._status["asking"] = math.inf, True
        self._first = self._case_of(self._adversary.active[-1], None)
        super().__init__(query, layout, self._workspace_for(self._first), deadline, proved)
        self._levels: list[_Level] = []
        self._undecided_boxes = 0
        self._quick_checks = [
            _QuickCheck(
                layout, search.program_for(scenario), self._program_for(scenario), scenario.acceptance[0]
            )
            for scenario in further_scenarios(query)
            if scenario.slips
            and isinstance(search := self._adversary.search_for(scenario.acceptance[0]), SlipsInBoxes)
        ]

    def _start_reference(self) -> Engine:
        return self._new_reference()

    def _gives_up(self) -> bool:
        return self._undecided_boxes >= _MOST_UNDECIDED

    def _search(self, cutoff: float, effort: float, *, unless_found: bool = False) -> bool:
        status = self.workspace.status
        while len(self._levels) > 1:
            self._leave()
        self._levels = [_Level(self._first, self.workspace, None)]
        self.workspace.begin(min(cutoff, status["best"] - status["gap"]))
        until = status["effort"] + effort
        while True:
            level = self._levels[-1]
            stop = level.workspace.advance(int(min(SLICE, effort)) + 1)
            if stop == arrays.FINISHED and len(self._levels) == 1:
                return True
            if stop == arrays.FINISHED:
                self._leave()
            elif stop == arrays.CANDIDATE:
                status["effort"] += _EFFORT_OF_A_CANDIDATE
                self._try_candidate(level)
            elif stop == arrays.NEAR_TIE and self._is_tie_rejected(level):
                level.workspace.drop_box()
            elif stop != arrays.PAUSED:
                self._leave_undecided(level)
            self.deadline.check()
            if self._gives_up():
                self._undecided = min(self._undecided, self.proved)
                return True
            if status["effort"] >= until and not (unless_found and status["best"] < math.inf):
                return False

    def _try_candidate(self, level: _Level) -> None:
        """Go on under a case that breaks the box's point, or keep it as the best plan."""
        status, point = (
            self.workspace.status,
            level.workspace.scratch.point[: len(self.layout.program.root)].copy(),
        )
        is_seen, level.latest = level.latest == point.tobytes(), point.tobytes()
        if is_seen and level.latest in self._failed:
            return
        for check in self._quick_checks:
            case = check.breaking(point, level.case, self.deadline)
            if case and self._is_new(case, level.latest):
                return self._enter(case, level, point)
        with suppress(Undecided):
            failing = self._adversary.counterexample(written_down(self.layout.plan(point)), self.deadline)
            case = failing and self._case_of(failing, level.case)
            if case and self._is_new(case, level.latest):
                return self._enter(case, level, point)
        cost = float(status["cost"])
        if found := self._replayed(point, cost):
            self.found = found if self.found is None or found.cost < self.found.cost else self.found
            status["best"], status["cutoff"] = cost, min(status["cutoff"], cost - status["gap"])
            status["replayed"] = False
        elif level.case.model.verdict(self._cell(level)) is not None:
            self._leave_undecided(level)
        return None

    def _is_new(self, case: Case, point: bytes) -> bool:
        """False if the point has passed this case already, as it can where floats and the replay differ."""
        passed = [level.case.key for level in self._levels if level.latest == point]
        return case.key not in passed and len(passed) < _MOST_CASES_AT_A_POINT + len(self.query.conditions)

    def _enter(self, case: Case, level: _Level, point: Floats) -> None:
        status = self.workspace.status
        box = level.workspace.stack.boxes[status["depth"]]
        inner, is_lossy = case.program.box_from(box, level.case, case.aims)
        # What the old case showed of a landing is forgotten, so two cases could hand one box to and fro.
        split = (
            self.layout.split_between(box, point, level.entry)
            if is_lossy and level.entry is not None
            else None
        )
        if split:
            side, edge, short = split
            tighten(inner, side, edge)
            tighten(box, side ^ 1, -short)
        level.depth = int(status["depth"]) - (not split)
        workspace = self._workspace_for(case)
        workspace.begin(status["cutoff"], inner)
        self._levels.append(_Level(case, workspace, point))

    def _leave(self) -> None:
        left, status = self._levels.pop(), self.workspace.status
        self._spare[left.case.program, left.case.model].append(left.workspace)
        status["depth"], status["collected"], status["replayed"] = self._levels[-1].depth, True, False

    def _leave_undecided(self, level: _Level) -> None:
        status = self.workspace.status
        self._undecided = min(self._undecided, self._surely(float(status["bound"])))
        self._undecided_boxes += 1
        status["replayed"] = False
        level.workspace.drop_box()

    def _is_tie_rejected(self, level: _Level) -> bool:
        """All of the box lands on the same leaves, so the model's word on one landing holds for all."""
        return not level.case.model.judge([self._cell(level)])[0]

    def _cell(self, level: _Level) -> State:
        """Values that reach the same leaves as the landing of the box's point."""
        program, point, form = (
            level.workspace.program,
            level.workspace.scratch.point,
            level.case.model.decision.form,
        )
        assert isinstance(form, Trees)
        state = dict(level.case.program.scenario.person.old)
        for (name, cuts), index in zip(form.cuts().items(), program.axes, strict=True):
            if index < 0:
                continue
            variable = program.variables[index]
            value = low_end(point, variable["intended" if variable["moves_cuts"] else "value"])
            if variable["moves_cuts"] and (cuts := np.unique(cuts[np.isfinite(cuts)])).size:
                whole, aim = bool(program.whole[variable["intended"]]), low_end(program.aims, index)
                edges = np.floor(cuts) + 1 if whole else np.nextafter(cuts, math.inf)
                passed = bisect_right(edges, value, key=lambda edge: moved_edge(variable, whole, edge, aim))
                value = edges[passed - 1] if passed else min(value, np.floor(cuts[0]) if whole else cuts[0])
            state[name] = exact(float(value))
        return state

    def _case_of(self, failing: Scenario, before: Case | None) -> Case:
        """Slips that have no room in the plan that failed keep the aims that they had."""
        program, (condition, *_) = self._program_for(failing), failing.acceptance
        aims = np.full(len(program.names), math.nan)
        for at, name in enumerate(program.names):
            slip = failing.slips.get(name)
            if slip and slip.aim is not None and (slip.radius or slip.overshoot):
                aims[at] = float(slip.aim)
            elif failing.slips and before and before.program is program:
                aims[at] = before.aims[at]
        is_trees = isinstance(condition, Predictor) and condition.decision.form.is_axis_aligned
        return Case(
            program, condition if is_trees and isinstance(condition, Predictor) else self._model, aims
        )

    def _program_for(self, failing: Scenario) -> ScenarioProgram:
        """The plain scenario is a landing with no slips, so it shares the program of those that have some."""
        alike = [s for s in self.query.scenarios if s.person is failing.person]
        if failing.slips or failing.person is self.query.request.person:
            alike = [s for s in alike if s.slips] or alike
        else:
            alike = [s for s in alike if s.is_intended]
        key = failing.person, alike[0].is_intended
        if key not in self._programs:
            conditions = [condition for scenario in alike for condition in scenario.acceptance]
            self._programs[key] = ScenarioProgram(self.layout, self.query, alike[0], conditions)
        return self._programs[key]

    def _workspace_for(self, case: Case) -> Workspace:
        form, spare = case.model.decision.form, self._spare[case.program, case.model]
        assert isinstance(form, Trees)
        program = case.program.with_trees(form)._replace(aims=case.program.aims_for_kernel(case.aims))
        if spare:
            spare[-1].program = program
            return spare.pop()
        return Workspace(program, len(program.root), form, forest_of(case.model.decision), self._status)


class _QuickCheck:
    """Puts a point of the search to the slips of one scenario, all in floats."""

    def __init__(
        self, layout: Layout, slips: SlipProgram, program: ScenarioProgram, model: Condition
    ) -> None:
        assert isinstance(model, Predictor)
        self._slips, self._program, self._model = slips, program, model
        pairs = [(register, layout.joints[name]["value"]) for name, register in slips.joints.items()]
        for name, row in slips.owners.items():
            pairs += [(row[field], layout.rows[name][field]) for field in ("value", "change", "acts")]
        self._to, self._from = (_sides(registers) for registers in np.array(pairs, np.int64).reshape(-1, 2).T)
        self._landed = np.array([slips.names.index(name) for name in program.names], np.int64)

    def breaking(self, point: Floats, before: Case, deadline: Deadline) -> Case | None:
        """None if there is no case that is sure to break it."""
        self._slips.program.blank[self._to] = point[self._from]
        start = np.full(len(self._slips.names), math.nan)
        if before.program is self._program:
            start[self._landed] = before.aims
        with suppress(Undecided):
            found = self._slips.rejected_landing(start, deadline)
            if found and found.is_certain:
                return Case(self._program, self._model, found.aims[self._landed])
        return None


def _sides(registers: Ints) -> Ints:
    return np.concatenate([2 * registers, 2 * registers + 1])
