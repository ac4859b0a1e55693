"""Branch and bound over boxes of feature space, for tree ensembles. See docs/box-search.md."""

import time

from mace_causal.engines.protocol import Engine
from mace_causal.predictors.forms import Trees
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.expressions.tree import Predicate


def objection(query: Query) -> str | None:
    """Why the engine cannot take the query."""
    if isinstance(query.model, Predicate) or not isinstance(query.model.decision.form, Trees):
        return "it takes only trees and tree ensembles"
    if query.variants or query.slips:
        return "it does not take robust queries"
    return None


def start(query: Query, deadline: Deadline) -> Engine:
    started = time.monotonic()
    from mace_causal.engines.boxes.engine import BoxSearch

    assert not isinstance(query.model, Predicate)
    search = BoxSearch(query, query.model.decision, deadline)
    if search.warm_up():
        # What the first query of a process waits for is no measure of how hard it is.
        search.deadline = Deadline(deadline.at + time.monotonic() - started)
    return search


def is_suited(query: Query) -> bool:
    """Boxes fit splits badly that run across several features."""
    assert not isinstance(query.model, Predicate)
    form = query.model.decision.form
    return isinstance(form, Trees) and all(isinstance(axis, str) for axis in form.axes)
