"""imbalanced-learn's pipelines and ensembles are read as the library predicts them."""

import warnings
from functools import cache

import numpy as np
import pytest
import skops.io
from imblearn import FunctionSampler, combine, ensemble, over_sampling, under_sampling
from imblearn.pipeline import make_pipeline
from sklearn import pipeline
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mace_causal.files.models import load_model
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_assurances, check_costs, check_thresholds
from tests.predictors.test_ensembles import SCORE, bag, boosted, logistic, stack, stump, vote

RARE = (np.quantile(SCORE, 0.7) < SCORE).astype(int)
SEED = {"random_state": 0}


def columns(chain=pipeline.make_pipeline):
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = chain(SimpleImputer(), StandardScaler())
    return make_column_transformer((numbers, zoo.NUMBERS), (labels, [*zoo.LABELS, "owner"]))


def smote():
    return over_sampling.SMOTE(**SEED)


def thinning():
    return under_sampling.RandomUnderSampler(**SEED)


def balanced_forest():
    return ensemble.BalancedRandomForestClassifier(4, max_depth=3, **SEED)


MODELS = {
    "SMOTE": lambda: make_pipeline(columns(), smote(), logistic()),
    "a sampler first": lambda: make_pipeline(thinning(), columns(), "passthrough", smote(), boosted()),
    "a function as sampler": lambda: make_pipeline(FunctionSampler(validate=False), columns(), stump()),
    "in a column transformer": lambda: make_pipeline(columns(make_pipeline), smote(), logistic()),
    "as the first step": lambda: pipeline.make_pipeline(
        pipeline.make_pipeline(make_pipeline(columns(), StandardScaler())), stump()
    ),
    "as the last step": lambda: pipeline.make_pipeline(columns(), make_pipeline(smote(), boosted())),
    "in a search": lambda: GridSearchCV(make_pipeline(columns(), smote(), logistic()), {}, cv=2),
    "in a vote": lambda: vote(
        make_pipeline(thinning(), columns(), stump()), make_pipeline(columns(), smote(), logistic())
    ),
    "before a bag": lambda: make_pipeline(columns(), smote(), bag(stump())),
    "before a stack": lambda: make_pipeline(columns(), smote(), stack(stump(), logistic())),
    "balanced forest": lambda: make_pipeline(columns(), balanced_forest()),
    "balanced bag": lambda: make_pipeline(
        columns(), ensemble.BalancedBaggingClassifier(stump(), 3, max_features=0.7, **SEED)
    ),
    "balanced bag of lines": lambda: make_pipeline(
        columns(), ensemble.BalancedBaggingClassifier(logistic(), 2, sampler=smote(), **SEED)
    ),
    "EasyEnsemble": lambda: make_pipeline(
        columns(), ensemble.EasyEnsembleClassifier(2, AdaBoostClassifier(n_estimators=4), **SEED)
    ),
    "RUSBoost": lambda: make_pipeline(columns(), ensemble.RUSBoostClassifier(n_estimators=5, **SEED)),
}


def fit(model):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(zoo.table(), RARE)


@cache
def fitted(name):
    return fit(MODELS[name]())


def through_skops(model, folder):
    skops.io.dump(model, folder / "model.skops")
    return load_model(folder / "model.skops")


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_agrees_with_the_library_around_every_cut(name, tmp_path):
    loaded = through_skops(fitted(name), tmp_path)
    assert (loaded.predict_proba(zoo.table()) == fitted(name).predict_proba(zoo.table())).all()
    check_thresholds(Setup(loaded))


@pytest.mark.parametrize("name", ["SMOTE", "balanced forest", "balanced bag", "EasyEnsemble", "RUSBoost"])
def test_every_engine_finds_the_cost_that_brute_force_does(name):
    check_costs(Setup(fitted(name)), rows=3 if name == "RUSBoost" else 1)


def test_certificates_overshoot_and_ranges():
    check_assurances(Setup(fitted("balanced forest")))


def test_a_file_may_hold_any_sampler(tmp_path):
    kinds = [getattr(m, name) for m in (over_sampling, under_sampling, combine) for name in m.__all__]
    samplers = [kind([0]) if kind is over_sampling.SMOTENC else kind() for kind in kinds]
    assert len(through_skops(samplers, tmp_path)) == len(kinds)


@pytest.mark.parametrize(
    "sampler",
    [
        smote(),
        over_sampling.SMOTENC([2, 3], **SEED),
        over_sampling.ADASYN(**SEED),
        over_sampling.SVMSMOTE(**SEED),
        under_sampling.NearMiss(),
        under_sampling.NeighbourhoodCleaningRule(),
        combine.SMOTEENN(**SEED),
        combine.SMOTETomek(**SEED),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_a_fitted_sampler_loads_with_its_neighbours(sampler, tmp_path):
    model = fit(make_pipeline(columns(), sampler, stump()))
    assert (through_skops(model, tmp_path).predict(zoo.table()) == model.predict(zoo.table())).all()


def test_its_pipeline_may_end_in_the_forest_for_plausibility():
    forest = fit(make_pipeline(columns(), IsolationForest(n_estimators=3, max_samples=16, **SEED)))
    setup = Setup(fitted("SMOTE"), options={"plausibility": forest})
    result = setup.problem.solve(setup.rejected(3)[-1])
    assert forest.predict(setup.frame([result.counterfactual]))[0] == 1
