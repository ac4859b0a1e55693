"""Folders that MLflow itself has saved."""

import json
import shutil
from importlib import import_module

import catboost
import lightgbm
import numpy as np
import pytest
import statsmodels.formula.api as smf
import xgboost
import yaml
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression

import mace_causal as mc
from mace_causal.files.models import load_model
from tests.libraries.onnx_graphs import body
from tests.predictors import zoo

pytestmark = pytest.mark.filterwarnings("ignore")

X = zoo.table()[zoo.NUMBERS].dropna()
Y = zoo.outcome("binary")[X.index]
ROWS = X.iloc[[X.sum(axis=1).argmax(), X.sum(axis=1).argmin(), 0, 1]]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    # The columns are not in the models' order.
    X[["income", "years"]].to_csv("data.csv", index=False)
    ROWS.to_csv("rows.csv", index=False)


def save(flavour, model, path="model", *, signed=False, **options):
    shutil.rmtree(path, ignore_errors=True)
    signature = import_module("mlflow.models").infer_signature(X) if signed else False
    saver = import_module(f"mlflow.{flavour}")
    saver.save_model(model, path, pip_requirements=["numpy"], signature=signature or None, **options)
    return path


def problem_file(tmp_path, text='[model]\npath = "model"'):
    (tmp_path / "problem.toml").write_text(f'format = 1\ndata = "data.csv"\n{text}\n')
    return "problem.toml"


def costs(problem):
    results = problem.solve_many(ROWS)
    assert {result.status for result in results} == {"already_accepted", "optimal"}
    return [result.cost for result in results]


def logistic(strength=1.0):
    return LogisticRegression(C=strength).fit(X, Y)


def light():
    return lightgbm.LGBMClassifier(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1).fit(X, Y)


def cat():
    return catboost.CatBoostClassifier(5, verbose=0, thread_count=1, allow_writing_files=False).fit(X, Y)


LIGHTGBM_TYPES = ["collections.OrderedDict", "lightgbm.basic.Booster", "lightgbm.sklearn.LGBMClassifier"]
FLAVOURS = {
    "sklearn, skops": (logistic, {"serialization_format": "skops"}),
    "sklearn, pickle": (logistic, {"serialization_format": "cloudpickle"}),
    "xgboost": (lambda: xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(X, Y), {}),
    "lightgbm, booster": (lambda: light().booster_, {}),
    "lightgbm, skops": (light, {"serialization_format": "skops", "skops_trusted_types": LIGHTGBM_TYPES}),
    "catboost": (cat, {}),
    "statsmodels, pickle": (lambda: smf.logit("y ~ years + income", X.assign(y=Y)).fit(disp=0), {}),
    # These have no names but the signature's.
    "onnx": (lambda: body(seed=2).gemm(1).then("Sigmoid").model(), {"signed": True}),
    "sklearn, array": (
        lambda: LogisticRegression().fit(X.to_numpy(), Y),
        {"signed": True, "serialization_format": "skops"},
    ),
    "xgboost, array": (
        lambda: xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(X.to_numpy(), Y).get_booster(),
        {"signed": True},
    ),
}


@pytest.mark.parametrize("name", FLAVOURS)
def test_a_folder_gives_the_plans_of_the_model_inside(name, tmp_path):
    fit, options = FLAVOURS[name]
    save(name.partition(",")[0], fit(), **options)
    if is_pickle := name.endswith("pickle"):
        with pytest.raises(mc.RecourseError, match="--allow-pickle"):
            mc.load_problem(problem_file(tmp_path))
    problem = mc.load_problem(problem_file(tmp_path), allow_pickle=is_pickle)
    assert costs(problem) == pytest.approx(costs(mc.Problem(fit(), data=X)), abs=1e-4)


def test_a_folder_serves_every_command_and_its_changes_are_noticed(cli, tmp_path):
    def signed(strength, path="model"):
        fitted = LogisticRegression(C=strength).fit(X.to_numpy(), Y)
        return save("sklearn", fitted, path, signed=True, serialization_format="skops")

    assert cli("init", "data.csv", "--model", signed(1.0), "--out", "problem.toml").status == 0
    assert cli("check", "problem.toml").status == 0
    solve = ("solve", "problem.toml", "rows.csv", "--out", "plans.jsonl")
    assert cli(*solve, "--jobs", 2).status == 0
    assert cli(*solve, "--resume").status == 0
    assert "are as recorded" in cli("verify", "problem.toml", "plans.jsonl").err
    assert (
        "The model differs" in cli("verify", "problem.toml", "plans.jsonl", "--model", signed(0.1, "new")).err
    )

    shutil.copy("new/model.skops", "model/model.skops")
    assert "The model differs" in cli("verify", "problem.toml", "plans.jsonl").err
    resumed = cli(*solve, "--resume")
    assert resumed.status != 0
    assert "model.skops" in resumed.err


def test_a_folder_can_be_a_challenger_an_equation_or_the_plausibility(tmp_path):
    fitted = {
        "model": logistic(),
        "other": logistic(0.01),
        "income": LinearRegression().fit(X[["years"]], X.income),
        "forest": IsolationForest(n_estimators=3, contamination=0.01, random_state=0).fit(X),
    }
    for path, model in fitted.items():
        trusted = ["sklearn.tree._tree.Tree"]
        save("sklearn", model, path, serialization_format="skops", skops_trusted_types=trusted)
    text = (
        'plausibility = "forest"\n[model]\npath = "model"\n[scm.equations]\nincome = { path = "income" }\n'
        '[robust]\nmodels = [{ path = "other" }]'
    )
    result = mc.load_problem(problem_file(tmp_path, text)).solve({"years": 1, "income": 0.3})
    end = np.array([[result.counterfactual[name] for name in X]])
    assert [fitted[name].predict(end).item() for name in ("model", "other", "forest")] == [1, 1, 1]
    assert set(result.evidence.files) == {"data.csv", "other", "income", "forest"}


def edited(tmp_path, change):
    manifest = tmp_path / save("sklearn", logistic(), serialization_format="skops") / "MLmodel"
    content = yaml.safe_load(manifest.read_text())
    change(content)
    manifest.write_text(json.dumps(content))
    return manifest.parent


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_no_path_leads_out_of_the_folder(way, tmp_path):
    outside = tmp_path / "outside.skops"
    name = {"relative": "../outside.skops", "absolute": str(outside), "link": "model.skops"}[way]
    folder = edited(tmp_path, lambda content: content["flavors"]["sklearn"].update(pickled_model=name))
    (folder / "model.skops").rename(outside).parent.joinpath("model", "model.skops").symlink_to(outside)
    with pytest.raises(mc.RecourseError, match=r"leads out of the folder.*own path"):
        load_model(folder)
    assert type(load_model(outside)) is LogisticRegression


def test_a_folder_of_code_is_refused(tmp_path):
    folder = edited(tmp_path, lambda content: content["flavors"].pop("sklearn"))
    with pytest.raises(mc.RecourseError, match=r"'python_function'.*running its code.*'sklearn'"):
        load_model(folder)
    assert type(load_model(save("sklearn", logistic(), serialization_format="skops"))) is LogisticRegression


@pytest.mark.parametrize(
    "text", ["", "flavors: [", "flavors: {sklearn: 1}", "flavors: !!python/name:builtins.dict"]
)
def test_a_damaged_manifest_is_refused(text, tmp_path):
    with pytest.raises(mc.RecourseError, match="no file MLmodel"):
        load_model(tmp_path)
    (tmp_path / "MLmodel").write_text(text)
    with pytest.raises(mc.RecourseError, match="MLmodel cannot be read"):
        load_model(tmp_path)
