"""Neural likelihood estimation, in rounds (after Papamakarios, Sterratt and Murray 2019).

Half the budget is simulated from the prior, once for all the fits of a design. Then a fit goes round:

1. sample the posterior that the learnt likelihood implies;
2. check the likelihood on fresh simulations at those draws, and stop if it passes;
3. learn a closer one from simulations around them.

In a population each person's cell has a likelihood of its own, which is checked at its pooled draws.
"""

import math
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import anysampler
from anysampler import Draws, Problem, Rng, Sampler, State, option
from anysampler_neural.calibration import Calibration
from anysampler_neural.likelihood import PROBES, Likelihood, design_of, from_prior, without_simulations

_FEWEST_SIMULATIONS, _FEWEST_A_ROUND = 2000, 1000
_CHECKED = 2000
"""A check takes up to this many draws, however few are asked for."""
_MOST_SUMMARIES = 100
_MOST_NAMED = 3


class Part(NamedTuple):
    """What a fit knows of one of its problem's parts."""

    design: str
    closer: list[State] = []
    spent: int = 0
    """Simulations, beyond those from the prior."""
    check: State | None = None


class Rounds(NamedTuple):
    parts: list[State]
    designs: State = {}
    """Those that were not shared with it."""
    draws: State | None = None
    errors: list[float] = []
    """The worst, after each round."""
    stage: str = "sample"


class Neural(Sampler):
    """Learns the summaries' likelihood from simulations, and samples with it. Needs anysampler[neural]."""

    needs = "simulator"
    learns_likelihood = True
    most_parameters = 30

    simulations: int = option(100_000, "the budget; half is shared by a design", ge=_FEWEST_SIMULATIONS)

    def refusal(self, problem: Problem) -> str | None:
        if not (find_spec("jax") and find_spec("optax")):
            return 'its libraries are missing, so run `pip install "anysampler[neural]"`'
        part = problem.parts[0]
        if cause := super().refusal(part):
            return cause
        if self.simulations > self.max_evaluations:
            return f"simulations = {self.simulations:,} is past max_evaluations = {self.max_evaluations:,}"
        if part.noiseless:
            return "the simulator has no noise, so there is no likelihood to learn"
        if (count := len(part.observed)) > _MOST_SUMMARIES:
            return f"it takes at most {_MOST_SUMMARIES} summaries, and there are {count:,}"
        return None

    def sharing(self, problem: Problem) -> str:
        return design_of(problem)

    def share(self, problem: Problem, rng: Rng) -> State:
        return from_prior(problem, self.simulations // 2, rng)

    def start(self, problem: Problem, rng: Rng) -> State:
        return Rounds([Part(design_of(it))._asdict() for it in problem.parts])._asdict()

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        now = Rounds(**state)
        known = now.designs | problem.shared
        for at, design in enumerate(it["design"] for it in now.parts):
            if design not in known:
                learnt = problem.on_parts({at: partial(self.share, rng=rng)})[at]
                return now._replace(designs=now.designs | {design: learnt})._asdict()
        if now.stage == "sample":
            draws = anysampler.exact_draws(
                problem, _likelihoods(problem, now), max(self.draws, _CHECKED), rng
            )
            return now._replace(draws=vars(draws), stage="check")._asdict()
        return (self._check if now.stage == "check" else self._refine)(problem, now, rng)._asdict()

    def _check(self, problem: Problem, now: Rounds, rng: Rng) -> Rounds:
        parts = [Part(**it) for it in now.parts]
        if any(it.beyond() for it in _likelihoods(problem, now)):
            return now._replace(stage="done")
        unchecked = {at: self._check_size for at, it in enumerate(parts) if not it.check}
        for at, check in _each(problem, now, Likelihood.checked, unchecked, rng).items():
            parts[at] = parts[at]._replace(check=check._asdict(), spent=parts[at].spent + self._check_size)
            if not self._round_size(parts[at]):
                parts[at] = parts[at]._replace(closer=without_simulations(parts[at].closer))
        return now._replace(
            parts=[it._asdict() for it in parts],
            errors=[*now.errors, max(_calibration(it).worst for it in parts)],
            stage="refine" if any(map(self._round_size, parts)) else "done",
        )

    def _refine(self, problem: Problem, now: Rounds, rng: Rng) -> Rounds:
        parts = [Part(**it) for it in now.parts]
        sizes = {at: size for at, size in enumerate(map(self._round_size, parts)) if size}
        for at, closer in _each(problem, now, Likelihood.refined, sizes, rng).items():
            parts[at] = Part(parts[at].design, closer, parts[at].spent + sizes[at])
        return now._replace(parts=[it._asdict() for it in parts], stage="sample")

    @property
    def _check_size(self) -> int:
        return int(np.clip(self.simulations // 20, _CHECKED // 4, _CHECKED))

    def _round_size(self, part: Part) -> int:
        """0 if it is good enough, or the budget is spent."""
        left = self.simulations // 2 - part.spent - self._check_size - PROBES
        size = min(max(self.simulations // 8, 4 * _FEWEST_A_ROUND), left)
        return size if size >= _FEWEST_A_ROUND and not _calibration(part).good else 0

    def progress(self, problem: Problem, state: State) -> float:
        return 1.0 if state["stage"] == "done" else 1 - 0.5 ** (len(state["errors"]) + bool(state["draws"]))

    def finish(self, problem: Problem, state: State) -> Draws | None:
        now = Rounds(**state)
        if not now.draws:
            return None
        parts, likelihoods = [Part(**it) for it in now.parts], _likelihoods(problem, now)
        draws = replace(
            _thinned(Draws(**now.draws), self.draws),
            scored=np.concatenate([it.scored for it in likelihoods]),
            history={"round": np.arange(len(now.errors)) + 1, "error, in sds": np.array(now.errors)},
        )
        if doubt := (
            "The learnt likelihood had yet to pass its check." * (now.stage != "done")
            or _named(problem, [it.beyond() for it in likelihoods])
            or _named(problem, [_calibration(it).fault() for it in parts])
            or draws.doubt
        ):
            return replace(draws, doubt=doubt, log_evidence=None, log_evidence_se=None)
        count = self.simulations // 2 + max(it.spent for it in parts)
        note = (
            f"the likelihood of the summaries, and so their evidence, was learnt and checked on "
            f"{'up to ' * (len(parts) > 1)}{count:,} simulations. Its posteriors are calibrated to within "
            f"about {math.ceil(20 * now.errors[-1]) / 20:g} sd."
        )
        errors = (_calibration(it).evidence_error for it in parts)
        error = draws.log_evidence_se and math.hypot(draws.log_evidence_se, *errors)
        return replace(draws, note=f"{note} {draws.note}".strip(), log_evidence_se=error)


def _thinned(draws: Draws, count: int) -> Draws:
    chosen = np.arange(count) * max(count, _CHECKED) // count
    others = {name: x[chosen] for name in ("log_density", "terms") if (x := getattr(draws, name)) is not None}
    values = {name: x[chosen] for name, x in draws.values.items()}
    return replace(draws, values=values, ess=draws.ess and min(draws.ess, count), unthinned=None, **others)


def _calibration(part: Part) -> Calibration:
    return Calibration(**part.check or {})


def _likelihoods(problem: Problem, now: Rounds) -> list[Likelihood]:
    designs = now.designs | problem.shared
    return [
        Likelihood(designs[it["design"]], own.observed, it["closer"])
        for it, own in zip(now.parts, problem.parts, strict=True)
    ]


def _each(problem: Problem, now: Rounds, method: Any, sizes: dict[int, int], rng: Rng) -> dict[int, Any]:
    """A method of these parts' likelihoods, at their draws, with so many simulations each."""
    likelihoods, draws = _likelihoods(problem, now), problem.by_part(Draws(**now.draws or {}).values)
    rngs = {at: np.random.default_rng(rng.integers(2**63)) for at in sizes}
    work = {at: partial(method, likelihoods[at], draws[at], n, rngs[at]) for at, n in sizes.items()}
    return problem.on_parts(work)


def _named(problem: Problem, faults: list[str]) -> str:
    """The first fault, and in a population whose it is."""
    names = [it.name for it, fault in zip(problem.parts, faults, strict=True) if fault]
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    whose = f"for {'; '.join(names[:_MOST_NAMED])}{more}, " * any(names)
    return whose + next(filter(None, faults), "")
