"""Reading other models and SCMs into a problem that is already compiled."""

import hashlib
import pickle
from copy import copy
from dataclasses import replace
from typing import Any

from mace_causal.predictors.conditions import Condition
from mace_causal.predictors.reading import inspect_model, match_names
from mace_causal.predictors.statements import keeping_statements
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.compiling import read_model, with_causes
from mace_causal.solving.variables import check_immutable_causes
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.robust import Robust
from mace_causal.spec.scm import SCM
from mace_causal.spec.world import World


def read_other_model(compiled: CompiledProblem, model: Any, target: Any, data: Any) -> Condition:
    variables = compiled.world.variables
    if isinstance(model, str):
        read = read_model(model, (), variables, None, data)
    else:
        inspect_model(model)
        columns = match_names(model, [*compiled.columns, *variables]) or compiled.columns
        read = read_model(model, columns, variables, target, data)
    for name in compiled.world.latent.intersection(read.features):
        raise RecourseError(f"The model reads {name!r}, which is hidden or the outcome.")
    return read


class Challengers:
    """Compiles a `Robust`'s models and SCMs, and keeps the latest for as long as they stay the same."""

    def __init__(self, compiled: CompiledProblem, target: Any, data: Any) -> None:
        self._compiled, self._target, self._data = compiled, target, data
        self._read = keeping_statements(_with_challengers)
        self._latest: tuple[Robust, object, CompiledProblem] | None = None

    def over(self, compiled: CompiledProblem) -> "Challengers":
        """For a variant of the problem, whose models may call the same stated functions."""
        other = copy(self)
        other._compiled, other._latest = compiled, None
        return other

    def compiled_with(self, robust: Robust) -> CompiledProblem:
        if not robust.models and not robust.scms:
            return self._compiled
        if (latest := self._latest) and latest[1] == _fingerprint(robust):
            return latest[2]
        compiled = self._read(self._compiled, robust, self._target, self._data)
        fingerprint = _fingerprint(robust)
        self._latest = (robust, fingerprint, compiled) if fingerprint else None
        return compiled


def _fingerprint(robust: Robust) -> tuple[list[int], bytes] | None:
    """The very objects, and their content too, since a model may have been refitted in place."""
    try:
        content = pickle.dumps((robust.models, robust.scms))
    except Exception:  # What cannot be pickled cannot be compared, so it is read anew each time.
        return None
    return [id(model) for model in robust.models], hashlib.sha256(content).digest()


def _with_challengers(compiled: CompiledProblem, robust: Robust, target: Any, data: Any) -> CompiledProblem:
    models, worlds = [], []
    try:
        for model in robust.models:
            models.append(read_other_model(compiled, model, target, data))
    except RecourseError as problem:
        raise RecourseError(f"In Robust's model {len(models) + 1}: {problem}") from None
    world = replace(compiled.world, inputs=compiled.world.inputs.union(*(model.features for model in models)))
    try:
        for scm in robust.scms:
            worlds.append(under_scm(world, scm, data))
    except RecourseError as problem:
        raise RecourseError(f"In Robust's SCM {len(worlds) + 1}: {problem}") from None
    return replace(compiled, world=world, challengers=tuple(models), rivals=tuple(worlds))


def under_scm(world: World, scm: SCM, data: Any) -> World:
    graph, variables = scm.graph, world.variables
    for name in graph:
        if name not in variables:
            raise unknown("feature", name, variables)
    check_immutable_causes(graph, variables)
    return replace(with_causes(world, scm, data), hidden=world.hidden)
