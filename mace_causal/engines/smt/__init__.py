"""The encoders' formulas on Z3, in exact arithmetic: the reference for the other engines."""

from mace_causal.engines.protocol import Engine, SlipSearch
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query


def start(query: Query, deadline: Deadline) -> Engine:
    from mace_causal.engines.smt.engine import Smt

    return Smt(query, deadline)


def slip_search(query: Query, condition: Condition) -> SlipSearch:
    import z3

    from mace_causal.engines.failing_slip import SlipsInFormulas
    from mace_causal.engines.smt.z3_solver import Z3Solver

    return SlipsInFormulas(query, lambda formulas: Z3Solver(formulas, z3.Context(), formulas.deadline).solve)
