"""The big-M MILP of a scaler and a ReLU network, with one binary for each neuron that can switch.

Each neuron's bounds hold over the whole domain. They are tightened once, by an LP over the layers before it.
"""

import numpy as np

from experiments.contenders import Answer, Array, Solve, Task
from experiments.contenders.program import Program

_MARGIN = 1e-5
"""On the logit, so that a point within the solver's tolerances is still accepted."""


def prepare(task: Task) -> Solve:
    scaler, network = task.model
    weights, biases = list(network.coefs_), list(network.intercepts_)
    # The inputs are scaled to the unit range, and the scaler is folded into the first layer.
    biases[0] = biases[0] + (task.low - scaler.mean_) / scaler.scale_ @ weights[0]
    weights[0] = weights[0] * (task.ranges / scaler.scale_)[:, None]
    shared = Program()
    layer = inputs = [shared.variable(0, 1) for _ in task.names]
    for matrix, offsets in zip(weights[:-1], biases[:-1], strict=True):
        before = shared.copy()
        layer = [_relu(shared, before, layer, row, bias) for row, bias in zip(matrix.T, offsets, strict=True)]
    shared.require(zip(layer, weights[-1][:, 0], strict=True), low=_MARGIN - biases[-1][0])

    def solve(row: Array) -> Answer:
        program, moves = shared.copy(), []
        for column, old in zip(inputs, (row - task.low) / task.ranges, strict=True):
            up, down = program.variable(0, 1 - old), program.variable(0, old)
            program.require([(column, 1), (up, -1), (down, 1)], old, old)
            moves += [up, down]
        found = program.minimise([(move, 1) for move in moves], task.limit)
        if found.values is None:
            return Answer(found.proved, found.lower_bound)
        point = np.clip(task.low + found.values[inputs] * task.ranges, task.low, task.high)
        return Answer(found.proved, found.lower_bound, point.tolist())

    return solve


def _relu(program: Program, before: Program, layer: list[int], weights: Array, bias: float) -> int:
    terms, negated = list(zip(layer, weights, strict=True)), list(zip(layer, -weights, strict=True))
    low, high = bias + before.relaxed_minimum(terms), bias - before.relaxed_minimum(negated)
    output = program.variable(max(low, 0), max(high, 0))
    if low >= 0:
        program.require([(output, 1), *negated], bias, bias)
    elif high > 0:
        active = program.variable(0, 1, integer=True)
        program.require([(output, 1), *negated], low=bias)
        program.require([(output, 1), *negated, (active, -low)], high=bias - low)
        program.require([(output, 1), (active, -high)], high=0)
    return output
