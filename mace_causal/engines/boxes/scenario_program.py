"""A plan and its landing in one scenario, as one program for the compiled search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.box import ends, low_side, may_act, must_act
from mace_causal.engines.boxes.landings import Landings, in_causal_order
from mace_causal.engines.boxes.lowering import TapedLayout
from mace_causal.engines.boxes.members import members_of
from mace_causal.engines.boxes.scope import in_boxes
from mace_causal.engines.boxes.tape import Row, Tape
from mace_causal.predictors.conditions import Condition
from mace_causal.predictors.forms import Network, Trees
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario
from mace_causal.spec.expressions.tree import names
from mace_causal.spec.numbers import Bools, Floats

_MOST_COPIES = 12


class Handover(NamedTuple):
    """A box, ready to be searched under new aims."""

    box: Floats
    aims: tuple[Floats, ...]
    """For each copy of the landings."""
    forgets: bool
    """Whether something that was known of earlier landings had to go."""


class ScenarioProgram:
    """The plan's own program, followed by where it lands in one scenario.

    A search that changes its aims keeps what it has learned of the earlier landings. So the landings are laid
    out in several copies, each with its own aims. The trees test the last.
    """

    def __init__(
        self, layout: TapedLayout, query: Query, scenario: Scenario, conditions: list[Condition]
    ) -> None:
        self.scenario, self._layout, self._query = scenario, layout, query
        # Text rules and linear models become constraints. Networks are left out, which is generous.
        self._constraints = [
            c for c in conditions if all(form.is_affine for form in c.forms) and not in_boxes(c)
        ]
        self._predicates = [predicate.tree for c in conditions for predicate in c.predicates]
        models = filter(None, map(in_boxes, query.conditions))
        self._sloped = {name for model in models for name in members_of(model.decision).sloped}
        self._tape, self._rows = layout.tape.branch(), list[Row]()
        self._copies: list[tuple[Program, dict[str, int]]] = []
        self._programs: dict[tuple[Trees, int], Program] = {}
        self._shared = len(layout.program.root)
        landings = self._add_copy()
        self.names = list(landings.rows)
        self._parents = {name: landings.parents(name) for name in self.names}
        self._root = self._copies[0][0].root[self._shared :]
        """The sides of one copy, before anything is known of them."""
        self._follow = self._sides_that_follow(landings)

    def program(self, trees: Trees, aims: Sequence[Floats]) -> Program:
        """With a copy for each set of aims, which are in the order of `names`."""
        if (key := (trees, len(aims))) not in self._programs:
            while len(self._copies) < len(aims):
                self._add_copy()
            program, index = self._copies[len(aims) - 1]
            axes = np.array([index.get(str(axis), -1) for axis in trees.axes], np.int64)
            self._programs[key] = program._replace(axes=axes)
        program, joined = self._programs[key], np.concatenate(aims)
        box, first = program.aims.copy(), low_side(program.owners)
        box[first::2], box[first + 1 :: 2] = joined, -joined
        return program._replace(aims=box)

    def aimed_anew(self, box: Floats, earlier: Sequence[Floats], aims: Floats) -> Handover:
        """A box that was searched under `earlier` aims, or with none, in another program."""
        copies = box[self._shared :][: len(earlier) * len(self._root)].reshape(len(earlier), len(self._root))
        known, kept = self._root, []
        for copy, before in zip(copies, earlier, strict=True):
            changed = (aims != before) & ~(np.isnan(aims) & np.isnan(before))
            differs = self._follow[changed].any(axis=0)
            known = np.where(differs, known, np.maximum(known, copy))
            if differs.any():
                kept.append((copy, before))
        forgets = len(kept) >= _MOST_COPIES if earlier else len(box) > self._shared
        kept = [*kept[max(len(kept) + 1 - _MOST_COPIES, 0) :], (known, aims)]
        sides = np.concatenate([box[: self._shared], *(copy for copy, _ in kept)])
        return Handover(sides, tuple(aims for _, aims in kept), forgets)

    def contradicts_itself(self, box: Floats, aims: Sequence[Floats]) -> bool:
        """Whether two copies land a variable alike all over the box, and yet in ranges that do not meet.

        Their aims may differ in ways that make no difference there. Ranges cannot show that, as they round.
        """
        met: dict[object, tuple[float, float]] = {}
        for copy, own in enumerate(aims):
            ways: dict[str, object] = {}
            for at, name in enumerate(self.names):
                row = self._rows[copy * len(self.names) + at]
                is_cut_off = must_act(box, row) and not row["soft"]
                parents = () if is_cut_off else tuple(ways.get(parent) for parent in self._parents[name])
                way = ways[name] = name, _way_of_landing(box, row, float(own[at])), parents
                (low, high), (least, most) = ends(box, row["value"]), met.get(way, (-math.inf, math.inf))
                met[way] = low, high = max(low, least), min(high, most)
                if low > high:
                    return True
        return False

    def _add_copy(self) -> Landings:
        layout, query, scenario, tape = self._layout, self._query, self.scenario, self._tape
        owners = {name: dict(row) for name, row in layout.rows.items() if isinstance(name, str)}
        # A rival SCM may infer another value for a hidden variable, and then the plan's register is not its.
        tape.old, own = scenario.person.old, layout.program
        tape.moving = {
            name: at for name, at in layout.tape.moving.items() if tape.old[name] == query.old[name]
        }
        landings = Landings(tape, query, scenario, owners, own.owners + len(self._rows))
        is_rival = scenario.person is not query.request.person
        read = {parent for name in landings.assignments for parent in landings.parents(name)}
        read.update(name for condition in self._constraints for name in condition.features)
        read.update(name for tree in self._predicates for name in names(tree, "new"))
        for name in in_causal_order(scenario, landings.assignments):
            slip, row, assignment = scenario.slips.get(name), owners[name], landings.assignments[name]
            slips = bool(slip and (slip.radius or (slip.overshoot and name in query.levers)))
            is_driven = row["driven"] or assignment.follows_parents
            is_pushed = not landings.rows.keys().isdisjoint(landings.parents(name))
            if not (slips or is_pushed or (is_rival and is_driven)):
                continue
            # Children must see the same landing as the trees. Moved cuts give that only in whole numbers.
            moves_cuts = not (is_driven or row["levels"] or (name in read and not landings.is_round(name)))
            moves_cuts = moves_cuts and name not in self._sloped
            landings.add(name, moves_cuts=moves_cuts, has_step=name in read or not moves_cuts)
            if not moves_cuts:
                row["landing"] = len(tape.steps) - 1
            if scenario.is_intended:
                tape.limit(landings.rows[name]["value"], float(assignment.low), float(assignment.high))
        if is_rival:
            for constraint in query.statement(scenario).constraints:
                tape.require(tape.encode(constraint.predicate.tree))
        for tree in self._predicates:
            tape.require(tape.encode(tree))
        for condition in self._constraints:
            _require(tape, condition)
        self._rows += landings.rows.values()
        program = tape.program([*layout.joints.values(), *owners.values(), *self._rows], own.owners, ())
        program = program._replace(quantiles=own.quantiles, cdf=own.cdf, l2=own.l2, linf=own.linf)
        self._copies.append((program, {name: row["owner"] for name, row in owners.items()} | landings.index))
        return landings

    def _sides_that_follow(self, landings: Landings) -> Bools:
        """By landed variable: the sides of a copy whose values depend on its aim."""
        follow = np.zeros((len(self.names), self._shared + len(self._root)), bool)
        below = {name: {name} for name in self.names}
        for name in reversed(self.names):
            for parent in below.keys() & landings.parents(name):
                below[parent] |= below[name]
        constraints = max((registers.stop for registers in landings.registers.values()), default=0)
        for at, name in enumerate(self.names):
            for registers in map(landings.registers.__getitem__, below[name]):
                follow[at, low_side(registers.start) : low_side(registers.stop)] = True
            follow[at, low_side(constraints) :] = bool(landings.registers[name])
        return follow[:, self._shared :]


def _way_of_landing(box: Floats, row: Row, aim: float) -> float | None:
    """An aim that has the same effect all over the box: an end if it is out of reach, or None for no slip."""
    if math.isnan(aim) or not (row["radius"] or may_act(box, row)):
        return None
    if row["levels"]:
        return aim
    (low, high), (down, up) = ends(box, row["value"]), ends(box, row["change"])
    room = 0.0 if aim == np.floor(aim) or not row["is_round"] else 1.0
    if high + room < aim:
        return math.inf if row["radius"] or up > 0 else None
    if low - room > aim:
        return -math.inf if row["radius"] or down < 0 else None
    return aim


def _require(tape: Tape, condition: Condition) -> None:
    for form in condition.forms:
        assert isinstance(form, Network)
        for output in range(form.output_count):
            tape.require(tape.at_least_0(tape.affine(form, output)))
