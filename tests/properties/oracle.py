"""Recourse by brute force, written from the documented semantics. It imports nothing from the package.

Expressions are evaluated by Python itself, on Fractions. An ordinal is held as the number that it counts for:
its label if that is a number, and its position for the labels 'L0', 'L1' and so on.
"""

import itertools
import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import pandas as pd


class NoCounterfactual(Exception):
    pass


def exact(number):
    return Fraction(repr(float(number))) if isinstance(number, float) else Fraction(number)


def _curve(function):
    return lambda x: exact(function(x))


WORDS = {
    "Fraction": Fraction,
    "implies": lambda a, b: not a or b,
    "sigmoid": _curve(lambda x: 1 / (1 + math.exp(-x))),
    **{name: _curve(getattr(math, name)) for name in ("exp", "log", "sqrt", "tanh")},
}


@cache
def _compiled(text):
    text = re.sub(r"acts\((\w+)\)", r"('\1' in acted)", re.sub(r"'L(\d)'", r"\1", text))
    numbers = {}

    def named(match):
        numbers[name := f"_{len(numbers)}"] = Fraction(match[0])
        return name

    return compile(re.sub(r"(?<![\w.])\d+(\.\d+)?", named, text), text, "eval"), WORDS | numbers


def evaluate(text, values):
    try:
        return eval(*_compiled(text), values)
    except (ZeroDivisionError, ValueError, OverflowError):
        raise NoCounterfactual from None


def holds(text, values):
    try:
        return bool(evaluate(text, values))
    except NoCounterfactual:
        return False


@dataclass
class Node:
    name: str
    kind: str
    bounds: tuple | None = None
    labels: tuple = ()
    role: str | None = None
    direction: str = "any"
    soft: bool = False
    step: Fraction | None = None
    min_change: Fraction | None = None
    max_change: Fraction | None = None
    when: str | None = None
    weight: Fraction = Fraction(1)
    weight_down: Fraction | None = None
    """If a decrease has a weight of its own."""
    scale: Fraction | None = None
    codes: tuple = ()
    default: object = None
    fixed_cost: Fraction = Fraction(0)
    transitions: dict | None = None
    parents: tuple = ()
    equation: object = None
    """Text or a fitted model."""
    abduction: str | None = None
    """For an equation that names its noise: the noise, in terms of the parents and the child."""
    outputs: dict = field(default_factory=dict, repr=False)

    @property
    def values(self):
        return [self.read(label) for label in self.labels]

    def read(self, label):
        if self.kind == "categorical" or label is None:
            return label
        return Fraction(self.labels.index(label)) if isinstance(label, str) else exact(label)

    def write(self, value):
        if self.kind == "categorical" or value is None:
            return value
        if self.kind == "ordinal":
            return self.labels[self.values.index(value)]
        return int(value) if self.kind == "integer" else float(value)

    def position(self, value):
        return self.values.index(value) if self.labels else value


@dataclass
class Joint:
    name: str
    effects: dict
    cost: Fraction
    when: str | None = None


@dataclass
class Case:
    """A problem and a row. A plan is names mapped to ("set", value) or ("add", amount), and joints."""

    nodes: dict
    """Parents first."""
    old: dict
    model: object = None
    inputs: tuple = ()
    data: object = None
    cost: dict = field(default_factory=lambda: {"l1": Fraction(1)})
    policy: tuple = ()
    rules: tuple = ()
    joints: tuple = ()
    max_actions: int | None = None
    outcome: str | None = None
    goal: str | None = None
    method: str = "mint"

    def frame(self, states, columns):
        cells = {n: [self.nodes[n].write(state[n]) for state in states] for n in columns}
        return pd.DataFrame({n: [math.nan if v is None else v for v in cells[n]] for n in columns})

    def accepts(self, states):
        verdicts = zip(states, self.model_accepts(states), strict=True)
        return [accepted and all(holds(text, state) for text in self.policy) for state, accepted in verdicts]

    def stays(self, name):
        """Whether the row holds no quantity there."""
        return self.old[name] is None or self.old[name] in self.nodes[name].codes

    def model_accepts(self, states):
        if isinstance(self.model, str):
            return [holds(self.model, state) for state in states]
        return list(self.model.predict(self.frame(states, self.inputs)) == 1) if states else []

    def ancestors(self, name):
        return {a for parent in self.nodes[name].parents for a in (parent, *self.ancestors(parent))}

    def frozen(self):
        named = [name for name, node in self.nodes.items() if node.role == "immutable"]
        return {a for name in named for a in (name, *self.ancestors(name))}


def _output(case, node, state):
    key = tuple(state[parent] for parent in node.parents)
    if key not in node.outputs:
        if isinstance(node.equation, str):
            noise = {"noise": evaluate(node.abduction, case.old)} if node.abduction else {}
            node.outputs[key] = evaluate(node.equation, state | noise)
        else:
            value = node.equation.predict(case.frame([state], node.parents)).tolist()[0]
            node.outputs[key] = value if node.kind == "categorical" else exact(value)
    return node.outputs[key]


def left_alone(case, node, new):
    old = case.old[node.name]
    if (
        case.stays(node.name)
        or case.method == "mace"
        or all(new[parent] == case.old[parent] for parent in node.parents)
    ):
        return old
    before, after = _output(case, node, case.old), _output(case, node, new)
    if node.kind == "categorical":
        return old if after == before else after
    value = old + after - before
    if node.kind == "ordinal":
        return max(node.values, key=lambda level: (-abs(level - value), level))
    return Fraction(math.floor(value + Fraction(1, 2))) if node.kind == "integer" else value


def _value(case, node, new, falling):
    if falling and case.stays(node.name):
        raise NoCounterfactual
    if any(verb == "set" for verb, _ in falling):
        if len(falling) > 1:
            raise NoCounterfactual
        return falling[0][1]
    value = left_alone(case, node, new)
    if not falling:
        return value
    place = node.position(value) + sum(amount for _, amount in falling)
    if node.labels and not 0 <= place < len(node.labels):
        raise NoCounterfactual
    return node.values[int(place)] if node.labels else place


def falling_on(name, actions, joints):
    return [effects[name] for effects in (actions, *(joint.effects for joint in joints)) if name in effects]


def simulate(case, plan):
    new = {}
    for name, node in case.nodes.items():
        new[name] = _value(case, node, new, falling_on(name, *plan))
    return new


def change_of(case, name, action):
    node, (verb, value) = case.nodes[name], action
    return value if verb == "add" else node.position(value) - node.position(case.old[name])


def weight_of(node, change):
    return node.weight if change >= 0 or node.weight_down is None else node.weight_down


def span_of(node):
    """The change that has size 1."""
    return node.scale or (len(node.labels) - 1 if node.labels else node.bounds[1] - node.bounds[0])


def cost_of(case, plan):
    sizes, shifts = [], []
    for name, action in plan[0].items():
        node, change = case.nodes[name], change_of(case, name, action)
        if node.kind == "categorical":
            sizes.append(node.weight * bool(change))
            shifts.append(sizes[-1])
            continue
        sizes.append(weight_of(node, change) * abs(change) / span_of(node))
        if "percentile" in case.cost:
            if "seen" not in node.outputs:
                values = map(node.read, case.data[name].tolist())
                node.outputs["seen"] = [node.position(value) for value in values if value not in node.codes]
            start, seen = node.position(case.old[name]), node.outputs["seen"]
            low, high = sorted((start, start + change))
            shifts.append(weight_of(node, change) * Fraction(sum(low < v <= high for v in seen), len(seen)))
    norms = {
        "l0": len(sizes),
        "l1": sum(sizes),
        "l2": Fraction(math.sqrt(sum(size * size for size in sizes))) if "l2" in case.cost else 0,
        "linf": max(sizes, default=0),
        "percentile": sum(shifts),
    }
    fees = sum(case.nodes[name].fixed_cost for name in plan[0]) + sum(joint.cost for joint in plan[1])
    return fees + sum(weight * norms[norm] for norm, weight in case.cost.items())


def _goes_the_right_way(node, change):
    return {"any": True, "increase": change >= 0, "decrease": change <= 0}[node.direction]


def limits_of(case, node):
    old = node.position(case.old[node.name])
    low, high = map(node.position, node.bounds) if node.bounds else (0, len(node.labels) - 1)
    return min(low, old), max(high, old)


def _may_end_at(case, node, value):
    if node.kind == "categorical" or node.name == case.outcome or case.stays(node.name):
        return True
    if value in node.codes:
        return False
    low, high = limits_of(case, node) if node.bounds or node.labels else (-math.inf, math.inf)
    place = node.position(value)
    return low <= place <= high and _goes_the_right_way(node, place - node.position(case.old[node.name]))


def _may_do(case, node, action):
    change, old = change_of(case, node.name, action), case.old[node.name]
    unit = node.step or (None if node.kind == "real" else 1)
    reachable = (node.transitions or {}).get(old)
    return (
        node.role != "mutable"
        and node.name not in case.frozen()
        and action[0] == ("add" if node.soft else "set")
        and bool(change or not node.soft)
        and _goes_the_right_way(node, change)
        and (unit is None or change % unit == 0)
        and abs(change) >= (node.min_change or 0)
        and (node.max_change is None or abs(change) <= node.max_change)
        and (not change or reachable is None or node.position(old) + change in map(node.position, reachable))
    )


def _keeps_the_rules(case, plan, new):
    actions, joints = plan
    touched = {*actions, *(name for joint in joints for name in joint.effects)}
    words = {
        "old": SimpleNamespace(**case.old),
        "new": SimpleNamespace(**new),
        "acted": touched | {joint.name for joint in joints},
    }
    conditions = [*case.rules, *(case.nodes[name].when for name in actions), *(j.when for j in joints)]
    return (
        (case.max_actions is None or len(actions) + len(joints) <= case.max_actions)
        and touched.isdisjoint(case.frozen())
        and (case.method != "ear" or touched <= case.ancestors(case.outcome))
        and (case.method != "mar" or holds(case.goal, new))
        and all(holds(text, words) for text in conditions if text)
    )


def is_allowed(case, plan):
    """Whether the plan keeps to every role, limit and rule, and under `mar` meets the goal."""
    try:
        new = simulate(case, plan)
    except NoCounterfactual:
        return False
    return (
        all(_may_do(case, case.nodes[name], action) for name, action in plan[0].items())
        and all(_may_end_at(case, node, new[name]) for name, node in case.nodes.items())
        and _keeps_the_rules(case, plan, new)
    )


def works(case, plan):
    return is_allowed(case, plan) and case.accepts([simulate(case, plan)])[0]


def is_accepted_already(case):
    return case.accepts([case.old])[0] and (case.method != "mar" or holds(case.goal, case.old))


def actions_on(case, node, start, grid):
    """Each action that keeps the node in bounds. `start` is where an Add starts from."""
    if node.role in ("mutable", "immutable") or case.stays(node.name):
        return []
    low, high = limits_of(case, node)
    unit = node.step or ((high - low) / grid if node.kind == "real" else 1)
    origin = Fraction(node.position(start if node.soft else case.old[node.name]))
    changes = [
        k * unit for k in range(math.ceil((low - origin) / unit), math.floor((high - origin) / unit) + 1)
    ]
    if node.soft:
        actions = [("add", change) for change in changes]
    else:
        actions = [("set", node.values[int(origin + c)] if node.labels else origin + c) for c in changes]
    return [action for action in actions if _may_do(case, node, action)]


def _plans(case, joints, grid):
    """Every plan with these joint actions whose values end in bounds, with those values."""
    partial = [({}, {})]
    for name, node in case.nodes.items():
        longer, falling, options = [], falling_on(name, {}, joints), {}
        for actions, new in partial:
            try:
                start = _value(case, node, new, falling) if node.soft else None
            except NoCounterfactual:
                start = case.old[name]
            if start not in options:
                options[start] = [None, *actions_on(case, node, start, grid)]
            for action in options[start]:
                try:
                    value = _value(case, node, new, [*falling, action] if action else falling)
                except NoCounterfactual:
                    continue
                if _may_end_at(case, node, value):
                    longer.append((actions | {name: action} if action else actions, new | {name: value}))
        partial = longer
    return [((actions, joints), new) for actions, new in partial]


def working_plans(case, grid=24):
    """Each plan that works, after its cost, cheapest first. Continuous actions are tried on a grid."""
    subsets = [s for k in range(len(case.joints) + 1) for s in itertools.combinations(case.joints, k)]
    tried = [pair for joints in subsets for pair in _plans(case, joints, grid)]
    accepted = itertools.compress(tried, case.accepts([new for _, new in tried]))
    costed = [(cost_of(case, plan), plan) for plan, new in accepted if _keeps_the_rules(case, plan, new)]
    return sorted(costed, key=lambda pair: pair[0])


def cheapest(case, grid=24):
    """The least cost and a plan that has it, or infinity and None."""
    return next(iter(working_plans(case, grid)), (math.inf, None))
