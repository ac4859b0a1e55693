"""Scenarios drawn for one row: its unobserved values, its noise, and a function for each fitted equation."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mace_causal.runtime.deadline import CLOCK, Deadline
from mace_causal.semantics.noise.inference import Response, possible_values
from mace_causal.semantics.noise.uncertainty import Uncertainty
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.noise.evaluation import DrawnState, as_floats
from mace_causal.spec.noise.functions import Functions, joined
from mace_causal.spec.numbers import Floats

_LEAST_PROPOSALS = 4000
_MOST_PROPOSALS_EACH = 500


@dataclass(frozen=True, eq=False)
class Draws:
    """Every array has an entry for each scenario."""

    uncertainty: Uncertainty
    count: int
    old: DrawnState
    """The row, with its unobserved values."""
    noise: Mapping[str, Floats]
    """That with which each noisy variable responds to a plan: this person's own, or fresh."""
    functions: Mapping[str, Functions]


def draw(uncertainty: Uncertainty, count: int, rng: np.random.Generator, deadline: Deadline) -> Draws:
    old, functions = _posterior(uncertainty, count, rng, deadline)
    functions |= _functions(uncertainty, [n for n in uncertainty.noisy if n not in functions], count, rng)
    noise = {}
    for name in uncertainty.noisy:
        response = _response(uncertainty, name, old, functions, count)
        if uncertainty.is_fresh:
            noise[name] = response.fresh_noise(rng)
            continue
        noise[name] = response.own_noise(old[name], rng)
        if np.isnan(noise[name]).any():
            raise RecourseError(
                f"No noise that its law allows gives this row's value of {name!r}. Correct the row, the "
                "equation or the law."
            )
    return Draws(uncertainty, count, old, noise, functions)


def chances_of_values(uncertainty: Uncertainty, values: Floats) -> Floats:
    """Bayes' rule for a row whose only unobserved variable takes one of these values, with nothing fitted."""
    (name,) = uncertainty.latent
    state, weights = {**uncertainty.person.old, name: values}, np.ones(len(values))
    for each in (name, *uncertainty.witnesses):
        weights *= _response(uncertainty, each, state, {}, len(values)).likelihood(state[each])
    if not weights.any():
        raise _impossible(uncertainty)
    return np.asarray(weights / weights.sum())


def _response(
    uncertainty: Uncertainty, name: str, state: DrawnState, functions: Mapping[str, Functions], count: int
) -> Response:
    variable = uncertainty.person.world.variables[name]
    return Response(variable, uncertainty.model[name], state, functions.get(name), count)


def _functions(
    uncertainty: Uncertainty, names: list[str], count: int, rng: np.random.Generator
) -> dict[str, Functions]:
    fits = {name: fit for name in names if (fit := uncertainty.model[name].fit)}
    with CLOCK.stopped():  # A bootstrap is fitted once, for all rows.
        posteriors = {name: fit.posterior for name, fit in fits.items()}
    return {name: posterior.draw(count, rng) for name, posterior in posteriors.items()}


def _posterior(
    uncertainty: Uncertainty, count: int, rng: np.random.Generator, deadline: Deadline
) -> tuple[DrawnState, dict[str, Functions]]:
    """The unobserved values given the row, with the functions that they came through, by rejection sampling.

    A proposal is kept with a chance in proportion to its weight. The greatest weight so far stands for the
    greatest possible, and if a greater one turns up, those that were kept are thinned to match.
    """
    if not uncertainty.witnesses:
        return _proposed(uncertainty, count, rng, evenly=False)[:2]
    size, greatest = max(2 * count, _LEAST_PROPOSALS), 0.0
    states, functions, tickets = [], [], []
    for _ in range(max(_MOST_PROPOSALS_EACH * count // size, 50)):
        state, drawn, weights = _proposed(uncertainty, size, rng, evenly=True)
        greatest, ticket = max(greatest, weights.max()), weights / (1 - rng.random(size))
        kept = np.flatnonzero(ticket > greatest)
        states.append(np.array([state[name][kept] for name in uncertainty.latent]))
        functions.append({name: each.picked(kept) for name, each in drawn.items()})
        tickets.append(ticket[kept])
        if len(chosen := np.flatnonzero(np.concatenate(tickets) > greatest)[:count]) == count:
            values = dict(zip(uncertainty.latent, np.hstack(states)[:, chosen], strict=True))
            picked = {name: joined([batch[name] for batch in functions]).picked(chosen) for name in drawn}
            return {**uncertainty.person.old, **values}, picked
        deadline.check()
    raise _impossible(uncertainty)


def _proposed(
    uncertainty: Uncertainty, count: int, rng: np.random.Generator, *, evenly: bool
) -> tuple[DrawnState, dict[str, Functions], Floats]:
    """Values for the unobserved variables, and the weight of each proposal.

    With `evenly`, all categories are proposed alike. The row may prove one that was most unlikely before.
    """
    functions = _functions(uncertainty, [*uncertainty.latent, *uncertainty.witnesses], count, rng)
    state: DrawnState = dict(uncertainty.person.old)
    weights = np.ones(count)
    for name in uncertainty.latent:
        response = _response(uncertainty, name, state, functions, count)
        values = possible_values(response.variable, response.equation) if evenly else None
        if values is None:
            state[name] = response.value(response.fresh_noise(rng))
        else:
            state[name] = rng.choice(as_floats(values), count)
            weights *= response.likelihood(state[name])
    for name in uncertainty.witnesses:
        weights *= _response(uncertainty, name, state, functions, count).likelihood(state[name])
    return state, functions, weights


def _impossible(uncertainty: Uncertainty) -> RecourseError:
    return RecourseError(
        f"Under the SCM this row is all but impossible: hardly any values of {listing(uncertainty.latent)} "
        f"fit its {listing(uncertainty.witnesses)}. Correct the row, or give those a wider law."
    )
