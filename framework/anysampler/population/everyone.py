"""A hierarchy's data: the table, split into people and their cells, each prepared by the user's model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Data
from anysampler.core.calls import Calls, Spread, guarded
from anysampler.core.errors import InputError, within
from anysampler.core.model import Model
from anysampler.core.prior import Prior
from anysampler.core.table import Table
from anysampler.population.design import Design
from anysampler.population.layout import Layout
from anysampler.population.links import Link
from anysampler.population.person import Cell, Person, Unlinker

MOST_COORDINATES = 12


@dataclass
class Everyone:
    """A hierarchy's `data`."""

    table: Table
    design: Design
    layout: Layout
    people: list[Person]
    fitted: "Everyone | None" = None
    """For new rows, those that were fitted."""
    spread: Spread = map

    def cells(self) -> Iterator[Cell]:
        return (cell for person in self.people for cell in person.cells)

    def condition(self, rows: Array) -> dict[str, Any]:
        """A cell's values of what varies within people."""
        return {name: self.table[name][rows[0]].item() for name in self.design.varying}


def gather(
    everyone: Everyone,
    one: Model,
    over: str,
    links: Mapping[str, Mapping[str, Sequence[Any]]],
    vectors: Mapping[str, list[str]],
) -> list[Person]:
    """Its `people`. `vectors` has the labels of the model's vector parameters."""
    design, coordinates, own = everyone.design, everyone.layout.coordinates, own_columns(one, everyone.table)
    if len(coordinates) > MOST_COORDINATES:
        raise InputError(
            f"[population]: {len(coordinates)} values for each {over} is past the limit of "
            f"{MOST_COORDINATES}. Fix some parameters, or drop effects that vary within people."
        )
    owner = np.array([[it.entry == entry for of in links.values() for entry in of] for it in coordinates])
    earlier, unlinker = _by_cell(everyone.fitted) if everyone.fitted else {}, _unlinker(links)
    people = [Person(label, [], unlinker) for label in design.people]
    for at, (index, rows) in enumerate(zip(design.person_of_cell, design.rows, strict=True)):
        person, part, condition = people[index], own.subset(rows), everyone.condition(rows)
        with within(", ".join(f"{name} {x}" for name, x in {over: person.label, **condition}.items())):
            if (key := (person.label, *condition.values())) in earlier:
                data = guarded(one.prepare_prediction, part, earlier[key])
            else:
                _require_same_entries(one, data := guarded(one.prepare, part), vectors)
        values = np.array([design.within[it.within][at] if it.within else 1 for it in coordinates])
        calls = Calls(one, data, len(rows), frozenset(vectors))
        person.cells.append(Cell(calls, owner * values[:, None], rows))
    return people


def own_columns(one: Model, table: Table) -> Table:
    wanted = one.table_columns()
    columns = {name: x for name, x in table.items() if name in wanted}
    return Table(columns, table.origin, table.lines, table.headers, table.files)


def _unlinker(links: Mapping[str, Mapping[str, Sequence[Any]]]) -> Unlinker:
    ends = np.cumsum([0, *map(len, links.values())]).tolist()
    return Unlinker(
        [Link(*fields) for it in links.values() for fields in it.values()],
        {name: slice(*ends[at : at + 2]) for at, name in enumerate(links)},
    )


def _by_cell(fitted: Everyone) -> dict[tuple[Any, ...], Data]:
    return {
        (it.label, *fitted.condition(cell.rows).values()): cell.calls.data
        for it in fitted.people
        for cell in it.cells
    }


def _require_same_entries(one: Model, data: Data, vectors: Mapping[str, list[str]]) -> None:
    """A model that numbers the labels in its rows would give a person who lacks one the wrong entries."""
    priors: Mapping[str, Any] = {}
    with suppress(InputError), np.errstate(all="ignore"):  # A few rows may not be enough to set a prior by.
        priors = guarded(one.priors, data) if vectors else {}
    for name, entries in vectors.items():
        if isinstance(it := priors.get(name), Prior) and it.entries and it.entries != entries:
            raise InputError(
                f"these rows give {name} the entries {', '.join(it.entries)}, but everyone's give it "
                f"{', '.join(entries)}. Make the labels an option of the model, and fill it in `resolve`."
            )
