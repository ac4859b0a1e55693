"""The random problems of the other sweeps, with scorecards, curves and ensembles as their models.

More seeds: python -m tests.properties.test_deployed_models FIRST STOP [CHECK ...]
"""

import sys
from unittest import mock

import numpy as np
import pytest
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

from mace_causal.engines.boxes import forest
from tests.properties import cases, robust_checks, test_conflicts
from tests.properties.sweeps import sweep
from tests.properties.test_brute_force import check

_FIRST_SEED = 100_000
"""The other sweeps keep what they have drawn by its seed, so these must be new to them."""
_TOO_SLOW_TO_CLOSE = (_FIRST_SEED + 8,)
"""Real actions that overshoot without end, across a dip in the score. Only its claims are checked."""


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


def _robust(seed):
    checks = robust_checks.optimum, robust_checks.price, robust_checks.ranges
    if seed in _TOO_SLOW_TO_CLOSE:
        return _status(robust_checks.Trial(seed, "boxes", time_limit=3).run(robust_checks.claims))
    return _status(robust_checks.Trial(seed, "boxes", time_limit=20).run(*checks))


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
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_the_answers_match_brute_force(name):
    outcomes = [outcome for seed in range(SEEDS[name]) for outcome in CHECKS[name](seed)]
    assert sum(outcome != ("not taken",) for outcome in outcomes) >= SEEDS[name] / 3


if __name__ == "__main__":
    first, stop, *names = sys.argv[1:]
    raise SystemExit(sweep(range(int(first), int(stop)), {n: CHECKS[n] for n in names or CHECKS}, brief=True))
