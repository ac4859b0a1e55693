"""The MILP engine: it minimises the cost within a threshold. What floats cannot decide goes to Z3."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np

from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.linear import Values, plus
from mace_causal.engines import linear, networks
from mace_causal.engines.milp.first_threshold import first_threshold
from mace_causal.engines.milp.highs_lp import clear_of_edges
from mace_causal.engines.milp.lowering import Lowering
from mace_causal.engines.milp.matrix import BeyondFloats
from mace_causal.engines.milp.strategy import Goal, minimum
from mace_causal.engines.protocol import Answer, Engine, Proposer, Undecided
from mace_causal.engines.refinement import Refinement, exclude_candidate, refine_around
from mace_causal.results.findings import ProofKind
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.rounding import continuous, round_to_working_plan, works_as_it_is
from mace_causal.spec.numbers import Bound, Floats

_STEP_BACK = Fraction(3, 4)
_MANY_SWITCHES = 70
_MOST_ROUNDS = 60
_MOST_IDLE_ROUNDS = 15
_MOST_STALLS = 2
"""After this many probes that floats could not decide, the rest go straight to Z3."""
_MOST_EXCLUDED = 8
_MARGINS = (1e-7, 1e-5, 1e-3)
"""How far from its edges a plan is sought, as shares of each row's range."""


class _Progress:
    """The best plan and the best bound so far."""

    def __init__(self, epsilon: Fraction) -> None:
        self.epsilon = epsilon
        self.best: Replayed | None = None
        self.bound: Bound = Fraction(0)
        self.proof: ProofKind = "exact"

    def now(self) -> Answer:
        return Answer(self.best, self.bound, self.proof)

    def keep(self, found: Replayed | None) -> None:
        if found and (self.best is None or found.cost < self.best.cost):
            self.best = found

    def prove(self, bound: Bound, threshold: Bound, proof: ProofKind) -> None:
        """A program speaks only of the plans within its threshold."""
        if min(bound, threshold) > self.bound:
            self.bound, self.proof = threshold if bound >= threshold else Fraction(bound), proof

    def is_closed(self) -> bool:
        return self.best is not None and self.best.cost - self.bound <= self.epsilon / 2

    def has_advanced(self, before: Answer, threshold: Bound) -> bool:
        step = self.epsilon / 8
        was = before.found.cost if before.found else math.inf
        is_cheaper = self.best is not None and self.best.cost < was - step
        return is_cheaper or self.bound >= min(threshold, before.lower_bound + step) or self.is_closed()


class Milp(Proposer):
    growth = Fraction(3, 2)

    def __init__(self, query: Query, deadline: Deadline) -> None:
        self.query, self.deadline, self.refinements = query, deadline, Refinements()
        self._progress, self._stalls = _Progress(query.epsilon), 0
        self._direct: Answer | None = None
        """From the search that needs no formulas, once that has been tried."""

    @cached_property
    def first_threshold(self) -> Bound:
        return first_threshold(self.query, self.deadline)

    @cached_property
    def _exact(self) -> Engine:
        from mace_causal.engines.smt.engine import Smt

        # It starts afresh: what floats have learned near a tie is mostly noise, and leads Z3 astray.
        return Smt(self.query, self.deadline)

    def propose(self, expected: float = 0.0) -> Answer:
        self._direct = self._without_formulas(math.inf)
        return self._direct

    def _without_formulas(self, threshold: Bound) -> Answer:
        if not networks.suits(self.query):
            return linear.solve(self.query, threshold, self.deadline)
        answer = networks.solve(self.query, threshold, self.deadline)
        self._progress.keep(answer.found)
        self._progress.prove(answer.lower_bound, threshold, answer.proof)
        return answer

    def _from_direct_search(self, threshold: Bound) -> Answer | None:
        """Its bound, if that is enough, or its candidate rounded to a plan. For the first probe only."""
        answer, self._direct = self._direct or self._without_formulas(threshold), Answer()
        if answer.candidate is None:
            return answer if answer.lower_bound >= threshold else None
        budget = plus(min(threshold, answer.lower_bound + self.query.epsilon / 3), self.query.epsilon / 4)
        found = round_to_working_plan(self.query, answer.candidate, budget, self.deadline)
        self._progress.keep(found)
        return Answer(found, answer.lower_bound, answer.proof) if found else None

    def probe(self, threshold: Bound) -> Answer:
        self.deadline.check()
        progress, before = self._progress, self._progress.now()
        if quick := self._from_direct_search(threshold):
            return quick
        try:
            if self._stalls < _MOST_STALLS:
                with suppress(BeyondFloats):
                    # Once there is a plan, one program settles all that is cheaper.
                    self._optimise(progress.best.cost if progress.best and not self._stalls else threshold)
                    self._stalls += not progress.has_advanced(before, threshold)
            if not progress.has_advanced(before, threshold):
                exact = self._exact.probe(threshold)
                progress.keep(exact.found)
                progress.prove(exact.lower_bound, math.inf, exact.proof)
        except OutOfTime:
            if progress.bound == before.lower_bound and progress.best is before.found:
                raise
        return Answer(
            None if progress.best is before.found else progress.best, progress.bound, progress.proof
        )

    def _optimise(self, threshold: Bound) -> None:
        """Raise the bound and lower the best cost until they meet, or until floats have no more to say."""
        progress, lower = self._progress, threshold * _STEP_BACK
        encoding = Encoding(self.query, threshold, self.refinements, self.deadline)
        if progress.bound < lower * Fraction(9, 10) and self._is_large(encoding):
            # The work grows steeply with the reach, so a cheaper plan is best looked for in a smaller one.
            before = progress.best
            self._optimise(lower)
            if progress.best is not before or progress.bound < lower:
                return
        with suppress(Undecided):
            _Minimisation(encoding, progress).run()

    def _is_large(self, encoding: Encoding) -> bool:
        """Whether this is a first guess at a threshold, and one at which many neurons can switch."""
        guess, symbols = self.first_threshold, encoding.formulas.ranges
        if encoding.is_refuted or not self.query.epsilon < encoding.threshold < guess + self.query.epsilon:
            return False
        switches = sum(symbol.symbol_type().is_bool_type() for symbol in symbols)
        return guess < math.inf and switches > _MANY_SWITCHES


class _Minimisation(Refinement[Replayed]):
    """The cheapest solution of one encoding. Plans and bounds go to the progress as they are found."""

    def __init__(self, encoding: Encoding, progress: _Progress) -> None:
        self.encoding, self.progress, self.threshold = encoding, progress, encoding.threshold
        self._lowering = Lowering(encoding.formulas, encoding.cost, encoding.threshold)
        self._deadline, self._gap = encoding.formulas.deadline, float(progress.epsilon) / 8
        self._rounds = self._idle_rounds = self._excluded = 0
        self._latest_advance = progress.now()
        self._seen: list[Floats] = []

    def solve(self) -> Values | None:
        progress = self.progress
        self._rounds += 1
        if self._rounds > _MOST_ROUNDS:
            raise Undecided
        if self.encoding.is_refuted:
            progress.prove(math.inf, self.threshold, "exact")
            return None
        self._program = self._lowering.program()
        cutoff = float(progress.best.cost) - self._gap if progress.best else math.inf
        goal = Goal(float(self.threshold), cutoff, self._gap, self._deadline)
        bound, point, proof = minimum(self._program, list(self._lowering.rectifiers()), goal)
        progress.prove(bound, self.threshold, proof)
        if point is None:
            self._deadline.check()
            return None
        self._point = point
        return self._lowering.values(self._program, point)

    def check(self, values: Values) -> Replayed | None:
        """The best plan, once this program has no better one to give."""
        self._works = any(map(self._rounds_to_a_plan, chain([values], self._clear_of_edges())))
        self._deadline.check()
        is_done = self.progress.is_closed() or (self._works and not self.encoding.formulas.refiners)
        return self.progress.best if is_done else None

    def refine(self, values: Values) -> bool:
        self._idle_rounds += 1
        if self.progress.has_advanced(self._latest_advance, self.threshold):
            self._latest_advance, self._idle_rounds = self.progress.now(), 0
        if self._idle_rounds > _MOST_IDLE_ROUNDS:
            raise Undecided
        if not self._may_exclude(values):
            # Noise always leaves a refiner something to add, so a point that comes back marks the end.
            if any(np.abs(self._point[: len(old)] - old).max(initial=0.0) < 1e-8 for old in self._seen):
                raise Undecided
            self._seen.append(self._point)
        return refine_around(self.encoding, values)

    def exclude(self, values: Values) -> None:
        if not self._may_exclude(values):
            raise Undecided
        self._excluded += 1
        exclude_candidate(self.encoding, values)

    def _clear_of_edges(self) -> Iterator[Values]:
        for margin in _MARGINS:
            safer = clear_of_edges(self._program, self._point, margin, self._gap, self._deadline)
            if safer is not None:
                yield self._lowering.values(self._program, safer)

    def _rounds_to_a_plan(self, values: Values) -> bool:
        query, candidate = self.encoding.query, self.encoding.actions.plan(values)
        budget = plus(min(cost_of(query.request, candidate), self.threshold), query.epsilon / 4)
        found = round_to_working_plan(query, candidate, budget, self._deadline)
        self.progress.keep(found)
        return found is not None

    def _may_exclude(self, values: Values) -> bool:
        """Whether a solution is one of finitely many, and fails at any price."""
        if self._works or self._excluded >= _MOST_EXCLUDED:
            return False
        query, candidate = self.encoding.query, self.encoding.actions.plan(values)
        return not continuous(query, candidate) and not works_as_it_is(query, candidate)
