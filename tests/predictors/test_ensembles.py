"""Several models as one: votes, bags, stacks and calibration, against the library's own answers."""

import warnings
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import mace_causal as mc
from mace_causal.predictors.readers.versions import at_least
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_assurances, check_costs, check_thresholds

SCORE = zoo._sample()[1]
GOOD, GRADE = (SCORE > 3.6).astype(int), np.array(list("cba"))[np.digitize(SCORE, [3.0, 4.2])]


def prepared(model):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((numbers, zoo.NUMBERS), (labels, [*zoo.LABELS, "owner"]))
    return make_pipeline(columns, model)


def boosted(kind=lightgbm.LGBMClassifier):
    return kind(n_estimators=6, num_leaves=5, learning_rate=0.4, min_child_samples=8, verbose=-1, n_jobs=1)


def extreme(kind=xgboost.XGBClassifier):
    return kind(n_estimators=4, max_depth=2, n_jobs=1)


def forest(kind=ensemble.RandomForestClassifier):
    return kind(4, max_depth=3, random_state=0)


def stump(kind=tree.DecisionTreeClassifier, depth=2):
    return kind(max_depth=depth, random_state=0)


logistic, ridge = linear_model.LogisticRegression, linear_model.Ridge


def members(*models):
    return [(f"member {index}", model) for index, model in enumerate(models)]


def vote(*models, voting="soft", **settings):
    return ensemble.VotingClassifier(members(*models), voting=voting, **settings)


def stack(*models, kind=ensemble.StackingClassifier, **settings):
    return kind(members(*models), cv=2, **settings)


def bag(model=None, count=4, kind=ensemble.BaggingClassifier, **settings):
    return kind(model, count, random_state=0, **settings)


def network():
    return MLPClassifier((3,), solver="lbfgs", max_iter=30, random_state=0)


CLASSIFIERS = {
    "soft vote": lambda: vote(boosted(), logistic()),
    "weighted vote": lambda: vote(extreme(), "drop", forest(), logistic(), weights=[2, 9, 1, 0.7]),
    "vote with a network": lambda: vote(network(), stump()),
    "hard vote": lambda: vote(boosted(), LinearSVC(), forest(), voting="hard"),
    "tied hard vote": lambda: vote(stump(), logistic(), voting="hard"),
    "hard vote of odd weights": lambda: vote(
        stump(), logistic(), extreme(), voting="hard", weights=[0.1, 0.2, 0.3]
    ),
    "vote of a calibrated model": lambda: vote(CalibratedClassifierCV(forest(), cv=2), boosted()),
    "vote of a stack": lambda: vote(stack(stump(), logistic()), forest()),
    "bag of whole trees": lambda: bag(max_samples=30),
    "bag of some columns": lambda: bag(stump(), max_features=0.6, bootstrap_features=True),
    "bag of logistic regressions": lambda: bag(logistic(), 3, max_samples=40),
    "bag of votes": lambda: bag(LinearSVC(), 4, max_samples=40),
    "bag of calibrated trees": lambda: bag(CalibratedClassifierCV(stump(), cv=2, ensemble=False), 2),
    "stack": lambda: stack(boosted(), forest(), LinearSVC()),
    "stack with passthrough": lambda: stack(extreme(), "drop", logistic(), passthrough=True),
    "stack of labels": lambda: stack(
        stump(),
        logistic(),
        stack_method="predict",
        final_estimator=make_pipeline(StandardScaler(), logistic()),
    ),
    "calibrated LightGBM": lambda: CalibratedClassifierCV(boosted()),
    "calibrated XGBoost": lambda: CalibratedClassifierCV(extreme(), cv=3),
    "calibrated forest": lambda: CalibratedClassifierCV(forest(), cv=3),
    "isotonic boosting": lambda: CalibratedClassifierCV(boosted(), cv=3, method="isotonic"),
    "isotonic XGBoost": lambda: CalibratedClassifierCV(extreme(), cv=2, method="isotonic"),
    "isotonic line": lambda: CalibratedClassifierCV(logistic(), cv=2, method="isotonic"),
}
OF_THREE_CLASSES = {
    "soft vote of three classes": lambda: vote(stump(), logistic()),
    "hard vote of three classes": lambda: vote(stump(), logistic(), voting="hard"),
    "bag of three classes": lambda: bag(max_samples=5, count=8),
    "stack of three classes": lambda: stack(stump(), stump(depth=1), LinearSVC()),
    "calibration of three classes": lambda: CalibratedClassifierCV(stump(), cv=2),
}
REGRESSORS = {
    "mean of regressors": lambda: ensemble.VotingRegressor(
        members(boosted(lightgbm.LGBMRegressor), ridge(), forest(ensemble.RandomForestRegressor)),
        weights=[3, 1, 2],
    ),
    "mean with a log link": lambda: ensemble.VotingRegressor(
        members(linear_model.TweedieRegressor(link="log", alpha=0.01), extreme(xgboost.XGBRegressor))
    ),
    "bag of regressors": lambda: bag(stump(tree.DecisionTreeRegressor, 3), kind=ensemble.BaggingRegressor),
    "stack of regressors": lambda: stack(
        extreme(xgboost.XGBRegressor), ridge(), kind=ensemble.StackingRegressor, passthrough=True
    ),
}
WITH_SOFTMAX = ("soft vote of three classes", "calibration of three classes")
MODELS = CLASSIFIERS | OF_THREE_CLASSES | REGRESSORS
QUICK = ("soft vote", "hard vote", "stack", "calibrated LightGBM", "bag of whole trees", "mean of regressors")


@cache
def fitted(name):
    labels = SCORE if name in REGRESSORS else GRADE if name in OF_THREE_CLASSES else GOOD
    with warnings.catch_warnings(action="ignore"):
        return prepared(MODELS[name]()).fit(zoo.table(), labels)


def targets_for(name):
    if name in REGRESSORS:
        return [mc.Target(low=4.2, high=99), mc.Target(low=3.9, high=4.3)]
    first, *_, last = fitted(name).classes_
    return [mc.Target(last), mc.Target(first, 0.42 if hasattr(fitted(name), "predict_proba") else None)]


def slow_unless_quick(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", slow_unless_quick(MODELS))
def test_the_reading_agrees_with_the_library_around_every_cut(name):
    for target in targets_for(name):
        # Odd weights tie but for rounding, and then only the library can tell.
        check_thresholds(Setup(fitted(name), target=target), most_unsure=0.3 if "odd" in name else 0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_engine_finds_the_cost_that_brute_force_does(name):
    # The two slow engines take a target each. Z3 can need a minute for a softmax inside a mean.
    engines = ("milp", "milp") if name in WITH_SOFTMAX else ("smt", "milp")
    for target, engine in zip(targets_for(name), engines, strict=True):
        check_costs(Setup(fitted(name), target=target), rows=2, engines=("boxes", engine))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["soft vote", "hard vote", "stack", "calibrated LightGBM", "isotonic line", "mean of regressors"]
)
def test_certificates_overshoot_and_ranges(name):
    check_assurances(Setup(fitted(name), target=targets_for(name)[0]))


def fit(model, labels=GOOD):
    with warnings.catch_warnings(action="ignore"):
        return prepared(model).fit(zoo.table(), labels)


def libsvm():
    return SVC(kernel="linear", probability=True, random_state=0)


def calibrated(model, method):
    return CalibratedClassifierCV(model, cv=2, method=method)


@pytest.mark.parametrize(
    ("refused", "message", "way_out"),
    [
        (
            lambda: fit(stack(stump(), logistic(), final_estimator=stump())),
            "ends in a DecisionTreeClassifier.*linear final_estimator",
            lambda: fit(stack(stump(), logistic())),
        ),
        (
            lambda: fit(stack(stump(), logistic(), final_estimator=network())),
            "ends in a MLPClassifier.*linear final_estimator",
            lambda: fit(stack(stump(), logistic(), final_estimator=LinearSVC())),
        ),
        (
            lambda: fit(vote(stump(), logistic(), libsvm())),
            "VotingClassifier cannot be read.*without that model",
            lambda: fit(vote(stump(), logistic())),
        ),
        (
            lambda: fit(stack(stump(), libsvm())),
            "StackingClassifier cannot be read.*without that model",
            lambda: fit(stack(stump())),
        ),
        pytest.param(
            lambda: fit(calibrated(logistic(), "temperature"), GRADE),
            "only for two classes.*method='sigmoid'",
            lambda: fit(calibrated(logistic(), "sigmoid"), GRADE),
            marks=pytest.mark.skipif(not at_least("sklearn", "1.8"), reason="It has no temperature scaling."),
        ),
    ],
    ids=["final tree", "final network", "vote of libsvm", "stack of libsvm", "temperature of three classes"],
)
def test_what_cannot_be_read_is_refused_with_a_way_out(refused, message, way_out):
    model = refused()
    with pytest.raises(mc.RecourseError, match=message):
        compiled_of(Setup(model, target=mc.Target(model.classes_[1])).problem)
    model = way_out()
    compiled_of(Setup(model, target=mc.Target(model.classes_[-1])).problem)  # It checks the reading.


def test_a_vote_of_regressors_is_an_equation():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"years": rng.integers(0, 11, 200)})
    table["income"] = 2.0 * table["years"] + 5 * (table["years"] > 6) + rng.normal(size=200)
    equation = ensemble.VotingRegressor(members(ridge(), stump(tree.DecisionTreeRegressor)), weights=[1, 2])
    equation.fit(table[["years"]], table["income"])
    by_years = equation.predict(pd.DataFrame({"years": range(11)}))
    incomes = 5 + by_years - by_years[2]

    features = {"income": mc.Feature(role="mutable")}
    problem = mc.Problem("income >= 18", data=table, features=features, scm=mc.SCM({"income": equation}))
    result = problem.solve({"years": 2, "income": 5.0})
    years = int(np.argmax(incomes >= 18))
    assert result.status == "optimal"
    assert result.counterfactual == {"years": years, "income": pytest.approx(incomes[years])}
