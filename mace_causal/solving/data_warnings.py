"""Doubts that the data raise about a problem as a whole."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from mace_causal.spec.dummies import dummy_groups
from mace_causal.spec.errors import listing
from mace_causal.spec.feature import as_label
from mace_causal.spec.variable import Variable
from mace_causal.spec.world import World


def undeclared_dummies(world: World, data: Any) -> Iterator[str]:
    """Columns that stand for one category, and that a plan could switch on together."""
    inputs = (variable for name, variable in world.variables.items() if name in world.inputs and name in data)
    loose = [v.name for v in inputs if not v.dummies and (v.kind == "integer" or _has_two_values(v))]
    for name, group in dummy_groups(data, loose).items():
        columns = list((group.dummies or {}).values())
        if any(world.variables[column].role != "immutable" for column in columns):
            yield (
                f"{listing(columns)} look like the dummy columns of one feature, but a plan may set several "
                f"to 1, or none. Declare them as the dummies of a feature {name!r}."
            )


def _has_two_values(variable: Variable) -> bool:
    return variable.bounds == (Fraction(0), Fraction(1)) or 0 < len(variable.categories) <= 2


def unknown_to_model(world: World, known: Mapping[str, Sequence[Any]], data: Any) -> Iterator[str]:
    """Categories in the data that the model was not fitted on."""
    for name, categories in known.items():
        if name in world.inputs and name in data and world.variables[name].has_categories:
            held = set(map(as_label, data[name].dropna().unique())).difference(map(as_label, categories))
            if strangers := [label for label in world.variables[name].categories if label in held]:
                yield (
                    f"The data's {name} can be {listing(strangers)}, which the model was not fitted on and "
                    "takes as unknown. If that stands for a missing value, make it one: in a problem file, "
                    "list it as missing under [table]."
                )
