"""A certificate's formulas for trees and bins, against the library's `predict` on every plan of a grid."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import z3
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

import mace_causal as mc
from mace_causal.assurance.certificates import Proof
from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import NEVER

HALF = Fraction(1, 2)
# Trees that are fitted on even numbers cut at odd ones, so some plans end on a cut.
GRID = {"count": range(7), "amount": [step * HALF for step in range(9)], "kind": range(3)}
WEIGHTS = {"count": {"decrease": 3}, "amount": {"increase": 2}, "kind": {}}
FEATURES = {
    "count": mc.Feature(kind="integer", bounds=(0, 6), weight=WEIGHTS["count"]),
    "amount": mc.Feature(kind="real", bounds=(0, 4), weight=WEIGHTS["amount"]),
    "kind": mc.Feature(kind="categorical", categories=[0, 1, 2]),
}
PLANS = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
MODELS = {
    "votes": lambda: RandomForestClassifier(4, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=6, learning_rate=0.5, random_state=0),
    "three classes": lambda: RandomForestClassifier(3, random_state=0),
    "bins": lambda: make_pipeline(
        make_column_transformer(
            (KBinsDiscretizer(6, strategy="uniform"), ["count", "amount"]), remainder="passthrough"
        ),
        LogisticRegression(),
    ),
}


def cost_of(plan, row):
    sizes = {name: Fraction(abs(plan[name] - row[name])) / max(GRID[name]) for name in GRID}
    sizes["kind"] = Fraction(plan["kind"] != row["kind"])
    ways = {name: "increase" if plan[name] > row[name] else "decrease" for name in GRID}
    return sum(size * WEIGHTS[name].get(ways[name], 1) for name, size in sizes.items())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reach", [Fraction(9, 8), math.inf], ids=["near", "far"])
@pytest.mark.parametrize("name", MODELS)
def test_a_plan_satisfies_them_at_its_own_cost_exactly_if_it_is_accepted(name, reach):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"count": 2 * rng.integers(0, 4, 60), "amount": 1.0 * rng.integers(0, 5, 60)})
    data["kind"] = rng.integers(0, 3, 60)
    far = abs(data["count"] - 3) + abs(data.amount - 2) + data.kind + rng.normal(0, 1, 60)
    model = MODELS[name]().fit(data, np.digitize(far, [4, 6] if name == "three classes" else [4.3]))
    accepted = model.predict(pd.DataFrame(PLANS).astype(data.dtypes)) == 1
    rejected = (plan for plan, is_accepted in zip(PLANS, accepted, strict=True) if not is_accepted)
    row = min(rejected, key=lambda plan: abs(plan["count"] - 3) + abs(plan["amount"] - 2))
    problem = mc.Problem(model, features=FEATURES, target=mc.Target(label=1))
    result = problem.solve(row | {"amount": float(row["amount"])}, engine="smt")
    query = Proof(compiled_of(problem), result).query
    encoding = Encoding(query, reach, Refinements(), NEVER, spelled_out=True)
    formulas, (scenario,) = encoding.formulas, encoding.scenarios
    solver, answers = Z3Solver(formulas, z3.Context(), NEVER), set()
    for plan, is_accepted in zip(PLANS, accepted, strict=True):
        if (cost := cost_of(plan, row)) <= reach:
            pinned = [formulas.is_0(scenario.quantity(each).number - plan[each]) for each in GRID]
            assert (solver.solve([*pinned, encoding.costs_at_most(cost)]) is not None) == is_accepted, plan
            answers.add(is_accepted)
    assert answers == {True, False}
