"""The reader for LightGBM. It reads the model's text format, which is flat and keeps every digit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mace_causal.predictors import chains, float32_signs
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, Mixture, unmixed
from mace_causal.predictors.float_search import before
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.raw_splits import Tree, check_trees, sum_of_trees
from mace_causal.predictors.readers.booster_common import (
    BareClassifier,
    BareRegressor,
    listed_codes,
    recode,
    unreadable,
)
from mace_causal.predictors.readers.lightgbm_categories import categorical_places, numbers_seen
from mace_causal.predictors.readers.settings import check_lightgbm
from mace_causal.predictors.scores import Response, Scores, classification, regression
from mace_causal.spec.errors import RecourseError, listing

_ZERO = float(np.float32(1e-35))
"""LightGBM takes anything this small for zero."""
_CLASSIFIERS = ("binary", "cross_entropy", "multiclass")
_IDENTITY = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LOG_LINK = ("poisson", "gamma", "tweedie")
_BY_CODES, _DEFAULT_LEFT = 1, 2
_NO_MISSING, _ZERO_MISSING = 0, 1
_SURVEYED_ROUNDS = 20


def _booster(model: Any) -> Any:
    return getattr(model, "booster_", model)


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _header(text: str) -> dict[str, str]:
    return _fields(text.partition("\n\n")[0])


def _parsed(text: str) -> tuple[dict[str, str], list[dict[str, str]]]:
    """The header's fields, and those of each tree."""
    head, *blocks = text.partition("\nend of trees")[0].split("\nTree=")
    return _header(head), [_fields(block) for block in blocks]


def inputs(model: Any) -> tuple[Sequence[str] | None, int]:
    names = _booster(model).feature_name()
    unnamed = names == [f"Column_{index}" for index in range(len(names))]
    return None if unnamed else names, len(names)


def adapt(booster: Any) -> Any:
    objective = _header(booster.model_to_string(num_iteration=1)).get("objective", "").partition(" ")[0]
    return (BareClassifier if objective in _CLASSIFIERS else BareRegressor)(booster, "predict")


def survey(model: Any, columns: Columns, usage: ColumnUsage) -> list[Column | Mixture] | None:
    """The columns with pandas categoricals as codes, or None if it is not clear which those are."""
    booster, recoded = _booster(model), list(columns)
    head, stored = _parsed(booster.model_to_string(num_iteration=_SURVEYED_ROUNDS))
    infos = head["feature_infos"].split()
    split, thresholds = (
        np.array(" ".join(tree.get(key, "") for tree in stored).split(), dtype=np.float64)
        for key in ("split_feature", "threshold")
    )
    for index, (column, info) in enumerate(zip(columns, infos, strict=True)):
        float32_signs.note_values(numbers_seen(info), column, usage)
        if info.startswith("["):  # A threshold is the float just above a midpoint.
            float32_signs.note_edges(before(np.unique(thresholds[split == index])), column, usage)
    lists = booster.pandas_categorical or []
    places = categorical_places(lists, infos, columns, usage) if lists else ()
    if places is None:
        return None
    for place, categories in zip(places, lists, strict=True):
        float32_signs.note_values(categories, columns[place], usage)
        recoded[place] = recode(columns[place], categories, usage, "LightGBM")
    return recoded


def _tree(stored: dict[str, str], output: int, width: int) -> Tree:
    """A split that takes zero for missing reads a second copy of its column, `width` places on."""

    def array(key: str, dtype: Any = np.int64) -> Any:
        return np.array(stored.get(key, "").split(), dtype=dtype)

    leaves, kind, threshold = array("leaf_value", float), array("decision_type"), array("threshold", float)
    by_codes, missing = (kind & _BY_CODES) > 0, (kind >> 2) & 3
    words, starts = array("cat_threshold", "<u4"), array("cat_boundaries")
    members = {}
    for node in np.flatnonzero(by_codes):
        index = int(threshold[node])
        bits = np.unpackbits(words[starts[index] : starts[index + 1]].view(np.uint8), bitorder="little")
        members[int(node)] = frozenset(np.flatnonzero(bits).tolist())
    missing_left = np.where(missing == _NO_MISSING, threshold >= 0, (kind & _DEFAULT_LEFT) > 0) & ~by_codes
    edge = np.where(threshold < 0, np.nextafter(-_ZERO, -np.inf), _ZERO)
    threshold = np.where(np.abs(threshold) <= _ZERO, edge, threshold)
    column = array("split_feature") + width * ((missing == _ZERO_MISSING) & ~by_codes)
    left, right = (np.where(c < 0, len(kind) + ~c, c) for c in (array("left_child"), array("right_child")))
    none = np.full(len(leaves), -1)
    return Tree(
        column=np.append(column, none),
        threshold=np.append(threshold, none),
        missing_left=np.append(missing_left, none > 0),
        left=np.append(left, none),
        right=np.append(right, none),
        values=np.append(np.zeros(len(kind)), leaves)[:, None],
        output=output,
        members=members,
    )


def _as_seen(trees: Sequence[Tree], columns: Columns) -> Columns:
    seen, width = [*columns, *columns], len(columns)
    for index, codes in enumerate(listed_codes(trees, width)):
        if codes:
            edges = before(np.array([code + step for code in codes for step in (0, 1)], dtype=np.float64))
            column = unmixed(columns[index], "A categorical feature").numeric().flatten(np.append(edges, -1))
            seen[index] = column.holding(np.trunc(column.levels))
    for index in np.unique(np.concatenate([tree.column[tree.column >= width] for tree in trees])):
        seen[index] = unmixed(seen[index], "zero_as_missing").overwrite(-_ZERO, _ZERO, np.nan)
    return seen


def read(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    booster = _booster(model)
    # Like predict, this stops at the best iteration.
    header, stored = _parsed(booster.model_to_string())
    objective, *options = header.get("objective", "custom").split()
    classifier = objective in _CLASSIFIERS if model is booster else hasattr(model, "predict_proba")
    if objective not in (_CLASSIFIERS if classifier else _IDENTITY + _LOG_LINK) or "sqrt" in options:
        what = " ".join([objective, *options])
        raise unreadable(model, f"the objective {what}", "binary, multiclass or regression")
    if any(tree.get("is_linear") == "1" for tree in stored):
        raise unreadable(model, "linear_tree", "constant leaves")
    check_lightgbm(model, header, stored)
    outputs = int(header["num_tree_per_iteration"])
    check_trees(len(stored), sum(2 * int(tree["num_leaves"]) - 1 for tree in stored), outputs)
    recoded = survey(model, columns, usage)
    if recoded is None:
        lists = "; ".join(f"[{listing(categories)}]" for categories in booster.pandas_categorical)
        raise RecourseError(
            f"It is not clear which columns LightGBM was given as pandas categoricals, with {lists}. "
            "Declare those categories for just those features, or pass data in which just those columns "
            "have the category type that they had in training."
        )
    trees = [_tree(tree, index % outputs, len(columns)) for index, tree in enumerate(stored)]
    form = sum_of_trees(trees, _as_seen(trees, recoded), np.zeros(outputs))

    rounds = len(trees) // outputs if "average_output" in header else 1
    if not classifier:
        if rounds == 1:
            return regression(form, log_link=objective in _LOG_LINK)
        mean = Response().then(chains.over(rounds))
        if objective in _LOG_LINK:
            return Scores(form, responses={"predict": (mean.then(np.exp, 4 * ROUNDING),)}, divisor=None)
        return Scores(form, responses={"predict": (mean,)}, divisor=rounds)
    sigmoid = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    # The text rounds this one number to six digits.
    exact = float(booster.params.get("sigmoid", sigmoid)) if objective == "binary" else sigmoid
    classes = getattr(model, "classes_", range(max(2, outputs)))
    scores = classification(form, classes, scale=exact / rounds, rounding=2 * ROUNDING, by_score=False)
    if outputs > 1:
        return scores
    raw = Response().then(np.negative), Response()
    return replace(scores, responses={**scores.responses, "decision_function": raw})


def spelling(name: str) -> str:
    return name.replace(" ", "_")


def load(path: Path) -> Any:
    import lightgbm

    text = path.read_text(encoding="utf-8")
    if "\nend of trees" not in text or ("\nparameters:" in text and "\nend of parameters" not in text):
        raise ValueError("it is cut short")
    # With the sizes, LightGBM parses trees in threads, where a damaged one ends the whole process.
    return lightgbm.Booster(model_str=re.sub(r"^tree_sizes=.*\n", "", text, count=1, flags=re.M))
