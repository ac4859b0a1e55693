"""The audit of a lender's whole decision, from the command and from Python, worked on paper."""

import json
from datetime import UTC, datetime
from hashlib import sha256
from html import unescape
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

import mace_causal as mc
from mace_causal.results.conflict import Conflict

# A unit of income or of dti costs 0.01, and a month of waiting 0.02. A woman's male twin earns 10 more.
PROBLEM = """
format = 1
policy = ["dti <= 35", "late == -7 or late >= 12"]
model = { rule = "income >= 50" }
scm.equations = { income = "10 if sex == 'm' else 0", late = "wait" }

[features]
sex = { categories = ["f", "m"], role = "immutable" }
income = { kind = "integer", bounds = [0, 100], max_change = 20 }
dti = { kind = "integer", bounds = [0, 100] }
late = { kind = "integer", role = "mutable", codes = [-7] }
wait = { kind = "integer", bounds = [0, 12], default = 0, direction = "increase", scale = 50 }
"""
FIXED = '"{""dti"": {""role"": ""immutable""}}"'
ROWS = f"""name,sex,income,dti,late,band,wishes
Ann,f,60,30,-7,1,
Bea,f,60,40,-7,1,
Cat,f,42,30,9,2,
Dee,f,45,30,20,2,
Eve,f,60,40,20,2,{FIXED}
Fay,f,25,30,20,2,
Gus,m,70,30,20,1,
Hal,m,70,30,-7,,
Ian,m,70,38,20,1,
"""


@pytest.fixture
def audit(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, problem=PROBLEM, rows=ROWS, out="audit.json"):
        Path("problem.toml").write_text(problem)
        Path("rows.csv").write_text(rows)
        done = cli("audit", "problem.toml", "rows.csv", "--out", out, *arguments)
        return done, json.loads(Path("audit.json").read_text()) if done.status < 2 else None

    return run


def test_those_whom_policy_declines_are_rejected_and_the_ratios_say_so(audit):
    run, report = audit("--by", "sex", "--reference", "M", "--preferences", "wishes", "--id", "name")
    assert run.status == 0
    assert [person["cost"] for person in report["people"]] == [0, 0.05, 0.14, 0.05, None, None, 0, 0, 0.03]
    women, men = report["groups"]
    assert [tuple(found.values()) for found in women["rejected_by"]] == [
        ("the model", 3, 2),
        ("dti <= 35", 2, 2),
        ("late == -7 or late >= 12", 1, 0),
    ]
    assert (women["rejected_by_policy_alone"], men["rejected_by_policy_alone"]) == (2, 1)
    assert "Policy turns down 3 whom the model accepts." in run.err

    (gap,) = report["gaps"]
    assert (gap["group"], gap["reference"], report["reference"]) == ("f", "m", "m")
    assert (gap["accepted_ratio"]["value"], gap["recourse_ratio"]["value"]) == (0.25, 0.6)

    # Eve's twin keeps her preferences, and so has no plan either. Cat's need only wait.
    twins = [person["twins"][0]["cost"] for person in report["people"]]
    assert twins == [0, 0.05, 0.06, 0, None, 0.15, 0, 0, 0.03]
    largest = report["largest_twin_gap"]
    assert (largest["id"], largest["gap"], largest["is_proved"]) == ("Cat", pytest.approx(-0.08), True)
    assert [each["largest_gap"]["gap"] for each in report["twins"]] == [largest["gap"], 0]
    assert "only one has any way to be accepted: 1." in run.err


def test_python_gives_the_figures_and_the_page_of_the_command(audit):
    _, report = audit("--by=sex", "--preferences=wishes", "--id=name", "--seed=3", out="audit.html")
    rows = pd.read_csv("rows.csv", index_col="name")
    found = mc.audit(mc.load_problem("problem.toml"), rows, by="sex", preferences="wishes", seed=3)
    own, saved = found.to_dict()["evidence"], report["evidence"]
    assert found.to_dict() == report | {"evidence": saved | {key: own[key] for key in ("input", "time")}}
    page = found.to_html().replace(own["input"], saved["input"]).replace(own["time"], saved["time"])
    assert page == Path("audit.html").read_text("utf-8")
    assert unescape(found._repr_html_().split('srcdoc="')[1].split('"')[0]) == found.to_html()
    frame = found.to_frame()
    assert frame.loc["m", ["people", "plans", "accepted_ratio"]].tolist() == [3, 1, 4]
    assert frame["accepted_ratio_low"].isna().to_dict() == {"f": True, "m": False}


def test_a_column_of_numbers_with_gaps_gives_python_the_groups_of_the_command(audit):
    _, report = audit("--by", "band", "--reference", 2, "--no-lasting", "--no-reasons")
    problem, rows = mc.load_problem("problem.toml"), pd.read_csv("rows.csv")
    found = mc.audit(problem, rows, "band", reference=2, lasting=False, reasons=False).to_dict()
    assert [group["group"] for group in found["groups"]] == ["1", "2", None]
    assert found | {"evidence": None} == report | {"evidence": None}


def test_an_audit_records_what_it_was_made_from(audit):
    began = datetime.now(UTC).replace(microsecond=0)
    _, report = audit("--no-lasting", "--no-reasons", out="audit.html")
    evidence = report["evidence"]
    for key, name in (("input", "rows.csv"), ("problem", "problem.toml")):
        assert evidence[key] == sha256(Path(name).read_bytes()).hexdigest()
    assert began <= datetime.fromisoformat(evidence["time"]) <= datetime.now(UTC)
    assert evidence["version"] == version("mace-causal")
    page = Path("audit.html").read_text("utf-8")
    assert all(evidence[key] in page for key in ("model", "problem", "input", "cutoff", "time"))

    problem, rows = mc.load_problem("problem.toml"), pd.read_csv("rows.csv")[:1]
    inputs = [mc.audit(problem, each).to_dict()["evidence"]["input"] for each in (rows, rows.assign(dti=1))]
    assert problem.solve_many(rows)[0].evidence.input == inputs[0] != inputs[1]


def test_a_reference_with_nobody_accepted_gives_no_ratio(audit):
    run, report = audit("--by", "band", "--reference", 2, "--no-lasting", out="audit.html")
    assert report["gaps"][0]["accepted_ratio"] is None
    assert "Ratio of 1 to 2: accepted undefined" in run.err
    page = Path("audit.html").read_text("utf-8")
    assert "There is no ratio where" in page
    assert "0 of 4 †" in page


def test_nobody_has_a_twin_to_or_from_a_code(audit):
    problem = PROBLEM.replace(', late = "wait"', "")
    run, report = audit("--by", "late", "--no-lasting", problem=problem)
    assert (run.status, [group["group"] for group in report["groups"]]) == (0, [-7, 9, 20])
    assert [(each["group"], each["twin_group"]) for each in report["twins"]] == [(9, 20), (20, 9)]


def test_an_overshoot_is_judged_by_policy_and_within_the_persons_own_limits(audit):
    # From 42 the plan 50 can land on 58, which policy declines, unless the person moves by 9 at most.
    problem = PROBLEM.replace('"dti <= 35"', '"income <= 55"')
    rows = 'sex,income,dti,late,wishes\nf,42,0,-7,\nf,42,0,-7,"{""income"": {""max_change"": 9}}"\n'
    _, report = audit("--preferences", "wishes", problem=problem, rows=rows)
    assert [person["lasting"]["verdict"] for person in report["people"]] == ["incurable", "holds"]


def test_someone_who_fails_only_a_robust_case_is_counted_apart(audit):
    rows = "sex,income,dti,late\nf,60,35,-7\nf,60,36,-7\n"
    _, report = audit("--drift", "dti=1", "--no-lasting", rows=rows, out="audit.html")
    overall = report["overall"]
    assert (overall["rejected"], overall["rejected_by_policy_alone"], overall["rejected_by_nothing"]) == (
        2,
        1,
        1,
    )
    assert "Accepted now, but" in Path("audit.html").read_text("utf-8")


def test_reasons_can_be_left_out(audit, monkeypatch):
    monkeypatch.setattr("mace_causal.solving.row_result.find_conflict", lambda *arguments: 1 / 0)
    run, report = audit("--no-reasons", "--no-lasting", out="audit.html")
    assert (run.status, report["overall"]["statuses"]["infeasible"], report["overall"]["conflicts"]) == (
        0,
        1,
        [],
    )
    assert "Reasons were not asked for." in Path("audit.html").read_text("utf-8")


def test_a_conflict_is_grouped_and_marked_wherever_it_is_not_minimal(audit, monkeypatch):
    conflict = Conflict([f"{name} is immutable" for name in "abc"], is_minimal=False)
    monkeypatch.setattr("mace_causal.solving.row_result.find_conflict", lambda *arguments: conflict)
    _, report = audit("--no-lasting", out="audit.html")
    assert report["overall"]["conflicts"] == [{"conflict": list(conflict), "is_minimal": False, "count": 1}]
    assert report["people"][5]["conflict_is_minimal"] is False
    words = "these 3 features are immutable: a, b, c (not all of them may be needed)"
    assert Path("audit.html").read_text("utf-8").count(words) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "sex", "--reference", "x"], "Unknown reference group 'x' in the column 'sex'"),
        (["--reference", "m"], "--by"),
        (["--preferences", "wish"], "Did you mean 'wishes'?"),
    ],
)
def test_the_command_refuses_what_the_rows_do_not_hold(audit, arguments, message):
    run, _ = audit(*arguments)
    assert (run.status, message in run.err, Path("audit.json").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"x": 1}], {}, "as a pandas DataFrame"),
        (pd.DataFrame({"x": []}), {}, "no rows"),
        (pd.DataFrame({"y": [1]}), {}, "has no 'x'"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, "more than one column"),
        (pd.DataFrame({"x": [1], "town": "Ayr"}), {"by": "twon"}, "Did you mean 'town'"),
        (pd.DataFrame({"x": [1]}), {"by": ["x"]}, "one column"),
        (pd.DataFrame({"x": [1]}), {"preferences": "wishes"}, "Unknown column 'wishes'"),
        (pd.DataFrame({"x": [1]}), {"seed": -1}, "seed"),
        (pd.DataFrame({"x": [1]}), {"referense": 1}, "Unknown option"),
    ],
)
def test_python_refuses_bad_input(rows, options, message):
    with pytest.raises(mc.RecourseError, match=message):
        mc.audit(mc.Problem("x >= 5", features={"x": mc.Feature(bounds=(0, 9))}), rows, **options)


def test_python_counts_a_bad_row_and_says_what_is_wrong_with_it():
    problem = mc.Problem("x >= 5", features={"x": mc.Feature(bounds=(0, 9))})
    found = mc.audit(problem, pd.DataFrame({"x": [6, "lots"]}))
    assert found.to_frame().loc["everyone", ["people", "judged"]].tolist() == [2, 1]
    assert "Error in row 1: 'x' must be a finite number" in str(found)
