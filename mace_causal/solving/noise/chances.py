"""How likely a plan is to work: exactly, or from draws that no search has seen."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from mace_causal.predictors.conditions import accepted, contradiction
from mace_causal.results.findings import Probability
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.drawn_replay import (
    Tally,
    certain_part,
    is_certain,
    meets_all,
    tally_of,
    with_values,
)
from mace_causal.semantics.noise.closed_form import ClosedForm
from mace_causal.semantics.noise.hurdles import Inexact
from mace_causal.semantics.replay import is_met, meets_goal
from mace_causal.solving.noise.noisy_row import SCORE, NoisyRow
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.noise.evaluation import DrawnState, is_drawn
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import State
from mace_causal.spec.world import World

ERROR_RATE = 0.05
"""How often `at_least` may be too high."""
_FAILURES_SEEN = 400
"""A check draws enough to expect this many failures at the level, which pins their rate down to a tenth."""
_FEWEST, _MOST = 4000, 400_000
_STRAY_DRAWS = 0.0025
"""Near a probability of 0 or 1, a few draws can differ from the formula by many standard errors."""
_TOLERATED = 0.01
"""A closed form counts no bounds on uncertain values. Those may add this share to the failures allowed."""


@dataclass(frozen=True)
class Chance:
    probability: Probability
    typical: State
    """Where the plan leads: each uncertain number at its median, and each category at its likeliest."""
    uncertain: frozenset[str]
    """The variables for which that is no more than typical."""
    violations: tuple[str, ...]
    """The restrictions that it breaks for certain."""
    warnings: tuple[str, ...] = ()


def draws_for_a_check(level: float) -> int:
    return min(max(round(_FAILURES_SEEN / (1 - level)), _FEWEST), _MOST)


def lower_limit(successes: int, count: int, error_rate: float) -> float:
    """Clopper and Pearson's, on one side."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, count - successes + 1, error_rate)) if successes else 0.0


def sampled_chance(
    noisy: NoisyRow, plan: Plan, count: int, stream: tuple[int, int], error_rate: float, deadline: Deadline
) -> Chance:
    """`stream` is the purpose of the draws, and the attempt. May raise `Impossible`."""
    tally = tally_of(noisy.request_over(noisy.draws(count, *stream, deadline)), plan)
    successes = int(tally.works.sum())
    probability = Probability(successes / count, lower_limit(successes, count, error_rate), exact=False)
    return _chance(noisy, plan, tally, probability)


def exact_chance(noisy: NoisyRow, plan: Plan, deadline: Deadline) -> Chance | None:
    """By the closed form, if there is one and draws bear it out. They share no arithmetic with it."""
    if (form := noisy.closed_form) is None:
        return None
    level = noisy.confidence.level
    count = draws_for_a_check(level) // 2 if noisy.uncertainty.uncertain else 1
    tally = tally_of(noisy.request_over(noisy.draws(count, SCORE, 0, deadline)), plan)
    try:
        chance = _by_formula(noisy, form, plan)
    except (Impossible, Inexact, Undefined):
        return None
    has_values = with_values(tally.new, count)
    if not has_values.any():
        return None
    spread = math.sqrt(chance * (1 - chance) / count)
    if abs(tally.succeeds[has_values].mean() - chance) > 6 * spread + _STRAY_DRAWS:
        return None
    strays = float(((tally.succeeds & ~tally.is_allowed) | ~has_values).mean())
    if strays > _TOLERATED * (1 - level):
        return None
    # The threshold is the float at which the formula gives the level, give or take its last digits.
    chance = level if 0 < level - chance < 1e-12 else chance
    found = _chance(noisy, plan, tally, Probability(chance, chance, exact=True))
    if not strays:
        return found
    warning = (
        f"In about {100 * strays:.2g}% of cases an uncertain value leaves its bounds, or has no value. "
        "The probability omits that."
    )
    return replace(found, warnings=(warning,))


def _by_formula(noisy: NoisyRow, form: ClosedForm, plan: Plan) -> float:
    request = noisy.closed_request()
    new = simulate(request.person, plan)
    is_certainly_met = meets_goal(request, new) and all(is_met(c, new, False) for c in form.acceptance)
    return form.probability(plan, new) if is_certainly_met else 0.0


def chance_of(noisy: NoisyRow, plan: Plan, deadline: Deadline) -> Chance:
    """For anyone's plan. May raise `Impossible`."""
    count = min(5 * draws_for_a_check(noisy.confidence.level), _MOST)
    return exact_chance(noisy, plan, deadline) or sampled_chance(
        noisy, plan, count, (SCORE, 1), ERROR_RATE, deadline
    )


def _chance(noisy: NoisyRow, plan: Plan, tally: Tally, probability: Probability) -> Chance:
    compiled, new = noisy.compiled, tally.new
    forests = compiled.plausibility if plan != Plan() and not tally.violations else ()
    certain = [condition for condition in (*noisy.acceptance, *forests) if is_certain(condition, new)]
    if certain and tally.succeeds.any() and not accepted(certain, [certain_part(new)])[0]:
        raise contradiction()
    if noisy.method == "icr":
        probability = replace(probability, accepted=_share_accepted(noisy, new, len(tally.succeeds)))
    uncertain = frozenset(name for name, value in new.items() if is_drawn(value))
    return Chance(probability, _typical(compiled.world, new), uncertain, tally.violations)


def _share_accepted(noisy: NoisyRow, new: DrawnState, count: int) -> float | None:
    """None if the SCM does not say what becomes of some value that the decision reads."""
    conditions = noisy.compiled.acceptance
    read = {name: new[name] for condition in conditions for name in condition.features}
    if any(value is None and noisy.row[name] is not None for name, value in read.items()):
        return None
    return float(meets_all(conditions, new, with_values(read, count)).mean())


def _typical(world: World, new: DrawnState) -> State:
    state = certain_part(new)
    for name, values in new.items():
        if is_drawn(values) and len(values := np.sort(values[~np.isnan(values)])):
            variable, median = world.variables[name], values[len(values) // 2]
            if variable.kind == "categorical":
                state[name] = Fraction(int(np.bincount(values.astype(int)).argmax()))
            elif variable.kind != "real" or values[0] == values[-1]:
                state[name] = exact(median)
            else:
                # No more digits than the spread of the values gives a meaning to.
                state[name] = exact(round(median, 2 - math.floor(math.log10(values[-1] - values[0]))))
    return state
