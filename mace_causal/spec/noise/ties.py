"""Exact arithmetic for the scenarios in which floats could tip a tie.

A drawn count or category takes few values, so a comparison can be tied in a good share of all scenarios. In
floats, `0.1 * k + 0.2 > 0.3` would hold wherever k is 1.
"""

from functools import cache
from typing import Any

import numpy as np

from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.tree import Expr, number, substitute
from mace_causal.spec.numbers import Bools, Floats, exact

_DECIMALS, _LARGE = 6, 1e9
_HAIR, _SHARE = 1e-8, 2.0**-46
"""How near to a short decimal a result must come to be worked out again: outright, and for its size."""


class Ties:
    """For one evaluation of one tree."""

    def __init__(self) -> None:
        self._inputs: dict[Expr, dict[Expr, Any] | None] = {}
        """For each piece of arithmetic: the values that it starts from. None if one is continuous."""

    def settled(self, node: Expr, values: list[Any], result: Floats) -> Floats:
        """The node's result, exactly rounded where short decimals lead to within a hair of another."""
        if not _is_arithmetic(node):
            return result
        inputs = self._inputs[node] = self._inputs_of(node, values)
        if inputs is None:
            return result
        drawn = {leaf: value for leaf, value in inputs.items() if isinstance(value, np.ndarray)}
        certain = {leaf: value for leaf, value in inputs.items() if leaf not in drawn}
        off = np.abs(result - result.round(_DECIMALS))
        in_doubt = off <= _HAIR + _SHARE * np.abs(result)
        # A long number may have lost the very digits that keep the result off the decimal.
        if all(10**_DECIMALS % value.denominator == 0 for value in certain.values()):
            in_doubt &= off > 0
        for value in drawn.values():
            in_doubt &= _is_short(value)
        if not in_doubt.any():
            return result

        @cache
        def exactly(*floats: float) -> float:
            given = certain | dict(zip(drawn, map(exact, floats), strict=True))
            try:
                return float(evaluate(substitute(node, {k: number(v) for k, v in given.items()}), {}))
            except Undefined:
                return np.nan

        columns = (np.broadcast_to(value, result.shape)[in_doubt].tolist() for value in drawn.values())
        result[in_doubt] = list(map(exactly, *columns))
        return result

    def _inputs_of(self, node: Expr, values: list[Any]) -> dict[Expr, Any] | None:
        inputs: dict[Expr, Any] = {}
        for arg, value in zip(node.args, values, strict=True):
            if arg in self._inputs:
                if (inner := self._inputs[arg]) is None:
                    return None
                inputs |= inner
            elif isinstance(value, np.ndarray) and not _is_short(value).any():
                return None
            else:
                inputs[arg] = value
        return inputs


def nearby_decimals(values: Floats) -> Floats:
    """Each value that is a short decimal but for rounding, as that decimal."""
    short = values.clip(-_LARGE, _LARGE).round(_DECIMALS)
    return np.where(np.abs(values - short) <= _SHARE * np.abs(short), short, values)


def _is_arithmetic(node: Expr) -> bool:
    return node.op in ("sum", "times", "divide") or (type(node.value) is Curve and node.value.is_polynomial)


def _is_short(value: Floats) -> Bools:
    """Among large floats, every one would pass for that."""
    return np.asarray((value == value.round(_DECIMALS)) & (np.abs(value) < _LARGE))
