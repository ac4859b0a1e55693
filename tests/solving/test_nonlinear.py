import math

import numpy as np
import pandas as pd
import pytest

import mace_causal as mc
from experiments.nonlinear import FAMILIES, WORLDS, compare
from mace_causal import Feature, Set
from tests.examples import box


@pytest.mark.parametrize(
    ("family", "world"),
    [
        pytest.param(family, world, marks=[pytest.mark.slow] * ((family, world) == ("linear", "polynomial")))
        for family in FAMILIES
        for world in WORLDS
    ],
)
def test_rows_end_optimal_and_agree_with_a_grid(world, family):
    found = compare(world, family, rows=3)
    assert found.status.tolist() == ["optimal"] * 3
    assert found.accepted.all()
    assert (found.lower_bound <= found.grid).all()
    assert (found.grid - found.cost < 0.005).all()


@pytest.mark.parametrize(
    ("equation", "goal", "needed"),
    [
        ("exp(x)", math.exp(2.5) - math.e, 2.5),
        ("log(x)", math.log(4), 4),
        ("sqrt(x)", 2, 9),
        ("tanh(x)", math.tanh(2) - math.tanh(1), 2),
        ("sigmoid(x)", 1 / (1 + math.exp(-3)) - 1 / (1 + math.exp(-1)), 3),
        ("x ** 3", 26, 3),
        ("2 ** x", 14, 4),
        ("-1 / x", 0.75, 4),
        ("max(0, x - 4)", 2, 6),
    ],
)
@pytest.mark.parametrize("engine", ["smt", "auto"])
def test_each_function_is_inverted_to_within_epsilon(equation, goal, needed, engine):
    problem = box(f"y >= {goal}", "x", features={"y": Feature(role="mutable")}, scm=mc.SCM({"y": equation}))
    result = problem.solve({"x": 1, "y": 0}, engine=engine)
    assert result.status == "optimal"
    assert result.lower_bound <= (needed - 1) / 10 + 1e-12
    assert result.counterfactual["x"] == pytest.approx(needed, abs=1e-3)


def test_division_by_zero_and_leaving_a_domain_are_no_plans():
    for equation in ("1 / x", "log(x)", "sqrt(x - 1)"):
        features = {"y": Feature(role="mutable")}
        problem = box("x <= 0", "x", kind="integer", features=features, scm=mc.SCM({"y": equation}))
        assert problem.solve({"x": 3, "y": 0}).status == "infeasible"
        with pytest.raises(mc.RecourseError, match="has no value"):
            problem.simulate({"x": 3, "y": 0}, {"x": Set(0)})


def test_multiplicative_noise_scales_exactly():
    features = {"y": Feature(role="mutable")}
    problem = box("y >= 14", "x", kind="integer", features=features, scm=mc.SCM({"y": "x * exp(noise)"}))
    assert problem.solve({"x": 3, "y": 7}).counterfactual == {"x": 6, "y": 14}
    with pytest.raises(mc.RecourseError, match="cannot be solved for noise"):
        problem.solve({"x": 3, "y": -7})


def test_noise_inside_a_curve_is_found_numerically():
    problem = box("y >= 9", "x", "y", scm=mc.SCM({"y": "exp(0.5 * x + noise)"}))
    assert problem.simulate({"x": 1, "y": 2}, {"x": Set(3)})["y"] == pytest.approx(2 * math.e, rel=1e-12)


def test_l2_takes_the_straight_line():
    result = box("3 * a + 4 * b >= 25", "a", "b", cost="l2").solve({"a": 0, "b": 0})
    assert result.status == "optimal"
    assert result.lower_bound <= 0.5 <= result.cost <= 0.5001


def test_percentile_prefers_the_feature_with_fewer_people_in_the_way():
    data = pd.DataFrame({"a": np.arange(10.0), "b": [0.0] * 8 + [8.0, 9.0]})
    result = mc.Problem("a >= 3 or b >= 8", data=data, cost="percentile").solve({"a": 0, "b": 0})
    assert (result.actions, result.cost) == ({"b": Set(8)}, pytest.approx(0.1))


@pytest.mark.parametrize("mechanism", ["linear", "polynomial", "tree", "network"])
def test_fitted_mechanisms_follow_numeric_and_categorical_parents(mechanism):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 10, 400), "group": rng.choice(["a", 'b "2"'], 400)})
    data["y"] = 2 * data.x + 8 * (data.group != "a")
    scm = mc.SCM.fit(data, {"y": ["x", "group"]}, mechanism)
    problem = mc.Problem("y >= 16", data=data, scm=scm, features={"y": Feature(role="mutable")})
    row = {"x": 2.0, "group": "a", "y": 4.0}
    assert problem.simulate(row, {"x": Set(6), "group": Set('b "2"')})["y"] == pytest.approx(20, abs=1.5)
    result = problem.solve(row)
    assert (result.status, result.cost) == ("optimal", pytest.approx(0.6, abs=0.08))


def test_a_fitted_boolean_child_keeps_its_value_until_its_equation_flips():
    data = pd.DataFrame({"x": np.arange(11), "flag": np.arange(11) >= 6})
    scm = mc.SCM.fit(data, {"flag": ["x"]}, "tree")
    problem = mc.Problem("flag", data=data, scm=scm, features={"flag": Feature(role="mutable")})
    assert problem.solve({"x": 0, "flag": False}).counterfactual == {"x": 6, "flag": True}
    assert problem.simulate({"x": 7, "flag": False}, {"x": Set(9)})["flag"] is False
