"""A model as it would decide if its columns were of another width of float.

That matters in two cases. A row built from a result holds float64, though the data were float32. And data
from a text file are taken as float64, though they may have been float32 in training.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mace_causal.predictors.affine import Operation
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Column, is_narrow, run
from mace_causal.predictors.forms import Form
from mace_causal.predictors.scores import Scores
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.provenance import provenance

_CAST: tuple[Operation, ...] = (("cast", 32.0),)
_NARROW = np.dtype(np.float32)

Read = Callable[[Sequence[Column]], Scores]


@dataclass(frozen=True)
class UnknownWidth:
    columns: tuple[str, ...] = ()
    """Those that may have been float32, to some effect."""
    scores: tuple[Scores, ...] = ()
    """The model under each way in which they may have been."""
    on_cuts: tuple[str, ...] = ()
    """Those for which that can put an ordinary value on the other side of a cut."""

    @property
    def warnings(self) -> tuple[str, ...]:
        doubt = "The model scales its columns and then cuts them, so an answer can depend on their type."
        return (f"{doubt} {way_out(self.on_cuts)}",) if self.on_cuts else ()


def way_out(columns: Sequence[str]) -> str:
    return (
        f"Neither the model nor a text file shows whether it was fitted on {listing(columns)} as float32, so "
        "float64 is assumed. To settle it, give the data in Parquet, with their types from training."
    )


def in_float64(read: Read, raw: Sequence[Column], form: Form) -> Scores | None:
    """If some columns are narrower, and that moves a cut: the scores on float64 columns."""
    cuts = form.cuts()
    narrow = (column for column in raw if is_narrow(column.dtype) or column.operations)  # Those are casts.
    if not any(column.variable.name in cuts for column in narrow):
        return None
    try:
        wide = read([replace(column, operations=(), dtype=WIDE) for column in raw])
    except RecourseError:
        return None
    others = wide.form.cuts()
    return None if all(np.array_equal(cuts[name], others.get(name, ())) for name in cuts) else wide


def in_float32(read: Read, raw: Sequence[Column], form: Form, usage: ColumnUsage) -> UnknownWidth:
    """For the columns whose type is unknown. `usage` is that of the reading that gave the form."""
    origin = provenance(usage.data)
    untyped = origin.untyped.intersection(usage.used).difference(usage.categories)
    scaled = {c.source for _, columns in usage.summarised for c in columns if isinstance(c, Column)}
    matter = [
        column
        for column in raw
        if column.source in untyped
        and not column.variable.has_categories
        and (column.source in scaled or _feels_a_cast(column, form))
    ]
    if not matter:
        return UnknownWidth()
    # A scaler works in float32 if all its columns are. Beside a wider one, the cast is all that happens.
    ways = dict.fromkeys([(untyped & scaled) - origin.widened, frozenset[str]()])
    scores = []
    for in_narrow_steps in ways:
        with suppress(RecourseError):
            scores.append(
                read([_cast(c, c.source in in_narrow_steps) if c.source in untyped else c for c in raw])
            )
    on_cuts = [c for c in matter if c.source in scaled and any(_moves(c, form, s.form) for s in scores)]
    return UnknownWidth(tuple(c.source for c in matter), tuple(scores), tuple(c.source for c in on_cuts))


def _cast(column: Column, stays_narrow: bool) -> Column:
    operations = () if column.variable.has_categories else _CAST
    return replace(column, operations=operations, dtype=_NARROW if stays_narrow else WIDE)


def _feels_a_cast(column: Column, form: Form) -> bool:
    """Most trees cast their input to float32 themselves, and float32 holds every integer up to 2**24."""
    bounds = column.variable.bounds
    if column.variable.kind == "integer" and bounds and max(map(abs, bounds)) <= 2**24:
        return False
    if not form.is_axis_aligned:
        return True
    cuts = form.cuts().get(column.variable.name, np.zeros(0))
    cuts = cuts[np.isfinite(cuts)]
    return bool((run(_CAST, cuts) == run(_CAST, np.nextafter(cuts, np.inf))).any())


def _moves(column: Column, form: Form, other: Form) -> bool:
    """Whether the trees cut the column elsewhere. An integer feels that only across a whole number."""
    name, grain = column.variable.name, np.floor if column.variable.kind == "integer" else np.asarray
    own, others = (grain(each.cuts().get(name, np.zeros(0))) for each in (form, other))
    return bool(form.tree_nodes) and not np.array_equal(own, others)
