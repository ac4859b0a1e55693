"""`mace-causal audit`: who has recourse, at what cost, and how groups differ."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mace_causal.cli import flags
from mace_causal.cli.progress import progress, summary
from mace_causal.spec.errors import RecourseError

By = Annotated[str | None, Option(metavar="COLUMN", help="The column whose groups are compared.")]
Reference = Annotated[
    str | None,
    Option(metavar="GROUP", help="The group that the others are compared with. By default, the largest."),
]
Out = Annotated[Path, Option(help="A .html page, with its .json beside it; or a .json file alone.")]
Twins = Annotated[bool, Option(help="Also solve each person's counterfactual twin in every other group.")]
Lasting = Annotated[
    bool, Option(help="Also find how many plain plans an overshoot breaks, and the price of curing that.")
]
Seed = Annotated[int, Option(min=0, help="The seed of the confidence intervals, and of any scenarios.")]


def audit(
    problem: flags.ProblemFile,
    rows: flags.RowsFile,
    by: By = None,
    reference: Reference = None,
    out: Out = Path("audit.html"),
    twins: Twins = True,
    lasting: Lasting = True,
    seed: Seed = 0,
    id_column: flags.IdColumn = None,
    method: flags.Method = "mint",
    epsilon: flags.Epsilon = 1e-4,
    time_limit: flags.TimeLimit = 60,
    engine: flags.Engine = "auto",
    overshoot: flags.Overshoot = None,
    drift: flags.Drift = None,
    radius: flags.Radius = None,
    plain: flags.Plain = False,
    confidence: flags.Level = None,
    over: flags.Over = None,
    samples: flags.Samples = None,
    no_reasons: flags.NoReasons = False,
    preferences: flags.Preferences = None,
    jobs: flags.Jobs = 1,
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
    """Report who has recourse, at what cost, and how groups differ, as one page and as JSON."""
    from mace_causal.files.evidence import evidence_for_file
    from mace_causal.files.problems import load_problem, problem_inputs, problem_table
    from mace_causal.problem import default_robust
    from mace_causal.report.audit import run_audit
    from mace_causal.report.roster import read_roster
    from mace_causal.report.text import error_lines, finding_lines
    from mace_causal.runtime.pool import count_jobs
    from mace_causal.solving.options import Options

    if out.suffix.lower() not in (".html", ".htm", ".json"):
        raise RecourseError(f"An audit is written as .html or .json, not as {out.name!r}. Rename --out.")
    outputs = [out] if out.suffix.lower() == ".json" else [out.with_suffix(".json"), out]
    inputs = [*problem_inputs(problem), rows]
    for path in outputs:
        _require_free(path, inputs, overwrite)
    wanted = flags.confidence_of(confidence, over=over, samples=samples)
    options = Options(
        method,
        epsilon,
        time_limit,
        engine,
        preferences=preferences,
        with_reasons=not no_reasons,
        confidence=wanted and replace(wanted, seed=seed),
    )
    jobs = count_jobs(jobs, "--jobs")
    given = flags.table_options(
        separator, decimal, thousands, encoding, header_row, sheet, missing, percent, columns
    )
    loaded = load_problem(problem, allow_pickle=allow_pickle)
    robust = flags.robust_over(default_robust(loaded), overshoot, drift, radius, plain)
    found = run_audit(
        loaded,
        read_roster(rows, loaded, flags.over(problem_table(problem), given), by, id_column, preferences),
        replace(options, robust=robust),
        evidence_for_file(loaded, rows),
        reference=reference,
        twins=twins,
        lasting=lasting,
        seed=seed,
        jobs=jobs,
        progress=progress,
    )
    figures = found.to_dict()
    for path in outputs:
        is_json = path.suffix.lower() == ".json"
        text = json.dumps(figures, indent=1, allow_nan=False) + "\n" if is_json else found.to_html()
        # Again, since a long run leaves time for a file to appear.
        _require_free(path, inputs, overwrite)
        _write(path, text)

    errors = error_lines(figures)
    tally = {status: count for status, count in figures["overall"]["statuses"].items() if count}
    done = f"{summary(tally)} The audit is in {' and '.join(map(str, reversed(outputs)))}."
    print(*errors, done, *finding_lines(figures, robust), sep="\n", file=sys.stderr)
    raise typer.Exit(1 if errors else 0)


def _require_free(path: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise RecourseError(f"There is no folder {path.parent}. Make it, or choose another --out.")
    if not path.exists():
        if not os.access(path.parent, os.W_OK):
            raise RecourseError(f"The folder {path.parent} cannot be written to. Choose another --out.")
    elif not path.is_file():
        raise RecourseError(f"{path} is not a file. Choose another --out.")
    elif any(source.exists() and path.samefile(source) for source in inputs):
        raise RecourseError(f"{path} is one of the audit's inputs. Choose another --out.")
    elif not overwrite:
        raise RecourseError(f"{path} exists. Choose another --out, or replace it with --overwrite.")


def _write(path: Path, text: str) -> None:
    """All or nothing, so that a full disk does not cost the earlier audit."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
