"""Which figures a function-learning study has, and their captions."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pandas import DataFrame

from anysampler import Plot, Posterior, Study
from anysampler_function_learning.report import error_plots, response_plots
from anysampler_function_learning.report.averages import Averages
from anysampler_function_learning.report.panels import MOST_PANELS, model_name, title
from anysampler_function_learning.report.posterior_plot import (
    MOST_CONDITIONS,
    MOST_SETTINGS,
    pooled_posteriors,
)
from anysampler_function_learning.report.response_plots import FEW_STIMULI, MOST_PEOPLE


def figures(study: Study) -> dict[str, Plot]:
    """Only those that the data allow. They average the fits afresh, so that they follow a selection."""
    averages = Averages(study)
    if not averages.possible:
        return {}
    several = averages.fits.groupby(["variant", "condition"]).size().max() > 1
    count = len(averages.fits.groupby(["condition", "setting"]))
    cut = f" It shows the first {MOST_PANELS} of {count:,} panels." if count > MOST_PANELS else ""
    se = (" Values are means across people, \N{PLUS-MINUS SIGN} 1 standard error." if several else "") + cut
    cells = averages.cells
    tests, answered = cells[cells["phase"] == "test"], cells[cells["responses"] > 0]
    plots = {}
    if len(tests):
        caption = f"Observed and predicted mean responses at test.{_intervals(tests, several)}{cut}"
        plots["observed_predicted"] = Plot(caption, partial(response_plots.observed_predicted, averages))
    caption = (
        "How far the mean response at a stimulus falls from its prediction, in training (block by block) "
        f"and at test. Bars are mean absolute errors, and diamonds root mean squared errors.{se}"
    )
    plots["error_by_phase"] = Plot(caption, partial(error_plots.error_by_phase, averages))
    if len(averages.test_errors):
        caption = f"How far the mean response at each test stimulus falls from its prediction.{se}"
        plots["error_by_stimulus"] = Plot(caption, partial(error_plots.error_by_stimulus, averages))
        if "observed_distance" in cells:
            caption = (
                "How far test responses fall outside the target band, on average; one inside counts as 0. "
                f"With sigma fixed at 0, predictions lack the scatter that adds to observed distances.{se}"
            )
            plots["band_distance"] = Plot(caption, partial(error_plots.band_distance, averages))
    caption = f"Mean responses in each block of training.{se}"
    plots["learning_curves"] = Plot(caption, partial(response_plots.learning_curves, averages))
    if (answered["phase"] == "train").any():
        caption = f"Residuals in each block of training. Above 0, responses were higher than predicted.{se}"
        plots["residuals_by_block"] = Plot(caption, partial(response_plots.residuals_by_block, averages))
    if len(study.fits) > 1:
        plots |= _posteriors(averages)
    if several:
        plots |= _differences(averages, cut)
    if len(averages.test_errors) and study.by and (several or len(averages.labels["person"]) == 1):
        chosen, which = _people(averages)
        caption = f"Single people's mean responses at test{which}.{_intervals(tests, False)}"
        plots["people"] = Plot(caption, partial(response_plots.people, averages, chosen))
    return plots


def _intervals(tests: DataFrame, several: bool) -> str:
    if not several and tests["low95"].isna().all():
        return ""
    few = tests["x"].nunique() <= FEW_STIMULI
    marks = " Thick and thin bars" if few else " Dark and light ribbons"
    if not several:
        return f"{marks} are central 66% and 95% posterior predictive intervals."
    observed = ", and for the data, of the people's own means" * few
    return f"{marks} hold the central 66% and 95% of the posterior predictions of all the people{observed}."


def _posteriors(averages: Averages) -> dict[str, Plot]:
    fits = averages.study.fits
    if not (_varies(fits, "c") or _varies(fits, "lr")):
        return {}
    caption = "The estimates of ln c and lr"
    if len(fits) > len(averages.fits.groupby(["variant", "condition"])) or any(
        len(x) > 1 for x in fits[0].p.values()
    ):
        caption = (
            "The posteriors of ln c and lr, pooled over the people of each condition, with the median "
            "and the central 66% and 95% of the draws"
        )
    if len(averages.labels["condition"]) > MOST_CONDITIONS or len(averages.labels["setting"]) > MOST_SETTINGS:
        caption += f". It shows at most {MOST_CONDITIONS} conditions and {MOST_SETTINGS} settings"
    return {"pooled_posteriors": Plot(f"{caption}.", partial(pooled_posteriors, averages))}


def _varies(fits: Sequence[Posterior], name: str) -> bool:
    first = next((fit.p[name][0] for fit in fits if name in fit.p), None)
    return any((fit.p[name] != first).any() for fit in fits if name in fit.p)


def _differences(averages: Averages, cut: str) -> dict[str, Plot]:
    plots: dict[str, Plot] = {}
    for (first, second), table in averages.model_differences.groupby(["first", "second"]):
        caption = (
            f"Each person's mean absolute error at test under {model_name(first)}, less that under "
            f"{model_name(second)}, in rank order. The counts are of people on each side of 0.{cut}"
        )
        name = "model_differences" + (f"_{model_name(second).lower()}" if plots else "")
        plots[name] = Plot(caption, partial(error_plots.model_differences, averages, table))
    return plots


def _people(averages: Averages) -> tuple[DataFrame, str]:
    """Everyone, or some from best fitted to worst, under the setting that fits the tests best."""
    errors = averages.test_errors
    setting = int(errors.groupby("setting")["mae"].median().fillna(np.inf).idxmin())
    errors = errors[errors["setting"] == setting].sort_values("mae").drop_duplicates("person")
    which = f" ({words})" if (words := title(averages, "setting", setting)) else ""
    if len(errors) <= MOST_PEOPLE:
        return errors.sort_values("person"), which
    conditions = [part for _, part in errors.groupby("condition")]
    if len(conditions) == 1:
        ranks, who = (
            np.linspace(0, 1, 6),
            "six people, at even steps of rank from the best fitted to the worst",
        )
    elif len(conditions) <= 4:
        ranks, who = (
            np.linspace(0, 1, 3),
            "the best fitted, the median and the worst person of each condition",
        )
    else:
        ranks, who = np.array([0.5]), "each condition's person of median error"
        who += f", for the first {MOST_PANELS} conditions" * (len(conditions) > MOST_PANELS)
    chosen = [part.index[np.unique((ranks * (len(part) - 1)).round().astype(int))] for part in conditions]
    return errors.loc[np.concatenate(chosen)[:MOST_PANELS]], f"{which}: {who}"
