"""Smaller big-M values: how far each ReLU's input can go, given that the model must accept within budget."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mace_causal.engines.milp.highs_lp import Relaxation
from mace_causal.engines.milp.matrix import MixedIntegerProgram
from mace_causal.engines.milp.relu_cuts import Rectifier
from mace_causal.runtime.deadline import Deadline

_SMALLEST = 1e-6
_WORTHWHILE = 0.9
"""A bound is left alone once some point has come this near to it."""


def tightened(
    program: MixedIntegerProgram, rectifiers: Sequence[Rectifier], deadline: Deadline
) -> MixedIntegerProgram:
    """A program with the same solutions. Each bound is checked, and serves the next one at once."""
    program = replace(
        program, **{name: getattr(program, name).copy() for name in ("low", "high", "entries", "floor")}
    )
    relaxation, scale = Relaxation(program, deadline), program.scale
    above, below = np.array([(r.above, r.below) for r in rectifiers]).T
    reached = np.zeros(len(scale))
    for rectifier in rectifiers:
        sides = (rectifier.above, rectifier.below, 0), (rectifier.below, rectifier.above, 1)
        for (part, other, off), row in zip(sides, rectifier.rows, strict=True):
            switch = rectifier.switch
            if program.low[switch] == program.high[switch] or deadline.remaining <= 0:
                break
            if reached[part] > _WORTHWHILE * program.high[part]:
                continue
            aim = np.zeros(len(scale))
            aim[part], aim[other] = 1.0, -scale[other] / scale[part]
            most, point = relaxation.highest(aim)
            if point is not None:
                inputs = point[above] * scale[above] - point[below] * scale[below]
                reached[above] = np.maximum(reached[above], inputs / scale[above])
                reached[below] = np.maximum(reached[below], -inputs / scale[below])
            if most < 0:
                relaxation.narrow(switch, off, off)
            elif (most := max(most, _SMALLEST)) < program.high[part]:
                relaxation.narrow(part, 0.0, most)
                big_m = -program.entries[program.cell(row, part)] * most
                relaxation.amend(row, switch, -big_m if off else big_m, -big_m * off)
    return program
