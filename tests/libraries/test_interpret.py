"""interpret's Explainable Boosting Machines are read as the library predicts them."""

import copy
import itertools
import math
import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from interpret.privacy import DPExplainableBoostingClassifier, DPExplainableBoostingRegressor
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.predictors.reading import read_checked
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

TYPES = ["continuous", "continuous", "nominal", "nominal", "ordinal"]
HIGH = mc.Target(low=4, high=20)


def new(kind=ExplainableBoostingClassifier, **settings):
    quick = {"outer_bags": 1, "n_jobs": 1, "max_rounds": 40, "learning_rate": 0.1, "interactions": 3}
    return kind(**quick | {"smoothing_rounds": 5, "interaction_smoothing_rounds": 5} | settings)


def fit(model, outcome="binary"):
    return zoo.fit(model, outcome, steps=[])


def private(kind, outcome, **settings):
    model = kind(epsilon=50, max_rounds=20, learning_rate=0.2, n_jobs=1, random_state=0, **settings)
    return zoo.fit(model, outcome)


def coded():
    return [zoo.columns(StandardScaler(), OrdinalEncoder())]


SETUPS = {
    "classifier": lambda: Setup(fit(new(feature_types=TYPES, max_interaction_bins=5), "text")),
    "probability": lambda: Setup(fit(new()), target=mc.Target(0, probability=0.9)),
    "three classes": lambda: Setup(fit(new(interactions=[(0, 3)]), "three"), target=mc.Target(2)),
    "softmax": lambda: Setup(fit(new(interactions=0), "three"), target=mc.Target(1, probability=0.5)),
    "regressor": lambda: Setup(fit(new(ExplainableBoostingRegressor), "value"), target=HIGH),
    "log link": lambda: Setup(
        fit(new(ExplainableBoostingRegressor, objective="gamma_deviance"), "value"), target=HIGH
    ),
    "a triple": lambda: Setup(fit(new(interactions=[(0, 1, 3)], max_interaction_bins=5))),
    "numbers as categories": lambda: Setup(fit(new(feature_types=["nominal"] * 5))),
    "an excluded feature": lambda: Setup(fit(new(exclude=["job"], interactions=[(0, 1)]))),
    "classifier in a pipeline": lambda: Setup(
        zoo.fit(new(feature_types=[*TYPES[:4], "nominal"]), steps=coded())
    ),
    "regressor in a pipeline": lambda: Setup(
        zoo.fit(new(ExplainableBoostingRegressor), "value"), target=HIGH
    ),
    "after a projection": lambda: Setup(
        zoo.fit(new(max_bins=6, interactions=0), steps=[zoo.columns(), zoo.PCA(3)])
    ),
    "private classifier": lambda: Setup(private(DPExplainableBoostingClassifier, "binary")),
    "private regressor": lambda: Setup(
        private(DPExplainableBoostingRegressor, "value"), target=mc.Target(low=3.5, high=20)
    ),
}


@cache
def setup_of(name):
    return SETUPS[name]()


def own_thresholds(model):
    ebm, mean, scale = model, (0, 0), (1, 1)
    if hasattr(model, "steps"):
        ebm, step = model[-1], model[0].transformers_[0][1]
        scaler = step[-1] if hasattr(step, "steps") else step
        mean, scale = scaler.mean_, scaler.scale_
    return {
        name: [float(cut) * scale[at] + mean[at] for level in ebm.bins_[at] for cut in level]
        for at, name in enumerate(zoo.NUMBERS)
    }


@pytest.mark.parametrize("name", SETUPS)
def test_each_model_keeps_the_promises(name):
    setup = setup_of(name)
    check_thresholds(setup, None if name == "after a projection" else own_thresholds(setup.model))
    check_costs(setup, rows=2)


def test_certificates_ranges_and_overshoot():
    check_assurances(setup_of("classifier"))


@pytest.mark.parametrize("name", ["classifier", "a triple", "numbers as categories"])
def test_every_cell_is_read_with_the_missing_and_unseen_bins(name):
    model, frame, rng = copy.deepcopy(setup_of(name).model), zoo.table(), np.random.default_rng(0)
    # Fitting leaves the unseen bins at 0, and many neighbours equal. Some must stay equal, to be merged.
    model.term_scores_ = [rng.integers(3, size=scores.shape) / 4 for scores in model.term_scores_]
    domains = ZOO_DOMAINS | {
        "years": [*range(8), math.nan],
        "income": [*ZOO_DOMAINS["income"], 0.4, math.nan],
        "job": [*zoo.JOBS, "poet", None],
        "grade": ["mid"],
    }
    features = {"job": mc.Feature(categories=[*zoo.JOBS, "poet"]), "income": mc.Feature(kind="real")}
    variables = compiled_of(mc.Problem(model, data=frame, features=features)).world.variables
    form = read_checked(model, list(frame), variables, frame).scores.form
    grid = pd.DataFrame(itertools.product(*domains.values()), columns=list(domains))
    places = {n: {label: at for at, label in enumerate(variables[n].categories)} for n in list(frame)[2:]}
    points = grid.assign(**{n: grid[n].map(places[n]) for n in places}).astype(float).to_dict("records")
    ours = [form.outputs(point)[0][0] for point in points]
    np.testing.assert_allclose(ours, model.decision_function(grid), rtol=0, atol=1e-12)


def branches(labels, kind=None):
    """A model that accepts the last branch, and people of 8 years or more."""
    frame = pd.DataFrame(list(itertools.product(labels, range(10))) * 5, columns=["branch", "years"])
    frame = frame.astype({"branch": kind}) if kind else frame
    accepted = (frame.branch == labels[-1]) | (frame.years >= 8)
    return new(feature_types=["nominal", "continuous"], interactions=0).fit(frame, accepted), frame


def test_a_value_on_a_cut_is_in_the_bin_above():
    model, frame = branches(["north", "south"])
    features = {"branch": mc.Feature(role="immutable"), "years": mc.Feature(kind="real", step=0.5)}
    result = mc.Problem(model, data=frame, features=features).solve({"branch": "north", "years": 0})
    assert result.counterfactual["years"] == 7.5


def test_intervals_are_categories():
    bands = list(pd.interval_range(0, 3))
    model, frame = branches(bands, "category")
    problem = mc.Problem(model, data=frame, features={"years": mc.Feature(role="immutable")})
    assert problem.solve({"branch": bands[0], "years": 0}).counterfactual["branch"] == bands[-1]


@pytest.mark.parametrize(
    "labels", [["01", "02"], ["1", "x"], ["a", "NA"], ["False", "True"], [False, True], [10, 30], [0.1, 0.7]]
)
def test_a_text_file_gets_the_spelling_that_the_model_knows(labels, tmp_path):
    model, frame = branches(labels)
    skops.io.dump(model, tmp_path / "model.skops")
    frame.to_csv(tmp_path / "data.csv", index=False)
    text = 'format = 1\nmodel.path = "model.skops"\ndata = "data.csv"\n[features.years]\nrole = "immutable"\n'
    (tmp_path / "problem.toml").write_text(text)
    result = mc.load_problem(tmp_path / "problem.toml").solve({"branch": labels[0], "years": 0})
    assert str(result.counterfactual["branch"]) == str(labels[1])


def test_a_model_fitted_on_an_array_takes_the_columns_in_order():
    frame = zoo.table()[zoo.NUMBERS]
    with warnings.catch_warnings(action="ignore"):
        model = new().fit(frame.to_numpy(), zoo.outcome("binary"))
    domains = {name: ZOO_DOMAINS[name] for name in frame}
    check_costs(Setup(model, frame, domains=domains, judge=lambda rows: model.predict(rows.to_numpy())))


@pytest.mark.parametrize("name", ["classifier", "regressor in a pipeline", "private classifier"])
@pytest.mark.parametrize("is_pickle", [False, True])
def test_a_file_gives_the_model_that_was_saved(name, is_pickle, tmp_path):
    setup, path = setup_of(name), tmp_path / "model"
    path.write_bytes((pickle.dumps if is_pickle else skops.io.dumps)(setup.model))
    (row,) = setup.rejected(1)
    result = Setup(load_model(path, allow_pickle=is_pickle), target=setup.target).problem.solve(row)
    assert result.cost == pytest.approx(setup.least_cost(row), abs=1e-4)


def refused(model, match, data=None, **options):
    with pytest.raises(mc.RecourseError, match=match):
        mc.Problem(model, data=zoo.table() if data is None else data, **options)


def test_data_in_another_spelling_are_refused():
    model, frame = branches(["01", "02"])
    refused(model, "knows 'branch' as.*01", frame.astype({"branch": int}))
    assert mc.Problem(model, data=frame).solve({"branch": "02", "years": 0}).cost == 0


def test_an_unfitted_model_and_one_of_one_class_are_refused():
    refused(model := new(), "not fitted")
    with warnings.catch_warnings(action="ignore"):
        refused(new().fit(zoo.table(), np.ones(len(zoo.table()))), "only one class")
    assert mc.Problem(fit(model), data=zoo.table())


@pytest.mark.parametrize(
    ("name", "value", "match"),
    [
        ("link_", "vlogit", "link 'vlogit'"),
        ("intercept_", np.array([np.inf]), "infinite or NaN"),
        ("offsets_", [1.0], "offsets_.*older interpret"),
    ],
)
def test_what_is_not_understood_is_refused(name, value, match):
    fitted = setup_of("classifier").model
    setattr(edited := copy.deepcopy(fitted), name, value)
    refused(edited, match)
    assert mc.Problem(fitted, data=zoo.table())
