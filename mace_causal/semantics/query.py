"""One question put to the engines: this person, this method, and what they may do."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from mace_causal.predictors.reading import Predictor
from mace_causal.spec.actions import Action, Add, Set
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.parser import quote_name
from mace_causal.spec.expressions.tree import Expr, Predicate, names, operations
from mace_causal.spec.numbers import Bound
from mace_causal.spec.person import Mechanism, Person, Undetermined
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World

METHODS = ("mint", "mace", "mar", "ear")

Model: TypeAlias = Predictor | Predicate


@dataclass(frozen=True)
class Lever:
    """What this person may do to one feature. An action is a change, counted from the old value."""

    variable: Variable
    old: Fraction
    low: Bound
    high: Bound
    unit: Fraction | None
    """Changes are whole multiples of this; None if they are continuous."""
    options: tuple[int, ...] | None
    """The other positions that it may take, where `low`, `high` and `unit` do not say it all."""
    can_hold: bool
    """Whether a change of 0 is an action that can matter."""
    rate: Fraction

    @property
    def is_soft(self) -> bool:
        return self.variable.intervention == "soft"

    def action(self, change: Fraction) -> Action:
        return Add(change) if self.is_soft else Set(self.old + change)

    def change(self, action: Action) -> Fraction:
        return Fraction(action.amount if isinstance(action, Add) else action.value - self.old)

    def between(self, low: Bound, high: Bound) -> "Lever | None":
        """The lever with its changes kept to a range that holds 0; None if that leaves nothing to do."""
        low, high, options = max(low, self.low), min(high, self.high), self.options
        if self.unit is not None:
            low = math.ceil(low / self.unit) * self.unit if isinstance(low, Fraction) else low
            high = math.floor(high / self.unit) * self.unit if isinstance(high, Fraction) else high
        low = low if low <= -self.variable.min_change else Fraction(0)
        high = high if high >= self.variable.min_change else Fraction(0)
        if options is not None:
            options = tuple(position for position in options if low <= position - self.old <= high)
            changes = [Fraction(0), *(position - self.old for position in options)]
            low, high = min(changes), max(changes)
        return replace(self, low=low, high=high, options=options) if low < high or self.can_hold else None


@dataclass(frozen=True)
class Slip:
    """A variable lands as near to `aim` as an error of `radius` can take it. `aim` may be infinite."""

    radius: Fraction
    aim: Bound | None
    """None stands for every slip at once, in the search for one that makes a plan fail."""


@dataclass(frozen=True)
class Query:
    person: Person
    model: Model
    epsilon: Fraction
    cost: Cost
    levers: Mapping[str, Lever]
    joint_actions: tuple[str, ...]
    mechanisms: Mapping[str, Mechanism]
    """For each variable that its parents can move."""
    limits: Mapping[str, tuple[Bound, Bound]]
    """For each variable that can move, parents first: what its bounds and direction leave open."""
    rules: tuple[Predicate, ...]
    goal: Predicate | None = None
    """Under `mar`, what the outcome must meet."""
    causes_only: bool = False
    """Under `ear`: only the outcome's causes may be acted on."""
    screened: bool = True
    """Whether the neutral form may judge clear cases during the search. `predict` still judges the end."""
    variants: tuple["Query", ...] = ()
    """Other models, SCMs and slips under which the same plan must also work."""
    slips: Mapping[str, Slip] = field(default_factory=dict)
    """If there are any, only the model's acceptance is asked for."""

    @property
    def world(self) -> World:
        return self.person.world

    @property
    def old(self) -> State:
        return self.person.old

    @cached_property
    def watched(self) -> set[str]:
        return _watched(self.world, self.rules)

    @property
    def has_equalities(self) -> bool:
        """Whether some condition compares numbers with ==."""
        return any("is_0" in operations(tree) for tree in self._conditions)

    @property
    def is_curved(self) -> bool:
        """Whether anything needs an enclosure, which is far tighter when little is within reach."""
        trees = (*self._conditions, *(mechanism.tree for mechanism in self.mechanisms.values()))
        return any(operations(tree) & {"times", "divide", "curve"} for tree in trees)

    @property
    def _conditions(self) -> list[Expr]:
        stated = (*self.rules, *self.world.when.values(), self.goal, self.model)
        return [condition.tree for condition in stated if isinstance(condition, Predicate)]


def pose(
    world: World,
    model: Model,
    row: State,
    method: str,
    epsilon: Fraction,
    *,
    rules: tuple[Predicate, ...] = (),
    slipping: Collection[str] = (),
) -> Query:
    """`rules` come on top of the world's. The variables in `slipping` may move with no action."""
    person = Person(world.without_causes if method == "mace" else world, row)
    old, goal = person.old, world.goal if method == "mar" else None
    require_outcome(person, method)
    rules = (*(rule for rule in world.rules if not _is_moot(rule, old)), *rules)
    open_to_action = {
        n for n in world.variables if old[n] is not None and (method != "ear" or n in world.causes)
    }
    joint_actions = tuple(
        n for n, joint in world.joint_actions.items() if open_to_action >= set(joint.effects)
    )
    pushed = {*slipping, *(name for joint in joint_actions for name in world.joint_actions[joint].effects)}
    watched = _watched(world, rules)
    needed = world.needed | (names(goal.tree, "new") if goal else set())

    levers, mechanisms = {}, {}
    limits: dict[str, tuple[Bound, Bound]] = {}
    lost: dict[str, Undetermined] = {}
    for name, parents in person.world.parents.items():
        variable, value = world.variables[name], old[name]
        if value is None:
            continue
        try:
            if cause := next((lost[parent] for parent in parents if parent in lost), None):
                raise cause
            if any(parent in limits for parent in parents):
                mechanisms[name] = person.mechanism(name, limits)
        except Undetermined as problem:
            if name in needed:
                raise RecourseError(f"The new value of {name!r} is needed, but {problem}") from None
            lost[name] = problem
            continue
        limit = (-math.inf, math.inf) if name in person.unknown else _limits(variable, value)
        if variable.role == "actionable" and name in open_to_action:
            driven = name in mechanisms or name in pushed
            if lever := _lever(variable, value, limit, driven, name in watched):
                levers[name] = lever
        if name in levers or name in mechanisms or name in pushed:
            limits[name] = limit
    return Query(
        person,
        model,
        epsilon,
        world.cost,
        levers,
        joint_actions,
        mechanisms,
        limits,
        rules,
        goal,
        method == "ear",
    )


def avoiding(sets: Iterable[Sequence[str]]) -> tuple[Predicate, ...]:
    """For each set of features, the rule not to act on all of them."""
    return tuple(
        Predicate(
            f"not ({' and '.join(f'acts({quote_name(name)})' for name in features)})",
            Expr("not", (Expr("and", tuple(Expr("acts", value=name) for name in features)),)),
        )
        for features in sets
    )


def require_outcome(person: Person, method: str) -> None:
    """Refuse a row for which `mar` cannot know where the outcome stands."""
    outcome = person.world.outcome
    if method == "mar" and outcome in person.unknown:
        raise RecourseError(
            f"Method 'mar' needs the present value of the outcome {outcome!r}. The row does not hold it, its "
            "equation is not noiseless over observed parents, and no noiseless observed child determines "
            "it. Supply one of these, or use method 'ear', which needs only the graph."
        )


def _watched(world: World, rules: tuple[Predicate, ...]) -> set[str]:
    """The names x in any acts(x)."""
    return {name for rule in (*rules, *world.when.values()) for name in names(rule.tree, "acts")}


def _is_moot(rule: Predicate, old: State) -> bool:
    """A limit on nothing but missing values has nothing to limit, since those stay missing."""
    subjects = names(rule.tree, "new", "acts")
    return bool(subjects) and all(name in old and old[name] is None for name in subjects)


def _limits(variable: Variable, old: Fraction) -> tuple[Bound, Bound]:
    if variable.kind == "categorical":
        return Fraction(0), Fraction(len(variable.categories) - 1)
    low, high = variable.bounds or (-math.inf, math.inf)
    return (
        old if variable.direction == "increase" else min(low, old),
        old if variable.direction == "decrease" else max(high, old),
    )


def _lever(
    variable: Variable, old: Fraction, limit: tuple[Bound, Bound], driven: bool, watched: bool
) -> Lever | None:
    soft = variable.intervention == "soft"
    low: Bound = limit[0] - old
    high: Bound = limit[1] - old
    if soft and driven:
        # What is added may have to make up for what the parents take away.
        low = Fraction(0) if variable.direction == "increase" else -math.inf
        high = Fraction(0) if variable.direction == "decrease" else math.inf
    most = variable.max_change
    if not variable.has_categories and variable.bounds and variable.bounds[0] == variable.bounds[1]:
        most = Fraction(0)  # With no range, a change has no size to be charged for.
    if most is not None:
        low, high = max(low, -most), min(high, most)
    unit = variable.step or (None if variable.kind == "real" else Fraction(1))
    allowed = variable.transitions.get(int(old)) if variable.has_categories else None
    options = None
    if variable.kind == "categorical" or allowed is not None:
        options = tuple(
            position
            for position in (range(len(variable.categories)) if allowed is None else sorted(allowed))
            if position != old
            and abs(position - old) >= variable.min_change
            and (position - old) % (unit or 1) == 0
        )
    can_hold = not soft and not variable.min_change and (driven or watched)
    if options is None and not variable.step and not variable.min_change and low < high:
        # The common case, spared the rounding below: in a quick query, that is a good part of the time.
        ends = (low, high)
        if unit is None or all(isinstance(end, float) or end.denominator == 1 for end in ends):
            return Lever(variable, old, low, high, unit, None, can_hold, variable.rate)
    return Lever(variable, old, low, high, unit, options, can_hold, variable.rate).between(low, high)
