"""Whole functions drawn for a fitted equation, one for each scenario.

A function has one output for a numeric child. For a child with classes, it has the log-odds of each class
against the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from mace_causal.spec.numbers import Floats, Ints


@dataclass(frozen=True, eq=False)
class Hinges:
    """`bias + z @ slopes + max(z @ directions + offsets, 0) @ bends`, where z is the standardised input.

    The first axis of each of these counts the draws. If all draws share their hinges, `directions` and
    `offsets` have just one entry there. A line is the case with no hinge.
    """

    centre: Floats
    spread: Floats
    bias: Floats
    slopes: Floats
    directions: Floats
    offsets: Floats
    bends: Floats
    shares_hinges: bool = False

    @property
    def count(self) -> int:
        return len(self.bias)

    def picked(self, draws: Ints) -> "Hinges":
        own = slice(None) if self.shares_hinges else draws
        return replace(
            self,
            bias=self.bias[draws],
            slopes=self.slopes[draws],
            directions=self.directions[own],
            offsets=self.offsets[own],
            bends=self.bends[draws],
        )

    def at(self, inputs: Floats) -> Floats:
        """Each draw at its own row of inputs: draws by outputs."""
        z = ((inputs - self.centre) / self.spread)[:, None, :]
        hinges = np.maximum(z @ self.directions + self.offsets[:, None, :], 0.0)
        return np.asarray(self.bias + (z @ self.slopes + hinges @ self.bends)[:, 0, :])


@dataclass(frozen=True, eq=False)
class DrawnTrees:
    """A tree for each draw, with all nodes in flat arrays. A node sends x left when `x <= cut`."""

    roots: Ints
    axis: Ints
    """Per node: the input that it tests; below 0 at a leaf."""
    cut: Floats
    left: Ints
    right: Ints
    values: Floats
    """Nodes by outputs."""

    @property
    def count(self) -> int:
        return len(self.roots)

    def picked(self, draws: Ints) -> "DrawnTrees":
        return replace(self, roots=self.roots[draws])

    def at(self, inputs: Floats) -> Floats:
        """Each draw at its own row of inputs: draws by outputs."""
        nodes, rows = self.roots, np.arange(len(self.roots))
        while (is_inner := self.axis[nodes] >= 0).any():
            goes_left = inputs[rows, np.maximum(self.axis[nodes], 0)] <= self.cut[nodes]
            nodes = np.where(is_inner, np.where(goes_left, self.left[nodes], self.right[nodes]), nodes)
        return np.where(np.isnan(inputs).any(axis=1, keepdims=True), np.nan, self.values[nodes])


Functions: TypeAlias = Hinges | DrawnTrees


def joined(batches: Sequence[Functions]) -> Functions:
    """Several batches of draws from one posterior, as one."""
    first: Any = batches[0]
    own = ["roots"] if isinstance(first, DrawnTrees) else ["bias", "slopes", "bends"]
    if isinstance(first, Hinges) and not first.shares_hinges:
        own += ["directions", "offsets"]
    arrays = {key: np.concatenate([getattr(batch, key) for batch in batches]) for key in own}
    together: Functions = replace(first, **arrays)
    return together
