"""What robust results, ranges, scores and certificates claim, each set against brute force.

To try many more seeds than the tests do, with the engines and checks of your choice:

    python -m tests.properties.robust_checks 0 500 --engines smt milp --checks optimum ranges --points 21
"""

import argparse
import itertools
import math
import random
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from unittest import mock

import z3

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from tests.properties import cases, decisions, landings, oracle, robust_cases
from tests.properties.landings import NO_PLAN
from tests.properties.sweeps import sweep
from tests.properties.test_brute_force import EPSILON, ROUNDING, noting, plan_of, solve

_GRID = 12
"""How many sizes of a continuous action are tried."""
_PLANS_SCORED = 6


@dataclass
class Trial:
    """One seed on one engine. Each real's landings are tried at so many points."""

    seed: int
    engine: str
    points: int = 5
    time_limit: float = 60
    is_decided: bool = False
    """Whether the problem has the additions of `decisions`."""

    def __post_init__(self):
        self.robust, decision, self.problem, self.asked = _drawn(self.seed, self.is_decided)
        self.case, self.row = self.robust.case, decision.row()
        self.options = {"method": self.case.method, "engine": self.engine, "robust": self.asked}
        self.options |= {"time_limit": self.time_limit, "preferences": decision.preferences}

    @property
    def working_plans(self):
        return _working_plans(self.seed, self.is_decided)

    @cached_property
    def result(self):
        """None if the engine cannot take the problem."""
        return solve(self.problem, self.row, **self.options)

    def run(self, *checks):
        shown = replace(self.robust, case=replace(self.case, data=None), rivals=())
        rivals = [{name: node.equation for name, node in rival.nodes.items()} for rival in self.robust.rivals]
        with noting(f"Trial({self.seed}, {self.engine!r})", shown, rivals):
            if self.result is not None:
                with noting(repr(self.result)):
                    for check in checks:
                        check(self)
        return self.result

    def given(self, plan):
        actions = {name: cases.action_of(self.case.nodes[name], action) for name, action in plan[0].items()}
        return self.row, actions, [joint.name for joint in plan[1]]

    def score(self, plan, **options):
        # Each score would solve the row again, only to report the gap.
        with mock.patch.object(mc.Problem, "solve", return_value=self.result):
            return self.problem.score(*self.given(plan), **self.options | options)

    def assert_fails(self, plan):
        """The plan has a landing that is turned down. If the grid has none, the product must show one."""
        if not landings.survives(self.robust, plan, self.points):
            return
        score = self.score(plan, engine="smt")
        assert not score.works, f"{plan} holds"
        self.assert_is_turned_down(plan, score.landing)

    def assert_is_turned_down(self, plan, landing):
        if landing is None:
            assert None in landings.landings(self.robust, plan, 3) or _may_have_no_value(self.robust), plan
            return
        state = {name: node.read(_or_none(landing[name])) for name, node in self.case.nodes.items()}
        assert landings.can_land_at(self.robust, plan, state), (plan, landing)
        misses_goal = self.case.method == "mar" and not oracle.holds(self.case.goal, state)
        assert misses_goal or not all(self.robust.accepts(landings.neighbours(self.case, state))), landing


@lru_cache(maxsize=64)
def _drawn(seed, is_decided):
    robust = robust_cases.draw(seed)
    decision = decisions.Decision(robust.case, robust.case, {})
    if is_decided:
        decision, rivals = decisions.decided(seed, robust.case, robust.rivals)
        robust = replace(robust, case=decision.case, rivals=rivals, verdicts={})
    return robust, decision, decision.problem(), robust_cases.robust_of(robust)


@lru_cache(maxsize=64)
def _working_plans(seed, is_decided):
    return oracle.working_plans(_drawn(seed, is_decided)[0].case, _GRID)


def _or_none(value):
    return None if isinstance(value, float) and math.isnan(value) else value


def _may_have_no_value(robust):
    """A grid can step over the pole of a ratio."""
    equations = (node.equation for world in robust.worlds for node in world.nodes.values())
    return any(isinstance(equation, str) and "/ (" in equation for equation in equations)


def optimum(trial):
    """Its claims are true, and it has closed the gap."""
    claims(trial)
    result = trial.result
    assert result.status in ("optimal", "infeasible", "already_accepted")
    assert result.status != "optimal" or 0 <= result.cost - result.lower_bound <= EPSILON + ROUNDING


def claims(trial):
    """The plan is allowed and holds, and every plan below the bound fails."""
    robust, case, result = trial.robust, trial.case, trial.result
    if result.status == "already_accepted":
        assert oracle.is_accepted_already(case)
        assert landings.survives(robust, NO_PLAN, trial.points)
        return
    if oracle.is_accepted_already(case):
        trial.assert_fails(NO_PLAN)
    if result.cost is not None:
        plan = plan_of(case, result)
        assert landings.is_allowed(robust, plan)
        assert landings.survives(robust, plan, trial.points)
        assert abs(result.cost - oracle.cost_of(case, plan)) <= ROUNDING
    cheaper = (plan for cost, plan in trial.working_plans if cost < result.lower_bound - ROUNDING)
    for plan in landings.robust_plans(robust, cheaper, trial.points):
        trial.assert_fails(plan)


def price(trial):
    """It is the cost less the plain optimum's, which a grid can only overstate."""
    case, result = trial.case, trial.result
    if result.status == "optimal":
        least = (
            0
            if oracle.is_accepted_already(case)
            else min((c for c, _ in trial.working_plans), default=result.cost)
        )
        assert result.robust.price >= result.cost - least - EPSILON
        if all(node.kind != "real" or node.step for node in cases.observed(case)):
            assert result.robust.price <= result.cost - least + EPSILON


def _drawn_plans(trial):
    """Some that work as intended, and some that need not even be allowed."""
    rng, case = random.Random(trial.seed), trial.case
    working = [plan for _, plan in trial.working_plans if all(map(_is_short, plan[0].values()))]
    wild = [robust_cases.draw_plan(rng, case) for _ in range(_PLANS_SCORED // 2)]
    return [*rng.sample(working, min(len(working), _PLANS_SCORED // 2)), *wild]


def _is_short(action):
    return not isinstance(action[1], Fraction) or oracle.exact(float(action[1])) == action[1]


def _intended_ends(robust, plan):
    try:
        return [oracle.simulate(world, plan) for world in robust.worlds]
    except oracle.NoCounterfactual:
        return None


def scores(trial):
    """`score` says of any plan what brute force says, and its landing is a real one that is turned down."""
    robust, case = trial.robust, trial.case
    if trial.engine == "boxes" and trial.result.engine is None:
        return  # No engine was needed, so box search may be unable to take the model.
    for plan in _drawn_plans(trial):
        with noting(plan):
            score, ends = trial.score(plan), _intended_ends(robust, plan)
            meets_goal = ends and all(case.method != "mar" or oracle.holds(case.goal, end) for end in ends)
            assert (score.allowed and bool(meets_goal)) == landings.is_allowed(robust, plan)
            if score.works:
                assert meets_goal
                assert landings.survives(robust, plan, trial.points)
            elif score.landing or (meets_goal and robust.accepts(ends)[0]):
                trial.assert_is_turned_down(plan, score.landing)


def _limits_of_change(case, plan, name):
    """The changes that bounds, direction and max_change allow, if the other actions go as intended."""
    node, change = case.nodes[name], oracle.change_of(case, name, plan[0][name])
    start = node.position(oracle.simulate(case, plan)[name]) - change
    low, high = (bound - start for bound in oracle.limits_of(case, node))
    most = math.inf if node.max_change is None else node.max_change
    low = 0 if node.direction == "increase" else max(low, -most)
    high = 0 if node.direction == "decrease" else min(high, most)
    return (low, high) if node.kind == "real" else (math.ceil(low), math.floor(high))


def _as_changes(case, plan, name, ends):
    node, (verb, _) = case.nodes[name], plan[0][name]
    read = node.read if verb == "set" else oracle.exact
    return tuple(oracle.change_of(case, name, (verb, read(end))) for end in ends)


def ranges(trial):
    """Every combination within them is accepted, they cover the overshoot, and no end can be moved out."""
    robust, case, result = trial.robust, trial.case, trial.result
    if result.status != "optimal":
        assert result.ranges is None
        return
    plan, found = plan_of(case, result), result.ranges
    assert found.are_widest
    assert set(found) == {name for name in plan[0] if case.nodes[name].kind != "categorical"}
    box = {name: _as_changes(case, plan, name, ends) for name, ends in found.items()}
    within = replace(robust, ranges=box, stops_at_bounds=False)
    with noting(found):
        if not landings.survives(within, plan, trial.points):
            # Only the overshoot of a soft action can call for this: its parents push it up against a bound.
            assert robust.overshoot
            assert any(verb == "add" for verb, _ in plan[0].values())
            within = replace(within, stops_at_bounds=True)
            assert landings.survives(within, plan, trial.points)
        for name in box:
            _assert_is_widest(trial, within, plan, name)


def _assert_is_widest(trial, within, plan, name):
    node, (low, high) = trial.case.nodes[name], within.ranges[name]
    change, hair = oracle.change_of(trial.case, name, plan[0][name]), landings.ROUNDING
    least, most = _limits_of_change(trial.case, plan, name)
    assert least - hair <= low <= change <= high <= most + hair, name
    down, up = landings.changes_of(trial.robust, node, change)
    slack = hair if node.kind == "real" else 1 - hair
    assert low <= max(down, least) + slack, name
    assert high >= min(up, most) - slack, name
    step = max(high - low, abs(change), 100 * hair) / 999 if node.kind == "real" else 1
    for end in (low - step, high + step):
        if least <= end <= most:
            wider = replace(within, ranges=within.ranges | {name: (min(low, end), max(high, end))})
            if landings.survives(wider, plan, trial.points):
                _assert_some_landing_fails(trial, wider, plan)


def _assert_some_landing_fails(trial, wider, plan):
    """The grid has found none, so Z3 is asked for one, which the oracle then judges."""
    from mace_causal.runtime.deadline import NEVER
    from mace_causal.semantics.counterfactual import Impossible, simulate
    from mace_causal.solving.given_plans import GivenPlan
    from mace_causal.solving.options import Options
    from mace_causal.solving.scenarios import slips_of
    from mace_causal.spec.rows import read_plan

    compiled, options = trial.problem._prepare(Options(trial.case.method, engine="smt", robust=trial.asked))
    compiled = compiled.preferring(trial.options["preferences"])
    record, row = compiled.read(trial.row)
    read = read_plan(compiled.world, *trial.given(plan)[1:])
    given = GivenPlan(compiled, row, read, slips_of(compiled.world, options.robust), options)
    slips = {
        name: replace(
            given.scenarios[0].slips[name],
            overshoot=Fraction(0),
            changes=tuple(map(Fraction, ends)),
            stops_at_bounds=wider.stops_at_bounds,
        )
        for name, ends in wider.ranges.items()
    }
    failing = given.failing(NEVER, slips)
    assert failing, f"these wider ranges hold: {wider.ranges}"
    try:
        landing = compiled.show(record, simulate(failing.person, read, failing.slips))
    except Impossible:
        landing = None
    with mock.patch.object(trial, "robust", wider):
        trial.assert_is_turned_down(plan, landing)


def certificate(trial):
    """Z3 finds it unsatisfiable, and satisfiable once its bound is raised above the plan's cost."""
    result = trial.result
    if result.status == "already_accepted" or not result.lower_bound:
        return
    text = trial.problem.certificate(result, robust=trial.asked, time_limit=trial.time_limit)
    assert "when they were written: confirmed" in text
    assert _verdict(text) == z3.unsat
    if result.cost is not None:
        raised = f"(define-fun lower_bound () Real {result.cost + EPSILON / 2:.12f})"
        assert _verdict(re.sub(r"^\(define-fun lower_bound .*$", raised, text, flags=re.MULTILINE)) == z3.sat


def loosening(trial):
    """For whole numbers: the bound that it moves then allows a plan, and no smaller move of a bound does."""
    robust, case = trial.robust, trial.case
    if trial.result.status != "infeasible" or any(node.kind == "real" for node in case.nodes.values()):
        return
    assert trial.result.conflict.is_minimal
    found, least = trial.problem.loosening(trial.row, **trial.options), math.inf

    def has_a_plan(name, side, move):
        low, high = case.nodes[name].bounds
        bounds = (low, high + move) if side == "upper" else (low - move, high)
        moved, *rivals = (
            replace(world, nodes=world.nodes | {name: replace(world.nodes[name], bounds=bounds)})
            for world in robust.worlds
        )
        plans = (plan for _, plan in oracle.working_plans(moved))
        return any(landings.robust_plans(replace(robust, case=moved, rivals=rivals), plans, 2))

    spans = {n.name: n.bounds[1] - n.bounds[0] for n in case.nodes.values() if n.kind == "integer"}
    if found and found.feature not in spans:
        return
    if found:
        least = abs(found.new - found.old) / spans[found.feature]
        assert has_a_plan(found.feature, found.side, abs(found.new - found.old)), found
    for name, side, move in itertools.product(spans, ("lower", "upper"), (1, 2, 4)):
        assert move / spans[name] >= least or not has_a_plan(name, side, move), (found, name, side, move)


def _verdict(text):
    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.from_string(text)
    return solver.check()


CHECKS = {check.__name__: check for check in (optimum, price, scores, ranges, certificate, loosening)}


def main():
    parser = argparse.ArgumentParser(description="Set robust queries against brute force.")
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, help="the first seed that is left out")
    parser.add_argument("--engines", nargs="+", default=FASTEST_FIRST, choices=("auto", *FASTEST_FIRST))
    parser.add_argument("--checks", nargs="+", default=list(CHECKS), choices=CHECKS)
    parser.add_argument("--points", type=int, default=7, help="landings tried for each real")
    parser.add_argument("--time-limit", type=float, default=20)
    parser.add_argument("--brief", action="store_true", help="one line for each failure")
    parser.add_argument("--crowded", action="store_true", help="joint actions and rules in every problem")
    given = parser.parse_args()
    if given.crowded:
        cases.JOINT_COUNTS = cases.RULE_COUNTS = (1, 2)

    def outcomes(engine, seed):
        trial = Trial(seed, engine, given.points, given.time_limit)
        result = trial.run(*(CHECKS[name] for name in given.checks))
        yield (result.status if result else "not taken",)
        if result and result.robust.price:
            yield ("with a price",)

    checks = {engine: partial(outcomes, engine) for engine in given.engines}
    raise SystemExit(sweep(range(given.first, given.stop), checks, brief=given.brief))


if __name__ == "__main__":
    main()
