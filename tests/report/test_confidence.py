import numpy as np
import pytest
from scipy import stats

from mace_causal.report.confidence import bootstrap, share, share_gap


@pytest.mark.parametrize(("count", "total"), [(0, 7), (3, 7), (7, 7), (69, 125)])
def test_shares_have_wilsons_interval(count, total):
    found = share(count, total)
    assert (found["low"], found["high"]) == pytest.approx(
        stats.binomtest(count, total).proportion_ci(method="wilson")
    )


def test_a_share_of_none_or_all_reaches_its_end_exactly():
    # With z = 1.96, the other end is z^2 / (n + z^2) away.
    assert share(0, 7) == {"value": 0, "low": 0, "high": pytest.approx(0.35433, abs=1e-5)}
    assert share(7, 7) == {"value": 1, "low": pytest.approx(0.64567, abs=1e-5), "high": 1}


def test_a_gap_between_shares_covers_the_truth_about_95_times_in_100():
    covered = 0.0
    for a in range(31):
        for b in range(41):
            found = share_gap((a, 30), (b, 40))
            if found["low"] <= 0.7 - 0.2 <= found["high"]:
                covered += stats.binom.pmf(a, 30, 0.7) * stats.binom.pmf(b, 40, 0.2)
    assert covered == pytest.approx(0.95, abs=0.015)


def test_the_bootstrap_of_a_gap_in_means_agrees_with_the_normal_interval():
    random = np.random.default_rng(0)
    first, second = random.normal(3, 1, 1500), random.normal(1, 2, 300)
    found, half = (
        bootstrap(np.mean, first, second, seed=0),
        1.96 * np.hypot(stats.sem(first), stats.sem(second)),
    )
    assert found["value"] == pytest.approx(first.mean() - second.mean())
    assert (found["value"] - found["low"], found["high"] - found["value"]) == pytest.approx(
        (half, half), rel=0.1
    )


def test_an_interval_depends_on_the_seed_and_not_on_the_order():
    values = np.random.default_rng(0).random(30)
    assert bootstrap(np.mean, values, seed=1) == bootstrap(np.mean, values[::-1], seed=1)
    assert bootstrap(np.mean, values, seed=1) != bootstrap(np.mean, values, seed=2)


def test_too_few_values_get_no_interval():
    assert bootstrap(np.mean, [1, 3], seed=0) == {"value": 2, "low": None, "high": None}
    assert bootstrap(np.mean, [1, 3], [], seed=0) is share(0, 0) is share_gap((1, 2), (0, 0)) is None
