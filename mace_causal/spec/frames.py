"""Tables from polars. Everything past the public functions works on pandas."""

import sys
from typing import Any

import pandas as pd

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.provenance import note_provenance


def from_polars(thing: Any) -> Any:
    """A polars DataFrame or LazyFrame as a pandas DataFrame. Anything else is left as it is."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(thing, polars.DataFrame | polars.LazyFrame):
        return thing
    frame = thing.lazy().collect()
    try:
        table = frame.cast({polars.Decimal: polars.Float64}).to_pandas()
    except ImportError:
        raise RecourseError(
            "A polars frame needs pyarrow, which is not installed. Run: pip install 'mace-causal[polars]'"
        ) from None
    for column in frame:
        if column.dtype.is_integer() and column.has_nulls():  # As floats, they would be a real feature.
            table[column.name] = pd.array(column.to_list(), dtype=str(column.dtype))
    note_provenance(table, is_from_polars=True)
    return table
