import itertools
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines.boxes.scenario_program import _way_of_landing
from mace_causal.engines.failing_slip import SlipsInFormulas

F = mc.Feature
ROW = {"a": 2, "b": 3, "c": 2}
SLIPS = [{}, {"overshoot": 1}, {"drift": {"c": 0.25}}]


@cache
def stump():
    """It accepts c > 6."""
    table = pd.DataFrame({"a": [0.0, 0.0], "b": [0.0, 0.0], "c": [5.0, 7.0]})
    return DecisionTreeClassifier().fit(table, [0, 1])


def with_outcome(scm, **arguments):
    features = {"a": F(bounds=(0, 10)), "b": F(bounds=(0, 10)), "c": F(bounds=(0, 20), role="mutable")}
    return mc.Problem(stump(), features=features, scm=scm, outcome=mc.Outcome("y"), **arguments)


def assert_optimum(result, least):
    assert (result.engine, result.status) == ("boxes", "optimal")
    assert result.lower_bound <= least + 1e-6
    assert result.cost == pytest.approx(least, abs=2e-4)


@pytest.mark.parametrize("slips", SLIPS)
@pytest.mark.parametrize("own", [[], ["y"]])
def test_a_rival_may_infer_another_value_of_the_outcome(own, slips):
    problem = with_outcome(mc.SCM({"y": "a", "c": "2 * y"}, noiseless=own))
    rival = mc.SCM({"y": "7", "c": "0.25 * y + a"}, noiseless=["y"])
    result = problem.solve(ROW, engine="boxes", time_limit=5, robust=mc.Robust(scms=[rival], **slips))
    assert_optimum(result, 0.425 if "drift" in slips else 0.4)


@pytest.mark.parametrize("slips", SLIPS)
@pytest.mark.parametrize("joints", [[], [mc.JointAction("course", {"b": mc.Add(5)}, cost=0.01)]])
def test_ear_leaves_out_what_only_a_rival_calls_a_cause(joints, slips):
    problem = with_outcome(mc.SCM({"y": "a", "c": "2 * y"}), joint_actions=joints)
    robust = mc.Robust(scms=[mc.SCM({"y": "a + b", "c": "y"})], **slips)
    result = problem.solve(ROW, method="ear", engine="boxes", time_limit=5, robust=robust)
    assert_optimum(result, 0.425 if "drift" in slips else 0.4)


@pytest.mark.parametrize("rule", ["implies(acts(a), acts(b))", "acts(b) or new.a < 3", "acts(b)"])
@pytest.mark.parametrize("effect", [mc.Add(5), mc.Set(0)])
def test_a_rival_reads_a_rule_about_what_a_joint_action_acts_on(rule, effect):
    """The rival needs a = 7, which costs 0.5, and only the course acts on b."""
    problem = mc.Problem(
        stump(),
        features={"a": F(bounds=(0, 10)), "b": F(role="mutable"), "c": F(role="mutable")},
        scm=mc.SCM({"c": "a"}),
        rules=[rule],
        joint_actions=[mc.JointAction("course", {"b": effect}, cost=0.01)],
    )
    robust = mc.Robust(scms=[mc.SCM({"c": "0.8 * a"})])
    assert_optimum(problem.solve(ROW, engine="boxes", time_limit=5, robust=robust), 0.51)


def following(equations):
    features = {"a": F(bounds=(0, 10)), "b": F(role="mutable"), "c": F(role="mutable")}
    return mc.Problem(stump(), features=features, scm=mc.SCM({"c": "a"} | equations))


@pytest.mark.parametrize(
    "equations",
    [{"c": "a + 0.001 * sqrt(9 - a)"}, {"b": "log(9 - a)"}, {"b": "1 / (10 - a)"}, {"b": "exp(80 * a)"}],
)
def test_a_landing_with_no_value_breaks_a_plan(equations):
    result = following(equations).solve(ROW, engine="boxes", time_limit=5, robust=mc.Robust(overshoot=1))
    assert result.status == "infeasible"


def test_a_range_stops_where_an_equation_has_no_value():
    assert 8.99 < following({"b": "sqrt(9 - a)"}).solve(ROW, engine="boxes").ranges["a"][1] <= 9


def test_landings_within_every_domain_need_no_solver(monkeypatch):
    monkeypatch.delattr(SlipsInFormulas, "failing")
    problem = following({"b": "log(11 - a) + 1 / a"})
    assert_optimum(problem.solve(ROW, engine="boxes", robust=mc.Robust(overshoot=1)), 0.4)


def pushes(values):
    """What the parents of each real feature add to it, in causal order."""
    yield "a", 0.0
    yield "b", 0.5 * values["a"]
    yield "c", 0.25 * values["b"] - 0.5 * values["a"]


def reals(seed, ensemble, intervention):
    rng, columns = np.random.default_rng(seed), {}
    for name, push in pushes(columns):
        columns[name] = push + rng.normal(size=200)
    table = pd.DataFrame(columns)
    score = table.b - table.c + np.sin(2 * table.a) + rng.normal(0, 0.3, len(table))
    model = ensemble(n_estimators=5, max_depth=3, random_state=seed).fit(table, score > 0)
    features = dict.fromkeys(table, F(bounds=(-5, 5), intervention=intervention))
    scm = mc.SCM({"b": "0.5 * a", "c": "0.25 * b - 0.5 * a"})
    return model, mc.Problem(model, features=features, scm=scm), table[~model.predict(table)].iloc[0]


def sampled_landings(row, actions, spans, drift):
    """Each action anywhere in its span. Half of all draws are next to an end."""
    rng, new, before = np.random.default_rng(0), {}, dict(pushes(row))

    def between(low, high):
        return low + (high - low) * np.clip(rng.uniform(-0.5, 1.5, 2000), 1e-9, 1 - 1e-9)

    for name, push in pushes(new):
        value = row[name] + push - before[name]
        if name in actions:
            base = 0.0 if isinstance(actions[name], mc.Set) else value
            value = between(*(np.clip(base + end, -5, 5) for end in spans[name]))
        new[name] = value + drift.get(name, 0) * between(-1, 1)
    return pd.DataFrame(new)


def span_of(action, old, overshoot):
    start, change = (old, action.value - old) if isinstance(action, mc.Set) else (0, action.amount)
    return start + change, start + (change and change * (1 + overshoot))


@pytest.mark.parametrize(
    ("seed", "ensemble", "intervention", "robust"),
    [
        (0, RandomForestClassifier, "hard", mc.Robust(overshoot=math.inf)),
        (1, RandomForestClassifier, "soft", mc.Robust(overshoot=1 / 3, drift={"b": 0.1})),
        (2, GradientBoostingClassifier, "hard", mc.Robust(overshoot=0.1, drift={"a": 0.2})),
        (3, GradientBoostingClassifier, "soft", mc.Robust(overshoot=1, models=["b >= -1"])),
    ],
)
def test_real_features_agree_with_smt_and_with_sampled_landings(seed, ensemble, intervention, robust):
    model, problem, row = reals(seed, ensemble, intervention)
    boxes, smt = (problem.solve(row, engine=engine, robust=robust) for engine in ("boxes", "smt"))
    assert boxes.status == smt.status == "optimal"
    assert max(boxes.lower_bound, smt.lower_bound) <= min(boxes.cost, smt.cost)
    spans = {name: span_of(action, row[name], robust.overshoot) for name, action in boxes.actions.items()}
    for within in (spans, boxes.ranges):
        assert model.predict(sampled_landings(row, boxes.actions, within, robust.drift)).all()


def test_a_plan_that_costs_more_than_its_point_does_not_end_the_search():
    """The step lands right on a value of the data, whose share floats leave out of the percentile shift."""
    data = pd.DataFrame({"a": 0.0, "b": 0.0, "c": [0, 5.8, 6.4, 6.4, 6.4, 9, 9, 9, 9, 9]})
    features = {"a": F(role="immutable"), "b": F(role="immutable"), "c": F(bounds=(0, 9), step=0.3)}
    jump = mc.JointAction("jump", {"c": mc.Add(1)}, cost=0.2)
    problem = mc.Problem(stump(), data=data, features=features, joint_actions=[jump], cost="percentile")
    result = problem.solve({"a": 0, "b": 0, "c": 5.8}, engine="boxes", robust=mc.Robust(drift={"c": 0.2}))
    assert_optimum(result, 0.2)


@pytest.mark.parametrize("radius", [0, 0.5])
def test_an_aim_is_only_replaced_by_one_that_lands_every_change_alike(radius):
    row = {"value": 0, "change": 1, "acts": 2, "radius": radius, "levels": 0, "is_round": False}

    def landing(changes, aim):
        lowest, highest = np.minimum(changes, 2 * changes) - radius, np.maximum(changes, 2 * changes) + radius
        return changes if aim is None else np.clip(aim, lowest, highest)

    ways = set()
    for down, up in itertools.combinations(range(-3, 4), 2):
        for aim in (-math.inf, *range(-7, 8), math.inf):
            changes = np.linspace(down, up, 13)
            landed = landing(changes, aim)
            way = _way_of_landing(np.array([landed.min(), -landed.max(), down, -up, 1, -1]), row, aim)
            assert landing(changes, way).tolist() == landed.tolist(), (down, up, aim)
            ways.add(way if math.isfinite(aim) else 0)
    assert ways >= {-math.inf, math.inf} | (set() if radius else {None})
