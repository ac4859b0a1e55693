"""`mace-causal audit`: who has recourse, at what cost, and how groups differ."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from mace_causal.cli import flags
from mace_causal.cli.progress import progress, summary
from mace_causal.spec.errors import RecourseError

By = Annotated[str | None, Option(metavar="COLUMN", help="The column whose groups are compared.")]
Out = Annotated[Path, Option(help="A .html page, with its .json beside it; or a .json file alone.")]
Twins = Annotated[bool, Option(help="Also solve each person's counterfactual twin in every other group.")]
Lasting = Annotated[
    bool, Option(help="Also find how many plain plans an overshoot breaks, and the price of curing that.")
]
Seed = Annotated[int, Option(min=0, help="The seed of the confidence intervals.")]


def audit(
    problem: flags.ProblemFile,
    rows: flags.RowsFile,
    by: By = None,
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
    from mace_causal.files.problems import load_problem, problem_inputs, problem_table
    from mace_causal.problem import default_robust, prepared
    from mace_causal.report.applicants import read_roster, solve_roster, with_fates
    from mace_causal.report.audit import audit_figures
    from mace_causal.report.overshoot import Overshooting
    from mace_causal.report.page import audit_page, lasting_lines
    from mace_causal.report.robust_words import cases_in_words
    from mace_causal.runtime.pool import Processes, count_jobs
    from mace_causal.solving.options import Options

    if out.suffix.lower() not in (".html", ".htm", ".json"):
        raise RecourseError(f"An audit is written as .html or .json, not as {out.name!r}. Rename --out.")
    outputs = [out] if out.suffix.lower() == ".json" else [out.with_suffix(".json"), out]
    inputs = [*problem_inputs(problem), rows]
    for path in outputs:
        _require_free(path, inputs, overwrite)
    options = Options(method=method, epsilon=epsilon, time_limit=time_limit, engine=engine)
    jobs = count_jobs(jobs, "--jobs")
    given = flags.table_options(
        separator, decimal, thousands, encoding, header_row, sheet, missing, percent, columns
    )
    loaded = load_problem(problem, allow_pickle=allow_pickle)
    robust = flags.robust_over(default_robust(loaded), overshoot, drift, radius, plain)
    options = replace(options, robust=robust)
    overshooting = Overshooting(*prepared(loaded, options))
    world = overshooting.compiled.world
    roster = read_roster(rows, loaded, flags.over(problem_table(problem), given), by, id_column)
    pairs = roster.twins() if twins else []
    steps = len(roster.rows) * (2 if lasting else 1) + len(pairs)
    with closing(Processes(jobs)) if jobs > 1 else nullcontext() as pool, progress(steps) as advance:
        applicants = solve_roster(loaded, roster, pairs, options, pool, advance)
        if lasting:
            applicants = with_fates(overshooting, roster, applicants, pool, advance)

    tested = overshooting.overshoot if lasting else None
    figures = audit_figures(world, roster, applicants, options, tested, seed)
    for path in outputs:
        is_json = path.suffix.lower() == ".json"
        text = (
            json.dumps(figures, indent=1, allow_nan=False) + "\n"
            if is_json
            else audit_page(figures, world, robust)
        )
        # Again, since a long run leaves time for a file to appear.
        _require_free(path, inputs, overwrite)
        _write(path, text)

    faults = list(_faults(figures["people"]))
    for place, message in faults[:3]:
        print(f"Error in {place}: {message}", file=sys.stderr)
    tally = {status: count for status, count in figures["overall"]["statuses"].items() if count}
    print(f"{summary(tally)} The audit is in {' and '.join(map(str, reversed(outputs)))}.", file=sys.stderr)
    if cases := list(cases_in_words(robust)) if robust else []:
        print(f"A plan counts only if it holds under {'; '.join(cases)}.", file=sys.stderr)
    for line in lasting_lines(figures):
        print(line, file=sys.stderr)
    raise typer.Exit(1 if faults else 0)


def _faults(people: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Where each error is, and its message. The rows' own come first."""
    yield from ((f"row {p['row']}", p["message"]) for p in people if p["status"] == "error")
    for person in people:
        if person["status"] == "error":
            continue
        for twin in person["twins"]:
            if twin["status"] == "error":
                yield f"the twin of row {person['row']}", twin["message"]
        if person["lasting"] and person["lasting"]["verdict"] == "error":
            yield f"testing the plain plan of row {person['row']}", person["lasting"]["message"]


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
