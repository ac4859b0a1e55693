"""What a letter says for each kind of result, and what it must never say."""

import pickle
import re
from dataclasses import replace

import pytest

import mace_causal as mc
from mace_causal.results.conflict import Conflict, Reason

SOLVER_WORDS = re.compile(
    r"optim|feasib|engine|bound|proof|prove[dn]|cost|solver|epsilon|robust|model|mutable|unknown", re.I
)
FEATURES = {
    "income": mc.Feature(bounds=(0, 60_000), label="Annual income", unit="$"),
    "dti": mc.Feature(bounds=(0, 60), label="Debt ratio", unit="%"),
    "late": mc.Feature(kind="integer", bounds=(0, 80), codes=[-7], label="Time since late", unit="months"),
    "home": mc.Feature(categories=["own", "rent", "other"], label="Housing"),
    "grade": mc.Feature(kind="ordinal", categories=["C", "B", "A", "AA"], label="Grade"),
    "insured": mc.Feature(categories=[False, True], label="Insurance"),
}
ROW = {"income": 40_000, "dti": 41.5, "late": 1, "home": "rent", "grade": "C", "insured": False}


def said(result, **options):
    letter = " ".join(result.letter(**options).split())
    assert not SOLVER_WORDS.search(letter), letter
    return letter


def lender(rule="income >= 50000", features=None, **more):
    return mc.Problem(rule, features={**FEATURES, **(features or {})}, **more)


def test_a_whole_letter():
    problem = mc.Problem(
        "income >= 50237",
        features={
            "income": mc.Feature(bounds=(0, 90_000), label="Annual income", unit="$"),
            "dti": mc.Feature(role="mutable", label="Debt ratio", unit="%"),
        },
        scm=mc.SCM({"dti": "1600000 / income"}),
        policy=["dti <= 35"],
    )
    assert problem.solve({"income": 40_000, "dti": 40}).letter() == (
        """\
About your application

We are sorry that we cannot accept your application as it stands.

Why
  - Debt ratio must be at most 35%. In your application it is 40%.
  - Our overall assessment, which weighs the details of your application
    together, did not reach the level that we require.

What you can do
Your application would meet our requirements if you did this:
  1. Annual income: raise from $40,000 to $50,300.
     Anything from $50,300 to $90,000 is fine.

What we expect to follow (rounded)
  - Debt ratio: from 40% to 31.8%.

What this assumes
  - The changes that we expect to follow do come about.
  - Everything else in your application stays as it is.
  - Our requirements, and the way that we assess applications, stay as they
    are today.

We have checked only the figures given here. Going beyond them may not work.
This letter is not an offer, or a promise about a future decision.
"""
    )


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("45000 < income", "Annual income must be above $45,000. In your application it is $40,000."),
        ("not dti > 35", "Debt ratio must be at most 35%."),
        ("10 <= dti < 35", "Debt ratio must be at least 10%, and it must be below 35%."),
        (
            "late == -7 or late >= 12",
            "Time since late must be recorded as code -7, or it must be at least 12 months. "
            "In your application it is 1 month.",
        ),
        ("home in ['own', 'other']", 'Housing must be "own" or "other". In your application it is "rent".'),
        ("home not in ['rent']", 'Housing must not be "rent".'),
        ("grade >= 'B'", 'Grade must be at least "B".'),
        ("grade >= 2", 'Grade must be at least "A".'),
        ("insured", "Insurance must be yes. In your application it is no."),
        (
            "not (dti > 35 and home == 'rent')",
            'Debt ratio must be at most 35%, or Housing must not be "rent".',
        ),
        (
            "implies(home == 'rent', dti <= 30)",
            'If Housing is "rent", then Debt ratio must be at most 30%. In your application, Housing is '
            '"rent" and Debt ratio is 41.5%.',
        ),
        (
            "insured or (dti <= 30 and late > 3)",
            "Insurance must be yes, or (Debt ratio must be at most 30%, and Time since late must be above 3",
        ),
        ("dti <= 0.001 * income", "Debt ratio must be at most 0.1% of Annual income."),
        (
            "income - 5000 >= 36000",
            "Annual income minus $5,000 must be at least $36,000. In your application, Annual income is $40",
        ),
        (
            "income / (late + 1) >= 21000",
            "income divided by (Time since late plus 1 month) must be at least 21,",
        ),
        (
            "log(income) >= 10.7",
            "Annual income must meet a requirement of ours. In your application it is $4",
        ),
    ],
)
def test_policy_is_given_in_the_applicants_words(policy, words):
    letter = said(lender("income >= 0", policy=[policy]).solve(ROW, time_limit=0))
    assert words in letter
    assert "overall assessment" not in letter


def test_each_kind_of_action_has_its_words():
    letter = said(lender("home == 'own' and grade >= 'B' and insured and late >= 6").solve(ROW))
    assert 'Housing: change from "rent" to "own". ' in letter
    assert 'Grade: change from "C" to "B". "A" or "AA" is fine too.' in letter
    assert "Insurance: change from no to yes." in letter
    assert "raise from 1 month to 6 months. Anything from 6 months to 80 months is fine." in letter

    soft = {name: replace(FEATURES[name], intervention="soft") for name in ("dti", "grade")}
    letter = said(lender("20 <= dti <= 35 and grade == 'B'", soft).solve(ROW))
    assert "lower by 6.5 percentage points. A larger change is fine too, up to 21.5 percentage" in letter
    assert "Grade: raise by 1 level." in letter
    assert 'Grade: from "C" to "B".' in letter


def test_holds_joint_actions_waiting_and_age():
    features = {"x": mc.Feature(bounds=(0, 10)), "y": mc.Feature(bounds=(0, 10))}
    problem = mc.Problem("x >= 5 and 1 <= y <= 3", features=features, scm=mc.SCM({"y": "x"}), cost="l1")
    letter = said(problem.solve({"x": 0, "y": 2}))
    assert "y: keep at 2, whatever else changes. Anything from 1 to 3 is fine." in letter

    job = mc.JointAction("take a second job", {"income": mc.Add(12_000)}, cost=0.01)
    letter = said(lender(joint_actions=[job]).solve(ROW))
    assert "1. Take this step: take a second job." in letter
    assert "Annual income: from $40,000 to $52,000." in letter

    features = {
        "wait": mc.Feature(kind="integer", bounds=(0, 12), default=0, unit="months"),
        "age": mc.Feature(kind="integer", bounds=(18, 70), direction="increase"),
        "wage": mc.Feature(kind="integer", bounds=(0, 70)),
    }
    problem = mc.Problem("wait >= 3 and age >= 21 and wage >= 9", features=features)
    letter = said(problem.solve({"age": 19, "wage": 1}))
    assert "wait: aim for 3 months." in letter
    assert "age: wait until it has gone from 19 to 21." in letter
    assert "wage: raise from 1 to 9." in letter


def test_a_soft_action_says_that_it_comes_on_top_and_where_it_must_stop():
    features = {
        "x": mc.Feature(bounds=(0, 10), weight=9),
        "y": mc.Feature(bounds=(0, 20), intervention="soft"),
    }
    problem = mc.Problem("x >= 4 and y >= 7", features=features, scm=mc.SCM({"y": "x"}))
    letter = said(problem.solve({"x": 0, "y": 0}))
    assert "y: raise by 3, on top of the effect of the other steps." in letter
    assert "as long as it ends no higher than 20." in letter


def test_alternatives_drift_and_preferences_are_stated():
    problem = lender("income >= 50000 or dti <= 30 or late >= 12")
    options = {"robust": mc.Robust(drift={"income": 250}), "preferences": {"late": {"role": "immutable"}}}
    found = problem.alternatives(ROW, 3, **options)
    letter = said(found[0], alternatives=found)
    assert re.findall(r"Option (\d) 1\. ([\w ]+):", letter) == [("1", "Annual income"), ("2", "Debt ratio")]
    assert "higher or lower than planned: Annual income by up to $250." in letter
    assert "preferences recorded for you: Time since late stays as it is." in letter
    with pytest.raises(mc.RecourseError, match="another row"):
        found[0].letter(alternatives=[problem.solve({**ROW, "dti": 42}, **options)])


def hopeless():
    features = {
        "sex": mc.Feature(categories=["f", "m"], role="immutable"),
        "age": mc.Feature(kind="integer", bounds=(18, 70), direction="increase"),
        "income": FEATURES["income"],
        "debt": mc.Feature(bounds=(0, 9000), label="Debt", unit="$"),
        "cards": mc.Feature(kind="integer", bounds=(0, 9), label="Cards", codes=[-9]),
    }
    rule = "sex == 'm' or age <= 25 or income >= 70000 or debt <= 1000 or cards >= 2"
    problem = mc.Problem(rule, features=features, rules=["new.debt >= 0.5 * old.debt"])
    return problem.solve({"sex": "f", "age": 40, "income": 30_000, "debt": 8000, "cards": -9})


def test_with_no_plan_only_what_a_person_could_change_is_named():
    result = hopeless()
    assert {"sex is immutable", "age may only increase"} <= set(result.conflict)
    letter = said(result)
    assert "none that we can recommend" in letter
    assert "We considered Annual income only up to $60,000." in letter
    assert "only changes after which Debt is at least 50% of what it is now." in letter
    assert "nothing to go on for Cards" in letter
    for each in (letter, said(mc.Result.from_dict(result.to_dict()))):
        assert not re.search(r"\b(sex|age)\b", each)


@pytest.mark.parametrize(
    ("limits", "rule", "words"),
    [
        ({"direction": "increase"}, "1 > 0", "We considered only raising Debts."),
        ({"max_change": 500}, "1 > 0", "We considered changing Debts by no more than $500."),
        ({"step": 5000}, "1 > 0", "We considered changing Debts only in steps of $5,000."),
        ({}, "old.debt - new.debt <= 500", "after which the fall in Debts is at most $500."),
        ({}, "new.debt - old.debt >= 0", "after which the rise in Debts is at least $0."),
        (
            {},
            "old.debt - new.debt <= 0.1 * old.income",
            "the fall in Debts is at most 10% of your current Annual income.",
        ),
    ],
)
def test_a_limit_that_stands_in_the_way_reads_as_what_we_considered(limits, rule, words):
    features = {
        "income": FEATURES["income"],
        "debt": mc.Feature(bounds=(0, 9000), label="Debts", unit="$", **limits),
    }
    problem = mc.Problem("1000 <= debt <= 2000", features=features, rules=[rule])
    assert words in said(problem.solve({"income": 30_000, "debt": 8000}))


def test_a_letter_with_no_conflict_blames_nothing():
    letter = said(replace(hopeless(), _reason=None))
    assert "none that we can recommend" in letter
    assert "Annual income" not in letter


@pytest.mark.parametrize("is_minimal", [True, False])
def test_a_conflict_that_is_not_minimal_is_marked(is_minimal):
    result = hopeless()
    letter = said(replace(result, _reason=Reason(Conflict(result.conflict, is_minimal))))
    assert "Annual income" in letter
    assert ("may make no difference in your case" in letter) != is_minimal


def test_a_policy_that_rules_out_every_plan_is_named():
    letter = said(lender("income >= 0", policy=["income >= 70000"]).solve(ROW))
    assert "Annual income must be at least $70,000." in letter.partition("What stands in the way")[2]


def test_no_letter_claims_more_than_its_result():
    problem = lender()
    unknown = problem.solve(ROW, time_limit=0)
    assert unknown.status == "unknown"
    assert "That does not mean that there are none." in said(unknown)

    plan = problem.solve(ROW)
    assert "easier way" in said(replace(plan, status="feasible"))
    assert "easier way" not in said(plan)

    accepted = said(problem.solve({**ROW, "income": 50_100}))
    assert "You do not need to change anything." in accepted
    assert "sorry" not in accepted

    (error,) = problem.solve_many([{**ROW, "income": "much"}])
    assert "says nothing about our decision" in said(error)
    assert "much" not in said(error)


def test_an_accepted_row_with_a_robust_plan_is_not_told_that_it_was_turned_down():
    row = {**ROW, "income": 50_100}
    result = lender().solve(row, robust=mc.Robust(drift={"income": 500}))
    assert "meets our requirements as it stands" in said(result)
    assert "optional" in said(result)
    assert "from $50,100 to $50,500" in said(result)
    # A saved result cannot tell this row from one that the first release turned down.
    assert not re.search("sorry|as it stands", said(mc.Result.from_dict(result.to_dict())))

    stuck = lender().solve(row, robust=mc.Robust(drift={"income": 20_000}))
    assert stuck.status == "infeasible"
    assert "You do not need to change anything." in said(stuck)
    assert "Other changes might be enough" in said(
        lender().solve(ROW, robust=mc.Robust(drift={"income": 2e4}))
    )


def test_a_plan_that_ignores_causes_is_not_given_as_advice():
    causal = {"scm": mc.SCM({"dti": "-0.001 * income"})}
    letter = said(lender(**causal).solve(ROW, method="mace"))
    assert "making these changes yourself may not be enough" in letter
    assert "if you did" not in letter
    assert "if you did" in said(lender().solve(ROW, method="mace"))

    problem = lender("dti <= 35", {"dti": replace(FEATURES["dti"], role="mutable")}, **causal)
    assert (problem.solve(ROW).status, problem.solve(ROW, method="mace").status) == ("optimal", "infeasible")
    assert "That does not mean that there are none." in said(problem.solve(ROW, method="mace"))


def test_a_result_without_its_problem_gives_names_and_the_exact_number():
    result = lender("income >= 50237.5", policy=["dti <= 35"]).solve(ROW)
    sent = pickle.dumps(result)
    assert b"Annual income" not in sent
    for parted in (mc.Result.from_dict(result.to_dict()), pickle.loads(sent)):
        letter = said(parted)
        assert "dti must be at most 35. In your application it is 41.5." in letter
        assert f"income: raise from 40,000 to {result.actions['income'].value:,g}." in letter


def test_results_from_other_processes_give_the_same_letters(monkeypatch, lasting_processes):
    monkeypatch.setattr("mace_causal.solving.batch.Processes", lambda width: lasting_processes(width, ()))
    problem = lender("income - 1000 * dti >= 30237.5", {"dti": replace(FEATURES["dti"], max_change=5)})
    rows = [{**ROW, "dti": dti} for dti in (5, 20, 50)] * 2
    letters = [result.letter() for result in problem.solve_many(rows, n_jobs=2)]
    assert letters == [problem.solve(row).letter() for row in rows]
    assert all("Annual income" in letter for letter in letters[1:3])


def test_someone_with_only_codes_is_not_told_that_other_changes_might_do():
    features = {name: mc.Feature(bounds=(0, 9), codes=[-9]) for name in "abcdef"}
    problem, robust = mc.Problem("a + b + c + d + e + f >= 5", features=features), mc.Robust(overshoot=1)
    letter = said(problem.solve(dict.fromkeys(features, -9), robust=robust))
    assert "What stands in the way - Our records hold nothing to go on for any of the details" in letter
    assert "might be enough" not in letter
    letter = said(problem.solve(dict.fromkeys(features, -9) | {"a": 0}, robust=robust))
    assert "nothing to go on for 5 of the details" in letter
    assert "might be enough" in letter


def test_a_held_value_is_not_rounded_out_of_its_range():
    features = {"pay": mc.Feature(bounds=(0, 200_000)), "rent": mc.Feature(bounds=(0, 60_000))}
    problem = mc.Problem("pay >= 5 * rent", features=features, scm=mc.SCM({"rent": "0.3 * pay"}))
    result = problem.solve(
        {"pay": 75_000, "rent": 25_123.456}, preferences={"rent": {"direction": "increase"}}
    )
    assert "keep at 25,123.456," in said(result)


@pytest.mark.parametrize(
    ("label", "words"), [("Year of car", "2015 to 2021"), ("Yearly trips", "2,015 to 2,021")]
)
def test_a_calendar_year_has_no_comma(label, words):
    problem = mc.Problem(
        "x >= 2021", features={"x": mc.Feature(kind="integer", bounds=(1990, 2021), label=label)}
    )
    assert f"raise from {words}." in said(problem.solve({"x": 2015}))
