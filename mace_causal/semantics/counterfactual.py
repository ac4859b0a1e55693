"""The structural counterfactual of a plan, for the replay: abduction, action and prediction (Eq. 7 and 8).

The engines have their own statement of this. The two are kept apart on purpose, so that a fault in either
cannot pass for a plan that works.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from mace_causal.semantics.request import Slip
from mace_causal.spec.actions import Action, Plan, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.inversion import with_noise_solved
from mace_causal.spec.expressions.long_numbers import Enclosed, enclosed, is_long
from mace_causal.spec.expressions.tree import Expr, added_terms, is_curved, names, weighted_sum
from mace_causal.spec.numbers import Bound, Code, absence, is_quantity
from mace_causal.spec.person import Person, Undetermined, explaining_failures, needed_but
from mace_causal.spec.variable import State, Variable

_LARGEST = 10**308
_CLOSE = Fraction(1, 10**8)
"""How well a value that was solved for must reproduce what was observed, as a share of that."""


class Impossible(RecourseError):
    """These actions have no counterfactual."""


def interventions(person: Person, plan: Plan) -> dict[str, list[Action]]:
    """What falls on each variable, singly or through joint actions."""
    falling = defaultdict(list)
    for effects in (plan.actions, *(person.world.joint_actions[name].effects for name in plan.joint_actions)):
        for name, action in effects.items():
            falling[name].append(action)
    for name, actions in falling.items():
        if (old := person.old[name]) is None or name in person.unknown:
            raise Impossible(f"{name!r} is missing in this row, and a missing value cannot be acted on.")
        if type(old) is Code:
            raise Impossible(f"{name!r} is {absence(old)} in this row, and a code cannot be acted on.")
        if len(actions) > 1 and any(isinstance(action, Set) for action in actions):
            raise Impossible(f"{name!r} is set by one action and touched by another. Drop one of them.")
    return dict(falling)


def simulate(person: Person, plan: Plan, slips: Mapping[str, Slip] | None = None) -> State:
    """The new values. None marks what is missing, unknown, or left open by the SCM and of no concern."""
    world, falling = person.world, interventions(person, plan)
    if person.inferred:
        _check_inferred(person)
    new, changed = dict(person.old), set[str]()
    lost: dict[str, Undetermined] = {}
    for name, parents in world.parents.items():
        if not is_quantity(value := person.old[name]):
            continue
        actions = falling.get(name, [])
        if not (actions or slips or lost) and changed.isdisjoint(parents):
            continue
        if actions and isinstance(actions[0], Set):
            value = actions[0].value
        else:
            try:
                if lost and (cause := next((lost[parent] for parent in parents if parent in lost), None)):
                    raise cause
                if not changed.isdisjoint(parents):
                    value = predicted(person, name, value, new, frozenset(changed.intersection(parents)))
            except Undetermined as problem:
                if name in world.needed:
                    raise needed_but(name, problem) from None
                lost[name] = problem
                continue
            for action in actions:
                value += 0 if isinstance(action, Set) else action.amount
        if slips and (slip := slips.get(name)) and slip.aim is not None:
            value = _landed(person, name, value, plan.actions.get(name), slip)
        if slips and world.variables[name].has_categories:
            value = min(max(value, Fraction(0)), Fraction(len(world.variables[name].categories) - 1))
        if (levels := world.variables[name].categories) and not 0 <= value < len(levels):
            raise Impossible(f"These actions take {name!r} past its first or last level.")
        if _is_beyond_floats(value):
            raise Impossible(f"These actions take {name!r} beyond what a float can hold.")
        new[name] = value
        if type(value) is Enclosed or value != person.old[name]:
            changed.add(name)
    return {name: None if name in lost or name in person.unknown else value for name, value in new.items()}


def _landed(person: Person, name: str, value: Fraction, action: Action | None, slip: Slip) -> Fraction:
    """Of all that the value may turn out as, the nearest to the slip's aim."""
    variable, old = slip.stopped_by or person.world.variables[name], person.old[name]
    assert old is not None
    assert slip.aim is not None
    least: Bound = value
    most: Bound = value
    if action and slip.moves_action:
        change = Fraction(action.value - old if isinstance(action, Set) else action.amount)
        down, up = slip.changes or changes_with_overshoot(variable, change, slip.overshoot)
        least, most = value + (down - change), value + (up - change)
        if slip.stops_at_bounds:
            low, high = variable.bounds or (-math.inf, math.inf)
            least, most = max(least, min(low, old, value)), min(most, max(high, old, value))
    least, most = least - slip.radius, most + slip.radius
    landed = min(max(slip.aim, least), most)
    if isinstance(landed, float):
        raise Impossible(f"An endless overshoot takes {name!r} beyond every number.")
    if variable.kind != "real" and landed != value:
        return Fraction(math.floor(landed) if landed > value else math.ceil(landed))
    return landed


def changes_with_overshoot(variable: Variable, change: Fraction, overshoot: Bound) -> tuple[Bound, Bound]:
    """The least and the greatest that a change may turn out as, if no bound is in its way."""
    if not change:
        return change, change
    size: Bound = abs(change) * (1 + overshoot)
    if variable.max_change is not None:
        size = max(min(size, variable.max_change), abs(change))
    if variable.kind != "real" and size < math.inf:
        size = Fraction(math.floor(size))
    return (change, size) if change > 0 else (-size, change)


def _is_beyond_floats(value: Fraction) -> bool:
    if type(value) is Enclosed:
        return not -_LARGEST <= value <= _LARGEST
    return abs(value.numerator) > _LARGEST * value.denominator


def predicted(person: Person, name: str, old: Fraction, new: State, moved: frozenset[str]) -> Fraction:
    """For a variable that nobody sets: its equation at the new parents, with this person's noise."""
    variable, (function, residual) = person.world.variables[name], abducted(person, name, moved)
    try:
        value: Fraction = evaluate(function, new) + residual
    except Undefined as problem:
        raise Impossible(f"After these actions the equation of {name!r} has no value: {problem}.") from None
    if variable.kind == "categorical" and value != old:
        return value - residual  # The equation yields another category than it did, which is then taken.
    value = variable.nearest(value)
    return enclosed(value) if is_long(value) and is_curved(function) else value


@lru_cache(maxsize=1024)
def abducted(person: Person, name: str, moved: frozenset[str]) -> tuple[Expr, Fraction]:
    """A function of the parents, and the residual that it leaves in this row."""
    variable, equation, old = person.world.variables[name], person.equation(name, moved), person.old[name]
    assert old is not None
    observed = variable.as_number(old)
    with explaining_failures(name):
        if equation.has_noise:
            function = with_noise_solved(equation.tree, person.old, observed)
            fitted = evaluate(function, person.old)
            if not _is_close(fitted, observed):
                raise AssertionError(f"The noise of {name!r} does not give its value. Please report this.")
        elif equation.reads & person.unknown:
            # Terms that did not move are part of the residual, along with the unknown values in them.
            terms = added_terms(equation.tree)
            function = weighted_sum((w, term) for w, term in terms if names(term, "new") & moved)
            return function, observed - evaluate(function, person.old)
        else:
            function, fitted = equation.tree, evaluate(equation.tree, person.old)
    is_only_rounding = name in person.world.noiseless and variable.nearest(fitted) == old
    return function, Fraction(0) if is_only_rounding else observed - fitted


@lru_cache(maxsize=128)
def _check_inferred(person: Person) -> None:
    """Each value that was worked out for an unobserved variable must fit a noiseless equation."""
    world = person.world
    for name in person.inferred:
        children = world.noiseless.intersection([name, *world.graph.successors(name)])
        if not any(_fits(person, name, child) for child in children):
            raise AssertionError(f"The value worked out for {name!r} fits no equation. Please report this.")


def _fits(person: Person, name: str, child: str) -> bool:
    variable, equation = person.world.variables[child], person.world.equations[child]
    state = {
        key: value for key, value in person.old.items() if is_quantity(value) and key not in person.unknown
    }
    if not state.keys() >= {child, *equation.reads}:
        return False
    solution = person.unrounded.get(name, state[name])
    if solution != state[name] and person.world.variables[name].nearest(solution) != state[name]:
        return False
    try:
        return _is_close(variable.nearest(evaluate(equation.tree, state | {name: solution})), state[child])
    except Undefined:
        return False


def _is_close(value: Fraction, observed: Fraction) -> bool:
    return abs(value - observed) <= _CLOSE * (1 + abs(observed))
