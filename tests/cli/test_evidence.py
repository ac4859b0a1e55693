"""Evidence and the lender's whole decision in results files, and what `verify` says of them."""

import csv
import hashlib
import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import mace_causal as mc
from mace_causal.files.results import read_results

PROBLEM = """
format = 1
data = "train.csv"
target = { label = 1, probability = 0.6 }
policy = ["late == -9 or late + wait >= 6", 'note != "a; b"']
[model]
path = "model.txt"
[features]
income = { bounds = [0, 100], kind = "integer" }
late = { bounds = [0, 80], codes = [-9], role = "immutable" }
wait = { kind = "integer", bounds = [0, 3], default = 0 }
note = { categories = ["none", "a; b"] }
"""
ROWS = """income,late,note,wishes
20,-9,none,"{""income"": {""step"": 25}}"
80,4,none,
20,1,a; b,
80,-9.0,none,
oops,9,none,
"""
SOLVE = ("solve", "p.toml", "rows.csv", "--preferences", "wishes", "--engine", "smt", "--out")
FORMATS = ["o.jsonl", "o.csv", "o.parquet"]
TRAIN = pd.DataFrame({"income": [*range(0, 100, 2)], "late": [-9, 3, 20, 40, 70] * 10})


def fitted(cut):
    model = LGBMClassifier(n_estimators=2, learning_rate=0.5, min_child_samples=2, verbose=-1, n_jobs=1)
    return model.fit(TRAIN, (TRAIN["income"] > cut).astype(int))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(PROBLEM)
    Path("rows.csv").write_text(ROWS)
    TRAIN.to_csv("train.csv", index=False)
    (model := fitted(50)).booster_.save_model("model.txt")
    return model


def sha256sum(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def results(name):
    return [result for _, _, result in read_results(name)]


def replace_in(name, old, new):
    text = Path(name).read_bytes().decode()
    assert old in text
    Path(name).write_bytes(text.replace(old, new).encode())


@pytest.mark.parametrize("out", FORMATS)
def test_the_whole_decision_comes_back_from_every_format_and_verifies(cli, model, out):
    assert cli(*SOLVE, out).status == 1
    stepped, waiting, stuck, accepted, error = saved = results(out)
    assert (stepped.actions, stepped.preferences) == ({"income": mc.Set(70)}, {"income": {"step": 25}})
    figures = model.predict_proba(pd.DataFrame({"income": [20, 70], "late": -9}))[:, 1]
    assert [stepped.prediction.before, stepped.prediction.after] == pytest.approx(figures)
    assert (waiting.actions, waiting.rejected_by) == (
        {"wait": mc.Set(2)},
        ("late == -9 or late + wait >= 6",),
    )
    assert stuck.rejected_by == ("the model", "late == -9 or late + wait >= 6", 'note != "a; b"')
    assert (stuck.status, stuck.prediction.after) == ("infeasible", None)
    assert stuck.conflict == mc.load_problem("p.toml").solve(stuck.factual, engine="smt").conflict
    assert (accepted.status, accepted.factual["late"], error.status) == ("already_accepted", -9, "error")

    (evidence,) = {result.evidence for result in saved}
    hashes = [evidence.model, evidence.problem, evidence.input, *evidence.files.values()]
    assert hashes == [sha256sum(name) for name in ("model.txt", "p.toml", "rows.csv", "train.csv")]
    assert evidence.cutoff == "gives 1 a probability of at least 0.6"
    run = cli("verify", "p.toml", out, "--proofs", "--rows", "rows.csv", "--strict")
    assert (
        run.out == "Results: 3 hold, 0 fail, 2 have no plan.\nBounds: 3 confirmed, 0 refuted, 0 timed out.\n"
    )
    assert (run.status, run.err.count("\n"), "are as recorded" in run.err) == (0, 1, True)


def test_a_table_shows_them_in_columns_of_their_own(cli):
    cli(*SOLVE, "o.csv")
    first = pd.read_csv("o.csv").iloc[0]
    assert first["prediction_before"] < 0.6 <= first["prediction_after"]
    assert (first["rejected_by"], first["evidence_model"]) == ("the model", sha256sum("model.txt"))
    assert json.loads(first["preferences"]) == {"income": {"step": 25}}
    assert (
        json.loads(first["details"])
        .keys()
        .isdisjoint(["prediction", "rejected_by", "preferences", "evidence"])
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("p.toml", "format = 1", "format = 1 # checked", ["The problem differs"]),
        ("p.toml", "0.6", "0.61", ["The problem differs", "The cut-off differs", "are not checked"]),
        ("rows.csv", "oops", "1", ["The input differs"]),
        ("train.csv", "\n0,", "\n1,", ["The problem's file train.csv differs"]),
        ("o.jsonl", '"version": "', '"version": "0.0.', ["The version differs"]),
    ],
)
def test_verify_says_once_what_differs_and_fails_only_if_strict(cli, name, old, new, words):
    cli(*SOLVE, "o.jsonl")
    replace_in(name, old, new)
    run = cli("verify", "p.toml", "o.jsonl", "--rows", "rows.csv")
    assert run.status == 0
    assert all(part in line for part, line in zip(words, run.err.splitlines(), strict=True))
    assert cli("verify", "p.toml", "o.jsonl", "--rows", "rows.csv", "--strict").status == 1


AUDIT = ("audit", "p.toml", "rows.csv", "--engine", "smt", "--no-lasting", "--no-reasons")


def test_verify_compares_the_evidence_of_an_audit(cli):
    cli(*AUDIT)
    verify = ("verify", "p.toml", "audit.json", "--rows", "rows.csv")
    run = cli(*verify, "--strict")
    assert (run.status, "the input, the cut-off and the version are as recorded" in run.err) == (0, True)
    assert "not worked out again" in run.out

    fitted(40).booster_.save_model("model.txt")
    replace_in("p.toml", "0.6", "0.61")
    replace_in("rows.csv", "oops", "1")
    run = cli(*verify)
    differing = [line.partition(" differs")[0] for line in run.err.splitlines()]
    assert (run.status, differing) == (0, ["The model", "The problem", "The input", "The cut-off"])
    assert cli(*verify, "--strict").status == 1

    replace_in("audit.json", '"evidence"', '"other"')
    run = cli(*verify, "--strict")
    assert (run.status, "The audit holds no evidence" in run.err) == (1, True)


@pytest.mark.parametrize(
    ("name", "text", "flags", "words"),
    [
        ("a.html", "<html>", [], "give the a.json beside"),
        ("a.json", '{"overall": {}}', ["--proofs"], "no bounds to prove"),
        ("a.json", '{"row": 0}\n{"row": 1}', [], "is not an audit"),
        ("a.json", '["overall"]', [], "is not an audit"),
        ("a.json", '{"overall": {}, "evidence": {}}', [], "is not an audit"),
    ],
)
def test_verify_refuses_what_it_cannot_do_with_an_audit(cli, name, text, flags, words):
    Path(name).write_text(text)
    run = cli("verify", "p.toml", name, *flags)
    assert (run.status, words in run.err) == (2, True), run.err


def test_plans_that_another_model_accepts_still_hold_though_its_figures_differ(cli):
    cli(*SOLVE, "o.jsonl")
    fitted(40).booster_.save_model("newer.txt")
    flagged = cli("verify", "p.toml", "o.jsonl", "--model", "newer.txt")
    shutil.copy("newer.txt", "model.txt")
    assert cli("verify", "p.toml", "o.jsonl") == flagged
    assert (flagged.status, flagged.err.count("The model differs")) == (0, 1)
    assert sha256sum("newer.txt")[:12] in flagged.err


@pytest.mark.parametrize(
    ("row", "column", "cell", "fault"),
    [
        (0, "prediction_after", "0.99", "probability after the plan is"),
        (2, "prediction_before", "0.59", "probability before the plan is"),
        (2, "prediction_after", "0.9", "but no plan"),
        (0, "rejected_by", "", "rejected by the model, not by nothing"),
        (1, "rejected_by", "the model", "rejected by late == -9 or late + wait >= 6, not by the model"),
        (0, "preferences", '{"income": {"role": "immutable"}}', "income is immutable"),
    ],
)
def test_an_edited_cell_is_caught(cli, row, column, cell, fault):
    cli(*SOLVE, "o.csv")
    table = pd.read_csv("o.csv", dtype=str, keep_default_na=False)
    table.loc[row, column] = cell
    table.to_csv("edited.csv", index=False)
    run = cli("verify", "p.toml", "edited.csv")
    assert (run.status, run.out.startswith(f"Row {row}: "), fault in run.out) == (1, True, True), run.out


def test_results_from_python_match_a_file_that_states_the_same_problem(cli):
    rule, bounds = "income >= 50", [0, 100]
    Path("p.toml").write_text(f'format = 1\n[model]\nrule = "{rule}"\n[features]\nincome.bounds = {bounds}\n')
    loaded, stated = (
        mc.load_problem("p.toml"),
        mc.Problem(rule, features={"income": mc.Feature(bounds=bounds)}),
    )
    saved = [problem.solve({"income": 1}) for problem in (loaded, stated)]
    assert saved[0].evidence.problem == sha256sum("p.toml") != saved[1].evidence.problem
    lines = [json.dumps({"row": row, **result.to_dict()}) for row, result in enumerate(saved)]
    Path("o.jsonl").write_text("\n".join(lines))
    assert cli("verify", "p.toml", "o.jsonl", "--strict").status == 0


@pytest.mark.parametrize("out", FORMATS[:2])
def test_a_resumed_run_keeps_the_time_at_which_it_began(cli, monkeypatch, out):
    cli(*SOLVE, out)
    whole = results(out)
    Path(out).write_bytes(Path(out).read_bytes()[:-10])
    monkeypatch.setattr("mace_causal.assurance.evidence.now", lambda: "2099-01-01T00:00:00+00:00")
    assert "Resuming after" in cli(*SOLVE, out, "--resume").err
    assert [result.evidence for result in results(out)] == [result.evidence for result in whole]


def test_a_table_that_the_release_began_keeps_its_header_and_loses_nothing(cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "release/ce2737d/runs", "runs"))
    run = cli("verify", "problem.toml", "whole.jsonl")
    assert (run.status, "The results hold no evidence" in run.err) == (0, True)
    header = Path("stopped.csv").read_text().splitlines()[0].split(",")
    flags = ("--id", "customer", "--engine", "smt", "--separator", "tab", "--missing", "none", "--resume")
    assert cli("solve", "problem.toml", "people.tsv", *flags, "--out", "stopped.csv").status == 0
    with Path("stopped.csv").open(newline="") as file:
        assert {len(cells) for cells in csv.reader(file)} == {len(header)}
    saved = results("stopped.csv")
    assert (saved[0].evidence, saved[-1].evidence.input) == (None, sha256sum("people.tsv"))
    run = cli("verify", "problem.toml", "stopped.csv")
    without = sum(result.evidence is None for result in saved)
    assert (run.status, f"{without} of the 16 results hold no evidence" in run.err) == (0, True)
