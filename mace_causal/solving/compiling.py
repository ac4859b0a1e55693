"""From a `Problem`'s arguments to a compiled problem, refusing whatever does not fit together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mace_causal.outcomes.data_support import Support
from mace_causal.predictors.conditions import Condition, TextRule
from mace_causal.predictors.native_predict import private_copy
from mace_causal.predictors.own_data import chosen_rows
from mace_causal.predictors.reading import inspect_model, match_names, read_equation, read_predictor
from mace_causal.predictors.statements import keeping_statements
from mace_causal.predictors.to_expression import class_expression
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.data_warnings import undeclared_dummies, unknown_to_model
from mace_causal.solving.noise.model import class_worth, noise_model
from mace_causal.solving.plausibility import columns_read, forest_columns, read_plausibility
from mace_causal.solving.preferences import Declared
from mace_causal.solving.unseen_categories import UnseenCategories
from mace_causal.solving.variables import infer_variables, inferred_bounds
from mace_causal.spec.actions import Add, JointAction
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError, listing, unknown
from mace_causal.spec.expressions.parser import Source
from mace_causal.spec.expressions.tree import Expr, names, number
from mace_causal.spec.expressions.type_check import (
    bind_equation,
    bind_model,
    bind_predicate,
    bind_rule,
)
from mace_causal.spec.feature import Feature, as_label
from mace_causal.spec.feature_inference import distributions_for, with_defaults, with_dummies_joined
from mace_causal.spec.goals import Outcome, Target
from mace_causal.spec.numbers import exact
from mace_causal.spec.rows import read_action
from mace_causal.spec.scm import SCM, equation_source, parents_in
from mace_causal.spec.variable import Variable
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


def read_model(
    model: Any, columns: Sequence[str], variables: Mapping[str, Variable], target: Any, data: Any
) -> Condition:
    if not isinstance(model, str):
        return read_predictor(
            model, columns, variables, target if isinstance(target, Target) else Target(target), data
        )
    if target is not None:
        raise RecourseError(
            "A text model takes no target: it accepts when its rule is true. Remove the target."
        )
    return TextRule(bind_model(model_source(model), variables))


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
        return read_equation(model, parents, variables, data)
    if not child.has_categories and set(labels) != {0, 1}:
        raise RecourseError(f"it is {child.kind}, so it needs a regressor, not a classifier.")
    if strange := [label for label in labels if child.has_categories and label not in child.categories]:
        raise RecourseError(
            f"the classifier predicts {listing(strange)}. Add them to the feature's categories."
        )
    values = [class_worth(child, label) for label in labels]
    picks = [read_predictor(model, parents, variables, Target(label), data) for label in labels]
    classes = [(number(value), pick.decision) for value, pick in zip(values, picks, strict=True)]
    return picks[0].domain.confining(class_expression(classes))


def policy_sources(policy: Sequence[str]) -> list[Source]:
    return [Source(text, f"condition {index + 1} of the policy") for index, text in enumerate(policy)]


def rule_sources(rules: Sequence[str]) -> list[Source]:
    return [Source(text, f"rule {index + 1}") for index, text in enumerate(rules)]


def when_sources(features: Mapping[str, Feature], joint_actions: Sequence[JointAction]) -> dict[str, Source]:
    texts = {
        **{name: f.when for name, f in features.items()},
        **{joint.name: joint.when for joint in joint_actions},
    }
    return {name: Source(text, f"the `when` of {name!r}") for name, text in texts.items() if text is not None}


def with_restrictions(
    world: World,
    features: Mapping[str, Feature],
    policy: Sequence[str],
    rules: Sequence[str],
    joint_actions: Sequence[JointAction],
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
        policy=tuple(bind_predicate(source, world.variables) for source in policy_sources(policy)),
        rules=tuple(bind_rule(source, world.variables, joints) for source in rule_sources(rules)),
        when={
            n: bind_rule(s, world.variables, joints) for n, s in when_sources(features, joint_actions).items()
        },
    )


def compile_problem(
    model: Any,
    data: Any,
    features: Mapping[str, Feature],
    scm: SCM,
    rules: Sequence[str],
    joint_actions: Sequence[JointAction],
    cost: Cost,
    target: Any,
    outcome: Outcome | None,
    max_actions: int | None,
    forest: Any = None,
    policy: Sequence[str] = (),
) -> CompiledProblem:
    name = outcome.name if outcome else None
    columns = model_columns(model, data, features, name)
    fitted_on = () if isinstance(model, str) else columns
    of_forest = () if forest is None else forest_columns(forest, fitted_on, data, features, name)
    data = with_defaults(with_dummies_joined(data, features), features) if data is not None else None
    goal = Source(outcome.goal, "the outcome's goal") if outcome and outcome.goal is not None else None
    sources = [
        *policy_sources(policy),
        *rule_sources(rules),
        *when_sources(features, joint_actions).values(),
        *([goal] if goal else []),
    ]
    mentioned = [
        *(n for source in sources for n in source.names()),
        *(n for j in joint_actions for n in j.effects),
        *(() if forest is None else columns_read(forest, of_forest, data, features)),
    ]
    added_to = {n for j in joint_actions for n, effect in j.effects.items() if isinstance(effect, Add)}
    variables = infer_variables(model, columns, data, features, scm, mentioned, name, added_to)
    read = read_model(model, columns, variables, target, data)
    distributions = distributions_for(cost, variables, data)
    roles = {key: f.role for key, f in features.items() if f.role and key in variables}
    world = World(
        variables,
        frozenset(read.features),
        cost,
        distributions=distributions,
        declared_roles=roles,
        outcome=name,
    )
    world = with_restrictions(with_causes(world, scm, data), features, policy, rules, joint_actions)
    _refuse_unobserved(world)
    world = replace(world, goal=bind_predicate(goal, variables) if goal else None, max_actions=max_actions)
    plausibility = read_plausibility(forest, of_forest, world, data)
    watched = frozenset(key for condition in plausibility for key in condition.features)
    world = replace(world, inferred_bounds=inferred_bounds(variables, features), plausibility_inputs=watched)
    support = Support.of(world, data) if outcome and data is not None else None
    inputs = None if isinstance(model, str) else inspect_model(model, columns, data, features)
    known, unclosed = (inputs.categories, inputs.categories.keys() - inputs.closed) if inputs else ({}, set())
    warnings = (
        () if data is None else (*undeclared_dummies(world, data), *unknown_to_model(world, known, data))
    )
    warnings += read.warnings
    unseen = None
    if open_features := frozenset(n for n in unclosed if _may_gain_a_category(world, n, features, data)):
        taken = dict.fromkeys([*columns, *of_forest])
        sample = None if data is None else chosen_rows(data, variables).filter(list(taken))
        restate = partial(
            with_restrictions, features=features, policy=policy, rules=rules, joint_actions=joint_actions
        )
        recompile = partial(_with_variables, private_copy(model), columns, target, sample, restate, goal)
        reread = partial(read_plausibility, private_copy(forest), of_forest, data=sample)
        unseen = UnseenCategories(
            world, read, open_features, keeping_statements(recompile), keeping_statements(reread)
        )
    closed = (
        data.filter(sorted(variables.keys() - distributions.keys()))
        if cost.percentile and data is not None
        else None
    )
    return CompiledProblem(
        world,
        read,
        columns,
        Declared(dict(features), closed),
        support=support,
        warnings=warnings,
        unseen=unseen,
        plausibility=plausibility,
        noise=noise_model(world, scm, data),
    )


def _refuse_unobserved(world: World) -> None:
    for rule in (*world.rules, *world.when.values()):
        for hidden in names(rule.tree, "new", "old") & world.hidden:
            raise RecourseError(
                f"{rule.text!r} reads {hidden!r}, which is hidden. Rules read observed variables."
            )
    for condition in world.policy:
        for latent in names(condition.tree, "new") & world.latent:
            raise RecourseError(
                f"{condition.text!r} reads {latent!r}, which is hidden or the outcome. A policy reads only "
                "what is known when the decision is made."
            )


def _may_gain_a_category(world: World, name: str, features: Mapping[str, Feature], data: Any) -> bool:
    """Not if the user listed its categories or their order, nor if an equation would need the new one."""
    feature, variable = features.get(name, Feature()), world.variables.get(name)
    if variable is None or feature.categories or name in world.equations or world.graph.degree(name):
        return False
    if variable.kind != "ordinal":
        return variable.kind == "categorical"
    is_coded = data is not None and name in data and data[name].dtype.kind in "iuf"
    return is_coded and not (feature.bounds or feature.transitions or name in world.distributions)


def _with_variables(
    model: Any,
    columns: Sequence[str],
    target: Any,
    data: Any,
    restate: Callable[[World], World],
    goal: Source | None,
    world: World,
    variables: Mapping[str, Variable],
) -> tuple[World, Condition]:
    """The world and the model again, over variables that differ only where no equation reads them."""
    world = replace(world, variables=variables, goal=bind_predicate(goal, variables) if goal else None)
    return restate(world), read_model(model, columns, variables, target, data)
