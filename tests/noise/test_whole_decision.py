"""A policy, weights by direction and a person's preferences under a confidence, worked out on paper."""

import pytest
from scipy.stats import norm

import mace_causal as mc

MARGIN = norm.ppf(0.9)


@pytest.mark.parametrize("engine", ["auto", pytest.param("scenarios", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("policy", "preferences", "up", "down"),
    [
        ([], {}, 0, 1 + MARGIN),
        (["b >= -1"], {}, MARGIN, 1),
        ([], {"b": {"weight": {"increase": 0.1, "decrease": 2}}}, 1 + MARGIN, 0),
        ([], {"b": {"max_change": 2}, "a": {"min_change": 1}}, 1, MARGIN),
        (["z >= 2"], {"b": {"role": "immutable"}}, 2 + MARGIN, 0),
    ],
)
def test_the_cheapest_plan_heeds_them(engine, policy, preferences, up, down):
    features = {
        "a": mc.Feature(kind="real", bounds=(-9, 9), scale=1),
        "b": mc.Feature(kind="real", bounds=(-9, 9), scale=1, weight={"increase": 3, "decrease": 0.5}),
        "z": mc.Feature(kind="real", bounds=(-50, 50), role="mutable"),
    }
    scm = mc.SCM({"z": "a - b"}, noise={"z": norm()})
    result = mc.Problem("z >= 1", features=features, scm=scm, policy=policy).solve(
        {"a": 0, "b": 0, "z": 0},
        confidence=mc.Confidence(0.9, "subpopulation"),
        preferences=preferences,
        engine=engine,
        epsilon=0.001,
    )
    a, b = (result.actions[name].value if name in result.actions else 0 for name in "ab")
    assert result.status == "optimal"
    assert (a, -b) == pytest.approx((up, down), abs=0.01 if result.probability.exact else 0.4)
    assert result.cost == pytest.approx(a - b / 2)
    assert 0.9 <= result.probability.at_least <= norm.cdf(a - b - (2 if "z >= 2" in policy else 1)) + 0.002
