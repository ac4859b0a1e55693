"""Fitting one structural equation from data."""

import warnings
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.expressions.parser import quote_label, quote_name
from mace_causal.spec.feature import as_label

MECHANISMS = ("linear", "polynomial", "tree", "network")


def fit_equation(data: Any, child: str, parents: list[str], mechanism: str) -> Any:
    """Text where least squares gives a formula; otherwise a fitted pipeline."""
    if mechanism not in MECHANISMS:
        raise unknown("mechanism", mechanism, MECHANISMS)
    if not isinstance(data, pd.DataFrame):
        raise RecourseError(f"Fitting an SCM needs data as a DataFrame, not {type(data).__name__}.")
    for name in (child, *parents):
        if name not in data.columns:
            raise unknown("column", name, data.columns, "the causal graph")
    rows = data[[child, *parents]].dropna()
    if len(rows) < 2 or np.isinf(rows.select_dtypes("number").to_numpy(float)).any():
        raise RecourseError(
            f"Cannot fit {child!r}: it and its parents need finite values in at least two rows of the data."
        )
    observed = _as_numbers(rows[child])
    if _is_binary(rows[child]):
        if mechanism == "polynomial":
            return f"{_least_squares(rows[parents], observed, quadratic=True)} > 0.5"
        return _pipeline(rows[parents], observed.astype(int), mechanism, classify=True)
    if observed is not None and mechanism in ("linear", "polynomial"):
        return _least_squares(rows[parents], observed, quadratic=mechanism == "polynomial")
    if observed is None and rows[child].nunique() < 2:
        raise RecourseError(f"Cannot fit {child!r}: it has one category in the data. Drop it from the graph.")
    labels = np.array([as_label(value) for value in rows[child]]) if observed is None else observed
    return _pipeline(rows[parents], labels, mechanism, classify=observed is None)


def _is_numeric(column: "pd.Series[Any]") -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _is_binary(column: "pd.Series[Any]") -> bool:
    return _is_numeric(column) and set(column.unique()) == {0, 1}


def _as_numbers(column: "pd.Series[Any]") -> Any:
    """A child's values as numbers; None if it is categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        numeric = pd.api.types.is_numeric_dtype(column.dtype.categories)
        return (column if numeric else column.cat.codes).to_numpy(float)
    return column.to_numpy(float) if _is_numeric(column) else None


def _least_squares(parents: pd.DataFrame, observed: Any, quadratic: bool) -> str:
    terms: list[tuple[str, str, Any]] = []
    for name in parents.columns:
        column = parents[name]
        if _is_numeric(column):
            terms.append((name, quote_name(name), column.to_numpy(float)))
            continue
        column = column.astype(object).map(as_label)
        labels = sorted(map(as_label, column.unique()), key=str)
        for label in labels[1:] or labels:
            indicator = (column == label).to_numpy(float)
            terms.append((name, f"({quote_name(name)} == {quote_label(label)})", indicator))
    basis = {text: values for _, text, values in terms}
    if quadratic:
        for (one, a, x), (other, b, y) in combinations_with_replacement(terms, 2):
            if one != other or _is_numeric(parents[one]):
                basis[f"{a} ** 2" if a == b else f"{a} * {b}"] = x * y
    design = np.column_stack(list(basis.values()))
    centre, varies = design.mean(axis=0), np.ptp(design, axis=0) > 0
    spread = np.where(varies, design.std(axis=0), np.inf)
    scaled = np.linalg.lstsq((design - centre) / spread, observed - observed.mean(), rcond=1e-10)[0]
    # Twelve digits, and no rounding dust: data that follow 0.3 * x exactly should give 0.3 * x.
    slopes = np.where(np.abs(scaled) > 1e-13 * observed.std(), scaled, 0.0) / spread
    parts = [f"{slope:.12g} * {text}" for slope, text in zip(slopes, basis, strict=True)]
    intercept = observed.mean() - centre @ slopes
    first, *rest = [*parts, f"{intercept if abs(intercept) > 1e-13 * np.abs(observed).max() else 0:.12g}"]
    return first + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in rest)


def _pipeline(parents: pd.DataFrame, observed: Any, mechanism: str, classify: bool) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    numeric = [name for name in parents.columns if _is_numeric(parents[name])]
    other = [name for name in parents.columns if name not in numeric]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((StandardScaler(), numeric), (encoder, other))
    if mechanism == "tree":
        tree = DecisionTreeClassifier if classify else DecisionTreeRegressor
        model = tree(max_depth=5, min_samples_leaf=min(5, 1 + len(parents) // 20), random_state=0)
    elif mechanism == "network":
        network = MLPClassifier if classify else MLPRegressor
        model = network(hidden_layer_sizes=(8,), solver="lbfgs", max_iter=500, random_state=0)
    elif mechanism == "linear":
        model = LogisticRegression(max_iter=1000)
    else:
        raise RecourseError(
            "A categorical child takes the mechanism linear, tree or network, not polynomial."
        )
    standardise = mechanism == "network" and not classify
    centre, spread = (observed.mean(), observed.std() or 1.0) if standardise else (0.0, 1.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # `check` reports the quality of the fit
        fitted = make_pipeline(steps, model).fit(
            parents.astype(dict.fromkeys(numeric, float)),
            (observed - centre) / spread if standardise else observed,
        )
    if standardise:
        model.coefs_[-1] *= spread
        model.intercepts_[-1] = model.intercepts_[-1] * spread + centre
    return fitted
