"""population.csv and individuals.csv, which set out the rows of a fit's summary."""

from collections.abc import Iterator

import numpy as np

from anysampler.core.arrays import Params
from anysampler.core.outputs import Columns
from anysampler.fitting.summary import STATISTICS, entry_names
from anysampler.population.layout import CORRELATION, Coordinate, Layout
from anysampler.population.links import Link

POPULATION, INDIVIDUALS = "population", "individuals"
TYPICAL, NATURAL = "typical", "natural"
_TAKEN = {"parameter", *STATISTICS, "lone", "scale", "status"}


def typical(layout: Layout, p: Params) -> Params:
    """Each mean, back in its parameter's units."""
    return {it.name(TYPICAL): it.link.to_units(p[it.name("mean")]) for it in layout.varying if not it.within}


def scale_of(link: Link) -> str:
    """The link's name, with its bounds where they are not the usual ones."""
    if link.low is None:
        return NATURAL if link.high is None else f"minus log below {link.high:g}"
    if link.high is None:
        return "log" + f" above {link.low:g}" * (link.low != 0)
    return "logit" + f" from {link.low:g} to {link.high:g}" * ((link.low, link.high) != (0, 1))


def base_of(layout: Layout, coordinate: Coordinate) -> Coordinate:
    """The coordinate of the entry that an effect is on."""
    return next(it for it in layout.varying if it.entry == coordinate.entry)


def population_table(layout: Layout, summary: Params) -> Columns:
    """What is fixed has no row."""
    places = _places(summary)
    rows = [row for row in _quantities(layout, places) if row[3] in places]
    parameter, quantity, scale = (np.array([row[at] for row in rows], str) for at in range(3))
    statistics = {key: summary[key][[places[row[3]] for row in rows]] for key in STATISTICS}
    return {"parameter": parameter, "quantity": quantity, **statistics, "scale": scale}


def _quantities(layout: Layout, places: dict[str, int]) -> Iterator[tuple[str, str, str, str]]:
    """Each row's parameter, quantity and scale, and its name in the summary."""
    for base in (it for it in layout.varying if not it.within):
        scale = scale_of(base.link)
        if base.name("mean") in places:
            yield base.entry, TYPICAL, NATURAL, base.name(TYPICAL)
        own = [it for it in layout.varying if it.entry == base.entry]
        for it in own:
            effects = [effect.name for effect in it.effects]
            for quantity in [*effects, it.sd] if it.within else ["mean", "sd", *effects[1:]]:
                yield it.entry, quantity, scale, it.name(quantity)
    for it in layout.shared:
        yield it.entry, TYPICAL, NATURAL, it.entry
    for first, second in layout.pairs:
        name = f"{CORRELATION}[{first.title}, {second.title}]"
        yield first.title, f"{CORRELATION}[{second.title}]", "", name


def individuals_table(layout: Layout, over: str, people: list[str], summary: Params, lone: Params) -> Columns:
    places = _places(summary)
    free = [it for it in layout.varying if entry_names(it.own, people[:1])[0] in places]
    rows = np.array([[places[name] for name in entry_names(it.own, people)] for it in free], int).T.ravel()
    alone = [lone.get(it.own, np.full((1, len(people)), np.nan))[0] for it in free]
    scales = [scale_of(base_of(layout, it).link) if it.within else NATURAL for it in free]
    return {
        f"{over}_label" if over in _TAKEN else over: np.repeat(people, len(free)),
        "parameter": np.tile([it.title for it in free], len(people)),
        **{key: summary[key][rows] for key in STATISTICS},
        "lone": np.array(alone).T.ravel(),
        "scale": np.tile(scales, len(people)),
    }


def _places(summary: Params) -> dict[str, int]:
    return {name: at for at, name in enumerate(summary["parameter"].tolist())}
