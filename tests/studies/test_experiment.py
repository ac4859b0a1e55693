import json
from itertools import islice
from types import SimpleNamespace

import pytest

from mace_causal import RecourseError
from mace_causal.studies.experiment import Experiment
from mace_causal.studies.grid import Grid


@pytest.fixture
def start(tmp_path):
    (tmp_path / "people.csv").write_text("x\n0.5\n1.5\n2.5\n8.5\n")
    (tmp_path / "loan.toml").write_text('format = 1\ndata = "people.csv"\n[model]\nrule = "x >= 5"\n')

    def experiment(*, resume=False, overwrite=False, **settings):
        grid = Grid(datasets=["loan.toml"], folder=tmp_path, **settings)
        return Experiment(grid, "e", tmp_path / "out", resume=resume, overwrite=overwrite)

    return experiment


def run(experiment, stop=None):
    with experiment.open() as output:
        list(islice(experiment.run(output, None), stop))
    return [json.loads(line) | {"seconds": 0} for line in experiment.records.read_text().splitlines()]


@pytest.mark.parametrize("stop", [2, 4])
def test_a_resumed_run_equals_an_unbroken_one(start, stop):
    unbroken = run(start())
    assert [(record["method"], record["row"]) for record in unbroken] == [
        (method, row) for method in ("nearest", "mint") for row in range(3)
    ]
    assert len(run(start(overwrite=True), stop)) == stop
    with start(resume=True).records.open("a") as records:
        records.write('{"cell": {"data')
    assert run(start(resume=True)) == unbroken


def test_a_run_is_not_resumed_once_a_setting_or_an_input_has_changed(start, tmp_path):
    run(start(), 2)
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(RecourseError, match="the setting seeds changed"):
        run(start(resume=True, seeds=[1]))
    (tmp_path / "people.csv").write_text("x\n0.5\n9.5\n")
    with pytest.raises(RecourseError, match=r"the input loan\.toml changed"):
        run(start(resume=True))
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("resume", [False, True])
def test_a_table_that_is_in_the_way_is_kept(start, tmp_path, resume):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "e-time.csv").write_text("mine")
    with pytest.raises(RecourseError, match=r"e-time\.csv exists"):
        start(resume=resume)
    assert (tmp_path / "out" / "e-time.csv").read_text() == "mine"


def test_a_method_that_the_problem_cannot_take_stops_the_run_before_it_writes(start, tmp_path):
    with pytest.raises(RecourseError, match=r"loan\.toml: Method 'mar' needs the true outcome"):
        start(methods=["mint", "mar"])
    assert not list(tmp_path.glob("out/*"))


def test_each_cost_of_the_grid_replaces_the_problems_own(start):
    records = run(start(costs=["l0", "percentile", {"l1": 2}], people=3))
    first = {(r["cell"]["cost"], r["method"]): r["cost"] for r in records if r["row"] == 0}
    assert first == pytest.approx(
        {
            ("l0", "nearest"): 1,
            ("l0", "mint"): 1,
            ("percentile", "nearest"): 3 / 4,
            ("percentile", "mint"): 2 / 4,
            ("2 l1", "nearest"): 2,
            ("2 l1", "mint"): 2 * 4.5 / 8,
        },
        abs=1e-4,
    )


def test_a_run_is_not_resumed_on_other_people(start, monkeypatch):
    run(start(people=2), 1)
    backwards = SimpleNamespace(permutation=lambda rows: rows[::-1])
    monkeypatch.setattr("numpy.random.default_rng", lambda _: backwards)
    with pytest.raises(RecourseError, match="the people come out differently"):
        run(start(people=2, resume=True))


def test_a_run_is_not_resumed_with_another_model(start, tmp_path):
    run(start(), 2)
    manifest = tmp_path / "out" / "e-manifest.json"
    manifest.write_text(manifest.read_text().replace('"test_accuracy": null', '"test_accuracy": 0.9'))
    with pytest.raises(RecourseError, match="the models or the people come out differently"):
        run(start(resume=True))
    manifest.unlink()
    assert len(run(start(resume=True))) == 6
