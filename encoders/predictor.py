"""That the model accepts the new values, from the generous side of whatever floating point blurs."""

from fractions import Fraction

from mace_causal.encoders import enclosures
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, Formula, Linear
from mace_causal.encoders.network import network_outputs
from mace_causal.encoders.trees import best_tree_outputs
from mace_causal.predictors.forms import Decision, Network
from mace_causal.semantics.query import Model, Query
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Predicate


def encode_predictor(encoded: EncodedScenario, actions: Actions, query: Query) -> None:
    with encoded.formulas.group(f"the model accepts{encoded.name}"):
        encoded.formulas.require(*_accepts(encoded, actions, query, query.model))


def _accepts(encoded: EncodedScenario, actions: Actions, query: Query, model: Model) -> list[Formula]:
    if isinstance(model, Predicate):
        return [encoded.holds(model)]
    formulas, decision = encoded.formulas, model.decision
    if isinstance(decision.form, Network):
        outputs = network_outputs(encoded, actions, decision.form)
        margins = [value + error for value, error in outputs]
        if decision.form.monotone:
            formulas.nominal.extend(formulas.at_least_0(value) for value, _ in outputs)
    else:
        margins = best_tree_outputs(encoded, actions, query, decision.form)
    wins = [
        formulas.at_least_0(m, strict=s, edge=True) for m, s in zip(margins, decision.strict, strict=True)
    ]
    if decision.odds is None or formulas.false in wins:
        return wins
    return [*wins, _likely_enough(encoded, decision, margins)]


def _likely_enough(encoded: EncodedScenario, decision: Decision, margins: list[Linear]) -> Formula:
    """A cut-off on one probability of a softmax. The margins are asserted to be at least 0 alongside."""
    assert decision.odds is not None
    odds = []
    for rival, margin in enumerate(margins):
        against = (-margin).known_within(-margin.high, Fraction(0))
        odds.append(
            (ONE, enclosures.curve(encoded.formulas, (encoded.name, "odds", rival), Curve("exp"), against)[0])
        )
    most = Fraction(decision.odds) + Fraction(decision.odds_error) + Fraction(1, 2**40)
    return encoded.formulas.at_least_0(-Linear.sum(odds) + most, edge=True)
