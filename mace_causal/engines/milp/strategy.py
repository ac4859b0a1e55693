"""The minimum of one program, by whichever method suits its size and shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mace_causal.engines.milp.bound_tightening import tightened
from mace_causal.engines.milp.branching import Branching
from mace_causal.engines.milp.highs_mip import branch_and_cut, integral_columns
from mace_causal.engines.milp.matrix import MixedIntegerProgram
from mace_causal.engines.milp.relu_cuts import Rectifier
from mace_causal.results.findings import ProofKind
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.numbers import Floats

_MOST_INTEGERS = 100
"""Past this many, ReLUs aside, HiGHS's propagation and cuts are worth more than checked bounds."""
_NODES_PER_INTEGER = 30
_FEWEST_TIGHTENED = 12
_STAGES = (60, 600, 20_000)
"""The nodes that a network gets before each tightening, and after the last."""
_MUCH_CHEAPER = 0.95


@dataclass(frozen=True)
class Goal:
    threshold: float
    """What the program's own rows keep the cost under."""
    cutoff: float
    """Only points cheaper than this are of interest."""
    gap: float
    deadline: Deadline


class Minimum(NamedTuple):
    bound: float
    point: Floats | None
    proof: ProofKind = "duals"


def minimum(program: MixedIntegerProgram, rectifiers: Sequence[Rectifier], goal: Goal) -> Minimum:
    """A bound on the cost, and the cheapest point found. They are apart if time ran out or floats fell short,
    or if the point is so cheap that a program with a smaller reach would finish sooner."""
    if not len(program.cost):
        return Minimum(program.true_cost(0.0), program.cost)
    integers, deadline = int(program.whole.sum()), goal.deadline
    is_network = len(rectifiers) >= _FEWEST_TIGHTENED
    stages = _STAGES if is_network else (_NODES_PER_INTEGER * (integers + 1),)
    bound, point, cutoff = -math.inf, None, goal.cutoff
    for stage, nodes in enumerate(stages if integers - len(rectifiers) <= _MOST_INTEGERS else ()):
        for _ in range(2 if stage else 0):
            program = tightened(program, rectifiers, deadline)
        search = Branching(program, cutoff, goal.gap, goal.threshold, deadline)
        while search.nodes < nodes:
            search.advance(min(nodes, _STAGES[0]), deadline)
            bound, point = max(bound, search.bound), point if search.point is None else search.point
            is_far_below = search.cutoff < min(goal.cutoff, _MUCH_CHEAPER * goal.threshold)
            if search.is_finished or deadline.remaining <= 0 or (is_network and is_far_below):
                return Minimum(bound, point)
        cutoff = search.cutoff
    proved, rough = branch_and_cut(program, cutoff, goal.gap, deadline)
    point = point if rough is None else _completed(program, rough, goal)
    return Minimum(proved, point, "highs") if proved > bound else Minimum(bound, point)


def _completed(program: MixedIntegerProgram, rough: Floats, goal: Goal) -> Floats:
    """A point of the widened program made one of ours, with its wide integers whole as well."""
    fixed = integral_columns(program)
    rest = replace(
        program, low=np.where(fixed, rough, program.low), high=np.where(fixed, rough, program.high)
    )
    search = Branching(rest, math.inf, goal.gap, deadline=goal.deadline)
    search.advance(_STAGES[0], goal.deadline)
    return rough if search.point is None else search.point
