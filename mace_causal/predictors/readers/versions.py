"""The installed versions of the libraries, and what goes wrong with a model from another."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from mace_causal.spec.errors import RecourseError

Version = tuple[int, ...]


def minor(version: str) -> Version:
    """(1, 6) for "1.6.1" or "1.6rc1"."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def installed(module: str) -> str:
    return str(import_module(module).__version__)


def at_least(module: str, version: str) -> bool:
    return minor(installed(module)) >= minor(version)


@contextmanager
def library_errors() -> Iterator[None]:
    """A model saved under another version often loads, and then lacks what its methods or our readers use."""
    try:
        yield
    except RecourseError:
        raise
    except (AttributeError, ImportError, LookupError, TypeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")[:200]
        raise RecourseError(
            f"The model cannot be read ({type(error).__name__}: {reason}). If it was saved under other "
            "library versions, install those or fit it again under these. Otherwise, please report it."
        ) from error
