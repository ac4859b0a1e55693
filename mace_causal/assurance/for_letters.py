"""Whether one applicant's saved results may be sent to them, under the problem as it stands."""

from collections.abc import Sequence
from dataclasses import replace

from mace_causal.assurance.verification import check_result
from mace_causal.results.result import Result
from mace_causal.semantics.request import WITH_A_GOAL
from mace_causal.solving.background import turned_down_by, with_background
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.ranges import with_ranges
from mace_causal.solving.rows import solve_rows
from mace_causal.solving.scenarios import slips_in
from mace_causal.spec.errors import RecourseError


def fit_to_send(compiled: CompiledProblem, saved: Sequence[Result], seconds: float) -> list[Result]:
    """A result and its alternatives, joined to their problem again. An error says which claim fails."""
    for rank, result in enumerate(saved):
        # A letter shows no prediction, and gives the reasons that this problem has.
        checked = check_result(
            compiled, result, rank, seconds, with_proof=False, with_certificate=False, with_decision=False
        )
        if findings := [*checked.faults, *checked.doubts]:
            raise RecourseError(f"{f'plan {rank + 1}: ' if len(saved) > 1 else ''}{'; '.join(findings)}.")
    first = saved[0]
    if first.status == "error":
        return [first]
    options = Options(
        first.method,
        first.epsilon,
        seconds,
        robust=slips_in(first.robust) if first.robust else None,
        preferences=first.preferences,
        with_reasons=first.conflict is not None,
        confidence=first.confidence,
    )
    rejected_by = _same_decision(compiled.for_row(first.factual, first.preferences), first)
    if first.status == "infeasible":
        return [_still_without_a_plan(compiled, first, options)]
    results = (with_background(replace(result, rejected_by=rejected_by), compiled) for result in saved)
    return [with_ranges(r, compiled, options) if r.ranges is None else r for r in results]


def _same_decision(compiled: CompiledProblem, result: Result) -> tuple[str, ...]:
    """What turns the row down today. A result from before there was policy does not record that."""
    rejected_by = turned_down_by(compiled, compiled.read(result.factual)[1])
    asks_more = result.method in WITH_A_GOAL or bool(result.robust and result.robust.asks_anything)
    if not rejected_by and result.status != "already_accepted" and (result.rejected_by or not asks_more):
        raise RecourseError("it says that the row is turned down, but this problem accepts it as it is.")
    return rejected_by


def _still_without_a_plan(compiled: CompiledProblem, result: Result, options: Options) -> Result:
    """Nothing can be replayed here, so the row is solved again. That also gives today's conflict."""
    if result.robust and (result.robust.models, result.robust.scms) != (
        len(compiled.challengers),
        len(compiled.rivals),
    ):
        raise RecourseError("the problem file's [robust] table does not hold its other models and SCMs.")
    (again,) = solve_rows(compiled, [result.factual], options)
    if isinstance(again, RecourseError):
        raise again
    if again.status == "unknown":
        raise RecourseError("that there is no plan could not be checked in time (raise --time-limit).")
    if again.status != "infeasible":
        raise RecourseError("it says that there is no plan, but under this problem there is one.")
    return again
