"""Readers for category_encoders. Once fitted, each of these encoders is one table for each column."""

from collections.abc import Hashable
from typing import Any

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, Mixture, is_gap
from mace_causal.predictors.readers import lookups
from mace_causal.predictors.readers.kinds import Inputs, Library, NamedStep, named
from mace_causal.spec.errors import RecourseError

_ONE_COLUMN_EACH = (
    "WOEEncoder TargetEncoder OrdinalEncoder CountEncoder CatBoostEncoder LeaveOneOutEncoder "
    "MEstimateEncoder JamesSteinEncoder QuantileEncoder"
)
_SEVERAL_COLUMNS_EACH = "OneHotEncoder BinaryEncoder BaseNEncoder"


def _inputs(step: Any) -> Inputs:
    """After an array, it has the columns' positions for their names."""
    names = getattr(step, "feature_names_in_", ())
    is_named = len(names) and all(isinstance(name, str) for name in names)
    return list(names) if is_named else None, getattr(step, "n_features_in_", None)


def _refuse_what_is_no_table(step: Any) -> None:
    name = type(step).__name__
    if step.composite_members_:
        raise RecourseError(
            f"This {name} encodes several columns as one, by composite_cols, which cannot be read. Join them "
            "into one column of the data, and encode that."
        )
    if callable(step.handle_unknown) or callable(step.handle_missing):
        raise RecourseError(
            f"This {name} calls a function for unknown or missing values, which cannot be read. Give "
            "handle_unknown and handle_missing as a number or as one of the library's words."
        )
    for entry in step.mapping if name == "OrdinalEncoder" else ():
        if (entry["mapping"].dropna() % 1 != 0).any():
            raise RecourseError(
                f"The OrdinalEncoder maps {entry['col']!r} to fractions, which it cuts to whole numbers or "
                "not, depending on the other rows in the same call. Give it a mapping to whole numbers."
            )


def _tables(step: Any) -> dict[Hashable, Any]:
    """For each column that it encodes: a pandas table, whose index has the labels that it knows."""
    mapping = getattr(step, "ordinal_encoder", step).mapping
    if isinstance(mapping, dict):
        return mapping
    return {entry["col"]: entry["mapping"] for entry in mapping}


def _takes_gaps(step: Any, name: Hashable, rejects_unknown: bool) -> bool:
    """Two of the encoders take a gap that is not in their table for an unknown label."""
    if step.handle_missing == "error":
        return False
    kind = type(step).__name__
    if not rejects_unknown or kind not in ("OrdinalEncoder", "CountEncoder"):
        return True
    table = step.mapping[name] if kind == "CountEncoder" else _tables(step)[name]
    return bool(table.dropna().index.isna().any())


def _pieces(step: Any, name: Hashable, table: Any, given: Column | Mixture, usage: ColumnUsage) -> Column:
    # Under min_group_size, the table knows the small groups only by a name that they share.
    lumped = step.min_group_lumping_.get(name, {})
    shared, known = set(lumped.values()), {*lookups.labels_among(table.index), *lookups.labels_among(lumped)}
    labels = lookups.labels_among([*(label for label in table.index if label not in shared), *lumped])
    column = lookups.by_label(given, labels, step, usage)
    policy = step.handle_unknown
    rejects_unknown = (policy.get(name) if isinstance(policy, dict) else policy) == "error"
    takes_gaps = _takes_gaps(step, name, rejects_unknown)

    def takes(level: Any) -> bool:
        return takes_gaps if is_gap(level) else level in known or not rejects_unknown

    return lookups.only_taken(column, takes, labels[0] if labels else float("nan"), step, usage)


def read_encoder(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    _refuse_what_is_no_table(step)
    names, outputs = list(step.feature_names_in_), list(step.feature_names_out_)
    given, tables = dict(zip(names, columns, strict=True)), _tables(step)
    usage.use([given[name] for name in tables])
    pieces = {name: _pieces(step, name, table, given[name], usage) for name, table in tables.items()}
    answers = lookups.ask(step, step.transform, names, pieces, len(outputs))
    made_from = {name: name for name in pieces}
    if type(step).__name__ in _SEVERAL_COLUMNS_EACH.split():
        made_from = {output: entry["col"] for entry in step.mapping for output in entry["mapping"].columns}
    return [
        lookups.answered(pieces[made_from[name]], answer, usage) if name in made_from else given[name]
        for name, answer in zip(outputs, answers.T, strict=True)
    ]


LIBRARY = Library(
    "category-encoders",
    ("category_encoders",),
    transformers=dict.fromkeys(
        named("category_encoders", f"{_ONE_COLUMN_EACH} {_SEVERAL_COLUMNS_EACH}"),
        NamedStep(read_encoder, _inputs),
    ),
)
