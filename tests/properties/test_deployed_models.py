"""The random problems of the other sweeps, with scorecards, curves and ensembles as their models.

More seeds: python -m tests.properties.test_deployed_models FIRST STOP [CHECK ...]
"""

import itertools
import math
import random
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines.boxes import forest
from tests.properties import (
    cases,
    decisions,
    oracle,
    robust_cases,
    robust_checks,
    test_conflicts,
)
from tests.properties.sweeps import sweep
from tests.properties.test_brute_force import assert_agrees, check, noting, solve

_FIRST_SEED = 100_000
"""The other sweeps keep what they have drawn by its seed, so these must be new to them."""
_TOO_SLOW_TO_CLOSE = (_FIRST_SEED + 8,)
"""Real actions that overshoot without end, across a dip in the score. Only its claims are checked."""
_ENDS_IN_A_TIE = (_FIRST_SEED + 4,)
"""The same for one with the additions of `decisions`, in which a landing's tie goes to the formulas."""


def _line(*steps):
    return make_pipeline(*steps, LogisticRegression(C=10))


def _bins():
    return preprocessing.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")


def _trees(rng):
    if rng.random() < 0.5:
        return ensemble.RandomForestClassifier(3, max_depth=3, random_state=0)
    return ensemble.GradientBoostingClassifier(n_estimators=3, max_depth=2, learning_rate=0.7, random_state=0)


def _curved(rng):
    """Rising and falling curves, some with jumps, and some that turn around."""
    function = preprocessing.FunctionTransformer
    return rng.choice(
        [
            lambda: _line(preprocessing.QuantileTransformer(n_quantiles=9)),
            lambda: _line(preprocessing.MinMaxScaler(clip=True), function(np.log1p)),
            lambda: _line(preprocessing.PowerTransformer()),
            lambda: _line(preprocessing.StandardScaler(), make_union("passthrough", function(np.square))),
            lambda: _line(preprocessing.StandardScaler(), make_union(_bins(), function(np.abs))),
        ]
    )()


def _members(rng):
    others = [_line(), _curved(rng), DecisionTreeClassifier(max_depth=2, random_state=0), _line(_bins())]
    return [
        (str(at), model) for at, model in enumerate([_trees(rng), *rng.sample(others, rng.randint(1, 2))])
    ]


def _vote(rng, voting):
    members = _members(rng)
    return ensemble.VotingClassifier(members, voting=voting, weights=[rng.randint(1, 3) for _ in members])


def draw_classifier(rng, family):
    folds = KFold(2, shuffle=True, random_state=0)
    model = rng.choice(
        [
            lambda: _line(_bins()),
            lambda: _curved(rng),
            lambda: _curved(rng),
            lambda: _vote(rng, "soft"),
            lambda: FixedThresholdClassifier(_vote(rng, "soft"), threshold=rng.choice([0.35, 0.7])),
            lambda: _vote(rng, "hard"),
            lambda: CalibratedClassifierCV(_trees(rng), cv=folds, method=rng.choice(["sigmoid", "isotonic"])),
            lambda: ensemble.StackingClassifier(
                _members(rng), _line(), cv=folds, passthrough=rng.random() < 0.5
            ),
        ]
    )()
    return make_pipeline(SimpleImputer(), model)


def _status(result):
    yield (result.status if result else "not taken",)


def _drawing(run):
    def with_these_models(seed):
        with mock.patch.object(cases, "draw_classifier", draw_classifier):
            return list(run(_FIRST_SEED + seed))

    return with_these_models


def _with_profiles(run):
    """Only a long search turns to them by itself. These problems keep the other sweeps' models."""

    def from_the_start(seed):
        with mock.patch.multiple(forest, _HARD_EFFORT=0, _FEWEST_NODES=0):
            return list(run(2 * _FIRST_SEED + seed))

    return from_the_start


def _robust(seed, is_decided=False):
    checks = robust_checks.optimum, robust_checks.price, robust_checks.ranges
    time_limit = 20
    if seed in _TOO_SLOW_TO_CLOSE or (is_decided and seed in _ENDS_IN_A_TIE):
        checks, time_limit = (robust_checks.claims,), 3
    return _status(
        robust_checks.Trial(seed, "boxes", time_limit=time_limit, is_decided=is_decided).run(*checks)
    )


def _decided(seed):
    """With policy, codes, scales, weights by direction and preferences."""
    continuous = seed % 2 == 0
    decision = decisions.draw(seed, continuous=continuous)
    case, (least, plan) = decision.case, oracle.cheapest(decision.case)
    with noting(f"decisions.draw({seed}, continuous={continuous})", decision, float(least), plan):
        options = {"method": case.method, "engine": "boxes", "preferences": decision.preferences}
        if result := solve(decision.problem(), decision.row(), **options):
            assert_agrees(case, result, least, is_exact=not continuous)
    return _status(result)


def _decided_on_trees(seed):
    with mock.patch.object(cases, "MODELS", ("forest", "boosting", "extra_trees")):
        return list(_decided(seed))


def _with_rivals(run):
    """Every problem has rival SCMs, and its model is one that boxes take."""

    def with_these_cases(seed):
        kinds = ("scms", "overshoot scms", "overshoot drift scms")
        with mock.patch.multiple(robust_cases, CASES=kinds, FAMILIES=("forest",)):
            return list(run(4 * _FIRST_SEED + seed))

    return with_these_cases


def _plausible(seed):
    """On a grid where z follows x, the plan must end on an inlier, and the model accept its overshoots."""
    rng, top = random.Random(seed), 7
    grid = pd.DataFrame(itertools.product(range(top + 1), repeat=3), columns=["x", "y", "z"])
    people = grid.sample(80, random_state=seed)
    scores = people @ [rng.uniform(-1, 2) for _ in grid] + [rng.gauss(0, 2) for _ in people.index]
    model = draw_classifier(rng, None).fit(people, scores > scores.median())
    usual = ensemble.IsolationForest(n_estimators=4, max_samples=16, contamination=0.4, random_state=seed)
    accepted = set(map(tuple, grid[model.predict(grid)].to_numpy()))
    inliers = set(map(tuple, grid[usual.fit(people).predict(grid) == 1].to_numpy()))
    old, overshoot = rng.choice(sorted(set(map(tuple, grid.to_numpy())) - accepted)), seed % 2

    def landings(at, new):
        furthest = min(max(new + overshoot * (new - old[at]), 0), top)
        return range(min(new, furthest), max(new, furthest) + 1)

    def holds(x, y):
        ends = [(a, b, old[2] + a - old[0]) for a in landings(0, x) for b in landings(1, y)]
        return model.predict(pd.DataFrame(ends, columns=list(grid))).all()

    plans = sorted(
        (abs(x - old[0]) + abs(y - old[1]), x, y)
        for x, y, z in accepted & inliers
        if z - x == old[2] - old[0]
    )
    least = next((size / top for size, x, y in plans if holds(x, y)), math.inf)
    features = {
        name: mc.Feature(kind="integer", bounds=(0, top), role="mutable" if name == "z" else None)
        for name in grid
    }
    problem = mc.Problem(model, data=grid, features=features, scm=mc.SCM({"z": "x"}), plausibility=usual)
    robust = mc.Robust(overshoot=overshoot) if overshoot else None
    result = solve(problem, dict(zip(grid, old, strict=True)), engine="boxes", robust=robust)
    assert result.status == ("optimal" if least < math.inf else "infeasible")
    assert result.lower_bound <= least + 1e-12
    assert least == math.inf or result.cost == pytest.approx(least)
    return _status(result)


CHECKS = {
    "countable": _drawing(lambda seed: _status(check(seed, "boxes"))),
    "continuous": _drawing(lambda seed: _status(check(seed, "boxes", continuous=True))),
    "milp": _drawing(lambda seed: _status(check(seed, "milp", continuous=seed % 2 == 0))),
    "smt": _drawing(lambda seed: _status(check(seed, "smt", continuous=seed % 2 == 1))),
    "robust": _drawing(_robust),
    "conflicts": _drawing(test_conflicts.conflicts),
    "profiles": _with_profiles(lambda seed: _status(check(seed, "boxes", continuous=seed % 2 == 0))),
    "robust profiles": _with_profiles(_robust),
    "profiles and ramps": _with_profiles(
        _drawing(lambda seed: _status(check(seed, "boxes", continuous=seed % 2 == 0)))
    ),
    "decisions": _drawing(_decided),
    "robust decisions": _drawing(lambda seed: _robust(seed, is_decided=True)),
    "rivals": _with_rivals(_drawing(_robust)),
    "plausibility": _plausible,
    "profiles and plausibility": _with_profiles(_plausible),
    "profiles and decisions": _with_profiles(_decided_on_trees),
    "profiles and rivals": _with_profiles(_with_rivals(_robust)),
}
SEEDS = {
    "countable": 30,
    "continuous": 24,
    "milp": 6,
    "smt": 6,
    "robust": 16,
    "conflicts": 6,
    "profiles": 39,
    "robust profiles": 13,
    "profiles and ramps": 16,
    "decisions": 24,
    "robust decisions": 12,
    "rivals": 12,
    "plausibility": 12,
    "profiles and plausibility": 12,
    "profiles and decisions": 18,
    "profiles and rivals": 12,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_the_answers_match_brute_force(name):
    outcomes = [outcome for seed in range(SEEDS[name]) for outcome in CHECKS[name](seed)]
    assert sum(outcome != ("not taken",) for outcome in outcomes) >= SEEDS[name] / 3


if __name__ == "__main__":
    first, stop, *names = sys.argv[1:]
    raise SystemExit(sweep(range(int(first), int(stop)), {n: CHECKS[n] for n in names or CHECKS}, brief=True))
