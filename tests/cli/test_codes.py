"""Bureau codes from the command line: what `init` drafts, and what `check` warns of."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from mace_causal.spec.codes import likely_codes

MONTHS = pd.DataFrame({"months": [-9, -8, 0, 1, 2, 10, 12, 24] * 20})
REPAID = [0, 1, 0, 0, 0, 1, 1, 1] * 20
WITH_MISSING = 'format = 1\ndata = "train.csv"\n[model]\npath = "{}"\n[table]\nmissing = ["-8", "-9"]\n'


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MONTHS.to_csv("train.csv", index=False)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9, -8, -7, *range(30)], [-9, -8, -7]),
        ([-1, *range(30)], [-1]),
        ([*range(14), 96, 98], [96, 98]),
        ([-999, -4.5, 0, 7.25], [-999]),
        ([*range(28), 999], [999]),
        (range(1, 100), None),
        (range(-2, 9), None),
        (range(-1, 4), None),
        ([-5, 0, 5, 10, 15], None),
        ([-250, -9, 0, 40, 900], None),
        ([19, 49, 99, 999, 1500], None),
    ],
)
def test_codes_are_told_from_quantities(values, codes):
    assert likely_codes(pd.DataFrame({"x": list(values) * 2}), ["x"]).get("x") == codes


def test_a_code_in_one_cell_counts_only_if_another_column_has_it():
    data = pd.DataFrame({"x": [-8, 0, 1, 2, 3], "y": [-8, -9, 0, 1, 2], "z": [-9, 0, 1, 2, 3]})
    assert likely_codes(data, ["x"]) == {}
    assert likely_codes(data, "xyz") == {name: [-9, -8] for name in "xyz"}


def test_no_plan_from_the_draft_touches_a_code(cli):
    XGBClassifier(n_estimators=10).fit(MONTHS, REPAID).save_model("m.json")
    assert "months: codes = [-9, -8]" in cli("init", "train.csv", "--model", "m.json").out
    assert tomllib.loads(Path("problem.toml").read_text())["features"]["months"]["codes"] == [-9, -8]
    assert "Warnings" not in cli("check", "problem.toml").out
    Path("rows.csv").write_text("months\n0\n-9\n-8\n")
    assert cli("solve", "problem.toml", "rows.csv", "--out", "plans.jsonl").status == 0
    results = [json.loads(line) for line in Path("plans.jsonl").read_text().splitlines()]
    assert [result["status"] for result in results] == ["optimal", "infeasible", "already_accepted"]
    assert results[0]["actions"] == {"months": {"set": 10}}


def test_check_points_out_codes_that_nobody_declared(cli):
    Path("p.toml").write_text('format = 1\ndata = "train.csv"\n[model]\nrule = "months >= 10"\n')
    assert "declare codes = [-9, -8]" in cli("check", "p.toml").out


def _saved(model):
    if isinstance(model, XGBClassifier):
        model.save_model(name := "m.json")
    elif isinstance(model, LGBMClassifier):
        model.booster_.save_model(name := "m.txt")
    else:
        skops.io.dump(model, name := "m.skops")
    return name


BOOSTERS = [XGBClassifier(n_estimators=5), LGBMClassifier(n_estimators=5, min_child_samples=2, verbose=-1)]


@pytest.mark.parametrize("model", [*BOOSTERS, LogisticRegression()], ids=lambda model: type(model).__name__)
def test_check_warns_when_missing_hides_numbers_that_the_model_was_fitted_on(cli, model):
    Path("p.toml").write_text(WITH_MISSING.format(_saved(model.fit(MONTHS, REPAID))))
    assert "turns -9, -8 into gaps in 'months'. The model was not fitted on" in cli("check", "p.toml").out


@pytest.mark.parametrize("model", BOOSTERS, ids=lambda model: type(model).__name__)
def test_check_lets_missing_be_if_the_model_learnt_from_gaps(cli, model):
    # Gaps go with 0 at one cut and with 24 at another, as no number would.
    gapped, labels = MONTHS.where(MONTHS >= 0), np.array([1, 1, 1, 0, 0, 0, 0, 1] * 20)
    Path("p.toml").write_text(WITH_MISSING.format(_saved(model.fit(gapped, labels))))
    assert "Warnings" not in cli("check", "p.toml").out
