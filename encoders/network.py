"""Affine models and networks as linear forms. Only the neurons that can still switch get symbols."""

import math
from fractions import Fraction

import numpy as np

from mace_causal.encoders import enclosures
from mace_causal.encoders.envelopes import enveloped_sum
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ZERO, Formula, Linear
from mace_causal.encoders.reach import Region, neuron_bounds
from mace_causal.predictors.forms import ROUNDING, Network
from mace_causal.predictors.terms import Derived, Term, features_of
from mace_causal.predictors.to_expression import term_in_state
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.numbers import Floats, exact_cut

_VAST = 1e12
_MANY_BINS = 8


def highest_outputs(encoded: EncodedScenario, actions: Actions, network: Network) -> list[Linear]:
    """The most that the library's outputs can be."""
    return [value + error for value, error in network_outputs(encoded, actions, network)]


def highest_margins(encoded: EncodedScenario, actions: Actions, network: Network) -> list[Linear]:
    """The same for a whole model, with a note of when it accepts without its tolerance."""
    outputs = network_outputs(encoded, actions, network)
    if network.monotone:
        encoded.formulas.nominal.extend(encoded.formulas.at_least_0(value) for value, _ in outputs)
    return [value + error for value, error in outputs]


def highest_deficits(encoded: EncodedScenario, actions: Actions, network: Network) -> list[Linear]:
    """The furthest that the library's outputs can be below 0."""
    return [error - value for value, error in network_outputs(encoded, actions, network)]


def network_outputs(
    encoded: EncodedScenario, actions: Actions, network: Network
) -> list[tuple[Linear, Linear]]:
    """Each output, and how far the library's own may be from it."""
    terms = (term_in_state(term, encoded.old) for term in network.terms)
    inputs = [encoded.encode(term)[0] for term in terms]
    if network.is_affine:
        return _affine(encoded, actions, network, inputs)
    for term, value in zip(network.terms, inputs, strict=True):
        if value.magnitude > 1e100:
            # Bounds do not bind a landing.
            remedy = (
                "Give it bounds" if encoded.scenario.is_intended else "Allow its causes less room to slip"
            )
            names = listing(features_of(term))
            raise RecourseError(f"The network reads {names}, which its equation leaves unbounded. {remedy}.")
    return _layered(encoded, network, inputs, float(actions.threshold))


def is_above(encoded: EncodedScenario, value: Linear, cut: float) -> Formula:
    """That the value, once it is a float64, exceeds the cut."""
    if math.isinf(cut):
        return encoded.formulas.true if cut < 0 else encoded.formulas.false
    edge, strict = exact_cut(cut)
    return encoded.formulas.at_least_0(value - edge, strict=strict, edge=True)


def _affine(
    encoded: EncodedScenario, actions: Actions, network: Network, inputs: list[Linear]
) -> list[tuple[Linear, Linear]]:
    (layer,) = network.layers
    followed = {
        index: encoded.formulas.largest("the size of an input", [value, -value])
        for index, (term, value) in enumerate(zip(network.terms, inputs, strict=True))
        if _error_follows_size(term, value)
    }
    sizes = np.array([0.0 if i in followed else float(value.magnitude) for i, value in enumerate(inputs)])
    errors = layer.error(sizes, ROUNDING * sizes)
    outputs = []
    for output, (weights, bias) in enumerate(zip(layer.weights.T, layer.bias, strict=True)):
        if network.is_curved or network.cut_count >= _MANY_BINS:
            value = enveloped_sum(encoded, actions, network.terms, weights, inputs) + Fraction(bias)
        else:
            parts = ((Fraction(w), x) for w, x in zip(weights, inputs, strict=True) if w)
            value = Linear.sum(parts, Fraction(bias))
        rates = (layer.weight_error[:, output] + ROUNDING * np.abs(weights)) * (1 + 4 * ROUNDING)
        own = [(Fraction(rates[index]), size) for index, size in followed.items()]
        error = Linear.sum(own, _above(errors[output]))
        is_exact = not followed and _adds_exactly(network, weights, bias, inputs, sizes)
        outputs.append((value, Linear.of(0) if is_exact else error))
    return outputs


def _error_follows_size(term: Term, value: Linear) -> bool:
    """Whether the error at the input's largest size is too much to grant to every plan.

    That is so for a vast range, and for a flag on the edge of a ratio's bin, whose whole weight is in doubt.
    """
    is_flag = isinstance(term, Derived) and term.tree.op == "indicator"
    return is_flag or (bool(value.terms) and value.magnitude > _VAST)


def _adds_exactly(
    network: Network, weights: Floats, bias: float, inputs: list[Linear], sizes: Floats
) -> bool:
    """Whole inputs and round weights leave nothing to round, so a tie is a tie."""
    if not network.direct or len(network.layers[0].bias) > 1:
        return False
    grain = max(Fraction(number).denominator for number in (*weights, bias))
    fits = grain < 2**40 and grain * (np.abs(weights) @ sizes + abs(bias)) < 2**52
    return bool(fits) and all(value.is_whole for weight, value in zip(weights, inputs, strict=True) if weight)


def _above(number: float) -> Fraction:
    """A short number a little above this one, which is at least 0."""
    if not number:
        return ZERO
    mantissa, exponent = math.frexp(number)
    return (math.floor(mantissa * 256) + 2) * Fraction(2) ** (exponent - 8)


def _layered(
    encoded: EncodedScenario, network: Network, inputs: list[Linear], budget: float
) -> list[tuple[Linear, Linear]]:
    """Values are float rows over a growing list of symbols. What that rounds joins the library's error."""
    formulas = encoded.formulas
    symbols = list(dict.fromkeys(symbol for value in inputs for symbol in value.terms))
    slopes = np.array([[float(value.terms.get(s, 0)) for value in inputs] for s in symbols]).reshape(
        -1, len(inputs)
    )
    offsets = np.array([float(value.constant) for value in inputs])
    low, high = np.array([[float(end) for end in formulas.ranges[s]] for s in symbols]).reshape(-1, 2).T
    if not np.isfinite([low, high]).all():
        raise RecourseError("The network reads a value with an unbounded part. Give its parents bounds.")
    region = Region(low, high, np.array([float(formulas.prices.get(s, 0)) for s in symbols]), budget)
    magnitudes, errors = _rounding_errors(
        network, np.maximum(-low, high) @ np.abs(slopes) + np.abs(offsets), len(symbols)
    )
    bounds = neuron_bounds(network, slopes, offsets, region, magnitudes)

    def linear(neuron: int, least: float, most: float) -> Linear:
        terms = {
            s: Fraction(slope) for s, slope in zip(symbols, slopes[:, neuron].tolist(), strict=True) if slope
        }
        constant = Fraction(offsets[neuron])
        return Linear(terms, constant, Fraction(least), Fraction(most)) if terms else Linear.of(constant)

    for depth, (layer, (least, most)) in enumerate(zip(network.layers, bounds, strict=True)):
        slopes, offsets = slopes @ layer.weights, offsets @ layer.weights + layer.bias
        if depth == len(bounds) - 1 or network.activation == "identity":
            continue
        rectified = network.activation == "relu"
        activated = {}
        for neuron in np.flatnonzero((least < 0) & (most > 0)).tolist() if rectified else range(len(least)):
            before = linear(neuron, least[neuron], most[neuron])
            if rectified:
                activated[neuron] = formulas.positive_part(
                    f"neuron {depth + 1}.{neuron + 1}{encoded.name}", before
                )
            else:
                key = encoded.name, id(network), depth, neuron
                curve = Curve("tanh" if network.activation == "tanh" else "sigmoid")
                activated[neuron] = enclosures.curve(formulas, key, curve, before)[0]
        passes = (least >= 0) & rectified
        slopes, offsets = slopes * passes, offsets * passes
        fresh = [(neuron, symbol) for neuron, value in activated.items() for symbol in value.terms]
        rows = np.zeros((len(fresh), len(least)))
        rows[np.arange(len(fresh)), [neuron for neuron, _ in fresh]] = 1.0
        symbols, slopes = [*symbols, *(symbol for _, symbol in fresh)], np.vstack([slopes, rows])
        for neuron, value in activated.items():
            offsets[neuron] = float(value.constant)
    return [(linear(k, least[k], most[k]), Linear.of(_above(error))) for k, error in enumerate(errors)]


def _rounding_errors(network: Network, size: Floats, symbols: int) -> tuple[list[Floats], Floats]:
    """The largest sum of absolute terms in each layer, and the outputs' error, ours and the library's."""
    magnitudes, error = [], (symbols + 2) * ROUNDING * size
    for layer in network.layers:
        error = layer.error(size, error)
        size = size @ np.abs(layer.weights) + np.abs(layer.bias)
        error = error + (len(layer.weights) + 2) * ROUNDING * size
        magnitudes.append(size)
        if network.activation in ("tanh", "sigmoid"):
            size, error = np.ones_like(size), error + ROUNDING * (8 + size)
    return magnitudes, 2 * error
