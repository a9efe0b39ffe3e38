"""The Gibbs sweep: a third of the events move in turn, with stages summed out; then the rest is redrawn."""

import math

import numpy as np

from anysampler import Rng
from anysampler_ebm.kernels.conditionals import draw_normals
from anysampler_ebm.kernels.joint_move import move_time_and_normals
from anysampler_ebm.kernels.likelihood import fill_densities
from anysampler_ebm.kernels.removed_event import (
    RemovedEvent,
    new_removed_event,
    put_back,
    score,
    span,
    take_out,
)
from anysampler_ebm.kernels.stages import draw_stages, draw_weights, try_mirror
from anysampler_ebm.kernels.state import Chain, entry, inner, new_chain
from anysampler_ebm.layout import Cells, Free, Hyperparameters, KernelParams

_MOST_SHRINKS = 100


@inner
def _slide(cells: Cells, chain: Chain, removed: RemovedEvent, time: float, rng: Rng) -> float:
    """Slice sample the event's time, shrinking from all the times that it may take."""
    level = score(cells, chain, removed, time, cells.staged) + math.log(rng.random())
    first, last = span(removed, time)
    for _ in range(_MOST_SHRINKS):
        tried = first + (last - first) * rng.random()
        if score(cells, chain, removed, tried, cells.staged) > level:
            return tried
        first, last = (tried, last) if tried < time else (first, tried)
    return time


@entry
def sweep(
    cells: Cells, draws: KernelParams, hyper: Hyperparameters, free: Free, sweeps: int, rng: Rng
) -> None:
    """Advance every draw in place."""
    markers, people = cells.z.shape
    removed, fits = new_removed_event(markers, cells.staged, free, hyper), np.empty((3, 2, 4))
    moves = (markers + 1) // 3 if free.order or max(free.weights) else 0
    all_normals = free.phi_mean and free.phi_sd and free.theta_mean and free.theta_sd
    any_normals = free.phi_mean or free.phi_sd or free.theta_mean or free.theta_sd
    for i in range(len(draws.sequence)):
        chain = new_chain(draws, i, people)
        for marker in range(markers):
            fill_densities(cells, marker, chain.normals[marker], chain.densities[marker])
        turn = int(rng.random() * len(cells.turns))
        for done in range(sweeps):
            for _ in range(moves):
                turn = (turn + 1) % len(cells.turns)
                marker = cells.turns[turn]
                time = _slide(cells, chain, removed, take_out(cells, chain, removed, marker, rng), rng)
                if all_normals:
                    time = move_time_and_normals(cells, chain, removed, time, hyper, fits, rng)
                put_back(chain, removed, time)
            stages = chain.totals
            draw_stages(cells, chain, stages, rng)
            if any_normals:
                draw_normals(cells, chain, stages, hyper, free, rng)
            if done == sweeps - 1 and all_normals and free.order and cells.staged == people:
                try_mirror(cells, chain, hyper, free, rng)
            draw_weights(chain.counts, chain.shares, chain.every_weight, hyper, free, rng)
