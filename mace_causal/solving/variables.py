"""Which variables a problem has, and the role of each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx

from mace_causal.predictors.reading import inspect_model
from mace_causal.spec.errors import RecourseError, suggestion, unknown
from mace_causal.spec.expressions.type_check import categories_yielded
from mace_causal.spec.feature import Feature
from mace_causal.spec.feature_inference import as_binary, infer_variable, with_code_levels, with_special_codes
from mace_causal.spec.scm import SCM, equation_source
from mace_causal.spec.variable import Role, Variable


def infer_variables(
    model: Any,
    columns: Sequence[str],
    data: Any,
    features: Mapping[str, Feature],
    scm: SCM,
    mentioned: Sequence[str],
    outcome: str | None,
    added_to: Collection[str] = (),
) -> dict[str, Variable]:
    """The model's inputs in its order, then the SCM's other nodes, then whatever else is declared or used.

    `added_to` are the features to which a joint action adds an amount.
    """
    ignored, known, hashed = frozenset[str](), dict[str, tuple[Any, ...]](), frozenset[str]()
    codes: Mapping[str, Sequence[float]] = {}
    if not isinstance(model, str):
        inputs = inspect_model(model, columns, data, features)
        ignored, known, hashed, codes = inputs.ignored, inputs.categories, inputs.hashed, inputs.codes
    names = _checked_names(model, columns, ignored, data, features, scm, mentioned, outcome)
    graph, latent = scm.graph, {*scm.hidden, *([outcome] if outcome else [])}
    graph.add_nodes_from(names)
    roles = roles_of(graph, features, latent, outcome)
    variables = {}
    for name in names:
        feature, values = features.get(name, Feature()), None if data is None else data.get(name)
        if name in latent and values is None and feature.kind is None and feature.categories is None:
            feature = replace(feature, categories=_yielded(name, scm))
        if _decides_between_0_and_1(name, scm):
            feature = as_binary(feature, values, name in added_to)
        feature = with_special_codes(feature, values, known.get(name, ()), codes.get(name, ()))
        if name not in added_to:
            feature = with_code_levels(feature, values, known.get(name, ()), name in hashed)
        variables[name] = infer_variable(name, feature, roles[name], values, known.get(name, ()))
        if name in latent and feature.bounds is None and not variables[name].has_categories:
            variables[name] = replace(variables[name], bounds=None)
    return variables


def _checked_names(
    model: Any,
    columns: Sequence[str],
    ignored: frozenset[str],
    data: Any,
    features: Mapping[str, Feature],
    scm: SCM,
    mentioned: Sequence[str],
    outcome: str | None,
) -> list[str]:
    """The variables' names, once every name that the user wrote is known to stand for something."""
    owners = {
        column: name for name, feature in features.items() for column in (feature.dummies or {}).values()
    }
    read = [owners.get(column, column) for column in columns if column not in ignored]
    available = [] if data is None else list(data.columns)
    graph, latent = scm.graph, {*scm.hidden, *([outcome] if outcome else [])}
    if outcome and outcome not in graph:
        raise unknown("outcome", outcome, graph, "the SCM")
    for name in latent & set(read):
        raise RecourseError(f"The model reads {name!r}, so it can be neither hidden nor the outcome.")
    for column in owners:
        if column not in (*columns, *available):
            raise unknown(
                "column", column, dict.fromkeys([*columns, *available]), f"the dummies of {owners[column]!r}"
            )
        if column in features or column in graph:
            raise RecourseError(
                f"{column!r} is a dummy column of {owners[column]!r}. Use that feature instead."
            )
    real = dict.fromkeys([*available, *features, *latent, *(() if isinstance(model, str) else columns)])
    for name in (*read, *graph):
        if name not in real:
            where = "the SCM" if name not in read else "the model's rule"
            hint = suggestion(name, real)
            raise RecourseError(f"Unknown feature {name!r} in {where}. {hint} Or declare it under features.")
    used = dict.fromkeys(
        [*read, *graph, *(name for name in mentioned if name in real and name not in owners)]
    )
    # A text model with no data has only `features` to go by, so a spare one there can be no misspelling.
    if data is not None or not isinstance(model, str):
        for name in features:
            if name not in used and name not in available and name not in columns:
                raise unknown("feature", name, dict.fromkeys([*used, *available]), "features")
    return list(dict.fromkeys([*used, *(name for name in features if name not in ignored)]))


def roles_of(
    graph: Any, features: Mapping[str, Feature], latent: Collection[str], outcome: str | None
) -> dict[str, Role]:
    """Section 5.2: whatever causes an immutable variable is immutable too."""
    declared = {name: feature.role for name, feature in features.items() if feature.role}
    roles: dict[str, Role] = {
        n: declared.get(n) or ("mutable" if n in latent else "actionable") for n in graph
    }
    for name in graph:
        if name in latent and roles[name] == "actionable":
            what = "the outcome" if name == outcome else "hidden"
            raise RecourseError(f"{name!r} is {what}, so nobody can act on it. Remove its role.")
        if declared.get(name) != "immutable":
            continue
        for ancestor in sorted(nx.ancestors(graph, name)):
            if declared.get(ancestor) == "actionable":
                raise RecourseError(
                    f"{ancestor!r} is declared actionable, but it is a cause of {name!r}, which is "
                    f"immutable. Make {name!r} mutable, or {ancestor!r} immutable."
                )
            roles[ancestor] = "immutable"
    return roles


def check_immutable_causes(graph: Any, variables: Mapping[str, Variable]) -> None:
    """For another SCM than the one under which the roles were settled."""
    for name in (name for name in graph if variables[name].role == "immutable"):
        for cause in nx.ancestors(graph, name):
            if variables[cause].role != "immutable":
                raise RecourseError(
                    f"{cause!r} causes {name!r}, which is immutable. Make {cause!r} immutable too."
                )


def inferred_bounds(variables: Mapping[str, Variable], features: Mapping[str, Feature]) -> frozenset[str]:
    """The variables that nobody acts on, and whose bounds are only the ends of the data."""
    return frozenset(
        name
        for name, variable in variables.items()
        if variable.role == "mutable" and variable.bounds and not variable.has_categories
        if features.get(name, Feature()).bounds is None
    )


def _decides_between_0_and_1(name: str, scm: SCM) -> bool:
    """Whether its equation is a condition, or a classifier of those two classes."""
    return name in scm.equations and set(_yielded(name, scm) or ()) == {0, 1}


def _yielded(name: str, scm: SCM) -> list[Any] | None:
    """The categories that an unobserved variable's equation yields, if it yields any."""
    equation = scm.equations.get(name)
    if not isinstance(equation, str):
        return list(getattr(equation, "classes_", ())) or None
    return categories_yielded(equation_source(name, equation))
