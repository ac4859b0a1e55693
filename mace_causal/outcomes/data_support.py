"""Whether the data vouch for a counterfactual (König et al. 2021, section 6).

A finite sample has no support in the strict sense, so three signs stand in for it. All concern the model's
inputs, since it is the model that would have to extrapolate. They are described in docs/outcomes.md.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mace_causal.spec.feature import as_label
from mace_causal.spec.feature_inference import without_codes
from mace_causal.spec.numbers import is_quantity, show
from mace_causal.spec.rows import show_value
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World

_MOST_ROWS = 2000
_PROBES = 500
_ISOLATED = 0.99
# Where rows repeat or lie dense, nearly any distance would count as isolated.
_LEAST_REACH = 0.25
# An absence means something only if this many rows would be expected by chance.
_EXPECTED = 5


@dataclass(frozen=True, eq=False)
class Support:
    variables: tuple[Variable, ...]
    """The model's inputs that the data hold. All else is by position in this tuple."""
    ranges: tuple[tuple[float, float], ...]
    seen: Mapping[tuple[int, ...], frozenset[tuple[float, ...]]]
    """For some sets of discrete inputs, smallest first: the combinations that raise no doubt."""
    rows: NDArray[np.float64]
    scales: NDArray[np.float64]
    """Standard deviations; NaN for a categorical, whose values only match or differ."""
    reach: float

    @classmethod
    def of(cls, world: World, data: pd.DataFrame) -> "Support":
        read = [(v, _column(v, data)) for name, v in world.variables.items() if name in world.inputs]
        read = [(variable, column) for variable, column in read if not np.isnan(column).all()]
        if not read:
            return cls((), (), {}, np.zeros((1, 0)), np.zeros(0), math.inf)
        variables = tuple(variable for variable, _ in read)
        table = np.column_stack([column for _, column in read])
        ranges = tuple((float(np.nanmin(column)), float(np.nanmax(column))) for _, column in read)
        scales = np.array([np.nan if v.kind == "categorical" else np.nanstd(c) or 1.0 for v, c in read])
        discrete = [
            at
            for at, (variable, (low, high)) in enumerate(zip(variables, ranges, strict=True))
            if variable.has_categories or (variable.kind == "integer" and high - low == 1)
        ]
        rows, reach = _neighbourhood(table, scales)
        return cls(variables, ranges, _combinations(table, discrete), rows, scales, reach)

    def warnings(self, state: State) -> tuple[str, ...]:
        """Nothing, or one sentence with the plainest kind of sign that applies."""
        point = np.array([float(x) if is_quantity(x := state[v.name]) else np.nan for v in self.variables])
        signs = [*self._out_of_range(state, point)] or [*self._unseen(state, point)][:1]
        if not signs and _distances(self.rows, point, self.scales).min() > self.reach:
            signs = ["no row is near it"]
        if not signs:
            return ()
        return (
            f"The counterfactual lies outside the support of the data, so the model extrapolates: "
            f"{'; '.join(signs)}.",
        )

    def _out_of_range(self, state: State, point: NDArray[np.float64]) -> Iterator[str]:
        for variable, value, (low, high) in zip(self.variables, point, self.ranges, strict=True):
            if not variable.has_categories and (value < low or value > high):
                shown = show(show_value(variable, state[variable.name]), 10)
                yield f"{variable.name} is {shown}, and the data run from {show(low, 10)} to {show(high, 10)}"

    def _unseen(self, state: State, point: NDArray[np.float64]) -> Iterator[str]:
        for columns, seen in self.seen.items():
            values = tuple(float(point[at]) for at in columns)
            if values not in seen and not any(map(math.isnan, values)):
                chosen = (self.variables[at] for at in columns)
                yield "no row has " + " with ".join(
                    f"{v.name} = {show(show_value(v, state[v.name]))}" for v in chosen
                )


def _column(variable: Variable, data: pd.DataFrame) -> NDArray[np.float64]:
    """A column as a state holds it, with NaN for whatever is missing or unreadable."""
    if variable.name in data and variable.name not in variable.dummies:
        if not variable.has_categories:
            cells = without_codes(data[variable.name], variable.codes)
            numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        codes, labels = pd.factorize(data[variable.name])
        known = {label: float(position) for position, label in enumerate(variable.categories)}
        return np.array([*(known.get(as_label(label), np.nan) for label in labels), np.nan])[codes]
    column = np.full(len(data), np.nan)
    if variable.dummies and all(dummy is None or dummy in data for dummy in variable.dummies):
        if None in variable.dummies:
            column[:] = variable.dummies.index(None)
        for position, dummy in enumerate(variable.dummies):
            if dummy is not None:
                flags = data[dummy].to_numpy(float, na_value=np.nan)
                column[flags == 1] = position
                column[np.isnan(flags)] = np.nan
    return column


def _combinations(
    table: NDArray[np.float64], discrete: list[int]
) -> dict[tuple[int, ...], frozenset[tuple[float, ...]]]:
    frame = pd.DataFrame(table)

    def counts(*columns: int) -> dict[tuple[float, ...], int]:
        found = frame[list(columns)].value_counts()
        return dict(zip(map(tuple, found.index.to_frame().to_numpy().tolist()), found.tolist(), strict=True))

    single = {at: counts(at) for at in discrete}
    seen: dict[tuple[int, ...], frozenset[tuple[float, ...]]] = {
        (at,): frozenset(single[at]) for at in discrete
    }
    for first, second in combinations(discrete, 2):
        rare = (
            a + b
            for a, of_a in single[first].items()
            for b, of_b in single[second].items()
            if of_a * of_b < _EXPECTED * len(table)
        )
        excused = frozenset(counts(first, second)).union(rare)
        if len(excused) < len(single[first]) * len(single[second]):
            seen[first, second] = excused
    # With many categories most people are unique, and a new combination of them all says nothing.
    if len(discrete) > 1 and math.prod(map(len, single.values())) <= min(max(len(table), 16), _MOST_ROWS):
        seen[tuple(discrete)] = frozenset(counts(*discrete))
    return seen


def _neighbourhood(
    table: NDArray[np.float64], scales: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """Some distinct rows, and the distance from them within which nearly all the data lie."""
    random = np.random.default_rng(0)
    # Sorted, so that the order of the data does not matter.
    distinct, which, repeats = np.unique(
        np.nan_to_num(table, nan=np.inf), axis=0, return_inverse=True, return_counts=True
    )
    distinct[np.isinf(distinct)] = np.nan
    kept = random.permutation(len(distinct))[:_MOST_ROWS]
    rows, gaps = distinct[kept], []
    for probe in random.permutation(np.sort(which.ravel()))[:_PROBES]:
        others = (kept != probe) | (repeats[probe] > 1)
        gaps.append(_distances(rows, distinct[probe], scales).min(initial=math.inf, where=others))
    return rows, max(_LEAST_REACH, float(np.quantile(gaps, _ISOLATED, method="higher")))


def _distances(
    rows: NDArray[np.float64], point: NDArray[np.float64], scales: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Euclidean, in standard deviations. Another category, or a row's missing value, counts as one."""
    gaps = (rows - point) / scales
    gaps = np.where(np.isnan(gaps), (rows != point) & ~np.isnan(point), gaps)
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)))
