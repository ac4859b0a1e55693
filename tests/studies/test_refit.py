import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.studies.refit import refit_table, simulate_refit

LEARNER = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["car"]), remainder="passthrough"), DecisionTreeClassifier()
)
DATA = pd.DataFrame(
    [(0, "coupe", 0.6)] * 5 + [(0, "coupe", 0.9)] + [(0, "minivan", 0.3)] * 2 + [(1, "coupe", 0.3)] * 2,
    columns=["owner", "car", "risk"],
)


def insurer(data=DATA, goal="risk <= 0.45"):
    return mc.Problem(
        "owner == 1 or car == 'minivan'",
        data=data,
        features={"owner": mc.Feature(weight=3)},
        scm=mc.SCM({"risk": "-0.2 * owner"}),
        outcome=mc.Outcome("risk", goal),
    )


def test_counts_match_a_case_worked_on_paper():
    # Six risky people join two safe ones in minivans, so the refitted tree turns minivans down. The person
    # at 0.9 cannot reach the goal: mar has no plan for them, and ear's is honoured with the others'.
    assert simulate_refit(insurer(), LEARNER).to_dict("list") == {
        "method": ["mint", "mar", "ear"],
        "rejected": [6, 6, 6],
        "unknown": [0, 0, 0],
        "accepted": [6, 5, 6],
        "improved": [0, 5, 5],
        "still_accepted": [0, 5, 6],
        "mean_cost": [1, 3, 3],
    }


def test_one_gamer_alone_does_not_turn_the_model():
    (line,) = simulate_refit(insurer(), LEARNER, DATA[:1], methods=["mint"]).itertuples()
    assert (line.accepted, line.improved, line.still_accepted) == (1, 0, 1)


def test_nobody_rejected_gives_empty_counts():
    table = simulate_refit(insurer(), LEARNER, DATA[-2:])
    assert table["rejected"].tolist() == [0, 0, 0]
    assert table["mean_cost"].isna().all()


def test_gaming_is_not_honoured_in_either_built_in_world():
    table = refit_table([0, 1], people=30).set_index(["world", "method"])
    for world in ("insurance", "hiring"):
        mint, mar, ear = (table.loc[world, method] for method in ("mint", "mar", "ear"))
        assert mint["improved"] < min(mar["improved"], ear["improved"])
        assert mint["still_accepted"] / mint["accepted"] < mar["still_accepted"] / mar["accepted"]
        assert mint["mean_cost"] < min(mar["mean_cost"], ear["mean_cost"])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: simulate_refit(insurer(goal=None), LEARNER), "outcome with a goal"),
        (
            lambda: simulate_refit(insurer(DATA.drop(columns="risk")), LEARNER),
            "Row 0 of the data.*true 'risk'",
        ),
        (lambda: simulate_refit(insurer(), DecisionTreeClassifier), "scikit-learn classifier"),
        (lambda: simulate_refit(insurer(goal="risk <= 5"), LEARNER), "nothing can be learnt"),
        (lambda: refit_table(0), "at least one seed"),
    ],
)
def test_a_refit_that_cannot_be_run_says_why(attempt, message):
    with pytest.raises(mc.RecourseError, match=message):
        attempt()
