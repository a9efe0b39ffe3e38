"""What every sampler must do."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import norm

from anysampler.core.arrays import Array, batch_size
from anysampler.core.errors import ModelError
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.fitting.diagnostics import ess_and_rhat
from anysampler.fitting.loop import TRUSTED, Checkpoint, Sampled, advance, sample
from anysampler.fitting.preflight import flat
from anysampler.storage import codec
from anysampler.testing.findings import Chance, Checks, Skipped
from anysampler.testing.known import Counts, Known, Line, People
from anysampler.testing.randomness import no_global_state

# What a tolerance may cost an approximate sampler: a shift, in posterior sds, and a range for its own sd.
_APPROXIMATE_SHIFT, _APPROXIMATE_SD = 0.3, (0.8, 1.5)
_EVIDENCE_ERROR, _EVIDENCE_ROUNDING = 0.3, 0.02
_DIAGNOSTIC_EVALUATIONS = 200
"""What `finish` may spend unreported, within the cap, to judge its own draws."""
_POSTERIORS: dict[str, Known] = {"correlated": Line(), "bounded": Counts()}


class _Runs:
    """Runs of fresh copies of a sampler, of which the plain ones are made only once."""

    def __init__(self, sampler: Sampler, chance: Chance) -> None:
        self.sampler, self.chance = sampler, chance
        self.model = People() if sampler.needs == "people" else Line()
        """For the checks that any model will do for."""
        self._plain: dict[str, tuple[Sampled, int]] = {}
        self._shared: dict[str, State] = {}

    def run(self, model: Known, seed: int, **changes: int) -> tuple[Sampled, int]:
        """The outcome, and how many evaluations the model counted."""
        problem, sampler = model.problem(), copy.deepcopy(self.sampler).replace(**changes)
        if cause := sampler.refusal(problem):
            raise Skipped(f"it refuses the test model: {cause}.")
        problem.shared = self.shared(model)
        with no_global_state("the sampler"):
            outcome = sample(problem, sampler, seed)
        if outcome.status == "failed":
            raise ModelError(f"a fit failed: {outcome.message}")
        return outcome, sum(problem.data["calls"])

    def shared(self, model: Known) -> State:
        if repr(model) not in self._shared:
            rng, sampler = np.random.default_rng(self.chance.seed), self.sampler
            parts = {sampler.sharing(it): it for it in model.problem().parts} if sampler.shares else {}
            with np.errstate(all="ignore"), no_global_state("the sampler"):
                self._shared[repr(model)] = {key: sampler.share(it, rng) for key, it in parts.items()}
        return self._shared[repr(model)]

    def plain(self, model: Known) -> tuple[Sampled, int]:
        if repr(model) not in self._plain:
            self._plain[repr(model)] = self.run(model, self.chance.seed)
        return self._plain[repr(model)]

    def draws(self, model: Known) -> Draws:
        outcome = self.plain(model)[0]
        if outcome.status not in TRUSTED or outcome.draws is None:
            raise ModelError(f"an easy fit of two parameters ended {outcome.status}: {outcome.message}")
        return outcome.draws


def sampler_checks(sampler: Sampler, chance: Chance) -> Checks:
    runs = _Runs(sampler, chance)
    checks: dict[str, Callable[[_Runs], None]] = {
        "the seed decides the draws": _follows_seed,
        "it keeps to its budget": _keeps_budget,
        "it resumes from a saved state": _resumes,
    }
    known = {"hierarchical": People()} if sampler.needs == "people" else _POSTERIORS
    checks |= {
        f"it finds a known {kind} posterior": partial(_finds_posterior, it) for kind, it in known.items()
    }
    return {behaviour: partial(check, runs) for behaviour, check in checks.items()}


def _same(first: Draws, second: Draws | None) -> bool:
    return second is not None and np.array_equal(flat(first.values), flat(second.values))


def _follows_seed(runs: _Runs) -> None:
    draws, seed = runs.draws(runs.model), runs.chance.seed
    if not _same(draws, runs.run(runs.model, seed)[0].draws):
        raise ModelError("one seed gave two sets of draws. Draw all randomness from `rng`.")
    if batch_size(draws.values) > 1 and _same(draws, runs.run(runs.model, seed + 1)[0].draws):
        raise ModelError("two seeds gave the same draws. Draw from `rng`, not from a generator of your own.")


def _keeps_budget(runs: _Runs) -> None:
    whole = runs.plain(runs.model)
    reported = whole[0].evaluations
    advice = "Evaluate through `problem`, never `problem.model`, and sample in `step`, not `finish`."
    if whole[1] > reported + _DIAGNOSTIC_EVALUATIONS:
        raise ModelError(f"it made {whole[1]:,} evaluations, and reported {reported:,}. {advice}")
    # A person's work is done whole, and counted afterwards.
    slack = reported // People.count if isinstance(runs.model, People) else 0
    for cap in (max(1, reported // 3), max(1, reported)):
        try:
            counted = runs.run(runs.model, runs.chance.seed, max_evaluations=cap)[1]
        except Skipped:  # Refusing a budget is one way to keep to it.
            continue
        if counted > cap + slack:
            raise ModelError(f"it made {counted:,} evaluations with max_evaluations = {cap:,}. {advice}")


def _resumes(runs: _Runs) -> None:
    """Stop after every step, and go on from the saved bytes with a new sampler and a new problem."""
    unbroken = runs.draws(runs.model)
    saved: tuple[str, bytes] | None = None
    while True:
        resumed = Checkpoint(**codec.decode(*saved)) if saved else None
        before = codec.encode(resumed.state) if resumed else None
        problem = runs.model.problem()
        problem.shared = runs.shared(runs.model)
        result = advance(problem, copy.deepcopy(runs.sampler), runs.chance.seed, resumed, seconds=0)
        if resumed and codec.encode(resumed.state) != before:
            raise ModelError("`step` changed the state that it was given. Build a new one, and copy arrays.")
        if isinstance(result, Sampled):
            break
        saved = codec.encode(vars(result))
    if not _same(unbroken, result.draws):
        raise ModelError(
            "a resumed fit differs from an unbroken one. Keep everything in the state, as arrays, numbers "
            f"and dicts of them, and nothing on the sampler or the problem. {result.message}".strip()
        )


def _finds_posterior(model: Known, runs: _Runs) -> None:
    draws, data = runs.draws(model), model.problem().data
    if batch_size(draws.values) == 1:
        return _finds_best_point(model, runs)
    marginals, exact = model.marginals(draws.values, data), runs.sampler.exact
    sureness = norm.isf(runs.chance.level / (4 * len(marginals)))
    for name, (values, posterior) in marginals.items():
        scores = norm.ppf(posterior.cdf(values).clip(1e-9, 1 - 1e-9))
        low, high = (0.98, 1.02) if exact else _APPROXIMATE_SD
        shift = (0.02 if exact else _APPROXIMATE_SHIFT) + sureness / np.sqrt(_effective(scores, draws))
        slack = np.exp(sureness / np.sqrt(2 * _effective(scores**2, draws)))
        if not (abs(scores.mean()) <= shift and low / slack <= scores.std() <= high * slack):
            raise ModelError(
                f"its draws of {name} have mean {values.mean():.3g} and sd {values.std():.3g}, where the "
                f"posterior has {posterior.mean():.3g} and {posterior.std():.3g}. Look at the acceptance "
                "rule or the weights. In real space, the prior includes a Jacobian."
                f"\nExample: {(type(model).__doc__ or '').strip()}"
            )
    if draws.log_evidence is not None and draws.scored is None:
        truth, error = model.log_evidence(data), draws.log_evidence_se
        if not (missed := abs(draws.log_evidence - truth)) < _EVIDENCE_ERROR:
            raise ModelError(f"its log evidence is {draws.log_evidence:.2f}, not {truth:.2f}.")
        if exact and error is not None and not missed < _EVIDENCE_ROUNDING + sureness * error:
            raise ModelError(
                f"its log evidence is {missed:.2g} out, but claims a standard error of {error:.2g}."
            )


def _effective(values: Array, draws: Draws) -> float:
    if draws.chains > 1 and draws.ess is None:
        return float(np.fmax(ess_and_rhat(values.reshape(1, draws.chains, -1))[0][0], 1))
    return float(np.fmin(len(values), draws.ess or np.inf))


def _finds_best_point(model: Known, runs: _Runs) -> None:
    """A sampler that gives one draw has no posterior to compare, but must find a line in noiseless data."""
    if not isinstance(model, Line):
        raise Skipped("it gives one point, not a posterior.")
    noise = 0.0 if runs.sampler.needs == "simulator" else 0.01
    p = runs.draws(Line(noise=noise)).values
    a, b = p["a"].item(), p["b"].item()
    if not max(abs(a - 0.8), abs(b + 0.9)) < 0.15:
        raise ModelError(f"on data from the line 0.8 - 0.9 x, its best point is {a:.3g} + {b:.3g} x.")
