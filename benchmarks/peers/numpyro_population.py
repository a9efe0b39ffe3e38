"""The populations of benchmarks/population.py in NumPyro, vectorised over people by hand, in float32.

One chain, so that it compiles and warms up once. Prints the least bulk ESS and the CPU seconds after imports.
"""

import json
import os
import sys
import time

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import arviz
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro import sample

given = json.load(sys.stdin)
data = {name: jnp.array(x, jnp.float32) for name, x in given["columns"].items()}  # (people, trials)


def people(means, scales):
    """Each person's values. Centring suits plenty of trials, and not centring suits few."""
    sd = sample("sd", dist.HalfNormal(scales))
    root = sd[:, None] * sample("root", dist.LKJCholesky(len(scales), 2.0))
    numpyro.deterministic("correlation", (root @ root.T / jnp.outer(sd, sd))[np.triu_indices(len(sd), 1)])
    if given["centred"]:
        return sample("z", dist.MultivariateNormal(means, scale_tril=root)).T
    return (means + sample("z", dist.Normal().expand(means.shape)) @ root.T).T


def reversal():
    scales = jnp.array([1.5, 1.5, 1, 1])
    mean, effect = (
        sample("mean", dist.Normal(jnp.array([0.0, 0, 1, 0]), scales)),
        sample("effect", dist.Normal(0, scales)),
    )
    a_pos, a_neg, log_beta, stick = people(mean + (data["group"][:, :1] - 0.5) * effect, scales)
    a_pos, a_neg, choice = jax.nn.sigmoid(a_pos), jax.nn.sigmoid(a_neg), data["choice"].T

    def learn(values, trial):
        (left, right), (chose, pay) = values, trial
        change = jnp.where(pay > 0, a_pos, a_neg) * (pay - jnp.where(chose > 0, right, left))
        return (left + (1 - chose) * change, right + chose * change), right - left

    pay, half = jnp.where(choice > 0, data["right_pays"].T, data["left_pays"].T), jnp.full(len(stick), 0.5)
    last = jnp.vstack([0 * half, 2 * choice[:-1] - 1])
    logits = jnp.exp(log_beta) * jax.lax.scan(learn, (half, half), (choice, pay))[1] + stick * last
    sample("choice", dist.Bernoulli(logits=logits), obs=choice)


def gambles():
    scales = jnp.array([0.7, 0.3, 1, 0.7])
    mean = sample("mean", dist.Normal(jnp.array([0.3, -0.1, 0.5, 0]), scales))
    lam, rho, tau, effect = people(jnp.tile(mean, (len(data["gain"]), 1)), scales)[:, :, None]
    sizes = (jnp.abs(data[name]) for name in ("gain", "loss", "cert"))
    gain, loss, sure = ((it > 0) * jnp.exp(jnp.exp(rho) * jnp.log(it + (it == 0))) for it in sizes)
    logits = jnp.exp(tau) * (gain / 2 - jnp.exp(lam + effect * (data["cond"] - 0.5)) * loss / 2 - sure)
    sample("gamble", dist.Bernoulli(logits=logits).mask(data["present"] > 0), obs=data["gamble"])


began = time.process_time()
kernel = numpyro.infer.NUTS(globals()[given["model"]], init_strategy=numpyro.infer.init_to_median)
run = numpyro.infer.MCMC(kernel, num_warmup=500, num_samples=2000, progress_bar=False)
run.run(jax.random.key(1))
draws = {name: np.asarray(x) for name, x in run.get_samples().items() if name not in ("z", "root")}
seconds = time.process_time() - began
ess = min(float(arviz.ess(column[None])) for x in draws.values() for column in x.T)
means = {name: x.mean(axis=0).round(3).tolist() for name, x in draws.items()}
print(json.dumps({"ess": ess, "seconds": seconds, "means": means, "version": numpyro.__version__}))
