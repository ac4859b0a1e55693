"""The reader for statsmodels' results of binary models, GLMs and least squares."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.affine import Affine, compose, dense_layer
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Column, Columns, Mixture, precision
from mace_causal.predictors.forms import Network
from mace_causal.predictors.readers.kinds import Family, Inputs, Library, named
from mace_causal.predictors.readers.statsmodels_formulas import Factor, Product, design, design_column
from mace_causal.predictors.scores import Response, Scores, both_classes, either, expit
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.numbers import Floats

_LINKS_OF_MODELS = {
    "Logit": "Logit",
    "Probit": "Probit",
    "Poisson": "Log",
    "GLM": None,
    "OLS": "Identity",
    "WLS": "Identity",
    "GLS": "Identity",
}
"""The models that are read. A GLM holds its own link."""
_CONSTANTS = ("const", "constant", "intercept")


def _normal(x: Floats) -> Any:
    from scipy.special import ndtr

    return ndtr(x)


def _cauchy(x: Floats) -> Any:
    from scipy.stats import cauchy

    return cauchy.cdf(x)


_EXP, _NEGATIVE = (np.exp, 4), (np.negative, 0)
_INVERSE_LINKS: dict[str, tuple[tuple[Callable[[Floats], Floats], int], ...]] = {
    "Identity": (),
    "Log": (_EXP,),
    "Logit": ((expit, 8),),
    "Probit": ((_normal, 32),),
    "Cauchy": ((_cauchy, 32),),
    "CLogLog": (_EXP, _NEGATIVE, _EXP, _NEGATIVE, (chains.plus(1), 1)),
    "LogLog": (_NEGATIVE, _EXP, _NEGATIVE, _EXP),
    "LogC": (_EXP, _NEGATIVE, (chains.plus(1), 1)),
}
"""From the linear score to the mean: each step, with its error as a number of roundings."""


def _is_exactly(thing: Any, module: str, name: str) -> bool:
    return type(thing) is getattr(import_module(module), name, None)


def _link(model: Any) -> str:
    name = type(model).__name__
    if name not in _LINKS_OF_MODELS or not type(model).__module__.startswith("statsmodels."):
        raise RecourseError(
            f"These are the results of statsmodels' {name}, which cannot be read. Fit one of "
            f"{listing(_LINKS_OF_MODELS)}."
        )
    if link := _LINKS_OF_MODELS[name]:
        return link
    for link in _INVERSE_LINKS:
        # Each link also has an older class, in lower case.
        spellings = link, link.lower()
        if any(_is_exactly(model.family.link, "statsmodels.genmod.families.links", s) for s in spellings):
            return link
    raise RecourseError(
        f"This GLM has the link {type(model.family.link).__name__}, which cannot be read. Fit it with one of "
        f"{listing(_INVERSE_LINKS)}."
    )


def _is_binary(model: Any) -> bool:
    if type(model).__name__ == "GLM":
        return _is_exactly(model.family, "statsmodels.genmod.families", "Binomial")
    return type(model).__name__ in ("Logit", "Probit")


def _check(model: Any) -> None:
    _link(model)
    for shift in ("offset", "exposure"):
        # `remove_data` leaves None in its place.
        if getattr(model, f"_has_{shift}", hasattr(model, shift)):
            raise RecourseError(
                f"This {type(model).__name__} was fitted with an {shift}, and does not record which column "
                f"that was. Fit it with the {'offset' if shift == 'offset' else 'logarithm of the exposure'} "
                "as one of its columns."
            )
    outcomes = model.endog_names if _has_formula(model) else None
    if _is_binary(model) and isinstance(outcomes, list) and str(outcomes[0]).endswith("]"):
        raise RecourseError(
            f"This GLM's outcome is text or true and false, so it gives the probability of {outcomes[0]}, "
            "which is easily taken for the other. Fit it on an outcome of 0 and 1."
        )


def _has_formula(model: Any) -> bool:
    return hasattr(model, "formula")


def _design(results: Any) -> list[Product]:
    """What each parameter multiplies."""
    model = results.model
    _check(model)
    if _has_formula(model):
        return design(model)
    # `remove_data` loses the names, unless they were asked for before it.
    at, count = model.data.const_idx, len(results.params)
    names = list(map(str, model.exog_names or ("const" if i == at else i for i in range(count))))
    if len(set(names)) < len(names):
        raise RecourseError("The model was fitted on two columns of the same name. Rename one, and fit it.")
    products: list[Product] = [(Factor(f"Q({name!r})", (name,)),) for name in names]
    # Any other column that never varied in training may still be a feature.
    is_constant = at is not None and names[at].lower() in _CONSTANTS
    if is_constant and (model.exog is None or (model.exog[:, at] == 1).all()):
        products[at] = ()
    return products


def _sources(products: list[Product]) -> list[str]:
    return list(dict.fromkeys(name for product in products for factor in product for name in factor.sources))


def _has_names(model: Any) -> bool:
    """statsmodels makes up names for the columns of an array."""
    if (table := model.data.orig_exog) is None:  # After `remove_data`.
        return bool(model.exog_names) and type(model.data).__name__ != "ModelData"
    labels = table.columns if hasattr(table, "columns") else [getattr(table, "name", None)]
    return all(isinstance(label, str) for label in labels if label != "const") and list(labels) != ["const"]


def inputs(results: Any) -> Inputs:
    sources = _sources(_design(results))
    if not sources:
        raise RecourseError("The model has only a constant, so nothing can change what it predicts.")
    return sources if _has_formula(results.model) or _has_names(results.model) else None, len(sources)


def survey(results: Any, columns: Columns, usage: ColumnUsage) -> list[Column | Mixture]:
    """The columns of the design matrix."""
    products = _design(results)
    raw = dict(zip(_sources(products), columns, strict=True))
    one = Mixture(Affine((), np.zeros(0), np.zeros(0), 1.0))
    return [design_column(product, raw, usage) if product else one for product in products]


def read(results: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    weights, columns = np.asarray(results.params), survey(results, columns, usage)
    if weights.ndim > 1 or not np.isfinite(weights).all():
        raise RecourseError("The model must have one finite parameter for each column. Fit it again.")
    rounding = precision(weights, columns)
    sums = [column.affine() for column in columns]
    terms, layer = compose(sums, dense_layer(weights[:, None], [0.0], rounding))
    form, mean = Network(terms, (layer,)), Response()
    for step, roundings in _INVERSE_LINKS[_link(results.model)]:
        mean = mean.then(step, roundings * rounding)
    if not _is_binary(results.model):
        return Scores(form, responses={"predict": (mean,)}, divisor=None if mean.steps else 1.0)
    at_most_half = mean.then(np.negative).at_least(-0.5, 1)
    shares = {"predict_proba": both_classes(mean, rounding)}
    return Scores(form, (0, 1), either(at_most_half.opposite()), shares)


@dataclass(frozen=True, eq=False)
class StatsmodelsRegressor:
    """Results with scikit-learn's methods."""

    results: Any
    products: list[Product]
    engine: str
    """patsy or formulaic, as statsmodels was set when the results were read."""

    def predict(self, table: Any) -> Cells:
        import pandas as pd

        raw = pd.DataFrame(table).set_axis(_sources(self.products), axis=1).reset_index(drop=True)
        # statsmodels would answer with NaN, or leave the row out.
        if raw.isna().any(axis=None):
            raise ValueError("statsmodels takes no missing value")
        if _has_formula(self.results.model):
            with _under(self.engine):
                means = np.asarray(self.results.predict(self._with_categories(raw)))
            if np.isnan(means).any():
                raise ValueError("a term of its formula has no value")
            return means
        ones = np.ones(len(raw))
        exog = [raw[each[0].sources[0]].to_numpy(np.float64) if each else ones for each in self.products]
        return np.asarray(self.results.predict(np.column_stack(exog)))

    def _with_categories(self, raw: Any) -> Any:
        """Each category as the formula knows it. formulaic would code a strange one as all zeros."""
        import pandas as pd

        factors = [factor for product in self.products for factor in product]
        numbers = {name for factor in factors if factor.levels is None for name in factor.sources}
        typed = {}
        for name, levels in {f.sources[0]: f.levels for f in factors if f.levels is not None}.items():
            codes = {level: code for code, level in enumerate(levels)}
            if strange := [cell for cell in raw[name] if cell not in codes]:
                raise ValueError(f"its formula does not know {strange[0]!r} as a category of {name!r}")
            if name not in numbers:
                typed[name] = pd.Categorical.from_codes([codes[cell] for cell in raw[name]], pd.Index(levels))
        return raw.assign(**typed)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), pickle.dumps(self.results), self.products, self.engine)


class StatsmodelsClassifier(StatsmodelsRegressor):
    """The mean is the probability of class 1, which is predicted above a half."""

    def predict_proba(self, table: Any) -> Cells:
        mean = super().predict(table)
        return np.column_stack([1 - mean, mean])

    def predict(self, table: Any) -> Cells:
        return (super().predict(table) > 0.5).astype(int)


@contextmanager
def _under(engine: str) -> Iterator[None]:
    """statsmodels predicts, and unpickles a formula, with the engine that is set. A worker's may differ."""
    from statsmodels.formula import options

    before, options.formula_engine = options.formula_engine, engine
    try:
        yield
    finally:
        options.formula_engine = before


def _restored(
    kind: type[StatsmodelsRegressor], saved: bytes, products: list[Product], engine: str
) -> StatsmodelsRegressor:
    with _under(engine):
        return kind(pickle.loads(saved), products, engine)


def adapt(results: Any) -> StatsmodelsRegressor:
    from statsmodels.formula import options

    kind = StatsmodelsClassifier if _is_binary(results.model) else StatsmodelsRegressor
    return kind(results, _design(results), options.formula_engine)


_RESULTS = (
    *named(
        "statsmodels.discrete.discrete_model",
        "BinaryResultsWrapper L1BinaryResultsWrapper PoissonResultsWrapper L1PoissonResultsWrapper",
    ),
    "statsmodels.genmod.generalized_linear_model.GLMResultsWrapper",
    "statsmodels.regression.linear_model.RegressionResultsWrapper",
    "statsmodels.base.elastic_net.RegularizedResultsWrapper",
)

LIBRARY = Library(
    "statsmodels",
    ("statsmodels", "patsy", "formulaic"),
    (
        Family(
            _RESULTS,
            read,
            survey,
            inputs,
            adapt=adapt,
            is_fitted=lambda results: True,
            title=lambda results: f"statsmodels {type(results.model).__name__}",
        ),
    ),
)
