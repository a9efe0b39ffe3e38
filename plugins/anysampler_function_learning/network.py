"""The compiled learning network.

A response needs only u_i = sum_j w_ji and v_i = sum_j Y_j w_ji, and the update is linear, so the kernel
keeps those two vectors in place of the weight matrix. Every innermost loop runs across a tile of parameter
draws, which the compiler turns into vector instructions.
"""

import numpy as np

from anysampler import Array, kernel, vector_exp

INITIAL_WEIGHT = 1e-6

_TILE = 64
# Stimuli whose activations, and targets whose teaching signals, are remembered from trial to trial.
_REMEMBERED = 16


@kernel(fastmath={"contract"})
def learn(
    c: Array,
    lr: Array,
    inputs: Array,
    outputs: Array,
    output_scale: float,
    epsilon: float,
    stimuli: Array,
    stimulus_of: Array,
    targets: Array,
    target_of: Array,
    cell_of: Array,
    cells: int,
) -> Array:
    """Add m(x) at each step to that step's cell, and return the totals as ``(cells, draws)``.

    Step t shows ``stimuli[stimulus_of[t]]``. Its response is not wanted if ``cell_of[t]`` is -1. The first
    ``len(target_of)`` steps then learn from ``targets[target_of[t]]``; the others leave the weights alone.
    """
    totals = np.zeros((cells, len(c)))
    u, v = np.empty((len(inputs), _TILE)), np.empty((len(inputs), _TILE))
    a = np.empty((_REMEMBERED, len(inputs), _TILE))
    teach_u, teach_v = np.empty((_REMEMBERED, _TILE)), np.empty((_REMEMBERED, _TILE))
    held_stimulus, held_target = np.empty(_REMEMBERED, np.int64), np.empty(_REMEMBERED, np.int64)
    sum_u, sum_v = np.empty(_TILE), np.empty(_TILE)
    tile_c, tile_lr = np.empty(_TILE), np.empty(_TILE)
    output_sum = 0.0
    for node in outputs:
        output_sum += node

    for first in range(0, len(c), _TILE):
        width = min(_TILE, len(c) - first)
        lanes = min(_TILE, (width + 15) // 16 * 16)
        for k in range(lanes):
            draw = first + min(k, width - 1)
            tile_c[k], tile_lr[k] = c[draw], lr[draw]
        for i in range(len(inputs)):
            for k in range(lanes):
                u[i, k], v[i, k] = INITIAL_WEIGHT * len(outputs), INITIAL_WEIGHT * output_sum
        for slot in range(_REMEMBERED):
            held_stimulus[slot] = held_target[slot] = -1

        for t in range(len(stimulus_of)):
            s = stimulus_of[t] % _REMEMBERED
            if held_stimulus[s] != stimulus_of[t]:
                held_stimulus[s] = stimulus_of[t]
                x = stimuli[stimulus_of[t]]
                # Measuring from the nearest node keeps the sum at 1 or more. Epsilon needs the raw sum.
                nearest = np.inf if epsilon == 0 else 0.0
                for node in inputs:
                    nearest = min(nearest, (x - node) ** 2)
                for k in range(lanes):
                    sum_u[k] = epsilon
                for i in range(len(inputs)):
                    exponent = _excess(nearest, x, inputs[i])
                    for k in range(lanes):
                        activation = vector_exp(tile_c[k] * exponent)
                        a[s, i, k] = activation
                        sum_u[k] += activation
                for k in range(lanes):
                    sum_u[k] = 1 / sum_u[k]
                for i in range(len(inputs)):
                    for k in range(lanes):
                        a[s, i, k] *= sum_u[k]

            for k in range(lanes):
                sum_u[k], sum_v[k] = 0.0, 0.0
            for i in range(len(inputs)):
                for k in range(lanes):
                    activation = a[s, i, k]
                    sum_u[k] += u[i, k] * activation
                    sum_v[k] += v[i, k] * activation
            if cell_of[t] >= 0:
                total = totals[cell_of[t], first : first + width]
                for k in range(width):
                    total[k] += sum_v[k] / (sum_u[k] + epsilon)
            if t >= len(target_of):
                continue

            g = target_of[t] % _REMEMBERED
            if held_target[g] != target_of[t]:
                held_target[g] = target_of[t]
                for k in range(lanes):
                    teach_u[g, k], teach_v[g, k] = 0.0, 0.0
                for node in outputs:
                    exponent = -(((targets[target_of[t]] - node) / output_scale) ** 2)
                    for k in range(lanes):
                        signal = vector_exp(tile_c[k] * exponent)
                        teach_u[g, k] += signal
                        teach_v[g, k] += node * signal

            for k in range(lanes):
                sum_u[k] = tile_lr[k] * (teach_u[g, k] - sum_u[k])
                sum_v[k] = tile_lr[k] * (teach_v[g, k] - sum_v[k])
            for i in range(len(inputs)):
                for k in range(lanes):
                    activation = a[s, i, k]
                    u[i, k] += sum_u[k] * activation
                    v[i, k] += sum_v[k] * activation
    return totals


@kernel
def _excess(nearest: float, x: float, node: float) -> float:
    """Kept out of `learn`, where a fused multiply-add would make it miss 0 at the nearest node."""
    return nearest - (x - node) ** 2
