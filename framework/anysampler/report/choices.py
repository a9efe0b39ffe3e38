"""Which parameters a figure shows: those that the user chose, or else some, with a note of the rest."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from matplotlib.figure import Figure

from anysampler.core.errors import InputError, unknown
from anysampler.core.outputs import Plot
from anysampler.core.plotting import chosen, stands_for
from anysampler.fitting.fit import Fit
from anysampler.fitting.summary import entry_names
from anysampler.report.marks import footnote
from anysampler.report.quantities import Quantity, scaled

_Maker: TypeAlias = Callable[[str | Sequence[str]], Plot | None]

_MOST_NAMED = 8


def picked(fits: Sequence[Fit], parameters: str | Sequence[str]) -> list[Quantity]:
    """In a population, a parameter's name means its mean, sd and effects. People must be named singly."""
    every: dict[str, Quantity] = {}
    asked = _each(parameters)
    for fit in fits if parameters else ():
        for name in fit.draws:
            entries = fit.entries[name]
            for at, plain in enumerate(entry_names(name, entries)):
                singly = name in fit.personal or (fit.people and name not in fit.free)
                if plain not in every and (not singly or plain in asked):
                    every[plain] = Quantity(name, entries[at] if entries else None, at)
    return [scaled(every[it], fits) for it in chosen(list(every), parameters)]


def _each(parameters: str | Sequence[str]) -> list[str]:
    return (
        [parameters] if isinstance(parameters, str) or not isinstance(parameters, Iterable) else [*parameters]
    )


def known(fits: Sequence[Fit], parameters: Sequence[str]) -> list[str]:
    """Those of the names that these fits have."""
    own = ([name, *entry_names(name, fit.entries[name])] for fit in fits if parameters for name in fit.draws)
    every = {name for names in own for name in names}
    return [name for name in parameters if any(stands_for(name, it) for it in every)]


def insisting(make: _Maker, fits: Sequence[Fit]) -> _Maker:
    """For a figure that passes over the names that it has no use for, so that a misspelt one is refused."""

    def checked(parameters: str | Sequence[str]) -> Plot | None:
        asked = list(map(str, _each(parameters)))
        for name in set(asked) - set(known(fits, asked)):
            raise unknown("parameter", name, (it for fit in fits for it in fit.draws))
        return make(asked)

    return checked


def omitted(fits: Sequence[Fit], shown: Sequence[Quantity]) -> list[str]:
    """The free parameters that are not shown in full."""
    seen, missed = {(it.name, it.entry) for it in shown}, dict[str, None]()
    for fit in fits:
        for name in (it for it in fit.free if it not in fit.personal):
            entries: Sequence[str | None] = fit.entries[name] or [None]
            if name not in missed and not all((name, it) in seen for it in entries):
                missed[name] = None
    return [f"the rest of {it}" if any(it == name for name, _ in seen) else it for it in missed]


def noting(plot: Plot, missed: Sequence[str]) -> Plot:
    """A figure gets copied out of the page, so it says itself what it leaves out."""
    if not missed:
        return plot
    more = f" and {len(missed) - _MOST_NAMED:,} more" * (len(missed) > _MOST_NAMED)
    note = f"Not shown: {', '.join(missed[:_MOST_NAMED])}{more}."

    def draw(figure: Figure) -> None:
        plot.draw(figure)
        footnote(figure, note)

    return Plot(f"{plot.caption} {note} Choose others with `parameters`.", draw)


def choosing(make: _Maker, usual: Sequence[str]) -> Plot | None:
    """The figure of the `usual` parameters, with the option to draw others."""
    if (plot := make(usual)) is None:
        return None

    def draw(figure: Figure, *, parameters: str | Sequence[str] = ()) -> None:
        if (own := make(parameters) if parameters else plot) is None:
            raise InputError(f"it has nothing to show of {parameters!r}.")
        own.draw(figure)

    return Plot(plot.caption, draw)
