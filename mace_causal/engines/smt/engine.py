"""The reference engine: one incremental Z3, asked about one threshold after another."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property

import z3

from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.linear import Formula
from mace_causal.engines.protocol import Answer, Undecided
from mace_causal.engines.smt.probe import Probe
from mace_causal.engines.smt.z3_solver import Z3Solver
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.numbers import Bound

_SMALL_TREES = 200


class Smt:
    """Given a `region`, it asks for plans that end there, whatever the fitted models say."""

    growth = Fraction(8, 5)

    def __init__(
        self, query: Query, deadline: Deadline, region: Callable[[Encoding], Iterable[Formula]] | None = None
    ) -> None:
        self.query, self.deadline, self._region = query, deadline, region
        self.first_threshold: Bound = Fraction(1, 200) if shrinks_with_reach(query) else math.inf
        self._refinements = Refinements()
        self._encoding: Encoding | None = None
        self._solver: Z3Solver | None = None

    @cached_property
    def _context(self) -> z3.Context:
        return z3.Context()

    def probe(self, threshold: Bound) -> Answer:
        if self._encoding is None or not self._still_serves(self._encoding, threshold):
            self._encoding, self._solver = self._encode(threshold), None
        if self._encoding.is_refuted:
            return Answer(lower_bound=self._encoding.threshold)
        self._solver = self._solver or Z3Solver(self._encoding.formulas, self._context, self.deadline)
        try:
            found = Probe(self._encoding, self._solver, threshold).run()
        except Undecided:
            return Answer()
        return Answer(found) if found else Answer(lower_bound=threshold)

    def _still_serves(self, encoding: Encoding, threshold: Bound) -> bool:
        """Keep the solver, and what it has learned, unless the reach has grown or has shrunk by much."""
        can_shrink = not self._region and (self.first_threshold < math.inf or encoding.formulas.refiners)
        return threshold <= encoding.threshold and not (can_shrink and threshold * 3 < encoding.threshold)

    def _encode(self, threshold: Bound) -> Encoding:
        self.deadline.check()
        encoding = Encoding(
            self.query, threshold, self._refinements, self.deadline, with_models=not self._region
        )
        if self._region:
            with encoding.formulas.group("the region"):
                encoding.formulas.require(*self._region(encoding))
        return encoding


def shrinks_with_reach(query: Query) -> bool:
    """Whether a small threshold makes the formulas much smaller."""
    forms = query.forms
    return query.is_curved or any(f.is_curved or f.neurons or f.tree_nodes > _SMALL_TREES for f in forms)
