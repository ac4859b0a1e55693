"""The settings that the readers know. Any other is refused, since a few sample points may not show it."""

import inspect
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from mace_causal.predictors.readers.versions import installed
from mace_causal.spec.errors import RecourseError, listing

FITTING = frozenset(
    """
    C Cs aggressive_elimination alpha alpha_1 alpha_2 alpha_init alpha_per_target alphas average batch_size
    beta_1 beta_2 bootstrap categories ccp_alpha check_inverse class_weight compute_score copy copy_X
    covariance_estimator criterion cv direction dual early_stopping eps epsilon error_score estimator eta0
    factor feature_name_combiner feature_names_out fill_value fit_intercept fit_path force_int_remainder_cols
    gcv_mode hidden_layer_sizes importance_getter interaction_cst intercept_scaling inv_kw_args inverse_func
    iterated_power jitter k l1_ratio l1_ratios l2_regularization lambda_1 lambda_2 lambda_init learning_rate
    learning_rate_init max_bins max_depth max_features max_fun max_iter max_leaf_nodes max_resources
    max_samples max_subpopulation memory min_features_to_select min_impurity_decrease min_resources
    min_samples_leaf min_samples_split min_weight_fraction_leaf momentum monotonic_cst n_alphas n_bins
    n_candidates n_components n_estimators n_features_to_select n_iter n_iter_no_change n_jobs n_nonzero_coefs
    n_oversamples n_subsamples nesterovs_momentum norm_order oob_score param param_distributions param_grid
    penalty percentile positive power_iteration_normalizer power_t pre_dispatch precompute prefit priors
    quantile quantile_method quantile_range random_state refit resource return_train_score score_func scoring
    selection shrinkage shuffle smooth solver solver_options splitter step store_covariance store_cv_results
    store_cv_values strategy subsample svd_solver threshold_lambda thresholds tol transform_input
    unit_variance use_legacy_attributes validation_fraction verbose verbose_feature_names_out warm_start
    """.split()  # noqa: SIM905
)
"""scikit-learn's settings whose whole effect lies in the fitted numbers, whichever type has them."""

_PREDICTING = {
    "LogisticRegression*": "multi_class=auto|warn|deprecated|ovr|multinomial",
    "SGDClassifier": "loss=hinge|squared_hinge|perceptron|log|log_loss|modified_huber|huber|squared_loss"
    "|squared_error|epsilon_insensitive|squared_epsilon_insensitive",
    "PassiveAggressiveClassifier": "loss",
    "SGDRegressor": "loss",
    "LinearSV?": "loss multi_class",
    # A linear kernel has no use for degree, gamma or coef0, nor two classes for the shape or the ties.
    "*SV[CR]": "kernel degree gamma coef0 nu shrinking cache_size probability decision_function_shape "
    "break_ties",
    "TweedieRegressor": "power link=auto|identity|log",
    "MLP*": "activation=identity|relu|tanh|logistic loss=log_loss|squared_error|poisson",
    "*Tree*": "categorical_features",
    "RandomForest*": "categorical_features",
    "GradientBoosting*": "init loss=log_loss|exponential|squared_error|absolute_error|huber|quantile",
    "HistGradientBoosting*": "categorical_features "
    "loss=log_loss|squared_error|absolute_error|gamma|poisson|quantile",
    "IsolationForest": "contamination",
    "AdaBoostClassifier": "algorithm=SAMME|deprecated",
    "CalibratedClassifierCV": "ensemble method=sigmoid|isotonic|temperature",
    "*ThresholdClassifier*": "threshold pos_label response_method=auto|predict_proba|decision_function",
    "Voting*": "estimators weights flatten_transform voting=hard|soft",
    "Bagging*": "bootstrap_features",
    "Stacking*": "estimators final_estimator passthrough "
    "stack_method=auto|predict_proba|decision_function|predict",
    "Pipeline": "steps",
    "ColumnTransformer": "transformers transformer_weights remainder sparse_threshold",
    "FeatureUnion": "transformer_list transformer_weights",
    "FunctionTransformer": "func kw_args validate accept_sparse",
    "StandardScaler": "with_mean with_std",
    "RobustScaler": "with_centering with_scaling",
    "MinMaxScaler": "feature_range clip",
    "MaxAbsScaler": "clip",
    "OneHotEncoder": "drop dtype sparse_output min_frequency max_categories "
    "handle_unknown=error|ignore|infrequent_if_exist|warn",
    "OrdinalEncoder": "dtype unknown_value encoded_missing_value min_frequency max_categories "
    "handle_unknown=error|use_encoded_value",
    "TargetEncoder": "target_type",
    "KBinsDiscretizer": "dtype encode=onehot|onehot-dense|ordinal",
    "PowerTransformer": "standardize method=yeo-johnson|box-cox",
    "QuantileTransformer": "n_quantiles ignore_implicit_zeros output_distribution=uniform|normal",
    "Binarizer": "threshold",
    "PolynomialFeatures": "degree interaction_only include_bias order",
    "SplineTransformer": "n_knots degree knots include_bias order sparse_output handle_missing=error|zeros "
    "extrapolation=error|constant|linear|continue|periodic",
    "SimpleImputer": "missing_values add_indicator keep_empty_features",
    "PCA": "whiten",
    "TruncatedSVD": "algorithm",
    "VarianceThreshold": "threshold",
    "SelectFromModel": "threshold",
    "GenericUnivariateSelect": "mode",
}
"""By type, the settings that can steer a prediction. After `=` come the only words that the reader knows."""


def _known(kind: type) -> dict[str, list[str]]:
    lists = (text for pattern, text in _PREDICTING.items() if fnmatchcase(kind.__name__, pattern))
    entries = (entry.partition("=") for text in lists for entry in text.split())
    return {name: words.split("|") if words else [] for name, _, words in entries}


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and repr(value) == repr(default))


def check_settings(estimator: Any) -> None:
    """For any of scikit-learn's models, transformers and wrappers."""
    kind, state = type(estimator), vars(estimator)
    known, taken = _known(kind), inspect.signature(kind).parameters
    for name, value in state.items():
        if name in known:
            # A file from another version can hold a setting that this version has never heard of.
            ignored = name not in taken and value is True
            strange = bool(known[name]) and isinstance(value, str) and value not in known[name]
            if not (ignored or strange):
                continue
        elif name in FITTING or name not in taken or _is_default(value, taken[name].default):
            continue
        raise RecourseError(
            f"This {kind.__name__} has the setting {name}={value!r}, which cannot be read under scikit-learn "
            f"{installed('sklearn')} and may change what it predicts. Fit it again without that setting."
        )


def check_fields(library: str, stored: Iterable[str], known: str) -> None:
    if strange := sorted(set(stored) - set(known.split())):
        raise RecourseError(
            f"This {library} model stores {listing(strange)}, which cannot be read and may change what it "
            f"predicts. Fit it without the setting behind that, or under an older {library}."
        )


def check_xgboost(learner: Any, ensemble: Any) -> None:
    """XGBoost predicts from the fields of its JSON form, so a new setting that matters is a new field."""
    check = partial(check_fields, "XGBoost")
    check(learner, "attributes feature_names feature_types gradient_booster learner_model_param objective")
    check(learner["learner_model_param"], "base_score boost_from_average num_class num_feature num_target")
    check(learner["gradient_booster"], "name model gbtree weight_drop")
    check(ensemble, "cats gbtree_model_param iteration_indptr tree_info trees weight_drop")
    check(
        (field for tree in ensemble["trees"] for field in tree),
        "base_weights categories categories_nodes categories_segments categories_sizes default_left id "
        "left_children loss_changes parents right_children split_conditions split_indices split_type "
        "sum_hessian tree_param",
    )


def check_lightgbm(model: Any, header: Iterable[str], trees: Iterable[Iterable[str]]) -> None:
    """Likewise for LightGBM's text form. Its wrappers also hand their own settings to `predict`."""
    check = partial(check_fields, "LightGBM")
    check(
        filter(None, header),
        "tree version num_class num_tree_per_iteration label_index max_feature_idx objective average_output "
        "feature_names monotone_constraints feature_infos tree_sizes",
    )
    check(
        (field for tree in trees for field in tree if field and not field.isdigit()),
        "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
        "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count cat_boundaries "
        "cat_threshold is_linear shrinkage",
    )
    if str(getattr(model, "pred_early_stop", False)).lower() in ("true", "+"):
        raise RecourseError(
            "This LightGBM model has pred_early_stop, so it skips trees for some rows, which cannot be read. "
            "Call set_params(pred_early_stop=False)."
        )
