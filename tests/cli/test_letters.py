import csv
import json
import shutil
from pathlib import Path

import pytest

import mace_causal as mc

PROBLEM = """
format = 1
policy = ["dti <= 35"]
model = { rule = "income >= 50237.5 or (savings >= 9000 and income >= 20000)" }

[features]
income = { bounds = [0, 90_000], max_change = 15_000, label = "Annual income", unit = "$" }
savings = { bounds = [0, 10_000], label = "Savings", unit = "$" }
dti = { bounds = [0, 60], label = "Debt ratio", unit = "%" }
"""
IDS = ["../../out", '=HYPERLINK("x")', "<b>&\nYou are approved"]
PEOPLE = [(46_000, 0, 40), (80_000, 0, 10), (1000, 0, 10)]


@pytest.fixture
def solve(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("problem.toml").write_text(PROBLEM)

    def run(*flags, out="plans.jsonl", people=PEOPLE):
        with open("people.csv", "w", newline="") as file:
            rows = [(name, *person) for name, person in zip(IDS, people, strict=False)]
            csv.writer(file).writerows([("id", "income", "savings", "dti"), *rows])
        cli("solve", "problem.toml", "people.csv", "--id", "id", "--out", out, "--overwrite", *flags)

    return run


def letters(cli, *flags, results="plans.jsonl"):
    return cli("letters", "problem.toml", results, "--out", "out", *flags)


def index():
    with open("out/index.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize("results", ["plans.jsonl", "plans.csv", "plans.parquet"])
def test_each_applicant_gets_the_letter_that_python_gives(cli, solve, results):
    solve("--alternatives", 2, out=results)
    run = letters(cli, results=results)
    assert run.status == 0, run.err
    assert "3 letters: 1 with a plan, 1 with no plan, 1 accepted." in run.err
    problem = mc.load_problem("problem.toml")
    for entry, name, person in zip(index(), IDS, PEOPLE, strict=True):
        found = problem.alternatives(dict(zip(("income", "savings", "dti"), person, strict=True)), 2)
        title, reference, rest = Path("out", entry["file"]).read_text().split("\n", 2)
        assert reference == f"Reference: {' '.join(name.split())}"
        assert f"{title}\n{rest}" == found[0].letter(alternatives=found)
    assert "Option 2" in Path("out/row-00000.txt").read_text()


def test_an_id_is_only_ever_text(cli, solve):
    solve()
    assert letters(cli, "--html").status == 0
    assert sorted(contents()) == ["index.csv", "row-00000.html", "row-00001.html", "row-00002.html"]
    assert [entry["id"] for entry in index()] == [IDS[0], f"'{IDS[1]}", IDS[2]]
    assert "Reference: &lt;b&gt;&amp; You are approved" in Path("out/row-00002.html").read_text()


def test_earlier_letters_are_kept_or_else_all_replaced(cli, solve):
    solve()
    letters(cli)
    Path("out/notes.txt").write_text("mine")
    before = contents()
    solve(people=PEOPLE[:1])
    run = letters(cli, "--html")
    assert (run.status, "--overwrite" in run.err, contents()) == (2, True, before)

    Path("own.txt").write_text("{{ kind }}\n{{ name }}")
    run = letters(cli, "--template", "own.txt", "--overwrite")
    assert (run.status, "own.txt, line 2: 'name' is undefined" in run.err, contents()) == (2, True, before)

    assert letters(cli, "--html", "--overwrite").status == 0
    assert sorted(contents()) == ["index.csv", "notes.txt", "row-00000.html"]


def test_an_input_is_never_replaced(cli, solve):
    Path("out").mkdir()
    solve(out="out/index.csv")
    before = contents()
    run = letters(cli, "--overwrite", results="out/index.csv")
    assert (run.status, "one of the inputs" in run.err, contents()) == (2, True, before)


@pytest.mark.parametrize(
    ("old", "new", "row", "words"),
    [
        ("dti <= 35", "dti <= 30", 0, "does not accept it"),
        ("income >= 50237.5", "50237.5 <= income <= 55000 or income >= 70000", 0, "its ranges do not hold"),
        ("dti <= 35", "dti <= 35 and income <= 70000", 1, "does not accept it"),
        ("income >= 20000", "income >= 2000", 2, "under this problem there is one"),
        ("income >= 50237.5", "income >= 50237.5 or income <= 1000", 2, "accepts it as it is"),
    ],
)
def test_a_result_that_no_longer_holds_gets_no_letter(cli, solve, old, new, row, words):
    solve("--ranges")
    Path("problem.toml").write_text(PROBLEM.replace(old, new))
    run = letters(cli)
    assert (run.status, f"No letter for row {row} " in run.err) == (1, True)
    assert [(e["row"], e["file"]) for e in index() if e["kind"] == "withheld"] == [(str(row), "")]
    assert words in index()[row]["note"]
    assert len(contents()) == 3


def test_a_bad_row_is_reported_and_told_nothing_of_the_decision(cli, solve):
    solve(people=[PEOPLE[0], ("much", 0, 10)])
    run = letters(cli)
    assert (run.status, "Error in row 1" in run.err, "much" in index()[1]["note"]) == (1, True, True)
    assert "says nothing about our decision" in Path("out/row-00001.txt").read_text()


def test_two_runs_in_one_file_cannot_share_a_letter(cli, solve):
    solve()
    saved = Path("plans.jsonl").read_text()
    other = {**json.loads(saved.splitlines()[0]), "id": "someone else"}
    Path("both.jsonl").write_text(saved + json.dumps(other) + "\n")
    run = letters(cli, results="both.jsonl")
    assert (run.status, "more than one applicant in row 0" in run.err) == (2, True)
    assert not Path("out").exists()


@pytest.mark.parametrize(("name", "flags"), [("own.txt", ()), ("own.html", ("--html",))])
def test_a_copy_of_the_default_template_gives_the_default_letters(cli, solve, name, flags):
    solve(people=PEOPLE[:1])
    letters(cli, *flags)
    default = contents()
    assert cli("letters", "--copy-template", name).status == 0
    assert letters(cli, "--template", name, "--overwrite").status == 0
    assert contents() == default
    assert cli("letters", "--copy-template", name).status == 2


def test_the_lender_hears_of_protected_and_unlabelled_features(cli, solve):
    Path("problem.toml").write_text(PROBLEM.replace(', label = "Debt ratio"', "").replace("dti", "age"))
    Path("people.csv").write_text("income,savings,age\n60000,0,40\n")
    cli("solve", "problem.toml", "people.csv", "--out", "plans.jsonl")
    run = letters(cli)
    assert "'age' is named in 1 letter, and may be a protected characteristic" in run.err
    assert "call 'age' by column name" in run.err


@pytest.mark.parametrize("results", ["plans.jsonl", "robust.csv"])
def test_the_results_of_the_release_get_letters(cli, tmp_path, monkeypatch, results):
    release = Path(__file__).parents[1] / "release" / "ce2737d" / "loan"
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "loan"))
    run = letters(cli, results=results)
    kinds = [entry["kind"] for entry in index()]
    assert ("withheld" in kinds, "plan" in kinds) == (False, True), run.err
    assert "We are sorry" in Path("out", index()[kinds.index("plan")]["file"]).read_text()


def test_the_command_warns_of_an_accepted_row_that_breaks_a_rule(cli, solve):
    Path("problem.toml").write_text(PROBLEM.replace('policy = ["dti', 'rules = ["new.dti'))
    solve(people=[(80_000, 0, 10), (80_000, 0, 50)])
    run = letters(cli)
    assert "Before you send 1 letter, read the warnings in the index. The first is for row 1: " in run.err
    assert ["breaks the rule" in entry["note"] for entry in index()] == [False, True]
