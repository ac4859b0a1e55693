"""The columns that a statsmodels formula makes of the raw ones, whether patsy or formulaic ran it."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from mace_causal.predictors import mixtures
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Column, Mixture, unmixed
from mace_causal.predictors.readers.statsmodels_factors import (
    category_source,
    number_column,
    number_sources,
    unreadable,
)
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats


@dataclass(frozen=True, eq=False)
class Factor:
    """One column of one factor, such as `income`, or the dummy for one level of `C(job)`."""

    code: str
    sources: tuple[str, ...]
    """The raw columns that it reads. A category has one."""
    levels: tuple[Any, ...] | None = None
    """None for a number."""
    coding: Floats | None = None
    """What the column holds for each level."""


Product = tuple[Factor, ...]
"""A column of the design matrix. The intercept has no factors."""


def _columns_of(code: str, levels: Sequence[Any] | None, codings: Any) -> list[Factor]:
    """`codings` has a row for each level."""
    if levels is None:
        return [Factor(code, number_sources(code))]
    source = category_source(code)
    return [Factor(code, (source,), tuple(levels), coding) for coding in np.asarray(codings, dtype=float).T]


def _patsy_terms(spec: Any) -> Iterator[list[list[Factor]]]:
    for part in itertools.chain.from_iterable(spec.term_codings.values()):
        matrices = {factor: contrast.matrix for factor, contrast in part.contrast_matrices.items()}
        yield [_columns_of(f.code, spec.factor_infos[f].categories, matrices.get(f)) for f in part.factors]


def _formulaic_terms(spec: Any) -> Iterator[list[list[Factor]]]:
    contrasts = {factor.expr: state for factor, state in spec.factor_contrasts.items()}

    def columns_of(scoped: Any) -> list[Factor]:
        factor = scoped.factor.factor
        code = f"Q({factor.expr!r})" if factor.eval_method.value == "lookup" else factor.expr
        if (state := contrasts.get(factor.expr)) is None:
            return _columns_of(code, None, None)
        return _columns_of(code, state.levels, state.get_coding_matrix(reduced_rank=scoped.reduced))

    for term in spec.structure:
        for part in term.scoped_terms:
            if part.scale != 1:
                raise unreadable(str(term.term))
            yield [columns_of(scoped) for scoped in part.factors]


def design(model: Any) -> list[Product]:
    """The columns of a formula's design matrix, in the order of the parameters."""
    spec = model.data.model_spec
    terms = _patsy_terms(spec) if hasattr(spec, "term_codings") else _formulaic_terms(spec)
    # In both engines, the first factor of a term changes fastest.
    products = [product[::-1] for term in terms for product in itertools.product(*reversed(term))]
    if _spelled(spec.column_names) != _spelled(model.exog_names):
        raise RecourseError(
            "statsmodels works a formula out again whenever its results are loaded or copied, and this one "
            "now gives other columns than it was fitted on. Set the environment variable SM_FORMULA_ENGINE "
            "to the engine that fitted it, or fit the model again."
        )
    names = (name for product in products for factor in product for name in factor.sources)
    table: Any = getattr(model.data, "frame", None)
    if hasattr(table, "columns") and (strange := [name for name in names if name not in table.columns]):
        raise RecourseError(
            f"The formula takes {strange[0]!r} from Python, and not from its data. Write the number into the "
            "formula, or add it to the data as a column."
        )
    return products


def _spelled(names: Sequence[str]) -> list[str]:
    """Without what the engines write differently."""
    return [re.sub(r"""[\s'"]""", "", name) for name in names]


def _coded(factor: Factor, raw: Mapping[str, Column | Mixture], usage: ColumnUsage) -> Column:
    assert factor.levels is not None
    assert factor.coding is not None
    column = unmixed(raw[factor.sources[0]], "A formula").single_out(factor.levels)
    usage.learn(column, factor.levels)
    usage.check_spelling(column, factor.levels, "formula")
    usage.encoded.add(column.source)
    usage.closed.add(column.source)
    values = dict(zip(factor.levels, factor.coding, strict=True))
    usage.require(column, column.where(values.__contains__), "formula")
    return replace(column.holding(np.array([values.get(level, 0.0) for level in column.levels])), dtype=WIDE)


def design_column(
    product: Product, raw: Mapping[str, Column | Mixture], usage: ColumnUsage
) -> Column | Mixture:
    """For any column but the intercept."""
    columns = [
        number_column(each.code, raw, usage) if each.levels is None else _coded(each, raw, usage)
        for each in product
    ]
    column = reduce(mixtures.multiplied, map(mixtures.as_mixture, columns)) if columns[1:] else columns[0]
    usage.watch(column)
    usage.add_up([column])
    return column
