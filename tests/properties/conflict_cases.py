"""Small random problems with no recourse, each decided by its seed, and the same with restrictions lifted.

Restrictions are added one at a time until brute force finds no plan, so that most have only just none.
"""

import random
import warnings
from dataclasses import replace
from fractions import Fraction

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from tests.properties import cases, decisions, landings, oracle, robust_cases
from tests.properties.landings import RobustCase
from tests.properties.oracle import Case, evaluate

F = Fraction
TREES = ("vote", "categories", "xgboost", "histogram", "forest", "lightgbm", "boosting")
FAMILIES = (*TREES, "text", "linear", "relu", "tree")
RATIOS = ("{a} / {b}", "2 / {a}", "{b} / ({a} - 1)", "{a} * {b} / 2", "({b} - 1) / ({a} - {b} + 1)")
GRID = 4
"""How many sizes of a continuous action are tried."""

_TAKE_MISSING = ("vote", "categories", "xgboost", "histogram", "forest", "lightgbm", "tree")
_LIMITS = {
    "direction": ("may only", "any"),
    "step": ("changes in steps", None),
    "min_change": ("changes by at least", None),
    "max_change": ("changes by at most", None),
    "transitions": ("changes only by", None),
}


class _ByCategory(Case):
    """Its frames hold categories as such, which LightGBM then splits by sets."""

    def frame(self, states, columns):
        frame = super().frame(states, columns)
        for name in columns:
            if isinstance(next(iter(labels := self.nodes[name].labels), 0), str):
                frame[name] = pd.Categorical(frame[name], categories=labels)
        return frame


def _draw_model(rng, case, states, family):
    read = [case.nodes[name] for name in case.inputs if name != "gap"]
    score = cases.draw_sum(rng, read, rng.choice([(), cases.BENT]))
    scores = [evaluate(score, state) + (state.get("gap", 0) is None) for state in states]
    if family == "text":
        return f"{score} {rng.choice(['>', '>='])} {cases.text(round(sorted(scores)[-len(scores) // 5], 1))}"
    scores = [value + rng.gauss(0, 0.8) for value in scores]
    labels = [int(value >= sorted(scores)[-len(scores) // 4]) for value in scores]
    if family == "vote":
        # Pure leaves in an even number of trees make ties.
        model = RandomForestClassifier(rng.choice([2, 4, 6]), random_state=0)
    else:
        model = robust_cases.classifier(rng, "lightgbm" if family == "categories" else family)
    if family in ("categories", "lightgbm", "xgboost", "boosting"):
        model.set_params(n_estimators=rng.choice([4, 12]))
    if family != "categories":
        return cases.fitted(case, states, [case.nodes[name] for name in case.inputs], model, labels)
    model.set_params(min_data_per_group=1, cat_smooth=0, cat_l2=0, max_cat_to_onehot=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(case.frame(states, case.inputs), labels)


def _with_a_ratio(rng, case):
    numbers = [node for node in case.nodes.values() if not node.labels]
    if len(numbers) > 1:
        node = numbers.pop()
        parents = [parent.name for parent in rng.sample(numbers, min(len(numbers), 2))]
        node.equation, node.abduction = rng.choice(RATIOS).format(a=parents[0], b=parents[-1]), None
        node.parents = tuple(parent for parent in parents if parent in node.equation)
        node.role = rng.choice([node.role, "mutable"])


def _draw_plain(rng, family):
    kinds = ["real", "integer", "ordinal", "categorical", "boolean", "free"]
    kinds = rng.choices(kinds, [2, 5, 1, 6 if family == "categories" else 1, 1, 1], k=rng.randint(2, 4))
    nodes, states = [cases.draw_node(rng, f"x{at}", kind) for at, kind in enumerate(kinds)], []
    case = cases.draw_world(rng, nodes, rng.random() < 0.2, lambda case, drawn, curved: states.extend(drawn))
    case = _ByCategory(**vars(case)) if family == "categories" else case
    if rng.random() < 0.4:
        _with_a_ratio(rng, case)
    case.inputs = tuple(node.name for node in cases.observed(case))
    if family in _TAKE_MISSING and rng.random() < 0.3:
        states = robust_cases.with_a_gap(rng, case, states)
        case.data = case.frame(states, case.inputs)
    case.model, case.cost = _draw_model(rng, case, states, family), {"l1": F(1)}
    case.joints = tuple(joint for joint in case.joints if case.frozen().isdisjoint(joint.effects))
    case.rules = tuple(r for r in case.rules if "joint" not in r or len(case.joints) == 2)
    case.max_actions = rng.choice([None, None, 1, 2])
    case.method = rng.choice(["mint", "mar", "ear"]) if case.outcome else case.method
    rows = [state | {"gap": None} if "gap" in state else state for state in states]
    rows = [row for row in rows if cases.has_equations_defined(case, row)]
    rows = [row for row, accepted in zip(rows, case.accepts(rows), strict=True) if not accepted]
    if not rows:
        return _draw_plain(rng, family)
    case.old = rows[0]
    if case.outcome:
        case.goal = f"y {rng.choice(['>=', '<'])} {cases.text(case.old['y'] + F(rng.randint(-20, 20), 41))}"
    return RobustCase(case)


def _restricted(rng, robust, decision, plan):
    """With one more restriction, on something that the plan does."""
    case = robust.case
    touched = [*plan[0], *(name for joint in plan[1] for name in joint.effects)]
    node = case.nodes[rng.choice(touched or list(case.inputs))]
    own, whole = [{"role": "mutable"}], [{"rules": (*case.rules, f"not acts({node.name})")}]
    is_freed = any("role" in wishes for wishes in decision.preferences.values())
    if not (case.joints or robust.rivals or is_freed):
        own.append({"role": "immutable"})
    if node.kind != "categorical":
        own += [{"direction": rng.choice(["increase", "decrease"])}] * 2
        own += [{"max_change": max(F(1), node.step or 0, node.min_change or 0)}] * 2
    if len(plan[0]) + len(plan[1]) > 1:
        whole += [{"max_actions": len(plan[0]) + len(plan[1]) - 1}] * 8
    if not (node.codes or case.stays(node.name)):
        whole.append({"policy": (*case.policy, cases.draw_test(rng, node))})
    changes = rng.choice(own + whole)
    changes, fields = ({}, changes) if changes in own else (changes, {})

    def changed(world):
        nodes = world.nodes | {node.name: replace(world.nodes[node.name], **fields)}
        return replace(world, nodes=nodes, **changes)

    wishes = {key: wish for key, wish in decision.preferences.get(node.name, {}).items() if key not in fields}
    preferences = {name: wish for name, wish in (decision.preferences | {node.name: wishes}).items() if wish}
    robust = replace(robust, case=changed(case), rivals=tuple(map(changed, robust.rivals)), verdicts={})
    return robust, decisions.Decision(robust.case, changed(decision.stated), preferences)


def _without_some_bounds(case):
    """With no data either, nothing bounds a number that nobody acts on."""
    nodes = {
        name: replace(node, bounds=None) if node.role and not node.labels and name != case.outcome else node
        for name, node in case.nodes.items()
    }
    return replace(case, nodes=nodes, data=None)


def plans_of(robust, worlds=None):
    """Those that the worlds allow, and that hold at the landings tried. The worlds default to its own."""
    case, *rivals = worlds or robust.worlds
    plans = (plan for _, plan in oracle.working_plans(case, GRID))
    if robust == RobustCase(robust.case, verdicts=robust.verdicts):
        return plans
    allowed = (plan for plan in plans if all(oracle.is_allowed(rival, plan) for rival in rivals))
    return (plan for plan in allowed if landings.survives(robust, plan, 3))


def draw(seed, families=FAMILIES, *, is_robust=False):
    """The truth, and how it is put to the package. A continuous problem may still have a plan."""
    rng = random.Random(f"conflict {seed}")
    robust = robust_cases.draw(seed) if is_robust else _draw_plain(rng, families[seed % len(families)])
    decision = decisions.Decision(robust.case, robust.case, {})
    if rng.random() < 0.35:
        decision, rivals = decisions.decided(seed, robust.case, robust.rivals)
        robust = replace(robust, case=decision.case, rivals=rivals, verdicts={})
    is_unbounded = not is_robust and decision.stated is decision.case and rng.random() < 0.3
    for _ in range(30):
        if (plan := next(plans_of(robust), None)) is None:
            break
        robust, decision = _restricted(rng, robust, decision, plan)
    if is_unbounded and families[seed % len(families)] != "relu":
        case = _without_some_bounds(robust.case)
        return RobustCase(case), decisions.Decision(case, case, {})
    return robust, decision


def keeping(case, words, room):
    """The case with only the restrictions that these words name. A lifted bound moves out by `room`."""

    def is_kept(start):
        return any(phrase.startswith(start) for phrase in words)

    def lifted(node):
        name, old = node.name, case.old[node.name]
        changes = {key: none for key, (verb, none) in _LIMITS.items() if not is_kept(f"{name} {verb}")}
        changes["role"] = node.role if is_kept(f"{name} is {node.role}") else None
        changes["when"] = node.when if is_kept(f"acting on {name} ") else None
        if node.kind != "categorical" and not case.stays(name):
            low, high = node.bounds or (old, old)
            ends = node.values or (min(low, old) - room, max(high, old) + room)
            changes["bounds"] = (
                low if is_kept(f"{name} is at least") else ends[0],
                high if is_kept(f"{name} is at most") else ends[-1],
            )
        return replace(node, **changes)

    return replace(
        case,
        nodes={name: node if name == case.outcome else lifted(node) for name, node in case.nodes.items()},
        joints=tuple(j if is_kept(f"acting on {j.name} ") else replace(j, when=None) for j in case.joints),
        rules=tuple(rule for rule in case.rules if rule in words),
        policy=tuple(policy for policy in case.policy if f"policy: {policy}" in words),
        max_actions=case.max_actions if is_kept("max_actions") else None,
        cost={"l1": F(1)},
    )
