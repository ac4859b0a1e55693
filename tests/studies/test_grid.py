from pathlib import Path

import pytest

from mace_causal import RecourseError
from mace_causal.studies.grid import read_grid


def test_flags_win_over_the_file_whose_paths_start_beside_it(tmp_path):
    (tmp_path / "loan.toml").touch()
    (tmp_path / "grid.toml").write_text('format = 1\ndatasets = ["loan.toml"]\nseeds = [1, 2]\npeople = 7\n')
    grid = read_grid(tmp_path / "grid.toml", {"people": 3, "seeds": None})
    assert (grid.people, grid.seeds, grid.folder) == (3, [1, 2], tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("people = 3", "'format' is missing"),
        ("format = 2\nnovelty = 1", "reads format 1"),
        ("format = 1\nepsilon = [0.1]", "Unknown key 'epsilon'. Did you mean 'epsilons'"),
        ('format = 1\nmodels = "tree"', "models: It must be a list"),
        ('format = 1\nmodels = ["forrest"]', "Did you mean 'forest'"),
        ('format = 1\ndatasets = ["compass"]', "Did you mean 'compas'"),
        ('format = 1\ncosts = ["l1", { l1 = 1 }]', "each once"),
        ("format = 1\nseeds = []", "at least one value"),
        ("format = 1\nseeds = [-1]", "seeds must be from 0"),
        ("format = 1\nepsilons = [0]", "above 0"),
        ("format = 1\npeople = 0", "at least 1"),
        ("format = 1\ntime_limit = inf", "finite"),
        ('format = 1\n[model]\nrule = "x > 1"', "Pass it with --dataset"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(RecourseError, match=f"grid.toml.*{message}"):
        read_grid(tmp_path / "grid.toml", {})


def test_the_mace_comparison_covers_the_papers_grid():
    grid = read_grid(Path(__file__).parents[2] / "experiments" / "mace.toml", {})
    assert grid.datasets == ["adult", "credit", "compas"]
    assert grid.models == ["tree", "forest", "logistic", "network"]
    assert grid.costs == ["l0", "l1", "linf"]
