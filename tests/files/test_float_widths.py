"""A text file keeps no width of float. An answer is right in the width of training, or carries a warning."""

import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import mace_causal as mc
from tests.predictors import zoo

RNG = np.random.default_rng(0)
DECIMALS = pd.DataFrame({"pay": RNG.uniform(0, 9, 300).round(1), "debt": RNG.uniform(0, 9, 300).round(1)})
INTEGERS = (10 * DECIMALS).round().astype(int) * [1000, 1]
GOOD = (DECIMALS["pay"] - DECIMALS["debt"] + RNG.normal(0, 1, 300) > 1).astype(int)


def boosted():
    return xgboost.XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1)


def loaded(folder, model, data, name="train.csv", more=""):
    skops.io.dump(model, folder / "model.skops")
    if data is not None:
        (data.to_csv if name.endswith(".csv") else data.to_parquet)(folder / name, index=False)
    source = "" if data is None else f'data = "{name}"'
    (folder / "p.toml").write_text(f'format = 1\n{source}\n[model]\npath = "model.skops"\n{more}')
    return mc.load_problem(folder / "p.toml")


def wrong(model, results, types):
    """The results that the model contradicts, on columns of these types."""
    before, after = (
        model.predict(pd.DataFrame([getattr(result, row) for result in results]).astype(types))
        for row in ("factual", "counterfactual")
    )
    return [
        result
        for result, was, is_now in zip(results, before, after, strict=True)
        if not is_now or was != (result.status == "already_accepted")
    ]


def is_warned(result):
    return any("Parquet" in warning for warning in result.warnings)


@pytest.mark.parametrize("data", [INTEGERS, INTEGERS // [1000, 1]], ids=["large", "small"])
def test_integers_that_the_model_shows_were_float32_are_scaled_so_and_stay_whole(tmp_path, data):
    model = make_pipeline(MinMaxScaler(), boosted()).fit(data.astype("float32"), GOOD)
    results = loaded(tmp_path, model, data).solve_many(data[:40])
    assert not wrong(model, results, "float32")
    assert not any(map(is_warned, results))
    assert all(type(value) is int for result in results for value in result.counterfactual.values())


@pytest.mark.parametrize("data", [DECIMALS, INTEGERS], ids=["decimals", "integers"])
def test_trees_behind_a_scaler_that_shows_no_width_get_a_warning_that_parquet_ends(tmp_path, data):
    model = make_pipeline(StandardScaler(), boosted()).fit(data[:200].astype("float32"), GOOD[:200])
    results = loaded(tmp_path, model, data).solve_many(data[:40])
    assert all(map(is_warned, results))

    results = loaded(tmp_path, model, data.astype("float32"), "train.parquet").solve_many(data[:40])
    assert not wrong(model, results, "float32")
    assert not any(map(is_warned, results))


def test_a_plan_for_a_sum_of_unknown_width_works_in_both_or_gets_a_warning(tmp_path):
    """Far from 0, float32 is coarser than the last digit of a plan."""
    data = (DECIMALS + 20_000).assign(kids=GOOD.index % 3)
    types = {"pay": "float32", "debt": "float32"}
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data[:200].astype(types), GOOD[:200])
    assert wrong(model, mc.Problem(model, data=data).solve_many(data[:30]), types)

    results = loaded(tmp_path, model, data).solve_many(data[:30])
    assert all(map(is_warned, wrong(model, results, types)))
    assert not wrong(model, results, {})


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (boosted(), DECIMALS),
        (zoo.lgbm(), DECIMALS),
        (RandomForestClassifier(3, max_depth=3, random_state=0), DECIMALS),
        (LogisticRegression(), DECIMALS),
        (make_pipeline(StandardScaler(), LogisticRegression()), INTEGERS),
        (make_pipeline(StandardScaler(), boosted()), DECIMALS),
        (make_pipeline(MinMaxScaler(), boosted()), INTEGERS),
    ],
)
def test_float64_gets_no_warning_where_it_is_shown_or_makes_no_difference(tmp_path, model, data):
    results = loaded(tmp_path, model.fit(data, GOOD), data).solve_many(data[:12])
    assert not wrong(model, results, {})
    assert not any(map(is_warned, results))


@pytest.mark.parametrize("width", ["float32", "float64"])
def test_a_model_that_shows_float32_asks_for_its_data(tmp_path, width):
    model = make_pipeline(MinMaxScaler(), boosted()).fit(DECIMALS.astype(width), GOOD)
    bounds = "[features.pay]\nbounds = [0, 9]\n[features.debt]\nbounds = [0, 9]\n"
    result = loaded(tmp_path, model, None, more=bounds).solve(DECIMALS.iloc[0])
    assert any("Name its training data" in warning for warning in result.warnings) == (width == "float32")
