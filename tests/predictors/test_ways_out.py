"""Each refusal in docs/models.md is raised, and its way out leads to a plan that the model accepts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, tree
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mace_causal as mc
from mace_causal.predictors.readers.versions import at_least
from tests.predictors import zoo
from tests.predictors.probing import library_accepts

ROWS = pd.DataFrame({"years": np.tile(np.arange(10), 12), "band": np.repeat([0, 1, 3], 40)})
SCORE = ROWS.years + ROWS.band
PASSES, GRADES = (SCORE > 6).astype(int), np.digitize(SCORE, [4, 8])
ROW = {"years": 1, "band": 0}


def problem(model, labels=PASSES, target=None, **options):
    with warnings.catch_warnings(action="ignore"):
        model.fit(ROWS, labels)
    return model, target or mc.Target(1), options


def squared_error(labels, predictions):
    return predictions - labels, np.ones(len(labels))


def with_equation(regressor):
    scm = mc.SCM({"band": regressor.fit(ROWS[["years"]], ROWS.band + 1)})
    return problem(LogisticRegression(), scm=scm)


def encoded(model):
    return make_pipeline(OneHotEncoder(sparse_output=False), model)


def stumps(**settings):
    return zoo.adaboost(tree.DecisionTreeClassifier(max_depth=1, **settings))


def one_against_the_rest(target):
    return problem(SGDClassifier(loss="log_loss", random_state=0), GRADES, target)


CASES = {
    "not a supported": (lambda: problem(KNeighborsClassifier()), lambda: problem(zoo.one_tree())),
    "has not seen": (
        lambda: problem(encoded(LogisticRegression()), features={"band": mc.Feature(kind="integer")}),
        lambda: problem(
            encoded(LogisticRegression()), features={"band": mc.Feature(kind="ordinal", categories=[0, 1, 3])}
        ),
    ),
    "categorical_features": (
        lambda: problem(stumps(categorical_features=[1])),
        lambda: problem(encoded(stumps())),
    ),
    "pred_early_stop": (lambda: problem(zoo.lgbm(pred_early_stop=True)), lambda: problem(zoo.lgbm())),
    "only by rounding": (
        lambda: problem(LogisticRegression(), target=mc.Target(1, 1)),
        lambda: problem(LogisticRegression(), target=mc.Target(1, 0.999)),
    ),
    "one-against-the-rest": (
        lambda: one_against_the_rest(mc.Target(2, 0.6)),
        lambda: one_against_the_rest(mc.Target(2)),
    ),
    "several outputs": (
        lambda: problem(linear_model.Ridge(), np.c_[SCORE, SCORE], mc.Target(low=7, high=99)),
        lambda: problem(linear_model.Ridge(), SCORE, mc.Target(low=7, high=99)),
    ),
    "custom objective": (lambda: problem(zoo.xgb(objective=squared_error)), lambda: problem(zoo.xgb())),
    "default init": (
        lambda: problem(zoo.boosting(init=LogisticRegression())),
        lambda: problem(zoo.boosting()),
    ),
    "gblinear": (lambda: problem(zoo.xgb(booster="gblinear")), lambda: problem(zoo.xgb(booster="gbtree"))),
    "linear_tree": (
        lambda: problem(zoo.lgbm(linear_tree=True)),
        lambda: problem(zoo.lgbm(linear_tree=False)),
    ),
    "multiclassova": (
        lambda: problem(zoo.lgbm(objective="multiclassova"), GRADES, mc.Target(2)),
        lambda: problem(zoo.lgbm(objective="multiclass"), GRADES, mc.Target(2)),
    ),
    "cannot be an equation": (
        lambda: with_equation(linear_model.PoissonRegressor()),
        lambda: with_equation(linear_model.LinearRegression()),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("message", CASES)
def test_a_refusal_has_a_way_out(message):
    if message == "categorical_features" and not at_least("sklearn", "1.10"):
        pytest.skip("Trees take categories from scikit-learn 1.10.")
    refused, mended = CASES[message]
    model, target, options = refused()
    with pytest.raises(mc.RecourseError, match=message):
        mc.Problem(model, data=ROWS, target=target, **options)
    model, target, options = mended()
    result = mc.Problem(model, data=ROWS, target=target, **options).solve(ROW)
    assert result.status == "optimal"
    assert library_accepts(model, pd.DataFrame([result.counterfactual]), target).all()
