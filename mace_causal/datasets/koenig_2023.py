"""The worlds of König, Freiesleben and Grosse-Wentrup (2023), as their code runs them. See CREDITS.md."""

from collections.abc import Mapping
from typing import Any

from scipy import stats

from mace_causal.datasets.known_world import KnownWorld
from mace_causal.datasets.laws import chances, gamma_poisson, normal
from mace_causal.spec.feature import Feature
from mace_causal.spec.goals import Outcome
from mace_causal.spec.sampling import draw_noise, propagate
from mace_causal.spec.scm import SCM


def _real(low: float, high: float) -> Feature:
    """Costs are in raw units. Where the authors have no bound, ours lies beyond any draw and any plan."""
    return Feature(kind="real", bounds=(low, high), scale=1)


def _count(high: int, weight: float = 1) -> Feature:
    return Feature(kind="integer", bounds=(0, high), scale=1, weight=weight)


def _chance(log_odds: str) -> str:
    return f"1 if sigmoid({log_odds}) >= noise else 0"


_THREE = dict.fromkeys(("x1", "x2", "x3"), _real(-100, 100))


def causal(n: int, seed: int) -> KnownWorld:
    equations = {"x2": "x1", "x3": "x1 + x2", "y": _chance("x1 + x2 + x3")}
    noise = {"x1": normal(0, 1), "x2": normal(0, 1), "x3": normal(0, 0.01)}
    return _drawn(equations, noise, _THREE, "y", n, seed)


def noncausal(n: int, seed: int) -> KnownWorld:
    equations = {"x2": "x1", "y": _chance("x1 + x2"), "x3": "x1 + x2 + y"}
    return _drawn(equations, dict.fromkeys(_THREE, normal(0, 1)), _THREE, "y", n, seed)


def skill(n: int, seed: int) -> KnownWorld:
    equations = {
        "senior": _chance("-10 + 3 * experience + 4 * degree"),
        "commits": "10 * experience * (1 + 100 * senior)",
        "languages": "senior",
        "stars": "10 * senior",
    }
    noise = {
        "experience": gamma_poisson(8, 3),
        "degree": chances(0.4, 0.2, 0.3, 0.1),
        "commits": gamma_poisson(40, 4),
        "languages": gamma_poisson(2, 4),
        "stars": gamma_poisson(5, 4),
    }
    features = {
        "experience": _count(60, 5),
        "degree": _count(3, 5),
        "commits": _count(100_000, 0.0001),
        "languages": _count(1000, 0.01),
        "stars": _count(1000, 0.1),
    }
    return _drawn(equations, noise, features, "senior", n, seed)


def covid(n: int, seed: int) -> KnownWorld:
    equations = {
        "covid_free": _chance("3 - density + flu_shot + 2.5 * covid_shots - 0.2 * bmi ** 2"),
        "appetite": "covid_free",
        "fever": _chance("6 - 9 * covid_free"),
        "fatigue": _chance("-1 + bmi ** 2 - 2 * covid_free"),
    }
    noise = {
        "density": stats.gamma(4, scale=3 / 4),
        "flu_shot": stats.bernoulli(0.39),
        "covid_shots": chances(0.24, 0.02, 0.15, 0.59),
        "bmi": normal(0, 0.01),
    }
    features = {
        "density": _real(0, 100),
        "flu_shot": _count(1),
        "covid_shots": _count(3),
        "bmi": _real(-10, 10),
        "appetite": _real(-10, 10),
        "fever": Feature(),
        "fatigue": Feature(),
    }
    return _drawn(equations, noise, features, "covid_free", n, seed)


def _drawn(
    equations: Mapping[str, str],
    laws: Mapping[str, Any],
    features: Mapping[str, Feature],
    outcome: str,
    n: int,
    seed: int,
) -> KnownWorld:
    """Noise that has no other law is uniform between 0 and 1."""
    scm = SCM(equations, noise={**dict.fromkeys(equations, stats.uniform(0, 1)), **laws})
    noise = draw_noise(scm, n, seed)
    data = propagate(scm, noise)[[*features, outcome]]
    return KnownWorld(scm, dict(features), Outcome(outcome, f"{outcome} == 1"), "l1", data, noise)


WORLDS = {"3var-causal": causal, "3var-noncausal": noncausal, "5var-skill": skill, "7var-covid": covid}
