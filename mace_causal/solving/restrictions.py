"""The user's restrictions, one by one and in their words, and the world with only some of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import networkx as nx

from mace_causal.spec.cost import Cost
from mace_causal.spec.numbers import is_quantity, show
from mace_causal.spec.rows import show_value
from mace_causal.spec.variable import Role, State, Variable
from mace_causal.spec.world import World

_LIFTED: dict[str, Any] = {
    "direction": "any",
    "step": None,
    "min_change": Fraction(0),
    "max_change": None,
    "transitions": {},
}


@dataclass(frozen=True)
class Restriction:
    key: str
    """lower, upper, role, when, rule, policy, max_actions, plausibility, or a field of `Variable`."""
    subject: str
    """The feature or joint action, or the text of the rule or condition of policy."""
    words: str


def restrictions(world: World) -> list[Restriction]:
    """Bounds come first and roles last: where either would do, a conflict names the later."""
    variables = world.variables.values()
    inlier = Restriction("plausibility", "", "plausibility: the isolation forest must call the end an inlier")
    return [
        *(bound for variable in variables for bound in _bounds(variable)),
        *(limit for variable in variables for limit in _limits(variable)),
        *(Restriction("when", n, f"acting on {n} needs {when.text}") for n, when in world.when.items()),
        *(
            [Restriction("max_actions", "", f"max_actions is {world.max_actions}")]
            * (world.max_actions is not None)
        ),
        *(Restriction("rule", rule.text, rule.text) for rule in world.rules),
        *(Restriction("policy", policy.text, f"policy: {policy.text}") for policy in world.policy),
        *([inlier] if world.plausibility_inputs else []),
        *(
            Restriction(
                "role",
                name,
                f"{name} is {'immutable' if role == 'immutable' else 'mutable, but not actionable'}",
            )
            for name, role in world.declared_roles.items()
            if role != "actionable"
        ),
    ]


def shown_bound(variable: Variable, bound: Fraction) -> Any:
    return show_value(variable, bound) if variable.has_categories or bound.denominator == 1 else float(bound)


def _bounds(variable: Variable) -> Iterator[Restriction]:
    ends = (0, len(variable.categories) - 1) if variable.has_categories else (None, None)
    for key, word, bound, end in zip(
        ("lower", "upper"), ("least", "most"), variable.bounds or (), ends, strict=False
    ):
        if bound != end:
            yield Restriction(
                key, variable.name, f"{variable.name} is at {word} {show(shown_bound(variable, bound))}"
            )


def _limits(variable: Variable) -> Iterator[Restriction]:
    words = {
        "direction": f"may only {variable.direction}",
        "step": f"changes in steps of {show(variable.step)}",
        "min_change": f"changes by at least {show(variable.min_change)}",
        "max_change": f"changes by at most {show(variable.max_change)}",
        "transitions": "changes only by its listed transitions",
    }
    for key, lifted in _LIFTED.items():
        if getattr(variable, key) != lifted:
            yield Restriction(key, variable.name, f"{variable.name} {words[key]}")


def cannot_matter(restriction: Restriction, world: World, row: State) -> bool:
    """Whether it limits a value that stays as it is, for as long as the roles are kept."""
    if restriction.key not in ("lower", "upper", *_LIFTED):
        return False
    name = restriction.subject
    return world.variables[name].role == "immutable" or (
        name not in world.latent and not is_quantity(row[name])
    )


def roles_under(world: World, kept: Collection[Restriction]) -> dict[str, Role]:
    """Each variable's role, when those that are not kept are lifted."""
    held = {r.subject: world.declared_roles[r.subject] for r in kept if r.key == "role"}
    frozen = {name for name, role in held.items() if role == "immutable"}
    frozen = frozen.union(*(nx.ancestors(world.graph, name) for name in frozen if world.parents[name]))
    return {
        name: "immutable"
        if name in frozen
        else "mutable"
        if name in held or name in world.latent
        else "actionable"
        for name in world.variables
    }


def keeping(world: World, kept: Collection[Restriction], room: Fraction | float, row: State) -> World:
    """The world with every other restriction lifted. A lifted bound moves out by `room` times the range."""
    held = {(restriction.key, restriction.subject) for restriction in kept}
    roles = roles_under(world, kept)
    variables = {}
    for name, variable in world.variables.items():
        changes: dict[str, Any] = {key: lifted for key, lifted in _LIFTED.items() if (key, name) not in held}
        changes["role"] = roles[name]
        if variable.kind != "categorical" and (variable.bounds or changes["role"] == "actionable"):
            size = 1000 * max(abs(row[name] or Fraction(0)), Fraction(1))
            low, high = variable.bounds or (Fraction(0), Fraction(0))
            reach = room * (max(high - low, Fraction(1)) if variable.bounds else size)
            wide = (
                (Fraction(0), Fraction(len(variable.categories) - 1))
                if variable.categories
                else (low - reach, high + reach)
            )
            # Costs decide nothing here, but box search steers by them.
            changes["scale"] = (high - low) or max(abs(row[name] or Fraction(0)), Fraction(1))
            changes["bounds"] = (
                low if ("lower", name) in held else wide[0],
                high if ("upper", name) in held else wide[1],
            )
        variables[name] = replace(variable, **changes)
    return replace(
        world,
        variables=variables,
        cost=Cost(l1=Fraction(1)),
        rules=tuple(rule for rule in world.rules if ("rule", rule.text) in held),
        policy=tuple(policy for policy in world.policy if ("policy", policy.text) in held),
        when={name: when for name, when in world.when.items() if ("when", name) in held},
        max_actions=world.max_actions if ("max_actions", "") in held else None,
        plausibility_inputs=world.plausibility_inputs if ("plausibility", "") in held else frozenset(),
    )
