"""The errors raised for bad input, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


class RecourseError(ValueError):
    """Bad input. The message names the cause and the way to mend it."""


def listing(items: Iterable[object]) -> str:
    """Quote the first few items, for a message."""
    shown = [repr(item) for item in items]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def suggestion(given: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    folded = {str(name).casefold(): name for name in names}
    nearest = get_close_matches(str(given).casefold(), folded, n=1)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from {listing(names)}." if names else "There are none to choose from."


def unknown(what: str, given: object, known: Iterable[object], where: str = "") -> RecourseError:
    """The error for a name that is not among the known ones."""
    place = f" in {where}" if where else ""
    return RecourseError(f"Unknown {what} {given!r}{place}. {suggestion(given, known)}")
