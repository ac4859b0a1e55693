"""With its inputs pinned, each encoding says what the library says, on each cut and a float step from it."""

import math
from fractions import Fraction

import numpy as np
import pytest
import z3

import mace_causal as mc
from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import Deadline
from mace_causal.spec.numbers import exact
from tests.predictors import zoo
from tests.predictors.probing import frame_of, library_accepts, probe_points

MODELS = (
    *("logistic", "bins + logistic", "min-max, clipped + logistic", "lda, three classes"),
    *("tree", "forest", "forest, pure leaves", "extra trees", "pca + forest", "forest, three classes"),
    *(
        "gradient boosting",
        "histogram boosting, native",
        "adaboost",
        "xgboost",
        "lightgbm",
        "regression forest",
    ),
    *("mlp, relu", "mlp, identity", "mlp, tanh", "mlp, logistic"),
)
ROW = {"years": 0, "income": 0.0, "owner": False, "job": "clerk", "grade": "low"}


class Pinned:
    """One encoding of all that is within bounds, asked about one point at a time."""

    def __init__(self, model, data, target):
        features = {"years": mc.Feature(bounds=(-1, 7)), "income": mc.Feature(bounds=(-1.5, 3.5))}
        compiled = compiled_of(mc.Problem(model, data=data, features=features, target=target))
        query = compiled.query(compiled.read(ROW)[1], "mint", Fraction(1, 10**4))
        self.decision = compiled.model.decision
        self.encoding = Encoding(query, math.inf, Refinements(), Deadline())
        self.solver = Z3Solver(self.encoding.formulas, z3.Context(), Deadline())

    def admits(self, point):
        formulas, (encoded,) = self.encoding.formulas, self.encoding.scenarios
        pins = [formulas.is_0(encoded.quantity(name).number - exact(value)) for name, value in point.items()]
        for _ in range(6):
            if (values := self.solver.solve(pins)) is None:
                return False
            if not formulas.refine(values):
                break
        return True


def target_of(name):
    if name in zoo.REGRESSORS:
        return mc.Target(low=3.2, high=4.4)
    label = zoo.fitted(name).classes_[1]
    return mc.Target(label, 0.6 if name == "lda, three classes" else None)


def last_accepted_income(model, like, target, point):
    """An accepted income whose next float is rejected, and on which side that lies; None if there is none."""

    def verdicts(incomes):
        moved = [point | {"income": income} for income in incomes]
        return library_accepts(model, frame_of(moved, zoo.VARIABLES, like), target)

    ends = np.array([-1.0, 3.0])
    if len(set(verdicts(ends))) == 1:
        return None
    accepted, rejected = ends if verdicts(ends)[0] else ends[::-1]
    while np.nextafter(accepted, rejected) != rejected:
        between = np.linspace(accepted, rejected, 1024)
        first = np.argmin(verdicts(between))
        accepted, rejected = between[first - 1], between[first]
    return float(accepted), math.copysign(1, rejected - accepted)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_pinned_encoding_agrees_with_predict(name):
    model, like, target = zoo.fitted(name), zoo.table_for(name), target_of(name)
    pinned = Pinned(model, like, target)
    is_smooth = name in ("mlp, tanh", "mlp, logistic", "lda, three classes")
    points = probe_points(pinned.decision.form, zoo.VARIABLES, count=6 if is_smooth else 12, repeats=1)
    truth = library_accepts(model, frame_of(points, zoo.VARIABLES, like), target)
    assert 0 < truth.sum() < len(truth)
    assert [pinned.admits(point) for point in points] == truth.tolist()


@pytest.mark.parametrize("name", ["logistic", "min-max, clipped + logistic", "mlp, relu", "pca + forest"])
def test_a_boundary_that_rounding_blurs_is_drawn_on_the_generous_side_and_close(name):
    model, like, target = zoo.fitted(name), zoo.table_for(name), target_of(name)
    pinned, crossed = Pinned(model, like, target), 0
    for point in probe_points(pinned.decision.form, zoo.VARIABLES, count=8, repeats=0):
        if found := last_accepted_income(model, like, target, point):
            income, outward = found
            assert pinned.admits(point | {"income": income})
            assert not pinned.admits(point | {"income": income + outward * 1e-5})
            crossed += 1
    assert crossed
