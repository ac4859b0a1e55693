"""A new family of models is one reader and one entry in the registry. Here is a toy one, in each form."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.predictors.affine import compose, dense_layer
from mace_causal.predictors.forms import ROUNDING, Network
from mace_causal.predictors.raw_splits import Tree, sum_of_trees
from mace_causal.predictors.readers import registry
from mace_causal.predictors.readers.kinds import Family, FileFormat
from mace_causal.predictors.scores import classification


class PointsCard:
    """Each column earns its points if it is above its cut. With no cuts, it earns them per unit."""

    classes_ = np.array([0, 1])

    def __init__(self, names, points, needed, cuts=None):
        self.feature_names_in_, self.n_features_in_ = [name.upper() for name in names], len(names)
        self.points, self.needed, self.cuts = np.array(points, float), needed, cuts

    def decision_function(self, table):
        values = table[self.feature_names_in_].fillna(0).to_numpy(float)
        return (values if self.cuts is None else values > self.cuts) @ self.points - self.needed

    def predict(self, table):
        return (self.decision_function(table) > 0).astype(int)


def read_card(card, columns, usage):
    if card.cuts is None:
        layer = dense_layer(card.points[:, None], [-card.needed], ROUNDING)
        terms, layer = compose([column.affine() for column in columns], layer)
        return classification(Network(terms, (layer,)), card.classes_, scale=None)
    stumps = [
        Tree(
            column=np.array([column, -1, -1]),
            threshold=np.array([cut, 0.0, 0.0]),
            missing_left=np.ones(3, bool),
            left=np.array([1, -1, -1]),
            right=np.array([2, -1, -1]),
            values=np.array([[0.0], [0.0], [points]]),
        )
        for column, (cut, points) in enumerate(zip(card.cuts, card.points, strict=True))
    ]
    return classification(sum_of_trees(stumps, columns, np.array([-card.needed])), card.classes_, scale=None)


def load_card(path):
    return PointsCard(**json.loads(path.read_text().removeprefix("POINTS CARD")))


CARDS = Family(
    types=(f"{__name__}.PointsCard",),
    read=read_card,
    spelling=str.upper,
    file=FileFormat("a points card", "a text editor (.card)", (b"POINTS CARD",), load_card),
)

PROBLEM = """
format = 1
[model]
path = "model.card"
[features.years]
kind = "integer"
bounds = [0, 10]
[features.savings]
kind = "integer"
bounds = [0, 20]
[scm.equations]
savings = "2 * years"
"""
STEPPED = {"names": ["years", "savings"], "points": [2, 3], "needed": 4.5, "cuts": [3.0, 14.0]}
SLOPED = {"names": ["years", "savings"], "points": [2, 0.5], "needed": 20.25}


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "FAMILIES", (*registry.FAMILIES, CARDS))


def cheapest_by_brute_force(card):
    """From years = 1 and savings = 3, with savings following years unless they are set."""
    costs = []
    for years, chosen in itertools.product(range(11), [None, *range(21)]):
        savings = 3 + 2 * (years - 1) if chosen is None else chosen
        earned = [years, savings] if "cuts" not in card else [years > 3, savings > 14]
        if savings <= 20 and np.dot(earned, card["points"]) > card["needed"]:
            costs.append(abs(years - 1) / 10 + (0 if chosen is None else abs(chosen - 3) / 20))
    return min(costs)


@pytest.mark.parametrize(
    ("card", "engine"),
    [*((STEPPED, engine) for engine in ("boxes", "milp", "smt")), (SLOPED, "milp"), (SLOPED, "smt")],
)
def test_it_is_loaded_from_its_file_and_solved_by_every_engine_that_applies(card, engine):
    Path("model.card").write_text(f"POINTS CARD\n{json.dumps(card)}")
    Path("problem.toml").write_text(PROBLEM)
    result = mc.load_problem("problem.toml").solve({"years": 1, "savings": 3}, engine=engine)
    assert (result.status, result.engine) == ("optimal", engine)
    assert result.cost == pytest.approx(cheapest_by_brute_force(card))


@pytest.mark.parametrize(
    ("content", "message"),
    [("POINTS CARD {", "cannot be read as a points card"), ("a,b", r"or a text editor \(\.card\)")],
)
def test_errors_about_files_know_of_it(content, message):
    Path("model.card").write_text(content)
    with pytest.raises(mc.RecourseError, match=message):
        load_model("model.card")
