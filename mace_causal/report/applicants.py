"""The people of an audit: their results, and their counterfactual twins' results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

from mace_causal.problem import Problem, prepared
from mace_causal.report.overshoot import Answer, Fate, Overshooting
from mace_causal.report.roster import Roster
from mace_causal.results.conflict import Conflict
from mace_causal.results.findings import shown_ranges
from mace_causal.results.result import Result
from mace_causal.runtime.chunks import Pool, in_order
from mace_causal.solving.batch import Solving
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.variable import Label


@dataclass(frozen=True)
class Applicant:
    row: int
    id: str | None
    group: Label | None
    result: Result
    conflict: Conflict | None
    twins: dict[Label, Result] = field(default_factory=dict)
    fate: Fate | None = None
    """What an overshoot does to their plain plan, if that was asked and they may have one."""


def solve_roster(
    problem: Problem,
    roster: Roster,
    twins: Sequence[tuple[int, Label]],
    options: Options,
    pool: Pool | None,
    advance: Callable[[], None],
) -> list[Applicant]:
    def twin_of(at: int, group: Label) -> Any:
        row = roster.rows[at].values
        try:
            twin = problem.simulate(row, {str(roster.by): Set(group)})
        except RecourseError as error:
            return error
        column = options.preferences
        return twin | {column: row[column]} if isinstance(column, str) else twin

    compiled, options = prepared(problem, options)
    rows = (RecourseError(row.error) if row.error else row.values for row in roster.rows)
    applicants: list[Applicant] = []
    for at, result in enumerate(in_order(Solving(compiled, options), rows, pool)):
        shown_ranges(result)  # Worked out now, while the progress shows.
        applicants.append(Applicant(at, roster.rows[at].id, roster.groups[at], result, result.conflict))
        advance()
    # A twin's conflict is never shown, and a worker would work it out to send it.
    solving = Solving(compiled, replace(options, with_reasons=False))
    results = in_order(solving, starmap(twin_of, twins), pool) if twins else ()
    for (at, group), result in zip(twins, results, strict=True):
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
