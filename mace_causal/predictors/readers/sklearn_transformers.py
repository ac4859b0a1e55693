"""Readers for scikit-learn's transformers: each maps the columns going in to the columns coming out."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors import float32_signs, float_widths, mixtures
from mace_causal.predictors.affine import Affine, Operation, compose, dense_layer
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Column, Columns, Mixture, cells, is_gap, precision, unmixed
from mace_causal.predictors.float_search import before
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.size_limits import check_size
from mace_causal.spec.numbers import Bools


def _standardise(
    columns: Columns, centres: Any, scales: Any, limit: Sequence[Operation] = ()
) -> list[list[Operation]]:
    each = []
    for index, column in enumerate(columns):
        operations: list[Operation] = [] if centres is None else [("add", -float(centres[index]))]
        if scales is not None:
            scale = scales[index]
            operations.append(("multiply", float(1 / scale)) if column.sparse else ("divide", float(scale)))
        each.append([*operations, *limit])
    return each


def read_standard_scaler(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    operations = _standardise(columns, step.mean_ if step.with_mean else None, step.scale_)
    return float_widths.scaled(step, columns, operations, usage)


def read_robust_scaler(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    float32_signs.note_fitted_type(step.center_, columns, usage)
    return float_widths.scaled(step, columns, _standardise(columns, step.center_, step.scale_), usage)


def read_max_abs_scaler(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    float32_signs.note_fitted_type(step.scale_, columns, usage)
    limit: list[Operation] = [("at least", -1.0), ("at most", 1.0)]
    operations = _standardise(columns, None, step.scale_, limit if getattr(step, "clip", False) else ())
    return float_widths.scaled(step, columns, operations, usage)


def read_min_max_scaler(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    float32_signs.note_fitted_type(step.data_min_, columns, usage)
    low, high = map(float, step.feature_range)
    limit: list[Operation] = [("at least", low), ("at most", high)] if step.clip else []
    operations: list[list[Operation]] = [
        [("multiply", float(scale)), ("add", float(shift)), *limit]
        for scale, shift in zip(step.scale_, step.min_, strict=True)
    ]
    return float_widths.scaled(step, columns, operations, usage)


def _tabulate(
    step: Any, columns: Sequence[Column], widths: Sequence[int], usage: ColumnUsage
) -> list[Column]:
    """Ask the step itself what it makes of every level. Its outputs come in groups, one per input."""
    import pandas as pd

    usage.encoded.update(column.source for column in columns)
    rows = max(len(column.levels) for column in columns)
    check_size("categories times encoded columns", rows * sum(widths))
    names = getattr(step, "feature_names_in_", range(len(columns)))
    frame = {
        name: pd.Series(np.resize(column.levels, rows), dtype=column.levels.dtype)
        for name, column in zip(names, columns, strict=True)
    }
    with warnings.catch_warnings(action="ignore"):
        table = step.transform(pd.DataFrame(frame))
    sparse = hasattr(table, "toarray")
    table = table.toarray() if sparse else np.asarray(table)
    outputs = iter(table.astype(np.float64).T)
    return [
        replace(column.holding(next(outputs)[: len(column.levels)]), sparse=sparse, dtype=table.dtype)
        for column, width in zip(columns, widths, strict=True)
        for _ in range(width)
    ]


def _known_only(levels: Cells, known: Bools, categories: Cells) -> Cells:
    """The encoder raises on the other pieces, so any level will do there: a neighbour's adds no term."""
    if not known.any():
        return np.resize(categories, len(levels)).astype(levels.dtype)
    places = np.flatnonzero(known)
    nearest = places[np.maximum(np.cumsum(known) - 1, 0)]
    nearest[-1] = places[-1] if known[-1] else places[0]
    return np.asarray(levels[nearest])


def _encode(step: Any, columns: Columns, usage: ColumnUsage, widths: Sequence[int]) -> list[Column]:
    name, inputs = type(step).__name__, []
    for given, categories in zip(columns, step.categories_, strict=True):
        column = unmixed(given, name).single_out(categories)
        usage.learn(column, categories)
        usage.check_spelling(column, categories, name)
        float32_signs.note_values([label for label in categories if not is_gap(label)], column, usage)
        if categories.dtype.kind in "OUS":
            column = replace(column, levels=column.levels.astype(object))
            if column.raw:
                usage.objects.add(column.source)
        else:
            column = column.numeric()
        if getattr(step, "handle_unknown", None) == "error":
            seen = set(categories)
            nan_seen = any(label != label for label in categories)
            known = np.array([level in seen or (nan_seen and level != level) for level in column.levels])
            usage.require(column, known, name)
            column = replace(column, levels=_known_only(column.levels, known, categories))
        inputs.append(column)
    return _tabulate(step, inputs, widths, usage)


def read_one_hot_encoder(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    return _encode(step, columns, usage, step._n_features_outs)


def read_ordinal_encoder(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    return _encode(step, columns, usage, [1] * len(columns))


def read_target_encoder(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    return _encode(step, columns, usage, [len(step.encodings_) // len(columns)] * len(columns))


def read_discretizer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    inputs = []
    for given, edges in zip(columns, step.bin_edges_, strict=True):
        column = given.as_column().numeric().flatten(before(edges[1:-1].astype(np.float64)))
        # It raises on NaN, so any level will do there.
        inputs.append(column.holding(np.nan_to_num(column.levels)))
    float32_signs.note_fitted_type(step.bin_edges_[0], columns, usage)
    widths = [1] * len(inputs) if step.encode == "ordinal" else list(step.n_bins_)
    outputs = _tabulate(step, inputs, widths, usage)
    if step.encode == "ordinal":
        kind = np.dtype(step.dtype or float_widths.common_type(columns))
        outputs = [replace(column, dtype=kind) for column in outputs]
    owners = (given for given, width in zip(columns, widths, strict=True) for _ in range(width))
    return [given.within(column) for given, column in zip(owners, outputs, strict=True)]


def read_imputer(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    import pandas as pd

    float32_signs.note_fitted_type(getattr(step, "_fit_dtype", None), columns, usage)
    usage.summarised.append((step, columns))
    columns = float_widths.held_by(step, columns, usage)
    marker = step.missing_values
    by_number = marker is not pd.NA and not is_gap(marker) and not isinstance(marker, str)

    def absent(level: Any) -> bool:
        if marker is pd.NA:
            return is_gap(level)
        return bool(level != level if marker != marker else level == marker)

    filled: list[Column | Mixture] = []
    flags: list[Column | Mixture] = []
    flagged = set(step.indicator_.features_) if step.add_indicator else set()
    for index, (given, fill) in enumerate(zip(columns, step.statistics_, strict=True)):
        if isinstance(given, Mixture) and not by_number:
            flags += [mixtures.gap_flag(given)] if index in flagged else []
            filled += [given.filled(float(fill))] if fill == fill or step.keep_empty_features else []
            continue
        column = unmixed(given, "SimpleImputer")
        if marker is None and column.raw:
            usage.none_gaps.add(column.source)
            usage.objects.add(column.source)
        if index in flagged:
            flat = column.single_out([marker] if by_number else [])
            flags.append(flat.holding(flat.where(absent).astype(np.float64)))
        if fill != fill and not step.keep_empty_features:
            continue
        fill = np.array([fill], dtype=getattr(step, "_fill_dtype", object)).tolist()[0]
        if by_number and column.sloped.any():
            column = column.overwrite(float(marker), float(marker), float(fill))
        else:
            column = replace(column, levels=np.where(column.where(absent), cells([fill]), column.levels))
        made_up = step.strategy == "constant" and isinstance(fill, str)
        filled.append(replace(column, filler=fill) if made_up else column)
    return [*filled, *flags]


def read_projection(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    """PCA or TruncatedSVD."""
    weights = step.components_.T
    mean = getattr(step, "mean_", np.zeros(len(weights)))
    layer = dense_layer(weights, -(mean.reshape(1, -1) @ weights)[0], precision(weights, columns))
    # The library works out the projected mean afresh, in the precision it was fitted in.
    drift = len(weights) * float(np.finfo(weights.dtype).eps) * (np.abs(mean) @ np.abs(weights))
    terms, layer = compose([column.affine() for column in columns], layer)
    kind = np.dtype(np.float64)
    if precision(weights, columns) > ROUNDING:
        kind = float_widths.held_by(step, columns, usage)[0].dtype
    float32_signs.note_fitted_type(weights, columns, usage)
    components = [
        Mixture(Affine(terms, layer.weights[:, k], layer.weight_error[:, k], bias, error), dtype=kind)
        for k, (bias, error) in enumerate(zip(layer.bias, layer.bias_error + drift, strict=True))
    ]
    if not getattr(step, "whiten", False):
        return components
    scales = np.sqrt(step.explained_variance_)
    operations = _standardise(components, None, np.maximum(scales, np.finfo(scales.dtype).eps))
    return [mixture.then(*own) for mixture, own in zip(components, operations, strict=True)]


def read_selector(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    columns = float_widths.held_by(step, columns, usage)
    return [columns[index] for index in step.get_support(indices=True)]
