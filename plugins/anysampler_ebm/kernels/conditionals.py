"""Exact Gibbs draws: given the stages, the outliers, and given those the means and standard deviations."""

import math

from anysampler import Array, Rng
from anysampler_ebm.kernels.likelihood import ceiling, fill_densities
from anysampler_ebm.kernels.state import Chain, gamma, inner, routine
from anysampler_ebm.layout import MEAN, PHI, SD, THETA, Cells, Free, Hyperparameters


@inner
def conjugate(
    hyper: Hyperparameters, n: float, total: float, squares: float
) -> tuple[float, float, float, float]:
    """m1, n1, v1 s1^2 and v1 of the Normal-inverse-gamma posterior, from the values' sum and squares."""
    m0, n0, v0 = hyper.m0, hyper.n0, hyper.v0
    n1 = n0 + n
    m1 = (n0 * m0 + total) / n1
    return m1, n1, v0 * hyper.s0_squared + max(squares + n0 * m0 * m0 - n1 * m1 * m1, 0.0), v0 + n


@routine
def draw_normal(
    normal: Array, z: Array, kept: Array, free_mean: bool, free_sd: bool, hyper: Hyperparameters, rng: Rng
) -> None:
    n = total = squares = 0.0
    for j in range(len(kept)):
        n += kept[j]
        total += kept[j] * z[j]
        squares += kept[j] * z[j] * z[j]
    m1, n1, scatter, v1 = conjugate(hyper, n, total, squares)
    if not free_mean:
        mean = normal[MEAN]
        scatter = hyper.v0 * hyper.s0_squared + max(squares - 2 * mean * total + n * mean * mean, 0.0)
    if free_sd:
        normal[SD] = math.sqrt(scatter / (2 * gamma(rng, v1 / 2)))
    if free_mean:
        normal[MEAN] = m1 + normal[SD] / math.sqrt(n1) * rng.standard_normal()


@inner
def drop_outliers(chances: Array, rng: Rng) -> None:
    """Turn each chance of being kept into 0 or 1. They are nearly all 1, so one uniform serves many."""
    threshold, survival, all_kept = rng.random(), 1.0, 1.0
    for j in range(len(chances)):
        all_kept *= chances[j]
    if all_kept > threshold:
        for j in range(len(chances)):
            chances[j] = 1.0
        return
    for j in range(len(chances)):
        survival *= chances[j]
        chances[j] = 1.0
        if survival <= threshold:
            chances[j], threshold, survival = 0.0, rng.random(), 1.0


@routine
def draw_normals(
    cells: Cells, chain: Chain, stages: Array, hyper: Hyperparameters, free: Free, rng: Rng
) -> None:
    kept, abnormal = chain.running, chain.terms[0, : cells.staged]
    for k in range(len(chain.sequence)):
        marker = chain.sequence[k]
        normal, z, stray = chain.normals[marker], cells.z[marker], cells.stray[marker]
        phi, theta, scale = chain.densities[marker, PHI], chain.densities[marker, THETA], 1 / ceiling(normal)
        for j in range(cells.staged):
            after, before = theta[j], phi[j]
            phi[j] = after if stages[j] > k else before
        for j in range(len(kept)):
            kept[j] = 1 - scale * stray[j] / (phi[j] + 1e-305)
        drop_outliers(kept, rng)
        for j in range(cells.staged):
            abnormal[j] = kept[j] * (stages[j] > k)
            kept[j] -= abnormal[j]
        draw_normal(normal[PHI], z, kept, free.phi_mean, free.phi_sd, hyper, rng)
        draw_normal(normal[THETA], z, abnormal, free.theta_mean, free.theta_sd, hyper, rng)
        fill_densities(cells, marker, normal, chain.densities[marker])
