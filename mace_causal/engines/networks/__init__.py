"""A network over linear equations, by splitting the ranges of the actions instead of the neurons.

The MILP engine tries this first, and encodes formulas only for what it leaves open. See docs/milp.md.
"""

import math
from contextlib import suppress
from fractions import Fraction

from mace_causal.engines.linear.changes import Changes, is_linear_in
from mace_causal.engines.networks.search import Search
from mace_causal.engines.protocol import Answer
from mace_causal.predictors.conditions import Predictor
from mace_causal.predictors.forms import Network
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import cost_of
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.spec.numbers import Bound, to_float

_MOST_CUT_OFF = 6
"""Each variable that an action can cut off from its parents doubles the search."""


def suits(query: Query) -> bool:
    model = query.conditions[0]
    if not isinstance(model, Predictor) or model.decision.odds is not None:
        return False
    network = model.decision.form
    if not isinstance(network, Network) or not network.neurons or network.activation == "identity":
        return False
    if not is_linear_in(query, network.terms):
        return False
    moving = query.statement(query.scenarios[0]).assignments
    cut_off = sum(moving[name].follows_parents and not lever.is_soft for name, lever in query.levers.items())
    return cut_off <= _MOST_CUT_OFF


def solve(query: Query, threshold: Bound, deadline: Deadline) -> Answer:
    """A bound, and a candidate that reaches it. If the search gave up, any plan that it found instead."""
    network = query.forms[0]
    assert isinstance(network, Network)
    changes = Changes(query)
    search = Search(changes, network, 0.3 * to_float(query.epsilon), deadline)
    search.run(min(to_float(threshold), math.inf if changes.holds_every_plan else changes.ceiling))
    bound = threshold if search.bound >= to_float(threshold) else Fraction(search.bound)
    if search.best is None:
        return Answer(None, bound, "duals")
    candidate = changes.plan(search.best)
    if search.is_closed:
        return Answer(None, bound, "duals", candidate)
    budget = cost_of(query.request, candidate) + query.epsilon / 4
    with suppress(OutOfTime):
        return Answer(round_to_working_plan(query, candidate, budget, deadline), bound, "duals")
    return Answer(None, bound, "duals")
