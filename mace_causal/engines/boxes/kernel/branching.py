"""Depth-first branch and bound over boxes. It keeps its state in arrays, so it can stop and go on."""

import math

import numpy as np

from mace_causal.engines.boxes.kernel.arrays import (
    ACCEPTED_BOX,
    CANDIDATE,
    FINISHED,
    IF,
    LEAVES_FULL,
    NEAR_TIE,
    PAUSED,
    STACK_FULL,
    STALLED,
    SUM,
    VARIABLE,
    Floats,
    Forest,
    Leaves,
    Program,
    Scratch,
    Stack,
)
from mace_causal.engines.boxes.kernel.intervals import ends
from mace_causal.engines.boxes.kernel.jit import compiled, entry
from mace_causal.engines.boxes.kernel.knapsack_bound import HOPELESS, MOVED, knapsack_bound
from mace_causal.engines.boxes.kernel.leaves import (
    EMPTY,
    KEPT,
    NARROWED,
    collect_leaves,
    prune_leaves,
    survey,
)
from mace_causal.engines.boxes.kernel.propagation import least_cost

_LOOSE = 0.6
"""Past this share of the slack budget, the cost's bound is worth a split before the trees are."""
_MOST_STALLS = 20_000


@compiled
def _worst_output(forest: Forest, sums: Floats, errors: float) -> int:
    """The output that most keeps these sums from being accepted, or -1."""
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


@compiled
def _width(box: Floats, register: int) -> float:
    return float(-box[2 * register + 1] - box[2 * register])


@compiled
def _branching_register(program: Program, box: Floats, index: int) -> tuple[int, float]:
    """Follow a step back to a register whose range leaves it open, and say what that range costs; or -1."""
    while index >= 0:
        step, register = program.steps[index], -1
        if step.code == VARIABLE:
            variable = program.variables[step.first]
            must, may = ends(box, variable.acts)
            if must < may and variable.driven:
                return variable.acts, math.inf
            own = _width(box, variable.value)
            if may and not (variable.soft and _width(box, variable.natural) > own / 4):
                if (
                    own > (0.0 if program.whole[variable.value] else 4 * variable.negligible)
                    and own < math.inf
                ):
                    return variable.value, own * variable.rate if variable.rate else variable.fixed_cost
                if must < may:
                    return variable.acts, math.inf
                if not variable.soft:
                    break
            register = variable.natural
        else:
            widest = 0.0
            for at in range(step.first, step.last):
                width = _width(box, program.args[at]) * (
                    abs(program.weights[at]) if step.code == SUM else 1.0
                )
                if step.code == IF and at > step.first:
                    # The condition if it is open, or else the branch that it takes.
                    taken = at - step.first == (1 if box[2 * program.args[step.first]] > 0 else 2)
                    width = width if taken and register < 0 else 0.0
                if width > widest:
                    register, widest = program.args[at], width
        if register < 0:
            break
        if program.whole[register] and _width(box, register) == 1 and abs(box[2 * register]) < 2**52:
            return register, math.inf
        index = program.defined_by[register]
    return -1, 0.0


@compiled
def _most_underestimated(program: Program, paid: Floats) -> int:
    """The step of the variable on which the box's point most overspends the bound."""
    step, most = -1, 0.0
    for index in range(len(program.variables)):
        excess = paid[1, index, 0] - paid[0, index, 0]
        excess += (program.l2 + program.linf) * (paid[1, index, 1] - paid[0, index, 1])
        if excess > most:
            step, most = program.defined_by[program.variables[index].value], excess
    return step


@compiled
def _halfway(program: Program, box: Floats, point: Floats, register: int) -> tuple[int, float]:
    """The half of a register's range that lies away from the point."""
    side = 2 * register
    if point[side] > box[side] / 2 - box[side + 1] / 2:
        side += 1
    middle = box[side] / 2 - box[side ^ 1] / 2
    edge = np.floor(middle) + 1 if program.whole[register] else middle
    return side if box[side] < edge <= -box[side ^ 1] else -1, edge


@compiled
def _any_edge(leaves: Leaves, stack: Stack, scratch: Scratch) -> tuple[int, float]:
    """An edge between the point and the leaf whose score differs most; -1 if no tree has two leaves."""
    counts, chosen, most = stack.counts[scratch.status[0].depth], -1, -1.0
    for tree in range(len(counts)):
        for at in range(leaves.starts[tree], leaves.starts[tree] + counts[tree]):
            leaf, distance = leaves.order[at], 0.0
            for output in range(leaves.scores.shape[1]):
                distance = max(
                    distance, abs(leaves.scores[leaf, output] - scratch.point_scores[tree, output])
                )
            if leaves.unmet[leaf] and distance > most:
                chosen, most = leaf, distance
    if chosen >= 0:
        for condition in range(leaves.conditions[chosen], leaves.conditions[chosen + 1]):
            if leaves.edges[condition] > scratch.move_costs[leaves.sides[condition]].start:
                return np.int64(leaves.sides[condition]), leaves.edges[condition]  # type: ignore[return-value]
    return -1, 0.0


@compiled
def _split(program: Program, stack: Stack, depth: int, side: int, edge: float) -> None:
    """Keep what falls short of the edge at this depth, and put the rest on top of it."""
    for at in range(stack.boxes.shape[1]):
        stack.boxes[depth + 1, at] = stack.boxes[depth, at]
    for at in range(stack.counts.shape[1]):
        stack.counts[depth + 1, at] = stack.counts[depth, at]
    for at in range(stack.fixed_scores.shape[1]):
        stack.fixed_scores[depth + 1, at] = stack.fixed_scores[depth, at]
    short = min(np.nextafter(edge, -math.inf), edge - 1 if program.whole[side // 2] else edge)
    stack.boxes[depth + 1, side] = max(stack.boxes[depth, side], edge)
    stack.boxes[depth, side ^ 1] = max(stack.boxes[depth, side ^ 1], -short)


@entry
def explore(
    program: Program, forest: Forest, leaves: Leaves, stack: Stack, scratch: Scratch, until: int
) -> int:
    """Search on until the effort reaches `until`, or something needs Python."""
    status, sums, point = scratch.status[0], scratch.sums, scratch.point
    while status.depth >= 0:
        if status.effort >= until:
            return PAUSED
        if status.depth + 1 == len(stack.boxes):
            return STACK_FULL
        status.effort += 4 * len(program.steps) + len(forest.roots) + 1
        box = stack.boxes[status.depth]
        violated = survey(program, scratch, box)
        slack = status.cutoff * (1 + 1e-12) - status.bound
        if not status.collected and status.bound < math.inf:
            if not collect_leaves(program, forest, leaves, stack, scratch, slack):
                return LEAVES_FULL
            status.collected = True
            if status.depth < 0:
                break
        outcome = prune_leaves(program, leaves, stack, scratch, slack) if status.bound < math.inf else EMPTY
        if outcome == EMPTY or _worst_output(forest, sums[2], 0.0) >= 0:
            status.depth, status.replayed = status.depth - 1, False
            continue
        if outcome == NARROWED:
            continue
        output = _worst_output(forest, sums[1], 0.0)
        status.cost = least_cost(program, point, scratch.paid[1])[0]
        if (
            output < 0
            and violated < 0
            and outcome == KEPT
            and status.cost < status.best
            and not status.replayed
        ):
            if status.verifying:
                status.replayed = True
                return CANDIDATE
            status.best, status.cutoff = status.cost, min(status.cutoff, status.cost - status.gap)
            for at in range(len(point)):
                scratch.best[at] = point[at]
            continue
        status.replayed = False

        side, edge = -1, 0.0
        shortfall = _needed(forest, sums[2], output) - sums[1, output] if output >= 0 else 0.0
        if shortfall > 0:
            side, edge = knapsack_bound(program, leaves, stack, scratch, output, shortfall, slack)
            if side in (HOPELESS, MOVED):
                status.depth -= side == HOPELESS
                continue
        loose = max(_LOOSE * slack, status.gap)
        if not status.verifying and (output < 0 or violated >= 0 or status.cost - status.bound > loose):
            register, worth = _branching_register(
                program, box, violated if violated >= 0 else _most_underestimated(program, scratch.paid)
            )
            if register >= 0 and (output < 0 or worth > loose):
                half = _halfway(program, box, point, register)
                side, edge = half if half[0] >= 0 else (side, edge)
        status.stalls = status.stalls + 1 if output < 0 else max(status.stalls - 2, 0)
        if not status.verifying and (
            status.stalls > _MOST_STALLS or (side < 0 and output < 0 and outcome == KEPT)
        ):
            return STALLED
        if side < 0:
            if status.verifying and _worst_output(forest, sums[0], 1.0) < 0:
                return ACCEPTED_BOX
            side, edge = _any_edge(leaves, stack, scratch)
            if side < 0:
                return NEAR_TIE if status.verifying else STALLED
        _split(program, stack, status.depth, side, edge)
        status.depth += 1
    return FINISHED
