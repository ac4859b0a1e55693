"""That the model accepts the new values, from the generous side of whatever floating point blurs."""

from fractions import Fraction

from mace_causal.encoders import enclosures
from mace_causal.encoders.expression import Scene
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, Formula, Linear
from mace_causal.encoders.network import network_outputs
from mace_causal.encoders.trees import best_tree_outputs
from mace_causal.predictors.forms import Acceptance, Network
from mace_causal.semantics.query import Model, Query
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Condition


def encode_predictor(scene: Scene, actions: Actions, query: Query) -> None:
    with scene.formulas.group(f"the model accepts{scene.name}"):
        scene.formulas.require(*_accepts(scene, actions, query, query.model))


def _accepts(scene: Scene, actions: Actions, query: Query, model: Model) -> list[Formula]:
    if isinstance(model, Condition):
        return [scene.holds(model)]
    formulas, acceptance = scene.formulas, model.acceptance
    if isinstance(acceptance.form, Network):
        outputs = network_outputs(scene, actions, acceptance.form)
        margins = [value + error for value, error in outputs]
        if acceptance.form.monotone:
            formulas.nominal.extend(formulas.at_least_0(value) for value, _ in outputs)
    else:
        margins = best_tree_outputs(scene, actions, query, acceptance.form)
    wins = [
        formulas.at_least_0(m, strict=s, edge=True) for m, s in zip(margins, acceptance.strict, strict=True)
    ]
    if acceptance.odds is None or formulas.false in wins:
        return wins
    return [*wins, _likely_enough(scene, acceptance, margins)]


def _likely_enough(scene: Scene, acceptance: Acceptance, margins: list[Linear]) -> Formula:
    """A cut-off on one probability of a softmax. The margins are asserted to be at least 0 alongside."""
    assert acceptance.odds is not None
    odds = []
    for rival, margin in enumerate(margins):
        against = (-margin).known_within(-margin.high, Fraction(0))
        odds.append(
            (ONE, enclosures.curve(scene.formulas, (scene.name, "odds", rival), Curve("exp"), against)[0])
        )
    most = Fraction(acceptance.odds) + Fraction(acceptance.odds_error) + Fraction(1, 2**40)
    return scene.formulas.at_least_0(-Linear.sum(odds) + most, edge=True)
