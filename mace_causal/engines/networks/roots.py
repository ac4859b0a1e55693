"""Where the search starts: a root for each way to cut variables off from their parents, or not."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mace_causal.engines.linear.changes import Changes, Follower
from mace_causal.engines.linear.program import Limit, Program
from mace_causal.engines.networks.regions import FreeVariables, Region

_FEW_STEPS = 3
"""If parents can move a whole number no further, those steps are a free variable in place of the rounding."""
_BLUR = 1e-9


class Root(NamedTuple):
    program: Program
    holding: Mapping[int, int]
    """For each column that is not free, the row that sets it."""


class Roots:
    def __init__(self, changes: Changes) -> None:
        self.program, self._followers = changes.program.copy(), changes.followers
        self._steps: dict[int, int] = {}
        """For each whole follower's column: the row that counts the steps by which its parents lower it."""
        for column, own, _, _, set_to in self._followers:
            if column in self.program.whole:
                self._steps[column] = self.program.row({**own, column: -1.0}) if set_to is None else set_to

    def all_cut_off(self) -> Program:
        cut_off = (Limit(each.set_to, 0.0, 0.0) for each in self._followers if each.set_to is not None)
        return self.program.within(cut_off) or self.program

    def below(self, ceiling: float) -> list[FreeVariables]:
        """Their programs together hold every plan that costs at most the ceiling."""
        found = [Root(self.program, {})]
        for follower in self._followers:
            found = [case for root in found for case in self._cases(root, follower, ceiling)]
        return [FreeVariables(*root, [*self.program.whole, *self._steps.values()]) for root in found]

    def _cases(self, root: Root, follower: Follower, ceiling: float) -> Iterator[Root]:
        column, set_to = follower.column, follower.set_to
        if set_to is not None and (program := root.program.within([Limit(set_to, 0.0, 0.0)])):
            yield Root(program, {**root.holding, column: set_to})
        program = root.program.within(follower.left_alone)
        holding = {**root.holding, column: follower.equation}
        if program is None:
            return
        if (region := FreeVariables(program, holding, program.whole).region(program, ceiling)) is None:
            return
        least, most = _moved_by_parents(region, follower)
        if column in self._steps and math.isfinite(most - least):
            least, most = math.ceil(least), math.floor(most)
            if most - least <= _FEW_STEPS:
                holding[column] = self._steps[column]
                program = program.within([Limit(self._steps[column], -most, -least)])
        # If its parents cannot move it, to leave it alone is the same as to hold it, which is a case above.
        if program and not (set_to is not None and least == most == 0):
            yield Root(program, holding)


def _moved_by_parents(region: Region, follower: Follower) -> tuple[float, float]:
    """The least and the most, with the rounding of a whole number."""
    free = region.free
    effects, sizes = free.effects[:, follower.column].copy(), free.effect_sizes[:, follower.column]
    for column, amount in follower.own.items():
        effects -= amount * free.effects[:, column]
    blur = _BLUR * (np.abs(region.corner) + region.widths) @ sizes
    fall, rise = region.greatest_rise(np.array([-effects, effects])) + blur
    at_corner = region.corner @ effects
    return float(at_corner - fall), float(at_corner + rise)
