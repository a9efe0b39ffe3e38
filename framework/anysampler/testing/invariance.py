"""Whether a model's updates leave the posterior invariant (after Geweke 2004).

The parameters that made a simulation are an exact draw from its posterior. A right update turns that into
another exact draw, so it changes no function of parameters and data on average, however slowly it mixes.
"""

from collections import defaultdict

import numpy as np
from scipy.stats import norm

from anysampler.core.arrays import Array, Params, Rng, batch_size, join, spaced, take
from anysampler.core.errors import ModelError
from anysampler.core.table_problem import TableProblem
from anysampler.testing.designs import affordable, simulated_case
from anysampler.testing.findings import Chance, Skipped
from anysampler.testing.ranks import odds

_CHAINS, _SWEEPS = 2, 4
_MOST_ENTRIES = 8


def updates_keep_posterior(problem: TableProblem, chance: Chance) -> str:
    if not problem.updates:
        raise Skipped("none of them runs under these priors and fixed values.")
    if not problem.model.defines("simulate"):
        raise Skipped("that takes a `simulate` method.")
    rng, space = chance.rng(), problem.space
    names = [f"the update of {', '.join(sorted(free))}" for _, free in problem.updates]
    pilot = space.unconstrain(space.sample(rng, 500), rng)
    steps = 1e-3 * np.ptp(np.quantile(pilot, [0.25, 0.75], axis=0), axis=0)
    evaluations = _CHAINS * (len(names) + 2) * (2 * min(space.dimension, _MOST_ENTRIES * len(space.free)) + 1)
    count = affordable(problem, evaluations, most=600, fewest=60)
    changes: dict[tuple[int, str], list[float]] = defaultdict(list)
    for _ in range(count):
        truth, simulated = simulated_case(problem, rng)
        if len(simulated.updates) != len(names):
            continue
        for sign, values in _signs(simulated, _path(simulated, truth, rng), steps, rng).items():
            means = values.reshape(-1, _CHAINS).mean(axis=1)
            for stage, change in enumerate([*np.diff(means[:-1]), means[-1] - means[0]]):
                changes[stage, sign].append(change if abs(change) > 1e-6 else 0.0)
    scores = {key: np.sum(x) / np.sqrt(np.sum(np.square(x)) + 1e-300) for key, x in changes.items()}
    p_values = {key: 2 * norm.sf(abs(score)) * len(scores) for key, score in scores.items()}
    if failing := [key for key, p in p_values.items() if p < chance.level]:
        stage, sign = min(failing, key=lambda key: (key[0], p_values[key]))
        raise ModelError(
            f"started from {count} exact posterior draws, {[*names, 'the cycle of updates'][stage]} "
            f"{'raises' if scores[stage, sign] > 0 else 'lowers'} {sign} ({odds(p_values[stage, sign])}). "
            "Look for a mean plugged in where a draw is needed, a variance for an sd, a prior left out, or a "
            "value used after it went stale."
        )
    return f"{count} simulated data sets."


def _path(problem: TableProblem, truth: Params, rng: Rng) -> Params:
    """The chains at the start, after each update of the first sweep, and after the last sweep."""
    p = take(truth, np.zeros(_CHAINS, np.intp))
    path = [{name: values.copy() for name, values in p.items()}]
    for _ in range(_SWEEPS):
        for update, free in problem.updates:
            p |= update.step(p, free, rng)
            path.append({name: p[name].copy() for name in truth})
    return join([*path[: len(problem.updates) + 1], path[-1]])


def _signs(problem: TableProblem, p: Params, steps: Array, rng: Rng) -> Params:
    """The log posterior, and how far each parameter lies from the peak of its conditional, in sds."""
    space = problem.space
    z = space.unconstrain(p, rng)
    log_posterior = space.log_prior(p) + problem.log_likelihood(p)
    if (impossible := log_posterior == -np.inf).any():
        where = space.describe(p, int(impossible.argmax()))
        raise ModelError(f"an update moved to an impossible point, {where}.")
    signs = {"the log posterior": log_posterior}
    for it in space.free:
        if it.example.discrete:
            signs |= {f"entry {at + 1} of {it.name}": p[it.name][:, at] for at in spaced(it.example.size, 50)}
        elif it.example.dimension:
            axes = it.span.start + spaced(it.example.dimension, _MOST_ENTRIES)
            shifts = np.zeros((len(axes), space.dimension))
            shifts[np.arange(len(axes)), axes] = steps[axes]
            around = np.concatenate([z[None], z + shifts[:, None], z - shifts[:, None]])
            values = problem.log_posterior(around.reshape(-1, space.dimension)).reshape(-1, batch_size(p))
            centre, (above, below) = values[0], np.split(values[1:], 2)
            away = np.nan_to_num((below - above) / 2 / np.sqrt(np.abs(above + below - 2 * centre))).clip(
                -3, 3
            )
            signs |= {it.name: away.mean(axis=0), f"the spread of {it.name}": np.square(away).mean(axis=0)}
    return signs
