"""What a fitted equation keeps, so that it can be drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.spec.noise.bootstrap import Refits, refit_networks, refit_trees
from mace_causal.spec.noise.gaussian_process import GaussianPosterior, fit_posterior
from mace_causal.spec.noise.laws import Residuals
from mace_causal.spec.numbers import Floats, Ints
from mace_causal.spec.variable import Label

_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Fit:
    mechanism: str
    inputs: tuple[str, ...]
    """Expressions over the parents: each number, a 0 or 1 for each category, and any products."""
    first_order: int
    """How many of them come before the products."""
    design: Floats
    """The rows, by inputs."""
    observed: Floats
    """The child in those rows, as a number, or as its position among the classes."""
    classes: tuple[Label, ...]
    """Empty for a numeric child."""
    dtype: Any
    """That of the child's column."""
    residuals: Residuals | None = None
    """For a numeric child."""
    is_exact: bool = False
    """Whether the equation gives the child's value in every row."""

    @cached_property
    def posterior(self) -> GaussianPosterior | Refits:
        """Over the function itself. It is worked out on first use."""
        arguments = self.design, self.observed, len(self.classes)
        if self.mechanism == "tree":
            return refit_trees(*arguments)
        if self.mechanism == "network":
            return refit_networks(*arguments)
        return fit_posterior(*arguments, bends=self.mechanism == "gp")


class _FittedText(str):
    fit: Fit


_OF_MODELS: "WeakKeyDictionary[Any, Fit]" = WeakKeyDictionary()
"""Not on the models themselves, which must stay plain scikit-learn objects to be saved with skops."""


def with_fit(equation: Any, fit: Fit) -> Any:
    """The equation, such that it brings its fit along into any SCM that it is put in."""
    if isinstance(equation, str):
        equation = _FittedText(equation)
        equation.fit = fit
    else:
        _OF_MODELS[equation] = fit
    return equation


def fit_of(equation: Any) -> Fit | None:
    if isinstance(equation, _FittedText):
        return equation.fit
    return next((fit for model, fit in _OF_MODELS.items() if model is equation), None)


def rows_to_keep(count: int) -> Ints:
    """All, or of a large table a random part. That makes a posterior wider, and never narrower."""
    if count <= _MOST_ROWS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, _MOST_ROWS, replace=False))


def is_classifier(equation: Any) -> bool:
    """CatBoost's regressors have `classes_` too, but empty."""
    return len(getattr(equation, "classes_", ())) > 0
