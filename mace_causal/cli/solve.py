"""`mace-causal solve`: a plan for each person in a file."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from mace_causal.cli import flags
from mace_causal.cli.progress import interruptible, progress, summary
from mace_causal.spec.errors import RecourseError

if TYPE_CHECKING:
    from mace_causal.files.fingerprint import Choice
    from mace_causal.files.tables import TableOptions

_FREE_TO_CHANGE = ("out", "jobs", "scheduler", "resume", "overwrite", "allow_pickle")
"""The flags that decide no result. Every other flag must stay as it was for a run to resume."""

Out = Annotated[Path | None, Option(help="Write the results to a .jsonl, .csv or .parquet file.")]
Alternatives = Annotated[int | None, Option(metavar="K", min=1, help="Up to K different plans per person.")]
Loosen = Annotated[
    bool, Option("--loosen", help="Where there is no plan, say which bound would have to move.")
]
Ranges = Annotated[
    bool,
    Option("--ranges", help="Save how far each action may stray. With an overshoot, that is always saved."),
]


def solve(
    context: typer.Context,
    problem: flags.ProblemFile,
    rows: flags.RowsFile,
    out: Out = None,
    id_column: flags.IdColumn = None,
    method: flags.Method = "mint",
    epsilon: flags.Epsilon = 1e-4,
    time_limit: flags.TimeLimit = 60,
    engine: flags.Engine = "auto",
    alternatives: Alternatives = None,
    ranges: Ranges = False,
    overshoot: flags.Overshoot = None,
    drift: flags.Drift = None,
    radius: flags.Radius = None,
    plain: flags.Plain = False,
    confidence: flags.Level = None,
    over: flags.Over = None,
    samples: flags.Samples = None,
    seed: flags.DrawSeed = None,
    loosen: Loosen = False,
    no_reasons: flags.NoReasons = False,
    preferences: flags.Preferences = None,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    allow_pickle: flags.AllowPickle = False,
    separator: flags.Separator = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    encoding: flags.Encoding = None,
    header_row: flags.HeaderRow = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
    percent: flags.Percent = None,
    columns: flags.Columns = None,
) -> None:
    """Find the cheapest plan for each person in a file."""
    from mace_causal.cli.workers import open_pool

    if resume and out is None:
        raise RecourseError("--resume goes on with a results file. Name it with --out.")
    with interruptible(resumable=out is not None), open_pool(jobs, scheduler) as pool:
        # Only now, so that the first worker does its own imports in the meantime.
        from mace_causal.files.checkpoint.output import Output
        from mace_causal.files.evidence import evidence_for_file
        from mace_causal.files.problems import load_problem, problem_inputs, problem_table
        from mace_causal.files.problems.data import read_applicants
        from mace_causal.files.results import continuing, format_of, writing
        from mace_causal.files.solve_file import Portfolio, fingerprint_of
        from mace_causal.problem import default_robust, digests_of, prepared
        from mace_causal.runtime.chunks import in_order
        from mace_causal.solving.options import Options

        if out:
            format_of(out)
        options = Options(
            method,
            epsilon,
            time_limit,
            engine,
            with_ranges=ranges or (out is None and confidence is None),
            preferences=preferences,
            with_reasons=not no_reasons,
            confidence=flags.confidence_of(confidence, over=over, samples=samples, seed=seed),
        )
        given = flags.table_options(
            separator, decimal, thousands, encoding, header_row, sheet, missing, percent, columns
        )
        table = flags.over(problem_table(problem), given)
        loaded = load_problem(problem, allow_pickle=allow_pickle)
        robust = flags.robust_over(default_robust(loaded), overshoot, drift, radius, plain)
        compiled, options = prepared(loaded, replace(options, robust=robust))
        people = read_applicants(rows, loaded, table, id_column, preferences)
        work = Portfolio(compiled, options, rows, len(people), alternatives, loosen, digests_of(loaded))
        if out is None:
            tally = _print(in_order(work, enumerate(people), pool), len(people))
        else:
            inputs, form = problem_inputs(problem), writing(out, work.columns)
            evidence = evidence_for_file(loaded, rows)
            with (
                Output(
                    out,
                    fingerprint_of(inputs, rows, _choices(context, given)),
                    inputs=[*inputs, rows],
                    resume=resume,
                    overwrite=overwrite,
                    began=evidence.time,
                    header=form.header,
                    convert=form.convert,
                ) as output,
                progress(len(people), output.done) as advance,
            ):
                if output.done:
                    print(f"Resuming after {output.done:,} of {len(people):,} rows.", file=sys.stderr)
                encode = continuing(out, work.columns).encode
                shared = {"evidence": replace(evidence, time=output.began or evidence.time).to_dict()}
                for records in in_order(work, islice(enumerate(people), output.done, None), pool):
                    output.write(b"".join(encode(saved | shared) for saved in records), records[0]["status"])
                    _report_error(records[0], output.tally)
                    advance()
                output.finish()
            tally = output.tally
    print(summary(tally) + (f" The results are in {out}." if out else ""), file=sys.stderr)
    raise typer.Exit(1 if tally.get("error") else 0)


def _choices(context: typer.Context, table: "TableOptions") -> dict[str, "Choice"]:
    """Read off the command itself, so that a new flag is in the checkpoint, with its default, at once."""
    from mace_causal.files.fingerprint import Choice

    # Table options count as they are understood: "tab" and "\t" are one separator.
    values = context.params | asdict(table)
    return {
        flag.opts[0]: Choice(values[flag.name], flag.default)
        for flag in context.command.params
        if flag.param_type_name == "option" and flag.name and flag.name not in _FREE_TO_CHANGE
    }


def _print(answers: Iterable[list[dict[str, Any]]], total: int) -> Mapping[str, int]:
    from mace_causal.results.result import Result

    tally: Counter[str] = Counter()
    # On a terminal the results are their own progress, and a bar would be drawn across them.
    with progress(total, bar=not sys.stdout.isatty()) as advance:
        for records in answers:
            for rank, saved in enumerate(records):
                heading = f"Row {saved['row']}" + ("" if saved["id"] is None else f" ({saved['id']})")
                heading += f", plan {rank + 1} of {len(records)}" if len(records) > 1 else ""
                print(f"{heading}\n{Result.from_dict(saved)}\n", flush=True)
            tally[records[0]["status"]] += 1
            advance()
    return tally


def _report_error(saved: Mapping[str, Any], tally: Mapping[str, int]) -> None:
    """The first few show at once, since a long run may be failing on every row."""
    if saved["status"] == "error" and tally["error"] <= 3:
        print(f"Error in row {saved['row']}: {saved['message']}", file=sys.stderr)
