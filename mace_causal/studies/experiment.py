"""Running a grid: a record for each person under each setting, then the tables and figures."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mace_causal.files.checkpoint.output import Output
from mace_causal.files.fingerprint import Choice
from mace_causal.files.results import json_line
from mace_causal.results.result import Result
from mace_causal.runtime.chunks import Pool, in_order
from mace_causal.spec.errors import RecourseError
from mace_causal.studies import figures, folder, scores, summary
from mace_causal.studies.baseline import NEAREST
from mace_causal.studies.cells import Record, Task, Work, cells
from mace_causal.studies.cohorts import cohorts
from mace_causal.studies.formatting import SUFFIXES, Table
from mace_causal.studies.grid import Grid
from mace_causal.studies.inputs import input_files, input_hashes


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
        grid.check_together()
        self._grid, self._name, self._out = grid, name, out
        self._resume, self._overwrite = resume, overwrite
        self.records = out / f"{name}-records.jsonl"
        self._inputs, self._hashes = input_files(grid, data_dir), input_hashes(grid, data_dir)
        self._code = {name: method.digest for name, method in grid.own_methods.items()}
        tables = [f"{table}.{suffix}" for table in (*summary.TABLES, scores.TABLE) for suffix in SUFFIXES]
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
        self._cells = cells(grid, self._cohorts)
        self.size = sum(len(cell.cohort.people) for cell in self._cells)
        if not self.size:
            raise RecourseError("No model rejects anyone in its test split. Try other seeds or data.")

    def open(self) -> Output:
        settings, defaults = self._grid.settings(), Grid().settings()
        fingerprint: dict[str, str | Choice] = {
            **{f"the setting {key}": Choice(value, defaults[key]) for key, value in settings.items()},
            **{f"the input {name}": repr(files) for name, files in self._hashes.items()},
            **{f"the code of {name}": digest for name, digest in self._code.items()},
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
        tasks = list(islice(self._tasks(), output.done, None))
        answers = in_order(Work.of(self._cells), map(self._with_baseline, tasks), pool)
        for task, answer in zip(tasks, answers, strict=True):
            record = {"cell": self._cells[task.cell].labels, "row": task.row, **answer}
            output.write(json_line(record), answer["status"])
            yield record
        output.finish()

    def read(self) -> Iterator[Record]:
        with self.records.open("rb") as lines:
            yield from map(json.loads, lines)

    def report(self) -> list[Table]:
        """Save the tables and figures of the finished records."""
        measures = summary.summarise(self.read())
        tables = [*summary.tables(measures), *scores.tables(self.read())]
        files = {name: content for table in tables for name, content in table.files(self._name).items()}
        files[f"{self._name}-time.png"] = figures.time_against_epsilon(measures)
        files[f"{self._name}-improvement.png"] = figures.improvement(measures)
        folder.save(self._out, files)
        return tables

    def _save_manifest(self, earlier: Record) -> None:
        content = folder.manifest(
            settings=self._grid.settings(),
            inputs=self._hashes,
            code=self._code,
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
        same_people = all(
            record["row"] == task.row and record["cell"].items() <= self._cells[task.cell].labels.items()
            for record, task in zip(self.read(), self._tasks(), strict=False)
        )
        if not (same_models and same_people):
            raise RecourseError(
                f"Cannot resume {self.records}: the models or the people come out differently than when it "
                f"was started. Install the versions in {self._manifest.name}, or start again with "
                "--overwrite."
            )

    def _tasks(self) -> Iterator[Task]:
        for at, cell in enumerate(self._cells):
            people = cell.cohort.people
            for row, person in zip(people.index, people.to_dict("records"), strict=True):
                yield Task(at, int(row), person)

    def _with_baseline(self, task: Task) -> Task:
        cell = self._cells[task.cell]
        if cell.planner is not None:
            return task
        try:
            result = cell.cohort.observed.nearest(cell.judge.optimum.compiled, task.person)
        except RecourseError as error:
            result = Result(status="error", method=NEAREST, message=str(error))
        return task._replace(answer=result.to_dict())
