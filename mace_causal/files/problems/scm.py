"""The SCM of a problem file: written equations, fitted ones, and bare arrows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from mace_causal.files.graphs import read_graph
from mace_causal.files.models import ModelFiles
from mace_causal.files.problems.data import for_fitting
from mace_causal.files.problems.schema import ScmKeys
from mace_causal.files.problems.validation import error_at, errors_at
from mace_causal.spec.errors import unknown
from mace_causal.spec.feature import Feature
from mace_causal.spec.noise.laws import StatedLaw, scipy_law
from mace_causal.spec.scm import SCM, parents_in
from mace_causal.spec.scm_fitting import MECHANISMS

Place: TypeAlias = tuple[str | int, ...]
"""The keys that lead to an SCM's table, for errors."""


def written_scm(
    file: Path, place: Place, keys: ScmKeys, models: ModelFiles
) -> tuple[SCM, dict[str, list[str]]]:
    """The SCM before any fitting, and the parents of each child in the graph file."""
    equations: dict[str, Any] = {}
    for child, given in keys.equations.items():
        if child in keys.fit:
            message = "It also has an equation under [scm.equations]. Remove one of the two."
            raise error_at(file, *place, "fit", child, message=message)
        with errors_at(file, *place, "equations", child):
            equations[child] = models.load(given) if isinstance(given, Path) else given
            parents_in(child, equations[child])
    drawn: dict[str, list[str]] = {}
    hidden = list(keys.hidden)
    if keys.graph:
        with errors_at(file, *place, "graph"):
            graph = read_graph(keys.graph)
        drawn = {child: list(graph.predecessors(child)) for child in graph if graph.in_degree(child)}
        hidden += [n for n, seen in graph.nodes(data="observed") if seen is False and graph.degree(n)]
    arrows = [(parent, child) for table in (drawn, keys.fit) for child in table for parent in table[child]]
    edges = [(parent, child) for parent, child in keys.edges]
    laws = {}
    for name, table in keys.noise.items():
        with errors_at(file, *place, "noise", name):
            parameters = {key: float(value) for key, value in table.items() if key != "law"}
            laws[name] = StatedLaw.of(name, scipy_law(str(table["law"]), parameters)).frozen
    with errors_at(file, *place):
        return SCM(equations, edges=[*edges, *arrows], hidden=dict.fromkeys(hidden), noise=laws), drawn


def fitted_scm(
    file: Path,
    place: Place,
    keys: ScmKeys,
    written: SCM,
    drawn: Mapping[str, list[str]],
    data: pd.DataFrame | None,
    features: Mapping[str, Feature],
) -> SCM:
    if keys.fit and data is None:
        message = 'Fitting needs data. Add data = "train.csv" at the top of the file.'
        raise error_at(file, *place, "fit", message=message)
    with errors_at(file):
        typed = pd.DataFrame() if data is None or not (drawn or keys.fit) else for_fitting(data, features)
    observed = set(typed.columns) - set(written.hidden)
    fittable = {c: ps for c, ps in drawn.items() if c not in written.equations and {c, *ps} <= observed}
    wanted = {**fittable, **keys.fit}
    with errors_at(file, *place, "mechanism"):
        mechanisms = _mechanisms(keys.mechanism, wanted)
    equations = dict(written.equations)
    for child, parents in wanted.items():
        source = ("fit", child) if child in keys.fit else ("graph",)
        with errors_at(file, *place, *source):
            equations |= SCM.fit(typed, {child: parents}, mechanisms.get(child, "linear")).equations
    with errors_at(file, *place):
        return SCM(
            equations,
            edges=written.edges,
            hidden=written.hidden,
            noiseless=keys.noiseless,
            noise=written.noise,
        )


def _mechanisms(given: str | Mapping[str, str], fitted: Mapping[str, list[str]]) -> Mapping[str, str]:
    for name in [given] if isinstance(given, str) else given.values():
        if name not in MECHANISMS:
            raise unknown("mechanism", name, MECHANISMS)
    if isinstance(given, str):
        return dict.fromkeys(fitted, given)
    for child in given:
        if child not in fitted:
            raise unknown("fitted child", child, fitted)
    return given
