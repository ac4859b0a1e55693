"""The engines, and the choice between them. Each loads its solver on first use."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from mace_causal.engines import boxes, milp, smt
from mace_causal.engines.adversary import ScenarioAdversary
from mace_causal.engines.protocol import Answer, Engine, SlipSearch, TooHard
from mace_causal.engines.relaxations import Relaxations
from mace_causal.engines.scenarios.engine import ScenarioEngine
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bound


@dataclass(frozen=True)
class _Entry:
    start: Callable[[Query, Deadline], Engine]
    slip_search: Callable[[Query, Condition], SlipSearch]
    """How it looks for a slip at which a condition turns a plan down."""
    objection: Callable[[Query], str | None] = lambda query: None
    """Why it cannot take a query."""
    is_suited: Callable[[Query], bool] = lambda query: True
    """Whether it is likely to be quick and precise on a query that it can take. Only `auto` heeds this."""
    start_robust: Callable[[Query, Deadline, Bound], Engine] | None = None
    """If it has a search of its own for a query with an adversary."""


_ENGINES = {
    "boxes": _Entry(boxes.start, boxes.slip_search, boxes.objection, boxes.is_suited, boxes.start_robust),
    "milp": _Entry(milp.start, milp.slip_search, is_suited=milp.is_suited),
    "smt": _Entry(smt.start, smt.slip_search),
}
FASTEST_FIRST = tuple(_ENGINES)
SCENARIOS = "scenarios"
"""The one engine for a query over drawn scenarios. It takes no other."""
ENGINES = ("auto", *FASTEST_FIRST, SCENARIOS)


def choose(query: Query, wanted: str) -> str:
    """The name of the engine that will run."""
    if wanted == "auto":
        return next(name for name, e in _ENGINES.items() if not e.objection(query) and e.is_suited(query))
    if reason := _ENGINES[wanted].objection(query):
        raise RecourseError(f"Engine {wanted!r} cannot express this problem: {reason}. Use 'auto' or 'smt'.")
    return wanted


def start(name: str, query: Query, deadline: Deadline, proved: Bound = 0) -> Engine:
    """No plan is known to cost less than `proved`."""
    if name == SCENARIOS:
        return ScenarioEngine(query, deadline, proved)
    entry = _ENGINES[name]
    if query.adversary is None:
        return entry.start(query, deadline)
    if entry.start_robust:
        return entry.start_robust(query, deadline, proved)
    return Relaxations(entry.start, query, deadline)


def any_plan(query: Query, wanted: str, deadline: Deadline, effort: float = math.inf) -> Answer:
    """A plan at any cost, a proof that there is none, or neither.

    Only box search counts its effort. While that is limited, it raises `TooHard` for all that it leaves open.
    Otherwise, what floats leave open goes to Z3.
    """
    name = choose(query, wanted)
    if name == "boxes":
        answer = boxes.any_plan(with_adversary(name, query), deadline, effort)
        if answer.is_decisive:
            return answer
        if effort < math.inf:
            raise TooHard
    if name == "milp" and milp.is_suited_to_any_plan(query):
        answer = _probe_at_any_cost(name, query, deadline)
        if answer.is_decisive:
            return answer
    return _probe_at_any_cost("smt", query, deadline)


def _probe_at_any_cost(name: str, query: Query, deadline: Deadline) -> Answer:
    return start(name, with_adversary(name, query), deadline).probe(math.inf)


def with_adversary(name: str, query: Query) -> Query:
    """The query, ready for this engine. One with several scenarios needs an adversary."""
    if len(query.scenarios) == 1:
        return query
    return replace(query, adversary=ScenarioAdversary(query, _ENGINES[name].slip_search))


def slip_search(name: str, query: Query, condition: Condition) -> SlipSearch:
    return _ENGINES[name].slip_search(query, condition)
