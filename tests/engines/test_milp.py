"""The MILP engine against Z3, against values worked on paper, and against sampled plans."""

import math
import random
import warnings
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import mace_causal as mc
from mace_causal.engines import choose, milp
from mace_causal.engines.milp import engine as milp_engine
from mace_causal.engines.milp import highs_mip, strategy
from mace_causal.engines.smt import engine as smt
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import Deadline, OutOfTime

EPSILON = 1e-4


@pytest.fixture(params=["checked bounds", "branch and cut"])
def either_method(request, monkeypatch):
    if request.param == "branch and cut":
        monkeypatch.setattr(strategy, "_MOST_INTEGERS", -math.inf)


@pytest.fixture
def without_z3(monkeypatch):
    monkeypatch.setattr(smt.Smt, "probe", lambda *_: pytest.fail("The probe was handed to Z3."))


def query_of(problem, row, epsilon=Fraction(1, 10_000)):
    compiled = compiled_of(problem)
    return compiled.query(compiled.read(row)[1], "mint", epsilon)


def assert_agree(ours, theirs):
    assert ours.lower_bound <= (math.inf if theirs.cost is None else theirs.cost)
    assert theirs.lower_bound <= (math.inf if ours.cost is None else ours.cost)
    if theirs.status in ("optimal", "infeasible", "already_accepted"):
        assert ours.status == theirs.status


def fitted(model, seed, width=4):
    """The model on a curved boundary, its table, and the rows that it rejects."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-1, 1, (300, width)).round(2), columns=list("abcdefgh")[:width])
    with warnings.catch_warnings(action="ignore"):
        model.fit(data, data.a * data.b + np.sin(3 * data.c) / 2 + data.d / 2 > 0.4)
    return model, data, data[~model.predict(data)]


def network(widths, seed, activation="relu"):
    return MLPClassifier(widths, activation=activation, solver="lbfgs", max_iter=60, random_state=seed)


def assert_no_sampled_plan_is_cheaper(model, data, rows, results):
    rng, low, high = np.random.default_rng(0), data.min().to_numpy(), data.max().to_numpy()
    for row, result in zip(rows.to_numpy(), results, strict=True):
        shares = rng.dirichlet([0.2] * len(row), 20_000) * rng.choice([-1, 1], (20_000, len(row)))
        cheaper = np.clip(row + shares * result.lower_bound * (high - low), low, high)
        assert not model.predict(pd.DataFrame(cheaper, columns=data.columns)).any()


def badly_scaled(seed):
    """A text rule over three features whose ranges lie many orders of magnitude apart."""
    rng = random.Random(seed)
    widths = {name: 10.0 ** rng.choice([-4, -2, 0, 2, 5, 7, 9]) for name in "abc"}
    lows = {name: width * rng.choice([0, 0, -1, 1000]) for name, width in widths.items()}
    features, row = {}, {}
    for name, width in widths.items():
        whole = width >= 100 and rng.random() < 0.5
        features[name] = mc.Feature(
            kind="integer" if whole else "real",
            bounds=(lows[name], lows[name] + width),
            intervention=rng.choice(["hard", "soft"]),
            weight=rng.choice([1, 1, 1, 0.001, 1000]),
            fixed_cost=rng.choice([0, 0, 0.05]),
        )
        row[name] = lows[name] + width * rng.randint(0, 100) / 100
        row[name] = round(row[name]) if whole else row[name]

    def share(name):
        return f"({name} - ({row[name]!r})) * {rng.choice([1, 1, -1, 3, 1e-5, 1e-11]) / widths[name]!r}"

    def test():
        total = " + ".join(map(share, rng.sample("abc", rng.randint(1, 3))))
        cut = rng.choice([0.1, 0.25, 1e-6, 1e-11, -0.2])
        if rng.random() < 0.3:
            return f"({cut} < {total} <= {cut + abs(cut) * rng.choice([1e-2, 1e-7])!r})"
        return f"({total} {rng.choice(['>', '>='] if cut > 0 else ['<', '<='])} {cut})"

    rule = f"{test()} {rng.choice(['and', 'or'])} {test()} {rng.choice(['and', 'or'])} {test()}"
    scm = mc.SCM({"c": f"{rng.choice([0.3, -2, 1e-9]) * widths['c'] / widths['a']!r} * a"})
    cost = rng.choice(["l1", "l1", "linf", "l2", {"l0": 0.1, "l1": 1}])
    return mc.Problem(rule, features=features, scm=scm, cost=cost), row


@pytest.mark.parametrize("seed", range(10))
def test_badly_scaled_rules_agree_with_z3(seed, either_method):
    problem, row = badly_scaled(seed)
    assert_agree(problem.solve(row, engine="milp"), problem.solve(row, engine="smt"))


@pytest.mark.parametrize(
    ("rule", "features", "row", "least"),
    [
        (
            "salary / 1e7 + 1e4 * rate >= 1.5",
            {"salary": mc.Feature(bounds=(0, 2e7)), "rate": mc.Feature(bounds=(0, 1e-4))},
            {"salary": 1e6, "rate": 2e-5},
            0.6,
        ),
        ("41.99 < x <= 42.01", {"x": mc.Feature(bounds=(0, 1e6))}, {"x": 5e5}, 0.49995799),
        ("1e-13 * x >= 0.05", {"x": mc.Feature(bounds=(0, 1e12))}, {"x": 0}, 0.5),
        ("x >= 1e-3", {"x": mc.Feature(bounds=(0, 1e9), fixed_cost=0.5)}, {"x": 0}, 0.5 + 1e-12),
        (
            "7 * n == 7000000007",
            {"n": mc.Feature(kind="integer", bounds=(0, 10**10))},
            {"n": 0},
            0.1000000001,
        ),
        ("x + 1e-12 * y > 1", dict.fromkeys("xy", mc.Feature(bounds=(0, 1))), {"x": 1, "y": 0}, 0.0),
        ("x * x >= 2", {"x": mc.Feature(bounds=(0, 2))}, {"x": 0}, 0.5**0.5),
    ],
)
def test_the_bound_stays_under_the_optimum_at_any_scale(rule, features, row, least, either_method):
    result = mc.Problem(rule, features=features).solve(row, engine="milp")
    assert result.status == "optimal"
    assert result.lower_bound <= least <= result.cost + 1e-12 <= least + EPSILON


@pytest.mark.parametrize("rule", ["x > 0.5 and x + y <= 0.5", "x + y >= 1.5 and x + y <= 1.499999999999"])
def test_a_tie_that_floats_cannot_see_is_still_proved_infeasible(rule, either_method):
    problem = mc.Problem(rule, features=dict.fromkeys("xy", mc.Feature(bounds=(0, 1))))
    assert problem.solve({"x": 0, "y": 0}, engine="milp").status == "infeasible"


def test_the_papers_example_is_settled_by_one_probe(without_z3):
    features = {"salary": mc.Feature(bounds=(0, 200_000)), "balance": mc.Feature(bounds=(0, 60_000))}
    scm = mc.SCM({"balance": "0.3 * salary"})
    problem = mc.Problem("salary + 5 * balance >= 225000", features=features, scm=scm)
    answer = milp.start(query_of(problem, {"salary": 75_000, "balance": 25_000}), Deadline()).probe(math.inf)
    assert 0.05 - 1e-9 < answer.lower_bound <= Fraction(1, 20) <= answer.found.cost < 0.05 + EPSILON / 2


@pytest.mark.parametrize(
    "model",
    [network((4, 3), 0), RandomForestClassifier(4, max_depth=3, random_state=0)],
    ids=["relu", "forest"],
)
def test_fitted_models_with_causes_agree_with_z3(model, either_method):
    model, data, rejected = fitted(model, 0)
    problem = mc.Problem(model, data=data, scm=mc.SCM({"d": "0.5 * a"}), rules=["new.b <= old.b + 0.5"])
    row = rejected.iloc[0]
    assert_agree(problem.solve(row, engine="milp"), problem.solve(row, engine="smt"))


@pytest.mark.parametrize("seed", range(2))
def test_cuts_and_tightening_keep_a_networks_optimum(seed, monkeypatch, without_z3):
    model, data, rejected = fitted(network((12, 12), seed), seed, width=5)
    problem, rows = mc.Problem(model, data=data), rejected[:3]
    monkeypatch.setattr(strategy, "_STAGES", (1, 4, 20_000))
    monkeypatch.setattr(strategy, "_FEWEST_TIGHTENED", 2)
    results = problem.solve_many(rows, engine="milp")
    monkeypatch.setattr(milp_engine.Lowering, "rectifiers", lambda _: iter(()))
    for result, plain in zip(results, problem.solve_many(rows, engine="milp"), strict=True):
        assert result.status == "optimal"
        assert_agree(result, plain)

    assert_no_sampled_plan_is_cheaper(model, data, rows, results)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_smooth_networks_are_solved_by_refining_enclosures(activation, without_z3):
    model, data, rejected = fitted(network((3,), 1, activation), 0)
    results = mc.Problem(model, data=data).solve_many(rejected[1:3], engine="milp")
    assert [result.status for result in results] == ["optimal"] * 2
    assert_no_sampled_plan_is_cheaper(model, data, rejected[1:3], results)


def test_a_probe_that_runs_out_of_time_hands_back_what_it_has(monkeypatch):
    model, data, rejected = fitted(network((12, 12), 0), 0, width=5)
    problem = mc.Problem(model, data=data)
    least = problem.solve(rejected.iloc[0], engine="milp").cost
    solve = milp_engine.minimum

    def solve_and_expire(*arguments):
        solved = solve(*arguments)
        monkeypatch.setattr(Deadline, "remaining", -1.0)
        return solved

    monkeypatch.setattr(milp_engine, "minimum", solve_and_expire)
    engine = milp.start(query_of(problem, rejected.iloc[0]), Deadline())
    answer = engine.probe(engine.first_threshold)
    assert 0 < answer.lower_bound <= least
    assert answer.found is not None
    with pytest.raises(OutOfTime):
        engine.probe(engine.first_threshold)


def test_branch_and_cut_proves_nothing_if_it_never_ran(monkeypatch):
    monkeypatch.setattr(strategy, "_MOST_INTEGERS", -math.inf)
    monkeypatch.setattr(highs_mip, "run", lambda highs: None)
    problem = mc.Problem("x >= 0.5 or x <= 0.1", features={"x": mc.Feature(bounds=(0, 1))})
    result = problem.solve({"x": 0.4}, engine="milp")
    assert (result.status, result.actions) == ("optimal", {"x": mc.Set(0.5)})


def test_auto_leaves_a_very_fine_epsilon_to_z3_but_the_engine_still_answers():
    problem = mc.Problem("3 * x >= 1", features={"x": mc.Feature(bounds=(0, 1))})
    assert choose(query_of(problem, {"x": 0}, Fraction(1, 10**12)), "auto") == "smt"
    result = problem.solve({"x": 0}, engine="milp", epsilon=1e-14)
    assert result.status == "optimal"
    assert result.lower_bound <= 1 / 3 <= result.cost


def test_the_engine_is_suited_to_networks_and_not_to_trees():
    for model, is_suited in ((network((3,), 0), True), (RandomForestClassifier(2, random_state=0), False)):
        model, data, rejected = fitted(model, 0)
        assert milp.is_suited(query_of(mc.Problem(model, data=data), rejected.iloc[0])) == is_suited


def test_nothing_is_printed(capfd, either_method):
    problem = mc.Problem("x >= 0.5 or x <= 0.1", features={"x": mc.Feature(bounds=(0, 1))})
    assert problem.solve({"x": 0.4}, engine="milp").engine == "milp"
    assert capfd.readouterr() == ("", "")


def test_a_result_says_how_its_bound_was_proved(monkeypatch):
    problem = mc.Problem("x >= 0.5 or x <= 0.1", features={"x": mc.Feature(bounds=(0, 1))})
    assert problem.solve({"x": 0.6}).proof is None
    assert problem.solve({"x": 0.4}, engine="smt").proof == "exact"
    checked = problem.solve({"x": 0.4}, engine="milp")
    assert (checked.proof, checked.status) == ("duals", "optimal")
    assert checked.lower_bound <= 0.1 - EPSILON / 200  # which leaves its certificate room
    monkeypatch.setattr(strategy, "_MOST_INTEGERS", -math.inf)
    result = problem.solve({"x": 0.4}, engine="milp")
    assert result.proof == mc.Result.from_dict(result.to_dict()).proof == "highs"


@pytest.mark.parametrize("bound", [Fraction(1, 2), math.inf])
def test_a_plan_below_a_proved_bound_is_an_error(monkeypatch, bound):
    probe = smt.Smt.probe
    monkeypatch.setattr(smt.Smt, "probe", lambda *given: replace(probe(*given), lower_bound=bound))
    problem = mc.Problem("x >= 0.5", features={"x": mc.Feature(bounds=(0, 0.6))})
    with pytest.raises(mc.RecourseError, match="less than a bound"):
        problem.solve({"x": 0.4}, engine="smt")
