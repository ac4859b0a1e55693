"""What a result or an audit was made from, so that it can be traced later."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Evidence:
    model: str
    """SHA-256, as are the next two."""
    problem: str
    input: str
    cutoff: str
    """What the model must say, in words."""
    version: str
    """Of mace-causal."""
    time: str
    """In UTC, as ISO 8601."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Evidence":
        return cls(**saved)
