import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

from mace_causal import Set
from mace_causal.files.results import read_results
from tests.runtime.toys import RULE


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Worker processes are dear, and have tests of their own."""
    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(RULE)
    Path("rows.csv").write_text("who,salary,balance\n007,75000,25000\nb,200000,50000\n")


def test_plans_go_to_standard_output_and_the_summary_to_standard_error(cli):
    run = cli("solve", "p.toml", "rows.csv", "--id", "who")
    assert run.status == 0
    assert run.out.startswith("Row 0 (007)\nDo:\n  raise salary from 75,000 to at least 85,000\n")
    assert "Row 1 (b)\nAlready accepted" in run.out
    assert run.err == "2 rows: 1 already_accepted, 1 optimal.\n"


@pytest.mark.parametrize("out", ["o.jsonl", "o.csv", "o.parquet"])
def test_a_bad_row_names_its_line_and_the_others_go_on(cli, out):
    Path("rows.csv").write_text("salary,balance\nlots,1\n\n,1\n75000,25000\n")
    for flags in ((), ("--resume",)):
        run = cli("solve", "p.toml", "rows.csv", "--out", out, *flags)
        assert (run.status, run.out) == (1, "")
        rows, _, (first, second, third) = zip(*read_results(out), strict=True)
        assert rows == (0, 1, 2)
        assert first.message.startswith("rows.csv, line 2, column 'salary'")
        assert second.message.startswith("rows.csv, line 4: 'salary' is missing")
        assert third.actions == {"salary": Set(85000)}


def test_an_unexpected_exception_costs_its_row(cli, monkeypatch):
    monkeypatch.setattr("mace_causal.engines.start", lambda *_: 1 / 0)
    run = cli("solve", "p.toml", "rows.csv")
    assert run.status == 1
    assert "rows.csv, line 2: Solving it raised ZeroDivisionError" in run.out
    assert "Already accepted" in run.out


@pytest.mark.parametrize(
    ("flags", "actions"),
    [(("--method", "mace"), {"balance": {"set": 30000}}), (("--radius", "0.01"), {"salary": {"set": 88200}})],
)
def test_options_reach_the_solver(cli, flags, actions):
    assert cli("solve", "p.toml", "rows.csv", "--out", "o.jsonl", *flags).status == 0
    assert json.loads(Path("o.jsonl").read_text().splitlines()[0])["actions"] == actions


def test_alternatives_share_their_row(cli):
    run = cli("solve", "p.toml", "rows.csv", "--alternatives", 3, "--out", "o.csv")
    assert run.err.startswith("2 rows")
    plans = [(row, list(result.actions)) for row, _, result in read_results("o.csv")]
    assert plans == [(0, ["salary"]), (0, ["balance"]), (1, [])]
    assert "Row 0, plan 2 of 2" in cli("solve", "p.toml", "rows.csv", "--alternatives", 3).out


def test_flags_win_over_the_problem_files_table(cli):
    Path("p.toml").write_text(RULE + '[table]\ndecimal = ","\n')
    Path("rows.csv").write_text("salary;balance\n75.000;25.000\n")
    assert "from 75,000 to" in cli("solve", "p.toml", "rows.csv").out
    assert "from 75 to" in cli("solve", "p.toml", "rows.csv", "--decimal", ".").out


@pytest.mark.parametrize(
    ("changed", "flags", "said"),
    [
        ("p.toml", (), "the problem file changed"),
        ("train.csv", (), "the problem's train.csv changed"),
        ("rows.csv", (), "the file of rows changed"),
        (None, ("--epsilon", "0.01"), "--epsilon changed"),
        (None, ("--id", "who"), "--id changed"),
    ],
)
def test_a_run_is_not_resumed_once_anything_has_changed(cli, changed, flags, said):
    shutil.copy("rows.csv", "train.csv")
    Path("p.toml").write_text('data = "train.csv"\n' + RULE)
    assert cli("solve", "p.toml", "rows.csv", "--out", "o.csv").status == 0
    before = Path("o.csv").read_bytes()
    if changed:
        Path(changed).write_text(Path(changed).read_text().replace("000", "001", 1))
    run = cli("solve", "p.toml", "rows.csv", "--out", "o.csv", "--resume", *flags)
    assert run.status == 2
    assert said in run.err
    assert Path("o.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--out", "o.txt"), ".jsonl, .csv or .parquet"),
        (("--out", "nowhere/o.csv"), "no folder"),
        (("--out", "rows.csv", "--overwrite"), "is an input"),
        (("--out", "mine.csv"), "--overwrite"),
        (("--out", "o.csv", "--resume", "--overwrite"), "not both"),
        (("--resume",), "--out"),
        (("--out", "o.csv", "--id", "name"), "no column 'name'"),
        (("--out", "o.csv", "--method", "mnit"), "'mint'"),
    ],
)
def test_bad_usage_touches_no_file(cli, flags, said):
    Path("mine.csv").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = cli("solve", "p.toml", "rows.csv", *flags)
    assert run.status == 2
    assert said in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
