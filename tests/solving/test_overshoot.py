"""Overshoot, drift and ranges on problems that can be worked out by hand."""

import math

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import SCM, Add, Feature, Robust, Set
from tests.examples import box

CRACKED = "10 <= x <= 12 or x >= 30"


def cracked(engine):
    """For box search, the same rule as a tree over whole numbers."""
    if engine != "boxes":
        return box(CRACKED, "x", bounds=(0, 100))
    data = pd.DataFrame({"x": range(101)})
    return box(DecisionTreeClassifier().fit(data, data.eval(CRACKED)), "x", bounds=(0, 100), kind="integer")


@pytest.mark.parametrize("engine", ["boxes", "milp", "smt"])
@pytest.mark.parametrize(
    ("robust", "value", "ends"),
    [
        (None, 10, (10, 12)),
        (Robust(overshoot=0.1), 10, (10, 12)),
        (Robust(overshoot=1), 30, (30, 100)),
        (Robust(overshoot=math.inf), 30, (30, 100)),
        (Robust(drift={"x": 2}), 32, (32, 100)),
    ],
)
def test_a_plan_leaves_a_crack_that_is_too_narrow_for_it(engine, robust, value, ends):
    result = cracked(engine).solve({"x": 0}, robust=robust, engine=engine)
    assert (result.status, result.actions, result.ranges) == ("optimal", {"x": Set(value)}, {"x": ends})


@pytest.mark.parametrize("engine", ["milp", "smt"])
def test_a_range_ends_at_the_first_of_several_thin_holes(engine):
    holes = " and ".join(f"not {at} < x < {at}.001" for at in (20, 35, 50, 65, 80))
    problem = box(f"x >= 10 and {holes}", "x", bounds=(0, 100))
    assert problem.ranges({"x": 0}, {"x": Set(10)}, engine=engine) == {"x": (10, 20)}


@pytest.mark.parametrize("overshoot", [1, math.inf])
def test_a_conflict_is_not_hidden_by_the_room_that_lifting_gives_an_overshoot(overshoot):
    features = {"x": Feature(bounds=(0, 12), direction="decrease")}
    problem = mc.Problem("10 <= x <= 12", features=features)
    (restriction,) = problem.solve({"x": 0}, robust=Robust(overshoot=overshoot)).conflict
    assert "decrease" in restriction


@pytest.mark.parametrize("overshoot", [1, math.inf])
@pytest.mark.parametrize("intervention", ["hard", "soft"])
def test_a_bound_is_loosened_to_where_it_stops_the_overshoot_in_time(overshoot, intervention):
    problem = mc.Problem("10 <= x <= 12", features={"x": Feature(bounds=(0, 5), intervention=intervention)})
    robust = Robust(overshoot=overshoot)
    assert problem.solve({"x": 0}, robust=robust).conflict == ("x is at most 5",)
    assert str(problem.loosening({"x": 0}, robust=robust)) == "Raise the upper bound of x from 5 to 10."


def test_a_bound_moves_on_if_the_overshoot_that_follows_it_is_turned_down():
    # With a bound of 3, adding 3 turns out as 4 where p is -1. Only 8 is clear of the drift.
    features = {
        "p": Feature(bounds=(-1, 1), kind="integer", role="mutable"),
        "x": Feature(bounds=(0, 1), kind="integer", intervention="soft"),
    }
    rule = "x - p == 3 or x >= 7"
    problem, row = mc.Problem(rule, features=features, scm=SCM({"x": "p"})), {"p": 0, "x": 0}
    assert problem.loosening(row, robust=Robust(drift={"p": 1})).new == 3
    assert problem.loosening(row, robust=Robust(overshoot=1, drift={"p": 1})).new == 8


@pytest.mark.parametrize("engine", ["milp", "smt"])
def test_an_endless_overshoot_of_a_feature_without_bounds_is_judged(engine):
    features = {"x": Feature(bounds=(0, 10)), "y": Feature(role="mutable")}
    options = {"robust": Robust(overshoot=math.inf), "engine": engine}
    problem, row = mc.Problem("5 <= x + y <= 1e6", features=features), {"x": 0.0, "y": 0.0}
    assert problem.score(row, {"y": Add(6)}, **options).landing["y"] > 1e6
    assert mc.Problem("x + y >= 5", features=features).score(row, {"y": Add(6)}, **options).works


@pytest.mark.parametrize("engine", ["boxes", "milp", "smt"])
@pytest.mark.parametrize("action", [Add(11), Set(11)])
@pytest.mark.parametrize("limits", [{"bounds": (0, 100), "max_change": 0.5}, {"bounds": (0, 0)}])
def test_an_action_is_judged_even_if_the_limits_leave_no_change_at_all(engine, action, limits):
    data = pd.DataFrame({"x": range(-5, 40)})
    model = DecisionTreeClassifier().fit(data, data.eval(CRACKED))
    problem = mc.Problem(model, features={"x": Feature(kind="integer", **limits)})
    narrow, wide = (
        problem.score({"x": 0}, {"x": action}, robust=Robust(overshoot=1, drift={"x": drift}), engine=engine)
        for drift in (1, 2)
    )
    assert (narrow.allowed, narrow.works, wide.works) == (False, True, False)
    assert wide.landing["x"] in (9, 13)


@pytest.mark.parametrize("engine", ["boxes", "milp", "smt"])
@pytest.mark.parametrize("equation", ["log(x)", "1 / x", "sqrt(x - 1)"])
def test_a_landing_at_which_an_equation_has_no_value_breaks_a_plan(engine, equation):
    data = pd.DataFrame({"x": range(10), "y": 0.0})
    features = {"x": Feature(bounds=(0, 9), kind="integer"), "y": Feature(bounds=(-9, 9), role="mutable")}
    model = DecisionTreeClassifier().fit(data, data.x <= 2)
    problem = mc.Problem(model, features=features, scm=SCM({"y": equation}))
    score = problem.score({"x": 5, "y": 0}, {"x": Set(1)}, robust=Robust(drift={"x": 1}), engine=engine)
    assert not score.works
    assert score.optimum.cost is None
