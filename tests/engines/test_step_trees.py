import itertools

import numpy as np
import pytest

from mace_causal.engines.boxes.step_trees import steps_as_trees
from mace_causal.predictors.ensembles import all_trees
from mace_causal.predictors.forms import Layer, Network
from mace_causal.predictors.terms import Above, Is, Missing


@pytest.mark.parametrize("seed", range(20))
def test_the_trees_add_up_to_the_terms(seed):
    """Weights repeat, and some are 0, so that bins merge with each other, with gaps and with no term."""
    terms = (*(Above("x", cut) for cut in (1.0, 2.0, 4.0)), *(Is("c", at) for at in (0, 2, 3, 4)))
    terms += Missing("x"), Missing("c")
    weights = np.random.default_rng(seed).integers(-1, 2, (len(terms), 1 + seed % 2)).astype(float)
    form = Network(terms, (Layer(weights, 0 * weights[0], 0 * weights, 0 * weights[0]),))
    trees = all_trees(steps_as_trees(form))
    for x, c in itertools.product([*np.arange(0, 5, 0.5), np.nan], [*range(5), np.nan]):
        point = {"x": x, "c": c}
        assert trees.outputs(point)[0].tolist() == form.outputs(point)[0].tolist(), point
