"""Running a follow-up's tables, each of which is handed over as soon as it is whole."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median

from joblib import Parallel, delayed

from mace_causal.studies import folder
from mace_causal.studies.follow_ups.trials import Trial
from mace_causal.studies.formatting import SUFFIXES, Table

Runs = Mapping[str, Sequence[Sequence[Trial]]]
"""By line of a table, the trials of each seed."""


@dataclass(frozen=True)
class Size:
    seeds: int
    people: int
    time_limit: float


@dataclass(frozen=True)
class FollowUp:
    name: str
    tables: Sequence[str]
    lines: Sequence[str]
    run: Callable[[str, str, int, Size], list[Trial]]
    """One line of one table, under one seed."""
    tabulate: Callable[[str, Runs], Table]
    notes: str
    """How our protocol differs from the authors'."""

    def files(self, table: str) -> list[str]:
        return [f"{self.name}-{table}{end}" for end in (*(f".{s}" for s in SUFFIXES), "-manifest.json")]

    def reproduce(
        self, table: str, size: Size, jobs: int, note: Callable[[str], None]
    ) -> tuple[Table, dict[str, bytes]]:
        """The table, and the content of its files. `note` is told of each run that is done."""
        runs: dict[str, list[list[Trial]]] = {line: [] for line in self.lines}
        # A seed's lines follow each other, since they share its models.
        todo = list(product(range(size.seeds), self.lines))
        done = Parallel(jobs, return_as="generator")(
            delayed(self.run)(table, line, seed, size) for seed, line in todo
        )
        for count, ((seed, line), found) in enumerate(zip(todo, done, strict=True), start=1):
            runs[line].append(found)
            note(f"{table}, {count} of {len(todo)}: {line}, seed {seed}: {'; '.join(_remarks(found))}")
        result = self.tabulate(table, runs)
        manifest = folder.manifest(settings=vars(size), notes=self.notes)
        return result, result.files(self.name) | {self.files(table)[-1]: manifest}


def _remarks(found: Sequence[Trial]) -> Iterator[str]:
    statuses = Counter(trial.status for trial in found)
    yield ", ".join(f"{count} {status}" for status, count in statuses.most_common()) or "nobody is rejected"
    if found:
        yield f"median {median(trial.seconds for trial in found):.2g} s"
    if errors := [trial.message for trial in found if trial.status == "error"]:
        yield f"first error: {errors[0]}"
