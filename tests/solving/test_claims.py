"""A result claims no more than is true, and `solve` and `score` tell one story."""

import pandas as pd
import pytest

import mace_causal as mc
from mace_causal import Add, Feature, Robust, Set
from tests.examples import ROW, box, loan

ENGINES = pytest.mark.parametrize("engine", ["milp", "smt"])


def test_a_robust_result_names_what_slips():
    result = loan().solve(ROW, robust=Robust(0.01))
    assert mc.Result.from_dict(result.to_dict()).robust.slipping == ("salary", "balance")
    assert "1% of each range in salary, balance." in str(result)
    assert not result.warnings
    whole_salary = loan({"kind": "integer"}).solve(ROW, robust=Robust(0.01))
    assert "1% of each range in balance." in str(whole_salary)


@pytest.mark.parametrize("income", [400, 900])
def test_no_robustness_is_claimed_when_nothing_slips(income):
    problem = mc.Problem("income >= 500", data=pd.DataFrame({"income": [100, 2000]}))
    result = problem.solve({"income": income}, robust=Robust(0.05))
    assert result.robust.slipping == ()
    assert "Robust to" not in str(result)
    assert "To let 'income' slip, declare kind=\"real\"" in str(result)


@pytest.mark.parametrize(
    ("goal", "training", "verdict"),
    [
        ("skill >= 5", 11, "games"),  # from 9 to 5.5, which still meets the goal
        ("skill >= 5", 20, "improves"),
        ("skill >= 10", 20, "improves"),
        ("skill <= 12", 11, "improves"),
        ("skill <= 12", 20, "games"),
    ],
)
def test_only_a_plan_that_makes_the_outcome_better_improves_it(goal, training, verdict):
    problem = box(
        "training != 18",
        "training",
        bounds=(0, 20),
        scm=mc.SCM({"skill": "0.5 * training"}),
        outcome=mc.Outcome("skill", goal),
    )
    score = problem.score({"training": 18, "skill": 9}, {"training": Set(training)})
    assert (score.outcome.after, score.outcome.verdict) == (training / 2, verdict)


@ENGINES
@pytest.mark.parametrize(
    ("rule", "limit", "old", "tried", "is_a_plan"),
    [
        ("x >= 1", {"step": 1 / 3}, 0, 1.0, True),
        ("x >= 1", {"step": 0.1}, 0.3, 1.0, True),
        ("x >= 0.25 and x <= 0.35", {"step": 0.1}, 0, 0.1 * 3, True),
        ("x >= 1", {"step": 0.1}, 0.1 + 0.2, 1.0, False),
        ("x >= 1", {"max_change": 0.7}, 0.7 - 0.4, 1.0, False),
        ("x > 0.25", {"step": 0.1, "max_change": 0.7 - 0.4}, 0, 0.3, False),
        ("x > 0.7", {"max_change": 0.7}, 0, 0.7000000000000001, False),
        ("x > 0.5 and x < 0.55", {"step": 0.1}, 0, 0.5000000000000001, False),
        ("x > 0.1 and x < 0.5", {"min_change": 0.5}, 0, 0.49999999999999994, False),
    ],
)
def test_solve_and_score_agree_over_float_noise(engine, rule, limit, old, tried, is_a_plan):
    problem = mc.Problem(rule, features={"x": Feature(bounds=(0, 1), **limit)})
    score = problem.score({"x": old}, {"x": Set(tried)}, engine=engine)
    assert (score.works, score.allowed) == (True, is_a_plan)
    assert score.optimum.status == ("optimal" if is_a_plan else "infeasible")
    assert any("round it" in warning for warning in score.optimum.warnings) == (old not in (0, 0.3))


@ENGINES
def test_adding_nothing_is_no_action(engine):
    problem = box(
        "y >= 5", "y", features={"x": Feature(bounds=(0, 10), intervention="soft")}, rules=["acts(x)"]
    )
    score = problem.score({"x": 2, "y": 1}, {"x": Add(0), "y": Set(5)}, engine=engine)
    assert score.violations == ("x takes soft interventions, and adding 0 is none",)
    assert score.optimum.status == "optimal"
    assert score.optimum.actions["x"].amount != 0


def test_a_row_with_no_recourse_hears_of_a_gap_that_cannot_be_acted_on():
    features = {"x": mc.Feature(bounds=(0, 5)), "y": mc.Feature(bounds=(0, 5))}
    problem = mc.Problem("x >= 9", features=features)
    assert not problem.solve({"x": 1, "y": 1}).warnings
    result = problem.solve({"x": 1, "y": None})
    assert result.status == "infeasible"
    assert result.warnings == (
        "y is missing in this row, so it cannot be acted on. Filling it in may allow a plan.",
    )
