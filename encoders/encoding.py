"""Eq. 3 as formulas: is there a feasible plan, no dearer than a threshold, that the model accepts?"""

from dataclasses import dataclass, field
from fractions import Fraction

from mace_causal.encoders.cost import encode_cost
from mace_causal.encoders.exclusions import Rejected, elsewhere
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions, encode_compatibility, encode_rules
from mace_causal.encoders.formulas import Formulas, Learned
from mace_causal.encoders.linear import Formula, Values
from mace_causal.encoders.predictor import encode_predictor
from mace_causal.encoders.scm import encode_scm
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import accepted, replay
from mace_causal.semantics.rounding import continuous, written_down
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.numbers import Bound
from mace_causal.spec.variable import State


@dataclass
class Refinements:
    """What failed candidates have taught, kept from one threshold to the next."""

    knots: Learned = field(default_factory=dict)
    excluded: list[Plan | Rejected] = field(default_factory=list)


class Encoding:
    """Every plan that works and costs at most the threshold satisfies these formulas.

    So their unsatisfiability is a proof. The converse fails only by what rounding blurs and enclosures have
    yet to close, which is why every solution is replayed.
    """

    def __init__(
        self,
        query: Query,
        threshold: Bound,
        refinements: Refinements,
        deadline: Deadline,
        *,
        with_model: bool = True,
        spelled_out: bool = False,
    ) -> None:
        self.queries, self.threshold, self.refinements = (query, *query.variants), threshold, refinements
        self.formulas = formulas = Formulas(refinements.knots, deadline, spelled_out=spelled_out)
        self.actions = actions = Actions(formulas, query, threshold)
        self.scenarios, self._with_model = [], with_model
        self._refined_at: list[Plan] = []
        for index, case in enumerate(self.queries):
            encoded = EncodedScenario(
                formulas, f" (case {index + 1})" if index else "", case.old, actions.acts
            )
            self.scenarios.append(encoded)
            with formulas.group(f"every equation has a value{encoded.name}"):
                formulas.require(encode_scm(encoded, actions, case))
            if not case.slips:
                encode_rules(encoded, actions, case)
            if with_model:
                encode_predictor(encoded, actions, case)
        encode_compatibility(actions)
        self.cost = encode_cost(actions)
        with formulas.group("the cost bound"):
            formulas.require(self.costs_at_most(threshold))
        for exclusion in refinements.excluded:
            self._rule_out(exclusion)

    @property
    def is_refuted(self) -> bool:
        """Whether the ranges alone have shown that there is no such plan."""
        return any(formula is self.formulas.false for _, formula in self.formulas.assertions)

    def costs_at_most(self, threshold: Bound) -> Formula:
        if isinstance(threshold, Fraction):
            return self.formulas.at_least_0(-self.cost + threshold)
        return self.formulas.true

    def state(self, values: Values, encoded: int = 0) -> State:
        """The new values in a solution."""
        moved = {name: quantity.number.at(values) for name, quantity in self.scenarios[encoded].moved.items()}
        return {**self.scenarios[encoded].old, **moved}

    def refine(self, values: Values) -> bool:
        """Tighten every enclosure around a solution. False if none had anything to add."""
        if self.formulas.refiners and self._is_a_repeated_failure(plan := self.actions.plan(values)):
            self.refinements.excluded.append(plan)
            self._rule_out(plan)
            return True
        return any([refine(values) for refine in self.formulas.refiners])  # noqa: C419 (all must run)

    def _is_a_repeated_failure(self, plan: Plan) -> bool:
        """A plan of whole steps may fail on an exact tie, which no enclosure would ever close in on."""
        query = self.queries[0]
        if not self._with_model or continuous(query, plan):
            return False
        if plan not in self._refined_at:
            self._refined_at.append(plan)
            return False
        return replay(query, written_down(plan)) is None

    def exclude(self, values: Values) -> None:
        """Rule out a solution whose actions, as they can be written down, failed the replay."""
        exclusion: Plan | Rejected = self.actions.plan(values)
        for index, case in enumerate(self.queries if self._with_model else ()):
            state = self.state(values, index)
            if not isinstance(case.model, Predicate) and not accepted(case.model, [state])[0]:
                exclusion = Rejected(index, state)
                break
        self.refinements.excluded.append(exclusion)
        self._rule_out(exclusion)

    def _rule_out(self, exclusion: Plan | Rejected) -> None:
        with self.formulas.group("candidates that the replay rejected"):
            if isinstance(exclusion, Plan):
                self.formulas.require(self.actions.other_than(exclusion))
                return
            case = self.queries[exclusion.encoded]
            assert not isinstance(case.model, Predicate)
            form = case.model.decision.form
            self.formulas.require(
                elsewhere(self.scenarios[exclusion.encoded], case.world, form, exclusion.state)
            )
