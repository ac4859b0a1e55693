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
