"""The numbers in a letter, read back from its text and put to the user's own model."""

import re
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import mace_causal as mc

NUMBER = r"\$?(\d[\d,]*(?:\.\d+)?)"
STEP = re.compile(
    rf"\d\. (\w+): (raise|lower) (?:from (?:about )?{NUMBER} to|by) {NUMBER}[^.]*\."
    rf"(?: Anything from {NUMBER} to {NUMBER} is fine| A larger change is fine too, up to {NUMBER})?"
)
NAMES = {"Income": "income", "Debt": "debt", "Savings": "savings", "Cards": "cards"}
FEATURES = {
    "income": mc.Feature(bounds=(0, 150_000), label="Income", unit="$", direction="increase", weight=0.7),
    "debt": mc.Feature(bounds=(0, 40_000), label="Debt", unit="$", direction="decrease", step=250),
    "savings": mc.Feature(
        bounds=(0, 90_000), label="Savings", unit="$", intervention="soft", min_change=1, max_change=6100.5
    ),
    "cards": mc.Feature(kind="integer", bounds=(0, 9), label="Cards", codes=[0], max_change=2),
}


def steps_in(letter):
    """By feature: the number to reach or to add, and the ends of what else the letter calls fine."""
    steps, text = {}, " ".join(letter.split())
    for label, verb, *numbers in STEP.findall(text):
        now, target, low, high, most = (Fraction(n.replace(",", "")) if n else None for n in numbers)
        sign = -1 if now is None and verb == "lower" else 1
        ends = (target, most or target) if low is None else (low, high)
        steps[NAMES.get(label, label)] = (sign * target, *(sign * end for end in ends))
    assert len(steps) == len(re.findall(r"^ +\d\. ", letter, re.MULTILINE)), letter
    return steps


def landing(row, done):
    """Eq. 7 and 8 by hand, for savings = 0.1 * income."""
    new = {**row, **{name: float(number) for name, number in done.items()}}
    new["savings"] = row["savings"] + 0.1 * (new["income"] - row["income"]) + float(done.get("savings", 0))
    return new


def applicants(count):
    random = np.random.default_rng(0)
    income = random.uniform(25_000, 90_000, count).round(2)
    people = pd.DataFrame(
        {
            "income": income,
            "debt": random.uniform(2000, 30_000, count).round(2),
            "savings": (0.1 * income + random.uniform(0, 9000, count)).round(2),
            "cards": random.integers(1, 9, count),
        }
    )
    merit = people @ np.array([1, -1.2, 2.5, -2500]) + random.normal(0, 5000, count)
    return people, (merit > 60_000).astype(int)


@pytest.mark.parametrize(
    ("model", "robust"),
    [
        (RandomForestClassifier(6, max_depth=4, random_state=1), mc.Robust(drift={"debt": 300})),
        (LogisticRegression(solver="newton-cholesky"), None),
    ],
    ids=["forest with drift", "linear"],
)
def test_every_combination_of_a_letters_numbers_is_accepted(model, robust):
    people, labels = applicants(400)
    model.fit(people, labels)
    problem = mc.Problem(
        model,
        features=FEATURES,
        scm=mc.SCM({"savings": "0.1 * income"}),
        rules=["new.income <= 1.2345 * old.income"],
        policy=["debt <= 0.4 * income"],
    )
    rows = people[model.predict(people) == 0][:7]
    landings, rounded = [], 0
    for row, result in zip(rows.to_dict("records"), problem.solve_many(rows, robust=robust), strict=True):
        steps = steps_in(result.letter())
        assert steps.keys() == result.actions.keys()
        if not steps:
            continue
        target = landing(row, {name: numbers[0] for name, numbers in steps.items()})
        assert target["income"] <= min(1.2345 * row["income"], 150_000)
        assert round(row["debt"] - target["debt"], 6) % 250 == 0
        assert abs(steps.get("savings", [0])[0]) <= 6100.5
        assert all(0 < cards <= 9 for cards in steps.get("cards", ()))
        rounded += target["income"] != result.counterfactual["income"]

        choices = [{*ns, (ns[1] + ns[2]) // 2 if n == "cards" else sum(ns) / 3} for n, ns in steps.items()]
        for numbers, drift in product(product(*choices), (-300, 300) if robust else (0,)):
            new = landing(row, dict(zip(steps, numbers, strict=True)))
            landings.append({**new, "debt": new["debt"] + drift})
    landings = pd.DataFrame(landings)
    assert rounded >= 2
    assert model.predict(landings).all()
    assert (landings["debt"] <= 0.4 * landings["income"]).all()


def told(rule, old=46_000, *, rules=(), **fields):
    feature = mc.Feature(**{"bounds": (0, 100_000), **fields})
    return steps_in(mc.Problem(rule, features={"x": feature}, rules=rules).solve({"x": old}).letter())["x"]


def test_a_target_is_rounded_away_from_the_boundary():
    assert told("x >= 50237.01") == (50_300, 50_300, 100_000)
    assert told("x <= 41763.5") == (41_700, 0, 41_700)


def test_rounding_stays_inside_a_narrow_range():
    assert told("50237.01 <= x <= 50251.7") == (50_240, 50_240, 50_251)


def test_rounding_keeps_to_rules_limits_steps_and_codes():
    assert told("x >= 50237.01", rules=["new.x <= 50239"])[0] == 50_238
    assert told("x >= 50237.01", max_change=4250)[0] == 50_240
    assert told("x >= 50237.01", 46_010.5, step=250)[0] == Fraction("50260.5")
    assert told("x >= 50237.01", codes=[50_300, 100_000]) == (50_240, 50_240, 99_900)


def test_a_number_that_cannot_be_rounded_is_given_in_full():
    assert told("x == 50237.015625") == (Fraction("50237.015625"),) * 3
    assert told("x >= 0.00000012", 0, bounds=(0, 0.000001))[0] == Fraction("0.00000012")


def test_a_range_ends_on_a_step():
    assert told("47000 <= x <= 52480", step=500) == (47_000, 47_000, 52_000)


def test_two_numbers_that_a_rule_ties_are_rounded_together():
    features = {name: mc.Feature(bounds=(0, 10_000)) for name in "xy"}
    problem = mc.Problem("x >= 4237.5", features=features, rules=["new.y >= new.x"])
    steps = steps_in(problem.solve({"x": 0, "y": 0}).letter())
    assert (steps["x"][0], steps["y"][0]) == (4300, 4300)


def test_what_follows_is_that_of_the_rounded_plan():
    features = {"x": mc.Feature(bounds=(0, 100_000)), "y": mc.Feature(role="mutable")}
    problem = mc.Problem("x >= 50237.01", features=features, scm=mc.SCM({"y": "2 * x"}))
    assert "y: from 0 to 8,600." in problem.solve({"x": 46_000, "y": 0}).letter()


def test_a_value_that_fails_by_a_hair_does_not_read_as_the_limit():
    features = {"dti": mc.Feature(bounds=(0, 60), unit="%", step=1)}
    letter = mc.Problem("dti >= 0", features=features, policy=["dti <= 35"]).solve({"dti": 35.00412}).letter()
    assert "dti must be at most 35%. In your application it is about 35.004%." in letter
