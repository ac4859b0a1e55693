"""`mace-causal experiment`: a grid of settings, from a file or from flags."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mace_causal.cli import flags
from mace_causal.cli.progress import interruptible, progress, summary


def _axis(flag: str, meaning: str) -> Any:
    return Option(flag, help=meaning, rich_help_panel="The grid (repeat a flag for more values)")


def experiment(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="An experiment file (TOML). Flags win over it.")
    ] = None,
    datasets: Annotated[
        list[str] | None,
        _axis(
            "--dataset",
            "german (default), salary, adult, credit, compas, a world such as loan, or a problem file.",
        ),
    ] = None,
    models: Annotated[
        list[str] | None, _axis("--model", "logistic (default), tree, forest or network.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        _axis("--method", "mint (default), mace, mar, ear, icr, or your own module:function."),
    ] = None,
    scms: Annotated[
        list[str] | None,
        _axis(
            "--scm", "To plan under: own (default), a mechanism to fit, such as linear, or a problem file."
        ),
    ] = None,
    confidences: Annotated[
        list[float] | None, _axis("--confidence", "The probability with which plans must work; 0 for none.")
    ] = None,
    over: Annotated[
        list[str] | None, _axis("--over", "Whose noise it is over: individual (default) or subpopulation.")
    ] = None,
    robust: Annotated[
        list[str] | None,
        _axis("--robust", "none, own, or such as radius=0.01, overshoot=1 or drift.balance=250."),
    ] = None,
    costs: Annotated[list[str] | None, _axis("--cost", "l0, l1, l2, linf or percentile.")] = None,
    epsilons: Annotated[
        list[float] | None, _axis("--epsilon", "The gap to prove; 0.0001 by default.")
    ] = None,
    engines: Annotated[
        list[str] | None,
        _axis("--engine", "auto (default), smt, milp, boxes, or under a confidence, scenarios."),
    ] = None,
    seeds: Annotated[list[int] | None, _axis("--seed", "For the split and the model; 0 by default.")] = None,
    judge: Annotated[
        str | None, Option(help="The SCM that judges all plans; as --scm, own by default.")
    ] = None,
    samples: Annotated[int | None, Option(help="Scenarios to draw for a confidence; 200 by default.")] = None,
    people: Annotated[int | None, Option(help="Rejected people per setting; 50 by default.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds per person; 60 by default.")] = None,
    data_dir: Annotated[Path | None, Option(help="The folder that holds credit.csv and compas.csv.")] = None,
    out: Annotated[Path, Option(help="The folder for the records, tables and figures.")] = Path("results"),
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    allow_pickle: flags.AllowPickle = False,
) -> None:
    """Compare models, methods, costs and engines on many people, with tables and figures."""
    from mace_causal.cli.workers import open_pool

    chosen: dict[str, Any] = {"datasets": datasets, "models": models, "methods": methods, "costs": costs}
    chosen |= {"epsilons": epsilons, "engines": engines, "seeds": seeds, "scms": scms, "robust": robust}
    chosen |= {"confidences": confidences, "over": over, "samples": samples, "judge": judge}
    with interruptible(resumable=True), open_pool(jobs, scheduler) as pool:
        from mace_causal.studies.experiment import Experiment
        from mace_causal.studies.grid import read_grid

        study = Experiment(
            read_grid(file, {**chosen, "people": people, "time_limit": time_limit}),
            file.stem if file else "experiment",
            out,
            data_dir=data_dir,
            allow_pickle=allow_pickle,
            resume=resume,
            overwrite=overwrite,
        )
        with study.open() as output:
            if output.done:
                print(f"Resuming after {output.done:,} of {study.size:,} rows.", file=sys.stderr)
            with progress(study.size, output.done) as advance:
                for record in study.run(output, pool):
                    # The first few show at once, since a long run may be failing on every row.
                    if record["status"] == "error" and output.tally["error"] <= 3:
                        place = "{dataset}, {model}, {method}".format_map(record["cell"])
                        print(f"Error in {place}, row {record['row']}: {record['message']}", file=sys.stderr)
                    advance()
            tables = study.report()
    print("\n".join(table.markdown() for table in tables if table.name != "summary"), end="")
    print(f"{summary(output.tally)} The records, tables and figures are in {out}.", file=sys.stderr)
    raise typer.Exit(1 if output.tally.get("error") else 0)
