"""A feature's codes and its default, in the problem's data and among the applicants."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

import mace_causal as mc
from mace_causal.files.problems import problem_table
from mace_causal.files.problems.data import read_applicants
from mace_causal.files.results import read_results
from mace_causal.problem import data_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def both_readings(name, feature, table=""):
    """The columns x and y of one file, as the problem's data and as applicants. A gap is None."""
    Path("p.toml").write_text(
        f'format = 1\ndata = "{name}"\n[model]\nrule = "x + y >= 1"\n[features]\nx = {{ {feature} }}\n'
        f"y = {{ bounds = [0, 9] }}\n[table]\n{table}\n"
    )
    problem = mc.load_problem("p.toml")
    rows = list(read_applicants(Path(name), problem, problem_table("p.toml"), None))
    assert [row.error for row in rows] == [None] * len(rows)
    applicants = {key: [row.values[key] for row in rows] for key in "xy"}
    assert applicants == {key: [None if pd.isna(c) else c for c in data_of(problem)[key]] for key in "xy"}
    return applicants


@pytest.mark.parametrize(
    ("cells", "bounds", "numbers"),
    [
        (["-9", "-9.0", "", "4", "NA", "7"], [0, 80], [-9, -9, None, 4, None, 7]),
        (["-9.0", "-9.0", "1,5", "1.234"], [0, 9999], [-9, -9, 1.5, 1234]),
        (["-9", "-9", "-9", "$40", "-$9"], [0, 80], [-9, -9, -9, 40, -9]),
        (["-9", "45%", "-9", "60%", "-9"], [0, 1.5], [-9, 0.45, -9, 0.6, -9]),
        (["-9", "45%", "60%"], [0, 100], [-9, 45, 60]),
        (["-900%", "-900%", "-900%", "45%"], [0, 1.5], [-9, -9, -9, 0.45]),
        (["-9%", "-9%", "-9%", "45%"], [20, 90], [-9, -9, -9, 45]),
    ],
)
def test_a_code_has_no_say_in_its_columns_format(cells, bounds, numbers):
    Path("t.csv").write_text("x;y\n" + "".join(f"{cell};1\n" for cell in cells))
    assert both_readings("t.csv", f"codes = [-9], bounds = {bounds}")["x"] == numbers


def test_a_code_in_a_workbooks_column_of_percentages_stays_a_code():
    book = openpyxl.Workbook()
    for row in (["x", "y"], [0.45, 1], [-9, 1], [-0.09, 1]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save("t.xlsx")
    assert both_readings("t.xlsx", "codes = [-9], bounds = [0, 100]")["x"] == [45, -9, -9]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_code_is_no_gap_though_other_columns_mark_theirs_so(suffix):
    table = pd.DataFrame({"x": [-9, None, 3, 5], "y": [1, 2, -9, 4]})
    writers = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}
    writers.get(suffix, lambda name: table.to_json(name, orient="records", lines=True))(f"t.{suffix}")
    read = both_readings(f"t.{suffix}", 'codes = [-9], kind = "integer"', 'missing = ["-9"]')
    assert read == {"x": [-9, None, 3, 5], "y": [1, 2, None, 4]}


def test_a_default_that_the_model_reads_serves_data_and_rows_that_lack_it(cli):
    train = pd.DataFrame({"income": [1.0, 2, 3, 4, 5, 6], "wait": [0, 1, 0, 1, 0, 1]})
    skops.io.dump(LogisticRegression().fit(train, train["income"] > 3), "m.skops")
    train[["income"]].to_csv("train.csv", index=False)
    Path("p.toml").write_text(
        'format = 1\ndata = "train.csv"\n[model]\npath = "m.skops"\n[features]\n'
        'wait = { kind = "integer", bounds = [0, 3], default = 2 }\n'
    )
    Path("rows.jsonl").write_text('{"income": 1}\n{"income": 1, "wait": 1}\n{"income": 1, "wait": null}\n')
    assert cli("solve", "p.toml", "rows.jsonl", "--out", "o.parquet").status == 1
    lacking, given, blank = (result for _, _, result in read_results("o.parquet"))
    assert (lacking.factual["wait"], given.factual["wait"]) == (2, 1)
    assert "'wait' is missing" in blank.message
    run = cli("verify", "p.toml", "o.parquet", "--proofs")
    assert (run.status, "2 confirmed" in run.out) == (0, True)
