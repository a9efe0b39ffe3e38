"""Which figures a result has, by name and by section of the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from itertools import product
from typing import Any, Literal, TypeAlias

from matplotlib.figure import Figure

from anysampler.core.arrays import spaced
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, ModelError, blaming, unknown, within
from anysampler.core.outputs import Plot, Posterior, Study
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED
from anysampler.planning.figures import Predictive, report_options
from anysampler.planning.plan import describe
from anysampler.report.canvas import render
from anysampler.report.choices import choosing, insisting, known
from anysampler.report.comparison import comparison_plots
from anysampler.report.effects import correlations_plot, effects_plot
from anysampler.report.histories import history_plot, trace_plot
from anysampler.report.marks import footnote
from anysampler.report.overview import estimates_plot
from anysampler.report.people import curves_plot, individuals_plot, shrinkage_plot
from anysampler.report.populations import Fitted
from anysampler.report.posterior import corner_plot, prior_and_posterior
from anysampler.report.predictive import Check
from anysampler.report.quantities import FEWEST_DRAWS, MOST_SERIES, Series, gathered, heading, varying
from anysampler.report.replicas import MOST_FITS, responses
from anysampler.report.vectors import entries_plot, position_plots
from anysampler.results.recognition import ChangedModel
from anysampler.results.run import Run

Section: TypeAlias = Literal[
    "attention",
    "summary",
    "comparison",
    "individuals",
    "posterior",
    "sampling",
    "priors",
    "predictions",
    "model",
]

_MOST_DOUBTFUL, _MOST_POPULATIONS = 2, 3
_POOLED = " Each colour pools the draws of several fits, so its spread includes their differences."


class Catalogue:
    """A fault in a model costs only the figures that depend on it, and is kept in `faults`."""

    def __init__(self, results: Run) -> None:
        self.results = results
        self.plots: dict[str, Plot] = {}
        self.sections: dict[str, Section] = {}
        self.faults: list[tuple[Section, str]] = []
        self.options = report_options(results.manifest.get("report", {}))
        self.checks: dict[str, Check] = {}
        self.refusal: InputError | None = None
        """Why the model cannot be used at all."""
        usable = [fit for fit in results.fits if fit.count]
        variants = [it.fits for it in gathered(usable, results.manifest["sweep"])]
        sample = [fits[at] for fits in variants for at in spaced(len(fits), MOST_FITS)]
        try:
            with blaming("the model"):
                self.results = results = results.checking_on_use(sample + [it for it in usable if it.people])
        except InputError as error:
            self.refusal = error
            self.faults.append(
                ("model", f"The predictions and the model's figures could not be made: {error}")
            )
        with self._excusing("summary", "The figures of the population"):
            self._populations([fit for fit in usable if fit.people and _has_spread(fit)])
        if len(results.fits) > 1:
            self._study(usable)
        elif usable:
            for name, plot in position_plots(usable[0]).items():
                self._add("summary", name, plot, usable)
            self._add("summary", "entries", choosing(partial(entries_plot, usable[0]), ()), usable)
        with self._excusing("posterior", "The figures of parameters"):
            self._distributions(usable)
        with self._excusing("predictions", "The predictions"):
            self._predictions([] if self.refusal else usable)
        with self._excusing("model", "The model's figures"):
            for model, study in () if self.refusal else results.families("figures"):
                with self._excusing("model", f"The figures of {type(model).__name__}"):
                    self._own(guarded(model.figures, study), study)

    def _populations(self, fits: Sequence[Fit]) -> None:
        names, usual = varying(fits, self.results.label_names), self._parameters(fits)
        fitted = [Fitted(self.results, fit, names) for fit in fits[:MOST_SERIES]]
        note = f" It shows the first {MOST_SERIES} of {len(fits):,} fits." * (len(fits) > MOST_SERIES)
        effects = choosing(insisting(partial(effects_plot, fitted, heading(names)), fits), usual)
        self._add("summary", "effects", effects, fits[:MOST_SERIES], note)
        figures: list[tuple[Section, str, Callable[..., Plot | None]]] = [
            ("summary", "population", curves_plot),
            ("summary", "correlations", correlations_plot),
            ("individuals", "individuals", individuals_plot),
            ("individuals", "shrinkage", shrinkage_plot),
        ]
        for (section, name, make), (number, it) in product(figures, enumerate(fitted[:_MOST_POPULATIONS], 1)):
            plot, which = choosing(insisting(partial(make, it), fits), usual), describe(it.fit.labels)
            if plot and len(self.results.fits) > 1:
                plot, name = _with_footnote(plot, which, "0.35"), f"{name}_{number}"
                plot = replace(plot, caption=f"{plot.caption} This is the fit of {which}.")
            self._add(section, name, plot, [it.fit])

    def _study(self, fits: Sequence[Fit]) -> None:
        estimates = choosing(partial(estimates_plot, self.results, fits), self._parameters(fits))
        self._add("summary", "estimates", estimates, fits)
        for name, plot in comparison_plots(self.results).items():
            self._add("comparison", name, plot)
        doubtful = [fit for fit in self.results.fits if fit.status not in TRUSTED and _has_spread(fit)]
        for number, fit in enumerate(doubtful[:_MOST_DOUBTFUL], 1):
            alone, which = [Series("", [fit], "C0")], f" This is the fit of {describe(fit.labels)}."
            for name, make in {
                "corner": partial(corner_plot, alone, ""),
                "trace": partial(trace_plot, fit),
            }.items():
                self._add("attention", f"attention_{number}_{name}", choosing(make, ()), [fit], which)
            self._add("attention", f"attention_{number}_history", history_plot(alone), [fit], which)

    def _distributions(self, fits: Sequence[Fit]) -> None:
        names = _colouring(self.results, fits)
        series, key, note = gathered(fits, names), heading(names), ""
        if len(series) > MOST_SERIES:
            note = f" It shows the first {MOST_SERIES} of {len(series):,} variants."
            series = series[:MOST_SERIES]
        spread = [replace(it, fits=[fit for fit in it.fits if _has_spread(fit)]) for it in series]
        if spread := [it for it in spread if it.fits]:
            pooled = _POOLED * any(len(it.fits) > 1 for it in spread)
            usual = self._parameters([fit for it in spread for fit in it.fits])
            corner = choosing(partial(corner_plot, spread, key), usual)
            self._add("posterior", "corner", corner, fits, pooled + note)
            priors = choosing(partial(prior_and_posterior, spread, key), usual)
            self._add("priors", "prior_posterior", priors, fits, pooled + note)
        if len(fits) == 1:
            self._add(
                "sampling", "trace", choosing(partial(trace_plot, fits[0]), self._parameters(fits)), fits
            )
        self._add("sampling", "history", history_plot(series, key), fits, note)

    def _predictions(self, fits: Sequence[Fit]) -> None:
        names = varying(fits, self.results.manifest["sweep"])
        every = [it for it in gathered(fits, names) if responses(self.results, it.fits[0])]
        note = f" It shows the first {MOST_SERIES} of {len(every):,} variants." * (len(every) > MOST_SERIES)
        for number, options in enumerate([Predictive(), *self.options.checks()] if every else []):
            name = f"predictive_{number}" if number else "predictive"
            self.checks[name] = Check(self.results, every[:MOST_SERIES], heading(names), options)
            self._add("predictions", name, self.checks[name].plot(), fits, note)

    def _parameters(self, fits: Sequence[Fit]) -> list[str]:
        """Those of the config that these fits have."""
        return known(fits, self.options.parameter_names)

    def _own(self, plots: Mapping[str, Plot], study: Study) -> None:
        if not isinstance(plots, Mapping) or not all(isinstance(it, Plot) for it in plots.values()):
            raise ModelError("`figures` must return a dict of Plot(caption, draw) by name.")
        for name, plot in plots.items():
            self._add("model", str(name), plot, plot.fits or study.fits)

    def _add(
        self,
        section: Section,
        name: str,
        plot: Plot | None,
        fits: Sequence[Fit | Posterior] = (),
        note: str = "",
    ) -> None:
        """A name is also a file's, so it is made plain and distinct, whatever the case of its letters."""
        if plot is None:
            return
        plain = "".join(it if it.isalnum() or it in "-_" else "_" for it in name)[:60] or "figure"
        taken, name, number = {it.casefold() for it in self.plots}, plain, 1
        while name.casefold() in taken:
            name = f"{plain}_{(number := number + 1)}"
        # A figure gets copied out of the page, so it says itself when it rests on doubtful fits.
        # The people of a population count as one fit.
        statuses = {tuple(fit.labels[it] for it in self.results.label_names): fit.status for fit in fits}
        if count := sum(status not in TRUSTED for status in statuses.values()):
            doubt = f"It includes {count:,} unconverged fit{'s' * (count > 1)}."
            doubt = doubt if len(statuses) > 1 else "The fit is unconverged, and not to be trusted."
            plot, note = _with_footnote(plot, doubt, "#c23b00"), f"{note} {doubt}"
        self.plots[name], self.sections[name] = replace(plot, caption=f"{plot.caption}{note}"), section

    @contextmanager
    def _excusing(self, section: Section, what: str) -> Iterator[None]:
        try:
            with blaming("the model"):
                yield
        except InputError as error:
            self.refusal = error if isinstance(error, ChangedModel) else self.refusal
            self.faults.append((section, f"{what} could not be made: {error}"))


def _with_footnote(plot: Plot, text: str, colour: str) -> Plot:
    @wraps(plot.draw)
    def draw(figure: Figure, **options: Any) -> None:
        plot.draw(figure, **options)
        footnote(figure, text, colour)

    return replace(plot, draw=draw)


def _colouring(results: Run, fits: Sequence[Fit]) -> list[str]:
    """The labels that get colours: those of a few fits, or else of the sweep, or else of `keep`."""
    sweep, by, keep = (varying(fits, results.manifest[key]) for key in ("sweep", "by", "keep"))
    if len(fits) <= MOST_SERIES:
        return sweep + by
    return sweep or (keep if len(gathered(fits, keep)) <= MOST_SERIES else [])


def _has_spread(fit: Fit) -> bool:
    return bool(fit.free) and fit.count >= FEWEST_DRAWS


def plots(results: Run) -> Mapping[str, Plot]:
    return Catalogue(results).plots


def draw(results: Run, name: str, options: Mapping[str, Any] = {}) -> Figure:
    catalogue = Catalogue(results)
    if name not in catalogue.plots:
        causes = (fault for _, fault in catalogue.faults)
        raise InputError("\n".join([str(unknown("figure", name, catalogue.plots)), *causes]))
    with blaming(f"the figure {name}"), within(f"the figure {name}"):
        return render(catalogue.plots[name].having(options))
