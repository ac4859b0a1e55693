"""A file of applicants, solved into a results file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from mace_causal.assurance.alternatives import alternatives
from mace_causal.assurance.named_cases import with_digests
from mace_causal.files.checkpoint.output import file_digest
from mace_causal.files.fingerprint import Choice, Fingerprint
from mace_causal.files.results.flat import Columns, columns_for
from mace_causal.files.tables import Row
from mace_causal.results.result import Result
from mace_causal.solving.batch import Solving
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.loosening import find_loosening
from mace_causal.solving.options import Options
from mace_causal.solving.preferences import preferences_in
from mace_causal.solving.rows import as_result
from mace_causal.spec.errors import RecourseError

Saved: TypeAlias = dict[str, Any]
Numbered: TypeAlias = tuple[int, Row]


@dataclass(frozen=True)
class Portfolio:
    """The work that turns each numbered row into its records: one, or one for each alternative."""

    compiled: CompiledProblem
    options: Options
    source: Path
    total: int
    """How many rows it has. Each result says so, which shows when some are taken out of the file."""
    alternatives: int | None = None
    loosen: bool = False
    digests: tuple[str, ...] = ()
    """Of the problem file's other models and SCMs."""

    @property
    def seconds(self) -> float:
        return self._solving.seconds * ((self.alternatives or 1) + self.loosen)

    @property
    def columns(self) -> Columns:
        variables = self.compiled.world.variables
        names = list(self.compiled.show({}, dict.fromkeys(variables)))
        return columns_for(
            names,
            variables,
            ranked=bool(self.alternatives),
            robust=bool(self.options.robust),
            ranges=self.options.shows_ranges,
            prediction=self.compiled.model.measure is not None,
            preferences=bool(self.options.preferences),
            probability=bool(self.options.confidence),
        )

    def __call__(self, items: list[Numbered]) -> list[list[Saved]]:
        given = [RecourseError(row.error) if row.error else row.values for _, row in items]
        if self.alternatives is None:
            solved = [[self._saved(result)] for result in self._solving(given)]
        else:
            solved = [self._choices(row, self.alternatives) for row in given]
        for row, (saved, *_) in zip(given, solved, strict=True):
            if self.loosen and saved["status"] == "infeasible" and "scenarios" not in saved:
                saved["message"] = self._loosening(row)
        return [self._records(item, results) for item, results in zip(items, solved, strict=True)]

    def failed(self, item: Numbered, reason: str) -> list[Saved]:
        return self._records(item, [self._solving.failed(item[1].values, reason).to_dict()])

    @property
    def _solving(self) -> Solving:
        return Solving(self.compiled, self.options)

    def _saved(self, result: Result) -> Saved:
        return with_digests(result, self.digests).to_dict()

    def _choices(self, row: Mapping[str, object] | RecourseError, most: int) -> list[Saved]:
        try:
            return [self._saved(result) for result in alternatives(self.compiled, row, most, self.options)]
        except RecourseError as error:
            return [as_result(error, self.options).to_dict()]

    def _loosening(self, row: Any) -> str:
        try:
            compiled = self.compiled.for_row(row, preferences_in(row, self.options.preferences))
            found = find_loosening(compiled, compiled.read(row)[1], self.options)
        except RecourseError as error:
            return str(error)
        return f"To allow a plan: {found}" if found else "No one bound can be moved so as to allow a plan."

    def _records(self, item: Numbered, results: Sequence[Saved]) -> list[Saved]:
        number, row = item
        records = []
        for rank, saved in enumerate(results):
            ranked = {} if self.alternatives is None else {"alternative": rank, "alternatives": len(results)}
            records.append({"row": number, "id": row.id, "rows": self.total, **ranked, **saved})
            if saved["status"] == "error" and not row.error:
                unit = "row" if {".parquet", ".xlsx"} & set(self.source.suffixes) else "line"
                records[-1]["message"] = f"{self.source}, {unit} {row.line}: {saved['message']}"
        return records


def fingerprint_of(problem_files: Iterable[Path], rows: Path, flags: Mapping[str, Choice]) -> Fingerprint:
    """Files count by their contents, so a folder can be moved between a run and its resumption."""
    problem, *referred = problem_files
    digests = {"the problem file": file_digest(problem), "the file of rows": file_digest(rows)}
    for path in referred:
        key = f"the problem's {path.name}"
        digests[key] = digests.get(key, "") + file_digest(path)
    return {**digests, **flags}
