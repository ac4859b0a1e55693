"""A network over linear equations, by splitting the ranges of the actions instead of the neurons.

The MILP engine tries this first, and encodes formulas only for what it leaves open. See docs/milp.md.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

import numpy as np

from mace_causal.engines.linear.changes import Changes, is_linear_in
from mace_causal.engines.networks.search import Search
from mace_causal.engines.protocol import Answer
from mace_causal.predictors.conditions import Predictor
from mace_causal.predictors.forms import Network
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.spec.numbers import Bound, to_float

_MOST_NEURONS = 1024
"""A node's work grows with the cube of this, and nothing can interrupt it."""
_MOST_CUT_OFF = 6
"""Each variable that an action can cut off from its parents doubles the search."""


def suits(query: Query) -> bool:
    model = query.conditions[0]
    if not isinstance(model, Predictor) or model.decision.odds is not None:
        return False
    network = model.decision.form
    if not isinstance(network, Network) or not 0 < network.neurons <= _MOST_NEURONS:
        return False
    if network.activation == "identity" or not is_linear_in(query, network.terms):
        return False
    moving = query.statement(query.scenarios[0]).assignments
    cut_off = sum(moving[name].follows_parents and not lever.is_soft for name, lever in query.levers.items())
    return cut_off <= _MOST_CUT_OFF


def solve(query: Query, threshold: Bound, deadline: Deadline) -> Answer:
    """A bound, and a candidate that reaches it. If the search gave up, any plan that it found instead."""
    network = query.forms[0]
    assert isinstance(network, Network)
    changes = Changes(query)
    if not changes.program.costs:
        return Answer()

    def rounded(point: Mapping[int, float]) -> Replayed | None:
        candidate = changes.plan(point)
        budget = cost_of(query.request, candidate) + query.epsilon / 4
        with suppress(OutOfTime):
            return round_to_working_plan(query, candidate, budget, deadline)
        return None

    # The search is blind to some rules, and so it must leave time for the formulas.
    has_rules = query.request.rules or query.constraints or len(query.conditions) > 1
    with np.errstate(all="ignore"):
        search = Search(
            changes,
            network,
            lambda point: rounded(point) is not None,
            deadline.halfway() if has_rules else deadline,
        )
        search.run(min(to_float(threshold), math.inf if changes.holds_every_plan else changes.ceiling))
    bound = threshold if search.bound >= to_float(threshold) else Fraction(search.bound)
    if search.best is None:
        return Answer(None, bound, "duals")
    if search.is_closed:
        return Answer(None, bound, "duals", changes.plan(search.best))
    return Answer(rounded(search.best), bound, "duals")
