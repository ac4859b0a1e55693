"""The structural counterfactual of a plan in every drawn scenario, for the replay."""

from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from mace_causal.semantics.counterfactual import Impossible, abducted, interventions, predicted
from mace_causal.semantics.noise.draws import Draws
from mace_causal.semantics.noise.inference import as_value
from mace_causal.spec.actions import Plan, Set
from mace_causal.spec.noise.evaluation import DrawnState, as_floats, evaluate_over_draws, is_drawn, plus
from mace_causal.spec.noise.ties import nearby_decimals
from mace_causal.spec.numbers import Floats, is_quantity
from mace_causal.spec.person import Undetermined, needed_but


def simulate_over_draws(draws: Draws, plan: Plan) -> DrawnState:
    """The new values. What is certain is exact, None marks what is unknown, and NaN a draw with no value."""
    _check_own_noise(draws)
    uncertainty, person = draws.uncertainty, draws.uncertainty.person
    world, falling = person.world, interventions(person, plan)
    new, changed, reached = dict(draws.old), set[str](), set[str]()
    lost: dict[str, Undetermined] = {}
    for name, parents in world.parents.items():
        if not is_quantity(person.old[name]):
            continue
        value, actions = draws.old[name], falling.get(name, [])
        if actions and isinstance(actions[0], Set):
            value = actions[0].value
        else:
            try:
                if cause := next((lost[parent] for parent in parents if parent in lost), None):
                    raise cause
                is_fresh = uncertainty.is_fresh and uncertainty.draws_response_of(name)
                if moved := (reached if is_fresh else changed).intersection(parents):
                    if uncertainty.draws_response_of(name):
                        uncertainty.check_response(name, moved)
                        value = _with_drawn_noise(draws, name, new)
                    else:
                        value = _with_known_noise(draws, name, new, frozenset(moved))
                    if is_drawn(value) and not is_fresh:
                        value = _with_own_ties(draws, name, value, new, moved)
            except Undetermined as problem:
                if name in world.needed:
                    raise needed_but(name, problem) from None
                lost[name] = problem
                continue
            amount = sum((action.amount for action in actions if not isinstance(action, Set)), Fraction(0))
            value = plus(value, amount) if amount else value
        new[name] = _within_levels(name, len(world.variables[name].categories), value)
        if value is not draws.old[name] and (is_drawn(value) or value != person.old[name]):
            changed.add(name)
        if actions or not reached.isdisjoint(parents):
            reached.add(name)
    return {name: None if name in lost or name in person.unknown else value for name, value in new.items()}


def _with_drawn_noise(draws: Draws, name: str, state: DrawnState) -> Floats:
    tree, variable = draws.uncertainty.noisy[name].tree, draws.uncertainty.person.world.variables[name]
    number = evaluate_over_draws(tree, state, noise=draws.noise[name], functions=draws.functions.get(name))
    value = as_value(variable, np.broadcast_to(as_floats(number), draws.count))
    is_added = draws.uncertainty.noisy[name].kind == "added"
    return _or_unchanged(value, draws.old[name], draws.noise[name]) if is_added else value


def _or_unchanged(value: Floats, old: Any, residual: Any) -> Floats:
    """Where the function gives what it gave before, adding the residual back must not leave rounding."""
    old = as_floats(old)
    return np.where(np.abs(value - old) <= 2.0**-50 * (np.abs(old) + np.abs(residual)), old, value)


def _with_own_ties(draws: Draws, name: str, value: Floats, new: DrawnState, moved: set[str]) -> Floats:
    """Noise that was solved for is off in its last digits, and those must not tip a tie."""
    if draws.uncertainty.person.world.equations[name].has_noise:
        value = nearby_decimals(value)
    stays = reduce(np.logical_and, (as_floats(new[p]) == as_floats(draws.old[p]) for p in moved))
    return np.where(stays, as_floats(draws.old[name]), value)


def _with_known_noise(draws: Draws, name: str, new: DrawnState, moved: frozenset[str]) -> Any:
    person = draws.uncertainty.person
    variable, old = person.world.variables[name], draws.old[name]
    if not any(is_drawn(new[parent]) for parent in moved):
        return predicted(person, name, old, new, moved)
    function, residual = abducted(person, name, moved)
    number = np.broadcast_to(as_floats(evaluate_over_draws(function, new)), draws.count)
    if variable.kind == "categorical":
        return np.where(plus(number, residual) == float(old), float(old), number)
    return _or_unchanged(as_value(variable, plus(number, residual)), old, float(residual))


def _within_levels(name: str, levels: int, value: Any) -> Any:
    if levels and is_drawn(value):
        return np.where((value >= 0) & (value < levels), value, np.nan)
    if levels and not 0 <= value < levels:
        raise Impossible(f"These actions take {name!r} past its first or last level.")
    return value


@lru_cache(maxsize=4)
def _check_own_noise(draws: Draws) -> None:
    """The engines and the replay share the draws, so each must be seen to give the row back."""
    for name, equation in draws.uncertainty.noisy.items():
        if not draws.uncertainty.is_fresh and equation.kind != "none":
            again, seen = _with_drawn_noise(draws, name, draws.old), as_floats(draws.old[name])
            size = 1 + np.abs(seen) + np.abs(draws.noise[name]).max()
            if not (np.abs(again - seen) <= 1e-7 * size).all():
                raise AssertionError(
                    f"The noise drawn for {name!r} does not give its value. Please report this."
                )
