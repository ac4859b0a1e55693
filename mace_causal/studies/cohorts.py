"""What an experiment is run on: a problem, its rejected people, and the rows to compare their plans with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.datasets.known_world import KnownWorld
from mace_causal.datasets.worlds import WORLDS
from mace_causal.files.problems import load_problem
from mace_causal.files.problems.data import for_fitting
from mace_causal.problem import Problem, compiled_of, data_of, model_and_scm_of, with_world
from mace_causal.solving.challengers import under_scm
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature_inference import distributions_for
from mace_causal.spec.scm import SCM
from mace_causal.studies.baseline import Observed
from mace_causal.studies.grid import NAMED, Grid
from mace_causal.studies.models import fit
from mace_causal.studies.paper_problems import DATASETS
from mace_causal.studies.requirements import OWN

_DRAWN, _TRAINING = 10_000, 1_000


@dataclass(frozen=True)
class Cohort:
    dataset: str
    model: str
    seed: int
    problem: Problem
    scms: Mapping[str, SCM]
    """Those that the grid names, other than the problem's own."""
    train: pd.DataFrame
    observed: Observed
    people: pd.DataFrame
    """Under their positions in the data set, from 0."""
    accuracy: float | None = None
    truth: KnownWorld | None = None

    def under(self, cost: str | Mapping[str, float] | None, scm: str) -> Problem:
        """The problem with another cost and SCM. The model is not read again."""
        world, data = compiled_of(self.problem).world, data_of(self.problem)
        if cost is not None:
            mix = Cost.of(cost)
            world = replace(world, cost=mix, distributions=distributions_for(mix, world.variables, data))
        if scm == OWN:
            return with_world(self.problem, world, model_and_scm_of(self.problem)[1])
        try:
            return with_world(self.problem, under_scm(world, self.scms[scm], data), self.scms[scm])
        except RecourseError as error:
            raise RecourseError(f"Under the SCM {scm!r}: {error}") from None

    def facts(self) -> dict[str, Any]:
        names = {"dataset": self.dataset, "model": self.model, "seed": self.seed}
        return names | {"people": len(self.people), "test_accuracy": self.accuracy}


def cohorts(grid: Grid, data_dir: Path | None, allow_pickle: bool) -> Iterator[Cohort]:
    for name in grid.datasets:
        if name in NAMED and name not in grid.objects.datasets:
            yield from _fitted(grid, name, data_dir, allow_pickle)
        else:
            yield from _from_file(grid, name, allow_pickle)


def drawn_world(name: str, seed: int) -> KnownWorld:
    return WORLDS[name](_DRAWN, seed)


def _fitted(grid: Grid, name: str, data_dir: Path | None, allow_pickle: bool) -> Iterator[Cohort]:
    """People are the first rejected rows of the test split. The baseline draws on the training split."""
    table = pd.DataFrame() if name in WORLDS else DATASETS[name].load(data_dir)
    for family, seed in product(grid.models, grid.seeds):
        world = drawn_world(name, seed) if name in WORLDS else None
        train, test = (
            (world.data[:_TRAINING], world.data[_TRAINING:]) if world else DATASETS[name].split(table, seed)
        )
        label = train.columns[-1]
        model, inputs = fit(family, train, label, seed), test.drop(columns=label)
        problem = world.problem(model, data=train) if world else DATASETS[name].problem(model, table)
        verdicts = model.predict(inputs)
        people, scms = inputs[verdicts == 0].head(grid.people), _scms(grid, name, problem, allow_pickle)
        accuracy = round(float(np.mean(verdicts == test[label])), 4)
        observed = Observed(compiled_of(problem), train)
        yield Cohort(name, family, seed, problem, scms, train, observed, people, accuracy, world)


def _from_file(grid: Grid, name: str, allow_pickle: bool) -> Iterator[Cohort]:
    """The file brings its own model. The seed draws the people from the rejected rows of its data."""
    problem = grid.objects.datasets.get(name) or load_problem(grid.folder / name, allow_pickle=allow_pickle)
    compiled, data = compiled_of(problem), data_of(problem)
    if data is None:
        how = (
            "Give the Problem its data." if name in grid.objects.datasets else 'Add data = "FILE" at its top.'
        )
        raise RecourseError(f"{name} names no data to draw people from. {how}")
    data = data.reset_index(drop=True)
    observed, scms = Observed(compiled, data), _scms(grid, name, problem, allow_pickle)
    if not observed.rejected:
        raise RecourseError(
            f"The model of {name} rejects no row of its data. Give data with some rejections."
        )
    for seed in grid.seeds:
        drawn = np.random.default_rng(seed).permutation(observed.rejected)[: grid.people]
        yield Cohort(name, "own", seed, problem, scms, data, observed, data.iloc[np.sort(drawn)])


def _scms(grid: Grid, dataset: str, problem: Problem, allow_pickle: bool) -> dict[str, SCM]:
    scms = {}
    for name in dict.fromkeys([*grid.scms, grid.judge]):
        if path := grid.scm_file(name):
            scms[name] = model_and_scm_of(load_problem(path, allow_pickle=allow_pickle))[1]
        elif name in grid.objects.scms:
            scms[name] = grid.objects.scms[name]
        elif name != OWN:
            try:
                scms[name] = _refitted(problem, name)
            except RecourseError as error:
                raise RecourseError(f"{dataset}: Fitting the SCM {name!r}: {error}") from None
    return scms


def _refitted(problem: Problem, mechanism: str) -> SCM:
    """The problem's graph, with each equation fitted on its data. One that the data cannot show stays."""
    (_, own), data = model_and_scm_of(problem), data_of(problem)
    assert data is not None
    typed, graph = for_fitting(data, compiled_of(problem).declared.features), own.graph
    seen = set(typed.columns).difference(own.hidden)
    parents = {child: list(graph.predecessors(child)) for child in graph if graph.in_degree(child)}
    fitted = SCM.fit(typed, {c: ps for c, ps in parents.items() if {c, *ps} <= seen}, mechanism)
    return SCM(
        {**own.equations, **fitted.equations},
        edges=own.edges,
        hidden=own.hidden,
        noiseless=[name for name in own.noiseless if name not in fitted.equations],
        noise={name: law for name, law in own.noise.items() if name not in fitted.equations},
    )
