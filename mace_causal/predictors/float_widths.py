"""Columns of float32 or float16: the arithmetic that a step does on them."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.affine import Operation
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Cells, Column, Columns, in_width, is_narrow, run
from mace_causal.spec.numbers import Floats

_PROBES = 64


def common_type(columns: Columns) -> np.dtype[Any]:
    """The type of float in one array that holds all these columns."""
    kind = np.result_type(*(column.dtype for column in columns))
    return kind if is_narrow(kind) else WIDE


def converted(columns: Columns, kind: np.dtype[Any], usage: ColumnUsage) -> Columns:
    """The columns as a step holds them in one array."""
    if is_narrow(kind):
        usage.narrowed.update({column.source: kind for column in columns if isinstance(column, Column)})
    return [replace(column, dtype=kind) for column in columns]


def scaled(
    step: Any, columns: Columns, operations: Sequence[Sequence[Operation]], usage: ColumnUsage
) -> Columns:
    """Each column after its operations, rounded as this scaler rounds them."""
    usage.summarised.append((step, columns))
    kind, casts_numbers = WIDE, False
    if is_narrow(common_type(columns)):
        # Versions differ in the type that they work in, and in whether they cast their own numbers to it.
        given, answer = _probe(step, columns)
        kind = answer.dtype
        casts_numbers = all(
            np.array_equal(run(in_width(own, kind), given[:, at]), answer[:, at], equal_nan=True)
            for at, own in enumerate(operations)
        )
    return [
        column.then(*own, casts_numbers=casts_numbers)
        for column, own in zip(converted(columns, kind, usage), operations, strict=True)
    ]


def held_by(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    """The columns in the type that a step gives them, though it does no arithmetic on them."""
    kind = _probe(step, columns)[1].dtype if is_narrow(common_type(columns)) else WIDE
    return converted(columns, kind if is_narrow(kind) else WIDE, usage)


def _probe(step: Any, columns: Columns) -> tuple[Floats, Cells]:
    """Some rows in the columns' own types, and what the step makes of them."""
    import pandas as pd
    from scipy.sparse import csr_matrix

    draws = np.random.default_rng(0).uniform(0, 1, _PROBES) * np.logspace(-2, 2, _PROBES)
    frame = pd.DataFrame({at: draws.astype(column.dtype) for at, column in enumerate(columns)})
    names = getattr(step, "feature_names_in_", None)
    table: Any = frame.to_numpy(common_type(columns)) if names is None else frame.set_axis(names, axis=1)
    given = frame.to_numpy(np.float64, copy=True)
    with warnings.catch_warnings(action="ignore"):
        answer = step.transform(csr_matrix(table) if columns[0].sparse else table.copy())
    return given, answer.toarray() if hasattr(answer, "toarray") else np.asarray(answer)
