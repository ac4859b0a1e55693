"""A baseline for queries with a confidence: a grid over every set of hard actions, vectorised in NumPy.

It is given every advantage. It has the scenarios or the closed form that our search ended with. It is told
the cost to reach and how many actions that takes, and tries no dearer point and no more actions. Only its
last, finest grid is timed.
"""

import itertools
import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import mace_causal as mc
from mace_causal.problem import compiled_of
from mace_causal.runtime.deadline import NEVER
from mace_causal.semantics.drawn_replay import meets_all
from mace_causal.semantics.noise.draws import Draws
from mace_causal.semantics.noise.uncertainty import downstream
from mace_causal.semantics.query import open_to_action
from mace_causal.solving.noise.noisy_row import SEARCH, NoisyRow
from mace_causal.spec.expressions.inversion import with_noise_solved
from mace_causal.spec.noise.evaluation import as_floats, evaluate_over_draws, is_drawn
from mace_causal.spec.world import World

WITHIN = 0.01
"""The grid has reached a cost once it has a plan that is at most this share dearer."""
_CHUNK = 200_000

Settings = Mapping[str, Any]
"""For each feature that is acted on, its value in each plan."""


def grid_seconds(problem: mc.Problem, result: mc.Result, limit: float) -> float | None:
    """None if no grid that takes less than the limit reaches the result's cost."""
    compiled = compiled_of(problem)
    noisy = NoisyRow(compiled, compiled.read(result.factual)[1], result.method, result.confidence)
    works: Callable[[Settings], Any] = partial(_clears_threshold, noisy)
    chunk = _CHUNK
    if result.scenarios:
        required, count = result.scenarios
        works = partial(_works_often_enough, noisy, noisy.draws(count, SEARCH, 0, NEVER), required)
        chunk //= count
    for halvings in itertools.count():
        started = time.perf_counter()
        for settings in _grid(noisy, result.cost * (1 + WITHIN), len(result.actions), 2.0**-halvings, chunk):
            if works(settings).any():
                return time.perf_counter() - started
            if time.perf_counter() - started > limit:
                return None
    raise AssertionError


def _grid(noisy: NoisyRow, ceiling: float, most_actions: int, step: float, chunk: int) -> Any:
    """Steps are in units of cost. Single actions come first, then pairs, and so on."""
    world = noisy.compiled.world
    levers = sorted(open_to_action(world, noisy.row, noisy.method))
    sizes = step * np.arange(-math.floor(ceiling / step), math.floor(ceiling / step) + 1)
    for count in range(1, most_actions + 1):
        for acted in itertools.combinations(levers, count):
            for start in range(0, len(sizes) ** count, _CHUNK):
                places = np.arange(start, min(start + _CHUNK, len(sizes) ** count))
                points = sizes[np.array(np.unravel_index(places, (len(sizes),) * count))]
                points = points[:, np.linalg.norm(points, 2 if world.cost.l2 else 1, axis=0) <= ceiling]
                for at in range(0, points.shape[1], chunk):
                    yield {
                        name: float(noisy.row[name]) + row / float(world.cost.rate(world.variables[name], 1))
                        for name, row in zip(acted, points[:, at : at + chunk], strict=True)
                    }


def _with_own_noise(world: World, name: str, old: Any, new: Any) -> Any:
    equation = world.equations[name]
    if equation.has_noise:
        return evaluate_over_draws(with_noise_solved(equation.tree, old, old[name]), new)
    after, before = (as_floats(evaluate_over_draws(equation.tree, state)) for state in (new, old))
    return float(old[name]) + after - before


def _clears_threshold(noisy: NoisyRow, settings: Settings) -> Any:
    form, old = noisy.closed_form, noisy.uncertainty.person.old
    new, moving = {**old, **settings}, downstream(form.world, settings) - settings.keys()
    for name in form.world.parents:
        if name in moving and name in form.world.equations:
            new[name] = _with_own_noise(form.world, name, old, new)
    return as_floats(evaluate_over_draws(form.rules[0].tree, new, old, settings)) == 1


def _works_often_enough(noisy: NoisyRow, draws: Draws, required: int, settings: Settings) -> Any:
    world, plans = noisy.compiled.world, len(next(iter(settings.values())))
    each = np.tile(np.arange(draws.count), plans)
    new = {name: value[each] if is_drawn(value) else value for name, value in draws.old.items()}
    new |= {name: np.repeat(values, draws.count) for name, values in settings.items()}
    moving = downstream(world, settings) - settings.keys()
    for name in filter(moving.__contains__, world.parents):
        if equation := draws.uncertainty.noisy.get(name):
            functions = draws.functions[name].picked(each) if equation.fit else None
            new[name] = evaluate_over_draws(
                equation.tree, new, noise=draws.noise[name][each], functions=functions
            )
        elif name not in world.latent:
            new[name] = _with_own_noise(world, name, draws.old, new)
    works = np.ones(len(each), dtype=bool)
    if noisy.method in ("mar", "icr"):
        works &= as_floats(evaluate_over_draws(world.goal.tree, new)) == 1
    return meets_all(noisy.acceptance, new, works).reshape(plans, -1).sum(axis=1) >= required
