"""Where to split a box that pruning leaves open."""

import math

import numpy as np

from .arrays import IF, LANDING, SUM, TIMES, VARIABLE, Floats, Leaves, Program, Record, Scratch, Stack
from .box import (
    copy,
    ends,
    farthest,
    high_side,
    low_end,
    low_side,
    may_act,
    must_act,
    opposite,
    register_of,
    tighten,
    width,
)
from .jit import compiled, inlined, phase


@phase
def _widest_argument(program: Program, box: Floats, step: Record) -> int:
    """The argument that leaves a step's result most open, or -1."""
    register, widest = -1, 0.0
    for at in range(step.first, step.last):
        spread = width(box, program.args[at]) * (abs(program.weights[at]) if step.code == SUM else 1.0)
        if step.code == TIMES and spread > 0:
            low, high = ends(box, program.args[step.first + step.last - 1 - at])
            spread *= min(max(-low, high, 1e-150), 1e150)
        if step.code == IF and at > step.first:
            # The condition if it is open, or else the branch that it takes.
            taken = at - step.first == (1 if low_end(box, program.args[step.first]) > 0 else 2)
            spread = spread if taken and register < 0 else 0.0
        if spread > widest:
            register, widest = program.args[at], spread
    return register


@compiled
def _register_of_landing(program: Program, box: Floats, index: int) -> tuple[int, float]:
    """What leaves a landing most open: its aim, its action, or its natural value. Or -1."""
    variable = program.variables[index]
    is_cut_off = must_act(box, variable) and not variable.soft
    natural = 0.0 if is_cut_off else width(box, variable.natural)
    least = 0.0 if program.whole[variable.value] else 4 * variable.negligible
    if variable.owner < 0:
        own = width(box, variable.value)
        if max(least, natural / 2) < own < math.inf and (variable.radius or must_act(box, variable)):
            return variable.value, 0.0
    elif variable.driven and width(box, variable.acts) > 0:
        return variable.acts, math.inf
    elif may_act(box, variable):
        # Splits on actions stay true under the next aim, which those on landings do not.
        register = variable.change if variable.soft else variable.intended
        own = width(box, register)
        if max(least, 4 * natural) < own < math.inf or (not natural and least < own < math.inf):
            return register, own * variable.rate if variable.rate else variable.fixed_cost
        if width(box, variable.acts) > 0:
            return variable.acts, math.inf
        if least < own < math.inf and natural <= least:
            return register, own * variable.rate
    return variable.natural if natural > 0 else -1, 0.0


@compiled
def branching_register(program: Program, box: Floats, index: int) -> tuple[int, float]:
    """Follow a step back to a register whose range leaves it open, and say what that range costs; or -1."""
    while index >= 0:
        step = program.steps[index]
        if step.code == VARIABLE:
            variable = program.variables[step.first]
            undecided, own = width(box, variable.acts) > 0, width(box, variable.value)
            if undecided and variable.driven:
                return variable.acts, math.inf
            if may_act(box, variable) and not (variable.soft and width(box, variable.natural) > own / 4):
                if (0.0 if program.whole[variable.value] else 4 * variable.negligible) < own < math.inf:
                    return variable.value, own * variable.rate if variable.rate else variable.fixed_cost
                if undecided:
                    return variable.acts, math.inf
                if not variable.soft:
                    break
            register = variable.natural
        elif step.code == LANDING:
            register, worth = _register_of_landing(program, box, step.first)
            if register != program.variables[step.first].natural:
                return register, worth
        else:
            register = _widest_argument(program, box, step)
        if register < 0:
            break
        if program.whole[register] and width(box, register) == 1 and abs(low_end(box, register)) < 2**52:
            return register, math.inf
        index = program.defined_by[register]
    return -1, 0.0


@compiled
def most_underestimated(program: Program, scratch: Scratch) -> int:
    """The step of the variable on which the box's point most overspends the bound."""
    step, most = -1, 0.0
    for index in range(program.owners):
        paid, least = scratch.point_paid[index], scratch.box_paid[index]
        excess = paid.cost - least.cost + (program.l2 + program.linf) * (paid.size - least.size)
        if excess > most:
            variable = program.variables[index]
            step, most = variable.landing or program.defined_by[variable.value], excess
    return step


@compiled
def far_half(program: Program, box: Floats, point: Floats, register: int) -> tuple[int, float]:
    """The half of a register's range that lies away from the point."""
    low, high = ends(box, register)
    side = high_side(register) if low_end(point, register) > low / 2 + high / 2 else low_side(register)
    middle = box[side] / 2 + farthest(box, side) / 2
    edge = np.floor(middle) + 1 if program.whole[register] else middle
    return side if box[side] < edge <= farthest(box, side) else -1, edge


@compiled
def any_leaf_edge(leaves: Leaves, stack: Stack, scratch: Scratch) -> tuple[int, float]:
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
def split(program: Program, stack: Stack, depth: int, side: int, edge: float) -> None:
    """Split the box at this depth. Each half starts with what is known of the trees in the whole."""
    split_box(program, stack.boxes, depth, side, edge)
    for at in range(stack.counts.shape[1]):
        stack.counts[depth + 1, at] = stack.counts[depth, at]
    copy(stack.fixed_scores[depth], stack.fixed_scores[depth + 1])


@inlined
def split_box(program: Program, boxes: Floats, depth: int, side: int, edge: float) -> None:
    """Keep what falls short of the edge at this depth, and put the rest on top of it."""
    copy(boxes[depth], boxes[depth + 1])
    short = min(np.nextafter(edge, -math.inf), edge - 1 if program.whole[register_of(side)] else edge)
    tighten(boxes[depth + 1], side, edge)
    tighten(boxes[depth], opposite(side), -short)
