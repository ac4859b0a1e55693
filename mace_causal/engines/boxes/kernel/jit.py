"""How the box search is compiled, and kept on disk.

Python runs `explore` and `worsen` too, and must get the same bits. So nothing that they call may use
`vectorised`, a constant power such as `x**2`, a narrower float, or an integer that overflows.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Nothing compiled here allocates, and counting references to its arrays would cost more than its work.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def accessor(function: F) -> F:
    """For a line or two that both call: Python gets the function as it is, and compiled code inlines it."""
    return cast(F, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def compiled(function: F) -> F:
    """For a function that only compiled code calls."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """For one in an inner loop, where passing the tables would cost more than the work."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def vectorised(function: F) -> F:
    """For a short loop over floats, none of which is NaN. Knowing that lets it take several at a time."""
    options = {"fastmath": {"nnan", "nsz"}, **_OPTIONS}
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **options)(function))


def phase(function: F) -> F:
    """For a named part of its one caller. Compiled apart, it would have all that it calls optimised again."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def entry(function: F) -> F:
    """For the function that Python calls."""
    # numba notices a change to the function's own file only, not to those of the functions that it calls.
    function.__qualname__ += "_" + DIGEST
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written to.
        return cast(F, numba.njit(nogil=True, **_OPTIONS)(function))
