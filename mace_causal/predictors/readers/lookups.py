"""Reading a step that looks up each of its columns on its own, as bins and encoders do.

A reader cuts each column into pieces within which the step cannot tell values apart. The step itself is then
asked about one value from every piece, so its rules for ties, gaps and strangers are never restated here.
"""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage, plain
from mace_causal.predictors.columns import WIDE, Cells, Column, Mixture, cells, is_gap, is_narrow, unmixed
from mace_causal.predictors.domain import Stretch
from mace_causal.predictors.size_limits import check_size
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import Bools


def labels_among(values: Iterable[Any]) -> list[Any]:
    """As plain Python values, and without the gaps."""
    import pandas as pd

    return [plain(value) for value in values if not pd.isna(value)]


def by_label(given: Column | Mixture, labels: Sequence[Any], step: Any, usage: ColumnUsage) -> Column:
    """Flat pieces for a step that knows these labels, in the type in which it will be given them."""
    name = type(step).__name__
    column = unmixed(given, name).single_out(labels)
    usage.learn(column, labels)
    usage.check_spelling(column, labels, name)
    if all(map(is_number, labels)) and not any(isinstance(level, str) for level in column.levels):
        return column.numeric()
    # Only as objects do True, 1 and "1" stay apart in pandas.
    if column.raw:
        usage.objects.add(column.source)
    return replace(column, levels=column.levels.astype(object))


def _note_hazards(column: Column, doubtful: Bools, usage: ColumnUsage) -> None:
    """The whole model is asked whether it takes these pieces. If not, plans stay out of them."""
    name, ends = column.variable.name, [-math.inf, *column.cuts.tolist(), math.inf]
    for piece in np.flatnonzero(doubtful[:-1]).tolist():
        if column.variable.has_categories:
            usage.hazards[Stretch(name, piece - 1.0, float(piece), is_category=True)] = None
        else:
            usage.hazards[Stretch(name, ends[piece], ends[piece + 1])] = None


def only_taken(
    column: Column, takes: Callable[[Any], bool], stand_in: Any, step: Any, usage: ColumnUsage
) -> Column:
    """The flat column with a stand-in wherever the step raises, once no plan can lead there."""
    taken = column.where(takes)
    if column.raw:
        usage.require(column, taken, type(step).__name__)
    else:  # As with a bin that was empty in training, the user has no list of categories to correct.
        _note_hazards(column, ~taken, usage)
    levels = np.where(taken, column.levels, cells([stand_in])).astype(column.levels.dtype)
    return replace(column, levels=levels)


def ask(
    step: Any,
    transform: Callable[[Any], Any],
    names: Sequence[Hashable],
    columns: Mapping[Hashable, Column],
    outputs: int,
) -> Cells:
    """What `transform` makes of every level, as rows by outputs. The columns that are not given hold 0."""
    import pandas as pd

    rows = max((len(column.levels) for column in columns.values()), default=1)
    check_size("categories times encoded columns", rows * outputs)
    frame = {name: pd.Series(np.zeros(rows)) for name in names}
    for name, column in columns.items():
        is_cast = is_narrow(column.dtype) and column.levels.dtype != object
        kind = column.dtype if is_cast else column.levels.dtype
        frame[name] = pd.Series(np.resize(column.levels, rows).astype(kind), dtype=kind)
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(pd.DataFrame(transform(pd.DataFrame(frame))).to_numpy(dtype=object))
    except (ValueError, TypeError, KeyError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise RecourseError(
            f"The model's own {type(step).__name__} fails on its columns: {reason}"
        ) from error


def answered(column: Column, answers: Cells, usage: ColumnUsage) -> Column:
    """The column as it leaves the step. `answers` is one output of `ask`."""
    levels = answers[: len(column.levels)]
    if all(isinstance(level, int | float) for level in levels):
        levels = levels.astype(np.float64)
    usage.encoded.add(column.source)
    _note_hazards(column, np.array(list(map(is_gap, levels)), dtype=bool), usage)
    return replace(column.holding(levels), dtype=WIDE)
