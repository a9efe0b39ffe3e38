"""The default sampler of a population: importance sampling of its parameters, with people integrated out.

Each person is first fitted alone, which gives a normal factor for their likelihood. Then each round

1. draws populations from the posterior that the factors imply (`surrogate`);
2. integrates each person's real likelihood over all of them (`integrals`), and refits their factor;
3. weights the populations by the real integrals over the factors'.

Rounds are small until the weights are even, and then large until the draws are precise enough. The last
round stands alone: earlier ones only shape its proposals. Each round runs over people in parallel.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng, take
from anysampler.core.options import option
from anysampler.core.prior import Prior
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.bridge import Bridge, Estimate
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.weights import log_sum, normalised, resample
from anysampler.population.factors import joined
from anysampler.population.integrals import Blurred
from anysampler.population.links import OnLink, scalar_priors
from anysampler.population.pools import Knowledge, Weighed, fit_alone, weigh
from anysampler.population.precision import Precision, Size
from anysampler.population.problem import PopulationProblem
from anysampler.population.scan import scan
from anysampler.population.surrogate import Correction, Surrogate, follow
from anysampler.priors.continuous import Normal

_SMALL, _MOST_SMALL_ROUNDS = Size(), 6
_EVEN = 0.35
"""The effective share of a small round's populations at which a large round is worth its cost."""
_PEOPLE_AT_ONCE = 256


class Rounds(NamedTuple):
    people: list[State]
    z: Array
    """Where the last round's populations lay."""
    modes: State | None
    correction: State | None = None
    size: list[Any] = list(_SMALL)
    """Of the next round."""
    history: list[float] = []
    result: State | None = None


class _Batch(NamedTuple):
    z: Array
    log_density: Array
    normaliser: Callable[[], Estimate]
    """The log of that density's integral."""
    mixed: bool


class PopulationSampler(Sampler):
    """For a [population]: integrates each person out. Gives the evidence, and LOO by person."""

    needs = "people"
    most_parameters = limits.POPULATION_PARAMETERS

    max_evaluations: int = 2_000_000_000
    rounds: int = option(14, "the most rounds over all the people", ge=1)

    def start(self, problem: Problem, rng: Rng) -> State:
        assert isinstance(problem, PopulationProblem)
        work = partial(fit_alone, _lone_priors(problem), problem.centres, problem.scales, problem.constants)
        found = list(_each(problem, work, [problem.everyone.people], rng))
        z = problem.hyper.unconstrain(problem.hyper.sample(rng, _SMALL.populations), rng)
        modes = scan(problem, [it.parts for it in found], rng)
        return Rounds([it.knowledge._asdict() for it in found], z, modes and modes._asdict())._asdict()

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        assert isinstance(problem, PopulationProblem)
        now = Rounds(**state)
        people, size = [Knowledge(**it) for it in now.people], Size(*now.size)
        batch = _batch(problem, now, people, size, rng)
        p, log_prior = problem.hyper.constrain(batch.z)
        found = _weighed(problem, p, people, size, bool(now.modes), rng)
        exact = log_prior + sum(it.log_marginal for it in found)
        weights, people = normalised(exact - batch.log_density), [it.knowledge for it in found]
        precision = Precision.of(batch.z, weights, found, self.draws)
        factors = Surrogate(problem, joined([it.factor for it in people]))
        now = now._replace(
            people=[it._asdict() for it in people],
            z=batch.z[: _SMALL.populations],
            correction=Correction.fit(batch.z, exact - factors.log_density(batch.z))._asdict(),
            history=[*now.history, precision.effective / size.populations],
        )
        if (
            size.thorough
            or now.history[-1] > _EVEN
            or len(now.history) >= min(_MOST_SMALL_ROUNDS, self.rounds - 1)
        ):
            now = now._replace(size=list(precision.next_size(size, found)))
        if not size.thorough and len(now.history) < self.rounds:
            return now._asdict()
        names = [f"{problem.model.over} {it.label}" for it in problem.everyone.people]
        unmixed = "the population's draws did not mix. Simplify it, or use gibbs." * (not batch.mixed)
        doubt = precision.doubt(found, names) or unmixed
        result = _result(problem, p, weights, found, self.draws, rng) | {"ess": precision.ess, "doubt": doubt}
        if not doubt:
            value, error = batch.normaliser()
            noise = 1 / precision.effective + sum(float(weights @ it.error) ** 2 for it in found)
            result["log_evidence"] = value + float(log_sum(exact - batch.log_density) - np.log(len(weights)))
            result["log_evidence_se"] = float(np.sqrt(error**2 + noise))
        return now._replace(result=result)._asdict()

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


def _batch(problem: PopulationProblem, now: Rounds, people: list[Knowledge], size: Size, rng: Rng) -> _Batch:
    """Draws of the surrogate or, in a thorough round, of a mixture for those and the modes of any scan."""
    correction = Correction(**now.correction) if now.correction else None
    target = Surrogate(problem, joined([it.factor for it in people]), correction).log_density
    z, logs, mixed = follow(now.z, target, size.populations, 0.07 if size.thorough else 0.4, rng)
    if not (size.thorough and now.modes):
        return _Batch(z, logs, lambda: Bridge(z, rng).estimate(target, 2000, rng), mixed)
    # The surrogate may have modes that its draws missed, so its own density would not be theirs.
    proposal = fit_mixture(z, np.ones(len(z)), rng).including(Mixture(**now.modes), 0.5)
    z = proposal.sample(2 * len(z), rng)
    kept = ~problem.absurd(problem.hyper.constrain(z)[0])
    return _Batch(
        z[kept], proposal.log_density(z[kept]), lambda: Estimate(np.log(kept.mean()), 0.0), mixed=True
    )


def _each(
    problem: PopulationProblem, work: Callable[[Any], Any], columns: list[Any], rng: Rng
) -> Iterator[Any]:
    """People own their seeds, so the draws are the same wherever they are evaluated."""
    items = list(zip(*columns, rng.integers(2**63, size=len(columns[0])).tolist(), strict=True))
    for at in range(0, len(items), _PEOPLE_AT_ONCE):
        for result in problem.calls.spread(work, items[at : at + _PEOPLE_AT_ONCE]):
            problem.budget.spend(result.evaluations)
            yield result


def _weighed(
    problem: PopulationProblem, p: Params, people: list[Knowledge], size: Size, modes: bool, rng: Rng
) -> list[Weighed]:
    blurred = Blurred.of(problem.populations(p), problem.covariates, problem.scales, modes)
    work = partial(weigh, blurred, problem.scales, problem.constants, size.thorough)
    return list(
        _each(problem, work, [problem.everyone.people, problem.covariates, people, size.pools(people)], rng)
    )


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
    problem: PopulationProblem, p: Params, weights: Array, found: Sequence[Weighed], n: int, rng: Rng
) -> State:
    chosen = rng.permutation(resample(weights, n, rng))
    values = take(p, chosen) | problem.layout.in_units(np.stack([it.draws[chosen] for it in found], axis=1))
    undefined = sum(it.undefined for it in found)
    note = f"`log_likelihood` was not a number at {undefined:,} points beyond the posterior."
    terms = np.column_stack([it.log_marginal[chosen] for it in found])
    lone = problem.layout.in_units(np.array([[it.knowledge.lone for it in found]]))
    return {"values": values, "note": note * bool(undefined), "terms": terms, "lone": lone}
