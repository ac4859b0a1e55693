import numpy as np
import pandas as pd
import pytest

import mace_causal as mc
from mace_causal.assurance.scoring import judge
from mace_causal.problem import compiled_of
from mace_causal.solving.options import Options
from mace_causal.spec.rows import read_plan
from mace_causal.studies.baseline import Observed

RULE = "income + 3 * years + (4 if home == 'own' else 0) >= 18 and group != 'c'"
FEATURES = {
    "income": mc.Feature(weight=2, max_change=6),
    "years": mc.Feature(direction="increase", fixed_cost=0.2, intervention="soft"),
    "group": mc.Feature(role="immutable"),
}


def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": random.exponential(4, 40).round(1),
            "years": random.integers(0, 6, 40),
            "home": random.choice(["own", "rent"], 40),
            "group": random.choice(["a", "a", "b", "b", "c"], 40),
        }
    )


def cheapest_by_trying_every_row(compiled, row, rows):
    costs = []
    for other in rows:
        actions = {name: mc.Set(value) for name, value in other.items() if value != row[name]}
        if "years" in actions:
            actions["years"] = mc.Add(other["years"] - row["years"])
        score = judge(compiled, row, read_plan(compiled.world, actions, ()), Options(method="mace"))
        if score.allowed and score.works:
            costs.append(score.cost)
    return min(costs, default=None)


@pytest.mark.parametrize("cost", ["l0", "l1", "l2", "linf", "percentile", {"l0": 0.1, "linf": 1}], ids=str)
def test_the_baseline_is_the_cheapest_row_that_the_restrictions_allow(cost):
    data = people()
    rules = ["new.income >= 0.7 * old.income"]
    compiled = compiled_of(mc.Problem(RULE, data=data, features=FEATURES, rules=rules, cost=cost))
    observed, rows = Observed(compiled, data), data.to_dict("records")
    statuses = set()
    for position in observed.rejected[:6]:
        result = observed.nearest(compiled, rows[position])
        assert result.cost == cheapest_by_trying_every_row(compiled, rows[position], rows)
        assert result.counterfactual is None or result.counterfactual in rows
        statuses.add(result.status)
    assert statuses == {"feasible", "unknown"}


def test_rows_that_cannot_be_judged_are_neither_people_nor_candidates():
    data = pd.DataFrame({"x": [1.0, None, 9.0, 6.0]})
    compiled = compiled_of(mc.Problem("x >= 5", data=data))
    observed = Observed(compiled, data)
    assert observed.rejected == [0]
    assert observed.nearest(compiled, {"x": 1.0}).actions == {"x": mc.Set(6.0)}


def test_with_no_accepted_row_there_is_no_plan():
    data = pd.DataFrame({"x": [1.0, 2.0]})
    compiled = compiled_of(mc.Problem("x >= 5", data=data))
    assert Observed(compiled, data).nearest(compiled, {"x": 1.0}).status == "unknown"


@pytest.mark.parametrize("ages", [[30.5, 60.5, 20.5], [30, 60, 20]], ids=["real", "whole"])
def test_the_person_keeps_an_immutable_number_that_no_accepted_row_shares(ages):
    data = pd.DataFrame({"age": ages, "x": [1.0, 3.0, 9.0]})
    features = {"age": mc.Feature(role="immutable")}
    compiled = compiled_of(mc.Problem("age / 10 + x >= 8", data=data, features=features))
    result = Observed(compiled, data).nearest(compiled, {"age": ages[0], "x": 1.0})
    # The nearer row's x = 3 is enough at 60, and not at 30.
    assert result.counterfactual == {"age": ages[0], "x": 9.0}
