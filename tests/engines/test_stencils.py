"""A row's program must not depend on which rows came before it."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines.boxes.lowering import TapedLayout
from mace_causal.engines.boxes.stencils import layout_of
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import NEVER

EPSILON = Fraction(1, 10_000)


def random_problem(seed):
    """Few values and short slopes, so that rows sit on bounds, and constants come out as 0 and -1/2."""
    rng, columns, features, equations = np.random.default_rng(seed), {}, {}, {}
    for name in "abcd":
        parents = [parent for parent in columns if rng.random() < 0.5]
        if parents:
            slopes = rng.choice([1, 1, 0.5, -0.25, 0.3, 0.123456789123], len(parents))
            equations[name] = " + ".join(f"{s} * {parent}" for s, parent in zip(slopes, parents, strict=True))
        is_whole = rng.random() < 0.5
        columns[name] = rng.integers(0, 5, 60) / (1 if is_whole else 2)
        features[name] = mc.Feature(
            kind="integer" if is_whole else "real",
            role=rng.choice([None, None, None, "mutable" if parents else "immutable"]),
            direction=str(rng.choice(["any", "increase"])),
            intervention=str(rng.choice(["hard", "soft"])),
            step=rng.choice([None, None, 2]),
        )
    columns["job"] = rng.integers(0, 3, 60)
    features["job"] = mc.Feature(kind="categorical", categories=[0, 1, 2], transitions={0: [1], 1: [0, 2]})
    columns["gap"] = np.where(rng.random(60) < 0.2, np.nan, rng.integers(0, 4, 60))
    features["gap"] = mc.Feature(kind="real", codes=[3])
    if rng.random() < 0.8:
        features["gap"] = mc.Feature(kind="real")
    data = pd.DataFrame(columns)
    model = DecisionTreeClassifier(random_state=0).fit(data, rng.random(60) < 0.5)
    return mc.Problem(model, data=data, features=features, scm=mc.SCM(equations)), data


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=pytest.mark.slow)], ids=str)
def test_a_stencil_gives_the_very_program_of_the_tape(seeds):
    stencilled = 0
    for problem, data in map(random_problem, seeds):
        compiled = compiled_of(problem)
        for at, row in enumerate(data.to_dict("records")):
            query = compiled.query(compiled.read(row)[1], "mint" if at % 4 else "mace", EPSILON)
            layout, taped = (lay_out(query, query.forms[0], NEVER) for lay_out in (layout_of, TapedLayout))
            for name, table in taped.program._asdict().items():
                np.testing.assert_array_equal(getattr(layout.program, name), table, name)
            stencilled += not isinstance(layout, TapedLayout)
    assert stencilled > 10 * len(seeds)
