"""The encoders' formulas as a mixed-integer program on HiGHS. See docs/milp.md."""

from fractions import Fraction

from mace_causal.engines import smt
from mace_causal.engines.protocol import Engine, SlipSearch
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query

_FINEST_EPSILON = Fraction(1, 10**7)


def is_suited(query: Query) -> bool:
    """Z3's clauses do better on trees than their weak relaxation does, but nothing helps Z3 with neurons."""
    has_trees = any(form.tree_nodes for form in query.forms)
    has_neurons = any(form.neurons for form in query.forms)
    return query.epsilon >= _FINEST_EPSILON and (has_neurons or not has_trees)


def is_suited_to_any_plan(query: Query) -> bool:
    """A cheapest point lies where a curve's enclosure is wrong, so Z3 comes on some plan far sooner."""
    return not query.is_curved and not any(form.is_curved for form in query.forms)


def start(query: Query, deadline: Deadline) -> Engine:
    from mace_causal.engines.milp.engine import Milp

    return Milp(query, deadline)


def slip_search(query: Query, condition: Condition) -> SlipSearch:
    """Trees and text go straight to Z3: a text's ties are exact, and its programs are small."""
    if not condition.forms or any(form.tree_nodes for form in condition.forms):
        return smt.slip_search(query, condition)
    from mace_causal.engines.failing_slip import SlipsInFormulas
    from mace_causal.engines.milp.slips import WorstSlip

    return SlipsInFormulas(query, lambda encoding: WorstSlip(encoding).solve, smt.slip_solver)
