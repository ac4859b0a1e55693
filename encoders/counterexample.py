"""The opposite question, for one fixed plan: can a slip get it turned down?"""

import math

from mace_causal.encoders.acceptance import encode_condition
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.scm import encode_scm
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario
from mace_causal.spec.actions import Plan
from mace_causal.spec.variable import State


class Counterexamples:
    """Every slip under which the plan fails satisfies these formulas, so if none does, the plan is robust.

    The scenario has one condition, and slips with no aim.
    """

    def __init__(self, query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> None:
        self.formulas = formulas = Formulas({}, deadline)
        actions = Actions(formulas, query, math.inf)
        actions.fix(plan)
        self.encoded = EncodedScenario(formulas, "", scenario, actions.acts, actions.takes)
        has_values = encode_scm(self.encoded, actions, declares=False)
        (condition,) = scenario.acceptance
        self._condition = encode_condition(self.encoded, actions, condition)
        formulas.require(formulas.any([formulas.negation(has_values), self._condition.may_reject()]))

    @property
    def is_refuted(self) -> bool:
        """Whether the ranges alone have shown that no slip is turned down."""
        return any(formula is self.formulas.false for _, formula in self.formulas.assertions)

    def exclude(self, accepted: State) -> bool:
        """Rule out values that the judge accepted, and all that it must accept with them, if possible."""
        alike = self._condition.judged_alike(accepted, True)
        if alike is not None:
            self.formulas.require(self.formulas.negation(alike))
        return alike is not None
