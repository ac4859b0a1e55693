"""Why a row has no recourse, as data and in words."""

import re
from collections.abc import Callable, Iterable

_DOUBT = "not all of them may be needed"
_SMALLEST_GROUP = 3
_ABOUT_A_FEATURE = re.compile(
    r"(?P<feature>.+) (?P<predicate>is immutable|is mutable, but not actionable|may only (in|de)crease"
    r"|changes only by its listed transitions"
    r"|(is at (least|most)|changes in steps of|changes by at (least|most)) -?\d[\d,.e+-]*)",
    re.DOTALL,
)
"""A saved result holds only the words of its restrictions, so they are grouped by their words."""


class Conflict(tuple[str, ...]):
    """Restrictions that together rule recourse out. Unless time ran out, none of them can be spared."""

    is_minimal: bool

    def __new__(cls, restrictions: Iterable[str] = (), is_minimal: bool = True) -> "Conflict":
        conflict = super().__new__(cls, restrictions)
        conflict.is_minimal = is_minimal
        return conflict

    def __repr__(self) -> str:
        words = super().__repr__()
        return words if self.is_minimal else f"Conflict({words}, is_minimal=False)"


class Reason:
    """A conflict that is worked out on first use, or when it is sent to another process."""

    def __init__(self, source: Conflict | Callable[[], Conflict]) -> None:
        self._source = source

    def get(self) -> Conflict:
        if not isinstance(self._source, Conflict):
            self._source = self._source()
        return self._source

    def __reduce__(self) -> tuple[object, ...]:
        return Reason, (self.get(),)


def conflict_in_lines(conflict: Conflict) -> list[str]:
    if not conflict:
        return ["No role, bound or rule is to blame: it stays so with all of them lifted."]
    doubt = "" if conflict.is_minimal else f" ({_DOUBT})"
    return [f"Ruled out by{doubt}:", *(f"  {phrase}" for phrase in grouped(conflict))]


def conflict_in_a_cell(conflict: Conflict) -> str:
    return "; ".join(grouped(conflict)) + ("" if conflict.is_minimal else f" ({_DOUBT})")


def grouped(restrictions: Iterable[str]) -> list[str]:
    """The restrictions in their order, with those that say the same of several features as one phrase."""
    parsed = [(words, _ABOUT_A_FEATURE.fullmatch(words)) for words in restrictions]
    features: dict[str, list[str]] = {}
    for _, match in parsed:
        if match:
            features.setdefault(match["predicate"], []).append(match["feature"])
    phrases = []
    for words, match in parsed:
        if match is None or len(alike := features[match["predicate"]]) < _SMALLEST_GROUP:
            phrases.append(words)
        elif match["feature"] == alike[0]:
            phrases.append(f"these {len(alike)} features {_plural(match['predicate'])}: {', '.join(alike)}")
    return phrases


def _plural(predicate: str) -> str:
    verb, rest = predicate.split(" ", 1)
    verb = {"is": "are", "changes": "change"}.get(verb, verb)
    return f"{verb} {rest.replace('by its', 'by their')}"
