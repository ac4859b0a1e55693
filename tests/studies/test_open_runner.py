"""Someone's own method, other SCMs and robustness, in a world small enough to work out by hand.

The rule is x + y >= 10, with y = 2 x + noise, and both ranges are 10. From (1, 2), x must rise by 7/3.
"""

import json
import sys
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.studies.code_digests import object_digest

DATA = pd.DataFrame({"x": [1.0, 4.0], "y": [2.0, 8.0]})
FEATURES = dict.fromkeys("xy", mc.Feature(bounds=(0, 10)))
FILE = """format = 1
data = "people.csv"
[model]
rule = "x + y >= 10"
[features]
x = { bounds = [0, 10] }
y = { bounds = [0, 10] }
[scm.equations]
y = "SLOPE * x"
"""
METHODS = """
from mace_causal import Set

def far(row, setting):
    from HELPER import STEP
    print("thinking")
    return {"x": Set(row["x"] + STEP)}

def broken(row, setting):
    return 1 / 0

def lonely(row): ...
"""
_numbers = count()


def problem(slope=2, data=DATA):
    return mc.Problem("x + y >= 10", data=data, features=FEATURES, scm=mc.SCM({"y": f"{slope} * x"}))


def run(*out, **settings):
    return mc.run_experiment(*out, **{"datasets": problem(), "engines": "smt", **settings})


def raising_x_to(value, row, setting):
    return {"x": mc.Set(value)}


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The name of a module of methods in the working folder, beside a problem file."""
    name = f"mine_{next(_numbers)}"
    (tmp_path / f"{name}.py").write_text(METHODS.replace("HELPER", f"{name}_helper"))
    (tmp_path / f"{name}_helper.py").write_text("STEP = 3\n")
    (tmp_path / "loan.toml").write_text(FILE.replace("SLOPE", "2"))
    DATA.to_csv(tmp_path / "people.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return name


def test_every_plan_is_judged_by_the_same_yardstick():
    methods = {
        "far": partial(raising_x_to, 4),
        "short": partial(raising_x_to, 2),
        "outside": partial(raising_x_to, 11),
        "wrapped": lambda row, setting: setting.problem.solve(row, engine="smt"),
    }
    table = run(methods=["mint", "mace", methods]).set_index("method")
    costs = {"nearest": 0.9, "mint": 7 / 30, "far": 0.3, "short": 0.1, "outside": 1, "wrapped": 7 / 30}
    assert table["cost"].to_dict() == pytest.approx(costs | {"mace": 0.7}, abs=1e-4)
    assert list(table["gap"]) == pytest.approx(list(table["cost"] - 7 / 30), abs=1e-4)
    assert list(table.index[~table["valid"]]) == ["short"]
    assert set(table.index[~table["allowed"]]) - {"mace"} == {"outside"}
    assert list(table["status"][list(methods)]) == ["feasible", "unknown", "unknown", "feasible"]
    assert table["improving"].isna().all()


@pytest.mark.parametrize(
    ("method", "status", "message"),
    [
        (lambda row, setting: None, "unknown", "no plan"),
        (lambda row, setting: row["z"], "error", "KeyError (test_open_runner.py, line"),
        (lambda row, setting: sys.exit(3), "error", "SystemExit"),
        (lambda row, setting: [1, 2], "error", "not list"),
        (lambda row, setting: {"x": 4}, "error", "must be Set(...) or Add(...)"),
        (lambda row, setting: {"z": mc.Set(4)}, "error", "Unknown feature 'z'"),
        (lambda row, setting: {"x": mc.Set(np.nan)}, "error", "finite number"),
        (lambda row, setting: {"x": mc.Set(np.ones(2))}, "error", ""),
    ],
)
def test_a_method_that_fails_is_recorded_and_the_run_goes_on(method, status, message):
    _, own, mint = run(methods=[method, "mint"]).to_dict("records")
    assert (own["status"], mint["status"]) == (status, "optimal")
    assert message in own["message"]


def test_a_method_cannot_spoil_what_the_next_one_is_given():
    def vandal(row, setting):
        row["x"] = setting.data.loc[0, "x"] = 9.0

    def witness(row, setting):
        return {"x": mc.Set(row["x"] + 3 * setting.data.loc[0, "x"])}

    assert run(methods=[vandal, witness])["actions"].iloc[-1] == {"x": mc.Set(4.0)}


def test_only_a_plan_on_a_cause_improves_the_outcome():
    scm = mc.SCM({"skill": "x", "y": "skill"})
    data = DATA.assign(skill=DATA["x"])
    hiring = mc.Problem(
        "y >= 5", data=data, features=FEATURES, scm=scm, outcome=mc.Outcome("skill", "skill >= 4")
    )
    methods = {"study": partial(raising_x_to, 5), "cram": lambda row, setting: {"y": mc.Set(5)}}
    table = run(datasets=hiring, methods=methods).set_index("method").loc[["study", "cram"]]
    assert (list(table["valid"]), list(table["improving"])) == ([True, True], [True, False])


def test_plans_are_made_under_one_scm_and_judged_under_another():
    scms = ["own", "linear", {"timid": mc.SCM({"y": "x"})}]
    steep = problem(slope=6)
    table = run(datasets=steep, scms=scms, judge="linear").set_index("scm").loc[["own", "linear", "timid"]]
    assert list(table["cost"]) == pytest.approx([1 / 10, 7 / 30, 7 / 20], abs=1e-4)
    assert list(table["valid"]) == [False, True, True]
    assert list(table["gap"]) == pytest.approx(list(table["cost"] - 7 / 30), abs=1e-4)


def test_under_robustness_a_plan_must_hold_and_is_set_against_the_robust_optimum(tmp_path):
    methods = ["mint", {"tight": partial(raising_x_to, 3.5)}]
    table = run(tmp_path, methods=methods, robust=["none", "drift.y=1"]).set_index(["requirement", "method"])
    assert table.loc[("drift.y=1", "mint"), "cost"] == pytest.approx(8 / 30, abs=1e-4)
    tight = table.xs("tight", level="method")
    assert list(tight["valid"]) == [True, False]
    assert list(tight["gap"]) == pytest.approx([0.25 - 7 / 30, 0.25 - 8 / 30], abs=1e-4)
    scores = pd.read_csv(tmp_path / "experiment-scores.csv").query("method == 'tight'")
    assert scores[["requirement", "valid, %"]].to_numpy().tolist() == [["none", 100], ["drift.y=1", 0]]
    assert list(scores["mean gap"].isna()) == [False, True]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"methods": {"mine": partial(raising_x_to, 5)}}, "the code of mine"),
        ({"datasets": problem(slope=3)}, "the input Problem 1"),
        ({"datasets": problem(data=DATA + 0.5)}, "the input Problem 1"),
        ({"judge": mc.SCM({"y": "3 * x"})}, "the input SCM judge"),
    ],
)
def test_a_changed_object_is_not_resumed(tmp_path, monkeypatch, change, name):
    monkeypatch.setattr("mace_causal.studies.experiment.Experiment.report", lambda _: [])

    def settings():
        return {"methods": {"mine": partial(raising_x_to, 4)}, "judge": mc.SCM({"y": "x"})}

    first = run(tmp_path, **settings())
    pd.testing.assert_frame_equal(run(tmp_path, resume=True, **settings()), first)
    with pytest.raises(mc.RecourseError, match=f"{name} changed.*overwrite=True"):
        run(tmp_path, resume=True, **settings() | change)


def test_code_in_a_notebook_counts_by_what_it_does():
    def digest(text):
        scope = {"__name__": "__main__"}
        exec(text, scope)
        return object_digest(scope["plan"])

    text = "K = 2\ndef far(x): return [K * v + 1 for v in x]\ndef plan(row, setting): return far(row)\n"
    assert digest(text) == digest(f"other = 1\n\n{text}# resume=True\n")
    edits = [text.replace(*edit) for edit in (("K = 2", "K = 3"), ("+ 1", "+ 2"), ("+ 1", "- 1"))]
    assert len(set(map(digest, [text, *edits]))) == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "mint"}, "Did you mean 'methods'"),
        ({"people": "many"}, "people: It must be a whole number"),
        ({"seeds": [object()]}, "seeds cannot be"),
        ({"methods": {"mint": raising_x_to}}, "'mint' is taken"),
        ({"methods": [raising_x_to]}, r"two arguments, \(row, setting\)"),
        ({"scms": "liner"}, "Did you mean 'linear'"),
        ({"scms": mc.SCM({"z": "x"})}, "Under the SCM 'SCM 1': Unknown feature 'z'"),
        ({"robust": "radius"}, "robust takes none, own"),
        ({"robust": "own"}, r"a \[robust\] table"),
        ({"robust": "drift.z=1"}, "'z'"),
        ({"resume": True}, "needs the folder"),
        ({"methods": "icr"}, "icr needs a confidence. Give the setting confidences"),
        ({"over": "subpopulation"}, "over needs a confidence"),
        ({"confidences": 90}, "above 0 and below 1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(mc.RecourseError, match=message):
        run(**settings)


def test_a_method_joins_from_the_command_line_and_is_not_resumed_once_edited(cli, module, tmp_path):
    (tmp_path / "flat.toml").write_text(FILE.replace("SLOPE", "1"))
    command = ["experiment", "--dataset", "loan.toml", "--engine", "smt", "--judge", "flat.toml"]
    command += ["--method", f"{module}:far", "--method", f"{module}:broken"]
    done = cli(*command)
    assert done.status == 1
    assert f"ZeroDivisionError ({module}.py, line 10)" in done.err
    assert "thinking" not in done.out
    records = [json.loads(line) for line in (tmp_path / "results/experiment-records.jsonl").open()]
    score = {"allowed": True, "violations": [], "valid": False, "improving": None, "cost": 0.3}
    assert records[1]["score"] == score | {"gap": pytest.approx(0.3 - 0.35, abs=1e-4)}

    assert cli(*command, "--resume").out == done.out
    (tmp_path / f"{module}_helper.py").write_text("STEP = 4\n")
    refused = cli(*command, "--resume")
    assert (refused.status, f"the code of {module}:far" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:plan", "there is no module 'absent'"),
        ("MODULE:fat", "Did you mean 'far'"),
        ("MODULE.py:far", "not of the form module:function"),
        ("MODULE:lonely", "two arguments"),
        ("MODULE", "named as module:function"),
    ],
)
def test_a_method_that_cannot_be_called_is_refused_before_any_work(cli, module, tmp_path, name, message):
    refused = cli("experiment", "--dataset", "loan.toml", "--method", name.replace("MODULE", module))
    assert (refused.status, message in refused.err) == (2, True), refused.err
    assert not (tmp_path / "results").exists()


def test_a_file_cannot_name_code_to_run(cli, module, tmp_path):
    (tmp_path / "study.toml").write_text(f'format = 1\nmethods = ["{module}:far"]\n')
    refused = cli("experiment", "study.toml")
    assert refused.status == 2
    assert "study.toml, methods: A file cannot name code to run" in refused.err
    assert module not in sys.modules


@pytest.mark.slow
def test_a_method_that_kills_its_process_costs_only_its_own_rows():
    def fatal(row, setting):
        import os

        os._exit(1)

    far = {"far": lambda row, setting: {"x": mc.Set(4)}}
    table = run(methods=[fatal, far, "mint"], n_jobs=2)
    assert list(table["status"]) == ["feasible", "error", "feasible", "optimal"]
    assert "died" in table["message"][1]


def test_in_a_world_each_persons_own_noise_decides(monkeypatch):
    monkeypatch.setattr("mace_causal.studies.cohorts._TRAINING", 100)
    models = []

    def nudge(row, setting):
        models.append(setting.model)
        return {"x2": mc.Set(row["x2"] + 1.5)}

    table = run(datasets="3var-noncausal", methods=nudge, people=20).query("method == 'nudge'")
    world = mc.datasets.world("3var-noncausal", 10_000)
    new, noise = world.data.loc[table["row"]], world.noise.loc[table["row"]]
    new = new.assign(x2=new["x2"] + 1.5)
    y = 1 / (1 + np.exp(-new["x1"] - new["x2"])) >= noise["y"]
    accepted = models[0].predict(new.assign(x3=new["x1"] + new["x2"] + y + noise["x3"])) == 1
    assert (list(table["improving"]), list(table["valid"])) == (list(y), list(accepted))
    assert (set(y), set(accepted)) == ({True, False},) * 2
    assert list(table["cost"]) == pytest.approx([1.5] * 20)


def test_each_confidence_is_a_setting_beside_the_robust_ones():
    """With fresh standard normal noise, 3 x + noise >= 10 has probability p at x = (10 + z(p)) / 3."""
    scm = mc.SCM({"y": "2 * x"}, noise={"y": norm(0, 1)})
    features = {"x": FEATURES["x"], "y": mc.Feature(bounds=(-100, 100), role="mutable")}
    noisy = mc.Problem("x + y >= 10", data=DATA, features=features, scm=scm)
    levels = []

    def fixed(row, setting):
        levels.append(setting.confidence and setting.confidence.level)
        return {"x": mc.Set(3.7)}

    axes = {"confidences": [0, 0.75, 0.95], "over": "subpopulation", "robust": ["none", "drift.y=2"]}
    table = run(datasets=noisy, methods=["mint", fixed], **axes).set_index("method")
    optima = [(7 + margin) / 30 for margin in (0, norm.ppf(0.75), norm.ppf(0.95), 2)]
    assert list(table.loc["mint", "cost"]) == pytest.approx(optima, abs=1e-3)
    assert levels == [None, 0.75, 0.95, None]
    assert list(table.loc["fixed", "valid"]) == [True, True, False, False]
    assert list(table.loc["fixed", "gap"]) == pytest.approx([0.27 - cost for cost in optima], abs=1e-3)


def test_a_method_counts_by_the_model_and_the_laws_that_it_holds():
    def digest(label=1, spread=1):
        tree = DecisionTreeClassifier(random_state=0).fit(DATA, [0, label])
        scm = mc.SCM({"y": "x"}, noise={"y": norm(0, spread)})
        np.random.random()
        return object_digest(lambda row, setting: (tree, scm))

    assert digest() == digest()
    assert len({digest(), digest(label=2), digest(spread=2)}) == 3


def test_under_a_confidence_the_judges_own_laws_say_what_improves():
    """Skill is 4 or more with probability 0.9 from x = 4 + 1.28 s, where s is the spread of its noise."""

    def scm(spread):
        return mc.SCM({"skill": "x"}, noise={"skill": norm(0, spread)})

    outcome = mc.Outcome("skill", "skill >= 4")
    hiring = mc.Problem(
        "x >= 3", data=DATA[["x"]], features={"x": FEATURES["x"]}, scm=scm(1), outcome=outcome
    )
    scms = ["own", {"wide": scm(2)}]
    table = run(datasets=hiring, methods=["mint", "icr"], scms=scms, judge=scm(1.5), confidences=0.9)[1:]
    z = norm.ppf(0.9)
    assert list(table["cost"]) == pytest.approx([0.2, (3 + z) / 10, 0.2, (3 + 2 * z) / 10], abs=1e-3)
    assert list(table["improving"]) == [False, False, False, True]
