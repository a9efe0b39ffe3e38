"""Fits with the table that they came from. A run stores only the columns that the model read."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from anysampler.core.arrays import Params
from anysampler.core.errors import InputError, argument, unknown
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.planning.paths import follow
from anysampler.planning.plan import Plan, column_name
from anysampler.results.fit_set import FitSet
from anysampler.results.labels import natural
from anysampler.tables import Dataset, Group, Selection, Source, header_key, read


class Run(FitSet):
    plan: Plan | None = None
    """Known only in the process that fitted it."""
    source: "Source | None" = None
    """The fitted table, if the user has said where it is."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._numbers: dict[str, dict[str, float]] = {}
        self._originals: dict[str, tuple[Dataset, dict[tuple[str, ...], Group]] | None] = {}

    def original(self, fit: Fit) -> tuple[Dataset, Group] | None:
        """The fit's rows in the user's table, if that can be found with the same data for the model."""
        described = self.manifest["variants"][fit.variant]
        key = repr((described["data"], fit.labels.get("data.path"), self.model(fit.variant).table_columns()))
        if key not in self._originals:
            self._originals[key] = next(filter(None, self._readings(fit)), None)
        if found := self._originals[key]:
            return found[0], found[1][self._group(fit)]
        return None

    def column(self, fit: Fit, name: str) -> Any:
        """A column of the fit's rows: one of the model's, a label, or any other of the user's table."""
        if (values := _named(fit.table, name)) is not None:
            return values
        if (label := fit.labels.get(column_name(name))) is not None:
            return np.full(Table(fit.table).rows, self._amounts(column_name(name)).get(label, label))
        if not (found := self.original(fit)):
            raise InputError(f"{unknown('column', name, [*fit.table, *fit.labels])} {self.absence}")
        dataset, group = found
        mapped = self.manifest["variants"][fit.variant]["data"]["columns"]
        return dataset.column(mapped.get(name, name), group)

    def model_column(self, fit: Fit, name: str) -> str:
        """The model's name for a column that it reads under another, and otherwise `name`."""
        mapped = self.manifest["variants"][fit.variant]["data"]["columns"]
        names = {own: own for own in fit.table}
        sources = {str(mapped[own]): own for own in fit.table if own in mapped}
        return _named(names, name) or _named(sources, name) or name

    @property
    def absence(self) -> str:
        """Why the user's other columns are not at hand."""
        return (
            "A run stores only the columns that the model read, and the fitted table has moved or changed. "
            f"For its other columns, give it as {argument('--table FILE', 'load(folder, table=...)')}."
        )

    def _amounts(self, name: str) -> dict[str, float]:
        """A `keep` label such as an age is a number. One that names groups is not."""
        if name not in self._numbers:
            values = (
                natural(fit.labels[name] for fit in self._all_fits) if name in self.manifest["keep"] else {}
            )
            numeric = values and not any(isinstance(it, bool) for it in values.values())
            self._numbers[name] = values | {"": np.nan} if numeric else {}
        return self._numbers[name]

    def _group(self, fit: Fit) -> tuple[str, ...]:
        return tuple(fit.labels[name] for name in self.manifest["by"])

    def _readings(self, fit: Fit) -> Iterator[tuple[Dataset, dict[tuple[str, ...], Group]] | None]:
        if self.plan:
            yield self._matched(self.plan.datasets[fit.variant], fit.variant)
            return
        selection = Selection(**self.manifest["variants"][fit.variant]["data"])
        columns = self.model(fit.variant).table_columns()
        if self.source is not None:
            if found := self._matched(read(self.source, selection, columns), fit.variant):
                yield found
            raise InputError("the table that was given is not the one that was fitted: its data differ.")
        for source in self._places():
            with suppress(InputError):
                yield self._matched(read(source, selection, columns), fit.variant)

    def _places(self) -> Iterator[Any]:
        for project in dict.fromkeys(self.models.projects):
            files = [follow(project, table["path"]) for table in self.manifest["tables"]]
            if len(files) == 1 or "data.path" in self.manifest["sweep"]:
                yield from files
            if files:
                yield files

    def _matched(self, dataset: Dataset, variant: int) -> tuple[Dataset, dict[tuple[str, ...], Group]] | None:
        size = len(self.manifest["by"])
        groups = {tuple(it.labels.values())[:size]: it for it in dataset.groups}
        for fit in self._all_fits:
            if fit.variant == variant and fit.table:
                group = groups.get(self._group(fit))
                if group is None or not _same(fit.table, group.table):
                    return None
        return dataset, groups


def _named(columns: dict[str, Any], name: str) -> Any:
    """As in a table, an exact name wins over one in another case."""
    alike = (values for own, values in columns.items() if header_key(own) == header_key(name))
    return columns[name] if name in columns else next(alike, None)


def _same(stored: Params, found: Params) -> bool:
    return stored.keys() == found.keys() and all(
        np.array_equal(x, found[name], equal_nan=x.dtype.kind == "f") for name, x in stored.items()
    )
