"""The SCM of a problem file: written equations, fitted ones, and bare arrows."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mace_causal.files.graphs import read_graph
from mace_causal.files.models import load_model
from mace_causal.files.problems.data import for_fitting
from mace_causal.files.problems.keys import Causes
from mace_causal.spec.errors import unknown
from mace_causal.spec.feature import Feature
from mace_causal.spec.scm import SCM, parents_in
from mace_causal.spec.scm_fitting import MECHANISMS


def written_scm(causes: Causes, allow_pickle: bool) -> tuple[SCM, dict[str, list[str]]]:
    """The SCM before any fitting, and the parents of each child in the graph file."""
    equations: dict[str, Any] = {}
    for child, given in causes.equations.items():
        with causes.section.section("equations").blamed(child):
            equations[child] = (
                load_model(given, allow_pickle=allow_pickle) if isinstance(given, Path) else given
            )
            parents_in(child, equations[child])
    drawn: dict[str, list[str]] = {}
    hidden = list(causes.hidden)
    if causes.graph:
        with causes.section.blamed("graph"):
            graph = read_graph(causes.graph)
        drawn = {child: list(graph.predecessors(child)) for child in graph if graph.in_degree(child)}
        hidden += [n for n, seen in graph.nodes(data="observed") if seen is False and graph.degree(n)]
    arrows = [(parent, child) for table in (drawn, causes.fit) for child in table for parent in table[child]]
    with causes.section.blamed():
        return SCM(equations, edges=[*causes.edges, *arrows], hidden=dict.fromkeys(hidden)), drawn


def fitted_scm(
    causes: Causes,
    written: SCM,
    drawn: Mapping[str, list[str]],
    data: pd.DataFrame | None,
    features: Mapping[str, Feature],
) -> SCM:
    if causes.fit and data is None:
        raise causes.section.error(
            'Fitting needs data. Add data = "train.csv" at the top of the file.', "fit"
        )
    with replace(causes.section, place="").blamed():
        typed = pd.DataFrame() if data is None or not (drawn or causes.fit) else for_fitting(data, features)
    observed = set(typed.columns) - set(written.hidden)
    fittable = {c: ps for c, ps in drawn.items() if c not in written.equations and {c, *ps} <= observed}
    wanted = {**fittable, **causes.fit}
    with causes.section.blamed("mechanism"):
        mechanisms = _mechanisms(causes.mechanism, wanted)
    equations = dict(written.equations)
    for child, parents in wanted.items():
        section, key = (
            (causes.section.section("fit"), child) if child in causes.fit else (causes.section, "graph")
        )
        with section.blamed(key):
            equations |= SCM.fit(typed, {child: parents}, mechanisms.get(child, "linear")).equations
    with causes.section.blamed():
        return SCM(equations, edges=written.edges, hidden=written.hidden, noiseless=causes.noiseless)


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
