"""Robust recourse by brute force, written from the documented semantics. It imports nothing from the package.

Every landing of a whole number is tried. A real's are tried on a grid that holds both ends, so a plan that
survives may still fail between two points. `can_land_at` then judges a landing that someone else has found.
"""

import itertools
import math
from dataclasses import dataclass, field, replace
from fractions import Fraction

from tests.properties import oracle
from tests.properties.oracle import Case, NoCounterfactual

NO_PLAN = ({}, ())
ROUNDING = Fraction(1, 10**9)
"""How far a landing that was written in floats may be from a true one."""
_PLANS_AT_ONCE = 15


@dataclass
class RobustCase:
    """A case, and all else under which its plan must work."""

    case: Case
    overshoot: Fraction | float = Fraction(0)
    radius: Fraction = Fraction(0)
    drift: dict = field(default_factory=dict)
    challengers: tuple = ()
    rivals: tuple = ()
    """The same case under other equations."""
    ranges: dict | None = None
    """In place of the overshoot: the least and the greatest change of each action."""
    stops_at_bounds: bool = True
    verdicts: dict = field(default_factory=dict, repr=False)

    @property
    def worlds(self):
        return (self.case, *self.rivals)

    def accepts(self, states):
        """Whether every model accepts each. None stands for a landing at which an equation has no value."""
        keys = [state and tuple(state.values()) for state in states]
        new = {
            key: state for key, state in zip(keys, states, strict=True) if key and key not in self.verdicts
        }
        models = (replace(self.case, model=model) for model in (self.case.model, *self.challengers))
        verdicts = zip(*(model.accepts(list(new.values())) for model in models), strict=True)
        self.verdicts.update(zip(new, map(all, verdicts), strict=True))
        return [bool(key) and self.verdicts[key] for key in keys]

    def slip_of(self, node):
        slip = self.drift.get(node.name, 0)
        if node.kind != "real":
            return math.floor(slip)
        if self.radius and node.name != self.case.outcome and node.name not in self.case.frozen():
            slip += self.radius * (node.bounds[1] - node.bounds[0])
        return slip


def changes_of(robust, node, change):
    """The least and the greatest that an action's change may turn out as, with no bound in its way."""
    if robust.ranges is not None:
        return robust.ranges[node.name]
    furthest = abs(change) * (1 + robust.overshoot) if change else 0
    if node.max_change is not None:
        furthest = max(abs(change), min(furthest, node.max_change))
    return (change, furthest) if change > 0 else (-furthest, change)


def _span(robust, world, node, plan, new):
    """The lowest and the highest place at which a number or an ordinal can land, given its parents."""
    falling = oracle.falling_on(node.name, *plan)
    if falling and falling[0][0] == "set":
        intended = node.position(falling[0][1])
    else:
        intended = node.position(oracle.left_alone(world, node, new)) + sum(amount for _, amount in falling)
    low = high = intended
    if node.name in plan[0]:
        change = oracle.change_of(world, node.name, plan[0][node.name])
        low, high = (intended - change + end for end in changes_of(robust, node, change))
        if robust.stops_at_bounds:
            floor, ceiling = oracle.limits_of(world, node)
            low, high = max(low, min(floor, intended)), min(high, max(ceiling, intended))
    low, high = low - robust.slip_of(node), high + robust.slip_of(node)
    if node.labels:
        low, high = (min(max(end, 0), len(node.labels) - 1) for end in (low, high))
    return low, high


def _values(robust, world, node, plan, new, points):
    if world.stays(node.name):
        return [world.old[node.name]]
    if node.kind == "categorical":
        falling = oracle.falling_on(node.name, *plan)
        return [falling[0][1] if falling else oracle.left_alone(world, node, new)]
    low, high = _span(robust, world, node, plan, new)
    if node.kind == "real":
        return [low + (high - low) * Fraction(k, points - 1) for k in range(points if low < high else 1)]
    places = range(math.ceil(low), math.floor(high) + 1)
    return [node.values[place] if node.labels else Fraction(place) for place in places]


def landings(robust, plan, points):
    """Under every SCM, with so many points for each real. None is one at which an equation has no value."""
    for world in robust.worlds:
        partial = [{}]
        for name, node in world.nodes.items():
            longer = []
            for new in partial:
                try:
                    longer += [new | {name: v} for v in _values(robust, world, node, plan, new, points)]
                except NoCounterfactual:
                    yield None
            partial = longer
        yield from partial


def survivors(robust, plans, points):
    """The plans of which every landing tried is accepted."""
    tried = [list(landings(robust, plan, points)) for plan in plans]
    robust.accepts(list(itertools.chain(*tried)))
    return [plan for plan, states in zip(plans, tried, strict=True) if all(robust.accepts(states))]


def survives(robust, plan, points):
    return bool(survivors(robust, survivors(robust, [plan], 2), points))


def is_allowed(robust, plan):
    return all(oracle.is_allowed(world, plan) for world in robust.worlds)


def robust_plans(robust, plans, points):
    """Of plans that work as intended: each that is allowed and survives under every SCM."""
    plans = iter(plans)
    while chunk := list(itertools.islice(plans, _PLANS_AT_ONCE)):
        for plan in survivors(robust, chunk, 2):
            if is_allowed(robust, plan) and survivors(robust, [plan], points):
                yield plan


def can_land_at(robust, plan, state):
    """Whether some SCM lets the plan land there, but for the rounding of reals to floats."""

    def fits(world, node, parents):
        value = state[node.name]
        try:
            if node.kind != "real" or world.stays(node.name):
                return value in _values(robust, world, node, plan, parents, 2)
            low, high = _span(robust, world, node, plan, parents)
        except NoCounterfactual:
            return False
        return low - ROUNDING * (1 + abs(low)) <= value <= high + ROUNDING * (1 + abs(high))

    near = neighbours(robust.case, state)
    return any(
        all(any(fits(world, node, parents) for parents in near) for node in world.nodes.values())
        for world in robust.worlds
    )


def neighbours(case, state):
    """The state, and those that a float could not tell from it: a real may have been rounded onto a cut."""
    hair = Fraction(1, 10**15)
    options = [
        [v, v - hair * (1 + abs(v)), v + hair * (1 + abs(v))]
        if case.nodes[name].kind == "real" and v is not None
        else [v]
        for name, v in state.items()
    ]
    return [dict(zip(state, values, strict=True)) for values in itertools.product(*options)]
