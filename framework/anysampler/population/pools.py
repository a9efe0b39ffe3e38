"""What a worker does for one person: fit them alone, or weigh them in a batch of populations.

A person whose posterior is nearly normal needs only their factor. One with a ridge or several modes is
explored by tempering, with its search for modes, and from then on carries a mixture too.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, spaced
from anysampler.core.errors import ModelError
from anysampler.core.prior import Prior
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, State
from anysampler.core.space import Space
from anysampler.fitting.undefined import require_defined
from anysampler.montecarlo.mixture import Mixture, covariance_root, fit_mixture
from anysampler.montecarlo.tempering import MORE_MODES, Tempering
from anysampler.montecarlo.weights import effective_size, largest_rise, log_sum, normalised
from anysampler.population.factors import Factors, by_moments, by_regression, log_means
from anysampler.population.integrals import BLOCK, Blurred, Integrand
from anysampler.population.person import Person
from anysampler.population.scan import Parts
from anysampler.priors.continuous import Normal

_LONE_POINTS, _LONE_STAGES, _LONE_EFFICIENCY = 128, 10, 0.12
_VALLEY, _CONDITIONALS = 1.0, 128
_WIDE_SHARE = 1 / 16
_MOST_STRAIN = 3.0
"""A factor is set aside if, in logs, it misses this much of the likelihood."""
_IRREGULAR = 0.1
"""A person whose pool is less efficient than this is explored."""
_MOST_SEARCHES, _HOPELESS = 2, 0.001
_EXPLORER = Tempering(
    1000, stage_moves=12, final_memory=0.25, final_moves=24, rounds=(2, 6), least_share=0.02
)
_QUICK_EXPLORER = Tempering(
    600, stage_moves=6, final_memory=0.4, final_moves=6, rounds=(2, 2), least_share=None
)


class Knowledge(NamedTuple):
    """What is known of one person, as plain data."""

    centre: Array
    slope: Array
    precision: Array
    lone: Array
    """Their posterior median when fitted alone."""
    efficiency: float = 1.0
    """Of their last pool: its effective share of points."""
    noise: float = 0.0
    """The variance that its errors had over the populations, times its size."""
    explored: list[State] = []
    """A mixture from each exploration."""
    recent: State = {}
    """A mixture fitted to their last draws, if they have been explored."""
    searches: int = 0
    doubt: str = ""

    @property
    def hopeless(self) -> bool:
        return self.searches >= _MOST_SEARCHES and (bool(self.doubt) or self.efficiency < _HOPELESS)

    @property
    def factor(self) -> Factors:
        return Factors(self.centre, self.slope, self.precision)


class Alone(NamedTuple):
    knowledge: Knowledge
    evaluations: int
    parts: Parts


class Weighed(NamedTuple):
    knowledge: Knowledge
    evaluations: int
    log_marginal: Array
    """In each population, with its `error` and one of the person's `draws`."""
    error: Array
    draws: Array
    effective: float = 0.0
    undefined: int = 0


class InNormal(Problem):
    """A person under a normal prior, whitened."""

    def __init__(self, person: Person, fixed: Params, mean: Array, root: Array) -> None:
        super().__init__(
            Space({"z": Normal(shape=len(mean))}), lambda p: person.log_likelihood(self.z(p["z"]), fixed)
        )
        self.person, self.fixed, self.mean, self.root, self.fitting = person, fixed, mean, root, True

    def z(self, white: Array) -> Array:
        return self.mean + white @ self.root.T

    def white(self, z: Array) -> Params:
        return {"z": np.linalg.solve(self.root, (z - self.mean).T).T}

    def undefined_at(self, p: Params, where: str = "") -> ModelError:
        z = self.z(p["z"])
        return self.person.undefined_at(z, self.fixed, where)

    def explore(self, explorer: Tempering, rng: Rng) -> tuple[Array, Mixture, str]:
        """Posterior draws, a mixture for them, and any doubt."""
        state = explorer.run(self, rng)
        if not len(state["z"]):
            raise ModelError(f"{self.person.label}: the data are impossible wherever the priors allow.")
        found = Mixture(**state["mixtures"]["first"])
        mixture = Mixture.of(found.shares, self.z(found.means), self.root @ found.roots)
        return self.z(state["z"]), mixture, MORE_MODES * (state["fault"] == MORE_MODES)


def fit_alone(
    priors: list[Prior], centre: Array, scales: Array, fixed: Params, item: tuple[Person, int]
) -> Alone:
    rng, problem = np.random.default_rng(item[1]), InNormal(item[0], fixed, centre, np.diag(1.2 * scales))
    if regular := _by_importance(problem, rng):
        z, weights, log_likelihood = regular
        factor, mixture = by_regression(z, log_likelihood, weights, scales), fit_mixture(z, weights, rng)
    else:
        z, mixture, _ = problem.explore(_QUICK_EXPLORER, rng)
        weights = np.full(len(z), 1 / len(z))
        factor = _by_moments(z, weights, centre, problem.root**2, scales)
    apart = _has_valley(problem, mixture)
    explored = [mixture._asdict()] if apart or not regular else []
    known = Knowledge(*factor, _lone(problem, priors, z, weights), explored=explored)
    return Alone(known, problem.budget.evaluations, Parts.of(mixture, apart, centre, problem.root, scales))


def _by_importance(problem: InNormal, rng: Rng) -> tuple[Array, Array, Array] | None:
    """Points, weights and log likelihoods from a t distribution that is refitted as the likelihood is
    tempered in; None if no such distribution fits."""
    d = len(problem.mean)
    proposal, beta, n = Mixture.of(np.ones(1), np.zeros((1, d)), np.eye(d)[None]), 0.0, _LONE_POINTS * (1 + d)
    for _ in range(_LONE_STAGES):
        white = proposal.sample(n, rng)
        log_prior, log_likelihood = problem.log_densities(white)
        tempered = np.where(log_likelihood > -np.inf, beta * log_likelihood, -np.inf)
        base = log_prior + tempered - proposal.log_density(white)
        if not (effective := effective_size(normalised(base))) > _LONE_EFFICIENCY * n / 2:
            break
        rise = largest_rise(base, log_likelihood, 1 - beta, min(_LONE_EFFICIENCY * n, 0.7 * effective))
        weights = normalised(base + rise * log_likelihood)
        if rise == 1 - beta:
            return problem.z(white), weights, log_likelihood
        proposal, beta = fit_mixture(white, weights, rng, single=True), beta + rise
    return None


def _has_valley(problem: InNormal, mixture: Mixture) -> bool:
    """Between the centre of the largest component and that of another. The last only spans the rest."""
    if len(mixture.shares) == 1:
        return False
    path = np.linspace(mixture.means[:-1], mixture.means[mixture.shares.argmax()], 7)
    heights = problem.log_posterior(problem.white(path.reshape(-1, path.shape[2]))["z"]).reshape(7, -1)
    return bool((heights.min(axis=0) < np.minimum(heights[0], heights[-1]) - _VALLEY).any())


def _by_moments(z: Array, weights: Array, mean: Array, covariance: Array, scales: Array) -> Factors:
    centre, root = covariance_root(z, weights)
    return by_moments(centre, root @ root.T, mean, covariance, scales)


def _lone(problem: InNormal, priors: list[Prior], z: Array, weights: Array) -> Array:
    """The median under the model's own priors, in place of the normal one."""
    own = sum(prior.log_density(x[:, None]) for prior, x in zip(priors, z.T, strict=True))
    weights = weights * normalised(own - problem.space.log_prior(problem.white(z)))
    return np.quantile(z, 0.5, axis=0, weights=np.tile(weights[:, None], z.shape[1]), method="inverted_cdf")


def weigh(
    batch: Blurred,
    scales: Array,
    fixed: Params,
    thorough: bool,
    item: tuple[Person, Array, Knowledge, int, int],
) -> Weighed:
    """`item` is the person, their covariates, what is known of them, the size of the pool, and a seed."""
    person, covariates, known, size, seed = item
    rng, integrand = np.random.default_rng(seed), Integrand(batch, covariates, known.factor)
    some = spaced(len(integrand.means), 4 * _CONDITIONALS)
    roots, (mean, between) = (
        batch.blurred.root[some],
        covariance_root(integrand.means[some], np.full(len(some), 1 / len(some))),
    )
    covariance = (roots @ roots.swapaxes(1, 2)).mean(axis=0) + between @ between.T
    problem = InNormal(person, fixed, mean, 1.3 * np.linalg.cholesky(covariance))
    known = _explored(problem, known, thorough, rng)
    z, log_q, log_normal = _pool(integrand, problem, known, size, rng)
    log_likelihood = problem.log_likelihood(problem.white(z))
    if log_likelihood.max() == -np.inf:
        return Weighed(known._replace(efficiency=0.0), problem.budget.evaluations, *_impossible(integrand))
    log_marginal, error, draws, weights = _integrated(integrand, z, log_likelihood, log_q, log_normal, rng)
    require_defined(problem, Draws(problem.white(draws)), rng)
    factor = by_regression(z, log_likelihood, weights, scales)
    if (misfit := _misfit(factor, integrand, log_marginal, some)) > 0.01 * log_marginal[some].var():
        other = _by_moments(z, weights, mean, covariance, scales)
        factor = other if _misfit(other, integrand, log_marginal, some) < misfit else factor
    effective = effective_size(weights)
    known = known._replace(
        **factor._asdict(), efficiency=effective / len(z), noise=float(error.var() * len(z))
    )
    if known.explored and effective > 20 * z.shape[1]:
        known = known._replace(recent=fit_mixture(z, weights, rng)._asdict())
    cost, undefined = problem.budget.evaluations, problem.returns.undefined
    return Weighed(known, cost, log_marginal, error, draws, effective, undefined)


def _integrated(
    integrand: Integrand, z: Array, log_likelihood: Array, log_q: Array, log_normal: Array, rng: Rng
) -> tuple[Array, Array, Array, Array]:
    """What `integrate` gives, and the pool's weights in the person's posterior."""
    log_ratio, factor = log_likelihood - integrand.factor.log(z), integrand.factor
    log_weights = log_ratio + log_normal - log_q
    usual = np.quantile(log_ratio, 0.9, weights=normalised(log_normal - log_q), method="inverted_cdf")
    integrate: Callable[..., tuple[Array, Array, Array]] = integrand.integrate
    logs = log_ratio
    if _log_mean(log_weights) > usual + _MOST_STRAIN:
        flat = Integrand(integrand.batch, integrand.covariates[0], factor.flat())
        log_weights = log_likelihood + flat.log_average(spaced(len(flat.means), _CONDITIONALS), z) - log_q
        integrate, logs = partial(integrand.plainly, flat=flat), log_likelihood
    log_marginal, error, draws = integrate(z, logs - (level := _log_mean(log_weights)), log_q, rng)
    return log_marginal + level, error, draws, normalised(log_weights)


def _log_mean(logs: Array) -> float:
    return float(log_sum(logs) - np.log(len(logs)))


def _explored(problem: InNormal, known: Knowledge, thorough: bool, rng: Rng) -> Knowledge:
    """A search for modes is dear, so it waits until the population is roughly known."""
    poor = known.efficiency < _IRREGULAR or bool(known.doubt)
    if thorough and known.searches < (_MOST_SEARCHES if poor else bool(known.explored)):
        _, mixture, doubt = problem.explore(_EXPLORER, rng)
        known = known._replace(searches=known.searches + 1, doubt=doubt)
    elif poor and not thorough:
        _, mixture, _ = problem.explore(_QUICK_EXPLORER, rng)
    else:
        return known
    return known._replace(explored=[*known.explored[-2:], mixture._asdict()])


def _pool(
    integrand: Integrand, problem: InNormal, known: Knowledge, size: int, rng: Rng
) -> tuple[Array, Array, Array]:
    """Points, their log density, and their log density under the factor's posteriors alone."""
    mixture = Mixture.of(np.ones(1), problem.mean[None], problem.root[None])
    for at, own in enumerate(filter(None, [*known.explored, known.recent])):
        mixture = mixture.including(Mixture(**own), 0.6 if at else 0.9)
    among = spaced(len(integrand.means), _CONDITIONALS)
    share, size = 0.25 if known.explored else 1 - _WIDE_SHARE, -(-size // (2 * BLOCK)) * 2 * BLOCK
    normal = integrand.sample(among, max(2, int(share * size / len(among) / 2) * 2), rng)
    size = max(size, len(normal) + 2 * BLOCK * (len(normal) >= size))
    # Antithetic pairs stay in one half of the pool, so that the halves are independent.
    pairs = np.vstack([normal, mixture.sample(size - len(normal), rng)]).reshape(size // 2, 2, -1)
    z, share = rng.permutation(pairs).reshape(size, -1), len(normal) / size
    log_normal = integrand.log_average(among, z)
    return z, np.logaddexp(np.log(share) + log_normal, np.log1p(-share) + mixture.log_density(z)), log_normal


def _misfit(factor: Factors, integrand: Integrand, log_marginal: Array, some: Array) -> float:
    guess = log_means(factor, integrand.covariates, integrand.batch.populations.take(some))[:, 0]
    return float(np.nan_to_num(np.var(log_marginal[some] - guess), nan=np.inf))


def _impossible(integrand: Integrand) -> tuple[Array, Array, Array]:
    """No point was possible. Until the person has been explored, their factor stands in."""
    guess = log_means(integrand.factor, integrand.covariates, integrand.batch.populations)[:, 0]
    return guess, np.ones(len(guess)), integrand.means
