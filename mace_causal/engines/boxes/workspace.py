"""The memory that the compiled search works in, grown whenever it runs out."""

import math

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import PARTS, Forest, Leaves, Program, Records, Scratch, Stack
from mace_causal.engines.boxes.kernel.box import category, low_side, width
from mace_causal.engines.boxes.launch import explore_extended, explore_plain
from mace_causal.predictors.forms import Trees
from mace_causal.spec.numbers import Bools, Floats

SLICE = 1_000_000
"""The effort between two looks at the clock."""
_FIRST_DEPTH = 64
_FEW_NODES = 300


class Workspace:
    """Leaves can test only the first `sides` sides. Searches within each other share one `status`."""

    def __init__(
        self, program: Program, sides: int, form: Trees, forest: Forest, status: Records | None = None
    ) -> None:
        self.program, self.forest, registers = program, forest, len(program.root)
        trees, outputs = len(forest.roots), len(forest.needed)
        self.scratch = new_scratch(program, sides, form, forest, status)
        self._extended = _extended(program, sides, forest)
        self.status = self.scratch.status[0]
        self.stack = Stack(
            np.empty((_FIRST_DEPTH, registers)),
            np.empty((_FIRST_DEPTH, trees), np.int64),
            np.empty((_FIRST_DEPTH, outputs)),
        )
        self.leaves = self._leaves(min(len(forest.nodes) * 4, 1 << 17))

    @property
    def box(self) -> Floats:
        """The box in hand."""
        return np.array(self.stack.boxes[self.status["depth"]])

    @property
    def has_curves(self) -> bool:
        return bool(len(self.forest.knots))

    @property
    def has_ramps(self) -> bool:
        return bool(len(self.forest.ramps))

    @property
    def is_one_small_tree(self) -> bool:
        return len(self.forest.roots) == 1 and len(self.forest.nodes) < _FEW_NODES and not self.has_ramps

    def is_point_near_tie(self) -> bool:
        """Whether the box's point is accepted by no more than the tables may be off."""
        return bool((self.scratch.sums[arrays.AT_POINT] - self.forest.error < self.forest.needed).any())

    def is_level(self) -> bool:
        """Whether the box in hand holds just one value of each feature that has a ramp."""
        variables = self.program.axes[self.forest.ramps["axis"]]
        box = self.stack.boxes[self.status["depth"]]
        return not any(
            width(box, value) for value in self.program.variables["value"][variables[variables >= 0]]
        )

    def begin(self, cutoff: float, box: Floats | None = None) -> None:
        status = self.status
        status["cutoff"], status["depth"], status["stalls"] = cutoff, 0, 0
        status["collected"] = status["replayed"] = False
        self.stack.boxes[0], self.stack.fixed_scores[0] = self.program.root if box is None else box, 0.0

    def advance(self, effort: int) -> int:
        """Search on for about this much effort, and say why it stopped."""
        until = int(self.status["effort"]) + effort
        while True:
            stop = self._explore(until)
            if stop == arrays.STACK_FULL:
                self.stack = Stack._make(np.concatenate([table, table]) for table in self.stack)
            elif stop == arrays.LEAVES_FULL:
                self.leaves = self._leaves(2 * len(self.leaves.sides) + 1)
            else:
                return stop

    def _explore(self, until: int) -> int:
        explore = explore_plain if self._extended is None else explore_extended
        return explore(
            self.program, self.forest, self.leaves, self.stack, self.scratch, until, self._extended
        )

    def drop_box(self) -> None:
        self.status["depth"] -= 1

    def _leaves(self, room: int) -> Leaves:
        count = (len(self.forest.nodes) + len(self.forest.roots)) // 2 + 1
        return Leaves(
            order=np.empty(count, np.uint32),
            starts=np.empty(len(self.forest.roots), np.int64),
            scores=np.empty((count, self.forest.scores.shape[1])),
            conditions=np.empty(count + 1, np.uint32),
            sides=np.empty(room, np.uint32),
            edges=np.empty(room),
            unmet=np.empty(count, np.int64),
            credits=np.empty(room + PARTS * len(self.forest.ramps), arrays.CREDIT),
        )


def new_scratch(
    program: Program, sides: int, form: Trees, forest: Forest, status: Records | None = None
) -> Scratch:
    registers, trees, outputs, depth = len(program.root), len(forest.roots), len(forest.needed), form.depth
    if status is None:
        status = np.zeros(1, arrays.STATUS)
        status["best"] = math.inf
    return Scratch(
        status=status,
        point=np.zeros(registers),
        best=np.zeros(registers),
        demands=np.zeros(registers),
        box_paid=np.zeros(len(program.variables), arrays.PAID),
        point_paid=np.zeros(len(program.variables), arrays.PAID),
        move_costs=np.zeros(sides, arrays.MOVE_COST),
        sums=np.zeros((3, outputs)),
        point_scores=np.zeros((trees, forest.scores.shape[1])),
        tree_gains=np.zeros((sides, PARTS)),
        gains=np.zeros((sides, PARTS)),
        combined=np.zeros((sides + 2, PARTS)),
        gaining_sides=np.zeros(sides, np.int64),
        tree_room=np.zeros(outputs),
        ramps_at_point=np.zeros(len(forest.ramps)),
        last_tree=np.zeros(sides, np.int64),
        path=np.zeros(sides),
        trail=np.empty(2 * depth + sides, arrays.TRAIL),
        pending=np.empty(depth + 2, arrays.PENDING),
    )


def _extended(program: Program, sides: int, forest: Forest) -> arrays.Extended | None:
    if not len(forest.knots) and forest.profiles_from == math.inf:
        return None
    choices = len(program.variables)
    steps = forest.most_cuts + int(program.variables["levels"].max(initial=0)) + 1
    return arrays.Extended(
        members=np.zeros(len(forest.links), arrays.MEMBER),
        member_sides=np.zeros((len(forest.links), sides), np.int64),
        member_gains=np.zeros((len(forest.links), sides, PARTS)),
        profiles=_profiles(sides, steps),
        tree_profiles=_profiles(sides, steps),
        tested=np.zeros(sides, arrays.TESTED),
        has_categories=_has_categories(program),
        weights=np.zeros(len(forest.needed)),
        slopes=np.zeros(len(program.whole)),
        choices=np.zeros(choices, arrays.CHOICE),
        cells=np.zeros((choices, 2 * arrays.CELLS + 1), arrays.CELL),
    )


def _profiles(sides: int, steps: int) -> arrays.Profiles:
    return arrays.Profiles(np.zeros(sides, np.int64), np.empty((sides, steps)), np.empty((sides, steps)))


def _has_categories(program: Program) -> Bools:
    marked = np.zeros(len(program.root), bool)
    for value, levels in program.variables[["value", "levels"]].tolist():
        marked[low_side(value) : low_side(category(value, levels))] = levels > 0
    return marked
