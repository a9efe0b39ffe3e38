"""Whether a log likelihood that was NaN or +inf somewhere spoils a fit.

Samplers try points far beyond any posterior, where ordinary formulas overflow, and count them as impossible.
That is right if the posterior has faded to nothing before it gets there. So the edge of the undefined region
is found between the draws and the nearest such points, and the density at that edge is compared with theirs.
"""

from dataclasses import replace

import numpy as np

from anysampler.core.arrays import Array, Rng, batch_size, spaced, take
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws

_DRAWS, _NEAREST, _HALVINGS = 400, 24, 16
# This far below the least likely draw, in log density, is about 4.5 sds out in a normal posterior.
_FADED = 6.0


def require_defined(problem: Problem, draws: Draws, rng: Rng) -> Draws:
    """Raise `ModelError` if the posterior reaches an undefined point. Otherwise note that there were some."""
    space, count = problem.space, problem.returns.undefined
    if not count:
        return draws
    points = space.unconstrain(problem.returns.latest, rng)
    z = space.unconstrain(space.complete(take(draws.values, spaced(batch_size(draws.values), _DRAWS))), rng)
    centre, sd = np.median(z, axis=0), z.std(axis=0) + 1e-300
    outside = points[np.argsort(np.square((points - centre) / sd).sum(axis=1))[:_NEAREST]]
    nearest = np.square((outside[:, None] - z) / sd).sum(axis=2).argmin(axis=1)
    usual = problem.log_posterior(z)
    inside, heights = z[nearest], usual[nearest]
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        values = _log_posterior(problem, middle)
        defined = values < np.inf
        inside[defined], heights[defined], outside[~defined] = (
            middle[defined],
            values[defined],
            middle[~defined],
        )
    edge = space.constrain(outside[[heights.argmax()]])[0]
    if heights.max() >= usual.min() - _FADED:
        raise problem.undefined_at(edge, ", which the posterior reaches")
    note = f"`log_likelihood` was not a number at {count:,} points beyond the posterior, taken as impossible."
    return replace(draws, note=f"{draws.note} {note}".strip())


def _log_posterior(problem: Problem, z: Array) -> Array:
    """NaN and +inf are left as they are."""
    p, total = problem.space.constrain(z)
    if (possible := total > -np.inf).any():
        total[possible] += problem.raw_log_likelihood(take(p, possible))
    return total
