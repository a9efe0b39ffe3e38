"""ALM's training loop in JAX, on one core. Reads a design as JSON, and prints simulations a CPU second."""

import json
import os
import sys
import time

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
design = json.load(sys.stdin)
nodes, trials = jnp.array(design["nodes"], float), jnp.array([design["x"], design["target"]], float).T


def full(c, lr):
    def trial(weights, shown):
        a = jax.nn.softmax(-c * (shown[0] - nodes) ** 2)
        output = weights @ a
        error = jnp.exp(-c * (shown[1] - nodes) ** 2) - output
        return weights + lr * jnp.outer(error, a), nodes @ output / output.sum()

    return jax.lax.scan(trial, jnp.full((len(nodes), len(nodes)), 1e-6), trials)[1]


def reduced(c, lr):
    """As in our kernel: two sums in place of the weights, and each stimulus's activations only once."""
    stimuli, index = np.unique(design["x"], return_inverse=True)
    activations, sums = jax.nn.softmax(-c * (stimuli[:, None] - nodes) ** 2), jnp.stack([nodes**0, nodes])

    def trial(weights, shown):
        a = activations[shown[0]]
        output = (weights * a).sum(axis=1)
        error = (sums * jnp.exp(-c * (shown[1] - nodes) ** 2)).sum(axis=1) - output
        return weights + lr * jnp.outer(error, a), output[1] / output[0]

    return jax.lax.scan(trial, sums @ jnp.full((len(nodes), len(nodes)), 1e-6), (index, trials[:, 1]))[1]


def rates(train):
    rng = np.random.default_rng(0)
    for compiled in (jax.jit(jax.vmap(train, out_axes=axis)) for axis in (0, 1)):
        for batch in (64, 256, 1024, 4096):
            c, lr = jnp.array(rng.lognormal(-6, 4, batch)), jnp.array(np.abs(rng.normal(0, 4, batch)))
            jax.block_until_ready(compiled(c, lr))
            for _ in range(3):
                began = time.process_time()
                for _ in range(32768 // batch):
                    jax.block_until_ready(compiled(c, lr))
                yield 32768 / (time.process_time() - began)


np.testing.assert_allclose(reduced(1e-4, 0.5), full(1e-4, 0.5), rtol=1e-6)
print(json.dumps({it.__name__: max(rates(it)) for it in (full, reduced)} | {"version": jax.__version__}))
