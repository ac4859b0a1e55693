"""Reasoning by cases about a jump: a comparison that flips, a rounding, or a tree's cut.

However thin a box is, one that straddles a jump seems to enjoy the best of both sides. So it is tried once
for each side, with all that depends on that jump taken to lie on that side.
"""

from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mace_causal.spec.expressions.tree import Expr, added_terms
from mace_causal.spec.numbers import Bools, Floats, Ints

EVERY_SCENARIO = -1
BELOW, ON, ABOVE = -1, 0, 1


class Case(NamedTuple):
    """For each box: that some number lies on one side of a threshold."""

    site: Ints
    """Which number."""
    threshold: Floats
    scenario: Ints
    """In which scenario. If the number is certain, it is the same in every one."""
    side: Ints

    def picked(self, boxes: Ints) -> "Case":
        return Case._make(column[boxes] for column in self)


class Jumps:
    """For a batch of pairs: the cases that are assumed, and the first jump that each pair straddles."""

    def __init__(
        self, sites: dict[Hashable, int], assumed: Sequence[Case], box: Ints, scenario: Ints
    ) -> None:
        """`sites` numbers what has been met, and is shared by all the cases of a box."""
        self._sites, self._box, self._scenario = sites, box, scenario
        self._assumed = [case.picked(box) for case in assumed]
        self._site, self._threshold = np.full(len(box), -1), np.zeros(len(box))
        self._is_certain = np.zeros(len(box), dtype=bool)

    def site(self, key: Hashable) -> int:
        return self._sites.setdefault(key, len(self._sites))

    def assumed(self, key: Hashable) -> Iterator[tuple[Bools, Case]]:
        """Each case about this number, with the pairs that it holds for."""
        for case in self._assumed:
            is_meant = (case.scenario == EVERY_SCENARIO) | (case.scenario == self._scenario)
            if (holds := is_meant & (case.site == self.site(key))).any():
                yield holds, case

    def kept_to_cases(self, key: Hashable, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The range of a float that a cut sends left when it is at most the threshold."""
        for holds, case in self.assumed(key):
            past = np.nextafter(case.threshold, np.inf)
            low = np.where(holds & (case.side == ABOVE), np.clip(past, low, high), low)
            high = np.where(holds & (case.side != ABOVE), np.clip(case.threshold, low, high), high)
        return low, high

    def straddle(self, pairs: Ints, site: Any, threshold: Any, is_certain: Any) -> None:
        """The last three hold one value, or one for each of these pairs."""
        is_first = self._site[pairs] < 0
        found = (self._site, self._threshold, self._is_certain)
        for table, values in zip(found, (site, threshold, is_certain), strict=True):
            table[pairs[is_first]] = np.broadcast_to(values, len(pairs))[is_first]

    def straddle_where(self, is_open: Bools, key: Hashable, threshold: Any, is_certain: Any) -> None:
        is_open, threshold, is_certain, _ = np.broadcast_arrays(is_open, threshold, is_certain, [self._box])
        if is_open.any():
            self.straddle(np.flatnonzero(is_open), self.site(key), threshold[is_open], is_certain[is_open])

    def next_cases(self, is_undecided: Bools) -> tuple[Ints, Case]:
        """A jump for each box that has one, once for each side: the boxes, and their cases."""
        pairs = np.flatnonzero(is_undecided & (self._site >= 0))
        pairs = pairs[np.argsort(~self._is_certain[pairs], kind="stable")]
        pairs = pairs[np.unique(self._box[pairs], return_index=True)[1]]
        # Only a comparison, whose threshold is NaN, tells its threshold apart from what lies below it.
        sides = {BELOW: pairs, ON: pairs[np.isnan(self._threshold[pairs])], ABOVE: pairs}
        pairs, side = np.concatenate([*sides.values()]), np.repeat([*sides], [*map(len, sides.values())])
        scenario = np.where(self._is_certain[pairs], EVERY_SCENARIO, self._scenario[pairs])
        return self._box[pairs], Case(self._site[pairs], self._threshold[pairs], scenario, side)


@lru_cache(maxsize=1 << 12)
def site_of(compared: Expr) -> tuple[Hashable, int]:
    """A key that all multiples of one linear form share, and the sign of this multiple."""
    weights: dict[str, Fraction] = {}
    for weight, term in added_terms(compared):
        if term.op not in ("number", "new"):
            return compared, 1
        name, size = ("", weight * term.value) if term.op == "number" else (term.value, weight)
        weights[name] = weights.get(name, Fraction(0)) + size
    terms = sorted((name, weight) for name, weight in weights.items() if weight)
    scale = terms[-1][1] if terms else 1
    return tuple((name, weight / scale) for name, weight in terms), 1 if scale > 0 else -1
