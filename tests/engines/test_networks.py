"""The search over the actions of a network, against the library's own outputs, brute force and Z3."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

import mace_causal as mc
from mace_causal.engines import networks
from mace_causal.engines.linear.changes import Changes
from mace_causal.engines.linear.program import Limit
from mace_causal.engines.milp import engine as milp_engine
from mace_causal.engines.networks import search
from mace_causal.engines.networks.activations import lines_around
from mace_causal.engines.networks.planes import ChangedNetwork
from mace_causal.engines.networks.regions import FreeVariables
from mace_causal.predictors.forms import activate
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import NEVER, Deadline, OutOfTime
from tests.engines.linear_worlds import random_problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
EPSILON = 1e-4
NAMES = list("abc")
ACTIVATIONS = ["relu", "tanh", "logistic"]


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(search, "_LEAST_PATIENCE", 3000)


def network_of(seed, widths, activation="relu", classes=2):
    """With random weights, which bend far more than fitted ones. Each input runs from 0 to 10."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(0, 10, (300, 3)), columns=NAMES)
    model = MLPClassifier(widths, activation, max_iter=1, random_state=0).fit(rows, rows.index % classes)
    model.coefs_ = [rng.normal(0, 2 / len(each) ** 0.5, each.shape) for each in model.coefs_]
    model.intercepts_ = [rng.normal(0, 0.5, each.shape) for each in model.intercepts_]
    model.coefs_[0] /= 4
    model.intercepts_[0] -= 5 * model.coefs_[0].sum(axis=0)
    model.intercepts_[-1] -= np.quantile(scores_of(model, rows), 0.8, axis=0)
    return model


def scores_of(model, rows):
    values = np.asarray(rows, float)
    for weights, bias in zip(model.coefs_, model.intercepts_, strict=True):
        sums = values @ weights + bias
        values = {"relu": np.maximum(sums, 0), "tanh": np.tanh(sums)}.get(model.activation)
        values = 1 / (1 + np.exp(-sums)) if values is None else values
    return sums


def rejected_row(model, seed, target=1):
    rows = pd.DataFrame(np.random.default_rng(seed).integers(0, 11, (50, 3)), columns=NAMES)
    return rows[model.predict(rows) != target].iloc[0].to_dict()


def over_reals(model):
    return mc.Problem(model, features=dict.fromkeys(NAMES, mc.Feature(kind="real", bounds=(0, 10))))


def query_of(problem, row):
    compiled = compiled_of(problem)
    return compiled.query(compiled.read(row)[1], "mint", Fraction(1, 10_000))


def cheapest_on_a_grid(model, row):
    ends = pd.DataFrame(itertools.product(np.linspace(0, 10, 41), repeat=3), columns=NAMES)
    return (ends[model.predict(ends) == 1] - pd.Series(row)).abs().sum(axis=1).min() / 10


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_the_lines_hold_the_activation_between_them(activation):
    rng = np.random.default_rng(0)
    low = rng.normal(0, 1, 400) * rng.choice([0, 1e-9, 1, 5, 1e3], 400)
    high = low + rng.uniform(0, 1, 400) * rng.choice([0, 1e-12, 1e-3, 3, 1e3], 400)
    with np.errstate(divide="ignore"):
        lines = lines_around(activation, low, high)
    x = np.linspace(low, high, 501)
    rounding = 1e-15 * (np.abs(low) + np.abs(high))
    assert (activate(activation, x) <= lines.upper_slope * x + lines.upper_offset + rounding).all()
    assert (activate(activation, x) >= lines.lower_slope * x + lines.lower_offset - rounding).all()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("width", [3, 0.3, 0])
def test_no_plan_of_a_region_scores_above_its_planes(activation, width):
    model, rng = network_of(1, (12, 12, 8), activation), np.random.default_rng(2)
    model.intercepts_[-1] -= 50
    query = query_of(over_reals(model), dict.fromkeys(NAMES, 5))
    changes = Changes(query)
    network = ChangedNetwork(query.forms[0], changes, variables=6)
    # The columns lower and raise each feature in turn. Here a rises by 1 at least, and b falls by 1.
    low = np.array([0, 1, 1, 0, 0, 0])
    high = low + width * np.array([0, 1, 1, 0, 1, 1])
    program = changes.program.within(map(Limit, range(6), low, high))
    ceiling = (2 + width) / 10
    with np.errstate(divide="ignore"):
        relaxation = network.relaxed(FreeVariables(program, {}, []).region(program, ceiling), None)
    points = low + (high - low) * rng.dirichlet(np.full(6, 0.3), 2000)
    scores = scores_of(model, 5 + points[:, 1::2] - points[:, ::2])[:, 0]
    for near in (None, *points[:5]):
        (slopes,), (height,) = network.above(relaxation, near).planes
        room = points @ slopes + height - scores
        assert room.min() >= 0
        assert width or room.max() < 1e-9


@pytest.mark.parametrize("seed", range(18))
def test_whole_numbers_under_an_scm_match_brute_force(patient, seed):
    rng, classes = np.random.default_rng(seed), 3 if seed % 4 == 3 else 2
    model = network_of(seed, (8, 6), ACTIVATIONS[seed % 3], classes)
    ab, ac, bc = rng.choice([-1.5, -0.5, -0.3, 0.05, 0.25, 0.5, 1], 3)
    soft, row = rng.random(3) < 0.4, rejected_row(model, seed)
    kinds = (mc.Feature(kind="integer", bounds=(0, 10), intervention="soft" if s else "hard") for s in soft)
    scm = mc.SCM({"b": f"{ab} * a", "c": f"{ac} * a + {bc} * b"})
    problem = mc.Problem(model, features=dict(zip(NAMES, kinds, strict=True)), scm=scm, target=1)
    ends = pd.DataFrame(itertools.product(range(11), repeat=3), columns=NAMES)
    slopes, cheapest = [[Fraction(str(x)) for x in each] for each in ([], [ab], [ac, bc])], math.inf
    for changes in (ends[model.predict(ends) == 1] - pd.Series(row)).to_numpy().tolist():
        pulls = [math.floor(sum(map(Fraction.__mul__, each, changes)) + Fraction(1, 2)) for each in slopes]
        moves = zip(changes, pulls, soft, strict=True)
        cheapest = min(cheapest, sum(abs(c - p if s or c == p else c) for c, p, s in moves) / 10)
    # A half may round either way in the program, which can make its bound a step too low.
    assert cheapest - 0.21 <= networks.solve(query_of(problem, row), math.inf, NEVER).lower_bound <= cheapest
    result = problem.solve(row)
    assert (math.inf if result.cost is None else result.cost) == pytest.approx(cheapest)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_large_network_needs_no_formulas_and_no_point_of_a_grid_is_cheaper(monkeypatch, activation):
    monkeypatch.setattr(milp_engine, "Encoding", lambda *_: pytest.fail("Formulas were encoded."))
    model = network_of(3, (40, 40, 40), activation)
    result = over_reals(model).solve(row := rejected_row(model, 3))
    assert (result.status, result.proof) == ("optimal", "duals")
    assert model.predict(pd.DataFrame([result.counterfactual]))[0] == 1
    assert result.lower_bound <= cheapest_on_a_grid(model, row) < result.cost + 0.075


def test_a_network_that_accepts_nobody_leaves_no_plan(patient):
    model = network_of(4, (20, 20))
    rows = np.random.default_rng(0).choice([0, 2.5, 5, 7.5, 10], (2000, 3))
    model.intercepts_[-1] -= scores_of(model, rows).max() + 0.5
    answer = networks.solve(query_of(over_reals(model), dict.fromkeys(NAMES, 5)), math.inf, NEVER)
    assert answer.lower_bound == math.inf


def test_an_action_with_no_end_is_not_taken_for_a_proof_that_no_plan_exists():
    model = network_of(0, (1,))
    model.coefs_, model.intercepts_ = (
        [np.array([[1.0], [0], [0]]), np.ones((1, 1))],
        [np.zeros(1), np.full(1, -5.0)],
    )
    # a must pass 5, which pushes b so far that it costs 500,000 to bring b back within its bounds.
    soft = mc.Feature(kind="real", bounds=(0, 10), intervention="soft")
    problem = mc.Problem(model, features=dict.fromkeys(NAMES, soft), scm=mc.SCM({"b": "1000000 * a"}))
    assert problem.solve(dict.fromkeys(NAMES, 0), epsilon=1).cost == pytest.approx(5e5, abs=2)


def test_a_row_whose_only_lever_is_at_its_end_has_no_plan():
    fixed = mc.Feature(kind="real", bounds=(0, 10), role="immutable")
    features = {"a": mc.Feature(kind="real", bounds=(0, 8), direction="increase"), "b": fixed, "c": fixed}
    problem = mc.Problem(
        network_of(3, (8, 8)), features=features, rules=["new.b >= 0 if acts(a) else new.c >= 0"]
    )
    assert problem.solve({"a": 8, "b": 0, "c": 1}).status == "infeasible"


def test_a_search_gives_up_once_its_best_plan_breaks_what_it_left_out(monkeypatch, patient):
    monkeypatch.setattr(search, "_NODES_PER_REPLAY", 30)
    model = network_of(6, (12, 12))
    features, row = dict.fromkeys(NAMES, mc.Feature(kind="real", bounds=(0, 10))), rejected_row(model, 6)
    free, barred = (
        networks.solve(query_of(mc.Problem(model, features=features, policy=policy), row), math.inf, NEVER)
        for policy in ([], ["a >= 11 or b >= 11"])
    )
    assert free.candidate
    assert (barred.candidate, barred.found) == (None, None)
    assert barred.lower_bound < free.lower_bound


def test_a_search_that_gives_up_hands_its_bound_and_plan_to_the_formulas(monkeypatch):
    model = network_of(3, (12, 12))
    problem, row = over_reals(model), rejected_row(model, 3)
    optimum = problem.solve(row).cost
    monkeypatch.setattr(search, "_PATIENCE", {"relu": 0})
    monkeypatch.setattr(search, "_LEAST_PATIENCE", 25)
    answer = networks.solve(query_of(problem, row), math.inf, NEVER)
    assert 0 < answer.lower_bound < optimum - EPSILON < answer.found.cost
    result = problem.solve(row)
    assert (result.status, result.cost) == ("optimal", pytest.approx(optimum, abs=EPSILON))


def test_a_search_that_is_stopped_anywhere_claims_no_more_than_the_optimum(monkeypatch, patient):
    model = network_of(3, (12, 12))
    problem, row = over_reals(model), rejected_row(model, 3)
    optimum, query, bounds = problem.solve(row).cost, query_of(problem, row), []
    for allowed in range(1, 40, 4):
        checks = itertools.count()

        def check(_, checks=checks, allowed=allowed):
            if next(checks) == allowed:
                raise OutOfTime

        monkeypatch.setattr(Deadline, "check", check)
        bounds.append(networks.solve(query, math.inf, NEVER).lower_bound)
    assert bounds == sorted(bounds)
    assert bounds[0] < bounds[-1] <= optimum


@pytest.mark.parametrize("seeds", [range(1, 3), pytest.param(range(3, 25), marks=pytest.mark.slow)], ids=str)
def test_its_bounds_agree_with_z3(patient, seeds):
    closed = []
    for seed in seeds:
        classifier = MLPClassifier((3, 2), solver="lbfgs", max_iter=30, random_state=seed)
        problem, rows = random_problem(seed, classifier)
        for row in rows[:2]:
            exact, ours = problem.solve(row, engine="smt"), problem.solve(row, engine="milp")
            cost = math.inf if exact.cost is None else exact.cost
            bound = networks.solve(query_of(problem, row), math.inf, NEVER).lower_bound
            assert bound <= cost
            assert ours.status == exact.status
            assert ours.cost == pytest.approx(exact.cost, abs=EPSILON)
            closed += [cost - bound < 2 * EPSILON] if cost < math.inf else []
    assert sum(closed) > len(closed) / 2
