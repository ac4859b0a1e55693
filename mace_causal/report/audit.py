"""An audit from start to end, for `mc.audit` and for the command."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from copy import deepcopy
from dataclasses import replace
from html import escape
from numbers import Integral
from typing import Any, TypeAlias, Unpack

import pandas as pd

from mace_causal.files.evidence import evidence_for_frame
from mace_causal.problem import Problem, compiled_of, default_robust, prepared
from mace_causal.report.applicants import solve_roster, with_fates
from mace_causal.report.figures import audit_figures
from mace_causal.report.overshoot import Overshooting
from mace_causal.report.page import audit_page
from mace_causal.report.roster import Roster, roster_of
from mace_causal.report.text import error_lines, finding_lines
from mace_causal.results.evidence import Evidence
from mace_causal.runtime.pool import Processes, count_jobs
from mace_causal.solving.options import Options, SolveOptions
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.frames import from_polars
from mace_causal.spec.robust import Robust
from mace_causal.spec.world import World

Progress: TypeAlias = Callable[[int], AbstractContextManager[Callable[[], None]]]
"""Given the number of steps, it provides the function to call after each."""


class Audit:
    """What an audit found. See docs/audit.md."""

    def __init__(self, figures: dict[str, Any], world: World, robust: Robust | None) -> None:
        self._figures, self._world, self._robust = figures, world, robust

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as in the command's JSON file."""
        return deepcopy(self._figures)

    def to_frame(self) -> pd.DataFrame:
        """The main figures, with a row for each group. Without groups, the one row is everyone."""
        gaps = {gap["group"]: gap for gap in self._figures["gaps"]}
        lines = self._figures["groups"] or [{"group": "everyone", **self._figures["overall"]}]
        index = pd.Index([line["group"] for line in lines], dtype=object, name=self._figures["by"])
        return pd.DataFrame([_flat(line, gaps.get(line["group"], {})) for line in lines], index=index)

    def to_html(self) -> str:
        """The page, which needs no other file."""
        return audit_page(self._figures, self._world, self._robust)

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        return (
            '<iframe title="Recourse audit" sandbox="allow-scripts" style="width:100%;height:720px;border:0" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
        )

    def __repr__(self) -> str:
        overall = self._figures["overall"]
        counts = ", ".join(f"{count:,} {status}" for status, count in overall["statuses"].items() if count)
        findings = [*finding_lines(self._figures, self._robust), *error_lines(self._figures)]
        return "\n".join([f"An audit of {overall['people']:,}: {counts}.", *findings])


def _flat(summary: dict[str, Any], gap: dict[str, Any]) -> dict[str, Any]:
    row = {key: summary[key] for key in ("people", "judged", "rejected", "plans")}
    estimates = {key: summary[key] for key in ("accepted", "recourse", "median_cost", "mean_cost")}
    estimates |= {key: gap.get(key) for key in ("accepted_ratio", "recourse_ratio")}
    for key, found in estimates.items():
        for part, column in (("value", key), ("low", f"{key}_low"), ("high", f"{key}_high")):
            row[column] = float("nan") if not found or found[part] is None else found[part]
    return row


def audit(
    problem: Problem,
    rows: Any,
    by: str | None = None,
    *,
    reference: Any = None,
    twins: bool = True,
    lasting: bool = True,
    reasons: bool = True,
    seed: int = 0,
    n_jobs: int = 1,
    **options: Unpack[SolveOptions],
) -> Audit:
    """Who has recourse, at what cost, and how the groups of the column `by` differ from `reference`."""
    if not isinstance(problem, Problem):
        raise RecourseError(
            f"An audit takes a Problem, not {type(problem).__name__}. For a file, use load_problem first."
        )
    if not (isinstance(seed, Integral) and seed >= 0):
        raise RecourseError(f"seed must be a whole number, at least 0, not {seed!r}.")
    rows, given = from_polars(rows), Options.of(options)
    checked = replace(given, robust=given.robust or default_robust(problem), with_reasons=reasons)
    column = checked.preferences if isinstance(checked.preferences, str) else None
    return run_audit(
        problem,
        roster_of(rows, compiled_of(problem).world, by, column),
        checked,
        evidence_for_frame(problem, rows),
        reference=reference,
        twins=twins,
        lasting=lasting,
        seed=int(seed),
        jobs=count_jobs(n_jobs, "n_jobs"),
        progress=lambda steps: nullcontext(lambda: None),
    )


def run_audit(
    problem: Problem,
    roster: Roster,
    options: Options,
    evidence: Evidence,
    *,
    reference: Any,
    twins: bool,
    lasting: bool,
    seed: int,
    jobs: int,
    progress: Progress,
) -> Audit:
    reference = roster.reference(reference)
    lasting = lasting and not options.confidence  # An overshoot is judged only where plans are certain.
    overshooting = Overshooting(*prepared(problem, options))
    pairs = roster.twins() if twins else []
    steps = len(roster.rows) * (2 if lasting else 1) + len(pairs)
    with closing(Processes(jobs)) if jobs > 1 else nullcontext() as pool, progress(steps) as advance:
        applicants = solve_roster(problem, roster, pairs, options, pool, advance)
        if lasting:
            applicants = with_fates(overshooting, roster, applicants, pool, advance)
    world, tested = overshooting.compiled.world, overshooting.overshoot if lasting else None
    figures = audit_figures(world, roster, reference, applicants, options, twins, tested, seed)
    return Audit(figures | {"evidence": evidence.to_dict()}, world, options.robust)
