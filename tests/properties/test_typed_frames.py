"""A model fitted on typed columns accepts, on those types, whatever the command line says of a CSV file.

Set TYPED_FRAME_SEEDS to run more seeds.
"""

import json
import os
import re
import warnings
from contextlib import nullcontext

import pandas as pd
import pytest

from tests.properties.typed_frames import LIBRARIES, typed_case

SEEDS = range(int(os.environ.get("TYPED_FRAME_SEEDS", "2")))
APPLICANTS = 12
HARD_SEEDS = {"lightgbm": {30}, "xgboost pipeline": {41, 47, 89}}
"""Categories that are their own codes beside a boolean, and columns scaled beside float32."""


@pytest.fixture(autouse=True)
def no_worker_process(monkeypatch):
    """It would import every library again."""
    monkeypatch.setattr("mace_causal.cli.workers.open_pool", lambda *_: nullcontext())


def after_plans(rows, results):
    """The user's own rows in their own types, with each plan's values put in."""
    rows = rows.copy()
    for at, result in enumerate(results):
        for name, action in result["actions"].items():
            column, value = rows[name], action["set"]
            if name in ("home", "grade"):
                labels = column.cat.categories if column.dtype == "category" else column.dropna().unique()
                known = [str(label) if isinstance(label, pd.Interval) else label for label in labels]
                value = labels[known.index(value)]
            else:
                value = column.dtype.type(value)
            rows.loc[at, name] = value
    return rows


def solved(case, folder, cli):
    """The results for the first rows, or None if the problem is refused."""
    case.frame.to_csv(folder / "train.csv", index=False, na_rep=case.marker)
    case.frame[:APPLICANTS].to_csv(folder / "rows.csv", index=False, na_rep=case.marker)
    (folder / "p.toml").write_text(f'format = 1\ndata = "train.csv"\n[model]\npath = "{case.save(folder)}"\n')
    out = folder / "plans.jsonl"
    run = cli("solve", folder / "p.toml", folder / "rows.csv", "--out", out, "--allow-pickle")
    if not out.exists():
        assert run.status
        assert re.search("pandas categoricals|type of (integer|float)", " ".join(run.err.split())), run.err
        return None
    return [json.loads(line) for line in out.read_text().splitlines()]


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_answer_passes_the_original_model_on_the_original_types(library, tmp_path, cli):
    plans = refused = 0
    for seed in sorted({*SEEDS, *HARD_SEEDS.get(library, ())}):
        case, folder = typed_case(library, seed), tmp_path / str(seed)
        folder.mkdir()
        if (results := solved(case, folder, cli)) is None:
            refused += 1
            continue
        changed = after_plans(case.frame, results)[:APPLICANTS]
        assert changed.dtypes.equals(case.frame.dtypes)
        with warnings.catch_warnings(action="ignore"):
            before, after = case.model.predict(case.frame[:APPLICANTS]), case.model.predict(changed)
        for result, was_accepted, is_accepted in zip(results, before, after, strict=True):
            assert result["status"] in ("already_accepted", "optimal", "infeasible"), (seed, result)
            assert (result["status"] == "already_accepted") == was_accepted, (seed, result)
            assert is_accepted or result["status"] == "infeasible", (seed, result["actions"])
            plans += result["status"] == "optimal"
    print(f"{library}: {plans} plans, {refused} of {len(SEEDS)} problems refused")
    assert refused <= 2 + len(SEEDS) // 5
    assert plans >= 2 * len(SEEDS)
