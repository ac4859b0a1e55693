"""A plan and its landing in one scenario, as one program for the compiled search."""

import numpy as np

from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.box import low_side
from mace_causal.engines.boxes.landings import Landings, in_causal_order
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.boxes.tape import Tape
from mace_causal.predictors.conditions import Condition
from mace_causal.predictors.forms import Network, Trees
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario
from mace_causal.spec.numbers import Bools, Floats


class ScenarioProgram:
    """The plan's own program, followed by where it lands in one scenario.

    Text rules and linear models become constraints on the landing. Networks are left out, which is generous.
    """

    def __init__(self, layout: Layout, query: Query, scenario: Scenario, conditions: list[Condition]) -> None:
        self.scenario, self._layout = scenario, layout
        owners = {name: dict(row) for name, row in layout.rows.items() if isinstance(name, str)}
        tape, count = layout.tape.branch(), len(layout.program.variables)
        self._landings = landings = Landings(tape, query, scenario, owners, count)
        is_rival = scenario.person is not query.request.person
        on_tape = [condition for condition in conditions if not any(map(_is_large, condition.forms))]
        read = {parent for name in landings.assignments for parent in landings.parents(name)}
        read.update(name for condition in on_tape for name in condition.features)
        for name in in_causal_order(scenario, landings.assignments):
            slip, row, assignment = scenario.slips.get(name), owners[name], landings.assignments[name]
            slips = bool(slip and (slip.radius or (slip.overshoot and name in query.levers)))
            is_driven = row["driven"] or assignment.follows_parents
            if (
                slips
                or (is_rival and is_driven)
                or not landings.rows.keys().isdisjoint(landings.parents(name))
            ):
                # Children must see the same landing as the trees. Moved cuts give that only for integers.
                moves_cuts = not (
                    is_driven or row["levels"] or (name in read and not tape.whole[row["value"]])
                )
                landings.add(name, moves_cuts=moves_cuts, has_step=name in read or not moves_cuts)
                if not moves_cuts:
                    row["landing"] = len(tape.steps) - 1
                if scenario.is_intended:
                    tape.limit(landings.rows[name]["value"], float(assignment.low), float(assignment.high))
        if is_rival:
            for constraint in query.statement(scenario).constraints:
                tape.require(tape.encode(constraint.predicate.tree))
        for condition in on_tape:
            _require(tape, condition)
        rows = [*layout.joints.values(), *owners.values(), *landings.rows.values()]
        own = layout.program
        self._program = tape.program(rows, count, ())._replace(
            quantiles=own.quantiles, cdf=own.cdf, l2=own.l2, linf=own.linf
        )
        self.names = list(landings.rows)
        self.shared = len(own.root)
        """How many sides belong to the plan."""
        self._owners = {name: row["owner"] for name, row in owners.items()}
        self._programs: dict[Trees, Program] = {}
        self._follow = self._sides_that_follow()

    def with_trees(self, trees: Trees) -> Program:
        if trees not in self._programs:
            index = self._owners | self._landings.index
            axes = np.array([index.get(str(axis), -1) for axis in trees.axes], np.int64)
            self._programs[trees] = self._program._replace(axes=axes)
        return self._programs[trees]

    def aims_for_kernel(self, aims: Floats) -> Floats:
        box, first = self._program.aims.copy(), low_side(self._program.owners)
        box[first::2], box[first + 1 :: 2] = aims, -aims
        return box

    def box_from(
        self, box: Floats, was: "ScenarioProgram", before: Floats, aims: Floats
    ) -> tuple[Floats, bool]:
        """What still holds of a box from another program or other aims, and whether that may be less."""
        root = self._program.root
        if was is not self:
            return np.concatenate([box[: self.shared], root[self.shared :]]), len(box) > self.shared
        changed = (aims != before) & ~(np.isnan(aims) & np.isnan(before))
        stale = self._follow[changed].any(axis=0)
        return np.where(stale, root, box), bool(stale.any())

    def _sides_that_follow(self) -> Bools:
        """By landed variable: the sides whose values depend on its aim."""
        landings, sides = self._landings, len(self._program.root)
        follow, below = np.zeros((len(self.names), sides), bool), {name: {name} for name in self.names}
        for name in reversed(self.names):
            for parent in below.keys() & landings.parents(name):
                below[parent] |= below[name]
        last = max((registers.stop for registers in landings.registers.values()), default=self.shared // 2)
        for at, name in enumerate(self.names):
            for registers in map(landings.registers.__getitem__, below[name]):
                follow[at, low_side(registers.start) : low_side(registers.stop)] = True
            follow[at, low_side(last) :] = bool(landings.registers[name])
        return follow


def _is_large(form: object) -> bool:
    return not (isinstance(form, Network) and form.is_affine)


def _require(tape: Tape, condition: Condition) -> None:
    for predicate in condition.predicates:
        tape.require(tape.encode(predicate.tree))
    for form in condition.forms:
        assert isinstance(form, Network)
        for output in range(form.output_count):
            tape.require(tape.at_least_0(tape.affine(form, output)))
