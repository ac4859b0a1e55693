"""The exact solve of one box that the trees accept: Z3, on formulas with no trees in them."""

import math
from collections.abc import Iterator
from fractions import Fraction

import z3

from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.linear import Formula, Linear
from mace_causal.encoders.network import is_above, network_outputs
from mace_causal.engines.boxes.kernel.box import allows, ends
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.smt.engine import Smt
from mace_causal.engines.smt.z3_solver import GaveUp, Z3Solver
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.numbers import Bound, Floats


def restrictions_are_infeasible(query: Query, deadline: Deadline) -> bool:
    """Whether the restrictions alone leave no plan. Ranges cannot always show that."""
    encoding = Encoding(query, math.inf, Refinements(), deadline, with_model=False)
    try:
        return encoding.is_refuted or Z3Solver(encoding.formulas, z3.Context(), deadline).solve([]) is None
    except GaveUp:
        return False


class InBox(Smt):
    """Its bounds hold for the plans that end in the box."""

    def __init__(self, layout: Layout, box: Floats, deadline: Deadline) -> None:
        super().__init__(layout.query, deadline)
        self.layout, self.box = layout, box

    def _encode(self, threshold: Bound) -> Encoding:
        if self.encoding is None or threshold > self.encoding.threshold:
            self._solver = None
            self.encoding = Encoding(self.query, threshold, self.refinements, self.deadline, with_model=False)
            with self.encoding.formulas.group("the box"):
                self.encoding.formulas.require(*self._box_constraints(self.encoding))
        return self.encoding

    def _box_constraints(self, encoding: Encoding) -> Iterator[Formula]:
        encoded, formulas = encoding.scenarios[0], encoding.formulas
        for key, row in self.layout.rows.items():
            if isinstance(key, str):
                quantity = encoded.quantity(key)
                value, error = quantity.number, Linear.of(Fraction(0))
                for at, is_at in quantity.is_at.items() if row["levels"] else ():
                    if not allows(self.box, row, at):
                        yield formulas.negation(is_at)
            else:
                axis = self.layout.trees.axes[key]
                assert not isinstance(axis, str)
                ((value, error),) = network_outputs(encoded, encoding.actions, axis)
            low, high = ends(self.box, row["value"])
            if low > -math.inf:
                yield is_above(encoded, value + error, math.nextafter(low, -math.inf))
            if high < math.inf:
                yield formulas.negation(is_above(encoded, value - error, high))
