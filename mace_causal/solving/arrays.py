"""Data and rows given as NumPy arrays, which have no names for their columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.predictors.reading import inspect_model
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import Feature


def as_frame(array: Any, model: Any, features: Mapping[str, Feature]) -> pd.DataFrame:
    """With the model's names, or else those of the features if each column has one, or else x0, x1, ..."""
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise RecourseError(f"data must have rows and columns, but this array has the shape {array.shape}.")
    width, names = array.shape[1], None
    if not isinstance(model, str):
        inputs = inspect_model(model)
        if inputs.count != width:
            raise RecourseError(
                f"The model takes {inputs.count} columns, and the array of data has {width}. Give just the "
                "model's columns, in its order, or a DataFrame."
            )
        names = inputs.names
    numbered = [f"x{index}" for index in range(width)]
    is_listed = len(features) == width and not set(features) <= set(numbered)
    return pd.DataFrame(array, columns=list(names or (features if is_listed else numbered))).infer_objects()


def as_named_row(row: Any, names: Sequence[str]) -> Any:
    """A row that is an array, as a dict. Any other row is left as it is."""
    if isinstance(row, np.void) and row.dtype.names:
        return dict(zip(row.dtype.names, row.tolist(), strict=True))
    if not isinstance(row, np.ndarray):
        return row
    if row.shape not in ((len(names),), (1, len(names))):
        raise RecourseError(
            f"A row must hold {len(names)} values, one per column, but this array has the shape {row.shape}."
        )
    return dict(zip(names, np.ravel(row).tolist(), strict=True))
