"""Inputs, targets, refusals and registered readers."""

import copy
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler

from mace_causal.predictors import size_limits
from mace_causal.predictors.readers import registry
from mace_causal.predictors.reading import inspect_model, match_names, read_predictor, register_reader
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.goals import Target
from mace_causal.spec.variable import Variable
from tests.predictors import zoo

POINT = {"years": 6.0, "income": 2.0, "owner": 1.0, "job": 2.0, "grade": 2.0}


def read(model, target=None, **changed):
    model = zoo.fitted(model) if isinstance(model, str) else model
    return read_predictor(model, list(zoo.VARIABLES), {**zoo.VARIABLES, **changed}, target or Target(), None)


class Shifted(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) + 1e-6


class Halver(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return X / 2


@pytest.fixture(autouse=True)
def no_registered_readers(monkeypatch):
    monkeypatch.setattr(registry, "REGISTERED", {})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (LogisticRegression, "LogisticRegression is not fitted"),
        (zoo.xgb, "XGBClassifier is not fitted"),
        (zoo.lgbm, "LGBMClassifier is not fitted"),
        (lambda: make_pipeline(zoo.columns(), LogisticRegression()), "is not fitted"),
        (lambda: LogisticRegression, "is a class"),
        (lambda: zoo.fit(KNeighborsClassifier()), "KNeighborsClassifier is not a supported.*docs/models.md"),
        (lambda: zoo.fit(Shifted()), "Shifted is not a supported model: it is a subclass of Logistic"),
        (lambda: zoo.fit(zoo.one_tree(), steps=[zoo.columns(Halver())]), "Halver is not.*docs/transforms.md"),
        (lambda: zoo.fit(zoo.one_tree(), steps=[zoo.columns(), Normalizer()]), "Normalizer"),
        (lambda: zoo.fit(zoo.one_tree(), steps=[zoo.columns(FunctionTransformer(np.sin))]), "calls sin"),
        (lambda: zoo.fit(zoo.one_tree(), steps=[zoo.columns(), PCA(2), OneHotEncoder()]), "mixes columns"),
        (lambda: zoo.fit(GridSearchCV(zoo.one_tree(), {}, refit=False, cv=2)), "refit=True"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(build, message):
    with pytest.raises(RecourseError, match=message):
        inspect_model(build())


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("LogisticRegressor", "The nearest that is supported is LogisticRegression"),
        ("LogisticRegression", "is not sklearn.linear_model.LogisticRegression"),
        ("GaussianNB", "supported model. The supported types"),
    ],
)
def test_an_unknown_type_gets_a_short_error_with_any_near_miss(name, hint):
    with pytest.raises(RecourseError, match=hint) as error:
        inspect_model(type(name, (), {})())
    assert len(str(error.value)) < 300


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: zoo.boosting(init=LogisticRegression()), "default init"),
        (lambda: zoo.adaboost(estimator=LogisticRegression()), "only decision trees"),
        (lambda: zoo.xgb(booster="gblinear"), "gblinear"),
        (lambda: zoo.xgb(objective="binary:hinge"), "binary:hinge"),
        (lambda: zoo.lgbm(linear_tree=True), "linear_tree"),
    ],
)
def test_an_option_that_is_not_exact_is_refused_with_a_way_out(build, message):
    with pytest.raises(RecourseError, match=message):
        read(zoo.fit(build()))


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("logistic", Target("okay"), "Did you mean 'ok'"),
        ("logistic", Target(low=1), "not an interval"),
        ("logistic", Target("ok", 1), "only by rounding"),
        ("linear svc", Target(1, 0.5), "no predict_proba"),
        ("lda, three classes", Target(), "3 classes"),
        ("lasso", Target(), "must be an interval"),
    ],
)
def test_a_target_must_suit_the_model(name, target, message):
    with pytest.raises(RecourseError, match=message):
        read(name, target)


def test_a_label_may_be_spelled_as_text_or_as_a_number():
    assert read("lda", Target("0")).describe().endswith("predicts 0")
    rows = pd.DataFrame({"income": [0.0, 1.0]})
    variables = {"income": zoo.VARIABLES["income"]}
    model = LogisticRegression().fit(rows, ["1", "2"])
    assert read_predictor(model, ["income"], variables, Target(1), None).describe().endswith("predicts '1'")
    with pytest.raises(RecourseError, match="Unknown target class 1"):
        read_predictor(model.fit(rows, ["1", "01"]), ["income"], variables, Target(1), None)


def test_a_predictor_describes_itself():
    assert read("extra trees").describe() == (
        "ExtraTreesClassifier in a Pipeline, 4 trees; accepted when it predicts 'ok'"
    )


def test_it_is_known_where_the_library_raises_on_a_gap():
    predictor = read("one-hot, dropped + logistic")
    assert predictor.refuses_missing == {"owner", "grade"}
    with pytest.raises(RecourseError, match="own predict fails"):
        predictor.accepts([{**POINT, "owner": np.nan}])


def test_a_category_that_the_encoder_rejects_is_named():
    job = replace(zoo.VARIABLES["job"], categories=(*zoo.JOBS, "judge"))
    for name in ("one-hot, dropped + logistic", "xgboost, native"):
        with pytest.raises(RecourseError, match="'job' can take 'judge'"):
            read(name, job=job)
        assert read(name, job=replace(job, role="immutable")).accepts([POINT]).all()
    assert read("logistic", job=job).decision.verdict({**POINT, "job": 4.0})


def test_an_integer_that_the_encoder_rejects_is_named():
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit([[1], [2], [4]], [0, 1, 1])
    x = Variable("x", "integer", (Fraction(1), Fraction(4)))
    with pytest.raises(RecourseError, match=r"such as 3.*1, 2, 4"):
        read_predictor(model, ["x"], {"x": x}, Target(), None)


def test_text_and_numbers_are_not_mixed_up():
    with pytest.raises(RecourseError, match="reads 'years' as a number, but it can be 'few'"):
        read("forest", years=Variable("years", "ordinal", categories=("few", "many")))
    with pytest.raises(RecourseError, match="knows 'job' as 'clerk'"):
        read("logistic", job=Variable("job", "categorical", categories=(0, 1)))


def test_a_dropped_column_needs_no_variable():
    data = zoo.table().assign(id=[f"p{row}" for row in range(300)])
    chosen = ColumnTransformer([("years", "passthrough", ["years"]), ("job", OneHotEncoder(), ["job"])])
    model = make_pipeline(chosen, LogisticRegression()).fit(data, zoo.outcome("binary"))
    assert inspect_model(model).ignored == {"id", "income", "owner", "grade"}
    predictor = read_predictor(model, list(data.columns), zoo.VARIABLES, Target(), data)
    assert predictor.features == ("years", "job")
    assert predictor.accepts([{"years": 6, "job": 2}, {"years": 0, "job": 1}]).tolist() == [True, False]


def test_a_model_fitted_on_an_array_of_objects_with_none_for_gaps_is_read():
    rows = np.array([["a", 0], ["b", 1], [None, 2], ["a", 3]] * 5, dtype=object)
    chosen = ColumnTransformer([("text", OneHotEncoder(), [0])], remainder="passthrough")
    model = make_pipeline(chosen, LogisticRegression()).fit(rows, [0, 0, 1, 0] * 5)
    assert inspect_model(model).names is None
    assert inspect_model(model, ["t", "n"]).categories == {"t": ("a", "b")}
    variables = {"t": Variable("t", "categorical", categories=("a", "b")), "n": Variable("n", "integer")}
    predictor = read_predictor(model, ["t", "n"], variables, Target(), None)
    assert predictor.accepts([{"t": np.nan, "n": 2}, {"t": 0, "n": 2}]).tolist() == [True, False]


def test_lightgbm_names_are_recovered():
    rows = pd.DataFrame({"net pay": np.arange(40.0), "a_b": 1.0})
    model = zoo.lgbm().fit(rows, rows["net pay"] > 20)
    assert match_names(model, ["a_b", "id", "net pay"]) == ("net pay", "a_b")
    assert inspect_model(zoo.lgbm().fit(rows.to_numpy(), rows["net pay"] > 20)).names is None


@pytest.mark.parametrize("build", [zoo.lgbm, lambda: zoo.xgb(enable_categorical=True)])
def test_native_categories_may_be_accented_or_numbers_in_any_order(build):
    towns, bands = ("Zürich", "Bern", "Genève"), (30, 10, 20)
    grid = [(town, band) for town in range(3) for band in range(3)]
    codes = np.array(grid * 20).T
    data = pd.DataFrame(
        {
            "town": pd.Categorical.from_codes(codes[0], towns),
            "band": pd.Categorical.from_codes(codes[1], np.array(bands, dtype=np.int32)),
        }
    )
    model = build().fit(data, (codes[0] == 2) | (codes[1] == 0))
    variables = {
        "town": Variable("town", "categorical", categories=towns[::-1]),
        "band": Variable("band", "categorical", categories=bands),
    }
    decision = read_predictor(model, list(data), variables, Target(), data).decision
    found = [decision.verdict({"town": 2 - town, "band": band}) for town, band in grid]
    assert found == [town == 2 or band == 0 for town, band in grid]


def test_the_users_model_is_left_as_it_was():
    model = zoo.fit(zoo.forest(n_jobs=2))
    read(model).accepts([POINT])
    assert model[-1].n_jobs == 2


def test_a_model_beyond_the_limits_is_refused(monkeypatch):
    monkeypatch.setitem(size_limits.LIMITS, "tree nodes", 10)
    with pytest.raises(RecourseError, match=r"too large.*tree nodes"):
        read("forest")


def test_a_registered_transformer_is_read_through_its_equivalent():
    model = zoo.fit(zoo.forest(), steps=[zoo.columns(Halver())])
    register_reader(
        Halver, lambda step: StandardScaler().fit(np.outer([-2, 2], np.ones(step.n_features_in_)))
    )
    assert read(model).decision.verdict(POINT) is True


def test_a_reader_that_is_off_by_a_millionth_is_caught_and_an_exact_one_is_not():
    def plain(model, shift):
        twin = LogisticRegression()
        vars(twin).update(copy.deepcopy(vars(model)), intercept_=model.intercept_ + shift)
        return twin

    model = zoo.fit(Shifted())
    register_reader(Shifted, lambda model: plain(model, 0))
    with pytest.raises(RecourseError, match="disagrees with its own decision_function"):
        read(model)
    register_reader(Shifted, lambda model: plain(model, 1e-6))
    assert read(model).describe().startswith("LogisticRegression in a Shifted")


def test_several_outputs_are_refused():
    model = LinearRegression().fit([[0], [1]], [[0, 1], [1, 0]])
    with pytest.raises(RecourseError, match="several outputs"):
        read_predictor(model, ["x"], {"x": Variable("x", "real")}, Target(low=0), None)


def test_the_readers_import_no_model_library():
    code = "import sys, mace_causal.predictors.reading\n"
    code += "print({'xgboost', 'lightgbm', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
