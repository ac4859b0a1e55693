"""`mace-causal letters`: a page for each applicant."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mace_causal.cli import flags
from mace_causal.cli.progress import progress
from mace_causal.spec.errors import RecourseError, listing

if TYPE_CHECKING:
    from mace_causal.results.result import Result
    from mace_causal.spec.world import World

_KINDS = {
    "plan": "with a plan",
    "comparison": "with a comparison",
    "no_plan": "with no plan",
    "not_found": "with no plan found",
    "accepted": "accepted",
    "error": "with an error",
}
_MOST_REPORTED = 10


def _copy_template(path: Path | None) -> None:
    if path is None:
        return
    from mace_causal.results.letters.templates import default_source, names_html

    if path.exists():
        raise RecourseError(f"{path} exists. Give --copy-template a new name.")
    with path.open("x", encoding="utf-8") as file:
        file.write(default_source(names_html(path)))
    print(f"Wrote {path}. Edit it, and give it to --template.")
    raise typer.Exit


CopyTemplate = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        callback=_copy_template,
        is_eager=True,
        help="Only save the default template as this .txt or .html file, to start your own from.",
    ),
]


def letters(
    problem: flags.ProblemFile,
    results: Annotated[Path, Argument(metavar="RESULTS", help="A file written by solve --out.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the letters and their index.")],
    html: Annotated[bool, Option("--html", help="Write printable pages in place of text.")] = False,
    template: Annotated[
        Path | None, Option(metavar="FILE", help="Your own Jinja template. An .html one gives HTML.")
    ] = None,
    copy_template: CopyTemplate = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace all the letters of an earlier run in the folder.")
    ] = False,
    time_limit: flags.TimeLimit = 60,
    allow_pickle: flags.AllowPickle = False,
) -> None:
    """Write each applicant a letter: what they can do, or why there is no plan. Each is checked first."""
    from mace_causal.assurance.for_letters import fit_to_send
    from mace_causal.files.letter_folder import INDEX, letter_folder
    from mace_causal.files.problems import load_problem, problem_inputs
    from mace_causal.files.results import missing_from
    from mace_causal.problem import compiled_for, compiled_of
    from mace_causal.results.letters.content import compose
    from mace_causal.results.letters.templates import load_template
    from mace_causal.solving.options import Options

    seconds, layout = Options(time_limit=time_limit).seconds, load_template(template, html)
    total = sum(1 for _ in _applicants(results))
    if not total:
        raise RecourseError(f"{results} holds no results. Write some with mace-causal solve --out.")
    loaded = load_problem(problem, allow_pickle=allow_pickle)
    inputs = [*problem_inputs(problem), results, *filter(None, [template])]
    kinds, named, warned = Counter[str](), Counter[str](), list[str]()
    with (
        letter_folder(out, ".html" if layout.is_html else ".txt", inputs, overwrite) as folder,
        progress(total) as advance,
    ):
        for row, identifier, saved in _applicants(results):
            try:
                first, *others = fit_to_send(compiled_for(loaded, saved[0]), saved, seconds)
                letter = compose(first, others)
            except RecourseError as fault:
                kind, note, text = "withheld", str(fault), None
            else:
                kind, text = letter.kind, layout.render(letter, identifier)
                note = saved[0].message or " ".join(saved[0].warnings)
                named.update(letter.named)
                # These letters promise acceptance, which a warning may put in doubt.
                if saved[0].warnings and (letter.plans or kind == "accepted"):
                    warned.append(f"row {row}: {saved[0].warnings[0]}")
            folder.add(row, identifier, kind, note, text)
            kinds[kind] += 1
            if kind in ("withheld", "error") and kinds[kind] <= _MOST_REPORTED:
                who = f"row {row}" + (f" ({identifier})" if identifier else "")
                print(f"{'No letter for' if text is None else 'Error in'} {who}: {note}", file=sys.stderr)
            advance()

    for doubt in _doubts(compiled_of(loaded).world, named):
        print(f"Warning: {doubt}", file=sys.stderr)
    if warned:
        advice = f"Before you send {_letters(len(warned))}, read the warnings in the index"
        print(f"Warning: {advice}. The first is for {warned[0]}", file=sys.stderr)
    if missing := missing_from(results):
        print(f"Warning: {results} is not all that solve wrote: {'; '.join(missing)}.", file=sys.stderr)
    counts = ", ".join(f"{kinds[kind]:,} {words}" for kind, words in _KINDS.items() if kinds[kind])
    written = _letters(total - kinds["withheld"]) + (f": {counts}" if counts else "")
    print(f"{written}. {out / INDEX} says whose each is.", file=sys.stderr)
    if kinds["withheld"]:
        advice = f"Solve those rows again under {problem}."
        print(f"{_letters(kinds['withheld'])} withheld, as the index lists. {advice}", file=sys.stderr)
    raise typer.Exit(1 if kinds["withheld"] or kinds["error"] else 0)


def _applicants(path: Path) -> Iterator[tuple[int, str | None, list["Result"]]]:
    """Each row's number and id, with its result and any alternatives."""
    from mace_causal.files.results import read_results

    seen = set[int]()
    for (row, identifier), group in groupby(read_results(path), key=lambda entry: entry[:2]):
        if row in seen or row < 0:
            fault = "more than one applicant in row" if row in seen else "a row numbered"
            raise RecourseError(
                f"{path} has {fault} {row}. Give the results of one run, as solve wrote them."
            )
        seen.add(row)
        yield row, identifier, [result for _, _, result in group]


def _doubts(world: "World", named: Counter[str]) -> Iterator[str]:
    """About the features that the letters name."""
    from mace_causal.files.problems.draft_hints import proposal, words_of

    variables = [variable for name, variable in world.variables.items() if name in named]
    for variable in variables:
        # What `init` takes for a fixed trait or an age, less the age of a credit file.
        if proposal(variable) and {"credit", "account"}.isdisjoint(words_of(variable.name).split()):
            yield (
                f"{variable.name!r} is named in {_letters(named[variable.name])}, and may be a protected "
                "characteristic. Read those before you send them."
            )
    if bare := [variable.name for variable in variables if not variable.label]:
        yield f"The letters call {listing(bare)} by column name. Give each a label in the problem file."


def _letters(count: int) -> str:
    return f"{count:,} letter{'s' * (count != 1)}"
