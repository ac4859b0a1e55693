"""The encoders' formulas on Z3, in exact arithmetic: the reference for the other engines."""

from mace_causal.engines.protocol import Engine
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query


def start(query: Query, deadline: Deadline) -> Engine:
    from mace_causal.engines.smt.engine import Smt

    return Smt(query, deadline)
