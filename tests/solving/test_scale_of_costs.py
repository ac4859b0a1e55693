"""Costs far below epsilon, and far above it."""

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import Feature, Set, engines
from tests.examples import box

ENGINES = pytest.mark.parametrize("engine", ["boxes", "milp", "smt"])


def stump(cut):
    """It accepts x above the cut."""
    return DecisionTreeClassifier().fit(pd.DataFrame({"x": [cut - 0.25, cut + 0.25]}), [0, 1])


def assert_within_1_percent(result, optimum):
    assert result.status == "optimal"
    assert 0.99 * result.cost <= result.lower_bound <= optimum <= result.cost


@ENGINES
@pytest.mark.parametrize("top", [3e3, 1e6, 1e9])
@pytest.mark.parametrize("cost", ["l1", "l2", "linf"])
def test_a_range_that_an_outlier_sets_does_not_hide_the_optimum(engine, top, cost):
    result = box(stump(3.375), "x", bounds=(0, top), cost=cost).solve({"x": 3.0}, engine=engine)
    assert_within_1_percent(result, 0.3750001 / top)


@ENGINES
def test_shrinking_is_not_fooled_by_such_a_range(engine):
    result = box(stump(3.375), "x", bounds=(0, 1e7), cost="l0").solve({"x": 3.0}, engine=engine)
    assert 3.375 < result.counterfactual["x"] < 3.379


@pytest.mark.parametrize("engine", ["milp", "smt"])
def test_tiny_weights_still_pick_the_cheaper_feature(engine):
    features = {name: Feature(bounds=(0, 10), weight=w) for name, w in {"a": 3e-7, "b": 1e-7}.items()}
    result = mc.Problem("a + b >= 2.345", features=features).solve({"a": 1, "b": 1}, engine=engine)
    assert list(result.actions) == ["b"]
    assert_within_1_percent(result, 0.345e-8)


@pytest.mark.parametrize("engine", ["milp", "smt"])
def test_a_loose_epsilon_buys_no_rounder_number(engine):
    result = box("x >= 1.87", "x").solve({"x": 1}, epsilon=0.1, engine=engine)
    assert result.actions == {"x": Set(1.87)}


def test_a_robust_plan_is_tightened_too():
    problem = box("x >= 3.3", "x", bounds=(0, 1e6))
    assert_within_1_percent(problem.solve({"x": 3}, robust=mc.Robust(radius=1e-7)), 0.4e-6)


def test_a_certificate_confirms_a_tightened_bound():
    data = pd.DataFrame({"x": [0.0, 1, 2, 3], "y": [1.0, 0, 3, 2]})
    problem = box(LogisticRegression().fit(data, [0, 0, 1, 1]), "x", "y", bounds=(0, 1e6))
    result = problem.solve({"x": 1, "y": 1}, engine="milp")
    assert result.lower_bound >= 0.99 * result.cost
    assert "written: confirmed" in problem.certificate(result)


@pytest.mark.parametrize("start", [0, 5])
@pytest.mark.parametrize("engine", ["boxes", "milp", "smt"])
def test_a_nudge_past_a_cut_takes_few_searches(monkeypatch, engine, start):
    started, begin = [], engines.start
    monkeypatch.setattr(engines, "start", lambda *given: started.append(given) or begin(*given))
    problem = box(stump(start) if engine == "boxes" else f"x > {start}", "x")
    result = problem.solve({"x": start}, engine=engine, time_limit=None)
    assert result.status == "optimal"
    assert start < result.counterfactual["x"] < start + 1e-5
    assert len(started) <= 5
    assert result == problem.solve({"x": start}, engine=engine)


@pytest.mark.parametrize("weight", [1e6, 1e8, 1e10, 1e11])
@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_box_search_closes_the_gap_of_a_large_cost(weight, cost):
    problem = mc.Problem(stump(3.375), features={"x": Feature(bounds=(0, 8), weight=weight)}, cost=cost)
    result, reference = (problem.solve({"x": 1.1}, engine=engine) for engine in ("boxes", "smt"))
    assert (result.status, reference.status) == ("optimal", "optimal")
    assert result.lower_bound <= reference.cost


@pytest.mark.parametrize("fee", [1e7, 1e13, 1e18])
def test_box_search_closes_the_gap_of_a_large_fee(fee):
    problem = mc.Problem(stump(3.5), features={"x": Feature(kind="integer", bounds=(0, 8), fixed_cost=fee)})
    result = problem.solve({"x": 1}, engine="boxes")
    assert (result.status, result.actions) == ("optimal", {"x": Set(4)})


@pytest.mark.parametrize("engine", ["milp", "smt"])
@pytest.mark.parametrize("scale", [1, 0.001])
def test_a_range_may_be_wider_than_the_largest_float(engine, scale):
    features = {"x": mc.Feature(bounds=(-1e308, 1e308), scale=scale)}
    result = mc.Problem("x >= 2", features=features).solve({"x": 0}, engine=engine)
    assert result.status == "optimal"
    assert result.cost == pytest.approx(2 / scale, abs=1e-4)
