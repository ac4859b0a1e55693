"""Every engine against brute force, on small random problems. A failure names the seed for `cases.draw`."""

import math
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import pytest

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from tests.properties import oracle
from tests.properties.cases import draw, problem_of, row_of

EPSILON = 1e-4
ROUNDING = 1e-12
TIME_LIMIT = 60
BLOCK = 5
"""Seeds in one test."""

engines = pytest.mark.parametrize("engine", FASTEST_FIRST)


def blocks(count, quick):
    """The first few seeds run with the quick tests."""
    firsts = [pytest.param(at, marks=[pytest.mark.slow] * (at >= quick)) for at in range(0, count, BLOCK)]
    return pytest.mark.parametrize("first", firsts)


@cache
def drawn(seed, continuous=False, outcome=False):
    case = draw(seed, continuous=continuous, outcome=outcome)
    return case, problem_of(case)


@cache
def truth(seed, continuous, outcome, method):
    return oracle.cheapest(replace(drawn(seed, continuous, outcome)[0], method=method))


def solve(problem, row, **options):
    """None if the engine says that it cannot take the problem, which Z3 never may."""
    try:
        return problem.solve(row, **{"time_limit": TIME_LIMIT} | options)
    except mc.RecourseError as error:
        if "cannot express" not in str(error) or options["engine"] == "smt":
            raise
        return None


def plan_of(case, result):
    actions = {
        name: ("set", case.nodes[name].read(action.value))
        if isinstance(action, mc.Set)
        else ("add", oracle.exact(action.amount))
        for name, action in result.actions.items()
    }
    return actions, tuple(joint for joint in case.joints if joint.name in result.joint_actions)


def assert_nothing_can_be_dropped(case, plan):
    actions, joints = plan
    for name in actions:
        assert not oracle.works(case, ({n: a for n, a in actions.items() if n != name}, joints)), name
    for joint in joints:
        assert not oracle.works(case, (actions, tuple(j for j in joints if j is not joint))), joint


def assert_nothing_can_shrink(case, plan):
    actions, joints = plan
    for name, action in actions.items():
        node, change = case.nodes[name], oracle.change_of(case, name, action)
        if node.kind == "categorical" or not change:
            continue
        slack = 0 if node.kind != "real" else 2 * EPSILON * oracle.span_of(node) / min(node.weight or 1, 1)
        for other in oracle.actions_on(case, node, case.old[name], grid=12):
            smaller = oracle.change_of(case, name, other)
            if smaller * change >= 0 and abs(smaller) < abs(change) - slack:
                assert not oracle.works(case, (actions | {name: other}, joints)), (name, other)


def assert_agrees(case, result, least, is_exact):
    if oracle.is_accepted_already(case):
        assert (result.status, result.cost, result.actions) == ("already_accepted", 0, {})
        return
    assert result.lower_bound <= least + ROUNDING
    if least < math.inf or is_exact:
        assert result.status == ("optimal" if least < math.inf else "infeasible")
    if result.status == "infeasible":
        assert (result.cost, result.actions, result.lower_bound) == (None, {}, math.inf)
        return
    assert result.status == "optimal"
    assert result.lower_bound <= result.cost <= result.lower_bound + EPSILON + ROUNDING
    plan = plan_of(case, result)
    assert oracle.works(case, plan)
    assert result.cost == pytest.approx(float(oracle.cost_of(case, plan)), abs=ROUNDING)
    new = {name: case.nodes[name].write(value) for name, value in oracle.simulate(case, plan).items()}
    assert result.counterfactual == pytest.approx(new, abs=1e-9)
    assert_nothing_can_be_dropped(case, plan)
    if set(case.cost) <= {"l0", "linf"}:
        assert_nothing_can_shrink(case, plan)


@contextmanager
def noting(*facts):
    try:
        yield
    except Exception as error:
        error.add_note("\n".join(map(str, facts)))
        raise


def check(seed, engine, *, continuous=False, outcome=False, method=None):
    case, problem = drawn(seed, continuous, outcome)
    case = replace(case, method=method or case.method)
    least, plan = truth(seed, continuous, outcome, case.method)
    call = f"draw({seed}, continuous={continuous}, outcome={outcome}), method {case.method}"
    with noting(call, replace(case, data=None), f"brute force: {float(least)} by {plan}"):
        result = solve(problem, row_of(case), method=case.method, engine=engine)
        if result is not None:
            with noting(repr(result)):
                assert_agrees(case, result, least, is_exact=not continuous)
    return result


def skip_if_none_ran(results):
    if not any(results):
        pytest.skip("the engine can express none of these problems")


@engines
@blocks(55, quick=20)
def test_status_and_cost_match_brute_force(first, engine):
    skip_if_none_ran([check(seed, engine) for seed in range(first, first + BLOCK)])


@engines
@blocks(15, quick=5)
def test_no_point_of_a_grid_beats_a_continuous_plan(first, engine):
    skip_if_none_ran([check(seed, engine, continuous=True) for seed in range(first, first + BLOCK)])


@engines
@blocks(10, quick=5)
def test_mar_and_ear_match_brute_force_and_never_undercut_mint(first, engine):
    results = []
    for seed in range(first, first + BLOCK):
        mint, *others = (check(seed, engine, outcome=True, method=m) for m in ("mint", "mar", "ear"))
        results += others
        for other in others:
            if mint and other and other.cost is not None:
                assert other.cost >= mint.lower_bound, seed
    skip_if_none_ran(results)


@engines
def test_each_engine_takes_a_fair_share_and_proves_nothing_false_with_no_time(engine):
    taken = 0
    for seed in range(39):
        case, problem = drawn(seed, False, False)
        result = solve(problem, row_of(case), method=case.method, engine=engine, time_limit=0)
        if result and result.status != "already_accepted":
            taken += 1
            assert result.lower_bound <= truth(seed, False, False, case.method)[0] + ROUNDING, seed
            assert result.cost is None or oracle.works(case, plan_of(case, result)), seed
    assert taken >= 8
