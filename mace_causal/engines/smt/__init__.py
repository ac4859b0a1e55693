"""The encoders' formulas on Z3, in exact arithmetic: the reference for the other engines."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from mace_causal.engines.protocol import Engine, SlipSearch
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query

if TYPE_CHECKING:
    from mace_causal.encoders.counterexample import Counterexamples
    from mace_causal.encoders.linear import Values


def start(query: Query, deadline: Deadline) -> Engine:
    from mace_causal.engines.smt.engine import Smt

    return Smt(query, deadline)


def slip_search(query: Query, condition: Condition) -> SlipSearch:
    from mace_causal.engines.failing_slip import SlipsInFormulas

    return SlipsInFormulas(query, slip_solver)


def slip_solver(encoding: "Counterexamples") -> "Callable[[], Values | None]":
    import z3

    from mace_causal.engines.smt.z3_solver import Z3Solver

    return Z3Solver(encoding.formulas, z3.Context(), encoding.formulas.deadline).solve
