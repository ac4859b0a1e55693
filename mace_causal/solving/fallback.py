"""A working plan with no claim to be cheap, for when the proof has run out of time."""

import math
import random
from contextlib import suppress
from fractions import Fraction

from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.rounding import as_written, decimal_grid
from mace_causal.solving.polish import without_idle_actions
from mace_causal.spec.actions import Action, Plan
from mace_causal.spec.expressions.long_numbers import TooClose

_STRETCHES = tuple(map(Fraction, ("1.1", "1.25", "1.5", "2", "3", "5", "10", "100", "1e4", "1e9")))
_HALVINGS = 4


def random_search(query: Query, best: Replayed | None, deadline: Deadline) -> Replayed | None:
    """Draw plans until one works, then redraw and shrink its actions while that makes it cheaper."""
    draw = random.Random(0)
    names = list(query.levers)
    with suppress(OutOfTime, TooClose):
        while names or query.joint_actions:
            deadline.check()
            if best is None or not best.plan.actions:
                share = draw.random()
                actions = {name: _drawn(query.levers[name], draw) for name in names if draw.random() < share}
                joints = tuple(name for name in query.joint_actions if draw.random() < share)
                plan = Plan({name: action for name, action in actions.items() if action}, joints)
            else:
                plan = _varied(query, best.plan, draw)
            if (best is None or cost_of(query.request, plan) < best.cost) and (
                found := query.replayed(plan, deadline)
            ):
                best = without_idle_actions(query, found, deadline)
    return best


def stretched(query: Query, plan: Plan, deadline: Deadline) -> Replayed | None:
    """A robust plan made of one that works only as intended, by taking its actions further."""
    failed, best = Fraction(1), None
    with suppress(OutOfTime, TooClose):
        for factor in _STRETCHES:
            if best := _with_stretch(query, plan, factor, deadline):
                break
            failed = factor
        for _ in range(_HALVINGS if best else 0):
            middle = (failed + factor) / 2
            if shorter := _with_stretch(query, plan, middle, deadline):
                best, factor = shorter, middle
            else:
                failed = middle
    return best and without_idle_actions(query, best, deadline)


def _with_stretch(query: Query, plan: Plan, factor: Fraction, deadline: Deadline) -> Replayed | None:
    deadline.check()
    for name, action in plan.actions.items():
        lever = query.levers[name]
        if lever.options is None and (change := lever.change(action)):
            grid = lever.unit or decimal_grid(abs(change) / 100)
            further = math.ceil(abs(change) * factor / grid) * grid * (1 if change > 0 else -1)
            further = Fraction(min(max(further, lever.low), lever.high))
            plan = plan.changed({name: as_written(lever.action(further))})
    # A plan with little to spare is the slowest to prove, and must leave time for the next.
    with suppress(OutOfTime):
        return query.replayed(plan, deadline.halfway())
    return None


def _varied(query: Query, plan: Plan, draw: random.Random) -> Plan:
    name = draw.choice(list(plan.actions))
    lever = query.levers[name]
    smaller = _snapped(lever, lever.change(plan.actions[name]) * Fraction(1 - draw.random() ** 2))
    plan = plan.changed({name: smaller}) if smaller else plan.without(name)
    other = draw.choice(list(query.levers))
    if draw.random() < 0.5 and (action := _drawn(query.levers[other], draw, draw.random() ** 2)):
        return plan.changed({other: action})
    return plan


def _drawn(lever: Lever, draw: random.Random, scale: float = 1.0) -> Action | None:
    if lever.options:
        return lever.action(draw.choice(lever.options) - lever.old)
    bounds = lever.variable.bounds or (Fraction(0), Fraction(0))
    end = Fraction(
        draw.choice([max(lever.low, bounds[0] - bounds[1]), min(lever.high, bounds[1] - bounds[0])])
    )
    return _snapped(lever, end * Fraction(scale * min(1.0, 1.5 * draw.random())))


def _snapped(lever: Lever, change: Fraction) -> Action | None:
    change = int(change / lever.unit) * lever.unit if lever.unit else change
    return as_written(lever.action(change)) if change else None
