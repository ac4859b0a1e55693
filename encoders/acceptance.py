"""The conditions of acceptance as formulas. Each question gives rounding the benefit of the doubt.

A new kind of condition is one class here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol

from mace_causal.encoders import enclosures, exclusions
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, Formula, Linear
from mace_causal.encoders.models import encoder_of
from mace_causal.predictors.conditions import Condition, Predictor, TextRule
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.variable import State

_ODDS_ROUNDING = Fraction(1, 2**40)


class EncodedCondition(Protocol):
    def may_accept(self) -> list[Formula]:
        """All of these hold wherever the native judge accepts."""

    def may_reject(self) -> Formula:
        """This holds wherever it rejects."""

    def judged_alike(self, state: State, accepted: bool) -> Formula | None:
        """Where the judge must say what it said of this state. None if the formulas already know."""


def encode_condition(encoded: EncodedScenario, actions: Actions, condition: Condition) -> EncodedCondition:
    return _CONDITIONS[type(condition)](encoded, actions, condition)


@dataclass(frozen=True)
class _EncodedRule:
    encoded: EncodedScenario
    actions: Actions
    rule: TextRule

    def may_accept(self) -> list[Formula]:
        return [self.encoded.holds(self.rule.predicate)]

    def may_reject(self) -> Formula:
        return self.encoded.formulas.negation(self.encoded.holds(self.rule.predicate))

    def judged_alike(self, state: State, accepted: bool) -> None:
        return None


@dataclass(frozen=True)
class _EncodedPredictor:
    encoded: EncodedScenario
    actions: Actions
    predictor: Predictor

    def may_accept(self) -> list[Formula]:
        return [*self._in_domain(), *self._may_reach_target()]

    def _in_domain(self) -> list[Formula]:
        return [self.encoded.holds(predicate) for predicate in self.predictor.predicates]

    def _may_reach_target(self) -> list[Formula]:
        formulas, decision = self.encoded.formulas, self.predictor.decision
        margins = encoder_of(decision.form).highest_margins(self.encoded, self.actions, decision.form)
        wins = [
            formulas.at_least_0(margin, strict=strict, edge=True)
            for margin, strict in zip(margins, decision.strict, strict=True)
        ]
        if decision.odds is None or formulas.false in wins:
            return wins
        # The margins are asserted to be at least 0 alongside.
        odds = self._odds([(-margin).known_within(-margin.high, Fraction(0)) for margin in margins])
        most = Fraction(decision.odds) + Fraction(decision.odds_error) + _ODDS_ROUNDING
        return [*wins, formulas.at_least_0(-odds + most, edge=True)]

    def may_reject(self) -> Formula:
        formulas, decision = self.encoded.formulas, self.predictor.decision
        deficits = encoder_of(decision.form).highest_deficits(self.encoded, self.actions, decision.form)
        ways = [
            formulas.at_least_0(deficit, strict=not strict)
            for deficit, strict in zip(deficits, decision.strict, strict=True)
        ]
        if decision.odds is not None:
            least = Fraction(decision.odds) - Fraction(decision.odds_error) - _ODDS_ROUNDING
            ways.append(formulas.at_least_0(self._odds(deficits) - least))
        return formulas.any([*ways, *map(formulas.negation, self._in_domain())])

    def judged_alike(self, state: State, accepted: bool) -> Formula:
        form = self.predictor.decision.form
        inputs = {name: state[name] for name in sorted(self.predictor.features)}
        if self.predictor.objection(state):  # It was not turned down for its score.
            return self.encoded.formulas.all(exclusions.same_floats(self.encoded, inputs, {}))
        alike = encoder_of(form).alike(self.encoded, form, inputs, accepted)
        return self.encoded.formulas.all([*alike, *self._in_domain()])

    def _odds(self, deficits: list[Linear]) -> Linear:
        """For a cut-off on one probability of a softmax: the odds against the target."""
        formulas, key = self.encoded.formulas, (self.encoded.name, self.predictor)
        return Linear.sum(
            (ONE, enclosures.curve(formulas, (key, rival), Curve("exp"), deficit)[0])
            for rival, deficit in enumerate(deficits)
        )


_CONDITIONS: dict[type[Condition], Callable[[EncodedScenario, Actions, Any], EncodedCondition]] = {
    TextRule: _EncodedRule,
    Predictor: _EncodedPredictor,
}
