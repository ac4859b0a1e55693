"""Files as people save them, from `init` to `solve`, give the plans that clean files give."""

import gzip
import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

TRAIN = pd.DataFrame(
    {
        "id": [f"00{n}" for n in range(8)],
        "net income": [1200.5, 1800.25, 2400.5, 3600.75] * 2,
        "age": [25, 61, 34, 47, 52, 29, 38, 44],
        "savings": ["none"] * 4 + ["Dépôt", "Dépôt", "NA", "NA"],
    }
)
LABELS = ["deny", "deny", "deny", "ok", "ok", "ok", "deny", "ok"]


def csv(frame, **layout):
    return frame.to_csv(index=False, **{"lineterminator": "\n", **layout})


def grouped(frame):
    return frame.assign(**{"net income": frame["net income"].map("{:,.2f}".format)})


def shouted(frame):
    loud = frame.assign(savings=" " + frame["savings"].str.upper() + " ")
    return loud.rename(columns=lambda name: f" {name.upper().replace(' ', '_')} ")


FORMS = {
    "German Excel": lambda f: csv(f, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "thousands and a byte-order mark": lambda f: csv(grouped(f)).encode("utf-8-sig"),
    "Unicode text with bare CR": lambda f: csv(f, sep="\t", lineterminator="\r").encode("utf-16"),
    "a title and empty rows": lambda f: ("Applicants,,,\n\n" + csv(f).replace("\n", "\n,,,\n")).encode(),
    "other case and spaces": lambda f: csv(shouted(f)).encode(),
    "shuffled and extra columns": lambda f: csv(f.iloc[:, ::-1].assign(note="a, b\nc")).encode(),
    "gzip": lambda f: gzip.compress(csv(f).encode()),
}


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    """A worker takes seconds to start, and reads no table."""
    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())


@pytest.fixture(scope="module")
def model():
    encoder = make_column_transformer((OneHotEncoder(), ["savings"]), remainder="passthrough")
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0)).fit(TRAIN.iloc[:, 1:], LABELS)


@pytest.fixture
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(model, "model.skops")
    Path("clean.csv").write_bytes(csv(TRAIN).encode())


def plans(cli, table, model_file="model.skops"):
    """What becomes of a table when it is both the data and the rows."""
    assert cli("init", table, "--model", model_file, "--overwrite").status == 0
    run = cli("solve", "problem.toml", table, "--id", "id", "--out", "plans.jsonl", "--overwrite")
    assert run.status == 0, run.err
    results = map(json.loads, Path("plans.jsonl").read_text(encoding="utf-8").splitlines())
    return [{key: result[key] for key in ("id", "status", "cost", "counterfactual")} for result in results]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("names", [list(FORMS)[:3], pytest.param(list(FORMS)[3:], marks=pytest.mark.slow)])
def test_every_form_gives_the_plans_of_the_clean_file(cli, model, names):
    clean = plans(cli, "clean.csv")
    assert [plan["id"] for plan in clean] == list(TRAIN["id"])
    assert [plan["status"] == "optimal" for plan in clean] == [label == "deny" for label in LABELS]
    assert set(model.predict(pd.DataFrame(plan["counterfactual"] for plan in clean))) == {"ok"}
    for name in names:
        Path("messy.csv").write_bytes(FORMS[name](TRAIN))
        assert plans(cli, "messy.csv") == clean, name
    TRAIN.to_excel("book.xlsx", index=False, startrow=2)
    assert plans(cli, "book.xlsx") == clean


@pytest.mark.usefixtures("folder")
def test_an_ambiguous_number_stops_and_an_option_settles_it(cli):
    cli("init", "clean.csv", "--model", "model.skops")
    Path("rows.csv").write_text("net income;age;savings\n3.600;47;none\n")
    run = cli("solve", "problem.toml", "rows.csv")
    assert (run.status, "--decimal" in run.err, run.out) == (2, True, "")
    assert "Already accepted" in cli("solve", "problem.toml", "rows.csv", "--decimal", ",").out
    assert "Optimal" in cli("solve", "problem.toml", "rows.csv", "--decimal", ".").out


@pytest.mark.usefixtures("folder")
def test_a_bad_cell_fails_its_row_alone_but_stops_the_data(cli):
    cli("init", "clean.csv", "--model", "model.skops")
    Path("rows.csv").write_text("net income,age,savings\nlots,47,none\n1200.5,25,nonee\n1200.5,25,none\n")
    run = cli("solve", "problem.toml", "rows.csv")
    assert run.status == 1
    for said in ("line 2", "Did you mean 'none'", "Optimal"):
        assert said in run.out
    Path("clean.csv").write_bytes(csv(TRAIN).replace("1800.25", "lots", 1).encode())
    run = cli("check", "problem.toml")
    assert (run.status, "clean.csv, line 3" in run.err) == (2, True)


@pytest.mark.usefixtures("folder")
def test_a_misread_category_mentions_the_option_that_mends_it(cli):
    cli("init", "clean.csv", "--model", "model.skops")
    Path("rows.csv").write_bytes("net income,age,savings\n1200.5,25,Dépôt\n".encode("cp850"))
    run = cli("solve", "problem.toml", "rows.csv", "--encoding", "cp1252")
    assert (run.status, "--encoding" in run.out) == (1, True)
    assert cli("solve", "problem.toml", "rows.csv", "--encoding", "cp850").status == 0
    run = cli("init", "rows.csv", "--model", "model.skops", "--encoding", "cp1252", "--overwrite")
    assert (run.status, "--encoding" in run.err) == (2, True), run.err


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_boosters_own_file_works_with_spaces_and_native_categories(cli, tmp_path, monkeypatch, library):
    booster = pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"net income": random.uniform(0, 9, 200), "home": random.choice(["rent", "own"], 200)}
    )
    data["home"] = pd.Categorical(data["home"], ["rent", "own"])
    good = (data["net income"] + 4 * (data["home"] == "own") > 7).astype(int)
    if library == "lightgbm":
        model = booster.LGBMClassifier(n_estimators=10, min_data_per_group=1, n_jobs=1, verbose=-1).fit(
            data, good
        )
        model.booster_.save_model("model")
    else:
        model = booster.XGBClassifier(n_estimators=3, n_jobs=1, enable_categorical=True).fit(data, good)
        model.save_model("model.json")
    data[:8].to_csv("rows.csv", index_label="id")
    found = plans(cli, "rows.csv", "model" if library == "lightgbm" else "model.json")
    assert [plan["status"] == "optimal" for plan in found] == list(model.predict(data[:8]) == 0)
    assert model.predict(pd.DataFrame(plan["counterfactual"] for plan in found).astype(data.dtypes)).all()


def test_flags_for_raw_rows_win_over_the_problems_table(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(
        'format = 1\n[table]\nheader_row = 2\npercent = "points"\n[model]\nrule = "x + y >= 13.5"\n'
        '[features]\nx.bounds = [0, 30]\ny.role = "immutable"\ny.kind = "real"'
    )
    Path("rows.csv").write_text("10%,50%\n")
    run = cli("solve", "p.toml", "rows.csv", "--columns", "x,y", "--percent", "y=fraction")
    assert "raise x from 10 to at least 13\n" in run.out, run.err


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("command", [("solve",), ("audit", "--out", "a.json")], ids=["solve", "audit"])
@pytest.mark.parametrize(
    ("trained", "given", "is_refused"),
    [
        ("$", "€", True),
        ("US$", "R$", True),
        ("£", "$", True),
        ("$", "US$", False),
        ("¥", "\uffe5", False),
        ("$", "", False),
        ("", "€", False),
    ],
)
def test_applicants_in_another_currency_than_the_data_are_refused(cli, command, trained, given, is_refused):
    Path("data.csv").write_text(f"id,pay\n1,{trained}100\n2,{trained}900\n", encoding="utf-8")
    Path("people.csv").write_text(f"id,pay\n1,{given}200\n", encoding="utf-8")
    Path("money.toml").write_text('format = 1\ndata = "data.csv"\n[model]\nrule = "pay >= 500"\n')
    run = cli(command[0], "money.toml", "people.csv", *command[1:])
    assert run.status == (2 if is_refused else 0)
    assert (f"'pay' in {given}, but the problem's data have it in {trained}." in run.err) == is_refused
