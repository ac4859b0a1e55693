"""A quick search for a bad landing of one plan: push each slip to an end where that is no kinder."""

import math

import numpy as np

from .arrays import AT_POINT, LANDING, Floats, Forest, Program, Record, Scratch
from .box import copy, high_side, low_end, low_side, must_act, width
from .intervals import forward
from .jit import compiled, entry, inlined
from .landings import landing_end
from .leaves import is_left
from .points import place
from .ramps import add_curves


@entry
def worsen(program: Program, forest: Forest, scratch: Scratch) -> float:
    """Change the program's aims, and return the trees' margin there. Below 0, they reject the landing."""
    aims, margin = program.aims, _margin(program, forest, scratch)
    for index in range(len(program.variables)):
        if not _has_room(program, program.variables[index]):
            continue
        low, high = low_side(index), high_side(index)
        for end in (-math.inf, math.inf):
            before = aims[low]
            if end != before:
                aims[low], aims[high] = end, -end
                after = _margin(program, forest, scratch)
                if after < margin or (after == margin and not math.isinf(before)):
                    margin = after
                else:
                    aims[low], aims[high] = before, -before
        if math.isnan(aims[low]):
            _land(program, scratch.point)
            aims[low] = low_end(scratch.point, program.variables[index].value)
            aims[high] = -aims[low]
    for ramp in forest.ramps:
        index = program.axes[ramp.axis]
        if index >= 0 and math.isfinite(aims[low_side(index)]):
            margin = _slide(program, forest, scratch, index, ramp.rises)
    return margin


@compiled
def _slide(program: Program, forest: Forest, scratch: Scratch, index: int, rises: bool) -> float:
    """Move an aim down its ramp as far as the next cut, if that is no kinder. Returns the margin.

    Aims that stop short of the cut would all differ, and each would take a search of its own.
    """
    aims, low, high = program.aims, low_side(index), high_side(index)
    before, margin = aims[low], _margin(program, forest, scratch)
    register, below, above = program.variables[index].value, -math.inf, math.inf
    for root in forest.roots:
        node = forest.nodes[root]
        while node.axis >= 0:
            goes_left = _goes_left(program, forest, scratch.point, node)
            if program.axes[node.axis] == index and node.left_set < 0:
                below, above = (below, min(above, node.cut)) if goes_left else (max(below, node.cut), above)
            node = forest.nodes[node.left if goes_left else node.right]
    if program.whole[register]:
        aim = np.floor(below) + 1 if rises else np.floor(above)
    else:
        aim = np.nextafter(below, math.inf) if rises else above
    if abs(aim) < 1e300:
        aims[low], aims[high] = aim, -aim
        after = _margin(program, forest, scratch)
        if after <= margin:
            return after
        aims[low], aims[high] = before, -before
    return margin


@inlined
def _goes_left(program: Program, forest: Forest, point: Floats, node: Record) -> bool:
    index = program.axes[node.axis]
    if index < 0:
        return bool(node.missing_left)
    value = low_end(point, program.variables[index].value)
    return bool(value <= node.cut) if node.left_set < 0 else is_left(forest, node, int(value))


@inlined
def _has_room(program: Program, variable: Record) -> bool:
    strays = variable.stretch > variable.stretch_parts or width(program.blank, variable.change) > 0
    return bool(variable.radius or (strays and must_act(program.blank, variable)))


@compiled
def _margin(program: Program, forest: Forest, scratch: Scratch) -> float:
    point, sums = scratch.point, scratch.sums[AT_POINT]
    _land(program, point)
    scratch.sums[:] = 0.0
    for tree, root in enumerate(forest.roots):
        at, node = root, forest.nodes[root]
        while node.axis >= 0:
            at = node.left if _goes_left(program, forest, point, node) else node.right
            node = forest.nodes[at]
        for output in range(forest.scores.shape[1]):
            sums[forest.first_sums[tree] + output] += forest.scores[at, output]
    add_curves(program, forest, point, scratch)
    least = math.inf
    for output in range(len(sums)):
        least = min(least, (sums[output] - forest.needed[output]) / forest.scale[output])
    return least


@compiled
def _land(program: Program, point: Floats) -> None:
    copy(program.blank, point)
    for step in program.steps:
        if step.code != LANDING:
            forward(program, point, step)
            continue
        variable, aim = program.variables[step.first], low_end(program.aims, step.first)
        acts = must_act(point, variable)
        low, high = (
            -landing_end(program, point, step.first, acts, -1.0),
            landing_end(program, point, step.first, acts, 1.0),
        )
        value = low / 2 + high / 2 if math.isnan(aim) else min(max(aim, low), high)
        place(point, point, variable, np.floor(value) if program.whole[step.out] else value)
