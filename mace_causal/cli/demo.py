"""`mace-causal demo`."""

from importlib import import_module
from typing import Annotated

from typer import Argument

from mace_causal.spec.errors import unknown

DEMOS = ("loan", "paddy", "insurance", "lasting")


def demo(
    name: Annotated[str, Argument(metavar="[NAME]", help="loan, paddy, insurance or lasting.")] = "loan",
) -> None:
    """Solve a worked example. It needs no files."""
    if name not in DEMOS:
        raise unknown("demo", name, DEMOS)
    import_module(f"mace_causal.studies.demos.{name}").run()
