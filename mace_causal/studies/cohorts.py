"""What an experiment is run on: a problem, its rejected people, and the rows to compare their plans with."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.files.checkpoint.output import file_digest
from mace_causal.files.problems import load_problem, problem_inputs
from mace_causal.problem import compiled_of, data_of
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature_inference import distributions_for
from mace_causal.studies.baseline import Observed
from mace_causal.studies.grid import Grid
from mace_causal.studies.models import fit
from mace_causal.studies.paper_problems import DATASETS


@dataclass(frozen=True)
class Cohort:
    dataset: str
    model: str
    seed: int
    compiled: CompiledProblem
    data: pd.DataFrame
    observed: Observed
    people: pd.DataFrame
    """Under their positions in the data set, from 0."""
    accuracy: float | None = None

    def under(self, cost: str | Mapping[str, float] | None) -> CompiledProblem:
        """The problem with another cost. The model is not read again."""
        if cost is None:
            return self.compiled
        world, mix = self.compiled.world, Cost.of(cost)
        distributions = distributions_for(mix, world.variables, self.data)
        return replace(self.compiled, world=replace(world, cost=mix, distributions=distributions))

    def facts(self) -> dict[str, Any]:
        names = {"dataset": self.dataset, "model": self.model, "seed": self.seed}
        return names | {"people": len(self.people), "test_accuracy": self.accuracy}


def cohorts(grid: Grid, data_dir: Path | None, allow_pickle: bool) -> Iterator[Cohort]:
    for name in grid.datasets:
        if name in DATASETS:
            yield from _fitted(grid, name, data_dir)
        else:
            yield from _from_file(grid, name, allow_pickle)


def _fitted(grid: Grid, name: str, data_dir: Path | None) -> Iterator[Cohort]:
    """People are the first rejected rows of the test split. The baseline draws on the training split."""
    dataset = DATASETS[name]
    table = dataset.load(data_dir)
    for family in grid.models:
        for seed in grid.seeds:
            train, test = dataset.split(table, seed)
            model, inputs = fit(family, train, dataset.label, seed), test.drop(columns=dataset.label)
            compiled, verdicts = compiled_of(dataset.problem(model, table)), model.predict(inputs)
            people = inputs[verdicts == 0].head(grid.people)
            accuracy = round(float(np.mean(verdicts == test[dataset.label])), 4)
            yield Cohort(name, family, seed, compiled, table, Observed(compiled, train), people, accuracy)


def _from_file(grid: Grid, name: str, allow_pickle: bool) -> Iterator[Cohort]:
    """The file brings its own model. The seed draws the people from the rejected rows of its data."""
    problem = load_problem(grid.folder / name, allow_pickle=allow_pickle)
    compiled, data = compiled_of(problem), data_of(problem)
    if data is None:
        raise RecourseError(f'{name} names no data to draw people from. Add data = "FILE" at its top.')
    data = data.reset_index(drop=True)
    observed = Observed(compiled, data)
    if not observed.rejected:
        raise RecourseError(
            f"The model of {name} rejects no row of its data. Give data with some rejections."
        )
    for seed in grid.seeds:
        drawn = np.random.default_rng(seed).permutation(observed.rejected)[: grid.people]
        yield Cohort(name, "own", seed, compiled, data, observed, data.iloc[np.sort(drawn)])


def input_files(grid: Grid, data_dir: Path | None) -> list[Path]:
    return [path for name in grid.datasets for path in _files(grid, name, data_dir)]


def input_hashes(grid: Grid, data_dir: Path | None) -> dict[str, list[dict[str, str]]]:
    """By data set, the SHA-256 of each file read; for a packaged table, that of the rows used, as CSV."""
    hashes = {}
    for name in grid.datasets:
        digests = [(path.name, file_digest(path)) for path in _files(grid, name, data_dir)]
        if not digests:
            text = DATASETS[name].load().to_csv(lineterminator="\n")
            digests = [("(packaged)", hashlib.sha256(text.encode()).hexdigest())]
        hashes[name] = [{"file": file, "sha256": digest} for file, digest in digests]
    return hashes


def _files(grid: Grid, name: str, data_dir: Path | None) -> list[Path]:
    if name not in DATASETS:
        return problem_inputs(grid.folder / name)
    path = DATASETS[name].file(data_dir)
    return [path] if path else []
