"""What a result or an audit was made from, so that it can be traced later.

`evidence_for_file` and `evidence_for_frame`, in `files/evidence.py`, make one for a `Problem` and its rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Evidence:
    """The hashes are SHA-256, in hexadecimal. docs/assurance.md says what each one covers."""

    model: str
    problem: str
    input: str
    cutoff: str
    """What the model must say, in words."""
    version: str
    """Of mace-causal."""
    time: str
    """When the run began, in UTC, as ISO 8601."""
    files: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The hash of each other file that a problem file names, such as its data, by the path from there."""

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "files": dict(self.files)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Evidence":
        """What a later version may add is passed over."""
        files = {name: str(digest) for name, digest in saved.get("files", {}).items()}
        return cls(**{key: str(saved[key]) for key in TEXT_FIELDS}, files=files)


TEXT_FIELDS = tuple(each.name for each in fields(Evidence) if each.name != "files")
