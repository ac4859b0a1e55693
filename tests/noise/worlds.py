"""Two small worlds with an unobserved outcome, as SCMs and again as plain NumPy."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm, uniform
from sklearn.linear_model import LogisticRegression

import mace_causal as mc

NAMES = ["x1", "x2", "x3"]
LAWS = {"x1": norm(), "x2": norm(), "x3": norm(), "y": uniform()}
EQUATIONS = {
    "causal": {"x2": "x1", "x3": "x1 + x2", "y": "1 if sigmoid(x1 + x2 + x3) >= noise else 0"},
    "noncausal": {"x2": "x1", "y": "1 if sigmoid(x1 + x2) >= noise else 0", "x3": "x1 + x2 + y"},
}


def noise_of(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.standard_normal(count) for name in NAMES} | {"y": rng.random(count)})


def truth(world, noise, actions=None):
    """The rows that this noise gives, under hard actions."""
    done = {name: action.value for name, action in (actions or {}).items()}
    x1 = done.get("x1", noise["x1"]) + 0 * noise["x1"]
    x2 = done.get("x2", x1 + noise["x2"])
    if world == "causal":
        x3 = done.get("x3", x1 + x2 + noise["x3"])
        y = expit(x1 + x2 + x3) >= noise["y"]
    else:
        y = expit(x1 + x2) >= noise["y"]
        x3 = done.get("x3", x1 + x2 + y + noise["x3"])
    return pd.DataFrame({"x1": x1, "x2": x2, "x3": x3, "y": y.astype(int)})


@cache
def classifier(world):
    rows = truth(world, noise_of(1000, 0))
    return LogisticRegression().fit(rows[NAMES], rows.y)


def problem_of(world, model=None, scm=None, features=None, **options):
    return mc.Problem(
        classifier(world) if model is None else model,
        scm=scm or mc.SCM(EQUATIONS[world], noise=LAWS),
        features={name: mc.Feature(bounds=(-20, 20), scale=1) for name in NAMES}
        | {"y": mc.Feature(categories=[0, 1])}
        | (features or {}),
        outcome=mc.Outcome("y", "y == 1"),
        **options,
    )
