"""All that decides a run's results, as its checkpoint records it, and whether it has changed since.

Later versions must resume what this one starts. So a fingerprint holds only digests of inputs and plain
values, never a version number or anything that depends on the package's own classes. Its keys are part of
the checkpoint's format.
"""

from ast import literal_eval
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import PurePath
from typing import TypeAlias

# Checkpoints of mace-causal 0.1.0 also name its version and those of its libraries.
_VERSION = "the version of "


@dataclass(frozen=True)
class Choice:
    """An option's value in this run. A checkpoint that is older than the option ran with its default."""

    value: object
    default: object

    def __str__(self) -> str:
        return repr(_plain(self.value))

    def matches(self, saved: str | None) -> bool:
        """By value and not by spelling, so that 60 matches 60.0 and a tuple matches a list."""
        if saved is None:
            return _plain(self.value) == _plain(self.default)
        try:
            return _plain(self.value) == _plain(literal_eval(saved))
        except (ValueError, SyntaxError, TypeError):
            return saved == str(self)  # `inf` is no literal.


Fingerprint: TypeAlias = Mapping[str, str | Choice]
"""Each input with its digest and each option with its `Choice`, under the name that a refusal gives it."""


def changes(saved: Mapping[str, str], now: Fingerprint) -> list[str]:
    """The names of all that differs between a checkpoint's fingerprint and this run's."""

    def is_same(name: str) -> bool:
        entry = now.get(name)
        return entry.matches(saved.get(name)) if isinstance(entry, Choice) else entry == saved.get(name)

    return [name for name in {**saved, **now} if not name.startswith(_VERSION) and not is_same(name)]


def _plain(value: object) -> object:
    match value:
        case Enum():
            return _plain(value.value)
        case PurePath():
            return value.as_posix()
        case list() | tuple():
            # A repeatable flag that is not given arrives as either None or an empty sequence.
            return [_plain(item) for item in value] or None
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case None | int() | float() | str():
            return value
    raise TypeError(f"A checkpoint holds only plain values, and {type(value).__name__} is not one.")
