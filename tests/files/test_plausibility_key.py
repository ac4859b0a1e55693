import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import IsolationForest

from mace_causal import RecourseError, load_problem
from mace_causal.files.problems import problem_inputs

PROBLEM = """
format = 1
data = "train.csv"
plausibility = "forest.skops"
[model]
rule = "x >= 20"
"""
# Only the forest reads z, whose column has decimal commas.
PEOPLE = pd.DataFrame({"z": [0.5] * 10 + [1.5] * 10 + [0.5], "x": [0] * 10 + [20] * 10 + [20]})


def saved(folder, fitted_on):
    forest = IsolationForest(n_estimators=3, contamination=0.04, random_state=0).fit(fitted_on)
    skops.io.dump(forest, folder / "forest.skops")
    PEOPLE.to_csv(folder / "train.csv", index=False, sep=";", decimal=",")
    (folder / "p.toml").write_text(PROBLEM)
    return forest, folder / "p.toml"


def test_plans_end_on_inliers_of_the_forest_that_the_file_names(tmp_path):
    forest, file = saved(tmp_path, PEOPLE)
    end = load_problem(file).solve({"z": 0.5, "x": 0}).counterfactual
    without_forest = {"z": 0.5, "x": 20}
    assert forest.predict(pd.DataFrame([without_forest, end])).tolist() == [-1, 1]
    assert tmp_path / "forest.skops" in problem_inputs(file)


def test_a_forest_whose_columns_could_be_mixed_up_is_refused(tmp_path):
    with pytest.raises(RecourseError, match=r"p\.toml, plausibility: .* Fit it on a DataFrame"):
        load_problem(saved(tmp_path, PEOPLE.to_numpy())[1])
