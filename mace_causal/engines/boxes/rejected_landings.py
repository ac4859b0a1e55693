"""The search for a landing that trees reject: box search on the negated trees, with the plan fixed."""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mace_causal.engines.boxes.forest import forest_of, rejecting_forests
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Forest
from mace_causal.engines.boxes.kernel.box import high_side, low_side
from mace_causal.engines.boxes.landings import Landings, in_causal_order
from mace_causal.engines.boxes.launch import worsen
from mace_causal.engines.boxes.members import members_of
from mace_causal.engines.boxes.tape import NO_FIELDS, Row, Sum, Tape
from mace_causal.engines.boxes.workspace import SLICE, Workspace
from mace_causal.engines.protocol import SlipSearch, Undecided
from mace_causal.engines.worst_corner import NO_SLIP, ends_of
from mace_causal.predictors.forms import Decision
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario, Slip
from mace_causal.spec.actions import Plan, Set
from mace_causal.spec.numbers import Floats, Ints, exact

_EFFORT_FOR_WORST = 40_000
_FINEST_SPLIT = 1e-10
"""As a share of a variable's size."""


class Found(NamedTuple):
    aims: Floats
    """By variable, in the order of `SlipProgram.names`. NaN where it does not slip."""
    is_certain: bool
    """False if the trees are within rounding error of accepting that landing."""


class SlipProgram:
    """Every landing in one scenario. The plan is a parameter: it is written into the first registers."""

    def __init__(self, query: Query, scenario: Scenario, decision: Decision) -> None:
        self.query, self.scenario, self._decision = query, scenario, decision
        self._form = members_of(decision).trees
        wanted = {*query.statement(scenario).assignments, *self._form.axes}
        self.names = in_causal_order(scenario, {name for name in wanted if isinstance(name, str)})
        tape = Tape(scenario.person.old, self._takes, query.intervening_on)
        self.joints = {name: tape.register(0.0, 0.0, whole=True) for name in query.joint_actions}
        self.owners = {name: self._owner(tape, name) for name in self.names}
        landings = Landings(tape, query, scenario, self.owners, 0)
        for name in self.names:
            landings.add(name)
        axes = [landings.index.get(str(axis), -1) for axis in self._form.axes]
        program = tape.program(landings.rows.values(), 0, axes)
        self.program = program._replace(root=program.blank)
        self._no_plan, self._rows = program.blank.copy(), landings.rows
        self._values = np.array([low_side(row["value"]) for row in landings.rows.values()], np.int64)
        self._acts = np.array([low_side(row["acts"]) for row in landings.rows.values()], np.int64)
        self._drifts = self.program.variables["radius"] > 0
        self._any_aim = self.program._replace(aims=np.full(2 * len(self.names), -math.inf))
        self._slips = np.array([name in scenario.slips for name in self.names], bool)

    def _takes(self, joint: str) -> Sum:
        return Sum.of(self.joints[joint]) if joint in self.joints else Sum()

    def _owner(self, tape: Tape, name: str) -> Row:
        variable, old = self.query.world.variables[name], float(tape.old[name] or 0)
        size = max(
            abs(old), *(abs(float(end)) for end in variable.bounds or (0,) if math.isfinite(end)), 1e-100
        )
        return NO_FIELDS | {
            "value": tape.register(old, old, whole=variable.kind != "real"),
            "change": tape.register(0.0, 0.0),
            "acts": tape.register(0.0, 0.0, whole=True),
            "levels": len(variable.categories),
            "old": old,
            "negligible": _FINEST_SPLIT * size,
            "owner": -1,
        }

    def set_point(self, sides: Ints, edges: Floats) -> None:
        """Take the plan from a point of the search for plans."""
        self.program.blank[:] = self._no_plan
        self.program.blank[sides] = edges

    def set_plan(self, plan: Plan, slips: Mapping[str, Slip]) -> None:
        self.program.blank[:] = self._no_plan
        for name in plan.joint_actions:
            self._fix(self.joints[name], 1, 1)
        for name, action in plan.actions.items():
            lever, row = self.query.levers[name], self.owners[name]
            least, most = (name in slips and slips[name].changes) or (lever.change(action),) * 2
            self._fix(row["acts"], 1, 1)
            self._fix(row["change"], least, most)
            self._fix(row["value"], lever.old + least, lever.old + most)

    def round_exactly(self, scenario: Scenario, plan: Plan) -> None:
        """Give each variable that its parents do not move the exact ends of its landing.

        Floats round those outward, which takes an end that is right on a cut across it.
        """
        lowest, highest = (
            simulate(scenario.person, plan, {name: slip.aimed(aim) for name, slip in scenario.slips.items()})
            for aim in (-math.inf, math.inf)
        )
        for name, row in self._rows.items():
            is_set = isinstance(plan.actions.get(name), Set)
            low, high = lowest[name], highest[name]
            if (is_set or row["first_parent"] == row["last_parent"]) and low is not None and high is not None:
                self._fix(row["value"], low, high)

    def _fix(self, register: int, low: Fraction | int, high: Fraction | int) -> None:
        blank = self.program.blank
        blank[low_side(register)], blank[high_side(register)] = float(low), -float(high)

    def rejected_landing(self, deadline: Deadline, *, worst: bool = False) -> Found | None:
        """Aims under which the plan may be rejected; None if it is proved that there are none.

        The `worst` landing takes longer to find than any, but rules out more plans. May raise `Undecided`.
        """
        doubtful = None
        for workspace, forest in zip(self._rejecting, rejecting_forests(self._decision), strict=True):
            if self._finds_point(workspace, forest, deadline, worst):
                has_room = self._slips & (self._drifts | (self.program.blank[self._acts] > 0))
                found = self._worsened(np.where(has_room, workspace.scratch.best[self._values], math.nan))
                if found.is_certain:
                    return found
                doubtful = found
        return doubtful

    def _finds_point(self, workspace: Workspace, forest: Forest, deadline: Deadline, worst: bool) -> bool:
        status, needed = workspace.status, workspace.forest.needed
        status["best"], status["climbing"], needed[0] = math.inf, worst, forest.needed[0]
        workspace.begin(1.0)
        while True:
            stop = workspace.advance(_EFFORT_FOR_WORST if worst else SLICE)
            if status["best"] < math.inf or needed[0] > forest.needed[0]:
                return True
            if stop == arrays.FINISHED:
                return False
            if stop != arrays.PAUSED:
                raise Undecided
            deadline.check()

    def _worsened(self, start: Floats) -> Found:
        aims = self.program.aims
        aims[0::2], aims[1::2] = start, -start
        margin = worsen(self.program, forest_of(self._decision), self._scratch)
        return Found(aims[0::2].copy(), margin < 0)

    @cached_property
    def _scratch(self) -> arrays.Scratch:
        return Workspace(self.program, 0, self._form, forest_of(self._decision)).scratch

    @cached_property
    def _rejecting(self) -> list[Workspace]:
        sides, forests = len(self.program.blank), rejecting_forests(self._decision)
        workspaces = [
            Workspace(self._any_aim, sides, self._form, forest._replace(needed=forest.needed.copy()))
            for forest in forests
        ]
        for workspace in workspaces:
            workspace.status["gap"] = 1.0  # Every landing costs 0, so the first to be found ends the search.
        return workspaces


class SlipsInBoxes:
    """A `SlipSearch` for trees. What floats leave open goes to the `reference`."""

    def __init__(self, query: Query, decision: Decision, reference: SlipSearch) -> None:
        self._query, self._decision, self._reference = query, decision, reference
        self._programs: dict[object, SlipProgram] = {}

    def program_for(self, scenario: Scenario) -> SlipProgram:
        key = scenario.person, *((name, s.radius, s.overshoot) for name, s in scenario.slips.items())
        if key not in self._programs:
            self._programs[key] = SlipProgram(self._query, scenario, self._decision)
        return self._programs[key]

    def failing(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        with suppress(Undecided):
            found = self._failing(scenario, plan, deadline)
            if found or self._always_has_values(scenario, plan, deadline):
                return found
        return self._reference.failing(scenario, plan, deadline)

    def _always_has_values(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> bool:
        """Boxes pass over a landing at which an equation or the model has no value, which breaks a plan."""
        if not (self._query.is_curved or scenario.acceptance[0].predicates):
            return True
        from mace_causal.encoders.counterexample import always_has_values

        return always_has_values(self._query, scenario, plan, deadline)

    def suspect(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        program = self.program_for(scenario)
        program.set_plan(plan, scenario.slips)
        with suppress(Undecided):
            found = program.rejected_landing(deadline)
            if found and found.is_certain:
                return self._aimed(scenario, program, found)
            return found and self._failing(scenario, plan, deadline)
        return None

    def _aimed(self, scenario: Scenario, program: SlipProgram, found: Found) -> Scenario:
        """The scenario with the compiled search's aims, in exact numbers."""
        aims, slips = dict(zip(program.names, found.aims.tolist(), strict=True)), {}
        for name, slip in scenario.slips.items():
            aim = aims.get(name, math.nan)
            if math.isinf(aim) and aim not in ends_of(self._query, name, slip):
                raise Undecided
            slips[name] = NO_SLIP if math.isnan(aim) else slip.aimed(aim if math.isinf(aim) else exact(aim))
        return scenario.with_slips(slips)

    def _failing(self, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario | None:
        program = self.program_for(scenario)
        program.set_plan(plan, scenario.slips)
        for is_exact in (False, True):
            if is_exact:
                try:
                    program.round_exactly(scenario, plan)
                except Impossible:
                    break
            if (found := program.rejected_landing(deadline)) is None:
                return None
            aimed = self._aimed(scenario, program, found)
            if not replay(self._query.request.under(aimed), plan):
                return aimed
        raise Undecided
