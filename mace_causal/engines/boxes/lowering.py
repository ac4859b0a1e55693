"""A query and a model, laid out in the tables of the compiled search."""

import math
from fractions import Fraction
from itertools import combinations, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Forest, Program
from mace_causal.engines.boxes.kernel.box import category, low_end, must_act, narrow
from mace_causal.engines.boxes.tape import Sum, Tape, combined, minus, negation
from mace_causal.predictors.forms import Above, Decision, Is, Network, Term, Trees, Value
from mace_causal.semantics.query import Lever, Query
from mace_causal.spec.actions import Add, Plan, Set
from mace_causal.spec.numbers import Floats, exact, exact_cut
from mace_causal.spec.person import as_number
from mace_causal.spec.variable import Variable

_SCORE_BITS = 34  # leaves room for the rounding of sums of shares of scores
_FORESTS: WeakKeyDictionary[Decision, Forest] = WeakKeyDictionary()
_NO_FIELDS = dict.fromkeys(arrays.VARIABLES.names or (), 0)


def forest_of(decision: Decision) -> Forest:
    if decision not in _FORESTS:
        _FORESTS[decision] = _forest(decision)
    return _FORESTS[decision]


def _forest(decision: Decision) -> Forest:
    trees = decision.form
    assert isinstance(trees, Trees)
    nodes = np.zeros(len(trees.axis), arrays.NODE)
    for name in arrays.NODE.names or ():
        nodes[name] = getattr(trees, name)
    leaves, count = (trees.axis < 0)[:, None], len(trees.roots)
    errors = np.where(leaves, trees.errors, 0.0)
    best = np.where(errors > 0, np.nextafter(trees.values + errors, np.inf), trees.values * leaves)
    scale = 2.0 ** (_SCORE_BITS - np.frexp(count * np.abs(best).max(axis=0, initial=0.0))[1].clip(-900))
    zeros = [
        -(Fraction(base) + Fraction(error)) * Fraction(factor)
        for base, error, factor in zip(trees.base, trees.base_error, scale, strict=True)
    ]
    needed = [math.floor(z) + 1 if s else math.ceil(z) for z, s in zip(zeros, decision.strict, strict=True)]
    return Forest(
        nodes,
        np.array(trees.roots, np.int64),
        np.array(trees.left_sets, bool, order="C", ndmin=2),
        np.ascontiguousarray(np.ceil(best * scale)),
        np.array(needed, float),
        3 * scale * (count * errors.max(axis=0, initial=0.0) + trees.base_error + decision.odds_error)
        + (count + 2),
        scale,
        math.inf if decision.odds is None else (decision.odds + decision.odds_error) * (1 + 1e-12),
    )


class Layout:
    """The program of a query. A joint action is laid out as a variable that can be set from 0 to 1."""

    def __init__(self, query: Query, trees: Trees) -> None:
        self.query, self.trees = query, trees
        self.tape = tape = Tape(query.old, self._acts)
        self.rows: dict[str | int, dict[str, Any]] = {}
        """The fields of each variable: by name, or by index for an axis that mixes several."""
        self.joints: dict[str, dict[str, Any]] = {}
        self._limits: list[tuple[int, float, float]] = []
        self._quantiles: list[Floats] = []
        self._count = 0
        # What a leaf can test comes first, so that the tables by side stay short.
        for name in query.joint_actions:
            self.joints[name] = self._declare(Fraction(0), whole=True)
        read = [axis for axis in trees.axes if isinstance(axis, str) and query.old[axis] is not None]
        for name in dict.fromkeys([*query.limits, *read]):
            variable, old = query.world.variables[name], query.old[name]
            assert old is not None
            self.rows[name] = self._declare(old, len(variable.categories), whole=variable.kind != "real")
        mixed = {index: axis for index, axis in enumerate(trees.axes) if not isinstance(axis, str)}
        self.rows.update({index: self._declare(Fraction(0), whole=False) for index in mixed})
        self.sides = len(tape.blank)
        tape.moving = {name: self.rows[name]["value"] for name in query.limits}
        for row in (*self.joints.values(), *self.rows.values()):
            row.update(change=tape.register(), acts=tape.register(0.0, 1.0, whole=True))
        for name, row in self.joints.items():
            row.update(unit=1, min_change=1, fixed_cost=float(query.world.joint_actions[name].cost))
            self._define(row, Sum(), (0.0, 1.0))
        for key in self.rows:
            if isinstance(key, str):
                self._define_variable(query.world.variables[key])
            else:
                self.rows[key]["driven"] = True
                self._define(self.rows[key], self._mixture(mixed[key]), None)
        self._restrict()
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
        query, name = self.query, variable.name
        row, lever, natural = self.rows[name], query.levers.get(name), self._natural(variable)
        row["driven"] = bool(natural.terms) or natural.constant != query.old[name]
        row["nominal"] = variable.kind == "categorical"
        if name in query.limits:
            self._limits.append((row["value"], *map(float, query.limits[name])))  # type: ignore[arg-type]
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
        variable, cost, rate = lever.variable, self.query.cost, float(lever.rate)
        distribution = self.query.world.distributions.get(variable.name) if cost.percentile else None
        norms = float(cost.l1 + cost.l2 + cost.linf + cost.percentile)
        row.update(
            unit=float(lever.unit or 0),
            min_change=0.0 if lever.can_hold else float(max(variable.min_change, lever.unit or 0)),
            negligible=float(self.query.epsilon)
            / 1000
            / (max(norms, 1.0) * (rate or float(variable.rate) or 1.0)),
            rate=rate,
            fixed_cost=float(cost.l0 + variable.fixed_cost),
            slope=float(cost.l1 if distribution else cost.l1 + cost.percentile),
            soft=lever.is_soft and row["driven"],
            can_hold=lever.can_hold,
        )
        if distribution:
            first, counts = sum(map(len, self._quantiles)), np.array(distribution.counts)
            self._quantiles.append(np.c_[np.array(distribution.values, float), counts / counts[-1]])
            row.update(weight=float(cost.percentile * variable.weight), first=first, last=first + len(counts))

    def _effects(self, name: str) -> list[tuple[Sum, Set | Add]]:
        joints = self.query.world.joint_actions
        return [
            (Sum.of(row["value"]), joints[key].effects[name])
            for key, row in self.joints.items()
            if name in joints[key].effects
        ]

    def _acts(self, name: str) -> Sum:
        if name in self.query.world.joint_actions:
            return Sum.of(self.joints[name]["value"]) if name in self.joints else Sum()
        own = Sum.of(self.rows[name]["acts"]) if name in self.query.levers else Sum()
        others = [taken for taken, _ in self._effects(name)]
        return self.tape.greatest([own, *others]) if others else own

    def _natural(self, variable: Variable) -> Sum:
        """Eq. 7, and then the joint actions."""
        tape, old = self.tape, self.query.old[variable.name]
        assert old is not None
        value = Sum(old)
        if mechanism := self.query.mechanisms.get(variable.name):
            after = tape.encode(mechanism.tree)
            value = combined([(1, after)], -mechanism.before)
            if variable.kind == "categorical":
                value = tape.choice(tape.is_0(value), Sum(old), after)
            else:
                value = self._nearest(variable, combined([(1, value)], as_number(variable, old)))
        for taken, effect in self._effects(variable.name):
            if isinstance(effect, Add):
                value = combined([(1, value), (effect.amount, taken)])
            else:
                value = tape.choice(taken, Sum(effect.value), value)
        return value

    def _nearest(self, variable: Variable, value: Sum) -> Sum:
        if variable.kind != "ordinal" or not variable.numbers:
            return self.tape.rounded(value) if variable.kind == "integer" else value
        levels = sorted((number, at) for at, number in enumerate(variable.numbers))
        rises = [
            (up - down, self.tape.at_least_0(combined([(1, value)], -(below + above) / 2)))
            for (below, down), (above, up) in pairwise(levels)
        ]
        return combined(rises, levels[0][1])

    def _mixture(self, axis: Network) -> Sum:
        """What the library may compute on an axis that mixes variables."""
        tape, (layer,) = self.tape, axis.layers
        terms = [self._term(term) for term in axis.terms]
        sizes = [tape.greatest([term, minus(term)]) for term in terms]
        error = combined(
            zip(map(Fraction, layer.weight_error[:, 0]), sizes, strict=True), Fraction(layer.bias_error[0])
        )
        parts = zip(map(Fraction, layer.weights[:, 0]), terms, strict=True)
        rounding = tape.times(Sum.of(tape.register(-2.0, 2.0)), error)
        return combined([*parts, (1, rounding)], Fraction(layer.bias[0]))

    def _term(self, term: Term) -> Sum:
        tape, old = self.tape, self.query.old[term.feature]
        if term.feature in tape.moving:
            value = tape.value(term.feature)
            if isinstance(term, Is):
                return Sum.of(category(tape.moving[term.feature], term.position))
            if isinstance(term, Above) and math.isfinite(term.cut):
                return negation(tape.at_least_0(combined([(-1, value)], exact_cut(term.cut)[0])))
            if isinstance(term, Value):
                value = tape.greatest([value, Sum(Fraction(term.low))]) if term.low > -math.inf else value
                return tape.least([value, Sum(Fraction(term.high))]) if term.high < math.inf else value
        return Sum(Fraction(term.at(math.nan if old is None else float(old))))

    def _require(self, truth: Sum) -> None:
        if not truth.terms:  # Only a step can find that a range is empty.
            truth = self.tape.step(arrays.MIN, [self.tape.stored(truth)], whole=True)
        self._limits.append((self.tape.stored(truth), 1.0, math.inf))

    def _restrict(self) -> None:
        query, tape, world = self.query, self.tape, self.query.world
        taken = {name: Sum.of(self.rows[name]["acts"]) for name in query.levers}
        taken |= {name: Sum.of(row["value"]) for name, row in self.joints.items()}
        for rule in (*query.rules, *([query.goal] if query.goal else [])):
            self._require(tape.encode(rule.tree))
        for name, condition in world.when.items():
            if name in taken:
                self._require(tape.greatest([negation(taken[name]), tape.encode(condition.tree)]))
        if world.max_actions is not None:
            self._require(combined([(-1, acts) for acts in taken.values()], world.max_actions + 1))
        for name in query.limits if self.joints else ():
            falling = [(joint, isinstance(effect, Set)) for joint, effect in self._effects(name)]
            if name in query.levers:
                falling.append((taken[name], not query.levers[name].is_soft))
            for (first, first_sets), (second, second_sets) in combinations(falling, 2):
                if first_sets or second_sets:
                    self._require(combined([(-1, first), (-1, second)], 2))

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
            float(query.cost.l2),
            float(query.cost.linf),
        )
