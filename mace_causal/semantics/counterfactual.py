"""The structural counterfactual of a plan: action and prediction (Eq. 7 and 8), in exact arithmetic."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction

from mace_causal.semantics.query import Slip
from mace_causal.spec.actions import Action, Plan, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.person import Person, Undetermined, as_number, nearest
from mace_causal.spec.variable import State

_LARGEST = 10**308


class Impossible(RecourseError):
    """These actions have no counterfactual."""


def interventions(person: Person, plan: Plan) -> dict[str, list[Action]]:
    """What falls on each variable, singly or through joint actions."""
    falling = defaultdict(list)
    for effects in (plan.actions, *(person.world.joint_actions[name].effects for name in plan.joint_actions)):
        for name, action in effects.items():
            falling[name].append(action)
    for name, actions in falling.items():
        if person.old[name] is None or name in person.unknown:
            raise Impossible(f"{name!r} is missing in this row, and a missing value cannot be acted on.")
        if len(actions) > 1 and any(isinstance(action, Set) for action in actions):
            raise Impossible(f"{name!r} is set by one action and touched by another. Drop one of them.")
    return dict(falling)


def simulate(person: Person, plan: Plan, slips: Mapping[str, Slip] | None = None) -> State:
    """The new values. None marks what is missing, unknown, or left open by the SCM and of no concern."""
    world, falling = person.world, interventions(person, plan)
    new, changed = dict(person.old), set[str]()
    lost: dict[str, Undetermined] = {}
    for name, parents in world.parents.items():
        if (value := person.old[name]) is None:
            continue
        actions = falling.get(name, [])
        if not (actions or slips or lost) and changed.isdisjoint(parents):
            continue
        if actions and isinstance(actions[0], Set):
            value = actions[0].value
        else:
            try:
                if cause := next((lost[parent] for parent in parents if parent in lost), None):
                    raise cause
                if not changed.isdisjoint(parents):
                    value = _follow(person, name, value, new, changed)
            except Undetermined as problem:
                if name in world.needed:
                    raise RecourseError(f"The new value of {name!r} is needed, but {problem}") from None
                lost[name] = problem
                continue
            value += sum(action.amount for action in actions if not isinstance(action, Set))
        if slips and (slip := slips.get(name)) and slip.aim is not None:
            value = Fraction(min(max(slip.aim, value - slip.radius), value + slip.radius))
        elif slips and world.variables[name].has_categories:
            value = min(max(value, Fraction(0)), Fraction(len(world.variables[name].categories) - 1))
        if (levels := world.variables[name].categories) and not 0 <= value < len(levels):
            raise Impossible(f"These actions take {name!r} past its first or last level.")
        if abs(value.numerator) > _LARGEST * value.denominator:
            raise Impossible(f"These actions take {name!r} beyond what a float can hold.")
        new[name] = value
        if value != person.old[name]:
            changed.add(name)
    return {name: None if name in lost or name in person.unknown else value for name, value in new.items()}


def _follow(person: Person, name: str, old: Fraction, new: State, changed: set[str]) -> Fraction:
    """Eq. 7 for a variable that nobody sets: old + f(new parents) - f(old parents)."""
    variable, mechanism = person.world.variables[name], person.mechanism(name, changed)
    try:
        after: Fraction = evaluate(mechanism.tree, new)
    except Undefined as problem:
        raise Impossible(f"After these actions the equation of {name!r} has no value: {problem}.") from None
    if variable.kind == "categorical":
        return old if after == mechanism.before else after
    return nearest(variable, as_number(variable, old) + after - mechanism.before)
