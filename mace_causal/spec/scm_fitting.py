"""Fitting one structural equation from data."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.expressions.parser import quote_label, quote_name
from mace_causal.spec.feature import as_label
from mace_causal.spec.noise.bootstrap import new_estimator
from mace_causal.spec.noise.fits import Fit, rows_to_keep, with_fit
from mace_causal.spec.noise.gaussian_process import GaussianPosterior, standardising
from mace_causal.spec.noise.laws import Residuals
from mace_causal.spec.numbers import Floats

MECHANISMS = ("linear", "polynomial", "tree", "network", "gp")


def fit_equation(data: Any, child: str, parents: list[str], mechanism: str) -> Any:
    """Text where there is a formula, or else a fitted pipeline. Either keeps what is needed to draw it."""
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
    observed: Any = _as_numbers(rows[child])
    classes: Any = ()
    if observed is None or _is_binary(rows[child]):
        cells = [as_label(value) for value in rows[child]] if observed is None else observed.astype(int)
        classes, observed = np.unique(cells, return_inverse=True)
        if len(classes) < 2:
            raise RecourseError(
                f"Cannot fit {child!r}: it has one category in the data. Drop it from the graph."
            )
    plain = _inputs(rows[parents], quadratic=False)
    inputs = _inputs(rows[parents], quadratic=True) if mechanism == "polynomial" else plain
    design, kept = np.column_stack(list(inputs.values())), rows_to_keep(len(rows))
    # The rows that are kept must hold every class.
    kept = np.union1d(kept, np.unique(observed, return_index=True)[1]) if len(classes) else kept
    labels = tuple(map(as_label, classes))
    fit = Fit(mechanism, tuple(inputs), len(plain), design[kept], observed[kept], labels, rows[child].dtype)
    equation: Any
    if mechanism == "gp":
        equation, fitted = _gaussian_process(fit, design)
    elif mechanism == "polynomial" and _is_binary(rows[child]):
        text, fitted = _least_squares(inputs, observed.astype(float))
        equation, fitted = f"{text} > 0.5", fitted > 0.5
    elif mechanism in ("linear", "polynomial") and not labels:
        equation, fitted = _least_squares(inputs, observed)
    else:
        targets = np.asarray(classes)[observed] if labels else observed
        equation, fitted = _pipeline(rows[parents], targets, mechanism, classify=bool(labels))
        fitted = np.searchsorted(classes, fitted) if labels else fitted
    residuals = observed - fitted
    is_exact = bool(np.abs(residuals).max() <= 1e-9 * observed.std())
    fit = replace(fit, residuals=None if labels else Residuals(residuals[kept]), is_exact=is_exact)
    return with_fit(equation, fit)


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


def _inputs(parents: pd.DataFrame, quadratic: bool) -> dict[str, Floats]:
    """The parents as numbers, each under its text in the expression language."""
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
    return basis


def _least_squares(inputs: Mapping[str, Floats], observed: Any) -> tuple[str, Any]:
    """The equation, and its value in each row."""
    design = np.column_stack(list(inputs.values()))
    centre, spread = standardising(design)
    scaled = np.linalg.lstsq((design - centre) / spread, observed - observed.mean(), rcond=1e-10)[0]
    # Twelve digits, and no rounding dust: data that follow 0.3 * x exactly should give 0.3 * x.
    slopes = np.where(np.abs(scaled) > 1e-13 * observed.std(), scaled, 0.0) / spread
    intercept = observed.mean() - centre @ slopes
    intercept = intercept if abs(intercept) > 1e-13 * np.abs(observed).max() else 0
    return _sum_text(zip(slopes, inputs, strict=True), intercept), design @ slopes + intercept


def _sum_text(terms: Iterable[tuple[float, str]], constant: float) -> str:
    first, *rest = [*(f"{weight:.12g} * {text}" for weight, text in terms), f"{constant:.12g}"]
    return first + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in rest)


def _gaussian_process(fit: Fit, design: Floats) -> tuple[str, Any]:
    """The posterior's mean as an equation, and its value in each row."""
    if len(fit.classes) > 2:
        raise RecourseError(
            "A child with more than two categories takes the mechanism linear, tree or network, not gp. "
            "Give the mechanism by child."
        )
    assert isinstance(fit.posterior, GaussianPosterior)
    mean = fit.posterior.mean
    slopes, directions = mean.slopes[0, :, 0] / mean.spread, mean.directions[0] / mean.spread[:, None]
    terms = list(zip(slopes, fit.inputs, strict=True))
    is_used = ((design - mean.centre) @ directions + mean.offsets[0] > 1e-9).any(axis=0)
    for hinge in np.flatnonzero(is_used):
        weights = directions[:, hinge]
        read = ((weight, text) for weight, text in zip(weights, fit.inputs, strict=True) if weight)
        inside = _sum_text(read, mean.offsets[0, hinge] - mean.centre @ weights)
        terms.append((mean.bends[0, hinge, 0], f"max({inside}, 0)"))
    text, fitted = _sum_text(terms, mean.bias[0, 0] - mean.centre @ slopes), mean.at(design)[:, 0]
    if not fit.classes:
        return text, fitted
    no, yes = map(quote_label, fit.classes)
    return f"{text} > 0" if fit.classes == (0, 1) else f"{yes} if {text} > 0 else {no}", fitted > 0


def _pipeline(parents: pd.DataFrame, observed: Any, mechanism: str, classify: bool) -> tuple[Any, Any]:
    """The model, and its prediction for each row."""
    from sklearn.compose import make_column_transformer
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numeric = [name for name in parents.columns if _is_numeric(parents[name])]
    other = [name for name in parents.columns if name not in numeric]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((StandardScaler(), numeric), (encoder, other))
    if mechanism in ("tree", "network"):
        model = new_estimator(mechanism, len(parents), classify)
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
        parents = parents.astype(dict.fromkeys(numeric, float))
        targets = (observed - centre) / spread if standardise else observed
        fitted = make_pipeline(steps, model).fit(parents, targets)
    if standardise:
        model.coefs_[-1] *= spread
        model.intercepts_[-1] = model.intercepts_[-1] * spread + centre
    return fitted, fitted.predict(parents)
