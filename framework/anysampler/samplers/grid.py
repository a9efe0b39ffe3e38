"""The posterior by the midpoint rule, on a grid in real space that follows the mass.

A coarse grid over the prior finds the peaks, and each is climbed. From then on only the cells with any mass
are split, and the grid floods outwards from them and from the summits. It is fine enough when the log density
is nearly straight from cell to cell, every summit that could matter is resolved, and the last split left the
evidence as it was. A draw is a point of a cell, corrected by a Metropolis step for the slope inside it.
"""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Rng
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.samplers.lattice import Lattice, box, neighbours
from anysampler.samplers.prospecting import scatter
from anysampler.samplers.weights import log_sum, normalised, resample

_FIRST_POINTS = {1: 512, 2: 32, 3: 20, 4: 12}
_DEPTH = 13.0
"""Cells this far below the highest, in log density, have no mass to speak of."""
_MOST_SUMMITS = 64
_SEARCHED = 3000
"""Points, for each parameter, in the last search for a mode."""
# The mean second difference of the log density is (cell width / sd)^2 for a normal. An integer's steps count
# in proportion to the width, not its square.
_CURVATURE, _CURVATURE_OF_STEPS = 0.5, 0.03
_EVIDENCE_CHANGE = 0.01
_MOST_SPLITS = 45


class Grid(Sampler):
    """The posterior of up to 4 free scalars by quadrature. Gives the log evidence."""

    needs = "likelihood"
    most_parameters = 4

    max_points: int = option(2_000_000, "the most cells in the finest grid", ge=1000, le=limits.GRID_POINTS)

    def start(self, problem: Problem, rng: Rng) -> State:
        lattice = self._first_grid(problem, rng)
        if lattice.values.max() == -np.inf:
            return {"finished": True}
        higher = lattice.values_at(neighbours(lattice.cells)) > lattice.values[:, None, None]
        peaks = np.flatnonzero(~higher.any(axis=(1, 2)) & (lattice.values > -np.inf))
        peaks = peaks[np.argsort(-lattice.values[peaks], kind="stable")[:_MOST_SUMMITS]]
        z, heights = lattice.points(lattice.cells[peaks]), lattice.values[peaks]
        first = {
            "lattice": lattice._asdict(),
            "frontier": _heavy(lattice),
            "log_evidence": np.inf,
            "splits": 0,
        }
        return first | _climb(problem, z, heights, lattice.width, rng)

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
        heavy, log_volume = _heavy(lattice), np.log(lattice.width).sum()
        log_evidence = float(log_sum(lattice.values) + log_volume)
        coarse = _curvature(lattice, heavy) > _allowed_curvature(problem)
        summit_cells = lattice.cells_at(state["summits"])
        missed = ~(lattice.values_at(summit_cells) > state["heights"] - 2)
        missed &= state["heights"] + log_volume > log_evidence - 9
        changed = abs(log_evidence - state["log_evidence"]) > _EVIDENCE_CHANGE
        if not coarse.any() and (missed.any() or changed):
            coarse[:] = True
        room = len(heavy) * 2 ** coarse.sum() <= self.max_points and state["splits"] < _MOST_SPLITS
        if not (coarse.any() and room and whole):
            end = {"finished": True, "fine": bool(whole and not coarse.any()), "log_evidence": log_evidence}
            end |= self._draw(problem, lattice, rng)
            found = _overlooked(problem, lattice, rng) if end["fine"] and "searched" not in state else {}
            if not found:
                return end
            summits = {name: np.concatenate([state[name], values]) for name, values in found.items()}
            cells = lattice.cells_at(found["summits"])
            lattice, *_ = lattice.including(cells, problem.log_posterior)
            return state | summits | {"lattice": lattice._asdict(), "frontier": cells, "searched": True}
        finer, parts = lattice.split(heavy, coarse)
        cells = np.vstack([parts, finer.cells_at(state["summits"])])
        finer, *_ = finer.including(cells, problem.log_posterior)
        changes = {"frontier": _heavy(finer), "log_evidence": log_evidence, "splits": state["splits"] + 1}
        return state | changes | {"lattice": finer._asdict()}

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
    return lattice.cells[lattice.values > lattice.values.max() - _DEPTH]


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


def _overlooked(problem: Problem, lattice: Lattice, rng: Rng) -> State:
    """Any summits that a search around the posterior finds where the grid sees far less, or nothing."""
    points = scatter(
        lattice.points(lattice.cells[resample(normalised(lattice.values), 1000, rng)]),
        _SEARCHED * len(lattice.width),
        rng,
    )
    heights, seen = problem.log_posterior(points), lattice.values_at(lattice.cells_at(points))
    top = lattice.values.max()
    leads = np.flatnonzero((heights > top - _DEPTH + 3) & ~(seen > top - _DEPTH))
    leads = leads[np.argsort(-heights[leads], kind="stable")[:_MOST_SUMMITS]]
    return _climb(problem, points[leads], heights[leads], lattice.width, rng) if len(leads) else {}


def _climb(problem: Problem, z: Array, heights: Array, width: Array, rng: Rng) -> State:
    """Climb from each point by the best of some random steps, until nothing nearby differs much."""
    reach, active = np.full(len(z), 0.5), np.arange(len(z))
    for _ in range(80):
        steps = rng.standard_normal((len(active), 4 * z.shape[1], z.shape[1])) * width
        steps *= reach[active, None, None] * np.exp(rng.uniform(-2, 0.5, steps.shape))
        tried = z[active, None] + steps
        values = problem.log_posterior(tried.reshape(-1, z.shape[1])).reshape(len(active), -1)
        best, level = values.argmax(axis=1), np.abs(values - heights[active, None]).max(axis=1) < 0.3
        higher = values.max(axis=1) > heights[active]
        z[active[higher]], heights[active[higher]] = tried[higher, best[higher]], values.max(axis=1)[higher]
        reach[active] *= np.where(higher, 1.1, 0.4)
        active = active[~level]
        if not len(active):
            break
    return {"summits": z, "heights": heights}
