"""Doubts that `check` raises about how the data are read: outliers, codes, and numbers taken for gaps."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mace_causal.predictors.forms import Trees
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.codes import likely_codes
from mace_causal.spec.errors import listing
from mace_causal.spec.feature import Feature
from mace_causal.spec.feature_inference import without_codes
from mace_causal.spec.numbers import Bools, Floats, show
from mace_causal.spec.variable import Variable
from mace_causal.spec.world import World

_STRETCH = 5
"""Outliers set a range if it is this many times as wide as without the outer 1% of values at each end."""
_FEWEST_FOR_OUTLIERS = 20


def stretched_ranges(
    world: World, declared: Mapping[str, Feature], data: pd.DataFrame | None
) -> Iterator[str]:
    """A change costs its share of the range, so one wild value makes a feature almost free to change."""
    for name, variable in world.variables.items():
        is_inferred = name not in declared or declared[name].bounds is None
        is_priced = variable.role == "actionable" and not (variable.has_categories or variable.scale)
        if data is None or name not in data or not (is_inferred and is_priced and variable.bounds):
            continue
        seen = np.sort(without_codes(data[name], variable.codes).dropna().to_numpy(float))
        if len(seen) < _FEWEST_FOR_OUTLIERS:
            continue
        outer = math.ceil(len(seen) / 100)
        low, high = seen[outer], seen[-1 - outer]
        if low == high:  # Nearly constant, as a rare count is: the other values are its whole point.
            continue
        margin = (high - low) / 10  # Values this near the rest are no outliers.
        low, high = seen[(seen >= low - margin) & (seen <= high + margin)][[0, -1]]
        stretch = (seen[-1] - seen[0]) / (high - low)
        if stretch >= _STRETCH:
            ends = " to ".join(map(show, variable.bounds))
            outside = int(np.sum((seen < low) | (seen > high)))
            yield (
                f"Outliers set the range of {name}, {ends}: all but {outside:,} of "
                f"{len(seen):,} values lie within {low:,.12g} to {high:,.12g}. So changing it looks "
                f"{stretch:,.0f} times cheaper than it would without them. Correct those values, or give "
                f"the feature bounds = [{low:.12g}, {high:.12g}], or a scale."
            )


def undeclared_codes(world: World, data: pd.DataFrame | None) -> Iterator[str]:
    if data is None:
        return
    movable = [v.name for v in world.variables.values() if v.role != "immutable" and not v.has_categories]
    alike = defaultdict(list)
    for name, codes in likely_codes(data, (name for name in movable if name in data)).items():
        if data[name].isin(set(codes).difference(world.variables[name].codes)).any():
            alike[tuple(codes)].append(name)
    for labels, names in alike.items():
        yield (
            f"Some values of {listing(names)} look like labels, which plans would treat as quantities. If "
            f"they are, declare codes = {list(labels)}."
        )


def false_gaps(
    compiled: CompiledProblem, markers: Sequence[str], taken: Mapping[str, list[float]]
) -> Iterator[str]:
    """Where `missing` hands the model a gap in place of a value that it was fitted on.

    `markers` are the spellings under `missing`, and `taken` the numbers that they take out of each column.
    """
    variables = [compiled.world.variables[name] for name in compiled.model.features]
    for variable in variables:
        if known := [label for label in variable.categories if str(label) in markers]:
            yield (
                f"{variable.name} has the category {listing(known)}, but `missing` under [table] hands the "
                "model a gap in its place. Take it out of `missing`."
            )
    hit = [variable for variable in variables if taken.get(variable.name) and not variable.has_categories]
    trees = [form for form in compiled.model.forms if isinstance(form, Trees)]
    # One column that shows it speaks for the whole file.
    is_sure = any(
        v.name in compiled.model.refuses_missing
        or any(_tells_apart(form, v, taken[v.name]) for form in trees)
        for v in hit
    )
    names = [v.name for v in hit if is_sure or not any(_learnt_from_gaps(form, v.name) for form in trees)]
    if names:
        numbers = ", ".join(f"{n:.15g}" for n in sorted({n for name in names for n in taken[name]}))
        doubt = (
            "The model was not fitted on those gaps, so"
            if is_sure
            else "If the model was fitted on the numbers,"
        )
        yield (
            f"`missing` under [table] turns {numbers} into gaps in {listing(names)}. {doubt} it will "
            f"misjudge these rows. Take the numbers out of `missing`, and declare codes = [{numbers}]."
        )


def _splits_on(trees: Trees, name: str) -> tuple[Floats, Bools]:
    """Each cut, and whether a gap goes left there."""
    nodes = trees.axis == trees.axes.index(name) if name in trees.axes else np.zeros(len(trees.axis), bool)
    return trees.cut[nodes], trees.missing_left[nodes]


def _tells_apart(trees: Trees, variable: Variable, numbers: Sequence[float]) -> bool:
    """Whether some split sets one of the numbers apart both from all the feature's values and from a gap."""
    if variable.bounds is None:
        return False
    (cuts, gap_goes_left), (low, high) = _splits_on(trees, variable.name), map(float, variable.bounds)
    below = any(((number <= cuts) & (cuts < low) & ~gap_goes_left).any() for number in numbers)
    return below or any(((high <= cuts) & (cuts < number) & gap_goes_left).any() for number in numbers)


def _learnt_from_gaps(trees: Trees, name: str) -> bool:
    """A model that met no gap, or that fills gaps in, sends them where some one number would go."""
    cuts, gap_goes_left = _splits_on(trees, name)
    return bool(cuts[~gap_goes_left].max(initial=-math.inf) >= cuts[gap_goes_left].min(initial=math.inf))
