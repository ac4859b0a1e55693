"""A plan in numbers that a person can remember: $50,300 for $50,237.01."""

import math
from collections.abc import Iterator
from fractions import Fraction

from mace_causal.predictors.conditions import accepted
from mace_causal.results.findings import Ranges
from mace_causal.runtime.deadline import LOCK
from mace_causal.semantics.replay import Replayed, replay
from mace_causal.semantics.request import Scenario, person_under
from mace_causal.semantics.rounding import action_value, decimal_grid
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.actions import Action, Plan, Set
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import State, Variable

_SHARE_OF_CHANGE = Fraction(1, 20)
_SHARE_OF_VALUE = Fraction(1, 10_000)
"""Rounding moves a number by less than the larger of these two."""


def in_round_numbers(
    compiled: CompiledProblem, row: State, plan: Plan, ranges: Ranges, method: str
) -> Replayed | None:
    """The plan with each number as round as it can be. None if no number changes.

    The ranges vouch for acceptance in every robust case, and the replay for the limits and the rules.
    """
    everyone = (*compiled.acceptance, *compiled.challengers, *compiled.plausibility)
    people = [person_under(method, world, row) for world in (compiled.world, *compiled.rivals)]
    request = compiled.request(row, method).under(*(Scenario(person, everyone) for person in people))
    best, exact_plan = None, plan
    with LOCK:
        # Twice, since a rule may let one number be rounded only once another has been.
        for name in [*ranges, *ranges]:
            variable, (low, high) = compiled.world.variables[name], ranges[name]
            for action in _rounder(variable, exact_plan.actions[name], row[name] or Fraction(0)):
                if action == plan.actions[name]:
                    break
                if exact(low) <= action_value(action) <= exact(high) and (
                    found := replay(request, plan.changed({name: action}), safely=True)
                ):
                    best, plan = found, found.plan
                    break
        return best if best and accepted(everyone, [best.new])[0] else None


def _rounder(variable: Variable, action: Action, old: Fraction) -> Iterator[Action]:
    """The roundest first, and each beyond the action before short of it. None is a change the other way."""
    number, origin = action_value(action), old if isinstance(action, Set) else Fraction(0)
    change = number - origin
    if variable.has_categories or not change:
        return
    grid = decimal_grid(max(_SHARE_OF_CHANGE * abs(change), _SHARE_OF_VALUE * abs(number)))
    # A number that its step has made round enough is left as it is.
    while number % grid and grid > 10 * (variable.step or 0):
        up, down = math.ceil(number / grid) * grid, math.floor(number / grid) * grid
        for end in (up, down) if change > 0 else (down, up):
            if (end - origin) * change > 0 and exact(float(end)) == end:
                yield type(action)(end)
        grid /= 10
