"""Problem files, results and certificates that the release saved open whole."""

import json
import math
import re
from pathlib import Path

import cvc5
import pandas as pd
import pytest

import mace_causal as mc


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def results(name):
    return [mc.Result.from_dict(saved) for saved in lines(name)]


def cvc5_says(text):
    solver = cvc5.Solver(cvc5.TermManager())
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, text, "certificate")
    said = ""
    while not (command := parser.nextCommand()).isNull():
        said += command.invoke(solver, parser.getSymbolManager())
    return said.strip()


def loan_in_python():
    """What loan/problem.toml and the files that it names say."""
    data = pd.DataFrame(
        [
            [18, 20_000.0, 1000.5, 2000.0, 0, "none", "Bern", 0, 1],
            [30, 60_000.0, 12_000.0, 6000.0, 3, "bachelor", "Genève", 0, 1],
            [45, 90_000.0, 20_000.0, 9000.0, 10, "none", "Zürich", 1, 0],
            [70, 140_000.0, 30_000.0, 14_000.0, 30, "master", "Bern", 1, 0],
        ],
        columns=["age", "salary", "savings", "debt", "tenure", "degree", "city", "home_own", "home_rent"],
    )
    moves = {"Genève": ["Bern"], "Bern": ["Zürich"], "Zürich": []}
    degrees = ["none", "bachelor", "master"]
    written = {"savings": "0.2 * salary", "cushion": "savings - 0.5 * debt"}
    fitted = mc.SCM.fit(data, {"tenure": ["age"], "debt": ["salary"]}).equations
    new_job = {"salary": mc.Add(13_000), "tenure": mc.Set(0)}
    return mc.Problem(
        'salary + 5 * savings - debt + 1000 * tenure + 8000 * (home == "own") '
        '+ 6000 * (degree >= "bachelor") + 2000 * (city == "Zürich") >= 150000 and age >= 21',
        data=data,
        features={
            "age": mc.Feature(role="immutable"),
            "salary": mc.Feature(
                kind="real", bounds=(0, 200_000), direction="increase", step=1000, max_change=30_000
            ),
            "savings": mc.Feature(
                bounds=(0, 60_000), intervention="soft", step=500, min_change=1000, weight=2
            ),
            "debt": mc.Feature(role="mutable", bounds=(0, 50_000)),
            "tenure": mc.Feature(kind="integer", role="mutable"),
            "degree": mc.Feature(kind="ordinal", categories=degrees, when="old.age <= 40", fixed_cost=0.05),
            "city": mc.Feature(categories=["Genève", "Zürich", "Bern"], transitions=moves),
            "home": mc.Feature(dummies={"own": "home_own", "rent": "home_rent"}),
        },
        scm=mc.SCM(
            {**written, **fitted}, edges=[("thrift", "age")], hidden=["thrift"], noiseless=["cushion"]
        ),
        rules=["new.salary <= 1.5 * old.salary"],
        joint_actions=[mc.JointAction("take a new job", new_job, 0.12, when="old.tenure >= 2")],
        cost={"l0": 0.1, "l1": 1.0},
        outcome=mc.Outcome("cushion", "cushion >= 10000"),
        max_actions=2,
    )


def test_every_key_of_a_problem_file_keeps_its_meaning(enter):
    enter("loan")
    loaded, stated = mc.load_problem("problem.toml"), loan_in_python()
    # A certificate spells out the whole problem, even the limits that no plan comes up against.
    for result in results("plans.jsonl")[:-2:2]:
        from_file, from_python = (sorted(p.certificate(result).splitlines()) for p in (loaded, stated))
        assert from_file == from_python
    assert str(loaded.stability()) == str(stated.stability())


@pytest.mark.parametrize(("folder", "count"), [("drafted", 2), ("loan", 4)])
def test_a_problem_file_gives_the_answers_that_it_gave(enter, folder, count):
    enter(folder)
    problem = mc.load_problem("problem.toml")
    saved = [result for result in results("plans.jsonl") if result.status != "error" and not result.avoids]
    assert len(saved) == count
    for then in saved:
        now = problem.solve(then.factual, engine="smt")
        assert (now.status, now.conflict, now.outcome) == (then.status, then.conflict, then.outcome)
        assert (now.actions.keys(), now.joint_actions) == (then.actions.keys(), then.joint_actions)
        assert now.cost == pytest.approx(then.cost, abs=then.epsilon)


def test_saved_results_have_their_values(enter):
    enter("loan")
    first, second, job, *_, infeasible, accepted, error = results("plans.jsonl")
    assert (first.status, first.actions, first.cost) == ("optimal", {"salary": mc.Set(79_000)}, 0.145)
    assert (first.factual["city"], first.counterfactual["savings"]) == ("Genève", 15_800.5)
    effect = first.outcome
    assert (effect.verdict, effect.before, effect.after) == ("improves", 10_500.5, 11_850.5)
    assert (second.actions, second.avoids) == ({"savings": mc.Add(3500)}, (("salary",),))
    assert (job.joint_actions, job.cost) == (("take a new job",), 0.12)
    assert (infeasible.status, infeasible.lower_bound) == ("infeasible", math.inf)
    assert (infeasible.conflict, infeasible.conflict.is_minimal) == (("age is immutable",), True)
    assert (accepted.status, accepted.cost) == ("already_accepted", 0)
    assert (error.status, error.message[:18]) == ("error", "people.csv, line 7")
    robust = results("robust.jsonl")[0]
    assert (robust.method, robust.robust.radius) == ("mar", 0.01)
    assert robust.robust.price == pytest.approx(robust.cost - first.cost)
    assert robust.robust.price > 0


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("name", ["plans", "robust"])
def test_results_read_back_whole_from_every_format(enter, read_back, name, suffix):
    enter("loan")
    for read, written in zip(read_back(f"{name}.{suffix}"), lines(f"{name}.jsonl"), strict=True):
        if suffix != "jsonl":
            # Each format comes from a run of its own.
            written["seconds"] = pytest.approx(written["seconds"], abs=60)
        assert {key: read[key] for key in written} == written


@pytest.mark.parametrize(
    ("name", "claim"), [("row-0-1", "no plan costs less than 0.144"), ("row-2-1", "no plan exists")]
)
def test_a_saved_certificate_is_still_a_proof(enter, name, claim):
    enter("loan")
    text = Path(f"proofs/{name}.smt2").read_text()
    assert text.startswith(f"; mace-causal certificate, format 1\n; Claim: {claim}")
    assert cvc5_says(text) == "unsat"


def test_saved_results_are_certified_again(enter, cli):
    enter("loan")
    run = cli("verify", "problem.toml", "plans.jsonl", "--certificates", "again")
    assert (run.status, "5 confirmed, 0 refuted, 0 timed out" in run.out) == (0, True)
    assert cvc5_says(Path("again/row-2-1.smt2").read_text()) == "unsat"
    for folder in ("proofs", "again"):
        text = Path(folder, "row-0-1.smt2").read_text()
        # With the bound above the plan's cost there is a solution, so the formulas are not simply false.
        raised = re.sub(r"\(define-fun lower_bound .*", "(define-fun lower_bound () Real 0.146)", text)
        assert (cvc5_says(text), cvc5_says(raised)) == ("unsat", "sat")
