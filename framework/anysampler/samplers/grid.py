"""The posterior by the midpoint rule, on a grid in real space that follows the mass.

It starts coarse, over the prior. From then on only the cells with any mass are split, and the grid floods
outwards from them. It is fine enough when the log density is nearly straight from cell to cell and the last
split left the evidence as it was. Then a search looks for other modes, which the grid floods from too, and
must resolve. A draw is a point of a cell, corrected by a Metropolis step for the slope inside it.
"""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Rng
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.lattice import Lattice, box, neighbours
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.modes import search
from anysampler.montecarlo.weights import log_sum, normalised, resample

_FIRST_POINTS = {1: 512, 2: 32, 3: 20, 4: 12}
_DEPTH = 13.0
"""Cells this far below the highest, in log density, have no mass to speak of."""
_MOST_FINDS, _SEARCHED_AROUND = 4, 1000
# The mean second difference of the log density is (cell width / sd)^2 for a normal. An integer's steps count
# in proportion to the width, not its square.
_CURVATURE, _CURVATURE_OF_STEPS = 0.5, 0.03
_EVIDENCE_CHANGE = 0.01
_MOST_SPLITS = 55


class Grid(Sampler):
    """The posterior of up to 4 free scalars by quadrature. Gives the log evidence."""

    needs = "likelihood"
    most_parameters = 4

    max_points: int = option(2_000_000, "the most cells in the finest grid", ge=1000, le=limits.GRID_POINTS)

    def start(self, problem: Problem, rng: Rng) -> State:
        lattice = self._first_grid(problem, rng)
        if lattice.values.max() == -np.inf:
            return {"finished": True}
        found = {"finds": {}, "seeds": np.empty((0, len(lattice.width))), "heights": np.empty(0)}
        return found | {
            "lattice": lattice._asdict(),
            "frontier": _heavy(lattice),
            "log_evidence": np.inf,
            "splits": 0,
        }

    def _first_grid(self, problem: Problem, rng: Rng) -> Lattice:
        """Over the prior, and fine enough that the data are possible somewhere on it."""
        z = problem.space.unconstrain(problem.space.sample(rng, 1000), rng)
        low, high = np.quantile(z[np.isfinite(z).all(axis=1)], [0.001, 0.999], axis=0)
        counts = np.full(len(low), _FIRST_POINTS[len(low)])
        while True:
            empty = Lattice.empty(low, (high - low) / counts)
            lattice, *_ = empty.including(box(counts), problem.log_posterior)
            counts = 2 * counts
            if lattice.values.max() > -np.inf or counts.prod() > self.max_points:
                return lattice

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        lattice, frontier = Lattice(**state["lattice"]), state["frontier"]
        for _ in range(100):
            if not len(frontier) or len(lattice.keys) > self.max_points:
                return self._split_or_draw(problem, state, lattice, not len(frontier), rng)
            around = neighbours(frontier).reshape(-1, frontier.shape[1])
            lattice, cells, values = lattice.including(around, problem.log_posterior)
            frontier = cells[values > lattice.values.max() - _DEPTH]
        return state | {"lattice": lattice._asdict(), "frontier": frontier}

    def _split_or_draw(
        self, problem: Problem, state: State, lattice: Lattice, whole: bool, rng: Rng
    ) -> State:
        heavy = _heavy(lattice)
        log_evidence = float(log_sum(lattice.values) + np.log(lattice.width).sum())
        coarse = _curvature(lattice, heavy) > _allowed_curvature(problem)
        unresolved = ~(lattice.values_at(lattice.cells_at(state["seeds"])) > state["heights"] - 3)
        changed = abs(log_evidence - state["log_evidence"]) > _EVIDENCE_CHANGE
        if not coarse.any() and (unresolved.sum() > len(unresolved) / 20 or changed):
            coarse[:] = True
        room = len(heavy) * 2 ** coarse.sum() <= self.max_points and state["splits"] < _MOST_SPLITS
        if coarse.any() and room and whole:
            finer, parts = lattice.split(heavy, coarse)
            finer, *_ = finer.including(
                np.vstack([parts, finer.cells_at(state["seeds"])]), problem.log_posterior
            )
            changes = {"frontier": _heavy(finer), "log_evidence": log_evidence, "splits": state["splits"] + 1}
            return state | changes | {"lattice": finer._asdict()}
        fine = bool(whole and not coarse.any())
        if fine and (further := _search(problem, state, lattice, rng)):
            if len(state["finds"]) < _MOST_FINDS:
                return state | further
            fine = False
        return {"finished": True, "fine": fine, "log_evidence": log_evidence} | self._draw(
            problem, lattice, rng
        )

    def _draw(self, problem: Problem, lattice: Lattice, rng: Rng) -> State:
        n, weights = self.draws, normalised(lattice.values)
        at = np.concatenate([rng.permutation(resample(weights, n, rng)) for _ in range(2)])
        z = lattice.points(lattice.cells[at], rng.random((2 * n, len(lattice.width))))
        log_prior, log_likelihood = problem.log_densities(z)
        # A point past a hard edge falls back on the centre of its cell.
        if (barred := log_likelihood == -np.inf).any():
            z[barred] = lattice.points(lattice.cells[at[barred]])
            log_prior[barred], log_likelihood[barred] = problem.log_densities(z[barred])
        excess = np.where(barred, -1e300, log_prior + log_likelihood - lattice.values[at])
        chosen = np.arange(n) + n * (-rng.standard_exponential(n) < excess[n:] - excess[:n])
        return {"z": z[chosen], "log_likelihood": log_likelihood[chosen]}

    def progress(self, problem: Problem, state: State) -> float:
        return 1.0 if "finished" in state else 1 - 0.8 ** state["splits"]

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if "z" not in state:
            return None
        p, _ = problem.space.constrain(state["z"])
        log_density = problem.space.log_prior(p) + state["log_likelihood"]
        if state["fine"]:
            return Draws(p, log_density=log_density, log_evidence=state["log_evidence"])
        doubt = f"{self.max_points:,} points are too few for this posterior. Use smc, or raise `max_points`."
        return Draws(p, log_density=log_density, ess=float("nan"), doubt=doubt)


def _heavy(lattice: Lattice) -> Array:
    return lattice.cells[lattice.values >= lattice.values.max() - _DEPTH]


def _curvature(lattice: Lattice, cells: Array) -> Array:
    """The posterior mean of the log density's second difference along each axis. A hard edge counts as 50."""
    values = lattice.values_at(cells)
    second = lattice.values_at(neighbours(cells)).sum(axis=1) - 2 * values[:, None]
    return normalised(values) @ np.fmin(np.abs(second), 50)


def _allowed_curvature(problem: Problem) -> Array:
    allowed = np.empty(problem.space.dimension)
    for it in problem.space.free:
        allowed[it.span] = _CURVATURE_OF_STEPS if it.example.discrete else _CURVATURE
    return allowed


def _search(problem: Problem, state: State, lattice: Lattice, rng: Rng) -> State:
    """The changes that take in a mode which the grid has missed, if there is one."""
    at = resample(normalised(lattice.values), _SEARCHED_AROUND, rng)
    z = lattice.points(lattice.cells[at], rng.random((len(at), len(lattice.width))))
    mixture = fit_mixture(z, np.ones(len(z)), rng)
    for find in state["finds"].values():
        mixture = mixture.including(Mixture(**find), 0.1)
    if (missed := search(problem, z, lattice.values[at], mixture, rng)) is None:
        return {}
    cells = lattice.cells_at(missed.points)
    return {
        "lattice": lattice.including(cells, problem.log_posterior)[0]._asdict(),
        "frontier": cells,
        "finds": state["finds"] | {str(len(state["finds"])): missed.mixture._asdict()},
        "seeds": np.vstack([state["seeds"], missed.points]),
        "heights": np.append(state["heights"], problem.log_posterior(missed.points)),
    }
