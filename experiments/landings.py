"""Points at which a plan may land, drawn with none of the engines, their adversary or the replay.

Of a problem it takes only the kinds, bounds and `max_change` of the features, and the text of the equations.
These may use the four operations on numbers, and must be affine in their noise.
"""

import ast
import itertools
import math
import operator
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import mace_causal as mc
from mace_causal.spec.numbers import Floats
from mace_causal.spec.variable import Variable
from mace_causal.spec.world import World

COUNT = 1000

_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_HALF = 0.5 + 1e-12
"""An integer is rounded halves up, even if a division has left it a hair short."""


def sample(
    world: World,
    row: Mapping[Any, Any],
    actions: Mapping[str, Mapping[str, Any]],
    robust: mc.Robust,
    ranges: Mapping[str, tuple[Any, Any]] | None = None,
) -> pd.DataFrame:
    """The intended landing first, then corners, then uniform draws. `ranges` stand in for the overshoot.

    `actions` are as a saved result has them, such as {"income": {"set": 40}}.
    """
    variables = {name: v for name, v in world.variables.items() if v.kind != "categorical"}
    radii = {name: radius for name, variable in variables.items() if (radius := _radius(variable, robust))}
    moved = [name for name in actions if name in variables]
    shares = iter(_shares(len(moved) + len(radii)))
    old = {name: _number(variable, row[name]) for name, variable in variables.items()}
    new: dict[str, Any] = {}
    for name in filter(variables.__contains__, world.parents):
        variable, value = variables[name], np.full(COUNT, old[name])
        if name in world.equations:
            value = value + _pull(world.equations[name].text, old, new, old[name])
            value = value if variable.kind == "real" else np.floor(value + _HALF)
        if name in actions:
            ((verb, size),) = actions[name].items()
            read = partial(_number, variable) if verb == "set" else _long
            ends = [*map(read, ranges[name])] if ranges else None
            start = np.zeros(COUNT) if verb == "set" else value
            ends = ends or _overshot(
                variable, old[name] if verb == "set" else 0, read(size), robust.overshoot
            )
            value = _acted(
                variable, old[name], start + read(size), [start + end for end in ends], next(shares)
            )
        if name in radii:
            value = _between(variable, value, value - radii[name], value + radii[name], next(shares))
        new[name] = value
    labels = {name: action["set"] for name, action in actions.items() if name not in variables}
    numbers = {name: _shown(variables[name], values) for name, values in new.items()}
    return pd.DataFrame({**row, **labels, **numbers})


def _shares(dimensions: int) -> Floats:
    """For each dimension, how far along its range each landing lies. Up to half of them are corners."""
    rng = np.random.default_rng(0)
    if 2**dimensions <= COUNT // 2:
        corners = np.array(list(itertools.product((0.0, 1.0), repeat=dimensions)))
    else:
        corners = rng.integers(2, size=(COUNT // 2, dimensions)).astype(float)
    shares = rng.random((COUNT, dimensions))
    shares[1 : 1 + len(corners)] = corners
    return shares.T


def _long(number: Any) -> Any:
    """A decimal in extended precision, so that a sum of two is the float nearest to their true sum."""
    if isinstance(number, Fraction):
        return np.longdouble(number.numerator) / np.longdouble(number.denominator)
    return np.longdouble(repr(float(number)))


def _number(variable: Variable, value: Any) -> Any:
    """An ordinal is counted in levels."""
    return _long(variable.categories.index(value) if variable.has_categories else value)


def _shown(variable: Variable, values: Any) -> Any:
    return (
        np.array(variable.categories)[values.astype(int)] if variable.has_categories else values.astype(float)
    )


def _radius(variable: Variable, robust: mc.Robust) -> Any:
    radius = Fraction(str(robust.drift.get(variable.name, 0)))
    if variable.kind == "real" and variable.role != "immutable" and variable.bounds:
        radius += Fraction(str(robust.radius)) * (variable.bounds[1] - variable.bounds[0])
    return _long(radius)


def _overshot(variable: Variable, origin: Any, intended: Any, overshoot: float) -> list[Any]:
    """The least and the most that an action's number may turn out as. `origin` would change nothing."""
    change = intended - origin
    if not change or not overshoot:
        return [intended, intended]
    size = min(abs(change) * (1 + _long(overshoot)), _long(variable.max_change or math.inf))
    return sorted([intended, origin + np.sign(change) * size])


def _acted(variable: Variable, old: Any, intended: Any, ends: list[Any], share: Floats) -> Any:
    """An action strays no further than to the feature's bounds."""
    low, high = map(_long, variable.bounds or (-math.inf, math.inf))
    least = np.maximum(ends[0], np.minimum(intended, min(low, old)))
    most = np.minimum(ends[1], np.maximum(intended, max(high, old)))
    return _between(variable, intended, least, most, share)


def _between(variable: Variable, intended: Any, least: Any, most: Any, share: Floats) -> Any:
    if variable.kind == "real":
        values = np.where(share == 1, most, least + share * (most - least))
    else:
        least, most = np.ceil(least), np.floor(most)
        values = np.minimum(least + np.floor(share * (most - least + 1)), most)
    values[0] = intended[0]
    return values


def _pull(equation: str, old: Mapping[str, Any], new: Mapping[str, Any], observed: Any) -> Any:
    """How far the parents move a variable, given the noise that explains its observed value."""
    tree = ast.parse(equation if "noise" in equation else f"{equation} + noise", mode="eval").body
    with np.errstate(all="ignore"):
        at_0, at_1 = (_evaluate(tree, {**old, "noise": noise}) for noise in (0, 1))
        noise = {"noise": (observed - at_0) / (at_1 - at_0)}
        return _evaluate(tree, {**new, **noise}) - _evaluate(tree, {**old, **noise})


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return _long(value)
        case ast.Name(name):
            return values[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, values)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            return _OPERATIONS[type(operation)](_evaluate(left, values), _evaluate(right, values))
    raise SystemExit(f"Landings cannot be sampled through {ast.unparse(node)!r}.")
