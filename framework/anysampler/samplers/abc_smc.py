"""Sequential ABC (after Beaumont, Cornuet, Marin and Robert 2009).

Each generation is an importance sampler that stands alone. It simulates from a proposal, weights each draw by
prior / proposal, and keeps the closest that are enough. A mixture of local kernels fitted to those, with a
share of the prior, is the next proposal. The last generation gets the rest of the budget, or runs until it
has enough draws within `tolerance`. A regression may then remove the blur that its tolerance leaves.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng, join, take
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, State
from anysampler.montecarlo.adjustment import DRAWS_A_SUMMARY, Closest
from anysampler.montecarlo.approximate import Approximate
from anysampler.montecarlo.closest import adequacy, fewest_adequate
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.weights import effective_size, normalised, resample

# A proposal is this much wider than the last population, or its weights collapse in many dimensions. Parts
# are wider still, for the tails that the closest simulations understate, and one part is the prior.
_WIDEN, _WIDER, _LEAST_SHARE = 1.4, (1, 4, 16), 0.04
_MOST_REFITS = 3
# If the proposal's log volume shrinks by less than this, only a larger generation will get any closer.
# After two such stalls, more generations only chase luck, until the weights collapse.
_STALL = 0.25
# Larger batches overshoot the point at which there are enough draws within a tolerance.
_BATCH_TO_A_TOLERANCE = 4000


class Generation(NamedTuple):
    size: int
    final: bool
    seed: int
    """Of the resampling in `finish`."""
    history: Array = np.empty((0, 2))
    total: int = 0
    simulated: int = 0
    accepted: int = 0
    weights: Array = np.empty(0)
    """Of the summaries, in the discrepancy."""
    pool: Params = {}
    """The closest simulations, closest first."""
    previous: Params = {}
    mixture: State = {}
    prior_share: float = 1.0
    least_log_prior: float = -np.inf
    volume: float = np.inf
    stalls: int = 0
    refits: int = 0


class AbcSmc(Approximate):
    """Sequential ABC with adaptive tolerances and local proposal kernels."""

    most_parameters = limits.CORRELATED_PARAMETERS
    most_values = limits.POPULATION_VALUES

    simulations: int | None = option(None, "the budget; by default 100 x draws, and at least 50,000", ge=1)
    adjust: bool | None = option(None, "correct the draws by linear regression; by default, where it helps")

    def refusal(self, problem: Problem) -> str | None:
        return super().refusal(problem) or (self._unadjustable(problem) if self.adjust else None)

    def _unadjustable(self, problem: Problem) -> str | None:
        if problem.noiseless:
            return "the simulator has no noise, so `adjust` would collapse the draws to a point"
        if DRAWS_A_SUMMARY * (count := len(problem.observed)) > self.draws:
            return f"`adjust` needs at least {DRAWS_A_SUMMARY} draws for each of the {count} summaries"
        return None

    def start(self, problem: Problem, rng: Rng) -> State:
        size = min(6 * _training(problem), self._budget() // 4)
        return Generation(size, size < 2 * _training(problem), int(rng.integers(2**62)))._asdict()

    def _budget(self) -> int:
        if self.tolerance is not None:
            return self.max_evaluations
        return min(self.simulations or max(100 * self.draws, 50_000), self.cap())

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        now = Generation(**state)
        if self._overflowing(problem, now):
            now = self._next_generation(problem, now, rng, clip=1)._replace(refits=now.refits + 1)
        elif not now.final and now.simulated >= now.size:
            now = self._next_generation(problem, now, rng, clip=0.95)
        return self._simulate(problem, now, rng)._asdict()

    def _simulate(self, problem: Problem, now: Generation, rng: Rng) -> Generation:
        left = self._budget() - now.total if now.final else now.size - now.simulated
        most = min(problem.summary_batch, _BATCH_TO_A_TOLERANCE if self.tolerance is not None else left)
        z, p, log_prior = _propose(problem, now, problem.budget.afford(min(left, most)), rng)
        summaries = problem.summaries(p, rng)
        # A given tolerance needs units that stay put; otherwise each generation rescales the summaries.
        rescale = not (now.simulated if self.tolerance is None else now.total)
        weights = problem.weights(summaries) if rescale else now.weights
        distance = problem.distance(summaries, weights)
        new = {"z": z, "log_prior": log_prior, "distance": distance}
        if (self.adjust or now.final or self.tolerance is not None) and not self._unadjustable(problem):
            new["summaries"] = summaries
        return now._replace(
            weights=weights,
            pool=self._pooled(problem, now, new),
            simulated=now.simulated + len(z),
            total=now.total + len(z),
            accepted=now.accepted + int(np.count_nonzero(distance <= (self.tolerance or 0))),
        )

    def _pooled(self, problem: Problem, now: Generation, new: Params) -> Params:
        pool, most = now.pool, self._pool_size(problem)
        worst = pool["distance"][-1] if pool and len(pool["distance"]) == most else np.inf
        new = take(new, np.flatnonzero(new["distance"] < worst))
        new["log_weight"] = np.zeros(len(new["z"]))
        if now.mixture:
            log_ratio = Mixture(**now.mixture).log_density(new["z"]) - new["log_prior"]
            new["log_weight"] = _log_weights(log_ratio, now.prior_share)
        both = join([pool, new]) if pool else new
        return take(both, np.argsort(both["distance"], kind="stable")[:most])

    def _next_generation(self, problem: Problem, now: Generation, rng: Rng, clip: float) -> Generation:
        wanted = _training(problem)
        if len(now.pool["distance"]) < wanted:  # Most simulations were not finite, so carry on.
            return now._replace(size=2 * now.size)
        # Fitting to fewer than the last generation will keep would make its proposal too narrow.
        last = self._within_tolerance(now.pool) + int(4 * self.draws * now.simulated / self._budget())
        # So would fitting to a few heavy draws, and the next weights would be more uneven still.
        chosen = take(now.pool, slice(max(wanted, last, fewest_adequate(now.pool, wanted // 2))))
        adapted = _adapt(now, chosen, clip, rng)
        stalls = now.stalls + 1 if adapted.volume > now.volume - _STALL else 0
        size = now.size * (2 if stalls else 1)
        spent = stalls == 2 or now.total + size > self._budget() / 2
        # Once it is fitted mostly to draws within the tolerance, a proposal has little left to learn.
        final = spent if self.tolerance is None else now.accepted >= wanted / 2
        history = np.vstack([now.history, [now.total, chosen["distance"][-1]]])
        emptied = adapted._replace(simulated=0, accepted=0, pool={}, previous=now.pool)
        return emptied._replace(size=size, final=final, stalls=stalls, history=history)

    def _within_tolerance(self, pool: Params) -> int:
        if self.tolerance is None or not pool:
            return 0
        return int(np.searchsorted(pool["distance"], self.tolerance, "right"))

    def _pool_size(self, problem: Problem) -> int:
        return 20 * max(self.draws, _training(problem))

    def _overflowing(self, problem: Problem, now: Generation) -> bool:
        """A pool that is all within the tolerance, and still not enough, has a region that was neglected."""
        return self._within_tolerance(now.pool) == self._pool_size(problem)

    def progress(self, problem: Problem, state: State) -> float:
        now = Generation(**state)
        if self.tolerance is None:
            return now.total / self._budget()
        if self.hopeless(now.accepted, now.simulated):
            return 1.0
        if self._overflowing(problem, now) and now.refits == _MOST_REFITS:
            return 1.0
        within = self._within_tolerance(now.pool)
        return adequacy(now.pool["log_weight"][:within], self.draws) if within else 0.0

    def finish(self, problem: Problem, state: State) -> Draws | None:
        now = Generation(**state)
        cut_short = now.previous and now.simulated < now.size and self.progress(problem, state) < 1
        pool = now.previous if cut_short else now.pool
        if not pool or not len(pool["distance"]):
            return None
        count, doubt = self._within_tolerance(pool), ""
        if not count or adequacy(pool["log_weight"][:count], self.draws) < 1:
            if self.tolerance is not None and count < self.draws:
                doubt = self.unreachable(now.accepted, now.simulated, pool["distance"][0])
            count = fewest_adequate(pool, self.draws)
        pool = take(pool, slice(count))
        weights = normalised(pool["log_weight"])
        tolerance = float(max(pool["distance"][-1], self.tolerance or 0))
        ess = min(effective_size(weights), self.draws)
        if ess < self.draws / 2 and not doubt:
            doubt = f"the weights collapsed to {ess:.0f} effective draws. Simulate more, or use neural."
        rng = np.random.default_rng(now.seed)
        z, note = self._adjusted(problem, pool, weights, rng) if "summaries" in pool else (pool["z"], "")
        chosen = rng.permutation(resample(weights, self.draws, rng))
        p, _ = problem.space.constrain(z[chosen])
        stages = np.vstack([now.history, [now.total, tolerance]])
        history = dict(zip(("simulations", "tolerance"), stages.T, strict=True))
        closeness = pool["distance"][chosen]
        return Draws(
            p, discrepancy=closeness, ess=ess, tolerance=tolerance, history=history, note=note, doubt=doubt
        )

    def _adjusted(self, problem: Problem, pool: Params, weights: Array, rng: Rng) -> tuple[Array, str]:
        """The draws, and how near they are to the posterior. A given tolerance asks for them as they are."""
        misses = pool["summaries"] - problem.observed
        if not self.adjust:  # A summary that the model cannot match would be extrapolated to.
            misses = misses * ((misses.min(axis=0) <= 0) & (misses.max(axis=0) >= 0))
        closest = Closest(pool["z"], misses, pool["distance"], weights)
        if effective_size(weights) < DRAWS_A_SUMMARY / 2 * max(closest.misses.shape[1], closest.z.shape[1]):
            return closest.z, ""
        tried = self.adjust is None and self.tolerance is None
        adjust = self.adjust or (tried and closest.gains_by_adjusting(rng))
        z = closest.adjusted() if adjust else closest.z
        excess = closest.excess_width(z, rng)
        name, worst = max(
            ((it.name, excess[it.span].max()) for it in problem.space.free), key=lambda it: it[1]
        )
        note = " The draws are adjusted by regression." * bool(adjust)
        width = "about" if worst < 1.1 else f"at least {worst:.1f} times"
        return (
            z,
            f"{note} They are likely {width} as wide as the posterior{f', in {name}' * bool(worst >= 1.1)}.",
        )


def _propose(problem: Problem, now: Generation, n: int, rng: Rng) -> tuple[Array, Params, Array]:
    space, from_prior = problem.space, rng.random(n) < now.prior_share
    z = Mixture(**now.mixture).sample(n, rng) if now.mixture else np.empty((n, space.dimension))
    if from_prior.any():
        z[from_prior] = space.unconstrain(space.sample(rng, int(from_prior.sum())), rng)
    p, log_prior = space.constrain(z)
    possible = log_prior > now.least_log_prior
    if not possible.any():
        return _propose(problem, now, n, rng)
    return (z, p, log_prior) if possible.all() else (z[possible], take(p, possible), log_prior[possible])


def _adapt(now: Generation, chosen: Params, clip: float, rng: Rng) -> Generation:
    """Weights are cut at the quantile `clip`, so that one heavy draw does not collapse the proposal."""
    weights = normalised(np.minimum(chosen["log_weight"], np.quantile(chosen["log_weight"], clip)))
    fitted, scales = (
        fit_mixture(chosen["z"], weights, rng),
        _WIDEN * np.power(_WIDER, chosen["z"].shape[1] ** -0.5),
    )
    parts = [fitted.widened({it: 1}).log_density(chosen["z"]) - chosen["log_prior"] for it in scales]
    *shares, prior_share = _cheapest(
        np.vstack([*parts, np.zeros(len(weights))]), normalised(chosen["log_weight"])
    )
    return now._replace(
        mixture=fitted.widened(dict(zip(scales, shares, strict=True)))._asdict(),
        prior_share=prior_share,
        # A proposal's far tails have no weight, and overflow a simulator.
        least_log_prior=float(chosen["log_prior"][weights > 1e-6].min()) - 40,
        volume=-float(weights @ (parts[0] + chosen["log_prior"])),
    )


def _cheapest(log_ratios: Array, weights: Array) -> list[float]:
    """The parts' shares that give the least mean weight, which is the cost of an effective draw.

    `log_ratios` has ln(part / prior) at some weighted draws, as ``(parts, draws)``.
    """
    top = log_ratios.max(axis=0)
    ratios, costs = np.exp(log_ratios - top), weights * np.exp(top.min() - top)
    shares = np.full(len(ratios), 1 / len(ratios))
    for _ in range(20):
        gains = shares * np.sqrt(ratios @ (costs / (shares @ ratios) ** 2))
        shares = np.maximum(gains / gains.sum(), _LEAST_SHARE)
    return list((shares / shares.sum()).tolist())


def _training(problem: Problem) -> int:
    """How many draws a proposal is fitted to."""
    return max(400, 50 * problem.space.dimension)


def _log_weights(log_ratio: Array, prior_share: float) -> Array:
    """ln(prior / proposal), from ln(mixture / prior)."""
    return -np.logaddexp(np.log(prior_share), np.log1p(-prior_share) + log_ratio)
