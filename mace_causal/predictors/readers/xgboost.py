"""The reader for XGBoost, which compares and adds up in float32."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, Mixture, unmixed
from mace_causal.predictors.float_search import ROUNDING32, float32_cut
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.raw_splits import Tree, check_trees, sum_of_trees
from mace_causal.predictors.readers.booster_common import (
    BareClassifier,
    BareRegressor,
    listed_codes,
    recode,
    unreadable,
)
from mace_causal.predictors.readers.settings import check_xgboost
from mace_causal.predictors.readers.sklearn_linear import several_outputs
from mace_causal.predictors.scores import (
    Response,
    Scores,
    above,
    both_classes,
    classification,
    either,
    expit,
    regression,
)
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats

_LOGISTIC = ("binary:logistic", "reg:logistic")
_SOFTMAX = ("multi:softprob", "multi:softmax")
_LOG_LINK = ("count:poisson", "reg:gamma", "reg:tweedie")
_IDENTITY = (
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:quantileerror",
)
_BARE_CLASSIFIERS = ("binary:logistic", "multi:softprob")


def _booster(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def _learner(booster: Any) -> Any:
    return json.loads(booster.save_raw("json"))["learner"]


def _ensemble(model: Any, learner: Any) -> Any:
    trees = learner["gradient_booster"]
    if trees["name"] == "gblinear":
        raise unreadable(model, "booster='gblinear'", "trees, or use a scikit-learn linear model")
    return trees.get("gbtree", trees)["model"]


def inputs(model: Any) -> tuple[Sequence[str] | None, int]:
    booster = _booster(model)
    try:
        return booster.feature_names, booster.num_features()
    except ValueError:
        raise RecourseError("The XGBoost Booster is not fitted. Train it, or load a model.") from None


def adapt(booster: Any) -> Any:
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    return (BareClassifier if objective in _BARE_CLASSIFIERS else BareRegressor)(booster, "inplace_predict")


def _categories(stored: Any, column: Column, usage: ColumnUsage) -> Sequence[Any] | None:
    if "offsets" not in stored:
        return list(stored["values"])
    text, offsets = bytes(byte % 256 for byte in stored["values"]), stored["offsets"]
    # Before 3.4, XGBoost counts characters but stores bytes, so names outside ASCII come back cut short.
    own = column.variable.categories
    for guess in (usage.declared.get(column.source, ()), sorted(own, key=str), own):
        names = [str(label) for label in guess]
        counted = [[0, *accumulate(map(len, each))] for each in (names, map(str.encode, names))]
        if offsets in counted and "".join(names).encode().startswith(text):
            return guess
    try:
        return [text[start:end].decode("ascii") for start, end in pairwise(offsets)]
    except UnicodeDecodeError:
        if not own:
            return None
        raise RecourseError(
            f"XGBoost did not store the categories of {column.source!r} in full, as they are not ASCII. "
            "Pass data in which that column has the category type that it had in training."
        ) from None


def _unrecorded(column: Column, usage: ColumnUsage) -> Sequence[Any] | None:
    """The categories of a column for which the model holds only codes. None if the column holds those.

    Before 3.1, XGBoost takes the codes from whatever frame it is given, so only the user's own can tell.
    """
    if column.source in usage.declared:
        return usage.declared[column.source]
    values = usage.values(column.source)
    is_survey = column.variable.has_categories and not column.variable.categories
    starts_at_0 = column.variable.bounds is not None and column.variable.bounds[0] == 0
    if is_survey or (set(values) == set(range(len(values))) if values else starts_at_0):
        return None
    raise RecourseError(
        f"This XGBoost model holds codes for {column.source!r} and not its categories, as models from before "
        "XGBoost 3.1 do. Pass data in which that column has the category type that it had in training, "
        "or give the column as its codes, from 0 up, or fit the model again with a newer XGBoost."
    )


def _recoded(booster: Any, ensemble: Any, columns: Columns, usage: ColumnUsage) -> list[Column | Mixture]:
    recoded, recorded = list(columns), ensemble.get("cats", {}).get("enc", ())
    for index, kind in enumerate(booster.feature_types or ()):
        given, categories = columns[index], None
        if recorded and recorded[index]["values"]:
            categories = _categories(recorded[index], unmixed(given, "A categorical feature"), usage)
        elif kind == "c" and booster.feature_names and isinstance(given, Column) and given.raw:
            categories = _unrecorded(given, usage)
        if categories is not None:
            recoded[index] = column = recode(given, categories, usage, "XGBoost")
            usage.require(column, ~np.isnan(column.levels), "XGBoost booster")
    return recoded


def survey(model: Any, columns: Columns, usage: ColumnUsage) -> None:
    booster = _booster(model)
    if "c" in (booster.feature_types or ()):
        _recoded(booster, _ensemble(model, _learner(booster)), columns, usage)


def _below(thresholds: Any) -> Floats:
    """The cuts for which `x <= cut` exactly when `float32(x) < threshold`."""
    previous = np.nextafter(np.asarray(thresholds, dtype=np.float32), np.float32(-np.inf))
    return float32_cut(previous.astype(np.float64))


def _as_seen(column: Column | Mixture, missing: float, codes: set[int]) -> Column | Mixture:
    """With NaN for what XGBoost takes as missing, and whole codes where it splits on them."""
    if column.sparse:
        column = unmixed(column, "Sparse input to XGBoost").overwrite(0.0, 0.0, np.nan)
    if missing == missing:
        low, high = (
            np.nextafter(_below([missing]), np.inf),
            float32_cut(np.full(1, np.float32(missing), float)),
        )
        column = unmixed(column, "XGBoost's missing value").overwrite(low[0], high[0], np.nan)
    if codes:
        edges = _below([code + step for code in codes for step in (0, 1)])
        column = unmixed(column, "A categorical feature").numeric().flatten(edges)
        column = column.holding(np.floor(column.levels.astype(np.float32)).astype(np.float64))
    return column


def _tree(stored: Any, output: int, weight: float) -> Tree:
    left, right = np.array(stored["left_children"]), np.array(stored["right_children"])
    numbers = np.array(stored["split_conditions"], dtype=np.float32)
    missing_left, leaf = np.array(stored["default_left"], dtype=bool), left < 0
    members = {
        node: frozenset(stored["categories"][start : start + size])
        for node, start, size in zip(
            stored["categories_nodes"], stored["categories_segments"], stored["categories_sizes"], strict=True
        )
    }
    # XGBoost sends the listed categories right.
    listed = list(members)
    left[listed], right[listed], missing_left[listed] = right[listed], left[listed], ~missing_left[listed]
    values = np.where(leaf, numbers.astype(np.float64) * weight, 0.0)[:, None]
    column = np.where(leaf, -1, stored["split_indices"])
    return Tree(column, _below(numbers), missing_left, left, right, values, output, members=members)


def _bound_errors(trees: Sequence[Tree], base: Floats, base_error: Floats, dart: bool) -> None:
    """Each addition is off by at most half a float32 step at the largest partial sum that it can give."""
    low, high = base - base_error, base + base_error
    for tree in trees:
        k, sizes = tree.output, np.abs(tree.values)
        partial = np.maximum(np.abs(low[k] + tree.values), np.abs(high[k] + tree.values))
        errors = np.minimum(np.spacing(partial.astype(np.float32)).astype(np.float64) / 2, sizes)
        if dart:
            # Each tree is added to the base, taken off it again, and weighted.
            errors = errors + 2 * ROUNDING32 * (sizes + abs(base[k]) + 1)
        tree.errors = errors + (len(trees) + 4) * ROUNDING * sizes
        leaves, worst = tree.values[tree.column < 0], tree.errors.max()
        low[k], high[k] = low[k] + leaves.min() - worst, high[k] + leaves.max() + worst


def _base(learner: Any, objective: str, outputs: int) -> tuple[Floats, Floats]:
    text = learner["learner_model_param"]["base_score"].strip("[]")
    score = np.resize(np.array(text.split(","), dtype=np.float32).astype(np.float64), outputs)
    if objective in _LOGISTIC:
        base = np.log(score / (1 - score))
        return base, ROUNDING32 * (1 / (1 - score) + 2 * np.abs(base))
    if objective in _LOG_LINK:
        return np.log(score), 2 * ROUNDING32 * np.abs(np.log(score))
    return score, np.zeros(outputs)


def read(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    bare = model is _booster(model)
    learner = _learner(_booster(model))
    ensemble, objective = _ensemble(model, learner), learner["objective"]["name"]
    outputs = max(1, int(learner["learner_model_param"]["num_class"]))
    classifier = objective in _BARE_CLASSIFIERS if bare else hasattr(model, "predict_proba")
    readable: tuple[str, ...] = (*_LOGISTIC, *_IDENTITY, *_LOG_LINK)
    if classifier:
        readable = (*_LOGISTIC, "binary:logitraw", *(_SOFTMAX if bare or outputs > 2 else ()))
    if callable(getattr(model, "objective", None)):
        raise unreadable(model, "a custom objective", "a built-in one")
    if objective not in readable:
        raise unreadable(model, f"the objective {objective}", "binary:logistic, multi:softprob or a reg: one")
    if int(learner["learner_model_param"].get("num_target", 1)) > 1:
        raise several_outputs(model)
    stored = ensemble["trees"]
    if not bare and "best_iteration" in learner["attributes"]:
        stored = stored[: ensemble["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in stored):
        raise unreadable(model, "multi_strategy='multi_output_tree'", "one output per tree")
    check_trees(len(stored), sum(len(tree["left_children"]) for tree in stored), outputs)
    check_xgboost(learner, ensemble)

    drops = ensemble.get("weight_drop") or learner["gradient_booster"].get("weight_drop")
    weights = np.array(drops or [1] * len(stored), dtype=np.float32).tolist()
    trees = [_tree(*parts) for parts in zip(stored, ensemble["tree_info"], weights, strict=False)]
    base, base_error = _base(learner, objective, outputs)
    _bound_errors(trees, base, base_error, dart=bool(drops))
    missing = np.nan if getattr(model, "missing", None) is None else float(model.missing)
    recoded = _recoded(_booster(model), ensemble, columns, usage)
    codes = listed_codes(trees, len(columns))
    seen = [_as_seen(column, missing, listed) for column, listed in zip(recoded, codes, strict=True)]
    form = sum_of_trees(trees, seen, base, base_error + (len(trees) + 4) * ROUNDING * np.abs(base))

    if objective == "binary:logitraw":
        margin = {"predict_proba": both_classes(Response(), ROUNDING32)}
        return Scores(form, (0, 1), either(above(0.5)), margin, rounding=ROUNDING32)
    if classifier:
        return classification(form, range(max(2, outputs)), rounding=ROUNDING32, by_score=False)
    scores = regression(form, log_link=objective in _LOG_LINK, rounding=ROUNDING32)
    if objective in _LOGISTIC:
        return replace(scores, responses={"predict": (Response().then(expit, 2 * ROUNDING32),)}, divisor=None)
    return scores


def load(path: Path) -> Any:
    import xgboost

    # From bytes, XGBoost tells JSON from UBJSON by content and not by suffix.
    content = bytearray(path.read_bytes())
    if content[1:2] not in b"L$#iUIl" and "learner" not in json.loads(content):
        raise ValueError("it is JSON, but not from save_model")
    booster = xgboost.Booster(model_file=content)
    saved_by = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if saved_by not in ("classifier", "regressor"):
        return booster
    # Unlike a Booster, the wrapper that saved the file stops at the best iteration.
    wrapper = xgboost.XGBClassifier if saved_by == "classifier" else xgboost.XGBRegressor
    model = wrapper(enable_categorical="c" in (booster.feature_types or ()))
    model.load_model(content)
    return model
