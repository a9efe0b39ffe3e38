"""The likelihood, with subtypes and stages summed out, in logs."""

import math

import numpy as np

from anysampler import Array, vector_exp
from anysampler_ebm.kernels.general.biomarkers import fill_levels, fill_logs
from anysampler_ebm.kernels.general.state import Draw, Work, fill, one_draw, row_of
from anysampler_ebm.kernels.general.visits import fill_steps, fold_visits, follow_visits
from anysampler_ebm.kernels.state import entry, inner, routine
from anysampler_ebm.layout import AT_ZERO, PAST_ZERO, KernelParams, Records


@inner
def stage_chance(draw: Draw, weights: Array, kind: int, k: int) -> float:
    return draw.shares[kind, PAST_ZERO] * weights[kind, k - 1] if k else draw.shares[kind, AT_ZERO]


@routine
def weigh(records: Records, draw: Draw, work: Work) -> None:
    """From `logs`, fill `terms` in proportion to the posterior of subtype and first stage, and `totals`."""
    top, totals = work.reference, work.totals[0]
    fill(top, -math.inf)
    fill(totals, 0.0)
    for c in range(len(draw.sequence)):
        for k in range(work.logs.shape[1]):
            for kind in range(3):
                first, last = records.bounds[kind], records.bounds[kind + 1]
                prior = math.log(
                    draw.subtype_shares[c] * stage_chance(draw, draw.weights[row_of(draw, c)], kind, k)
                )
                out, logs, own = work.terms[c, k, first:last], work.logs[c, k, first:last], top[first:last]
                for j in range(len(out)):
                    out[j] = logs[j] + prior
                    own[j] = out[j] if out[j] > own[j] else own[j]
    for c in range(len(draw.sequence)):
        for k in range(work.logs.shape[1]):
            out = work.terms[c, k]
            for j in range(len(totals)):
                out[j] = vector_exp(out[j] - top[j])
                totals[j] += out[j]


@entry
def evaluate(records: Records, draws: KernelParams, work: Work, terms: Array, probabilities: Array) -> None:
    """Fills ``terms[draw, j]``, less a constant, and any ``probabilities[draw, subtype, stage, r]``."""
    for i in range(len(terms)):
        draw, totals = one_draw(draws, i), work.totals[0]
        fill_steps(records, draw, work)
        fill_levels(records, draw, work)
        fill_logs(records, draw, work, np.bool_(False))
        fold_visits(records, draw, work)
        weigh(records, draw, work)
        for j in range(len(totals)):
            terms[i, j] = work.reference[j] + math.log(totals[j])
        if len(probabilities):
            for c in range(len(draw.sequence)):
                for k in range(work.logs.shape[1]):
                    out, own = probabilities[i, c, k], work.terms[c, k]
                    for j in range(len(totals)):
                        out[j] = own[j] / totals[j]
            follow_visits(records, draw, work, probabilities[i])
