"""The Gibbs sweep: subtypes and stages are drawn, and the rest given them; then the orders move."""

from anysampler import Rng
from anysampler_ebm.kernels.general.biomarkers import (
    draw_distributions,
    fill_levels,
    fill_logs,
)
from anysampler_ebm.kernels.general.likelihood import weigh
from anysampler_ebm.kernels.general.orders import move_orders
from anysampler_ebm.kernels.general.shares import move_shares
from anysampler_ebm.kernels.general.state import Draw, Work, fill, one_draw
from anysampler_ebm.kernels.general.visits import draw_visits, fill_steps, fold_visits
from anysampler_ebm.kernels.general.weak_event import count_stages
from anysampler_ebm.kernels.stages import draw_weights
from anysampler_ebm.kernels.state import draw_dirichlet, entry, routine
from anysampler_ebm.layout import Free, Further, Hyperparameters, KernelParams, Records


@routine
def _draw_first_stages(work: Work, subtypes: int, rng: Rng) -> None:
    left, passed, stages = work.totals[0], work.totals[1], work.terms.shape[1]
    for j in range(len(left)):
        left[j], passed[j] = left[j] * rng.random(), 0.0
    for cell in range(subtypes * stages - 1):
        row = work.terms[cell // stages, cell % stages]
        for j in range(len(left)):
            left[j] -= row[j]
            passed[j] += left[j] >= 0
    for j in range(len(left)):
        work.subtype[j], work.stage[j] = int(passed[j]) // stages, int(passed[j]) % stages


@routine
def _draw_shares(
    records: Records, draw: Draw, work: Work, hyper: Hyperparameters, free: Free, further: Further, rng: Rng
) -> None:
    counts = work.counts[: len(draw.weights)]
    count_stages(records, work, counts)
    draw_weights(counts, draw.shares, draw.weights, hyper, free, rng)
    if further.subtype_shares:
        fill(draw.subtype_shares, 1.0)
        for j in range(records.bounds[3]):
            draw.subtype_shares[work.subtype[j]] += 1
        draw_dirichlet(draw.subtype_shares, rng)


@entry
def sweep(
    records: Records,
    draws: KernelParams,
    work: Work,
    hyper: Hyperparameters,
    free: Free,
    further: Further,
    sweeps: int,
    rng: Rng,
) -> None:
    """Advance every draw in place."""
    for i in range(len(draws.sequence)):
        draw = one_draw(draws, i)
        for done in range(sweeps + 1):
            if done:
                fold_visits(records, draw, work)
                weigh(records, draw, work)
                _draw_first_stages(work, len(draw.sequence), rng)
                draw_visits(records, draw, work, further, rng)
                draw_distributions(records, draw, work, hyper, free, further, rng)
                _draw_shares(records, draw, work, hyper, free, further, rng)
            fill_steps(records, draw, work)
            fill_levels(records, draw, work)
            fill_logs(records, draw, work, done > 0)
            if done:
                move_orders(records, draw, work, hyper, free, further, rng)
                move_shares(records, draw, work, hyper, free, further, rng)
