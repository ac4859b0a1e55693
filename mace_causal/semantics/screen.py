"""A quick look at a plan in floats, to choose what is worth an exact replay. It vouches for nothing."""

import math
from collections.abc import Mapping
from typing import TypeAlias

from mace_causal.predictors.conditions import Predictor
from mace_causal.predictors.forms import Point, as_point
from mace_causal.semantics.cost import Price
from mace_causal.semantics.query import Query
from mace_causal.semantics.rounding import action_value
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import exact, to_float

Numbers: TypeAlias = Mapping[str, float]
"""A plan's actions by the numbers that a person reads: the value that is set, or the amount that is added."""

_BLUR = 1e-12
"""The share of a cost or a value by which floats may be off."""


def numbers_of(plan: Plan) -> dict[str, float]:
    return {name: to_float(action_value(action)) for name, action in plan.actions.items()}


def with_numbers(plan: Plan, numbers: Numbers) -> Plan:
    """The plan with only these actions. Each that the numbers change is written anew."""
    before, actions = numbers_of(plan), plan.actions
    written = {n: actions[n] if x == before[n] else type(actions[n])(exact(x)) for n, x in numbers.items()}
    return Plan(written, plan.joint_actions)


def has_linear_equations(query: Query) -> bool:
    """In its one scenario, which has no slips and no draws."""
    first, *others = query.scenarios
    if others or first.slips or query.request.draws:
        return False
    return all(assignment.linear for assignment in query.statement(first).assignments.values())


def sees_acceptance(query: Query) -> bool:
    """Whether a screen can tell what works."""
    return has_linear_equations(query) and isinstance(query.scenarios[0].acceptance[0], Predictor)


class Screen:
    """For the plans of one query that take the same joint actions as a given one."""

    def __init__(self, query: Query, plan: Plan) -> None:
        self.query, self._levers, self._old = query, query.levers, as_point(query.old)
        first, objective = query.scenarios[0], query.objective
        self._models = [condition for condition in first.acceptance if isinstance(condition, Predictor)]
        self._followers = {n: a for n, a in query.statement(first).assignments.items() if a.follows_parents}
        self._fees = sum(float(objective.joint_fee(name)) for name in plan.joint_actions)
        self._euclidean, self._largest = to_float(objective.euclidean), to_float(objective.largest)

    @property
    def has_separate_cuts(self) -> bool:
        """Whether each action crosses cuts of its own, so that a little more of one is no help to another."""
        conditions = self.query.conditions
        are_trees = all(isinstance(c, Predictor) and c.decision.form.is_axis_aligned for c in conditions)
        return are_trees and not self._followers

    def origin(self, name: str) -> float:
        """The number of an action that changes nothing."""
        return 0.0 if self._levers[name].is_soft else self._old[name]

    def price(self, name: str, number: float) -> Price:
        prices = self._levers[name].prices
        return prices.down if number < self.origin(name) else prices.up

    def size(self, name: str, number: float) -> float:
        change = abs(number - self.origin(name))
        distance = bool(change) if self._levers[name].variable.kind == "categorical" else change
        return self.price(name, number).in_floats.rate * distance

    def within_range(self, name: str, number: float) -> float:
        """The number, or the end of its lever's range if it lies beyond that."""
        lever, change = self._levers[name], number - self.origin(name)
        limit = lever.high if change > 0 else lever.low
        try:
            is_within = abs(change) <= abs(to_float(limit))
        except OverflowError:  # The row and its bound are further apart than any float.
            is_within = True
        if is_within:
            return number
        return to_float(limit if lever.is_soft else lever.old + limit)

    def cost(self, numbers: Numbers) -> tuple[float, float]:
        """The least and the most that the plan may cost."""
        cost, sizes, magnitude = self._fees, [], 0.0
        for name, number in numbers.items():
            price = self.price(name, number)
            sizes.append(self.size(name, number))
            cost += price.in_floats.fee + price.in_floats.per_size * sizes[-1]
            magnitude += price.in_floats.per_unit_alone * abs(number)
            if shares := price.distribution:
                lever = self._levers[name]
                end = exact(number) + (lever.old if lever.is_soft else 0)
                cost += price.in_floats.per_share * float(abs(shares.share(end) - shares.share(lever.old)))
        cost += self._euclidean * math.hypot(*sizes) + self._largest * max(sizes, default=0.0)
        blur = _BLUR * (cost + magnitude)
        return cost - blur, cost + blur

    def may_cost(self, numbers: Numbers, least: float, most: float = math.inf) -> bool:
        """False only if the plan's cost is clearly outside this range."""
        low, high = self.cost(numbers)
        return least <= high and low <= most

    def may_work(self, numbers: Numbers) -> bool:
        """Whether the model seems to accept where the plan leads. Rules and policy are not looked at.

        Only for a query of which it `sees_acceptance`.
        """
        point = self._landing(numbers)
        return point is not None and all(model.verdict_at(point) for model in self._models)

    def surely_fails(self, numbers: Numbers) -> bool:
        """Where nothing is added up, these floats are the very ones that the model would be given."""
        is_added_up = self._followers or any(self._levers[name].is_soft for name in numbers)
        if is_added_up or not sees_acceptance(self.query):
            return False
        return any(model.verdict_at({**self._old, **numbers}) is False for model in self._models)

    def _landing(self, numbers: Numbers) -> Point | None:
        """None if a variable that follows its parents ends out of bounds."""
        old, new = self._old, dict(self._old)
        for name, number in numbers.items():
            new[name] = old[name] + number if self._levers[name].is_soft else number
        for name, assignment in self._followers.items():
            if name in numbers and not self._levers[name].is_soft:
                continue
            assert assignment.linear is not None
            pull = sum(slope * (new[p] - old[p]) for p, slope in assignment.linear.slopes.items())
            new[name] += (pull + 0.5) // 1 if self.query.world.variables[name].kind == "integer" else pull
            blur = _BLUR * abs(new[name])
            if not to_float(assignment.low) - blur <= new[name] <= to_float(assignment.high) + blur:
                return None
        return new
