"""What a long command says on standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import typer

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(total: int, done: int = 0, *, bar: bool = True) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each row. A terminal gets a bar, and a log a line now and then."""
    if bar and sys.stderr.isatty():
        from rich import progress as rich
        from rich.console import Console

        with rich.Progress(
            rich.BarColumn(),
            rich.MofNCompleteColumn(),
            rich.TimeElapsedColumn(),
            rich.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        ) as shown:
            task = shown.add_task("", total=total, completed=done)
            yield lambda: shown.advance(task)
        return
    said = time.monotonic()

    def advance() -> None:
        nonlocal done, said
        done += 1
        if time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            print(f"{done:,} of {total:,}", file=sys.stderr)

    yield advance


@contextmanager
def interruptible(resumable: bool) -> Iterator[None]:
    """On Ctrl-C, say how to go on, and exit as a shell expects."""
    try:
        yield
    except KeyboardInterrupt:
        advice = (
            "To go on, run the same command with --resume (and without --overwrite)."
            if resumable
            else "A run with --out FILE can be taken up again with --resume."
        )
        print(f"\nStopped. {advice}", file=sys.stderr)
        raise typer.Exit(130) from None


def summary(tally: Mapping[str, int]) -> str:
    total = sum(tally.values())
    counts = ", ".join(
        f"{tally[status]:,} {status}" for status in sorted(tally, key=lambda s: (-tally[s], s))
    )
    return f"{total:,} row{'' if total == 1 else 's'}{': ' if counts else ''}{counts}."
