"""Float32 columns of a polars frame, which scikit-learn widens before it works on them.

Given the same columns in pandas it works in float32, so a scaler before trees puts its cuts elsewhere.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors import self_check
from mace_causal.predictors.columns import WIDE, Column
from mace_causal.predictors.forms import Point
from mace_causal.predictors.native_predict import Decoder, NativeModel
from mace_causal.predictors.scores import Scores
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.provenance import provenance


def widened_by(model: Any, columns: Sequence[str], data: Any) -> list[str]:
    """Those of the columns that this model widens. One that was fitted on an array is given an array."""
    takes_frames = type(model).__module__.startswith(("sklearn.", "imblearn.")) and hasattr(
        model, "feature_names_in_"
    )
    return [name for name in columns if takes_frames and name in provenance(data).polars_float32]


def widen(column: Column, widened: Sequence[str]) -> Column:
    """It keeps its cast to float32, and no later step rounds to that."""
    return replace(column, dtype=WIDE) if column.source in widened else column


def rounding(decoder: Decoder, widened: Sequence[str]) -> Decoder:
    return replace(decoder, width=np.dtype(np.float32)) if decoder.feature in widened else decoder


def check(scores: Scores, native: NativeModel, points: Sequence[Point], widened: Sequence[str], data: Any) -> None:
    """A few steps, such as selectors, do keep float32. So the model is also tried on a polars frame."""
    if not widened:
        return
    import polars

    whole = [point for point in points if not np.isnan(list(point.values())).any()]
    table = native.table(whole)
    numbers = {name: kind for name, kind in data.dtypes.items() if name in table and kind.kind in "iuf"}
    frame = polars.from_pandas(table.astype(numbers))
    try:
        if not self_check.disagreement(scores, native, whole, frame):
            return
    except RecourseError:
        pass
    raise RecourseError(
        f"How the model rounds the Float32 columns {listing(widened)} of a polars frame cannot be read. Cast "
        "them to Float64, here and wherever the model is used. If it is used on pandas, give "
        "data.to_pandas()."
    )
