"""A bound must hold for any multipliers, since a solver's are only approximate."""

import math

import numpy as np
import pytest

from mace_causal.engines.milp.highs_lp import Relaxation
from mace_causal.engines.milp.matrix import BeyondFloats, ProgramBuilder


def program(need):
    """Minimise salary / 1e7 + 3e4 * rate, with salary / 1e7 + 1e4 * rate >= need. Each term is at most 1."""
    builder = ProgramBuilder()
    salary, rate = builder.column(5e6, 1e7, whole=False), builder.column(0.0, 1e-4, whole=False)
    builder.row([(salary, 1e-7), (rate, 1e4)], [-need])
    return builder.program([(salary, 1e-7), (rate, 3e4)], 0.0)


def test_the_solvers_multipliers_prove_the_optimum():
    solvable = program(1.5)
    bound, point = Relaxation(solvable).solve(solvable.low, solvable.high)
    assert 2.5 - 1e-9 < bound <= 2.5
    assert solvable.unscaled(point) == pytest.approx([1e7, 5e-5])


@pytest.mark.parametrize("multiplier", [-1e9, -1.0, 0.0, 0.3, 1.0, 1e18, math.inf, math.nan])
def test_wrong_multipliers_prove_nothing_false(multiplier):
    for need, least in ((1.5, 2.5), (2.0, 4.0)):
        solvable, duals = program(need), np.array([multiplier])
        with np.errstate(invalid="ignore"):
            assert solvable.bound(duals, solvable.low, solvable.high) <= least
            assert not solvable.refutes(duals, solvable.low, solvable.high)


def test_an_empty_program_is_refuted():
    empty = program(2.001)
    assert Relaxation(empty).solve(empty.low, empty.high) == (math.inf, None)


@pytest.mark.parametrize(("high", "whole"), [(math.inf, False), (1e200, False), (2.0**60, True)])
def test_a_range_that_floats_cannot_hold_is_refused(high, whole):
    with pytest.raises(BeyondFloats):
        ProgramBuilder().column(0.0, high, whole=whole)
