"""What users say that their own functions compute, in the expression language."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias, TypeVar

from mace_causal.spec.errors import RecourseError

Statement: TypeAlias = str | Mapping[str, str]
"""An expression for each column that a function makes, or one in `x` for what it does to every column."""
Functions: TypeAlias = Mapping[Any, Statement]
"""By the function or the transformer's class, or by the name of either."""

T = TypeVar("T")

# A model is taken apart in many places, from loading its data onward, and all of them need the same.
_IN_FORCE: ContextVar[Functions | None] = ContextVar("functions", default=None)


@contextmanager
def stating(functions: Functions | None) -> Iterator[None]:
    """Models that are read inside may call these functions."""
    if not isinstance(functions, Mapping | None):
        raise RecourseError('functions must be a mapping, such as {"add_ratio": {"dti": "debt / income"}}.')
    for key, statement in (functions or {}).items():
        texts = list(statement.values()) if isinstance(statement, Mapping) else [statement]
        if not all(isinstance(text, str) for text in texts):
            raise RecourseError(
                f'State {_name(key)} as columns and their expressions, such as {{"dti": "debt / income"}}.'
            )
    copied = {key: each if isinstance(each, str) else dict(each) for key, each in (functions or {}).items()}
    token = _IN_FORCE.set(copied)
    try:
        yield
    finally:
        _IN_FORCE.reset(token)


def keeping_statements(read: Callable[..., T]) -> Callable[..., T]:
    """For a function that will read a model later, or in another process."""
    return partial(_call_stating, _IN_FORCE.get(), read)


def _call_stating(functions: Functions | None, read: Callable[..., T], *arguments: Any) -> T:
    with stating(functions):
        return read(*arguments)


def _name(function: Any) -> str:
    return function if isinstance(function, str) else getattr(function, "__name__", type(function).__name__)


def _function_of(step: Any) -> Any:
    """What a `FunctionTransformer` calls, or else the step's own class."""
    function = step.func if type(step).__name__ == "FunctionTransformer" else type(step)
    while type(function) is partial:
        function = function.func
    return function


def name_of(step: Any) -> str:
    return _name(_function_of(step))


def statement_of(step: Any) -> Statement | None:
    functions = _IN_FORCE.get() or {}
    for wanted in (getattr(step, "func", None), _function_of(step)):
        for key, statement in functions.items():
            if key is wanted and wanted is not None:
                return statement
    return functions.get(name_of(step))


def unstated(step: Any) -> RecourseError:
    name = name_of(step)
    return RecourseError(
        f"A FunctionTransformer that calls {name} cannot be read as it is. State the columns that it makes, "
        f'as in functions={{"{name}": {{"ratio": "debt / income"}}}}. In a problem file they go under '
        f"[functions.{name if name.isidentifier() else repr(name)}], and init takes --function."
    )
