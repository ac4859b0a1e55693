"""Runs and experiments that the release began go on under today's code."""

import inspect
import json
from pathlib import Path

import pytest
import typer

SOLVE = ["solve", "problem.toml", "people.tsv", "--id", "customer", "--engine", "smt"]
SOLVE += ["--separator", "tab", "--missing", "none", "--resume", "--out"]
STUDY = ["experiment", "study.toml", "--resume", "--out"]
PACKAGED = ["experiment", "--dataset", "salary", "--dataset", "german", "--dataset", "adult"]
PACKAGED += ["--engine", "smt", "--people", 1, "--resume", "--out"]


@pytest.fixture(autouse=True)
def _after_an_upgrade(enter, cli, tmp_path, monkeypatch):
    """Every test here runs as if mace-causal and a library were newer than those that wrote the files."""
    for name in ("mace_causal", "highspy"):
        installed = tmp_path / "site" / f"{name}-99.0.dist-info"
        installed.mkdir(parents=True)
        (installed / "METADATA").write_text(f"Name: {name}\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert cli("--version").out == "mace-causal 99.0\n"
    enter("runs")


@pytest.fixture
def new_flag(monkeypatch):
    """Give `solve` a flag `--patience`, of which no other code knows."""
    run = typer.Typer.__call__

    def run_with_flag(app, *arguments, **keywords):
        command = next(c for c in app.registered_commands if (c.name or c.callback.__name__) == "solve")
        original = command.callback

        def solve(patience, **others):
            original(**others)

        flag = inspect.Parameter("patience", inspect.Parameter.KEYWORD_ONLY, default=3, annotation=int)
        solve.__signature__ = inspect.Signature([*inspect.signature(original).parameters.values(), flag])
        command.callback = solve
        return run(app, *arguments, **keywords)

    monkeypatch.setattr(typer.Typer, "__call__", run_with_flag)


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def assert_same_answers(records, whole):
    """A later engine may prove another bound within epsilon, and takes its own time."""
    for now, then in zip(records, lines(whole), strict=True):
        near = {key: pytest.approx(then[key], abs=1e-4) for key in ("cost", "lower_bound")}
        assert {key: now[key] for key in then} == then | near | {"seconds": now["seconds"]}


@pytest.mark.parametrize("name", ["stopped.jsonl", "stopped.csv", "stopped.parquet"])
def test_an_interrupted_run_resumes_to_a_whole_one(cli, read_back, name):
    mark = lines(f"{name}.checkpoint")[-1]
    assert 0 < mark["items"] < 16
    done = Path(name.replace(".parquet", ".parquet.partial")).read_bytes()[: mark["size"]]

    run = cli(*SOLVE, name)
    assert (run.status, f"Resuming after {mark['items']} of 16 rows" in run.err) == (0, True), run.err
    records = read_back(name)
    assert_same_answers(records, "whole.jsonl")
    # A row that was solved again would not take the very same time.
    assert all(repr(record["seconds"]).encode() in done for record in records[: mark["items"]])


def test_an_interrupted_experiment_resumes_to_a_whole_one(cli):
    records = Path("stopped/study-records.jsonl")
    done = records.read_bytes()
    assert 0 < done.count(b"\n") < 18
    run = cli(*STUDY, "stopped")
    assert run.status == 0, run.err
    assert records.read_bytes().startswith(done)
    assert_same_answers(lines(records), "whole/study-records.jsonl")
    for table in ("study-coverage.csv", "study-improvement.csv"):
        assert Path("stopped", table).read_text() == Path("whole", table).read_text()
    manifest = json.loads(Path("stopped/study-manifest.json").read_text())
    assert [v["mace-causal"] for v in (*manifest["earlier_versions"], manifest["versions"])] == [
        "0.1.0",
        "99.0",
    ]


@pytest.mark.parametrize(("command", "folder"), [(STUDY, "whole"), (PACKAGED, "packaged")])
@pytest.mark.slow
def test_a_finished_experiment_is_tabulated_again_without_solving(cli, command, folder):
    names = {path.name for path in Path(folder).iterdir()}
    before = {path: path.read_bytes() for path in Path(folder).glob("*.json*")}
    tables = {path: path.read_text() for path in Path(folder).glob("*.csv")}
    assert (len(before), len(tables)) == (3, 4)
    for path in [*tables, *Path(folder).glob("*.png")]:
        path.unlink()
    run = cli(*command, folder)
    assert run.status == 0, run.err
    assert {path: path.read_bytes() for path in before} == before
    assert {path: path.read_text() for path in tables} == tables
    assert {path.name for path in Path(folder).iterdir()} >= names


@pytest.mark.usefixtures("new_flag")
def test_a_flag_that_the_checkpoint_lacks_stands_at_its_default(cli):
    before = Path("stopped.jsonl").read_bytes()
    run = cli(*SOLVE, "stopped.jsonl", "--patience", 4)
    assert (run.status, ": --patience changed since" in run.err) == (2, True), run.err
    assert Path("stopped.jsonl").read_bytes() == before
    for flag in ((), ("--patience", 3)):
        run = cli(*SOLVE, "whole.jsonl", *flag)
        assert (run.status, "Resuming after 16 of 16 rows" in run.err) == (0, True), run.err


def test_a_setting_that_the_checkpoint_lacks_stands_at_its_default(cli):
    checkpoint = Path("whole/study-records.jsonl.checkpoint")
    first, *marks = lines(checkpoint)
    del first["fingerprint"]["the setting time_limit"]
    checkpoint.write_text("".join(json.dumps(line) + "\n" for line in (first, *marks)))
    run = cli(*STUDY, "whole", "--time-limit", 5)
    assert (run.status, ": the setting time_limit changed since" in run.err) == (2, True), run.err
    assert cli(*STUDY, "whole").status == 0


def test_an_option_that_the_checkpoint_holds_must_still_match(cli):
    run = cli(*SOLVE, "stopped.jsonl", "--missing", "unknown", "--loosen")
    assert (run.status, ": --missing and --loosen changed since" in run.err) == (2, True), run.err
