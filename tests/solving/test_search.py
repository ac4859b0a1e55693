import itertools
import math
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import Add, Feature, Set
from mace_causal.runtime import deadline
from tests.examples import ROW, box, german, german_problem, loan

ENGINES = pytest.mark.parametrize("engine", ["smt", "auto"])


def linear(kind, weights, intercept):
    """A fitted model with exactly these numbers."""
    model = kind().fit(pd.DataFrame(np.eye(2)[:, [0] * len(weights)], columns=list(weights)), [0, 1])
    model.coef_ = np.array(list(weights.values()), dtype=float).reshape(model.coef_.shape)
    model.intercept_ = np.full(np.shape(model.intercept_), float(intercept))
    return model


@ENGINES
@pytest.mark.parametrize("kind", ["real", "integer"])
def test_the_papers_first_example(engine, kind):
    problem = loan({"kind": kind}, {"kind": kind})
    mint, mace = (problem.solve(ROW, method=method, engine=engine) for method in ("mint", "mace"))
    assert mint.actions == {"salary": Set(85_000)}
    assert mint.counterfactual == {"salary": 85_000, "balance": 28_000}
    assert mace.actions == {"balance": Set(30_000)}
    assert (mint.status, mint.cost, mace.cost) == ("optimal", 0.05, pytest.approx(1 / 12))
    assert 0.05 - 1e-4 <= mint.lower_bound <= 0.05


def test_a_printed_result_separates_actions_from_consequences():
    assert str(loan().solve(ROW)).splitlines()[:5] == [
        "Do:",
        "  raise salary from 75,000 to 85,000",
        "What follows:",
        "  balance goes from 25,000 to 28,000",
        "Cost: 0.05",
    ]


@ENGINES
def test_a_soft_intervention_adds_to_what_the_parents_give(engine):
    # The raise is capped at 4,000, which brings 10,000 of the 25,000 points. The rest takes 3,000 saved.
    problem = loan({"max_change": 4000}, {"intervention": "soft"})
    result = problem.solve(ROW, engine=engine)
    assert result.actions == {"salary": Set(79_000), "balance": Add(3000)}
    assert result.counterfactual["balance"] == 25_000 + 1200 + 3000


@ENGINES
@pytest.mark.parametrize(("start", "cost"), [(0, 41.99e-6), (500_000, 0.49995799)])
def test_a_narrow_window_in_a_wide_range_is_found(engine, start, cost):
    result = box("41.99 < x <= 42.01", "x", bounds=(0, 1e6)).solve({"x": start}, engine=engine)
    assert result.status == "optimal"
    assert 41.99 < result.counterfactual["x"] <= 42.01
    assert result.lower_bound <= cost <= result.cost + 1e-12


@ENGINES
def test_freezing_the_only_feature_is_infeasible(engine):
    problem = mc.Problem("41.99 < x <= 42.01", features={"x": Feature(role="immutable")})
    result = problem.solve({"x": 0}, engine=engine)
    assert (result.status, result.lower_bound, result.cost, result.actions) == (
        "infeasible",
        math.inf,
        None,
        {},
    )


@ENGINES
def test_no_time_gives_no_false_claim(engine):
    result = loan().solve(ROW, time_limit=0, engine=engine)
    assert (result.status, result.lower_bound) == ("unknown", 0)


@ENGINES
def test_a_plan_that_changes_every_feature_is_found_and_shrunk_under_l0(engine):
    problem = box("min(a, b, c) >= 3.5", "a", "b", "c", cost="l0")
    result = problem.solve({"a": 0, "b": 1, "c": 2}, engine=engine)
    assert (result.status, result.cost, result.actions) == ("optimal", 3, dict.fromkeys("abc", Set(3.5)))


@ENGINES
def test_shrinking_crosses_a_rejected_gap(engine):
    result = box("2 <= x <= 2.5 or x >= 7", "x", cost="l0").solve({"x": 0}, engine=engine)
    assert result.actions == {"x": Set(2)}


@ENGINES
def test_linf_leaves_no_action_larger_than_needed(engine):
    result = box("a >= 8 and b >= 1", "a", "b", "c", cost="linf").solve(
        dict.fromkeys("abc", 0), engine=engine
    )
    assert result.actions == {"a": Set(8), "b": Set(1)}


@ENGINES
def test_a_child_is_held_still_when_following_would_hurt(engine):
    problem = box("x >= 5 and y <= 1", "x", "y", scm=mc.SCM({"y": "x"}), cost={"l0": 0.1, "l1": 1})
    result = problem.solve({"x": 0, "y": 1}, engine=engine)
    assert result.actions == {"x": Set(5), "y": Set(1)}
    assert result.cost == pytest.approx(0.7)
    assert "hold y at 1" in str(result)


@ENGINES
def test_a_row_outside_its_bounds_may_stay_or_come_nearer(engine):
    problem = box("x + y >= 20", "x", "y")
    assert problem.solve({"x": 15, "y": 0}, engine=engine).actions == {"y": Set(5)}
    assert box("x <= 12", "x").solve({"x": 15}, engine=engine).actions == {"x": Set(12)}


@ENGINES
def test_a_tie_at_the_edge_of_the_bounds_is_no_plan(engine):
    # The score reaches exactly 0 at x = 10, and scikit-learn needs more than 0.
    model = linear(LogisticRegression, {"x": 1}, -10)
    assert box(model, "x").solve({"x": 0}, engine=engine).status == "infeasible"


@ENGINES
def test_a_tie_does_not_pass_for_a_cheaper_plan(engine):
    model = linear(LogisticRegression, {"x": 1, "y": 1}, -10)
    result = box(model, "x", "y", cost="l0").solve({"x": 0, "y": 0}, engine=engine)
    assert (result.status, result.cost) == ("optimal", 2)


@ENGINES
def test_a_plane_full_of_integer_ties_is_stepped_over(engine):
    model = linear(LogisticRegression, dict.fromkeys("abcdef", 1), -20)
    result = box(model, *"abcdef", kind="integer").solve(dict.fromkeys("abcdef", 0), engine=engine)
    assert (result.status, result.cost) == ("optimal", pytest.approx(2.1))


@ENGINES
def test_a_probability_cut_off_gives_the_logit(engine):
    problem = box(linear(LogisticRegression, {"x": 1}, 0), "x", bounds=(-5, 5), target=mc.Target(1, 0.7))
    result = problem.solve({"x": -1}, epsilon=1e-7, engine=engine)
    assert 0 <= result.actions["x"].value - math.log(7 / 3) < 1e-6


@ENGINES
def test_a_regression_interval(engine):
    model = linear(LinearRegression, {"x": 2}, 1)
    reachable, beyond = (box(model, "x", target=mc.Target(low=low, high=low + 1)) for low in (8, 30))
    assert reachable.solve({"x": 0}, engine=engine).counterfactual["x"] == pytest.approx(3.5, abs=1e-3)
    assert beyond.solve({"x": 0}, engine=engine).status == "infeasible"


@ENGINES
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("steps", [-1, 0, 1])
def test_an_xgboost_stump_from_its_split_and_one_float32_step_either_side(engine, direction, steps):
    import xgboost

    split = np.float32(0.1)
    x = np.repeat([np.nextafter(split, np.float32(0)), split], 50).astype(float)
    settings = {"n_estimators": 1, "max_depth": 1, "learning_rate": 1, "base_score": 0.3}
    model = xgboost.XGBClassifier(**settings).fit(pd.DataFrame({"x": x}), (x >= split) == (direction > 0))
    start = float(np.nextafter(split, np.float32(steps)) if steps else split)
    result = box(model, "x", bounds=(0, 1)).solve({"x": start}, engine=engine)
    assert result.status == ("already_accepted" if (steps >= 0) == (direction > 0) else "optimal")
    assert model.predict(pd.DataFrame([result.counterfactual])).tolist() == [1]
    assert result.cost <= 1e-4


@ENGINES
def test_a_missing_value_stays_missing_and_follows_the_models_branch(engine):
    grid = pd.DataFrame([(a, b) for a in (0.0, 10.0, np.nan) for b in range(11)], columns=["a", "b"])
    labels = np.where(grid["b"] >= np.where(grid["a"].isna(), 7, 3), "ok", "deny")
    problem = mc.Problem(DecisionTreeClassifier(random_state=0).fit(grid, labels), data=grid, target="ok")
    assert problem.solve({"a": None, "b": 0}, engine=engine).counterfactual == {"a": None, "b": 7}
    assert problem.solve({"a": 5, "b": 0}, engine=engine).counterfactual == {"a": 5, "b": 3}


@ENGINES
def test_an_equality_between_real_values_holds_to_the_last_digit(engine):
    problem = box("a + b >= 7", "a", "b", rules=["new.a + 3 * new.b == old.a + 3 * old.b"])
    result = problem.solve({"a": 0.33, "b": 2.51}, engine=engine)
    a, b = (Fraction(str(value)) for value in result.counterfactual.values())
    assert (result.status, a + 3 * b) == ("optimal", Fraction("7.86"))
    assert result.cost == pytest.approx(0.832, abs=1e-4)


@ENGINES
def test_a_solution_that_no_float_holds_is_not_called_infeasible(engine):
    assert box("3 * x == 1", "x").solve({"x": 0}, engine=engine).status == "unknown"


@ENGINES
@pytest.mark.parametrize("limit", ["step", "min_change"])
def test_shrinking_keeps_an_action_whose_float_falls_short_of_its_limit(engine, limit):
    # 1 + 0.30000000000000004 has no float of its own, and is written as 1.3.
    features = {"x": Feature(bounds=(0, 10), max_change=1, **{limit: 1})}
    result = mc.Problem("x >= 1", features=features, cost="l0").solve({"x": 0.1 + 0.2}, engine=engine)
    assert (result.status, result.actions) == ("optimal", {"x": Set(1.3)})


GERMAN_MODELS = {
    "logistic": LogisticRegression(class_weight="balanced", max_iter=1000),
    "tree": DecisionTreeClassifier(random_state=0),
    "small forest": RandomForestClassifier(15, max_depth=6, class_weight="balanced", random_state=0),
    "forest": RandomForestClassifier(max_depth=6, class_weight="balanced", random_state=0),
}


# The whole forest is large enough for profiles, whose search takes a minute to compile.
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "forest")) for name in GERMAN_MODELS]
)
def test_fifty_german_applicants_all_get_a_proved_answer(name):
    train, labels, test = german()
    model = GERMAN_MODELS[name].fit(train, labels)
    rows = test[model.predict(test) == 0][:50]
    results = german_problem(model).solve_many(rows)
    assert len(results) == 50
    assert {result.status for result in results} <= {"optimal", "infeasible"}
    plans = pd.DataFrame([result.counterfactual for result in results if result.status == "optimal"])
    assert len(plans) > 25
    assert model.predict(plans).all()


def test_plans_do_not_depend_on_row_order_or_on_threads():
    train, labels, test = german()
    model = DecisionTreeClassifier(random_state=0).fit(train, labels)
    problem, rows = german_problem(model, cost="l0"), test[model.predict(test) == 0][:6]
    forward = list(problem.solve_many(rows, engine="smt"))
    assert forward == list(problem.solve_many(rows[::-1], engine="smt"))[::-1]
    with ThreadPoolExecutor(3) as threads:
        assert forward == list(
            threads.map(lambda row: problem.solve(row, engine="smt"), rows.to_dict("records"))
        )


HARD = """
import numpy as np, pandas as pd, mace_causal as mc
from sklearn.ensemble import ExtraTreesClassifier
data = pd.DataFrame(np.random.default_rng(0).random((2000, 20))).add_prefix("x")
model = ExtraTreesClassifier(40, max_depth=8, random_state=0).fit(data, data.sum(axis=1) > 10)
problem, row = mc.Problem(model, data=data), data.iloc[data.sum(axis=1).argmin()]
"""


def test_a_hard_query_stops_with_a_plan_that_works_and_a_bound(monkeypatch):
    names = {}
    exec(HARD, names)
    # A clock that moves only when it is read makes this the same on any machine.
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=itertools.count(step=0.01).__next__))
    result = names["problem"].solve(names["row"], time_limit=10, engine="smt")
    assert result.status == "feasible"
    assert 0 < result.lower_bound < result.cost
    assert names["model"].predict(pd.DataFrame([result.counterfactual])).all()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.slow
def test_ctrl_c_stops_a_query_with_no_time_limit():
    script = HARD + "print(flush=True)\nproblem.solve(row, time_limit=None, engine='smt')"
    # A shell that runs the tests in the background has them ignore the signal.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + script
    child = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        child.stdout.readline()
        time.sleep(1.5)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
    finally:
        child.kill()
