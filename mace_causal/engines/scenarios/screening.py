"""For many boxes at once: the scenarios in which none of a box's plans works, and those in which all do."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from mace_causal.engines.scenarios.acceptance import meets
from mace_causal.engines.scenarios.action_boxes import NO, YES, ActionSpace, Boxes
from mace_causal.engines.scenarios.enclosures import ROUNDING, Arithmetic, Enclosure, Truth, where
from mace_causal.engines.scenarios.expressions import Evaluator
from mace_causal.semantics.statement import Assignment
from mace_causal.spec.noise.evaluation import as_floats
from mace_causal.spec.numbers import Bools, Ints


def screened(space: ActionSpace, boxes: Boxes, ceiling: float) -> Boxes:
    """Those that may hold a plan this cheap which works in enough scenarios."""
    scenario, box = np.nonzero(boxes.undecided)
    if len(box):
        with np.errstate(all="ignore"):
            works = _works(space, boxes, ceiling, box, scenario)
        can_hold, can_fail = (np.broadcast_to(can[0], len(box)) for can in works[:2])
        undecided = np.zeros_like(boxes.undecided)
        undecided[scenario, box] = can_hold & can_fail
        wins = boxes.wins + np.bincount(box[can_hold & ~can_fail], minlength=len(boxes))
        shares = np.broadcast_to(np.nan_to_num(works.blame[:, 0]), (len(space.choices), len(box)))
        blame = as_floats([np.bincount(box, row, len(boxes)) for row in shares]).reshape(boxes.blame.shape)
        boxes = replace(boxes, undecided=undecided, wins=wins, blame=blame)
    return boxes[boxes.wins + boxes.undecided.sum(axis=0) >= space.query.request.required]


def _works(space: ActionSpace, boxes: Boxes, ceiling: float, box: Ints, scenario: Ints) -> Truth:
    query, arithmetic = space.query, Arithmetic(space.budget(boxes, ceiling)[box], len(space.choices))
    evaluator, statement = (
        Evaluator(query, arithmetic, boxes, box, scenario),
        query.statement(query.scenarios[0]),
    )
    truths = []
    for name, assignment in statement.assignments.items():
        is_untouched = _none_taken(evaluator, assignment.moved_by)
        value = old = evaluator.old(name)
        if not is_untouched.all():
            value = where(is_untouched, old, evaluator.enclose(assignment.natural, name))
        keeps_limits = is_untouched
        if name in query.levers:
            lever, taken = space.choices.index(name), evaluator.taken[name]
            change = _change(space, boxes, lever, box, arithmetic)
            if query.levers[name].is_soft:
                value = where(taken == NO, value, arithmetic.sum([1.0, 1.0], [value, change]))
            elif (taken != NO).any():
                # A change of 0 stands for no action too, as long as nothing else moves the variable.
                moved = arithmetic.sum([1.0, 1.0], [old, change])
                either = arithmetic.choose(evaluator.takes(name), moved, value)
                value = where(is_untouched & (taken != NO), moved, either)
                keeps_limits = keeps_limits | (taken == YES)
            is_untouched = is_untouched & (taken == NO)
        evaluator.new[name], evaluator.rests[name] = value, is_untouched
        truths.append(_within_limits(arithmetic, value, assignment, keeps_limits))
    truths += (evaluator.enclose(c.predicate.tree) for c in (*query.constraints, *statement.constraints))
    return arithmetic.all_of([*truths, *(meets(evaluator, condition) for condition in query.conditions)])


def _none_taken(evaluator: Evaluator, choices: frozenset[str]) -> Bools:
    return reduce(np.logical_and, (evaluator.taken[c] == NO for c in choices), np.ones((1, 1), dtype=bool))


def _change(space: ActionSpace, boxes: Boxes, lever: int, box: Ints, arithmetic: Arithmetic) -> Enclosure:
    """In the feature's own units."""
    low, high, corner = (table[lever, None][:, box] for table in (boxes.low, boxes.high, boxes.corner))
    is_mine = np.arange(len(space.choices))[:, None, None] == lever
    is_endless, slopes = np.isinf(high - low), is_mine[: len(space.levers)] * (high > low).astype(float)
    blame = is_mine * np.minimum(high - low, 1e6 * space.sizes[lever])
    steps = Enclosure(
        corner, slopes, np.where(is_endless, np.inf, 0.0), low, high, blame, np.zeros((1, 1), bool)
    )
    return steps if space.units[lever] == 1 else arithmetic.sum([float(space.units[lever])], [steps])


def _within_limits(arithmetic: Arithmetic, value: Enclosure, limits: Assignment, is_certain: Bools) -> Truth:
    """A lever's own range keeps to the limits, so only what the parents do can break them."""
    low, high = float(limits.low), float(limits.high)
    slack = ROUNDING * sum(abs(end) for end in (low, high) if math.isfinite(end))
    can_hold = (value.high >= low - slack) & (value.low <= high + slack) & ~value.is_void
    can_fail = (value.low < low) | (value.high > high) | value.is_void
    return arithmetic.truth(can_hold | is_certain, can_fail & ~is_certain, value.blame)
