"""A query as a program over how much each variable changes.

Every plan that works is a point of it, at no higher cost. It leaves out `min_change`, `max_actions` and
rules that are not linear, which can only lower its bound. If one binds, the candidate fails the replay.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from mace_causal.engines.linear.branching import keeps_to
from mace_causal.engines.linear.program import ROUNDING, VAST, Limit, Program, Side, Terms
from mace_causal.engines.linear.rules import Case, Rules
from mace_causal.predictors.forms import Network, as_point
from mace_causal.predictors.terms import Is, Missing, Term, Value, features_of
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.semantics.rounding import as_written
from mace_causal.semantics.screen import has_linear_equations
from mace_causal.semantics.statement import Assignment
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.tree import Expr
from mace_causal.spec.numbers import Bound, to_float

_MOST_MOVING = 60
_CEILING = 100
"""Times what the dearest plan roughly costs. It gives an end to an action that has none."""


def suits(query: Query) -> bool:
    """Whether the equations, the model and the cost are all linear."""
    model = query.conditions[0]
    if not model.forms:
        # Text goes to the formulas, which settle its ties exactly. A closed form may have no model at all.
        return all(text.tree.op == "truth" for text in model.predicates) and is_linear_in(query, ())
    form = model.forms[0]
    if model.is_coarse or not isinstance(form, Network) or len(form.layers) > 1:
        return False
    return is_linear_in(query, form.terms)


def is_linear_in(query: Query, inputs: Iterable[Term]) -> bool:
    """Whether the equations, the cost and these inputs of a model are all linear in the actions."""
    if not has_linear_equations(query) or query.request.goal or query.joint_actions:
        return False
    objective, moving = query.objective, query.statement(query.scenarios[0]).assignments
    return (
        not (objective.euclidean or objective.largest)
        and 0 < len(query.levers) <= len(moving) <= _MOST_MOVING
        and all(_is_linear(term, moving) for term in inputs)
        and query.dearest < VAST
        and all(abs(to_float(query.old[name] or 0.0)) < VAST for name in moving)
        and all(map(_has_linear_cost, query.levers.values()))
    )


def _has_linear_cost(lever: Lever) -> bool:
    if lever.variable.has_categories:
        return not lever.is_soft and not lever.prices.up.distribution
    unit = to_float(lever.unit or 1.0)
    return unit > 1 / VAST and all(
        price.in_floats.per_unit * unit > 1 / VAST and not (price.fee or price.distribution)
        for price in lever.prices
    )


def _is_linear(term: Term, moving: Mapping[str, Assignment]) -> bool:
    if isinstance(term, Is | Missing) or moving.keys().isdisjoint(features_of(term)):
        return True
    if not isinstance(term, Value):
        return False
    assignment = moving[term.feature]
    return term.low <= to_float(assignment.low) and to_float(assignment.high) <= term.high


class Follower(NamedTuple):
    """A variable that its parents can move."""

    column: int
    own: Terms
    """The change that an action on it makes."""
    equation: int
    """The row that is what its parents and any soft action add, less its column."""
    left_alone: Side = ()
    set_to: int | None = None
    """If an action can cut it off from its parents: the row that is `own` less its column, and is then 0."""


class Changes:
    def __init__(self, query: Query) -> None:
        self.program, self.query = Program(), query
        self.ceiling = _CEILING * query.dearest
        """The program speaks only of plans that cost at most this."""
        self.holds_every_plan = True
        """Whether it speaks of the dearer ones too, since no action needed an end."""
        self.followers: list[Follower] = []
        """Parents come first."""
        self._actions: dict[str, Terms] = {}
        """The change that each lever makes."""
        self._changes: dict[str, Terms] = {}
        self._positions: dict[str, dict[int, int]] = {}
        """For a lever with categories: the column that is 1 if it takes each other position."""
        self._left_alone: dict[str, Side] = {}
        """What holds if a lever is not pulled."""
        self._cut_off: dict[str, Side] = {}
        """What holds if it is, for one that cuts its variable off from its parents."""
        self._cases: list[list[Case]] = []
        """For each rule, the ways to keep it."""
        statement = query.statement(query.scenarios[0])
        for name, assignment in statement.assignments.items():
            if lever := query.levers.get(name):
                self._actions[name] = (self._choice if lever.variable.has_categories else self._amount)(lever)
                self._left_alone[name] = tuple(Limit(column, 0.0, 0.0) for column in self._actions[name])
            follows = assignment.follows_parents
            self._changes[name] = self._follower(name, assignment) if follows else self._actions.get(name, {})
        if query.conditions[0].forms and not query.forms[0].neurons:
            self._require_acceptance()
        policy = (
            text for condition in query.conditions[1:] if not condition.forms for text in condition.predicates
        )
        for rule in (*(constraint.predicate for constraint in statement.constraints), *policy):
            self._require(rule.tree)

    def without_rivals(self, side: Side) -> Side:
        """If these limits pull a lever one way, the same with the other ways closed. No plan takes two."""
        used = [limit.variable for limit in side if limit.low > 0]
        rivals = (
            at
            for one in used
            for terms in self._actions.values()
            if one in terms
            for at in terms
            if at != one
        )
        return (*side, *(Limit(rival, 0.0, 0.0) for rival in rivals))

    def plan(self, point: Mapping[int, float]) -> Plan:
        kept = (
            next(case for case in cases if keeps_to(self.program, point, case.limits))
            for cases in self._cases
        )
        held = {name for case in kept for name, is_pulled in case.pulled.items() if is_pulled}
        held.update(
            name for name in self._cut_off if not keeps_to(self.program, point, self._left_alone[name])
        )
        actions = {}
        for name, terms in self._actions.items():
            lever = self.query.levers[name]
            amount = sum([weight * point[column] for column, weight in terms.items()])
            if amount or name in held:
                change = lever.in_steps(amount)
                if change or name in held:
                    actions[name] = as_written(lever.action(lever.within_range(change)))
        return Plan(actions)

    def _amount(self, lever: Lever) -> Terms:
        """A column for each direction that is open, counted in the lever's steps."""
        unit, terms = to_float(lever.unit or 1.0), {}
        for sign, limit, price in zip((-1, 1), (lever.low, lever.high), lever.prices, strict=True):
            cost = price.in_floats.per_unit * unit
            reach, affordable = abs(to_float(limit)) / unit, 2 * self.ceiling / cost
            self.holds_every_plan &= reach <= affordable
            if most := min(reach, affordable):
                most = math.floor(most + 0.5) if lever.unit else most
                terms[self.program.column(0.0, most, cost, whole=lever.unit is not None)] = sign * unit
        return terms

    def _choice(self, lever: Lever) -> Terms:
        old, variable = int(lever.old), lever.variable
        within = range(old + math.ceil(lever.low), old + math.floor(lever.high) + 1)
        columns = self._positions[variable.name] = {}
        for position in within if lever.options is None else lever.options:
            if position != old:
                price = (lever.prices.down if position < old else lever.prices.up).in_floats
                distance = 1 if variable.kind == "categorical" else abs(position - old)
                columns[position] = self.program.column(
                    0.0, 1.0, price.fee + price.per_unit * distance, whole=True
                )
        self.program.row(dict.fromkeys(columns.values(), 1.0), high=1.0)
        return {column: float(position - old) for position, column in columns.items()}

    def _follower(self, name: str, assignment: Assignment) -> Terms:
        """A column for the change of a variable that its parents can move."""
        program, lever, old = self.program, self.query.levers.get(name), self.query.old[name]
        assert assignment.linear is not None
        assert old is not None
        is_whole, own = self.query.world.variables[name].kind == "integer", self._actions.get(name, {})
        pull: dict[int, float] = defaultdict(float, own if lever and lever.is_soft else {})
        for parent, slope in assignment.linear.slopes.items():
            for column, weight in self._changes[parent].items():
                pull[column] += slope * weight
        # Only its limits should stop it, but a column needs two ends.
        far = 2 * (program.size(pull) + program.size(own)) + 1
        low, high = (_change_to(limit, old) for limit in (assignment.low, assignment.high))
        change = program.column(max(low, -far), min(high, far), whole=is_whole)
        rounding = 0.5 if is_whole else 0.0
        if lever is None or lever.is_soft:
            equation = program.row({**pull, change: -1.0}, -rounding, rounding)
            self.followers.append(Follower(change, own, equation))
        else:
            equation, set_to = program.row({**pull, change: -1.0}), program.row({**own, change: -1.0})
            self._left_alone[name] += (Limit(equation, -rounding, rounding),)
            self._cut_off[name] = (Limit(set_to, 0.0, 0.0),)
            program.eithers.append((self._left_alone[name], self._cut_off[name]))
            self.followers.append(Follower(change, own, equation, self._left_alone[name], set_to))
        if is_whole:
            program.margins[equation] = 0.0
        return {change: 1.0}

    def _require(self, rule: Expr) -> None:
        cases = []
        for pulled, limits in Rules(self.query, self.program, self._changes).cases(rule, {}):
            for name, is_pulled in pulled.items():
                limits += (self._cut_off if is_pulled else self._left_alone).get(name, ())
            cases.append(Case(pulled, limits))
        self._cases.append(cases)
        self.program.eithers.insert(0, tuple(case.limits for case in cases))

    def _require_acceptance(self) -> None:
        """Each output must reach 0, with the benefit of every doubt about how the library rounds."""
        program, old = self.program, as_point(self.query.old)
        form = self.query.forms[0]
        assert isinstance(form, Network)
        (layer,), (margins, errors) = form.layers, form.outputs(old)
        changes = list(map(self.change_of, form.terms))
        for output, (margin, doubt) in enumerate(zip(margins.tolist(), errors.tolist(), strict=True)):
            gain: dict[int, float] = defaultdict(float)
            weights = zip(
                layer.weights[:, output].tolist(), layer.weight_error[:, output].tolist(), strict=True
            )
            for term, change, (weight, error) in zip(form.terms, changes, weights, strict=True):
                if change:
                    reach = program.size(change)
                    doubt += error * reach + 4 * ROUNDING * abs(weight) * (
                        abs(old[features_of(term)[0]]) + reach
                    )
                    for column, amount in change.items():
                        gain[column] += weight * amount
            program.margins[program.row(gain, low=-margin - doubt)] = 3 * doubt

    def change_of(self, term: Term) -> Terms:
        if isinstance(term, Value):
            return self._changes.get(term.feature, {})
        if not isinstance(term, Is) or (columns := self._positions.get(term.feature)) is None:
            return {}
        if term.position == self.query.old[term.feature]:
            return dict.fromkeys(columns.values(), -1.0)
        return {columns[term.position]: 1.0} if term.position in columns else {}


def _change_to(limit: Bound, old: Fraction) -> float:
    return limit if isinstance(limit, float) else to_float(limit - old)
