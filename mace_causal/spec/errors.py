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
        return f"Did you mean {folded[nearest[0]]!r}?{encoding_hint(given, names)}"
    if not names:
        return "There are none to choose from."
    return f"Choose from {listing(names)}.{encoding_hint(given, names)}"


def encoding_hint(given: object, known: Iterable[object]) -> str:
    """A further sentence, if a wrong code page could be why a name matches none: both sides have accents."""
    if str(given).isascii() or all(str(name).isascii() for name in known):
        return ""
    return (
        " If a text file's accents were misread, give --encoding (in a problem file, encoding under [table])."
    )


def unknown(what: str, given: object, known: Iterable[object], where: str = "") -> RecourseError:
    """The error for a name that is not among the known ones."""
    place = f" in {where}" if where else ""
    return RecourseError(f"Unknown {what} {given!r}{place}. {suggestion(given, known)}")
