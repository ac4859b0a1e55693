import math
import subprocess
import sys
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import engines
from mace_causal.engines.boxes import engine as box_search
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import Deadline, OutOfTime

EPSILON = 1e-4
F = mc.Feature
SIZES = {"a": 9, "b": 7, "c": 6, "d": 5}
GRID = pd.DataFrame(product(*map(range, SIZES.values())), columns=list(SIZES))
NOISE = np.random.default_rng(0).normal(size=len(GRID))
SCORE = GRID.a / 2 + abs(GRID.b - 3) - GRID.c * GRID.d / 5 + NOISE
NORMS = {
    "l0": lambda sizes: (sizes > 0).sum(axis=1),
    "l1": lambda sizes: sizes.sum(axis=1),
    "l2": lambda sizes: np.sqrt((sizes**2).sum(axis=1)),
    "linf": lambda sizes: sizes.max(axis=1),
}


@cache
def forest():
    return RandomForestClassifier(20, max_depth=5, random_state=0).fit(GRID, SCORE > 3.5)


def rejected(table, accepted, count):
    return [row for _, row in table[~accepted].sample(count, random_state=0).iterrows()]


def assert_costs(result, least):
    assert result.engine == "boxes"
    assert result.status == ("optimal" if least < math.inf else "infeasible")
    assert result.lower_bound <= least + 1e-12
    if least < math.inf:
        assert least - 1e-12 <= result.cost <= least + EPSILON


def assert_matches_grid(model, accepted, cost=None, **arguments):
    cost = cost or {"l1": 1}
    problem = mc.Problem(model, data=GRID, cost=cost, **arguments)
    for row in rejected(GRID, accepted, 4):
        sizes = ((GRID[accepted] - row).abs() / GRID.max()).to_numpy()
        least = sum(weight * NORMS[norm](sizes) for norm, weight in cost.items()).min()
        assert_costs(problem.solve(row, engine="boxes"), least)


@pytest.mark.parametrize("cost", [*({norm: 1} for norm in NORMS), {"l0": 0.1, "l1": 1, "l2": 2, "linf": 0.5}])
def test_each_cost_matches_the_cheapest_point_of_the_grid(cost):
    assert_matches_grid(forest(), forest().predict(GRID), cost)


def test_tied_votes_go_the_way_of_predict():
    model = RandomForestClassifier(4, random_state=0).fit(GRID[::9], (SCORE > 2.5)[::9])
    assert (model.predict_proba(GRID)[:, 1] == 0.5).any()
    assert_matches_grid(model, model.predict(GRID))
    assert_matches_grid(model, ~model.predict(GRID), target=False)


def test_one_class_of_three_and_a_cut_off_on_its_probability():
    model = GradientBoostingClassifier(n_estimators=8, learning_rate=0.5, random_state=0)
    model.fit(GRID, np.digitize(SCORE, [1, 3]))
    assert_matches_grid(model, model.predict(GRID) == 1, target=1)
    assert_matches_grid(model, model.predict_proba(GRID)[:, 1] >= 0.6, target=mc.Target(1, probability=0.6))


def test_a_regressor_lands_in_an_interval():
    model = RandomForestRegressor(10, max_depth=5, random_state=0).fit(GRID, SCORE)
    inside = abs(model.predict(GRID) - 3.1) <= 0.1
    assert_matches_grid(model, inside, target=mc.Target(low=3, high=3.2))


def test_axes_that_mix_features_are_taken_on_request():
    model = make_pipeline(PCA(2), DecisionTreeClassifier(max_depth=3, random_state=0))
    sample = GRID.sample(200, random_state=0)
    model.fit(sample, SCORE[sample.index] > 3)
    assert_matches_grid(model, model.predict(GRID))


@pytest.mark.parametrize("family", ["one-hot", "lightgbm"])
def test_categories_with_a_missing_value_beside_them(family):
    table = GRID.assign(b=pd.Categorical(GRID.b.map("level {}".format)), d=GRID.d.where(GRID.d > 0))
    if family == "lightgbm":
        model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)
    else:
        columns = make_column_transformer(
            (OneHotEncoder(sparse_output=False), ["b"]), remainder="passthrough"
        )
        model = make_pipeline(columns, RandomForestClassifier(10, max_depth=6, random_state=0))
    accepted = model.fit(table, SCORE > 4).predict(table)
    problem = mc.Problem(model, data=table, features={"b": F(weight=0.3)})
    gaps = table.d.isna().to_numpy()
    ends = table[accepted & gaps]
    for row in rejected(table[gaps], accepted[gaps], 8):
        costs = abs(ends.a - row.a) / 8 + 0.3 * (ends.b != row.b) + abs(ends.c - row.c) / 5
        assert_costs(problem.solve(row, engine="boxes"), costs.min())


@pytest.mark.parametrize("intervention", ["hard", "soft"])
def test_rounded_children_match_every_plan_tried_by_hand(intervention):
    problem = mc.Problem(
        forest(),
        data=GRID,
        features=dict.fromkeys(SIZES, F(intervention=intervention)),
        scm=mc.SCM({"b": "0.5 * a", "c": "0.75 * a - 0.5 * b"}),
    )
    accepted = forest().predict(GRID)
    for row in rejected(GRID, accepted, 8):
        # Each end is reached by one cheapest plan: act wherever the parents lead elsewhere.
        change = GRID[accepted] - row
        natural = 0 * change
        natural["b"] = np.floor(0.5 * change.a + 0.5)
        natural["c"] = np.floor(0.75 * change.a - 0.5 * change.b + 0.5)
        actions = change - natural if intervention == "soft" else change * (change != natural)
        assert_costs(problem.solve(row, engine="boxes"), (actions.abs() / GRID.max()).sum(axis=1).min())


@pytest.mark.parametrize(
    "world",
    [
        {"scm": mc.SCM({"b": "0.6 * a", "c": "0.3 * a - 0.8 * b"})},
        {"scm": mc.SCM({"b": "0.75 * a"}), "features": {"b": F(intervention="soft")}},
        {"scm": mc.SCM({"b": "0.1 * a ** 2 + sigmoid(d)"}), "features": {"b": F(role="mutable")}},
        {"rules": ["new.a - old.a == 2 * (new.d - old.d)"]},
        {"rules": ["implies(acts(a), new.c > old.c)"], "max_actions": 2},
        {"features": {"a": F(step=0.3), "b": F(min_change=1.5, fixed_cost=0.05)}, "cost": "percentile"},
        {"joint_actions": [mc.JointAction("both", {"a": mc.Add(2), "c": mc.Set(0)}, cost=0.1)]},
    ],
)
def test_real_features_agree_with_z3(world):
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(GRID, SCORE > 3)
    problem = mc.Problem(model, data=GRID.astype(float), **world)
    for row in rejected(GRID, model.predict(GRID), 2):
        ours, reference = (problem.solve(row, engine=engine) for engine in ("boxes", "smt"))
        assert ours.status == reference.status == "optimal"
        assert ours.lower_bound <= reference.cost
        assert reference.lower_bound <= ours.cost


def test_a_linear_scm_needs_no_exact_solve(monkeypatch):
    monkeypatch.setattr(box_search.BoxSearch, "_start_verifying", lambda _: pytest.fail("took the slow path"))
    for intervention, kind in product(("hard", "soft"), (int, float)):
        problem = mc.Problem(
            forest(),
            data=GRID.astype(kind),
            features=dict.fromkeys("abd", F(intervention=intervention)) | {"c": F(role="mutable")},
            scm=mc.SCM({"b": "0.41 * a", "c": "0.33 * a - 0.57 * b"}),
        )
        results = problem.solve_many(rejected(GRID, forest().predict(GRID), 4), engine="boxes")
        assert {result.status for result in results} == {"optimal"}


@pytest.mark.parametrize("past", [False, True])
def test_one_float_past_a_cut_is_enough_and_the_cut_itself_is_not(past):
    table = pd.DataFrame({"x": [0.0, 0.1, 0.3, 1.0]})
    model = DecisionTreeClassifier().fit(table, [0, 0, 1, 1])
    low, high = 0.1, 0.3
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if model.predict(pd.DataFrame({"x": [middle]}))[0] else (middle, high)
    problem = mc.Problem(model, features={"x": F(bounds=(0.0, high if past else low), kind="real")})
    assert_costs(problem.solve({"x": 0.0}, engine="boxes"), 1.0 if past else math.inf)


def test_a_search_cut_short_keeps_its_plan_and_a_true_bound(monkeypatch):
    class Expiring(Deadline):
        def check(self):
            if search.workspace.status["best"] < math.inf:
                raise OutOfTime

    accepted = forest().predict(GRID)
    row = GRID.loc[forest().predict_proba(GRID)[:, 1].argmin()]
    compiled = compiled_of(mc.Problem(forest(), data=GRID))
    query = compiled.query(compiled.read(row)[1], "mint", Fraction(1, 10**4))
    monkeypatch.setattr(box_search, "SLICE", 1)
    search = engines.start("boxes", query, Deadline())
    search.deadline = Expiring()
    answer = search.probe(math.inf)
    least = ((GRID[accepted] - row).abs() / GRID.max()).sum(axis=1).min()
    assert 0 < answer.lower_bound < least - EPSILON < answer.found.cost
    assert forest().predict(pd.DataFrame([answer.found.new]).astype(int)[list(SIZES)])[0]
    with pytest.raises(OutOfTime):
        search.probe(math.inf)


def test_other_models_are_refused():
    problem = mc.Problem(LogisticRegression().fit(GRID, SCORE > 3), data=GRID)
    with pytest.raises(mc.RecourseError, match="only trees"):
        problem.solve({"a": 0, "b": 3, "c": 5, "d": 4}, engine="boxes")


def test_a_model_without_trees_never_loads_numba():
    script = (
        "import sys, mace_causal as mc;"
        "mc.Problem('x >= 1', features={'x': mc.Feature(bounds=(0, 2))}).solve({'x': 0});"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("rule", ["new.e >= 5", "new.a > old.a", "new.a / old.e >= 1"])
def test_restrictions_that_no_plan_can_meet_are_infeasible(rule):
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (400, 5)), columns=list("abcde"))
    forest = RandomForestClassifier(20, max_depth=5, random_state=0).fit(table, table.sum(axis=1) > 27)
    features = {"e": mc.Feature(role="immutable"), "a": mc.Feature(direction="decrease")}
    problem = mc.Problem(forest, data=table, features=features, rules=[rule])
    assert problem.solve({"a": 2, "b": 2, "c": 2, "d": 2, "e": 0}, engine="boxes").status == "infeasible"
