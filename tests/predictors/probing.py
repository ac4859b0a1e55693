"""Points to try a form on, and what the library says of them, without any of the package's decoding."""

import warnings

import numpy as np
import pandas as pd
import xgboost

from mace_causal.predictors.forms import Network
from mace_causal.predictors.terms import Above, Value


def cuts_of(form):
    """Every finite (variable, cut) of a form."""
    if isinstance(form, Network):
        pairs = {(t.feature, t.cut) for t in form.terms if isinstance(t, Above)}
        pairs |= {(t.feature, end) for t in form.terms if isinstance(t, Value) for end in (t.low, t.high)}
    else:
        nodes = np.flatnonzero((form.axis >= 0) & (form.left_set < 0))
        pairs = {(form.axes[form.axis[node]], float(form.cut[node])) for node in nodes}
    return sorted((name, cut) for name, cut in pairs if isinstance(name, str) and abs(cut) < 1e30)


def probe_points(form, variables, gaps=(), count=60, repeats=2):
    """Random points, then points on every cut and one step either side of it."""
    rng = np.random.default_rng(1)

    def draw(variable):
        if variable.name in gaps and rng.random() < 0.15:
            return np.nan
        if variable.has_categories:
            return float(rng.integers(len(variable.categories)))
        low, high = map(float, variable.bounds)
        return float(
            rng.integers(low, high + 1) if variable.kind == "integer" else rng.uniform(low - 1, high + 1)
        )

    def point():
        return {name: draw(variable) for name, variable in variables.items()}

    points = [point() for _ in range(count)]
    for name, cut in cuts_of(form):
        around = [np.nextafter(cut, -np.inf), cut, np.nextafter(cut, np.inf)]
        if variables[name].kind == "integer":
            around = [np.floor(cut), np.floor(cut) + 1]
        for _ in range(repeats):
            rest = point()
            points += [{**rest, name: float(x)} for x in around]
    return points


def frame_of(points, variables, like):
    frame = pd.DataFrame(points)[list(like.columns)]
    for name, variable in variables.items():
        if variable.has_categories:
            labels = [np.nan if x != x else variable.categories[int(x)] for x in frame[name]]
            frame[name] = pd.Series(labels, dtype=like[name].dtype)
    return frame


def library_accepts(model, frame, target):
    with warnings.catch_warnings(action="ignore"):
        if type(model).__name__ == "Booster":
            is_xgboost = isinstance(model, xgboost.Booster)
            p = model.predict(xgboost.DMatrix(frame, enable_categorical=True) if is_xgboost else frame)
            if target.probability is None:
                return (p > 0.5) == target.label
            return (p if target.label else 1 - p).astype(float) >= target.probability
        if target.is_interval:
            values = model.predict(frame).astype(float)
            return (target.low <= values) & (values <= target.high)
        if target.probability is None:
            return model.predict(frame) == target.label
        column = list(model.classes_).index(target.label)
        return model.predict_proba(frame)[:, column].astype(float) >= target.probability
