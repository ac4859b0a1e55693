"""How long the models that lenders deploy take, beside LightGBM. It writes experiments/tables/deployed.md.

    python -m experiments.deployed --data-dir DIR

DIR holds heloc.csv.gz and lending_club.csv.gz, which do not ship with the package. It exits with 1 if a
model's own predict turns a plan down. The page is saved after each line, so a stopped run keeps its figures.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import pandas as pd

import mace_causal as mc
from experiments.deployed_workloads import BASELINE, ENTRIES, GRAPHS, Table, fitted
from experiments.pages import conditions, duration, figure, save_page, table, write_page
from experiments.records import Run, timed
from experiments.workloads import CHECKOUT

_TITLES = {"heloc": "HELOC", "lending_club": "Lending Club"}
_PLAIN_COLUMNS = ("model", "SCM", "proved", "time", "times LightGBM", "target", "met", "mean", "slowest")
_ASSURANCE_COLUMNS = (
    "model",
    "`overshoot=1`: proved",
    "time",
    "ranges: widest",
    "time",
    "confirmed",
    "time",
    "cheapest plan",
)

_METHOD = """
## Method

Each model is fitted at its defaults on 80% of the table. All of a table's models are given the same rows: the
first {rows} held-out ones that all of them reject. Every feature is actionable, and the cost is `l1`. HELOC's
-7, -8 and -9 are declared as codes, and its people with no bureau file are left out. The SCM is four fitted
linear equations, whose children can be acted on too.

A row's time is that of one `solve` on one core, with a limit of {limit:g} s, after a warm-up on another row.
"Time" is the geometric mean over the rows, and the ratio to LightGBM is of those. A target is met only if
every row is also proved. Each plan is then given to the model's own `predict`.

The second table of each pair is for the first {assured} rows, without an SCM, with the median time of
each call and a limit of {assurance_limit:g} s. The ranges and the certificate are those of the plain plan. A
certificate is confirmed only if Z3 has read its text and found it unsatisfiable within the limit. That gets
harder with the plan's cost, so the last column has the certificate of the cheapest plan among all the rows.
"""


@dataclass(frozen=True)
class Measured:
    results: list[mc.Result]
    seconds: list[float]

    @property
    def proofs(self) -> int:
        return sum(result.status in ("optimal", "infeasible") for result in self.results)


def measure(problem: mc.Problem, rows: pd.DataFrame, spare: "pd.Series[Any]", **options: Any) -> Measured:
    problem.solve(spare, **options | {"time_limit": 1})
    results, seconds = zip(*(timed(problem.solve, row, **options) for _, row in rows.iterrows()), strict=True)
    return Measured(list(results), list(seconds))


def turned_down(model: Any, source: Table, results: list[mc.Result]) -> int:
    plans = pd.DataFrame([result.counterfactual for result in results if result.counterfactual])
    if plans.empty:
        return 0
    types = {name: source.train[name].dtype if name in source.texts else float for name in source.train}
    return int((model.predict(plans[list(types)].astype(types)) != 1).sum())


def plain_line(name: str, with_scm: bool, own: Measured, baseline: Measured) -> list[str]:
    entry, seconds = ENTRIES[name], geometric_mean(own.seconds)
    ratio = seconds / geometric_mean(baseline.seconds)
    is_met = entry.target and ratio <= entry.target and own.proofs == len(own.results)
    against = [figure(ratio), str(entry.target), "yes" if is_met else "**no**"] if entry.target else [""] * 3
    proved = f"{own.proofs} of {len(own.results)}"
    spread = duration(fmean(own.seconds)), duration(max(own.seconds))
    return [entry.title, "yes" if with_scm else "no", proved, duration(seconds), *against, *spread]


def is_confirmed(problem: mc.Problem, result: mc.Result, limit: float) -> bool:
    try:
        return "when they were written: confirmed" in problem.certificate(result, time_limit=limit)
    except mc.RecourseError:  # There was no time to write it.
        return False


def assurance_line(
    name: str, problem: mc.Problem, plain: list[mc.Result], robust: Measured, limit: float
) -> list[str]:
    plans = [result for result in plain[: len(robust.results)] if result.counterfactual]
    cheapest = min((result for result in plain if result.cost), key=lambda result: result.cost or 0.0)
    is_easy, seconds = timed(is_confirmed, problem, cheapest, limit)
    ranges, ranging = zip(
        *(timed(problem.ranges, plan.factual, plan.actions, time_limit=limit) for plan in plans), strict=True
    )
    verdicts, certifying = zip(*(timed(is_confirmed, problem, plan, limit) for plan in plans), strict=True)
    return [
        ENTRIES[name].title,
        f"{robust.proofs} of {len(robust.results)}",
        duration(median(robust.seconds)),
        f"{sum(each.are_widest for each in ranges)} of {len(plans)}",
        duration(median(ranging)),
        f"{sum(verdicts)} of {len(plans)}",
        duration(median(certifying)),
        f"cost {cheapest.cost:.2g}: {f'confirmed in {duration(seconds)}' if is_easy else 'not confirmed'}",
    ]


@dataclass
class Section:
    """The lines that one set of data has so far, and how many of its plans a model turned down."""

    title: str
    plain: list[list[str]] = field(default_factory=list)
    assurances: list[list[str]] = field(default_factory=list)
    wrong: int = 0


def fill(section: Section, source: Table, given: argparse.Namespace) -> Iterator[list[str]]:
    """Measure every model, and yield each line once the section holds it."""
    models = {name: fitted(name, source) for name in ENTRIES}
    rejected = source.held_out
    for model in models.values():
        rejected = rejected[model.predict(rejected) == 0]
    rows, spare = rejected.head(given.rows), rejected.iloc[-1]
    measured = {}
    for with_scm in (False, True):
        for name, model in models.items():
            problem = source.problem(model, with_scm)
            own = measured[name] = measure(problem, rows, spare, time_limit=given.limit)
            section.wrong += turned_down(model, source, own.results)
            section.plain.append(plain_line(name, with_scm, own, measured[BASELINE]))
            yield section.plain[-1]
            if not with_scm:
                count, limit = given.assured_rows, given.assurance_limit
                robust = measure(
                    problem, rows.head(count), spare, robust=mc.Robust(overshoot=1), time_limit=limit
                )
                section.wrong += turned_down(model, source, robust.results)
                section.assurances.append(assurance_line(name, problem, own.results, robust, limit))
                yield section.assurances[-1]


def page(sections: list[Section], given: argparse.Namespace, run: Run) -> Iterator[str]:
    done, planned = sum(len(section.plain) for section in sections), 2 * len(ENTRIES) * len(given.tables)
    yield "# The models that lenders deploy"
    if done < planned:
        yield f"**This run is not complete.** It has {done} of its {planned} lines of solve times."
    wrong = sum(section.wrong for section in sections)
    yield f"The models' own `predict` turned down {wrong or 'none'} of the plans."
    for section in sections:
        yield f"## {section.title}"
        yield table(_PLAIN_COLUMNS, section.plain)
        yield table(_ASSURANCE_COLUMNS, section.assurances)
    yield _METHOD.format(
        rows=given.rows, limit=given.limit, assured=given.assured_rows, assurance_limit=given.assurance_limit
    )
    yield "## Conditions"
    yield conditions(run)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data-dir", type=Path, required=True, help="the folder that holds the two tables")
    parser.add_argument("--tables", nargs="+", default=list(GRAPHS), choices=GRAPHS)
    parser.add_argument("--rows", type=int, default=30, help="rejected rows for each model")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each of them")
    parser.add_argument(
        "--assured-rows", type=int, default=3, help="rows for overshoot, ranges and certificates"
    )
    parser.add_argument("--assurance-limit", type=float, default=20, help="seconds for each of those")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given, run = parser.parse_args(), Run.now("deployed", others=_versions())
    sections: list[Section] = []
    with warnings.catch_warnings(action="ignore"):
        for name in given.tables:
            sections.append(Section(_TITLES[name]))
            for line in fill(sections[-1], Table.read(name, given.data_dir), given):
                print(*line, sep=" | ", file=sys.stderr, flush=True)
                save_page(given.out, "deployed", *page(sections, given, run))
    write_page(given.out, "deployed", *page(sections, given, run))
    return int(any(section.wrong for section in sections))


def _versions() -> list[str]:
    return [f"{name}=={version(name)}" for name in ("catboost", "interpret-core", "optbinning")]


if __name__ == "__main__":
    sys.exit(main())
