"""The opposite question, for one fixed plan: can a slip make the model turn it down?"""

import math
from dataclasses import replace
from fractions import Fraction

from mace_causal.encoders import enclosures
from mace_causal.encoders.exclusions import elsewhere
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions, EncodedAction
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, Formula, Linear
from mace_causal.encoders.network import network_outputs
from mace_causal.encoders.scm import encode_scm
from mace_causal.encoders.trees import best_tree_outputs
from mace_causal.predictors.forms import Decision, Network
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.variable import State


class Failure:
    """Every slip under which the plan fails satisfies these formulas, so if none does, the plan is robust.

    `query` holds the levers of the plan, and `case` the model, the SCM and slips with no aim.
    """

    def __init__(self, query: Query, case: Query, plan: Plan, deadline: Deadline) -> None:
        self.case = case
        self.formulas = formulas = Formulas({}, deadline)
        actions = Actions(formulas, replace(query, joint_actions=()), math.inf)
        actions.joints = dict.fromkeys(plan.joint_actions, formulas.true)
        for name, action in plan.actions.items():
            lever = query.levers[name]
            actions.moves[name] = EncodedAction(lever, Linear.of(lever.change(action)), formulas.true)
        self.encoded = EncodedScenario(formulas, "", case.old, actions.acts)
        undefined = formulas.negation(encode_scm(self.encoded, actions, case))
        if isinstance(case.model, Predicate):
            rejects = formulas.negation(self.encoded.holds(case.model))
        else:
            rejects = self._may_reject(actions, case.model.decision)
        formulas.require(formulas.any([undefined, rejects]))

    def _may_reject(self, actions: Actions, decision: Decision) -> Formula:
        formulas, form = self.formulas, decision.form
        if isinstance(form, Network):
            deficits = [error - value for value, error in network_outputs(self.encoded, actions, form)]
        else:
            negated = [
                replace(
                    form,
                    values=-form.values[:, [k]],
                    errors=form.errors[:, [k]],
                    base=-form.base[[k]],
                    base_error=form.base_error[[k]],
                )
                for k in range(len(form.base))
            ]
            deficits = [best_tree_outputs(self.encoded, actions, self.case, trees)[0] for trees in negated]
        ways = [formulas.at_least_0(d, strict=not s) for d, s in zip(deficits, decision.strict, strict=True)]
        if decision.odds is not None:
            odds = [enclosures.curve(formulas, rival, Curve("exp"), d)[0] for rival, d in enumerate(deficits)]
            least = Fraction(decision.odds) - Fraction(decision.odds_error) - Fraction(1, 2**40)
            ways.append(formulas.at_least_0(Linear.sum((ONE, part) for part in odds) - least))
        return formulas.any(ways)

    def exclude(self, accepted: State) -> bool:
        """Rule out values that `predict` accepted, and all that it must accept with them, if possible."""
        if isinstance(self.case.model, Predicate):
            return False
        form = self.case.model.decision.form
        if isinstance(form, Network) and form.monotone:
            form = replace(form, layers=(replace(form.layers[0], weights=-form.layers[0].weights),))
        self.formulas.require(elsewhere(self.encoded, self.case.world, form, accepted))
        return True
