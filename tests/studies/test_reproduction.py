from pathlib import Path

import pytest

import mace_causal as mc
from mace_causal.studies.populations import Case, Population, cases, population
from mace_causal.studies.reproduction import options_table, population_table

ROOT = Path(__file__).parents[2]


def counts(equation, y_role):
    """Each option's (fails, not allowed, overpays, optimal). The nearest counterfactual is x = 2, at 0.2."""
    features = {"x": mc.Feature(bounds=(0, 10)), "y": mc.Feature(bounds=(-10, 10), role=y_role, weight=10)}
    problem = mc.Problem("x + y >= 2", features=features, scm=mc.SCM({"y": equation}))
    people = Population("rule", 0, cases(problem, [{"x": 0, "y": 0}]))
    return [row[3:] for row in options_table([people]).rows[:2]]


@pytest.mark.parametrize(
    ("equation", "y_role", "first", "second"),
    [
        ("x", "actionable", [0, 0, 1, 0, "100 ± 0"], [0, 0, 1, 0, "100 ± 0"]),
        ("-0.5 * x", "actionable", [1, 0, 0, 0, None], [0, 0, 0, 1, None]),
        ("-0.5 * x", "mutable", [1, 0, 0, 0, None], [0, 1, 0, 0, None]),
        ("0 * x", "mutable", [0, 0, 0, 1, None], [0, 0, 0, 1, None]),
    ],
)
def test_the_options_of_section_3_1_fare_as_worked_on_paper(equation, y_role, first, second):
    assert counts(equation, y_role) == [first, second]


def test_extra_cost_and_saving_are_averaged_over_all_and_over_those_who_differ():
    def result(cost):
        return mc.Result(status="infeasible" if cost is None else "optimal", cost=cost)

    pairs = [(1, 2), (1, 4), (3, 3), (1, None)]
    people = Population("logistic", 0, [Case(result(mint), result(mace), None) for mint, mace in pairs])
    row = population_table([people]).rows[1]
    assert row == ["logistic", "seed 0", 4, 3, 2, 0, "133 ± 125", "42 ± 31", "200 ± 100", "62 ± 12"]


def test_a_seed_fixes_the_split_the_tree_and_the_plans():
    assert population("tree", 0, 2) == population("tree", 0, 2)


@pytest.mark.parametrize("name", ["salary", "german", "population", "options"])
def test_the_docs_hold_the_saved_tables(name):
    saved = (ROOT / "experiments" / "tables" / f"reproduce-{name}.md").read_text(encoding="utf-8")
    assert saved.split("\n\n", 1)[1] in (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
