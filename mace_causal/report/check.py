"""A problem as it is understood, in plain text: what `mace-causal check` prints."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd

from mace_causal.files.problems.schema import ProblemKeys
from mace_causal.files.tables import read_table
from mace_causal.problem import Problem, compiled_of, data_of, default_robust, prepared
from mace_causal.report.check_data import false_gaps, stretched_ranges, undeclared_codes
from mace_causal.report.check_fits import better_mechanism
from mace_causal.report.robust_words import cases_in_words
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Action, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.inversion import NotInvertible, with_noise_solved
from mace_causal.spec.feature import Feature
from mace_causal.spec.feature_inference import with_defaults, with_dummies_joined, without_codes
from mace_causal.spec.noise.equations import NoiseModel
from mace_causal.spec.noise.laws import StatedLaw
from mace_causal.spec.numbers import show
from mace_causal.spec.rows import read_value, show_value
from mace_causal.spec.variable import State, Variable
from mace_causal.spec.world import World

_MOST_CATEGORIES = 8
_MOST_ROWS = 1000
"""Equations are evaluated in exact arithmetic, so a larger table is sampled evenly."""


def understanding(problem: Problem, keys: ProblemKeys) -> str:
    """`keys` are the problem file as the user wrote it, which tells a default from a choice."""
    compiled, data, declared = compiled_of(problem), data_of(problem), keys.features
    world = compiled.world
    joined = None if data is None else with_defaults(with_dummies_joined(data, declared), declared)
    sections: dict[str, Iterable[str]] = {
        "Model": _model(compiled),
        "Policy": [f"accepted only when {condition.text}" for condition in world.policy],
        "Plausibility": [condition.describe() for condition in compiled.plausibility],
        "Data": [] if data is None else [f"{len(data):,} rows"],
        "Features": _features(world, declared, joined),
        "Rules": _rules(world),
        "Joint actions": _joint_actions(world),
        "Cost": [str(world.cost)],
        "Robustness": _robustness(problem),
        "Causes": list(_causes(world, compiled.noise, joined))
        or ["None are given, so mint and mace give the same plans."],
        "Goal": [world.goal.text] if world.goal else [],
        "Warnings": [
            *compiled.warnings,
            *false_gaps(compiled, keys.table.missing, _numbers_taken_for_gaps(world, keys, data)),
            *undeclared_codes(world, joined),
            *stretched_ranges(world, declared, joined),
        ],
    }
    blocks = {title: "".join(f"\n  {line}" for line in lines) for title, lines in sections.items()}
    return "\n\n".join(title + block for title, block in blocks.items() if block)


def _numbers_taken_for_gaps(
    world: World, keys: ProblemKeys, data: pd.DataFrame | None
) -> dict[str, list[float]]:
    """By column. With no data to look at, any of the numbers under `missing` may be in any of them."""
    markers = pd.Series(keys.table.missing, dtype=object)
    numbers = pd.to_numeric(markers.str.replace(",", "."), errors="coerce")
    if (is_number := np.isfinite(numbers.astype(float))).sum() == 0:
        return {}
    names = [name for name in world.inputs if not world.variables[name].has_categories]
    if data is None or keys.data is None:
        return dict.fromkeys(names, numbers[is_number].tolist())
    names = [name for name in data.columns if name in names]
    as_written = read_table(
        keys.data, replace(keys.table, missing=tuple(markers[~is_number])), expected=names, numeric=names
    )
    return {name: as_written[name][data[name].isna()].dropna().unique().tolist() for name in names}


def _model(compiled: CompiledProblem) -> Iterator[str]:
    model = compiled.model
    yield model.describe() if model.forms else f"accepted when {model.describe()}"
    variables = compiled.world.variables
    read = {column for name in compiled.world.inputs for column in (name, *variables[name].dummies)}
    if ignored := [column for column in compiled.columns if column not in read]:
        yield f"It ignores {', '.join(ignored)}."


def _robustness(problem: Problem) -> Iterator[str]:
    if not (robust := default_robust(problem)):
        yield "None, so a plan may work only if it is followed exactly. See overshoot under [robust]."
        return
    yield "Every plan must hold under:"
    yield from (f"  {case}" for case in cases_in_words(robust))
    for model in prepared(problem, Options(robust=robust))[0].challengers:
        yield f"Other model: {model.describe()}"


def _features(world: World, declared: Mapping[str, Feature], data: pd.DataFrame | None) -> Iterator[str]:
    rows = [
        (name, variable.kind, _role(world, name, declared), _values(variable))
        for name, variable in world.variables.items()
    ]
    widths = [max((len(row[at]) for row in rows), default=0) for at in range(3)]
    for *cells, values in rows:
        yield "  ".join([*(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)), values])
        name = cells[0]
        for remark in (*_why(world, name, declared), *_limits(world, name), *_strays(world, name, data)):
            yield f"{'':{widths[0]}}    {remark}"


def _role(world: World, name: str, declared: Mapping[str, Feature]) -> str:
    if name in world.latent:
        return "the outcome" if name == world.outcome else "hidden"
    role = world.variables[name].role
    by_default = role == "actionable" and (name not in declared or declared[name].role is None)
    return f"{role} (default)" if by_default else role


def _values(variable: Variable) -> str:
    if variable.has_categories:
        labels = [str(label) for label in variable.categories]
        more = f" and {len(labels) - _MOST_CATEGORIES:,} more" if len(labels) > _MOST_CATEGORIES else ""
        return (" < " if variable.kind == "ordinal" else ", ").join(labels[:_MOST_CATEGORIES]) + more
    return " to ".join(show(end) for end in variable.bounds) if variable.bounds else "no bounds"


def _why(world: World, name: str, declared: Mapping[str, Feature]) -> Iterator[str]:
    variable = world.variables[name]
    fixed = {key for key, feature in declared.items() if feature.role == "immutable"}
    if name not in fixed and (effects := sorted(fixed & nx.descendants(world.graph, name))):
        yield f"immutable because it is a cause of {effects[0]}, which is immutable"
    pushed = any(name in joint.effects for joint in world.joint_actions.values())
    if variable.role == "mutable" and not (world.parents[name] or pushed or name in world.latent):
        yield "it has no causes, so it never changes"
    if variable.role == "actionable" and variable.bounds and variable.bounds[0] == variable.bounds[1]:
        yield "it has no range to move in"
    if name not in world.inputs and name not in world.latent:
        yield "the model does not read it"


def _limits(world: World, name: str) -> Iterator[str]:
    variable = world.variables[name]
    said = [f"may only {variable.direction}"] if variable.direction != "any" else []
    if (
        variable.kind == "ordinal"
        and variable.bounds
        and variable.bounds[1] - variable.bounds[0] < len(variable.categories) - 1
    ):
        said.append("kept within " + " to ".join(str(show_value(variable, end)) for end in variable.bounds))
    if variable.intervention == "soft":
        said.append("soft interventions")
    amounts = {
        "in steps of": variable.step,
        "changes by at least": variable.min_change or None,
        "changes by at most": variable.max_change,
        "size 1 is a change of": variable.scale,
        **_weights(variable),
        "fixed cost": variable.fixed_cost or None,
    }
    said += [f"{words} {show(amount)}" for words, amount in amounts.items() if amount is not None]
    if said:
        yield "; ".join(said)
    if variable.direction != "any" and variable.role != "immutable" and _can_be_pushed(world, name):
        yield "its direction also forbids its causes to push it the other way, which can rule plans out"
    if name in world.when:
        yield f"acted on only when {world.when[name].text}"
    for start, ends in variable.transitions.items():
        allowed = ", ".join(str(variable.categories[end]) for end in sorted(ends)) or "nothing else"
        yield f"from {variable.categories[start]} to {allowed}"
    if variable.codes:
        yield f"has the codes {', '.join(f'{float(code):.15g}' for code in variable.codes)}"
    if variable.default is not None:
        yield f"{show(variable.default)} where a table lacks the column"
    if variable.label or variable.unit:
        yield f"shown as {variable.label or name}" + (f", in {variable.unit}" if variable.unit else "")
    if variable.dummies:
        yield f"made of the columns {', '.join(column for column in variable.dummies if column)}"


def _weights(variable: Variable) -> dict[str, Fraction]:
    if variable.weight_down != variable.weight_up:
        return {"weight to increase": variable.weight_up, "weight to decrease": variable.weight_down}
    return {} if variable.weight_up == 1 else {"weight": variable.weight_up}


def _can_be_pushed(world: World, name: str) -> bool:
    jointly = {effect for joint in world.joint_actions.values() for effect in joint.effects}
    causes = nx.ancestors(world.graph, name) if name in world.equations else ()
    return any(world.variables[cause].role == "actionable" or cause in jointly for cause in causes)


def _strays(world: World, name: str, data: pd.DataFrame | None) -> Iterator[str]:
    """Where the data disagree with the declaration."""
    if data is None or name not in data:
        return
    variable, seen = world.variables[name], data[name].dropna()
    if gaps := len(data) - len(seen):
        yield f"missing in {gaps:,} of the rows"
    quantities = without_codes(seen, variable.codes).dropna()
    if coded := len(seen) - len(quantities):
        yield f"a code in {coded:,} of the rows"
    if variable.has_categories:
        if len(strange := seen[~seen.astype(object).isin(variable.categories)]):
            yield f"another category, such as {strange.iloc[0]}, in {len(strange):,} of the rows"
    elif variable.bounds:
        low, high = map(float, variable.bounds)
        if outside := int((~quantities.astype(float).between(low, high)).sum()):
            yield f"outside its bounds in {outside:,} of the rows"


def _rules(world: World) -> Iterator[str]:
    yield from (rule.text for rule in world.rules)
    if world.max_actions is not None:
        yield f"at most {world.max_actions} action{'' if world.max_actions == 1 else 's'}"


def _joint_actions(world: World) -> Iterator[str]:
    for name, joint in world.joint_actions.items():
        effects = ", ".join(_effect(world.variables[key], action) for key, action in joint.effects.items())
        condition = f"; only when {world.when[name].text}" if name in world.when else ""
        yield f"{name}: {effects}; costs {show(joint.cost)}{condition}"


def _effect(variable: Variable, action: Action) -> str:
    if isinstance(action, Set):
        return f"sets {variable.name} to {show(show_value(variable, action.value))}"
    return f"adds {show(action.amount)} to {variable.name}"


def _causes(world: World, noise: NoiseModel, data: pd.DataFrame | None) -> Iterator[str]:
    for child, parents in world.parents.items():
        equation, noisy = world.equations.get(child), noise.get(child)
        fit, law = (noisy.fit, noisy.law) if noisy else (None, None)
        if equation:
            plain = child in world.noiseless or world.variables[child].kind == "categorical"
            text = (
                f"a Gaussian process of {', '.join(parents)}"
                if fit and fit.mechanism == "gp"
                else equation.text
            )
            yield f"{child} = {text}{'' if plain or equation.has_noise else ' + noise'}"
            if data is not None:
                yield f"    {_quality(world, child, data)}"
        if isinstance(law, StatedLaw):
            yield f"    its noise is {law}" if equation else f"{child} is {law}"
        if fit:
            yield from (f"    {advice}" for advice in better_mechanism(fit))
        if bare := [parent for parent in parents if not equation or parent not in equation.parents]:
            yield f"{', '.join(bare)} -> {child}, with no equation"


def _quality(world: World, child: str, data: pd.DataFrame) -> str:
    variable, equation = world.variables[child], world.equations[child]
    tree, names = equation.tree, [child, *sorted(equation.reads)]
    if absent := [name for name in names if name not in data]:
        return f"not compared with the data, which lack {absent[0]}"
    if equation.compares_noise:
        return "it compares its noise, so only a query with a confidence can follow it"
    whole = pd.DataFrame({n: without_codes(data[n], world.variables[n].codes) for n in names}).dropna()
    states = list(_states(world, whole.iloc[:: max(1, math.ceil(len(whole) / _MOST_ROWS))]))
    pairs = []
    for state in states:
        seen = variable.as_number(state[child] or Fraction(0))
        with suppress(Undefined, NotInvertible, OverflowError):
            solved = with_noise_solved(tree, state, seen) if equation.has_noise else tree
            pairs.append((float(seen), float(evaluate(solved, state))))
    rows = (
        f"{len(states):,} rows" if len(states) == len(data) else f"{len(states):,} of the {len(data):,} rows"
    )
    if equation.has_noise:
        return f"the noise can be recovered in {len(pairs):,} of {len(states):,} rows tried"
    if not pairs:
        return "it has no value in any row of the data"
    undefined = (
        f"; it has no value in {len(states) - len(pairs):,} of them" if len(pairs) < len(states) else ""
    )
    observed, predicted = np.array(pairs).T
    if variable.kind == "categorical":
        return f"accuracy {np.mean(observed == predicted):.1%} on {rows}{undefined}"
    if not np.ptp(observed):
        return f"{child} is constant in {rows}, so there is no R²"
    # A constant is part of the noise, and cancels in a counterfactual (Eq. 7), unless there is no noise.
    errors = observed - predicted
    unexplained = np.mean(errors**2) if child in world.noiseless else np.var(errors)
    return f"R² {1 - unexplained / np.var(observed):.3f} on {rows}{undefined}"


def _states(world: World, rows: pd.DataFrame) -> Iterator[State]:
    """The rows whose values are all of their feature's kind."""
    for values in rows.itertuples(index=False, name=None):
        with suppress(RecourseError):
            yield {n: read_value(world.variables[n], v) for n, v in zip(rows.columns, values, strict=True)}
