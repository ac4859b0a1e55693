"""Where a transform has no finite value: read as the model takes it, or else out of every plan's reach."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from mace_causal.predictors.size_limits import LIMITS
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_costs, check_thresholds
from tests.predictors.test_transforms import MODELS, slow, with_score
from tests.properties.test_brute_force import solve

DEBTS = pd.DataFrame({"debt": [1, 2, 3, 4, 5, 6, 7, 8]})
FROM_0 = {"debt": mc.Feature(kind="integer", bounds=(0, 8))}


def log():
    return FunctionTransformer(np.log)


def wants_debt_below(limit, family):
    if family == "tree":
        return make_pipeline(log(), DecisionTreeClassifier()).fit(DEBTS, DEBTS.debt < limit)
    return with_score([log()], DEBTS, [-1], math.log(limit))


def results(problem, row, **options):
    return filter(None, (solve(problem, row, engine=engine, **options) for engine in FASTEST_FIRST))


def with_codes():
    table = zoo.table()
    table.loc[::9, "years"], table.loc[::13, "years"] = -7, -9
    return table


class Coded(Setup):
    @cached_property
    def problem(self):
        years = mc.Feature(kind="integer", bounds=(0, 6), codes=[-7, -8, -9])
        features = {**compiled_of(Setup.problem.func(self)).declared.features, "years": years}
        return mc.Problem(self.model, data=self.table, features=features)

    def rejected(self, count):
        rows = super().rejected(100)
        return [next(row for row in rows if row["years"] < 0), *rows[: count - 1]]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["logistic", "lightgbm", "xgboost"])
def test_a_code_that_log1p_turns_into_a_gap_is_read_as_one(model):
    after = [SimpleImputer(add_indicator=True), StandardScaler()] if model == "logistic" else []
    steps = [zoo.columns(make_pipeline(FunctionTransformer(np.log1p), *after))]
    setup = Coded(zoo.fit(MODELS[model](), steps=steps, data=with_codes), with_codes())
    check_thresholds(setup)
    check_costs(setup, 2, ("boxes", "milp"))


def test_trees_that_grow_too_large_over_negative_numbers_are_read_behind_a_clip(monkeypatch):
    monkeypatch.setitem(LIMITS, "tree nodes once splits on bins and codes are written out", 0)
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0, 9, (2000, 6)), columns=list("abcdef"))
    model = make_pipeline(FunctionTransformer(np.log1p), DecisionTreeClassifier(random_state=0))
    model.fit(data, rng.integers(2, size=len(data)))
    with pytest.raises(mc.RecourseError, match=r"too large.*np\.clip before"):
        mc.Problem(model, data=data)
    clip = FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": None}).fit(data)
    form = compiled_of(mc.Problem(make_pipeline(clip, model), data=data)).model.decision.form
    assert form.tree_nodes == model[-1].tree_.node_count


@pytest.mark.slow
def test_no_plan_ends_where_the_model_raises():
    """Only the logarithm of 0 would be low enough."""
    problem = mc.Problem(wants_debt_below(0.5, "linear"), data=DEBTS, features=FROM_0)
    assert {result.status for result in results(problem, {"debt": 5})} == {"infeasible"}


@pytest.mark.parametrize("family", ["tree", slow("linear")])
def test_a_row_where_the_model_raises_is_an_error(family):
    problem = mc.Problem(wants_debt_below(3.5, family), data=DEBTS, features=FROM_0)
    first, second = problem.solve_many([{"debt": 0}, {"debt": 5}])
    assert first.status == "error"
    assert "no value where 'debt' is 0" in first.message
    assert second.counterfactual == {"debt": 3}
    assert not problem.score({"debt": 5}, {"debt": mc.Set(0)}).works


@pytest.mark.parametrize("family", ["tree", slow("linear")])
@pytest.mark.parametrize(("drift", "debt"), [(1, 2), (2, None)])
@pytest.mark.slow
def test_no_landing_lies_where_the_model_raises(family, drift, debt):
    problem = mc.Problem(wants_debt_below(3.5, family), data=DEBTS)
    for result in results(problem, {"debt": 7}, robust=mc.Robust(drift={"debt": drift})):
        assert result.status == ("optimal" if debt else "infeasible")
        assert debt is None or result.counterfactual == {"debt": debt}


@pytest.mark.parametrize("family", ["tree", slow("linear")])
def test_ranges_stop_short_of_where_the_model_raises(family):
    problem = mc.Problem(wants_debt_below(3.5, family), data=DEBTS, features=FROM_0)
    assert problem.solve({"debt": 7}).ranges == {"debt": (1, 3)}


@pytest.mark.slow
def test_a_landing_may_lie_where_the_model_takes_an_infinity():
    data = pd.concat([DEBTS] * 10)
    model = make_pipeline(log(), MODELS["lightgbm"]()).fit(data, data.debt < 3.5)
    assert model.predict(pd.DataFrame({"debt": [-1, 0]})).all()
    for result in results(mc.Problem(model, data=data), {"debt": 7}, robust=mc.Robust(drift={"debt": 2})):
        assert result.counterfactual == {"debt": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "engine"), [(log, "boxes"), (log, "smt"), (lambda: PowerTransformer("box-cox"), "boxes")]
)
def test_real_bounds_may_reach_past_the_domain(step, engine):
    data = pd.DataFrame({"debt": np.geomspace(0.1, 8, 30) ** 2 / 8 + 0.3})
    model = with_score([step()], data, [-1], -1.5)
    problem = mc.Problem(model, data=data, features={"debt": mc.Feature(bounds=(-2, 9))})
    grid = pd.DataFrame({"debt": np.linspace(1e-4, 5, 100_000)})
    least = (5 - grid.debt[model.predict(grid) == 1].max()) / 11
    result = problem.solve({"debt": 5.0}, engine=engine)
    assert result.status == "optimal"
    assert result.cost == pytest.approx(least, abs=1.1e-4)


@pytest.mark.parametrize("engine", ["auto", slow("smt")])
@pytest.mark.parametrize("family", ["rule", slow("tree")])
def test_a_fitted_equation_may_have_a_transform(family, engine):
    """Savings are 2 log(income), so one more takes an income that is greater by a factor of sqrt(e)."""
    data = pd.DataFrame({"income": np.linspace(1, 11, 50)})
    equation = make_pipeline(log(), LinearRegression()).fit(data, 2 * np.log(data.income))
    data["savings"] = equation.predict(data)
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"savings": [2.0, 4.0]}), [0, 1])
    features = {"savings": mc.Feature(role="mutable"), "income": mc.Feature(bounds=(-9, 11))}
    model = tree if family == "tree" else "savings >= 3"
    problem = mc.Problem(model, data=data, features=features, scm=mc.SCM({"savings": equation}))
    result = problem.solve({"income": 3.0, "savings": 2.0}, engine=engine, time_limit=10)
    assert result.status == "optimal"
    assert result.cost == pytest.approx(3 * (math.exp(0.5) - 1) / 20, abs=1e-4)
    with pytest.raises(mc.RecourseError, match="savings"):
        problem.solve({"income": 0.0, "savings": 2.0})
