"""The directions and the overshoot that `init` proposes, on models whose shape is known."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mace_causal import Robust, load_problem


def grid(**values):
    return pd.MultiIndex.from_product(values.values(), names=values).to_frame(index=False)


LOANS = grid(income=range(10), debt=range(10), shoe=range(3))
WORTH = LOANS["income"] - LOANS["debt"]
HELPFUL = {"income": "increase", "debt": "decrease"}
HARMFUL = {"income": "decrease", "debt": "increase"}
GRADES = np.select([WORTH < -2, WORTH > 2], ["a", "c"], "b")


@pytest.fixture
def directions(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, data, labels, **more_columns):
        skops.io.dump(model.fit(data, labels), "model.skops")
        data.assign(**more_columns).to_csv("train.csv", index=False)
        assert cli("init", "train.csv", "--model", "model.skops").status == 0
        features = tomllib.loads(Path("problem.toml").read_text(encoding="utf-8"))["features"]
        return {name: keys["direction"] for name, keys in features.items() if "direction" in keys}

    return run


@pytest.mark.parametrize(
    ("model", "labels", "label_name", "wanted"),
    [
        (LogisticRegression(), WORTH > 0, "label", HELPFUL),
        (LogisticRegression(), WORTH > 0, "defaulted", HARMFUL),
        (RidgeClassifier(), WORTH > 0, "label", HELPFUL),
        (RidgeClassifier(), WORTH > 0, "defaulted", HARMFUL),
        (RidgeClassifier(), GRADES, "label", HELPFUL),
        (DecisionTreeClassifier(random_state=0), GRADES, "label", HELPFUL),
        (LinearRegression(), WORTH, "label", HELPFUL),
        (LinearRegression(), WORTH, "days_late", HARMFUL),
    ],
)
def test_directions_lead_to_the_target(directions, model, labels, label_name, wanted):
    assert directions(model, LOANS, labels, **{label_name: labels}) == wanted


def test_only_a_clear_trend_gets_a_direction(directions):
    data = grid(rising=range(3), u=range(9), mixed=range(2), weak=range(2), sex=range(2), age=range(20, 23))
    value = (
        3 * data["rising"]
        + (data["u"] - 3) ** 2 / 2
        + data["mixed"] * np.where(data["sex"], 6, -3)
        + 0.01 * data["weak"]
        - 3 * data["age"]
    )
    # Age rises although the model would have it fall, and sex is immutable.
    assert directions(DecisionTreeRegressor(), data, value) == {"rising": "increase", "age": "increase"}


def test_a_category_has_no_direction_even_if_it_is_a_number(directions):
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["debt"]), remainder="passthrough"), LinearRegression()
    )
    assert directions(model, LOANS, WORTH) == {"income": "increase"}


def test_gaps_and_rare_values_do_not_hide_a_trend(directions):
    data = LOANS.assign(income=LOANS["income"].where(LOANS.index % 7 > 0), liens=(LOANS.index % 50 == 1) * 1)
    value = data["income"].fillna(5) - 100 * data["liens"]
    found = directions(DecisionTreeRegressor(random_state=0), data[["income", "liens"]], value)
    assert found == {"income": "increase", "liens": "decrease"}


def test_the_draft_keeps_plans_out_of_the_cracks_in_a_model(directions):
    data = grid(income=range(101))
    directions(DecisionTreeClassifier(), data, data["income"].isin([18, 25]) | (data["income"] >= 60))
    problem = load_problem("problem.toml")
    assert problem.solve({"income": 20}, robust=Robust()).counterfactual == {"income": 25}
    assert problem.solve({"income": 20}).counterfactual == {"income": 60}
