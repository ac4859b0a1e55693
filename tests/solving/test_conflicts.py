import itertools
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import mace_causal as mc
from mace_causal import SCM, Feature, Set
from mace_causal.results.conflict import Conflict
from mace_causal.runtime.deadline import CLOCK
from mace_causal.solving import what_if
from tests.examples import ROW, box, loan


@pytest.mark.parametrize("age_bounds", [None, (18, 100)])
def test_the_conflict_names_just_the_two_restrictions_and_the_loosening_is_to_70(age_bounds):
    features = {"age": Feature(role="immutable", bounds=age_bounds), "income": Feature(bounds=(0, 60))}
    problem, row = mc.Problem("age + income >= 100", features=features), {"age": 30, "income": 50}
    result = problem.solve(row)
    assert result.conflict == ("age is immutable", "income is at most 60")
    assert result.conflict.is_minimal
    assert "income is at most 60" in str(result)
    assert str(problem.loosening(row)) == "Raise the upper bound of income from 60 to 70."


def test_a_conflict_quotes_rules_and_leaves_out_what_is_harmless():
    rules = ["new.salary <= 1.1 * old.salary", "new.balance >= 0.5 * old.balance"]
    problem = loan({"direction": "increase", "step": 100}, {"role": "mutable"}, rules=rules)
    assert set(problem.solve(ROW).conflict) == {rules[0], "balance is mutable, but not actionable"}
    assert problem.loosening(ROW) is None


def test_a_conflict_names_the_declared_role_not_the_ancestors_that_it_froze():
    problem = box("a >= 5", "a", features={"b": Feature(role="immutable")}, scm=SCM({"b": "a"}))
    assert problem.solve({"a": 0, "b": 0}).conflict == ("b is immutable",)


def test_a_model_that_accepts_nobody_has_an_empty_conflict_and_a_plan_has_none():
    assert box("x > 1 and x < 0", "x").solve({"x": 0}).conflict == ()
    assert loan().solve(ROW).conflict is None


def test_the_loosening_picks_the_bound_that_moves_least_for_its_range():
    problem = box("a - b >= 12", features={"a": Feature(bounds=(0, 10)), "b": Feature(bounds=(0, 100))})
    found = problem.loosening({"a": 0, "b": 5})
    assert (found.feature, found.side, found.old, found.new) == ("b", "lower", 0, -2)
    with pytest.raises(mc.RecourseError, match="is optimal"):
        loan().loosening(ROW)


def test_a_loosening_allows_for_the_radius_growing_with_the_range():
    # The new upper bound u must leave room for its own slip: 0.99 u >= 70.
    found = box("x >= 70", "x", bounds=(0, 60)).loosening({"x": 50}, robust=mc.Robust(0.01))
    assert 0 <= found.new - 70 / 0.99 < 0.006


def test_a_networks_unbounded_input_gains_no_bounds_from_the_search_for_a_conflict():
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier((1,), max_iter=1).fit(pd.DataFrame({"z": [0.0, 1]}), [0, 1])
    model.coefs_, model.intercepts_ = [np.array([[1e-6]]), np.eye(1)], [np.zeros(1), np.array([-6.0])]
    features, scm = {"z": Feature(role="mutable")}, SCM({"z": "100000 * x"})
    problem, row = box(model, "x", bounds=(0, 5), features=features, scm=scm), {"x": 1, "z": 5e6}
    assert set(problem.solve(row).conflict) == {"x is at most 5", "z is mutable, but not actionable"}
    assert problem.loosening(row).new == pytest.approx(11, abs=1e-3)


def test_another_thread_solves_while_a_conflict_is_sought_and_its_time_is_not_counted(monkeypatch):
    result, others, lifting = box("x > 11", "x").solve({"x": 0}, time_limit=600), [], what_if.keeping

    def solve_for_an_hour():
        others.append(loan().solve(ROW).status)
        monkeypatch.setattr(CLOCK, "_uncounted", CLOCK._uncounted - 3600)

    def keeping(*arguments):
        thread = threading.Thread(target=solve_for_an_hour, daemon=True)
        thread.start()
        thread.join(60)
        assert not thread.is_alive()
        return lifting(*arguments)

    monkeypatch.setattr(what_if, "keeping", keeping)
    assert result.conflict == ("x is at most 10",)
    assert result.conflict.is_minimal
    assert set(others) == {"optimal"}


def test_a_conflict_that_is_not_minimal_says_so_in_its_repr():
    assert repr(Conflict(["a"])) == "('a',)"
    assert repr(Conflict(["a"], is_minimal=False)) == "Conflict(('a',), is_minimal=False)"


def test_alternatives_come_in_order_and_none_contains_an_earlier_one():
    problem = box("4 * a + 2 * b + c >= 13 and a <= 3", "a", "b", "c", kind="integer")
    row = dict.fromkeys("abc", 0)
    plans = problem.alternatives(row, k=9)
    assert plans[0] == problem.solve(row)
    remaining = [
        (sum(point) / 10, {name for name, value in zip("abc", point, strict=True) if value})
        for point in itertools.product(range(4), range(11), range(11))
        if 4 * point[0] + 2 * point[1] + point[2] >= 13
    ]
    for plan in plans:
        assert plan.cost == pytest.approx(min(cost for cost, _ in remaining))
        assert set(plan.actions) in [names for _, names in remaining]
        remaining = [(cost, names) for cost, names in remaining if not names >= set(plan.actions)]
    assert not remaining


def test_alternatives_stop_when_there_are_no_more():
    assert [plan.actions for plan in loan().alternatives(ROW, 5)] == [
        {"salary": Set(85_000)},
        {"balance": Set(30_000)},
    ]
    assert [plan.status for plan in box("x > 11", "x").alternatives({"x": 0})] == ["infeasible"]
