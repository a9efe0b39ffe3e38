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


def train(c, lr):
    def trial(weights, shown):
        a = jax.nn.softmax(-c * (shown[0] - nodes) ** 2)
        output = weights @ a
        error = jnp.exp(-c * (shown[1] - nodes) ** 2) - output
        return weights + lr * jnp.outer(error, a), nodes @ output / output.sum()

    return jax.lax.scan(trial, jnp.full((len(nodes), len(nodes)), 1e-6), trials)


compiled, rng, rates = jax.jit(jax.vmap(train)), np.random.default_rng(0), []
for batch in (64, 256, 1024, 4096):
    c, lr = jnp.array(rng.lognormal(-6, 4, batch)), jnp.array(np.abs(rng.normal(0, 4, batch)))
    jax.block_until_ready(compiled(c, lr))
    for _ in range(3):
        began = time.process_time()
        for _ in range(32768 // batch):
            jax.block_until_ready(compiled(c, lr))
        rates.append(32768 / (time.process_time() - began))
print(json.dumps({"rate": max(rates), "version": jax.__version__}))
