import pandas as pd
import pytest


@pytest.mark.slow
def test_the_papers_examples_come_out_and_are_saved_once(cli, tmp_path):
    small = ("reproduce", "--seeds", 1, "--people", 1, "--out", tmp_path)
    run = cli(*small)
    assert run.status == 0
    assert "| seed 0 | salary +10,000 | 85,000; 28,000 | balance +5,000 | 75,000; 30,000 |" in run.out
    # 1/56 + 800/18,174 against 6/56.
    assert "| male; 33; 1,138; 22 | age +6 | male; 38; 1,938; 24 | 0.0619 | 0.1071 | 42% |" in run.out
    assert "| ours, step = 400 | age +1, credit -800 | male; 33; 1,138; 22 |" in run.out
    assert "| hiring | ear |" in run.out
    saved = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert saved["reproduce-population.md"].decode() in run.out

    refused = cli(*small)
    assert (refused.status, refused.out) == (2, "")
    assert "--overwrite" in refused.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == saved


def test_a_file_in_place_of_the_folder_is_refused_before_any_work(cli, tmp_path):
    (tmp_path / "tables").write_text("mine")
    run = cli("reproduce", "--out", tmp_path / "tables")
    assert (run.status, run.out) == (2, "")
    assert "Give --out a folder" in run.err


def saved(path):
    rows = pd.read_csv(path).to_dict("records")
    return [{key: None if pd.isna(cell) else cell for key, cell in row.items()} for row in rows]


@pytest.mark.slow
def test_karimi_2020_sets_our_figures_beside_the_papers(cli, tmp_path):
    small = ("reproduce", "karimi-2020", "--table", "linear", "--seeds", 1, "--people", 2, "--out", tmp_path)
    run = cli(*small)
    assert run.status == 0, run.err
    assert (tmp_path / "karimi-2020-linear.md").read_text() in run.out
    lines = {line["paper's method"]: line for line in saved(tmp_path / "karimi-2020-linear.csv")}
    assert [line["plans"] for line in lines.values()] == [2] * 5
    assert (lines["M*"]["valid, %"], lines["M*"]["cost / true optimum"]) == (100, 1)
    assert (lines["CATE-GP"]["its valid, %"], lines["CATE-GP"]["its cost, %"]) == (93, "12.2 ± 8.4")
    assert "--overwrite" in cli(*small).err


@pytest.mark.slow
def test_koenig_2023_improves_as_often_as_it_is_asked_to(cli, tmp_path):
    run = cli(
        "reproduce", "koenig-2023", "--table", "3var-causal", "--seeds", 1, "--people", 40, "--out", tmp_path
    )
    assert run.status == 0, run.err
    lines = {
        (line["method"], line["confidence"]): line for line in saved(tmp_path / "koenig-2023-3var-causal.csv")
    }
    assert len(lines) == 17
    # On the model's boundary the outcome is a toss-up. Three standard errors either way.
    assert lines["mint individual", 0.95]["accepted"] == 1
    assert lines["mint individual", 0.95]["improved"] == pytest.approx(0.5, abs=0.24)
    assert lines["icr individual", 0.95]["improved"] >= 0.85
    assert (lines["icr individual", 0.95]["its cost"], lines["mace", None]["its cost"]) == (4.22, 3.18)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["karimi2020"], "Did you mean 'karimi-2020'"),
        (["koenig-2023", "--table", "5var-skil"], "Did you mean '5var-skill'"),
        (["--table", "linear"], "are for karimi-2020 and koenig-2023"),
        (["karimi-2020", "--time-limit", "nan"], "--time-limit must be"),
    ],
)
def test_a_part_that_cannot_be_run_is_refused(cli, arguments, message):
    run = cli("reproduce", *arguments)
    assert (run.status, message in run.err) == (2, True), run.err
