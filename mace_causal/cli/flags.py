"""The arguments and flags that several commands share."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mace_causal.spec.errors import RecourseError

if TYPE_CHECKING:
    from mace_causal.files.tables import TableOptions
    from mace_causal.spec.confidence import Confidence
    from mace_causal.spec.robust import Robust

ProblemFile = Annotated[Path, Argument(metavar="PROBLEM", help="A problem file (TOML).")]
RowsFile = Annotated[Path, Argument(metavar="ROWS", help="The people: CSV, TSV, Parquet, xlsx or JSON.")]
AllowPickle = Annotated[
    bool,
    Option("--allow-pickle", help="Load pickle and joblib models, which can run any code. Only your own."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
IdColumn = Annotated[str | None, Option("--id", help="A column to carry into the output, as text.")]
Preferences = Annotated[
    str | None,
    Option(metavar="COLUMN", help="A column of JSON with each person's own roles, limits and weights."),
]
NoReasons = Annotated[
    bool, Option("--no-reasons", help="Where there is no plan, do not work out what rules one out.")
]

Method = Annotated[str, Option(help="mint, mace (ignores causes), or mar, ear or icr (improve the outcome).")]
Epsilon = Annotated[float, Option(help="How near the optimum a plan must be proved to be.")]
TimeLimit = Annotated[float, Option(help="Seconds per person.")]
Engine = Annotated[str, Option(help="auto, smt, milp, boxes, or with a confidence, scenarios.")]
Jobs = Annotated[int, Option(help="Processes to run; -1 for one per core.")]
Resume = Annotated[bool, Option("--resume", help="Go on with an interrupted run.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]

_ROBUST = "Plans that hold (these win over the problem file's robust table)"
Overshoot = Annotated[
    float | None,
    Option(
        help="Plans must work though each action goes further by this share: 1 for up to double, or inf.",
        rich_help_panel=_ROBUST,
    ),
]
Drift = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=SIZE",
        help="Plans must work though this feature is off by this much. Repeat it for others.",
        rich_help_panel=_ROBUST,
    ),
]
Radius = Annotated[
    float | None,
    Option(
        help="Plans must work though each real value is off by this share of its range.",
        rich_help_panel=_ROBUST,
    ),
]
Plain = Annotated[
    bool, Option("--plain", help="Ignore the problem file's robust table.", rich_help_panel=_ROBUST)
]

_NOISE = "Plans that work with a probability"
Level = Annotated[
    float | None,
    Option(
        "--confidence",
        help="Plans must work with at least this probability, such as 0.9, given the SCM's noise.",
        rich_help_panel=_NOISE,
    ),
]
Over = Annotated[
    str | None,
    Option(
        help="individual (the default) keeps each person's own noise; subpopulation draws it afresh.",
        rich_help_panel=_NOISE,
    ),
]
Samples = Annotated[
    int | None,
    Option(help="Scenarios to draw where there is no closed form; 200 by default.", rich_help_panel=_NOISE),
]
DrawSeed = Annotated[
    int | None, Option("--seed", help="The seed of those draws; 0 by default.", rich_help_panel=_NOISE)
]

_TABLE = "Reading tables (detected unless given)"
Separator = Annotated[str | None, Option(help="The character between cells.", rich_help_panel=_TABLE)]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,", rich_help_panel=_TABLE)]
Thousands = Annotated[str | None, Option(help="The mark between thousands.", rich_help_panel=_TABLE)]
Encoding = Annotated[str | None, Option(help="The text encoding, such as cp1252.", rich_help_panel=_TABLE)]
HeaderRow = Annotated[int | None, Option(help="The line of the header, from 1.", rich_help_panel=_TABLE)]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.", rich_help_panel=_TABLE)]
Missing = Annotated[
    list[str] | None, Option(help="Another spelling of a missing value.", rich_help_panel=_TABLE)
]
Percent = Annotated[
    list[str] | None,
    Option(
        help="points if 10% is 10, fraction if it is 0.1. For one column: rate=points.",
        rich_help_panel=_TABLE,
    ),
]
Columns = Annotated[
    str | None, Option(help="For a file with no header, its columns in order: a,b,c.", rich_help_panel=_TABLE)
]


def robust_over(
    in_file: "Robust | None",
    overshoot: float | None,
    drift: list[str] | None,
    radius: float | None,
    plain: bool,
) -> "Robust | None":
    """Each flag wins over its key under [robust], and `--drift` over that of its own feature."""
    from mace_causal.spec.robust import Robust

    table = None if plain else in_file
    if overshoot is None and radius is None and not drift:
        return table
    table = table or Robust()
    return replace(
        table,
        overshoot=table.overshoot if overshoot is None else overshoot,
        radius=table.radius if radius is None else radius,
        drift={**table.drift, **dict(map(_drift, drift or ()))},
    )


def confidence_of(level: float | None, **details: Any) -> "Confidence | None":
    """`details` are the flags that go with `--confidence`, each None unless it is given."""
    from mace_causal.spec.confidence import Confidence

    given = {key: value for key, value in details.items() if value is not None}
    if level is None and given:
        raise RecourseError(
            f"--{next(iter(given))} goes with --confidence. Add that, as in --confidence 0.9."
        )
    return None if level is None else Confidence(level, **given)


def _drift(entry: str) -> tuple[str, float]:
    name, _, size = entry.rpartition("=")
    with suppress(ValueError):
        if name.strip():
            return name.strip(), float(size)
    raise RecourseError(f"--drift takes one feature and a plain number, as in balance=250, not {entry!r}.")


def table_options(
    separator: str | None,
    decimal: str | None,
    thousands: str | None,
    encoding: str | None,
    header_row: int | None,
    sheet: str | None,
    missing: list[str] | None,
    percent: list[str] | None,
    columns: str | None,
) -> "TableOptions":
    from mace_causal.files.tables import TableOptions

    return TableOptions(
        separator=separator,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
        header_row=header_row,
        sheet=sheet,
        missing=tuple(missing or ()),
        percent=tuple(percent or ()),
        columns=(columns,) if columns else (),
    )


def over(in_file: "TableOptions", given: "TableOptions") -> "TableOptions":
    """Flags win over the problem file. The two marks of a number go together."""
    chosen = {name: value for name, value in asdict(given).items() if value not in (None, ())}
    if given.percent and all("=" in entry for entry in given.percent):
        chosen["percent"] = in_file.percent + given.percent  # The other columns keep their reading.
    if given.columns:
        chosen.setdefault("header_row", None)
    marks: dict[str, Any] = {"decimal": None, "thousands": None}
    return replace(in_file, **(marks | chosen if marks.keys() & chosen else chosen))
