"""The worst slip of a given plan, as a mixed-integer program. That there is none rests on checked bounds."""

import math

from mace_causal.encoders.counterexample import Counterexamples
from mace_causal.encoders.linear import Values
from mace_causal.engines.milp.bound_tightening import tightened
from mace_causal.engines.milp.branching import Branching
from mace_causal.engines.milp.lowering import Lowering
from mace_causal.engines.milp.matrix import BeyondFloats, MixedIntegerProgram
from mace_causal.engines.protocol import Undecided
from mace_causal.spec.numbers import Floats

_STAGES = (200, 2_000, 50_000)
"""The nodes before each tightening of the neurons' ranges, and after the last."""
_NODES_AT_ONCE = 20
_MOST_ROUNDS = 40
"""Of tightening enclosures. With none, a solution that was no failure is a tie, which floats cannot break."""


class WorstSlip:
    """It minimises the model's margin over the slips at which the model may reject."""

    def __init__(self, encoding: Counterexamples) -> None:
        self._formulas, self._rounds = encoding.formulas, 0
        self._lowering = Lowering(encoding.formulas, encoding.margin, math.inf)

    def solve(self) -> Values | None:
        """A solution, or None if it is proved that there is none. Otherwise it raises `Undecided`."""
        self._rounds += 1
        if self._rounds > (_MOST_ROUNDS if self._formulas.refiners else 1):
            raise Undecided
        try:
            program = self._lowering.program()
        except BeyondFloats:
            raise Undecided from None
        if not len(program.cost):
            raise Undecided
        point = self._low_point(program)
        return None if point is None else self._lowering.values(program, point)

    def _low_point(self, program: MixedIntegerProgram) -> Floats | None:
        deadline, rectifiers = self._formulas.deadline, list(self._lowering.rectifiers())
        for stage, nodes in enumerate(_STAGES if rectifiers else _STAGES[1:2]):
            if stage:
                program = tightened(program, rectifiers, deadline)
            search = Branching(program, cutoff=math.inf, gap=0.0, ceiling=0.0, deadline=deadline)
            while search.nodes < nodes:
                search.advance(_NODES_AT_ONCE, deadline)
                # The margin of every solution is at most 0, so a bound above 0 leaves none.
                if search.bound > 0:
                    return None
                if search.point is not None:
                    return search.point
                deadline.check()
                if search.is_finished:
                    raise Undecided
        raise Undecided
