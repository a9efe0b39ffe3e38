"""Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman 2018).

Draw parameters from the priors, simulate, and fit. If all is right, the truth is one more posterior draw, so
its rank among the others is uniform. The ranks of functions that involve the data are tested too, since a fit
that ignores its data passes without them (Modrák and others 2023).
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, join, spaced, take
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, blaming
from anysampler.core.sampler import Draws, Sampler
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.loop import TRUSTED, Status, sample
from anysampler.fitting.summary import entry_names
from anysampler.planning.plan import Job
from anysampler.testing.designs import problem_of, simulated_case, streams
from anysampler.testing.findings import Finding
from anysampler.testing.populations import peoples_own
from anysampler.testing.ranks import TAIL, Departure, from_covering, from_uniform, odds, rank, worst

BEHAVIOUR = "fits to simulated data are calibrated"

_MOST_DRAWS, _MOST_ENTRIES, _FEWEST_RANKS = 199, 50, 5
_ESS_A_DRAW = 4
"""Chains are thinned this much further than their ESS, since correlated draws pile ranks at the ends."""


@dataclass(frozen=True)
class Ranked:
    """One fit to simulated data."""

    status: Status
    message: str
    ranks: dict[str, float] = field(default_factory=dict)
    """Empty if the fit is not trusted, or gave one point."""

    @property
    def point(self) -> bool:
        return self.status in TRUSTED and not self.ranks


def rank_truth(job: Job, seed: int, index: int) -> Ranked:
    (rng, sampling), sampler = streams(job, seed, index), job.variant.sampler
    try:
        with blaming("the fit"):
            truth, problem = simulated_case(problem_of(job), rng)
            outcome = sample(problem, sampler, sampling)
            message = f"on data simulated at {problem.space.describe(truth, 0)[:400]}: {outcome.message}"
            if outcome.status not in TRUSTED or not outcome.draws or batch_size(outcome.draws.values) == 1:
                return Ranked(outcome.status, message)
            draws = problem.space.complete(_thinned(outcome.draws, sampler))
            p = problem.relabelled(join([{name: truth[name] for name in draws}, draws]))
            quantities = _parameters(problem, p, rng)
            if outcome.status == "ok":
                quantities |= _fits(problem, p, rng)
    except InputError as error:
        return Ranked("failed", str(error))
    values = np.array(list(quantities.values()), float)
    ranks = rank(values, np.zeros(values.shape), values[:, 0], rng)
    return Ranked(outcome.status, message, dict(zip(quantities, ranks.tolist(), strict=True)))


def _thinned(draws: Draws, sampler: Sampler) -> Params:
    n = batch_size(draws.values)
    independent = sampler.draws / _ESS_A_DRAW if sampler.markov else np.fmin(draws.ess or n, n)
    count = int(np.clip(independent, 1, min(n, _MOST_DRAWS)))
    # The middles of equal stretches: the ends would be the extremes of draws that come sorted.
    return take(draws.values, ((np.arange(count) + 0.5) * n / count).astype(np.intp))


def _parameters(problem: TableProblem, p: Params, rng: Rng) -> Params:
    """Of people's own values, those of one at random: the ranks of several in one fit would be correlated."""
    quantities, own = dict[str, Array](), peoples_own(problem)
    for it in problem.space.free:
        if it.name in own:
            quantities[f"{own[it.name]}, one person"] = p[it.name][:, rng.integers(it.example.size)]
            continue
        names = entry_names(it.name, it.example.entries)
        quantities |= {names[at]: p[it.name][:, at] for at in spaced(len(names), _MOST_ENTRIES)}
    return quantities


def _fits(problem: TableProblem, p: Params, rng: Rng) -> Params:
    """How well each draw fits, by the likelihood and, apart from that, by the simulator."""
    scored, errors = guarded(problem.model.scored, problem.data), np.zeros(batch_size(p))
    for name, y in problem.simulate(p, rng).items():
        observed = problem.responses[name]
        rows = ~np.isnan(observed[0]) & (True if scored is None else scored)
        errors += np.abs(y - observed)[:, rows].sum(axis=1) / (np.nanstd(observed) or 1)
    return {"log likelihood": problem.log_likelihood(p), "simulation error": np.fmin(errors, np.inf)}


@dataclass(frozen=True)
class Calibration:
    """All the fits of one variant.

    Those that are not trusted promise nothing, and are left out. That biases no rank, because whether a fit
    converges depends on its data and seed, and not otherwise on the truth.
    """

    fits: Sequence[Ranked]
    noiseless: bool

    @cached_property
    def approximate(self) -> bool:
        return any(fit.status == "approximate" for fit in self.fits)

    @cached_property
    def ranks(self) -> dict[str, Array]:
        found = defaultdict(list)
        for fit in self.fits:
            for name, value in fit.ranks.items():
                found[name].append(value)
        return {name: np.array(values) for name, values in found.items() if len(values) >= _FEWEST_RANKS}

    @cached_property
    def departures(self) -> dict[str, Departure]:
        test = from_covering if self.approximate else from_uniform
        return {name: test(ranks) for name, ranks in self.ranks.items()}

    @property
    def p(self) -> float:
        return worst(self.departures)[1].p if self.departures else 1.0

    def off(self, level: float) -> list[str]:
        """The quantities that fail."""
        return [name for name, it in self.departures.items() if it.p * len(self.departures) < level]

    def table(self, level: float) -> dict[str, list[object]]:
        off = self.off(level)
        return {
            "quantity": list(self.ranks),
            "fits": [len(ranks) for ranks in self.ranks.values()],
            "coverage_90": [float(np.mean(np.abs(it - 0.5) < 0.5 - TAIL)) for it in self.ranks.values()],
            "p": [it.p for it in self.departures.values()],
            "result": [it.reading if name in off else "passed" for name, it in self.departures.items()],
        }

    def rank_table(self) -> dict[str, tuple[object, ...]]:
        """A fit that has no ranks gets one blank row."""
        rows = [
            (number, fit.status, *entry)
            for number, fit in enumerate(self.fits, 1)
            for entry in fit.ranks.items() or [("", np.nan)]
        ]
        return dict(zip(("simulation", "status", "quantity", "rank"), zip(*rows, strict=True), strict=True))

    def finding(self, subject: str, level: float) -> Finding:
        total, doubtful = len(self.fits), [fit for fit in self.fits if fit.status not in TRUSTED]
        if failed := [fit for fit in doubtful if fit.status == "failed"]:
            detail = f"{len(failed)} of {total} fits failed. For one, {failed[0].message}"
        elif 2 * len(doubtful) > total:
            detail = f"only {total - len(doubtful)} of {total} fits converged. For one, {doubtful[0].message}"
        elif not self.ranks:
            return Finding(subject, BEHAVIOUR, "skipped", "the fits give no intervals. Use `recover`.")
        elif self.p < level:
            detail = self._fault(level)
        else:
            left_out = f", leaving out {len(doubtful)} unconverged" * bool(doubtful)
            return Finding(
                subject, BEHAVIOUR, "passed", f"{total - len(doubtful)} fits{left_out}.{self._scope()}"
            )
        return Finding(subject, BEHAVIOUR, "failed", detail)

    def _fault(self, level: float) -> str:
        name, departure = worst(self.departures)
        others = [it for it in self.off(level) if it != name]
        advice = (
            "Look for summaries that miss a parameter or reward simulations with little noise."
            if self.approximate
            else "If another sampler passes, this one is at fault. If not, look for a `prepare` that derives "
            "from the responses something that `simulate` uses; that belongs in `resolve`."
        )
        also = f" Also off: {', '.join(others[:8])}." * bool(others)
        found = f"over {len(self.ranks[name])} fits, the posterior of {name} is {departure.reading}"
        return f"{found} ({odds(departure.p)}).{also} {advice}"

    def _scope(self) -> str:
        if self.noiseless and self.approximate:
            return " With no noise there is no posterior: this shows that best-fit regions hold the truth."
        return " The sampler is approximate, so its intervals may be too wide." * self.approximate
