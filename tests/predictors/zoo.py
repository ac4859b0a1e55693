"""A small mixed table with gaps, and every supported model and preprocessing step fitted on it.

Every column has a small domain, so that brute force over the table's values stays cheap.
"""

import warnings
from fractions import Fraction
from functools import cache, partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC, LinearSVR

from mace_causal.predictors.readers.versions import at_least
from mace_causal.spec.variable import Variable

JOBS = ("clerk", "driver", "nurse", "pilot")
GRADES = ("low", "mid", "high")
NUMBERS, LABELS = ["years", "income"], ["job", "grade"]

VARIABLES = {
    "years": Variable("years", "integer", (Fraction(0), Fraction(6))),
    "income": Variable("income", "real", (Fraction(0), Fraction(21, 10))),
    "owner": Variable("owner", "categorical", categories=(False, True)),
    "job": Variable("job", "categorical", categories=JOBS),
    "grade": Variable("grade", "ordinal", (Fraction(0), Fraction(2)), GRADES),
}


@cache
def _sample():
    rng, rows = np.random.default_rng(0), 300
    years, income = rng.integers(0, 7, rows), rng.integers(0, 8, rows) * 3 / 10
    owner, grade = rng.random(rows) < 0.4, rng.integers(0, 3, rows)
    job = rng.choice(4, rows, p=[0.45, 0.3, 0.2, 0.05])
    score = 0.4 * years + income + 0.8 * owner + 0.6 * grade + np.array([0, -1, 1, 0.5])[job]
    score += 1.2 * (years == 3) + rng.normal(0, 0.5, rows)
    frame = pd.DataFrame(
        {
            "years": years,
            "income": np.where(rng.random(rows) < 0.08, np.nan, income),
            "owner": owner,
            "job": pd.Series(np.array(JOBS)[job]).mask(rng.random(rows) < 0.06),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
        }
    )
    return frame, score


def table():
    """Integer, float, boolean, text and category columns. `income` and `job` have gaps."""
    return _sample()[0].copy()


def native_table():
    """The same, with `job` as a pandas categorical, as models with native categories take it."""
    return table().astype({"job": "category"})


def outcome(kind):
    score = _sample()[1]
    return {
        "binary": (score > 3.6).astype(int),
        "text": np.where(score > 3.6, "ok", "deny"),
        "three": np.digitize(score, [2.8, 4.2]),
        "value": np.maximum(score, 0.1),
    }[kind]


def columns(numbers=None, labels=None, **options):
    numbers = make_pipeline(SimpleImputer(), StandardScaler()) if numbers is None else numbers
    labels = OneHotEncoder(handle_unknown="ignore") if labels is None else labels
    parts = [("numbers", numbers, NUMBERS), ("labels", labels, LABELS)]
    return ColumnTransformer(parts, remainder="passthrough", **options)


def fit(model, kind="binary", steps=None, data=table):
    """The model after these steps, or after the usual ones."""
    steps = [columns()] if steps is None else steps
    with warnings.catch_warnings(action="ignore"):
        return (make_pipeline(*steps, model) if steps else model).fit(data(), outcome(kind))


def native(model, kind="binary"):
    return fit(model, kind, steps=[], data=native_table)


def with_gaps(model, kind="binary"):
    return fit(model, kind, [columns("passthrough", OrdinalEncoder())])


def imputed(*steps, **options):
    return make_pipeline(SimpleImputer(**options), *steps)


def dense(**options):
    return OneHotEncoder(sparse_output=False, **options)


def by_target():
    if at_least("sklearn", "1.9"):
        return preprocessing.TargetEncoder(cv=KFold(2))
    return preprocessing.TargetEncoder(cv=2, shuffle=False)


def xgb(kind=xgboost.XGBClassifier, **options):
    return kind(**{"n_estimators": 6, "max_depth": 3, "n_jobs": 1, "random_state": 0, **options})


def lgbm(kind=lightgbm.LGBMClassifier, **options):
    small = {"n_estimators": 6, "num_leaves": 6, "min_child_samples": 5, "min_data_per_group": 5}
    return kind(**{**small, "learning_rate": 0.4, "n_jobs": 1, "verbose": -1, "random_state": 0, **options})


def mlp(activation="relu", kind=MLPClassifier, sizes=(4,)):
    return kind(hidden_layer_sizes=sizes, activation=activation, solver="lbfgs", max_iter=30, random_state=0)


forest = partial(ensemble.RandomForestClassifier, 6, max_depth=4, random_state=0)
boosting = partial(ensemble.GradientBoostingClassifier, n_estimators=6, learning_rate=0.4, random_state=0)
histogram = partial(ensemble.HistGradientBoostingClassifier, max_iter=5, max_depth=3, learning_rate=0.4)
adaboost = partial(ensemble.AdaBoostClassifier, n_estimators=8, random_state=0)
one_tree = partial(tree.DecisionTreeClassifier, max_depth=5, random_state=0)
bins = partial(KBinsDiscretizer, 4, strategy="uniform")


def _stopped_early(library):
    rows, y = native_table(), outcome("binary")
    options = {"eval_set": [(rows[200:], y[200:])]}
    if library == "xgboost":
        model = xgb(n_estimators=40, learning_rate=1.0, early_stopping_rounds=3, enable_categorical=True)
        return model.fit(rows[:200], y[:200], verbose=False, **options)
    stop = lightgbm.early_stopping(3, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        return lgbm(n_estimators=40, learning_rate=1.0).fit(rows[:200], y[:200], callbacks=[stop], **options)


def _nested():
    inner = ColumnTransformer([("bins", bins(), [0]), ("scale", StandardScaler(), [1])])
    parts = [
        ("numbers", imputed(inner), make_column_selector(dtype_include="number")),
        ("labels", dense(), slice(2, 5)),
        ("unused", StandardScaler(), []),
    ]
    return [ColumnTransformer(parts, transformer_weights={"numbers": -0.7})]


STEPS = {
    "min-max, clipped": lambda: [columns(imputed(preprocessing.MinMaxScaler((-1, 2), clip=True)))],
    "robust": lambda: [columns(imputed(preprocessing.RobustScaler(), strategy="median"))],
    "max-abs": lambda: [columns(), preprocessing.MaxAbsScaler()],
    "sparse": lambda: [columns(imputed(), sparse_threshold=1), StandardScaler(with_mean=False)],
    "pandas output": lambda: [columns(labels=dense()).set_output(transform="pandas"), StandardScaler()],
    "one-hot, dropped": lambda: [columns(labels=OneHotEncoder(drop="first"))],
    "one-hot, infrequent": lambda: [
        columns(labels=dense(min_frequency=30, drop="if_binary", handle_unknown="infrequent_if_exist"))
    ],
    "one-hot of numbers": lambda: [columns(dense(handle_unknown="ignore"))],
    "ordinal": lambda: [columns(labels=OrdinalEncoder(encoded_missing_value=-1, max_categories=3))],
    "target": lambda: [columns(labels=by_target())],
    "bins": lambda: [columns(imputed(StandardScaler(), bins()))],
    "ordinal bins": lambda: [columns(imputed(bins(encode="ordinal"), StandardScaler()))],
    "indicator": lambda: [
        columns(imputed(add_indicator=True), imputed(dense(), strategy="constant", fill_value="unknown"))
    ],
    "zero as a gap": lambda: [
        columns(
            imputed(SimpleImputer(missing_values=0, add_indicator=True), StandardScaler()),
            imputed(dense(), strategy="most_frequent"),
        )
    ],
    "pca": lambda: [columns(labels=dense()), PCA(5, whiten=True), StandardScaler()],
    "svd": lambda: [columns(), TruncatedSVD(4, random_state=0)],
    "selectors": lambda: [
        columns(),
        VarianceThreshold(0.05),
        SelectKBest(k=8),
        RFE(LogisticRegression(), n_features_to_select=7),
        SelectFromModel(LogisticRegression(), max_features=6, threshold=-np.inf),
    ],
    "union": lambda: [columns(imputed(make_union(StandardScaler(), bins(), PCA(1))))],
    "nested": _nested,
}

BINARY = {
    "logistic": lambda: fit(LogisticRegression(), "text"),
    "logistic cv": lambda: fit(linear_model.LogisticRegressionCV(Cs=2, cv=2)),
    "linear svc": lambda: fit(LinearSVC()),
    "sgd": lambda: fit(linear_model.SGDClassifier("log_loss", alpha=0.01, random_state=0)),
    "sgd, huber": lambda: fit(linear_model.SGDClassifier("modified_huber", alpha=0.1, random_state=0)),
    "ridge": lambda: fit(linear_model.RidgeClassifier(), "text"),
    "perceptron": lambda: fit(linear_model.Perceptron(random_state=0)),
    "lda": lambda: fit(LinearDiscriminantAnalysis()),
    "tree": lambda: with_gaps(one_tree(), "text"),
    "forest": lambda: with_gaps(forest()),
    "forest, pure leaves": lambda: fit(forest(max_depth=None)),
    "extra trees": lambda: fit(ensemble.ExtraTreesClassifier(4, max_depth=5, random_state=0), "text"),
    "gradient boosting": lambda: fit(boosting()),
    "gradient boosting, exponential": lambda: fit(boosting(loss="exponential")),
    "histogram boosting": lambda: with_gaps(histogram(), "text"),
    "histogram boosting, native": lambda: native(histogram()),
    "adaboost": lambda: fit(adaboost()),
    "xgboost": lambda: with_gaps(xgb()),
    "xgboost, native": lambda: native(xgb(enable_categorical=True, max_cat_to_onehot=1)),
    "xgboost, sparse": lambda: fit(xgb(), steps=[columns(imputed(), sparse_threshold=1)]),
    "xgboost, missing 3": lambda: fit(xgb(missing=3), steps=[columns(imputed())]),
    "xgboost, dart": lambda: fit(xgb(booster="dart", rate_drop=0.5)),
    "xgboost, pruned": lambda: fit(xgb(tree_method="exact", gamma=3, max_depth=5)),
    "xgboost, raw logits": lambda: fit(xgb(objective="binary:logitraw")),
    "xgboost, forest": lambda: fit(xgb(xgboost.XGBRFClassifier)),
    "xgboost, stopped early": lambda: _stopped_early("xgboost"),
    "xgboost, booster": lambda: _stopped_early("xgboost").get_booster(),
    "lightgbm": lambda: with_gaps(lgbm(), "text"),
    "lightgbm, native": lambda: native(lgbm()),
    "lightgbm, zero as missing": lambda: with_gaps(lgbm(zero_as_missing=True, sigmoid=0.7)),
    "lightgbm, forest": lambda: fit(lgbm(boosting_type="rf", subsample=0.7, subsample_freq=1)),
    "lightgbm, stopped early": lambda: _stopped_early("lightgbm"),
    "lightgbm, booster": lambda: native(lgbm()).booster_,
    "mlp, relu": lambda: fit(mlp(sizes=(4, 3)), "text"),
    "mlp, identity": lambda: fit(mlp("identity")),
    "mlp, tanh": lambda: fit(mlp("tanh")),
    "mlp, logistic": lambda: fit(mlp("logistic")),
    "grid search": lambda: fit(
        GridSearchCV(make_pipeline(columns(), one_tree()), {"decisiontreeclassifier__max_depth": [3]}, cv=2),
        steps=[],
    ),
    "frozen": lambda: FrozenEstimator(fit(LogisticRegression())),
    "fixed threshold": lambda: fit(FixedThresholdClassifier(forest(max_depth=None), threshold=0.5)),
    "fixed threshold, first class": lambda: fit(
        FixedThresholdClassifier(LinearSVC(), threshold=0.3, pos_label="deny"), "text"
    ),
    "tuned threshold": lambda: fit(
        TunedThresholdClassifierCV(
            LogisticRegression(), scoring=make_scorer(f1_score, pos_label=0), thresholds=10, cv=2
        )
    ),
    "calibrated, sigmoid": lambda: fit(CalibratedClassifierCV(forest(), ensemble=False, cv=2)),
    "calibrated, isotonic": lambda: fit(
        CalibratedClassifierCV(FrozenEstimator(fit(LinearSVC())), method="isotonic"), steps=[]
    ),
    "calibrated, xgboost": lambda: fit(CalibratedClassifierCV(xgb(), ensemble=False, cv=2)),
    "calibrated, lightgbm": lambda: fit(CalibratedClassifierCV(lgbm(), ensemble=False, cv=2)),
    "calibrated, three folds": lambda: fit(CalibratedClassifierCV(LinearSVC(), cv=3)),
    **{
        f"{name} + logistic": lambda s=steps: fit(LogisticRegression(), steps=s())
        for name, steps in STEPS.items()
    },
    **{f"{name} + forest": lambda s=steps: fit(forest(), steps=s()) for name, steps in STEPS.items()},
}

if at_least("sklearn", "1.8"):
    BINARY["calibrated, temperature"] = lambda: fit(
        CalibratedClassifierCV(boosting(), method="temperature", ensemble=False, cv=2)
    )
if at_least("sklearn", "1.10"):
    from_types = {"categorical_features": "from_dtype", "random_state": 0}
    BINARY |= {
        "tree, native": lambda: native(one_tree(**from_types)),
        "extra tree, native": lambda: native(tree.ExtraTreeClassifier(max_depth=6, **from_types)),
        "forest, native": lambda: native(forest(**from_types)),
        "extra trees, native": lambda: native(ensemble.ExtraTreesClassifier(4, max_depth=5, **from_types)),
        "forest, codes": lambda: with_gaps(forest(categorical_features=[0, 2, 3])),
    }

MULTICLASS = {
    "logistic, three classes": lambda: fit(LogisticRegression(), "three", [columns(labels=by_target())]),
    "linear svc, three classes": lambda: fit(LinearSVC(), "three"),
    "lda, three classes": lambda: fit(LinearDiscriminantAnalysis(), "three"),
    "forest, three classes": lambda: with_gaps(forest(max_depth=None), "three"),
    "gradient boosting, three classes": lambda: fit(boosting(n_estimators=3), "three"),
    "histogram boosting, three classes": lambda: native(histogram(max_iter=3), "three"),
    "adaboost, three classes": lambda: fit(adaboost(), "three"),
    "xgboost, three classes": lambda: native(xgb(n_estimators=3, enable_categorical=True), "three"),
    "lightgbm, three classes": lambda: native(lgbm(n_estimators=3), "three"),
    "mlp, three classes": lambda: fit(mlp(), "three"),
}

REGRESSORS = {
    "linear regression": lambda: fit(linear_model.LinearRegression(), "value"),
    "ridge regression": lambda: fit(linear_model.Ridge(), "value"),
    "lasso": lambda: fit(linear_model.Lasso(0.05), "value"),
    "elastic net": lambda: fit(linear_model.ElasticNet(0.05), "value"),
    "linear svr": lambda: fit(LinearSVR(random_state=0), "value"),
    "regression tree": lambda: with_gaps(tree.DecisionTreeRegressor(max_depth=4, random_state=0), "value"),
    "regression forest": lambda: fit(ensemble.RandomForestRegressor(3, max_depth=4, random_state=0), "value"),
    "gradient boosting regressor": lambda: fit(
        ensemble.GradientBoostingRegressor(n_estimators=5, learning_rate=0.4, random_state=0), "value"
    ),
    "histogram boosting regressor": lambda: native(
        ensemble.HistGradientBoostingRegressor(max_iter=5, max_depth=3, learning_rate=0.4), "value"
    ),
    "xgboost regressor": lambda: native(xgb(xgboost.XGBRegressor, enable_categorical=True), "value"),
    "lightgbm regressor": lambda: native(lgbm(lightgbm.LGBMRegressor), "value"),
    "mlp regressor": lambda: fit(mlp(kind=MLPRegressor), "value"),
}

LOG_LINK = {
    "poisson": lambda: fit(linear_model.PoissonRegressor(alpha=0.01), "value"),
    "histogram boosting, gamma": lambda: fit(
        ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=5, learning_rate=0.4), "value"
    ),
    "xgboost, poisson": lambda: fit(xgb(xgboost.XGBRegressor, objective="count:poisson"), "value"),
    "lightgbm, tweedie": lambda: fit(lgbm(lightgbm.LGBMRegressor, objective="tweedie"), "value"),
}
"""Regressors that take a target interval but cannot be equations."""

ZOO = {**BINARY, **MULTICLASS, **REGRESSORS, **LOG_LINK}
"""Name to a function that returns a fitted model over the columns of `table()`."""


@cache
def fitted(name):
    return ZOO[name]()


def table_for(name):
    """The table with the column types that this model's own predict needs."""
    model = fitted(name)
    bare = type(model).__module__.startswith(("xgboost", "lightgbm", "sklearn.ensemble"))
    return native_table() if bare else table()
