"""Gibbs sampling: the model's own updates in order, then slice sampling for whatever they do not move.

Slices run along directions that the history shows to be uncorrelated. If the chains had a pilot, each step
ends with some jumps to its mixture. Where that is close to the posterior, a step slices along one direction.
"""

from dataclasses import replace

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, join
from anysampler.core.errors import ModelError
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, State
from anysampler.montecarlo.chains import LOG_DENSITY, Chains, Jumps, Pilot, Walk
from anysampler.montecarlo.mixture import covariance_root
from anysampler.montecarlo.slicing import slice_step

_MOST_ROTATED, _JUMPS = 200, 4


class Gibbs(Chains):
    """The model's own `updates`, and slice sampling for every parameter that has none."""

    piecewise = True

    def begin(self, problem: Problem, starts: Params, pilot: Pilot | None, rng: Rng) -> State:
        sliced = _sliced(problem)
        directions = _directions(pilot["z"], sliced) if pilot else np.ones(len(sliced))
        return {"p": starts, "adapted": 0, "directions": directions}

    def walk(self, problem: Problem, now: Walk, record: Array, rng: Rng) -> tuple[State, list[Params]]:
        space, own, sliced = problem.space, dict(now.own), _sliced(problem)
        # The pilot can fall short of a funnel's neck, so the directions are learnt again as the chains grow.
        if len(sliced) and now.steps >= max(64, 2 * own["adapted"]):
            past = {name: x.reshape(-1, x.shape[2]) for name, x in now.after_warm_up().items()}
            own["directions"] = _directions(space.unconstrain(space.complete(past), rng), sliced)
            own["adapted"] = now.steps
        p, recorded = {name: x.copy() for name, x in own["p"].items()}, []
        jumps = now.pilot and Jumps(problem, now.pilot, self.chains, _JUMPS * len(record), rng)
        sparing = now.pilot and now.pilot["close"] and not problem.updates
        for step, marked in enumerate(record, now.steps):
            for update, free in problem.updates:
                problem.budget.spend(self.chains)
                p |= update.step(p, free, rng)
            if len(sliced) or jumps:
                if problem.updates or step == now.steps:
                    current = problem.log_posterior(z := space.unconstrain(p, rng))
                for at in [step % len(sliced)] if sparing else range(len(sliced)):
                    scale, direction = own["directions"][at], np.zeros(space.dimension)
                    direction[sliced if np.ndim(scale) else sliced[at]] = scale
                    # Trying ahead saves calls, which pays only while a call costs more than its arithmetic.
                    slice_step(
                        problem.log_posterior, z, current, direction, 6 if problem.cheap_draws else 1, rng
                    )
                if jumps:
                    jumps.make(_JUMPS, z, current)
                p |= space.constrain(z)[0]
            if marked:
                recorded.append({it.name: p[it.name].copy() for it in space.free})
        own["p"] = p
        if not recorded:
            return own, []
        draws = join(recorded)
        whole = space.complete(draws)
        log_density = space.log_prior(whole) + problem.raw_log_likelihood(whole)
        if not np.isfinite(log_density).all():
            row = int(np.argmin(np.isfinite(log_density)))
            where = f"{space.describe(whole, row)}, where the log density is {log_density[row]}"
            raise ModelError(f"an update moved to an impossible point, {where}.")
        return own, [draws | {LOG_DENSITY: log_density[:, None]}]

    def review(self, problem: Problem, state: State, draws: Draws, rng: Rng) -> Draws:
        note, doubt = problem.review(draws.values, Walk(**state).own["p"], rng)
        return replace(draws, note=f"{draws.note} {note}".strip(), doubt=draws.doubt or doubt)


def _sliced(problem: Problem) -> Array:
    """The real coordinates that no update moves."""
    moved = {name for _, free in problem.updates for name in free}
    spans = (it.span for it in problem.space.free if it.name not in moved)
    return np.array([at for span in spans for at in range(span.start, span.stop)], np.intp)


def _directions(z: Array, sliced: Array) -> Array:
    """Rows that whiten the sliced coordinates; or, if there are too many, just each one's sd."""
    if not 0 < len(sliced) <= _MOST_ROTATED:
        return np.where((sd := z[:, sliced].std(axis=0)) > 0, sd, 1e-9)
    _, root = covariance_root(z[:, sliced], np.full(len(z), 1 / len(z)))
    sd = np.linalg.norm(root, axis=1, keepdims=True)
    left, lengths, _ = np.linalg.svd(root / sd)
    # The symmetric root stays as close to the axes as it can, which suits funnels and hard edges.
    return (sd * ((left * lengths) @ left.T)).T
