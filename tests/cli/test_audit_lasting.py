"""What the audit says of plans that an overshoot breaks, on a portfolio worked on paper."""

import json
import pickle
from concurrent.futures import Future
from pathlib import Path

import pytest

from mace_causal.report import overshoot
from mace_causal.results.result import Result
from mace_causal.runtime.chunks import attempt
from mace_causal.runtime.deadline import OutOfTime

# A unit costs 0.01. With an overshoot of 1:
#   from 9, the plan 10 lands on 10 or 11, and holds;
#   from 6, it can land on 14, and the cure is 30, which costs 0.24 in place of 0.04;
#   from 2, it can land on 18, and 30 is out of reach.
PROBLEM = """
format = 1
model = { rule = "10 <= x <= 12 or x >= 30" }
features.x = { kind = "integer", bounds = [0, 100], max_change = 25, direction = "increase" }
"""
ROWS = "x,town\n9,Ayr\n6,Ayr\n2,Rye\n50,Rye\n"
ON_PAPER = [("holds", 0.01, None), ("cured", 0.04, 0.24), ("incurable", 0.08, None), None]
TABLE = "[robust]\novershoot = 1\n"
PLAIN_COSTS, LASTING_COSTS = [0.01, 0.04, 0.08, 0], [0.01, 0.24, None, 0]


@pytest.fixture
def audit(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, table=""):
        Path("problem.toml").write_text(PROBLEM + table)
        Path("rows.csv").write_text(ROWS)
        out = [] if "--out" in arguments else ["--out", "audit.json"]
        done = cli("audit", "problem.toml", "rows.csv", *arguments, *out)
        return done, json.loads(Path("audit.json").read_text())

    return run


def fates(report):
    found = [person["lasting"] for person in report["people"]]
    return [fate and (fate["verdict"], fate["plain_cost"], fate["lasting_cost"]) for fate in found]


@pytest.mark.parametrize(
    ("table", "arguments", "costs"),
    [
        ("", [], PLAIN_COSTS),
        (TABLE, [], LASTING_COSTS),
        ("", ["--overshoot", 1], LASTING_COSTS),
        ("[robust]\novershoot = 0.1\n", ["--plain"], PLAIN_COSTS),
        (TABLE + 'models = [{ rule = "x >= 31" }]', [], [0.22, 0.25, None, 0]),
        (TABLE, ["--drift", "x=2"], [0.23, None, None, 0]),
    ],
)
def test_the_audit_solves_as_asked_and_tests_plain_plans_by_the_overshoot_alone(
    audit, table, arguments, costs
):
    run, report = audit(*arguments, table=table)
    assert [person["cost"] for person in report["people"]] == costs
    assert fates(report) == ON_PAPER
    assert "An overshoot of 1 breaks 2 of 3 plain plans (66.7%)." in run.err
    assert "1 with a lasting plan instead, at a median price of 0.2 " in run.err
    assert "1 proved to have no lasting plan" in run.err
    assert ("A plan counts only if" in run.err) == bool(report["robust"]) == (costs != PLAIN_COSTS)


class Couriers:
    """A pool that sends everything by pickle, as to a worker, without the wait for one to start."""

    def __init__(self, width):
        self.width = width

    def assign(self, work):
        self.work = pickle.loads(pickle.dumps(work))

    def submit(self, items):
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(attempt(self.work, pickle.loads(pickle.dumps(items))))))
        return future

    def close(self):
        assert isinstance(self.work, overshoot.Overshooting)


def test_workers_give_each_group_its_figures_in_the_page(audit, monkeypatch):
    monkeypatch.setattr("mace_causal.report.audit.Processes", Couriers)
    _, report = audit("--by", "town", "--jobs", 2, "--out", "audit.html", table="[robust]\novershoot = inf\n")
    # With no limit to the overshoot, the plan from 9 breaks too, and its cure costs 0.21.
    ayr, rye = (group["lasting"] for group in report["groups"])
    assert (ayr["verdicts"]["cured"], ayr["mean_price"]["value"]) == (2, pytest.approx(0.2))
    assert (rye["verdicts"]["incurable"], rye["mean_price"]) == (1, None)
    assert report["lasting_overshoot"] == report["robust"]["overshoot"] == "inf"
    page = Path("audit.html").read_text("utf-8")
    assert "under an overshoot of inf" in page
    assert (page.count("A lasting one costs"), page.count("No plan lasts")) == (2, 1)


def test_a_smaller_overshoot_breaks_fewer(audit):
    # From 6 the plan lands on 12 at most, and from 2 on 14.
    _, report = audit("--overshoot", 0.5)
    assert [fate and fate[0] for fate in fates(report)] == ["holds", "holds", "incurable", None]


def test_a_plan_that_cannot_be_judged_in_time_neither_holds_nor_breaks(audit, monkeypatch):
    def out_of_time(*arguments):
        raise OutOfTime

    monkeypatch.setattr(overshoot, "judge_robustly", out_of_time)
    run, report = audit("--out", "audit.html")
    lasting = report["overall"]["lasting"]
    assert (lasting["verdicts"]["undecided"], lasting["broken"]["value"], lasting["broken_at_most"]) == (
        3,
        0,
        1,
    )
    assert "could not be judged, and may break too: 3" in run.err
    assert "100% with the undecided" in Path("audit.html").read_text("utf-8")


def test_a_cure_that_is_not_found_in_time_is_not_ruled_out(audit, monkeypatch):
    monkeypatch.setattr(overshoot, "solve_rows", lambda *arguments: [Result(status="unknown")])
    run, report = audit()
    assert [fate and fate[0] for fate in fates(report)] == ["holds", "cure_unknown", "cure_unknown", None]
    assert "breaks 2 of 3" in run.err
    assert "proved" not in run.err


def test_people_with_no_plain_plan_in_time_are_counted_apart(audit):
    run, report = audit("--time-limit", 0)
    lasting = report["overall"]["lasting"]
    assert (lasting["verdicts"]["plain_unknown"], lasting["broken"]) == (3, None)
    assert "none is ruled out: 3" in run.err


def test_a_fault_in_the_test_is_an_error(audit, monkeypatch):
    monkeypatch.setattr(overshoot, "judge_robustly", lambda *arguments: 1 / 0)
    run, report = audit()
    assert (run.status, report["overall"]["lasting"]["verdicts"]["error"]) == (1, 3)
    assert "Error in testing the plain plan of row 0" in run.err


def test_it_can_be_left_out(audit):
    run, report = audit("--no-lasting", "--out", "audit.html")
    assert (report["overall"]["lasting"], fates(report)) == (None, [None] * 4)
    assert "overshoot" not in run.err + Path("audit.html").read_text("utf-8")
