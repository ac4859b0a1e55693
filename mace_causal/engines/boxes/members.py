"""A model as box search sees it: members that are each a sum of trees and of ramps, behind a link or none.

A scorecard is one member with a tree for each feature. A soft vote has one member for each of its models.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.engines.boxes.step_trees import no_trees, steps_as_trees
from mace_causal.predictors import chains
from mace_causal.predictors.chains import Chain
from mace_causal.predictors.ensembles import Linked, all_trees, parts_of, scaled
from mace_causal.predictors.forms import Decision, Form, Network, Trees
from mace_causal.predictors.terms import Curved, Value
from mace_causal.spec.numbers import Floats


class Slope(NamedTuple):
    """A term of an affine model that varies smoothly with its feature. Weights and errors are by output."""

    term: Value | Curved
    weights: Floats
    weight_error: Floats


@dataclass(frozen=True, eq=False)
class Member:
    trees: Trees
    """They hold the member's constant too, and every term of an affine model that moves in steps."""
    slopes: tuple[Slope, ...]
    link: Chain | None = None
    """It rises, and is at least what the member adds to the margin."""


@dataclass(frozen=True, eq=False)
class Members:
    each: tuple[Member, ...]
    """The first has no link. There are others only if the model has one margin."""

    @cached_property
    def sloped(self) -> tuple[str, ...]:
        """The features between whose cuts the score is not level."""
        return tuple(dict.fromkeys(slope.term.feature for member in self.each for slope in member.slopes))

    @cached_property
    def trees(self) -> Trees:
        """All the members' trees in order, with an axis for each feature that the model reads."""
        trees = all_trees([member.trees for member in self.each])
        axes = tuple(dict.fromkeys([*trees.axes, *self.sloped]))
        return trees if axes == trees.axes else replace(trees, axes=axes)


_MEMBERS: WeakKeyDictionary[Decision, Members] = WeakKeyDictionary()


def members_of(decision: Decision) -> Members:
    if decision not in _MEMBERS:
        form = decision.form
        plain = [part for part in parts_of(form) if not isinstance(part, Linked)]
        links = [part for part in parts_of(form) if isinstance(part, Linked)]
        constants = [no_trees(link.base, link.base_error) for link in links]
        _MEMBERS[decision] = Members((_member([*plain, *constants]), *map(_linked_member, links)))
    return _MEMBERS[decision]


def _linked_member(form: Linked) -> Member:
    """One that counts against the margin is turned around, so that its link still rises."""
    (weight,) = form.weights
    if weight >= 0:
        score, steps = form.score, form.highest.steps
    else:
        score, steps = scaled(form.score, -np.eye(1)), (chains.times(-1), *form.lowest.steps)
    return replace(_member(parts_of(score)), link=Chain((*steps, chains.times(weight))))


def _member(parts: Sequence[Form]) -> Member:
    trees, slopes = [], []
    for part in parts:
        if isinstance(part, Network):
            (layer,) = part.layers
            rows = zip(part.terms, layer.weights, layer.weight_error, strict=True)
            slopes += [Slope(term, *row) for term, *row in rows if isinstance(term, Value | Curved)]
            trees += [no_trees(layer.bias, layer.bias_error), *steps_as_trees(part)]
        else:
            assert isinstance(part, Trees)
            trees.append(part)
    return Member(all_trees(trees), tuple(slopes))
