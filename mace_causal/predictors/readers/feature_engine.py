"""Readers for feature-engine. Each step changes the columns that it names, and hands the others on."""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from mace_causal.predictors import float_widths, mixtures
from mace_causal.predictors.column_usage import ColumnUsage, plain
from mace_causal.predictors.columns import WIDE, Column, Columns, Mixture, cells, is_gap, is_narrow, unmixed
from mace_causal.predictors.float_search import before, float32_cut
from mace_causal.predictors.readers import lookups, sklearn_curves
from mace_causal.predictors.readers.kinds import Library, NamedStep
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats

Named: TypeAlias = dict[Hashable, Column | Mixture]


def _named(step: Any, columns: Columns, changed: Iterable[Hashable], usage: ColumnUsage) -> Named:
    given = dict(zip(step.feature_names_in_, columns, strict=True))
    usage.use([given[name] for name in changed])
    return given


def _looked_up(step: Any, given: Named, pieces: Mapping[Hashable, Column], usage: ColumnUsage) -> Columns:
    """For a step that puts one column in the place of each."""
    answers = lookups.ask(step, step.transform, list(given), pieces, len(given))
    return [
        lookups.answered(pieces[name], answer, usage) if name in pieces else column
        for (name, column), answer in zip(given.items(), answers.T, strict=True)
    ]


def _edges(binner: Any) -> Floats:
    """Where the discretiser's answer can change. A value on an edge goes with those below it."""
    if hasattr(binner, "best_estimator_"):
        tree = binner.best_estimator_.tree_
        return float32_cut(tree.threshold[tree.feature >= 0])
    edges = np.array(binner, dtype=np.float64)
    edges[0] = before(edges[0])  # The lowest bin holds both its edges.
    return edges[np.isfinite(edges)]


def read_discretiser(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given, pieces = _named(step, columns, step.variables_, usage), {}
    for name in step.variables_:
        column = unmixed(given[name], type(step).__name__).numeric().flatten(_edges(step.binner_dict_[name]))
        pieces[name] = lookups.only_taken(column, math.isfinite, 0.0, step, usage)
    if hasattr(step, "errors"):  # Where it would raise, outside its bins, this copy leaves gaps to show it.
        step = copy.copy(step)
        step.errors = "ignore"
    return _looked_up(step, given, pieces, usage)


def _encoder_pieces(
    step: Any, given: Named, usage: ColumnUsage, *, knows_all: bool
) -> dict[Hashable, Column]:
    """Unless it `knows_all`, the step has kept only some of the labels that it was fitted on."""
    rejects_unknown = getattr(step, "unseen", None) == "raise"
    rejects_gaps = getattr(step, "missing_values", "raise") == "raise" or type(step).__name__ == "WoEEncoder"
    pieces = {}
    for name, table in step.encoder_dict_.items():
        labels = lookups.labels_among(table)
        column = lookups.by_label(given[name], labels, step, usage)
        if not knows_all:
            usage.learn(column, usage.values(column.source))
        takes_gaps = not rejects_gaps and (not rejects_unknown or len(labels) < len(table))
        takes = _taking(set(labels) if rejects_unknown else None, takes_gaps)
        pieces[name] = lookups.only_taken(column, takes, labels[0] if labels else 0.0, step, usage)
    return pieces


def _taking(labels: set[Any] | None, gaps: bool) -> Callable[[Any], bool]:
    return lambda level: gaps if is_gap(level) else labels is None or level in labels


def read_encoder(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, step.variables_, usage)
    return _looked_up(step, given, _encoder_pieces(step, given, usage, knows_all=True), usage)


def read_rare_labels(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, step.variables_, usage)
    pieces = _encoder_pieces(step, given, usage, knows_all=False)
    # pandas will not write its label for the rare ones into a column of numbers.
    usage.objects.update(column.source for column in pieces.values() if column.raw)
    pieces = {name: replace(column, levels=column.levels.astype(object)) for name, column in pieces.items()}
    return _looked_up(step, given, pieces, usage)


def read_one_hot_encoder(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    """Its dummies come last, after all the columns that it leaves alone."""
    given = _named(step, columns, step.variables_, usage)
    pieces = _encoder_pieces(step, given, usage, knows_all=False)
    kept = [column for name, column in given.items() if name not in pieces]
    owners = [pieces[name] for name in step.variables_ for _ in step.encoder_dict_[name]]
    answers = lookups.ask(step, step.transform, list(given), pieces, len(kept) + len(owners))
    dummies = zip(owners, answers.T[len(kept) :], strict=True)
    return [*kept, *(lookups.answered(*pair, usage) for pair in dummies)]


def _require_exact(number: float, column: Column | Mixture, name: Hashable, step: Any) -> None:
    if is_narrow(column.dtype) and float(column.dtype.type(number)) != number:
        raise RecourseError(
            f"The {type(step).__name__} writes {number!r} into {name!r}, whose type {column.dtype} cannot "
            "hold it. pandas then widens the column or not, depending on the other rows in the same call. "
            "Cast the column to float64, and fit the model again."
        )


def _capped(step: Any, name: Hashable, column: Column | Mixture) -> Column | Mixture:
    if name in step.right_tail_caps_:
        _require_exact(cap := float(step.right_tail_caps_[name]), column, name, step)
        column = column.then(("at most", cap))
    if name in step.left_tail_caps_:
        _require_exact(cap := float(step.left_tail_caps_[name]), column, name, step)
        column = column.then(("at least", cap))
    return column


def _capping_flags(step: Any, name: Hashable, given: Column | Mixture) -> list[Column]:
    """Whether a value was raised to the left cap, and whether it was lowered to the right one."""
    column, flags = unmixed(given, type(step).__name__).numeric(), []
    if name in step.left_tail_caps_:
        cap = float(step.left_tail_caps_[name])
        flat = column.flatten(before(np.array([cap])))
        flags.append(flat.holding((flat.levels < cap).astype(np.float64)))
    if name in step.right_tail_caps_:
        cap = float(step.right_tail_caps_[name])
        flat = column.flatten(np.array([cap]))
        flags.append(flat.holding((flat.levels > cap).astype(np.float64)))
    return [replace(flag, dtype=np.dtype(np.float64)) for flag in flags]


def read_capper(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, step.variables_, usage)
    flagged = step.variables_ if getattr(step, "add_indicators", False) else ()
    flags = [flag for name in flagged for flag in _capping_flags(step, name, given[name])]
    return [*(_capped(step, name, column) for name, column in given.items()), *flags]


def _filled(step: Any, name: Hashable, given: Column | Mixture, usage: ColumnUsage) -> Column | Mixture:
    fill = plain(step.imputer_dict_[name])
    if isinstance(given, Mixture) and isinstance(fill, int | float):
        if is_gap(fill):
            return given
        _require_exact(fill, given, name, step)
        return given.filled(float(fill))
    column = unmixed(given, type(step).__name__)
    if isinstance(fill, str):
        if column.raw:
            usage.objects.add(column.source)
        if step.imputation_method == "missing":
            column = replace(column, filler=fill)
    elif isinstance(fill, int | float) and not is_gap(fill):
        _require_exact(fill, column, name, step)
    return replace(column, levels=np.where(column.where(is_gap), cells([fill]), column.levels))


def read_imputer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, step.imputer_dict_, usage)
    return [
        _filled(step, name, column, usage) if name in step.imputer_dict_ else column
        for name, column in given.items()
    ]


def _gap_flag(column: Column | Mixture) -> Column | Mixture:
    if isinstance(column, Mixture):
        return mixtures.gap_flag(column)
    flat = column.single_out([])
    return flat.holding(flat.where(is_gap).astype(np.float64))


def read_missing_indicator(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, step.variables_, usage)
    flags = [_gap_flag(given[name]) for name in step.variables_]
    return [*columns, *(replace(flag, dtype=np.dtype(np.int8)) for flag in flags)]


def read_logarithm(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, step.variables_, usage)
    for name in step.variables_:
        (wide,) = float_widths.converted([given[name]], WIDE, usage)
        given[name] = sklearn_curves.applied(np.log if step.base == "e" else np.log10, wide, usage)
    return list(given.values())


def read_selector(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    given = _named(step, columns, (), usage)
    return [column for name, column in given.items() if name not in step.features_to_drop_]


_READERS = {
    "discretisation.arbitrary.ArbitraryDiscretiser": read_discretiser,
    "discretisation.decision_tree.DecisionTreeDiscretiser": read_discretiser,
    "discretisation.equal_frequency.EqualFrequencyDiscretiser": read_discretiser,
    "discretisation.equal_width.EqualWidthDiscretiser": read_discretiser,
    "discretisation.geometric_width.GeometricWidthDiscretiser": read_discretiser,
    "encoding.count_frequency.CountFrequencyEncoder": read_encoder,
    "encoding.mean_encoding.MeanEncoder": read_encoder,
    "encoding.one_hot.OneHotEncoder": read_one_hot_encoder,
    "encoding.ordinal.OrdinalEncoder": read_encoder,
    "encoding.rare_label.RareLabelEncoder": read_rare_labels,
    "encoding.woe.WoEEncoder": read_encoder,
    "imputation.arbitrary_number.ArbitraryNumberImputer": read_imputer,
    "imputation.categorical.CategoricalImputer": read_imputer,
    "imputation.end_tail.EndTailImputer": read_imputer,
    "imputation.mean_median.MeanMedianImputer": read_imputer,
    "imputation.missing_indicator.AddMissingIndicator": read_missing_indicator,
    "outliers.artbitrary.ArbitraryOutlierCapper": read_capper,  # The library spells its module so.
    "outliers.winsorizer.Winsorizer": read_capper,
    "selection.drop_constant_features.DropConstantFeatures": read_selector,
    "selection.drop_correlated_features.DropCorrelatedFeatures": read_selector,
    "selection.drop_duplicate_features.DropDuplicateFeatures": read_selector,
    "selection.drop_features.DropFeatures": read_selector,
    "selection.information_value.SelectByInformationValue": read_selector,
    "selection.smart_correlation_selection.SmartCorrelatedSelection": read_selector,
    "transformation.log.LogTransformer": read_logarithm,
}
"""By the modules that define them, which is how a skops file names them."""


def _public(path: str) -> str:
    package, _, name = path.split(".")
    return f"feature_engine.{package}.{name}"


LIBRARY = Library(
    "feature-engine",
    ("feature_engine",),
    transformers={_public(path): NamedStep(read) for path, read in _READERS.items()},
    trusted_types=tuple(f"feature_engine.{path}" for path in _READERS),
    refused={
        "RandomSampleImputer": "It fills each gap at random, so one person has no one prediction. Fit the "
        "model with a MeanMedianImputer or a CategoricalImputer.",
        "DropMissingData": "It drops rows, which then have no prediction. Apply it to the data beforehand.",
        "OutlierTrimmer": "It drops rows, which then have no prediction. Apply it to the data beforehand.",
    },
)
