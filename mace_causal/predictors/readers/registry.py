"""The tables of what can be read. Types match exactly, since a subclass may predict differently."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from mace_causal.predictors.readers import (
    catboost,
    category_encoders,
    feature_engine,
    imbalanced_learn,
    interpret,
    lightgbm,
    mlflow,
    onnx,
    optbinning,
    sklearn_bases,
    sklearn_boosting,
    sklearn_calibration,
    sklearn_curves,
    sklearn_ensembles,
    sklearn_forests,
    sklearn_isolation,
    sklearn_linear,
    sklearn_svm,
    sklearn_transformers,
    sklearn_wrappers,
    statsmodels,
    xgboost,
)
from mace_causal.predictors.readers.kinds import Family, FileFormat, Library, Transformer, Wrapper, named
from mace_causal.spec.errors import RecourseError

_XGBOOST_WRAPPERS = "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor"
_XGBOOST = Family(
    named("xgboost", _XGBOOST_WRAPPERS),
    xgboost.read,
    xgboost.survey,
    xgboost.inputs,
    file=FileFormat("an XGBoost model", "XGBoost's save_model (.json or .ubj)", (b"{",), xgboost.load),
    trusted_types=(
        *named("xgboost.sklearn", _XGBOOST_WRAPPERS),
        *named("xgboost", "core.Booster callback.EarlyStopping"),
    ),
)
_LIGHTGBM = Family(
    named("lightgbm", "LGBMClassifier LGBMRegressor"),
    lightgbm.read,
    lightgbm.survey,
    lightgbm.inputs,
    lightgbm.spelling,
    file=FileFormat(
        "a LightGBM model", "LightGBM's save_model (.txt)", (b"tree\n", b"tree\r"), lightgbm.load
    ),
    trusted_types=named("lightgbm", "sklearn.LGBMClassifier sklearn.LGBMRegressor basic.Booster"),
)

LIBRARIES: tuple[Library, ...] = (
    catboost.LIBRARY,
    interpret.LIBRARY,
    optbinning.LIBRARY,
    category_encoders.LIBRARY,
    feature_engine.LIBRARY,
    Library(
        "xgboost",
        ("xgboost",),
        (_XGBOOST, replace(_XGBOOST, types=("xgboost.Booster",), adapt=xgboost.adapt, file=None)),
    ),
    Library(
        "lightgbm",
        ("lightgbm",),
        (_LIGHTGBM, replace(_LIGHTGBM, types=("lightgbm.Booster",), adapt=lightgbm.adapt, file=None)),
    ),
    imbalanced_learn.LIBRARY,
    statsmodels.LIBRARY,
    onnx.LIBRARY,
    mlflow.LIBRARY,
)

ISOLATION_FOREST = "sklearn.ensemble.IsolationForest"
"""It says which plans are plausible, and is the one type that cannot be the model."""

FAMILIES = (
    Family(
        named(
            "sklearn.linear_model",
            "LogisticRegression LogisticRegressionCV SGDClassifier RidgeClassifier RidgeClassifierCV "
            "Perceptron PassiveAggressiveClassifier",
        )
        + named("sklearn", "svm.LinearSVC discriminant_analysis.LinearDiscriminantAnalysis"),
        sklearn_linear.read_linear_classifier,
    ),
    Family(
        named(
            "sklearn.linear_model",
            "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LassoLars "
            "BayesianRidge ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor SGDRegressor "
            "PoissonRegressor GammaRegressor TweedieRegressor",
        )
        + named("sklearn.svm", "LinearSVR"),
        sklearn_linear.read_linear_regressor,
    ),
    *sklearn_svm.FAMILIES,
    Family(
        named("sklearn.neural_network", "MLPClassifier MLPRegressor"),
        sklearn_linear.read_perceptrons,
        trusted_types=named("sklearn.neural_network._stochastic_optimizers", "AdamOptimizer SGDOptimizer"),
    ),
    Family(
        named(
            "sklearn.tree",
            "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
        )
        + named(
            "sklearn.ensemble",
            "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
        ),
        sklearn_forests.read_forest,
        sklearn_forests.encode_categories,
        trusted_types=("sklearn.tree._tree.Tree",),
    ),
    Family(
        named("sklearn.ensemble", "GradientBoostingClassifier GradientBoostingRegressor"),
        sklearn_boosting.read_gradient_boosting,
    ),
    Family(
        named("sklearn.ensemble", "HistGradientBoostingClassifier HistGradientBoostingRegressor"),
        sklearn_boosting.read_histogram_boosting,
        sklearn_boosting.encode_categories,
        trusted_types=named(
            "sklearn.ensemble._hist_gradient_boosting", "binning._BinMapper predictor.TreePredictor"
        ),
    ),
    Family(("sklearn.ensemble.AdaBoostClassifier",), sklearn_boosting.read_adaboost),
    Family((ISOLATION_FOREST,), sklearn_isolation.read_isolation_forest),
    *(family for library in LIBRARIES for family in library.families),
)

WRAPPERS = (
    *sklearn_wrappers.WRAPPERS,
    sklearn_calibration.WRAPPER,
    *sklearn_ensembles.WRAPPERS,
    *(wrapper for library in LIBRARIES for wrapper in library.wrappers),
)

TRANSFORMERS: dict[str, Transformer] = {
    "sklearn.preprocessing.StandardScaler": sklearn_transformers.read_standard_scaler,
    "sklearn.preprocessing.RobustScaler": sklearn_transformers.read_robust_scaler,
    "sklearn.preprocessing.MinMaxScaler": sklearn_transformers.read_min_max_scaler,
    "sklearn.preprocessing.MaxAbsScaler": sklearn_transformers.read_max_abs_scaler,
    "sklearn.preprocessing.OneHotEncoder": sklearn_transformers.read_one_hot_encoder,
    "sklearn.preprocessing.OrdinalEncoder": sklearn_transformers.read_ordinal_encoder,
    "sklearn.preprocessing.TargetEncoder": sklearn_transformers.read_target_encoder,
    "sklearn.preprocessing.KBinsDiscretizer": sklearn_transformers.read_discretizer,
    "sklearn.preprocessing.PowerTransformer": sklearn_curves.read_power_transformer,
    "sklearn.preprocessing.QuantileTransformer": sklearn_curves.read_quantile_transformer,
    "sklearn.preprocessing.Binarizer": sklearn_curves.read_binarizer,
    "sklearn.preprocessing.PolynomialFeatures": sklearn_bases.read_polynomial,
    "sklearn.preprocessing.SplineTransformer": sklearn_bases.read_splines,
    "sklearn.impute.SimpleImputer": sklearn_transformers.read_imputer,
    **dict.fromkeys(named("sklearn.decomposition", "PCA TruncatedSVD"), sklearn_transformers.read_projection),
    **dict.fromkeys(
        named(
            "sklearn.feature_selection",
            "VarianceThreshold SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe "
            "GenericUnivariateSelect SelectFromModel RFE RFECV SequentialFeatureSelector",
        ),
        sklearn_transformers.read_selector,
    ),
    **{name: read for library in LIBRARIES for name, read in library.transformers.items()},
}

PIPELINES = ("sklearn.pipeline.Pipeline", imbalanced_learn.PIPELINE)
COLUMN_TRANSFORMER = "sklearn.compose.ColumnTransformer"
FEATURE_UNION = "sklearn.pipeline.FeatureUnion"
FUNCTION_TRANSFORMER = "sklearn.preprocessing.FunctionTransformer"
FROZEN = "sklearn.frozen.FrozenEstimator"
SEARCHES = named(
    "sklearn.model_selection", "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"
)

TRANSFORMER_TYPES = (
    *TRANSFORMERS,
    *PIPELINES,
    COLUMN_TRANSFORMER,
    FEATURE_UNION,
    FROZEN,
    FUNCTION_TRANSFORMER,
)

REGISTERED: dict[type, Callable[[Any], Any]] = {}


def model_types() -> tuple[str, ...]:
    return (*(name for kind in model_kinds() for name in kind.types), *SEARCHES, FROZEN)


def model_kinds() -> tuple[Family | Wrapper, ...]:
    return (*FAMILIES, *WRAPPERS)


def kind_of(name: str) -> Family | Wrapper:
    return next(kind for kind in model_kinds() if name in kind.types)


def trusted_types() -> set[str]:
    """What a skops file of a supported model may hold."""
    holders: tuple[Family | Wrapper | Library, ...] = (*model_kinds(), *LIBRARIES)
    inside = (name for holder in holders for name in holder.trusted_types)
    registered = (f"{kind.__module__}.{kind.__name__}" for kind in REGISTERED)
    return {*model_types(), *TRANSFORMER_TYPES, *registered, *inside}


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
    package, own_name = type(thing).__module__.partition(".")[0], type(thing).__name__
    for library in LIBRARIES:
        if package in library.modules and own_name in library.refused:
            return RecourseError(f"The {own_name} cannot be read. {library.refused[own_name]}")
    names = {name.rpartition(".")[2]: name for name in supported if name != ISOLATION_FOREST}
    parent = next((kind.__name__ for kind in type(thing).__mro__[1:] if kind.__name__ in names), None)
    if parent:
        why = f": it is a subclass of {parent}, and may compute something else."
    elif own_name in names:
        why = f": it comes from {type(thing).__module__}, and is not {names[own_name]}."
    else:
        nearest = get_close_matches(own_name, names, n=1, cutoff=0.85)
        why = f". The nearest that is supported is {nearest[0]}." if nearest else "."
    stating = " If it is a formula of its columns, state it as docs/transforms.md describes."
    return RecourseError(
        f"{own_name} is not a supported {role}{why} The supported types are in docs/models.md."
        f"{stating * hasattr(thing, 'transform')} If it is equivalent to a supported type, say so with "
        "mace_causal.register_reader."
    )
