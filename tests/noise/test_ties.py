"""A drawn count ties a comparison in a good share of all scenarios, and floats must not tip it."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import bernoulli, norm, uniform

import mace_causal as mc
from mace_causal.spec.noise.evaluation import nearest_over_draws

LEVER = mc.Feature(kind="integer", bounds=(0, 5), scale=1)
FOLLOWER = mc.Feature(kind="real", bounds=(-50, 50), role="mutable")
COUNT = mc.Feature(kind="integer", bounds=(-50, 50), role="mutable")


@pytest.mark.parametrize(
    ("rule", "share"),
    [
        ("0.1 * k + 0.2 > 0.3", 0.5),
        ("0.7 * k + 0.1 >= 0.8", 1),
        ("0.1 * k * k + 0.2 == 0.6", 0.5),
        ("0.3 / (k + 2) >= 0.1", 0.5),
        ("z > 0.3", 0.5),
    ],
)
def test_a_tie_falls_as_it_does_on_paper(rule, share):
    # k is 1 or 2, and z is 0.3 or 0.4.
    scm = mc.SCM({"k": "x", "z": "0.1 * k + 0.2"}, noise={"k": bernoulli(0.5)}, noiseless=["z"])
    problem = mc.Problem(rule, features={"x": LEVER, "k": COUNT, "z": FOLLOWER}, scm=scm)
    confidence = mc.Confidence(0.5, "subpopulation", samples=5)
    score = problem.score({"x": 0, "k": 0, "z": 0.2}, {"x": mc.Set(1)}, confidence=confidence)
    assert score.probability.estimate == pytest.approx(share, abs=0.02)


def score_below_an_unseen_outcome(equation, rule, seen):
    equations = {"y": "1 if sigmoid(x) >= noise else 0", "z": equation}
    problem = mc.Problem(
        rule,
        features={"x": LEVER, "z": FOLLOWER, "y": mc.Feature(categories=[0, 1])},
        scm=mc.SCM(equations, noise={"y": uniform(), "z": norm()}),
        outcome=mc.Outcome("y", "y == 1"),
    )
    return problem.score({"x": 0, "z": seen}, {"x": mc.Set(5)}, confidence=mc.Confidence(0.5, samples=5))


@pytest.mark.parametrize("equation", ["0.1 * y", "0.1 * y + noise"])
@pytest.mark.parametrize(("seen", "rule", "holds"), [(0.2, "z > 0.3", False), (0.7, "z >= 0.8", True)])
def test_so_does_one_that_rests_on_a_persons_own_noise(equation, seen, rule, holds):
    # z gains 0.1 if y was 0 and turns to 1.
    score = score_below_an_unseen_outcome(equation, rule, seen)
    was_0 = norm.pdf(seen) / (norm.pdf(seen) + norm.pdf(seen - 0.1))
    assert score.probability.estimate == pytest.approx(holds * was_0 * (2 * expit(5) - 1), abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seen", "rule", "holds"),
    [(7.1, "z > 14.2", False), (7.1, "z >= 14.2", True), (7.123456789, "z > 7.123456789", True)],
)
def test_or_on_noise_that_is_solved_for(seen, rule, holds):
    # z doubles if y was 0 and turns to 1, and else stays as it is.
    score = score_below_an_unseen_outcome("(y + 1) * exp(noise)", rule, seen)
    if_0, if_1 = norm.pdf(np.log([seen, seen / 2]))
    turns = if_0 / (if_0 + if_1) * (2 * expit(5) - 1)
    assert score.probability.estimate == pytest.approx(holds * turns, abs=0.02)


def test_a_value_halfway_between_two_levels_goes_up():
    assert nearest_over_draws((Fraction("0.2"), Fraction("0.1")), np.array([0.149, 0.15])).tolist() == [1, 0]
