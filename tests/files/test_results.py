import csv
import math
from dataclasses import replace

import pandas as pd
import pyarrow.parquet
import pytest

from mace_causal import Add, RecourseError, Result, Set
from mace_causal.files.checkpoint.output import Output
from mace_causal.files.results import read_results, writing
from mace_causal.files.results.flat import columns_for
from mace_causal.results.conflict import Conflict, Reason
from mace_causal.results.findings import OutcomeEffect, Robustness
from mace_causal.spec.variable import Variable

SUFFIXES = [".jsonl", ".csv", ".parquet"]
LABELS = (
    "=1+1",
    "'=quoted",
    "007",
    "1",
    "True",
    "",
    "NA",
    'a,"b"\r\nc',
    "żółć",
    "@x",
    "-",
    "1e5",
    "\0",
    2,
    True,
)
VARIABLES = {
    "=pay": Variable("=pay", "real"),
    "debts": Variable("debts", "integer"),
    "odd": Variable("odd", "categorical", categories=LABELS),
    "owner": Variable("owner", "categorical", categories=(False, True)),
}
OLD = {"=pay": 0.1 + 0.2, "debts": -3, "odd": "NA", "owner": False}
PLAN = Result(
    status="optimal",
    actions={"=pay": Set(5e-324), "debts": Add(-1)},
    joint_actions=("+move",),
    factual=OLD,
    counterfactual=OLD | {"=pay": 5e-324, "debts": -4, "owner": True},
    cost=1 / 3,
    lower_bound=math.nextafter(1 / 3, 0),
    engine="smt",
)
RESULTS = [
    Result(status="error", message="=bad, line 2"),
    Result(
        status="infeasible", factual=OLD, lower_bound=math.inf, _reason=Reason(Conflict(["-a; b"], False))
    ),
    Result(status="unknown", factual=OLD | {"=pay": None, "debts": 2**70}, lower_bound=1e22),
    Result(status="already_accepted", factual=OLD, counterfactual=OLD, cost=0.0),
    replace(PLAN, factual=OLD | {"extra": 1}, warnings=("@one.", "two."), avoids=(("debts",),)),
    replace(
        PLAN, outcome=OutcomeEffect("risk", "games", 0.5, 0.5, ("debts",)), robust=Robustness(0.1, 0, 0, 0.2)
    ),
    *(replace(PLAN, factual=OLD | {"odd": label}) for label in LABELS),
]
IDS = ["007", None, "=A1", "'=A1", "-5", *["x"] * (len(RESULTS) - 5)]


def write(path, results=RESULTS, finish=True):
    form = writing(path, columns_for(list(VARIABLES), VARIABLES, robust=True))
    with Output(path, {}, header=form.header, convert=form.convert) as output:
        for row, result in enumerate(results):
            output.write(form.encode({"row": row, "id": IDS[row], **result.to_dict()}), result.status)
        if finish:
            output.finish()
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_results_come_back_whole(tmp_path, suffix):
    rows, ids, results = zip(*read_results(write(tmp_path / f"out{suffix}")), strict=True)
    assert (list(rows), list(ids)) == (list(range(len(RESULTS))), IDS)
    # As text, so that 1, 1.0 and True differ.
    assert [repr(result.to_dict()) for result in results] == [repr(result.to_dict()) for result in RESULTS]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows_make_a_file_with_no_results(tmp_path, suffix):
    assert list(read_results(write(tmp_path / f"out{suffix}", []))) == []


def test_no_csv_cell_is_a_formula(tmp_path):
    with write(tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        cells = {cell for line in csv.reader(file) for cell in line}
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r"))} == {"-3", "-4", "-5"}


def test_a_plain_plan_needs_no_details(tmp_path):
    plain = replace(PLAN, joint_actions=())
    line = pd.read_csv(write(tmp_path / "out.csv", [plain]), dtype=str).iloc[0]
    assert list(line[["cost", "old.=pay", "new.debts", "format"]]) == [
        repr(1 / 3),
        repr(0.1 + 0.2),
        "-4",
        "1",
    ]
    assert line["plan"].endswith("take 1 off debts")
    assert pd.isna(line["details"])


def test_an_edited_cell_is_what_is_read(tmp_path):
    path = write(tmp_path / "out.csv", [PLAN])
    path.write_bytes(path.read_bytes().replace(b",-4,", b",-9,").replace(repr(1 / 3).encode(), b"0.25"))
    ((_, _, result),) = read_results(path)
    assert (result.cost, result.counterfactual["debts"]) == (0.25, -9)


def test_the_parquet_schema_does_not_depend_on_the_rows(tmp_path):
    none, errors, everything = (
        pyarrow.parquet.read_schema(write(tmp_path / f"{count}.parquet", RESULTS[:count]))
        for count in (0, 1, 99)
    )
    assert none == errors == everything
    kinds = [str(none.field(f"new.{name}").type) for name in VARIABLES]
    assert kinds == ["double", "int64", "string", "bool"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_is_cut_short_absent_or_unfinished_is_refused(tmp_path, suffix):
    path = write(tmp_path / f"out{suffix}")
    path.write_bytes(path.read_bytes()[:-20])
    for bad in (path, tmp_path / f"absent{suffix}", write(tmp_path / f"open{suffix}", finish=False)):
        with pytest.raises(RecourseError, match=bad.name):
            list(read_results(bad))


def test_a_newer_format_and_a_foreign_table_are_refused(tmp_path):
    path = write(tmp_path / "out.jsonl")
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(RecourseError, match=r"result 1: .*format 2"):
        list(read_results(path))
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(RecourseError, match="mace-causal solve"):
        list(read_results(tmp_path / "rows.csv"))
