import numpy as np
import pandas as pd
import pytest

from mace_causal import RecourseError
from mace_causal.studies.cohorts import cohorts
from mace_causal.studies.grid import Grid
from mace_causal.studies.models import MODELS
from mace_causal.studies.paper_problems import DATASETS


def compas_like():
    random = np.random.default_rng(0)
    priors = random.integers(0, 10, 80)
    choices = {
        "age_group": ["under_25", "25_to_45", "over_45"],
        "race": ["a", "b"],
        "sex": ["female", "male"],
        "charge_degree": ["felony", "misdemeanor"],
    }
    table = pd.DataFrame({name: random.choice(values, 80) for name, values in choices.items()})
    return table.assign(priors_count=priors, no_recidivism=(priors < 5).astype(int))


def test_the_authors_split_has_250_of_each_class_and_tests_their_example():
    german = DATASETS["german"]
    train, test = german.split(german.load(), 54321)
    assert (len(train), len(test)) == (350, 150)
    assert train["good_risk"].sum() + test["good_risk"].sum() == 250
    assert train.index.intersection(test.index).empty
    assert 321 in test.index


def test_every_model_fits_a_table_from_the_data_folder_and_rejects_its_people(tmp_path):
    table = compas_like()
    table.to_csv(tmp_path / "compas.csv.gz", index=False)
    fitted = list(cohorts(Grid(datasets=["compas"], models=MODELS, people=3), tmp_path, False))
    assert [cohort.model for cohort in fitted] == list(MODELS)
    tree = fitted[0]
    assert tree.accuracy == 1
    assert table.loc[tree.people.index, "no_recidivism"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="race"), "has no column 'race'"),
        (lambda table: table.assign(no_recidivism=2), "must hold only 0 and 1"),
    ],
)
def test_another_table_under_the_name_is_refused(tmp_path, spoil, message):
    spoil(compas_like()).to_csv(tmp_path / "compas.csv", index=False)
    with pytest.raises(RecourseError, match=message):
        DATASETS["compas"].load(tmp_path)


def test_a_table_that_is_not_packaged_asks_for_its_folder(tmp_path):
    for folder in (None, tmp_path):
        with pytest.raises(RecourseError, match=r"credit\.csv.*--data-dir"):
            DATASETS["credit"].load(folder)
