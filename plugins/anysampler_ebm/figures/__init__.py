"""Which figures a study has, and their captions."""

from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.figure import Figure

from anysampler import Plot, Posterior, Study
from anysampler_ebm.figures import measurements, orders, stages
from anysampler_ebm.figures.fits import data_of, title_of

_MOST_FITS, _MOST_COMPARED = 4, 60


def figures(study: Study) -> dict[str, Plot]:
    """Figures for each of the first few fits, and one that compares several fits of one order."""
    fits, plots = study.fits, {}
    single = [it for it in fits if it.model.subtypes == 1]
    if len(single) > 1:
        caption = "Each event's position in each fit's consensus order."
        first = f" The first {_MOST_COMPARED} of {len(single):,} fits." * (len(single) > _MOST_COMPARED)
        shown = single[:_MOST_COMPARED]
        plots["orders"] = Plot(caption + first, partial(orders.compared, shown), shown)
    for number, fit in enumerate(fits[:_MOST_FITS], 1):
        suffix, which = (f"_{number}", f" For {title_of(fit)}.") if len(fits) > 1 else ("", "")
        for name, caption, draw in _of_one_fit(fit):
            plots[name + suffix] = Plot(caption + which, partial(draw, fit), [fit])
    return plots


def _of_one_fit(fit: Posterior) -> Iterator[tuple[str, str, Callable[[Posterior, Figure], None]]]:
    design = data_of(fit).design
    if design.has_levels or design.subtypes > 1:
        caption = "Positional variance: the stronger a colour, the likelier that event is at that position."
        yield "order", caption, orders.by_subtype
    else:
        caption = (
            "The probability of each biomarker's position, with the consensus order from top to bottom. "
            "Numbers are percentages."
        )
        yield "order", caption, orders.alone
    caption = (
        "Each group's stages. Bars are as fitted, with the labels. Dots are judged from the measurements "
        "alone, as for a new participant without a label."
    )
    yield "stages", caption + " Stage 0 shows no subtype." * (design.subtypes > 1), stages.by_group
    if data_of(fit).cohort.gaps.any():
        caption = (
            "Participants' mean stages over their visits, under their likeliest subtype and coloured by "
            f"their first label. At most {stages.MOST_PATHS} are shown in a panel."
        )
        yield "paths", caption, stages.paths
    if len(design.mixtures):
        caption = (
            "Counts of each mixture biomarker's measurements, less any covariates' effects, under its normal "
            "and abnormal distributions at their posterior medians, each scaled to its expected count."
        )
        yield "distributions", caption, measurements.distributions
    caption = (
        "A predictive check by diagnosis. Dots are each group's 10th, 50th and 90th percentiles, or an "
        "ordinal biomarker's mean. Bars hold 95% of the same when everyone is measured again in simulation, "
        "at stages drawn from their posteriors. A dot outside its bar is red."
    )
    yield "diagnoses", caption, measurements.by_diagnosis
