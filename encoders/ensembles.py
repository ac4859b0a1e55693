"""Several models as one: their outputs added up, each through its link."""

from fractions import Fraction

import numpy as np

from mace_causal.encoders import exclusions, network, trees
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, Formula, Linear
from mace_causal.encoders.outlines import outlined
from mace_causal.predictors.ensembles import Linked, Sum, plain_forms, scaled
from mace_causal.predictors.forms import Form, Network, Trees
from mace_causal.spec.variable import State


def highest_outputs(encoded: EncodedScenario, actions: Actions, form: Form) -> list[Linear]:
    """Forms that the solver can raise to the library's outputs."""
    if isinstance(form, Sum):
        by_output = zip(*(highest_outputs(encoded, actions, part) for part in form.parts), strict=True)
        return [Linear.sum((ONE, part) for part in parts) for parts in by_output]
    if isinstance(form, Linked):
        return _linked(encoded, actions, form)
    if isinstance(form, Trees):
        return trees.highest_outputs(encoded, actions, form, are_margins=False)
    assert isinstance(form, Network)
    return [value + error for value, error in network.network_outputs(encoded, actions, form)]


def highest_deficits(encoded: EncodedScenario, actions: Actions, form: Form) -> list[Linear]:
    """The same for how far each output is below 0."""
    return highest_outputs(encoded, actions, scaled(form, -np.eye(form.output_count)))


def _linked(encoded: EncodedScenario, actions: Actions, form: Linked) -> list[Linear]:
    """A link rises, so its highest value goes with the highest score, and its lowest with the lowest."""
    formulas, high, low = encoded.formulas, Linear.of(0), Linear.of(0)
    if (form.weights > 0).any():
        (score,) = highest_outputs(encoded, actions, form.score)
        high = outlined(formulas, (encoded.name, form.highest), form.highest, score)
    if (form.weights < 0).any():
        (deficit,) = highest_deficits(encoded, actions, form.score)
        low = outlined(formulas, (encoded.name, form.lowest), form.lowest, -deficit)
    return [
        (high if weight > 0 else low) * Fraction(weight) + (Fraction(base) + Fraction(error))
        for weight, base, error in zip(form.weights, form.base, form.base_error, strict=True)
    ]


def alike(encoded: EncodedScenario, form: Form, state: State, accepted: bool) -> list[Formula]:
    """Where every member says what it said of this state."""
    if not form.is_axis_aligned:
        return exclusions.same_floats(encoded, state, {})
    forests = (member for member in plain_forms(form) if isinstance(member, Trees))
    return [
        same for forest in forests for same in exclusions.alike_to_trees(encoded, forest, state, accepted)
    ]
