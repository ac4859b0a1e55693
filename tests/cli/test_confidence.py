"""A confidence from a problem file and flags to results, their verification, letters and an audit."""

import json
import math

import pandas as pd
import pytest

import mace_causal as mc
from mace_causal.files.results import read_results
from tests.noise.worlds import NAMES, noise_of, truth

HEAD = """format = 1
data = "train.csv"
[model]
rule = "x1 + x2 + x3 >= 0"
[features]
x1 = { bounds = [-20, 20], scale = 1 }
x2 = { bounds = [-20, 20], scale = 1 }
x3 = { bounds = [-20, 20], scale = 1 }
[outcome]
name = "y"
goal = "y == 1"
"""
STATED = """[scm.equations]
x2 = "x1"
x3 = "x1 + x2"
y = "1 if sigmoid(x1 + x2 + x3) >= noise else 0"
[scm.noise]
x2 = { law = "norm" }
x3 = { law = "norm", loc = 0, scale = 1 }
y = { law = "uniform" }
"""
FITTED = """[scm.fit]
x2 = ["x1"]
x3 = ["x1", "x2"]
y = ["x1", "x2", "x3"]
"""
ICR = ("--method", "icr", "--confidence", 0.9)
QUICK = ("--samples", 40, "--epsilon", 0.01)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth("causal", noise_of(400, 0)).to_csv("train.csv", index=False)
    pd.DataFrame([[-1, -1, -2], [2, 2, 4]], columns=NAMES).to_csv("people.csv", index=False)
    (tmp_path / "stated.toml").write_text(HEAD + STATED)
    (tmp_path / "fitted.toml").write_text(HEAD + FITTED)
    return tmp_path


@pytest.mark.parametrize("out", ["r.jsonl", "r.csv", "r.parquet"])
def test_a_closed_form_is_saved_and_verified_with_its_proof(cli, folder, out):
    assert cli("solve", "stated.toml", "people.csv", *ICR, "--out", out).status == 0
    (_, _, plan), (_, _, accepted) = read_results(folder / out)
    assert plan.cost == pytest.approx((math.log(9) + 4) / 4, abs=1e-4)
    assert (plan.confidence.level, plan.probability.exact, accepted.status) == (0.9, True, "already_accepted")
    run = cli("verify", "stated.toml", out, "--proofs")
    assert (run.status, "2 hold" in run.out, "1 confirmed" in run.out) == (0, True, True)


@pytest.mark.parametrize("problem", ["stated.toml", "fitted.toml"])
@pytest.mark.parametrize("method", ["mint", "icr"])
@pytest.mark.slow
def test_verify_works_the_probability_out_again(cli, folder, problem, method):
    flags = ("--method", method, "--confidence", 0.9, "--over", "subpopulation", *QUICK)
    assert cli("solve", problem, "people.csv", *flags, "--out", "r.jsonl").status == 0
    assert cli("verify", problem, "r.jsonl").status == 0
    saved, other = map(json.loads, (folder / "r.jsonl").read_text().splitlines())
    saved["confidence"]["level"] = 0.98
    saved["probability"] |= {"estimate": 0.99, "at_least": 0.99}
    (folder / "r.jsonl").write_text(f"{json.dumps(saved)}\n{json.dumps(other)}\n")
    run = cli("verify", problem, "r.jsonl")
    assert (run.status, "not 0.9900" in run.out) == (1, True)


def test_a_letter_gives_the_chance_and_promises_nothing(cli, folder):
    cli("solve", "fitted.toml", "people.csv", "--confidence", 0.9, *QUICK, "--out", "r.jsonl")
    assert cli("letters", "fitted.toml", "r.jsonl", "--out", "letters").status == 0
    text = " ".join(min((folder / "letters").glob("*.txt")).read_text().split())
    assert "at least 90 in 100 to meet our requirements" in text
    assert "would meet" not in text
    peers = mc.load_problem("stated.toml").solve(
        dict.fromkeys(NAMES, -1), confidence=mc.Confidence(0.9, "subpopulation")
    )
    assert "Your own chance may be lower" in " ".join(peers.letter().split())


def test_an_audit_says_what_its_plans_must_reach(cli, folder):
    run = cli("audit", "stated.toml", "people.csv", *ICR)
    sentence = "with a probability of at least 0.9, over the individual"
    assert sentence in run.err
    assert sentence in (folder / "audit.html").read_text()
    assert json.loads((folder / "audit.json").read_text())["overall"]["plans"] == 1
    assert "scenarios that were drawn" not in run.err
    assert (
        "scenarios that were drawn"
        in cli("audit", "fitted.toml", "people.csv", *ICR, *QUICK, "--overwrite").err
    )


def test_a_run_is_not_resumed_under_another_confidence(cli):
    cli("solve", "stated.toml", "people.csv", *ICR, "--out", "r.jsonl")
    run = cli("solve", "stated.toml", "people.csv", *ICR, "--seed", 1, "--out", "r.jsonl", "--resume")
    assert (run.status, "--seed" in run.err) == (2, True)


@pytest.mark.slow
def test_check_names_the_laws_and_a_mechanism_that_fits_better(cli, folder):
    assert "its noise is norm(loc=0.0, scale=1.0)" in cli("check", "stated.toml").out
    assert "clearly better" not in cli("check", "fitted.toml").out
    data = pd.read_csv("train.csv")
    data.assign(x2=data.x2 + data.x1**2).to_csv("train.csv", index=False)
    causes = cli("check", "fitted.toml").out
    assert 'mechanism = "gp" fits clearly better' in causes.partition("  x2 = ")[2].partition("  x3 = ")[0]
    (folder / "fitted.toml").write_text(
        HEAD + '[scm]\nmechanism = "gp"\n[scm.fit]\nx2 = ["x1"]\ny = ["x1"]\n'
    )
    causes = cli("check", "fitted.toml").out
    assert ("x2 = a Gaussian process of x1" in causes, "clearly better" in causes) == (True, False)


@pytest.mark.parametrize(
    ("law", "words"),
    [
        ('{ law = "normal" }', "Did you mean 'norm'"),
        ('{ law = "norm", sd = 1 }', "Unknown parameter 'sd'"),
        ('{ law = "gamma" }', "needs its parameter 'a'"),
        ('{ law = "norm", scale = -1 }', "out of range"),
        ('{ law = "norm", scale = "1" }', "without quotes"),
        ("{ scale = 1 }", "Name the law"),
        ('"norm"', "a SciPy name with its parameters"),
    ],
)
def test_a_bad_law_is_named_with_its_key(cli, folder, law, words):
    (folder / "stated.toml").write_text(HEAD + STATED.replace('{ law = "norm" }', law))
    run = cli("check", "stated.toml")
    assert run.status == 2
    assert all(part in run.err for part in ("stated.toml", "scm.noise.x2", words))


def test_flags_that_do_not_go_together_are_refused(cli, folder):
    assert "goes with --confidence" in cli("solve", "stated.toml", "people.csv", "--samples", 5).err
    (folder / "stated.toml").write_text(HEAD + STATED + "[robust]\novershoot = 1\n")
    assert "--plain" in cli("solve", "stated.toml", "people.csv", *ICR).err
    assert cli("solve", "stated.toml", "people.csv", *ICR, "--plain").status == 0
