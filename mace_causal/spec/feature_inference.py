"""Completing what the user declared about a feature from the data and the model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.spec.cost import Cost, Distribution
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import Feature, as_label, is_number, weights_of
from mace_causal.spec.labels import originals_among
from mace_causal.spec.numbers import exact, exact_ratio
from mace_causal.spec.provenance import provenance
from mace_causal.spec.rows import read_value
from mace_causal.spec.variable import Kind, Label, Role, Variable

MOST_CATEGORIES = 10_000


def infer_variable(
    name: str, feature: Feature, role: Role, column: Any, known: Sequence[Label] = ()
) -> Variable:
    """`column` is the data's Series, if any. `known` are the categories that the model was fitted with."""
    try:
        seen = None if column is None else column.dropna()
        if seen is not None and name in provenance(seen).whole:
            seen = seen.astype("int64")
        kind = feature.kind or _kind(feature, seen, known)
        if kind in ("real", "integer"):
            bounds = _numeric_bounds(feature, kind, role, without_codes(seen, feature.codes))
            variable = Variable(name, kind, bounds, role=role)
        else:
            categories = _categories(feature, kind, seen, known)
            has_sides = feature.direction != "any" or isinstance(feature.weight, Mapping)
            if feature.kind is None and has_sides and set(categories) == {False, True}:
                kind, categories = "ordinal", tuple(sorted(categories))
            bounds = _level_bounds(feature, kind, categories)
            originals = originals_among([*known, *_distinct(seen)])
            variable = Variable(name, kind, bounds, categories, role, originals=originals)
        return _with_special_values(with_limits(variable, feature), feature)
    except RecourseError as problem:
        raise RecourseError(f"Feature {name!r}: {problem}") from None


def without_codes(column: Any, codes: Sequence[Any]) -> Any:
    """A column of the data, if there is one, with its codes as missing values."""
    if column is None or not codes:
        return column
    numbers = np.array(codes, dtype=float)
    # In a column of float32, a code such as -99.9 is another number than it is in float64.
    return column.mask(
        column.isin([*numbers, *numbers.astype(np.float32)] if column.dtype == np.float32 else numbers)
    )


def with_defaults(data: pd.DataFrame, features: Mapping[str, Feature]) -> pd.DataFrame:
    """The data with a column for each feature that has a default and none of its own."""
    lacking = {name: f for name, f in features.items() if f.default is not None and name not in data.columns}
    for name, feature in lacking.items():
        if feature.role in (None, "actionable") and feature.bounds is None and feature.categories is None:
            raise RecourseError(
                f"Feature {name!r}: the data have no such column, so its default is all that is known of it. "
                "Give it bounds=(lower, upper), or categories."
            )
    return data.assign(**{name: feature.default for name, feature in lacking.items()}) if lacking else data


def _distinct(seen: Any) -> Any:
    if seen is None:
        return ()
    return seen.dtype.categories if isinstance(seen.dtype, pd.CategoricalDtype) else seen.unique()


def is_counted_in_units(feature: Feature) -> bool:
    """Whether the user has said something of it that makes sense only for a number."""
    sizes = (feature.step, feature.min_change, feature.max_change, feature.scale)
    return feature.intervention == "soft" or any(size is not None for size in sizes)


def with_code_levels(feature: Feature, column: Any, known: Sequence[Label], hashed: bool) -> Feature:
    """Numbers that the model encodes as categories are an ordinal: it has never met what lies between.

    Whole numbers with none left out need no such care, and stay an integer. Not so if they are `hashed`:
    the model may then know others, beyond the bounds, that a row can hold.
    """
    is_open = feature.kind is None and feature.categories is None and not is_counted_in_units(feature)
    if not (is_open and known and all(map(is_number, known))):
        return feature
    seen = None if column is None else column.dropna()
    if (kind := _kind(feature, seen, known)) not in ("real", "integer"):
        return feature
    levels = sorted(filter(is_number, {*map(as_label, _distinct(seen)), *known}.difference(feature.codes)))
    if not levels:
        return feature
    numbers = [float(level) for level in levels]
    low, high = feature.bounds or (numbers[0], numbers[-1])
    if not (is_number(low) and is_number(high)):
        return feature
    inside = [level for level, number in zip(levels, numbers, strict=True) if low <= number <= high]
    if not inside or (kind == "integer" and len(inside) == high - low + 1 and not hashed):
        return feature
    bounds = feature.bounds and (inside[0], inside[-1])
    return replace(feature, kind="ordinal", categories=levels, bounds=bounds)


def with_special_codes(
    feature: Feature, column: Any, known: Sequence[Label], codes: Sequence[float]
) -> Feature:
    """A number takes the model's special codes, unless it has codes of its own. Categories take none."""
    if feature.codes or not codes:
        return feature
    seen = None if column is None else column.dropna()
    if seen is not None and seen.name in provenance(seen).whole:
        seen = seen.astype("int64")
    levelled = with_code_levels(replace(feature, codes=codes), column, known, hashed=False)
    kind = levelled.kind or _kind(feature, seen, known)
    if kind not in ("real", "integer"):
        return feature
    return replace(feature, codes=[code for code in codes if kind == "real" or code % 1 == 0])


def as_binary(feature: Feature, column: Any, is_added_to: bool) -> Feature:
    """A feature that holds 0 and 1, typed as one that holds False and True is."""
    values = set(map(as_label, _distinct(None if column is None else column.dropna())))
    is_open = (
        feature.kind in (None, "integer") and feature.categories is None and feature.bounds in (None, (0, 1))
    )
    if not (is_open and values and values <= {0, 1}) or any(isinstance(value, bool) for value in values):
        return feature
    if feature.codes:
        return feature
    is_ordered = is_added_to or feature.kind or feature.bounds or is_counted_in_units(feature)
    return replace(feature, kind="ordinal" if is_ordered else None, categories=(0, 1))


def with_dummies_joined(data: pd.DataFrame, features: Mapping[str, Feature]) -> pd.DataFrame:
    """The data with a column of categories for each feature that is made of dummy columns."""
    joined = {}
    for name, feature in features.items():
        if (
            feature.dummies
            and name not in data.columns
            and set(feature.dummies.values()) <= set(data.columns)
        ):
            rest = [label for label in feature.categories or () if label not in feature.dummies]
            column = pd.Series([rest[0] if rest else None] * len(data), index=data.index, dtype=object)
            for label, dummy in feature.dummies.items():
                column = column.mask(data[dummy].isna()).mask(data[dummy].eq(1).fillna(False), label)
            joined[name] = column
    return data.assign(**joined) if joined else data


def distributions_for(cost: Cost, variables: Mapping[str, Variable], data: Any) -> dict[str, Distribution]:
    """Under the percentile cost: of each feature that can be acted on and has an order."""
    return {
        name: _distribution(variable, None if data is None else data.get(name))
        for name, variable in variables.items()
        if cost.percentile and variable.role == "actionable" and variable.kind != "categorical"
    }


def _distribution(variable: Variable, column: Any) -> Distribution:
    column = without_codes(column, variable.codes)
    if column is None or column.isna().all():
        raise RecourseError(f"The percentile cost needs data with values of {variable.name!r}. Pass data.")
    seen = column.dropna()
    if variable.has_categories:
        seen = [variable.categories.index(as_label(v)) for v in seen if as_label(v) in variable.categories]
    values, counts = np.unique(np.asarray(seen, dtype=float), return_counts=True)
    return Distribution([exact(value) for value in values], np.cumsum(counts).tolist())


def _kind(feature: Feature, seen: Any, known: Sequence[Label]) -> Kind:
    dtype = getattr(seen, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return "ordinal" if dtype.ordered else "categorical"
    if feature.categories is not None or feature.dummies is not None:
        return "categorical"
    if seen is None:
        return "categorical" if known and feature.bounds is None else "real"
    by_content: dict[str, Kind] = {
        "integer": "integer",
        **dict.fromkeys(("floating", "mixed-integer-float", "decimal"), "real"),
    }
    content = pd.api.types.infer_dtype(seen)
    if content.startswith(("date", "time", "period")):
        raise RecourseError("it holds dates or times. Turn them into numbers, such as days since then.")
    return by_content.get(content, "categorical")


def _numeric_bounds(feature: Feature, kind: Kind, role: Role, seen: Any) -> tuple[Fraction, Fraction] | None:
    for key in ("categories", "transitions", "dummies"):
        if getattr(feature, key) is not None:
            raise RecourseError(f'it is {kind} and takes no {key}. Declare kind="ordinal" or "categorical".')
    given = feature.bounds
    if given is None and seen is not None and len(seen):
        try:
            values = seen.to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError):
            raise RecourseError(f'it is {kind}, but the data hold text. Declare it "categorical".') from None
        finite = values[np.isfinite(values)]
        given = (finite.min(), finite.max()) if finite.size else None
    if given is None:
        if role == "actionable":
            raise RecourseError(
                "it can be acted on, so it needs bounds. Give bounds=(lower, upper) or data with this "
                'column, or declare role="mutable" or "immutable".'
            )
        return None
    if not all(map(is_number, given)):
        raise RecourseError(f"bounds must be two finite numbers, not {given!r}.")
    if given[0] > given[1]:
        raise RecourseError(f"its bounds are reversed: {given[0]} is above {given[1]}. Put the lower first.")
    if kind == "integer" and role == "actionable" and max(-given[0], given[1]) > 2**53:
        raise RecourseError('its bounds pass 2**53, where floats skip whole numbers. Declare kind="real".')
    return exact(given[0]), exact(given[1])


def _categories(feature: Feature, kind: Kind, seen: Any, known: Sequence[Label]) -> tuple[Label, ...]:
    if feature.categories is not None:
        return tuple(feature.categories)
    if feature.dummies is not None:
        return tuple(map(as_label, feature.dummies))
    if seen is not None and isinstance(seen.dtype, pd.CategoricalDtype):
        labels = list(map(as_label, seen.dtype.categories))
    elif kind == "ordinal" and feature.bounds and all(is_number(b) and b % 1 == 0 for b in feature.bounds):
        low, high = sorted(map(int, feature.bounds))
        labels = list(range(low, min(high, low + MOST_CATEGORIES) + 1))
    else:
        found = {*map(as_label, () if seen is None else seen.unique()), *map(as_label, known)}
        found = {label for label in found if label == label}
        if found and all(isinstance(label, bool) for label in found):
            found = {False, True}
        if kind == "ordinal" and any(isinstance(label, str) for label in found):
            raise RecourseError("it is ordinal, so list its categories from lowest to highest.")
        labels = sorted(found, key=lambda label: (isinstance(label, str), label))
    if not labels:
        raise RecourseError(
            f"it is {kind}, so it needs categories. List them, or give data with this column."
        )
    if len(labels) > MOST_CATEGORIES:
        raise RecourseError(
            f"it has more than the limit of {MOST_CATEGORIES:,} categories. Is it an identifier?"
        )
    return tuple(labels)


def _position(label: Any, categories: tuple[Label, ...], where: str) -> int:
    # A TOML key is always text, so "1" and "true" may stand for 1 and True.
    for position, category in enumerate(categories):
        if label == category or (not isinstance(category, str) and label == str(category).lower()):
            return position
    raise unknown("category", label, categories, where)


def _level_bounds(
    feature: Feature, kind: Kind, categories: tuple[Label, ...]
) -> tuple[Fraction, Fraction] | None:
    if kind == "categorical":
        return None
    if feature.bounds is None:
        return Fraction(0), Fraction(len(categories) - 1)
    low, high = (_position(label, categories, "bounds") for label in feature.bounds)
    if low > high:
        raise RecourseError(f"its bounds {feature.bounds!r} are reversed. Put the lower first.")
    return Fraction(low), Fraction(high)


def with_limits(variable: Variable, feature: Feature) -> Variable:
    """The variable with what the feature says of its actions and their cost."""
    down, up = weights_of(feature)
    if variable.kind == "categorical":
        if down != up:
            raise RecourseError(
                'it is categorical, so it has no directions. Declare kind="ordinal", or give one weight.'
            )
        for key in ("bounds", "direction", "intervention", "step", "min_change", "max_change", "scale"):
            if getattr(feature, key) != getattr(Feature(), key):
                raise RecourseError(
                    f'it is categorical, so {key} has no meaning. Declare kind="ordinal", or drop it.'
                )
    if feature.step is not None and variable.kind != "real" and feature.step % 1:
        raise RecourseError(f"it is {variable.kind}, so its step must be whole, not {feature.step}.")
    categories = variable.categories
    transitions = {
        _position(start, categories, "transitions"): frozenset(
            _position(end, categories, "transitions") for end in ([ends] if np.isscalar(ends) else ends)
        )
        for start, ends in (feature.transitions or {}).items()
    }
    columns = {
        _position(label, categories, "dummies"): name for label, name in (feature.dummies or {}).items()
    }
    if columns and (len(columns) < len(categories) - 1 or len(set(columns.values())) < len(columns)):
        raise RecourseError("dummies needs a column of its own for each category, except perhaps one.")
    return replace(
        variable,
        direction=feature.direction,
        intervention=feature.intervention,
        step=None if feature.step is None else exact_ratio(feature.step),
        min_change=exact_ratio(feature.min_change or 0),
        max_change=None if feature.max_change is None else exact_ratio(feature.max_change),
        weight_down=exact(down),
        weight_up=exact(up),
        scale=None if feature.scale is None else exact(feature.scale),
        fixed_cost=exact(feature.fixed_cost),
        transitions=transitions,
        dummies=tuple(map(columns.get, range(len(categories)))) if columns else (),
    )


def _with_special_values(variable: Variable, feature: Feature) -> Variable:
    if feature.codes and variable.has_categories:
        raise RecourseError(
            f"it is {variable.kind}, and only a real or integer feature takes codes. Declare "
            'kind="integer", or keep plans off these categories with transitions.'
        )
    if variable.kind == "integer" and any(code % 1 for code in feature.codes):
        raise RecourseError(f"it is integer, so its codes must be whole, not {list(feature.codes)!r}.")
    codes = tuple(sorted(map(exact, feature.codes)))
    variable = replace(variable, codes=codes, default=feature.default, label=feature.label, unit=feature.unit)
    if feature.default is not None:
        try:
            read_value(variable, feature.default)
        except RecourseError as problem:
            raise RecourseError(f"its default does not fit. {problem}") from None
    return variable
