"""Probabilities that need no sampling, against values worked out on paper and against simulation."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import logistic, norm
from sklearn.ensemble import RandomForestClassifier

import mace_causal as mc
from tests.noise.worlds import NAMES, classifier, noise_of, problem_of, truth

ROW = {"x1": -1, "x2": -1, "x3": -2}
SUBPOPULATION = mc.Confidence(0.9, "subpopulation")


def assert_costs(result, optimum):
    assert result.status == "optimal"
    assert result.lower_bound - 1e-9 <= optimum <= result.cost + 1e-9
    assert result.probability.exact
    assert result.scenarios is None
    assert result.probability.estimate == result.probability.at_least >= result.confidence.level


@pytest.mark.parametrize("engine", ["auto", "smt", "milp"])
def test_icr_raises_the_root_until_the_outcome_is_likely_enough(engine):
    result = problem_of("causal").solve(ROW, method="icr", confidence=0.9, engine=engine)
    assert_costs(result, (math.log(9) + 4) / 4)
    assert result.actions["x1"].value == pytest.approx(-1 + (math.log(9) + 4) / 4, abs=1e-4)
    assert (list(result.actions), result.probability.accepted) == (["x1"], 1)
    assert result.outcome.verdict == "improves"


def test_an_observed_child_tells_how_the_outcome_stands():
    p, seen = expit(-2), norm.pdf(0.5 - np.array([-1, -2]))
    q = p * seen[0] / (p * seen[0] + (1 - p) * seen[1])
    needed = p + (1 - p) * (0.9 - q) / (1 - q)
    result = problem_of("noncausal").solve(ROW | {"x3": 0.5}, method="icr", confidence=0.9)
    assert_costs(result, (logit(needed) + 2) / 2)


def test_an_outcome_that_is_known_to_be_bad_needs_more_and_a_good_one_nothing():
    problem, p = problem_of("causal"), expit(-4)
    result = problem.solve(ROW | {"y": 0}, method="icr", confidence=0.9)
    assert_costs(result, (logit(p + 0.9 * (1 - p)) + 4) / 4)
    good = problem.solve(ROW | {"y": 1}, method="icr", confidence=0.9)
    assert (good.status, good.actions, good.cost, good.probability.accepted) == ("optimal", {}, 0, 0)
    assert "nothing" in str(good)
    accepted = problem.solve({"x1": 1, "x2": 1, "x3": 2}, method="icr", confidence=0.9)
    assert accepted.status == "already_accepted"
    assert accepted.probability.estimate == pytest.approx(expit(4))


@pytest.mark.parametrize(
    ("equation", "law", "goal", "optimum"),
    [
        ("x + noise > 0", logistic(), "y", math.log(9)),
        ("2 * x - noise > 1", norm(0, 3), "y", (1 + 3 * norm.ppf(0.9)) / 2),
        ('"bad" if x < noise else "good"', norm(), 'y == "good"', norm.ppf(0.9)),
        ("x + noise > 0", logistic(), "not y", math.log(9)),
        ("2 * x", norm(1, 2), "y >= 5", (4 + 2 * norm.ppf(0.9)) / 2),
        ("2 * x", norm(1, 2), "y < -5", (6 + 2 * norm.ppf(0.9)) / 2),
    ],
)
@pytest.mark.parametrize("over", ["individual", "subpopulation"])
def test_any_way_of_writing_one_threshold_will_do(equation, law, goal, optimum, over):
    problem = mc.Problem(
        "x >= 1",
        features={"x": mc.Feature(bounds=(-9, 9), scale=1)},
        scm=mc.SCM({"y": equation}, noise={"y": law}),
        outcome=mc.Outcome("y", goal),
    )
    assert_costs(problem.solve({"x": 0}, method="icr", confidence=mc.Confidence(0.9, over)), optimum)


def test_a_linear_model_over_gaussian_equations_needs_a_margin_of_standard_deviations():
    # The score is 4 x1 + 2 u2 + u3, whatever this person's own noise was.
    result = problem_of("causal", "x1 + x2 + x3 >= 0").solve(ROW | {"x2": -3}, confidence=SUBPOPULATION)
    assert_costs(result, 1 + norm.ppf(0.9) * math.sqrt(5) / 4)


@pytest.mark.parametrize("engine", ["smt", "milp"])
@pytest.mark.parametrize("seed", range(3))
def test_every_engine_matches_brute_force_over_the_gaussian_formula(engine, seed):
    rng, model = np.random.default_rng(seed), classifier("causal")
    weights = dict(zip(NAMES, rng.uniform(0.1, 3, 3).round(2), strict=True))
    features = {
        n: mc.Feature(bounds=(-20, 20), scale=1, step=0.5, max_change=4, weight=w) for n, w in weights.items()
    }
    row = dict(zip(NAMES, rng.uniform(-1, -0.2, 3).round(1), strict=True))
    least = math.inf
    for changes in itertools.product([None, *np.arange(-1, 4.5, 0.5)], repeat=3):
        # Each variable as its mean, and its loadings on the noises of x2 and x3.
        values, is_fresh = [], False
        for at, (name, change) in enumerate(zip(NAMES, changes, strict=True)):
            is_drawn = is_fresh and change is None
            values.append(
                sum(values) + np.eye(3)[at] if is_drawn else np.eye(3)[0] * (row[name] + (change or 0))
            )
            is_fresh |= change is not None
        mean, *loadings = model.coef_[0] @ np.array(values)
        if mean + model.intercept_[0] > norm.ppf(0.9) * np.linalg.norm(loadings):
            least = min(least, sum(weights[n] * abs(c or 0) for n, c in zip(NAMES, changes, strict=True)))
    result = problem_of("causal", features=features).solve(row, confidence=SUBPOPULATION, engine=engine)
    assert_costs(result, least)


@pytest.mark.parametrize("engine", ["smt", "milp", "boxes"])
def test_every_engine_matches_brute_force_with_a_forest_and_a_likely_outcome(engine):
    data = truth("causal", noise_of(300, 0))
    forest = RandomForestClassifier(3, max_depth=3, random_state=0).fit(data[NAMES], data.x3 - data.x1 > 1.5)
    features = {
        n: mc.Feature(bounds=(-20, 20), scale=1, step=0.5, max_change=4, direction="increase") for n in NAMES
    }
    changes = np.array(list(itertools.product([np.nan, *np.arange(0, 4.5, 0.5)], repeat=3))).T
    x1 = np.nan_to_num(changes[0]) - 1
    x2 = np.where(np.isnan(changes[1]), x1, changes[1] - 1)
    x3 = np.where(np.isnan(changes[2]), x1 + x2, changes[2] - 2)
    works = forest.predict(pd.DataFrame({"x1": x1, "x2": x2, "x3": x3})) & (expit(x1 + x2 + x3) >= 0.99)
    result = problem_of("causal", forest, features=features, target=True).solve(
        ROW, method="mar", confidence=0.99, engine=engine
    )
    assert_costs(result, np.nansum(changes, axis=0)[works].min())


def test_fresh_noise_upstream_of_the_outcome_is_integrated_over():
    result = problem_of("causal").solve(ROW, method="icr", confidence=SUBPOPULATION)
    share = truth("causal", noise_of(400_000, 1), result.actions).y.mean()
    assert result.probability.exact
    assert share == pytest.approx(0.9, abs=0.002)


def test_with_nothing_left_to_chance_a_confidence_changes_no_plan():
    problem = problem_of("causal")
    plain, sure = problem.solve(ROW), problem.solve(ROW, confidence=0.99)
    assert (sure.actions, sure.counterfactual, sure.probability.estimate) == (
        plain.actions,
        plain.counterfactual,
        1,
    )


def test_a_bound_that_draws_often_break_rules_the_closed_form_out():
    features = {
        "x2": mc.Feature(bounds=(-5, 1.5), scale=1, weight=5),
        "x3": mc.Feature(role="mutable", bounds=(-20, 20)),
    }
    result = problem_of("causal", features=features).solve(ROW, confidence=SUBPOPULATION)
    rows = truth("causal", noise_of(100_000, 2), result.actions)
    assert (rows.x2.between(-5, 1.5) & (classifier("causal").predict(rows[NAMES]) == 1)).mean() > 0.895
    assert not result.probability.exact


def test_a_closed_form_has_a_certificate_and_a_conflict():
    problem = problem_of("causal")
    result = problem.solve(ROW, method="icr", confidence=0.9)
    assert "when they were written: confirmed" in problem.certificate(result)
    too_high = mc.Result.from_dict(
        result.to_dict() | {"lower_bound": result.cost + 0.1, "cost": result.cost + 0.1}
    )
    assert "when they were written: refuted" in problem.certificate(too_high)
    fixed = {name: mc.Feature(bounds=(-20, 20), max_change=0.1) for name in NAMES}
    stuck = problem_of("causal", features=fixed).solve(ROW, method="icr", confidence=0.9)
    assert stuck.status == "infeasible"
    assert all(any(name in words for words in stuck.conflict) for name in NAMES)
