"""The compiled learning network.

A response needs only u_i = sum_j w_ji and v_i = sum_j Y_j w_ji, and the update is linear, so the kernel
keeps those two vectors in place of the weight matrix. Each of its numbers is a set of lanes, one for each of
several parameter draws. Draws with similar c share a tile, so that it can skip the same far nodes for all.
"""

import numpy as np

from anysampler import Array, kernel, lanes, vector_exp

INITIAL_WEIGHT = 1e-6

# Stimuli whose activations, and targets whose teaching signals, are remembered from trial to trial.
_REMEMBERED = 64
# A term that is exp(-40) of another is lost in rounding when they are added.
_NEGLIGIBLE = 40.0
# Where `vector_exp` is 0.
_VANISHING = 701.0


def learn(c: Array, lr: Array, inputs: Array, outputs: Array, *steps: object, cells: int) -> Array:
    """The total of m(x) in each cell, as ``(cells, draws)``."""
    order, nodes = np.argsort(c), len(inputs)
    working = lanes.empty(2, cells, nodes, nodes, _REMEMBERED * nodes, _REMEMBERED * 2)
    totals, held = np.empty((cells, len(c))), np.empty((2, _REMEMBERED), np.int64)
    _learn(np.array([c, lr], float), order, inputs, outputs, *steps, totals, *working, *held)
    return totals


@kernel
def _learn(
    draws: Array,
    order: Array,
    inputs: Array,
    outputs: Array,
    output_scale: float,
    epsilon: float,
    stimuli: Array,
    stimulus_of: Array,
    targets: Array,
    target_of: Array,
    cell_of: Array,
    totals: Array,
    tile: Array,
    cells: Array,
    u: Array,
    v: Array,
    a: Array,
    signals: Array,
    held_stimulus: Array,
    held_target: Array,
) -> None:
    """Fill `totals`. The arrays after that one are working space.

    Step t shows ``stimuli[stimulus_of[t]]``, and adds m(x) to cell ``cell_of[t]`` unless that is -1. The
    first ``len(target_of)`` steps then learn from ``targets[target_of[t]]``; the others do not learn.
    """
    count, unit = len(inputs), 1 / output_scale**2
    nearest_input, nearest_output = _nearest_squared(stimuli, inputs), _nearest_squared(targets, outputs)
    first_u, first_v = lanes.full(0), lanes.full(0)
    for node in outputs:
        first_u, first_v = first_u + INITIAL_WEIGHT, first_v + INITIAL_WEIGHT * node

    for first in range(0, len(order), lanes.WIDTH):
        for lane in range(lanes.WIDTH):
            draw = order[min(first + lane, len(order) - 1)]
            tile[lane], tile[lanes.WIDTH + lane] = draws[0, draw], draws[1, draw]
        c, lr, least_c = lanes.load(tile, 0), lanes.load(tile, 1), tile[0]
        for i in range(count):
            lanes.store(u, i, first_u)
            lanes.store(v, i, first_v)
        for cell in range(len(totals)):
            lanes.store(cells, cell, lanes.full(0))
        for slot in range(_REMEMBERED):
            held_stimulus[slot] = held_target[slot] = -1

        for t in range(len(stimulus_of)):
            shown = stimulus_of[t]
            row = shown % _REMEMBERED * count
            if held_stimulus[shown % _REMEMBERED] != shown:
                held_stimulus[shown % _REMEMBERED] = shown
                # Measuring from the nearest node keeps the sum at 1 or more. Epsilon needs the raw sum.
                nearest, total = nearest_input[shown] * (epsilon == 0), lanes.full(epsilon)
                for i in range(count):
                    excess, activation = (stimuli[shown] - inputs[i]) ** 2 - nearest, lanes.full(0)
                    if not least_c * excess > _VANISHING:
                        activation = vector_exp(c * -excess)
                    lanes.store(a, row + i, activation)
                    total += activation
                share = 1 / total
                for i in range(count):
                    lanes.store(a, row + i, lanes.load(a, row + i) * share)

            sum_u, sum_v = lanes.full(0), lanes.full(0)
            for i in range(count):
                sum_u += lanes.load(u, i) * lanes.load(a, row + i)
                sum_v += lanes.load(v, i) * lanes.load(a, row + i)
            if cell_of[t] >= 0:
                lanes.store(cells, cell_of[t], lanes.load(cells, cell_of[t]) + sum_v / (sum_u + epsilon))
            if t >= len(target_of):
                continue

            taught = target_of[t]
            slot = taught % _REMEMBERED
            if held_target[slot] != taught:
                held_target[slot] = taught
                reach = min(nearest_output[taught] * unit * least_c + _NEGLIGIBLE, _VANISHING)
                teach_u, teach_v = lanes.full(0), lanes.full(0)
                for j in range(len(outputs)):
                    square = unit * (targets[taught] - outputs[j]) ** 2
                    if least_c * square <= reach:
                        signal = vector_exp(c * -square)
                        teach_u, teach_v = teach_u + signal, teach_v + outputs[j] * signal
                lanes.store(signals, 2 * slot, teach_u)
                lanes.store(signals, 2 * slot + 1, teach_v)

            step_u = lr * (lanes.load(signals, 2 * slot) - sum_u)
            step_v = lr * (lanes.load(signals, 2 * slot + 1) - sum_v)
            for i in range(count):
                activation = lanes.load(a, row + i)
                lanes.store(u, i, lanes.load(u, i) + step_u * activation)
                lanes.store(v, i, lanes.load(v, i) + step_v * activation)

        for lane in range(min(lanes.WIDTH, len(order) - first)):
            for cell in range(len(totals)):
                totals[cell, order[first + lane]] = cells[cell * lanes.WIDTH + lane]


@kernel
def _nearest_squared(points: Array, nodes: Array) -> Array:
    """Each point's squared distance from its nearest node."""
    least = np.empty(len(points))
    for at in range(len(points)):
        least[at] = np.inf
        for node in nodes:
            least[at] = min(least[at], (points[at] - node) ** 2)
    return least
