"""The search over k of n scenarios against brute force, with the scenarios fixed.

`python -m tests.properties.test_scenarios FIRST STOP` sweeps more seeds.
"""

import itertools
import math
import random
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm, uniform
from sklearn import ensemble, linear_model, neural_network

import mace_causal as mc
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import pose
from mace_causal.solving.noise.noisy_row import NoisyRow
from mace_causal.solving.search import minimise
from tests.properties import test_brute_force as certain
from tests.properties.cases import row_of
from tests.properties.sweeps import sweep

NAMES, LIMIT, COUNT = ["a", "b", "c"], 6, 12
EQUATIONS = {
    "0.6 * {p} - 0.3 * a": lambda a, p, u: 0.6 * p - 0.3 * a + u,
    "2 * tanh({p})": lambda a, p, u: 2 * np.tanh(p) + u,
    "a - {p} ** 2 / 5": lambda a, p, u: a - p**2 / 5 + u,
    "a * {p} / 4 + max({p}, 0)": lambda a, p, u: a * p / 4 + np.maximum(p, 0) + u,
    "2 if sigmoid({p}) >= noise else -1": lambda a, p, u: np.where(expit(p) >= u, 2, -1),
}
MECHANISMS = ("linear", "polynomial", "gp", "tree")
MODELS = (
    linear_model.LogisticRegression(),
    ensemble.RandomForestClassifier(5, max_depth=3, random_state=0),
    neural_network.MLPClassifier((5,), solver="lbfgs", max_iter=30, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=6, max_depth=2, learning_rate=0.6, random_state=0),
    neural_network.MLPClassifier((3,), activation="tanh", solver="lbfgs", max_iter=30, random_state=0),
)
COSTS = ({"l1": 1}, {"l2": 1}, {"linf": 1}, {"l0": 0.3, "l1": 1}, {"l1": 0.5, "l2": 1})
POLICIES = {
    "a <= 1.505": lambda rows: rows.a <= 1.505,
    "b - c <= 1.005": lambda rows: rows.b - rows.c <= 1.005,
    "c >= 0.505 or a <= 0.005": lambda rows: (rows.c >= 0.505) | (rows.a <= 0.005),
}


@dataclass
class Case:
    problem: mc.Problem
    model: object
    row: dict
    features: dict
    responses: dict
    """By child: its value from the draws and its parents."""
    cost: dict
    is_fresh: bool
    required: int
    policy: list
    preferences: dict
    """They turn the problem's features into `features`."""


def draw(seed, continuous):
    rng, numbers = random.Random(f"{seed} {continuous}"), np.random.default_rng(seed)
    texts, laws, responses, data = {}, {}, {}, pd.DataFrame({"a": numbers.normal(0, 1.5, 120)})
    for child, parent in (("b", "a"), ("c", "b")):
        text, function = rng.choice(list(EQUATIONS.items()))
        laws[child] = uniform() if "noise" in text else norm(0, 0.5)
        data[child] = function(data.a, data[parent], laws[child].rvs(120, numbers)).astype(float).round(2)
        texts[child], responses[child] = text.format(p=parent), _stated(child, parent, function)
    data, scm = data.round(2), mc.SCM(texts, noise=laws, edges=[("a", "b"), ("b", "c")])
    if seed % 3 == 0:
        mechanism = rng.choice(MECHANISMS)
        scm = mc.SCM.fit(data, {"b": ["a"], "c": ["a", "b"]}, mechanism)
        responses = {child: _fitted(child, mechanism) for child in "bc"}
    score = data @ [rng.uniform(-0.3, 1), 1, rng.choice([1, -0.5])] + numbers.normal(0, 0.5, 120)
    with warnings.catch_warnings(action="ignore"):
        model = MODELS[seed % len(MODELS)].fit(data, score > score.median())
    features = {
        name: mc.Feature(
            kind="real",
            bounds=(-LIMIT, LIMIT),
            scale=1,
            weight=rng.choice([0.5, 1, 2]),
            step=None if continuous else 0.5,
            max_change=3,
            role="mutable" if name != "a" and rng.random() < 0.3 else None,
            intervention=rng.choice(["hard", "hard", "soft"]),
        )
        for name in NAMES
    }
    rejected = data[~model.predict(data) & (data.abs().max(axis=1) < LIMIT)]
    cost = rng.choice(COSTS)
    is_fresh, required = rng.random() < 0.6, rng.choice([6, 10, 12])
    policy, preferences = [], {}
    if seed % 2:
        policy = rng.sample(list(POLICIES), rng.randint(0, 2))
        features["a"] = replace(features["a"], weight=_by_direction(rng))
        preferences = {name: _preferred(rng, name) for name in NAMES if not features[name].role}
    problem = mc.Problem(model, features=features, scm=scm, cost=cost, target=True, policy=policy)
    features = {name: replace(feature, **preferences.get(name, {})) for name, feature in features.items()}
    row = dict(rejected.iloc[0])
    return Case(problem, model, row, features, responses, cost, is_fresh, required, policy, preferences)


def _by_direction(rng):
    return dict(zip(("increase", "decrease"), rng.sample([0.1, 1, 3], 2), strict=True))


def _preferred(rng, name):
    wishes = {
        "weight": _by_direction(rng),
        "direction": rng.choice(["increase", "decrease"]),
        "min_change": 1,
        "max_change": 2,
        "fixed_cost": 0.4,
    }
    if name != "a" and rng.random() < 0.25:
        return {"role": "mutable"}
    return dict(rng.sample(list(wishes.items()), 2))


def _stated(child, parent, function):
    def response(draws, row, new):
        noise = draws.noise.get(child, row[child] - function(row["a"], row[parent], 0))
        return function(new["a"], new[parent], noise)

    return response


def _fitted(child, mechanism):
    def response(draws, row, new):
        inputs = [new["a"]] if child == "b" else [new["a"], new["b"]]
        if mechanism == "polynomial":
            inputs += [x * y for x, y in itertools.combinations_with_replacement(inputs, 2)]
        plans = len(new["a"])
        functions = draws.functions[child].picked(np.tile(np.arange(COUNT), plans))
        return (
            functions.at(np.column_stack([x.ravel() for x in inputs])).reshape(plans, COUNT)
            + draws.noise[child]
        )

    return response


def wins_and_costs(case, draws, changes):
    """For plans by features, with NaN for no action."""
    new, graph, acted = {}, compiled_of(case.problem).world.parents, ~np.isnan(changes)
    reached = {}
    for at, name in enumerate(NAMES):
        value, change = np.full((len(changes), COUNT), case.row[name]), changes[:, [at]]
        reached[name] = np.any([reached[p] for p in graph[name]] or [np.zeros_like(change, bool)], axis=0)
        if graph[name]:
            moved = np.any([new[p] != case.row[p] for p in graph[name]], axis=0)
            value = np.where(
                reached[name] if case.is_fresh else moved, case.responses[name](draws, case.row, new), value
            )
        start = value if case.features[name].intervention == "soft" else case.row[name]
        new[name], reached[name] = (
            np.where(acted[:, [at]], start + change, value),
            reached[name] | acted[:, [at]],
        )
    rows = pd.DataFrame({name: values.ravel() for name, values in new.items()})
    works = case.model.predict(rows) & (rows.abs().max(axis=1) <= LIMIT + 1e-9).to_numpy()
    for text in case.policy:
        works &= POLICIES[text](rows).to_numpy()
    sizes, fees = np.abs(np.nan_to_num(changes)), 0
    for at, (name, feature) in enumerate(case.features.items()):
        sign, size = {"increase": 1, "decrease": -1}.get(feature.direction, 0), sizes[:, at]
        is_allowed = ~acted[:, at] | (
            (size >= (feature.min_change or 0) - 1e-9) & (size <= feature.max_change + 1e-9)
        )
        is_allowed &= ~(sign * changes[:, at] < 0)
        works &= np.repeat(is_allowed, COUNT) & (sign * (rows[name] - case.row[name]) >= -1e-9).to_numpy()
        weight = feature.weight
        if isinstance(weight, Mapping):
            weight = np.where(changes[:, at] > 0, weight["increase"], weight["decrease"])
        sizes[:, at], fees = size * weight, fees + acted[:, at] * (feature.fixed_cost or 0)
    norms = {
        "l0": acted.sum(1),
        "l1": sizes.sum(1),
        "l2": np.linalg.norm(sizes, axis=1),
        "linf": sizes.max(1),
    }
    costs = fees + sum(weight * norms[key] for key, weight in case.cost.items())
    return works.reshape(-1, COUNT).sum(axis=1), costs


def check(seed, continuous):
    case = draw(seed, continuous)
    compiled, confidence = (
        compiled_of(case.problem).for_row(case.row, case.preferences),
        mc.Confidence(0.5, "subpopulation" if case.is_fresh else "individual"),
    )
    noisy = NoisyRow(compiled, compiled.read(case.row)[1], "mint", confidence)
    draws = noisy.draws(COUNT, 0, 0, Deadline())
    query = pose(noisy.request_over(draws, case.required), compiled.objective, Fraction(1, 1000))
    found = minimise(query, "scenarios", Deadline.after(60))

    grid = np.arange(-3, 3.01, 0.25 if continuous else 0.5)
    options = [
        [np.nan, *([] if f.role else grid[grid != 0] if f.intervention == "soft" else grid)]
        for f in case.features.values()
    ]
    wins, costs = wins_and_costs(case, draws, np.array(list(itertools.product(*options))))
    least = costs[wins >= case.required].min(initial=math.inf)
    assert found.lower_bound <= least + 1e-9
    assert found.is_within(query.epsilon)
    if found.best is None:
        return [("infeasible",)]
    actions = found.best.plan.actions
    changes = [
        float(query.levers[name].change(actions[name])) if name in actions else np.nan for name in NAMES
    ]
    (won,), (cost,) = wins_and_costs(case, draws, np.array([changes]))
    assert won >= case.required
    assert cost == pytest.approx(float(found.best.cost))
    assert continuous or cost == pytest.approx(least, abs=1e-3)
    return [("optimal",)]


def check_certain(seed):
    """The rules, joint actions, categories and costs of the other engines' problems, in one scenario."""
    case, problem = certain.drawn(seed)
    result = problem.solve(row_of(case), engine="scenarios", confidence=mc.Confidence(0.5, samples=1))
    least, _ = certain.truth(seed, False, False, "mint")
    certain.assert_agrees(replace(case, method="mint"), result, least, is_exact=True)
    return [(result.status,)]


def seeds(quick, total):
    return pytest.mark.parametrize(
        "seed", [pytest.param(seed, marks=[] if seed < quick else pytest.mark.slow) for seed in range(total)]
    )


@seeds(6, 60)
def test_the_cost_matches_brute_force(seed):
    check(seed, continuous=False)


@seeds(1, 30)
def test_no_point_of_a_grid_beats_a_continuous_plan(seed):
    check(seed, continuous=True)


@seeds(8, 100)
def test_one_certain_scenario_matches_brute_force(seed):
    check_certain(seed)


if __name__ == "__main__":
    checks = {
        "stepped": lambda s: check(s, False),
        "continuous": lambda s: check(s, True),
        "certain": check_certain,
    }
    sys.exit(sweep(range(int(sys.argv[1]), int(sys.argv[2])), checks, brief=True))
