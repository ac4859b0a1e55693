"""Tables from polars. Everything past the public functions works on pandas."""

import sys
from typing import Any

from mace_causal.spec.errors import RecourseError


def from_polars(thing: Any) -> Any:
    """A polars DataFrame or LazyFrame as a pandas DataFrame. Anything else is left as it is."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(thing, polars.DataFrame | polars.LazyFrame):
        return thing
    frame = thing.lazy().collect()
    # These become the floats that a model gets from polars itself, where pandas would choose others.
    short = (polars.Int8, polars.Int16, polars.UInt8, polars.UInt16)
    floats = {column.name: polars.Float32 for column in frame if column.dtype in short and column.has_nulls()}
    floats |= {column.name: polars.Float64 for column in frame if column.dtype.is_decimal()}
    try:
        return frame.cast(floats).to_pandas()
    except ImportError:
        raise RecourseError(
            "A polars frame needs pyarrow, which is not installed. Run: pip install 'mace-causal[polars]'"
        ) from None
