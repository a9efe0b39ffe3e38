"""The default sampler of a population: importance sampling of its parameters, with people integrated out.

Each person is first fitted alone, which gives a normal factor for their likelihood. Then each round

1. draws populations from the posterior that the factors imply (`surrogate`);
2. integrates each person's real likelihood over all of them (`integrals`), and refits their factor;
3. weights the populations by the real integrals over the factors'.

Rounds are small until the weights are even, and then large until the draws are precise enough. The last
round stands alone: earlier ones only shape its proposals. Each round runs over people in parallel.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Rng, take
from anysampler.core.options import option
from anysampler.core.prior import Prior
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.bridge import Bridge, Estimate
from anysampler.montecarlo.mixture import Mixture
from anysampler.montecarlo.weights import effective_size, log_sum, normalised, resample
from anysampler.population.factors import joined
from anysampler.population.integrals import Blurred
from anysampler.population.links import OnLink, scalar_priors
from anysampler.population.pools import FEWEST_POINTS, Knowledge, Weighed, fit_alone, weigh
from anysampler.population.problem import PopulationProblem
from anysampler.population.scan import scan
from anysampler.population.surrogate import Correction, Surrogate, follow
from anysampler.priors.continuous import Normal

_SMALL_ROUND, _SMALL_POOL, _POOL = 512, 512, 3072
_MOST_SMALL_ROUNDS, _MOST_EFFORT, _MOST_FOR_A_PERSON = 6, 8, 8
_EVEN = 0.35
"""The effective share of a small round's populations at which a large round is worth its cost."""
_PEOPLE_AT_ONCE = 256


class Rounds(NamedTuple):
    people: list[State]
    z: Array
    """Where the last round's populations lay."""
    modes: State | None
    correction: State | None = None
    effort: int = 0
    """How large the next round is; 0 for a small one."""
    history: list[float] = []
    result: State | None = None


class _Batch(NamedTuple):
    z: Array
    log_density: Array
    normaliser: Callable[[], Estimate]
    """The log of that density's integral."""
    mixed: bool


class PopulationSampler(Sampler):
    """For a [population]: integrates each person out. Gives the log evidence and each person's LOO term."""

    needs = "people"
    most_parameters = limits.POPULATION_PARAMETERS

    max_evaluations: int = 2_000_000_000
    rounds: int = option(14, "the most rounds over all the people", ge=1)

    def start(self, problem: Problem, rng: Rng) -> State:
        assert isinstance(problem, PopulationProblem)
        centre, scales = np.array([it.link[2:] for it in problem.layout.coordinates]).T
        work = partial(fit_alone, _lone_priors(problem), centre, scales, problem.constants)
        found = list(_each(problem, work, [problem.everyone.people], rng))
        z = problem.hyper.unconstrain(problem.hyper.sample(rng, _SMALL_ROUND), rng)
        modes = scan(problem, [it.parts for it in found], rng)
        return Rounds([it.knowledge._asdict() for it in found], z, modes and modes._asdict())._asdict()

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        assert isinstance(problem, PopulationProblem)
        now = Rounds(**state)
        people, effort = [Knowledge(**it) for it in now.people], now.effort
        size = 3 * max(self.draws, 2000) // 2 * min(effort, 4) if effort else _SMALL_ROUND
        batch = _batch(problem, now, people, size, rng)
        p, log_prior = problem.hyper.constrain(batch.z)
        scales = np.array([it.link.scale for it in problem.layout.coordinates])
        blurred = Blurred.of(problem.populations(p), problem.covariates, scales, size)
        work = partial(weigh, blurred, scales, problem.constants, effort > 0)
        sizes = _pool_sizes(people, effort, len(scales))
        found = list(_each(problem, work, [problem.everyone.people, problem.covariates, people, sizes], rng))
        exact = log_prior + sum(it.log_marginal for it in found)
        weights, people, z = (
            normalised(exact - batch.log_density),
            [it.knowledge for it in found],
            batch.z[:size],
        )
        errors = exact[:size] - Surrogate(problem, joined([it.factor for it in people])).log_density(z)
        efficiency = effective_size(weights) / size
        now = now._replace(
            people=[it._asdict() for it in people],
            z=z[:_SMALL_ROUND],
            correction=Correction.fit(z, errors)._asdict(),
            history=[*now.history, efficiency],
        )
        if not effort and len(now.history) < self.rounds:
            ready = efficiency > _EVEN or len(now.history) >= min(_MOST_SMALL_ROUNDS, self.rounds - 1)
            return now._replace(effort=int(ready))._asdict()
        ess, doubt = self._judge(problem, batch.z, weights, found, batch.mixed)
        result = _result(problem, p, weights, found, self.draws, rng) | {"ess": ess, "doubt": doubt}
        if not doubt:
            value, error = batch.normaliser()
            noise = 1 / effective_size(weights) + sum(float(weights @ it.error) ** 2 for it in found)
            result["log_evidence"] = value + float(log_sum(exact - batch.log_density) - np.log(len(weights)))
            result["log_evidence_se"] = float(np.sqrt(error**2 + noise))
        harder = now.result is not None or efficiency > _EVEN
        return now._replace(effort=min(effort * (1 + harder), _MOST_EFFORT), result=result)._asdict()

    def _judge(
        self, problem: PopulationProblem, z: Array, weights: Array, found: Sequence[Weighed], mixed: bool
    ) -> tuple[float, str]:
        """The effective sample size, allowing for the pools' noise, and any doubt."""
        standard = z - weights @ z
        standard *= weights[:, None] / np.sqrt(weights @ standard**2)
        # Each person's error tilts the weights, and so moves each mean by this many sds.
        noise = sum(np.square(it.error @ standard) for it in found)
        ess, wanted = 1 / (1 / effective_size(weights) + float(np.max(noise))), 0.3 * max(self.draws, 2000)
        advice, people = "Raise `rounds`, or confirm with gibbs.", problem.everyone.people
        if poor := [at for at, it in enumerate(found) if it.knowledge.doubt or it.effective < FEWEST_POINTS]:
            worst = found[
                at := min(poor, key=lambda at: (not found[at].knowledge.doubt, found[at].effective))
            ]
            cause = worst.knowledge.doubt or f"the posterior has only {worst.effective:.0f} effective points"
            others = f" and {len(poor) - 1} more" * (len(poor) > 1)
            if worst.knowledge.hopeless:
                advice = "The likelihood is too rugged: bound the priors to where the model is smooth."
            return ess, f"for {problem.model.over} {people[at].label}{others}, {cause}. {advice}"
        if not ess >= wanted:
            return (
                ess,
                f"the population has {ess:.0f} effective draws, where {wanted:.0f} are needed. {advice}",
            )
        return ess, "" if mixed else "the population's draws did not mix. Simplify it, or use gibbs."

    def progress(self, problem: Problem, state: State) -> float:
        now = Rounds(**state)
        # More rounds cannot mend a person whose searches are spent.
        hopeless = any(Knowledge(**it).hopeless for it in now.people)
        if len(now.history) >= self.rounds or (now.result and (hopeless or not now.result["doubt"])):
            return 1.0
        return 1 - 0.75 ** (len(now.history) + 1)

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if not state["result"]:
            return None
        history = {"round": np.arange(len(state["history"])) + 1, "efficiency": np.array(state["history"])}
        result = state["result"]
        return Draws(**result | {"ess": min(result["ess"], self.draws)}, history=history)


def _batch(problem: PopulationProblem, now: Rounds, people: list[Knowledge], size: int, rng: Rng) -> _Batch:
    """`size` draws of the surrogate and, in a large round, as many from the modes of any scan."""
    correction = Correction(**now.correction) if now.correction else None
    target = Surrogate(problem, joined([it.factor for it in people]), correction).log_density
    z, logs, mixed = follow(now.z, target, size, 0.2 if now.effort else 0.4, rng)
    normaliser = cache(lambda: Bridge(z, rng).estimate(target, 2000, rng))
    if not (now.modes and now.effort):
        return _Batch(z, logs, normaliser, mixed)
    modes = Mixture(**now.modes)
    others = modes.sample(size, rng)
    both, logs = np.vstack([z, others]), np.append(logs, target(others))
    logs = np.logaddexp(logs, modes.log_density(both) + normaliser().value) - np.log(2)
    return _Batch(both, logs, normaliser, mixed)


def _each(
    problem: PopulationProblem, work: Callable[[Any], Any], columns: list[Any], rng: Rng
) -> Iterator[Any]:
    """People own their seeds, so the draws are the same wherever they are evaluated."""
    items = list(zip(*columns, rng.integers(2**63, size=len(columns[0])).tolist(), strict=True))
    for at in range(0, len(items), _PEOPLE_AT_ONCE):
        for result in problem.calls.spread(work, items[at : at + _PEOPLE_AT_ONCE]):
            problem.budget.spend(result.evaluations)
            yield result


def _pool_sizes(people: Sequence[Knowledge], effort: int, coordinates: int) -> list[int]:
    """More points for those whose pools are inefficient, or whose errors count most."""
    efficiency, spread = np.array([[it.efficiency, it.noise**0.5] for it in people]).T + 1e-9
    shares = np.maximum(0.3 / efficiency, spread / spread.mean()).clip(0.7, _MOST_FOR_A_PERSON)
    return (shares * (_POOL * effort or _SMALL_POOL) * max(1, coordinates / 4)).astype(int).tolist()


def _lone_priors(problem: PopulationProblem) -> list[Prior]:
    """Of each coordinate, for a person who is fitted alone."""
    parameters, layout = problem.space.parameters, problem.layout
    own = [
        Normal(0, it.link.scale) if it.within else parameters[it.name("mean")].example
        for it in layout.varying
    ]
    shared = ((parameters[it.parameter], it.index) for it in layout.shared)
    return [*own, *(OnLink(scalar_priors(it.spec, it.example, it.parents)[at]) for it, at in shared)]


def _result(
    problem: PopulationProblem, p: Any, weights: Array, found: Sequence[Weighed], n: int, rng: Rng
) -> State:
    chosen = rng.permutation(resample(weights, n, rng))
    values = take(p, chosen) | problem.layout.in_units(np.stack([it.draws[chosen] for it in found], axis=1))
    undefined = sum(it.undefined for it in found)
    note = f"`log_likelihood` was not a number at {undefined:,} points beyond the posterior." * bool(
        undefined
    )
    terms = np.column_stack([it.log_marginal[chosen] for it in found])
    lone = problem.layout.in_units(np.array([[it.knowledge.lone for it in found]]))
    return {"values": values, "note": note, "terms": terms, "lone": lone}
