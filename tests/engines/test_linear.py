"""The program for a linear model, against values worked on paper, brute force and Z3."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mace_causal as mc
from mace_causal.engines import linear
from mace_causal.engines.linear.branching import cheapest_point
from mace_causal.engines.linear.program import Program
from mace_causal.engines.milp import engine as milp_engine
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import NEVER
from tests.engines.linear_worlds import random_problem

EPSILON = 1e-4


@pytest.fixture
def without_formulas(monkeypatch):
    monkeypatch.setattr(milp_engine, "Encoding", lambda *_: pytest.fail("Formulas were encoded."))


def model_of(intercept, **weights):
    model = LogisticRegression().fit(pd.DataFrame(dict.fromkeys(weights, (0, 1))), [0, 1])
    model.coef_, model.intercept_ = np.array([list(weights.values())], float), np.array([intercept], float)
    return model


def whole(**options):
    return mc.Feature(kind="integer", bounds=(0, 10), **options)


def test_a_follower_that_rounds_up_saves_half_a_step(without_formulas):
    # y must reach 3, which 0.5 * x does by rounding from x = 5.
    features = {"x": mc.Feature(bounds=(0, 10)), "y": whole(role="mutable")}
    problem = mc.Problem(model_of(-2.5, x=0, y=1), features=features, scm=mc.SCM({"y": "0.5 * x"}))
    result = problem.solve({"x": 0, "y": 0})
    assert (result.status, result.proof, result.actions) == ("optimal", "duals", {"x": mc.Set(5)})


def test_a_child_that_does_harm_is_held_still(without_formulas):
    features = {"x": whole(), "y": whole(direction="increase")}
    problem = mc.Problem(model_of(-2.5, x=1, y=-2), features=features, scm=mc.SCM({"y": "x"}))
    assert problem.solve({"x": 0, "y": 0}).actions == {"x": mc.Set(3), "y": mc.Set(0)}


@pytest.mark.parametrize(
    "rule", ["new.x - old.x <= 2", "new.x <= (2 if acts(y) else 1)", "new.x <= 2 or new.y >= 9"]
)
def test_a_rule_that_binds_is_kept(rule):
    features = {"x": whole(), "y": whole()}
    problem = mc.Problem(model_of(-5.5, x=2, y=1), features=features, rules=[rule])
    result = problem.solve({"x": 0, "y": 0})
    assert (result.status, result.actions) == ("optimal", {"x": mc.Set(2), "y": mc.Set(2)})


def test_a_rule_that_needs_a_missing_value_is_an_error():
    features = {"x": whole(), "y": whole(), "z": whole()}
    problem = mc.Problem(model_of(-5.5, x=2, y=1), features=features, rules=["new.x <= new.z"])
    with pytest.raises(mc.RecourseError, match="'z'"):
        problem.solve({"x": 0, "y": 0, "z": None})


@pytest.mark.parametrize("over", ["individual", "subpopulation"])
def test_a_closed_form_needs_no_formulas_and_agrees_with_z3(without_formulas, over):
    world = mc.datasets.world("3var-causal", 40, seed=1)
    problem = world.problem(model_of(0, x1=1, x2=1, x3=1))
    for row in world.data.drop(columns="y").query("x1 + x2 + x3 < 0").head(3).to_dict("records"):
        asked = {"method": "icr", "confidence": mc.Confidence(0.9, over)}
        ours, exact = (problem.solve(row, engine=engine, **asked) for engine in ("milp", "smt"))
        assert ours.status == exact.status == "optimal"
        assert ours.lower_bound <= exact.cost
        assert exact.lower_bound <= ours.cost


@pytest.mark.parametrize("seed", range(12))
def test_whole_numbers_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    weights, (ab, ac, bc) = rng.normal(0, 1, 3), rng.choice([-1.5, -0.5, -0.3, 0.25, 0.5, 1], 3)
    old, soft = rng.integers(0, 11, 3), rng.random(3) < 0.4
    needed = weights @ old + rng.uniform(0.5, 6)
    problem = mc.Problem(
        model_of(-needed, **dict(zip("abc", weights, strict=True))),
        features={n: whole(intervention="soft" if s else "hard") for n, s in zip("abc", soft, strict=True)},
        scm=mc.SCM({"b": f"{ab} * a", "c": f"{ac} * a + {bc} * b"}),
    )
    slopes, cheapest = [[Fraction(str(x)) for x in row] for row in ([], [ab], [ac, bc])], math.inf
    for ends in itertools.product(range(11), repeat=3):
        if weights @ ends > needed:
            changes = (ends - old).tolist()
            pulls = [math.floor(sum(map(Fraction.__mul__, row, changes)) + Fraction(1, 2)) for row in slopes]
            each = zip(changes, pulls, soft, strict=True)
            cheapest = min(cheapest, sum(abs(c - p if s or c == p else c) for c, p, s in each) / 10)
    row = dict(zip("abc", old.tolist(), strict=True))
    assert answer_of(problem, row).lower_bound <= cheapest
    result = problem.solve(row)
    assert (math.inf if result.cost is None else result.cost) == pytest.approx(cheapest)


def answer_of(problem, row):
    compiled = compiled_of(problem)
    return linear.solve(compiled.query(compiled.read(row)[1], "mint", Fraction(1, 10_000)), math.inf, NEVER)


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 30), marks=pytest.mark.slow)], ids=str)
def test_its_bounds_agree_with_z3(seeds):
    closed = []
    for problem, rows in (random_problem(seed, LogisticRegression()) for seed in seeds):
        for row in rows:
            exact, ours = problem.solve(row, engine="smt"), problem.solve(row, engine="milp")
            cost, bound = math.inf if exact.cost is None else exact.cost, answer_of(problem, row).lower_bound
            assert bound <= cost
            assert ours.status == exact.status
            assert ours.cost == pytest.approx(exact.cost, abs=EPSILON)
            closed += [cost - bound < 2 * EPSILON] if cost < math.inf else []
    assert sum(closed) > len(closed) / 2


@pytest.mark.parametrize("seed", range(10))
def test_no_multipliers_prove_more_than_the_optimum(seed):
    rng, program = np.random.default_rng(seed), Program()
    costs, matrix, least = rng.uniform(0, 1, 5), rng.normal(0.5, 1, (3, 5)), rng.uniform(0, 2, 3)
    columns = [program.column(0.0, 4.0, cost, whole=False) for cost in costs]
    rows = [program.row(dict(zip(columns, a, strict=True)), b) for a, b in zip(matrix, least, strict=True)]
    optimum = linprog(costs, -matrix, -least, bounds=(0, 4)).fun
    optimum = math.inf if optimum is None else optimum
    assert optimum - 1e-9 <= cheapest_point(program, math.inf, 1e-6, NEVER).bound <= optimum
    for multipliers in rng.normal(0.2, 0.5, (50, 3)):
        guess = dict(zip(rows, multipliers, strict=True))
        assert program.proved_by(guess, program.costs, program.low, program.high) < optimum


def test_a_candidate_with_too_small_a_free_action_is_left_to_the_formulas():
    level = mc.Feature(kind="ordinal", categories=[0, 1, 2, 3], weight=0, min_change=2)
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    model.fit(pd.DataFrame({"level": [0, 1, 2, 3]}), [0, 1, 0, 0])
    model[-1].coef_, model[-1].intercept_ = np.array([[-1.0, 1.0, -1.0, -1.0]]), np.zeros(1)
    assert mc.Problem(model, features={"level": level}).solve({"level": 0}).status == "infeasible"


@pytest.mark.parametrize(
    ("x", "y", "equation", "old"),
    [
        ({"weight": 1e-300, "step": 1e-30}, {}, "0 * x", 0),
        ({"step": 1e-320}, {}, "0 * x", 0),
        ({}, {"weight": 1e-308, "intervention": "soft", "kind": "integer"}, "x", 0),
        ({}, {}, "1e300 * (1e300 * x)", 0),
        ({"bounds": (0, 1e308)}, {}, "0 * x", -1e308),
    ],
)
def test_numbers_at_the_ends_of_floats_still_get_a_plan(x, y, equation, old):
    features = {name: mc.Feature(**{"bounds": (0, 10), **given}) for name, given in (("x", x), ("y", y))}
    problem = mc.Problem(model_of(-2.5, x=1, y=0.5), features=features, scm=mc.SCM({"y": equation}))
    assert problem.solve({"x": old, "y": 0}, time_limit=1).actions
