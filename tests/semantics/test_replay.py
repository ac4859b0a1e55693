"""The replay is a second account of what a plan means, so it catches a fault in the engines' own."""

from dataclasses import replace
from fractions import Fraction

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from mace_causal.semantics import at_rest, counterfactual, query, replay
from mace_causal.spec.expressions.tree import number, weighted_sum
from mace_causal.spec.person import Person
from tests.examples import ROW, box, loan

each_engine = pytest.mark.parametrize("engine", FASTEST_FIRST)


def savings_problem(**salary):
    """Accepted from a balance of 28,000. Each 1,000 of salary adds 300 to it, so it takes 85,000."""
    model = DecisionTreeClassifier().fit(pd.DataFrame({"balance": [27_900, 28_000]}), [0, 1])
    return loan({"step": 1000, **salary}, {"step": 1000, "weight": 10}, model=model)


@pytest.fixture
def refused(monkeypatch):
    """The salaries of the plans that the replay has turned down."""
    salaries, landing = set(), replay._landing

    def watch(request, scenario, plan, safely):
        new = landing(request, scenario, plan, safely)
        if new is None and list(plan.actions) == ["salary"]:
            salaries.add(plan.actions["salary"].value)
        return new

    monkeypatch.setattr(replay, "_landing", watch)
    return salaries


@pytest.fixture
def generous_abduction(monkeypatch):
    """The engines believe that 1,000 more of every child comes for free."""
    abduct = query.abduct

    def faulty(*arguments):
        mechanism = abduct(*arguments)
        return replace(mechanism, before=mechanism.before - 1000)

    monkeypatch.setattr(query, "abduct", faulty)


@each_engine
def test_without_a_fault_no_engine_proposes_the_wrong_plans(engine, refused):
    assert savings_problem().solve(ROW, engine=engine).actions == {"salary": mc.Set(85_000)}
    assert savings_problem(max_change=5000).solve(ROW, engine=engine).actions.keys() == {"balance"}
    assert not refused & {82_000, 85_000}


@each_engine
def test_a_fault_in_the_engines_abduction_is_refused(engine, refused, generous_abduction):
    result = savings_problem().solve(ROW, engine=engine)
    assert 82_000 in refused
    assert result.actions == {"salary": mc.Set(85_000)}
    assert result.counterfactual == {"salary": 85_000, "balance": 28_000}


@pytest.mark.parametrize("engine", ["milp", "smt"])
def test_the_papers_example_does_not_become_83_000(engine, refused, generous_abduction):
    result = loan({"step": 1000}, {"role": "mutable"}).solve(ROW, engine=engine)
    assert 83_000 in refused
    assert result.actions == {"salary": mc.Set(85_000)}


@each_engine
@pytest.mark.parametrize(
    ("limit", "forgotten"),
    [({"max_change": 5000}, {"max_change": None}), ({"direction": "decrease"}, {"direction": "any"})],
    ids=["max_change", "direction"],
)
def test_a_fault_in_the_engines_action_limits_is_refused(engine, limit, forgotten, refused, monkeypatch):
    lever_of, limits_of = query.lever_of, query.limits_of
    for module in (query, at_rest):
        monkeypatch.setattr(
            module, "limits_of", lambda variable, old: limits_of(replace(variable, **forgotten), old)
        )
        monkeypatch.setattr(
            module,
            "lever_of",
            lambda variable, *rest, **more: lever_of(replace(variable, **forgotten), *rest, **more),
        )
    result = savings_problem(step=5000, bounds=(70_000, 90_000), weight=0.1, **limit).solve(
        ROW, engine=engine
    )
    assert 85_000 in refused
    assert result.actions == {"balance": mc.Set(28_000)}


def test_noise_that_was_solved_for_is_checked_against_the_row(monkeypatch):
    problem = box("y >= 8", "x", "y", scm=mc.SCM({"y": "x * exp(noise)"}))
    row, doubled = {"x": 2, "y": 3}, {"x": mc.Set(4)}
    assert problem.simulate(row, doubled)["y"] == 6
    solved = counterfactual.with_noise_solved
    monkeypatch.setattr(
        counterfactual,
        "with_noise_solved",
        lambda *given: weighted_sum([(2, solved(*given)), (1, number(0))]),
    )
    with pytest.raises(AssertionError, match="noise of 'y'"):
        problem.simulate(row, doubled)


def test_a_hidden_value_that_was_worked_out_is_checked_against_the_row(monkeypatch):
    scm = mc.SCM({"grade": "2 * skill", "pay": "skill * hours"}, hidden=["skill"], noiseless=["grade"])
    problem = box("pay >= 8", "hours", "pay", "grade", scm=scm)
    row, longer = {"hours": 1, "pay": 3, "grade": 6}, {"hours": mc.Set(2)}
    assert problem.simulate(row, longer)["pay"] == 6
    monkeypatch.setattr(Person, "_from_children", lambda *_: Fraction(4))
    with pytest.raises(AssertionError, match="worked out for 'skill'"):
        problem.simulate(row, longer)


def test_a_hidden_whole_number_is_checked_before_it_is_rounded():
    scm = mc.SCM({"c": "10 * h - (15 if h > 5.2 else 0)"}, hidden=["h"], noiseless=["c"])
    features = {"h": mc.Feature(kind="integer"), "c": mc.Feature(role="mutable")}
    problem = box("a + c >= 54", "a", features=features, scm=scm)
    assert problem.solve({"a": 1, "c": 51}).actions == {"a": mc.Set(3)}
