"""The registers of a box that hold the plan itself, which mean the same under every case."""

import math

import numpy as np

from mace_causal.engines.boxes.kernel.box import high_side, low_side, opposite, tighten
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.spec.numbers import Floats


class ActionRegisters:
    def __init__(self, layout: Layout) -> None:
        rows = layout.program.variables
        self._whole, self._rates = layout.program.whole, np.where(rows["rate"] > 0, rows["rate"], 1.0)
        self._acts, self._changes, self._least = rows["acts"], rows["change"], 4 * rows["negligible"]
        self._sizes = np.where(rows["soft"], rows["change"], rows["value"])

    def split_between(self, box: Floats, point: Floats, other_box: Floats, other: Floats) -> bool:
        """Part two boxes with the same actions on the action in which their two points differ most.

        False if there is no need, as the other point lies outside already, or no way.
        """
        acts, other_acts = point[2 * self._acts] > 0, other[2 * self._acts] > 0
        held = np.concatenate([self._acts, self._sizes[other_acts]])
        if (other[2 * held] < box[2 * held]).any() or (other[2 * held + 1] < box[2 * held + 1]).any():
            return False
        distances = np.abs(point[2 * self._changes] - other[2 * self._changes])
        differs = (acts != other_acts) | (distances > self._least)
        if not differs.any():
            return False
        at = int(np.argmax(np.where(differs, distances * self._rates, -1.0)))
        register = int(self._sizes[at] if acts[at] == other_acts[at] else self._acts[at])
        side = (
            low_side(register)
            if point[low_side(register)] > other[low_side(register)]
            else high_side(register)
        )
        middle = point[side] / 2 + other[side] / 2
        middle = math.floor(middle) if self._whole[register] else middle
        tighten(box, side, middle + 1 if self._whole[register] else math.nextafter(middle, math.inf))
        tighten(other_box, opposite(side), -middle)
        return True
