"""From rows to results. The native judges have the first and the last word, on many rows at once."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from mace_causal.predictors.conditions import Condition, accepted, accepted_or_error, contradiction
from mace_causal.results.findings import THE_MODEL
from mace_causal.results.result import Result
from mace_causal.runtime.collector import Collector
from mace_causal.runtime.deadline import LOCK, Deadline
from mace_causal.semantics.counterfactual import simulate
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.predictions import Predictions
from mace_causal.solving.preferences import preferences_in
from mace_causal.solving.row_in_progress import Avoided, Row
from mace_causal.solving.row_result import result_of
from mace_causal.solving.row_search import search_for
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.evaluation import holds


def solve_rows(
    compiled: CompiledProblem, given: Sequence[Any], options: Options, avoids: Avoided = ()
) -> list[Result | RecourseError]:
    """A result for each row, or what is wrong with it. A row that is itself an error is passed through."""
    with LOCK, Collector() as collector:
        rows = _each(given, lambda row: _read(compiled, row, options))
        rows = _each(_judged(compiled.model, rows, lambda row: True), _with_policy)
        rows = _each(rows, lambda row: _searched(row, options, avoids, collector))
        rows = _judged(compiled.model, rows, lambda row: bool(row.search and not row.search.chance))
        rows = _each(rows, _confirmed)
    predictions = Predictions(compiled.model)
    return [
        _widened(compiled, raw, row, options, avoids)
        if isinstance(row, RecourseError)
        else result_of(row, options, avoids, predictions)
        for raw, row in zip(given, rows, strict=True)
    ]


def _read(compiled: CompiledProblem, row: Any, options: Options) -> Row:
    record, state = compiled.read(row)
    preferences = preferences_in(record, options.preferences)
    return Row(compiled.preferring(preferences), preferences, record, state)


def _widened(
    compiled: CompiledProblem, row: Any, error: RecourseError, options: Options, avoids: Avoided
) -> Result | RecourseError:
    """A row that failed is solved after all, if it only holds a new category that the model takes."""
    try:
        wider = compiled.widened_for(row)
    except RecourseError:
        return error
    return error if wider is compiled else solve_rows(wider, [row], options, avoids)[0]


def _each(rows: Sequence[Any], step: Callable[[Any], Row]) -> list[Row | RecourseError]:
    """Take each row one step further, and add the time to its own. An error stops that row alone."""
    stepped: list[Row | RecourseError] = []
    for row in rows:
        started = time.perf_counter()
        try:
            if not isinstance(row, RecourseError):
                row = step(row)
                row.seconds += time.perf_counter() - started
            stepped.append(row)
        except RecourseError as error:
            stepped.append(error)
    return stepped


def _judged(
    model: Condition, rows: list[Row | RecourseError], is_due: Callable[[Row], bool]
) -> list[Row | RecourseError]:
    """Put the rows that are due to the model's own judge in one call, and share its time among them."""
    due = {
        at: (row, row.latest)
        for at, row in enumerate(rows)
        if isinstance(row, Row) and is_due(row) and row.latest is not None
    }
    started, judged = time.perf_counter(), list(rows)
    verdicts = accepted_or_error([model], [state for _, state in due.values()])
    share = (time.perf_counter() - started) / max(len(due), 1)
    for (at, (row, _)), verdict in zip(due.items(), verdicts, strict=True):
        if isinstance(verdict, RecourseError):
            judged[at] = verdict
        else:
            row.is_accepted, row.seconds = verdict, row.seconds + share
    return judged


def _with_policy(row: Row) -> Row:
    """For a row that the model has just judged."""
    failed = [policy.text for policy in row.compiled.world.policy if not holds(policy, row.state)]
    row.rejected_by = tuple(failed if row.is_accepted else [THE_MODEL, *failed])
    row.is_accepted = not row.rejected_by
    return row


def _searched(row: Row, options: Options, avoids: Avoided, collector: Collector) -> Row:
    deadline = Deadline.after(options.seconds - row.seconds)
    collector.watch(deadline)
    row.search = search_for(row, options, avoids, deadline)
    return row


def _confirmed(row: Row) -> Row:
    if row.search and row.search.query and not row.search.chance and (best := row.search.bracket.best):
        if not (row.is_accepted and all(holds(policy, best.new) for policy in row.compiled.world.policy)):
            raise contradiction()
        for scenario in row.search.query.scenarios[1:]:
            if scenario.is_intended:
                new = simulate(scenario.person, best.plan)
                if not accepted(scenario.acceptance, [new])[0]:
                    raise contradiction()
    return row


def as_result(answer: Result | RecourseError, options: Options) -> Result:
    """In a batch, a bad row is a result like any other."""
    if isinstance(answer, Result):
        return answer
    return Result(status="error", method=options.method, epsilon=float(options.epsilon), message=str(answer))
