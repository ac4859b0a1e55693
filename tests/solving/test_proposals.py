"""The short way of an easy row, and the way back from it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.semantics import replay
from mace_causal.solving import proposals
from mace_causal.spec.actions import Plan


def test_an_easy_row_is_replayed_once(monkeypatch):
    data = pd.DataFrame({"pay": np.arange(100) * 101.37, "savings": np.arange(100) % 10 * 7.1})
    model = DecisionTreeClassifier(random_state=0).fit(data, data.pay > 5000)
    problem, landings, land = (
        mc.Problem(model, data=data, scm=mc.SCM({"savings": "pay / 1000"})),
        [],
        replay._landing,
    )
    monkeypatch.setattr(replay, "_landing", lambda *given: landings.append(given[2]) or land(*given))
    result = problem.solve({"pay": 1000.0, "savings": 7.1})
    assert result.actions == {"pay": mc.Set(5018)}  # The cut is at 5,017.815.
    assert [plan.actions for plan in landings] == [result.actions]


def test_an_action_that_costs_nothing_gets_a_short_number():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": [0.0, 5.0]}), [0, 1])
    problem = mc.Problem(model, features={"x": mc.Feature(bounds=(0, 10), weight=0)})
    assert problem.solve({"x": 0}).actions == {"x": mc.Set(2.5001)}


def test_a_short_number_past_a_narrow_window_gives_way_to_one_within_it():
    # Only values between 5,017.25 and 5,017.75 are accepted, and epsilon would allow 5,018.
    model = DecisionTreeClassifier().fit(pd.DataFrame({"pay": [5017, 5017.5, 5018]}), [0, 1, 0])
    problem = mc.Problem(model, features={"pay": mc.Feature(kind="real", bounds=(0, 10_000))})
    assert problem.solve({"pay": 1000}).actions == {"pay": mc.Set(5017.3)}


def cut_at_49_5(model):
    data = pd.DataFrame({"pay": np.arange(100.0)})
    return mc.Problem(model.fit(data, data.pay > 49.5), data=data)


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(), LogisticRegression(tol=1e-10)], ids=["tree", "line"]
)
@pytest.mark.parametrize("spoiled", [49, 90], ids=["rejected", "too dear"])
def test_a_badly_tidied_plan_is_not_returned(monkeypatch, model, spoiled):
    monkeypatch.setattr(proposals, "tidied_in_floats", lambda *_, **__: Plan({"pay": mc.Set(spoiled)}))
    result = cut_at_49_5(model).solve({"pay": 10.0})
    assert result.status == "optimal"
    assert result.lower_bound <= 39.501 / 99
    assert result.actions["pay"].value == pytest.approx(49.505, abs=0.006)


def test_box_search_goes_on_when_its_candidate_fails(monkeypatch):
    plans, plan_at = iter([Plan({"pay": mc.Set(20)})] * 2), Layout.plan
    monkeypatch.setattr(Layout, "plan", lambda *given: next(plans, None) or plan_at(*given))
    result = cut_at_49_5(DecisionTreeClassifier()).solve({"pay": 10.0})
    assert next(plans, None) is None
    assert result.status == "optimal"
    assert result.actions["pay"].value == pytest.approx(49.505, abs=0.006)
