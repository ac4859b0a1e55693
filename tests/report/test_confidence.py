from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.stats.contingency import relative_risk

from mace_causal.report.confidence import bootstrap, share, share_gap, share_ratio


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


def test_ratios_match_intervals_worked_on_paper():
    # With k = z^2 = 3.8415, Wilson's limits for n of n are n / (n + k) and 1. The ratio's are then the
    # group's own lower limit, and one over the reference's.
    assert share_ratio((7, 7), (20, 20)) == pytest.approx({"value": 1, "low": 0.64567, "high": 1.19207}, 1e-5)
    # 0 of 7 reaches up to 0.35433, and 20 of 20 down by 0.16113: 0.35433 / sqrt(1 - 0.16113^2).
    assert share_ratio((0, 7), (20, 20)) == pytest.approx({"value": 0, "low": 0, "high": 0.35902}, 1e-4)
    # 5 of 10 is 0.5, give or take 0.26341. The limits solve 0.5 |1 - r| = 0.26341 sqrt(1 + r^2).
    assert share_ratio((5, 10), (5, 10)) == pytest.approx({"value": 1, "low": 0.42713, "high": 2.34119}, 1e-4)


def test_a_ratio_of_large_groups_agrees_with_katz():
    found, katz = share_ratio((900, 2000), (1800, 3000)), relative_risk(900, 2000, 1800, 3000)
    assert found["value"] == 0.75
    assert (found["low"], found["high"]) == pytest.approx(tuple(katz.confidence_interval()), rel=1e-3)


def test_there_is_no_ratio_to_nobody_or_of_nobody():
    assert share_ratio((3, 9), (0, 9)) is share_ratio((0, 0), (3, 9)) is share_ratio((3, 9), (0, 0)) is None


@pytest.mark.parametrize(
    ("sizes", "truths"),
    [((30, 40), (0.4, 0.6)), ((8, 200), (0.9, 0.95)), ((5, 25), (0.2, 0.5)), ((300, 500), (0.98, 0.98))],
)
def test_a_ratio_covers_the_truth_about_95_times_in_100(sizes, truths):
    drawn = Counter(map(tuple, np.random.default_rng(0).binomial(sizes, truths, (3000, 2)).tolist()))
    covered = 0
    for (ours, theirs), times in drawn.items():
        found = share_ratio((ours, sizes[0]), (theirs, sizes[1]))
        covered += times * (found["low"] <= truths[0] / truths[1] <= found["high"])
    assert covered / 3000 == pytest.approx(0.95, abs=0.025)


def test_a_ratio_leaves_out_1_just_when_the_gap_leaves_out_0():
    for ours, theirs in product(range(9), range(1, 13)):
        ratio, gap = share_ratio((ours, 8), (theirs, 12)), share_gap((ours, 8), (theirs, 12))
        assert (ratio["low"] > 1, ratio["high"] < 1) == (gap["low"] > 0, gap["high"] < 0)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(3, 100), (10, 200), (30, 40), (50, 200)])
def test_the_exact_coverage_of_ratios_is_as_the_docs_say(sizes):
    def mover(ours, theirs):
        found = share_ratio((ours, sizes[0]), (theirs, sizes[1]))
        return (found["low"], found["high"]) if found else (np.nan, np.nan)

    def katz(ours, theirs):
        return relative_risk(ours, sizes[0], theirs, sizes[1]).confidence_interval()

    counts = np.array(list(product(range(sizes[0] + 1), range(sizes[1] + 1))))
    line = f"| {sizes[0]} and {sizes[1]} |"
    for interval in (mover, katz):
        low, high = np.array([interval(*pair) for pair in counts.tolist()]).T
        chances = [
            stats.binom.pmf(counts, sizes, (p, q)).prod(axis=1)[~((low > p / q) | (high < p / q))].sum()
            for p, q in product((0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98), repeat=2)
        ]
        line += f" {np.mean(chances):.1%} | {min(chances):.1%} |"
    assert line in (Path(__file__).parents[2] / "docs/audit.md").read_text("utf-8").splitlines()
