"""How the MILP engine looks for a failing slip, and when it needs Z3 or no solver at all."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from mace_causal import SCM, Feature, Robust, Set
from mace_causal.engines import smt
from mace_causal.engines.milp.highs_lp import Relaxation
from mace_causal.engines.milp.slips import WorstSlip
from tests.examples import box

DATA = pd.DataFrame({"a": [0.0, 1.0], "b": [0.0, 1.0]})


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *given: pytest.fail(f"{name} was called"))


def pit(depth):
    """Its score is |a - 6| + |b - 7| - depth, twice over a - 6 so that no range shows the least of it."""
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier((5,), max_iter=1).fit(DATA, [0, 1])
    model.coefs_ = [np.array([[1.0, -1, 0, 0, 1], [0, 0, 1, -1, 0]]), np.array([[2.0], [1], [1], [1], [-1]])]
    model.intercepts_ = [np.array([-6.0, 6, -7, 7, -6]), np.array([-depth])]
    return box(model, "a", "b")


def score(problem):
    """Of a plan whose overshoot covers the pit, which is far from its corners."""
    actions = {"a": Set(4), "b": Set(4)}
    return problem.score({"a": 0, "b": 0}, actions, robust=Robust(overshoot=1), engine="milp")


@pytest.mark.parametrize("depth", [1e-5, -1e-5])
def test_a_tiny_pit_in_a_network_is_found_or_ruled_out_without_z3(monkeypatch, depth):
    forbid(monkeypatch, smt, "slip_solver")
    found = score(pit(depth))
    assert (found.works, found.landing) == (
        (True, None) if depth < 0 else (False, pytest.approx({"a": 6, "b": 7}, abs=1e-5))
    )


def test_a_pit_too_shallow_for_floats_is_not_missed():
    assert not score(pit(1e-11)).works


def test_a_linear_program_that_fails_proves_nothing(monkeypatch):
    monkeypatch.setattr(Relaxation, "solve", lambda *given: (-np.inf, None))
    assert not score(pit(1e-5)).works


def test_a_linear_model_over_linear_equations_needs_no_solver_for_its_worst_case(monkeypatch):
    forbid(monkeypatch, smt, "slip_solver")
    forbid(monkeypatch, WorstSlip, "solve")
    model = LogisticRegression().fit(DATA, [0, 1])
    model.coef_, model.intercept_ = np.array([[-1.0, 1.0]]), np.array([-6.0])
    # The score is 2 a + the slip of b - 6: a counts against it directly, and for it by way of b.
    features = {"b": Feature(bounds=(0, 100), role="mutable")}
    problem = box(model, "a", features=features, scm=SCM({"b": "3 * a"}))
    robust = Robust(overshoot=1, drift={"a": 1, "b": 2})
    result = problem.solve({"a": 0, "b": 0}, robust=robust, engine="milp")
    assert (result.status, result.counterfactual["a"]) == ("optimal", pytest.approx(5, abs=1e-3))
    assert result.ranges["a"] == (pytest.approx(5, abs=1e-3), 10)
