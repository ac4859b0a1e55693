"""`mace-causal reproduce`: the papers' figures beside ours."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from mace_causal.cli import flags


def reproduce(
    out: Annotated[Path | None, Option(help="A folder to save the tables and the figure in.")] = None,
    overwrite: flags.Overwrite = False,
    jobs: flags.Jobs = 1,
    seeds: Annotated[int, Option(min=1, help="How many seeds to run, from 0.")] = 5,
    people: Annotated[int, Option(min=1, help="Rejected people per seed. The paper has 50.")] = 50,
) -> None:
    """Work out the papers' figures again on Z3, offline, and show them beside the published ones."""
    from mace_causal.runtime.pool import count_jobs
    from mace_causal.studies import folder, reproduction

    workers = count_jobs(jobs, "--jobs")
    if out is not None:
        advice = "Replace it with --overwrite, or give --out another folder."
        folder.claim(out, reproduction.FILES, replace=overwrite, advice=advice)
    tables, files = reproduction.reproduce(seeds, people, workers, lambda note: print(note, file=sys.stderr))
    print("\n".join(table.markdown() for table in tables), end="")
    if out is not None:
        folder.save(out, files)
        print(f"Saved in {out}.", file=sys.stderr)
