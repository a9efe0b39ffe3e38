"""All that depends on a biomarker's kind: its progress along an order, its density, and its Gibbs draws."""

import math

from anysampler import Array, Rng, vector_exp
from anysampler_ebm.kernels.conditionals import draw_normal, drop_outliers
from anysampler_ebm.kernels.general.state import Draw, Work, add, copy, fill
from anysampler_ebm.kernels.general.weak_event import may_jump, try_jump
from anysampler_ebm.kernels.normal import exponent
from anysampler_ebm.kernels.state import draw_dirichlet, inner, routine
from anysampler_ebm.layout import (
    MEAN,
    MIXTURE,
    ORDINAL,
    PHI,
    SD,
    THETA,
    ZSCORE,
    Free,
    Further,
    Hyperparameters,
    Records,
)

_exponent = inner(exponent)
_JUMPS = 0.25


@inner
def _log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b)), by the series of atanh, so that a loop over it vectorises."""
    small = vector_exp(-abs(a - b))
    u = small / (2 + small)
    v = u * u
    w = v * v
    even = 1 + w * (1 / 5 + w * (1 / 9 + w * (1 / 13 + w * (1 / 17 + w * (1 / 21 + w / 25)))))
    odd = 1 / 3 + w * (1 / 7 + w * (1 / 11 + w * (1 / 15 + w * (1 / 19 + w / 23))))
    return (a if a > b else b) + 2 * u * (even + v * odd)


@routine
def _add_normal(out: Array, z: Array, log_stray: Array, mean: float, sd: float) -> None:
    inverse, log_sd = 1 / sd, math.log(sd)
    for r in range(len(out)):
        out[r] += _log_add(_exponent(z[r], mean, inverse) - log_sd, log_stray[r])


@routine
def fill_progress(records: Records, sequence: Array, progress: Array, scratch: Array) -> None:
    events, level, since = len(sequence), scratch[0], scratch[1]
    for b in range(len(records.kinds)):
        level[b] = since[b] = 0
    # After the events, each biomarker runs on to its last knot.
    for at in range(events + len(records.kinds)):
        b, position = (sequence[at], at + 1) if at < events else (at - events, events + 1)
        start, slope = float(level[b]), 0.0
        if records.kinds[b] == ZSCORE:
            start = records.knots[b, level[b]]
            slope = (records.knots[b, level[b] + 1] - start) / (position - since[b])
        for k in range(since[b], position):
            progress[k, b] = start + slope * (k + 0.5 - since[b])
        level[b], since[b] = level[b] + 1, position


@routine
def fill_levels(records: Records, draw: Draw, work: Work) -> None:
    """Fills `adjusted` and `by_level`."""
    for b in range(len(records.kinds)):
        z, first = work.adjusted[b], records.first[b] + b
        copy(z, records.z[b])
        for v in range(len(draw.effects)):
            add(z, -draw.effects[v, b], records.covariates[v])
        if records.kinds[b] == MIXTURE:
            for side in range(2):
                out, normal = work.by_level[first + side], draw.normals[b, side]
                fill(out, 0.0)
                _add_normal(out, z, records.log_stray[b], normal[MEAN], normal[SD])
        elif records.kinds[b] == ORDINAL:
            scores, logs = records.first[b + 1] - records.first[b] + 1, work.by_stage[0]
            for level in range(scores):
                for score in range(scores):
                    logs[score] = math.log(draw.chances[b, level, score] + 1e-300)
                out, log_stray = work.by_level[first + level], records.log_stray[b]
                for r in range(len(out)):
                    out[r] = logs[int(z[r])] if z[r] < scores else -1e100
                for r in range(len(out)):
                    out[r] = _log_add(out[r], log_stray[r])


@inner
def add_change(records: Records, work: Work, b: int, old: float, new: float, out: Array) -> None:
    """What a change in a biomarker's progress adds to each log density, given a z-score's `kept`."""
    if records.kinds[b] == ZSCORE:
        z, kept, step, middle = work.adjusted[b], work.kept[b], new - old, (new + old) / 2
        for r in range(len(out)):
            out[r] += kept[r] * step * (z[r] - middle)
    else:
        first = records.first[b] + b
        before, after = work.by_level[first + int(old)], work.by_level[first + int(new)]
        for r in range(len(out)):
            out[r] += after[r] - before[r]


@routine
def fill_logs(records: Records, draw: Draw, work: Work, given_kept: bool) -> None:
    """Fills `progress` and `logs`. With `given_kept`, these lack a constant for each record."""
    for c in range(len(draw.sequence)):
        progress, logs = work.progress[c], work.logs[c]
        fill_progress(records, draw.sequence[c], progress, work.by_event)
        fill(logs[0], 0.0)
        for b in range(len(records.kinds)):
            if records.kinds[b] != ZSCORE:
                add(logs[0], 1.0, work.by_level[records.first[b] + b])
        for k in range(1, len(logs)):
            copy(logs[k], logs[k - 1])
            b = draw.sequence[c, k - 1]
            if records.kinds[b] != ZSCORE:
                add_change(records, work, b, progress[k - 1, b], progress[k, b], logs[k])
        for k in range(len(logs)):
            for b in range(len(records.kinds)):
                if records.kinds[b] == ZSCORE and given_kept:
                    add_change(records, work, b, 0.0, progress[k, b], logs[k])
                elif records.kinds[b] == ZSCORE:
                    _add_normal(logs[k], work.adjusted[b], records.log_stray[b], progress[k, b], 1.0)


@inner
def _draw_chances(
    chances: Array, prior: Array, scores: int, z: Array, levels: Array, kept: Array, rng: Rng
) -> None:
    for level in range(scores):
        copy(chances[level], prior[level])
    for r in range(len(z)):
        if kept[r]:
            chances[int(levels[r]), int(z[r])] += 1
    for level in range(scores):
        draw_dirichlet(chances[level, :scores], rng)


@inner
def _draw_effects(
    records: Records, effects: Array, free: Array, residuals: Array, precisions: Array, rng: Rng
) -> None:
    """One biomarker's, in turn. Each has a standard normal prior."""
    for v in range(len(effects)):
        if not free[v]:
            continue
        x, precision, pull = records.covariates[v], 1.0, 0.0
        add(residuals, effects[v], x)
        for r in range(len(x)):
            precision += precisions[r] * x[r] * x[r]
            pull += precisions[r] * x[r] * residuals[r]
        effects[v] = pull / precision + rng.standard_normal() / math.sqrt(precision)
        add(residuals, -effects[v], x)


@inner
def _fill_moments(
    kind: int, normal: Array, progress: Array, z: Array, residuals: Array, inverse: Array
) -> None:
    """Each measurement less its mean, and 1 / sd."""
    phi, theta = (normal[PHI, MEAN], 1 / normal[PHI, SD]), (normal[THETA, MEAN], 1 / normal[THETA, SD])
    for r in range(len(z)):
        mean, inverse[r] = (progress[r], 1.0) if kind == ZSCORE else theta if progress[r] else phi
        residuals[r] = z[r] - mean


@inner
def _look_up_progress(work: Work, b: int, out: Array) -> None:
    for r in range(len(out)):
        out[r] = work.progress[work.subtype[r], work.stage[r], b]


@routine
def draw_distributions(
    records: Records, draw: Draw, work: Work, hyper: Hyperparameters, free: Free, further: Further, rng: Rng
) -> None:
    """Given subtypes and stages, draw `kept`; given that, each biomarker's parameters and effects.

    The shares and weights must be drawn next, since a jump integrates them out.
    """
    jumping = may_jump(records, free)
    progress, one, other = work.by_record[0], work.by_record[1], work.by_record[2]
    for b in range(len(records.kinds)):
        kind, z, kept, stray = records.kinds[b], work.adjusted[b], work.kept[b], records.stray[b]
        normal, scores = draw.normals[b], records.first[b + 1] - records.first[b] + 1
        _look_up_progress(work, b, progress)
        if kind == ORDINAL:
            for r in range(len(z)):
                kept[r] = draw.chances[b, int(progress[r]), int(z[r])] if z[r] < scores else 0.0
        else:
            _fill_moments(kind, normal, progress, z, one, other)
            for r in range(len(z)):
                kept[r] = other[r] * vector_exp(_exponent(one[r], 0.0, other[r]))
        for r in range(len(z)):
            kept[r] = 1.0 if stray[r] == 0 else 0.0 if kept[r] == 0 else kept[r] / (kept[r] + stray[r])
        drop_outliers(kept, rng)
        if kind == ORDINAL and further.chances[b]:
            _draw_chances(draw.chances[b], further.score_weights[b], scores, z, progress, kept, rng)
        if (
            kind == MIXTURE
            and jumping
            and rng.random() < _JUMPS
            and try_jump(records, draw, work, b, hyper, free, rng)
        ):
            for c in range(len(draw.sequence)):
                fill_progress(records, draw.sequence[c], work.progress[c], work.by_event)
            _look_up_progress(work, b, progress)
        for side in range(2 if kind == MIXTURE else 0):
            for r in range(len(z)):
                one[r] = kept[r] * (progress[r] == side)
            mean, sd = (free.theta_mean, free.theta_sd) if side == THETA else (free.phi_mean, free.phi_sd)
            draw_normal(normal[side], z, one, mean, sd, hyper, rng)
        if kind != ORDINAL and len(further.effects):
            _fill_moments(kind, normal, progress, z, one, other)
            for r in range(len(z)):
                other[r] *= kept[r] * other[r]
            _draw_effects(records, draw.effects[:, b], further.effects, one, other, rng)
