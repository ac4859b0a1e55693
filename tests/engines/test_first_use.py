"""Python and numba run the same kernel, and which of them does must not show in any answer."""

from collections import Counter
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

import mace_causal as mc
from mace_causal.engines.boxes import forest, launch
from mace_causal.engines.boxes.launch import Allowance, Variant
from mace_causal.engines.boxes.uncompiled import arrays_in, attempt
from mace_causal.runtime import deadline
from mace_causal.runtime.waits import announced_to

CURVES = {
    "b": "0.5 * a + exp(a / 4) + tanh(a - 2)",
    "c": "log(1 + b) + a * b / 9 + 3 / (1 + a) + a ** 1.5 / 9",
}


def trees(count=5):
    return RandomForestClassifier(count, max_depth=3, random_state=0)


def splines():
    return make_pipeline(SplineTransformer(n_knots=3), LogisticRegression())


def vote():
    boosted = GradientBoostingClassifier(n_estimators=3, max_depth=2, learning_rate=0.5, random_state=0)
    return VotingClassifier([("forest", trees(2)), ("boosted", boosted)], voting="soft")


def with_categories():
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"), trees()
    )


def answer(make_model=trees, seed=0, robust=None, time_limit=None, **arguments):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"a": rng.uniform(0, 5, 200), "b": rng.uniform(0, 9, 200), "c": rng.uniform(0, 9, 200)}
    )
    table["n"] = rng.integers(0, 6, 200)
    score = table.sum(axis=1) + rng.normal(size=200)
    if make_model is with_categories:
        table["job"] = rng.choice(["x", "y", "z"], 200)
        score += 4 * (table["job"] == "y")
    model = make_model().fit(table, score > score.median())
    row = table.loc[model.predict(table) == 0].iloc[0]
    problem = mc.Problem(model, data=table, **arguments)
    result = problem.solve(row, engine="boxes", robust=robust, time_limit=time_limit)
    assert result.status == "optimal"
    return result.to_dict() | {"seconds": 0, "evidence": None}  # Both hold times.


def memory(arguments):
    return [array.reshape(-1).view(np.uint8) for array in arrays_in(arguments) if array.flags.writeable]


@pytest.fixture
def both_ways(monkeypatch):
    """Each call of the kernel is made by Python, undone, and made again compiled. Counts the calls."""
    calls = Counter()

    def compare(variant, *arguments):
        parts = memory(arguments)
        before = [part.copy() for part in parts]
        in_python = attempt(variant._uncompiled, arguments), [part.tobytes() for part in parts]
        for part, saved in zip(parts, before, strict=True):
            part[:] = saved
        with deadline.CLOCK.stopped():
            result = variant._entry(*arguments)
        assert in_python[0] == result
        assert [at for at, part in enumerate(parts) if part.tobytes() != in_python[1][at]] == []
        calls[variant] += 1
        return result

    monkeypatch.setattr(launch.ALLOWANCE, "left", np.inf)
    monkeypatch.setattr(Variant, "__call__", compare)
    return calls


PLAIN = {
    **{cost: {"cost": cost} for cost in ("l0", "l1", "l2", "linf", "percentile")},
    "curves": {"scm": mc.SCM(CURVES)},
    "overflow": {"scm": mc.SCM({"b": "exp(a - 3)"}), "features": {"a": mc.Feature(bounds=(0, 1000))}},
    "rules": {"rules": ["new.a + new.n <= 9 or new.b >= 3"], "max_actions": 2},
    "categories": {"make_model": with_categories},
}
ROBUST = {
    "radius": {"robust": mc.Robust(radius=0.02), "scm": mc.SCM({"c": "b - a"})},
    "overshoot": {"robust": mc.Robust(overshoot=0.5), "scm": mc.SCM({"b": "0.5 * a"}), "cost": "l2"},
}
EXTENDED = {
    "ramps": {"make_model": splines},
    "ramps under l2": {"make_model": splines, "cost": "l2"},
    "ramps that follow": {
        "make_model": splines,
        "scm": mc.SCM({"b": "a * n / 9 - 3 / (1 + a)"}),
        "features": {"b": mc.Feature(role="mutable")},
    },
    "robust ramps": {"make_model": splines, "robust": mc.Robust(radius=0.02)},
    "links": {"make_model": vote},
}


def cases(kinds, quick):
    """One seed of the `quick` kinds is in `make test`."""
    return pytest.mark.parametrize(
        ("kind", "seed"),
        [
            pytest.param(
                kind, seed, id=f"{name}-{seed}", marks=[pytest.mark.slow] * (seed > 0 or name not in quick)
            )
            for name, kind in kinds.items()
            for seed in range(2)
        ],
    )


@cases(PLAIN, quick=PLAIN)
def test_python_leaves_the_same_bits_as_compiled_code(both_ways, kind, seed):
    answer(seed=seed, **kind)
    assert both_ways[launch.explore_plain]


@cases(ROBUST, quick=["overshoot"])
def test_so_it_does_for_robust_plans(both_ways, kind, seed):
    answer(seed=seed, **kind)
    assert both_ways[launch.worsen if kind["robust"].overshoot else launch.explore_plain]


@cases(EXTENDED, quick=[])
def test_so_it_does_for_ramps_and_links(both_ways, kind, seed):
    answer(seed=seed, **kind)
    assert both_ways[launch.explore_extended]


@cases({"trees": {}, "categories": PLAIN["categories"], "links": EXTENDED["links"]}, quick=[])
def test_so_it_does_with_profiles(both_ways, monkeypatch, kind, seed):
    monkeypatch.setattr(forest, "_FEWEST_NODES", 0)
    monkeypatch.setattr(forest, "_HARD_EFFORT", 0)
    answer(seed=seed, **kind)
    assert both_ways[launch.explore_extended]


@pytest.fixture
def cold(monkeypatch):
    """Starts afresh with nothing on disk, and an allowance of so many looks at the clock. Lists the waits."""
    waits, clock = [], SimpleNamespace(now=0.0)

    def thread_time():
        clock.now += 1
        return clock.now

    def start(looks):
        waits.clear()
        monkeypatch.setattr(launch, "ALLOWANCE", Allowance(None))
        launch.ALLOWANCE.left = looks
        for variant in (launch.explore_plain, launch.worsen):
            monkeypatch.setattr(variant, "_is_compiled", False)
        return waits

    def compile_slowly(entry, arguments):
        clock.now += 30

    monkeypatch.setattr(launch, "time", SimpleNamespace(thread_time=thread_time))
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(launch, "_SHORT_SLICE", 50)
    monkeypatch.setattr(launch, "_load", lambda entry, arguments: False)
    monkeypatch.setattr(launch, "_compile", compile_slowly)
    with announced_to(waits.append):
        yield start


@pytest.mark.parametrize("robust", [None, pytest.param(mc.Robust(radius=0.02), marks=pytest.mark.slow)])
def test_a_switch_in_mid_search_changes_no_answer_and_takes_none_of_the_time_limit(cold, robust):
    query = {"robust": robust, "time_limit": 0.5, "cost": "l2"}
    waits = cold(plenty := 10**6)
    in_python = answer(**query)
    assert not waits
    needed = plenty - launch.ALLOWANCE.left
    for share in (0, 0.3, 0.6, 0.8):
        cold(int(share * needed))
        assert answer(**query) == in_python
        assert 0 < len(waits) == len(set(waits))


def test_a_call_that_python_stumbles_on_is_undone():
    def divide(numbers):
        numbers[0] = 1 / float(numbers[1])
        numbers[1] = 1 / float(numbers[2])

    numbers = np.array([7.0, 2.0, 0.0])
    assert attempt(divide, (numbers,)) is None
    assert numbers.tolist() == [7, 2, 0]


def test_what_is_on_disk_is_loaded_and_nothing_else_is_compiled(monkeypatch, tmp_path):
    def double(x):
        return 2 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    first, second = numba.njit(cache=True)(double), numba.njit(cache=True)(double)
    assert not launch._load(first, (1,))
    assert not first.signatures
    first(1)
    assert launch._load(second, (1,))
    assert second.signatures
    assert not launch._load(second, (1.5,))


def test_compiled_code_on_disk_is_used_at_once(cold, monkeypatch):
    waits = cold(100)
    monkeypatch.setattr(launch, "_load", lambda entry, arguments: True)
    monkeypatch.setattr(launch.explore_plain, "_was_sought", False)
    answer()
    assert (launch.ALLOWANCE.left, waits) == (100, [])


def test_short_runs_add_up_until_compiling_is_worth_the_wait(tmp_path):
    for _ in range(round(Allowance.FOR_ALL_RUNS)):
        run = Allowance(tmp_path / "tally")
        assert run.left == Allowance.FOR_ONE_RUN
        run.spend(1.0)
    assert Allowance(tmp_path / "tally").left == 0
