"""Small random robust problems, each decided by its seed. Most models accept only a band, or have holes."""

import math
import random
from dataclasses import replace
from fractions import Fraction

from sklearn.ensemble import HistGradientBoostingClassifier

import mace_causal as mc
from tests.properties import cases, landings, oracle
from tests.properties.landings import RobustCase
from tests.properties.oracle import Node, evaluate

F = Fraction
# The lengths of these three have no common factor, so that seeds in a row meet every combination.
CASES = (
    *("overshoot", "endless", "drift", "radius", "models", "scms", "overshoot drift", "endless scms"),
    *("overshoot radius models", "endless drift", "overshoot drift radius models scms"),
)
FAMILIES = (
    *("text", "tree", "relu", "forest", "linear", "xgboost", "text"),
    *("boosting", "relu", "lightgbm", "extra_trees", "histogram", "tanh"),
)
NUMBERS = ("whole", "stepped", "whole", "continuous", "stepped")

_TAKE_MISSING = ("tree", "forest", "xgboost", "lightgbm", "histogram")
_ROWS_TRIED = 3
_PLANS_TRIED = 15


def classifier(rng, family):
    if family == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=4, max_depth=3, learning_rate=0.8, min_child_weight=0, n_jobs=1)
    if family == "lightgbm":
        from lightgbm import LGBMClassifier

        sizes = {"min_child_samples": 2, "min_data_in_bin": 1, "num_leaves": 5}
        return LGBMClassifier(n_estimators=4, learning_rate=0.8, n_jobs=1, verbose=-1, **sizes)
    if family == "histogram":
        return HistGradientBoostingClassifier(max_iter=3, max_depth=3, learning_rate=0.8, min_samples_leaf=2)
    return cases.draw_classifier(rng, family)


def _draw_model(rng, case, states, family, score, share):
    """One that accepts about this share of the states, by their score."""
    read = [case.nodes[name] for name in case.inputs]
    scores = [evaluate(score, state) for state in states]
    low, gap, high = (sorted(scores)[int(len(scores) * (1 - share * part))] for part in (1, 0.6, 0.3))
    shape = "rising" if family == "linear" else rng.choice(["rising", "band", "hole", "hole"])
    low, gap, high = (cases.text(round(cut, 1)) for cut in (low, gap, high))
    rule = f"{score} {rng.choice(['>', '>='])} {low}"
    rule += {"rising": "", "band": f" and {score} <= {high}", "hole": f" and not {gap} < {score} < {high}"}[
        shape
    ]
    if family == "text":
        return rule
    labels = [int(evaluate(rule, state) != (rng.random() < 0.05)) for state in states]
    return cases.fitted(case, states, read, classifier(rng, family), [0, 1, *labels[2:]])


def _draw_nodes(rng, numbers):
    kinds = rng.choices(["integer", "ordinal", "categorical", "boolean"], [5, 3, 1, 1], k=rng.randint(1, 2))
    first = {"whole": "integer", "stepped": "real", "continuous": "free"}[numbers]
    kinds = [first, *(first if rng.random() < 0.4 else kind for kind in kinds)]
    rng.shuffle(kinds)
    nodes = [cases.draw_node(rng, f"x{at}", kind) for at, kind in enumerate(kinds)]
    for node in nodes:
        if not node.labels:
            node.bounds = (node.bounds[0], node.bounds[1] + rng.randint(1, 4))
    return nodes


def with_a_gap(rng, case, states):
    """Add a feature that some of the states lack, as the row will."""
    parents = [n.name for n in case.nodes.values() if not n.labels][:1]
    node = case.nodes["gap"] = Node("gap", "real", (F(0), F(3)))
    if rng.random() < 0.5 and parents:
        node.parents, node.equation = tuple(parents), f"0.5 * {parents[0]}"
    case.inputs += ("gap",)
    return [state | {"gap": cases.draw_value(rng, node) if rng.random() < 0.6 else None} for state in states]


def _draw_rival(rng, case, states):
    rival = replace(case, nodes={name: replace(node, outputs={}) for name, node in case.nodes.items()})
    later = [node for node in list(rival.nodes.values())[1:] if node.name != "gap"]
    for node in rng.sample(later, rng.randint(1, len(later))):
        # A new cause of an immutable feature would have to be immutable too.
        if node.name in case.frozen():
            continue
        node.abduction = None
        if node.parents and node.name != case.outcome and rng.random() < 0.2:
            node.parents, node.equation = (), None
        else:
            cases.draw_parents(rng, rival, states, node, rng.random() < 0.2)
    return rival


def _draw_problem(rng, seed):
    wanted, family = CASES[seed % len(CASES)].split(), FAMILIES[seed % len(FAMILIES)]
    numbers = NUMBERS[seed % len(NUMBERS)]
    nodes = _draw_nodes(rng, "stepped" if numbers == "whole" and "radius" in wanted else numbers)
    states = []
    case = cases.draw_world(rng, nodes, rng.random() < 0.2, lambda case, drawn, curved: states.extend(drawn))
    read = cases.observed(case)
    case.inputs = tuple(node.name for node in read)
    score = cases.draw_sum(rng, read, rng.choice([(), (), (), cases.BENT]))
    if family in _TAKE_MISSING and rng.random() < 0.3:
        states = with_a_gap(rng, case, states)
        case.data = case.frame(states, case.inputs)
        case.cost = {"l1": 1} if "percentile" in case.cost else case.cost
    case.model = _draw_model(rng, case, states, family, score, 0.7)
    robust = RobustCase(case)
    if "overshoot" in wanted or "endless" in wanted:
        robust.overshoot = math.inf if "endless" in wanted else F(rng.choice(["0.3", "0.5", "1", "1", "2.5"]))
    if "radius" in wanted:
        robust.radius = F(rng.choice(["0.01", "0.04", "0.1"]))
    if "drift" in wanted:
        drifting = [node for node in cases.observed(case) if not node.labels]
        for node in rng.sample(drifting, rng.randint(1, min(len(drifting), 2))):
            robust.drift[node.name] = F(rng.choice(["0.15", "0.5"] if node.kind == "real" else ["1", "1.5"]))
    if "models" in wanted:
        other = rng.choice(_TAKE_MISSING if "gap" in case.nodes else FAMILIES)
        robust.challengers = (_draw_model(rng, case, states, other, score, 0.8),)
    if "scms" in wanted:
        robust.rivals = tuple(_draw_rival(rng, case, states) for _ in range(rng.randint(1, 2)))
    if case.outcome:
        case.method = rng.choice(["mint", "mar", "ear"])
    return robust


def _with_row(rng, robust):
    case, margin = robust.case, int(rng.random() < 0.2)
    rows = [
        {name: cases.draw_value(rng, node, margin) for name, node in case.nodes.items()} for _ in range(9)
    ]
    rows = [row | {"gap": None} if "gap" in row else row for row in rows]
    rows = [row for row in rows if all(cases.has_equations_defined(world, row) for world in robust.worlds)]
    if not rows:
        return None
    rejected = [row for row, accepted in zip(rows, robust.accepts(rows), strict=True) if not accepted]
    old = (rejected if rejected and rng.random() < 0.9 else rows)[0]
    goal = (
        case.outcome and f"y {rng.choice(['>=', '<'])} {cases.text(old['y'] + F(rng.randint(-20, 20), 41))}"
    )
    for world in robust.worlds:
        for node in world.nodes.values():
            node.outputs.clear()
    case, *rivals = (replace(world, old=old, goal=goal, method=case.method) for world in robust.worlds)
    return replace(robust, case=case, rivals=tuple(rivals))


def _has_a_price(robust):
    working = oracle.working_plans(robust.case, grid=5)[:_PLANS_TRIED]
    plan = next(landings.robust_plans(robust, (plan for _, plan in working), points=2), None)
    return plan is not None and oracle.cost_of(robust.case, plan) > working[0][0]


def draw(seed):
    """A few rows are tried for one whose robust plan costs more than its plain one."""
    rng = random.Random(f"robust {seed}")
    while True:
        problem = _draw_problem(rng, seed)
        for _ in range(_ROWS_TRIED):
            if (robust := _with_row(rng, problem)) and _has_a_price(robust):
                return robust
        if robust and rng.random() < 0.4:
            return robust


def robust_of(robust):
    return mc.Robust(
        radius=float(robust.radius),
        models=robust.challengers,
        scms=[cases.scm_of(rival) for rival in robust.rivals],
        overshoot=float(robust.overshoot),
        drift={name: float(size) for name, size in robust.drift.items()},
    )


def draw_plan(rng, case):
    """Any actions at all, whatever the roles, limits and rules."""
    nodes = [node for node in cases.observed(case) if not case.stays(node.name)]
    actions = {}
    for node in rng.sample(nodes, rng.randint(bool(nodes), len(nodes))):
        value = cases.draw_value(rng, node, margin=2)
        is_soft = node.kind != "categorical" and node.soft != (rng.random() < 0.2)
        change = oracle.change_of(case, node.name, ("set", value)) if is_soft else None
        actions[node.name] = ("add", F(change)) if is_soft else ("set", value)
    return actions, tuple(joint for joint in case.joints if rng.random() < 0.3)
