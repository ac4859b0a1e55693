"""Conflicts, and the searches for a plan at any cost, against brute force and Z3.

The search by score takes half a minute to compile, so its tests are slow ones. To try many more seeds:

    python -m tests.properties.test_conflicts 0 500 --checks searches conflicts robust_conflicts
"""

import argparse
import itertools
import math
import random
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from unittest import mock

import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neural_network import MLPClassifier

import mace_causal as mc
from mace_causal import engines
from mace_causal.engines import FASTEST_FIRST, boxes
from mace_causal.engines.boxes.by_score import search_by_score
from mace_causal.engines.boxes.grid import has_grid
from mace_causal.engines.protocol import Answer, TooHard
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.solving.options import Options
from mace_causal.solving.restrictions import restrictions
from mace_causal.solving.what_if import WhatIf
from mace_causal.spec.actions import Set
from tests.properties import cases, conflict_cases, landings, oracle, robust_cases
from tests.properties.conflict_cases import keeping, plans_of
from tests.properties.sweeps import sweep
from tests.properties.test_brute_force import noting, solve

TIME_LIMIT = 10
NEAR = 1
"""How far brute force goes past a lifted bound."""
FAR = 10**300
_EFFORT = 5e6
_TIME_FOR_ONE = 1
_QUESTIONS = 6


def _as_the_oracle_has_it(case, plan):
    def action_of(node, action):
        if not isinstance(action, Set):
            return "add", action.amount
        return "set", node.values[int(action.value)] if node.labels else action.value

    actions = {name: action_of(case.nodes[name], action) for name, action in plan.actions.items()}
    return actions, tuple(joint for joint in case.joints if joint.name in plan.joint_actions)


def _works(robust, words, plan):
    """With only these restrictions. An overshoot still stops where it did."""
    worlds = [keeping(world, words, FAR) for world in robust.worlds]
    plan = _as_the_oracle_has_it(worlds[0], plan)
    is_allowed = all(oracle.is_allowed(world, plan) for world in worlds)
    return is_allowed and landings.survives(_judged_by(robust, worlds[0].policy), plan, 3)


def _judged_by(robust, policy):
    return replace(robust, case=replace(robust.case, policy=policy), verdicts={})


def _plans_near(robust, words):
    worlds = [keeping(world, words, NEAR) for world in robust.worlds]
    return plans_of(_judged_by(robust, worlds[0].policy), worlds)


def _query_keeping(what_if, kept):
    with mock.patch.object(engines, "any_plan", return_value=Answer()) as asked:
        what_if.any_plan(what_if.keeping(kept))
    return asked.call_args and asked.call_args.args[0]


def _by_score(query):
    return search_by_score(query, query.conditions[0].decision, Deadline.after(_TIME_FOR_ONE), _EFFORT)


def _first_plan(query):
    return boxes.start(query, Deadline.after(_TIME_FOR_ONE)).first_plan(_EFFORT)


def searches(seed):
    """Each search says that there is no plan only if brute force and Z3 find none, whatever is lifted."""
    robust, decision = conflict_cases.draw(seed, conflict_cases.TREES)
    compiled, options = decision.problem()._prepare(Options(robust.case.method, time_limit=TIME_LIMIT))
    compiled = compiled.preferring(decision.preferences)
    what_if = WhatIf.of(compiled, compiled.read(decision.row())[1], options)
    rng, counts = random.Random(seed), Counter()
    kept = ruling_out = restrictions(compiled.world)
    for _ in range(_QUESTIONS):
        query, words = _query_keeping(what_if, kept), [restriction.words for restriction in kept]
        if not query or boxes.objection(query) or not has_grid(query.conditions[0].decision):
            break
        with noting(f"searches({seed})", replace(robust.case, data=None), words):
            answers = {}
            for search in (_by_score, _first_plan):
                try:
                    answers[search.__name__] = search(query)
                except (TooHard, OutOfTime):
                    answers[search.__name__] = Answer()
            for name, answer in answers.items():
                assert not answer.found or _works(robust, words, answer.found.plan), (name, answer)
                counts[name, "plan" if answer.found else "none" if answer.is_decisive else "open"] += 1
            if proofs := [name for name, answer in answers.items() if answer.lower_bound == math.inf]:
                assert not any(answer.found for answer in answers.values()), proofs
                assert next(_plans_near(robust, words), None) is None, proofs
                with suppress(OutOfTime):
                    assert not engines.any_plan(query, "smt", Deadline.after(_TIME_FOR_ONE)).found, proofs
                ruling_out = kept
        kept = [restriction for restriction in ruling_out if rng.random() < 0.75]
    return counts


@contextmanager
def _plans_found():
    """The plans that a conflict rests on, for the oracle to judge."""
    plans, any_plan = [], engines.any_plan

    def noted(*arguments):
        answer = any_plan(*arguments)
        plans.extend([answer.found.plan] if answer.found else [])
        return answer

    with mock.patch.object(engines, "any_plan", noted):
        yield plans


def _assert_rules_out(robust, decision, conflict, asked):
    if asked is None:
        assert next(_plans_near(robust, conflict), None) is None
        return
    # A grid of landings can miss the one that is turned down, which Z3 must then show.
    case, policy = robust.case, keeping(robust.case, conflict, NEAR).policy
    for plan in _plans_near(robust, conflict):
        actions = {name: cases.action_of(case.nodes[name], action) for name, action in plan[0].items()}
        problem = cases.problem_of(replace(case, policy=policy))
        given = decision.row(), actions, [joint.name for joint in plan[1]]
        assert not problem.score(*given, method=case.method, engine="smt", robust=asked).works, plan


def conflicts(seed, is_robust=False):
    """On each engine the conflict rules recourse out, and if it is minimal, none of it can be spared."""
    robust, decision = conflict_cases.draw(seed, is_robust=is_robust)
    problem, asked = decision.problem(), robust_cases.robust_of(robust) if is_robust else None
    options = {"method": robust.case.method, "robust": asked, "preferences": decision.preferences}
    counts, checked = Counter(), set()
    for engine, many_nodes in (*((name, boxes._MANY_NODES) for name in FASTEST_FIRST), ("boxes", 0)):
        name = engine if many_nodes else "by score"
        result = solve(problem, decision.row(), engine=engine, time_limit=TIME_LIMIT, **options)
        if result is None or result.status != "infeasible":
            continue
        with noting(f"conflicts({seed}, {is_robust}) on {name}", replace(robust.case, data=None)):
            with mock.patch.object(boxes, "_MANY_NODES", many_nodes), _plans_found() as plans:
                conflict = result.conflict
            with noting(conflict):
                if conflict not in checked:
                    _assert_rules_out(robust, decision, conflict, asked)
                    checked.add(conflict)
                for spared in conflict if conflict.is_minimal else ():
                    rest = [words for words in conflict if words != spared]
                    assert any(_works(robust, rest, plan) for plan in reversed(plans)), spared
        counts[name, "minimal" if conflict.is_minimal else "not minimal"] += 1
    return counts


def robust_conflicts(seed):
    return conflicts(seed, is_robust=True)


def _counted(check, seeds):
    return sum(map(check, seeds), Counter())


@pytest.mark.slow
def test_a_search_says_no_plan_only_if_there_is_none_and_mostly_decides():
    counts = _counted(searches, range(300))
    for search in ("_by_score", "_first_plan"):
        assert min(counts[search, "none"], counts[search, "plan"]) > 2 * counts[search, "open"], counts


@pytest.mark.slow
def test_a_conflict_rules_recourse_out_and_needs_each_of_its_members():
    seeds = range(200)
    counts = _counted(conflicts, seeds)
    for name in (*FASTEST_FIRST, "by score"):
        assert counts[name, "minimal"] > len(seeds) / 3 + 10 * counts[name, "not minimal"], counts


@pytest.mark.slow
def test_so_does_the_conflict_of_a_robust_query():
    counts = _counted(robust_conflicts, range(80))
    for name in (*FASTEST_FIRST, "by score"):
        assert counts[name, "minimal"] > 5 * counts[name, "not minimal"], counts


@pytest.mark.slow
@pytest.mark.parametrize(("votes", "needed"), [(6, 2), (7, 3), (8, 4)])
def test_the_search_by_score_allows_exactly_max_actions(votes, needed):
    """The switches that bring most votes come last, so the first point that is tried falls short."""
    switches = pd.DataFrame(itertools.product((0, 1), repeat=5), columns=list("abcde"))
    model = GradientBoostingClassifier(max_depth=1, learning_rate=1, random_state=0)
    accepted = switches @ [1, 1, 1, 3, 3] >= votes
    assert list(model.fit(switches, accepted).predict(switches)) == list(accepted)
    for most in range(1, 5):
        problem = mc.Problem(model, data=switches, max_actions=most)
        compiled, options = problem._prepare(Options(time_limit=TIME_LIMIT))
        what_if = WhatIf.of(compiled, compiled.read(switches.iloc[0])[1], options)
        answer = _by_score(_query_keeping(what_if, restrictions(compiled.world)))
        assert answer.is_decisive
        assert bool(answer.found) == (most >= needed)


@pytest.mark.slow
def test_a_slip_of_a_real_is_deepened_when_its_bounds_are_lifted():
    assert robust_conflicts(19)["milp", "minimal"]


def _short_of(model):
    features = {"x": mc.Feature(kind="real", bounds=(0, 1)), "z": mc.Feature(kind="real", role="immutable")}
    return mc.Problem(model, features=features), {"x": 0, "z": 0}


def test_what_the_milp_leaves_open_goes_to_z3():
    problem, row = _short_of("x + z >= 2")
    result = problem.solve(row, engine="milp")
    with mock.patch("mace_causal.engines.milp.engine.Milp.probe", return_value=Answer(lower_bound=1)):
        assert (result.conflict, result.conflict.is_minimal) == (("z is immutable", "x is at most 1"), True)


@pytest.mark.parametrize("activation", ["tanh", "logistic", None])
def test_no_cheapest_plan_is_sought_along_a_curve_when_any_plan_will_do(activation):
    model = "exp(x) + z >= 9"
    if activation:
        frame = pd.DataFrame([(x, z) for x in range(4) for z in range(4)], columns=["x", "z"], dtype=float)
        model = MLPClassifier((2,), activation, solver="lbfgs", random_state=0).fit(frame, frame.x > 2)
    problem, row = _short_of(model)
    result = problem.solve(row)
    with mock.patch("mace_causal.engines.milp.engine.Milp.probe", side_effect=AssertionError):
        assert "x is at most 1" in result.conflict


CHECKS = {check.__name__: check for check in (searches, conflicts, robust_conflicts)}


def main():
    parser = argparse.ArgumentParser(description="Set conflicts against brute force.")
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, help="the first seed that is left out")
    parser.add_argument("--checks", nargs="+", default=list(CHECKS), choices=CHECKS)
    parser.add_argument("--brief", action="store_true", help="one line for each failure")
    given = parser.parse_args()
    checks = {name: CHECKS[name] for name in given.checks}
    raise SystemExit(sweep(range(given.first, given.stop), checks, brief=given.brief))


if __name__ == "__main__":
    main()
