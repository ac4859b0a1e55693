"""Runs and experiments that the release began go on under today's code."""

import json
from pathlib import Path

import pytest

SOLVE = ["solve", "problem.toml", "people.tsv", "--id", "customer", "--engine", "smt"]
SOLVE += ["--separator", "tab", "--missing", "none", "--resume", "--out"]
STUDY = ["experiment", "study.toml", "--resume", "--out"]
PACKAGED = ["experiment", "--dataset", "salary", "--dataset", "german", "--dataset", "adult"]
PACKAGED += ["--engine", "smt", "--people", 1, "--resume", "--out"]


@pytest.fixture(autouse=True)
def _in_the_folder(enter):
    enter("runs")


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


@pytest.mark.parametrize(("command", "folder"), [(STUDY, "whole"), (PACKAGED, "packaged")])
def test_a_finished_experiment_is_tabulated_again_without_solving(cli, command, folder):
    names = {path.name for path in Path(folder).iterdir()}
    before = {path: path.read_bytes() for path in Path(folder).glob("*-records.*")}
    tables = {path: path.read_text() for path in Path(folder).glob("*.csv")}
    assert (len(before), len(tables)) == (2, 4)
    for path in [*tables, *Path(folder).glob("*.png")]:
        path.unlink()
    run = cli(*command, folder)
    assert run.status == 0, run.err
    assert {path: path.read_bytes() for path in before} == before
    assert {path: path.read_text() for path in tables} == tables
    assert {path.name for path in Path(folder).iterdir()} >= names
