"""Eq. 3 as formulas: is there a feasible plan, no dearer than a threshold, that is accepted?"""

import weakref
from dataclasses import dataclass, field
from fractions import Fraction

from mace_causal.encoders.acceptance import encode_condition
from mace_causal.encoders.cost import encode_cost
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.formulas import Formulas, Knots
from mace_causal.encoders.linear import Formula
from mace_causal.encoders.scm import encode_constraints, encode_scm
from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bound
from mace_causal.spec.variable import State


@dataclass(frozen=True)
class Rejected:
    """New values that a condition's native judge turned down, in the scenario with this index."""

    scenario: int
    condition: Condition
    state: State


@dataclass
class Refinements:
    """What failed candidates have added to the formulas, kept from one threshold to the next."""

    knots: Knots = field(default_factory=dict)
    excluded: list[Plan | Rejected] = field(default_factory=list)


class Encoding:
    """Every plan that works and costs at most the threshold satisfies these formulas.

    So their unsatisfiability is a proof. The converse fails only within rounding error, and where enclosures
    have yet to close, which is why every solution is replayed.
    """

    def __init__(
        self,
        query: Query,
        threshold: Bound,
        refinements: Refinements,
        deadline: Deadline,
        *,
        with_models: bool = True,
        spelled_out: bool = False,
    ) -> None:
        self.query, self.threshold, self.refinements = query, threshold, refinements
        self.with_models = with_models
        self.formulas = formulas = Formulas(refinements.knots, deadline, spelled_out=spelled_out)
        # Refiners refer back to the formulas. Left to the garbage collector, those would slow a later query.
        weakref.finalize(self, formulas.refiners.clear)
        self.actions = actions = Actions(formulas, query, threshold)
        self.refined_at: list[Plan] = []
        """The plans of whole steps around which the enclosures have been tightened."""
        self.scenarios = [
            EncodedScenario(
                formulas, f" (case {at + 1})" if at else "", scenario, actions.acts, actions.takes
            )
            for at, scenario in enumerate(query.scenarios)
        ]
        for encoded in self.scenarios:
            self._encode(encoded)
        encode_constraints(self.scenarios[0], query.constraints)
        self.cost = encode_cost(actions)
        with formulas.group("the cost bound"):
            formulas.require(self.costs_at_most(threshold))
        for exclusion in refinements.excluded:
            self._rule_out(exclusion)

    def _encode(self, encoded: EncodedScenario) -> None:
        formulas, actions, scenario = self.formulas, self.actions, encoded.scenario
        with formulas.group(f"every equation has a value{encoded.name}"):
            formulas.require(encode_scm(encoded, actions, declares=encoded is self.scenarios[0]))
        encode_constraints(encoded, self.query.statement(scenario).constraints)
        with formulas.group(f"the model accepts{encoded.name}"):
            for condition in scenario.acceptance:
                if self.with_models or not condition.forms:
                    formulas.require(*encode_condition(encoded, actions, condition).may_accept())

    @property
    def is_refuted(self) -> bool:
        """Whether the ranges alone have shown that there is no such plan."""
        return any(formula is self.formulas.false for _, formula in self.formulas.assertions)

    def costs_at_most(self, threshold: Bound) -> Formula:
        if isinstance(threshold, Fraction):
            return self.formulas.at_least_0(-self.cost + threshold)
        return self.formulas.true

    def exclude(self, failed: Plan | Rejected) -> None:
        """Rule out what is known to fail, here and in later encodings with the same refinements."""
        self.refinements.excluded.append(failed)
        self._rule_out(failed)

    def _rule_out(self, failed: Plan | Rejected) -> None:
        formulas = self.formulas
        with formulas.group("candidates that the replay rejected"):
            if isinstance(failed, Plan):
                formulas.require(self.actions.other_than(failed))
                return
            condition = encode_condition(self.scenarios[failed.scenario], self.actions, failed.condition)
            formulas.require(formulas.negation(condition.judged_alike(failed.state, False)))
