import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LinearRegression, LogisticRegression

from mace_causal import load_problem
from mace_causal.files.problems.draft_hints import proposal
from mace_causal.files.problems.draft_target import wanted_class
from mace_causal.files.problems.toml import toml_key, toml_value
from mace_causal.spec.dummies import dummy_groups
from mace_causal.spec.variable import Variable

PEOPLE = pd.DataFrame({"age": [20, 30, 40, 50, 60], 'net "wage".eur': [1.5, 2.5, 4.5, 3.5, 5.5]})
LABELS = [0, 0, 1, 1, 1]


@pytest.fixture
def init(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, data, *flags, **layout):
        skops.io.dump(model, "model.skops")
        data.to_csv("train.csv", index=False, **layout)
        return cli("init", "train.csv", "--model", "model.skops", *flags)

    return run


def drafted(path="problem.toml"):
    return tomllib.loads(Path(path).read_text(encoding="utf-8"))


def test_the_draft_loads_as_it_is_from_another_folder(init):
    model = LogisticRegression().fit(PEOPLE, LABELS)
    Path("out").mkdir()
    flags = ("--out", "out/p.toml", "--decimal", ",", "--missing", "?")
    run = init(model, PEOPLE.assign(label=LABELS), *flags, sep=";", decimal=",")
    assert 'age: direction = "increase"' in run.out
    assert drafted("out/p.toml")["table"] == {"decimal": ",", "missing": ["?"]}
    assert drafted("out/p.toml")["features"] == {"age": {"direction": "increase"}, 'net "wage".eur': {}}
    result = load_problem("out/p.toml").solve(PEOPLE[:1])
    assert model.predict(pd.DataFrame([result.counterfactual])) == [1]


@pytest.mark.parametrize(
    ("names", "proposed"),
    [
        (["age", "Age (years)", "applicantAge", "AGE_2"], "increase"),
        (["sex", "Gender", "race", "native-country", "is_female"], "immutable"),
        (["wage", "mortgage", "average", "agent", "trace", "Essex", "country_risk"], None),
    ],
)
def test_roles_are_proposed_by_whole_words(names, proposed):
    assert {(proposal(Variable(name, "real")) or (None, None))[1] for name in names} == {proposed}


@pytest.mark.parametrize("name", ["true", "1.5", "a]\n[b", "back\\slash # 'x'", "Plzeň\x1b\x7f", ""])
def test_an_odd_name_stays_text(name):
    written = f"[features.{toml_key(name)}]\n# {toml_value(name)}\nx = {toml_value({name: [name]})}"
    assert tomllib.loads(written) == {"features": {name: {"x": {name: [name]}}}}


def test_a_multiclass_target_is_named(init):
    run = init(LogisticRegression(max_iter=999).fit(PEOPLE, ["a", "a", "b", "c", "c"]), PEOPLE)
    assert 'among "a", "b", "c"' in run.out
    assert load_problem("problem.toml").solve(PEOPLE[4:]).status == "already_accepted"


def test_a_regressors_target_is_its_median_prediction(init):
    init(LinearRegression().fit(PEOPLE, 2 * PEOPLE["age"]), PEOPLE)
    assert drafted()["target"] == {"low": 80}
    assert load_problem("problem.toml").solve(PEOPLE[:1]).status == "optimal"


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummy_columns_become_one_feature(init, drop_first):
    homes = pd.DataFrame({"home_type": ["free", "rent_flat", "own", "own", "own"]})
    data = pd.get_dummies(homes, drop_first=drop_first)
    init(LogisticRegression(C=100).fit(data, LABELS), data)
    assert list(drafted()["features"]) == ["home_type"]
    assert load_problem("problem.toml").solve(data[1:2]).actions["home_type"].value == "own"


def test_flags_that_share_a_prefix_are_no_group():
    data = pd.DataFrame({"has_a": [1, 0, 0], "has_b": [0, 1, 0], "owns_a": [1, 1, 0], "owns_b": [1, 0, 0]})
    assert dummy_groups(data, list(data)) == {}


def test_the_columns_of_an_array_are_never_guessed(init):
    model, data = LogisticRegression().fit(np.array(PEOPLE), LABELS), PEOPLE.assign(label=LABELS)
    data = data[["label", *PEOPLE]]
    assert "--ignore" in init(model, data).err
    assert not Path("problem.toml").exists()
    assert "in that order" in init(model, data, "--ignore", "label").out
    result = load_problem("problem.toml").solve(PEOPLE[:1])
    assert model.predict([list(result.counterfactual.values())]) == [1]


def test_a_column_that_the_data_lack_is_named(init):
    run = init(LogisticRegression().fit(PEOPLE, LABELS), PEOPLE.rename(columns={"age": "ages"}))
    assert (run.status, "reads 'age'" in run.err, "Did you mean 'ages'" in run.err) == (2, True, True)


def test_nothing_is_overwritten_unasked(init):
    model = LogisticRegression().fit(PEOPLE, LABELS)
    Path("problem.toml").write_text("mine")
    assert init(model, PEOPLE).status == 2
    assert Path("problem.toml").read_text() == "mine"
    assert "one of the inputs" in init(model, PEOPLE, "--out", "train.csv", "--overwrite").err
    assert init(model, PEOPLE, "--overwrite").status == 0
    assert drafted()["format"] == 1


@pytest.mark.parametrize(
    ("classes", "labels", "wanted"),
    [
        *(
            ([0, 1], [name], 0)
            for name in ("default", "SeriousDlqin2yrs", "two_year_recid", "not.fully.paid")
        ),
        *(([0, 1], [name], 1) for name in ("no_default", "good_risk", "low_risk", "plate", "approved")),
        ([0, 1], ["bankrupt", "label"], 1),
        ([0, 1], ["sex", "is_fraud"], 0),
        (["No", "Yes"], ["Churn"], "No"),
        ([False, True], ["bad_loan"], False),
        (["approved", "denied"], [], "approved"),
        (["Current", "Default"], [], "Current"),
        (["bad", "good"], ["risk"], "good"),
    ],
)
def test_nobody_is_taken_to_want_a_harm(classes, labels, wanted):
    assert wanted_class(classes, pd.DataFrame(dict.fromkeys(labels, classes)))[0] == wanted


def test_a_harmful_label_is_named_as_the_reason(init):
    run = init(LogisticRegression().fit(PEOPLE, LABELS), PEOPLE.assign(defaulted=LABELS))
    assert (drafted()["target"], "'defaulted', which is named like a harm" in run.out) == (0, True)
    init(LinearRegression().fit(PEOPLE, PEOPLE["age"]), PEOPLE.assign(days_late=PEOPLE["age"]), "--overwrite")
    assert drafted()["target"] == {"high": 40}


def test_a_saved_row_number_is_found_and_held(init):
    data = PEOPLE.reset_index(names="Unnamed: 0")
    init(LogisticRegression().fit(data, LABELS), data.rename(columns={"Unnamed: 0": ""}))
    assert drafted()["features"]["Unnamed: 0"] == {"role": "immutable"}


def test_the_options_for_a_raw_file_go_into_the_draft(init):
    model, raw = LogisticRegression().fit(PEOPLE, LABELS), PEOPLE.assign(age=PEOPLE["age"].map("{}%".format))
    flags = ("--columns", ",".join(PEOPLE), "--percent", "points")
    assert init(model, raw, *flags, header=False).status == 0
    assert drafted()["table"] == {"percent": ["points"], "columns": list(PEOPLE)}
    assert "from 20 to 60" in Path("problem.toml").read_text(encoding="utf-8")
