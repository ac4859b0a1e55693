"""The people of an audit: their groups, their results, and their counterfactual twins' results."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mace_causal.files.problems.data import read_applicants
from mace_causal.files.tables import Row, TableOptions
from mace_causal.files.tables.matching import Spellings, fold
from mace_causal.files.tables.numbers import NumberFormat
from mace_causal.problem import Problem, compiled_of, prepared
from mace_causal.report.overshoot import Answer, Fate, Overshooting
from mace_causal.results.findings import shown_ranges
from mace_causal.results.result import Result
from mace_causal.runtime.chunks import Pool, in_order
from mace_causal.solving.batch import Solving
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import plain, read_state, show_value
from mace_causal.spec.variable import Label
from mace_causal.spec.world import World

MOST_GROUPS = 12


@dataclass(frozen=True)
class Roster:
    by: str | None
    is_feature: bool
    """Whether the model or the SCM knows the column, so that a twin can differ from the person."""
    rows: Sequence[Row]
    groups: Sequence[Label | None]
    """For each row. None where the cell is empty or unreadable."""

    @property
    def labels(self) -> list[Label]:
        found = {group for group in self.groups if group is not None}
        return sorted(found, key=lambda label: (isinstance(label, str), label))

    def twins(self) -> list[tuple[int, Label]]:
        """Each readable person, with each group that they are not in."""
        labels = self.labels if self.is_feature else []
        return [
            (at, other)
            for at, (row, group) in enumerate(zip(self.rows, self.groups, strict=True))
            for other in labels
            if row.error is None and group is not None and other != group
        ]


@dataclass(frozen=True)
class Applicant:
    id: str | None
    group: Label | None
    result: Result
    conflict: tuple[str, ...] | None
    twins: dict[Label, Result] = field(default_factory=dict)
    fate: Fate | None = None
    """What an overshoot does to their plain plan, if that was asked and they may have one."""


def read_roster(
    path: Path, problem: Problem, table: TableOptions, by: str | None, id_column: str | None
) -> Roster:
    world = compiled_of(problem).world

    def read(carried: str | None) -> list[Row]:
        return list(read_applicants(path, problem, table, carried))

    rows = read(id_column)
    if not rows:
        raise RecourseError(f"{path} has a header but no rows, so there is nobody to audit.")
    if by is None:
        return Roster(None, False, rows, [None] * len(rows))
    observed = [name for name in world.variables if name not in world.latent]
    feature = by if by in observed else next((name for name in observed if fold(name) == fold(by)), None)
    if feature is None:
        roster = Roster(by, False, rows, _one_spelling([row.id for row in read(by)]))
    else:
        alone = replace(world, variables={feature: world.variables[feature]})
        groups = [_group(alone, row) for row in rows]
        if any(row.error for row in rows):
            # A row with a bad cell elsewhere still counts in its group, unless dummy columns hold that.
            spellings = Spellings(Roster(by, True, rows, groups).labels, NumberFormat(table.decimal or "."))
            with suppress(RecourseError):
                for at, row in enumerate(read(feature)):
                    if row.error:
                        groups[at] = _group(alone, Row({feature: spellings.label(row.id)}, None, row.line))
        roster = Roster(feature, True, rows, groups)
    if len(roster.labels) > MOST_GROUPS:
        raise RecourseError(
            f"The column {by!r} has {len(roster.labels):,} different values, and an audit compares at most "
            f"{MOST_GROUPS} groups. Add a column that sorts them into bands, and give that to --by."
        )
    return roster


def _group(alone: World, row: Row) -> Label | None:
    try:
        ((name, value),) = read_state(alone, row.values).items()
    except RecourseError:
        return None
    return plain(show_value(alone.variables[name], value))


def _one_spelling(cells: Sequence[str | None]) -> list[Label | None]:
    """Cells that differ only in case and spaces are one group, under its commonest spelling."""
    counts = Counter(cell for cell in cells if cell is not None)
    chosen = {fold(cell): cell for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    return [None if cell is None else chosen[fold(cell)] for cell in cells]


def solve_roster(
    problem: Problem,
    roster: Roster,
    twins: Sequence[tuple[int, Label]],
    options: Options,
    pool: Pool | None,
    advance: Callable[[], None],
) -> list[Applicant]:
    def rows() -> Iterator[Any]:
        yield from (RecourseError(row.error) if row.error else row.values for row in roster.rows)
        for at, group in twins:
            try:
                yield problem.simulate(roster.rows[at].values, {str(roster.by): Set(group)})
            except RecourseError as error:
                yield error

    applicants: list[Applicant] = []
    for done, result in enumerate(in_order(Solving(*prepared(problem, options)), rows(), pool)):
        if done < len(roster.rows):
            shown_ranges(result)  # Worked out now, while the progress shows.
            applicants.append(Applicant(roster.rows[done].id, roster.groups[done], result, result.conflict))
        else:
            at, group = twins[done - len(roster.rows)]
            applicants[at].twins[group] = result
        advance()
    return applicants


def with_fates(
    work: Overshooting,
    roster: Roster,
    applicants: Sequence[Applicant],
    pool: Pool | None,
    advance: Callable[[], None],
) -> list[Applicant]:
    """The same people, each with what an overshoot does to their plain plan."""
    due = [at for at, a in enumerate(applicants) if a.result.status not in ("already_accepted", "error")]
    items = ((roster.rows[at].values, Answer.of(applicants[at].result)) for at in due)
    done = list(applicants)
    for _ in range(len(done) - len(due)):
        advance()
    for at, fate in zip(due, in_order(work, items, pool), strict=True):
        done[at] = replace(done[at], fate=fate)
        advance()
    return done
