"""A model file from other library versions predicts what it did, with a warning, or is refused."""

import json
import os
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
import skops.io
import xgboost
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.files.models import load_model, model_files
from mace_causal.predictors.readers.versions import at_least
from tests.files import saved_models
from tests.files.saved_models import MODELS, PROBES, ROWS, THREE, TWO, calibrated

REJECTED = {"pay": 1.0, "years": 1}


def save_as(version, model, path, dump=joblib.dump):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sklearn.base.__version__", version)
        dump(model, path)
    return path


def problem_file(folder, model, more=""):
    ROWS.to_csv(folder / "train.csv", index=False)
    text = f'format = 1\ndata = "train.csv"\ntarget = 1\n[model]\npath = "{model.as_posix()}"\n{more}'
    (folder / "problem.toml").write_text(text)
    return folder / "problem.toml"


def having(model, **state):
    vars(model).update(state)
    return model


def across(version):
    """A version of scikit-learn on the other side of this one from the installed."""
    major, minor = version.split(".")
    return f"{major}.{int(minor) - 1}.9" if at_least("sklearn", version) else f"{version}.0"


def logistic(labels, **state):
    return having(LogisticRegression().fit(ROWS, labels), **state)


def samme_r():
    return having(AdaBoostClassifier(n_estimators=2).fit(ROWS, TWO), algorithm="SAMME.R")


@pytest.mark.parametrize("dump", [joblib.dump, skops.io.dump])
@pytest.mark.parametrize(
    ("version", "name", "build"),
    [
        ("1.4", "DecisionTreeClassifier", lambda: DecisionTreeClassifier(max_depth=1).fit(ROWS, TWO)),
        ("1.6", "AdaBoostClassifier", samme_r),
        ("1.6", "AdaBoostClassifier", lambda: make_pipeline("passthrough", FrozenEstimator(samme_r()))),
        ("1.6", "LogisticRegression", lambda: logistic(THREE, solver="newton-cholesky")),
        ("1.8", "LogisticRegression", lambda: logistic(TWO, multi_class="multinomial")),
        ("1.8", "LogisticRegression", lambda: logistic(THREE, multi_class="ovr")),
        ("1.8", "LogisticRegression", lambda: logistic(THREE, solver="liblinear")),
        ("1.8", "MaxAbsScaler", lambda: having(MaxAbsScaler().fit(ROWS), clip=True)),
        ("1.8", "OneHotEncoder", lambda: OneHotEncoder(handle_unknown="warn", max_categories=2).fit(ROWS)),
        ("1.10", "CalibratedClassifierCV", MODELS["calibrated logistic"]),
    ],
)
def test_a_type_that_changes_between_the_versions_is_refused(tmp_path, version, name, build, dump):
    path = save_as(across(version), build(), tmp_path / "model", dump)
    with pytest.raises(mc.RecourseError, match=rf"{across(version)}.*{name} predicts diff.*the model again"):
        load_model(path, allow_pickle=True)


@pytest.mark.parametrize(
    ("version", "build"),
    [
        ("1.8", lambda: logistic(TWO, solver="liblinear")),
        ("1.8", lambda: logistic(THREE, multi_class="multinomial")),
        ("1.8", lambda: having(SelectFromModel(None), estimator_=logistic(THREE, solver="liblinear"))),
        ("1.10", lambda: calibrated(LinearSVC(), "sigmoid")),
        ("1.10", lambda: calibrated(DecisionTreeClassifier(max_depth=2), "isotonic")),
    ],
)
def test_its_unchanged_siblings_load(tmp_path, version, build):
    load_model(save_as(across(version), build(), tmp_path / "model"), allow_pickle=True)


@pytest.mark.skipif(at_least("sklearn", "1.10"), reason="From 1.10, calibrators ignore decision_function.")
def test_calibrated_lightgbm_is_refused_across_its_new_decision_function(tmp_path):
    model = MODELS["calibrated lightgbm"]()
    state = vars(model.calibrated_classifiers_[0].estimator)
    if state.pop("_fitted_with_feature_names", None) is None:
        state["_fitted_with_feature_names"] = True
    joblib.dump(model, tmp_path / "model")
    with pytest.raises(mc.RecourseError, match=r"pip install 'lightgbm[<>]"):
        load_model(tmp_path / "model", allow_pickle=True)


def pickled(protocol):
    return lambda model, path: path.write_bytes(pickle.dumps(model, protocol))


def compressed(method):
    return lambda model, path: joblib.dump(model, path, compress=method)


@pytest.mark.parametrize(
    "dump", [skops.io.dump, *map(pickled, (0, 2, 5)), *map(compressed, ("zlib", "gzip", "bz2", "xz", "lzma"))]
)
def test_every_format_tells_its_versions(tmp_path, dump):
    path = save_as(
        "1.5.2", [logistic(TWO), MODELS["xgboost"](), MODELS["lightgbm"]()], tmp_path / "m.pkl", dump
    )
    with model_files(allow_pickle=True) as files:
        files.load(path)
    assert files.origins[0].versions == {"sklearn": "1.5.2", "xgboost": xgboost.__version__, "lightgbm": "4"}
    assert len(files.warnings) == 1


def test_results_carry_a_warning_for_each_file_of_another_version(tmp_path):
    model = save_as("1.5.2", logistic(TWO), tmp_path / "model.skops", skops.io.dump)
    save_as(
        "1.4.0", LinearRegression().fit(ROWS[["years"]], ROWS["pay"]), tmp_path / "pay.skops", skops.io.dump
    )
    problem = problem_file(tmp_path, model, '[scm.equations]\npay = { path = "pay.skops" }')
    warnings = " ".join(mc.load_problem(problem).solve(REJECTED).warnings)
    assert f"model.skops was saved under scikit-learn 1.5.2, and {sklearn.__version__} is" in warnings
    assert "pay.skops was saved under scikit-learn 1.4.0" in warnings

    skops.io.dump(logistic(TWO), model)
    assert "saved under" not in str(mc.load_problem(problem_file(tmp_path, model)).solve(REJECTED).warnings)


@pytest.mark.parametrize(
    ("version", "options", "refusal"),
    [
        ([2, 1, 4], {}, None),
        ([9, 0, 0], {}, None),
        ([1, 5, 2], {}, "Fit the model again"),
        ([9, 0, 0], {"booster": "dart"}, None if at_least("xgboost", "3.4") else "Install XGBoost 9.0.0"),
    ],
)
def test_xgboost_files_tell_their_version(tmp_path, version, options, refusal):
    booster = saved_models.xgb(**options).fit(ROWS, TWO).get_booster()
    booster.set_attr(scikit_learn='{"_estimator_type": "classifier"}')
    path = tmp_path / "model.json"
    path.write_text(json.dumps({**json.loads(booster.save_raw("json")), "version": version}))
    if refusal:
        with pytest.raises(mc.RecourseError, match=refusal):
            load_model(path)
    else:
        with model_files(allow_pickle=False) as files:
            files.load(path)
        assert f"XGBoost {'.'.join(map(str, version))}" in files.warnings[0]


@pytest.mark.parametrize("command", ["init", "check"])
@pytest.mark.parametrize("lost", ["coef_", "copy"], ids=["our reader", "its predict"])
def test_a_model_that_lacks_an_attribute_is_an_error_that_names_the_version(tmp_path, cli, command, lost):
    model = MODELS["imputed"]()
    delattr(model[-1] if lost == "coef_" else model[0], lost)
    path = save_as("1.5.2", model, tmp_path / "model.pkl")
    problem = problem_file(tmp_path, path)
    drafting = (tmp_path / "train.csv", "--model", path, "--out", tmp_path / "draft.toml")
    run = cli(command, *(drafting if command == "init" else [problem]), "--allow-pickle")
    assert run.status == 2
    assert lost in run.err
    assert "model.pkl was saved under scikit-learn 1.5.2" in run.err


def test_a_file_that_does_not_load_names_its_version(tmp_path):
    path = save_as("1.2.2", logistic(TWO), tmp_path / "model.pkl", pickled(2))
    path.write_bytes(path.read_bytes().replace(b"._logistic", b"._vanished"))
    with pytest.raises(mc.RecourseError, match=r"cannot be read.*scikit-learn 1\.2\.2.*Fit the model again"):
        load_model(path, allow_pickle=True)


SAVED = sorted(Path(os.environ["SAVED_MODELS"]).glob("*/*")) if "SAVED_MODELS" in os.environ else []


@pytest.mark.parametrize(
    "path", [p for p in SAVED if p.suffix != ".json"], ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_file_that_other_versions_really_saved_is_refused_or_predicts_the_same(tmp_path, path):
    """`.ci/versions` saves them."""
    try:
        mc.load_problem(problem_file(tmp_path, path), allow_pickle=True)
    except mc.RecourseError as error:
        refusal = str(error)
    else:
        model = load_model(path, allow_pickle=True)
        original = np.array(json.loads((path.parent / "answers.json").read_text())[path.stem])
        if path.suffix == ".ubj":
            assert model.inplace_predict(PROBES) == pytest.approx(original[:, 1], abs=1e-6)
        else:
            assert model.predict_proba(PROBES) == pytest.approx(original, abs=1e-6)
        return
    assert "saved under" in refusal
    assert path.name != "xgboost.ubj"
