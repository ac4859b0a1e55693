"""Branch and bound over boxes of feature space, for sums of trees and ramps. See docs/box-search.md."""

import math

from mace_causal.engines import smt
from mace_causal.engines.boxes.reference import start_reference
from mace_causal.engines.boxes.scope import along_features, in_boxes, suits_boxes
from mace_causal.engines.protocol import Answer, Engine, SlipSearch
from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.predictors.forms import Form
from mace_causal.runtime.deadline import CLOCK, Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.numbers import Bound

_MANY_NODES = 1000


def objection(query: Query) -> str | None:
    """Why the engine cannot take the query."""
    return None if in_boxes(query.conditions[0]) else "it takes only trees, scorecards and ensembles of them"


def is_suited(query: Query) -> bool:
    """Beside the model, boxes can take any linear condition, but they cannot bound a network."""
    model, *others = (c for c in query.conditions if isinstance(c, Predictor))
    return suits_boxes(model.decision) and all(
        suits_boxes(other.decision) or (other.decision.form.is_affine and not other.decision.form.is_curved)
        for other in others
    )


def is_large(form: Form) -> bool:
    """A smaller model is not worth compiling the search by score."""
    return form.tree_nodes >= _MANY_NODES


def start(query: Query, deadline: Deadline) -> Engine:
    # What the first query of a process waits for is no measure of how hard it is.
    with CLOCK.stopped():
        from mace_causal.engines.boxes.engine import BoxSearch

    model = in_boxes(query.conditions[0])
    assert model is not None
    return BoxSearch(query, model.decision, deadline)


def any_plan(query: Query, deadline: Deadline, effort: float) -> Answer:
    """A plan at any cost, a proof that there is none, or neither. Raises `TooHard` if the effort runs out."""
    with CLOCK.stopped():
        from mace_causal.engines.boxes.by_score import search_by_score
        from mace_causal.engines.boxes.cutoffs import GrowingCutoff
        from mace_causal.engines.boxes.grid import has_grid

    model = in_boxes(query.conditions[0])
    assert model is not None
    if is_large(model.decision.form) and has_grid(model.decision):
        answer = search_by_score(query, model.decision, deadline, effort)
        if answer.is_decisive:
            return answer
    search = start(query, deadline) if query.adversary is None else start_robust(query, deadline, 0)
    return search.first_plan(effort) if isinstance(search, GrowingCutoff) else search.probe(math.inf)


def start_robust(query: Query, deadline: Deadline, proved: Bound) -> Engine:
    with CLOCK.stopped():
        from mace_causal.engines.boxes.robust import RobustBoxSearch

    model = in_boxes(query.conditions[0])
    assert model is not None
    if not along_features(model):
        return start_reference(query, deadline)
    return RobustBoxSearch(query, model, deadline, proved)


def slip_search(query: Query, condition: Condition) -> SlipSearch:
    """A cut-off on a softmax does not come apart into one question for each output, so it takes formulas."""
    model, in_formulas = along_features(condition), smt.slip_search(query, condition)
    if model is None or model.decision.odds is not None:
        return in_formulas
    with CLOCK.stopped():
        from mace_causal.engines.boxes.rejected_landings import SlipsInBoxes

    return SlipsInBoxes(query, model.decision, in_formulas)
