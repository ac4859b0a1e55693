"""The opposite question, for one fixed plan: can a slip get it turned down?"""

import math

from mace_causal.encoders.acceptance import encode_condition
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, ZERO, Formula, Linear
from mace_causal.encoders.scm import encode_scm
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.request import Scenario
from mace_causal.spec.actions import Plan
from mace_causal.spec.variable import State


class _OverSlips(Formulas):
    """Formulas that take a form's range from its symbols, so that effects along two paths can cancel.

    For a linear model over linear equations that range is exact, and no solver is needed.
    """

    def at_least_0(self, form: Linear, *, strict: bool = False, edge: bool = False) -> Formula:
        return super().at_least_0(self._narrowed(form), strict=strict, edge=edge)

    def positive_part(self, name: str, form: Linear) -> Linear:
        return super().positive_part(name, self._narrowed(form))

    def _narrowed(self, form: Linear) -> Linear:
        if not form.low <= 0 <= form.high:
            return form
        parts = ((weight, Linear({s: ONE}, ZERO, *self.ranges[s])) for s, weight in form.terms.items())
        summed = Linear.sum(parts, form.constant)
        return form.known_within(summed.low, summed.high)


class Counterexamples:
    """Every slip under which the plan fails satisfies these formulas, so if none does, the plan is robust.

    The scenario has one condition, and slips with no aim.
    """

    def __init__(self, query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> None:
        (condition,) = scenario.acceptance
        # Networks and trees have ranges of their own, which are tighter.
        kind = _OverSlips if all(form.is_affine for form in condition.forms) else Formulas
        self.formulas = formulas = kind({}, deadline)
        actions = Actions(formulas, query, math.inf)
        actions.fix(plan)
        self.encoded = EncodedScenario(formulas, "", scenario, actions.acts, actions.takes)
        has_values = encode_scm(self.encoded, actions, declares=False)
        self._condition = encode_condition(self.encoded, actions, condition)
        fails = formulas.any([formulas.negation(has_values), self._condition.may_reject()])
        formulas.require(fails)
        form, relation = formulas.atoms.get(fails, (Linear.of(0), "="))
        self.margin = Linear.of(0) if relation == "=" else -form
        """At most 0 in every solution, and if one number can say so, the lower the worse the plan does."""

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


def always_has_values(query: Query, scenario: Scenario, plan: Plan, deadline: Deadline) -> bool:
    """Whether the ranges alone show that every equation and the model have values at every landing."""
    formulas = Formulas({}, deadline)
    actions = Actions(formulas, query, math.inf)
    actions.fix(plan)
    encoded = EncodedScenario(formulas, "", scenario, actions.acts, actions.takes)
    has_values = encode_scm(encoded, actions, declares=False)
    in_domain = map(encoded.holds, scenario.acceptance[0].predicates)
    return formulas.all([has_values, *in_domain]) is formulas.true
