"""Readers for optbinning: a `BinningProcess` as a step, and a `Scorecard` by its classes or its points."""

import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mace_causal.predictors import mixtures
from mace_causal.predictors.affine import compose, dense_layer
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Cells, Column, Columns, Mixture, unmixed
from mace_causal.predictors.float_search import before
from mace_causal.predictors.forms import ROUNDING, Network
from mace_causal.predictors.readers import lookups
from mace_causal.predictors.readers.kinds import Family, Inputs, Library, NamedStep, Wrapper, named
from mace_causal.predictors.scores import Response, Scores, regression
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.feature import is_number

_BINNINGS = ("OptimalBinning", "ContinuousOptimalBinning", "MulticlassOptimalBinning")
_METHODS = ("predict", "predict_proba", "decision_function")
_LARGEST_WHOLE_SUM = 2.0**36
"""Below this, whole points add up exactly in the library, and to well within a half here."""


def _process_inputs(process: Any) -> Inputs:
    if not process._is_fitted:
        return None, None
    return list(process.variable_names), len(process.variable_names)


def _selected(process: Any, columns: Columns) -> dict[str, Column | Mixture]:
    """The columns that passed its selection. It finds them by name, in whatever order they come."""
    names = [str(name) for name in process.variable_names]
    by_name: dict[str, Column | Mixture] = {c.source: c for c in reversed(columns) if isinstance(c, Column)}
    made, mixed = (
        [name for name in names if name not in by_name],
        [c for c in columns if isinstance(c, Mixture)],
    )
    if len(made) == len(mixed):
        by_name.update(zip(made, mixed, strict=True))
    elif made:
        if len(names) != len(columns):
            raise RecourseError(
                f"The BinningProcess takes {listing(names)}, but the steps before it give {len(columns)} "
                "columns under other names. Drop the others in a step before it."
            )
        by_name = dict(zip(names, columns, strict=True))
    if not process.get_support().any():
        raise RecourseError("The BinningProcess selected no variable. Loosen its selection_criteria.")
    return {name: by_name[name] for name, kept in zip(names, process.get_support(), strict=True) if kept}


def _special_codes(binning: Any) -> list[Any]:
    """They come as a list, or as a dict of named groups."""
    given = binning.special_codes
    groups = given.values() if isinstance(given, dict) else [] if given is None else [list(given)]
    listed = (group if isinstance(group, list | np.ndarray) else [group] for group in groups)
    return lookups.labels_among(code for group in listed for code in group)


def _numeric_pieces(column: Column, binning: Any, codes: list[Any]) -> Column:
    """A bin holds its lower edge, and each special code is a piece of its own."""
    numbers = np.array(list(filter(is_number, codes)), dtype=np.float64)
    edges = before(np.asarray(binning.splits, dtype=np.float64))
    return column.numeric().flatten(np.concatenate([edges, before(numbers), numbers]))


def _category_pieces(
    column: Column, process: Any, binning: Any, codes: list[Any], usage: ColumnUsage
) -> Column:
    labels = lookups.labels_among(label for group in binning.splits for label in group)
    # One list of codes often serves every column, so a code is a category only where the column holds it.
    # With no values to go by, text is kept, or a code such as "N/A" in a file would be taken for a gap.
    held = usage.values(column.source)
    is_text = any(isinstance(label, str) for label in labels)
    own = [code for code in codes if (code in held if held else is_text and isinstance(code, str))]
    usage.learn(column, [*labels, *own])
    return lookups.by_label(column.single_out([*labels, *codes]), labels, process, usage)


def _pieces(process: Any, name: str, given: Column | Mixture, usage: ColumnUsage) -> Column:
    binning = process.get_binned_variable(name)
    if isinstance(given, Mixture) and binning.dtype == "numerical" and not given.outer:
        given = replace(given.as_column(), dtype=WIDE)  # The library widens a float32 to compare it.
    column = unmixed(given, "A BinningProcess")
    if not any(type(binning) is getattr(sys.modules["optbinning"], kind) for kind in _BINNINGS):
        raise RecourseError(
            f"The BinningProcess bins {name!r} with a {type(binning).__name__}, which cannot be read. Give "
            f"update_binned_variable one of {', '.join(_BINNINGS)}."
        )
    codes = _special_codes(binning)
    if column.raw and (numbers := list(filter(is_number, codes))):
        usage.codes[column.source] = tuple(sorted({*usage.codes.get(column.source, ()), *numbers}))
    if binning.dtype == "numerical":
        return _numeric_pieces(column, binning, codes)
    return _category_pieces(column, process, binning, codes, usage)


def _answered(
    given: Column | Mixture, pieces: Column, answers: Cells, usage: ColumnUsage
) -> Column | Mixture:
    if isinstance(given, Column):
        return lookups.answered(pieces, answers, usage)
    levels = answers[: len(pieces.levels)]
    if not all(is_number(level) and np.isfinite(level) for level in levels):
        raise RecourseError(
            "After a step that mixes columns, such as PCA or a ratio, a BinningProcess must give each bin a "
            "finite number. Use its default metric."
        )
    return mixtures.in_bins(given, pieces.holding(levels.astype(np.float64)))


def _binned(process: Any, transform: Callable[[Any], Any], columns: Columns, usage: ColumnUsage) -> Columns:
    """One column for each selected variable, holding what `transform` gives its bins."""
    return _binned_with_table(process, transform, columns, usage)[0]


def _binned_with_table(
    process: Any, transform: Callable[[Any], Any], columns: Columns, usage: ColumnUsage
) -> tuple[Columns, list[Cells]]:
    selected = _selected(process, columns)
    usage.use(list(selected.values()))
    pieces: dict[Hashable, Column] = {
        name: _pieces(process, name, column, usage) for name, column in selected.items()
    }
    table = lookups.ask(process, transform, process.variable_names, pieces, len(pieces))
    parts = list(zip(selected.values(), pieces.values(), table.T, strict=True))
    return [_answered(*part, usage) for part in parts], [
        answers[: len(own.levels)] for _, own, answers in parts
    ]


def read_process(process: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    return _binned(process, process.transform, columns, usage)


def _estimator_columns(card: Any, member: int, columns: Columns, usage: ColumnUsage) -> Columns:
    """A scorecard values special codes and gaps as it was told to when it was fitted."""
    process = card.binning_process_
    transform = partial(
        process.transform, metric_special=card._metric_special, metric_missing=card._metric_missing
    )
    return _binned(process, transform, columns, usage)


@dataclass(frozen=True)
class _Adapter:
    """What scikit-learn asks of the last step of a pipeline."""

    card: Any

    def fit(self, *data: Any) -> None:
        raise NotImplementedError("scikit-learn only asks whether there is such a method.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        return self.card.__sklearn_tags__()


class ScorecardEstimator(_Adapter):
    """A scorecard with only the methods that work. It offers all of them, whatever estimator is inside."""

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS or not hasattr(self.card.estimator_, name):
            raise AttributeError(name)
        return getattr(self.card, name)


class Scorecard(_Adapter):
    """The library's scorecard as a regressor of its score. It keeps that name, by which messages call it."""

    def predict(self, table: Any) -> Any:
        return self.card.score(table)


def _points_by_variable(card: Any, table: Any) -> Any:
    try:
        return card.transform(table)
    except (IndexError, ValueError) as error:
        raise RecourseError(
            f"The Scorecard's own score fails, so it has no points to aim at: {str(error).rstrip('.')}. Aim "
            "at a class, or fit it with no cat_unknown and no metric in binning_transform_params."
        ) from error


def read_points(model: Scorecard, columns: Columns, usage: ColumnUsage) -> Scores:
    """From the table of points itself. Once they are rounded, they no longer follow from the estimator."""
    card = model.card
    binned, table = _binned_with_table(
        card.binning_process_, partial(_points_by_variable, card), columns, usage
    )
    base = float(np.ravel(card.intercept_)[0])
    points = np.concatenate([[base], *table]).astype(np.float64)
    if not np.isfinite(points).all():
        raise RecourseError("Some of the Scorecard's points are not finite. Fit it again, or aim at a class.")
    total = dense_layer(np.ones((len(binned), 1)), [base], ROUNDING)
    terms, layer = compose([column.affine() for column in binned], total)
    scores = regression(Network(terms, (layer,)))
    if (points != np.rint(points)).any() or len(points) * np.abs(points).sum() > _LARGEST_WHOLE_SUM:
        return scores
    # This puts a cut-off halfway between two whole scores, so a tie with it is clear of any rounding.
    return replace(scores, responses={"predict": (Response().then(np.rint),)}, divisor=None)


def _survey_points(model: Scorecard, columns: Columns, usage: ColumnUsage) -> None:
    _estimator_columns(model.card, 0, columns, usage)


LIBRARY = Library(
    "optbinning",
    ("optbinning",),
    families=(
        Family(
            (f"{__name__}.Scorecard",),
            read_points,
            _survey_points,
            lambda model: _process_inputs(model.card.binning_process_),
            by_name=True,
        ),
    ),
    wrappers=(
        Wrapper(
            ("optbinning.Scorecard",),
            lambda card: [card.estimator_],
            share=_estimator_columns,
            inputs=lambda card: _process_inputs(card.binning_process_),
            adapt=ScorecardEstimator,
            is_fitted=lambda card: bool(card._is_fitted),
            in_points=Scorecard,
        ),
    ),
    transformers={"optbinning.BinningProcess": NamedStep(read_process, _process_inputs)},
    trusted_types=named(
        "optbinning.binning",
        "binning_process.BinningProcess binning.OptimalBinning continuous_binning.ContinuousOptimalBinning "
        "multiclass_binning.MulticlassOptimalBinning binning_statistics.BinningTable "
        "binning_statistics.ContinuousBinningTable binning_statistics.MulticlassBinningTable",
    ),
)
