"""A request as the engines take it: the actions, their prices, and what follows in each scenario."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Protocol, TypeAlias

from mace_causal.predictors.conditions import Condition
from mace_causal.predictors.forms import Form
from mace_causal.runtime.deadline import NEVER, Deadline
from mace_causal.semantics.abduction import abduct
from mace_causal.semantics.action_space import Lever, lever_of, limits_of
from mace_causal.semantics.at_rest import levers_at_rest
from mace_causal.semantics.cost import Objective
from mace_causal.semantics.drawn_replay import replay_over_draws
from mace_causal.semantics.replay import Replayed, replay
from mace_causal.semantics.request import ON_CAUSES_ONLY, Request, Scenario
from mace_causal.semantics.statement import (
    Assignment,
    Constraint,
    LinearValue,
    Statement,
    by_parents,
    by_parents_in_draws,
    natural_value,
    not_taken,
    off_the_codes,
    on_choices,
    on_new_values,
)
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.tree import Expr, is_curved, names, number, operations
from mace_causal.spec.numbers import is_quantity, to_float
from mace_causal.spec.person import Person, Undetermined, needed_but
from mace_causal.spec.variable import State
from mace_causal.spec.world import Joint, World

_Key: TypeAlias = tuple[Person, bool, frozenset[str]]
"""Scenarios share a statement if they have the same equations and rules, and the same variables drift."""

_RECENT = 2
_SHARE_OF_COST = Fraction(1, 100)
_SHARE_OF_VALUE = Fraction(1, 10**7)
_SHARE_OF_EPSILON = Fraction(1, 10**8)


class Adversary(Protocol):
    """Looks among a query's scenarios, with all their slips, for one that breaks a plan."""

    active: list[Scenario]
    """The first scenario, and each that has broken a plan since, with its slips aimed."""

    def counterexample(self, plan: Plan, deadline: Deadline) -> Scenario | None:
        """None if it is proved that there is none. May raise `Undecided`."""

    def works(self, plan: Plan, deadline: Deadline) -> bool:
        """Whether that is proved."""


@dataclass(frozen=True)
class Query:
    request: Request
    epsilon: Fraction
    asked: Fraction
    """The user's epsilon, which a search may have made finer."""
    objective: Objective
    levers: Mapping[str, Lever]
    joint_actions: tuple[str, ...]
    constraints: tuple[Constraint, ...]
    """On which actions are taken together."""
    _statements: Mapping[_Key, Statement]
    adversary: Adversary | None = None
    """If there is one, engines need hear only of the scenarios with which it has broken a plan."""

    @property
    def world(self) -> World:
        return self.request.person.world

    @property
    def old(self) -> State:
        return self.request.person.old

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        return self.request.scenarios

    def statement(self, scenario: Scenario) -> Statement:
        return self._statements[_key(scenario)]

    def under(self, *scenarios: Scenario) -> "Query":
        """The same actions, for some of the scenarios that it was posed with, or with their slips aimed."""
        return replace(self, request=self.request.under(*scenarios), adversary=None)

    @property
    def relaxed(self) -> "Query":
        """Leaving a scenario out can only lower a bound, so a bound for this query holds for the whole."""
        return self.under(*self.adversary.active) if self.adversary else self

    def replayed(self, plan: Plan, deadline: Deadline, *, safely: bool = False) -> Replayed | None:
        """The replay of a plan that works in every scenario, and under every slip."""
        if self.adversary is None:
            return self.replayed_as_listed(plan, safely=safely)
        # Most plans that fail do so in a scenario that has just broken another, which is quick to see.
        first, *others = self.adversary.active
        found = replay(self.request.under(first, *others[-_RECENT:]), plan, safely=safely)
        return found if found and self.adversary.works(plan, deadline) else None

    def replayed_as_listed(self, plan: Plan, *, safely: bool = False) -> Replayed | None:
        """The same, with no search for a slip that breaks it."""
        return (replay_over_draws if self.request.draws else replay)(self.request, plan, safely=safely)

    def negligible(self, plan: Plan, cost: Fraction) -> Fraction:
        """How much of a plan's cost is not worth saving, whatever epsilon allows: 1%.

        A nudge past a cut can always be halved, so there is a floor. It is the cost of the seventh digit of
        a value that the plan changes, and for a value of 0, a tiny share of epsilon.
        """
        share = cost * _SHARE_OF_COST
        if share >= self.epsilon:
            return share
        pulled = ((self.levers[name], action) for name, action in plan.actions.items())
        sizes = (
            0 if lever.unit else lever.price_of(action).rate * abs(lever.old) for lever, action in pulled
        )
        whole = min(sizes, default=0)
        digit = whole * self.objective.steepness * _SHARE_OF_VALUE
        return max(share, digit, self.asked * _SHARE_OF_EPSILON)

    def within(self, epsilon: Fraction) -> "Query":
        """The same question, to be answered more finely."""
        return replace(self, epsilon=epsilon)

    def intervening_on(self, name: str) -> list[str]:
        """acts(name) holds when one of these is taken."""
        joints = self.world.joint_actions
        return [name, *(joint for joint in self.joint_actions if name in joints[joint].effects)]

    @property
    def conditions(self) -> list[Condition]:
        return [condition for scenario in self.scenarios for condition in scenario.acceptance]

    @property
    def forms(self) -> list[Form]:
        """Of every fitted model that must accept."""
        return [form for condition in self.conditions for form in condition.forms]

    @cached_property
    def watched(self) -> set[str]:
        return _watched(self.request)

    @cached_property
    def counted(self) -> set[str]:
        """The actions for which some constraint asks whether they are taken, whatever their size."""
        constraints = (*self.constraints, *(c for s in self._statements.values() for c in s.constraints))
        return {name for c in constraints for name in names(c.predicate.tree, "acts", "takes")}

    @property
    def has_equalities(self) -> bool:
        """Whether some rule or condition compares numbers with ==."""
        return any("is_0" in operations(tree) for tree in self._predicates())

    @cached_property
    def is_curved(self) -> bool:
        """Whether anything needs an enclosure, which is far tighter when little is within reach."""
        equations = (
            scenario.person.world.equations[name].tree
            for scenario in self.scenarios
            for name, assignment in self.statement(scenario).assignments.items()
            if assignment.follows_parents
        )
        return any(map(is_curved, (*self._predicates(), *equations)))

    @cached_property
    def dearest(self) -> float:
        """Roughly what the dearest plan costs. Past it, a threshold rules nothing out."""
        objective, levers = self.objective, self.levers.values()
        prices = [lever.prices.dearer.in_floats for lever in levers]
        fees = [
            *(price.fee for price in prices),
            *(float(objective.joint_fee(j)) for j in self.joint_actions),
        ]
        return sum(fees) + to_float(objective.steepness) * sum(price.across_range for price in prices)

    def _predicates(self) -> Iterator[Expr]:
        stated = (*self.request.rules, *self.world.when.values(), self.request.goal)
        yield from (predicate.tree for predicate in stated if predicate)
        yield from (predicate.tree for condition in self.conditions for predicate in condition.predicates)


def pose(request: Request, objective: Objective, epsilon: Fraction, deadline: Deadline = NEVER) -> Query:
    driven: set[str] = set()
    if len(request.scenarios) > 1:
        # Holding a variable still can matter as soon as any scenario lets its parents move it.
        for scenario in request.scenarios:
            _, assignments = _follow(request, objective, scenario, (), deadline)
            driven.update(name for name, assignment in assignments.items() if assignment.follows_parents)
    followed = [_follow(request, objective, scenario, driven, deadline) for scenario in request.scenarios]
    levers, joint_actions = followed[0][0], _open_joint_actions(request.method, request.person)
    choices = [*levers, *joint_actions]
    statements = {
        _key(scenario): Statement(assignments, _on_scenario(request, scenario, assignments, choices))
        for scenario, (_, assignments) in zip(request.scenarios, followed, strict=True)
    }
    constraints = tuple(on_choices(request.person.world, levers, joint_actions))
    return Query(request, epsilon, epsilon, objective, levers, tuple(joint_actions), constraints, statements)


def _on_scenario(
    request: Request, scenario: Scenario, assignments: Mapping[str, Assignment], choices: Collection[str]
) -> tuple[Constraint, ...]:
    if not scenario.is_intended:
        return ()
    person = scenario.person
    constraints = (*on_new_values(request, person.world, choices), *off_the_codes(person, assignments))
    if person is request.person:
        return constraints
    # Under `ear`, a cause of the outcome in the problem's own SCM may be none in this one.
    still_open = {*_open_joint_actions(request.method, person)}
    still_open.update(name for name in person.old if _is_open(request.method, person, name))
    return (*constraints, *(not_taken(name) for name in choices if name not in still_open))


def _follow(
    request: Request, objective: Objective, scenario: Scenario, driven: Collection[str], deadline: Deadline
) -> tuple[dict[str, Lever], dict[str, Assignment]]:
    """Go down the graph, to find what can be acted on, and what can move as a result."""
    person, world, goal = scenario.person, scenario.person.world, request.goal
    joint_actions, watched = _open_joint_actions(request.method, person), _watched(request)
    pushed = {*driven, *scenario.drifting, *(name for j in joint_actions.values() for name in j.effects)}
    noise = request.draws.uncertainty if request.draws else None
    levers: dict[str, Lever] = {}
    assignments: dict[str, Assignment] = {}
    lost: dict[str, Undetermined] = {}
    at_rest = levers_at_rest(objective)
    needs_care = world.variables.keys() if noise else {*pushed, *watched, *person.unknown}
    for name, parents in world.parents.items():
        variable, old = world.variables[name], person.old[name]
        if not is_quantity(old):
            continue
        if assignments.keys().isdisjoint(parents) and name not in needs_care and not lost:
            is_open = variable.role == "actionable" and _is_open(request.method, person, name)
            if is_open and (found := at_rest.of(variable, old)):
                levers[name], assignments[name] = found
            continue
        moving = assignments.keys() & parents
        moved_by = moving & levers.keys()
        try:
            if lost and (cause := next((lost[parent] for parent in parents if parent in lost), None)):
                raise cause
            if moving:
                deadline.check()
                moved_by.update(*(assignments[parent].moved_by for parent in moving))
                value, linear = _by_parents(request, person, name, moving, moved_by)
            else:
                value, linear = number(old), LinearValue(old, {})
        except Undetermined as problem:
            if name in world.needed or (goal and name in names(goal.tree, "new")):
                raise needed_but(name, problem) from None
            lost[name] = problem
            continue
        is_unseen = name in person.unknown or bool(noise and name in noise.latent)
        limits = (-math.inf, math.inf) if is_unseen else limits_of(variable, old)
        is_driven = bool(moving) or name in pushed
        if variable.role == "actionable" and _is_open(request.method, person, name):
            # Over a subpopulation, even a hold gives the descendants fresh noise.
            is_watched = name in watched or bool(noise and noise.is_fresh and world.graph.out_degree(name))
            prices = objective.prices(name)
            if lever := lever_of(variable, old, limits, prices, driven=is_driven, watched=is_watched):
                levers[name] = lever
        if is_driven or name in levers:
            if touching := [key for key, joint in joint_actions.items() if name in joint.effects]:
                moved_by.update(touching)
                value, linear = natural_value(variable, value, joint_actions), None
            assignments[name] = Assignment(value, *limits, bool(moving), frozenset(moved_by), linear)
    return levers, assignments


def _by_parents(
    request: Request, person: Person, name: str, moving: set[str], moved_by: set[str]
) -> tuple[Expr, LinearValue | None]:
    """The value that its parents give a variable, and the same in plain numbers if it is linear."""
    variable, old = person.world.variables[name], person.old[name]
    assert old is not None
    if request.draws and (noise := request.draws.uncertainty).draws_response_of(name):
        noise.check_response(name, moving)
        return by_parents_in_draws(variable, noise.noisy[name].tree, moved_by if noise.is_fresh else ()), None
    mechanism = abduct(person, name, moving)
    if mechanism.slopes is None:
        return by_parents(variable, old, mechanism), None
    linear = LinearValue(old - mechanism.before, mechanism.slopes)
    return by_parents(variable, old, mechanism), linear


def open_to_action(world: World, row: State, method: str) -> set[str]:
    """The variables that some action may fall on."""
    touched = {name for joint in world.joint_actions.values() for name in joint.effects}
    return {
        name
        for name, variable in world.variables.items()
        if (variable.role == "actionable" or name in touched) and is_quantity(row[name])
        if method not in ON_CAUSES_ONLY or name in world.causes
    }


def _is_open(method: str, person: Person, name: str) -> bool:
    """A missing value or a code cannot be acted on, and some methods act only on the outcome's causes."""
    return is_quantity(person.old[name]) and (method not in ON_CAUSES_ONLY or name in person.world.causes)


def _open_joint_actions(method: str, person: Person) -> dict[str, Joint]:
    return {
        name: joint
        for name, joint in person.world.joint_actions.items()
        if all(_is_open(method, person, feature) for feature in joint.effects)
        # A person's preferences can make immutable what a joint action touches.
        if all(person.world.variables[feature].role != "immutable" for feature in joint.effects)
    }


def _watched(request: Request) -> set[str]:
    """The names x in any acts(x)."""
    predicates = (*request.rules, *request.person.world.when.values())
    return {name for predicate in predicates for name in names(predicate.tree, "acts")}


def _key(scenario: Scenario) -> _Key:
    return scenario.person, scenario.is_intended, scenario.drifting
