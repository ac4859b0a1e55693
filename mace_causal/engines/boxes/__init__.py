"""Branch and bound over boxes of feature space, for tree ensembles. See docs/box-search.md."""

import time

from mace_causal.engines.protocol import Engine
from mace_causal.predictors.conditions import Predictor
from mace_causal.predictors.forms import Decision
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query


def objection(query: Query) -> str | None:
    """Why the engine cannot take the query."""
    if _decision_by_trees(query) is None:
        return "it takes only trees and tree ensembles"
    return "it does not take robust queries" if len(query.conditions) > 1 else None


def is_suited(query: Query) -> bool:
    """Boxes fit splits badly that run across several features."""
    return all(form.is_axis_aligned for form in query.forms)


def start(query: Query, deadline: Deadline) -> Engine:
    started, decision = time.monotonic(), _decision_by_trees(query)
    from mace_causal.engines.boxes.engine import BoxSearch

    assert decision is not None
    search = BoxSearch(query, decision, deadline)
    if search.warm_up():
        # What the first query of a process waits for is no measure of how hard it is.
        search.deadline = Deadline(deadline.at + time.monotonic() - started)
    return search


def _decision_by_trees(query: Query) -> Decision | None:
    model = query.conditions[0]
    return model.decision if isinstance(model, Predictor) and model.decision.form.tree_nodes else None
