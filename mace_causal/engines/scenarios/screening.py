"""For many boxes at once: the scenarios in which none of a box's plans works, and those in which all do."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mace_causal.engines.scenarios.acceptance import meets
from mace_causal.engines.scenarios.action_boxes import NO, YES, ActionSpace, Boxes
from mace_causal.engines.scenarios.enclosures import ROUNDING, Arithmetic, Enclosure, Truth, where
from mace_causal.engines.scenarios.expressions import Evaluator
from mace_causal.engines.scenarios.jumps import Case, Jumps
from mace_causal.semantics.statement import Assignment
from mace_causal.spec.noise.evaluation import as_floats
from mace_causal.spec.numbers import Bools, Ints

_DEEPEST_CASES = 3


def screened(space: ActionSpace, boxes: Boxes, ceiling: float) -> Boxes:
    """Those that may hold a plan this cheap which works in enough scenarios."""
    boxes = _decided(space, boxes, ceiling, {}, ())[0]
    return boxes[_may_do(space, boxes)]


def survive_cases(space: ActionSpace, boxes: Boxes, ceiling: float) -> Bools:
    """For each box: whether it still may, on some side of each of the first few jumps that it straddles."""
    survives, origin = np.zeros(len(boxes), dtype=bool), np.arange(len(boxes))
    sites, assumed = dict[Hashable, int](), list[Case]()
    while len(boxes):
        boxes, split, case = _decided(space, boxes, ceiling, sites, assumed)
        may_do = _may_do(space, boxes)
        is_last = ~np.isin(np.arange(len(boxes)), split) | (len(assumed) == _DEEPEST_CASES)
        survives[origin[may_do & (is_last | (boxes.wins >= space.query.request.required))]] = True
        kept = np.flatnonzero(may_do[split] & ~survives[origin[split]])
        assumed = [*(earlier.picked(split[kept]) for earlier in assumed), case.picked(kept)]
        boxes, origin = boxes[split[kept]], origin[split[kept]]
    return survives


def _may_do(space: ActionSpace, boxes: Boxes) -> Bools:
    return np.asarray(boxes.wins + boxes.undecided.sum(axis=0) >= space.query.request.required)


def _decided(
    space: ActionSpace, boxes: Boxes, ceiling: float, sites: dict[Hashable, int], assumed: Sequence[Case]
) -> tuple[Boxes, Ints, Case]:
    """The boxes with all scenarios decided that can be, and the cases that could decide more."""
    scenario, box = np.nonzero(boxes.undecided)
    jumps = Jumps(sites, assumed, box, scenario)
    if not len(box):
        return boxes, *jumps.next_cases(np.zeros(0, dtype=bool))
    with np.errstate(all="ignore"):
        arithmetic = Arithmetic(space.budget(boxes, ceiling)[box], len(space.choices))
        evaluator = Evaluator(space.query, arithmetic, jumps, boxes.taken[:, box], scenario)
        works = _works(space, boxes, box, evaluator)
    can_hold, can_fail = (np.broadcast_to(can[0], len(box)) for can in (works.can_hold, works.can_fail))
    undecided = np.zeros_like(boxes.undecided)
    undecided[scenario, box] = can_hold & can_fail
    wins = boxes.wins + np.bincount(box[can_hold & ~can_fail], minlength=len(boxes))
    shares = np.broadcast_to(np.nan_to_num(works.blame[:, 0]), (len(space.choices), len(box)))
    blame = as_floats([np.bincount(box, row, len(boxes)) for row in shares]).reshape(boxes.blame.shape)
    return replace(boxes, undecided=undecided, wins=wins, blame=blame), *jumps.next_cases(can_hold & can_fail)


def _works(space: ActionSpace, boxes: Boxes, box: Ints, evaluator: Evaluator) -> Truth:
    query, arithmetic = space.query, evaluator.arithmetic
    statement = query.statement(query.scenarios[0])
    truths = []
    for name, assignment in statement.assignments.items():
        is_untouched = _none_taken(evaluator, assignment.moved_by)
        value = old = evaluator.old(name)
        if not is_untouched.all():
            value = where(is_untouched, old, evaluator.enclose(assignment.natural, name))
        keeps_limits = is_untouched
        is_certain = np.where(
            is_untouched, evaluator.is_certain([name]), evaluator.is_fixed(assignment.natural)
        )
        if name in query.levers:
            lever, taken = space.choices.index(name), evaluator.taken[name]
            change = _change(space, boxes, lever, box, arithmetic)
            if query.levers[name].is_soft:
                value = where(taken == NO, value, arithmetic.sum([1.0, 1.0], [value, change]))
                keeps_limits = keeps_limits & ((taken == NO) | (not assignment.moved_by))
            elif (taken != NO).any():
                # A change of 0 stands for no action too, as long as nothing else moves the variable.
                moved = arithmetic.sum([1.0, 1.0], [old, change])
                either = arithmetic.choose(evaluator.takes(name), moved, value)
                value = where(is_untouched & (taken != NO), moved, either)
                keeps_limits, is_certain = keeps_limits | (taken == YES), is_certain | (taken == YES)
            is_untouched = is_untouched & (taken == NO)
        evaluator.new[name], evaluator.rests[name], evaluator.certain[name] = value, is_untouched, is_certain
        truths.append(_within_limits(arithmetic, value, assignment, keeps_limits))
    truths += (evaluator.enclose(c.predicate.tree) for c in (*query.constraints, *statement.constraints))
    return arithmetic.all_of([*truths, *(meets(evaluator, condition) for condition in query.conditions)])


def _none_taken(evaluator: Evaluator, choices: frozenset[str]) -> Bools:
    return reduce(
        np.logical_and, (~evaluator.takes(c).can_hold for c in choices), np.ones((1, 1), dtype=bool)
    )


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
