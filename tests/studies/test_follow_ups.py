"""The arithmetic of the follow-ups' tables, on trials made by hand."""

import itertools

import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import mace_causal as mc
from mace_causal.studies.follow_ups.karimi_2020 import KARIMI_2020
from mace_causal.studies.follow_ups.koenig_2023 import KOENIG_2023
from mace_causal.studies.follow_ups.trials import Trial, fitted, trials

NO_PLAN = Trial("unknown", 1)


def line(table, at):
    return dict(zip(table.columns, table.rows[at], strict=True))


def test_a_plan_is_valid_only_if_it_works_in_the_true_world():
    world = mc.datasets.world("linear", 100)
    model, rows = fitted(LogisticRegression(), world.data), world.data.iloc[:, :-1]
    people = rows[model.predict(rows) == 0].head(2)
    # In truth x2 falls as x1 rises.
    wishful = world.problem(model, scm=mc.SCM({"x2": "9 * x1"}), cost="l1")
    for problem, works in ((world.problem(model, cost="l1"), True), (wishful, False)):
        found = trials(world, problem, [model, model], people, engine="smt")
        assert [(trial.accepted, trial.by_refits) for trial in found] == [(works, works)] * 2


def test_no_plan_counts_as_invalid_and_costs_are_compared_person_by_person():
    runs = {name: [[NO_PLAN] * 2] * 2 for name in KARIMI_2020.lines}
    runs["M*"] = [
        [Trial("optimal", 1, None, cost, True) for cost in seed] for seed in ((0.1, 0.9), (0.2, 0.2))
    ]
    first = [Trial("optimal", 1, None, 0.15, True), NO_PLAN]
    runs["M-GP"] = [first, [Trial("feasible", 1, None, 0.3, works) for works in (True, True)]]
    table = KARIMI_2020.tabulate("loan-logistic", runs)
    assert list(line(table, 2).values()) == [
        *("gp", "0.95 individual", 4, 3, 1, 75, "50 to 100", "25.0 ± 7.1", 1.5),
        *("M-GP", 100, "18.0 ± 7.7"),
    ]
    assert (line(table, 1)["valid, %"], line(table, 1)["cost, %"]) == (0, None)


@pytest.mark.parametrize("name", KOENIG_2023.tables)
def test_only_people_with_a_plan_count_and_every_line_has_the_authors_figures(name):
    found = [Trial("optimal", 1, None, 1, True, False, 0.2), Trial("optimal", 1, None, 2, True, True, 0.6)]
    runs = {each: [[NO_PLAN]] for each in KOENIG_2023.lines} | {"ICR sub at 0.95": [found, [NO_PLAN]]}
    table = KOENIG_2023.tabulate(name, runs)
    assert table.rows[-1][:9] == ["icr subpopulation", 0.95, 3, 2, 2, 0.5, 1, 0.4, 1.5]
    assert all(0 < row[-1] < 12 for row in table.rows)


def steps_to_seniority(experience, degree, level):
    """The fewest added years and degrees after which the chance of seniority reaches the level."""
    options = itertools.product(range(experience, experience + 6), range(degree, 4))
    return min(e + d - experience - degree for e, d in options if expit(-10 + 3 * e + 4 * d) >= level)


def test_icr_in_the_skill_world_costs_what_counting_its_steps_gives():
    world = mc.datasets.world("5var-skill", 300)
    model, juniors = fitted(LogisticRegression(max_iter=2000), world.data), world.data.query("senior == 0")
    for row in (
        juniors.drop(columns="senior").query("3 * experience + 4 * degree < 10").head(4).to_dict("records")
    ):
        result = world.problem(model).solve(row, method="icr", confidence=mc.Confidence(0.9, "subpopulation"))
        assert result.cost == 5 * steps_to_seniority(row["experience"], row["degree"], 0.9)


@pytest.mark.parametrize(("level", "mean"), [(0.75, 9.5), (0.85, 9.5), (0.9, 10.6), (0.95, 10.6)])
def test_the_mean_cost_over_all_juniors_is_that_which_the_docs_give(level, mean):
    juniors = mc.datasets.world("5var-skill", 200_000).data.query("senior == 0")
    counts = juniors.value_counts(["experience", "degree"], normalize=True)
    costs = [5 * steps_to_seniority(experience, degree, level) for experience, degree in counts.index]
    assert counts @ costs == pytest.approx(mean, abs=0.08)
