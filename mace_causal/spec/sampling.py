"""Rows drawn from an SCM. Each row's noise is drawn first, so it can be kept to see what an action does."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import networkx as nx
import numpy as np
import pandas as pd

from mace_causal.spec.actions import Action, Add, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.expressions.tree import names, operations
from mace_causal.spec.expressions.type_check import bind_equation, bind_number, categories_yielded
from mace_causal.spec.feature import as_label
from mace_causal.spec.noise.evaluation import as_floats, evaluate_over_draws, nearest_over_draws
from mace_causal.spec.noise.fits import Fit, is_classifier
from mace_causal.spec.noise.gaussian_process import GaussianPosterior
from mace_causal.spec.noise.laws import Law
from mace_causal.spec.numbers import Floats, exact
from mace_causal.spec.variable import Variable

if TYPE_CHECKING:
    from typing import TypeAlias

    Column: TypeAlias = pd.Series[Any]


class Model(Protocol):
    """An `SCM`."""

    noiseless: tuple[str, ...]
    _fits: dict[str, Fit]
    _roots: pd.DataFrame

    @property
    def equations(self) -> Mapping[str, Any]: ...
    @property
    def _laws(self) -> dict[str, Law]: ...
    @property
    def graph(self) -> Any: ...


def draw_noise(scm: Model, n: int, seed: int) -> pd.DataFrame:
    """A column for each variable that has noise. A fitted SCM's roots are rows of its data."""
    rng, noise = np.random.default_rng(seed), pd.DataFrame(index=pd.RangeIndex(n))
    if len(scm._roots):
        noise = scm._roots.iloc[rng.integers(len(scm._roots), size=n)].reset_index(drop=True)
    for name in sorted(scm.graph):
        if name in scm.noiseless:
            continue
        if _has_classes(scm, name):
            noise[name] = rng.random(n)
        elif law := scm._laws.get(name):
            noise[name] = law.draw(n, rng)
    return noise


def propagate(scm: Model, noise: pd.DataFrame, actions: Mapping[str, Action] | None = None) -> pd.DataFrame:
    """The rows that this noise gives, with the same actions taken in each."""
    graph, rows = scm.graph, pd.DataFrame(index=noise.index)
    for name in nx.lexicographical_topological_sort(graph, key=str):
        column = _column(scm, name, rows[list(graph.predecessors(name))], noise.get(name))
        action = (actions or {}).get(name)
        if isinstance(action, Set):
            kind = None if column.dtype.kind in "iuf" else column.dtype
            column = pd.Series(action.value, index=rows.index, dtype=kind)
        rows[name] = column + action.amount if isinstance(action, Add) else column
    return rows


def _has_classes(scm: Model, name: str) -> bool:
    fit = scm._fits.get(name)
    return bool(fit and fit.classes) or is_classifier(scm.equations.get(name))


def _column(scm: Model, name: str, parents: pd.DataFrame, noise: "Column | None") -> "Column":
    equation, fit = scm.equations.get(name), scm._fits.get(name)
    if equation is None:
        if len(parents.columns):
            raise RecourseError(f"To sample, the SCM needs an equation for {name!r}, which has only arrows.")
        if noise is None:
            raise _no_law(name)
        return noise.astype(int) if getattr(scm._laws.get(name), "is_discrete", False) else noise
    drawn = None if noise is None else noise.to_numpy(float)
    if _has_classes(scm, name) and (drawn is not None or not isinstance(equation, str)):
        values = _classes(equation, fit, parents, drawn)
    elif isinstance(equation, str):
        values = _written(scm, name, parents, drawn)
    else:
        values = np.ravel(equation.predict(_inputs_of(equation, parents))) + _added(scm, name, drawn)
    return _typed(values, fit, parents.index)


def _no_law(name: str) -> RecourseError:
    return RecourseError(
        f"To sample, the SCM needs the law of the noise of {name!r}. Give it under noise, as in "
        "scipy.stats.norm(0, 1), or if its equation determines it in full, list it as noiseless."
    )


def _added(scm: Model, name: str, noise: Floats | None) -> Floats | float:
    if noise is None and name not in scm.noiseless:
        raise _no_law(name)
    return 0.0 if noise is None else noise


def _inputs_of(model: Any, parents: pd.DataFrame) -> pd.DataFrame:
    return parents[list(getattr(model, "feature_names_in_", getattr(model, "feature_names_", parents)))]


def _written(scm: Model, name: str, parents: pd.DataFrame, noise: Floats | None) -> Any:
    source = Source(scm.equations[name], f"the equation of {name!r}")
    labels = tuple(categories_yielded(source) or ())
    variables, values = _as_variables(parents)
    tree = bind_equation(source, variables, Variable(name, "categorical" if labels else "real", None, labels))
    if "noise" in operations(tree) and noise is None:
        raise _no_law(name)
    result = as_floats(evaluate_over_draws(tree, values, noise=noise))
    if not labels and "noise" not in operations(tree):
        result = result + _added(scm, name, noise)
    result = np.broadcast_to(result, len(parents))
    if np.isnan(result).any():
        read = ", ".join(f"{n} = {parents[n].iloc[np.isnan(result).argmax()]}" for n in names(tree, "new"))
        raise RecourseError(
            f"The equation of {name!r} has no value in a drawn row ({read}). Guard it with 'if'."
        )
    if labels:
        return pd.Categorical.from_codes(result.astype(int), pd.Index(labels))
    is_whole = not (result % 1).any() and np.abs(result).max(initial=0) < 2**53
    return result.astype(int) if is_whole else result


def _as_variables(parents: pd.DataFrame) -> tuple[dict[str, Variable], dict[str, Floats]]:
    """The columns as an expression reads them."""
    variables, values = {}, {}
    for name in parents.columns:
        column = parents[name]
        if column.dtype.kind in "iuf":
            variables[name], values[name] = Variable(name, "real"), column.to_numpy(float)
            continue
        coded = pd.Categorical(column, [False, True] if column.dtype.kind == "b" else None)
        labels = tuple(map(as_label, coded.categories))
        variables[name] = Variable(name, "ordinal" if coded.ordered else "categorical", None, labels)
        values[name] = coded.codes.astype(float)
    return variables, values


def _classes(equation: Any, fit: Fit | None, parents: pd.DataFrame, noise: Floats | None) -> Any:
    """The class in whose share of the interval from 0 to 1 the noise falls."""
    if isinstance(equation, str):
        assert fit is not None
        assert isinstance(fit.posterior, GaussianPosterior)
        variables, values = _as_variables(parents)
        trees = (bind_number(Source(text, "a fitted equation"), variables) for text in fit.inputs)
        odds = fit.posterior.mean.at(np.column_stack([evaluate_over_draws(tree, values) for tree in trees]))
        classes, shares = list(fit.classes), 0.5 + 0.5 * np.tanh(odds * [-0.5, 0.5])
    else:
        classes, shares = list(equation.classes_), equation.predict_proba(_inputs_of(equation, parents))
    picked = (
        shares.argmax(axis=1) if noise is None else (shares.cumsum(axis=1)[:, :-1] < noise[:, None]).sum(1)
    )
    return pd.Categorical.from_codes(picked, pd.Index(classes))


def _typed(values: Any, fit: Fit | None, index: Any) -> "Column":
    """A fitted child comes as its column did."""
    if isinstance(values, pd.Categorical) and values.categories.dtype.kind in "biuf":
        values = np.asarray(values)
    if fit and isinstance(fit.dtype, pd.CategoricalDtype) and fit.dtype.ordered:
        levels = fit.dtype.categories
        worth = levels if pd.api.types.is_numeric_dtype(levels) else range(len(levels))
        positions = nearest_over_draws(tuple(map(exact, worth)), as_floats(values))
        values = pd.Categorical.from_codes(positions.astype(int), dtype=fit.dtype)
    elif fit and not fit.classes and pd.api.types.is_integer_dtype(fit.dtype):
        values = np.floor(values + 0.5).astype(int)
    return pd.Series(values, index=index)
