"""`verify` on ranges and robust cases. The rule accepts 10 to 12, and 30 or more."""

import json
import math
import shutil
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

from mace_causal import RecourseError, Robust, load_problem
from mace_causal.files.results import read_results
from tests.cli.test_robust import CAUSED, problem_with

HOLDS = "Results: 1 hold, 0 fail, 0 have no plan.\n"
NO_CASES = {"radius": 0, "models": 0, "scms": 0, "price": 0}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x,y\n0,0\n")


def solve(cli, problem, *flags, **changes):
    assert cli("solve", problem, "rows.csv", "--out", "o.jsonl", *flags).status == 0
    saved = json.loads(Path("o.jsonl").read_text()) | changes
    Path("edited.jsonl").write_text(json.dumps(saved))
    return problem, "edited.jsonl"


def span(low, high, open_ended=False, **more):
    return {"ranges": {"x": {"low": low, "high": high, "open_ended": open_ended, **more}}}


def save_model(path, cut):
    skops.io.dump(LogisticRegression().fit(pd.DataFrame({"x": [cut - 1, cut]}), [0, 1]), path)


@pytest.mark.parametrize("out", ["o.jsonl", "o.csv", "o.parquet"])
def test_ranges_and_an_endless_overshoot_come_back_from_every_format(cli, out):
    Path("rows.csv").write_text("x\n0\n50\n")
    cli("solve", problem_with("overshoot = inf"), "rows.csv", "--out", out)
    plan, accepted = (result for *_, result in read_results(out))
    assert (plan.ranges, plan.ranges.open_ended, accepted.ranges) == ({"x": (30, 100)}, {"x"}, None)
    assert plan.robust.overshoot == math.inf
    assert cli("verify", "p.toml", out, "--proofs").status == 0


def test_only_the_flag_or_an_overshoot_puts_ranges_in_a_file(cli):
    cli("solve", problem_with(""), "rows.csv", "--out", "plain.csv")
    cli("solve", "p.toml", "rows.csv", "--out", "ranges.csv", "--ranges")
    plain, ranges = (pd.read_csv(name).iloc[0] for name in ("plain.csv", "ranges.csv"))
    assert (plain["plan"], "ranges" in plain.to_json()) == ("raise x from 0 to 10", False)
    assert ranges["plan"] == "raise x from 0 to between 10 and 12"
    assert json.loads(ranges["ranges"]) == span(10, 12)["ranges"]


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        (span(10, 13), "its ranges do not hold: it is turned down if it lands at x = 13"),
        (span(9, 12), "its ranges do not hold: it is turned down if it lands at x = 9"),
        (span(10, 12, open_ended=True), "does not run on to the feature's bound"),
        (span(10, 101), "goes beyond the action's limits, 0 to 100"),
        (span(11, 12), "does not hold its action"),
        (span(10, "12"), "must be a finite number"),
        (span(10, 12, in_levels=True), "whether it counts in levels"),
        ({"ranges": {}}, "not those of its actions"),
        ({**span(10, 11), "robust": NO_CASES | {"overshoot": 0.2}}, "not cover the overshoot, 10 to 12"),
        ({"robust": NO_CASES | {"overshoot": 0.3}}, "as it claims: it is turned down if it lands at x = 13"),
        ({"robust": NO_CASES | {"drift": {"x": 1}}}, "as it claims: it is turned down if it lands at x = 9"),
        ({"robust": NO_CASES | {"drift": {"z": 1}}}, "Unknown feature 'z'"),
    ],
)
def test_an_edited_claim_is_caught(cli, changes, fault):
    run = cli("verify", *solve(cli, problem_with(""), "--ranges", **changes))
    assert (run.status, "0 hold, 1 fail" in run.out) == (1, True)
    assert fault in run.out


def test_ranges_must_hold_under_the_drift_too(cli):
    run = cli("verify", *solve(cli, problem_with("drift = { x = 1 }"), "--ranges", **span(11, 12)))
    assert "its ranges do not hold: it is turned down if it lands at x = 13" in run.out


def test_an_accepted_row_that_breaks_a_rule_is_still_held_to_its_drift(cli):
    Path("rows.csv").write_text("x\n12\n")
    problem = Path(problem_with(""))
    problem.write_text('rules = ["new.x >= 50"]' + problem.read_text())
    run = cli("verify", *solve(cli, problem, robust=NO_CASES | {"drift": {"x": 1}}))
    assert "lands at x = 13" in run.out


def test_what_runs_out_of_time_is_not_passed(cli):
    run = cli("verify", *solve(cli, problem_with(""), "--ranges"), "--time-limit", 0)
    assert (run.status, "0 hold, 0 fail, 0 have no plan, 1 not checked" in run.out) == (1, True)


def test_a_plain_result_is_judged_as_plain(cli):
    files = solve(cli, problem_with('overshoot = 1\nmodels = [{ rule = "x >= 50" }]'), "--plain")
    run = cli("verify", *files, "--proofs")
    assert (run.status, run.out.startswith(HOLDS)) == (0, True)


def test_other_models_are_found_again_by_their_contents(cli):
    save_model("other.skops", 12)
    files = solve(cli, problem_with('models = [{ path = "other.skops" }]'), "--ranges")
    shutil.move("other.skops", "moved.skops")
    problem_with('models = [{ rule = "x >= 50" }, { path = "moved.skops" }]')
    assert cli("verify", *files, "--certificates", "proofs").status == 0

    save_model("newer.skops", 11)
    Path("wider.jsonl").write_text(json.dumps(json.loads(Path(files[1]).read_text()) | span(11, 12)))
    assert "lands at x = 11" in cli("verify", "p.toml", "wider.jsonl", "--model", "newer.skops").out

    shutil.copy("newer.skops", "moved.skops")
    run = cli("verify", *files, "--proofs")
    assert run.status == 1
    assert "it cannot be checked against its 1 other model(s)" in run.out
    assert "0 hold, 0 fail, 0 have no plan, 1 not checked.\nBounds: 0 confirmed" in run.out


def test_a_plan_that_fails_under_a_rival_scm_is_caught(cli):
    problem = problem_with('[[robust.scms]]\nequations = { y = "x" }', CAUSED)
    plain = {
        "actions": {"x": {"set": 10}},
        "counterfactual": {"x": 10, "y": 20},
        "cost": 0.1,
        "lower_bound": 0.1,
    }
    assert "it is turned down if it lands at y = 10" in cli("verify", *solve(cli, problem, **plain)).out


@pytest.mark.slow
def test_a_certificate_takes_the_tables_models_only_for_a_result_that_had_them():
    problem, other = load_problem(problem_with('models = [{ rule = "x >= 12" }]')), Robust(models=["x >= 11"])
    # Results hold this digest, so it must be the same in every version.
    assert problem.solve({"x": 0}).robust.digests == ("e448caf3cce40cdc",)
    for result in (problem.solve_many([{"x": 0}])[0], problem.solve({"x": 0}, robust=Robust())):
        assert "written: confirmed" in problem.certificate(result)
    result = problem.solve({"x": 0}, robust=other)
    with pytest.raises(RecourseError, match="same Robust"):
        problem.certificate(result)
    assert "written: confirmed" in problem.certificate(result, robust=other)
