"""What a row says about its noise, seen through the probabilities of given plans."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import bernoulli, norm, poisson, uniform
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from tests.noise.worlds import problem_of

REAL = mc.Feature(bounds=(-50, 50))
FOLLOWS = mc.Feature(bounds=(-50, 50), role="mutable")


def chance(model, scm, row, x, features=None, over="individual", **options):
    features = {"x": REAL, "z": FOLLOWS} | (features or {})
    problem = mc.Problem(model, features=features, scm=scm, **options)
    confidence = mc.Confidence(0.5, over, samples=20)
    return problem.score(row, {"x": mc.Set(x)}, confidence=confidence, epsilon=0.1).probability.estimate


def about(value):
    return pytest.approx(value, abs=0.015)


def test_an_equation_that_can_be_inverted_gives_a_point():
    scm = mc.SCM({"z": "x * exp(noise)"}, noise={"z": norm()})
    assert [chance("z >= 6", scm, {"x": 1, "z": 2}, x) for x in (2.99, 3.01)] == [0, 1]
    assert chance("z >= 6", scm, {"x": 1, "z": 2}, 3, over="subpopulation") == about(norm.sf(np.log(2)))


@pytest.mark.parametrize("equation", ["1 if noise < x else 0", "1 if exp(noise) < exp(x) else 0"])
def test_a_compared_noise_lies_in_an_interval(equation):
    scm = mc.SCM({"z": equation}, noise={"z": norm()})
    expected = (norm.cdf(1) - norm.cdf(-0.5)) / norm.sf(-0.5)
    assert chance("z >= 1", scm, {"x": -0.5, "z": 0}, 1) == about(expected)


def test_several_comparisons_leave_several_intervals():
    scm = mc.SCM({"z": "1 if -x < noise < x else 0"}, noise={"z": norm(1)})
    inside = [norm.cdf(x - 1) - norm.cdf(-x - 1) for x in (1, 2)]
    assert chance("z >= 1", scm, {"x": 1, "z": 0}, 2) == about((inside[1] - inside[0]) / (1 - inside[0]))


def test_a_discrete_noise_may_lie_on_the_threshold():
    scm = mc.SCM({"z": "1 if noise <= x else 0"}, noise={"z": poisson(2)})
    assert chance("z >= 1", scm, {"x": 1, "z": 0}, 2) == about(poisson.pmf(2, 2) / poisson.sf(1, 2))


def test_a_hidden_cause_has_a_posterior():
    # Given z = 2 at x = 1, the hidden h is normal with mean 1 and variance 1/2, and z becomes 2 + h.
    scm = mc.SCM({"z": "x * h"}, hidden=["h"], noise={"h": norm(), "z": norm()})
    assert chance("z >= 3.5", scm, {"x": 1, "z": 2}, 2) == about(norm.sf(1.5, 1, 0.5**0.5))


def test_noise_that_scales_weighs_a_hidden_cause_by_its_density():
    scm = mc.SCM(
        {"w": "(1 + 2 * h) * noise", "z": "x * h"},
        hidden=["h"],
        noise={"h": bernoulli(0.5), "w": norm(), "z": uniform(-9, 18)},
    )
    wide, narrow = norm.pdf(1, scale=3), norm.pdf(1)
    features = {"w": FOLLOWS, "h": mc.Feature(kind="integer")}
    assert chance("z >= 1", scm, {"x": 0, "z": 0, "w": 1}, 2, features) == about(wide / (wide + narrow))


def test_a_child_can_prove_an_outcome_that_was_most_unlikely():
    equations = {"y": "1 if sigmoid(x) >= noise else 0", "z": "100 * y"}
    scm = mc.SCM(equations, hidden=["y"], noise={"y": uniform(), "z": norm()})
    features = {"z": mc.Feature(bounds=(-500, 500), role="mutable")}
    assert chance("z < 50", scm, {"x": -20, "z": 100}, -21, features) == about(1 - expit(-21) / expit(-20))


@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(max_depth=2)])
def test_a_users_own_classifier_keeps_its_probabilities(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=500)})
    data["z"] = np.array(["a", "b", "c"])[np.digitize(data.x + rng.normal(size=500), [-0.5, 0.5])]
    scm, features = (
        mc.SCM({"z": model.fit(data[["x"]], data.z)}),
        {"z": mc.Feature(categories=list("abc"), role="mutable")},
    )
    before, after = model.predict_proba(pd.DataFrame({"x": [-1.0, 1.0]}))
    assert chance('z == "c"', scm, {"x": -1, "z": "a"}, 1, features, "subpopulation") == about(after[2])
    gumbels = rng.gumbel(size=(200_000, 3))
    was, now = ((np.log(shares + 1e-9) + gumbels).argmax(axis=1) for shares in (before, after))
    assert chance('z == "c"', scm, {"x": -1, "z": "b"}, 1, features) == about((now[was == 1] == 2).mean())


def test_a_draw_that_breaks_a_rule_or_a_bound_fails():
    scm, row = mc.SCM({"z": "x"}, noise={"z": norm()}), {"x": 0, "z": -1}
    inside = norm.cdf(1) - norm.cdf(-2)
    assert chance("z >= 0", scm, row, 2, over="subpopulation", rules=["new.z <= 3"]) == about(inside)
    bounded = {"z": mc.Feature(bounds=(-9, 3), role="mutable")}
    assert chance("z >= 0", scm, row, 2, bounded, "subpopulation") == about(inside)


def test_what_cannot_be_drawn_is_named():
    row = {"x": 1, "z": 0}
    with pytest.raises(mc.RecourseError, match="no law for the noise of 'z'"):
        chance("z >= 6", mc.SCM({"z": "x"}), row, 2, over="subpopulation")
    with pytest.raises(mc.RecourseError, match="does not say how 'h' comes about"):
        chance("z >= 6", mc.SCM({"z": "x * h"}, hidden=["h"], noise={"z": norm()}), row, 2)
    with pytest.raises(mc.RecourseError, match="No noise that its law allows"):
        chance("z >= 1", mc.SCM({"z": "1 if noise < x + 1 else 0"}, noise={"z": uniform()}), row, 2)
    with pytest.raises(mc.RecourseError, match="both rises and falls"):
        chance("z >= 1", mc.SCM({"z": "1 if abs(noise) < x else 0"}, noise={"z": norm()}), row, 2)


def test_without_a_confidence_each_error_points_to_a_way_that_works():
    problem, row = problem_of("noncausal"), {"x1": -1, "x2": -1, "x3": -2}
    for method in ("mint", "mar", "ear"):
        with pytest.raises(mc.RecourseError, match="ive a confidence") as error:
            problem.solve(row, method=method)
        assert "use method" not in str(error.value)
        assert problem.solve(
            row, method=method, confidence=mc.Confidence(0.8, samples=30), epsilon=0.01
        ).actions
    with pytest.raises(mc.RecourseError, match="use method 'ear'"):
        problem_of("causal").solve(row, method="mar")
    assert problem_of("causal").solve(row, method="ear").status == "optimal"
