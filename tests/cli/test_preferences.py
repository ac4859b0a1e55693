"""`solve --preferences` and `--no-reasons`."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mace_causal import Set
from mace_causal.files.results import read_results
from mace_causal.files.tables.records import tell

PROBLEM = """
format = 1
[model]
rule = "income - 3 * debt >= 20000"
[features]
income = { bounds = [0, 100_000], scale = 10_000 }
debt = { bounds = [5_000, 50_000], scale = 2_000 }
"""
FIXED = {"income": {"role": "immutable"}}
WISHES = [None, FIXED | {"debt": {"step": 500}}, {"income": {"weight": {"increase": 0.5}}}]
PLANS = [{"income": Set(50_000)}, {"debt": Set(6_500)}, {"income": Set(50_000)}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tell.cache_clear()
    Path("p.toml").write_text(PROBLEM)


def people(wishes, column="wishes", as_text=True, income=40_000):
    cells = [json.dumps(own) if as_text and isinstance(own, dict) else own for own in wishes]
    return pd.DataFrame({"income": income, column: cells, "debt": 10_000})


def solved(cli, *flags, rows="rows.csv", status=0):
    run = cli("solve", "p.toml", rows, "--out", "o.jsonl", *flags)
    assert run.status == status, run.err
    return [result for _, _, result in read_results("o.jsonl")]


WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False, na_rep="NA"),
    "tsv": lambda rows, path: rows.to_csv(path, index=False, sep="\t", quoting=3),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "json": lambda rows, path: rows.to_json(path, orient="records", indent=2),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize(
    ("suffix", "as_text"),
    [*((s, True) for s in WRITERS), *((s, False) for s in ("parquet", "json", "jsonl"))],
)
def test_preferences_come_whole_from_every_format(cli, suffix, as_text):
    WRITERS[suffix](people(WISHES, "Own Wishes", as_text), f"rows.{suffix}")
    results = solved(cli, "--preferences", "own_wishes", rows=f"rows.{suffix}")
    assert [result.preferences for result in results] == [own or {} for own in WISHES]
    assert [result.actions for result in results] == PLANS
    assert results[2].cost == 0.5


def test_a_parquet_map_holds_preferences_too(cli):
    wishes = pa.array(
        [[("income", [("role", "immutable")])], []], pa.map_("string", pa.map_("string", "string"))
    )
    pq.write_table(pa.table({"income": [40_000] * 2, "debt": [10_000] * 2, "w": wishes}), "rows.parquet")
    assert [r.preferences for r in solved(cli, "--preferences", "w", rows="rows.parquet")] == [FIXED, {}]


def test_a_bad_cell_costs_its_row_and_names_its_place(cli):
    bad = ["call me", "[1]", {"incme": {"step": 1}}, {"debt": {"step": -1}}, {"debt": {"bounds": [0, 1]}}]
    people([*bad, FIXED]).to_csv("rows.csv", index=False)
    *errors, last = solved(cli, "--preferences", "wishes", status=1)
    for line, result in enumerate(errors, 2):
        assert result.message.startswith(f"rows.csv, line {line}: Column 'wishes'")
    assert "Did you mean 'income'" in errors[2].message
    assert list(last.actions) == ["debt"]


@pytest.mark.parametrize(("column", "words"), [("wish", "Did you mean 'wishes'"), ("debt", "is a feature")])
def test_the_column_must_be_there_and_be_no_feature(cli, column, words):
    people(WISHES).to_csv("rows.csv", index=False)
    run = cli("solve", "p.toml", "rows.csv", "--preferences", column)
    assert (run.status, run.out) == (2, "")
    assert words in run.err


@pytest.mark.parametrize(
    ("cell", "flags", "is_read", "is_told"),
    [
        (FIXED, (), False, True),
        ("by post", (), False, False),
        (FIXED, ("--preferences", "preferences"), True, False),
    ],
)
def test_a_column_called_preferences_waits_for_the_flag(cli, caplog, cell, flags, is_read, is_told):
    people([None, cell], "preferences").to_csv("rows.csv", index=False)
    assert bool(solved(cli, *flags)[1].preferences) == is_read
    assert ("give --preferences preferences" in caplog.text) == is_told


def test_alternatives_loosening_and_workers_honour_preferences(cli):
    people([FIXED, FIXED, None], income=[40_000, 32_000, 32_000]).to_csv("rows.csv", index=False)
    only, stuck, *free = solved(cli, "--preferences", "wishes", "--alternatives", 3, "--loosen", "--jobs", 2)
    assert list(only.actions) == ["debt"]
    assert stuck.status == "infeasible"
    assert "debt" in stuck.message
    assert "4,000" in stuck.message
    assert [list(result.actions) for result in free] == [["income"]]
    run = cli("verify", "p.toml", "o.jsonl", "--proofs")
    assert run.status == 0
    assert "3 confirmed" in run.out


def test_a_run_resumes_only_with_the_same_column(cli):
    people(WISHES).to_csv("rows.csv", index=False)
    solved(cli, "--preferences", "wishes")
    out = Path("o.jsonl")
    out.write_bytes(out.read_bytes().splitlines(keepends=True)[0])
    assert "--preferences changed" in cli("solve", "p.toml", "rows.csv", "--out", out, "--resume").err
    assert [result.actions for result in solved(cli, "--preferences", "wishes", "--resume")] == PLANS


def test_no_reasons_leaves_the_conflict_out(cli):
    people([FIXED], income=32_000).to_csv("rows.csv", index=False)
    (full,) = solved(cli, "--preferences", "wishes")
    (bare,) = solved(cli, "--preferences", "wishes", "--no-reasons", "--overwrite")
    assert full.conflict
    assert (bare.status, bare.conflict) == ("infeasible", None)
