"""The encoders' formulas as a mixed-integer program on HiGHS. What floats cannot decide goes to Z3."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property

import numpy as np

from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.linear import Values, plus
from mace_causal.engines.milp.first_threshold import first_threshold, forms_of
from mace_causal.engines.milp.highs_lp import clear_of_edges
from mace_causal.engines.milp.lowering import Lowering
from mace_causal.engines.milp.matrix import BeyondFloats, MixedIntegerProgram
from mace_causal.engines.milp.strategy import Goal, minimum
from mace_causal.engines.protocol import Answer, Engine
from mace_causal.predictors.forms import Network, Trees
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.rounding import continuous, round_to_working_plan, works_as_it_is
from mace_causal.spec.numbers import Bound, Floats

_FINEST_EPSILON = Fraction(1, 10**7)
_STEP_BACK = Fraction(3, 4)
_MANY_SWITCHES = 70
_MOST_ROUNDS = 60
_MOST_IDLE_ROUNDS = 15
_MOST_STALLS = 2
"""After this many probes that floats could not decide, the rest go straight to Z3."""
_MOST_EXCLUDED = 8
_MARGINS = (1e-7, 1e-5, 1e-3)
"""How far from its edges a plan is sought, as shares of each row's range."""


def objection(query: Query) -> str | None:
    """Why the engine cannot take the query. It takes them all, with Z3's help where floats fall short."""
    return None


def is_suited(query: Query) -> bool:
    """Z3's clauses do better on trees than their weak relaxation does, but nothing helps Z3 with neurons."""
    forms = forms_of(query)
    has_trees = any(isinstance(form, Trees) for form in forms)
    has_neurons = any(isinstance(form, Network) and len(form.layers) > 1 for form in forms)
    return query.epsilon >= _FINEST_EPSILON and (has_neurons or not has_trees)


def start(query: Query, deadline: Deadline) -> "Milp":
    return Milp(query, deadline)


class Milp:
    growth = Fraction(3, 2)

    def __init__(self, query: Query, deadline: Deadline) -> None:
        self.query, self.deadline, self.refinements = query, deadline, Refinements()
        self.first_threshold = first_threshold(query)
        self._gap = float(query.epsilon) / 8
        self._best: Replayed | None = None
        self._bound: Bound = Fraction(0)
        self._stalls = 0

    @cached_property
    def _exact(self) -> Engine:
        from mace_causal.engines.smt.engine import Smt

        # It starts afresh: what floats have learned near a tie is mostly noise, and leads Z3 astray.
        return Smt(self.query, self.deadline)

    def probe(self, threshold: Bound) -> Answer:
        self.deadline.check()
        before = Answer(self._best, self._bound)
        try:
            if self._stalls < _MOST_STALLS:
                with suppress(BeyondFloats):
                    # Once there is a plan, one program settles all that is cheaper.
                    self._optimise(self._best.cost if self._best and not self._stalls else threshold)
                    self._stalls += not self._has_advanced(before, threshold)
            if not self._has_advanced(before, threshold):
                exact = self._exact.probe(threshold)
                self._keep(exact.found)
                self._bound = max(self._bound, exact.lower_bound)
        except OutOfTime:
            if self._bound == before.lower_bound and self._best is before.found:
                raise
        return Answer(None if self._best is before.found else self._best, self._bound)

    def _has_advanced(self, before: Answer, threshold: Bound) -> bool:
        step = self.query.epsilon / 8
        was = before.found.cost if before.found else math.inf
        is_cheaper = self._best is not None and self._best.cost < was - step
        return is_cheaper or self._bound >= min(threshold, before.lower_bound + step) or self._is_closed()

    def _optimise(self, threshold: Bound) -> None:
        """Raise the bound and lower the best cost until they meet, or until floats have no more to say."""
        encoding = Encoding(self.query, threshold, self.refinements, self.deadline)
        lower = threshold * _STEP_BACK
        if self._bound < lower * Fraction(9, 10) and self._is_large(encoding):
            # The work grows steeply with the reach, so a cheaper plan is best looked for in a smaller one.
            before = self._best
            self._optimise(lower)
            if self._best is not before or self._bound < lower:
                return
        lowering, excluded = Lowering(encoding.formulas, encoding.cost, threshold), 0
        seen: list[Floats] = []
        latest, idle = Answer(self._best, self._bound), 0
        for _ in range(_MOST_ROUNDS):
            if encoding.is_refuted:
                self._prove(math.inf, threshold)
                return
            program = lowering.program()
            cutoff = float(self._best.cost) - self._gap if self._best else math.inf
            goal = Goal(float(threshold), cutoff, self._gap, self.deadline)
            bound, point = minimum(program, list(lowering.rectifiers()), goal)
            self._prove(bound, threshold)
            if point is None:
                self.deadline.check()
                return
            values = lowering.values(program, point)
            works = self._try(encoding, values) or any(
                self._try(encoding, lowering.values(program, safer)) for safer in self._safer(program, point)
            )
            self.deadline.check()
            if self._is_closed() or (works and not encoding.formulas.refiners):
                return
            idle += 1
            if self._has_advanced(latest, threshold):
                latest, idle = Answer(self._best, self._bound), 0
            if idle > _MOST_IDLE_ROUNDS:
                return
            if not works and excluded < _MOST_EXCLUDED and self._is_hopeless(encoding, values):
                if not encoding.refine(values):
                    encoding.exclude(values)
                    excluded += 1
                continue
            # Noise always leaves a refiner something to add, so a point that comes back marks the end.
            if any(np.abs(point[: len(old)] - old).max(initial=0.0) < 1e-8 for old in seen):
                return
            seen.append(point)
            if not encoding.refine(values):
                return

    def _is_large(self, encoding: Encoding) -> bool:
        """Whether this is a first guess at a threshold, and one at which many neurons can switch."""
        guess, symbols = self.first_threshold, encoding.formulas.ranges
        if encoding.is_refuted or not self.query.epsilon < encoding.threshold < guess + self.query.epsilon:
            return False
        switches = sum(symbol.symbol_type().is_bool_type() for symbol in symbols)
        return guess < math.inf and switches > _MANY_SWITCHES

    def _safer(self, program: MixedIntegerProgram, point: Floats) -> Iterator[Floats]:
        for margin in _MARGINS:
            if (safer := clear_of_edges(program, point, margin, self._gap)) is not None:
                yield safer

    def _try(self, encoding: Encoding, values: Values) -> bool:
        """Whether a solution rounds to a plan that works."""
        query, candidate = self.query, encoding.actions.plan(values)
        budget = plus(min(cost_of(query, candidate), encoding.threshold), query.epsilon / 4)
        found = round_to_working_plan(query, candidate, budget)
        self._keep(found)
        return found is not None

    def _is_hopeless(self, encoding: Encoding, values: Values) -> bool:
        """Whether a solution is one of finitely many, and fails at any price."""
        candidate = encoding.actions.plan(values)
        return not continuous(self.query, candidate) and not works_as_it_is(self.query, candidate)

    def _keep(self, found: Replayed | None) -> None:
        if found and (self._best is None or found.cost < self._best.cost):
            self._best = found

    def _prove(self, bound: float, threshold: Bound) -> None:
        """A program speaks only of the plans within its threshold."""
        if bound > self._bound:
            self._bound = max(self._bound, threshold if bound >= threshold else Fraction(bound))

    def _is_closed(self) -> bool:
        return self._best is not None and self._best.cost - self._bound <= self.query.epsilon / 2
