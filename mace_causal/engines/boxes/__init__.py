"""Branch and bound over boxes of feature space, for tree ensembles. See docs/box-search.md."""

from mace_causal.engines.protocol import Engine
from mace_causal.predictors.conditions import Predictor
from mace_causal.predictors.forms import Decision
from mace_causal.runtime.deadline import CLOCK, Deadline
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
    # What the first query of a process waits for is no measure of how hard it is.
    with CLOCK.stopped():
        from mace_causal.engines.boxes.engine import BoxSearch

    decision = _decision_by_trees(query)
    assert decision is not None
    search = BoxSearch(query, decision, deadline)
    with CLOCK.stopped():
        search.warm_up()
    return search


def _decision_by_trees(query: Query) -> Decision | None:
    model = query.conditions[0]
    return model.decision if isinstance(model, Predictor) and model.decision.form.tree_nodes else None
