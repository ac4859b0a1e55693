"""Corners where the formulas could exclude a plan, crash, or never settle. Each answer is worked by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import mace_causal as mc


def within(low, high, **more):
    return mc.Feature(bounds=(low, high), **more)


def solve(model, row, features, equations=None):
    return mc.Problem(model, features=features, scm=mc.SCM(equations or {})).solve(row, engine="smt")


def test_a_divisor_that_its_limits_pin_to_zero_gives_no_plan():
    features = {"x": within(0, 1), "y": mc.Feature(role="mutable", direction="increase")}
    assert solve("1 / y > 0", {"x": 0, "y": 0}, features, {"y": "-x"}).status == "infeasible"


@pytest.mark.parametrize("rule", ["tanh(x) > 1", "sigmoid(x) > 1", "exp(x) < 0", "sqrt(x) < 0"])
def test_a_value_that_a_curve_never_takes_is_proved_out_of_reach(rule):
    assert solve(rule, {"x": 2}, {"x": within(-1000, 100)}).status == "infeasible"


def test_whole_steps_that_fail_on_an_exact_tie_are_ruled_out():
    # y moves with x alone, which cannot rise, so y stays at 1 or below.
    features = {"x": within(0, 3, kind="integer", direction="decrease"), "y": mc.Feature(role="mutable")}
    assert solve("y > 1", {"x": 2, "y": 1}, features, {"y": "log(x + 1)"}).status == "infeasible"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_network_reads_a_bounded_ratio_whose_divisor_can_reach_zero():
    ratios = pd.DataFrame({"ratio": np.linspace(0, 5, 5001)})
    network = MLPClassifier(hidden_layer_sizes=(3,), solver="lbfgs", random_state=0)
    network.fit(ratios[::100], ratios.ratio[::100] < 2)
    features = {"debt": within(0, 5, role="immutable"), "income": within(0, 5)}
    features["ratio"] = within(0, 5, role="mutable")
    result = solve(network, {"debt": 4, "income": 1, "ratio": 4}, features, {"ratio": "debt / income"})
    highest = ratios.ratio[network.predict(ratios)].max()
    assert result.status == "optimal"
    assert math.isclose(result.cost, (4 / highest - 1) / 5, abs_tol=1e-3)
