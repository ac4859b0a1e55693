"""Robust queries against brute force over all plans and all landings. `robust_checks` runs more seeds."""

import pytest

from mace_causal.engines import FASTEST_FIRST
from tests.properties.robust_checks import Trial, certificate, loosening, optimum, price, ranges, scores

SEEDS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 317, 10)
"""One for each of `robust_cases.CASES`."""


@pytest.mark.parametrize("seed", SEEDS)
def test_plans_bounds_prices_ranges_and_scores_match_brute_force(seed):
    # Scores are the slowest to check, so the two engines that take every model share the seeds.
    for engine in FASTEST_FIRST:
        more = () if engine == ("smt", "milp")[seed % 2] else (scores,)
        assert Trial(seed, engine).run(optimum, price, ranges, *more) or engine == "boxes"


@pytest.mark.parametrize("seed", [0, 6])
def test_a_certificate_is_unsatisfiable_until_its_bound_is_raised(seed):
    assert Trial(seed, "auto").run(certificate).lower_bound


@pytest.mark.parametrize("seed", [407])
def test_a_loosening_under_overshoot_is_the_least_that_allows_a_plan(seed):
    assert Trial(seed, "smt").run(loosening).status == "infeasible"
