from itertools import product

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.results.findings import OutcomeEffect
from mace_causal.studies.demos import insurance


def whole(top, **more):
    return mc.Feature(kind="integer", bounds=(0, top), **more)


def cause_and_proxy(rule, goal="y >= 4", scm=None, **features):
    """`cause` moves the outcome and costs three times as much as `proxy`, which does not."""
    return mc.Problem(
        rule,
        features={"cause": whole(10, weight=3), "proxy": whole(10)} | features,
        scm=scm or mc.SCM({"y": "cause"}),
        outcome=mc.Outcome("y", goal),
    )


ROW = {"cause": 0, "proxy": 0, "y": 1}


def test_mint_buys_the_minivan_while_mar_and_ear_change_who_drives(capsys):
    insurance.run()
    mint, mar, ear = capsys.readouterr().out.split("\n\n")[-3:]
    assert mint.startswith("mint")
    assert "change car from sports car to minivan" in mint
    assert "games the model" in mint
    assert "change driver" not in mint
    for told in (mar, ear):
        assert "change driver from someone else to owner" in told
        assert "improves risk, which meets its goal (0.6 to 0.4)" in told
        assert "minivan" not in told


def test_mar_may_act_on_a_non_cause_beside_a_cause_and_ear_may_not():
    problem = cause_and_proxy("cause + proxy >= 8")
    mint, mar, ear = (problem.solve(ROW, method=method) for method in ("mint", "mar", "ear"))
    assert (mint.actions, mint.cost) == ({"proxy": mc.Set(8)}, 0.8)
    assert (mar.actions, mar.cost) == ({"cause": mc.Set(3), "proxy": mc.Set(5)}, 1.4)
    assert (ear.actions, ear.cost) == ({"cause": mc.Set(8)}, 2.4)
    assert mint.outcome == OutcomeEffect("y", "games", 1, 1, ("proxy",))
    assert mar.outcome == OutcomeEffect("y", "improves", 1, 4, ("proxy",))
    assert ear.outcome == OutcomeEffect("y", "improves", 1, 9, ())


def test_ear_can_fall_short_of_the_goal_and_says_so():
    problem = cause_and_proxy("cause + proxy >= 2")
    assert problem.solve(ROW, method="ear").outcome == OutcomeEffect("y", "games", 1, 3, ())
    assert problem.solve(ROW, method="mar").actions == {"cause": mc.Set(3)}


def test_under_mar_being_accepted_is_not_enough():
    problem, row = cause_and_proxy("cause + proxy >= 2"), ROW | {"proxy": 5}
    assert problem.solve(row, method="ear").status == "already_accepted"
    assert problem.solve(row, method="mar").actions == {"cause": mc.Set(3)}
    assert problem.solve(row | {"y": 4}, method="mar").status == "already_accepted"


def test_without_a_cause_to_act_on_only_gaming_is_left():
    problem = cause_and_proxy("cause + proxy >= 8", cause=whole(10, role="immutable"))
    statuses = [problem.solve(ROW, method=method).status for method in ("mint", "mar", "ear")]
    assert statuses == ["optimal", "infeasible", "infeasible"]


@pytest.mark.parametrize(
    ("row", "scm"),
    [
        ({"y": 1}, mc.SCM({"y": "cause"})),
        ({}, mc.SCM({"y": "cause + 1"}, noiseless=["y"])),
        ({"proxy": 2}, mc.SCM({"y": "cause", "proxy": "2 * y"}, noiseless=["proxy"])),
    ],
    ids=["the row", "its equation", "its child"],
)
def test_the_outcomes_present_value_comes_from(row, scm):
    problem = cause_and_proxy("cause >= 1", scm=scm, proxy=mc.Feature(bounds=(0, 20), role="mutable"))
    result = problem.solve({"cause": 0, "proxy": 0} | row, method="mar")
    assert result.actions == {"cause": mc.Set(3)}
    assert (result.outcome.before, result.outcome.after) == (1, 4)


def test_mar_points_to_ear_when_nothing_gives_the_outcomes_value():
    problem, row = cause_and_proxy("cause + proxy >= 8"), {"cause": 0, "proxy": 0}
    with pytest.raises(mc.RecourseError, match=r"present value of the outcome 'y'.*'ear'"):
        problem.solve(row, method="mar")
    assert problem.solve(row, method="ear").outcome == OutcomeEffect("y", "undetermined", None, None, ())
    assert problem.solve(row).outcome.verdict == "games"


def test_ear_needs_only_the_arrow_and_mar_needs_the_equation():
    problem = cause_and_proxy("cause + proxy >= 8", scm=mc.SCM({}, edges=[("cause", "y")]))
    result = problem.solve(ROW, method="ear")
    assert result.actions == {"cause": mc.Set(8)}
    assert result.outcome == OutcomeEffect("y", "undetermined", 1, None, ())
    with pytest.raises(mc.RecourseError, match="equation of 'y' is missing"):
        problem.solve(ROW, method="mar")


@pytest.mark.parametrize(
    ("scm", "missing"),
    [
        (mc.SCM({"proxy": "y"}, edges=[("cause", "y")]), "y"),
        (mc.SCM({"y": "cause"}, edges=[("y", "proxy")]), "proxy"),
    ],
)
def test_ear_names_the_missing_equation_when_the_model_reads_an_effect(scm, missing):
    with pytest.raises(mc.RecourseError, match=f"equation of '{missing}' is missing"):
        cause_and_proxy("proxy >= 8", scm=scm).solve(ROW, method="ear")


def test_a_change_flows_through_an_outcome_of_unknown_value_to_its_children():
    problem = cause_and_proxy("proxy >= 8", scm=mc.SCM({"y": "2 * cause", "proxy": "2 * y"}))
    result = problem.solve({"cause": 0, "proxy": 0}, method="ear")
    assert result.actions == {"cause": mc.Set(2)}
    assert result.counterfactual["proxy"] == 8


def test_holding_a_cause_does_not_hide_gaming():
    plan = {"cause": mc.Set(0), "proxy": mc.Set(8)}
    score = cause_and_proxy("cause + proxy >= 8").score({"cause": 0, "proxy": 0}, plan)
    assert score.outcome.verdict == "games"


def test_a_nearest_counterfactual_is_judged_under_the_scm():
    result = cause_and_proxy("cause >= 5").solve(ROW, method="mace")
    assert result.outcome == OutcomeEffect("y", "improves", 1, 6, ())


def test_a_joint_action_with_an_effect_on_a_non_cause_is_closed_to_ear():
    problem = mc.Problem(
        "cause + proxy >= 8",
        features={"cause": whole(10), "proxy": whole(10)},
        joint_actions=[mc.JointAction("both", {"cause": mc.Add(4), "proxy": mc.Add(4)}, 0.1)],
        scm=mc.SCM({"y": "cause"}),
        outcome=mc.Outcome("y", "y >= 4"),
    )
    assert problem.solve(ROW, method="mar").outcome == OutcomeEffect("y", "improves", 1, 5, ("proxy",))
    assert problem.solve(ROW, method="ear").joint_actions == ()


def test_ear_warns_of_a_confounded_cause():
    scm = mc.SCM({"y": "cause + h"}, edges=[("h", "cause")], hidden=["h"])
    (warning,) = cause_and_proxy("cause + proxy >= 8", scm=scm).solve(ROW, method="ear").warnings
    assert "action -> cause <- h -> y" in warning


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: cause_and_proxy("y >= 1"), "model reads 'y'"),
        (lambda: cause_and_proxy("cause >= 1", y=whole(9, role="actionable")), "nobody can act on it"),
        (lambda: cause_and_proxy("cause >= 1", scm=mc.SCM({"proxy": "cause"})), "Unknown outcome 'y'"),
        (lambda: cause_and_proxy("cause >= 1", goal=None).solve(ROW, method="mar"), "needs a goal"),
        (
            lambda: mc.Problem("x >= 1", features={"x": whole(1)}).solve({"x": 0}, method="ear"),
            "true outcome",
        ),
    ],
)
def test_an_outcome_that_cannot_be_used_is_refused(attempt, message):
    with pytest.raises(mc.RecourseError, match=message):
        attempt()


def enumerated(outcome_of, people):
    """a -> b, (a, b) -> y -> effect. The last of each person's three noises shifts only the effect."""

    def person(noise, a=None, b=None, effect=None):
        a = noise[0] if a is None else a
        b = a + noise[1] if b is None else b
        y = int(outcome_of(a, b))
        return {"a": a, "b": b, "effect": 2 * y + noise[2] if effect is None else effect, "y": y}

    return person, pd.DataFrame(map(person, people))


@pytest.mark.parametrize(
    ("equation", "outcome_of"),
    [
        ("a + b >= 4", lambda a, b: a + b >= 4),
        ("b >= 3", lambda a, b: b >= 3),
        ("a == 1 or b == 4", lambda a, b: a == 1 or b == 4),
    ],
)
@pytest.mark.parametrize("inputs", [["a", "b"], ["b", "effect"]], ids=["causes", "an effect"])
def test_proposition_2_a_perfect_stable_predictor_makes_ear_improve_within_the_support(
    equation, outcome_of, inputs
):
    noises = list(product(range(3), range(3), range(2)))
    person, population = enumerated(outcome_of, noises)
    # A model that reads an effect is stable only beside all of the outcome's parents.
    inputs = sorted({*inputs, *(name for name in "ab" if f"{name} " in equation)})
    model = DecisionTreeClassifier(random_state=0).fit(population[inputs], population["y"])
    assert (model.predict(population[inputs]) == population["y"]).all()
    problem = mc.Problem(
        model,
        data=population,
        features={"effect": mc.Feature(weight=0.1)},
        scm=mc.SCM({"b": "a", "y": f"1 if {equation} else 0", "effect": "2 * y"}, noiseless=["y"]),
        outcome=mc.Outcome("y", "y == 1"),
    )
    found = problem.stability()
    assert all(found.stable[cause] for cause in found.causes)

    support, inside = set(population[inputs].itertuples(index=False, name=None)), 0
    for noise, result in zip(
        noises, problem.solve_many(population.drop(columns="y"), method="ear"), strict=True
    ):
        if result.actions:
            truth = person(noise, **{name: action.value for name, action in result.actions.items()})
            assert truth == result.counterfactual
            if tuple(truth[name] for name in inputs) in support:
                inside += 1
                assert truth["y"] == 1
                assert result.outcome.verdict == "improves"
    assert inside >= 4


def test_proposition_2_fails_outside_the_support_and_the_result_warns():
    population = pd.DataFrame({"a": [0, 1] * 5, "b": [0, 1] * 5})
    problem = mc.Problem(
        "a + b >= 1",
        data=population,
        scm=mc.SCM({"y": "min(a, b)"}, noiseless=["y"]),
        outcome=mc.Outcome("y", "y == 1"),
    )
    assert all(problem.stability().stable.values())
    result = problem.solve({"a": 0, "b": 0}, method="ear")
    assert result.outcome.verdict == "games"
    assert "outside the support" in result.warnings[0]


@pytest.mark.parametrize("rule", ["new.y >= 7", "old.y <= 1"])
@pytest.mark.parametrize("as_when", [False, True])
def test_a_rule_cannot_read_an_outcome_that_the_row_lacks(rule, as_when):
    problem = mc.Problem(
        "x >= 6",
        features={"x": mc.Feature(bounds=(0, 10), when=rule if as_when else None)},
        scm=mc.SCM({"y": "x"}),
        outcome=mc.Outcome("y"),
        rules=[] if as_when else [rule],
    )
    with pytest.raises(mc.RecourseError, match="needs the value of the outcome 'y'"):
        problem.solve({"x": 0})
    with pytest.raises(mc.RecourseError, match="needs the value of the outcome 'y'"):
        problem.score({"x": 0}, {"x": mc.Set(6)})
    assert problem.solve({"x": 0, "y": 1}).actions == {"x": mc.Set(6)}
