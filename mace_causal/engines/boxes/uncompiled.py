"""The kernel's own code, run by Python. It is hundreds of times slower, and gives the same bits.

Both do the same operations on 64-bit floats in the same order. Where compiled code would go on with an
infinity or a NaN, Python may raise instead, and `attempt` then undoes the call.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def in_python(function: Any) -> Callable[..., Any]:
    """A function of the kernel, such that neither it nor any that it calls is compiled."""
    return _namespace(function.__module__)[function.__name__]  # type: ignore[no-any-return]


def attempt(call: Callable[..., T | None], arguments: tuple[Any, ...]) -> T | None:
    """Call with the arguments as Python needs them. If it gives up: None, and every array is as it was."""
    saved = [(array, array.copy()) for array in arrays_in(arguments) if array.flags.writeable]
    try:
        with np.errstate(all="ignore"):
            result = call(*map(_with_attributes, arguments))
    except Exception:  # Whatever Python stumbles on, compiled code has the last word.
        result = None
    if result is None:
        for array, before in saved:
            array[...] = before
    return result


def arrays_in(value: object) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from arrays_in(part)


@cache
def _namespace(module: str) -> dict[str, Any]:
    """A copy of a module's globals, with a plain function in place of each that numba would compile."""
    names = dict(vars(import_module(module)))
    for name, value in names.items():
        if plain := getattr(value, "py_func", None):
            is_own = plain.__module__ == module
            names[name] = FunctionType(plain.__code__, names) if is_own else in_python(plain)
    return names


def _with_attributes(value: Any) -> Any:
    """The same memory, but with records whose fields are attributes, as they are in compiled code.

    NumPy's own records will not do: they are slow, and hide fields named `size` or `base`.
    """
    if isinstance(value, tuple):
        return value._make(map(_with_attributes, value))  # type: ignore[attr-defined]
    if not (isinstance(value, np.ndarray) and value.dtype.names):
        return value
    kind: Any = _structure(value.dtype)
    for length in reversed(value.shape):
        kind *= length
    return kind.from_buffer(value)


@cache
def _structure(dtype: np.dtype[Any]) -> type:
    class Record(ctypes.Structure):
        _fields_ = [(name, np.ctypeslib.as_ctypes_type(dtype[name])) for name in dtype.names or ()]
        __getitem__, __setitem__ = ctypes.Structure.__getattribute__, ctypes.Structure.__setattr__

    assert ctypes.sizeof(Record) == dtype.itemsize
    return Record
