"""Why a row has no recourse, as data and in words."""

from collections.abc import Callable, Iterable


class Conflict(tuple[str, ...]):
    """Restrictions that together rule recourse out. Unless time ran out, none of them can be spared."""

    is_minimal: bool

    def __new__(cls, restrictions: Iterable[str] = (), is_minimal: bool = True) -> "Conflict":
        conflict = super().__new__(cls, restrictions)
        conflict.is_minimal = is_minimal
        return conflict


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
    doubt = "" if conflict.is_minimal else " (not all of them may be needed)"
    return [f"Ruled out by{doubt}:", *(f"  {restriction}" for restriction in conflict)]


def conflict_in_a_cell(conflict: Conflict) -> str:
    return "; ".join(conflict)
