"""The lines around a chain of steps must hold at every float, and be close."""

import numpy as np
import pytest

from mace_causal.predictors import chains
from mace_causal.predictors.chains import Chain, Step

KNOTS = np.sort(np.random.default_rng(0).uniform(0, 4, 40))
CHAINS = {
    "sigmoid": (chains.times(-0.7), chains.plus(3), chains.EXPIT),
    "logit of a sigmoid": (chains.EXPIT, chains.clipped(1e-3, 1 - 1e-3), chains.LOGIT, chains.EXPIT),
    "quantiles of a logarithm": (
        chains.clipped(0.5, np.inf),
        chains.LOG,
        chains.interpolated(KNOTS, np.linspace(0.01, 0.99, 40)),
        chains.LOGIT,
    ),
    "bell": (chains.plus(-2.5), Step(np.square, bends=(0.0,)), chains.times(-0.1), chains.EXP),
    "jumps": (chains.over(3), Step(np.abs, bends=(0.0,)), chains.exceeds(2.0)),
}


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("tolerance", [1.0, 1e-3, 1e-7])
@pytest.mark.parametrize("name", CHAINS)
def test_every_value_is_within_the_error_of_its_cell(name, tolerance, whole):
    chain, rng = Chain(CHAINS[name]), np.random.default_rng(1)
    cells = chain.fine_outline(np.zeros(0), -50.0, 90.0, lambda x: tolerance, whole=whole)
    near_cuts = chain.cuts[np.abs(chain.cuts) < 50]
    x = np.concatenate([rng.uniform(-50, 90, 20_000), near_cuts, np.nextafter(near_cuts, np.inf)])
    x = np.round(x) if whole else x
    first, last, at_first, at_last, error = np.array(cells)[:, np.searchsorted(cells.last, x)]
    assert (first <= x).all()
    share = (x - first) / np.where(last > first, last - first, 1)
    assert (np.abs(at_first + share * (at_last - at_first) - chain.at(x)) <= error + 1e-15).all()
    assert cells.error.max() <= tolerance


def test_a_jump_is_cut_at_the_very_float():
    chain = Chain(CHAINS["jumps"])
    jumps = [cut for cut in chain.cuts if chain.at(cut) != chain.at(np.nextafter(cut, np.inf))]
    assert jumps == [np.nextafter(-6, -7), 6.0]
