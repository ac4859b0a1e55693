"""Model files: what loads, and what is refused."""

import pickle
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import HalvingGridSearchCV
from sklearn.preprocessing import FunctionTransformer

from mace_causal.files.models import load_model
from mace_causal.predictors.reading import read_predictor
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.goals import Target
from tests.predictors import zoo
from tests.predictors.probing import library_accepts

SKOPS = [
    "nested + forest",
    "selectors + logistic",
    "gradient boosting",
    "gradient boosting, three classes",
    "histogram boosting, native",
    "grid search",
    "tuned threshold",
    "calibrated, isotonic",
    "calibrated, xgboost",
    "lightgbm, stopped early",
]


def same_answers(loaded, name):
    rows, target = zoo.table_for(name), Target(1, 0.6)
    read_predictor(loaded, list(rows), zoo.VARIABLES, target, None)
    return (library_accepts(loaded, rows, target) == library_accepts(zoo.fitted(name), rows, target)).all()


@pytest.mark.parametrize("name", SKOPS)
def test_skops_files_load(tmp_path, name):
    skops.io.dump(zoo.fitted(name), tmp_path / "model.skops")
    assert same_answers(load_model(tmp_path / "model.skops"), name)


@pytest.mark.parametrize(
    "numbers",
    [
        np.number,
        [np.integer, np.floating],
        [int, float],
        ["int64", np.float64, pd.Int64Dtype, pd.Float64Dtype()],
    ],
)
def test_skops_files_may_select_columns_by_type_and_take_na_for_a_gap(tmp_path, numbers):
    labels = make_column_selector(dtype_include=[object, "string", pd.CategoricalDtype, bool])
    step = make_column_transformer(
        (SimpleImputer(missing_values=pd.NA), make_column_selector(dtype_include=numbers)),
        (zoo.dense(), labels),
    )
    model, rows = zoo.fit(LogisticRegression(), steps=[step]), zoo.table()
    skops.io.dump(model, tmp_path / "model.skops")
    loaded = load_model(tmp_path / "model.skops")
    assert loaded[0].transformers_[0][1].missing_values is pd.NA
    assert (loaded.predict_proba(rows) == model.predict_proba(rows)).all()
    read_predictor(loaded, list(rows), zoo.VARIABLES, Target(1), rows)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("name", ["xgboost, stopped early", "xgboost, booster"])
def test_xgboost_files_load_as_what_saved_them(tmp_path, name, suffix):
    zoo.fitted(name).save_model(tmp_path / f"model.{suffix}")
    loaded = load_model(tmp_path / f"model.{suffix}")
    assert type(loaded) is type(zoo.fitted(name))
    assert same_answers(loaded, name)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_lightgbm_files_load(tmp_path, line_end):
    path = tmp_path / "model.txt"
    zoo.fitted("lightgbm, booster").save_model(path)
    path.write_bytes(path.read_bytes().replace(b"\n", line_end))
    assert same_answers(load_model(path), "lightgbm, booster")


def test_a_skops_file_of_a_halving_search_loads(tmp_path):
    rows, labels = zoo.table()[["years"]], zoo.outcome("binary")
    search = HalvingGridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2).fit(rows, labels)
    skops.io.dump(search, tmp_path / "model.skops")
    assert (load_model(tmp_path / "model.skops").predict(rows) == search.predict(rows)).all()


def own_function(x):
    return x


def test_skops_files_with_other_types_are_refused(tmp_path):
    skops.io.dump(FunctionTransformer(own_function), tmp_path / "model.skops")
    with pytest.raises(RecourseError, match=r"not loaded.*own_function"):
        load_model(tmp_path / "model.skops")


@pytest.mark.parametrize("filename", ["model.pkl", "model.skops", "model.json", "model.txt"])
@pytest.mark.parametrize("compress", [0, 3, "gzip"])
def test_pickles_need_the_flag_whatever_their_suffix(tmp_path, filename, compress):
    joblib.dump({"any": 1}, tmp_path / filename, compress=compress)
    with pytest.raises(RecourseError, match="--allow-pickle"):
        load_model(tmp_path / filename)
    assert load_model(tmp_path / filename, allow_pickle=True) == {"any": 1}


@pytest.mark.parametrize("suffix", ["skops", "json", "ubj", "txt", "pkl"])
def test_a_file_cut_short_is_named(tmp_path, suffix):
    path, model = tmp_path / f"model.{suffix}", zoo.fitted("lda")
    if suffix in ("skops", "pkl"):
        path.write_bytes((skops.io if suffix == "skops" else pickle).dumps(model))
    else:
        zoo.fitted("lightgbm, booster" if suffix == "txt" else "xgboost, booster").save_model(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(RecourseError, match=rf"model\.{suffix} cannot be read"):
        load_model(path, allow_pickle=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot open"), (b"", "is empty"), (b"a,b\n1,2\n", "not a model"), (b'{"a": 1}', "save_model")],
)
def test_other_files_are_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(RecourseError, match=message):
        load_model(tmp_path / "model.json")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    zoo.fitted("lightgbm, booster").save_model(tmp_path / "model.txt")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(RecourseError, match=r"mace-causal\[lightgbm\]"):
        load_model(tmp_path / "model.txt")
