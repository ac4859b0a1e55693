import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import SCM, Feature, Robust, Set
from tests.examples import ROW, box, loan

ENGINES = pytest.mark.parametrize("engine", ["smt", "auto"])


@ENGINES
def test_one_percent_of_slack_takes_a_raise_of_13200(engine):
    # Salary may land 2,000 short, costing 2.5 points each, and the balance 600, costing 5 each.
    result = loan().solve(ROW, robust=Robust(radius=0.01), engine=engine)
    assert (result.status, result.actions) == ("optimal", {"salary": Set(88_200)})
    assert result.robust.price == pytest.approx(3200 / 200_000)


@ENGINES
def test_a_plan_steps_over_a_thin_hole(engine):
    problem = box("x >= 2 and not 2.5 < x < 2.501", "x")
    assert problem.solve({"x": 0}, robust=Robust(0.05), engine=engine).actions == {"x": Set(3.001)}


@ENGINES
def test_holding_a_child_shields_it_from_its_parents_slip(engine):
    features = {"x": Feature(role="mutable", bounds=(0, 100))}
    problem = box("4 <= y <= 6", "y", features=features, scm=SCM({"y": "x"}))
    row = {"x": 50, "y": 5}
    assert problem.solve(row, robust=Robust(0.05), engine=engine).actions == {"y": Set(5)}
    assert problem.solve(row, robust=Robust(0.001), engine=engine).status == "already_accepted"
    assert problem.solve(row, robust=Robust(0.2), engine=engine).status == "infeasible"


@ENGINES
def test_challengers_and_other_scms_must_agree_in_every_combination(engine):
    # The stricter model under the weaker SCM: 27,000 points at 2 per unit of salary.
    robust = Robust(models=["salary + 5 * balance >= 227000"], scms=[SCM({"balance": "0.2 * salary"})])
    assert loan().solve(ROW, robust=robust, engine=engine).actions == {"salary": Set(88_500)}


def test_a_plan_works_under_every_bootstrap_refit():
    data = mc.datasets.salary_and_balance(60)
    scms = SCM.bootstrap(data, {"balance": ["salary"]}, n=5)
    assert len({scm.equations["balance"] for scm in scms}) == 5
    result = loan().solve(ROW, robust=Robust(scms=scms))
    raises = [loan(scm=scm).solve(ROW).cost for scm in scms]
    assert result.cost == pytest.approx(max(0.05, *raises), abs=2e-4)


MODELS = {
    "tree": lambda seed: DecisionTreeClassifier(max_depth=4, random_state=seed),
    "forest": lambda seed: RandomForestClassifier(4, max_depth=3, random_state=seed),
    "network": lambda seed: MLPClassifier((4,), solver="lbfgs", max_iter=60, random_state=seed),
}


@ENGINES
@pytest.mark.parametrize("family", MODELS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_robust_optima_match_brute_force(engine, family, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(0, 10, (200, 2)), columns=["a", "b"])
    with warnings.catch_warnings(action="ignore"):
        model = MODELS[family](seed).fit(data, data.a + data.b + rng.normal(0, 1.5, 200) > 9)
    step = Feature(bounds=(0, 10), step=1)
    features = {"a": step, "b": Feature(bounds=(0, 10), step=1, intervention="soft")}
    problem = mc.Problem(model, features=features, scm=SCM({"b": "0.5 * a"}))
    slip_a, slip_b = (side.ravel() for side in np.meshgrid(*[np.linspace(-0.6, 0.6, 61)] * 2))
    costs = [
        (abs(a - 1) + abs(added)) / 10
        for a, added in itertools.product(range(11), range(-6, 11))
        if 0 <= (b := 1 + 0.5 * (a - 1) + added) <= 10
        and model.predict(pd.DataFrame({"a": a + slip_a, "b": b + 0.5 * slip_a + slip_b})).all()
    ]
    result = problem.solve({"a": 1, "b": 1}, robust=Robust(0.06), engine=engine)
    assert result.status == ("optimal" if min(costs) else "already_accepted")
    assert result.cost == pytest.approx(min(costs))


def test_rules_do_not_bind_a_row_that_every_model_accepts_as_it_is():
    problem = box("x >= 5", "x", features={"a": Feature(role="immutable")}, rules=["new.a <= 60"])
    assert problem.solve({"x": 9, "a": 70}, robust=Robust(models=["x >= 4"])).status == "already_accepted"


def test_a_worst_slip_that_ties_on_a_curve_still_gives_a_plan():
    # The worst slip takes 0.1 off each, and log(1) + 1 is exactly 1.
    result = box("log(x) + y >= 1", "x", "y").solve({"x": 0.05, "y": 0.1}, robust=Robust(0.01))
    assert (result.status, result.cost) == ("optimal", pytest.approx(0.205, abs=1e-4))


def test_a_radius_needs_a_range():
    with pytest.raises(mc.RecourseError, match="'balance' has none"):
        loan(balance={"role": "mutable", "bounds": None}).solve(ROW, robust=Robust(0.01))


@ENGINES
@pytest.mark.parametrize("when", [None, "new.c >= 3"])
@pytest.mark.parametrize("intervention", ["hard", "soft"])
def test_ear_acts_only_on_what_is_a_cause_in_every_scm(engine, when, intervention):
    features = {
        "a": Feature(bounds=(0, 10), when=when, intervention=intervention),
        "b": Feature(bounds=(0, 10), weight=3),
        "c": Feature(bounds=(0, 10), role="mutable"),
    }
    scm, rival = SCM({"y": "a + b", "c": "0.5 * a"}), SCM({"y": "b", "c": "0.2 * b"})
    problem = mc.Problem("a + b + c >= 12", features=features, scm=scm, outcome=mc.Outcome("y"))
    result = problem.solve(dict.fromkeys("abc", 1), method="ear", robust=Robust(scms=[rival]), engine=engine)
    assert (result.status, result.actions) == ("optimal", {"b": Set(10)})
