"""What differs between library versions, and the settings that no reader knows."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import mace_causal as mc
from mace_causal.predictors.readers import registry
from mace_causal.predictors.readers.settings import check_settings, check_xgboost
from mace_causal.predictors.readers.versions import at_least
from mace_causal.predictors.reading import read_predictor
from mace_causal.spec.variable import Variable
from tests.predictors import zoo

needs_1_10 = pytest.mark.skipif(not at_least("sklearn", "1.10"), reason="Needs scikit-learn 1.10.")

_random = np.random.default_rng(0)
ROWS = pd.DataFrame({"pay": _random.integers(0, 12, 300), "years": _random.integers(0, 12, 300)})
LABELS = (ROWS["pay"] + ROWS["years"] + _random.normal(0, 2, 300) > 11).to_numpy(int)
VARIABLES = {name: Variable(name, "integer") for name in ROWS}
FAR = [-400, -60, -20, *range(12), 30, 70, 400]
GRID = pd.DataFrame([(pay, years) for pay in FAR for years in FAR], columns=list(ROWS))


def assert_same_verdicts(model, probability):
    decision = read_predictor(model, list(ROWS), VARIABLES, mc.Target(1, probability), ROWS).decision
    shares = model.predict_proba(GRID)[:, 1].astype(float)
    truth = model.predict(GRID) == 1 if probability is None else shares >= probability
    verdicts = [decision.verdict(point) for point in GRID.astype(float).to_dict("records")]
    assert all(verdict in (None, accepted) for verdict, accepted in zip(verdicts, truth, strict=True))
    undecided = shares[[verdict is None for verdict in verdicts]]
    assert undecided == pytest.approx(probability or 0.5, abs=1e-4)


INSIDE = {
    "logistic": LogisticRegression,
    "svc": LinearSVC,
    "pure forest": lambda: zoo.forest(max_depth=None),
    "boosting": zoo.boosting,
    "adaboost": zoo.adaboost,
    "xgboost": zoo.xgb,
    "lightgbm": zoo.lgbm,
}


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("name", INSIDE)
def test_every_calibration_agrees_with_the_library_far_from_the_data_too(name, method):
    inside = INSIDE[name]()
    if method == "temperature" and not at_least(
        "sklearn", "1.8" if hasattr(inside, "decision_function") else "1.10"
    ):
        pytest.skip("Needs a later scikit-learn.")
    frozen = FrozenEstimator(inside.fit(ROWS[:150], LABELS[:150]))
    model = CalibratedClassifierCV(frozen, method=method, cv=2).fit(ROWS[150:], LABELS[150:])
    assert_same_verdicts(model, None)
    assert_same_verdicts(model, 0.7)


def test_an_average_of_calibrated_logistic_models_agrees_with_the_library():
    assert_same_verdicts(CalibratedClassifierCV(LogisticRegression(), cv=3).fit(ROWS, LABELS), 0.7)


@needs_1_10
def test_an_average_in_which_clipping_counts_agrees_with_the_library():
    model = CalibratedClassifierCV(LogisticRegression(), cv=3).fit(ROWS, LABELS)
    model.calibrated_classifiers_[1].calibrators[0].a_ = -0.02
    assert_same_verdicts(model, 0.6)


@pytest.mark.skipif(at_least("sklearn", "1.8"), reason="multi_class is gone in scikit-learn 1.8.")
def test_a_multinomial_model_of_two_classes_doubles_its_score():
    assert_same_verdicts(LogisticRegression(multi_class="multinomial").fit(ROWS, LABELS), 0.7)


@needs_1_10
@pytest.mark.parametrize(
    "kind",
    [
        tree.DecisionTreeClassifier,
        tree.ExtraTreeClassifier,
        tree.DecisionTreeRegressor,
        lambda **options: ensemble.RandomForestClassifier(3, max_features=None, **options),
        lambda **options: ensemble.ExtraTreesRegressor(3, **options),
    ],
)
def test_a_rare_categorical_split_is_a_way_to_be_accepted(kind):
    rows = pd.DataFrame([(pay, 10 * job) for pay in range(30) for job in range(40)], columns=["pay", "job"])
    accepted = ((rows["pay"] == 29) & (rows["job"] == 370)).astype(int)
    model = kind(categorical_features=["job"], random_state=0).fit(pd.concat([rows] * 4), [*accepted] * 4)
    features = {"pay": mc.Feature(role="immutable"), "job": mc.Feature(kind="categorical")}
    target = 1 if hasattr(model, "classes_") else mc.Target(low=0.5)
    problem = mc.Problem(model, data=rows, features=features, target=target)
    for pay in (28, 29):
        result = problem.solve({"pay": pay, "job": 0}, engine="smt")
        possible = (model.predict(rows[rows["pay"] == pay]) >= 0.5).any()
        assert result.status == ("optimal" if possible else "infeasible")
    assert model.predict(pd.DataFrame([result.counterfactual])[list(rows)])[0] >= 0.5


@needs_1_10
def test_adaboost_over_categorical_trees_is_refused():
    model = zoo.adaboost(tree.DecisionTreeClassifier(max_depth=1, categorical_features=[0]))
    with pytest.raises(mc.RecourseError, match="OneHotEncoder"):
        mc.Problem(model.fit(ROWS, LABELS), data=ROWS)


def test_every_setting_of_the_installed_scikit_learn_is_known():
    for name in (*registry.model_types(), *registry.TRANSFORMER_TYPES):
        module, _, last = name.rpartition(".")
        if name.startswith("sklearn") and (kind := getattr(pytest.importorskip(module), last, None)):
            estimator = kind.__new__(kind)
            vars(estimator).update(dict.fromkeys(inspect.signature(kind).parameters, 0.123))
            check_settings(estimator)


@pytest.mark.parametrize(
    "kind", [StandardScaler, CalibratedClassifierCV, ensemble.GradientBoostingClassifier]
)
def test_a_new_setting_is_refused_unless_it_is_at_its_default(monkeypatch, kind):
    scaler, inside = StandardScaler(), zoo.boosting(n_estimators=2)
    model = make_pipeline(scaler, CalibratedClassifierCV(inside, cv=2, ensemble=False)).fit(ROWS, LABELS)
    parts = (scaler, model[-1], model[-1].calibrated_classifiers_[0].estimator)
    (part,) = (part for part in parts if type(part) is kind)
    # Known of other types, which says nothing of this one.
    new = inspect.Parameter("categorical_features", inspect.Parameter.KEYWORD_ONLY, default=None)
    signature = inspect.signature(kind)
    later = signature.replace(parameters=[*signature.parameters.values(), new])
    monkeypatch.setattr(kind, "__signature__", later, raising=False)
    part.categorical_features, part.owner = None, "A note of the user's own."
    mc.Problem(model, data=ROWS)
    part.categorical_features = [0]
    with pytest.raises(
        mc.RecourseError, match=rf"{kind.__name__} has the setting categorical_features=\[0\]"
    ):
        mc.Problem(model, data=ROWS)


@pytest.mark.parametrize(
    ("build", "setting", "value"),
    [
        (zoo.adaboost, "algorithm", "SAMME.R"),
        (zoo.mlp, "activation", "gelu"),
        (zoo.boosting, "loss", "focal"),
        (lambda: CalibratedClassifierCV(LinearSVC(), cv=2), "method", "beta"),
        (zoo.lgbm, "pred_early_stop", True),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_unknown_choice_is_refused(build, setting, value):
    model = build().fit(ROWS, LABELS)
    setattr(model, setting, value)
    with pytest.raises(mc.RecourseError, match=setting):
        mc.Problem(model, data=ROWS)


def test_an_unknown_field_of_a_booster_is_refused(monkeypatch):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(ROWS, LABELS), 1)
    learner = json.loads(booster.save_raw("json"))["learner"]
    trees = learner["gradient_booster"]["model"]
    trees["trees"][0]["leaf_slopes"] = [1.0]
    with pytest.raises(mc.RecourseError, match="leaf_slopes"):
        check_xgboost(learner, trees)

    model = zoo.lgbm().fit(ROWS, LABELS)
    text = model.booster_.model_to_string().replace("\nshrinkage", "\nleaf_slopes=1\nshrinkage")
    monkeypatch.setattr(type(model.booster_), "model_to_string", lambda *_, **__: text)
    with pytest.raises(mc.RecourseError, match="leaf_slopes"):
        mc.Problem(model, data=ROWS)
