"""A model in the tables of the compiled search. This is done once for each model, whatever the rows."""

import math
from collections import defaultdict
from fractions import Fraction
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.engines.boxes import ramps
from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Forest
from mace_causal.engines.boxes.members import Member, Slope, members_of
from mace_causal.predictors.ensembles import scaled
from mace_causal.predictors.forms import Decision, Trees
from mace_causal.predictors.terms import Value
from mace_causal.spec.numbers import Floats

_HARD_EFFORT = 300_000
"""A search that has taken this much is worth the tighter and slower bound by profiles."""
_FEW_AXES = 6
"""That bound pays if the average tree tests no more features than this, as in CatBoost and EBMs."""
_FEWEST_NODES = 2000
_MOST_CUTS = 2000
_STEEPEST = 100.0
"""How many times its member's constant a straight term is taken to add, at most."""
_FORESTS: WeakKeyDictionary[Decision, Forest] = WeakKeyDictionary()
_REJECTING: WeakKeyDictionary[Decision, list[Forest]] = WeakKeyDictionary()


def forest_of(decision: Decision) -> Forest:
    if decision not in _FORESTS:
        _FORESTS[decision] = _forest(decision)
    return _FORESTS[decision]


def rejecting_forests(decision: Decision) -> list[Forest]:
    """For each output: a forest that accepts wherever that output may reject."""
    if decision not in _REJECTING:
        form, outputs = decision.form, np.eye(len(decision.strict))
        _REJECTING[decision] = [
            _forest(Decision(scaled(form, -outputs[:, [at]]), (not strict,)))
            for at, strict in enumerate(decision.strict)
        ]
    return _REJECTING[decision]


def _forest(decision: Decision) -> Forest:
    """Without links, its sums are the margins. With them: the margin, and then each member's score."""
    members = members_of(decision)
    trees, (first, *linked) = members.trees, members.each
    scales = [_scale(_size(member)) for member in linked]
    links = [_link_table(member, float(scale[0])) for member, scale in zip(linked, scales, strict=True)]
    size = _size(first) + (np.abs(first.trees.base) + sum(link.size for link in links) if linked else 0.0)
    scale = _scale(size)
    curves, sums = _Curves(), [(first, 0, scale)]
    if linked:
        sums = [(first, 1, scale), *zip(linked, range(2, len(linked) + 2), scales, strict=True)]
        curves.links += [(0, 0)] * 2
        curves.links += [curves.add(link.knots, ramps.link_heights(link, scale[0])) for link in links]
    for member, output, own_scale in sums:
        curves.add_ramps(member, trees.axes, output, own_scale)

    nodes = np.zeros(len(trees.axis), arrays.NODE)
    for name in arrays.NODE.names or ():
        nodes[name] = getattr(trees, name)
    zeros = [
        -(Fraction(base) + Fraction(error)) * Fraction(factor)
        for base, error, factor in zip(first.trees.base, first.trees.base_error, scale, strict=True)
    ]
    needed = [math.floor(z) + 1 if s else math.ceil(z) for z, s in zip(zeros, decision.strict, strict=True)]
    error = _error(first, scale) + 3 * scale * decision.odds_error
    for member, link, own_scale in zip(linked, links, scales, strict=True):
        error += scale * _link_error(link, float(_error(member, own_scale)[0]), float(size[0]))
    most_cuts = _cuts_for_profiles(trees)
    scores_only = len(curves.links) - 1 if linked else 0
    return Forest(
        nodes=nodes,
        roots=np.array(trees.roots, np.int64),
        left_sets=np.array(trees.left_sets, bool, order="C", ndmin=2),
        scores=np.ascontiguousarray(np.concatenate([np.ceil(_best(member) * s) for member, _, s in sums])),
        first_sums=np.concatenate([np.full(len(member.trees.roots), at, np.int64) for member, at, _ in sums]),
        ramps=np.array(curves.ramps, arrays.RAMP),
        links=np.array(curves.links, arrays.LINK),
        knots=np.concatenate([np.zeros(0), *curves.knots]),
        heights=np.concatenate([np.zeros(0), *curves.heights]),
        needed=np.append(np.array(needed, float), [-math.inf] * scores_only),
        error=np.append(error, [0.0] * scores_only),
        scale=np.append(scale, [1.0] * scores_only),
        odds=math.inf if decision.odds is None else (decision.odds + decision.odds_error) * (1 + 1e-12),
        profiles_from=float(_HARD_EFFORT) if most_cuts else math.inf,
        most_cuts=most_cuts,
    )


def _cuts_for_profiles(trees: Trees) -> int:
    """The most cuts on any one axis, or 0 if profiles would cost more than they save."""
    if trees.tree_nodes < _FEWEST_NODES:
        return 0
    inner = np.flatnonzero(trees.axis >= 0)
    owners = np.searchsorted(trees.roots, inner, side="right")
    links = np.unique(owners * len(trees.axes) + trees.axis[inner])
    if not 0 < len(links) <= _FEW_AXES * len(trees.roots):
        return 0
    most = max(len(np.unique(trees.cut[trees.axis == axis])) for axis in range(len(trees.axes)))
    return most if most <= _MOST_CUTS else 0


class _Curves:
    """The ramps and links of a forest, whose tables lie one after another."""

    def __init__(self) -> None:
        self.knots: list[Floats] = []
        self.heights: list[Floats] = []
        self.ramps: list[tuple[int, int, int, int, bool]] = []
        self.links: list[tuple[int, int]] = []

    def add(self, knots: Floats, heights: Floats) -> tuple[int, int]:
        """Returns where the table begins and ends. Knots within a level stretch are left out."""
        changes = heights[1:] != heights[:-1]
        kept = np.append(True, changes) | np.append(changes, True)
        first = sum(map(len, self.knots))
        self.knots.append(knots[kept])
        self.heights.append(heights[kept])
        return first, first + int(kept.sum())

    def add_ramps(self, member: Member, axes: tuple[object, ...], first_sum: int, scale: Floats) -> None:
        by_feature: dict[str, list[Slope]] = defaultdict(list)
        for slope in member.slopes:
            by_feature[slope.term.feature].append(slope)
        for name, slopes in by_feature.items():
            for output, factor in enumerate(scale):
                for rises, knots, heights in ramps.ramps_of(slopes, output, factor):
                    self.ramps.append(
                        (axes.index(name), first_sum + output, *self.add(knots, heights), rises)
                    )


def _best(member: Member) -> Floats:
    """By node and output: the most that the library can make of a leaf."""
    trees = member.trees
    leaves = (trees.axis < 0)[:, None]
    return np.where(
        leaves & (trees.errors > 0), np.nextafter(trees.values + trees.errors, np.inf), trees.values * leaves
    )


def _size(member: Member) -> Floats:
    """By output: about the largest that its sum can be."""
    size = len(member.trees.roots) * np.abs(_best(member)).max(axis=0, initial=0.0)
    for slope in member.slopes:
        size = size + np.abs(slope.weights) * _usual_size(slope, member)
    return np.asarray(size + np.abs(member.trees.base) if member.slopes else size)


def _usual_size(slope: Slope, member: Member) -> float:
    """Of its term. A straight one has no range to tell by, but a vast weight shows that its unit is tiny."""
    size, weight = ramps.table_of(slope.term).size, float(np.abs(slope.weights).max())
    most = _STEEPEST * max(float(np.abs(member.trees.base).max()), 1.0)
    return most / weight if isinstance(slope.term, Value) and weight * size > most else size


def _scale(size: Floats) -> Floats:
    return np.asarray(2.0 ** (arrays.SCORE_BITS - np.frexp(size)[1].clip(-400)))


def _error(member: Member, scale: Floats) -> Floats:
    """By output: about how far the library's own sum may be below ours."""
    trees, count = member.trees, len(member.trees.roots)
    error = count * np.where((trees.axis < 0)[:, None], trees.errors, 0.0).max(axis=0, initial=0.0)
    for slope in member.slopes:
        share = slope.weight_error + ramps.CLOSENESS * np.abs(slope.weights)
        error = error + share * _usual_size(slope, member)
    return np.asarray(3 * scale * (error + trees.base_error) + (count + 4 * len(member.slopes) + 2))


def _link_table(member: Member, scale: float) -> ramps.Table:
    assert member.link is not None
    base, error = member.trees.base[0], member.trees.base_error[0]
    return ramps.link_table(member.link, math.nextafter(base + error, math.inf) if error else base, scale)


def _link_error(link: ramps.Table, score_error: float, size: float) -> float:
    usual = np.abs(link.values) <= size
    drops = link.values - np.interp(link.knots - score_error, link.knots, link.values)
    return float((drops + 3 * link.errors)[usual].max(initial=0.0))
