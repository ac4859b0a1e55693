"""`mace-causal check`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mace_causal.cli.flags import AllowPickle, Overwrite, ProblemFile
from mace_causal.spec.errors import RecourseError

_PICTURES = (".png", ".svg", ".pdf")


def check(
    problem_file: ProblemFile,
    graph: Annotated[
        Path | None, Option(help="Draw the causal graph around the outcome, as .png, .svg or .pdf.")
    ] = None,
    overwrite: Overwrite = False,
    allow_pickle: AllowPickle = False,
) -> None:
    """Print a problem as it is understood: model, features, rules, cost, and how well the equations fit."""
    if graph and graph.suffix.lower() not in _PICTURES:
        raise RecourseError(f"Cannot draw into {graph}. End its name in .png, .svg or .pdf.")
    if graph and graph.exists() and not overwrite:
        raise RecourseError(f"{graph} exists. Pass --overwrite to replace it, or choose another name.")

    from mace_causal.files.problems import load_problem
    from mace_causal.files.problems.schema import read_keys
    from mace_causal.report.check import understanding

    keys = read_keys(problem_file)
    if graph and keys.outcome is None:
        raise RecourseError(f"--graph draws the causes of an outcome. Add [outcome] to {problem_file}.")
    problem = load_problem(problem_file, allow_pickle=allow_pickle)
    print(understanding(problem, keys))
    if keys.outcome:
        stability = problem.stability()
        print(f"\n{stability}")
        if graph:
            stability.plot().savefig(graph, bbox_inches="tight")
