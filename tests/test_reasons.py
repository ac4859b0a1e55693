import itertools

import pytest

import mace_causal as mc
from mace_causal import SCM, Feature, Set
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
