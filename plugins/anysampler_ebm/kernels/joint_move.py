"""A Metropolis move of one event's time together with its two distributions.

A weak biomarker can be early and slightly abnormal, or late and very abnormal, and moving either its time or
its distributions alone seldom gets from one to the other. So a few EM steps fit the distributions at the old
time and at a new one, from the other biomarkers' evidence alone. The proposal lies as many standard errors
from the new fit as the current value does from the old. Swapping the two fits undoes the move.
"""

import math

from anysampler import Array, Rng
from anysampler_ebm.kernels.conditionals import conjugate
from anysampler_ebm.kernels.likelihood import ceiling, fill_densities
from anysampler_ebm.kernels.removed_event import RemovedEvent, fill_factors, score, span
from anysampler_ebm.kernels.state import Chain, inner, routine
from anysampler_ebm.layout import MEAN, PHI, SD, THETA, Cells, Hyperparameters

_MEAN_ERROR, _LOG_SD_ERROR = 2, 3
_TRIES, _EM_STEPS = 2, 2


@inner
def _bell(distance: float) -> float:
    """Roughly exp(-distance^2 / 2), which is all that a proposal needs."""
    x = 1 - distance * distance / 64
    x = x * x if x > 0 else 0.0
    x *= x
    x *= x
    x *= x
    return x * x


@inner
def _improve(cells: Cells, removed: RemovedEvent, hyper: Hyperparameters, fit: Array) -> None:
    """One EM step."""
    z, stray = cells.z[removed.marker[0]], cells.stray[removed.marker[0]]
    before, after = removed.factors[PHI], removed.factors[THETA]
    phi_mean, phi_inverse = fit[PHI, MEAN], 1 / fit[PHI, SD]
    theta_mean, theta_inverse = fit[THETA, MEAN], 1 / fit[THETA, SD]
    n = total = squares = theta_n = theta_total = theta_squares = 0.0
    for j in range(cells.staged):
        x = z[j]
        phi = before[j] * phi_inverse * _bell((x - phi_mean) * phi_inverse)
        theta = after[j] * theta_inverse * _bell((x - theta_mean) * theta_inverse)
        scale = 1 / (phi + theta + (before[j] + after[j]) * stray[j] + 1e-300)
        phi, theta = phi * scale, theta * scale
        n, total, squares = n + phi, total + phi * x, squares + phi * x * x
        theta_n, theta_total = theta_n + theta, theta_total + theta * x
        theta_squares += theta * x * x
    z, stray = z[cells.staged :], stray[cells.staged :]
    for j in range(len(z)):
        x = z[j]
        phi = phi_inverse * _bell((x - phi_mean) * phi_inverse)
        phi /= phi + stray[j] + 1e-300
        n, total, squares = n + phi, total + phi * x, squares + phi * x * x
    for side in range(2):
        m1, n1, scatter, v1 = conjugate(hyper, n, total, squares)
        fit[side, MEAN], fit[side, SD] = m1, math.sqrt(scatter / v1)
        fit[side, _MEAN_ERROR], fit[side, _LOG_SD_ERROR] = (
            fit[side, SD] / math.sqrt(n1),
            1 / math.sqrt(2 * v1),
        )
        n, total, squares = theta_n, theta_total, theta_squares


@inner
def _log_density(
    cells: Cells, chain: Chain, removed: RemovedEvent, time: float, hyper: Hyperparameters
) -> float:
    """The log posterior of the time, the means and the logs of the standard deviations."""
    normal, people = chain.normals[removed.marker[0]], len(chain.totals)
    result = score(cells, chain, removed, time, people) + people * math.log(ceiling(normal))
    for side in range(2):
        sd, offset = normal[side, SD], normal[side, MEAN] - hyper.m0
        scatter = hyper.v0 * hyper.s0_squared + hyper.n0 * offset * offset
        result -= (hyper.v0 + 1) * math.log(sd) + scatter / (2 * sd * sd)
    return result


@routine
def _fit(
    cells: Cells, chain: Chain, removed: RemovedEvent, time: float, hyper: Hyperparameters, fit: Array
) -> None:
    """EM always starts from the same broad guess, or the move could not be undone."""
    fill_factors(cells, chain, removed, time)
    fit[PHI, MEAN] = fit[THETA, MEAN] = 0.0
    fit[PHI, SD] = fit[THETA, SD] = 1.5
    for _ in range(_EM_STEPS):
        _improve(cells, removed, hyper, fit)


@inner
def move_time_and_normals(
    cells: Cells,
    chain: Chain,
    removed: RemovedEvent,
    time: float,
    hyper: Hyperparameters,
    fits: Array,
    rng: Rng,
) -> float:
    """The event's time after a few tries. `fits` is (3, 2, 4) scratch."""
    marker, (first, last) = removed.marker[0], span(removed, time)
    old, new, kept, normal = fits[0], fits[1], fits[2], chain.normals[marker]
    _fit(cells, chain, removed, time, hyper, old)
    current, accepted = _log_density(cells, chain, removed, time, hyper), True
    for _ in range(_TRIES):
        target, log_jacobian = first + (last - first) * rng.random(), 0.0
        _fit(cells, chain, removed, target, hyper, new)
        for side in range(2):
            kept[side, MEAN], kept[side, SD] = normal[side, MEAN], normal[side, SD]
            stretch = new[side, _MEAN_ERROR] / old[side, _MEAN_ERROR]
            power = new[side, _LOG_SD_ERROR] / old[side, _LOG_SD_ERROR]
            normal[side, MEAN] = new[side, MEAN] + (normal[side, MEAN] - old[side, MEAN]) * stretch
            normal[side, SD] = new[side, SD] * (normal[side, SD] / old[side, SD]) ** power
            log_jacobian += math.log(stretch * power)
        fill_densities(cells, marker, normal, chain.densities[marker])
        proposed = _log_density(cells, chain, removed, target, hyper)
        accepted = math.log(rng.random()) < proposed - current + log_jacobian
        if accepted:
            time, current, old, new = target, proposed, new, old
        else:
            for side in range(2):
                normal[side, MEAN], normal[side, SD] = kept[side, MEAN], kept[side, SD]
    if not accepted:
        fill_densities(cells, marker, normal, chain.densities[marker])
    return time
