"""What a DataFrame cannot say of the file or frame that it came from. It travels in the frame's `attrs`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

_KEY = "mace_causal"


@dataclass(frozen=True)
class Provenance:
    untyped: frozenset[str] = frozenset()
    """Columns of numbers whose type in training neither the file nor the model shows."""
    widened: frozenset[str] = frozenset()
    """Those of them that may have been float32, but that the model's first step turned into float64."""
    whole: frozenset[str] = frozenset()
    """Columns written as integers, and held as float32 because the model was fitted so."""
    signs: Mapping[str, str] = field(default_factory=dict)
    """The currency or percent sign of each column of numbers, or the empty string."""
    is_from_polars: bool = False

    def __deepcopy__(self, _: object) -> "Provenance":
        """pandas copies `attrs` in every operation."""
        return self


def provenance(table: Any) -> Provenance:
    """Of a DataFrame or one of its columns. Anything else, None included, has a blank one."""
    found: Provenance = getattr(table, "attrs", {}).get(_KEY, Provenance())
    return found


def note_provenance(frame: Any, **facts: Any) -> None:
    frame.attrs[_KEY] = replace(provenance(frame), **facts)
