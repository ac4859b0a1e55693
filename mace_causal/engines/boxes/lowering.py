"""One row's query in the tables of the compiled search."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.box import category, low_end, must_act
from mace_causal.engines.boxes.tape import NO_FIELDS, Row, Sum, Tape, combined
from mace_causal.predictors.forms import Trees
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.semantics.statement import Statement
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Floats, exact, to_float
from mace_causal.spec.variable import Variable


@dataclass(eq=False)
class Layout:
    """The program of a query's first scenario. A joint action is a variable that can be set from 0 to 1."""

    query: Query
    trees: Trees
    rows: dict[str | int, Row]
    """The fields of each variable: by name, or by index for an axis that mixes several."""
    joints: dict[str, Row]
    sides: int
    """How many of a box's sides a leaf can test."""
    program: Program

    @property
    def statement(self) -> Statement:
        return self.query.statement(self.query.scenarios[0])

    def plan(self, point: Floats) -> Plan:
        """The actions at a point, in exact numbers."""
        actions = {}
        for name, lever in self.query.levers.items():
            row = self.rows[name]
            if must_act(point, row):
                moved, least = low_end(point, row["change"]), lever.variable.min_change
                if moved and not (lever.unit or row["soft"]):
                    change = exact(low_end(point, row["value"])) - lever.old
                else:
                    change = lever.in_steps(moved)
                if least and change and abs(change) < least:
                    change *= least / abs(change)
                actions[name] = lever.action(lever.within_range(change))
        return Plan(actions, tuple(name for name, row in self.joints.items() if must_act(point, row)))


def closed_positions(lever: Lever) -> tuple[int, ...]:
    """The categories that a lever's `options` leave out."""
    levels = len(lever.variable.categories)
    if lever.options is None or len(lever.options) == levels - 1:
        return ()
    return tuple(sorted(set(range(levels)) - {*lever.options, int(lever.old)}))


class TapedLayout(Layout):
    """One that is written down step by step. `others` are what further scenarios move or read."""

    def __init__(self, query: Query, trees: Trees, deadline: Deadline, others: Collection[str] = ()) -> None:
        self.query, self.trees, self.rows, self.joints, old = query, trees, {}, {}, query.old
        self.tape = tape = Tape(old, self._takes, query.intervening_on)
        self._quantiles: list[Floats] = []
        self._count = 0
        # What a leaf can test comes first, so that the tables by side stay short.
        for name in query.joint_actions:
            self.joints[name] = self._declare(Fraction(0), whole=True)
        read = [axis for axis in trees.axes if isinstance(axis, str) and old[axis] is not None]
        for name in dict.fromkeys([*self.statement.assignments, *read, *others]):
            variable, value = query.world.variables[name], old[name]
            assert value is not None
            self.rows[name] = self._declare(value, len(variable.categories), whole=variable.kind != "real")
        mixed = {index: axis for index, axis in enumerate(trees.axes) if not isinstance(axis, str)}
        self.rows.update({index: self._declare(Fraction(0), whole=False) for index in mixed})
        self.sides = len(tape.blank)
        tape.moving = {name: self.rows[name]["value"] for name in self.statement.assignments}
        for row in (*self.joints.values(), *self.rows.values()):
            row.update(change=tape.register(), acts=tape.register(0.0, 1.0, whole=True))
        for name, row in self.joints.items():
            row.update(unit=1, min_change=1, fixed_cost=float(query.objective.joint_fee(name)))
            self._define(row, Sum(), (0.0, 1.0))
        for key in self.rows:
            deadline.check()
            if isinstance(key, str):
                self._define_variable(query.world.variables[key])
            else:
                self.rows[key]["driven"] = True
                self._define(self.rows[key], tape.affine(mixed[key]), None)
        for constraint in (*self.statement.constraints, *query.constraints):
            self.tape.require(tape.encode(constraint.predicate.tree))
        for condition in query.scenarios[0].acceptance:
            for policy in condition.predicates:
                self.tape.require(tape.encode(policy.tree))
        self.program = self._program(bool(mixed), others)

    def _declare(self, old: Fraction, levels: int = 0, *, whole: bool) -> Row:
        value = self.tape.declare(levels, whole=whole)
        return NO_FIELDS | {"value": value, "levels": levels, "old": float(old)}

    def _define(self, row: Row, natural: Sum, changes: tuple[float, float] | None) -> None:
        row.update(natural=self.tape.stored(natural), owner=self._count)
        self.tape.limit(*((row["change"], *changes) if changes else (row["acts"], 0.0, 0.0)))
        self.tape.define(arrays.VARIABLE, row["value"], row["levels"], self._count)
        self._count += 1

    def _define_variable(self, variable: Variable) -> None:
        name, old = variable.name, self.tape.old[variable.name]
        assert old is not None
        row, lever = self.rows[name], self.query.levers.get(name)
        natural = Sum(old)
        if assignment := self.statement.assignments.get(name):
            natural = self.tape.encode(assignment.natural)
            self.tape.limit(row["value"], float(assignment.low), float(assignment.high))
        row["driven"] = bool(natural.terms) or natural.constant != old
        row["nominal"] = variable.kind == "categorical"
        if lever:
            self._price(row, lever)
        self._define(row, natural, (float(lever.low), float(lever.high)) if lever else None)
        if lever and not row["soft"]:
            for at in closed_positions(lever):
                if row["driven"]:
                    self.tape.require(
                        combined([(-1, Sum.of(r)) for r in (row["acts"], category(row["value"], at))], 2)
                    )
                else:
                    self.tape.limit(category(row["value"], at), 0.0, 0.0)

    def _price(self, row: Row, lever: Lever) -> None:
        variable, (down, up), price = lever.variable, lever.prices, lever.prices.dearer
        rate = price.in_floats.rate
        steepness = max(to_float(self.query.objective.steepness), 1.0) * (rate or 1.0)
        row.update(
            unit=float(lever.unit or 0),
            min_change=0.0 if lever.can_hold else float(max(variable.min_change, lever.unit or 0)),
            negligible=float(self.query.epsilon) / 1000 / steepness,
            rate=rate,
            rate_down=rate if down is up else float(down.rate),
            rate_up=rate if down is up else float(up.rate),
            fixed_cost=price.in_floats.fee,
            slope=price.in_floats.per_size,
            soft=lever.is_soft and row["driven"],
            can_hold=lever.can_hold,
        )
        if distribution := price.distribution:
            first, counts = sum(map(len, self._quantiles)), np.array(distribution.counts)
            self._quantiles.append(np.c_[np.array(distribution.values, float), counts / counts[-1]])
            row.update(
                weight=float(price.per_share),
                weight_down=float(down.per_share),
                weight_up=float(up.per_share),
            )
            row.update(first=first, last=first + len(counts))

    def _takes(self, name: str) -> Sum:
        if name in self.joints:
            return Sum.of(self.joints[name]["value"])
        return Sum.of(self.rows[name]["acts"]) if name in self.query.levers else Sum()

    def _program(self, mixes: bool, slipping: Collection[str]) -> Program:
        objective = self.query.objective
        read = set(self.tape.args) | {row["natural"] for row in self.rows.values()}
        for name, row in self.rows.items():
            row["coupled"] = mixes or row["soft"] or row["value"] in read or name in slipping
        order = {key: index for index, key in enumerate(self.rows, len(self.joints))}
        axes = [
            order.get(axis if isinstance(axis, str) else at, -1) for at, axis in enumerate(self.trees.axes)
        ]
        quantiles, cdf = np.concatenate([np.zeros((0, 2)), *self._quantiles]).T
        return self.tape.program((*self.joints.values(), *self.rows.values()), self._count, axes)._replace(
            quantiles=quantiles.copy(),
            cdf=cdf.copy(),
            l2=float(objective.euclidean),
            linf=float(objective.largest),
        )
