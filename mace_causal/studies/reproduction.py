"""The figures of Karimi et al., sections 4.3 and 3.1, beside ours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean, pstdev

from joblib import Parallel, delayed

from mace_causal.assurance.scoring import Score
from mace_causal.results.result import Result
from mace_causal.spec.actions import Set
from mace_causal.spec.numbers import show
from mace_causal.studies import figures, folder
from mace_causal.studies.formatting import SUFFIXES, Cell, Table
from mace_causal.studies.paper_problems import DATASETS
from mace_causal.studies.populations import (
    AUTHORS_SEED,
    EPSILON,
    Population,
    german_world,
    population,
    salary_world,
    score,
    solve,
)
from mace_causal.studies.refit import refit_table

_PUBLISHED = {"logistic": "39 ± 24", "tree": "65 ± 8"}
_SETTINGS = {"rule": "salary", "logistic": "German, logistic", "tree": "German, tree"}
_TABLES = ("salary", "german", "population", "options", "refit")

FILES = (
    *(f"reproduce-{table}.{suffix}" for table in _TABLES for suffix in SUFFIXES),
    "reproduce-costs.png",
    "reproduce-manifest.json",
)


def reproduce(
    seeds: int, people: int, jobs: int, note: Callable[[str], None]
) -> tuple[list[Table], dict[str, bytes]]:
    """The tables, and the content of each of `FILES`. `note` is told of each part that is done."""
    runs = [("rule", seed) for seed in range(seeds)]
    runs += [(model, seed) for model in _PUBLISHED for seed in (AUTHORS_SEED, *range(seeds))]
    parts = Parallel(jobs, return_as="generator")(
        [delayed(refit)(seeds, people), *(delayed(population)(*run, people) for run in runs)]
    )
    refitted, populations = next(parts), []
    note(f"1 of {len(runs) + 1}: refit")
    for done, part in enumerate(parts, start=2):
        populations.append(part)
        note(f"{done} of {len(runs) + 1}: {_SETTINGS[part.model]}, seed {part.seed}")
    tables = [salary_example(seeds), german_example(), population_table(populations)]
    tables += [options_table(populations), refitted]
    files = {name: content for table in tables for name, content in table.files("reproduce").items()}
    settings = {"seeds": seeds, "people": people, "engine": "smt", "epsilon": EPSILON}
    return tables, files | {
        "reproduce-costs.png": figures.costs_by_method(populations),
        "reproduce-manifest.json": folder.manifest(settings=settings),
    }


def salary_example(seeds: int) -> Table:
    """The ratio of the costs rests on the features' ranges, and so on the sample."""
    row = {"salary": 75_000, "balance": 25_000}
    rows: list[list[Cell]] = [
        ["paper", "salary +10,000", "85,000; 28,000", "balance +5,000", "75,000; 30,000", "about 2"]
    ]
    for seed in range(seeds):
        problem, _ = salary_world(seed)
        (mint,), (mace,) = solve(problem, [row], "mint"), solve(problem, [row], "mace")
        assert mint.cost is not None
        assert mace.cost is not None
        rows.append([f"seed {seed}", *_plan(mint), *_plan(mace), f"{mace.cost / mint.cost:.2f}"])
    columns = ["source", "mint plan", "mint result", "mace plan", "mace result", "mace cost / mint cost"]
    return Table("salary", "Salary 75,000 and balance 25,000", columns, rows)


def german_example() -> Table:
    row, german = {"sex": "male", "age": 32, "credit": 1938, "duration": 24}, DATASETS["german"]
    free, _ = german_world("logistic", AUTHORS_SEED)
    in_steps = {**german.features, "credit": replace(german.features["credit"], step=400)}
    stepped, _ = german_world("logistic", AUTHORS_SEED, replace(german, features=in_steps))

    def line(source: str, mint: Result | Score, mace: Result | Score) -> list[Cell]:
        assert mint.cost is not None
        assert mace.cost is not None
        return [source, round(mint.cost, 4), round(mace.cost, 4), f"{1 - mint.cost / mace.cost:.0%}"]

    theirs = {"age": Set(33), "credit": Set(1138)}, {"age": Set(38)}
    published = ["age +1, credit -800", "male; 33; 1,138; 22", "age +6", "male; 38; 1,938; 24"]
    scores = score(free, row, dict(theirs[0])), score(free, row, dict(theirs[1]), "mace")
    replayed = [published[0], _state(scores[0]), published[2], _state(scores[1])]
    rows: list[list[Cell]] = [["paper", *published, None, None, "42%"]]
    source, *costs = line("its plans, replayed", *scores)
    rows.append([source, *replayed, *costs])
    for name, problem in (("ours, step = 400", stepped), ("ours, free", free)):
        (mint,), (mace,) = solve(problem, [row], "mint"), solve(problem, [row], "mace")
        source, *costs = line(name, mint, mace)
        rows.append([source, *_plan(mint), *_plan(mace), *costs])
    columns = [
        "source",
        "mint plan",
        "mint result",
        "mace plan",
        "mace result",
        "mint cost",
        "mace cost",
        "saving",
    ]
    return Table("german", "German credit: male, 32, credit 1,938, duration 24", columns, rows)


def _plan(result: Result) -> tuple[str, str]:
    changes = {n: a.value - result.factual[n] for n, a in result.actions.items() if isinstance(a, Set)}
    steps = (f"{name} {'-' if change < 0 else '+'}{show(abs(change), 8)}" for name, change in changes.items())
    return ", ".join(steps), _state(result)


def _state(answer: Result | Score) -> str:
    state = "; ".join(show(value, 8) for value in (answer.counterfactual or {}).values())
    return f"{state} (rejected)" if isinstance(answer, Score) and not answer.works else state


def population_table(populations: Sequence[Population]) -> Table:
    columns = ["model", "split", "people", "both solve", "mint cheaper", "mace cheaper"]
    columns += ["extra cost, all", "saving, all", "extra cost, differing", "saving, differing"]
    rows: list[list[Cell]] = []
    for model, published in _PUBLISHED.items():
        own = [part for part in populations if part.model == model]
        rows.append([model, "paper", 50, None, None, None, f"{published} (no unit)", None, None, None])
        for part in own:
            split = "authors'" if part.seed == AUTHORS_SEED else f"seed {part.seed}"
            rows.append([model, split, *_comparison([part])])
        rows.append([model, "pooled", *_comparison(own)])
    return Table("population", "German credit: rejected test people, in % (mean ± s.d.)", columns, rows)


def _comparison(populations: Sequence[Population]) -> Iterator[Cell]:
    costs = [pair for part in populations for pair in part.costs]
    differing = [(mint, mace) for mint, mace in costs if abs(mint - mace) > EPSILON]
    yield sum(len(part.cases) for part in populations)
    yield len(costs)
    yield sum(mint < mace for mint, mace in differing)
    yield sum(mint > mace for mint, mace in differing)
    for pairs in (costs, differing):
        yield _spread([mace / mint - 1 for mint, mace in pairs])
        yield _spread([1 - mint / mace for mint, mace in pairs])


def _spread(shares: Sequence[float]) -> str | None:
    return f"{round(100 * fmean(shares))} ± {round(100 * pstdev(shares))}" if shares else None


def options_table(populations: Sequence[Population]) -> Table:
    """Each person falls under the first of "fails", "not allowed", "overpays" and "optimal" that applies."""
    columns = ["setting", "option", "people", "fails", "not allowed", "overpays", "optimal"]
    rows: list[list[Cell]] = []
    for model, setting in _SETTINGS.items():
        pairs = [c.options for p in populations if p.model == model for c in p.cases if c.options]
        for option, name in enumerate(("1: act on what differs", "2: also hold the rest")):
            scores = [pair[option] for pair in pairs]
            working = [s for s in scores if s.works]
            allowed = [s for s in working if s.allowed]
            excess = [s.gap / (s.cost - s.gap) for s in allowed if s.gap is not None and s.gap > EPSILON]
            counts = len(scores) - len(working), len(working) - len(allowed), len(excess)
            rows.append([setting, name, len(scores), *counts, len(scores) - sum(counts), _spread(excess)])
    title = "Acting on the nearest counterfactual (section 3.1)"
    return Table("options", title, [*columns, "overpaid by, %"], rows)


def refit(seeds: int, people: int) -> Table:
    # About half of each world is rejected, and a model needs some rows to be fitted on.
    frame = refit_table(seeds, people=max(2 * people, 20), engine="smt").round(3)
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    columns = [name.replace("_", " ") for name in frame.columns]
    return Table("refit", "After a refit (König et al.)", columns, rows)
