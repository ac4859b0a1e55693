"""`mace-causal init`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mace_causal.cli import flags
from mace_causal.spec.errors import RecourseError


def _functions(given: list[str]) -> dict[str, Any]:
    """From `FUNCTION.COLUMN=EXPRESSION`, or `FUNCTION=EXPRESSION` for what is done to every column."""
    functions: dict[str, Any] = {}
    for each in given:
        key, _, text = map(str.strip, each.partition("="))
        name, _, column = key.partition(".")
        if not (name and text) or isinstance(functions.get(name), str if column else str | dict):
            raise RecourseError(
                f"--function takes each column once, as in 'add_ratios.dti=debt / income', not {each!r}."
            )
        functions[name] = functions.get(name, {}) | {column: text} if column else text
    return functions


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="The rows that the model was fitted on.")],
    model: Annotated[
        Path, Option(help="The model: a skops file, its library's own file, or an MLflow folder.")
    ],
    out: Annotated[Path, Option(help="Where to write the draft.")] = Path("problem.toml"),
    ignore: Annotated[
        list[str] | None,
        Option(help="For a model fitted on an array: a column that it does not take, such as the label."),
    ] = None,
    function: Annotated[
        list[str] | None,
        Option(help="A column that the model's own function makes, as in 'add_ratios.dti=debt / income'."),
    ] = None,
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
    """Draft a commented problem file from a model and its data."""
    if out.exists():
        if any(source.exists() and out.samefile(source) for source in (data, model)):
            raise RecourseError(f"{out} is one of the inputs. Choose another name with --out.")
        if not overwrite:
            raise RecourseError(
                f"{out} exists. Pass --overwrite to replace it, or choose another with --out."
            )

    from mace_causal.files.problems.draft import draft_problem
    from mace_causal.files.problems.toml import toml_key

    options = flags.table_options(
        separator, decimal, thousands, encoding, header_row, sheet, missing, percent, columns
    )
    draft = draft_problem(
        data, model, out.parent, options, ignore or (), allow_pickle, _functions(function or [])
    )
    with out.open("w" if overwrite else "x", encoding="utf-8") as file:
        file.write(draft.text)
    print(f"Wrote {out}. Open it and confirm these guesses:")
    for guess in draft.guesses:
        print(f"  {guess}")
    for codes in dict.fromkeys(map(tuple, draft.codes.values())):
        names = [name for name, found in draft.codes.items() if tuple(found) == codes]
        print(f"  {', '.join(map(toml_key, names))}: codes = {list(codes)} (they look like labels)")
    for direction in ("increase", "decrease"):
        if names := [name for name, proposed in draft.directions.items() if proposed == direction]:
            print(f'  {", ".join(map(toml_key, names))}: direction = "{direction}" (the model favours that)')
    if draft.directions:
        print("Those trends lead to the target above. If you change it, change them too.")
    print("Plans must still work for someone who does up to twice as much: see overshoot under [robust].")
    print("Whatever has no role is actionable, and nothing causes anything until you fill in [scm.fit].")
    print(f"Then run: mace-causal check {shlex.quote(str(out))}{' --allow-pickle' if allow_pickle else ''}")
