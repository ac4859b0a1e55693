"""Cuts, ties and cut-offs whose answers are known."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from mace_causal.predictors.float_search import float32_cut, last_true
from mace_causal.predictors.reading import read_predictor
from mace_causal.predictors.terms import Above, Is, Value
from mace_causal.spec.goals import Target
from mace_causal.spec.variable import Variable
from tests.predictors import zoo
from tests.predictors.probing import cuts_of, probe_points

X = Variable("x", "real", (Fraction(-2), Fraction(2)))


def read(model, target=None, variable=X):
    return read_predictor(model, ["x"], {"x": variable}, target or Target(), None)


def verdicts(predictor, values):
    return [predictor.decision.verdict({"x": float(x)}) for x in values]


def identity_logit():
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    model.coef_, model.intercept_ = np.array([[1.0]]), np.array([0.0])
    return model


def test_bisection_finds_the_very_float():
    goals = np.array([-np.inf, -1e308, -0.1, 0.0, 5e-324, 7.0, np.inf])
    assert last_true(lambda x: x <= goals, len(goals)).tolist() == goals.tolist()


def test_a_float32_cut_is_the_last_float64_that_rounds_to_the_left():
    rng = np.random.default_rng(0)
    thresholds = rng.normal(size=500) * 10.0 ** rng.integers(-46, 30, 500)
    thresholds = np.concatenate([thresholds, thresholds.astype(np.float32), [0.0]])
    cuts = float32_cut(thresholds)
    assert (cuts.astype(np.float32) <= thresholds).all()
    assert (np.nextafter(cuts, np.inf).astype(np.float32) > thresholds).all()


def test_a_probability_of_seven_tenths_needs_a_score_of_log_seven_thirds():
    cut = math.log(7 / 3)
    assert verdicts(read(identity_logit(), Target(1, 0.7)), [cut - 1e-13, cut + 1e-13]) == [False, True]


def test_a_score_of_zero_goes_to_the_first_class():
    assert verdicts(read(identity_logit()), [0, 1e-300]) == [False, True]
    assert verdicts(read(identity_logit(), Target(0)), [0, 1e-300]) == [True, False]


def test_only_an_untouched_linear_model_is_direct():
    plain = read(identity_logit()).decision.form
    scaled = read(make_pipeline(StandardScaler().fit([[0], [3]]), identity_logit())).decision.form
    shifted = read(identity_logit(), Target(1, 0.7)).decision.form
    assert plain.terms == (Value("x"),)
    assert [(form.direct, form.monotone) for form in (plain, scaled, shifted)] == [
        (True, True),
        (False, True),
        (False, True),
    ]


@pytest.mark.parametrize("target", [Target(0), Target(1), Target(1, 0.5), Target(0, 2 / 3), Target(1, 1)])
def test_whole_votes_are_decided_even_when_tied(target):
    rng = np.random.default_rng(0)
    model = RandomForestClassifier(6, random_state=0).fit(rng.normal(size=(40, 1)), rng.integers(0, 2, 40))
    predictor = read(model, target)
    points = probe_points(predictor.decision.form, {"x": X}, repeats=1)
    assert (model.predict_proba([[point["x"]] for point in points])[:, 1] == 0.5).any()
    assert [predictor.decision.verdict(point) for point in points] == predictor.accepts(points).tolist()


def test_a_forest_never_contradicts_the_library_at_its_own_predictions():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 1))
    model = RandomForestRegressor(7, random_state=0).fit(rows, rng.integers(0, 4, 30) / 10)
    for row, value in zip(rows[:4], model.predict(rows), strict=False):
        assert verdicts(read(model, Target(low=value, high=value)), row) != [False]
        assert verdicts(read(model, Target(low=np.nextafter(value, 1))), row) != [True]


def test_gradient_boosting_gives_a_score_of_zero_to_the_second_class():
    model = GradientBoostingClassifier(n_estimators=1).fit([[0], [0], [1], [1]], [0, 1, 0, 1])
    assert model.predict([[0]]).tolist() == [1]
    assert verdicts(read(model), [0]) == [True]


@pytest.mark.parametrize("label", [0, 1])
def test_an_xgboost_stump_splits_where_float32_does(label):
    rows = np.repeat([[0.0], [0.1]], 20, axis=0)
    model = zoo.xgb(n_estimators=1, max_depth=1, base_score=0.3, learning_rate=1).fit(rows, rows[:, 0] > 0)
    split = np.float32(0.1)
    values = [np.nextafter(split, np.float32(0)), 0.1, split, np.nextafter(split, np.float32(1))]
    assert verdicts(read(model, Target(label)), values) == [label == 0, *[label == 1] * 3]


def test_lightgbm_takes_the_tiniest_numbers_for_zero():
    rows = np.repeat([[-1.0], [0.0], [1.0]], 20, axis=0)
    model = zoo.lgbm().fit(rows, rows[:, 0] == 0)
    tiny = float(np.float32(1e-35))
    values = [np.nextafter(-tiny, -1), -tiny, tiny, np.nextafter(tiny, 1)]
    assert (
        verdicts(read(model), values) == model.predict(np.c_[values]).tolist() == [False, True, True, False]
    )


@pytest.mark.parametrize("kind", ["integer", "real"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "histogram"])
def test_numeric_codes_can_be_native_categories(library, kind):
    rows = np.tile(np.arange(8.0), 20)[:, None]
    y = np.isin(rows[:, 0], [0, 3, 6])
    if library == "lightgbm":
        model = zoo.lgbm().fit(rows, y, categorical_feature=[0])
    elif library == "xgboost":
        model = zoo.xgb(enable_categorical=True, feature_types=["c"]).fit(rows, y)
    else:
        model = zoo.histogram(categorical_features=[0]).fit(rows, y)
    values = [*np.arange(-2, 10, 1 if kind == "integer" else 0.5), np.nan]
    predictor = read(model, variable=Variable("x", kind))
    assert verdicts(predictor, values) == (model.predict(np.c_[values]) == 1).tolist()


def test_an_integer_into_a_one_hot_encoder_becomes_steps():
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit([[1], [2], [3]], [0, 5, 1])
    predictor = read(model, Target(low=4), Variable("x", "integer", (Fraction(1), Fraction(3))))
    assert set(predictor.decision.form.terms) == {Above("x", 1), Above("x", 2)}
    assert verdicts(predictor, [1, 2, 3]) == [False, True, False]


def test_numeric_labels_go_straight_into_a_linear_model():
    predictor = read(identity_logit(), variable=Variable("x", "categorical", categories=(5, -2, 0)))
    assert predictor.decision.form.terms == (Is("x", 0), Is("x", 1))
    assert verdicts(predictor, [0, 1, 2]) == [True, False, False]


def test_splits_on_bins_become_trees_without_dead_branches():
    rows = np.linspace(-2, 2, 60)[:, None]
    steps = KBinsDiscretizer(6, strategy="uniform"), DecisionTreeClassifier(random_state=0)
    model = make_pipeline(*steps).fit(rows, np.arange(60) // 10 % 2)
    predictor = read(model)
    form = predictor.decision.form
    values = [x for _, cut in cuts_of(form) for x in (cut, np.nextafter(cut, 9))]
    assert verdicts(predictor, values) == (model.predict(np.c_[values]) == 1).tolist()
    reached = {int(form.leaves({"x": x})[0][0]) for x in [*values, np.nan]}
    assert reached == set(np.flatnonzero(form.axis < 0))


def test_a_tree_two_thousand_deep_is_read():
    rows = np.arange(2100.0)[:, None]
    model = DecisionTreeClassifier().fit(rows, np.arange(2100) % 2)
    assert model.get_depth() > 2000
    assert verdicts(read(model), [0, 1, 1050, 2098, 2099]) == [False, True, False, False, True]


@pytest.mark.parametrize("dtype", [bool, int])
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(random_state=0)])
def test_hand_made_dummies_are_one_variable(model, dtype):
    source = zoo.table().dropna()
    data = pd.get_dummies(source[["years", "job"]], drop_first=True, dtype=dtype)
    model.fit(data, zoo.outcome("binary")[source.index])
    job = Variable("job", "categorical", categories=zoo.JOBS, dummies=(None, *data.columns[1:]))
    variables = {"years": zoo.VARIABLES["years"], "job": job}
    predictor = read_predictor(model, list(data.columns), variables, Target(), data)
    grid = list(itertools.product(range(7), range(4)))
    rows = pd.DataFrame([[years, *np.eye(4)[at, 1:]] for years, at in grid], columns=data.columns)
    assert predictor.features == ("years", "job")
    found = [predictor.decision.verdict({"years": years, "job": at}) for years, at in grid]
    assert found == (model.predict(rows) == 1).tolist()
