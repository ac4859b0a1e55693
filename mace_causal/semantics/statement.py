"""Eq. 7 and 8, and the rules over their result, as expressions. Every engine lowers this one statement."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, pairwise
from typing import NamedTuple

from mace_causal.semantics.abduction import Mechanism
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.request import Request
from mace_causal.spec.actions import Set
from mace_causal.spec.expressions.tree import (
    Expr,
    Predicate,
    difference,
    indicator,
    number,
    shifted_by,
    weighted_sum,
)
from mace_causal.spec.numbers import Bound
from mace_causal.spec.person import Person
from mace_causal.spec.variable import Variable
from mace_causal.spec.world import Joint, World


class LinearValue(NamedTuple):
    """A constant plus multiples of the parents' new values, rounded if the variable is an integer.

    While the parents keep their old values, it is the variable's old value.
    """

    constant: Fraction
    slopes: Mapping[str, float]
    """The nearest floats."""


class Assignment(NamedTuple):
    """A variable's new value, which must lie between `low` and `high`. It is

    - `natural`, if the variable's own lever is not pulled;
    - `old + change`, if it is, and is hard (Eq. 7);
    - `natural + change`, if it is soft (Eq. 8).
    """

    natural: Expr
    low: Bound
    high: Bound
    follows_parents: bool
    moved_by: frozenset[str] = frozenset()
    """The levers and joint actions without which its natural value is its old one."""
    linear: LinearValue | None = None
    """`natural` in plain numbers, if it is linear."""


@dataclass(frozen=True)
class Constraint:
    """Something that a plan must meet, with a name for certificates."""

    name: str
    predicate: Predicate


@dataclass(frozen=True)
class Statement:
    """What follows from a plan in one scenario."""

    assignments: Mapping[str, Assignment]
    """For each variable that can move, parents first. The others keep their old values."""
    constraints: tuple[Constraint, ...]


def natural_value(variable: Variable, value: Expr, joint_actions: Mapping[str, Joint]) -> Expr:
    """What the joint actions make of the value that the parents give the variable."""
    for name, joint in joint_actions.items():
        effect = joint.effects.get(variable.name)
        if isinstance(effect, Set):
            value = Expr("if", (_takes(name), number(effect.value), value))
        elif effect:
            value = weighted_sum([(1, value), (effect.amount, indicator(_takes(name)))])
    return value


def by_parents(variable: Variable, old: Fraction, mechanism: Mechanism) -> Expr:
    """old + f(new parents) - f(old parents). A category stays until its equation yields another."""
    after, before = mechanism.tree, mechanism.before
    if variable.kind == "categorical":
        return Expr("if", (Expr("is_0", (difference(after, number(before)),)), number(old), after))
    return _nearest(variable, shifted_by(after, variable.as_number(old) - before))


def by_parents_in_draws(variable: Variable, equation: Expr, refreshed_by: Collection[str]) -> Expr:
    """f(new parents, noise), with the noise and any fitted function as each scenario draws them.

    Over a subpopulation the noise is fresh, and so it counts only downstream of an action that is taken.
    """
    value = _nearest(variable, equation)
    if not refreshed_by:
        return value
    is_downstream = Expr("or", tuple(map(_takes, sorted(refreshed_by))))
    return Expr("if", (is_downstream, value, Expr("old", value=variable.name)))


def _nearest(variable: Variable, value: Expr) -> Expr:
    """The nearest whole number, or the position of the nearest level. Halves go up."""
    if variable.kind == "integer":
        return Expr("round", (value,), variable.name)
    if variable.kind != "ordinal" or not variable.numbers:
        return value
    levels = sorted((worth, position) for position, worth in enumerate(variable.numbers))
    steps = [
        (up - down, indicator(Expr("at_least_0", (difference(value, number((below + above) / 2)),))))
        for (below, down), (above, up) in pairwise(levels)
    ]
    return weighted_sum([(1, number(levels[0][1])), *steps])


def on_new_values(request: Request, world: World, choices: Collection[str]) -> Iterator[Constraint]:
    """Each `when`, each rule, and the outcome's goal. `choices` are the levers and joint actions."""
    for name in choices:
        if when := world.when.get(name):
            if_taken = Expr("if", (_takes(name), when.tree, Expr("truth", value=True)))
            yield Constraint(f"when {name} may be acted on", Predicate(when.text, if_taken))
    for rule in request.rules:
        yield Constraint(f"rule {rule.text}", rule)
    if goal := request.goal:
        yield Constraint(f"goal {goal.text}", goal)


def off_the_codes(person: Person, assignments: Mapping[str, Assignment]) -> Iterator[Constraint]:
    """That no variable ends on one of its codes. Most lie outside its limits, and need no constraint."""
    for name, assignment in assignments.items():
        for code in person.world.variables[name].codes:
            if assignment.low <= code <= assignment.high and name not in person.unknown:
                is_code = Expr("is_0", (difference(Expr("new", value=name), number(code)),))
                yield Constraint(
                    f"the codes of {name}", Predicate(f"{name} is no code", Expr("not", (is_code,)))
                )


def on_choices(
    world: World, levers: Mapping[str, Lever], joint_actions: Mapping[str, Joint]
) -> Iterator[Constraint]:
    """The cap on the number of actions, and that nothing else touches a variable that is set."""
    if world.max_actions is not None:
        taken = [(-1, indicator(_takes(name))) for name in (*levers, *joint_actions)]
        spare = weighted_sum([(1, number(world.max_actions)), *taken])
        yield Constraint("max_actions", Predicate("max_actions", Expr("at_least_0", (spare,))))
    for name in dict.fromkeys(name for joint in joint_actions.values() for name in joint.effects):
        sets = {
            key: isinstance(j.effects[name], Set) for key, j in joint_actions.items() if name in j.effects
        }
        if name in levers:
            sets[name] = not levers[name].is_soft
        for first, second in combinations(sets, 2):
            if sets[first] or sets[second]:
                not_both = Expr("not", (Expr("and", (_takes(first), _takes(second))),))
                yield Constraint("joint actions", Predicate(f"not both {first} and {second}", not_both))


def not_taken(name: str) -> Constraint:
    return Constraint(f"no action on {name}", Predicate(f"not {name}", Expr("not", (_takes(name),))))


def one_of(choices: Collection[str]) -> Constraint:
    taken = weighted_sum([(1, indicator(_takes(name))) for name in choices] + [(-1, number(1))])
    return Constraint("one of these actions", Predicate(" or ".join(choices), Expr("at_least_0", (taken,))))


def _takes(name: str) -> Expr:
    return Expr("takes", value=name)
