"""The evidence of results in Python."""

import hashlib
import os
import pickle
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import mace_causal as mc
from mace_causal.assurance.evidence import own_version
from mace_causal.problem import sources_of, with_model

RULE = "income - 3 * debt >= 20000"
ROW = {"income": 40_000, "debt": 10_000, "home": "rent"}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def stated(model=RULE, income=(), **others):
    features = {
        "income": mc.Feature(**{"bounds": (0, 100_000), **dict(income)}),
        "debt": mc.Feature(bounds=(0, 50_000)),
        "home": mc.Feature(categories=["rent", "own"]),
    }
    if not isinstance(model, str):
        del features["home"]
    return mc.Problem(model, features=features, **others)


def table(seed=0):
    data = pd.DataFrame(np.random.default_rng(seed).uniform(0, 50_000, (60, 2)), columns=["income", "debt"])
    return data, data["income"] > data["debt"]


def elaborate():
    """With a forest, fitted equations, sets of names and a distribution."""
    data, label = table()
    forest = RandomForestClassifier(3, max_depth=2, random_state=0).fit(data, label)
    inliers = IsolationForest(n_estimators=2, random_state=0).fit(data)
    data = data.assign(rent=data["income"] / 3 + data["debt"] / 9, home=["rent", "own", "shared"] * 20)
    return mc.Problem(
        forest,
        data=data,
        features={"home": mc.Feature(transitions={"rent": ["own", "shared"]})},
        scm=mc.SCM({**mc.SCM.fit(data, {"rent": ["income", "debt"]}).equations}),
        policy=['home in ["own", "shared"] or rent <= 9000'],
        cost="percentile",
        plausibility=inliers,
    )


def test_a_result_records_what_it_was_made_from():
    own_version.cache_clear()
    before = datetime.now(UTC).replace(microsecond=0)
    result = stated().solve(ROW)
    evidence = result.evidence
    assert evidence.model == sha256(RULE)
    assert evidence.input == sha256('{"debt": 10000, "home": "rent", "income": 40000}\n')
    assert evidence.version == version("mace-causal")
    assert before <= datetime.fromisoformat(evidence.time) <= datetime.now(UTC)
    assert mc.Result.from_dict(result.to_dict()).evidence == evidence


def test_every_way_to_ask_gives_the_hash_of_its_input(tmp_path):
    problem, bad = stated(), ROW | {"income": "lots"}
    alone = problem.solve(ROW).evidence.input
    same = [problem.solve(pd.Series(ROW)), *problem.alternatives(ROW, 2), *problem.solve_many(iter([ROW]))]
    assert [result.evidence.input for result in same] == [alone] * 4
    listed = problem.solve_many([ROW, bad, 7])
    assert [result.status for result in listed] == ["optimal", "error", "error"]
    assert len({result.evidence.input for result in listed} - {alone}) == 1
    rows = pd.DataFrame([ROW, bad])
    rows.to_csv(tmp_path / "rows.csv", index=False, lineterminator="\n")
    on_disk = hashlib.sha256((tmp_path / "rows.csv").read_bytes()).hexdigest()
    assert [result.evidence.input for result in problem.solve_many(rows)] == [on_disk] * 2


def test_each_restriction_and_price_changes_the_problems_hash_but_a_label_does_not():
    fields = {"bounds": (0, 90_000), "role": "immutable", "direction": "increase", "step": 5, "scale": 9}
    fields |= {"weight": {"decrease": 2}, "codes": [-9], "default": 0, "when": "old.debt > 0"}
    others = [
        {"policy": ["debt <= 9"]},
        {"policy": ["debt <= 8"]},
        {"rules": ["new.debt <= 9"]},
        {"cost": "l2"},
        {"max_actions": 1},
        {"scm": mc.SCM({"debt": "0.1 * income"})},
        {"scm": mc.SCM({"debt": "0.2 * income"})},
        {"joint_actions": [mc.JointAction("move", {"home": mc.Set("own")}, 1)]},
    ]
    problems = [stated(), *(stated(income=[f]) for f in fields.items()), *(stated(**o) for o in others)]
    assert len({sources_of(problem).problem for problem in problems}) == len(problems)
    assert {sources_of(problem).model for problem in problems} == {sha256(RULE)}
    assert sources_of(stated(income={"label": "Pay", "unit": "$"})) == sources_of(problems[0])


def test_a_refit_or_another_cut_off_changes_the_models_hash():
    first, again, refit = (LogisticRegression().fit(*table(seed)) for seed in (0, 0, 1))
    problem = stated(first, target=mc.Target(True, 0.6))
    sources = sources_of(problem)
    assert sources.cutoff == "gives True a probability of at least 0.6"
    assert sources_of(stated(again, target=mc.Target(True, 0.6))) == sources
    for other in (with_model(problem, refit), stated(first, target=mc.Target(True, 0.7))):
        assert sources_of(other).model != sources.model
        assert sources_of(other).problem == sources.problem


def test_a_problem_keeps_its_hashes_through_a_pickle():
    problem = elaborate()
    assert sources_of(pickle.loads(pickle.dumps(problem))) == sources_of(problem)


@pytest.mark.slow
@pytest.mark.parametrize("seed", ["1", "2"])
def test_the_hashes_are_the_same_in_another_process(seed):
    code = "from tests.assurance.test_evidence import *; print(sources_of(elaborate()))"
    environment = os.environ | {"PYTHONHASHSEED": seed}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed == f"{sources_of(elaborate())}\n"
