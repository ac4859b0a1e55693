"""Fitting the isolation forest that says which plans are plausible to a problem's features."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from mace_causal.predictors.conditions import Condition
from mace_causal.predictors.reading import inspect_model, match_names, read_inliers, require_isolation_forest
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import Feature
from mace_causal.spec.world import World


@contextmanager
def _in_plausibility() -> Iterator[None]:
    try:
        yield
    except RecourseError as problem:
        raise RecourseError(f"In plausibility: {problem}") from None


@_in_plausibility()
def forest_columns(
    forest: Any, of_model: Sequence[str], data: Any, features: Mapping[str, Feature], outcome: str | None
) -> tuple[str, ...]:
    """The raw columns that the forest takes, in its order. `of_model` are those of a fitted model."""
    require_isolation_forest(forest)
    of_data = () if data is None else tuple(column for column in data.columns if column != outcome)
    if (named := match_names(forest, [*of_model, *of_data, *features])) is not None:
        return named
    count = inspect_model(forest).count
    fitting = {columns for columns in (tuple(of_model), of_data) if len(columns) == count}
    columns, *others = fitting or [tuple(features)]
    if others or len(columns) != count or not all(isinstance(column, str) for column in columns):
        raise RecourseError(
            f"The IsolationForest was fitted on an array of {count} unnamed columns, and it is not clear "
            "which they are. Fit it on a DataFrame."
        )
    return columns


@_in_plausibility()
def columns_read(
    forest: Any, columns: Sequence[str], data: Any, features: Mapping[str, Feature]
) -> list[str]:
    """Those that its pipeline does not drop."""
    ignored = inspect_model(forest, columns, data, features).ignored
    return [column for column in columns if column not in ignored]


@_in_plausibility()
def read_plausibility(forest: Any, columns: Sequence[str], world: World, data: Any) -> tuple[Condition, ...]:
    """The conditions on a plan's intended end: none without a forest."""
    if forest is None:
        return ()
    read = read_inliers(forest, columns, world.variables, data)
    for name in sorted(world.latent.intersection(read.features)):
        raise RecourseError(f"The IsolationForest reads {name!r}, which is hidden or the outcome.")
    return (read,)
