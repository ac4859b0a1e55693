"""The neutral forms that every fitted model is read into, preprocessing included.

A form computes outputs from a point: the raw variables by name, as float64, with a category as its
position and a missing value as NaN. The library's own arithmetic rounds, so each form also
bounds how far the library may be from the form's exact value.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from mace_causal.predictors.terms import Above, Curved, Derived, Term, Value, value_of
from mace_causal.spec.numbers import Bools, Floats, Ints, to_float
from mace_causal.spec.variable import State

Point: TypeAlias = Mapping[str, float]
Activation: TypeAlias = Literal["identity", "relu", "tanh", "sigmoid"]

_MANY_CUTS = 30
_FEW_TREES = 8
"""So few are quicker to walk down one by one."""
_NODES_PER_LEVEL = 600
"""To test this many nodes at once takes as long as one step down all the trees."""
_LEVELS_AT_A_TIME = 8
"""How far a walk down the trees goes before it looks whether all have reached a leaf."""
ROUNDING = 2.0**-52


def as_point(state: State) -> Point:
    return {name: math.nan if value is None else to_float(value) for name, value in state.items()}


class Form(ABC):
    """What every form can do, and the facts about its size by which an engine is chosen."""

    @abstractmethod
    def outputs(self, point: Point) -> tuple[Floats, Floats]:
        """The outputs at a point, and how far the library may be from them."""

    @abstractmethod
    def combined(self, mix: Floats, offset: Floats, slack: Floats) -> "Form":
        """The form of `outputs @ mix + offset`, with `slack` on top of its error.

        The readers' errors leave room for the rounding in mixing outputs.
        """

    @abstractmethod
    def cuts(self) -> dict[str, Floats]:
        """By variable: the values at which the outputs jump or bend."""

    @abstractmethod
    def describe(self) -> str | None:
        """Its size in words, if that is worth saying."""

    @property
    @abstractmethod
    def output_count(self) -> int: ...

    @property
    def neurons(self) -> int:
        return 0

    @property
    def tree_nodes(self) -> int:
        return 0

    @property
    def is_affine(self) -> bool:
        return not self.neurons and not self.tree_nodes

    @property
    def is_curved(self) -> bool:
        return False

    @property
    def is_axis_aligned(self) -> bool:
        """Whether it only compares single variables with cuts. Then no matrix product rounds its inputs."""
        return False


def shifted(
    bias: Floats, bias_error: Floats, mix: Floats, offset: Floats, slack: Floats
) -> tuple[Floats, Floats]:
    """The constant part of `Form.combined`, and its error."""
    mixed = bias @ mix
    total = mixed + offset
    lost = [abs(math.fsum(parts)) for parts in zip(mixed, offset, -total, strict=True)]
    return total, bias_error @ np.abs(mix) + slack + lost


@dataclass(frozen=True, eq=False)
class Layer:
    """`inputs @ weights + bias`. The library is within `|inputs| @ weight_error + bias_error` of that."""

    weights: Floats
    bias: Floats
    weight_error: Floats
    bias_error: Floats

    def error(self, magnitude: Floats, input_error: Floats) -> Floats:
        """How far off the result can be, for inputs this large that are themselves this far off."""
        own = (magnitude + input_error) @ self.weight_error + self.bias_error
        return np.asarray(input_error @ np.abs(self.weights) + own)


def activate(activation: Activation, x: Floats) -> Floats:
    if activation == "relu":
        return np.maximum(x, 0.0)
    if activation == "tanh":
        return np.tanh(x)
    if activation == "sigmoid":
        return 0.5 + 0.5 * np.tanh(0.5 * x)
    return x


@dataclass(frozen=True, eq=False)
class Network(Form):
    """Layers over terms, with the activation between them. With one layer it is an affine model."""

    terms: tuple[Term, ...]
    layers: tuple[Layer, ...]
    activation: Activation = "identity"
    monotone: bool = False
    """One layer, and each variable with an unclipped `Value` term reaches the library's sum through one
    column only. Then the library's rounded score never moves against that term's weight."""
    direct: bool = False
    """One layer that holds the library's own weights and bias, with no arithmetic before or after them.
    Then the library's sum is exact whenever every partial sum fits a float64."""

    def outputs(self, point: Point) -> tuple[Floats, Floats]:
        values = np.array([value_of(term, point) for term in self.terms])
        error = np.zeros(len(values))
        for depth, layer in enumerate(self.layers):
            if depth:
                values = activate(self.activation, values)
                error = error + (4 * ROUNDING if self.activation in ("tanh", "sigmoid") else 0.0)
            error = layer.error(np.abs(values), error)
            values = values @ layer.weights + layer.bias
        # Twice the bound: this evaluation rounds too.
        return values, 2 * error

    def combined(self, mix: Floats, offset: Floats, slack: Floats) -> "Network":
        last = self.layers[-1]
        bias, bias_error = shifted(last.bias, last.bias_error, mix, offset, slack)
        # Evaluating the form adds the offset along with the rest, which rounds.
        bias_error = bias_error + (len(last.weights) + 1) * ROUNDING * np.abs(offset)
        layer = Layer(last.weights @ mix, bias, last.weight_error @ np.abs(mix), bias_error)
        single = len(mix) == 1
        untouched = single and bool((np.abs(mix) == 1).all()) and not offset.any() and not slack.any()
        return replace(
            self,
            layers=(*self.layers[:-1], layer),
            monotone=self.monotone and single,
            direct=self.direct and untouched,
        )

    def cuts(self) -> dict[str, Floats]:
        found: dict[str, list[float]] = {}
        parts = (term.inputs if isinstance(term, Derived) else (term,) for term in self.terms)
        for term in dict.fromkeys(term for part in parts for term in part):
            if isinstance(term, Above | Value):
                ends = [term.cut] if isinstance(term, Above) else [term.low, term.high]
                found.setdefault(term.feature, []).extend(ends)
            elif isinstance(term, Curved):
                found.setdefault(term.feature, []).extend(term.chain.cuts)
        return {name: np.array(values) for name, values in found.items()}

    @property
    def cut_count(self) -> int:
        """How many edges between bins have a term."""
        return sum(isinstance(term, Above) for term in self.terms)

    @property
    def is_far_from_straight(self) -> bool:
        """Whether it has curves or many bins, on which box search is quicker than a MILP."""
        return self.is_curved or self.cut_count >= _MANY_CUTS

    def describe(self) -> str | None:
        return f"{self.neurons:,} {self.activation} units" if self.neurons else None

    @property
    def is_curved(self) -> bool:
        has_curved_units = bool(self.neurons) and self.activation in ("tanh", "sigmoid")
        return has_curved_units or any(isinstance(term, Curved | Derived) for term in self.terms)

    @property
    def output_count(self) -> int:
        return len(self.layers[-1].bias)

    @property
    def neurons(self) -> int:
        return sum(len(layer.bias) for layer in self.layers[:-1])


@dataclass(frozen=True, eq=False)
class Trees(Form):
    """A sum of trees, with all their nodes in flat arrays. A child always comes after its parent.

    An axis is a variable's name, or a one-output affine `Network` where preprocessing mixes variables.
    On a numeric axis a node sends x left exactly when `x <= cut`, in float64 and in raw units: readers fold
    scalers and float32 casts into the cut. On a variable with categories it sends the positions in
    `left_sets[left_set[node]]` left.
    """

    axes: tuple[str | Network, ...]
    roots: Ints
    axis: Ints
    """Per node; -1 at a leaf."""
    cut: Floats
    """Per node; may be infinite."""
    left_set: Ints
    """Per node; -1 on a numeric axis."""
    left_sets: Bools
    """Sets by positions, padded with False to the widest variable."""
    missing_left: Bools
    left: Ints
    right: Ints
    values: Floats
    """Nodes by outputs. The outputs are `base` plus the values of the leaves reached."""
    errors: Floats
    """Nodes by outputs. The library is within `base_error` plus the errors of the leaves reached. They are
    0 for leaves that add up exactly, such as pure votes, so that a tied vote is decided exactly."""
    base: Floats
    base_error: Floats

    @property
    def output_count(self) -> int:
        return len(self.base)

    @property
    def tree_nodes(self) -> int:
        return len(self.axis)

    @cached_property
    def is_axis_aligned(self) -> bool:
        return all(isinstance(axis, str) for axis in self.axes)

    def combined(self, mix: Floats, offset: Floats, slack: Floats) -> "Trees":
        base, base_error = shifted(self.base, self.base_error, mix, offset, slack)
        return replace(
            self, values=self.values @ mix, errors=self.errors @ np.abs(mix), base=base, base_error=base_error
        )

    def cuts(self) -> dict[str, Floats]:
        return {name: self.cut[self.axis == i] for i, name in enumerate(self.axes) if isinstance(name, str)}

    def describe(self) -> str:
        return f"{len(self.roots):,} tree{'s' if len(self.roots) > 1 else ''}"

    @cached_property
    def depth(self) -> int:
        nodes, depth = self.roots, 0
        while (nodes := nodes[self.axis[nodes] >= 0]).size:
            nodes, depth = np.concatenate([self.left[nodes], self.right[nodes]]), depth + 1
        return depth

    @cached_property
    def _children(self) -> Ints:
        """Node n's are at 2n and 2n + 1. A leaf is its own child, so all trees can step down together."""
        own = np.arange(len(self.axis))[:, None]
        return np.where(self.axis[own] < 0, own, np.column_stack([self.left, self.right])).ravel()

    def leaves(self, point: Point) -> tuple[Ints, bool]:
        """The leaf reached in each tree, and whether rounding on a mixed axis could change them."""
        values, errors = self._on_axes(point)
        has_gaps = any(map(math.isnan, values))
        is_plain = errors is None and not has_gaps and not len(self.left_sets)
        if is_plain and len(self.roots) <= _FEW_TREES:
            return np.array([self._leaf(root, values) for root in self.roots.tolist()], int), False
        # A leaf's axis is -1, so it reads the 0 at the end.
        x = np.array([*values, 0.0])
        if is_plain and self.tree_nodes < _NODES_PER_LEVEL * self.depth:
            return self._leaves_of_thin_trees(x), False
        nodes, is_near_cut = self.roots, False
        for level in range(1, self.depth + 1):
            axes = self.axis[nodes]
            if level % _LEVELS_AT_A_TIME == 0 and axes.max() < 0:
                break
            seen, cuts = x[axes], self.cut[nodes]
            goes_right = seen > cuts
            if len(self.left_sets):
                by_set = (self.left_set[nodes] >= 0) & ~np.isnan(seen)
                goes_right[by_set] = ~self.left_sets[self.left_set[nodes[by_set]], seen[by_set].astype(int)]
            if errors is not None:
                is_near_cut |= bool((np.abs(seen - cuts) < errors[axes]).any())
            if has_gaps:
                missing = np.isnan(seen)
                goes_right[missing] = ~self.missing_left[nodes[missing]]
            nodes = self._children[nodes + nodes + goes_right]
        return nodes, is_near_cut

    def _leaves_of_thin_trees(self, x: Floats) -> Ints:
        """Where each node leads is settled for all at once, so that a step down takes one lookup."""
        nodes, children = self.roots, self._children
        onward = np.where(x.take(self.axis) > self.cut, children[1::2], children[::2])
        for _ in range(self.depth):
            nodes = onward.take(nodes)
        return nodes

    def _leaf(self, node: int, values: list[float]) -> int:
        while (axis := self.axis.item(node)) >= 0:
            node = (self.left if values[axis] <= self.cut.item(node) else self.right).item(node)
        return node

    def _on_axes(self, point: Point) -> tuple[list[float], Floats | None]:
        """The point's value on each axis, and if any is mixed, how far off each may be."""
        if self.is_axis_aligned:
            return [point[str(axis)] for axis in self.axes], None
        values, errors = [], np.zeros(len(self.axes) + 1)
        for index, axis in enumerate(self.axes):
            (value,), (errors[index],) = (
                ([point[axis]], [0.0]) if isinstance(axis, str) else axis.outputs(point)
            )
            values.append(value)
        return values, errors

    def outputs(self, point: Point) -> tuple[Floats, Floats]:
        reached, is_near_cut = self.leaves(point)
        values = self.base + np.add.reduce(self.values.take(reached, axis=0))
        errors = self.base_error + np.add.reduce(self.errors.take(reached, axis=0))
        return values, errors + (np.inf if is_near_cut else errors)


@dataclass(frozen=True, eq=False)
class Decision:
    """A form whose outputs are margins: the target is met when every one is at least 0.

    Where `strict`, a margin must be above 0. If `odds` is set, `sum(exp(-margin))` must also be at most
    `odds`, to within `odds_error`: that is a cut-off on one probability of a softmax over three or more
    classes. There, each margin is the target's score less one rival's, plus `log((1 - p) / p)`, and `odds`
    is 1.
    """

    form: Form
    strict: tuple[bool, ...]
    odds: float | None = None
    odds_error: float = 0.0

    def verdict(self, point: Point) -> bool | None:
        """Whether the library accepts this point, or None where only the library itself can tell."""
        margins, errors = self.form.outputs(point)
        is_certain = True
        for margin, error, strict in zip(margins.tolist(), errors.tolist(), self.strict, strict=True):
            if _falls_short(margin + error, strict=strict):
                return False
            is_certain = is_certain and not _falls_short(margin - error, strict=strict)
        if not is_certain:
            return None
        if self.odds is None:
            return True
        if np.exp(-(margins + errors)).sum() > self.odds + self.odds_error:
            return False
        return True if np.exp(errors - margins).sum() < self.odds - self.odds_error else None


def _falls_short(margin: float, *, strict: bool) -> bool:
    return margin <= 0 if strict else margin < 0
