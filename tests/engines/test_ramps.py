from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, QuantileTransformer

import mace_causal as mc
from mace_causal.engines.boxes.cutoffs import GrowingCutoff
from mace_causal.engines.boxes.kernel import arrays, priced_bound
from mace_causal.engines.boxes.kernel.box import ends


@pytest.fixture
def boxes_alone(monkeypatch):
    monkeypatch.setattr(GrowingCutoff, "_start_reference", lambda _: pytest.fail("boxes gave up"))


def test_a_vast_gain_cuts_off_no_loss_that_the_others_make_up():
    """The others gain 100 more than is needed, so a loss of 50 can still win."""
    cells = np.array([[(0, 0, 0, 0), (1, np.inf, 1e160, 0), (-1, -0.5, -50, 0)]], arrays.CELL)
    choices = np.array([(0, 3, 1)], arrays.CHOICE)
    extended = SimpleNamespace(cells=cells.view(np.recarray), choices=choices.view(np.recarray))
    program = SimpleNamespace(variables=np.zeros(1, arrays.VARIABLES).view(np.recarray))
    box = np.array([-1, -np.inf])
    with np.errstate(invalid="ignore"):
        priced_bound._keep_good_cells.py_func(program, box, extended, 1, 0.0, 1e160 + 100)
    assert ends(box, 0) == (-1, np.inf)


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "zero"), [(1e-11, 0), (1, 0), (1e13, 0), (1, 1e6)])
def test_a_ramp_is_followed_closely_in_any_unit_and_far_from_0(unit, zero, boxes_alone):
    """The model is 2a - a² + 2b - b², which reaches 1.5 most cheaply at a = b = 1/2."""
    a, b = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1)
    table = pd.DataFrame({"a": zero + a * unit, "b": zero + b * unit})
    square = FunctionTransformer(np.square)
    terms = (MinMaxScaler((-1, 0)), square) if zero else (MinMaxScaler(), make_union("passthrough", square))
    model = make_pipeline(*terms, LinearRegression()).fit(table, 2 * (a + b) - a**2 - b**2)
    features = dict.fromkeys(table, mc.Feature(kind="real"))
    problem = mc.Problem(model, data=table, features=features, target=mc.Target(low=1.5))
    result = problem.solve({"a": zero, "b": zero}, engine="boxes", time_limit=10)
    assert result.status == "optimal"
    assert result.lower_bound <= 1 <= result.cost + 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_follower_crosses_a_jump_only_as_its_parents_allow(seed, boxes_alone):
    """Quantiles jump at the row's own values. A hair less of a gains, as would a hair less of c."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, 10, (200, 4)), columns=list("abcd"))
    table.loc[:59, "a"], table.loc[30:89, "c"] = 5.0, 5.0
    model = make_pipeline(
        FunctionTransformer(np.log1p), QuantileTransformer(n_quantiles=20), LinearRegression()
    )
    model.fit(table, model[:-1].fit_transform(table) @ [-1, 0, -1, 2])
    row = dict.fromkeys(table, 5.0)
    needed = model.predict(pd.DataFrame([row]))[0] + rng.uniform(0.5, 0.9)
    features = {"a": mc.Feature(), "b": mc.Feature(role="immutable"), "c": mc.Feature(role="mutable")}
    features = {name: replace(feature, bounds=(0, 10)) for name, feature in features.items()}
    problem = mc.Problem(
        model,
        data=table,
        features=features | {"d": mc.Feature(bounds=(0, 10))},
        scm=mc.SCM({"c": "b - 0.01 * a"}),
        target=mc.Target(low=needed),
    )
    result = problem.solve(row, engine="boxes", time_limit=20)
    steps = np.r_[-5:5:401j, -1e-9, 1e-9, -4e-15]
    a, d = (each.ravel() for each in np.meshgrid(steps, steps))
    works = model.predict(pd.DataFrame({"a": 5 + a, "b": 5.0, "c": 5 - 0.01 * a, "d": 5 + d})) >= needed
    least = (np.abs(a) + np.abs(d))[works].min() / 10
    assert result.status == "optimal"
    assert least - 0.005 <= result.lower_bound <= least


@pytest.mark.slow
@pytest.mark.parametrize("follows", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_real_actions_overshoot_along_a_ramp_with_steps_in_it(seed, follows, boxes_alone):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, 10, (300, 3)), columns=list("abc"))
    trees = GradientBoostingRegressor(n_estimators=15, max_depth=2, learning_rate=0.5, random_state=0)
    model = VotingRegressor([("trees", trees), ("line", LinearRegression())])
    model.fit(table, table.sum(axis=1) + 3 * np.sin(2 * table).sum(axis=1))
    row, changes = dict.fromkeys(table, 4.0), np.arange(-40, 61) / 10
    a, b = np.meshgrid(changes, changes, indexing="ij")
    ends = pd.DataFrame({"a": 4 + a.ravel(), "b": 4 + b.ravel(), "c": 4 + follows * a.ravel() / 2})
    scores = model.predict(ends).reshape(a.shape)
    needed = scores[40, 40] + 1.5
    features = dict.fromkeys("ab", mc.Feature(bounds=(0, 10))) | {"c": mc.Feature(role="mutable")}
    scm = mc.SCM({"c": f"{follows / 2} * a"})
    problem = mc.Problem(model, data=table, features=features, scm=scm, target=mc.Target(low=needed))
    result = problem.solve(row, engine="boxes", robust=mc.Robust(overshoot=1), time_limit=20)
    assert result.status == "optimal"

    def worst(a, b):
        a, b = (np.clip(4 + x.ravel(), 0, 10) for x in np.meshgrid(*np.outer([a, b], np.linspace(1, 2, 200))))
        return model.predict(pd.DataFrame({"a": a, "b": b, "c": 4 + follows * (a - 4) / 2})).min()

    assert worst(*(result.counterfactual[name] - 4 for name in "ab")) >= needed
    is_cheaper = (np.abs(a) + np.abs(b) < 10 * result.lower_bound) & (scores >= needed)
    assert all(worst(*plan) < needed for plan in zip(a[is_cheaper], b[is_cheaper], strict=True))
