"""The tables of what can be read. Types match exactly, since a subclass may predict differently."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.readers import (
    lightgbm,
    sklearn_boosting,
    sklearn_forests,
    sklearn_linear,
    sklearn_transformers,
    xgboost,
)
from mace_causal.predictors.scores import Scores
from mace_causal.spec.errors import RecourseError

Entry = TypeVar("Entry")
Table = dict[str, Entry]
"""By public module and class name."""


def _inputs(model: Any) -> tuple[Sequence[str] | None, int | None]:
    return getattr(model, "feature_names_in_", None), getattr(model, "n_features_in_", None)


@dataclass(frozen=True)
class Family:
    read: Callable[[Any, Columns, ColumnUsage], Scores]
    survey: Callable[[Any, Columns, ColumnUsage], object] | None = None
    """Takes note of the categories that the model itself knows."""
    inputs: Callable[[Any], tuple[Sequence[str] | None, int | None]] = _inputs
    """The names and the number of its columns."""
    adapt: Callable[[Any], Any] | None = None
    """Gives scikit-learn's methods to a model that lacks them."""


def _each(module: str, names: str, entry: Entry) -> Table[Entry]:
    return {f"{module}.{name}": entry for name in names.split()}


_CLASSIFIER, _REGRESSOR = (
    Family(sklearn_linear.read_linear_classifier),
    Family(sklearn_linear.read_linear_regressor),
)
_FOREST = Family(sklearn_forests.read_forest)
_XGBOOST = Family(xgboost.read, xgboost.survey, xgboost.inputs)
_LIGHTGBM = Family(lightgbm.read, lightgbm.survey, lightgbm.inputs)

MODELS: Table[Family] = {
    **_each(
        "sklearn.linear_model",
        "LogisticRegression LogisticRegressionCV SGDClassifier RidgeClassifier RidgeClassifierCV Perceptron "
        "PassiveAggressiveClassifier",
        _CLASSIFIER,
    ),
    "sklearn.svm.LinearSVC": _CLASSIFIER,
    "sklearn.discriminant_analysis.LinearDiscriminantAnalysis": _CLASSIFIER,
    **_each(
        "sklearn.linear_model",
        "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LassoLars BayesianRidge "
        "ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor SGDRegressor PoissonRegressor "
        "GammaRegressor TweedieRegressor",
        _REGRESSOR,
    ),
    "sklearn.svm.LinearSVR": _REGRESSOR,
    **_each("sklearn.neural_network", "MLPClassifier MLPRegressor", Family(sklearn_linear.read_perceptrons)),
    **_each(
        "sklearn.tree",
        "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
        _FOREST,
    ),
    **_each(
        "sklearn.ensemble",
        "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
        _FOREST,
    ),
    **_each(
        "sklearn.ensemble",
        "GradientBoostingClassifier GradientBoostingRegressor",
        Family(sklearn_boosting.read_gradient_boosting),
    ),
    **_each(
        "sklearn.ensemble",
        "HistGradientBoostingClassifier HistGradientBoostingRegressor",
        Family(sklearn_boosting.read_histogram_boosting, sklearn_boosting.encode_categories),
    ),
    "sklearn.ensemble.AdaBoostClassifier": Family(sklearn_boosting.read_adaboost),
    **_each("xgboost", "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor", _XGBOOST),
    "xgboost.Booster": replace(_XGBOOST, adapt=xgboost.adapt),
    **_each("lightgbm", "LGBMClassifier LGBMRegressor", _LIGHTGBM),
    "lightgbm.Booster": replace(_LIGHTGBM, adapt=lightgbm.adapt),
}

TRANSFORMERS: Table[Callable[[Any, Columns, ColumnUsage], Columns]] = {
    "sklearn.preprocessing.StandardScaler": sklearn_transformers.read_standard_scaler,
    "sklearn.preprocessing.RobustScaler": sklearn_transformers.read_robust_scaler,
    "sklearn.preprocessing.MinMaxScaler": sklearn_transformers.read_min_max_scaler,
    "sklearn.preprocessing.MaxAbsScaler": sklearn_transformers.read_max_abs_scaler,
    "sklearn.preprocessing.OneHotEncoder": sklearn_transformers.read_one_hot_encoder,
    "sklearn.preprocessing.OrdinalEncoder": sklearn_transformers.read_ordinal_encoder,
    "sklearn.preprocessing.TargetEncoder": sklearn_transformers.read_target_encoder,
    "sklearn.preprocessing.KBinsDiscretizer": sklearn_transformers.read_discretizer,
    "sklearn.impute.SimpleImputer": sklearn_transformers.read_imputer,
    **_each("sklearn.decomposition", "PCA TruncatedSVD", sklearn_transformers.read_projection),
    **_each(
        "sklearn.feature_selection",
        "VarianceThreshold SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe "
        "GenericUnivariateSelect SelectFromModel RFE RFECV SequentialFeatureSelector",
        sklearn_transformers.read_selector,
    ),
}

PIPELINE = "sklearn.pipeline.Pipeline"
COLUMN_TRANSFORMER = "sklearn.compose.ColumnTransformer"
FEATURE_UNION = "sklearn.pipeline.FeatureUnion"
FUNCTION_TRANSFORMER = "sklearn.preprocessing.FunctionTransformer"
FROZEN = "sklearn.frozen.FrozenEstimator"
SEARCHES = _each(
    "sklearn.model_selection", "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV", 0
).keys()
THRESHOLDS = _each("sklearn.model_selection", "FixedThresholdClassifier TunedThresholdClassifierCV", 0).keys()
CALIBRATED = "sklearn.calibration.CalibratedClassifierCV"

MODEL_TYPES = (*MODELS, PIPELINE, *SEARCHES, FROZEN, *THRESHOLDS, CALIBRATED)
TRANSFORMER_TYPES = (*TRANSFORMERS, PIPELINE, COLUMN_TRANSFORMER, FEATURE_UNION, FROZEN, FUNCTION_TRANSFORMER)

REGISTERED: dict[type, Callable[[Any], Any]] = {}


def public_name(thing: Any) -> str | None:
    """The name that the tables have for this object's very type. Nothing is imported to find it."""
    kind = type(thing)
    for name in (*MODEL_TYPES, *TRANSFORMER_TYPES):
        module, _, last = name.rpartition(".")
        if last == kind.__name__ and module in sys.modules and vars(sys.modules[module]).get(last) is kind:
            return name
    return None


def unsupported(thing: Any, role: str, supported: Sequence[str]) -> RecourseError:
    if isinstance(thing, type):
        return RecourseError(f"{thing.__name__} is a class. Pass a fitted instance of it.")
    names = dict.fromkeys(name.rpartition(".")[2] for name in supported)
    parent = next((kind.__name__ for kind in type(thing).__mro__[1:] if kind.__name__ in names), None)
    why = f": it is a subclass of {parent}, and may compute something else" if parent else ""
    return RecourseError(
        f"{type(thing).__name__} is not a supported {role}{why}. If it is equivalent to one that is, say "
        f"so with mace_causal.register_reader. Supported: {', '.join(names)}."
    )
