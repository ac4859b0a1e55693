"""Rows of the user's data, both as points and as they stand, to check how the model sees each column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import is_narrow
from mace_causal.spec.feature import as_label
from mace_causal.spec.numbers import Floats
from mace_causal.spec.variable import Variable

_SPREAD = 48
_LABELS_EACH = 16
_MOST_ROWS = 200
_UNREADABLE = np.inf


def chosen_rows(data: Any, variables: Mapping[str, Variable]) -> Any:
    """Rows spread over the data, and the first with each category, or with a gap, in each column."""
    rows = np.linspace(0, len(data) - 1, min(_SPREAD, len(data))).astype(int).tolist()
    for name, variable in variables.items():
        if name in data:
            kinds = data[name] if variable.has_categories else data[name].isna()
            rows += np.flatnonzero(~kinds.duplicated())[:_LABELS_EACH].tolist()
    return data.iloc[list(dict.fromkeys(rows))[:_MOST_ROWS]]


def values_in(rows: Any, variable: Variable, usage: ColumnUsage) -> Floats:
    """As points hold them, with infinity for a cell that no point stands for."""
    import pandas as pd

    if variable.name not in rows:
        return np.full(len(rows), _UNREADABLE)
    column = rows[variable.name]
    if variable.has_categories:
        labels = variable.categories
        if is_narrow(column.dtype) and not any(isinstance(label, str) for label in labels):
            labels = tuple(np.array(labels, dtype=column.dtype).tolist())
        positions = {label: float(position) for position, label in enumerate(labels)}
        values = np.array([positions.get(as_label(cell), _UNREADABLE) for cell in column], dtype=np.float64)
    else:
        numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan)
        is_whole = np.round(numbers) == numbers
        values = np.where(
            is_whole if variable.kind == "integer" else numbers == numbers, numbers, _UNREADABLE
        )
    if variable.name in usage.allowed:
        values = np.where(np.isin(values, usage.allowed[variable.name]), values, _UNREADABLE)
    # A table read from a file has no None to offer a model that was fitted on it.
    gap = _UNREADABLE if variable.name in usage.none_gaps else np.nan
    values = np.where(column.isna(), gap, values)
    if dummies := [name for name in variable.dummies if name in rows]:
        lit = rows[dummies].eq(1).sum(axis=1)
        is_one_category = (lit <= 1) & (lit + rows[dummies].eq(0).sum(axis=1) == len(dummies))
        values = np.where(is_one_category & column.notna(), values, _UNREADABLE)
    return values


def as_they_stand(rows: Any, columns: Sequence[str], usage: ColumnUsage, named: bool) -> Any:
    """The model's columns, untouched but for those that it can take only as pandas categoricals."""
    import pandas as pd

    table = rows.reindex(columns=list(columns), fill_value=0.0)
    for name, categories in usage.native.items():
        if name not in usage.declared:
            codes = {label: code for code, label in enumerate(categories)}
            table[name] = pd.Categorical.from_codes(
                [codes.get(cell, -1) for cell in table[name]], pd.Index(categories)
            )
    return table if named or usage.native else table.to_numpy()
