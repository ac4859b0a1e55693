"""Data that came from polars. The judge is given pandas, but scikit-learn does not treat the two alike.

It widens a polars Float32 column before it works on it, so a scaler before trees puts its cuts elsewhere.
And it sees a missing text as None in polars, but as NaN in pandas.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mace_causal.predictors import self_check
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Column
from mace_causal.predictors.forms import Point
from mace_causal.predictors.native_predict import Decoder, NativeModel
from mace_causal.predictors.scores import Scores
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.provenance import provenance


@dataclass(frozen=True)
class PolarsData:
    data: Any = None
    """As pandas. None unless they came from polars, and the model takes frames as scikit-learn does."""
    widened: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Any, names: Sequence[str] | None, data: Any) -> "PolarsData":
        """`names` are the model's columns. One that has none is given an array."""
        is_sklearn = type(model).__module__.startswith(("sklearn.", "imblearn."))
        if not (provenance(data).is_from_polars and is_sklearn and names):
            return cls()
        return cls(data, tuple(name for name in names if name in data and data[name].dtype == np.float32))

    def column(self, raw: Column) -> Column:
        """It keeps its cast to float32, and no later step rounds to that."""
        return replace(raw, dtype=WIDE) if raw.source in self.widened else raw

    def decoder(self, own: Decoder) -> Decoder:
        return replace(own, width=np.dtype(np.float32)) if own.feature in self.widened else own

    def usage(self, own: ColumnUsage) -> ColumnUsage:
        """With the data as the model holds them."""
        return replace(own, data=self.data.astype(dict.fromkeys(self.widened, WIDE))) if self.widened else own

    def check(self, scores: Scores, native: NativeModel, points: Sequence[Point]) -> None:
        """Try the model on a polars frame too, with gaps in just those columns that have some."""
        if self.data is None:
            return
        gapped = set(self.data.columns[self.data.isna().any()])
        points = [point for point in points if all(x == x or name in gapped for name, x in point.items())]
        try:
            differs = bool(self_check.disagreement(scores, native, points, self._frame(native.table(points))))
        except RecourseError:  # It is not used on polars, so nothing widens its columns.
            differs = bool(self.widened)
        if differs:
            raise RecourseError(
                "The model does not treat a polars frame as it does the same rows in pandas, because of a "
                "Float32 column or a missing text. If it is used on pandas, give data.to_pandas(). If on "
                "polars, fit it on polars, with Float64 in place of Float32."
            )

    def _frame(self, table: Any) -> Any:
        """With the types of the data's numbers, wherever those hold the values."""
        import polars

        frame = polars.from_pandas(table)
        for name, kind in polars.from_pandas(
            self.data.filter(list(table)).select_dtypes("number")
        ).schema.items():
            typed = frame[name].cast(kind, strict=False)
            if typed.cast(polars.Float64).equals(frame[name].cast(polars.Float64, strict=False)):
                frame = frame.with_columns(typed)
        return frame
