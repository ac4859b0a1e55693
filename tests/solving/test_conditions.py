"""Acceptance as a list of conditions, each compiled once and with its own judge."""

import pickle

import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import mace_causal as mc
from mace_causal.solving import challengers
from tests.examples import box

POINTS = pd.DataFrame({"x": range(11)})


def tree_from(least, model=None):
    return (model or DecisionTreeClassifier()).fit(POINTS, POINTS.x >= least)


@pytest.mark.parametrize("engine", ["auto", "milp", "smt"])
def test_every_condition_must_be_met(engine):
    both = box(tree_from(4), "x", "y", kind="integer", policy=["x + y >= 9"])
    rows = [{"x": 0, "y": 9}, {"x": 4, "y": 5}, {"x": 4, "y": 2}, {"x": 1, "y": 1}]
    results = both.solve_many(rows, engine=engine)
    assert [result.status for result in results] == ["optimal", "already_accepted", "optimal", "optimal"]
    assert [result.cost for result in results] == pytest.approx([0.4, 0, 0.3, 0.7])
    assert all(r.counterfactual["x"] >= 4 and sum(r.counterfactual.values()) >= 9 for r in results)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, LogisticRegression])
def test_a_judge_that_contradicts_the_reading_is_an_error(kind):
    model = tree_from(4, kind())
    model.note = lambda: None  # No copy can be kept of it.
    problem = box(model, "x", kind="integer")
    tree_from(8, model)
    with pytest.raises(mc.RecourseError, match="make a new Problem"):
        problem.solve({"x": 0})
    assert [result.status for result in problem.solve_many([{"x": 0}, {"x": 9}])] == [
        "error",
        "already_accepted",
    ]


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        LogisticRegression(C=100),
        MLPClassifier((4,), solver="lbfgs", warm_start=True, random_state=0),
        XGBClassifier(n_estimators=3, min_child_weight=0),
        LGBMClassifier(n_estimators=20, min_child_samples=1, min_data_in_bin=1, verbose=-1),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_a_refit_in_place_leaves_the_problem_as_it_was(model):
    problem = box(tree_from(5, model), "x", kind="integer")
    rows = POINTS.to_dict("records")
    before = [result.counterfactual["x"] for result in problem.solve_many(rows)]
    assert before == [max(x, 5) for x in range(11)]
    for least in (2, 8):
        tree_from(least, model)
        assert [result.counterfactual["x"] for result in problem.solve_many(rows)] == before


def test_challengers_are_read_once_unless_they_change(monkeypatch):
    readings, read = [], challengers.read_other_model
    monkeypatch.setattr(challengers, "read_other_model", lambda *given: readings.append(1) or read(*given))
    problem, other = box("x >= 2", "x", kind="integer"), tree_from(4)

    def plan():
        return problem.solve({"x": 0}, robust=mc.Robust(models=[other])).actions["x"].value

    assert (plan(), plan(), len(readings)) == (4, 4, 1)
    tree_from(3, other)
    assert (plan(), plan(), len(readings)) == (3, 3, 2)


def test_a_challenger_that_cannot_be_pickled_is_read_anew_and_not_kept():
    problem, other = box("x >= 2", "x", kind="integer"), tree_from(4)
    other.note = lambda: None
    for least in (4, 3):
        robust = mc.Robust(models=[tree_from(least, other)])
        assert problem.solve({"x": 0}, robust=robust).actions == {"x": mc.Set(least)}
    assert pickle.loads(pickle.dumps(problem)).solve({"x": 0}).actions == {"x": mc.Set(2)}
