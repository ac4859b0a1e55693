import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import IsolationForest

from mace_causal import load_problem
from mace_causal.problem import compiled_of

EXAMPLES = Path(__file__).parents[2] / "examples"
OUTCOME = """[model]\nrule = "x + y >= 5"\n[features]\nx.bounds = [0, 9]\ny.bounds = [0, 9]
    [scm]\nedges = [["x", "risk"], ["risk", "y"]]\n[outcome]\nname = "risk" """


@pytest.fixture
def check(cli, tmp_path):
    def run(text, *flags, data=None):
        if data:
            (tmp_path / "train.csv").write_text(data)
        (tmp_path / "p.toml").write_text("format = 1\n" + ('data = "train.csv"\n' if data else "") + text)
        return cli("check", tmp_path / "p.toml", *flags)

    return run


def test_closure_is_shown_with_its_reason(check):
    text = """[model]\nrule = "x >= 5"\n[features.race]\nrole = "immutable"
        [scm]\nedges = [["birthplace", "race"]]"""
    out = check(text, data="x,race,birthplace\n0,a,north\n1500,b,south\n").out
    assert re.search(r"x +integer +actionable \(default\) +0 to 1,500\n", out)
    assert re.search(r"birthplace +categorical +immutable +north, south\n +immutable .* cause of race", out)
    assert "birthplace -> race, with no equation" in out


@pytest.mark.parametrize(
    ("scm", "quality"),
    [
        # y has variance 1.25. The residuals of y - x are 0, 1, -1, 0 and a constant: 1 - 0.5 / 1.25.
        ('equations.y = "x"', "R² 0.600 on 4 rows"),
        # Without noise the constant 1 counts: 1 - 1.5 / 1.25.
        ('equations.y = "x"\nnoiseless = ["y"]', "R² -0.200 on 4 rows"),
        # The correlation is 0.8.
        ('fit.y = ["x"]', "R² 0.640 on 4 rows"),
        ('equations.big = "x >= 1"', "accuracy 75.0% on 4 rows"),
        ('equations.y = "x * exp(noise)"', "recovered in 3 of 4 rows"),
        ('equations.y = "1 / x"', "no value in 1 of them"),
    ],
)
def test_the_fit_of_an_equation_is_measured(check, scm, quality):
    data = "x,y,big\n0,1,false\n1,3,false\n2,2,true\n3,4,true\n"
    assert quality in check(f'[model]\nrule = "x >= 2"\n[scm]\n{scm}', data=data).out


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("new_job", "take a new job: adds 10,000 to income, sets tenure to 0; costs 0.12"),
        ("remission", "soft interventions; fixed cost 0.1"),
        ("surgery", "acted on only when new.blood_pressure <= 140"),
        ("visa", 'implies(new.credit, old.visa == "permanent")'),
    ],
)
def test_restrictions_are_read_back(cli, name, line):
    assert f"  {line}\n" in cli("check", EXAMPLES / f"{name}.toml").out


def test_data_that_disagree_are_counted_and_text_is_no_markup(check):
    text = '[model]\nrule = "x >= 2"\n[features]\nx.bounds = [0, 2]\ng.categories = ["[red]a", "[/b]"]'
    out = check(text, data="x,g\n1,[/b]\n7,c\n,c\n").out
    for said in ("[red]a, [/b]", "outside its bounds in 1", "missing in 1", "such as c, in 2"):
        assert said in out


def test_an_outcome_brings_stability_and_a_picture(check, tmp_path):
    picture = tmp_path / "graph.png"
    run = check(OUTCOME, "--graph", picture)
    assert run.status == 0
    assert str(load_problem(tmp_path / "p.toml").stability()) in run.out
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in check(OUTCOME, "--graph", picture).err


def test_a_picture_needs_an_outcome(cli, tmp_path):
    run = cli("check", EXAMPLES / "age.toml", "--graph", tmp_path / "graph.png")
    assert (run.status, "Add [outcome]" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("extra", "declared", "advice"),
    [
        (90_000, "", "bounds = [0, 49]"),
        (-9_999, "", "bounds = [0, 49]"),
        (120, "", None),
        (90_000, "bounds = [0, 49]", None),
        (90_000, 'role = "immutable"', None),
    ],
)
def test_a_range_that_outliers_set_is_pointed_out(check, extra, declared, advice):
    data = "x\n" + "".join(f"{x}\n" for x in [*range(50), extra])
    out = check(f'[model]\nrule = "x >= 2"\n[features.x]\n{declared}', data=data).out
    assert ("Outliers set the range of x" in out) == bool(advice)
    assert advice is None or advice in out


def test_the_problems_own_warnings_are_shown(check, monkeypatch):
    def doubtful(problem):
        return replace(compiled_of(problem), warnings=("A doubt.",))

    monkeypatch.setattr("mace_causal.report.check.compiled_of", doubtful)
    assert "Warnings\n  A doubt." in check(OUTCOME).out


def test_declared_bounds_settle_the_percentages_of_the_data(check):
    text, data = '[model]\nrule = "x >= 0.5"\n[features.x]\n', "x,y\n10%,$1\n83.7%,$2\n"
    assert 'percent = "points"' in check(text, data=data).err
    run = check(text + "bounds = [0, 1]", data=data)
    assert (run.status, "outside its bounds" in run.out) == (0, False)


def test_the_robust_table_is_shown(check):
    text = '[model]\nrule = "x >= 5"\n[features]\nx.bounds = [0, 9]\n'
    assert "Robustness\n  None" in check(text).out
    out = check(text + '[robust]\novershoot = 0.5\ndrift.x = 2\nmodels = [{ rule = "x >= 6" }]').out
    for said in ("up to 1.5 times as large", "a drift of 2 in x", "Other model: x >= 6"):
        assert said in out


def test_the_plausibility_model_is_shown(check, tmp_path):
    skops.io.dump(
        IsolationForest(n_estimators=3).fit(pd.DataFrame({"x": range(9)})), tmp_path / "usual.skops"
    )
    text = '[model]\nrule = "x >= 5"\n[features]\nx.bounds = [0, 9]\n'
    assert "Plausibility" not in check(text).out
    out = check('plausibility = "usual.skops"\n' + text).out
    assert re.search(r"Plausibility\n  .*IsolationForest", out), out


@pytest.mark.parametrize(("role", "is_said"), [("actionable", True), ("immutable", False)])
def test_a_direction_that_binds_causes_is_pointed_out(check, role, is_said):
    text = f"""[model]\nrule = "y >= 5"\n[scm.equations]\ny = "x"\n[features]
        x = {{ bounds = [0, 9], role = "{role}", direction = "increase" }}
        y = {{ bounds = [0, 9], direction = "increase" }}"""
    assert check(text).out.count("forbids its causes") == is_said
