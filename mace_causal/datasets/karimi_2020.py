"""The worlds of Karimi, von Kügelgen, Schölkopf and Valera (2020), as their code has them. See CREDITS.md."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats

from mace_causal.datasets.known_world import KnownWorld
from mace_causal.datasets.laws import Mixture, normal
from mace_causal.spec.feature import Feature
from mace_causal.spec.sampling import draw_noise, propagate
from mace_causal.spec.scm import SCM

# The paper's search has no bounds, so these lie beyond any draw and any plan.
_SMALL = {
    "x1": Feature(kind="real", bounds=(-30, 30)),
    "x2": Feature(kind="real", bounds=(-300, 300)),
    "x3": Feature(kind="real", bounds=(-3000, 3000)),
}
_LOAN = {
    "gender": Feature(kind="integer", bounds=(0, 1), role="immutable"),
    "age": Feature(kind="real", bounds=(-35, 150), role="immutable"),
    "education": Feature(kind="real", bounds=(-10, 10)),
    "amount": Feature(kind="real", bounds=(-300, 300)),
    "duration": Feature(kind="real", bounds=(-300, 300), role="mutable"),
    "income": Feature(kind="real", bounds=(-100, 100)),
    "savings": Feature(kind="real", bounds=(-300, 300)),
}
_SIGN = "(1 if noise > 0 else -1)"


def linear(n: int, seed: int) -> KnownWorld:
    noise = {"x1": Mixture(normal(-2, 1.5), normal(1, 1)), "x2": normal(0, 1), "x3": normal(0, 1)}
    return _small(SCM({"x2": "-x1", "x3": "0.05 * x1 + 0.25 * x2"}, noise=noise), n, seed)


def nonlinear_additive(n: int, seed: int) -> KnownWorld:
    equations = {"x2": "-1 + 3 * sigmoid(2 * x1)", "x3": "-0.05 * x1 - 0.25 * x2 ** 2"}
    noise = {"x1": Mixture(normal(-2, 1.5), normal(1, 1)), "x2": normal(0, 0.1), "x3": normal(0, 1)}
    return _small(SCM(equations, noise=noise), n, seed)


def non_additive(n: int, seed: int) -> KnownWorld:
    equations = {
        "x2": f"0.25 * {_SIGN} * x1 ** 2 * (1 + noise ** 2)",
        "x3": f"-1 + 0.1 * {_SIGN} * (x1 ** 2 + x2 ** 2) + noise",
    }
    noise = {"x1": Mixture(normal(-2.5, 1), normal(2.5, 1)), "x2": normal(0, 0.25), "x3": normal(0, 0.0625)}
    return _small(SCM(equations, noise=noise), n, seed)


def loan(n: int, seed: int) -> KnownWorld:
    equations = {
        "education": "-0.5 + sigmoid(-1 + 0.5 * gender + sigmoid(0.1 * age) + noise)",
        "amount": "1 - 0.01 * (age - 5) ** 2 + gender",
        "duration": "-1 + 0.1 * age + 2 * gender + amount",
        "income": "-4 + 0.1 * (age + 35) + 2 * gender + gender * education",
        "savings": "-4 + 1.5 * max(income, 0)",
    }
    variances = {"education": 0.25, "amount": 4, "duration": 9, "income": 4, "savings": 25}
    noise = {name: normal(0, variance) for name, variance in variances.items()}
    noise |= {"gender": stats.bernoulli(0.5), "age": stats.gamma(10, loc=-35, scale=3.5)}

    def log_odds(x: pd.DataFrame) -> "pd.Series[float]":
        return 0.3 * (x["income"] + x["savings"] + x["income"] * x["savings"] - x["amount"] - x["duration"])

    return _drawn(SCM(equations, noise=noise), _LOAN, log_odds, n, seed)


def scaled_by(features: Mapping[str, Feature], rows: pd.DataFrame) -> dict[str, Feature]:
    """A change is priced as a share of the feature's range in these rows."""
    ranges = {name: float(np.ptp(rows[name])) or None for name, f in features.items() if f.role is None}
    return {name: replace(feature, scale=ranges.get(name)) for name, feature in features.items()}


def _drawn(
    scm: SCM,
    features: Mapping[str, Feature],
    log_odds: Callable[[pd.DataFrame], "pd.Series[float]"],
    n: int,
    seed: int,
) -> KnownWorld:
    noise = draw_noise(scm, n, seed)
    rows = propagate(scm, noise)[list(features)]
    # A stream of its own, so that the label shares no draw with the noise.
    approved = np.random.default_rng([seed, 1]).random(n) < special.expit(log_odds(rows))
    data = rows.assign(approved=approved.astype(np.int64))
    return KnownWorld(scm, scaled_by(features, rows), None, "l2", data, noise)


def _small(scm: SCM, n: int, seed: int) -> KnownWorld:
    def log_odds(rows: pd.DataFrame) -> "pd.Series[float]":
        total: pd.Series[float] = rows.sum(axis=1)
        return 2.5 * total / float(total.abs().mean())

    return _drawn(scm, _SMALL, log_odds, n, seed)


WORLDS = {
    "linear": linear,
    "nonlinear-additive": nonlinear_additive,
    "non-additive": non_additive,
    "loan": loan,
}
