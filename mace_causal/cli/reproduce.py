"""`mace-causal reproduce`: the papers' figures beside ours."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mace_causal.cli import flags
from mace_causal.spec.errors import RecourseError, unknown

_PARTS = ("karimi-2021", "karimi-2020", "koenig-2023")
_FOLLOW_UPS = "For karimi-2020 and koenig-2023"
_ADVICE = "Replace it with --overwrite, or give --out another folder."


def reproduce(
    part: Annotated[
        str,
        Argument(
            help="karimi-2021 (minimal interventions), karimi-2020 (imperfect causal knowledge) or "
            "koenig-2023 (improvement-focused recourse)."
        ),
    ] = _PARTS[0],
    out: Annotated[Path | None, Option(help="A folder to save the tables and the figure in.")] = None,
    overwrite: flags.Overwrite = False,
    jobs: flags.Jobs = 1,
    seeds: Annotated[int, Option(min=1, help="How many seeds to run, from 0.")] = 5,
    people: Annotated[
        int, Option(min=1, help="Rejected people per seed. The three papers have 50, 100 and 200.")
    ] = 50,
    tables: Annotated[
        list[str] | None,
        Option("--table", help="Only this table, such as linear. Repeat it.", rich_help_panel=_FOLLOW_UPS),
    ] = None,
    time_limit: Annotated[
        float | None, Option(help="Seconds per person; 60 by default.", rich_help_panel=_FOLLOW_UPS)
    ] = None,
) -> None:
    """Work out a paper's figures again, offline, and show them beside the published ones."""
    from mace_causal.runtime.pool import count_jobs

    if part not in _PARTS:
        raise unknown("part", part, _PARTS)
    workers = count_jobs(jobs, "--jobs")
    if part != _PARTS[0]:
        limit = 60 if time_limit is None else time_limit
        return _follow_up(part, tables or [], out, overwrite, workers, seeds, people, limit)
    if tables or time_limit is not None:
        raise RecourseError(
            f"--table and --time-limit are for {_PARTS[1]} and {_PARTS[2]}. Name one of these."
        )

    from mace_causal.studies import folder, reproduction

    if out is not None:
        folder.claim(out, reproduction.FILES, replace=overwrite, advice=_ADVICE)
    results, files = reproduction.reproduce(seeds, people, workers, _note)
    print("\n".join(table.markdown() for table in results), end="")
    if out is not None:
        folder.save(out, files)
        _note(f"Saved in {out}.")


def _follow_up(
    part: str,
    chosen: list[str],
    out: Path | None,
    overwrite: bool,
    workers: int,
    seeds: int,
    people: int,
    time_limit: float,
) -> None:
    from mace_causal.studies import folder
    from mace_causal.studies.follow_ups.karimi_2020 import KARIMI_2020
    from mace_causal.studies.follow_ups.koenig_2023 import KOENIG_2023
    from mace_causal.studies.follow_ups.running import Size

    study = next(each for each in (KARIMI_2020, KOENIG_2023) if each.name == part)
    for name in chosen:
        if name not in study.tables:
            raise unknown("--table", name, study.tables, part)
    if not 0 < time_limit < float("inf"):
        raise RecourseError(f"--time-limit must be a finite number of seconds above 0, not {time_limit}.")
    names = list(dict.fromkeys(chosen or study.tables))
    if out is not None:
        folder.claim(
            out, [file for name in names for file in study.files(name)], replace=overwrite, advice=_ADVICE
        )
    for at, name in enumerate(names):
        try:
            table, files = study.reproduce(name, Size(seeds, people, time_limit), workers, _note)
        except KeyboardInterrupt:
            _note(f"\nStopped. For the tables that are left, give --table {' --table '.join(names[at:])}.")
            raise typer.Exit(130) from None
        if out is not None:
            folder.save(out, files)
            _note(f"Saved {name} in {out}.")
        print(table.markdown(), flush=True)
    print(textwrap.fill(study.notes, 100))


def _note(text: str) -> None:
    print(text, file=sys.stderr)
