"""Random problems whose equations and cost are linear, around any classifier."""

from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mace_causal as mc


def random_problem(seed, classifier):
    """Features of every kind, on scales from 1e-3 to 1e6, with every restriction that the program knows."""
    rng, columns, equations, features = np.random.default_rng(seed), {}, {}, {}
    score = rng.normal(0, 0.5, 120)
    for name in "abcd":
        is_whole = rng.random() < 0.4
        scale = 10.0 ** rng.choice([0.5, 1] if is_whole else [-3, 0, 3, 6])
        values = rng.normal(rng.choice([0, 3, 300]), 1, 120) * scale
        for parent in (parent for parent in list(columns) if rng.random() < 0.4):
            slope = float(f"{rng.uniform(-0.8, 0.8) * scale / columns[parent].std():.2g}")
            values += slope * columns[parent]
            equations[name] = f"{equations.get(name, 0)} + {Fraction(str(slope))} * {parent}"
        columns[name] = np.rint(values).astype(int) if is_whole else values
        score += rng.normal() * (values - values.mean()) / values.std()
        size = max(1, round(scale / 3)) if is_whole else scale / 4
        features[name] = mc.Feature(
            role="mutable" if name in equations and rng.random() < 0.3 else None,
            direction=str(rng.choice(["any", "any", "any", "increase", "decrease"])),
            intervention=str(rng.choice(["hard", "soft"])),
            weight=rng.choice([1, 3]) if rng.random() < 0.7 else {"decrease": 2, "increase": 0.5},
            **({str(rng.choice(["step", "min_change", "max_change"])): size} if rng.random() < 0.25 else {}),
        )
    for name, is_ordered in (("colour", False), ("level", True)):
        codes = rng.integers(0, 3, 120)
        columns[name] = pd.Categorical.from_codes(codes, ["x", "y", "z"], is_ordered)
        features[name] = mc.Feature(weight=0.2, fixed_cost=rng.choice([0, 0.02]))
        score += rng.normal(0, 1, 3)[codes]
    data, labels = pd.DataFrame(columns), score > np.median(score)
    encoder = make_column_transformer((OneHotEncoder(), ["colour", "level"]), remainder=StandardScaler())
    model = make_pipeline(encoder, classifier).fit(data, labels)
    a, b = (f"{1 / data[name].std():.12f} * (new.{name} - old.{name})" for name in "ab")
    rules = [f"{a} <= {b} + 0.5", f"{a} >= 0.3 if acts(b) else {b} <= 0", f"{a} + {b} > 0.1 and {a} < 1"]
    rules = [rule for rule in rules if rng.random() < 0.3]
    problem = mc.Problem(model, data=data, features=features, scm=mc.SCM(equations), rules=rules)
    return problem, data[~model.predict(data)].head(3).to_dict("records")
