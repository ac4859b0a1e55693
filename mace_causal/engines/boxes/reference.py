"""The engine that takes over what box search leaves open."""

from mace_causal.engines import milp, smt
from mace_causal.engines.protocol import Engine
from mace_causal.engines.relaxations import Relaxations
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query


def start_reference(query: Query, deadline: Deadline) -> Engine:
    start = milp.start if milp.is_suited(query) else smt.start
    return start(query, deadline) if query.adversary is None else Relaxations(start, query, deadline)
