"""Where a plan lands in one scenario, in the tables of the compiled search."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.tape import Row, Sum, Tape
from mace_causal.semantics.action_space import bounds_of
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario, Slip
from mace_causal.spec.expressions.tree import Expr, names
from mace_causal.spec.numbers import Bound

_LARGEST_EXACT_STRETCH = 2**20
_LARGEST_ROUND = 2**50


class Landings:
    """Adds a row for each landed variable to a tape that holds the plan. `owners` are the plan's own rows."""

    def __init__(
        self, tape: Tape, query: Query, scenario: Scenario, owners: Mapping[str, Row], first_index: int
    ) -> None:
        self.tape, self.query, self.scenario, self._owners = tape, query, scenario, owners
        self.assignments = query.statement(scenario).assignments
        self.rows: dict[str, Row] = {}
        self.index: dict[str, int] = {}
        self.registers: dict[str, range] = {}
        """By variable: those that its equation and its landing fill."""
        self._first_index = first_index

    def parents(self, name: str) -> list[str]:
        """The variables that can move it."""
        assignment = self.assignments.get(name)
        return sorted(names(assignment.natural, "new") & self.assignments.keys()) if assignment else []

    def is_round(self, name: str) -> bool:
        """A real variable is too if it steps and slips by whole numbers, as money does."""
        variable, owner = self.query.world.variables[name], self._owners[name]
        if variable.kind != "real":
            return True
        slip, assignment = self.scenario.slips.get(name, Slip()), self.assignments.get(name)
        if owner["owner"] < 0 or owner["driven"] or (assignment and assignment.follows_parents):
            return False
        if slip.stopped_by or not (owner["unit"] or name not in self.query.levers):
            return False
        numbers = (self.tape.old[name], variable.step, variable.max_change, slip.radius, slip.overshoot)
        ends = (number for number in (*numbers, *(variable.bounds or ())) if isinstance(number, Fraction))
        return all(number.denominator == 1 and abs(number) < _LARGEST_ROUND for number in ends)

    def add(self, name: str, *, moves_cuts: bool = False, has_step: bool = True) -> None:
        """Parents come first. Trees need no step for a variable that `moves_cuts`, but equations do."""
        tape, owner, variable = self.tape, self._owners[name], self.query.world.variables[name]
        old, lever, first = tape.old[name], self.query.levers.get(name), len(tape.whole)
        assert old is not None
        slip = self.scenario.slips.get(name, Slip())
        stops = slip.stopped_by or variable
        lowest, highest = bounds_of(stops, old)
        most = math.inf if stops.max_change is None else stops.max_change
        if variable.kind != "real":
            lowest, highest, most = -_whole(-lowest), _whole(highest), _whole(most)
        self.index[name] = self._first_index + len(self.rows)
        self.rows[name] = row = owner | _slip_fields(slip)
        row.update(
            old=float(old),
            intended=owner["value"],
            lowest=float(lowest),
            highest=float(highest),
            max_change=float(most),
            moves_cuts=moves_cuts,
            is_round=self.is_round(name),
            keeps_to_levels=variable.has_categories and not self.scenario.is_intended,
        )
        if has_step:
            assignment = self.assignments.get(name)
            natural = tape.encode(assignment.natural) if assignment else Sum(old)
            row["driven"] = owner["driven"] or bool(natural.terms) or natural.constant != old
            row["soft"] = bool(lever and lever.is_soft and row["driven"])
            row["natural"], row["first_parent"] = tape.stored(natural), len(tape.args)
            if assignment:
                self._list_parents(name, assignment.natural)
            row["last_parent"] = len(tape.args)
            row["value"] = tape.moving[name] = tape.declare(row["levels"], whole=variable.kind != "real")
            tape.define(arrays.LANDING, row["value"], row["levels"], self.index[name])
        self.registers[name] = range(first, len(tape.whole))

    def _list_parents(self, name: str, natural: Expr) -> None:
        """An action that only a rival SCM allows is never taken, and has no register."""
        tape = self.tape
        at_rest = {tape.moving[p]: float(tape.old[p] or 0) for p in self.parents(name) if p in tape.moving}
        for joint in sorted(names(natural, "takes")):
            at_rest.update(dict.fromkeys(tape.takes(joint).terms, 0.0))
        tape.args += at_rest.keys()
        tape.weights += at_rest.values()


def in_causal_order(scenario: Scenario, wanted: Collection[str]) -> list[str]:
    old = scenario.person.old
    return [name for name in scenario.person.world.parents if name in wanted and old[name] is not None]


def _slip_fields(slip: Slip) -> Row:
    """A stretch is a ratio of whole numbers where it can be, so that integers overshoot exactly."""
    stretch, parts = float(1 + slip.overshoot), 1.0
    if isinstance(slip.overshoot, Fraction):
        ratio = 1 + slip.overshoot
        if ratio.numerator < _LARGEST_EXACT_STRETCH:
            stretch, parts = float(ratio.numerator), float(ratio.denominator)
        elif stretch.is_integer() and stretch != ratio:
            stretch = math.nextafter(stretch, math.inf)
    return {"radius": float(slip.radius), "stretch": stretch, "stretch_parts": parts}


def _whole(end: Bound) -> Bound:
    return Fraction(math.floor(end)) if isinstance(end, Fraction) else end
