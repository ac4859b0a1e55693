"""The rows of an audit, from a file or a DataFrame, sorted into groups."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mace_causal.files.problems.data import read_applicants
from mace_causal.files.tables import Row, TableOptions
from mace_causal.files.tables.matching import Spellings, as_text, fold
from mace_causal.files.tables.numbers import NumberFormat
from mace_causal.problem import Problem, compiled_of
from mace_causal.spec.errors import RecourseError, listing, unknown
from mace_causal.spec.numbers import exact
from mace_causal.spec.rows import is_missing, plain, read_state, show_value
from mace_causal.spec.variable import Label, Variable
from mace_causal.spec.world import World

MOST_GROUPS = 12


@dataclass(frozen=True)
class Roster:
    by: str | None
    feature: Variable | None
    """If the model or the SCM knows the column, so that a twin can differ from the person."""
    rows: Sequence[Row]
    groups: Sequence[Label | None]
    """For each row. None where the cell is empty or unreadable."""

    @property
    def labels(self) -> list[Label]:
        found = {group for group in self.groups if group is not None}
        return sorted(found, key=lambda label: (isinstance(label, str), label))

    def twins(self) -> list[tuple[int, Label]]:
        """Each readable person, with each group that they are not in. Nobody moves to or from a code."""
        if self.feature is None:
            return []
        codes = self.feature.codes
        labels = [label for label in self.labels if not (codes and exact(label) in codes)]
        return [
            (at, other)
            for at, (row, group) in enumerate(zip(self.rows, self.groups, strict=True))
            for other in labels
            if row.error is None and group in labels and other != group
        ]

    def reference(self, given: Any) -> Label | None:
        """The group that the others are compared with: the one given, or else the first of the largest."""
        labels = self.labels
        if given is None:
            return max(labels, key=self.groups.count, default=None)
        if self.by is None:
            raise RecourseError(
                f"The reference {given!r} is one of the groups of a column. Name that column with --by "
                "(in Python, by=)."
            )
        label = Spellings(labels, NumberFormat(".")).label(as_text(given))
        if label not in labels:
            raise unknown("reference group", given, labels, f"the column {self.by!r} of these rows")
        return label


def read_roster(
    path: Path,
    problem: Problem,
    table: TableOptions,
    by: str | None,
    id_column: str | None,
    preferences: str | None,
) -> Roster:
    def read(carried: str | None) -> list[Row]:
        return list(read_applicants(path, problem, table, carried, preferences))

    rows = read(id_column)
    if not rows:
        raise RecourseError(f"{path} has a header but no rows, so there is nobody to audit.")
    world, form = compiled_of(problem).world, NumberFormat(table.decimal or ".")
    return _grouped(world, rows, by, lambda column: [row.id for row in read(column)], form)


def roster_of(frame: pd.DataFrame, world: World, by: str | None, preferences: str | None) -> Roster:
    """An index other than 0, 1, 2, ... gives the ids."""

    def require(column: str) -> None:
        if column not in frame:
            raise unknown("column", column, frame.columns, "the rows")

    def cells(column: str) -> list[str | None]:
        require(column)
        return list(map(_text, frame[column]))

    if not isinstance(frame, pd.DataFrame):
        raise RecourseError(f"An audit takes its rows as a pandas DataFrame, not {type(frame).__name__}.")
    if not isinstance(by, str | None):
        raise RecourseError(f"by must be the name of one column, not {type(by).__name__}.")
    if not len(frame):
        raise RecourseError("The DataFrame has no rows, so there is nobody to audit.")
    if frame.columns.has_duplicates:
        twice = listing(frame.columns[frame.columns.duplicated()])
        raise RecourseError(f"The rows have more than one column named {twice}. Rename or drop one.")
    read_state(world, dict.fromkeys(frame.columns))  # A column that is not there is no row's fault.
    if preferences is not None:
        require(preferences)
    has_ids = not frame.index.equals(pd.RangeIndex(len(frame)))
    rows = [
        Row(dict(zip(frame.columns, values, strict=True)), _text(key) if has_ids else None, at)
        for at, (key, *values) in enumerate(frame.itertuples(name=None))
    ]
    return _grouped(world, rows, by, cells, NumberFormat("."))


def _text(cell: Any) -> str | None:
    return None if is_missing(cell) else as_text(cell) or None


def _grouped(
    world: World,
    rows: Sequence[Row],
    by: str | None,
    cells: Callable[[str], Sequence[str | None]],
    form: NumberFormat,
) -> Roster:
    """`cells` gives any column as text."""
    if by is None:
        return Roster(None, None, rows, [None] * len(rows))
    observed = [name for name in world.variables if name not in world.latent]
    name = by if by in observed else next((name for name in observed if fold(name) == fold(by)), None)
    if name is None:
        roster = Roster(by, None, rows, _one_spelling(cells(by)))
    else:
        feature = world.variables[name]
        alone = replace(world, variables={name: feature})
        groups = [None if row.error else _group(alone, row.values) for row in rows]
        if any(row.error for row in rows):
            # A row with a bad cell elsewhere still counts in its group, unless dummy columns hold that.
            spellings = Spellings(Roster(by, feature, rows, groups).labels, form)
            with suppress(RecourseError):
                for at, cell in enumerate(cells(name)):
                    if rows[at].error:
                        groups[at] = _group(alone, {name: spellings.label(cell)})
        roster = Roster(name, feature, rows, groups)
    if len(roster.labels) > MOST_GROUPS:
        raise RecourseError(
            f"The column {by!r} has {len(roster.labels):,} different values, and an audit compares at most "
            f"{MOST_GROUPS} groups. Add a column that sorts them into bands, and audit by that."
        )
    return roster


def _group(alone: World, values: dict[str, object]) -> Label | None:
    try:
        ((name, value),) = read_state(alone, values).items()
    except RecourseError:
        return None
    return plain(show_value(alone.variables[name], value))


def _one_spelling(cells: Sequence[str | None]) -> list[Label | None]:
    """Cells that differ only in case and spaces are one group, under its commonest spelling."""
    counts = Counter(cell for cell in cells if cell is not None)
    chosen = {fold(cell): cell for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    return [None if cell is None else chosen[fold(cell)] for cell in cells]
