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
    return margin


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
            index = program.axes[node.axis]
            if index < 0:
                goes_left = node.missing_left
            else:
                value = low_end(point, program.variables[index].value)
                goes_left = value <= node.cut if node.left_set < 0 else is_left(forest, node, int(value))
            at = node.left if goes_left else node.right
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
