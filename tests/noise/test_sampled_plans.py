"""Plans over drawn scenarios: whether they keep their word, and what their results say."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, norm, uniform
from sklearn.ensemble import RandomForestClassifier

import mace_causal as mc
from mace_causal.engines.scenarios.action_boxes import ActionSpace
from mace_causal.engines.scenarios.engine import ScenarioEngine
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.solving.noise.chances import lower_limit
from tests.noise.worlds import NAMES, classifier, noise_of, problem_of, truth

ROW = {"x1": -1, "x2": -1, "x3": -2}
X3_FOLLOWS = {"x3": mc.Feature(bounds=(-20, 20), role="mutable")}
GRAPH = {"x2": ["x1"], "y": ["x1", "x2"], "x3": ["x1", "x2", "y"]}


def test_the_lower_limit_is_that_of_clopper_and_pearson():
    assert binom.sf(179, 200, lower_limit(180, 200, 0.05)) == pytest.approx(0.05)
    assert lower_limit(0, 200, 0.05) == 0


@pytest.mark.parametrize("method", ["mint", "mar", "icr"])
def test_at_least_is_below_the_true_probability(method):
    problem = problem_of("noncausal", features=X3_FOLLOWS)
    for seed in range(3):
        confidence = mc.Confidence(0.9, "subpopulation", samples=50, seed=seed)
        result = problem.solve(ROW, method=method, confidence=confidence, engine="scenarios", epsilon=0.01)
        rows = truth("noncausal", noise_of(200_000, 5).assign(x1=ROW["x1"]), result.actions)
        accepted, good = classifier("noncausal").predict(rows[NAMES]) == 1, rows.y == 1
        share = {"mint": accepted, "mar": accepted & good, "icr": good}[method].mean()
        assert "x1" in result.actions
        assert 0.9 <= result.probability.at_least <= share + 0.002
        assert result.probability.estimate == pytest.approx(share, abs=0.02)
        assert f"{result.scenarios[0]} of the {result.scenarios[1]}" in str(result)


@pytest.mark.slow
def test_a_seed_decides_the_result_in_any_process_and_it_survives_saving():
    problem, options = problem_of("noncausal"), {"method": "mar", "epsilon": 0.01}
    result = problem.solve(ROW, confidence=mc.Confidence(0.8, samples=40), **options)
    assert (
        list(problem.solve_many([ROW] * 2, confidence=mc.Confidence(0.8, samples=40), n_jobs=2, **options))
        == [result] * 2
    )
    assert (
        problem.solve(ROW, confidence=mc.Confidence(0.8, samples=40, seed=1), **options).cost != result.cost
    )
    assert mc.Result.from_dict(result.to_dict()) == result
    assert result.ranges is None


@pytest.mark.slow
def test_too_few_scenarios_are_made_up_for():
    problem = problem_of("noncausal", features=X3_FOLLOWS)
    levels = (mc.Confidence(0.95, "subpopulation", samples=2, seed=seed) for seed in range(3))
    results = [problem.solve(ROW, confidence=confidence, epsilon=0.01) for confidence in levels]
    assert all(result.probability.at_least >= 0.95 for result in results)
    assert max(result.scenarios[1] for result in results) > 2


def coin(chance):
    """The only plan works with this probability."""
    scm = mc.SCM({"z": f"1 if x * {chance} > noise else 0"}, noise={"z": uniform()})
    features = {
        "x": mc.Feature(kind="integer", bounds=(0, 1)),
        "z": mc.Feature(bounds=(0, 1), role="mutable"),
    }
    return mc.Problem("z >= 1", features=features, scm=scm)


def test_a_plan_that_cannot_be_confirmed_is_neither_returned_nor_ruled_out():
    results = [
        coin(0.895).solve({"x": 0, "z": 0}, confidence=mc.Confidence(0.9, seed=seed)) for seed in range(8)
    ]
    assert {result.status for result in results} == {"unknown", "infeasible"}
    for result in results:
        assert ("could not be shown" if result.status == "unknown" else "Other draws could allow") in str(
            result
        )
    assert coin(0.97).solve({"x": 0, "z": 0}, confidence=0.9).actions == {"x": mc.Set(1)}


@pytest.mark.slow
def test_score_judges_anyones_plan_and_agrees_with_solve():
    problem, options = (
        problem_of("noncausal"),
        {"method": "mar", "confidence": mc.Confidence(0.9, samples=50), "epsilon": 0.01},
    )
    result = problem.solve(ROW, **options)
    own = problem.score(ROW, result.actions, **options)
    assert (own.works, own.allowed, own.gap, own.probability) == (True, True, 0, result.probability)
    weak, strong = (problem.score(ROW, {"x1": mc.Set(x)}, **options) for x in (0.5, 3))
    assert (weak.works, strong.works) == (False, True)
    assert weak.probability.at_least < weak.probability.estimate < 0.9
    gaming = problem.score(ROW, {"x3": mc.Set(15)}, method="icr", confidence=0.9)
    assert (gaming.violations, gaming.works, gaming.outcome.verdict) == (
        ("x3 is no cause of y",),
        False,
        "games",
    )


def test_a_fitted_outcome_is_taken_as_certain_only_with_a_warning():
    noise = noise_of(2000, 0)
    data = truth("noncausal", noise)
    problem = problem_of("noncausal", scm=mc.SCM.fit(data, GRAPH))
    # The fit calls this outcome good already, and so knows no way to make it so.
    stuck = {"x1": 0.1, "x2": 0.1, "x3": -3, "y": 0}
    for row, status in ((stuck, "infeasible"), (ROW | {"y": 0}, "optimal")):
        result = problem.solve(row, method="mar")
        assert result.status == status
        assert any("'y'" in warning and "give a confidence" in warning for warning in result.warnings)
        likely = problem.solve(row, method="mar", confidence=mc.Confidence(0.9, samples=50), epsilon=0.01)
        assert (likely.status, likely.warnings) == ("optimal", ())
    perfect = mc.SCM.fit(data.assign(y=(data.x1 > 0).astype(int)), GRAPH, {"y": "tree"})
    assert problem_of("noncausal", scm=perfect).solve(ROW | {"y": 0}, method="mar").warnings == ()


def test_alternatives_keep_the_confidence():
    plans = problem_of("causal").alternatives(ROW, 3, method="icr", confidence=0.9)
    assert [list(plan.actions) for plan in plans] == [["x1"], ["x2"], ["x3"]]
    assert [plan.cost for plan in plans] == pytest.approx((np.log(9) + 4) / np.array([4, 2, 1]), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "icr"}, "needs a confidence"),
        ({"engine": "scenarios"}, "needs a confidence"),
        ({"method": "mace", "confidence": 0.9}, "ignores causes"),
        ({"confidence": 0.9, "robust": mc.Robust(overshoot=1)}, "not both"),
        ({"confidence": 0.9, "engine": "smt"}, "no closed form"),
        ({"confidence": "high"}, "must be a probability"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, words):
    with pytest.raises(mc.RecourseError, match=words):
        problem_of("noncausal").solve(ROW, **options)


def test_a_sampled_bound_has_no_certificate_and_no_plan_under_noise_has_ranges():
    problem = problem_of("noncausal")
    result = problem.solve(ROW, confidence=mc.Confidence(0.8, samples=20), epsilon=0.01)
    with pytest.raises(mc.RecourseError, match="no certificate"):
        problem.certificate(result)
    with pytest.raises(mc.RecourseError, match="only for plans that are certain"):
        problem.ranges(ROW, result.actions, confidence=0.8)


def test_with_no_time_nothing_is_claimed():
    result = problem_of("noncausal").solve(ROW, confidence=0.9, time_limit=0)
    assert (result.status, result.lower_bound, result.probability) == ("unknown", 0, None)


@pytest.mark.slow
def test_a_search_that_ends_below_the_optimum_still_has_a_plan_of_like_cost(monkeypatch):
    world = mc.datasets.world("loan", n=250)
    rows, label = world.data.iloc[:, :-1], world.data.iloc[:, -1]
    model = RandomForestClassifier(20, random_state=0).fit(rows, label)
    row = rows.iloc[model.predict_proba(rows)[:, 1].argmin()]
    options = {"confidence": mc.Confidence(0.8, "subpopulation", samples=50), "epsilon": 0.001}
    optimum = world.problem(model).solve(row, **options).cost

    # Each probe stops short of the optimum, and time runs out after 12 rounds, on any machine.
    probe, split, rounds = ScenarioEngine.probe, ActionSpace.split, itertools.count()

    def split_until_out_of_time(space, boxes):
        if next(rounds) >= 12:
            raise OutOfTime
        return split(space, boxes)

    def short_probe(engine, _):
        engine.deadline.check()
        answer = probe(engine, Fraction(optimum) * Fraction(9, 10))
        engine.deadline = Deadline.after(0)
        return answer

    monkeypatch.setattr("mace_causal.engines.scenarios.engine._PLAIN_ROUNDS", 0)
    monkeypatch.setattr(ActionSpace, "split", split_until_out_of_time)
    monkeypatch.setattr(ScenarioEngine, "probe", short_probe)
    monkeypatch.setattr("mace_causal.solving.search.random_search", lambda query, best, deadline: best)
    result = world.problem(model).solve(row, **options)
    assert result.status == "feasible"
    assert result.lower_bound <= optimum < result.cost < 2 * optimum
    assert result.probability.at_least >= 0.8


def test_a_law_on_a_categorical_variable_that_takes_no_noise_is_refused():
    with pytest.raises(mc.RecourseError, match="Compare the noise"):
        problem_of("causal", scm=mc.SCM({"y": "1 if x1 > 0 else 0"}, noise={"y": norm()}))
