"""The reader for interpret's Explainable Boosting Machines, which add up one lookup table for each term."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage, plain
from mace_causal.predictors.columns import Column, Columns, Mixture, is_gap, unmixed
from mace_causal.predictors.float_search import before
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.lookup_tables import Bins, Codes, as_tree
from mace_causal.predictors.mixed_axes import is_plain
from mace_causal.predictors.raw_splits import Tree, sum_of_trees
from mace_causal.predictors.readers.kinds import Family, Inputs, Library, named
from mace_causal.predictors.readers.settings import check_fields
from mace_causal.predictors.scores import Scores, classification, regression
from mace_causal.predictors.size_limits import check_size
from mace_causal.spec.errors import RecourseError

_MISSING_BIN, _UNSEEN_BIN = 0, -1
_NOISE = 4 * ROUNDING
"""interpret has an exponential of its own."""
_FITTED = (
    "bag_weights_ bagged_intercept_ bagged_scores_ best_iteration_ bin_weights_ bins_ classes_ "
    "feature_bounds_ feature_names_in_ feature_types_in_ has_fitted_ histogram_edges_ histogram_weights_ "
    "intercept_ link_ link_param_ max_target_ min_target_ n_features_in_ n_samples_ noise_scale_binning_ "
    "noise_scale_boosting_ standard_deviations_ term_features_ term_names_ term_scores_ unique_val_counts_"
)


def inputs(model: Any) -> Inputs:
    names = model.feature_names_in_
    unnamed = names == [f"feature_{index:04}" for index in range(len(names))]
    return None if unnamed else names, len(names)


def _text(label: Any) -> str:
    """interpret knows a category by its text, which is the same for 1, 1.0 and True."""
    label = plain(label)
    if isinstance(label, float):
        return repr(label + 0.0).removesuffix(".0")
    return str(int(label) if isinstance(label, bool) else label)


def _numbers(texts: Sequence[str]) -> dict[str, float]:
    """For each text that a number is taken for, that number."""
    numbers = {}
    for text in texts:
        with suppress(ValueError):
            if np.isfinite(number := float(text)) and _text(number) == text:
                numbers[text] = int(number) if number.is_integer() else number
    return numbers


def _labels(texts: Sequence[str], held: Sequence[Any]) -> list[Any]:
    """The model's categories in the type of the values that the user's column holds."""
    numbers, own = _numbers(texts), {_text(value): value for value in held}
    if len(numbers) < len(texts) or any(isinstance(value, str) for value in held):
        return [own.get(text, text) for text in texts]
    if set(texts) <= {"0", "1"} and any(isinstance(value, bool) for value in held):
        return [text == "1" for text in texts]
    return [own.get(text, numbers[text]) for text in texts]


def survey(model: Any, columns: Columns, usage: ColumnUsage) -> list[Column | Mixture]:
    """The columns, with those of categories in flat pieces."""
    flat = list(columns)
    for index, (kind, levels) in enumerate(zip(model.feature_types_in_, model.bins_, strict=True)):
        if kind == "continuous" or not levels:
            continue
        texts = list(dict.fromkeys(str(text) for bins in levels for text in bins))
        column = unmixed(columns[index], "A nominal or ordinal feature")
        flat[index] = column = column.single_out(list(_numbers(texts).values()))
        labels = _labels(texts, usage.values(column.source))
        usage.learn(column, labels)
        usage.check_spelling(column, labels, "EBM")
        if column.raw and not all(isinstance(plain(x), str | int | float) for x in column.levels[:-1]):
            # It takes other objects, such as intervals, only in a pandas categorical.
            usage.native[column.source] = tuple(column.levels[:-1])
    return flat


def _bin_of(label: Any, bins: Mapping[str, int]) -> int:
    return _MISSING_BIN if is_gap(label) else bins.get(_text(label), _UNSEEN_BIN)


def _axis(index: int, column: Column | Mixture, bins: Any) -> tuple[Bins | Codes, list[int]]:
    """An axis of a term's table, and the library's bin at each of its places."""
    if isinstance(bins, Mapping):
        assert isinstance(column, Column)
        pieces: dict[int, list[int]] = {}
        for piece, label in enumerate(column.levels):
            pieces.setdefault(_bin_of(label, bins), []).append(piece)
        return Codes(index, list(pieces.values())), list(pieces)
    # A value on a cut belongs to the bin above it.
    cuts, present = before(bins).tolist(), list(range(1, len(bins) + 2))
    if isinstance(column, Mixture) and is_plain(column):
        return Bins(index, cuts, 0), present
    return Bins(index, cuts, len(present)), [*present, _MISSING_BIN]


def _tree(model: Any, features: Sequence[int], scores: Any, columns: Columns) -> Tree:
    """Pairs have coarser bins than single features, and higher orders take the last bins that there are."""
    axes, places = zip(
        *(_axis(at, columns[at], model.bins_[at][: len(features)][-1]) for at in features), strict=True
    )
    values = scores[np.ix_(*places)]
    shape = values.shape[: len(features)]
    table = np.arange(np.prod(shape)).reshape(shape)
    return as_tree(axes, table, values.reshape(table.size, -1))


def _check(model: Any) -> None:
    check_fields("interpret", (name for name in vars(model) if name.endswith("_")), _FITTED)
    if model.link_ == "monoclassification":
        raise RecourseError("The model knows only one class. Fit it on two or more.")
    if model.link_ not in (("logit", "mlogit") if hasattr(model, "classes_") else ("identity", "log")):
        raise RecourseError(
            f"This EBM has the link {model.link_!r}, which cannot be read. Fit it with the default objective."
        )
    if not all(np.isfinite(scores).all() for scores in (model.intercept_, *model.term_scores_)):
        raise RecourseError("This EBM has a score that is infinite or NaN. Set it to a finite number.")
    check_size("tree nodes times classes", sum(scores.size for scores in model.term_scores_))


def read(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    _check(model)
    flat = survey(model, columns, usage)
    terms = zip(model.term_features_, model.term_scores_, strict=True)
    trees = [_tree(model, features, scores, flat) for features, scores in terms]
    seen = [
        column.holding(np.arange(len(column.levels), dtype=np.float64))
        if kind != "continuous" and levels and isinstance(column, Column)
        else column
        for column, kind, levels in zip(flat, model.feature_types_in_, model.bins_, strict=True)
    ]
    form = sum_of_trees(trees, seen, np.array(model.intercept_, dtype=np.float64, ndmin=1))
    if hasattr(model, "classes_"):
        return classification(form, model.classes_, rounding=_NOISE)
    return regression(form, log_link=model.link_ == "log", rounding=_NOISE)


_PLAIN = "ExplainableBoostingClassifier ExplainableBoostingRegressor"
_PRIVATE = "DPExplainableBoostingClassifier DPExplainableBoostingRegressor"
_EBM = Family(
    named("interpret.glassbox", _PLAIN) + named("interpret.privacy", _PRIVATE),
    read,
    survey,
    inputs,
    trusted_types=named("interpret.glassbox._ebm._ebm", f"{_PLAIN} {_PRIVATE}"),
    is_fitted=lambda model: hasattr(model, "has_fitted_"),
)
LIBRARY = Library("interpret", ("interpret",), (_EBM,))
