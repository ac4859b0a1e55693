import csv
import hashlib
import json

PROBLEM = """format = 1
data = "people.csv"
[model]
rule = "salary + 5 * balance >= 225000"
[features]
salary = { kind = "real", bounds = [0, 200000] }
balance = { kind = "real", bounds = [0, 60000] }
[scm.equations]
balance = "0.3 * salary"
"""


def test_a_file_gives_records_a_manifest_tables_and_figures(cli, tmp_path):
    name = "=loan_$x^$.toml"
    (tmp_path / "people.csv").write_text("salary,balance\n75000,25000\n95000,31000\n")
    (tmp_path / name).write_text(PROBLEM)
    (tmp_path / "study.toml").write_text(f'format = 1\ndatasets = ["{name}"]\nmethods = ["mint", "mace"]\n')
    out = tmp_path / "out"
    run = cli("experiment", tmp_path / "study.toml", "--out", out, "--epsilon", 0.01, "--epsilon", 1e-5)
    assert run.status == 0, run.err

    # The other row costs 0.1 + 0.1, the minimal intervention 0.05, and the nearest counterfactual 1/12.
    with (out / "study-improvement.csv").open(newline="") as table:
        assert list(csv.reader(table))[1:] == [
            [f"'{name}", "own", "mint", "75.0"],
            [f"'{name}", "own", "mace", "58.3"],
        ]
    assert (out / "study-improvement.md").read_text() in run.out
    assert r"=loan\_\$x\textasciicircum{}\$.toml" in (out / "study-coverage.tex").read_text()
    assert len((out / "study-records.jsonl").read_text().splitlines()) == 5
    assert all((out / f"study-{n}.png").read_bytes().startswith(b"\x89PNG") for n in ("time", "improvement"))
    manifest = json.loads((out / "study-manifest.json").read_text())
    digest = hashlib.sha256((tmp_path / "people.csv").read_bytes()).hexdigest()
    assert {"file": "people.csv", "sha256": digest} in manifest["inputs"][name]
    assert (manifest["format"], manifest["settings"]["epsilons"]) == (1, [0.01, 1e-5])

    again = cli("experiment", tmp_path / "study.toml", "--out", out)
    assert (again.status, again.out) == (2, "")
    assert "--overwrite" in again.err


def test_an_engine_that_cannot_take_a_model_fails_its_rows_and_not_the_run(cli, tmp_path):
    grid = ["--dataset", "salary", "--model", "network", "--engine", "boxes", "--people", 1]
    run = cli("experiment", *grid, "--out", tmp_path)
    assert run.status == 1
    assert "Engine 'boxes' cannot express" in run.err
    assert "| salary | network | 100 | 0 |" in run.out
