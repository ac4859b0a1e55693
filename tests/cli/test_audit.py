import json
from pathlib import Path

import pytest

# A woman's male twin earns 10 more, and anyone may raise their income by 20 at 0.01 a unit.
PROBLEM = """
format = 1
model = { rule = "income >= 50" }
scm.equations = { income = "10 if sex == 'm' else 0" }

[features]
sex = { categories = ["f", "m", "x"], role = "immutable" }
income = { kind = "integer", bounds = [0, 100], max_change = 20 }
"""
ROWS = "sex,income,town\nf,60,Ayr\nf,45,Ayr\nf,35,ayr\nf,25,Ayr\nf,5,Rye\nm,55,Rye\nm,35,\n"


@pytest.fixture
def audit(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, rows=ROWS, problem=PROBLEM):
        Path("problem.toml").write_text(problem)
        Path("rows.csv").write_text(rows)
        return cli("audit", "problem.toml", "rows.csv", *arguments)

    return run


def figures():
    return json.loads(Path("audit.json").read_text())


def counted(counts):
    return {key: count for key, count in counts.items() if count}


def test_the_figures_match_a_portfolio_worked_on_paper(audit):
    run = audit("--by", "sex")
    assert (run.status, run.out) == (0, "")
    report = figures()
    women, men = report["groups"]
    assert report["format"] == 1
    assert counted(women["statuses"]) == {"already_accepted": 1, "optimal": 2, "infeasible": 2}
    assert (women["recourse"]["value"], men["recourse"]["value"]) == (0.5, 1)
    assert sum(report["overall"]["cost_histogram"]) == 3
    (gap,) = report["gaps"]
    assert (gap["group"], gap["reference"], gap["recourse"]["value"]) == ("m", "f", 0.5)
    assert gap["mean_cost"]["value"] == pytest.approx(0.15 - 0.10)
    assert report["overall"]["actions"] == [{"action": "raise income", "label": "raise income", "count": 3}]
    assert sum(found["count"] for found in report["overall"]["conflicts"]) == 2

    to_men, to_women = report["twins"]
    assert counted(to_men["pairs"]) == {"both_accepted": 1, "priced": 2, "only_twin": 1, "neither": 1}
    assert to_men["mean_gap"]["value"] == pytest.approx((-0.05 - 0.10) / 2)
    assert (to_men["twin_accepted_instead"], to_men["twin_pays_less"]) == (1, 2)
    assert counted(to_women["pairs"]) == {"priced": 1, "only_person": 1}
    assert (to_women["mean_gap"]["value"], to_women["twin_rejected_instead"]) == (0.05, 1)
    assert "raise income from 45 to 50" in Path("audit.html").read_text("utf-8")


def test_everyone_has_a_twin_in_each_other_group(audit):
    audit("--by", "sex", "--out", "audit.json", rows="sex,income\nf,45\nm,60\nx,60\n")
    assert [(t["group"], t["cost"]) for t in figures()["people"][0]["twins"]] == [("m", 0), ("x", 0.05)]
    assert (len(figures()["twins"]), len(figures()["gaps"])) == (6, 2)
    assert not Path("audit.html").exists()


def test_a_column_that_is_no_feature_gives_groups_without_twins(audit):
    assert audit("--by", "town").status == 0
    assert [(g["group"], g["people"]) for g in figures()["groups"]] == [("Ayr", 4), ("Rye", 2), (None, 1)]
    assert [gap["group"] for gap in figures()["gaps"]] == ["Rye"]
    assert figures()["twins"] == []
    assert "there are no twins" in Path("audit.html").read_text("utf-8")


def test_bad_rows_are_counted_in_their_group_and_apart_from_the_rejected(audit):
    run = audit("--by", "sex", "--no-twins", rows="sex,income\nf,45\nF,lots\nq,45\n")
    assert run.status == 1
    assert "Error in row 1" in run.err
    women, unplaced = figures()["groups"]
    assert (counted(women["statuses"]), women["rejected"]) == ({"optimal": 1, "error": 1}, 1)
    assert (unplaced["group"], unplaced["statuses"]["error"]) == (None, 1)


def test_unknowns_are_kept_apart_from_infeasibles(audit):
    assert audit("--by", "sex", "--time-limit", 0, rows="sex,income\nf,45\nm,45\n").status == 0
    overall = figures()["overall"]
    assert counted(overall["statuses"]) == {"unknown": 2}
    assert (overall["recourse"]["value"], overall["recourse_at_most"]) == (0, 1)
    assert counted(figures()["twins"][0]["pairs"]) == {"undecided": 1}


def test_gaming_plans_are_counted(audit):
    problem = """
    format = 1
    model = { rule = "work + polish >= 5" }
    features.work = { kind = "integer", bounds = [0, 9], weight = 4 }
    features.polish = { kind = "integer", bounds = [0, 3] }
    scm = { equations = { skill = "work" }, noiseless = ["skill"] }
    outcome = { name = "skill", goal = "skill >= 2" }
    """
    assert audit(problem=problem, rows="work,polish\n0,3\n3,0\n4,0\n").status == 0
    assert figures()["overall"]["verdicts"] == {"improves": 1, "games": 2, "undetermined": 0}
    assert "66.7%" in Path("audit.html").read_text("utf-8")


@pytest.mark.parametrize("existing", ["audit.html", "audit.json"])
def test_nothing_is_overwritten_unasked(audit, existing):
    Path(existing).write_text("mine")
    run = audit(rows="sex,income\nf,60\n")
    assert (run.status, Path(existing).read_text()) == (2, "mine")
    assert "--overwrite" in run.err
    assert audit("--overwrite", rows="sex,income\nf,60\n").status == 0
    assert Path(existing).read_text("utf-8") != "mine"


def test_an_input_is_never_replaced(audit):
    Path("audit.json").symlink_to("rows.csv")
    run = audit("--overwrite")
    assert (run.status, Path("rows.csv").read_text()) == (2, ROWS)
    assert "inputs" in run.err


@pytest.mark.parametrize(
    ("arguments", "rows", "message"),
    [
        (["--by", "twon"], ROWS, "Did you mean 'town'?"),
        (["--by", "income"], "sex,income\n" + "".join(f"f,{n}\n" for n in range(13)), "bands"),
        (["--out", "audit.pdf"], ROWS, ".html or .json"),
        (["--out", "nowhere/audit.html"], ROWS, "no folder"),
        (["--method", "mar"], ROWS, "true outcome"),
        ([], "sex,income\n", "no rows"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(audit, arguments, rows, message):
    run = audit(*arguments, rows=rows)
    assert run.status == 2
    assert message in run.err
    assert sorted(path.name for path in Path().iterdir()) == ["problem.toml", "rows.csv"]
