import json

import pandas as pd
import pytest
import skops.io
from sklearn.tree import DecisionTreeClassifier

from mace_causal.cli import main

PROBLEM = """
format = 1
[model]
rule = "salary + 5 * balance >= 225000"
[features]
salary = { bounds = [0, 100000] }
balance = { bounds = [0, 60000], role = "mutable" }
[scm.equations]
balance = "0.3 * salary"
"""
# The plans are salaries of 85,000 and 95,000. The third person would need 105,000, and the fourth nothing.
PEOPLE = "salary,balance\n75000,25000\n75000,20000\n75000,15000\n90000,30000\n"


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solved")
    (folder / "loan.toml").write_text(PROBLEM)
    (folder / "people.csv").write_text(PEOPLE)
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "solve",
                f"{folder}/loan.toml",
                f"{folder}/people.csv",
                "--loosen",
                f"--out={folder}/plans.jsonl",
            ]
        )
    return folder


def edited(solved, tmp_path, row, **changes):
    lines = [json.loads(line) for line in (solved / "plans.jsonl").read_text().splitlines()]
    lines[row] |= changes
    (tmp_path / "edited.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return solved / "loan.toml", tmp_path / "edited.jsonl"


def test_solve_says_which_bound_to_loosen(solved):
    third = json.loads((solved / "plans.jsonl").read_text().splitlines()[2])
    assert third["message"] == "To allow a plan: Raise the upper bound of salary from 100,000 to 105,000."


def test_honest_results_are_confirmed_and_their_certificates_saved(cli, solved, tmp_path):
    run = cli("verify", solved / "loan.toml", solved / "plans.jsonl", "--certificates", tmp_path / "proofs")
    assert run.status == 0
    assert (
        run.out == "Results: 3 hold, 0 fail, 1 have no plan.\nBounds: 3 confirmed, 0 refuted, 0 timed out.\n"
    )
    assert len(list((tmp_path / "proofs").glob("*.smt2"))) == 3


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"actions": {"salary": {"set": 84_999}}}, "the model does not accept it"),
        ({"actions": {"balance": {"set": 31_000}}}, "balance is mutable"),
        ({"actions": {"bonus": {"set": 1}}}, "Unknown feature 'bonus'"),
        ({"lower_bound": float("nan")}, "its lower bound is nan"),
        ({"status": "already_accepted"}, "but it has a plan"),
        ({"status": "best"}, "Unknown status"),
        ({"avoids": [["balance"]]}, "not the alternative"),
        ({"cost": 0.01}, "it costs 0.1, not 0.01"),
        ({"counterfactual": {"salary": 85_000, "balance": 50_000}}, "it leads to balance = 28,000"),
        ({"lower_bound": 0.01}, "more than epsilon above"),
        (
            {"robust": {"radius": 0.01, "models": 0, "scms": 0, "price": 0}},
            "it is not robust as it claims: it is turned down if it lands at ",
        ),
    ],
)
def test_an_edited_plan_is_caught(cli, solved, tmp_path, changes, fault):
    run = cli("verify", *edited(solved, tmp_path, 0, **changes))
    assert run.status == 1
    assert run.out.startswith("Row 0: ")
    assert fault in run.out


DEAR = {
    "actions": {"salary": {"set": 95_000}},
    "counterfactual": {"salary": 95_000, "balance": 31_000},
    "cost": 0.2,
}


@pytest.mark.parametrize(
    "changes",
    [
        {**DEAR, "lower_bound": 0.2},
        {"status": "infeasible", "lower_bound": None, "cost": None, "actions": {}},
    ],
)
def test_an_inflated_bound_passes_the_replay_but_is_refuted(cli, solved, tmp_path, changes):
    files = edited(solved, tmp_path, 0, **changes)
    assert cli("verify", *files).status == 0
    run = cli("verify", *files, "--proofs")
    assert run.status == 1
    assert "2 confirmed, 1 refuted" in run.out


def test_a_proof_that_runs_out_of_time_is_not_confirmed(cli, solved):
    run = cli("verify", solved / "loan.toml", solved / "plans.jsonl", "--proofs", "--time-limit", 0)
    assert run.status == 1
    assert "0 confirmed, 0 refuted, 3 timed out" in run.out


def test_a_newer_model_lists_the_plans_that_no_longer_work(cli, solved, tmp_path):
    newer = DecisionTreeClassifier().fit(pd.DataFrame({"salary": [86_000.0, 88_000.0]}), [0, 1])
    skops.io.dump(newer, tmp_path / "newer.skops")
    run = cli("verify", solved / "loan.toml", solved / "plans.jsonl", "--model", tmp_path / "newer.skops")
    assert run.status == 1
    assert run.out == "Row 0: the model does not accept it.\nResults: 2 hold, 1 fail, 1 have no plan.\n"


@pytest.mark.parametrize("name", ["plans.jsonl", "plans.csv"])
@pytest.mark.parametrize(
    ("kept", "fault"),
    [
        ([0, 1, 2], "lacks 1 of its 4 rows, the first being row 3"),
        ([1, 3], "lacks 2 of its 4 rows, the first being row 0"),
        ([], "holds no results"),
    ],
)
def test_a_file_with_rows_taken_out_fails(cli, solved, tmp_path, name, kept, fault):
    if not (solved / name).exists():
        assert cli("solve", solved / "loan.toml", solved / "people.csv", "--out", solved / name).status == 0
    lines = (solved / name).read_text().splitlines(keepends=True)
    (tmp_path / name).write_text("".join([*lines[:-4], *(lines[-4:][row] for row in kept)]))
    run = cli("verify", solved / "loan.toml", tmp_path / name)
    assert (run.status, fault in run.out) == (1, True)


def test_a_row_that_lost_its_last_alternative_fails(cli, solved, tmp_path):
    problem, plans = tmp_path / "loan.toml", tmp_path / "plans.jsonl"
    problem.write_text(PROBLEM.replace(', role = "mutable"', ""))
    cli("solve", problem, solved / "people.csv", "--alternatives", 2, "--out", plans)
    assert cli("verify", problem, plans).status == 0
    first, _, *rest = plans.read_text().splitlines(keepends=True)
    (tmp_path / "fewer.jsonl").write_text("".join([first, *rest]))
    run = cli("verify", problem, tmp_path / "fewer.jsonl")
    assert (run.status, "row 0 has 1 of its 2 plans" in run.out) == (1, True)
