"""What a robust search bounds its boxes by: one scenario, one tree model in it, and one set of aims."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from mace_causal.engines.adversary import ScenarioAdversary, further_scenarios
from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.box import low_end
from mace_causal.engines.boxes.kernel.landings import moved_edge
from mace_causal.engines.boxes.lowering import TapedLayout
from mace_causal.engines.boxes.members import members_of
from mace_causal.engines.boxes.rejected_landings import SlipProgram, SlipsInBoxes
from mace_causal.engines.boxes.scenario_program import ScenarioProgram
from mace_causal.engines.boxes.scope import along_features
from mace_causal.engines.protocol import Undecided
from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import replay
from mace_causal.semantics.request import Scenario
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Floats, exact
from mace_causal.spec.variable import State


@dataclass(frozen=True, eq=False)
class Case:
    """Every robust plan passes it, so a box in which no plan does can be dropped."""

    program: ScenarioProgram
    model: Predictor
    aims: Floats
    """In the order of the program's `names`. NaN where a variable does not slip."""

    @property
    def key(self) -> tuple[ScenarioProgram, Predictor, bytes]:
        return self.program, self.model, self.aims.tobytes()

    def landing(self, program: Program, point: Floats) -> State:
        """Values that reach the same leaves as a point does under this case."""
        state = dict(self.program.scenario.person.old)
        for (name, cuts), index in zip(
            members_of(self.model.decision).trees.cuts().items(), program.axes, strict=True
        ):
            if index < 0:
                continue
            variable, cuts = program.variables[index], np.unique(cuts[np.isfinite(cuts)])
            value = low_end(point, variable["intended" if variable["moves_cuts"] else "value"])
            if variable["moves_cuts"] and cuts.size:
                whole, aim = bool(program.whole[variable["intended"]]), low_end(program.aims, index)
                cuts = np.floor(cuts) if whole else cuts
                edges = cuts + 1 if whole else np.nextafter(cuts, math.inf)
                passed = bisect_right(edges, value, key=partial(moved_edge, variable, aim=aim))
                value = edges[passed - 1] if passed else cuts[0]
            state[name] = exact(float(value))
        return state


class Cases:
    """Makes the cases of one query, from the scenarios that break its plans."""

    def __init__(
        self, layout: TapedLayout, query: Query, adversary: ScenarioAdversary, model: Predictor
    ) -> None:
        self._layout, self._query, self._adversary, self._model = layout, query, adversary, model
        self._programs: dict[object, ScenarioProgram] = {}
        self._checks = []
        for scenario in further_scenarios(query):
            (condition,) = scenario.acceptance
            if scenario.slips and isinstance(search := adversary.search_for(condition), SlipsInBoxes):
                program, trees = self._program_for(scenario), self._trees_for(condition)
                self._checks.append(_SlipCheck(layout, search.program_for(scenario), program, trees))

    def breaking(self, point: Floats, deadline: Deadline) -> Iterator[tuple[Case, bool]]:
        """Slips that break a point, found in floats alone, and whether that is sure. There may be others."""
        return filter(None, (check.breaking(point, deadline) for check in self._checks))

    def breaking_exactly(self, plan: Plan, deadline: Deadline) -> Case | None:
        """A case in which the replay or a proof finds that the plan fails."""
        first = self._query.scenarios[0]
        if not replay(self._query.request.under(first), plan):
            return self.case_of(first)
        with suppress(Undecided):
            failing = self._adversary.counterexample(plan, deadline)
            return self.case_of(failing) if failing else None
        return None

    def case_of(self, failing: Scenario) -> Case:
        program = self._program_for(failing)
        aims = np.full(len(program.names), math.nan)
        for at, name in enumerate(program.names):
            slip = failing.slips.get(name)
            if slip and slip.aim is not None and (slip.radius or slip.overshoot):
                aims[at] = float(slip.aim)
        return Case(program, self._trees_for(failing.acceptance[0]), aims)

    def _trees_for(self, condition: Condition) -> Predictor:
        """Other conditions are part of a scenario's program, so their cases go with the model's own trees."""
        return along_features(condition) or self._model

    def _program_for(self, failing: Scenario) -> ScenarioProgram:
        """The plain scenario is a landing with no slips, so it shares the program of those that have some."""
        alike = [scenario for scenario in self._query.scenarios if scenario.person is failing.person]
        if failing.slips or failing.person is self._query.request.person:
            alike = [scenario for scenario in alike if scenario.slips] or alike
        else:
            alike = [scenario for scenario in alike if scenario.is_intended]
        key = failing.person, alike[0].is_intended
        if key not in self._programs:
            conditions = [condition for scenario in alike for condition in scenario.acceptance]
            self._programs[key] = ScenarioProgram(self._layout, self._query, alike[0], conditions)
        return self._programs[key]


class _SlipCheck:
    """Puts a point of the search for plans to the slips of one scenario."""

    def __init__(
        self, layout: TapedLayout, slips: SlipProgram, program: ScenarioProgram, model: Predictor
    ) -> None:
        self._slips, self._program, self._model = slips, program, model
        pairs = [(slips.joints[name], row["value"]) for name, row in layout.joints.items()]
        for name, row in slips.owners.items():
            pairs += [(row[field], layout.rows[name][field]) for field in ("value", "change", "acts")]
        registers = np.array(pairs, np.int64).reshape(-1, 2)
        self._to, self._from = np.concatenate([2 * registers, 2 * registers + 1]).T
        self._landed = np.array([slips.names.index(name) for name in program.names], np.int64)

    def breaking(self, point: Floats, deadline: Deadline) -> tuple[Case, bool] | None:
        self._slips.set_point(self._to, point[self._from])
        with suppress(Undecided):
            found = self._slips.rejected_landing(deadline, worst=True)
            if found:
                return Case(self._program, self._model, found.aims[self._landed]), found.is_certain
        return None
