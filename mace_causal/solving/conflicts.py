"""Why a row has no recourse: restrictions are lifted for as long as that gives it none."""

import math
from collections.abc import Collection
from itertools import takewhile
from typing import Self

from mace_causal.engines.boxes import is_large
from mace_causal.engines.protocol import Answer, TooHard
from mace_causal.results.conflict import Conflict
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.restrictions import Restriction, cannot_matter, restrictions, roles_under
from mace_causal.solving.what_if import WhatIf
from mace_causal.spec.variable import State

_EFFORTS = (6e5, 5e6, 4e7, math.inf)
"""A question that takes more than one of these waits for the next round, and by then it is mostly easy."""
_SELDOM_NEEDED = ("lower", "upper", "direction", "step", "min_change", "max_change", "transitions")
"""These are lifted in groups. A rule or a role is needed too often for that to pay."""


def find_conflict(compiled: CompiledProblem, row: State, options: Options) -> Conflict:
    what_if, world = WhatIf.of(compiled, row, options), compiled.world
    candidates = [r for r in restrictions(world) if not cannot_matter(r, world, row)]
    if _is_best_asked_plainly(what_if):
        search = _Search(what_if, _Search(what_if.plain, candidates).lift_all().kept).lift_while_easy()
    else:
        search = _Search(what_if, candidates).lift_all()
    return Conflict((restriction.words for restriction in reversed(search.kept)), search.is_minimal)


def _is_best_asked_plainly(what_if: WhatIf) -> bool:
    """Robust questions about a large ensemble can take minutes. What rules out plain plans will do."""
    if not (what_if.options.robust and any(map(is_large, what_if.compiled.model.forms))):
        return False
    return what_if.plain.any_plan(lambda world: world).lower_bound == math.inf


class _Search:
    def __init__(self, what_if: WhatIf, kept: list[Restriction]) -> None:
        self.what_if, self.world = what_if, what_if.compiled.world
        self.kept = kept
        """At all times, these rule recourse out."""
        self.is_minimal = True

    def lift_all(self) -> Self:
        # A cap on the number of actions makes every proof harder, so it goes first if it can.
        pending = sorted(self.kept, key=lambda restriction: restriction.key != "max_actions")
        for effort in _EFFORTS:
            pending = self._lift(pending, effort)
        return self

    def lift_while_easy(self) -> Self:
        if any(self._lift([restriction], _EFFORTS[1]) for restriction in self.kept):
            self.is_minimal = False
        return self

    def _lift(self, pending: list[Restriction], effort: float) -> list[Restriction]:
        """Lift each that can be, in order, and return those for which the effort was too little.

        A group doubles while that works, and is halved when it does not.
        """
        size, put_off = 1, []
        while pending:
            group = [*takewhile(lambda r: r.key in _SELDOM_NEEDED, pending[:size])] or pending[:1]
            rest = [restriction for restriction in self.kept if restriction not in group]
            answer = self._any_plan(rest, group, effort)
            if answer and answer.lower_bound == math.inf:
                self.kept, pending, size = rest, pending[len(group) :], 2 * len(group)
            elif len(group) > 1:
                size = len(group) // 2
            else:
                put_off += [] if answer else group
                self.is_minimal &= answer is None or answer.found is not None
                pending, size = pending[1:], 1
        return put_off

    def _any_plan(self, rest: list[Restriction], group: list[Restriction], effort: float) -> Answer | None:
        freed = self._freed(rest) if all(restriction.key == "role" for restriction in group) else None
        try:
            return self.what_if.any_plan(self.what_if.keeping(rest), effort=effort, freed=freed)
        except TooHard:
            return None

    def _freed(self, rest: Collection[Restriction]) -> list[str]:
        """The variables whose roles change. A plan that acts on none of them was ruled out already."""
        before, after = roles_under(self.world, self.kept), roles_under(self.world, rest)
        return [name for name in before if before[name] != after[name]]
