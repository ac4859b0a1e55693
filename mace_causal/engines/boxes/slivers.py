"""Boxes that exist only because ranges are rounded outward.

A curve may jump right at a person's own value, as quantiles do at a tie. Then a variable that follows its
parents seems able to cross the jump by a hair, even where they push it the other way. No split refutes that.
"""

import math
from collections.abc import Iterator

import numpy as np

from mace_causal.engines.boxes.kernel.box import ends, high_side, is_sliver, low_side, may_act, must_act
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.boxes.workspace import Workspace
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.expressions.tree import names
from mace_causal.spec.numbers import Floats

_SHARES_OF_A_HAIR = (0.0, 2.0**-8)


class Slivers:
    def __init__(self, layout: Layout, deadline: Deadline) -> None:
        self._layout, self._deadline = layout, deadline
        self._is_empty: dict[bytes, bool] = {}

    def drop(self, workspace: Workspace) -> bool:
        """Drop the box in hand if it lies in a sliver that Z3 finds empty, and the next ones that do."""
        from mace_causal.engines.boxes.exact_box import restrictions_are_infeasible

        for sliver in self._around(workspace.box):
            if (key := sliver.tobytes()) not in self._is_empty:
                self._is_empty[key] = restrictions_are_infeasible(self._layout, self._deadline, sliver)
            if self._is_empty[key]:
                while workspace.status["depth"] >= 0 and (workspace.box >= sliver).all():
                    workspace.drop_box()
                return True
        return False

    def points(self, workspace: Workspace) -> Iterator[Floats]:
        """The point of the box in hand, and then the same with any hair of an action made shorter.

        Such an action may have to cross a jump of its own, and yet leave its children short of theirs.
        """
        box, point = workspace.box, workspace.scratch.point.copy()
        yield point
        for share in _SHARES_OF_A_HAIR:
            for row in self._layout.program.variables[len(self._layout.joints) :]:
                low, high = ends(box, row["value"])
                if must_act(box, row) and not row["soft"] and is_sliver(low, high):
                    near, far = (low, high) if low >= row["old"] else (high, low)
                    value = near + share * (far - near)
                    point[low_side(row["value"])], point[high_side(row["value"])] = value, -value
            yield point

    def _around(self, box: Floats) -> Iterator[Floats]:
        """For each follower that is down to a hair: what the box says of it and its parents, and no more."""
        rows = self._layout.rows
        for name, assignment in self._layout.statement.assignments.items():
            row = rows[name]
            low, high = ends(box, row["value"])
            if row["driven"] and not may_act(box, row) and is_sliver(low, high):
                sliver = np.full(len(box), -math.inf)
                for member in {name, *names(assignment.natural, "new")} & rows.keys():
                    value, acts = rows[member]["value"], rows[member]["acts"]
                    sides = [low_side(value), high_side(value), high_side(acts)]
                    sliver[sides] = box[sides]
                yield sliver
