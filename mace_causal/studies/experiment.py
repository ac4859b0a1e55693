"""Running a grid: a record for each person under each setting, then the tables and figures."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from mace_causal.files.checkpoint.output import Output
from mace_causal.files.fingerprint import Choice
from mace_causal.files.results import json_line
from mace_causal.results.result import Result
from mace_causal.runtime.chunks import Pool, in_order
from mace_causal.solving.batch import Solving
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.errors import RecourseError
from mace_causal.studies import figures, folder, summary
from mace_causal.studies.baseline import NEAREST
from mace_causal.studies.cohorts import Cohort, cohorts, input_files, input_hashes
from mace_causal.studies.formatting import SUFFIXES, Table
from mace_causal.studies.grid import Grid

Record = dict[str, Any]


@dataclass(frozen=True)
class _Cell:
    labels: Record
    cohort: Cohort
    compiled: CompiledProblem
    solving: Solving | None = None
    """None for the baseline."""


class _Task(NamedTuple):
    cell: int
    row: int
    person: dict[Any, Any]


@dataclass(frozen=True)
class _Cells:
    """All cells as one work, so that no worker waits for a cell's slowest person."""

    solving: dict[int, Solving]

    @property
    def seconds(self) -> float:
        return max(work.seconds for work in self.solving.values())

    def __call__(self, tasks: list[_Task], /) -> list[Record]:
        # One at a time, as people who shared a call of `predict` would seem quicker in larger chunks.
        return [self.solving[task.cell]([task.person])[0].to_dict() for task in tasks]

    def failed(self, task: _Task, reason: str, /) -> Record:
        return self.solving[task.cell].failed(task.person, reason).to_dict()


class Experiment:
    """Every model is fitted and every setting checked here, before any file is written."""

    def __init__(
        self,
        grid: Grid,
        name: str,
        out: Path,
        *,
        data_dir: Path | None = None,
        allow_pickle: bool = False,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        self._grid, self._name, self._out = grid, name, out
        self._resume, self._overwrite = resume, overwrite
        self.records = out / f"{name}-records.jsonl"
        self._inputs, self._hashes = input_files(grid, data_dir), input_hashes(grid, data_dir)
        tables = [f"{table}.{suffix}" for table in summary.TABLES for suffix in SUFFIXES]
        self._manifest = out / f"{name}-manifest.json"
        self._products = [f"{name}-{end}" for end in (*tables, "time.png", "improvement.png")]
        folder.claim(
            out,
            [self._manifest.name, *self._products],
            replace=overwrite or (resume and self.records.exists()),
            advice="Go on with it by --resume, replace it with --overwrite, or give --out another folder.",
            inputs=self._inputs,
        )
        self._cohorts = list(cohorts(grid, data_dir, allow_pickle))
        # The baseline comes first: it runs here, while the workers start.
        self._cells = sorted(_cells(grid, self._cohorts), key=lambda cell: cell.solving is not None)
        self.size = sum(len(cell.cohort.people) for cell in self._cells)
        if not self.size:
            raise RecourseError("No model rejects anyone in its test split. Try other seeds or data.")

    def open(self) -> Output:
        settings, defaults = self._grid.settings(), Grid().settings()
        fingerprint: dict[str, str | Choice] = {
            **{f"the setting {key}": Choice(value, defaults[key]) for key, value in settings.items()},
            **{f"the input {name}": repr(files) for name, files in self._hashes.items()},
        }
        return Output(
            self.records, fingerprint, inputs=self._inputs, resume=self._resume, overwrite=self._overwrite
        )

    def run(self, output: Output, pool: Pool | None) -> Iterator[Record]:
        """Write the records that are missing, and yield each."""
        earlier = folder.read_manifest(self._manifest) if output.done else {}
        if output.is_finished:
            # The manifest describes the run that made the records, so it stays as it is.
            if not earlier:
                self._save_manifest(earlier)
            return
        self._refuse_other_cohorts(earlier)
        for stale in self._products:
            (self._out / stale).unlink(missing_ok=True)
        self._save_manifest(earlier)
        work = _Cells({at: cell.solving for at, cell in enumerate(self._cells) if cell.solving})
        labels = islice(self._tasks(), output.done, None)
        for solved, tasks in groupby(
            islice(self._tasks(), output.done, None), lambda t: t.cell in work.solving
        ):
            for answer in in_order(work, tasks, pool) if solved else map(self._nearest, tasks):
                task = next(labels)
                record = {"cell": self._cells[task.cell].labels, "row": task.row, **answer}
                output.write(json_line(record), answer["status"])
                yield record
        output.finish()

    def report(self) -> list[Table]:
        """Save the tables and figures of the finished records."""
        with self.records.open("rb") as lines:
            measures = summary.summarise(map(json.loads, lines))
        tables = summary.tables(measures)
        files = {name: content for table in tables for name, content in table.files(self._name).items()}
        files[f"{self._name}-time.png"] = figures.time_against_epsilon(measures)
        files[f"{self._name}-improvement.png"] = figures.improvement(measures)
        folder.save(self._out, files)
        return tables

    def _save_manifest(self, earlier: Record) -> None:
        content = folder.manifest(
            settings=self._grid.settings(),
            inputs=self._hashes,
            models=[cohort.facts() for cohort in self._cohorts],
            earlier_versions=folder.earlier_versions(earlier),
        )
        folder.save(self._out, {self._manifest.name: content})

    def _refuse_other_cohorts(self, earlier: Record) -> None:
        """Resuming fits the models and draws the people anew, which an upgraded library may alter."""
        facts = [cohort.facts() for cohort in self._cohorts]
        same_models = all(
            old.items() <= new.items() for old, new in zip(earlier.get("models", []), facts, strict=False)
        )
        with self.records.open("rb") as lines:
            same_people = all(
                record["row"] == task.row and record["cell"].items() <= self._cells[task.cell].labels.items()
                for record, task in zip(map(json.loads, lines), self._tasks(), strict=False)
            )
        if not (same_models and same_people):
            raise RecourseError(
                f"Cannot resume {self.records}: the models or the people come out differently than when it "
                f"was started. Install the versions in {self._manifest.name}, or start again with "
                "--overwrite."
            )

    def _tasks(self) -> Iterator[_Task]:
        for at, cell in enumerate(self._cells):
            people = cell.cohort.people
            for row, person in zip(people.index, people.to_dict("records"), strict=True):
                yield _Task(at, int(row), person)

    def _nearest(self, task: _Task) -> Record:
        cell = self._cells[task.cell]
        try:
            return cell.cohort.observed.nearest(cell.compiled, task.person).to_dict()
        except RecourseError as error:
            return Result(status="error", method=NEAREST, message=str(error)).to_dict()


def _cells(grid: Grid, studied: Sequence[Cohort]) -> Iterator[_Cell]:
    for cohort in studied:
        try:
            for cost in [None] if grid.costs is None else grid.costs:
                compiled = cohort.under(cost)
                labels = {"dataset": cohort.dataset, "model": cohort.model, "seed": cohort.seed}
                labels["cost"] = str(compiled.world.cost)
                yield _Cell(labels | {"method": NEAREST, "epsilon": None, "engine": None}, cohort, compiled)
                for options in grid.options():
                    options.check_against(compiled.world)
                    asked = {"method": options.method, "epsilon": options.epsilon, "engine": options.engine}
                    yield _Cell(labels | asked, cohort, compiled, Solving(compiled, options))
        except RecourseError as error:
            raise RecourseError(f"{cohort.dataset}: {error}") from None
