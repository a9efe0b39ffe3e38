"""The population's density given a few candidates for each person, which takes no likelihood.

A pool holds the person's current point and independent draws from a density q. Summing over which of them is
the person's (Neal 2011, on ensembles) leaves

    p(population | pools) ~ prior x prod_j sum_k Normal(z_jk | population) L(z_jk) / q(z_jk)

One candidate would make this the usual centred conditional. More bring it nearer to the marginal posterior.
"""

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.montecarlo.slicing import slice_step
from anysampler.population.problem import PopulationProblem
from anysampler.population.tries import choose

_TRIES = 6


class Pooled:
    def __init__(self, problem: PopulationProblem, z: Array, log_weights: Array) -> None:
        """`z` is ``(chains, candidates, people, coordinates)``, and `log_weights` has ln(L / q) for each."""
        self.problem, self.z, self.log_weights = problem, z, log_weights
        self.varying = len(problem.layout.varying)
        self.points = np.ascontiguousarray(z[..., : self.varying].transpose(0, 3, 1, 2))

    def move(self, real: Array, widths: Array, rng: Rng) -> tuple[Array, Array]:
        """Slice each of the population's real coordinates, but not those that are shared, which the
        likelihood depends on. Then choose each person from their pool."""
        chains, shared = np.arange(len(real)), {it.parameter for it in self.problem.layout.shared}
        # A last coordinate, which never moves, says whose pools a point goes with.
        points = np.column_stack([real, chains])
        current = self._log_density(points)
        for span in (it.span for it in self.problem.hyper.free if it.name not in shared):
            for at in range(span.start, span.stop):
                direction = widths[at] * (np.arange(points.shape[1]) == at)
                slice_step(self._log_density, points, current, direction, _TRIES, rng)
        chosen = choose(self._terms(points)[1], rng)
        return points[:, :-1], np.take_along_axis(self.z, chosen[:, None, :, None], axis=1)[:, 0]

    def _log_density(self, points: Array) -> Array:
        total, terms = self._terms(points)
        top = terms.max(axis=1)
        terms -= top[:, None]
        # Far smaller terms add nothing, and exp is slow for them.
        sums = np.exp(np.maximum(terms, -50, out=terms), out=terms).sum(axis=1)
        return np.fmax(total + (top + np.log(sums)).sum(axis=1), -np.inf)

    def _terms(self, points: Array) -> tuple[Array, Array]:
        """For each point, the logs of what the candidates' terms have in common, and of the rest of each."""
        p, log_prior = self.problem.hyper.constrain(points[:, :-1])
        (effects, root), v = self.problem.populations(p), self.varying
        whiten = np.zeros((len(points), v, v)) + np.eye(v)
        for k in range(v):
            # Unlike numpy's inverse, this gives NaN for an impossible population.
            whiten[:, k] = (whiten[:, k] - (root[:, k, None, :k] @ whiten[:, :k])[:, 0]) / root[:, k, k, None]
        means = whiten @ (self.problem.covariates @ effects[:, :, :v]).swapaxes(1, 2)
        terms = np.empty((len(points), *self.log_weights.shape[1:]))
        for at, chain in enumerate(points[:, -1].astype(int).tolist()):
            white = (whiten[at] @ self.points[chain].reshape(v, -1)).reshape(self.points.shape[1:])
            white -= means[at, :, None]
            terms[at] = self.log_weights[chain] - np.einsum("vkj,vkj->kj", white, white) / 2
        return log_prior + terms.shape[2] * np.log(whiten.diagonal(axis1=1, axis2=2)).sum(axis=1), terms
