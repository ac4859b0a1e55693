"""The tables of what can be read. Types match exactly, since a subclass may predict differently."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.readers import (
    lightgbm,
    sklearn_boosting,
    sklearn_forests,
    sklearn_isolation,
    sklearn_linear,
    sklearn_transformers,
    xgboost,
)
from mace_causal.predictors.scores import Scores
from mace_causal.spec.errors import RecourseError


@dataclass(frozen=True)
class FileFormat:
    name: str
    saved_by: str
    """What writes it, in words for the user."""
    starts: tuple[bytes, ...]
    """Every such file begins with one of these."""
    load: Callable[[Path], Any]
    unpack: Callable[[Path], bytes] = Path.read_bytes
    """What the loader gets to read, in which the libraries have left their versions."""


def _inputs(model: Any) -> tuple[Sequence[str] | None, int | None]:
    return getattr(model, "feature_names_in_", None), getattr(model, "n_features_in_", None)


@dataclass(frozen=True)
class Family:
    """All that the package knows about one family of models."""

    types: tuple[str, ...]
    """By public module and class name."""
    read: Callable[[Any, Columns, ColumnUsage], Scores]
    survey: Callable[[Any, Columns, ColumnUsage], object] | None = None
    """Takes note of the categories that the model itself knows."""
    inputs: Callable[[Any], tuple[Sequence[str] | None, int | None]] = _inputs
    """The names and the number of its columns."""
    spelling: Callable[[str], str] = str
    """What the library makes of a column's name."""
    adapt: Callable[[Any], Any] | None = None
    """Gives scikit-learn's methods to a model that lacks them."""
    file: FileFormat | None = None
    """The library's own format, if it has one."""
    trusted_types: tuple[str, ...] = ()
    """What a skops file of it may hold, beyond what skops trusts by itself."""
    extra: str | None = None
    """The optional library that it needs, which is also the name of our extra."""


def _named(module: str, names: str) -> tuple[str, ...]:
    return tuple(f"{module}.{name}" for name in names.split())


_XGBOOST_WRAPPERS = "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor"
_XGBOOST = Family(
    _named("xgboost", _XGBOOST_WRAPPERS),
    xgboost.read,
    xgboost.survey,
    xgboost.inputs,
    file=FileFormat("an XGBoost model", "XGBoost's save_model (.json or .ubj)", (b"{",), xgboost.load),
    trusted_types=(
        *_named("xgboost.sklearn", _XGBOOST_WRAPPERS),
        *_named("xgboost", "core.Booster callback.EarlyStopping"),
    ),
    extra="xgboost",
)
_LIGHTGBM = Family(
    _named("lightgbm", "LGBMClassifier LGBMRegressor"),
    lightgbm.read,
    lightgbm.survey,
    lightgbm.inputs,
    lightgbm.spelling,
    file=FileFormat(
        "a LightGBM model", "LightGBM's save_model (.txt)", (b"tree\n", b"tree\r"), lightgbm.load
    ),
    trusted_types=_named("lightgbm", "sklearn.LGBMClassifier sklearn.LGBMRegressor basic.Booster"),
    extra="lightgbm",
)

ISOLATION_FOREST = "sklearn.ensemble.IsolationForest"
"""It says which plans are plausible, and is the one type that cannot be the model."""

FAMILIES = (
    Family(
        _named(
            "sklearn.linear_model",
            "LogisticRegression LogisticRegressionCV SGDClassifier RidgeClassifier RidgeClassifierCV "
            "Perceptron PassiveAggressiveClassifier",
        )
        + _named("sklearn", "svm.LinearSVC discriminant_analysis.LinearDiscriminantAnalysis"),
        sklearn_linear.read_linear_classifier,
    ),
    Family(
        _named(
            "sklearn.linear_model",
            "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LassoLars "
            "BayesianRidge ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor SGDRegressor "
            "PoissonRegressor GammaRegressor TweedieRegressor",
        )
        + _named("sklearn.svm", "LinearSVR"),
        sklearn_linear.read_linear_regressor,
    ),
    Family(
        _named("sklearn.neural_network", "MLPClassifier MLPRegressor"),
        sklearn_linear.read_perceptrons,
        trusted_types=_named("sklearn.neural_network._stochastic_optimizers", "AdamOptimizer SGDOptimizer"),
    ),
    Family(
        _named(
            "sklearn.tree",
            "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
        )
        + _named(
            "sklearn.ensemble",
            "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
        ),
        sklearn_forests.read_forest,
        sklearn_forests.encode_categories,
        trusted_types=("sklearn.tree._tree.Tree",),
    ),
    Family(
        _named("sklearn.ensemble", "GradientBoostingClassifier GradientBoostingRegressor"),
        sklearn_boosting.read_gradient_boosting,
    ),
    Family(
        _named("sklearn.ensemble", "HistGradientBoostingClassifier HistGradientBoostingRegressor"),
        sklearn_boosting.read_histogram_boosting,
        sklearn_boosting.encode_categories,
        trusted_types=_named(
            "sklearn.ensemble._hist_gradient_boosting", "binning._BinMapper predictor.TreePredictor"
        ),
    ),
    Family(("sklearn.ensemble.AdaBoostClassifier",), sklearn_boosting.read_adaboost),
    Family((ISOLATION_FOREST,), sklearn_isolation.read_isolation_forest),
    _XGBOOST,
    replace(_XGBOOST, types=("xgboost.Booster",), adapt=xgboost.adapt, file=None),
    _LIGHTGBM,
    replace(_LIGHTGBM, types=("lightgbm.Booster",), adapt=lightgbm.adapt, file=None),
)

TRANSFORMERS: dict[str, Callable[[Any, Columns, ColumnUsage], Columns]] = {
    "sklearn.preprocessing.StandardScaler": sklearn_transformers.read_standard_scaler,
    "sklearn.preprocessing.RobustScaler": sklearn_transformers.read_robust_scaler,
    "sklearn.preprocessing.MinMaxScaler": sklearn_transformers.read_min_max_scaler,
    "sklearn.preprocessing.MaxAbsScaler": sklearn_transformers.read_max_abs_scaler,
    "sklearn.preprocessing.OneHotEncoder": sklearn_transformers.read_one_hot_encoder,
    "sklearn.preprocessing.OrdinalEncoder": sklearn_transformers.read_ordinal_encoder,
    "sklearn.preprocessing.TargetEncoder": sklearn_transformers.read_target_encoder,
    "sklearn.preprocessing.KBinsDiscretizer": sklearn_transformers.read_discretizer,
    "sklearn.impute.SimpleImputer": sklearn_transformers.read_imputer,
    **dict.fromkeys(
        _named("sklearn.decomposition", "PCA TruncatedSVD"), sklearn_transformers.read_projection
    ),
    **dict.fromkeys(
        _named(
            "sklearn.feature_selection",
            "VarianceThreshold SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe "
            "GenericUnivariateSelect SelectFromModel RFE RFECV SequentialFeatureSelector",
        ),
        sklearn_transformers.read_selector,
    ),
}

PIPELINE = "sklearn.pipeline.Pipeline"
COLUMN_TRANSFORMER = "sklearn.compose.ColumnTransformer"
FEATURE_UNION = "sklearn.pipeline.FeatureUnion"
FUNCTION_TRANSFORMER = "sklearn.preprocessing.FunctionTransformer"
FROZEN = "sklearn.frozen.FrozenEstimator"
SEARCHES = _named(
    "sklearn.model_selection", "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"
)
THRESHOLDS = _named("sklearn.model_selection", "FixedThresholdClassifier TunedThresholdClassifierCV")
CALIBRATED = "sklearn.calibration.CalibratedClassifierCV"

TRANSFORMER_TYPES = (*TRANSFORMERS, PIPELINE, COLUMN_TRANSFORMER, FEATURE_UNION, FROZEN, FUNCTION_TRANSFORMER)

REGISTERED: dict[type, Callable[[Any], Any]] = {}


def model_types() -> tuple[str, ...]:
    own = (name for family in FAMILIES for name in family.types)
    return (*own, PIPELINE, *SEARCHES, FROZEN, *THRESHOLDS, CALIBRATED)


def family_of(name: str) -> Family | None:
    """None for a pipeline or a wrapper."""
    return next((family for family in FAMILIES if name in family.types), None)


def public_name(thing: Any) -> str | None:
    """The name that the tables have for this object's very type. Nothing is imported to find it."""
    kind = type(thing)
    for name in (*model_types(), *TRANSFORMER_TYPES):
        module, _, last = name.rpartition(".")
        if last == kind.__name__ and module in sys.modules and vars(sys.modules[module]).get(last) is kind:
            return name
    return None


def unsupported(thing: Any, role: str, supported: Sequence[str]) -> RecourseError:
    if isinstance(thing, type):
        return RecourseError(f"{thing.__name__} is a class. Pass a fitted instance of it.")
    names = dict.fromkeys(name.rpartition(".")[2] for name in supported if name != ISOLATION_FOREST)
    parent = next((kind.__name__ for kind in type(thing).__mro__[1:] if kind.__name__ in names), None)
    why = f": it is a subclass of {parent}, and may compute something else" if parent else ""
    return RecourseError(
        f"{type(thing).__name__} is not a supported {role}{why}. If it is equivalent to one that is, say "
        f"so with mace_causal.register_reader. Supported: {', '.join(names)}."
    )
