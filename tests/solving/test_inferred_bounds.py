"""A bound that is only the end of the data is named when it rules a plan out, or makes it dearer."""

import itertools
import random

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import Add, Feature, Set, engines
from mace_causal.engines import FASTEST_FIRST

DATA = pd.DataFrame({"study": [0, 10], "age": [20, 60], "savings": [0, 100]})
OLDER = {"study": 0, "age": 58, "savings": 0}


def schooling(rule, age=None, equation="study", **features):
    features = {"age": Feature(role="mutable", **(age or {})), **features}
    return mc.Problem(rule, data=DATA, features=features, scm=mc.SCM({"age": equation}))


@pytest.mark.parametrize("engine", FASTEST_FIRST)
def test_a_clock_that_stops_at_the_end_of_the_data_is_named(engine):
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"study": [3, 4]}), [0, 1])
    result = schooling(tree).solve(OLDER, engine=engine)
    assert result.status == "infeasible"
    assert result.warnings == (
        "age has no declared bounds, so it stops at 60, the highest value seen. If it could reach 62, a plan "
        "would cost 0.4. Give it bounds to say how far it can go.",
    )


@pytest.mark.parametrize("robust", [None, mc.Robust(models=["savings >= 0"])])
@pytest.mark.parametrize("equation", ["study", "study * study / 4"])
def test_one_that_makes_the_plan_dearer_is_named(equation, robust):
    result = schooling("study >= 4 or savings >= 90", equation=equation).solve(OLDER, robust=robust)
    assert result.actions == {"savings": Set(90)}
    assert "reach 62, a plan would cost 0.4" in str(result)


def test_one_that_a_joint_action_crosses_is_named():
    wait = mc.JointAction("wait", {"age": Add(5), "savings": Add(50)}, cost=0.1)
    problem = mc.Problem(
        "savings >= 50", data=DATA, features={"age": Feature(role="mutable")}, joint_actions=[wait]
    )
    assert "If it could reach 63, a plan would cost 0.1" in str(problem.solve(OLDER))


def test_a_declared_bound_and_a_harmless_one_are_not():
    assert not schooling("study >= 4", {"bounds": (20, 60)}).solve(OLDER).warnings
    assert not schooling("study >= 9 or savings >= 50").solve(OLDER).warnings


def test_a_row_far_from_every_bound_is_searched_once(monkeypatch):
    searches, start = [], engines.start
    monkeypatch.setattr(engines, "start", lambda *given: searches.append(1) or start(*given))
    assert schooling("study >= 4").solve(OLDER | {"age": 30}).actions == {"study": Set(4)}
    assert len(searches) == 1


@pytest.mark.parametrize("intervention", ["hard", "soft"])
@pytest.mark.parametrize("seed", range(15))
def test_it_is_named_exactly_when_brute_force_finds_it_in_the_way(seed, intervention):
    draw = random.Random(seed)
    pull, drag, gain = draw.choice([-2, -1, 1, 3]), draw.choice([-1, 0, 1]), draw.choice([1, 2, 3])
    old = {"a": draw.randint(0, 3), "b": draw.randint(0, 3), "c": draw.randint(0, 6)}
    needed = gain * old["a"] + 2 * old["b"] + draw.randint(1, 9)
    lever = Feature(intervention=intervention)
    problem = mc.Problem(
        f"{gain} * a + 2 * b >= {needed}",
        data=pd.DataFrame({name: [0, 6] for name in old}),
        features={"a": lever, "b": lever, "c": Feature(role="mutable")},
        scm=mc.SCM({"c": f"{pull} * a + {drag} * b"}),
    )
    plans = [
        (abs(a - old["a"]) + abs(b - old["b"]), old["c"] + pull * (a - old["a"]) + drag * (b - old["b"]))
        for a, b in itertools.product(range(7), repeat=2)
        if gain * a + 2 * b >= needed
    ]
    within = min((size for size, c in plans if 0 <= c <= 6), default=99)
    assert bool(problem.solve(old).warnings) == any(size < within for size, _ in plans)
