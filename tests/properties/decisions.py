"""Random problems with policy, codes, scales, weights by direction, defaults and preferences.

The oracle's case is the truth for one person. The `Problem` is stated with other limits and weights, which
that person's preferences put right.
"""

import random
import re
from dataclasses import dataclass, replace
from fractions import Fraction

from tests.properties import cases
from tests.properties.oracle import Case, holds, weight_of, working_plans

F = Fraction
_FAR_CODE = F(-9)
_TRIES = 4


@dataclass
class Decision:
    case: Case
    stated: Case
    preferences: dict

    def problem(self):
        return cases.problem_of(self.stated)

    def row(self):
        return {
            n: value for n, value in cases.row_of(self.case).items() if self.case.nodes[n].default is None
        }


def _is_read_by_more_than_models(worlds, name):
    case = worlds[0]
    texts = [*case.rules, case.goal, *(thing.when for thing in (*case.nodes.values(), *case.joints))]
    is_parent = any(name in node.parents for world in worlds for node in world.nodes.values())
    return is_parent or any(re.search(rf"\b{name}\b", text) for text in texts if text)


def _with_codes(rng, worlds, node, old):
    """One code lies outside the bounds, and one in the way of plans. The row may hold either."""
    inside = cases.draw_value(rng, node)
    if node.step:
        inside = old[node.name] + node.step * rng.choice([-2, -1, 1, 2])
    if not _is_read_by_more_than_models(worlds, node.name) and rng.random() < 0.3:
        old[node.name] = rng.choice([_FAR_CODE, inside])
    elif inside == old[node.name] or _is_compared(worlds, node.name):
        return replace(node, codes=(_FAR_CODE,))
    return replace(node, codes=(_FAR_CODE, inside))


def _is_compared(worlds, name):
    """With `!=`, which tests for a code if its number is one, and so differs at a landing on that number."""
    equations = [node.equation for world in worlds for node in world.nodes.values()]
    return any(f"{name} != " in equation for equation in equations if isinstance(equation, str))


def _with_prices(rng, node):
    if node.kind == "categorical":
        return node
    if rng.random() < 0.6:
        node = replace(node, weight_down=F(rng.choice(["0.05", "0.2", "0.5", "3", "10", "0"])))
        if rng.random() < 0.5:
            node = replace(node, weight=node.weight_down, weight_down=node.weight)
    return replace(node, scale=F(rng.choice(["0.5", "1", "2.5", "40"]))) if rng.random() < 0.4 else node


def _draw_condition(rng, case):
    quantities = [n for n in cases.observed(case) if case.old[n.name] not in (None, *n.codes)]
    if not quantities:
        return "1 > 0"
    # Most are failed by the row, so that the policy has a say.
    for _ in range(3):
        node, other = rng.choice(quantities), rng.choice(quantities)
        test = cases.draw_test(rng, node)
        text = rng.choice(
            [
                test,
                test,
                f"{test} or {cases.draw_test(rng, other)}",
                f"{cases.draw_sum(rng, [node, other], rng.choice([(), cases.BENT, cases.CURVED[:2]]))} "
                f"{rng.choice(['>=', '<'])} {rng.choice(['0.55', '1.45', '2.05'])}",
            ]
        )
        if "!=" not in text and not holds(text, case.old):
            break
    coded = [node.name for node in case.nodes.values() if node.codes and case.old[node.name] == _FAR_CODE]
    text = text.replace("!=", "==") if any(node.codes for node in quantities) and "'" not in text else text
    return f"({coded[0]} == -9 or {coded[0]} > 99) and ({text})" if coded else text


def _stated_otherwise(rng, case, node):
    """The node with other values for some fields, and the preferences that restore them."""
    others = {
        "role": rng.choice([None, "mutable"]),
        "weight": F(7),
        "fixed_cost": F("0.3"),
    }
    if node.kind != "categorical":
        others |= {"direction": rng.choice(["increase", "decrease"]), "step": F(3), "max_change": F(3)}
        others |= {"min_change": None}
    others = {key: other for key, other in others.items() if rng.random() < 0.5}
    true = {key: getattr(node, key) for key in others}
    wishes = {key: float(value) if isinstance(value, Fraction) else value for key, value in true.items()}
    if "weight" in others:
        others["weight_down"] = None
        if node.weight_down is not None:
            wishes["weight"] = {"increase": float(weight_of(node, 1)), "decrease": float(weight_of(node, -1))}
    if "role" in wishes and node.role is None and node.name not in case.frozen():
        wishes["role"] = "actionable"
    return replace(node, **others), wishes


def decided(seed, case, rivals=()):
    """The case with additions that its seed decides, and its rival worlds with the same."""
    rng = random.Random(f"decision {seed}")
    # A few are tried for one that leaves a plan.
    for _ in range(_TRIES):
        decision, others = _with_additions(rng, case, rivals)
        if working_plans(decision.case, grid=4):
            break
    return decision, others


def _with_additions(rng, case, rivals):
    worlds, old, nodes = [case, *rivals], dict(case.old), dict(case.nodes)
    for node in cases.observed(case):
        node = _with_prices(rng, replace(node, outputs={}))
        if old[node.name] is not None and not node.labels and rng.random() < 0.5:
            node = _with_codes(rng, worlds, node, old)
        if old[node.name] is not None and rng.random() < 0.2:
            node = replace(node, default=old[node.name])
        nodes[node.name] = node
    case = replace(case, nodes=nodes, old=old)
    case.policy = tuple(_draw_condition(rng, case) for _ in range(rng.choice([0, 1, 1, 2])))
    case.data = _with_coded_rows(case)
    stated, preferences = replace(case, nodes=dict(nodes)), {}
    for node in cases.observed(case):
        if rng.random() < 0.4:
            stated.nodes[node.name], preferences[node.name] = _stated_otherwise(rng, case, node)
    # The first node has no causes. For a person who will not have it changed, joint actions on it are out.
    if (first := next(iter(nodes))) != case.outcome and case.joints and rng.random() < 0.3:
        nodes[first] = replace(nodes[first], role="immutable")
        preferences.setdefault(first, {})["role"] = "immutable"

    def like(rival):
        own = {
            name: replace(
                nodes[name], parents=n.parents, equation=n.equation, abduction=n.abduction, outputs={}
            )
            for name, n in rival.nodes.items()
        }
        return replace(case, nodes=own)

    return Decision(case, stated, {name: wish for name, wish in preferences.items() if wish}), tuple(
        map(like, rivals)
    )


def _with_coded_rows(case):
    """Some rows of the data hold a code, and a column with a default may be absent."""
    data = case.data.copy()
    for name, node in case.nodes.items():
        if node.codes:
            data.loc[::7, name] = node.write(_FAR_CODE)
        if node.default is not None and "percentile" not in case.cost and node.kind == "real":
            data = data.drop(columns=name)
    return data


def draw(seed, **kind):
    return decided(seed, cases.draw(seed, **kind))[0]
