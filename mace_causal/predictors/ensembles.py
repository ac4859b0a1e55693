"""The neutral forms of several models as one: a sum of forms, and a form's score through a link.

A soft vote, for one, is a `Sum` of `Linked` scores, each turned into a probability by its own sigmoid.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mace_causal.predictors.chains import LARGEST, Chain
from mace_causal.predictors.forms import ROUNDING, Form, Layer, Network, Point, Trees, shifted
from mace_causal.spec.numbers import Floats


@dataclass(frozen=True, eq=False)
class Linked(Form):
    """`base + weights * link(score)`, where the score is the one output of another form.

    The library's own link lies between two chains, which rise and are finite.
    """

    score: Form
    lowest: Chain
    highest: Chain
    weights: Floats
    base: Floats
    base_error: Floats

    def outputs(self, point: Point) -> tuple[Floats, Floats]:
        score, error = self.score.outputs(point)
        low = self.lowest.at(np.maximum(score - error, -LARGEST))[0]
        high = self.highest.at(np.minimum(score + error, LARGEST))[0]
        middle, radius = low / 2 + high / 2, high / 2 - low / 2
        return self.base + self.weights * middle, 2 * (self.base_error + np.abs(self.weights) * radius)

    def combined(self, mix: Floats, offset: Floats, slack: Floats) -> "Linked":
        base, base_error = shifted(self.base, self.base_error, mix, offset, slack)
        return replace(self, weights=self.weights @ mix, base=base, base_error=base_error)

    def cuts(self) -> dict[str, Floats]:
        return self.score.cuts()

    def describe(self) -> str | None:
        return self.score.describe()

    @property
    def output_count(self) -> int:
        return len(self.base)

    @property
    def neurons(self) -> int:
        return self.score.neurons

    @property
    def tree_nodes(self) -> int:
        return self.score.tree_nodes

    @property
    def is_affine(self) -> bool:
        return False

    @property
    def is_curved(self) -> bool:
        return True

    @property
    def is_axis_aligned(self) -> bool:
        return self.score.is_axis_aligned


@dataclass(frozen=True, eq=False)
class Sum(Form):
    """Forms with the same outputs, added up. Make one with `summed`. Their errors cover the adding."""

    parts: tuple[Form, ...]

    def outputs(self, point: Point) -> tuple[Floats, Floats]:
        values, errors = np.sum([part.outputs(point) for part in self.parts], axis=0)
        return values, errors

    def combined(self, mix: Floats, offset: Floats, slack: Floats) -> "Sum":
        (first, *others), none = self.parts, np.zeros(len(offset))
        return Sum((first.combined(mix, offset, slack), *(part.combined(mix, none, none) for part in others)))

    def cuts(self) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for part in self.parts:
            for name, cuts in part.cuts().items():
                found[name] = np.union1d(found.get(name, cuts), cuts)
        return found

    def describe(self) -> str | None:
        trees = sum(len(form.roots) for form in plain_forms(self) if isinstance(form, Trees))
        sizes = ((trees, "tree"), (self.neurons, "unit"))
        return " and ".join(f"{count:,} {word}{'s' * (count > 1)}" for count, word in sizes if count) or None

    @property
    def output_count(self) -> int:
        return self.parts[0].output_count

    @cached_property
    def neurons(self) -> int:
        return sum(part.neurons for part in self.parts)

    @cached_property
    def tree_nodes(self) -> int:
        return sum(part.tree_nodes for part in self.parts)

    @property
    def is_affine(self) -> bool:
        return False

    @property
    def is_curved(self) -> bool:
        return any(part.is_curved for part in self.parts)

    @property
    def is_axis_aligned(self) -> bool:
        return all(part.is_axis_aligned for part in self.parts)


def parts_of(form: Form) -> tuple[Form, ...]:
    return form.parts if isinstance(form, Sum) else (form,)


def plain_forms(form: Form) -> Iterator[Form]:
    """The trees and networks that a form is made of."""
    for part in parts_of(form):
        yield from plain_forms(part.score) if isinstance(part, Linked) else (part,)


def scaled(form: Form, mix: Floats) -> Form:
    """The form of `outputs @ mix`."""
    none = np.zeros(mix.shape[1])
    return form.combined(mix, none, none)


def summed(forms: Sequence[Form]) -> Form:
    """Their sum, in which all plain trees are one form, and all affine models another."""
    parts = [part for form in forms for part in parts_of(form)]
    trees = [part for part in parts if isinstance(part, Trees)]
    affine = [part for part in parts if isinstance(part, Network) and part.is_affine]
    others = [part for part in parts if part not in trees and part not in affine]
    merged = [*([all_trees(trees)] if trees else []), *([_all_affine(affine)] if affine else []), *others]
    return merged[0] if len(merged) == 1 else Sum(tuple(merged))


def all_trees(forms: Sequence[Trees]) -> Trees:
    """One sum of all their trees, in order."""
    if len(forms) == 1:
        return forms[0]
    axes = {axis: at for at, axis in enumerate(dict.fromkeys(axis for form in forms for axis in form.axes))}
    first_nodes = np.cumsum([0, *(form.tree_nodes for form in forms)])
    first_sets = np.cumsum([0, *(len(form.left_sets) for form in forms)])
    left_sets = np.zeros((first_sets[-1], max(form.left_sets.shape[1] for form in forms)), dtype=bool)
    for form, first in zip(forms, first_sets, strict=False):
        left_sets[first : first + len(form.left_sets), : form.left_sets.shape[1]] = form.left_sets

    def renumbered(field: str, firsts: np.ndarray) -> np.ndarray:
        numbers = (getattr(form, field) for form in forms)
        return np.concatenate(
            [np.where(n < 0, n, n + first) for n, first in zip(numbers, firsts, strict=False)]
        )

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(form, field) for form in forms])

    return Trees(
        axes=tuple(axes),
        roots=renumbered("roots", first_nodes),
        axis=np.concatenate([np.array([*map(axes.get, form.axes), -1])[form.axis] for form in forms]),
        cut=joined("cut"),
        left_set=renumbered("left_set", first_sets),
        left_sets=left_sets,
        missing_left=joined("missing_left"),
        left=renumbered("left", first_nodes),
        right=renumbered("right", first_nodes),
        values=joined("values"),
        errors=joined("errors"),
        base=np.sum([form.base for form in forms], axis=0),
        base_error=np.sum([form.base_error for form in forms], axis=0),
    )


def _all_affine(forms: Sequence[Network]) -> Network:
    rows = {term: at for at, term in enumerate(dict.fromkeys(term for form in forms for term in form.terms))}
    weights, weight_error = np.zeros((2, len(rows), forms[0].output_count))
    bias, bias_error = np.zeros((2, forms[0].output_count))
    for form in forms:
        (layer,), places = form.layers, [rows[term] for term in form.terms]
        weights[places] += layer.weights
        weight_error[places] += layer.weight_error + len(rows) * ROUNDING * np.abs(layer.weights)
        bias += layer.bias
        bias_error += layer.bias_error + len(rows) * ROUNDING * np.abs(layer.bias)
    return Network(tuple(rows), (Layer(weights, bias, weight_error, bias_error),))


def loosened(form: Form, share: float) -> Form:
    """The form, allowing that the library goes on to round its outputs by this share of their size."""
    if isinstance(form, Sum):
        return Sum(tuple(loosened(part, share) for part in form.parts))
    if isinstance(form, Network):
        last = form.layers[-1]
        last = replace(
            last,
            weight_error=last.weight_error + share * (np.abs(last.weights) + last.weight_error),
            bias_error=last.bias_error + share * (np.abs(last.bias) + last.bias_error),
        )
        return Network(form.terms, (*form.layers[:-1], last), form.activation)
    assert isinstance(form, Trees | Linked)
    form = replace(form, base_error=form.base_error + share * (np.abs(form.base) + form.base_error))
    if isinstance(form, Trees):
        return replace(form, errors=form.errors + share * (np.abs(form.values) + form.errors))
    return replace(form, lowest=form.lowest.moved_by(-share), highest=form.highest.moved_by(share))
