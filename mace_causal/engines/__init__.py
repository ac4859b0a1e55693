"""The engines, and the choice between them. Each loads its solver on first use."""

from collections.abc import Callable
from dataclasses import dataclass

from mace_causal.engines import boxes, milp, smt
from mace_causal.engines.protocol import Engine
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.errors import RecourseError


@dataclass(frozen=True)
class _Entry:
    start: Callable[[Query, Deadline], Engine]
    objection: Callable[[Query], str | None] = lambda query: None
    """Why it cannot take a query."""
    is_suited: Callable[[Query], bool] = lambda query: True
    """Whether it is likely to be quick and precise on a query that it can take. Only `auto` heeds this."""


_ENGINES = {
    "boxes": _Entry(boxes.start, boxes.objection, boxes.is_suited),
    "milp": _Entry(milp.start, is_suited=milp.is_suited),
    "smt": _Entry(smt.start),
}
FASTEST_FIRST = tuple(_ENGINES)
ENGINES = ("auto", *FASTEST_FIRST)


def choose(query: Query, wanted: str) -> str:
    """The name of the engine that will run."""
    if wanted == "auto":
        return next(name for name, e in _ENGINES.items() if not e.objection(query) and e.is_suited(query))
    if reason := _ENGINES[wanted].objection(query):
        raise RecourseError(f"Engine {wanted!r} cannot express this problem: {reason}. Use 'auto' or 'smt'.")
    return wanted


def start(name: str, query: Query, deadline: Deadline) -> Engine:
    return _ENGINES[name].start(query, deadline)
