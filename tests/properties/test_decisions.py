"""Policy, codes, scales, weights by direction, defaults and preferences: every engine against brute force.

To try many more seeds than the tests do:

    python -m tests.properties.test_decisions 0 500
"""

import sys

import pytest

from mace_causal.engines import FASTEST_FIRST
from tests.properties import decisions, oracle
from tests.properties.robust_checks import Trial, certificate, optimum, price, ranges, scores
from tests.properties.sweeps import sweep
from tests.properties.test_brute_force import assert_agrees, noting, solve


def check(seed, *, continuous=False):
    decision = decisions.draw(seed, continuous=continuous)
    case, problem, results = decision.case, decision.problem(), []
    least, plan = oracle.cheapest(case)
    failed = [text for text in case.policy if not oracle.holds(text, case.old)]
    for engine in FASTEST_FIRST:
        with noting(
            f"decisions.draw({seed}, continuous={continuous}) on {engine}", decision, float(least), plan
        ):
            options = {"method": case.method, "engine": engine, "preferences": decision.preferences}
            if result := solve(problem, decision.row(), **options):
                with noting(repr(result)):
                    assert_agrees(case, result, least, is_exact=not continuous)
                    by_model = [] if case.model_accepts([case.old])[0] else ["the model"]
                    assert result.rejected_by == (*by_model, *failed)
                    assert result.preferences == decision.preferences
                results.append(result)
    return results


def check_robustly(seed, *checks):
    results = (Trial(seed, engine, is_decided=True).run(*checks) for engine in FASTEST_FIRST)
    return [result for result in results if result]


def _seeds(quick, stop):
    """The first few run with the quick tests."""
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(stop)]


@pytest.mark.parametrize("seed", _seeds(8, 80))
def test_status_and_cost_match_brute_force(seed):
    assert len(check(seed)) >= 2


@pytest.mark.parametrize("seed", _seeds(4, 20))
def test_no_point_of_a_grid_beats_a_continuous_plan(seed):
    assert len(check(seed, continuous=True)) >= 2


@pytest.mark.parametrize("seed", _seeds(4, 20))
def test_every_landing_meets_the_policy(seed):
    assert len(check_robustly(seed, optimum, price, ranges)) >= 2


def main(first, stop):
    def outcomes(results):
        return [(str(result.engine), result.status) for result in results]

    checks = {
        "plain": lambda seed: outcomes(check(seed)),
        "continuous": lambda seed: outcomes(check(seed, continuous=True)),
        "robust": lambda seed: outcomes(check_robustly(seed, optimum, price, ranges, scores, certificate)),
    }
    return sweep(range(int(first), int(stop)), checks, brief=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
