"""The engines, and the choice between them.

Each is a module with `objection(query)`, which says why it cannot take a query or returns None, and
`start(query, deadline)`, which returns an `Engine`. One that may be slow or coarse on some queries also has
`is_suited(query)`, which only `auto` heeds. They load their solvers on first use.
"""

from importlib import import_module

from mace_causal.engines.protocol import Engine
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.errors import RecourseError

FASTEST_FIRST = ("boxes", "milp", "smt")
_MODULES = {"boxes": "boxes", "milp": "milp.engine", "smt": "smt.engine"}
ENGINES = ("auto", *FASTEST_FIRST)


def choose(query: Query, wanted: str) -> str:
    """The name of the engine that will run."""
    if wanted == "auto":
        return next(
            name for name in FASTEST_FIRST if _objection(name, query) is None and _is_suited(name, query)
        )
    if reason := _objection(wanted, query):
        raise RecourseError(f"Engine {wanted!r} cannot express this problem: {reason}. Use 'auto' or 'smt'.")
    return wanted


def start(name: str, query: Query, deadline: Deadline) -> Engine:
    engine: Engine = import_module(f"{__name__}.{_MODULES[name]}").start(query, deadline)
    return engine


def _objection(name: str, query: Query) -> str | None:
    reason: str | None = import_module(f"{__name__}.{_MODULES[name]}").objection(query)
    return reason


def _is_suited(name: str, query: Query) -> bool:
    module = import_module(f"{__name__}.{_MODULES[name]}")
    return not hasattr(module, "is_suited") or bool(module.is_suited(query))
