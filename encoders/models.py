"""Each neutral form of a model as formulas. An ensemble adds up its members' outputs, each through its link.

A new neutral form is one entry in `_FORMS`.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mace_causal.encoders import exclusions, network, trees
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, Formula, Linear
from mace_causal.encoders.outlines import outlined
from mace_causal.predictors.ensembles import Linked, Sum, plain_forms, scaled
from mace_causal.predictors.forms import Form, Network, Trees
from mace_causal.spec.variable import State


class FormEncoder(NamedTuple):
    highest_outputs: Callable[[EncodedScenario, Actions, Any], list[Linear]]
    """Forms that the solver can raise to the library's outputs."""
    highest_margins: Callable[[EncodedScenario, Actions, Any], list[Linear]]
    """The same for a whole model, of whose outputs it only matters whether they all reach 0."""
    highest_deficits: Callable[[EncodedScenario, Actions, Any], list[Linear]]
    """The same for how far each output is below 0."""
    alike: Callable[[EncodedScenario, Any, State, bool], list[Formula]]
    """Where the model must say what it said of a state."""


def encoder_of(form: Form) -> FormEncoder:
    return _FORMS[type(form)]


def _outputs(encoded: EncodedScenario, actions: Actions, form: Form) -> list[Linear]:
    return encoder_of(form).highest_outputs(encoded, actions, form)


def _deficits(encoded: EncodedScenario, actions: Actions, form: Form) -> list[Linear]:
    return _outputs(encoded, actions, scaled(form, -np.eye(form.output_count)))


def _sum(encoded: EncodedScenario, actions: Actions, form: Sum) -> list[Linear]:
    by_output = zip(*(_outputs(encoded, actions, part) for part in form.parts), strict=True)
    return [Linear.sum((ONE, part) for part in parts) for parts in by_output]


def _linked(encoded: EncodedScenario, actions: Actions, form: Linked) -> list[Linear]:
    """A link rises, so its highest value goes with the highest score, and its lowest with the lowest."""
    formulas, high, low = encoded.formulas, Linear.of(0), Linear.of(0)
    if (form.weights > 0).any():
        (score,) = _outputs(encoded, actions, form.score)
        high = outlined(formulas, (encoded.name, form.highest), form.highest, score)
    if (form.weights < 0).any():
        (deficit,) = _deficits(encoded, actions, form.score)
        low = outlined(formulas, (encoded.name, form.lowest), form.lowest, -deficit)
    return [
        (high if weight > 0 else low) * Fraction(weight) + (Fraction(base) + Fraction(error))
        for weight, base, error in zip(form.weights, form.base, form.base_error, strict=True)
    ]


def _members_alike(encoded: EncodedScenario, form: Form, state: State, accepted: bool) -> list[Formula]:
    """Where every member says what it said of this state."""
    if not form.is_axis_aligned:
        return exclusions.same_floats(encoded, state, {})
    forests = (member for member in plain_forms(form) if isinstance(member, Trees))
    return [
        same for forest in forests for same in exclusions.alike_to_trees(encoded, forest, state, accepted)
    ]


_FORMS: dict[type[Form], FormEncoder] = {
    Network: FormEncoder(
        network.highest_outputs,
        network.highest_margins,
        network.highest_deficits,
        exclusions.alike_to_network,
    ),
    Trees: FormEncoder(
        partial(trees.highest_outputs, are_margins=False),
        trees.highest_outputs,
        trees.highest_deficits,
        exclusions.alike_to_trees,
    ),
    Linked: FormEncoder(_linked, _linked, _deficits, _members_alike),
    Sum: FormEncoder(_sum, _sum, _deficits, _members_alike),
}
