from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

import mace_causal as mc
from mace_causal.engines.boxes.engine import BoxSearch
from mace_causal.engines.boxes.kernel import arrays, priced_bound
from mace_causal.engines.boxes.kernel.box import ends


def test_a_vast_gain_cuts_off_no_loss_that_the_others_make_up():
    """The others gain 100 more than is needed, so a loss of 50 can still win."""
    cells = np.array([[(0, 0, 0, 0), (1, np.inf, 1e160, 0), (-1, -0.5, -50, 0)]], arrays.CELL)
    choices = np.array([(0, 3, 1)], arrays.CHOICE)
    scratch = SimpleNamespace(cells=cells.view(np.recarray), choices=choices.view(np.recarray))
    program = SimpleNamespace(variables=np.zeros(1, arrays.VARIABLES).view(np.recarray))
    box = np.array([-1, -np.inf])
    with np.errstate(invalid="ignore"):
        priced_bound._keep_good_cells.py_func(program, box, scratch, 1, 0.0, 1e160 + 100)
    assert ends(box, 0) == (-1, np.inf)


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "zero"), [(1e-11, 0), (1, 0), (1e13, 0), (1, 1e6)])
def test_a_ramp_is_followed_closely_in_any_unit_and_far_from_0(unit, zero, monkeypatch):
    """The model is 2a - a² + 2b - b², which reaches 1.5 most cheaply at a = b = 1/2."""
    monkeypatch.setattr(BoxSearch, "_start_reference", lambda _: pytest.fail("boxes gave up"))
    a, b = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1)
    table = pd.DataFrame({"a": zero + a * unit, "b": zero + b * unit})
    square = FunctionTransformer(np.square)
    terms = (MinMaxScaler((-1, 0)), square) if zero else (MinMaxScaler(), make_union("passthrough", square))
    model = make_pipeline(*terms, LinearRegression()).fit(table, 2 * (a + b) - a**2 - b**2)
    features = dict.fromkeys(table, mc.Feature(kind="real"))
    problem = mc.Problem(model, data=table, features=features, target=mc.Target(low=1.5))
    result = problem.solve({"a": zero, "b": zero}, engine="boxes", time_limit=10)
    assert result.status == "optimal"
    assert result.lower_bound <= 1 <= result.cost + 1e-6
