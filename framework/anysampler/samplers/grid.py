"""The posterior by the midpoint rule, on a grid in real space that follows the mass.

It starts coarse, over the prior. From then on only the cells with any mass are split, and the grid floods
outwards from them. It is fine enough when the log density is nearly straight from cell to cell and the last
split left the evidence as it was. Then a search looks for other modes, also from the peaks of the first grid.
The grid floods from those too, and must resolve them. A draw is a point in a random cell, or its mirror
image, chosen to allow for the slope there.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Rng
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.lattice import Lattice, box, neighbours
from anysampler.montecarlo.modes import MOST_FINDS, search
from anysampler.montecarlo.weights import normalised, resample

_FIRST_POINTS = {1: 512, 2: 32, 3: 20, 4: 12}
_DEPTH = 13.0
"""Cells this far below the highest, in log density, have no mass to speak of."""
_SEARCHED_AROUND, _RAYS_OF_QUICK_FITS = 2000, 1000
_MOST_PEAKS, _MOST_CLIMBING_STEPS = 32, 40
# The mean second difference of the log density is (cell width / sd)^2 for a normal. An integer's steps count
# in proportion to the width, not its square.
_CURVATURE, _CURVATURE_OF_STEPS = 0.5, 0.03
_EVIDENCE_CHANGE, _LEAST_ERROR = 0.01, 0.001
_MOST_SPLITS = 55


class Refining(NamedTuple):
    """The state until there are draws."""

    lattice: State
    frontier: Array
    summits: Array
    """Above the first grid's peaks."""
    seeds: Array
    """Points in the modes that searches have found. `heights` is the log posterior at each."""
    heights: Array = np.empty(0)
    finds: int = 0
    log_evidence: float = np.inf
    """Before the last split."""
    splits: int = 0


class Grid(Sampler):
    """The posterior of up to 4 free scalars by quadrature. Gives the log evidence."""

    needs = "likelihood"
    most_parameters = 4

    max_points: int = option(2_000_000, "the most cells in the finest grid", ge=1000, le=limits.GRID_POINTS)

    def start(self, problem: Problem, rng: Rng) -> State:
        lattice = self._first_grid(problem, rng)
        if lattice.values.max() == -np.inf:
            return {"finished": True}
        summits = _summits(problem, lattice)
        return Refining(lattice._asdict(), _heavy(lattice), summits, seeds=summits[:0])._asdict()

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
        now = Refining(**state)
        lattice, frontier = Lattice(**now.lattice), now.frontier
        for _ in range(100):
            if not len(frontier) or len(lattice.keys) > self.max_points:
                return self._split_or_draw(problem, now, lattice, not len(frontier), rng)
            lattice, cells, values = lattice.including(neighbours(frontier), problem.log_posterior)
            frontier = cells.compress(values > lattice.values.max() - _DEPTH, axis=0)
        return now._replace(lattice=lattice._asdict(), frontier=frontier)._asdict()

    def _split_or_draw(
        self, problem: Problem, now: Refining, lattice: Lattice, whole: bool, rng: Rng
    ) -> State:
        heavy = _heavy(lattice)
        log_evidence = lattice.log_integral()
        coarse = _curvature(lattice, heavy) > _allowed_curvature(problem)
        # A spike that a search found can fall between the cells' centres, and add no curvature.
        unresolved = ~(lattice.values_at(lattice.cells_at(now.seeds)) > now.heights - 3)
        # A step in the likelihood has little curvature, but moves the evidence.
        changed = abs(log_evidence - now.log_evidence) > _EVIDENCE_CHANGE
        if not coarse.any() and (unresolved.sum() > len(unresolved) / 20 or changed):
            coarse[:] = True
        room = len(heavy) * 2 ** coarse.sum() <= self.max_points and now.splits < _MOST_SPLITS
        if coarse.any() and room and whole:
            finer, parts = lattice.split(heavy, coarse)
            finer, *_ = finer.including(np.vstack([parts, finer.cells_at(now.seeds)]), problem.log_posterior)
            now = now._replace(lattice=finer._asdict(), frontier=_heavy(finer), log_evidence=log_evidence)
            return now._replace(splits=now.splits + 1)._asdict()
        fine = bool(whole and not coarse.any())
        z, log_prior, log_likelihood = _draw(problem, lattice, max(self.draws, _SEARCHED_AROUND), rng)
        further = _search(problem, now, lattice, z, log_prior + log_likelihood, rng) if fine else None
        if further and now.finds < MOST_FINDS:
            return further._asdict()
        # The change at the last split cannot show the cells that were left out.
        error = max(abs(log_evidence - now.log_evidence), _LEAST_ERROR)
        ending = {"finished": True, "fine": fine and not further, "evidence": [log_evidence, error]}
        chosen = rng.permutation(len(z))[: self.draws]
        return ending | {"z": z[chosen], "log_likelihood": log_likelihood[chosen]}

    def progress(self, problem: Problem, state: State) -> float:
        return 1.0 if "finished" in state else 1 - 0.8 ** state["splits"]

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if "z" not in state:
            return None
        p, _ = problem.space.constrain(state["z"])
        log_density = problem.space.log_prior(p) + state["log_likelihood"]
        if state["fine"]:
            evidence, error = state["evidence"]
            return Draws(p, log_density=log_density, log_evidence=evidence, log_evidence_se=error)
        doubt = f"{self.max_points:,} points are too few for this posterior. Use smc, or raise `max_points`."
        return Draws(p, log_density=log_density, ess=float("nan"), doubt=doubt)


def _draw(problem: Problem, lattice: Lattice, n: int, rng: Rng) -> tuple[Array, Array, Array]:
    """Points, with their log priors and log likelihoods."""
    cells = lattice.cells[resample(normalised(lattice.values), n, rng)]
    up, down = lattice.values_around(cells)
    slopes, offsets = np.where(np.isfinite(up - down), up - down, 0).T / 2, rng.random(cells.shape) - 0.5
    # This makes half the correction for the slope, which offsets the midpoint rule's own error.
    offsets[rng.logistic(size=n) > (slopes * offsets).sum(axis=1)] *= -1
    z = lattice.points(cells, 0.5 + offsets)
    log_prior, log_likelihood = problem.log_densities(z)
    # A point past a hard edge falls back on the centre of its cell.
    if (barred := log_likelihood == -np.inf).any():
        z[barred] = lattice.points(cells[barred])
        log_prior[barred], log_likelihood[barred] = problem.log_densities(z[barred])
    return z, log_prior, log_likelihood


def _heavy(lattice: Lattice) -> Array:
    return lattice.cells[lattice.values >= lattice.values.max() - _DEPTH]


def _summits(problem: Problem, lattice: Lattice) -> Array:
    """Each peak, climbed by compass search. A narrow mode's peak is low only for lying between the centres,
    and a search that ranks points by height alone would pass it over for the slopes of a broad one."""
    z = lattice.peaks()[:_MOST_PEAKS]
    if len(z) == 1:
        return z[:0]
    d = z.shape[1]
    moves = np.vstack([np.zeros(d), np.diag(lattice.width), -np.diag(lattice.width)])
    active, lengths = np.arange(len(z)), np.full(len(z), 0.5)
    for _ in range(_MOST_CLIMBING_STEPS):
        tried = z[active, None] + lengths[active, None, None] * moves
        heights = problem.log_posterior(tried.reshape(-1, d)).reshape(len(active), -1)
        best = heights.argmax(axis=1)
        z[active] = tried[np.arange(len(active)), best]
        lengths[active[best == 0]] /= 2
        if not len(active := active[(best > 0) | (heights.min(axis=1) < heights[:, 0] - 1)]):
            break
    return z


def _curvature(lattice: Lattice, cells: Array) -> Array:
    """The posterior mean of the log density's second difference along each axis. A hard edge counts as 50."""
    values = lattice.values_at(cells)
    up, down = lattice.values_around(cells)
    return np.fmin(np.abs(up + down - 2 * values), 50) @ normalised(values)


def _allowed_curvature(problem: Problem) -> Array:
    allowed = np.empty(problem.space.dimension)
    for it in problem.space.free:
        allowed[it.span] = _CURVATURE_OF_STEPS if it.example.discrete else _CURVATURE
    return allowed


def _search(
    problem: Problem, now: Refining, lattice: Lattice, z: Array, heights: Array, rng: Rng
) -> Refining | None:
    """The state that takes in a mode which the grid has missed, if there is one."""
    log_evidence = lattice.log_integral()

    def density(points: Array) -> Array:
        """The highest nearby, as a cell's centre can lie past a hard edge."""
        nearby = lattice.values_around(lattice.cells_at(points))
        return np.fmax.reduce(nearby, axis=(0, 1), initial=-np.inf) - log_evidence

    rays = _RAYS_OF_QUICK_FITS if z.shape[1] <= 2 else None
    if (missed := search(problem, z, heights, density, rng, now.summits, rays=rays)) is None:
        return None
    cells = lattice.cells_at(missed.points)
    return now._replace(
        lattice=lattice.including(cells, problem.log_posterior)[0]._asdict(),
        frontier=cells,
        finds=now.finds + 1,
        seeds=np.vstack([now.seeds, missed.points]),
        heights=np.append(now.heights, problem.log_posterior(missed.points)),
    )
