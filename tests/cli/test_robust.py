"""The [robust] table and its flags, on a rule whose answers can be worked out by hand."""

import math
from contextlib import nullcontext
from pathlib import Path

import pytest

from mace_causal import RecourseError, Robust, Set, load_problem
from mace_causal.files.results import read_results

WINDOW = """
format = 1
[model]
rule = "(x >= 10 and x <= 12) or x >= 30"
[features]
x = { kind = "integer", bounds = [0, 100] }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x\n0\n")


def problem_with(table, text=WINDOW):
    Path("p.toml").write_text(f"{text}[robust]\n{table}\n")
    return "p.toml"


def test_the_table_is_the_default_of_every_query_until_one_brings_its_own():
    problem, row = load_problem(problem_with("overshoot = inf")), {"x": 0}
    assert problem.solve(row).robust.overshoot == math.inf
    assert problem.solve_many([row])[0].actions == problem.alternatives(row)[0].actions == {"x": Set(30)}
    assert not problem.score(row, {"x": Set(10)}).works
    assert problem.solve(row, robust=Robust(drift={"x": 1})).actions == {"x": Set(11)}
    assert problem.solve(row, robust=Robust()).actions == {"x": Set(10)}


@pytest.mark.parametrize(
    ("table", "flags", "value"),
    [
        ("overshoot = 1", (), 30),
        ("overshoot = 1", ("--overshoot", 0.1), 10),
        ("overshoot = 1", ("--drift", "x=1"), 31),
        ("overshoot = 1", ("--plain",), 10),
        ("overshoot = 1", ("--plain", "--drift", "x=1"), 11),
        ("drift = { x = 2 }", (), 32),
        ("drift = { x = 2 }", ("--drift", "x=0"), 10),
        ('models = [{ rule = "x >= 12" }]', (), 12),
        ('models = [{ rule = "x >= 12" }]', ("--overshoot", "inf"), 30),
    ],
)
def test_each_flag_wins_over_its_own_key(cli, table, flags, value):
    assert cli("solve", problem_with(table), "rows.csv", "--out", "o.jsonl", *flags).status == 0
    ((_, _, result),) = read_results("o.jsonl")
    assert result.actions == {"x": Set(value)}


CAUSED = """
format = 1
[model]
rule = "y >= 20"
[features]
x = { kind = "integer", bounds = [0, 100] }
y = { bounds = [0, 400], role = "mutable" }
[scm.equations]
y = "2 * x"
"""


@pytest.mark.parametrize("rival", ['equations = { y = "x" }', 'fit = { y = ["x"] }'])
def test_a_rival_scm_is_written_or_fitted_like_the_first(rival):
    Path("train.csv").write_text("x,y\n0,0\n1,1.01\n2,2.02\n3,3.03\n")
    problem = load_problem(problem_with(f"[[robust.scms]]\n{rival}", f'data = "train.csv"{CAUSED}'))
    assert problem.solve({"x": 0, "y": 0}).actions == {"x": Set(20)}


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("overshot = 1", "robust: Unknown key 'overshot'. Did you mean 'overshoot'"),
        ('overshoot = "inf"', "robust.overshoot: It must be a number or inf, without quotes"),
        ("overshoot = -1", "robust: overshoot must be a share"),
        ("drift = 2", "robust.drift: It must be a table such as"),
        ("drift = { z = 2 }", "robust: Unknown feature 'z' in drift"),
        ('models = ["b.skops"]', "robust.models: It must be a list such as [{ path"),
        ("models = [{}]", "robust.models[1]: For each model, give either path"),
        ('models = [{ path = "b.skops" }]', "robust.models[1].path: There is no file"),
        ('[[robust.scms]]\nequations = { x = "1 +" }', "robust.scms[1].equations.x: "),
    ],
)
def test_a_bad_table_is_refused_with_its_key(table, said):
    with pytest.raises(RecourseError) as error:
        load_problem(problem_with(table))
    assert f"p.toml, {said}" in str(error.value)


@pytest.mark.parametrize("entry", ["x", "=2", "x=a lot", "x=1,y=2x"])
def test_a_bad_drift_flag_is_refused(cli, entry):
    run = cli("solve", problem_with(""), "rows.csv", "--drift", entry)
    assert (run.status, "as in balance=250" in run.err) == (2, True)


def test_a_run_is_not_resumed_under_other_cases(cli):
    Path("rival.dot").write_text("digraph { x }")
    command = ("solve", problem_with('[[robust.scms]]\ngraph = "rival.dot"'), "rows.csv", "--out", "o.csv")
    assert cli(*command).status == cli(*command, "--resume").status == 0
    Path("rival.dot").write_text("digraph { x; }")
    run = cli(*command, "--resume", "--overshoot", "inf", "--drift", "x=1", "--plain", "--ranges")
    assert run.status == 2
    for changed in ("rival.dot", "--overshoot", "--drift", "--plain", "--ranges"):
        assert changed in run.err
