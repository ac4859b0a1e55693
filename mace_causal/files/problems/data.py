"""A problem's data, read so that what the file declares and what the model knows both hold."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mace_causal.files.tables import Rows, TableOptions, read_rows, read_table
from mace_causal.files.tables.json_column import JsonColumn
from mace_causal.files.tables.matching import fold, truth
from mace_causal.files.tables.numbers import is_number, means_missing
from mace_causal.files.tables.read import open_table
from mace_causal.predictors.reading import inspect_model, places_are_recorded, widths_in_training
from mace_causal.problem import Problem, compiled_of, data_of
from mace_causal.solving.compiling import model_columns
from mace_causal.solving.preferences import preferences_in
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.feature import Feature, as_label
from mace_causal.spec.feature_inference import (
    infer_variable,
    with_defaults,
    with_dummies_joined,
    with_special_codes,
    without_codes,
)
from mace_causal.spec.labels import originals_among
from mace_causal.spec.provenance import note_provenance, provenance
from mace_causal.spec.variable import Label


def read_data(
    path: Path,
    options: TableOptions,
    model: Any,
    features: Mapping[str, Feature],
    mentioned: Iterable[str] = (),
    outcome: str | None = None,
) -> pd.DataFrame:
    """`mentioned` are the other names that the problem uses. Columns that nothing names may be dropped."""
    dummies = [column for feature in features.values() for column in (feature.dummies or {}).values()]
    declared = [*features, *dummies, *mentioned]
    columns = _model_columns(path, options, model, features, declared, outcome)
    # Of two spellings of a name the model's wins, and the other is then reported as unknown.
    taken = {fold(column) for column in columns}
    names = list(dict.fromkeys([*columns, *(name for name in declared if fold(name) not in taken)]))
    kinds = {name: features[name].kind if name in features else None for name in names}
    numeric = [name for name in names if kinds[name] in ("real", "integer")]
    bounds = {
        name: (float(feature.bounds[0]), float(feature.bounds[1]))
        for name, feature in features.items()
        if feature.bounds and all(isinstance(end, int | float) for end in feature.bounds)
    }
    codes = {} if isinstance(model, str) else dict(inspect_model(model, columns, None, features).codes)
    codes |= {
        name: tuple(map(float, features[name].codes))
        for name in names
        if name in features and features[name].codes
    }
    unlisted_kinds = [name for name in names if kinds[name] == "categorical"]

    def read(fitted: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
        known = _known_categories(fitted, features)
        categories = {name: known[name] for name in names if name in known and name not in numeric}
        table = partial(
            read_table,
            path,
            options,
            expected=names,
            categories=categories,
            numeric=numeric,
            bounds=bounds,
            codes=codes,
        )
        unlisted = [name for name in unlisted_kinds if name not in categories]
        data = table(text=unlisted)
        text = [name for name in unlisted if name not in data or not _is_coded(data[name])]
        return data if text == unlisted else table(text=text)

    data = read({}) if isinstance(model, str) else _as_in_training(read, model, columns, features)
    # A model fitted on an array goes by order, which must not depend on the extras that were dropped.
    return data[[name for name in dict.fromkeys([*columns, *data.columns]) if name in data]]


def read_applicants(
    path: Path, problem: Problem, options: TableOptions, id_column: str | None, preferences: str | None = None
) -> Rows:
    """`preferences` names a column of JSON. Its cell is among each row's values, under that name."""
    world, signs = compiled_of(problem).world, provenance(data_of(problem)).signs
    optional = world.latent.union(name for name, v in world.variables.items() if v.default is not None)
    own = None if preferences is None else JsonColumn(preferences, partial(_check, problem, preferences))
    return read_rows(
        path, world.variables, options, id_column=id_column, preferences=own, optional=optional, signs=signs
    )


def _check(problem: Problem, column: str, cell: object) -> None:
    preferences = preferences_in({column: cell}, column)
    try:
        compiled_of(problem).preferring(preferences)
    except RecourseError as error:
        raise RecourseError(f"Column {column!r}: {error}") from None


def doubts_without_data(model: Any, columns: Sequence[str]) -> list[str]:
    """With no data, every number is float64, whatever the model shows."""
    if isinstance(model, str) or not (narrow := widths_in_training(model, columns, pd.DataFrame()).narrow):
        return []
    return [
        f"The model was fitted on {listing(sorted(narrow))} as float32, but is given float64, so an answer "
        "can be wrong for a value close to a cut. Name its training data in the problem file."
    ]


def _as_in_training(
    read: Callable[[Mapping[str, Sequence[Any]]], pd.DataFrame],
    model: Any,
    columns: Sequence[str],
    features: Mapping[str, Feature],
) -> pd.DataFrame:
    """A text file keeps no types, so they are restored as far as the model shows them."""
    inputs = inspect_model(model, columns, None, features)
    known = inputs.categories
    if inputs.hashed or not places_are_recorded(model):
        try:
            untyped = read({})
        except RecourseError:  # Digits with a word among them pass for a damaged column of numbers.
            untyped = read(known)
        known = inspect_model(model, columns, _without_markers(untyped, columns), features).categories
    data = read(known)
    for name, categories in known.items():
        if name in data and (originals := originals_among(categories)):
            data[name] = pd.Series([originals.get(cell, cell) for cell in data[name]], dtype=object)
    widths = widths_in_training(model, columns, data)
    narrow = [name for name in data if name in widths.narrow and data[name].dtype.kind in "if"]
    note_provenance(
        data,
        untyped=provenance(data).untyped - widths.narrow - widths.wide,
        widened=frozenset(widths.widened),
        whole=frozenset(name for name in narrow if data[name].dtype.kind == "i"),
    )
    return data.astype({name: "float32" for name in narrow if data[name].dtype.name.endswith("64")})


def _without_markers(data: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    texts = [name for name in columns if name in data and pd.api.types.is_string_dtype(data[name].dtype)]
    markers = {name: list(filter(means_missing, data[name].dropna().unique())) for name in texts}
    return data.assign(**{name: data[name].mask(data[name].isin(found)) for name, found in markers.items()})


def _model_columns(
    path: Path,
    options: TableOptions,
    model: Any,
    features: Mapping[str, Feature],
    declared: Sequence[str],
    outcome: str | None,
) -> tuple[str, ...]:
    if isinstance(model, str):
        return model_columns(model, None, features, outcome)
    header = open_table(path, options, list(inspect_model(model).names or declared)).header
    spelled = {fold(name): name for name in declared if name not in header}
    titles = [title if title in declared else spelled.get(fold(title), title) for title in header if title]
    return model_columns(model, pd.DataFrame(columns=titles), features, outcome)


def _known_categories(
    fitted: Mapping[str, Sequence[Any]], features: Mapping[str, Feature]
) -> dict[str, list[Label]]:
    # Numbers need no respelling, and one that the model has not met must stay a number.
    fitted = {
        n: known for n, known in fitted.items() if any(isinstance(as_label(c), str | bool) for c in known)
    }
    listed = {name: f.categories or tuple(f.dummies or ()) for name, f in features.items()}
    return {
        name: [as_label(label) for label in labels if not pd.isna(label)]
        for name, labels in [*fitted.items(), *listed.items()]
        if len(labels)
    }


def _is_coded(column: "pd.Series[Any]") -> bool:
    """Whether categories read as text are plain numbers or booleans, which is how a model would get them."""
    cells = [cell for cell in column.dropna().unique() if not means_missing(cell)]
    padded = any(re.match(r"0\d", str(cell)) for cell in cells)
    return all(truth(cell) is not None for cell in cells) or (all(map(is_number, cells)) and not padded)


def with_model_codes(
    features: Mapping[str, Feature], model: Any, data: pd.DataFrame | None, outcome: str | None
) -> Mapping[str, Feature]:
    """The features with the model's special codes, which equations must not be fitted on either."""
    if isinstance(model, str) or data is None:
        return features
    inputs = inspect_model(model, model_columns(model, data, features, outcome), data, features)
    coded = {
        name: with_special_codes(
            features.get(name, Feature()), data[name], inputs.categories.get(name, ()), codes
        )
        for name, codes in inputs.codes.items()
        if name in data
    }
    return {**features, **{name: feature for name, feature in coded.items() if feature.codes}}


def for_fitting(data: pd.DataFrame, features: Mapping[str, Feature]) -> pd.DataFrame:
    """The data with each declared ordinal or categorical feature typed as one, which `SCM.fit` goes by."""
    data = with_defaults(with_dummies_joined(data, features), features)
    typed = {
        name: without_codes(data[name], f.codes) for name, f in features.items() if f.codes and name in data
    }
    for name, feature in features.items():
        if name in data and (variable := infer_variable(name, feature, "mutable", data[name])).has_categories:
            labels, column = list(variable.categories), data[name].astype(object)
            typed[name] = pd.Categorical(
                column.where(column.isin(labels)), labels, ordered=variable.kind == "ordinal"
            )
    return data.assign(**typed)
