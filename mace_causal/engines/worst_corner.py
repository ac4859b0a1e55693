"""Aiming a scenario's slips, and pushing them to the corner where a plan does worst."""

import math
from collections.abc import Mapping
from fractions import Fraction

from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario, Slip
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bound, exact
from mace_causal.spec.variable import as_returned

NO_SLIP = Slip(aim=Fraction(0))
_NUDGES = tuple(Fraction(1, 2**power) for power in (3, 5, 7, 10, 15))
"""Shares of a variable's range."""


def aimed_at(scenario: Scenario, plan: Plan, aims: Mapping[str, Bound | None]) -> Scenario:
    """The scenario with each slip aimed. One that cannot move this plan moves no other plan either."""
    slips = {}
    for name, slip in scenario.slips.items():
        aim = aims[name]
        assert aim is not None, "A missing value does not slip."
        slips[name] = slip.aimed(aim) if _has_room(slip, name, plan) else NO_SLIP
    return scenario.with_slips(slips)


def worst_corner(query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario:
    """For slips with no aim: a corner where the plan does badly.

    For a linear model over linear equations, this is the worst case itself. That needs each slip to be 0
    until its turn comes: one that was aimed at a value would make up for its parents', and hide their effect.
    """
    pushed, old = worsened(query, scenario, plan, deadline), scenario.person.old
    try:
        new = simulate(scenario.person, plan, pushed.slips)
    except Impossible:
        new = old
    landed = as_returned({name: old[name] if new[name] is None else new[name] for name in pushed.slips})
    aims = {name: landed[name] if slip.aim is None else slip.aim for name, slip in pushed.slips.items()}
    return aimed_at(scenario, plan, aims)


def worsened(query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario:
    """Push each slip to its end where that is no kinder to the plan, which rules out far more plans."""
    margin = _margin(scenario, plan)
    for name, slip in scenario.slips.items():
        if not _has_room(slip, name, plan):
            continue
        deadline.check()
        for aim in ends_of(query, name, slip):
            pushed = scenario.with_slips({name: slip.aimed(aim)})
            if (after := _margin(pushed, plan)) <= margin:
                scenario, margin = pushed, after
    return scenario


def deepened(query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> Scenario:
    """Move each finite aim of a real further into what is turned down.

    A solver's aim lies on the boundary, where it rules out few plans, and in floating point none.
    """
    margin = _margin(scenario, plan)
    for name, slip in scenario.slips.items():
        # A what-if can make a bound infinite, but it leaves the limits that stop a slip as they were.
        variable, aim = slip.stopped_by or query.world.variables[name], slip.aim
        if variable.kind != "real" or not isinstance(aim, Fraction) or not _has_room(slip, name, plan):
            continue
        span, has_moved = variable.bounds[1] - variable.bounds[0] if variable.bounds else abs(aim), False
        for share in _NUDGES:
            deadline.check()
            for nudged in (exact(float(aim + sign * share * span)) for sign in (1, -1)):
                moved = scenario.with_slips({name: slip.aimed(nudged)})
                after = _margin(moved, plan)
                # A tree's margin is level, and there one move is enough to leave the cut.
                if after < margin or (after == margin and not has_moved):
                    scenario, margin, aim, has_moved = moved, after, nudged, True
                    break
    return scenario


def ends_of(query: Query, name: str, slip: Slip) -> list[float]:
    """The infinite aims that a slip may be given: those toward which something stops it."""
    variable = slip.stopped_by or query.world.variables[name]
    if slip.overshoot < math.inf or variable.max_change is not None:
        return [-math.inf, math.inf]
    low, high = variable.bounds or (-math.inf, math.inf)
    return [aim for aim, bound in ((-math.inf, low), (math.inf, high)) if bound != aim]


def _has_room(slip: Slip, name: str, plan: Plan) -> bool:
    return bool(slip.radius or (slip.moves_action and name in plan.actions))


def _margin(scenario: Scenario, plan: Plan) -> tuple[bool, float]:
    """Whether the landing may be accepted, and then by how much."""
    try:
        new = simulate(scenario.person, plan, scenario.slips)
    except Impossible:
        return False, -math.inf
    (condition,) = scenario.acceptance
    return condition.verdict(new) is not False, condition.margin(new)
