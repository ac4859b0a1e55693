"""The `mace-causal` command. Each command is a module here that imports the engine only once it runs."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from mace_causal.spec.errors import RecourseError

COMMANDS = (
    "demo",
    "init",
    "check",
    "solve",
    "verify",
    "letters",
    "audit",
    "experiment",
    "reproduce",
    "compile",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mace-causal {version('mace-causal')}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """The cheapest thing a rejected person can do to be accepted, with a proof that nothing is cheaper."""


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 1 when some rows failed or a check did not hold, 2 for bad usage or input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_overview)
    for name in COMMANDS:
        app.command()(getattr(import_module(f"{__name__}.{name}"), name))
    try:
        app(arguments, prog_name="mace-causal")
    except RecourseError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again while flushing on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"Error: {place}{error.strerror or error}.", file=sys.stderr)
        sys.exit(2)
