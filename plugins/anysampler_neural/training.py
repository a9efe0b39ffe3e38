"""Maximum likelihood by Adam. It keeps the running average of the weights that did best when held out."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anysampler import Array, Rng
from anysampler_neural.network import Layers, log_density, mixtures

_BATCH, _STEPS_A_LAP, _HELD_OUT = 256, 200, 4096
_FEWEST_LAPS, _MOST_LAPS, _PATIENCE = 8, 100, 0.4
_DECAY, _AVERAGING = 0.05, 0.02
_OPTIMISER = optax.chain(
    optax.clip_by_global_norm(2.0),
    optax.scale_by_adam(b2=0.99),
    optax.add_decayed_weights(_DECAY, lambda layers: [(True, False)] * len(layers)),
)


def train(layers: Layers, inputs: Array, y: Array, held: int, epochs: int, rate: float, rng: Rng) -> Layers:
    """The first `held` rows are held out. `y` is NaN where a simulation was not finite."""
    examples = [it.astype("f4") for it in (inputs, np.nan_to_num(y), np.isfinite(y).all(axis=1))]
    held = min(held, _HELD_OUT)
    # Shapes that never vary are compiled once.
    held_out = [it[np.arange(_HELD_OUT) % held] for it in examples]
    laps = int(np.clip(epochs * len(y) / _BATCH / _STEPS_A_LAP, _FEWEST_LAPS, _MOST_LAPS))
    state, least, waited = (layers, layers, _OPTIMISER.init(layers)), _held_out_loss(layers, held_out), 0
    for rates in np.split(rate * np.linspace(1, 0, laps * _STEPS_A_LAP, dtype="f4"), laps):
        chosen = rng.integers(held, len(y), (_STEPS_A_LAP, _BATCH))
        state = _lap(state, rates, [it[chosen] for it in examples])
        if (loss := _held_out_loss(state[1], held_out)) < least:
            layers, least, waited = state[1], loss, 0
        elif (waited := waited + 1) > laps * _PATIENCE:
            break
    return jax.tree.map(np.array, layers)


def _loss(layers: Layers, batch: list[Array]) -> Any:
    inputs, y, finite = batch
    found = mixtures(jnp, layers, inputs, y.shape[1])
    return jnp.mean(
        optax.sigmoid_binary_cross_entropy(found.validity, finite) - finite * log_density(jnp, found, y)
    )


_held_out_loss = jax.jit(_loss)


@jax.jit
def _lap(state: Any, rates: Array, batches: list[Array]) -> Any:
    def step(state: Any, given: Any) -> tuple[Any, None]:
        (layers, average, memory), (rate, batch) = state, given
        direction, memory = _OPTIMISER.update(jax.grad(_loss)(layers, batch), memory, layers)
        layers = jax.tree.map(lambda it, step: it - rate * step, layers, direction)
        return (layers, optax.incremental_update(layers, average, _AVERAGING), memory), None

    return jax.lax.scan(step, state, (rates, batches))[0]
