"""What a column holds, at any stage of a pipeline, as a function of the raw variables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mace_causal.predictors import products
from mace_causal.predictors.affine import Affine, Operation
from mace_causal.predictors.chains import LARGEST, Step
from mace_causal.predictors.curved_columns import curved_slope, level_changes
from mace_causal.predictors.float_search import before, last_true
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.operations import Operations, as_chain, is_linear
from mace_causal.predictors.operations import in_width as in_width
from mace_causal.predictors.operations import is_narrow as is_narrow
from mace_causal.predictors.operations import run as run
from mace_causal.predictors.terms import Above, Is, Missing, Term, Value
from mace_causal.predictors.truths import NEVER, any_of, is_never
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import Expr, number
from mace_causal.spec.numbers import Bools, Floats, exact
from mace_causal.spec.variable import Variable

Cells: TypeAlias = NDArray[Any]

WIDE = np.dtype(np.float64)
_MIXED = Variable("a mixed column", "real")
_AS_A_FEATURE = "Or put the mixed column in the data, and give it an equation in the SCM."


def cells(values: Sequence[Any]) -> Cells:
    """Labels of any type in an array, unconverted."""
    return np.fromiter(values, dtype=object, count=len(values))


def is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and bool(value != value))


@dataclass(frozen=True, eq=False)
class Column:
    """A function of one variable, in pieces: one per category, or else the stretches between `cuts`.

    A piece holds either one level or, where `sloped`, the variable after the library's own `operations`.
    Where those give NaN or an infinity, as a logarithm does, the piece is flat and has that as its level.
    """

    variable: Variable
    source: str
    """The raw column that it comes from."""
    levels: Cells
    """One per piece, and a last one for a missing value."""
    sloped: Bools
    """Aligned with `levels`."""
    cuts: Floats = field(default_factory=lambda: np.zeros(0))
    operations: Operations = ()
    raw: bool = True
    """It still holds the user's labels, gaps aside."""
    filler: str | None = None
    """A text that an imputer made up, which is no category of the user's."""
    sparse: bool = False
    dtype: np.dtype[Any] = WIDE
    """What the library holds it as. That decides how its arithmetic rounds."""

    @property
    def is_curved(self) -> bool:
        return bool(self.sloped.any()) and any(isinstance(each, Step) for each in self.operations)

    @property
    def _arithmetic(self) -> list[Operation]:
        return [each for each in self.operations if not isinstance(each, Step)]

    @property
    def rising(self) -> bool:
        """For a column that is not curved."""
        signs = [factor < 0 for name, factor in self._arithmetic if name in ("multiply", "divide")]
        return sum(signs) % 2 == 0

    def numeric(self) -> "Column":
        if self.levels.dtype == np.float64:
            return self
        try:
            return replace(self, levels=self.levels.astype(np.float64))
        except (TypeError, ValueError):
            text = next((level for level in self.levels if isinstance(level, str)), self.levels[0])
            raise RecourseError(
                f"The model reads {self.source!r} as a number, but it can be {text!r}. Pass the whole "
                "pipeline, with its encoder, or give the feature the numeric codes that the model knows."
            ) from None

    def then(self, *operations: Operation | Step, casts_numbers: bool = True) -> "Column":
        """After a curved step, `ColumnUsage.watch` must see the result, since it may lack a value."""
        operations = in_width(operations, self.dtype, casts_numbers)
        levels = run(operations, self.numeric().levels)
        column = replace(self, levels=levels, operations=self.operations + operations, raw=False)
        if not (column.is_curved and any(isinstance(each, Step) for each in operations)):
            return column
        column = column._split(np.array([-np.inf, LARGEST]))
        return replace(column, sloped=column.sloped & np.isfinite(column.levels))

    def as_column(self) -> "Column":
        """With `within`, this lets a step treat a mixture as it does a column."""
        return self

    def within(self, column: "Column") -> "Column":
        return column

    def holding(self, levels: Cells) -> "Column":
        """The same pieces, which must be flat, with other levels."""
        return replace(self, levels=levels, raw=False)

    def crossings(self, edges: Floats) -> Floats:
        """The cuts on the variable at which `value <= edge` flips on the slope.

        There is one for each edge, unless the column is curved: a curve may cross one any number of times.
        """
        if not self.operations:
            return edges
        if self.is_curved:
            return level_changes(as_chain(self.operations), np.unique(edges))
        rising = self.rising
        return last_true(lambda x: (run(self.operations, x) <= edges) == rising, len(edges))

    def at(self, x: Floats) -> Cells:
        """The values at these numbers."""
        pieces = np.searchsorted(self.cuts, x)
        return np.where(self.sloped[pieces], run(self.operations, x), self.levels[pieces])

    def refine(self, cuts: Floats) -> tuple[Floats, Floats]:
        """Its cuts with these added, and a value of the variable in each of the resulting pieces."""
        whole = self.variable.kind == "integer"
        cuts = cuts[np.isfinite(cuts)]
        cuts = np.union1d(self.cuts, np.floor(cuts) if whole else cuts)
        beyond = cuts[-1] + max(1.0, abs(float(np.spacing(cuts[-1])))) if len(cuts) else 0.0
        return cuts, np.append(cuts, beyond)

    def _split(self, edges: Floats) -> "Column":
        cuts, inside = self.refine(self.crossings(edges))
        levels = np.append(self.at(inside), self.levels[-1:])
        sloped = np.append(self.sloped[np.searchsorted(self.cuts, inside)], False)
        return replace(self, cuts=cuts, levels=levels, sloped=sloped)

    def flatten(self, edges: Floats) -> "Column":
        """Flat pieces, for a step that tells values apart only by `value <= edge`."""
        if not self.sloped.any():
            return self
        split = self._split(edges)
        return replace(split, sloped=np.zeros_like(split.sloped))

    def single_out(self, values: Sequence[Any]) -> "Column":
        """Flat pieces, for a step that tells values apart only by which of these they equal."""
        numbers = np.array(
            [v for v in values if isinstance(v, Real | np.bool_) and not is_gap(v)], dtype=np.float64
        )
        return self.flatten(np.concatenate([before(numbers), numbers]))

    def overwrite(self, low: float, high: float, level: float) -> "Column":
        """With `level` in place of values from low to high, a range no wider than rounding."""
        column = self.numeric()
        if column.sloped.any():
            column = column._split(np.array([np.nextafter(low, -np.inf), high]))
        hit = (low <= column.levels) & (column.levels <= high)
        return replace(column, levels=np.where(hit, level, column.levels), sloped=column.sloped & ~hit)

    def where(self, test: Callable[[Any], bool]) -> Bools:
        """The flat pieces whose level passes the test."""
        return np.asarray(np.array([test(level) for level in self.levels], dtype=bool) & ~self.sloped)

    def _slope(self) -> Affine:
        name, low, high = self.variable.name, -np.inf, np.inf
        line = Affine((Value(name),), np.ones(1), np.zeros(1))
        for operation in self._arithmetic:
            kind, limit = operation
            if kind not in ("at least", "at most"):
                line = line.then(operation)
            elif line.weights[0] == 0:
                line = replace(line, bias=float(run([operation], np.array([line.bias]))[0]))
            else:
                x = min(max(float((limit - line.bias) / line.weights[0]), low), high)
                low, high = (x, high) if (kind == "at least") == (line.weights[0] > 0) else (low, x)
                line = replace(line, bias_error=line.bias_error + ROUNDING * (abs(limit) + abs(line.bias)))
        if not (is_narrow(self.dtype) and line.weights[0] and line.bias):
            return replace(line, terms=(Value(name, low, high),))
        centre = float(f"{-line.bias / line.weights[0]:.4g}")
        moved = float(line.weight_error[0]) * abs(centre) + 4 * ROUNDING * abs(line.bias)
        bias = line.bias + float(line.weights[0]) * centre
        return replace(
            line, terms=(Value(name, low, high, centre),), bias=bias, bias_error=line.bias_error + moved
        )

    def affine(self) -> Affine:
        name, levels = self.variable.name, self.numeric().levels
        # A sum cannot take NaN or an infinity. No plan ends there, so any level will do.
        flat = np.nan_to_num(levels[:-1], posinf=0.0, neginf=0.0)
        if self.is_curved:
            line, flat = curved_slope(
                self.variable, self.operations, self.cuts, levels[:-1], self.sloped[:-1]
            )
        else:
            line = self._slope() if self.sloped.any() else Affine((), np.zeros(0), np.zeros(0))
        bias, bias_error = line.bias, line.bias_error
        parts: list[tuple[Term, float, float]] = []
        if self.variable.has_categories:
            parts += [(Is(name, int(position)), flat[position], 0.0) for position in np.flatnonzero(flat)]
        else:
            if line.terms and not self.is_curved:
                inside = self.refine(np.zeros(0))[1]
                flat = np.where(self.sloped[:-1], 0.0, flat - run(self.operations, inside))
                # An overwritten piece is flat where the slope is not quite.
                error = 2 * (np.abs(inside) * line.weight_error.sum() + line.bias_error)
                bias_error += float(error[~self.sloped[:-1]].sum())
            bias += flat[0]
            for cut, rise in zip(self.cuts, np.diff(flat), strict=True):
                if rise:
                    parts.append((Above(name, float(cut)), rise, 2 * ROUNDING * abs(rise)))
        if np.isfinite(levels[-1]) and levels[-1] != bias:
            parts.append((Missing(name), levels[-1] - bias, ROUNDING * abs(levels[-1] - bias)))
        return Affine(
            line.terms + tuple(part[0] for part in parts),
            np.append(line.weights, [part[1] for part in parts]),
            np.append(line.weight_error, [part[2] for part in parts]),
            float(bias),
            bias_error,
        )


@dataclass(frozen=True, eq=False)
class Mixture:
    """A column that mixes variables, such as a principal component or a ratio.

    It is its sum, except where one of the conditions holds. Those are over terms, as a derived term is.
    """

    sum: Affine
    sparse: bool = False
    dtype: np.dtype[Any] = WIDE
    gap: Expr = NEVER
    """Where it is NaN."""
    infinite: tuple[Expr, Expr] = (NEVER, NEVER)
    """Where it is minus infinity, and where it is plus infinity."""
    unknown: Expr = NEVER
    """Where it cannot be told what the library makes of it. That is outside the model's domain."""
    outer: Column | None = None
    """What has been done to all that since, as a column of one real variable. Only trees can follow this."""

    def then(self, *operations: Operation | Step, casts_numbers: bool = True) -> "Mixture":
        if self.outer or any(isinstance(operation, Step) for operation in operations):
            return self.within(self.as_column().then(*operations, casts_numbers=casts_numbers))
        mixture = self
        for operation in in_width(operations, self.dtype, casts_numbers):
            assert not isinstance(operation, Step)
            mixture = mixture._scaled(operation) if is_linear(operation) else mixture._clipped(*operation)
        return mixture

    def _scaled(self, operation: Operation) -> "Mixture":
        scaled, (below, above) = replace(self, sum=self.sum.then(operation)), self.infinite
        if operation[0] in ("add", "cast") or operation[1] > 0:
            return scaled
        if operation[1] == 0:
            return replace(scaled, gap=any_of(self.gap, below, above), infinite=(NEVER, NEVER))
        return replace(scaled, infinite=(above, below))

    def _clipped(self, side: str, limit: float) -> "Mixture":
        (below, above), edge = self.infinite, number(exact(limit))
        tree = Expr("max" if side == "at least" else "min", (products.value_tree(self.sum), edge))
        beyond, infinite = (below, (NEVER, above)) if side == "at least" else (above, (below, NEVER))
        tree = tree if is_never(beyond) else Expr("if", (beyond, edge, tree))
        return replace(self, sum=products.picked(tree, [self.sum]), infinite=infinite)

    def filled(self, level: float) -> "Mixture":
        """With this level in its gaps."""
        if self.outer:
            levels = np.where(np.isnan(self.outer.levels) & ~self.outer.sloped, level, self.outer.levels)
            return self.within(replace(self.outer, levels=levels))
        if is_never(self.gap):
            return self
        tree = Expr("if", (self.gap, number(exact(level)), products.value_tree(self.sum)))
        return replace(self, sum=products.picked(tree, [self.sum]), gap=NEVER)

    def as_column(self) -> Column:
        """For a step that takes it as it would a raw number. `within` puts the result back."""
        plain = Column(_MIXED, "", np.array([0.0, np.nan]), np.array([True, False]), raw=False)
        return replace(self.outer or plain, sparse=self.sparse, dtype=self.dtype)

    def within(self, column: Column) -> "Mixture":
        return replace(self, outer=column, sparse=column.sparse, dtype=column.dtype)

    def affine(self) -> Affine:
        if self.outer:
            raise RecourseError(
                "After a step that mixes columns, such as PCA or a ratio, powers, quantiles, splines and "
                f"bins can be read only in front of trees. Move that step before the mixing. {_AS_A_FEATURE}"
            )
        return self.sum


Columns: TypeAlias = Sequence[Column | Mixture]


def precision(weights: Any, columns: Columns) -> float:
    """A product is in float32 only if the weights are, and no input is wider."""
    numbers = [column for column in columns if isinstance(column, Column) and column.sloped.any()]
    if weights.dtype != np.float32 or not all(np.can_cast(column.dtype, np.float32) for column in numbers):
        return ROUNDING
    return float(np.finfo(np.float32).eps)


def _mixed(what: str) -> RecourseError:
    return RecourseError(
        f"{what} cannot be read after a step that mixes columns, such as PCA or a ratio. Move it before "
        f"that step. {_AS_A_FEATURE}"
    )


def unmixed(column: Column | Mixture, what: str) -> Column:
    if isinstance(column, Mixture):
        raise _mixed(what)
    return column


def raw_column(
    source: str,
    variable: Variable,
    gap: Any,
    dtype: np.dtype[Any] = WIDE,
    originals: Mapping[Any, Any] = MappingProxyType({}),
) -> Column:
    """A column as the model gets it.

    `gap` stands for a missing label. `originals` has, by label, the categories that are neither text nor
    numbers, such as intervals.
    """
    cast: tuple[Operation, ...] = (("cast", 8 * dtype.itemsize),) if is_narrow(dtype) else ()
    if not variable.has_categories:
        levels, sloped = np.array([0.0, np.nan]), np.array([True, False])
        return Column(variable, source, levels, sloped, operations=cast, dtype=dtype)
    if source in variable.dummies:
        levels = np.array([*(name == source for name in variable.dummies), np.nan], dtype=np.float64)
    elif cast and not any(isinstance(label, str) for label in variable.categories):
        levels = cells([*np.array(variable.categories, dtype=dtype).tolist(), gap])
    else:
        levels = cells([*(originals.get(label, label) for label in variable.categories), gap])
    return Column(variable, source, levels, np.zeros(len(levels), dtype=bool), dtype=dtype)
