"""Between a user's rows, in their own units and labels, and the engine's exact states."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.spec.actions import Action, Add, Plan, Set
from mace_causal.spec.errors import RecourseError, suggestion, unknown
from mace_causal.spec.feature import as_label, is_number
from mace_causal.spec.labels import spelling_key
from mace_causal.spec.numbers import Code, exact, to_float
from mace_causal.spec.variable import Label, State, Variable
from mace_causal.spec.world import World


def as_record(row: Any) -> Mapping[Any, Any]:
    """A dict, a Series or a one-row DataFrame as a mapping."""
    if type(row) is dict:
        return row.copy()
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise RecourseError(f"This DataFrame has {len(row)} rows. Give one, or use solve_many.")
        return dict(zip(row.columns, next(row.itertuples(index=False, name=None)), strict=True))
    if isinstance(row, pd.Series | Mapping):
        return dict(row.items())
    raise RecourseError(f"A row must be a dict, a Series or a one-row DataFrame, not {type(row).__name__}.")


def read_state(world: World, record: Mapping[Any, Any]) -> State:
    state: State = {}
    for name, variable in world.variables.items():
        if name in world.hidden or (name == world.outcome and name not in record):
            state[name] = None
        elif name in record:
            state[name] = None if is_missing(record[name]) else _read_cell(variable, record[name])
        elif variable.default is not None and not any(column in record for column in variable.dummies):
            state[name] = _read_cell(variable, variable.default)
        elif variable.dummies:
            state[name] = _read_dummies(variable, record)
        else:
            spare = [key for key in record if key not in world.variables]
            hint = suggestion(name, spare)
            raise RecourseError(f"The row has no {name!r}. {hint if hint[0] == 'D' else 'Add that column.'}")
    return state


def _read_cell(variable: Variable, cell: Any) -> Fraction:
    value = read_value(variable, cell)
    for code in variable.codes:
        # A float32 holds a code such as -99.9 only nearly.
        if value == code or (code.denominator != 1 and float(value) == float(np.float32(code))):
            return Code(code)
    return value


def read_value(variable: Variable, value: Any) -> Fraction:
    if variable.has_categories:
        label = as_label(value)
        if label not in variable.categories:
            label = _same_number(variable, label)
        return Fraction(variable.categories.index(label))
    return _read_number(variable, value)


def _same_number(variable: Variable, label: Label) -> Label:
    """The one category that is this number, though it comes as text or in another width of float."""
    alike = [
        known
        for known in variable.categories
        if is_number(known) and spelling_key(known) == spelling_key(label)
    ]
    if len(alike) != 1:
        error = unknown("category", label, variable.categories, f"feature {variable.name!r}")
        raise RecourseError(f"{error} If it is a category of its own, list it in the feature's categories.")
    return alike[0]


def read_action(variable: Variable, action: Any) -> Action:
    if isinstance(action, Set):
        return Set(read_value(variable, action.value))
    if not isinstance(action, Add):
        raise RecourseError(f"The action on {variable.name!r} must be Set(...) or Add(...), not {action!r}.")
    if variable.kind == "categorical":
        raise RecourseError(f"Nothing can be added to {variable.name!r}, which is categorical. Use Set.")
    return Add(_read_number(variable, action.amount))


def read_plan(world: World, actions: Any, joint_actions: Iterable[str]) -> Plan:
    if not isinstance(actions, Mapping):
        raise RecourseError('Actions map features to Set or Add, as in {"salary": Set(85000)}.')
    joints = tuple(dict.fromkeys([joint_actions] if isinstance(joint_actions, str) else joint_actions))
    for name in actions:
        if name not in world.variables:
            raise unknown("feature", name, world.variables, "the actions")
    for name in joints:
        if name not in world.joint_actions:
            raise unknown("joint action", name, world.joint_actions)
    return Plan(
        {name: read_action(world.variables[name], action) for name, action in actions.items()}, joints
    )


def show_value(variable: Variable, value: Fraction | None) -> Any:
    if value is None:
        return None
    if variable.has_categories:
        label = variable.categories[int(value)]
        return variable.originals.get(label, label)
    return int(value) if variable.kind == "integer" else to_float(value)


def show_action(variable: Variable, action: Action) -> Action:
    if isinstance(action, Set):
        return Set(show_value(variable, action.value))
    return Add(float(action.amount) if variable.kind == "real" else int(action.amount))


def show_state(world: World, state: State) -> dict[str, Any]:
    """A state as a row. A feature made of dummy columns appears both as itself and as those columns."""
    row: dict[str, Any] = {}
    for name, variable in world.variables.items():
        row[name] = show_value(variable, state[name])
        for position, column in enumerate(variable.dummies):
            if column is not None:
                row[column] = None if state[name] is None else int(state[name] == position)
    return row


def plain(value: Any) -> Label | None:
    """A cell that we only carry along, as a JSON value."""
    return None if is_missing(value) else as_label(value)


def is_missing(value: Any) -> bool:
    if type(value) in (int, float):
        return bool(value != value)  # Only NaN differs from itself.
    return value is None or (pd.api.types.is_scalar(value) and bool(pd.isna(value)))


def _read_number(variable: Variable, value: Any) -> Fraction:
    plain = int(value) if isinstance(value, (bool, np.bool_)) else value
    if not is_number(plain):
        raise RecourseError(f"{variable.name!r} must be a finite number, not {as_label(value)!r}.")
    result = exact(plain)
    if variable.kind != "real" and result.denominator != 1:
        raise RecourseError(
            f"{variable.name!r} is {variable.kind} and takes whole numbers, not {as_label(value)!r}. "
            'Round it, or declare kind="real".'
        )
    return result


def _read_dummies(variable: Variable, record: Mapping[Any, Any]) -> Fraction | None:
    columns = [column for column in variable.dummies if column is not None]
    for column in columns:
        if column not in record:
            raise RecourseError(f"The row has neither {variable.name!r} nor its column {column!r}. Add one.")
    if all(is_missing(record[column]) for column in columns):
        return None
    if all(not is_missing(record[column]) and record[column] in (0, 1) for column in columns):
        lit: list[str | None] = [column for column in columns if record[column]] or [None]
        if len(lit) == 1 and lit[0] in variable.dummies:
            return Fraction(variable.dummies.index(lit[0]))
    found = ", ".join(f"{column}={as_label(record[column])}" for column in columns)
    raise RecourseError(f"The columns of {variable.name!r} name no one category ({found}). Set one to 1.")
