"""The reader for a user's own function or transformer, which rests on what they state of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from mace_causal.predictors import mixtures, products
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Cells, Column, Columns, Mixture, cells, is_narrow
from mace_causal.predictors.domain import Region
from mace_causal.predictors.forms import Point
from mace_causal.predictors.own_steps import OwnStep, StatedStep, agrees, features_in
from mace_causal.predictors.stated_columns import StatedColumn
from mace_causal.predictors.statements import Statement, name_of
from mace_causal.predictors.terms import Derived
from mace_causal.predictors.truths import NEVER, any_of, is_never
from mace_causal.spec.errors import RecourseError, listing, suggestion
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.variable import Variable

_PROBES = 400
_MOST_WAYS = 16
_ORDINARY = 12


def read_own_step(step: Any, statement: Statement, columns: Columns, usage: ColumnUsage) -> Columns:
    names = getattr(step, "feature_names_in_", [f"x{index}" for index in range(len(columns))])
    own = OwnStep(step, dict(zip(map(str, names), columns, strict=True)))
    sample = own.run([_sample_cells(column, usage) for column in columns])
    labels = _labels(own, statement, list(sample.columns))
    texts = [statement if isinstance(statement, str) else statement.get(label) for label in labels]
    outputs: list[Column | Mixture] = []
    for index, (label, text) in enumerate(zip(labels, texts, strict=True)):
        inputs = {"x": columns[index]} if isinstance(statement, str) else own.inputs
        if text is None:
            output = inputs[label]
        else:
            source = Source(text, f"the statement of {label!r} for {name_of(step)}")
            output = _stated(own, index, source, dict(inputs), usage)
            usage.watch(output)
        kind = getattr(sample.dtypes.iloc[index], "numpy_dtype", sample.dtypes.iloc[index])
        # Integers are handed over as floats, so only a change of width tells anything.
        is_resized = is_narrow(kind) != is_narrow(output.dtype) or (
            text is not None and output.dtype.kind != "f"
        )
        outputs.append(replace(output, dtype=kind if is_narrow(kind) else WIDE) if is_resized else output)
    usage.own_steps.append(StatedStep(own, outputs, labels, texts))
    return outputs


def _sample_cells(column: Column | Mixture, usage: ColumnUsage) -> Cells:
    """Two cells of the column's type, on which the step shows which columns it returns."""
    if isinstance(column, Column) and column.raw:
        known = [*column.levels[:-1].tolist(), *usage.values(column.source)[:1]]
        if known and isinstance(known[0], str | bool):
            return cells(known[:1] * 2) if isinstance(known[0], str) else np.ones(2, dtype=bool)
    return np.array([1.5, 2.5], dtype=column.dtype if is_narrow(column.dtype) else WIDE)


def _labels(own: OwnStep, statement: Statement, returned: Sequence[Any]) -> list[str]:
    """The name of each column that comes out: one that is stated, or else one that went in."""
    name, given = name_of(own.step), list(own.inputs)
    if isinstance(statement, str):
        if len(returned) != len(given):
            raise RecourseError(f"{name} changes the number of columns, so state each of them by its name.")
        return given
    if not all(isinstance(label, str) for label in returned):
        for labels in (list(statement), list(dict.fromkeys([*given, *statement]))):
            if len(labels) == len(returned):
                return labels
        raise RecourseError(
            f"{name} returns {len(returned)} unnamed columns, and {len(statement)} are stated. State each of "
            "them, in order."
        )
    for label in statement.keys() - set(returned):
        raise RecourseError(f"{name} returns no column {label!r}. {suggestion(label, returned)}")
    if unstated := [label for label in returned if label not in statement and label not in given]:
        raise RecourseError(f"{name} also makes {listing(unstated)}. State every column that it makes.")
    return list(returned)


def _stated(
    own: OwnStep, index: int, source: Source, inputs: dict[str, Column | Mixture], usage: ColumnUsage
) -> Column | Mixture:
    for name in source.names():
        if name not in inputs:
            raise source.error(
                max(source.text.find(name), 0),
                f"no column {name!r} reaches this step. {suggestion(name, inputs)}",
            )
    read = [inputs[name] for name in source.names()]
    usage.use(read)
    if source.parse().form == "name":
        return read[0]
    if any(
        isinstance(c, Column) and c.variable.kind == "categorical" and not c.variable.categories
        for c in own.inputs.values()
    ):
        # A survey, which knows no values yet.
        is_one = len(read) == 1 and isinstance(read[0], Column)
        return (
            replace(read[0], raw=False)
            if is_one and isinstance(read[0], Column)
            else Mixture(products.constant(0.0))
        )
    stated, points = StatedColumn(source, inputs), _probes(own, usage)
    # A function of one column folds into the cuts of trees, if we can round exactly as it does.
    with suppress(RecourseError):
        for column in islice(stated.columns(), _MOST_WAYS):
            if _is_very_column(own, index, column, points):
                return column
    mixture, ordinary = stated.mixture(), points[:_ORDINARY]
    if all(map(Region(Derived(mixture.unknown)).contains, ordinary)):
        raise source.error(
            0,
            "at ordinary values, this overflows or is mostly rounding. Put this column in the data, and give "
            "it an equation in the SCM.",
        )
    return _with_own_cases(own, index, mixture, ordinary)


def _probes(own: OwnStep, usage: ColumnUsage) -> list[Point]:
    rng, table = np.random.default_rng(0), {}
    for name in dict.fromkeys(name for column in own.inputs.values() for name in features_in(column)):
        variable = usage.stated.get(name)
        variable = variable if isinstance(variable, Variable) else Variable(name, "real")
        if variable.has_categories:
            table[name] = rng.integers(len(variable.categories), size=_PROBES).astype(np.float64)
            continue
        low, high = (min(max(float(end), -1e30), 1e30) for end in variable.bounds or (1, 10))
        values = low + (high - low) * np.r_[rng.uniform(0.5, 1), rng.uniform(0, 1, _PROBES - 1) ** 3]
        table[name] = np.round(values) if variable.kind == "integer" else values
    return [dict(zip(table, row, strict=True)) for row in np.column_stack(list(table.values())).tolist()]


def _is_very_column(own: OwnStep, index: int, column: Column, points: list[Point]) -> bool:
    """Whether the step gives these very floats: at the probes, in a gap, and at both ends of each piece."""
    name, cuts = column.variable.name, column.cuts[np.abs(column.cuts) < 1e30]
    after = cuts + 1 if column.variable.kind == "integer" else np.nextafter(cuts, np.inf)
    codes = map(float, column.variable.codes)
    points = [*points, *({**points[0], name: x} for x in (*cuts, *after, *codes, np.nan))]
    return bool(agrees(column, points, own.at(points).iloc[:, index].to_numpy()).all())


def _with_own_cases(own: OwnStep, index: int, mixture: Mixture, ordinary: list[Point]) -> Mixture:
    """Where the statement is NaN or infinite, many functions put NaN or a number. This asks for which."""
    cases = dict(zip((-np.inf, np.inf, np.nan), (*mixture.infinite, mixture.gap), strict=True))
    result = replace(mixture, gap=NEVER, infinite=(NEVER, NEVER))
    special = dict.fromkeys(("-inf", "inf", "nan"), NEVER)
    for usual, condition in cases.items():
        level = usual
        examples = filter(None, map(Region(Derived(condition)).examples, ordinary))
        if not is_never(condition) and (points := next(examples, None)):
            with suppress(RecourseError, TypeError, ValueError):
                level = float(own.at(points[:1]).iloc[0, index])
        if np.isfinite(level):
            result = mixtures.chosen(condition, mixtures.constant(level), result)
        else:
            special[str(level)] = any_of(special[str(level)], condition)
    return replace(result, gap=special["nan"], infinite=(special["-inf"], special["inf"]))
