"""Corners in which a plan could be lost, or a probability overstated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import norm, poisson, uniform
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import mace_causal as mc

LEVER = mc.Feature(kind="real", bounds=(-5, 5), scale=1)
FOLLOWER = mc.Feature(kind="real", bounds=(-50, 50), role="mutable")
WHOLE = mc.Feature(kind="integer", bounds=(-50, 50), role="mutable")
FRESH = mc.Confidence(0.9, "subpopulation", samples=20)
GAUSSIAN = mc.SCM({"z": "x"}, noise={"z": norm()})


def test_a_power_of_a_base_below_1_has_values_at_negative_exponents():
    scm = mc.SCM({"z": "0.5 ** x"}, noise={"z": norm(0, 0.1)})
    problem = mc.Problem("z >= 4", features={"x": LEVER, "z": FOLLOWER}, scm=scm)
    result = problem.solve({"x": 0, "z": 1}, confidence=0.9, engine="scenarios")
    assert result.cost == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("feature", "equation", "low", "high"),
    [
        (WHOLE, "x", 0.5, 1.5),
        (WHOLE, "x + noise", 0.5, 1.5),
        (mc.Feature(kind="ordinal", categories=[1, 2, 4], role="mutable"), "x", -np.inf, 1.5),
    ],
)
def test_a_rounded_value_shows_only_an_interval_for_its_noise(feature, equation, low, high):
    scm = mc.SCM({"z": equation}, noise={"z": norm()})
    problem = mc.Problem("z >= 2", features={"x": LEVER, "z": feature}, scm=scm)
    result = problem.solve({"x": 1, "z": 1}, confidence=mc.Confidence(0.9, samples=50), epsilon=0.01)
    before = 1 + np.random.default_rng(0).standard_normal(400_000)
    after = before[(low <= before) & (before < high)] + result.actions["x"].value - 1
    assert result.probability.at_least <= (after >= 1.5).mean() + 0.002
    assert result.probability.estimate == pytest.approx((after >= 1.5).mean(), abs=0.02)


def test_so_does_a_fitted_one():
    rng = np.random.default_rng(0)
    x = rng.uniform(-4, 4, 2000)
    scm = mc.SCM.fit(pd.DataFrame({"x": x, "z": np.rint(x + rng.standard_normal(2000))}), {"z": ["x"]})
    problem = mc.Problem("z >= 2", features={"x": LEVER, "z": WHOLE}, scm=scm)
    score = problem.score({"x": 1, "z": 1}, {"x": mc.Set(1.7)}, confidence=0.9, epsilon=0.1)
    truth = (norm.cdf(0.5) - norm.cdf(-0.2)) / (norm.cdf(0.5) - norm.cdf(-0.5))
    assert score.probability.estimate == pytest.approx(truth, abs=0.05)


def test_a_rounded_witness_weighs_its_whole_interval():
    # Both values of y give z = 0 for certain, though the densities at 0 are far apart.
    equations = {"y": "1 if sigmoid(x) >= noise else 0", "z": "0.3 * y"}
    problem = mc.Problem(
        "x >= 1",
        features={"x": LEVER, "z": WHOLE, "y": mc.Feature(categories=[0, 1])},
        scm=mc.SCM(equations, noise={"y": uniform(), "z": norm(0, 0.03)}),
        outcome=mc.Outcome("y", "y == 0"),
    )
    result = problem.solve({"x": 0, "z": 0}, method="icr", confidence=0.9)
    assert result.cost == pytest.approx(logit(0.9), abs=1e-3)


@pytest.mark.parametrize(("law", "seen"), [(poisson(1), 1), (norm(0, 0.01), 3)])
def test_whole_noise_or_a_far_outlier_is_taken_as_it_is(law, seen):
    scm = mc.SCM({"z": "x"}, noise={"z": law})
    problem = mc.Problem(f"z > {seen}", features={"x": LEVER, "z": WHOLE}, scm=scm)
    assert problem.solve({"x": 0, "z": seen}, confidence=0.9).cost == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("over", ["individual", "subpopulation"])
def test_a_missing_parent_is_named(over):
    data = pd.DataFrame(np.random.default_rng(0).standard_normal((60, 3)), columns=["x", "w", "z"])
    model = make_pipeline(SimpleImputer(), LogisticRegression()).fit(data, data.z > 0)
    problem = mc.Problem(model, data=data, scm=mc.SCM.fit(data, {"z": ["x", "w"]}), target=True)
    with pytest.raises(mc.RecourseError, match="'w' is missing in this row"):
        problem.solve({"x": 0, "w": None, "z": -1}, confidence=mc.Confidence(0.9, over))


def test_a_plan_that_fails_for_certain_has_no_chance_however_likely_its_outcome():
    problem = mc.Problem(
        "x >= 1",
        features={"x": mc.Feature(bounds=(-9, 9)), "y": mc.Feature(categories=[0, 1])},
        scm=mc.SCM({"y": "1 if sigmoid(x) >= noise else 0"}, noise={"y": uniform()}),
        outcome=mc.Outcome("y", "y == 1"),
    )
    assert problem.score({"x": -6}, {"x": mc.Set(-4)}, method="mar", confidence=0.9).probability.at_least == 0


@pytest.mark.parametrize("equation", ["x", "x + 0.1 * log(u + 3.5)"])
def test_a_closed_form_is_screened_as_finely_as_its_level_needs(equation):
    # In 2.3 of 10,000 cases, u leaves its bounds or z has no value. The level allows for 10 in all.
    bounds = (-3.5, 50) if equation == "x" else (-50, 50)
    features = {"x": LEVER, "u": mc.Feature(bounds=bounds, role="mutable"), "z": FOLLOWER}
    scm = mc.SCM({"u": "x - 1", "z": equation}, noise={"u": norm(), "z": norm()})
    problem = mc.Problem("x >= 1", features=features, scm=scm)
    for seed in range(3):
        confidence = mc.Confidence(0.999, "subpopulation", samples=20, seed=seed)
        result = problem.solve({"x": 0, "u": 0, "z": 0}, confidence=confidence, epsilon=0.01)
        assert not result.probability.exact


@pytest.mark.parametrize("equation", ["max(0, x + noise)", "x + noise if x + noise > 0 else 0"])
def test_a_censored_value_shows_only_an_interval_for_its_noise(equation):
    features, scm = {"x": LEVER, "z": FOLLOWER}, mc.SCM({"z": equation}, noise={"z": norm()})
    problem = mc.Problem("z >= 1", features=features, scm=scm)
    result = problem.solve({"x": 0, "z": 0}, confidence=mc.Confidence(0.9, samples=30), epsilon=0.01)
    assert result.probability.estimate == pytest.approx(1 - 2 * norm.cdf(1 - result.cost), abs=0.02)
    uncensored = problem.solve({"x": 0, "z": 0.25}, confidence=0.9)
    assert uncensored.probability.exact
    assert uncensored.cost == pytest.approx(0.75, abs=1e-3)
    with pytest.raises(mc.RecourseError, match="no law for the noise of 'z'"):
        mc.Problem("z >= 1", features=features, scm=mc.SCM({"z": equation})).solve(
            {"x": 0, "z": 0}, confidence=0.9
        )


@pytest.mark.parametrize(
    ("equation", "seen", "if_good", "if_bad"),
    [
        ("max(0, 2 * y + noise)", 0, norm.cdf(-2), 0.5),
        ("min(0, -2 * y + noise)", 0, norm.cdf(-2), 0.5),
        ("max(0, 2 * y + noise)", 0.5, norm.pdf(1.5), norm.pdf(0.5)),
        ("y * (1 + noise)", 0, 0, 1),
    ],
)
def test_a_censored_witness_weighs_its_whole_interval(equation, seen, if_good, if_bad):
    scm = mc.SCM({"y": "1 if sigmoid(x) >= noise else 0", "z": equation}, noise={"y": uniform(), "z": norm()})
    features = {"x": LEVER, "z": FOLLOWER, "y": mc.Feature(categories=[0, 1])}
    problem = mc.Problem("x >= 1", features=features, scm=scm, outcome=mc.Outcome("y", "y == 1"))
    chance = problem.score({"x": 0, "z": seen}, {}, method="icr", confidence=0.9).probability
    assert chance.estimate == pytest.approx(if_good / (if_good + if_bad), abs=1e-6)


def test_whole_noise_on_a_fraction_is_not_the_residual():
    # z = 2 shows that the noise is 1, and so 0.6 + 1 must rise to 2.5.
    scm = mc.SCM({"z": "x"}, noise={"z": poisson(1)})
    problem = mc.Problem("z >= 3", features={"x": LEVER, "z": WHOLE}, scm=scm)
    result = problem.solve({"x": 0.6, "z": 2}, confidence=mc.Confidence(0.9, samples=5), epsilon=0.01)
    assert result.cost == pytest.approx(0.9, abs=0.01)


def test_a_gaussian_closed_form_can_be_explained_when_it_has_no_plan():
    scm = mc.SCM({"z": "x"}, noise={"z": norm()})
    problem = mc.Problem("z >= 7", features={"x": LEVER, "z": FOLLOWER}, scm=scm)
    row, confidence = {"x": 0, "z": 0}, mc.Confidence(0.9, "subpopulation")
    result = problem.solve(row, confidence=confidence)
    assert any("x" in words for words in result.conflict)
    assert "likely enough" in result.letter()
    assert "8.28" in str(problem.loosening(row, confidence=confidence))


def test_no_loosening_rests_on_the_room_that_a_closed_form_gives_a_bound():
    features = {"x": mc.Feature(bounds=(-99, 99)), "z": mc.Feature(bounds=(-5, 5), role="mutable")}
    problem = mc.Problem("z >= 30", features=features, scm=mc.SCM({"z": "x"}, noise={"z": norm()}))
    with pytest.raises(mc.RecourseError, match="how far the upper bound of z"):
        problem.loosening({"x": 0, "z": 0}, confidence=mc.Confidence(0.9, "subpopulation", samples=20))


def test_a_code_binds_a_value_that_is_set_and_not_one_that_gets_fresh_noise():
    scm = mc.SCM({"z": "x", "w": "z"}, noise={"z": norm()}, noiseless=["w"])
    features = {
        "x": mc.Feature(kind="integer", bounds=(-5, 5), scale=1),
        "z": mc.Feature(kind="real", bounds=(-50, 50), scale=1, step=1, codes=[2], weight=2),
        "w": FOLLOWER,
    }
    # With x at 2, this person's own noise would put z on the code.
    near = mc.Problem("w >= 0.5", features=features, scm=scm).solve(
        {"x": 0, "z": 0, "w": 0},
        confidence=FRESH,
        preferences={"z": {"role": "mutable"}},
    )
    assert near.actions == {"x": mc.Set(2)}
    far = mc.Problem("w >= 1.5", features=features, scm=scm).solve(
        {"x": -5, "z": 0, "w": 0}, confidence=FRESH
    )
    assert (far.actions, far.probability.exact) == ({"z": mc.Set(3)}, True)


def test_a_closed_form_proves_nothing_about_a_cause_that_has_no_equation():
    problem = mc.Problem(
        "x >= 2",
        features={"x": LEVER, "w": FOLLOWER, "y": mc.Feature(categories=[0, 1])},
        scm=mc.SCM({"y": "1 if sigmoid(w) >= noise else 0"}, noise={"y": uniform()}, edges=[("x", "w")]),
        outcome=mc.Outcome("y", "y == 1"),
    )
    with pytest.raises(mc.RecourseError, match="the equation of 'w' is missing"):
        problem.solve({"x": 0, "w": 0}, method="icr", confidence=0.9)


def test_a_plan_at_which_the_score_has_no_value_has_no_chance():
    problem = mc.Problem("z + log(x) >= 2", features={"x": LEVER, "z": FOLLOWER}, scm=GAUSSIAN)
    score = problem.score({"x": 1, "z": 0}, {"x": mc.Set(-1)}, confidence=FRESH, epsilon=0.1)
    assert score.probability.estimate == 0


def test_a_certain_outlier_is_not_allowed_and_keeps_its_probability():
    data = pd.DataFrame(np.random.default_rng(0).standard_normal((200, 2)), columns=["x", "w"])
    forest = make_pipeline(PolynomialFeatures(1), IsolationForest(n_estimators=3, random_state=0)).fit(data)
    features = {"x": LEVER, "z": FOLLOWER, "w": FOLLOWER}
    problem = mc.Problem("z >= 1", features=features, scm=GAUSSIAN, plausibility=forest)
    assert forest.predict(pd.DataFrame({"x": [4.5], "w": [4]})) == -1
    score = problem.score({"x": 0, "z": 0, "w": 4}, {"x": mc.Set(4.5)}, confidence=FRESH)
    assert (score.allowed, score.probability.estimate) == (False, pytest.approx(norm.cdf(3.5)))
    assert "not plausible" in score.violations[0]
    with pytest.raises(mc.RecourseError, match="'w' is missing, and the isolation forest"):
        problem.score({"x": 0, "z": 2, "w": None}, {"x": mc.Set(1)}, confidence=FRESH)


def test_a_rule_may_read_an_outcome_that_the_row_lacks_if_it_can_be_drawn():
    def solve(rule, laws):
        scm, outcome = mc.SCM({"y": "x"}, noise=laws), mc.Outcome("y", "y >= 0")
        problem = mc.Problem("x >= 1", features={"x": LEVER}, scm=scm, outcome=outcome, rules=[rule])
        return problem.solve({"x": 0}, confidence=mc.Confidence(0.9, samples=20), epsilon=0.01)

    result = solve("new.y >= 2", {"y": norm()})
    assert result.probability.estimate == pytest.approx(norm.cdf(result.cost - 2), abs=0.02)
    assert solve("old.y >= 2", {"y": norm(6, 1)}).cost == pytest.approx(1, abs=0.01)
    with pytest.raises(mc.RecourseError, match="A rule needs 'y'"):
        solve("old.y >= 2", {})


@pytest.mark.parametrize(("model", "rules"), [("z >= 1 and w >= 0", []), ("z >= 1", ["new.w <= new.x"])])
def test_a_missing_value_is_named_and_is_no_proof_that_nothing_works(model, rules):
    problem = mc.Problem(
        model, features={"x": LEVER, "z": FOLLOWER, "w": FOLLOWER}, scm=GAUSSIAN, rules=rules
    )
    with pytest.raises(mc.RecourseError, match="'w' is missing in this row"):
        problem.solve({"x": 0, "z": 0, "w": None}, confidence=FRESH, engine="scenarios")


@pytest.mark.slow
def test_a_censored_value_is_recognised_in_small_units():
    scm = mc.SCM({"z": "min(max(0, x + noise), 0.0001)"}, noise={"z": norm(0, 0.0001)})
    problem = mc.Problem("z >= 0.00005", features={"x": LEVER, "z": FOLLOWER}, scm=scm)
    confidence = mc.Confidence(0.9, samples=5)
    score = problem.score({"x": 0, "z": 0}, {"x": mc.Set(0.0001)}, confidence=confidence, epsilon=1)
    assert score.probability.estimate == pytest.approx(1 - 2 * norm.cdf(-0.5), abs=0.02)


@pytest.mark.parametrize(
    ("seen", "truth"), [({}, norm.sf(1)), ({"y": 4}, norm.sf(1, 4 / 11, np.sqrt(10 / 11)))]
)
def test_an_outcome_that_is_not_asked_about_is_still_evidence(seen, truth):
    # After the plan, z is h. Given y, that has a mean of y / 11 and a variance of 10 / 11.
    laws = {"h": norm(), "g": norm(0, 3), "z": norm(), "y": norm()}
    scm = mc.SCM({"z": "x * h", "y": "x + h + g"}, noise=laws, hidden=["h", "g"])
    problem = mc.Problem(
        "z >= 1", features={"x": LEVER, "z": FOLLOWER}, scm=scm, outcome=mc.Outcome("y", "y >= 1")
    )
    confidence = mc.Confidence(0.9, samples=20)
    score = problem.score({"x": 0, "z": 0} | seen, {"x": mc.Set(1)}, confidence=confidence, epsilon=0.1)
    assert score.probability.estimate == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("seen", [0, 1.5])
def test_the_bounds_of_an_observed_outcome_bind_its_fresh_noise_and_not_its_own(seen):
    problem = mc.Problem(
        "x >= 1",
        features={"x": LEVER, "y": mc.Feature(kind="real", bounds=(-9, 2))},
        scm=mc.SCM({"y": "x"}, noise={"y": norm()}),
        outcome=mc.Outcome("y", "y >= 0"),
    )
    score = problem.score({"x": 0, "y": seen}, {"x": mc.Set(1)}, confidence=FRESH, epsilon=0.1)
    assert (score.allowed, score.probability.estimate) == (True, pytest.approx(norm.cdf(1), abs=0.02))
