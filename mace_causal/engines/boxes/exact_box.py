"""The exact solve of one box that the trees accept: Z3, on formulas with no trees in them."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial

import z3

from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.linear import Formula, Linear
from mace_causal.encoders.network import is_above, network_outputs
from mace_causal.engines.boxes.kernel.box import allows, ends, may_act
from mace_causal.engines.boxes.lowering import Layout
from mace_causal.engines.protocol import Engine, Undecided
from mace_causal.engines.smt.engine import Smt
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.numbers import Floats


def restrictions_are_infeasible(layout: Layout, deadline: Deadline, box: Floats | None = None) -> bool:
    """Whether the restrictions alone leave no plan, or none in a box. Ranges cannot always show that."""
    encoding = Encoding(layout.query, math.inf, Refinements(), deadline, with_models=False)
    if box is not None and not encoding.is_refuted:
        with encoding.formulas.group("the region"):
            encoding.formulas.require(*_ends_in_box(layout, box, encoding), *_idle(layout, box, encoding))
    try:
        return encoding.is_refuted or Z3Solver(encoding.formulas, z3.Context(), deadline).solve([]) is None
    except Undecided:
        return False


def solver_in_box(layout: Layout, box: Floats, deadline: Deadline) -> Engine:
    """Its bounds hold for the plans that end in the box."""
    return Smt(layout.query, deadline, region=partial(_ends_in_box, layout, box))


def _idle(layout: Layout, box: Floats, encoding: Encoding) -> Iterator[Formula]:
    """That no action is taken which the box rules out."""
    for name, move in encoding.actions.moves.items():
        if not may_act(box, layout.rows[name]):
            yield encoding.formulas.is_0(move.change)
            if move.acts is not None:
                yield encoding.formulas.negation(move.acts)


def _ends_in_box(layout: Layout, box: Floats, encoding: Encoding) -> Iterator[Formula]:
    encoded, formulas = encoding.scenarios[0], encoding.formulas
    for key, row in layout.rows.items():
        if isinstance(key, str):
            quantity = encoded.quantity(key)
            value, error = quantity.number, Linear.of(Fraction(0))
            if row["levels"]:
                yield from (
                    formulas.negation(f) for at, f in quantity.is_at.items() if not allows(box, row, at)
                )
        else:
            axis = layout.trees.axes[key]
            assert not isinstance(axis, str)
            ((value, error),) = network_outputs(encoded, encoding.actions, axis)
        low, high = ends(box, row["value"])
        if low > -math.inf:
            yield is_above(encoded, value + error, math.nextafter(low, -math.inf))
        if high < math.inf:
            yield formulas.negation(is_above(encoded, value - error, high))
