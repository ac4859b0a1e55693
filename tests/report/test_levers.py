"""The cost in the features' own units, against `score` and against prices worked on paper."""

import pandas as pd
import pytest

import mace_causal as mc
from mace_causal.problem import compiled_of
from mace_causal.report.levers import moves_of
from mace_causal.report.text import show_change, show_ratio

FEATURES = {
    "income": mc.Feature(
        bounds=(0, 200_000),
        scale=10_000,
        weight={"increase": 1, "decrease": 0.25},
        label="Income",
        unit="$",
    ),
    "debt": mc.Feature(bounds=(0, 50_000), direction="decrease", step=500, min_change=1200, fixed_cost=0.1),
    "wait": mc.Feature(kind="integer", bounds=(0, 12), direction="increase", max_change=6, unit="months"),
    "term": mc.Feature(kind="ordinal", categories=[36, 48, 60], weight=0.8, unit="months"),
    "home": mc.Feature(categories=["rent", "own"], weight=0.7),
    "age": mc.Feature(role="immutable"),
}
DATA = pd.DataFrame(
    {
        "income": [9_000.0 * n for n in range(1, 12)],
        "debt": [4_000.0 * n for n in range(1, 12)],
        "wait": range(11),
        "term": [36] * 4 + [48] * 4 + [60] * 3,
        "home": ["rent"] * 6 + ["own"] * 5,
        "age": range(30, 41),
    }
)
MEDIANS = {"income": 54_000, "debt": 24_000, "wait": 5, "term": 48, "home": "rent", "age": 35}


@pytest.mark.parametrize(
    "cost", ["l0", "l1", "l2", "linf", "percentile", {"l0": 0.05, "l1": 0.5, "l2": 0.25, "percentile": 1}]
)
def test_what_a_cost_buys_costs_no_more_and_a_little_more_does(cost):
    problem = mc.Problem("income >= 0", data=DATA, features=FEATURES, cost=cost)

    def scored(move, size):
        name = move.variable.name
        change = move.sign * float(size) * (12 if name == "term" else 1)
        row = MEDIANS if "percentile" in cost else MEDIANS | {"term": 36 if move.sign > 0 else 60}
        return problem.score(row, {name: mc.Set(row[name] + change if move.sign else "own")})

    moves = moves_of(compiled_of(problem).world, "mint")
    assert [(move.variable.name, move.sign) for move in moves] == [
        *(("income", 1), ("income", -1), ("debt", -1), ("wait", 1)),
        *(("term", 1), ("term", -1), ("home", 0)),
    ]
    for move in moves:
        assert float(move.cost(move.example)) == pytest.approx(scored(move, move.example).cost)
        least = 1500 if move.variable.name == "debt" else 1
        for budget in (0.12, 0.35, 0.75):
            if bought := move.bought_by(budget):
                assert scored(move, bought).cost <= budget + 1e-9
            more = max(bought + (move.variable.step or 1), least)
            if more <= move.room:
                assert scored(move, more).cost > budget


def test_the_audit_tells_each_groups_median_cost_in_dollars_and_months():
    problem = mc.Problem("income >= 50000", data=DATA, features=FEATURES)
    rows = pd.DataFrame([MEDIANS] * 3).assign(income=[49_000, 45_000, 42_000], town=["Ayr", "Rye", "Rye"])
    audit = mc.audit(problem, rows, "town", lasting=False)
    figures = audit.to_dict()

    def bought(summary):
        return [lever["median_cost_buys"] for lever in summary["levers"]]

    # The plans cost 0.1, 0.5 and 0.8. Debt costs 0.1 to touch, and a level of term 0.4.
    assert bought(figures["overall"]) == [5_000, 20_000, 20_000, 6, 1, 1, 0]
    assert bought(figures["groups"][0]) == [1_000, 4_000, 0, 1, 0, 0, 0]
    assert [(lever["plans"], lever["median_change"]) for lever in figures["groups"][1]["levers"][:2]] == [
        (2, 6_500),
        (0, None),
    ]
    assert "The median cost is 0.5, enough to raise Income by $5,000." in str(audit)
    page = audit.to_html()
    for words in ("$10,000 costs 0.25", "<b>6 months</b> <small>its limit", "12 months costs 0.4"):
        assert words in page


def test_a_median_that_no_float_holds_still_buys_its_own_plan():
    problem = mc.Problem("wait >= 1", features={"wait": FEATURES["wait"]})
    (lever,) = mc.audit(problem, pd.DataFrame({"wait": [0]})).to_dict()["overall"]["levers"]
    assert lever["median_cost_buys"] == lever["median_change"] == 1


def test_a_change_is_rounded_down_and_has_no_exponent():
    lever = {"kind": "real", "unit": "$", "level_size": None}
    assert [show_change(size, lever) for size in (9999.99, 1.5e7, 12.349)] == [
        "$9,999",
        "$15,000,000",
        "$12.34",
    ]


def test_a_ratio_is_never_rounded_onto_a_line_that_it_misses():
    shown = [show_ratio(ratio) for ratio in (0, 0.004, 0.7996, 0.8, 0.857, 1, 1.002)]
    assert shown == ["0.00", "0.004", "0.7996", "0.80", "0.86", "1.00", "1.002"]
