"""Which figures a result has, by name and by section of the report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, TypeAlias

from matplotlib.figure import Figure

from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, ModelError, blaming, unknown
from anysampler.core.outputs import Fitted, Plot, Study
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED
from anysampler.report.canvas import render
from anysampler.report.histories import history_plot, trace_plot
from anysampler.report.overview import comparison_plot, estimates_plot
from anysampler.report.posterior import corner_plot, prior_and_posterior
from anysampler.report.predictive import predictive_plot
from anysampler.report.quantities import FEWEST_DRAWS, MOST_SERIES, Series, gathered, varying
from anysampler.report.vectors import vector_plots
from anysampler.study.plan import describe
from anysampler.study.results import Results

Section: TypeAlias = Literal[
    "attention", "summary", "comparison", "posterior", "sampling", "priors", "predictions", "model"
]

_MOST_DOUBTFUL = 2
_POOLED = " Each colour pools the draws of several fits, so its spread includes their differences."


class Catalogue:
    """A fault in a model costs only the figures that depend on it, and is kept in `faults`."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.plots: dict[str, Plot] = {}
        self.sections: dict[str, Section] = {}
        self.faults: list[tuple[Section, str]] = []
        usable = [fit for fit in results.fits if fit.count]
        if len(results.fits) > 1:
            usable = [fit for fit in usable if fit.status != "failed"]
            self._study(usable)
        elif usable:
            for name, plot in vector_plots(usable[0]).items():
                self._add("summary", name, plot, self._including(usable))
        self._distributions(usable)
        with self._excusing("model", "The model's figures"):
            for model, study in results.families("figures"):
                with self._excusing("model", f"The figures of {type(model).__name__}"):
                    self._own(guarded(model.figures, study), study)

    def _study(self, fits: Sequence[Fit]) -> None:
        self._add("summary", "estimates", estimates_plot(self.results, fits), self._including(fits))
        if self.results.manifest["sweep"]:
            self._add("comparison", "comparison", comparison_plot(self.results))
        doubtful = [fit for fit in self.results.fits if fit.status not in TRUSTED and _has_spread(fit)]
        for number, fit in enumerate(doubtful[:_MOST_DOUBTFUL], 1):
            alone, which = [Series("", [fit], "C0")], f" This is the fit of {describe(fit.labels)}."
            self._add("attention", f"attention_{number}_corner", corner_plot(alone), which)
            self._add("attention", f"attention_{number}_trace", trace_plot(fit), which)
            self._add("attention", f"attention_{number}_history", history_plot(alone), which)

    def _distributions(self, fits: Sequence[Fit]) -> None:
        names = _colouring(self.results, fits)
        series, key, note = gathered(fits, names), ", ".join(names), self._including(fits)
        if len(series) > MOST_SERIES:
            note = f" It shows the first {MOST_SERIES} of {len(series):,} variants.{note}"
            series = series[:MOST_SERIES]
        spread = [replace(it, fits=[fit for fit in it.fits if _has_spread(fit)]) for it in series]
        if spread := [it for it in spread if it.fits]:
            pooled = _POOLED * any(len(it.fits) > 1 for it in spread)
            self._add("posterior", "corner", corner_plot(spread, key), pooled + note)
            self._add("priors", "prior_posterior", prior_and_posterior(spread, key), pooled + note)
        if len(fits) == 1:
            self._add("sampling", "trace", trace_plot(fits[0]))
        self._add("sampling", "history", history_plot(series, key), note)
        with self._excusing("predictions", "The predictions"):
            self._add("predictions", "predictive", predictive_plot(self.results, series, key), note)

    def _own(self, plots: Mapping[str, Plot], study: Study) -> None:
        if not isinstance(plots, Mapping) or not all(isinstance(it, Plot) for it in plots.values()):
            raise ModelError("`figures` must return a dict of Plot(caption, draw) by name.")
        note = self._including(study.fits)
        for name, plot in plots.items():
            self._add("model", str(name), plot, note)

    def _add(self, section: Section, name: str, plot: Plot | None, note: str = "") -> None:
        """A name is also a file's, so it is made plain and distinct, whatever the case of its letters."""
        if plot is None:
            return
        plain = "".join(it if it.isalnum() or it in "-_" else "_" for it in name)[:60] or "figure"
        taken, name, number = {it.casefold() for it in self.plots}, plain, 1
        while name.casefold() in taken:
            name = f"{plain}_{(number := number + 1)}"
        self.plots[name], self.sections[name] = replace(plot, caption=f"{plot.caption}{note}"), section

    def _including(self, fits: Sequence[Fit | Fitted]) -> str:
        """A figure gets copied out of the page, so its caption says when it rests on doubtful fits."""
        count = sum(fit.status not in TRUSTED for fit in fits)
        if count and len(self.results.fits) == 1:
            return " The fit is not to be trusted."
        return f" It includes {count:,} unconverged fit{'s' * (count > 1)}." if count else ""

    @contextmanager
    def _excusing(self, section: Section, what: str) -> Iterator[None]:
        try:
            with blaming("the model"):
                yield
        except InputError as error:
            self.faults.append((section, f"{what} could not be made: {error}"))


def _colouring(results: Results, fits: Sequence[Fit]) -> list[str]:
    """The labels that get colours: those of a few fits, or else of the sweep, or else of `keep`."""
    sweep, by, keep = (varying(fits, results.manifest[key]) for key in ("sweep", "by", "keep"))
    if len(fits) <= MOST_SERIES:
        return sweep + by
    return sweep or (keep if len(gathered(fits, keep)) <= MOST_SERIES else [])


def _has_spread(fit: Fit) -> bool:
    return bool(fit.free) and fit.count >= FEWEST_DRAWS


def plots(results: Results) -> Mapping[str, Plot]:
    return Catalogue(results).plots


def draw(results: Results, name: str) -> Figure:
    catalogue = Catalogue(results)
    if name not in catalogue.plots:
        causes = (fault for _, fault in catalogue.faults)
        raise InputError("\n".join([str(unknown("figure", name, catalogue.plots)), *causes]))
    with blaming(f"the figure {name}"):
        return render(catalogue.plots[name])
