"""What every prior must do."""

from collections.abc import Callable
from functools import partial

import numpy as np
from hypothesis.strategies import SearchStrategy

from anysampler.core.arrays import Array, Rng, spaced
from anysampler.core.errors import ModelError
from anysampler.core.prior import Prior
from anysampler.fitting.preflight import same_singly
from anysampler.testing.findings import Chance, Checks, Skipped
from anysampler.testing.randomness import follows_seed
from anysampler.testing.ranks import from_uniform, odds, rank, worst
from anysampler.testing.search import for_all

_EXAMPLES = 10
_POINTS = 32
# A smaller relative change in a value is mostly rounding.
_LEAST_CHANGE = 1e-11
_MOST_ROUNDED = 0.003
_MOST_DIFFERENCED, _MOST_INTEGRATED = 300, 4


def prior_checks(priors: SearchStrategy[Prior], chance: Chance) -> Checks:
    checks: dict[str, Callable[..., None]] = {
        "batches have the right shapes and values": _handles_batches,
        "the seed decides the draws": _follows_seed,
        "draws lie in the support": _draws_are_possible,
        "the transforms invert each other": _transforms_invert,
        "the Jacobian matches finite differences": _jacobian_is_right,
        "draws follow the density": _draws_follow_density,
        "the density integrates to 1": _is_normalised,
    }
    each = chance.shared_by(_EXAMPLES)
    return {
        behaviour: partial(for_all, priors, partial(check, chance=each), repr, chance, _EXAMPLES)
        for behaviour, check in checks.items()
    }


def _handles_batches(prior: Prior, chance: Chance) -> None:
    n = 5 if prior.size not in (5, 6) else 7
    x = prior.sample(chance.rng(), n)
    _require_shape("`sample`", x, (n, prior.size))
    _require_shape("`log_density`", prior.log_density(x.copy()), (n,))
    z = prior.unconstrain(x.copy())
    _require_shape("`unconstrain`", z, (n, prior.dimension))
    values, log_jacobian = prior.constrain(z.copy())
    _require_shape("`constrain`", values, (n, prior.size))
    _require_shape("the log Jacobian from `constrain`", log_jacobian, (n,))
    advice = "Look for a sum without axis=1."
    same_singly("log_density", lambda it: prior.log_density(it["x"]), {"x": x}, advice)
    same_singly("unconstrain", lambda it: prior.unconstrain(it["x"]), {"x": x}, advice)
    same_singly("constrain", lambda it: np.column_stack(prior.constrain(it["z"])), {"z": z}, advice)


def _require_shape(what: str, got: Array, wanted: tuple[int, ...]) -> None:
    if np.shape(got) != wanted:
        raise ModelError(f"{what} has shape {np.shape(got)} where {wanted} was expected.")


def _follows_seed(prior: Prior, chance: Chance) -> None:
    follows_seed("`sample`", lambda rng: prior.sample(rng, 5))
    follows_seed("`lift`", lambda rng: prior.lift(prior.sample(rng, 5), rng))


def _draws_are_possible(prior: Prior, chance: Chance) -> None:
    x = prior.sample(chance.rng(), 500)
    for draw in x[~np.isfinite(prior.log_density(x))]:
        # A draw may round to the very edge, where `contains` still holds.
        if not prior.contains(draw[None]):
            raise ModelError(f"it drew {draw.tolist()}, where the log density is not finite.")


def _transforms_invert(prior: Prior, chance: Chance) -> None:
    rng = chance.rng()
    x = prior.sample(rng, 500)
    x = x[np.isfinite(prior.log_density(x))]
    spread = np.median(np.abs(x - np.median(x, axis=0)), axis=0)
    for name, z in (("unconstrain", prior.unconstrain(x)), ("lift", prior.lift(x, rng))):
        back = prior.constrain(z)[0]
        if (wrong := ~np.isclose(back, x, rtol=1e-6, atol=1e-6 * spread + 1e-290)).any():
            at = _most_central(x, wrong.sum(axis=1) > 0)
            raise ModelError(f"`{name}` and then `constrain` take {x[at].tolist()} to {back[at].tolist()}.")


def _most_central(x: Array, among: Array) -> int:
    return int(np.argmin(np.where(among, np.abs(x - np.median(x, axis=0)).sum(axis=1), np.inf)))


def _real_draws(prior: Prior, rng: Rng, n: int) -> Array:
    if not prior.dimension:
        raise Skipped("it has only one value.")
    x = prior.sample(rng, n)
    if np.mean(~np.isfinite(prior.log_density(x))) > _MOST_ROUNDED:
        raise Skipped("so many draws round to the edge of the support that floats cannot show its shape.")
    return prior.lift(x, rng)


def _real_density(prior: Prior, z: Array) -> Array:
    x, log_jacobian = prior.constrain(z)
    total = prior.log_density(x) + log_jacobian
    return np.where(np.isfinite(total), total, -np.inf)


def _jacobian_is_right(prior: Prior, chance: Chance) -> None:
    if prior.discrete or prior.dimension > min(prior.size, _MOST_DIFFERENCED):
        raise Skipped(
            f"it is discrete, an angle, or over {_MOST_DIFFERENCED} long. The draws test it instead."
        )
    z = _real_draws(prior, chance.rng(), 200)
    low, high = np.quantile(z, [0.1, 0.9], axis=0)
    for point in [(low + high) / 2, *z[:8].clip(low, high)]:
        step = 1e-3 * np.minimum(high - low, 1) + 1e-9 * np.abs(point)
        fine, coarse = (_log_determinant(prior, point, size) for size in (step / 3, step))
        claimed = prior.constrain(point[None])[1][0]
        # Where the two step sizes disagree, rounding has spoilt the differences.
        if abs(fine - coarse) < 1e-3 and not abs(claimed - fine) < 1e-2:
            raise ModelError(
                f"at z = {point.round(4).tolist()}, `constrain` gives a log Jacobian of {claimed:.4g}, but "
                f"differences give {fine:.4g}. It must be log |dx/dz|, summed over the entries."
            )


def _log_determinant(prior: Prior, z: Array, step: Array) -> float:
    """Entries past `dimension`, like the last of some shares, follow from the others."""
    above, below = (prior.constrain(z + sign * np.diag(step))[0][:, : prior.dimension] for sign in (1, -1))
    relative = np.nan_to_num((above - below) / np.maximum(np.abs(above), np.abs(below)).max(axis=0))
    if np.linalg.svd(relative, compute_uv=False).min() < _LEAST_CHANGE:
        return np.nan
    return np.linalg.slogdet((above - below) / (2 * step[:, None]))[1]


def _draws_follow_density(prior: Prior, chance: Chance) -> None:
    """Put each draw at a random place on a row of points. The density then says which place that was."""
    rng, departures = chance.rng(), {}
    spans = np.ptp(np.quantile(_real_draws(prior, rng, 500), [0.01, 0.99], axis=0), axis=0)
    n = int(np.clip(40_000 // prior.dimension, 50, 2000))
    for axis in spaced(prior.dimension, 4):
        z, own = _real_draws(prior, rng, n), rng.integers(_POINTS, size=n)
        rows = np.repeat(z[:, None], _POINTS, axis=1)
        steps = spans[axis] * np.exp(rng.uniform(np.log(0.03), np.log(0.2), (n, 1)))
        rows[:, :, axis] += (np.arange(_POINTS) - own[:, None]) * steps
        densities = _real_density(prior, rows.reshape(-1, prior.dimension)).reshape(n, _POINTS)
        kept = densities[np.arange(n), own] > -np.inf
        if kept.sum() < 10:
            raise ModelError("nearly every draw has no density once it is mapped to real space.")
        entry = f" of entry {axis + 1}" * (prior.dimension > 1)
        departures[entry] = from_uniform(rank(np.arange(_POINTS), densities[kept], own[kept], rng))
    entry, departure = worst(departures)
    if departure.p < chance.level:
        raise ModelError(
            f"beside the draws, the density{entry} is {departure.reading} ({odds(departure.p)}). Compare how "
            "the two read each argument: a rate or a scale, a variance or an sd."
        )


def _is_normalised(prior: Prior, chance: Chance) -> None:
    """Integrate the density over a box, and count the draws that fall in it."""
    if prior.dimension > _MOST_INTEGRATED:
        raise Skipped(f"it has over {_MOST_INTEGRATED} entries.")
    rng, n = chance.rng(), 40_000
    low, high = np.quantile(_real_draws(prior, rng, 1000), [0.15, 0.85], axis=0)
    z = _real_draws(prior, rng, n)
    inside = ((z > low) & (z < high)).all(axis=1)
    heights = np.exp(_real_density(prior, rng.uniform(low, high, z.shape)) + np.log(high - low).sum())
    error = np.sqrt((heights.var() + inside.var()) / n)
    if abs(heights.mean() - inside.mean()) > 7 * error + 0.01 * inside.mean():
        raise ModelError(
            f"the density integrates to about {heights.mean() / inside.mean():.3g}, which would bias the log "
            "evidence and any prior built on this one. Look for a constant left out."
        )
