"""No test here reads the real clock: time passes as work is done."""

import gc
import math
import threading
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import Set
from mace_causal.engines import worst_corner
from mace_causal.engines.boxes import launch
from mace_causal.engines.boxes.engine import BoxSearch
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.workspace import Workspace
from mace_causal.engines.milp import highs_lp, highs_mip, strategy
from mace_causal.engines.milp.engine import Milp
from mace_causal.engines.relaxations import Relaxations
from mace_causal.problem import compiled_of
from mace_causal.runtime import deadline
from mace_causal.runtime.collector import Collector
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics import query, replay
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.spec.actions import Plan
from tests.examples import box


@pytest.fixture
def clock(monkeypatch):
    """It stands still, except that `charge` makes each call of a function take some seconds."""

    def charge(owner, name, seconds):
        function = getattr(owner, name)

        def charged(*given):
            clock.now += seconds
            return function(*given)

        monkeypatch.setattr(owner, name, charged)

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, charge=charge)
    monkeypatch.setattr(deadline, "time", clock)
    return clock


def wide(count, cost):
    data = pd.DataFrame(np.random.default_rng(1).random((200, count))).add_prefix("x")
    score = data @ np.linspace(1, 2, count)
    model = LogisticRegression().fit(data, score > score.median())
    return model, mc.Problem(model, data=data, cost=cost), data.iloc[score.argmin()]


@pytest.mark.parametrize("cost", ["l0", "l1", "l2", "linf"])
@pytest.mark.parametrize("replays", [1, 4, 20])
def test_a_plan_is_returned_whenever_time_runs_out_in_tidying_it(clock, cost, replays):
    model, problem, row = wide(8, cost)
    clock.charge(replay, "simulate", 1.0)
    clock.charge(deadline.CLOCK, "now", 1e-4)
    result = problem.solve(row, time_limit=replays, engine="milp")
    assert clock.now <= replays + 4
    assert model.predict(pd.DataFrame([result.counterfactual])).all()
    assert result.lower_bound <= result.cost


def test_polishing_replays_each_action_a_few_times(clock):
    _, problem, row = wide(24, "linf")
    clock.charge(replay, "simulate", 1.0)
    assert problem.solve(row, time_limit=None).status == "optimal"
    assert clock.now < 15 * 24


def test_rounding_that_is_cut_short_does_not_call_the_candidate_a_failure(clock):
    compiled = compiled_of(box("a + b >= 30", "a", "b"))
    posed = compiled.query(compiled.read({"a": 0, "b": 0})[1], "mint", Fraction(1, 10**4))
    with pytest.raises(OutOfTime):
        round_to_working_plan(
            posed, Plan(dict.fromkeys("ab", Set(Fraction(1)))), Fraction(9), Deadline.after(0)
        )


def test_posing_stops_at_the_deadline(clock):
    names = [f"x{at}" for at in range(20)]
    scm = mc.SCM({name: f"tanh({names[at]} + noise)" for at, name in enumerate(names[1:])})
    problem = box("x19 >= 0.9", *names, scm=scm)
    clock.charge(query, "abduct", 1.0)
    result = problem.solve(dict.fromkeys(names, 0.5), time_limit=3)
    assert (result.status, result.lower_bound, clock.now) == ("unknown", 0, 3)
    assert str(result)


def test_the_search_for_a_failing_slip_stops_at_the_deadline(clock):
    _, problem, row = wide(20, "l1")
    clock.charge(worst_corner, "simulate", 1.0)
    clock.charge(deadline.CLOCK, "now", 1e-4)
    result = problem.solve(row, time_limit=30, robust=mc.Robust(radius=0.01))
    assert result.status == "unknown"
    assert clock.now <= 34


@pytest.mark.parametrize("engine", ["smt", "milp"])
@pytest.mark.parametrize("limit", [0.5, 60])
def test_a_robust_search_that_never_ends_still_gives_a_plan_that_holds(clock, monkeypatch, engine, limit):
    def never_ends(relaxations, threshold):
        clock.now += relaxations.deadline.remaining
        raise OutOfTime

    monkeypatch.setattr(Relaxations, "probe", never_ends)
    clock.charge(replay, "simulate", limit / 1000)
    clock.charge(deadline.CLOCK, "now", limit / 10**5)
    # The plain plan is 10. Those from 12 to 14 hold, and a plan drawn at random would not find them.
    problem = box("10 <= x <= 30", "x", bounds=(0, 10**6))
    robust = mc.Robust(overshoot=1, drift={"x": 2})
    result = problem.solve({"x": 0}, robust=robust, time_limit=limit, engine=engine, epsilon=1e-7)
    assert result.status == "feasible"
    assert 12 <= result.counterfactual["x"] <= 12.5
    assert result.lower_bound == pytest.approx(1e-5, rel=0.01)
    assert clock.now <= limit


@pytest.mark.parametrize(("later", "price"), [(0, pytest.approx(0.2, abs=2e-4)), (10, None)])
def test_a_robust_query_outlives_a_plain_search_that_is_cut_short(clock, monkeypatch, later, price):
    probe, seconds = Milp.probe, iter([5])

    def slow_if_plain(engine, threshold):
        # The robust search has `Relaxations` for its caller, and may well ask the plain question too.
        if not robustly:
            clock.now += min(next(seconds, later), engine.deadline.remaining)
        return probe(engine, threshold)

    def marked(relaxations, threshold, inner=Relaxations.probe):
        robustly.append(True)
        answer = inner(relaxations, threshold)
        robustly.clear()
        return answer

    robustly = []
    monkeypatch.setattr(Milp, "probe", slow_if_plain)
    monkeypatch.setattr(Relaxations, "probe", marked)
    clock.charge(deadline.CLOCK, "now", 1e-3)
    problem = box("10 <= x <= 10.001 or 30 <= x <= 60", "x", bounds=(0, 100))
    result = problem.solve({"x": 0}, robust=mc.Robust(overshoot=1), time_limit=10, engine="milp")
    assert (result.status, result.actions, result.robust.price) == ("optimal", {"x": Set(30)}, price)
    assert clock.now <= 10.2


def stump(**arguments):
    return box(DecisionTreeClassifier().fit(pd.DataFrame({"x": [3.0, 4.0]}), [0, 1]), "x", **arguments)


def test_box_search_keeps_a_candidate_that_arrives_at_the_deadline(clock, monkeypatch):
    compiled, advance = compiled_of(stump()), Workspace.advance
    posed = compiled.query(compiled.read({"x": 0})[1], "mint", Fraction(1, 10**4))

    def advance_and_expire(workspace, effort):
        stop = advance(workspace, effort)
        clock.now += 2 * (stop == arrays.CANDIDATE)
        return stop

    monkeypatch.setattr(Workspace, "advance", advance_and_expire)
    search = BoxSearch(posed, posed.conditions[0].decision, Deadline.after(1))
    search.workspace.status["verifying"] = True
    assert search.probe(math.inf).found
    assert clock.now == 2


@pytest.mark.parametrize(("cost", "robust", "end"), [("l0", None, 3.5), ("l1", mc.Robust(radius=0.1), 4.5)])
def test_compilation_takes_no_time_from_the_searches_that_follow(clock, monkeypatch, cost, robust, end):
    monkeypatch.setattr(launch.explore_plain, "_is_compiled", False)
    clock.charge(launch, "_load", 30.0)
    clock.charge(deadline.CLOCK, "now", 1e-5)
    result = stump(cost=cost).solve({"x": 0}, time_limit=5, robust=robust)
    assert clock.now >= 30
    assert (result.status, result.counterfactual["x"]) == ("optimal", pytest.approx(end, abs=0.002))


def test_a_branch_and_cut_that_does_not_stop_gives_its_incumbent_and_no_bound(clock, monkeypatch):
    released = threading.Event()

    def run_and_hang(highs):
        highs_lp.run(highs)
        clock.now += 0.95
        released.wait(30)

    monkeypatch.setattr(strategy, "_MOST_INTEGERS", -math.inf)
    monkeypatch.setattr(highs_mip, "run", run_and_hang)
    clock.charge(deadline.CLOCK, "now", 1e-4)
    try:
        result = box("x >= 7 or x <= 1", "x", kind="integer").solve({"x": 5}, engine="milp", time_limit=1)
        assert highs_lp.RUNNING.locked()
    finally:
        released.set()
    assert (result.status, result.actions, result.lower_bound) == ("feasible", {"x": Set(7)}, 0)


def test_full_collections_wait_only_near_the_deadline(clock):
    before = gc.get_threshold(), list(gc.callbacks)
    with Collector() as collector:
        for seconds, waits in [(10, False), (0.5, True), (10, False), (0.5, True)]:
            collector.watch(Deadline.after(seconds))
            gc.collect(1)
            assert (gc.get_threshold() != before[0]) == waits
    assert (gc.get_threshold(), gc.callbacks) == before
