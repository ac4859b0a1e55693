"""From a `Problem`'s arguments to a world and a model, refusing whatever does not fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import pandas as pd

from mace_causal.predictors.reading import inspect_model, match_names, read_predictor, read_regressor
from mace_causal.predictors.to_expression import class_expression, output_expressions
from mace_causal.semantics.query import Model
from mace_causal.spec.actions import JointAction
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError, listing, suggestion, unknown
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.expressions.tree import Expr, names, number
from mace_causal.spec.expressions.type_check import (
    bind_equation,
    bind_predicate,
    bind_rule,
    branches,
    is_condition,
)
from mace_causal.spec.feature import Feature, as_label
from mace_causal.spec.feature_inference import distribution, infer_variable, with_dummies_joined
from mace_causal.spec.goals import Outcome, Target
from mace_causal.spec.numbers import exact
from mace_causal.spec.rows import read_action
from mace_causal.spec.scm import SCM, equation_source, parents_in
from mace_causal.spec.variable import Role, Variable
from mace_causal.spec.world import Equation, Joint, World


def model_source(text: str) -> Source:
    return Source(text, "the model's rule")


def model_columns(
    model: Any, data: Any, features: Mapping[str, Feature], outcome: str | None
) -> tuple[str, ...]:
    """The raw columns that the model takes, in its order."""
    if isinstance(model, str):
        return tuple(model_source(model).names())
    offered = [
        [] if data is None else [column for column in data.columns if column != outcome],
        list(features),
    ]
    if (named := match_names(model, [*offered[0], *features])) is not None:
        return named
    count = inspect_model(model).count
    for columns in offered:
        if len(columns) == count and all(isinstance(column, str) for column in columns):
            return tuple(columns)
    raise RecourseError(
        f"The model was fitted on an array of {count} unnamed columns. Give data with just those columns, "
        "named and in that order, or list just those under features, in that order."
    )


def infer_variables(
    model: Any,
    columns: Sequence[str],
    data: Any,
    features: Mapping[str, Feature],
    scm: SCM,
    mentioned: Sequence[str],
    outcome: str | None,
) -> dict[str, Variable]:
    """The model's inputs in its order, then the SCM's other nodes, then whatever else is declared or used."""
    ignored, known = frozenset[str](), dict[str, tuple[Any, ...]]()
    if not isinstance(model, str):
        inputs = inspect_model(model, columns)
        ignored, known = inputs.ignored, inputs.categories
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
    for name in features if data is not None or not isinstance(model, str) else ():
        if name not in used and name not in available and name not in columns:
            raise unknown("feature", name, dict.fromkeys([*used, *available]), "features")
    everything = dict.fromkeys([*used, *(name for name in features if name not in ignored)])
    graph.add_nodes_from(everything)
    roles = _roles(graph, features, latent, outcome)
    variables = {}
    for name in everything:
        feature, values = features.get(name, Feature()), data[name] if name in available else None
        if name in latent and values is None and feature.kind is None and feature.categories is None:
            feature = replace(feature, categories=_yielded(name, scm))
        variables[name] = infer_variable(name, feature, roles[name], values, known.get(name, ()))
        if name in latent and feature.bounds is None and not variables[name].has_categories:
            variables[name] = replace(variables[name], bounds=None)
    return variables


def _roles(
    graph: Any, features: Mapping[str, Feature], latent: set[str], outcome: str | None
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
        for ancestor in sorted(nx.ancestors(graph, name)) if declared.get(name) == "immutable" else ():
            if declared.get(ancestor) == "actionable":
                raise RecourseError(
                    f"{ancestor!r} is declared actionable, but it is a cause of {name!r}, which is "
                    f"immutable. Make {name!r} mutable, or {ancestor!r} immutable."
                )
            roles[ancestor] = "immutable"
    return roles


def _yielded(name: str, scm: SCM) -> list[Any] | None:
    """The categories that an unobserved variable's equation yields, if it yields any."""
    equation = scm.equations.get(name)
    if not isinstance(equation, str):
        return list(getattr(equation, "classes_", ())) or None
    ends = branches(equation_source(name, equation).parse())
    if all(end.form == "text" for end in ends):
        return list(dict.fromkeys(end.value for end in ends))
    return [False, True] if all(map(is_condition, ends)) else None


def read_model(
    model: Any, columns: Sequence[str], variables: Mapping[str, Variable], target: Any, data: Any
) -> Model:
    if not isinstance(model, str):
        return read_predictor(
            model, columns, variables, target if isinstance(target, Target) else Target(target), data
        )
    if target is not None:
        raise RecourseError(
            "A text model takes no target: it accepts when its rule is true. Remove the target."
        )
    return bind_predicate(model_source(model), variables)


def inputs_of(model: Model) -> frozenset[str]:
    return frozenset(names(model.tree, "new") if hasattr(model, "tree") else model.features)


def with_causes(world: World, scm: SCM, data: Any) -> World:
    equations = {}
    for child, given in scm.equations.items():
        variable, parents = world.variables[child], parents_in(child, given)
        if isinstance(given, str):
            tree, text = bind_equation(equation_source(child, given), world.variables, variable), given
        else:
            last = given.steps[-1][1] if hasattr(given, "steps") else given
            text = f"{type(last).__name__} of {', '.join(parents)}"
            try:
                tree = _fitted(given, parents, variable, world.variables, data)
            except RecourseError as problem:
                raise RecourseError(f"In the equation of {child!r}: {problem}") from None
        equations[child] = Equation(tree, frozenset(parents), text)
    hidden, noiseless = frozenset(scm.hidden), frozenset(scm.noiseless)
    return replace(
        world, edges=tuple(scm.graph.edges), equations=equations, hidden=hidden, noiseless=noiseless
    )


def _fitted(
    model: Any, parents: list[str], child: Variable, variables: Mapping[str, Variable], data: Any
) -> Expr:
    labels = [as_label(label) for label in getattr(model, "classes_", ())]
    if not labels:
        if child.kind == "categorical":
            raise RecourseError("it is categorical, so it needs a classifier, not a regressor.")
        return output_expressions(read_regressor(model, parents, variables, data))[0]
    if not child.has_categories:
        raise RecourseError(f"it is {child.kind}, so it needs a regressor, not a classifier.")
    if strange := [label for label in labels if label not in child.categories]:
        raise RecourseError(
            f"the classifier predicts {listing(strange)}. Add them to the feature's categories."
        )
    worth = child.numbers if child.kind == "ordinal" and child.numbers else range(len(child.categories))
    return class_expression(
        [
            (
                number(worth[child.categories.index(label)]),
                read_predictor(model, parents, variables, Target(label), data).decision,
            )
            for label in labels
        ]
    )


def rule_sources(rules: Sequence[str]) -> list[Source]:
    return [Source(text, f"rule {index + 1}") for index, text in enumerate(rules)]


def when_sources(features: Mapping[str, Feature], joint_actions: Sequence[JointAction]) -> dict[str, Source]:
    texts = {
        **{name: f.when for name, f in features.items()},
        **{joint.name: joint.when for joint in joint_actions},
    }
    return {name: Source(text, f"the `when` of {name!r}") for name, text in texts.items() if text is not None}


def with_restrictions(
    world: World, features: Mapping[str, Feature], rules: Sequence[str], joint_actions: Sequence[JointAction]
) -> World:
    joints: dict[str, Joint] = {}
    for joint in joint_actions:
        if joint.name in joints or joint.name in world.variables:
            raise RecourseError(f"The name {joint.name!r} is taken. Give this joint action another.")
        for name in joint.effects:
            if name not in world.variables:
                raise unknown("feature", name, world.variables, f"joint action {joint.name!r}")
            if name in world.latent or world.variables[name].role == "immutable":
                what = "not open to any action" if name in world.latent else "immutable"
                raise RecourseError(
                    f"Joint action {joint.name!r} touches {name!r}, which is {what}. Drop that effect."
                )
        try:
            effects = {
                name: read_action(world.variables[name], action) for name, action in joint.effects.items()
            }
        except RecourseError as problem:
            raise RecourseError(f"In joint action {joint.name!r}: {problem}") from None
        joints[joint.name] = Joint(effects, exact(joint.cost))
    return replace(
        world,
        joint_actions=joints,
        rules=tuple(bind_rule(source, world.variables, joints) for source in rule_sources(rules)),
        when={
            n: bind_rule(s, world.variables, joints) for n, s in when_sources(features, joint_actions).items()
        },
    )


def assemble(
    model: Any,
    data: Any,
    features: Mapping[str, Feature],
    scm: SCM,
    rules: Sequence[str],
    joint_actions: Sequence[JointAction],
    cost: Cost,
    target: Any,
    outcome: Outcome | None,
) -> tuple[World, Model, tuple[str, ...]]:
    """The world, the model as read, and the raw columns that the model takes."""
    name = outcome.name if outcome else None
    columns = model_columns(model, data, features, name)
    data = with_dummies_joined(data, features) if isinstance(data, pd.DataFrame) else None
    goal = Source(outcome.goal, "the outcome's goal") if outcome and outcome.goal is not None else None
    sources = [
        *rule_sources(rules),
        *when_sources(features, joint_actions).values(),
        *([goal] if goal else []),
    ]
    mentioned = [
        *(n for source in sources for n in source.names()),
        *(n for j in joint_actions for n in j.effects),
    ]
    variables = infer_variables(model, columns, data, features, scm, mentioned, name)
    read = read_model(model, columns, variables, target, data)
    distributions = {
        key: distribution(variable, None if data is None else data.get(key))
        for key, variable in variables.items()
        if cost.percentile and variable.role == "actionable" and variable.kind != "categorical"
    }
    roles = {key: f.role for key, f in features.items() if f.role and key in variables}
    world = World(
        variables, inputs_of(read), cost, distributions=distributions, declared_roles=roles, outcome=name
    )
    world = with_restrictions(with_causes(world, scm, data), features, rules, joint_actions)
    for rule in (*world.rules, *world.when.values()):
        for unseen in names(rule.tree, "new", "old") & world.hidden:
            raise RecourseError(
                f"{rule.text!r} reads {unseen!r}, which is hidden. Rules read observed variables."
            )
    return replace(world, goal=bind_predicate(goal, variables) if goal else None), read, columns
