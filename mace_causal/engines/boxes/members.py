"""A model as box search sees it: members that are each a sum of trees and of ramps, behind a link or none.

A scorecard is one member with a tree for each feature. A soft vote has one member for each of its models.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.chains import Chain
from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.predictors.ensembles import Linked, all_trees, parts_of, plain_forms, scaled
from mace_causal.predictors.forms import ROUNDING, Decision, Form, Layer, Network, Trees
from mace_causal.predictors.terms import Above, Curved, Is, Missing, Value, features_of
from mace_causal.spec.numbers import Bools, Floats

_FEW_FEATURES = 3
_MANY_STEPS = 30
"""From this many bins on, a scorecard is solved sooner in boxes than as a MILP."""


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
_FITS: WeakKeyDictionary[Decision, bool] = WeakKeyDictionary()


def fits_boxes(decision: Decision) -> bool:
    """Whether it comes apart into members, and has anything that a plain linear model lacks."""
    if decision not in _FITS:
        form = decision.form
        links = [part for part in parts_of(form) if isinstance(part, Linked)]
        summands = [inner for part in parts_of(form) for inner in parts_of(getattr(part, "score", part))]
        is_plain = isinstance(form, Network) and not any(isinstance(t, Above | Curved) for t in form.terms)
        _FITS[decision] = (
            not is_plain
            and all(isinstance(part, Trees) or _is_additive(part) for part in summands)
            and (not links or (form.output_count == 1 and decision.odds is None))
        )
    return _FITS[decision]


def _is_additive(form: Form) -> bool:
    if not isinstance(form, Network) or len(form.layers) > 1:
        return False
    return all(isinstance(term, Value | Curved | Above | Is | Missing) for term in form.terms)


def suits_boxes(decision: Decision) -> bool:
    """Whether boxes are likely to be quickest. They fit splits badly that run across several features."""
    form = decision.form
    if not fits_boxes(decision):
        return False
    if isinstance(form, Network):
        return form.is_curved or sum(isinstance(term, Above) for term in form.terms) >= _MANY_STEPS
    axes = (axis for part in plain_forms(form) if isinstance(part, Trees) for axis in part.axes)
    return all(isinstance(axis, str) or _is_ratio_or_product(axis) for axis in axes)


def _is_ratio_or_product(axis: Network) -> bool:
    """Of a few features. Formulas would have to enclose it, which is slower than to halve its ranges."""
    return (
        axis.is_curved and len({name for term in axis.terms for name in features_of(term)}) <= _FEW_FEATURES
    )


def in_boxes(condition: Condition) -> Predictor | None:
    """The condition, if box search can take it as its model."""
    return condition if isinstance(condition, Predictor) and fits_boxes(condition.decision) else None


def along_features(condition: Condition) -> Predictor | None:
    """The same, if none of its splits runs across several features."""
    model = in_boxes(condition)
    return model if model and members_of(model.decision).trees.is_axis_aligned else None


def members_of(decision: Decision) -> Members:
    if decision not in _MEMBERS:
        form = decision.form
        plain = [part for part in parts_of(form) if not isinstance(part, Linked)]
        links = [part for part in parts_of(form) if isinstance(part, Linked)]
        constants = [_no_trees(link.base, link.base_error) for link in links]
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
            trees += [_no_trees(layer.bias, layer.bias_error), *_steps_as_trees(part)]
        else:
            assert isinstance(part, Trees)
            trees.append(part)
    return Member(all_trees(trees), tuple(slopes))


def _steps_as_trees(form: Network) -> list[Trees]:
    """One tree for each feature whose bins, categories or gaps have weights."""
    rows = defaultdict(list)
    for row, term in enumerate(form.terms):
        if isinstance(term, Above | Is | Missing):
            rows[term.feature].append(row)
    return [_FeatureTree(form, own).tree(name) for name, own in rows.items()]


class _FeatureTree:
    """A balanced tree over the terms of one feature."""

    def __init__(self, form: Network, rows: list[int]) -> None:
        self.terms, layer = [cast(Above | Is | Missing, form.terms[row]) for row in rows], form.layers[0]
        own = (len(rows) + 1) * ROUNDING * np.abs(layer.weights[rows])
        self.layer = Layer(layer.weights[rows], layer.bias, layer.weight_error[rows] + own, layer.bias_error)
        self.splits: list[tuple[float, int, bool, int, int]] = []
        """By node: its cut, its set of categories, whether a gap goes left, and its children."""
        self.at: list[float | None] = []
        """By node: a value that reaches it, if it is a leaf."""
        self.sets: list[list[int]] = []

    def tree(self, name: str) -> Trees:
        cuts = sorted({term.cut for term in self.terms if isinstance(term, Above)})
        positions = sorted({term.position for term in self.terms if isinstance(term, Is)})
        root = self._node()
        present = self._by_category([*positions, -1]) if positions else self._by_cut([*cuts, np.inf])
        self.splits[root] = np.inf, -1, False, present, self._node(np.nan)
        is_leaf = np.array([at is not None for at in self.at])
        lit = np.array([[at is not None and term.at(at) for term in self.terms] for at in self.at], float)
        cut, left_set, missing_left, left, right = map(np.array, zip(*self.splits, strict=True))
        return replace(
            _no_trees(0 * self.layer.bias, 0 * self.layer.bias),
            axes=(name,),
            roots=np.array([root]),
            axis=np.where(is_leaf, -1, 0),
            cut=cut,
            left_set=left_set,
            left_sets=self._table(),
            missing_left=missing_left,
            left=left,
            right=right,
            values=lit @ self.layer.weights,
            errors=lit @ self.layer.weight_error,
        )

    def _node(self, at: float | None = None) -> int:
        self.splits.append((0.0, -1, False, -1, -1))
        self.at.append(at)
        return len(self.at) - 1

    def _by_cut(self, tops: list[float]) -> int:
        """For the bins that end at these cuts."""
        if len(tops) == 1:
            return self._node(tops[0])
        node, half = self._node(), len(tops) // 2
        self.splits[node] = tops[half - 1], -1, False, self._by_cut(tops[:half]), self._by_cut(tops[half:])
        return node

    def _by_category(self, positions: list[int]) -> int:
        """The last position is -1, for all that have no term. Those go right at every split."""
        if len(positions) == 1:
            return self._node(positions[0])
        node, half, index = self._node(), len(positions) // 2, len(self.sets)
        self.sets.append(positions[:half])
        left, right = self._by_category(positions[:half]), self._by_category(positions[half:])
        self.splits[node] = 0.0, index, False, left, right
        return node

    def _table(self) -> Bools:
        table = np.zeros((len(self.sets), max((max(each) + 1 for each in self.sets), default=0)), bool)
        for row, members in zip(table, self.sets, strict=True):
            row[members] = True
        return table


def _no_trees(base: Floats, base_error: Floats) -> Trees:
    none, leaves = np.zeros(0, np.int64), np.zeros((0, len(base)))
    return Trees(
        (),
        none,
        none,
        np.zeros(0),
        none,
        np.zeros((0, 0), bool),
        none > 0,
        none,
        none,
        leaves,
        leaves,
        base,
        base_error,
    )
