"""Every supported model and preprocessing step, end to end, on rows with gaps."""

import io
import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from tests.predictors import zoo
from tests.predictors.probing import library_accepts
from tests.properties.test_brute_force import solve

DOMAINS = {
    "years": range(7),
    "income": [step * 3 / 10 for step in range(8)],
    "owner": (False, True),
    "job": zoo.JOBS,
    "grade": zoo.GRADES,
}
SIZES = {
    "years": lambda old, new: abs(new - old) / 6,
    "income": lambda old, new: abs(new - old) / 2.1,
    "owner": lambda old, new: 0.4 * (new != old),
    "job": lambda old, new: 0.3 * (new != old),
    "grade": lambda old, new: abs(zoo.GRADES.index(new) - zoo.GRADES.index(old)) / 2,
}
FEATURES = {"income": mc.Feature(step=0.3), "owner": mc.Feature(weight=0.4), "job": mc.Feature(weight=0.3)}


def target_of(name):
    if name in zoo.REGRESSORS or name in zoo.LOG_LINK:
        return mc.Target(low=3.9, high=4.6)
    return mc.Target(list(getattr(zoo.fitted(name), "classes_", [0, 1]))[-1])


def typed(rows, like):
    frame = pd.DataFrame(rows)[list(like.columns)]
    return frame.where(frame.notna(), np.nan).astype(like.dtypes.to_dict())


def least_cost(model, target, row, like):
    known = [name for name in DOMAINS if not pd.isna(row[name])]
    points = [row | dict(zip(known, v, strict=True)) for v in itertools.product(*map(DOMAINS.get, known))]
    accepted = itertools.compress(points, library_accepts(model, typed(points, like), target))
    return min((sum(SIZES[n](row[n], point[n]) for n in known) for point in accepted), default=math.inf)


def trips(result):
    """The counterfactual as it is, and after it has been saved and read back."""
    yield result.counterfactual
    yield json.loads(json.dumps(result.to_dict(), allow_nan=False))["counterfactual"]
    text = pd.DataFrame([result.counterfactual]).to_csv(index=False)
    yield pd.read_csv(io.StringIO(text)).to_dict("records")[0]


@pytest.mark.slow
@pytest.mark.parametrize(("index", "name"), list(enumerate(zoo.ZOO)))
def test_plans_pass_the_native_predict_and_cost_what_brute_force_finds(index, name):
    model, like, target = zoo.fitted(name), zoo.table_for(name), target_of(name)
    problem = mc.Problem(model, data=like, features=FEATURES, target=target)
    rejected = like[~library_accepts(model, like, target)]
    gap = ("income", "job")[index % 2]
    rows = rejected[rejected[gap].isna()].to_dict("records")
    row = rows[index % len(rows)]
    # The engines take turns, and `auto` stands in where one cannot express the model.
    engine = FASTEST_FIRST[index % len(FASTEST_FIRST)]
    result = solve(problem, row, engine=engine) or problem.solve(row)
    least = least_cost(model, target, row, like)
    assert result.status == ("optimal" if least < math.inf else "infeasible"), (result.engine, row)
    if result.status == "optimal":
        assert result.lower_bound - 1e-12 <= least <= result.cost + 1e-12, (result.engine, row)
        assert result.cost <= least + 1e-4
        assert result.counterfactual[gap] is None
        assert library_accepts(model, typed(list(trips(result)), like), target).all()
