"""One row's query in the tables of the compiled search."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Program
from mace_causal.engines.boxes.kernel.box import category, low_end, must_act, narrow
from mace_causal.engines.boxes.tape import Sum, Tape, combined, minus
from mace_causal.predictors.forms import Network, Trees
from mace_causal.predictors.to_expression import term_expression
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Floats, exact
from mace_causal.spec.variable import Variable

_NO_FIELDS = dict.fromkeys(arrays.VARIABLES.names or (), 0)


class Layout:
    """The program of a query. A joint action is laid out as a variable that can be set from 0 to 1."""

    def __init__(self, query: Query, trees: Trees, deadline: Deadline) -> None:
        self.query, self.trees = query, trees
        self.statement, old = query.statement(query.scenarios[0]), query.old
        self.tape = tape = Tape(old, self._acts, self._takes)
        self.rows: dict[str | int, dict[str, Any]] = {}
        """The fields of each variable: by name, or by index for an axis that mixes several."""
        self.joints: dict[str, dict[str, Any]] = {}
        self._limits: list[tuple[int, float, float]] = []
        self._quantiles: list[Floats] = []
        self._count = 0
        # What a leaf can test comes first, so that the tables by side stay short.
        for name in query.joint_actions:
            self.joints[name] = self._declare(Fraction(0), whole=True)
        read = [axis for axis in trees.axes if isinstance(axis, str) and old[axis] is not None]
        for name in dict.fromkeys([*self.statement.assignments, *read]):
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
                self._define(self.rows[key], self._mixture(mixed[key]), None)
        for constraint in (*self.statement.constraints, *query.constraints):
            self._require(tape.encode(constraint.predicate.tree))
        self.program = self._program(bool(mixed))

    def plan(self, point: Floats) -> Plan:
        """The actions at a point, in exact numbers."""
        actions = {}
        for name, lever in self.query.levers.items():
            row = self.rows[name]
            if must_act(point, row):
                change = exact(low_end(point, row["change"]))
                if lever.unit:
                    change = round(change / lever.unit) * lever.unit
                elif change and not row["soft"]:
                    change = exact(low_end(point, row["value"])) - lever.old
                if change and abs(change) < lever.variable.min_change:
                    change *= lever.variable.min_change / abs(change)
                actions[name] = lever.action(Fraction(min(max(change, lever.low), lever.high)))
        return Plan(actions, tuple(name for name, row in self.joints.items() if must_act(point, row)))

    def _declare(self, old: Fraction, levels: int = 0, *, whole: bool) -> dict[str, Any]:
        value = self.tape.register(*((0.0, levels - 1.0) if levels else ()), whole=whole)
        for _ in range(levels):
            self.tape.register(0.0, 1.0, whole=True)
        return _NO_FIELDS | {"value": value, "levels": levels, "old": float(old)}

    def _define(self, row: dict[str, Any], natural: Sum, changes: tuple[float, float] | None) -> None:
        tape = self.tape
        row["natural"] = tape.stored(natural)
        self._limits.append((row["change"], *changes) if changes else (row["acts"], 0.0, 0.0))
        for register in range(row["value"], category(row["value"], row["levels"])):
            tape.defined_by[register] = len(tape.steps)
        tape.steps.append((arrays.VARIABLE, row["value"], self._count, row["levels"], 0.0, 0.0))
        self._count += 1

    def _define_variable(self, variable: Variable) -> None:
        name, old = variable.name, self.tape.old[variable.name]
        assert old is not None
        row, lever = self.rows[name], self.query.levers.get(name)
        natural = Sum(old)
        if assignment := self.statement.assignments.get(name):
            natural = self.tape.encode(assignment.natural)
            self._limits.append((row["value"], float(assignment.low), float(assignment.high)))
        row["driven"] = bool(natural.terms) or natural.constant != old
        row["nominal"] = variable.kind == "categorical"
        if lever:
            self._price(row, lever)
        self._define(row, natural, (float(lever.low), float(lever.high)) if lever else None)
        if lever and lever.options is not None and not row["soft"]:
            for at in set(range(row["levels"])) - {*lever.options, int(lever.old)}:
                if row["driven"]:
                    self._require(
                        combined([(-1, Sum.of(r)) for r in (row["acts"], category(row["value"], at))], 2)
                    )
                else:
                    self._limits.append((category(row["value"], at), 0.0, 0.0))

    def _price(self, row: dict[str, Any], lever: Lever) -> None:
        variable, price, rate = lever.variable, lever.price, float(lever.price.rate)
        steepness = max(float(self.query.objective.steepness), 1.0) * (rate or float(variable.rate) or 1.0)
        row.update(
            unit=float(lever.unit or 0),
            min_change=0.0 if lever.can_hold else float(max(variable.min_change, lever.unit or 0)),
            negligible=float(self.query.epsilon) / 1000 / steepness,
            rate=rate,
            fixed_cost=float(price.fee),
            slope=float(price.per_size),
            soft=lever.is_soft and row["driven"],
            can_hold=lever.can_hold,
        )
        if distribution := price.distribution:
            first, counts = sum(map(len, self._quantiles)), np.array(distribution.counts)
            self._quantiles.append(np.c_[np.array(distribution.values, float), counts / counts[-1]])
            row.update(weight=float(price.per_share), first=first, last=first + len(counts))

    def _takes(self, name: str) -> Sum:
        if name in self.joints:
            return Sum.of(self.joints[name]["value"])
        return Sum.of(self.rows[name]["acts"]) if name in self.query.levers else Sum()

    def _acts(self, name: str) -> Sum:
        first, *others = map(self._takes, self.query.intervening_on(name))
        return self.tape.greatest([first, *others]) if others else first

    def _mixture(self, axis: Network) -> Sum:
        """What the library may compute on an axis that mixes variables."""
        tape, (layer,) = self.tape, axis.layers
        terms = [tape.encode(term_expression(term, tape.old[term.feature] is None)) for term in axis.terms]
        sizes = [tape.greatest([term, minus(term)]) for term in terms]
        error = combined(
            zip(map(Fraction, layer.weight_error[:, 0]), sizes, strict=True), Fraction(layer.bias_error[0])
        )
        parts = zip(map(Fraction, layer.weights[:, 0]), terms, strict=True)
        rounding = tape.times(Sum.of(tape.register(-2.0, 2.0)), error)
        return combined([*parts, (1, rounding)], Fraction(layer.bias[0]))

    def _require(self, truth: Sum) -> None:
        if not truth.terms:  # Only a step can find that a range is empty.
            truth = self.tape.step(arrays.MIN, [self.tape.stored(truth)], whole=True)
        self._limits.append((self.tape.stored(truth), 1.0, math.inf))

    def _program(self, mixes: bool) -> Program:
        query, tape = self.query, self.tape
        root = np.array(tape.blank, float)
        for register, low, high in self._limits:
            narrow(root, register, low, high)
        read = set(tape.args) | {row["natural"] for row in self.rows.values()}
        for row in self.rows.values():
            row["coupled"] = mixes or row["soft"] or row["value"] in read
        order = {key: index for index, key in enumerate(self.rows, len(self.joints))}
        axes = [
            order.get(axis if isinstance(axis, str) else at, -1) for at, axis in enumerate(self.trees.axes)
        ]
        quantiles, cdf = np.concatenate([np.zeros((0, 2)), *self._quantiles]).T
        return Program(
            np.array(tape.steps, arrays.STEP),
            np.array(tape.args, np.int64),
            np.array(tape.weights, float),
            np.array(
                [tuple(r.values()) for r in (*self.joints.values(), *self.rows.values())], arrays.VARIABLES
            ),
            np.array(tape.whole, bool),
            np.array(tape.defined_by, np.int64),
            np.array(tape.blank, float),
            root,
            quantiles.copy(),
            cdf.copy(),
            np.array(axes, np.int64),
            float(query.objective.euclidean),
            float(query.objective.largest),
        )
