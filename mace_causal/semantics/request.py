"""One question as the user put it, parsed. This is all that the engines and the replay have in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from mace_causal.predictors.conditions import Condition
from mace_causal.semantics.noise.draws import Draws
from mace_causal.semantics.noise.uncertainty import downstream
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.parser import quote_name
from mace_causal.spec.expressions.tree import Expr, Predicate, names
from mace_causal.spec.numbers import Bound, is_quantity
from mace_causal.spec.person import Person
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World

METHODS = ("mint", "mace", "mar", "ear", "icr")
ON_CAUSES_ONLY = ("ear", "icr")
WITH_A_GOAL = ("mar", "icr")


@dataclass(frozen=True)
class Slip:
    """How far a variable may land from where its parents and its action put it, and where it does land."""

    radius: Fraction = Fraction(0)
    """Either way, whether it is acted on or not."""
    aim: Bound | None = None
    """It lands as near to this as it can. This may be infinite.

    None stands for every landing at once, in the search for one that makes a plan fail.
    """
    overshoot: Bound = Fraction(0)
    """Its own action may go further by this share of itself, and the radius comes on top."""
    changes: tuple[Fraction, Fraction] | None = None
    """For one given plan, in place of an overshoot: the least and the greatest change of its action."""
    stops_at_bounds: bool = True
    """Whether the action stops straying where the variable meets its bounds."""
    stopped_by: Variable | None = field(default=None, hash=False)
    """Whose bounds and `max_change` stop it, if not its own."""

    @property
    def moves_action(self) -> bool:
        return bool(self.overshoot or self.changes)

    def aimed(self, aim: Bound) -> "Slip":
        return replace(self, aim=aim)


@dataclass(frozen=True)
class Scenario:
    """One way in which a plan can play out, and what must accept it there."""

    person: Person
    """The equations, and the row that fixes their noise."""
    acceptance: tuple[Condition, ...]
    slips: Mapping[str, Slip] = field(default_factory=dict)

    @property
    def is_intended(self) -> bool:
        """Whether the plan lands where it aims. Bounds, rules and the outcome's goal bind only then."""
        return not self.slips

    @property
    def drifting(self) -> frozenset[str]:
        """The variables that may land off with no action of their own."""
        return frozenset(name for name, slip in self.slips.items() if slip.radius)

    def with_slips(self, slips: Mapping[str, Slip]) -> "Scenario":
        return replace(self, slips={**self.slips, **slips})


@dataclass(frozen=True)
class Request:
    """Actions are chosen once, and must work in every scenario. A plain request has one."""

    scenarios: tuple[Scenario, ...]
    """The first is the one that a result shows."""
    method: str
    cost: Cost
    rules: tuple[Predicate, ...]
    draws: Draws | None = None
    """Under noise, the scenarios play out once in each of these."""
    required: int = 0
    """In how many of the draws the plan must work."""

    @classmethod
    def of(
        cls,
        world: World,
        acceptance: tuple[Condition, ...],
        row: State,
        method: str,
        extra_rules: tuple[Predicate, ...] = (),
    ) -> "Request":
        person = person_under(method, world, row)
        return cls.for_person(person, acceptance, method, extra_rules)

    @classmethod
    def for_person(
        cls,
        person: Person,
        acceptance: tuple[Condition, ...],
        method: str,
        extra_rules: tuple[Predicate, ...],
    ) -> "Request":
        rules = (*(rule for rule in person.world.rules if not _is_moot(rule, person.old)), *extra_rules)
        return cls((Scenario(person, acceptance),), method, person.world.cost, rules)

    def under(self, *scenarios: Scenario) -> "Request":
        return replace(self, scenarios=scenarios)

    @property
    def person(self) -> Person:
        return self.scenarios[0].person

    @property
    def goal(self) -> Predicate | None:
        """What the outcome must meet, if the method asks that."""
        return self.person.world.goal if self.method in WITH_A_GOAL else None


def person_under(method: str, world: World, row: State) -> Person:
    """The row as a method sees it: `mace` ignores causes, and `mar` must know where the outcome stands.

    So must a rule that reads it.
    """
    person = Person(world.without_causes if method == "mace" else world, row)
    if method == "mar" and world.goal and world.outcome in person.unknown:
        raise RecourseError(
            f"Method 'mar' needs the present value of the outcome {world.outcome!r}. The row does not hold "
            "it, its equation is not noiseless over observed parents, and no noiseless observed child "
            f"determines it. Supply one of these, or {_other_ways(person)}"
        )
    for rule in (*world.rules, *world.when.values()) if person.unknown else ():
        for name in names(rule.tree, "new", "old") & person.unknown:
            raise RecourseError(
                f"{rule.text!r} needs the value of the outcome {name!r}, which the row does not hold or "
                "determine. Give it in the row, or give a confidence, such as 0.9."
            )
    return person


def _other_ways(person: Person) -> str:
    """`ear` is no way out if the model reads what follows from the outcome, as it must follow that too."""
    world, by_chance = person.world, "give a confidence, such as 0.9, to meet the goal with that probability."
    if world.outcome and world.needed & downstream(world, [world.outcome]):
        return by_chance
    return f"use method 'ear', which needs only the graph, or {by_chance}"


def avoiding(sets: Iterable[Sequence[str]]) -> tuple[Predicate, ...]:
    """For each set of features, the rule not to act on all of them."""
    return tuple(
        Predicate(
            f"not ({' and '.join(f'acts({quote_name(name)})' for name in features)})",
            Expr("not", (Expr("and", tuple(Expr("acts", value=name) for name in features)),)),
        )
        for features in sets
    )


def _is_moot(rule: Predicate, old: State) -> bool:
    """A limit on nothing but missing values and codes has nothing to limit, since those stay."""
    subjects = names(rule.tree, "new", "acts")
    return bool(subjects) and all(name in old and not is_quantity(old[name]) for name in subjects)
