"""One person's own limits and prices, put in place of the problem's without reading its model again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from mace_causal.solving.variables import check_immutable_causes, inferred_bounds, roles_of
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import Feature, as_label
from mace_causal.spec.feature_inference import distributions_for, with_limits
from mace_causal.spec.rows import is_missing
from mace_causal.spec.variable import Role, Variable
from mace_causal.spec.world import World

Preferences: TypeAlias = Mapping[str, Mapping[str, Any]]
"""By feature: other values for some of its fields."""

_KEYS = ("role", "direction", "step", "min_change", "max_change", "weight", "fixed_cost")
_EXAMPLE = '{"income": {"role": "immutable"}}'


@dataclass(frozen=True, eq=False)
class Declared:
    """What the user said of each feature, which preferences amend."""

    features: Mapping[str, Feature]
    closed_columns: Any
    """Under the percentile cost: the data of the features that a preference could make actionable."""

    def amended(self, world: World, preferences: Preferences) -> World:
        features = dict(self.features)
        for name, fields in preferences.items():
            if name not in world.variables:
                raise unknown("feature", name, world.variables, "the preferences")
            try:
                features[name] = replace(features.get(name, Feature()), **fields)
            except RecourseError as problem:
                raise _in_preferences(name, problem) from None
        try:
            roles = roles_of(world.graph, features, world.latent, world.outcome)
        except RecourseError as problem:
            raise RecourseError(f"With these preferences, {problem}") from None
        variables = dict(world.variables)
        for name, variable in world.variables.items():
            if name in preferences or roles[name] != variable.role:
                variables[name] = _amended(variable, features.get(name, Feature()), roles[name])
        opened = {name: v for name, v in variables.items() if name not in world.distributions}
        return replace(
            world,
            variables=variables,
            declared_roles={name: f.role for name, f in features.items() if f.role and name in variables},
            inferred_bounds=inferred_bounds(variables, features),
            distributions={
                **world.distributions,
                **distributions_for(world.cost, opened, self.closed_columns),
            },
        )


def under_rival(amended: World, rival: World) -> World:
    """Another SCM's world, with the same amendments."""
    try:
        check_immutable_causes(rival.graph, amended.variables)
    except RecourseError as problem:
        raise RecourseError(f"With these preferences, under another of Robust's SCMs, {problem}") from None
    return replace(
        rival,
        variables=amended.variables,
        declared_roles=amended.declared_roles,
        inferred_bounds=amended.inferred_bounds,
        distributions=amended.distributions,
    )


def preferences_in(record: Mapping[Any, Any], given: Preferences | str | None) -> dict[str, dict[str, Any]]:
    """One row's preferences, in plain JSON values. Text names the column that holds them."""
    if not isinstance(given, str):
        return checked_preferences(given or {})
    if given not in record:
        raise unknown("column", given, record, "the row, for its preferences")
    cell = record[given]
    if is_missing(cell) or (isinstance(cell, str) and not cell.strip()):
        return {}
    try:
        return checked_preferences(
            json.loads(cell, object_pairs_hook=_once_each) if isinstance(cell, str) else cell
        )
    except (json.JSONDecodeError, RecursionError) as fault:
        raise RecourseError(
            f"Column {given!r} is no JSON ({fault}). Write it with double quotes, as in {_EXAMPLE}."
        ) from None
    except RecourseError as problem:
        raise RecourseError(f"Column {given!r}: {problem}") from None


def checked_preferences(given: Any) -> dict[str, dict[str, Any]]:
    """As far as they can be checked without the problem."""
    if not isinstance(given, Mapping) or not all(isinstance(fields, Mapping) for fields in given.values()):
        raise RecourseError(f"Preferences map features to their fields, as in {_EXAMPLE}, not {given!r}.")
    for name, fields in given.items():
        for key in fields:
            if key not in _KEYS:
                raise unknown("preference", key, _KEYS, f"feature {name!r}")
    return {name: _plain(fields) for name, fields in given.items() if fields}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if value is None or isinstance(value, str | list | tuple):
        return value
    return float(value) if isinstance(value, Fraction | Decimal) else as_label(value)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep only the last of two entries, and so drop a preference in silence."""
    keys = [key for key, _ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise RecourseError(f"{key!r} is given twice. Merge the two.")
    return dict(pairs)


def _amended(variable: Variable, feature: Feature, role: Role) -> Variable:
    try:
        if role == "actionable" and variable.bounds is None and not variable.has_categories:
            raise RecourseError("it has no bounds, so it cannot be acted on. Give it bounds in the problem.")
        return with_limits(replace(variable, role=role), feature)
    except RecourseError as problem:
        raise _in_preferences(variable.name, problem) from None


def _in_preferences(name: str, problem: RecourseError) -> RecourseError:
    return RecourseError(f"In the preferences for {name!r}: {problem}")
