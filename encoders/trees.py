"""Tree ensembles as clauses over threshold Booleans, with a sum of the trees' scores.

The engines get a pseudo-Boolean sum. Standard SMT-LIB has no operator for one, so a certificate gets reals.
"""

import math
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from mace_causal.encoders.envelopes import state_distance_to_cut
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, ZERO, Formula, Linear
from mace_causal.encoders.network import is_above, network_outputs
from mace_causal.encoders.reach import Axes, live_nodes
from mace_causal.predictors.forms import Trees
from mace_causal.spec.numbers import Bools, as_float

_SCORE_BITS = 29  # Z3's pseudo-Boolean sums are 32-bit

_Path = tuple[tuple[int, bool], ...]
"""The forks on the way to a node, and whether it lies to the left of each."""
_Paths = dict[int, _Path]


class Splits:
    """The literal that sends a point left at each node. Nodes that ask the same question share one."""

    def __init__(self, encoded: EncodedScenario, actions: Actions, trees: Trees) -> None:
        self.encoded, self.actions, self.trees = encoded, actions, trees
        self.mixed = {
            index: network_outputs(encoded, actions, axis)[0]
            for index, axis in enumerate(trees.axes)
            if not isinstance(axis, str)
        }
        self.above: dict[int, dict[float, Formula]] = defaultdict(dict)
        """By axis and cut."""
        self._shared: dict[object, Formula] = {}

    def goes_left(self, node: int) -> Formula:
        encoded, trees, formulas = self.encoded, self.trees, self.encoded.formulas
        index = int(trees.axis[node])
        axis = trees.axes[index]
        if trees.left_set[node] >= 0:
            assert isinstance(axis, str)
            is_at, members = encoded.quantity(axis).is_at, trees.left_sets[trees.left_set[node]]
            left = formulas.any(formula for at, formula in is_at.items() if members[at])
            return self._name(f"{axis} is in a set", left)
        cut = float(trees.cut[node])
        if cut not in self.above[index]:
            self.above[index][cut] = self._is_above(index, cut)
        return formulas.negation(self.above[index][cut])

    def _name(self, name: str, formula: Formula) -> Formula:
        if formula not in self._shared:
            plain = formula.is_not() and formula.arg(0).is_symbol()
            self._shared[formula] = (
                formula if plain else self.encoded.formulas.named(name + self.encoded.name, formula)
            )
        return self._shared[formula]

    def _is_above(self, index: int, cut: float) -> Formula:
        encoded, formulas, axis = self.encoded, self.encoded.formulas, self.trees.axes[index]
        if isinstance(axis, str):
            state_distance_to_cut(encoded, self.actions, axis, cut)
            return self._name(f"new {axis} > {cut!r}", is_above(encoded, encoded.quantity(axis).number, cut))
        # Within rounding of the cut, the library may go either way.
        value, error = self.mixed[index]
        above = formulas.boolean(f"component {index} > {cut!r}{encoded.name}")
        formulas.require(
            formulas.either(
                above,
                is_above(encoded, value + error, cut),
                formulas.negation(is_above(encoded, value - error, cut)),
            )
        )
        return above

    def order(self) -> None:
        """Tell the solver outright that passing a cut means passing those below it."""
        formulas = self.encoded.formulas
        for literals in self.above.values():
            ordered = dict.fromkeys(literals[cut] for cut in sorted(literals))
            formulas.require(*(formulas.implies(higher, lower) for lower, higher in pairwise(ordered)))


def highest_outputs(
    encoded: EncodedScenario, actions: Actions, trees: Trees, *, are_margins: bool = True
) -> list[Linear]:
    """Forms that the solver can raise to the library's outputs, and a hair above them at most.

    If they are margins and one cannot reach 0, that is all that they say.
    """
    splits = Splits(encoded, actions, trees)
    live = live_nodes(trees, _axes(encoded, actions, splits), float(actions.threshold))
    leaves = live & (trees.axis < 0)
    scales, scores = [], np.zeros(trees.values.shape, dtype=np.int64)
    for output in range(trees.values.shape[1]):
        values, errors = trees.values[leaves, output], trees.errors[leaves, output]
        best = np.where(errors > 0, np.nextafter(values + errors, np.inf), values)
        spread = 2 * len(trees.roots) * np.abs(best).max(initial=0.0)
        scales.append(Fraction(2) ** (_SCORE_BITS - math.frexp(spread or 1.0)[1]))
        scores[leaves, output] = np.ceil(best * float(scales[-1]))
    bases = [
        Fraction(base) + Fraction(error) for base, error in zip(trees.base, trees.base_error, strict=True)
    ]
    forests = [_paths(trees, live, int(root)) for root in trees.roots]
    if not all(forests):
        encoded.formulas.require(encoded.formulas.false)
        return [Linear.of(0) for _ in bases]
    for output, (base, scale) in enumerate(zip(bases, scales, strict=True)):
        most = base + sum(int(scores[list(paths), output].max()) for paths in forests) / scale
        if are_margins and most < 0 and not encoded.formulas.spelled_out:
            return [Linear.of(most) for _ in bases]
    add_up = _ceilings if encoded.formulas.spelled_out else _ladders
    totals = add_up(encoded, splits, forests, [column.tolist() for column in scores.T])
    splits.order()
    return [total * (1 / scale) + base for total, scale, base in zip(totals, scales, bases, strict=True)]


def highest_deficits(encoded: EncodedScenario, actions: Actions, trees: Trees) -> list[Linear]:
    """The same for how far each output is below 0."""
    return [highest_outputs(encoded, actions, _negated(trees, k))[0] for k in range(trees.output_count)]


def _negated(trees: Trees, output: int) -> Trees:
    return replace(
        trees,
        values=-trees.values[:, [output]],
        errors=trees.errors[:, [output]],
        base=-trees.base[[output]],
        base_error=trees.base_error[[output]],
    )


def _paths(trees: Trees, live: Bools, root: int) -> _Paths:
    """Each live leaf, with the forks on its way at which both sides are live, and whether it went left."""
    paths = {}
    pending: list[tuple[int, _Path]] = [(root, ())]
    while pending:
        node, path = pending.pop()
        if trees.axis[node] < 0:
            paths[node] = path
            continue
        left, right = int(trees.left[node]), int(trees.right[node])
        if live[left] and live[right]:
            pending += [(left, (*path, (node, True))), (right, (*path, (node, False)))]
        elif live[left] or live[right]:
            pending.append((left if live[left] else right, path))
    return paths


def _ladders(
    encoded: EncodedScenario,
    splits: Splits,
    forests: list[_Paths],
    scores: list[list[int]],
) -> list[Linear]:
    """Each tree climbs a ladder of its scores, and each leaf forbids the rungs above its own."""
    formulas = encoded.formulas
    terms: list[dict[Formula, Fraction]] = [{} for _ in scores]
    floors = [ZERO for _ in scores]
    for tree, paths in enumerate(forests):
        turns = _turns(splits, paths)
        for output, score in enumerate(scores):
            levels = sorted({score[leaf] for leaf in paths})
            floors[output] += levels[0]
            barred: dict[int, Formula] = {}
            for rung, (below, level) in enumerate(pairwise(levels)):
                symbol = formulas.boolean(
                    f"tree {tree + 1} reaches score {rung + 2} of output {output + 1}{encoded.name}"
                )
                if rung:
                    formulas.require(formulas.implies(symbol, formulas.negation(barred[levels[rung - 1]])))
                terms[output][symbol], barred[below] = Fraction(level - below), formulas.negation(symbol)
            for leaf, path in paths.items():
                if score[leaf] in barred:
                    formulas.require(formulas.any([barred[score[leaf]], *(turns[fork] for fork in path)]))
    return [Linear(t, floor, floor, floor + sum(t.values())) for t, floor in zip(terms, floors, strict=True)]


def _ceilings(
    encoded: EncodedScenario, splits: Splits, forests: list[_Paths], scores: list[list[int]]
) -> list[Linear]:
    """Each tree's score is a real number, which each node holds down to the best leaf under it."""
    formulas = encoded.formulas
    parts: list[list[Linear]] = [[] for _ in scores]
    for tree, paths in enumerate(forests):
        turns = _turns(splits, paths)
        for output, score in enumerate(scores):
            best: dict[_Path, int] = {}
            for leaf in sorted(paths, key=score.__getitem__):
                best.update((paths[leaf][:depth], score[leaf]) for depth in range(len(paths[leaf]) + 1))
            name = f"score of tree {tree + 1} for output {output + 1}{encoded.name}"
            own = formulas.number(name, Fraction(min(best.values())), Fraction(best[()]))
            parts[output].append(own)
            for path, most in best.items():
                if most < best[path[:-1]]:
                    elsewhere = (turns[fork] for fork in path)
                    formulas.require(formulas.any([formulas.at_least_0(-own + most), *elsewhere]))
    return [Linear.sum((ONE, own) for own in each) for each in parts]


def _turns(splits: Splits, paths: _Paths) -> dict[tuple[int, bool], Formula]:
    """For each side of each fork: that a point takes the other one."""
    negation = splits.encoded.formulas.negation
    lefts = {node: splits.goes_left(node) for node in sorted({n for path in paths.values() for n, _ in path})}
    return {(n, side): negation(f) if side else f for n, f in lefts.items() for side in (True, False)}


def _axes(encoded: EncodedScenario, actions: Actions, splits: Splits) -> Axes:
    trees, count = splits.trees, len(splits.trees.axes)
    width = trees.left_sets.shape[1] if trees.left_sets.ndim == 2 else 0
    (low, high), (free_low, free_high, fee, price) = np.full((2, count), np.nan), np.zeros((4, count))
    axes = Axes(low, high, np.zeros((count, width), dtype=bool), free_low, free_high, fee, price)
    for index, name in enumerate(trees.axes):
        if not isinstance(name, str):
            value, error = splits.mixed[index]
            axes.low[index], axes.high[index] = (
                as_float((value - error).low),
                as_float((value + error).high),
            )
            continue
        if (old := encoded.old[name]) is None:
            continue
        quantity, variable = encoded.quantity(name), actions.query.world.variables[name]
        axes.low[index], axes.high[index] = as_float(quantity.number.low), as_float(quantity.number.high)
        if variable.has_categories:
            axes.positions[index, [at for at in quantity.is_at if at < width]] = True
        natural = quantity.natural
        if name in actions.moves and natural:
            if variable.has_categories and (natural.low, natural.high) != (old, old):
                continue
            axes.free_low[index] = as_float(min(natural.low, old))
            axes.free_high[index] = as_float(max(natural.high, old))
            axes.fee[index] = actions.moves[name].lever.fee
            axes.price[index] = actions.moves[name].lever.least_price.per_unit
    return axes
