"""Depth-first branch and bound over boxes. It keeps its state in arrays, so it can stop and go on."""

import math

import numpy as np

from . import arrays
from .arrays import Extended, Floats, Forest, Leaves, Program, Record, Scratch, Stack
from .box import copy
from .extended_bounds import extended_bounds
from .jit import accessor, compiled, entry, inlined, phase
from .knapsack_bound import knapsack_bound, parts_per_cost, tabulate_gains
from .leaves import collect_leaves, prune_leaves, set_move_costs
from .points import cheapest_point
from .propagation import least_cost, propagate
from .ramps import add_curves, any_ramp_edge
from .splitting import any_leaf_edge, branching_register, far_half, most_underestimated, split

_LOOSE = 0.6
"""Past this share of the slack, the cost's bound is worth a split before the trees are."""
_MOST_STALLS = 20_000


@entry
def explore(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    until: int,
    extended: Extended | None,
) -> int:
    """Search on until the effort reaches `until`, or something needs Python.

    It is compiled apart for each type of `extended`, and with None, all that follows from that is left out.
    """
    status = scratch.status[0]
    while status.depth >= 0:
        if status.effort >= until:
            return arrays.PAUSED
        if status.depth + 1 == len(stack.boxes):
            return arrays.STACK_FULL
        status.effort += 4 * len(program.steps) + len(forest.roots) + 1

        # Bound the cost, and choose a cheap point. The first box of a pass also lists the leaves.
        violated = _bound(program, stack, scratch)
        if not status.collected and status.bound < math.inf:
            if not collect_leaves(program, forest, leaves, stack, scratch, _slack(status)):
                return arrays.LEAVES_FULL
            if status.depth < 0:
                break

        # Prune: by what each tree can reach alone, by the point if it is a better plan, and by the knapsack.
        outcome = _prune(program, forest, leaves, stack, scratch, extended)
        if outcome in (arrays.EMPTY, arrays.NARROWED):
            continue
        failing = _try_point(program, forest, scratch)
        is_plan = failing < 0 and violated < 0 and outcome == arrays.KEPT
        is_better = is_plan and status.cost < status.best
        if is_better and not status.replayed:
            if status.verifying or status.asking:
                status.replayed = True
                return arrays.CANDIDATE
            _keep_point(forest, scratch)
            continue
        status.replayed = False
        stays, side, edge = _prune_by_knapsack(program, forest, leaves, stack, scratch, failing, extended)
        if not stays:
            continue

        # Split: for a tighter bound on the cost, or else where the knapsack says, or else at any leaf.
        # A better plan that Python turned down is in a near tie, and only the leaves can split that off.
        by_leaves = status.verifying or is_better
        if not by_leaves:
            side, edge = _split_for_cost(program, stack, scratch, failing, violated, side, edge)
            if _is_stalled(status, failing < 0, side < 0 and outcome == arrays.KEPT):
                return arrays.STALLED
        if side < 0:
            if status.verifying and _failing_output(forest, scratch.sums[arrays.LEAST], 1.0) < 0:
                return arrays.ACCEPTED_BOX
            side, edge = any_leaf_edge(leaves, stack, scratch)
        if extended is not None and side < 0:
            side, edge = any_ramp_edge(program, forest, stack.boxes[status.depth], scratch)
        if side < 0:
            return arrays.NEAR_TIE if by_leaves else arrays.STALLED
        split(program, stack, status.depth, side, edge)
        status.depth += 1
    return arrays.FINISHED


@accessor
def lower_cutoff(status: Record, cost: float) -> None:
    """Note a better plan. Along a ramp the next is often just a hair better, so the cutoff bisects."""
    drop = max(status["gap"], (cost - status["proved"]) / 2 if status["bisecting"] else 0.0)
    status["best"], status["cutoff"] = cost, min(status["cutoff"], cost - drop)


@inlined
def _slack(status: Record) -> float:
    """What the cutoff leaves to spend beyond the box's bound."""
    return float(status.cutoff * (1 + 1e-12) - status.bound)


@phase
def _bound(program: Program, stack: Stack, scratch: Scratch) -> int:
    """Bound the box's cost and choose its point. Returns the first step that the point violates, or -1."""
    status = scratch.status[0]
    box = stack.boxes[status.depth]
    status.bound, curvature = propagate(program, box, scratch.box_paid, status.cutoff)
    if status.bound == math.inf:
        return -1
    violated = cheapest_point(program, box, scratch)
    set_move_costs(program, scratch, box, curvature)
    return violated


@phase
def _prune(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    extended: Extended | None,
) -> int:
    """Drop the leaves that are out of reach, and the box if the best of the rest are not accepted."""
    status, outcome = scratch.status[0], arrays.EMPTY
    if status.bound < math.inf:
        outcome = prune_leaves(program, forest, leaves, stack, scratch, _slack(status))
    if extended is not None and outcome != arrays.EMPTY:
        status.effort += 4 * len(forest.ramps)
        add_curves(program, forest, stack.boxes[status.depth], scratch)
    if outcome == arrays.EMPTY or _failing_output(forest, scratch.sums[arrays.GREATEST], 0.0) >= 0:
        status.depth, status.replayed = status.depth - 1, False
        return arrays.EMPTY
    return outcome


@phase
def _try_point(program: Program, forest: Forest, scratch: Scratch) -> int:
    """Note what the box's point costs. Returns the output on which the trees reject it, or -1."""
    scratch.status[0].cost = least_cost(program, scratch.point, scratch.point_paid)[0]
    return _failing_output(forest, scratch.sums[arrays.AT_POINT], 0.0)


@phase
def _keep_point(forest: Forest, scratch: Scratch) -> None:
    status = scratch.status[0]
    if status.climbing:
        forest.needed[0] = scratch.sums[arrays.AT_POINT, 0] + forest.error[0]
    else:
        lower_cutoff(status, status.cost)
    copy(scratch.point, scratch.best)


@phase
def _prune_by_knapsack(
    program: Program,
    forest: Forest,
    leaves: Leaves,
    stack: Stack,
    scratch: Scratch,
    failing: int,
    extended: Extended | None,
) -> tuple[bool, int, float]:
    """Whether the box stays as it is, and the side and edge at which the failing output gains most, or -1."""
    status, sums, shortfall = scratch.status[0], scratch.sums, 0.0
    if failing >= 0:
        shortfall = _needed(forest, sums[arrays.GREATEST], failing) - sums[arrays.AT_POINT, failing]
    if not shortfall > 0:
        return True, -1, 0.0
    box, scale = stack.boxes[status.depth], parts_per_cost(_slack(status))
    if extended is None:
        none = int(np.int64(0))  # a literal 0 would have the function compiled twice
        noted, listed = tabulate_gains(program, forest, leaves, stack, scratch, failing, scale, none)
        outcome, side, edge = knapsack_bound(program, leaves, box, scratch, noted, listed, shortfall, scale)
    else:
        outcome, side, edge = extended_bounds(
            program, forest, leaves, stack, scratch, extended, failing, shortfall, _slack(status)
        )
    if outcome == arrays.EMPTY:
        status.depth -= 1
    return outcome == arrays.KEPT, side, edge


@phase
def _split_for_cost(
    program: Program, stack: Stack, scratch: Scratch, failing: int, violated: int, side: int, edge: float
) -> tuple[int, float]:
    """A split on a range or an action, if the cost's bound is loose enough. Otherwise the split given."""
    status = scratch.status[0]
    box, loose = stack.boxes[status.depth], max(_LOOSE * _slack(status), status.gap)
    if failing < 0 or violated >= 0 or status.cost - status.bound > loose:
        step = violated if violated >= 0 else most_underestimated(program, scratch)
        register, worth = branching_register(program, box, step)
        if register >= 0 and (failing < 0 or worth > loose):
            half = far_half(program, box, scratch.point, register)
            if half[0] >= 0:
                return half
    return side, edge


@inlined
def _is_stalled(status: Record, accepted: bool, no_split: bool) -> bool:
    """Count this split, and say whether splitting has stopped leading to a plan at the bound."""
    status.stalls = status.stalls + 1 if accepted else max(status.stalls - 2, 0)
    return bool(status.stalls > _MOST_STALLS or (accepted and no_split))


@compiled
def _failing_output(forest: Forest, sums: Floats, errors: float) -> int:
    """The output that most keeps these sums, less this many rounding errors, from being accepted; or -1."""
    worst, least, odds = -1, math.inf, 0.0
    for output in range(len(sums)):
        margin = (sums[output] - errors * forest.error[output] - forest.needed[output]) / forest.scale[output]
        if margin < least:
            worst, least = output, margin
        if forest.odds < math.inf:
            odds += math.exp(-margin - 1 / forest.scale[output])
    return worst if least < 0 or odds > forest.odds else -1


@compiled
def _needed(forest: Forest, most: Floats, output: int) -> float:
    """The least sum that an output needs, when the others are at their greatest."""
    room = forest.odds
    for other in range(len(most) if room < math.inf else 0):
        if other != output:
            room -= math.exp((forest.needed[other] - most[other] - 1) / forest.scale[other]) * (1 - 1e-12)
    extra = np.floor(-math.log(room) * forest.scale[output]) - 2 if 0 < room < 1 else 0.0
    return float(forest.needed[output] + max(extra, 0.0))
