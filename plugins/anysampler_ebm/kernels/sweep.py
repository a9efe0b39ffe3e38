"""The Gibbs sweep: a third of the events move in turn, with stages summed out; then the rest is redrawn."""

import math

import numpy as np

from anysampler import Rng
from anysampler_ebm.kernels.conditionals import draw_normals
from anysampler_ebm.kernels.leap import leap
from anysampler_ebm.kernels.likelihood import fill_densities
from anysampler_ebm.kernels.stages import draw_stages, draw_weights, try_mirror
from anysampler_ebm.kernels.state import Chain, entry, inner, new_chain
from anysampler_ebm.kernels.vacancy import Vacancy, new_vacancy, occupy, score, span, vacate
from anysampler_ebm.layout import Beliefs, Cells, Draws, Free

_MOST_SHRINKS = 100


@inner
def _slide(cells: Cells, chain: Chain, vacancy: Vacancy, time: float, rng: Rng) -> float:
    """Slice sample the event's time, shrinking from all the times that it may take."""
    level = score(cells, chain, vacancy, time, cells.staged) + math.log(rng.random())
    first, last = span(vacancy, time)
    for _ in range(_MOST_SHRINKS):
        tried = first + (last - first) * rng.random()
        if score(cells, chain, vacancy, tried, cells.staged) > level:
            return tried
        first, last = (tried, last) if tried < time else (first, tried)
    return time


@entry
def sweep(cells: Cells, draws: Draws, beliefs: Beliefs, free: Free, sweeps: int, rng: Rng) -> None:
    """Advance every draw in place."""
    markers, people = cells.z.shape
    vacancy, fits = new_vacancy(markers, cells.staged, free, beliefs), np.empty((3, 2, 4))
    moves = (markers + 1) // 3 if free.order or max(free.weights) else 0
    all_normals = free.phi_mean and free.phi_sd and free.theta_mean and free.theta_sd
    any_normals = free.phi_mean or free.phi_sd or free.theta_mean or free.theta_sd
    for i in range(len(draws.sequence)):
        chain = new_chain(draws, i, people)
        for marker in range(markers):
            fill_densities(cells, marker, chain.normals[marker], chain.densities[marker])
        marker = int(rng.random() * markers)
        for done in range(sweeps):
            for _ in range(moves):
                marker = (marker + 1) % markers
                time = _slide(cells, chain, vacancy, vacate(cells, chain, vacancy, marker, rng), rng)
                if all_normals:
                    time = leap(cells, chain, vacancy, time, beliefs, fits, rng)
                occupy(chain, vacancy, time)
            stages = chain.totals
            draw_stages(cells, chain, stages, rng)
            if any_normals:
                draw_normals(cells, chain, stages, beliefs, free, rng)
            if done == sweeps - 1 and all_normals and free.order and cells.staged == people:
                try_mirror(cells, chain, beliefs, free, rng)
            draw_weights(cells, chain, beliefs, free, rng)
