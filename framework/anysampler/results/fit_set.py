"""The fits of a study, and the tables made from them."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, Self

from anysampler.core.arrays import Array, Params
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, unknown
from anysampler.core.model import Model
from anysampler.core.outputs import Posterior, Study
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED
from anysampler.fitting.stacking import rows_of as rows_of
from anysampler.fitting.stacking import stacked
from anysampler.fitting.summary import STATISTICS
from anysampler.planning.plan import FIT_COLUMNS
from anysampler.population.model import Hierarchy
from anysampler.results.compare import COLUMNS, comparison
from anysampler.results.frequencies import model_selection, selectable
from anysampler.results.labels import meant, typed
from anysampler.results.people import by_person
from anysampler.results.recognition import Models
from anysampler.results.statuses import pooled_statuses, warn_if_untrusted, with_status, worst

if TYPE_CHECKING:
    from pandas import DataFrame


class _Unread(Posterior):
    """It gets its draws when they are asked for, so that a study's are never all in memory."""

    def __getattr__(self, name: str) -> Any:
        return self.read() if name == "p" else object.__getattribute__(self, name)

    def __reduce__(self) -> Any:
        return Posterior, (self.labels, self.status, self.model, self.data, self.p)


class FitSet:
    def __init__(
        self,
        manifest: dict[str, Any],
        fits: list[Fit],
        study_tables: dict[str, Params],
        models: Models,
        folder: Path | None,
    ) -> None:
        self.manifest = manifest
        self.fits = fits
        self.study_tables = study_tables
        self.folder = folder
        self.models = models
        self._all_fits = fits
        self._texts: dict[str, set[str]] = {}
        self._selected = False
        self._unchecked: set[int] = set()
        self._latest: tuple[Fit, Params] | None = None

    @property
    def label_names(self) -> list[str]:
        return [*self.manifest["sweep"], *self.manifest["by"], *self.manifest["keep"]]

    @property
    def status(self) -> str:
        """The worst of the fits' statuses."""
        return worst(fit.status for fit in self.fits)

    @property
    def trusted(self) -> bool:
        return self.status in TRUSTED

    @property
    def fit(self) -> Fit:
        """The only fit."""
        if len(self.fits) > 1:
            example = ", ".join(f"{key!r}: {value!r}" for key, value in self.fits[0].labels.items())
            raise InputError(f"there are {len(self.fits):,} fits. Choose one, as in .select({{{example}}}).")
        return self.fits[0]

    @property
    def draws(self) -> dict[str, Array]:
        """The only fit's draws by name: ``(draws,)`` for a scalar, ``(draws, k)`` for a vector, and so on."""
        if not self.fit.draws and self.fit.status not in TRUSTED:
            raise InputError(f"the fit has no draws: {self.fit.message}")
        warn_if_untrusted(self.fits)
        return {
            name: x.reshape(-1, *map(len, self.fit.labels_of(name))) for name, x in self.fit.draws.items()
        }

    def select(self, labels: Mapping[str, Any] = {}, /, **named: Any) -> Self:
        """The fits with these labels, or with any in a list. `fit_to` or `model` will do for a swept key."""
        chosen = copy.copy(self)
        chosen._selected = True
        for key, wanted in {**labels, **named}.items():
            names = [it for it in self.label_names if it == key]
            names = names or [
                it for it in self.manifest["sweep"] if it == f"{key}.name" or it.endswith(f".{key}")
            ]
            if len(names) != 1:
                raise unknown("label", key, self.label_names)
            present = dict.fromkeys(fit.labels[names[0]] for fit in chosen.fits)
            several = isinstance(wanted, Iterable) and not isinstance(wanted, str | Mapping)
            values = {self._meant(names[0], it, present) for it in (wanted if several else [wanted])}
            for value in values - present.keys():
                raise unknown(f"value of {names[0]}", value, present)
            chosen.fits = [fit for fit in chosen.fits if fit.labels[names[0]] in values]
        return chosen

    def among(self, fits: list[Fit]) -> Self:
        part = copy.copy(self)
        part.fits = fits
        return part

    def _meant(self, key: str, value: Any, present: Collection[str]) -> str:
        """A swept class answers to its name, with or without its file."""
        text, (kind, _, option) = meant(value, present), key.partition(".")
        if text in present or key not in self.manifest["sweep"] or option != "name":
            return text
        names = {it["labels"][key]: it.get(kind, {}).get("name", "") for it in self.manifest["variants"]}
        tails = {it: PureWindowsPath(names[it]).name for it in present}
        found = [
            it for it, tail in tails.items() if PureWindowsPath(text).name in (tail, tail.split(":")[-1])
        ]
        return found[0] if len(found) == 1 else text

    # Tables

    def summary(self) -> DataFrame:
        return self.table("summary")

    def table_names(self) -> list[str]:
        compared = ["comparison", "comparison_counts"] if self.manifest["sweep"] else []
        if compared and selectable(self.fits, self.manifest["by"]):
            compared.append("model_selection")
        own = (name for fit in self.fits for name in fit.tables)
        return list(dict.fromkeys(["summary", "fits", *compared, *own, *self.study_tables]))

    def table(self, name: str) -> DataFrame:
        """Any table of the run folder, by its name without ``.csv``."""
        return self.typed(self.text_table(name))

    def typed(self, frame: DataFrame, others: bool = False) -> DataFrame:
        """With labels, and text columns of the data such as IDs, in the type that suits the whole study."""
        for fit in () if self._texts else self._all_fits:
            columns = {name: x.tolist() for name, x in fit.table.items() if x.dtype.kind == "U"}
            for name, texts in (columns | {name: [text] for name, text in fit.labels.items()}).items():
                self._texts.setdefault(name, set()).update(texts)
        return typed(frame, self._texts, others)

    def text_table(self, name: str) -> DataFrame:
        """A table as it is written, with its labels as text."""
        frame = self._bare_table(name)
        if name in ("fits", "comparison_counts", "model_selection"):
            return frame
        if name == "comparison":
            return with_status(frame, (fit.status for fit in self.fits))
        if name != "summary" and name in self.study_tables:
            return with_status(frame, pooled_statuses(frame, self._all_fits))
        parts = [(fit, fit.summary if name == "summary" else fit.tables.get(name, {})) for fit in self.fits]
        return with_status(frame, (fit.status for fit, table in parts for _ in range(rows_of(table))))

    def _bare_table(self, name: str) -> DataFrame:
        from pandas import DataFrame

        if name not in self.table_names():
            raise unknown("table", name, self.table_names())
        if name == "summary":
            parts = [(fit.labels, fit.summary) for fit in self.fits if fit.summary]
            return stack(parts) if parts else DataFrame(columns=[*self.label_names, "parameter", *STATISTICS])
        if name == "fits":
            rows = [
                fit.labels | {column: getattr(fit, column) for column in FIT_COLUMNS} for fit in self.fits
            ]
            numbers = {it: float for it in FIT_COLUMNS if it.startswith(("tolerance", "log_evidence"))}
            return DataFrame(rows).astype(numbers).round({"seconds": 3})
        if name == "comparison":
            return DataFrame(comparison(self.fits, self.manifest["by"])).astype(COLUMNS)
        if name == "model_selection":
            return DataFrame(model_selection(self.fits, self.manifest["sweep"], self.manifest["by"]))
        if name == "comparison_counts":
            grouped = self._bare_table("comparison").groupby(
                [*self.manifest["sweep"], *self.manifest["keep"]], sort=False
            )
            return grouped["best"].agg(best="sum", compared="count").reset_index()
        if name not in self.study_tables:
            return stack([(fit.labels, fit.tables[name]) for fit in self.fits if name in fit.tables])
        frame = DataFrame(self.study_tables[name])
        for key in frame.columns.intersection(self.label_names) if self._selected else ():
            frame = frame[frame[key].isin({fit.labels[key] for fit in self.fits})].reset_index(drop=True)
        return frame

    # Whatever needs the model's code

    def model(self, variant: int) -> Model:
        return self.models[variant]

    def require_same_models(self) -> None:
        """Refuse to go on with a model that does not compute what it did when it was fitted."""
        for fit in self.fits:
            if fit.count:
                self.models.require_unchanged(fit)

    def checking_on_use(self, fits: Iterable[Fit]) -> Self:
        """Check the model of these fits now, and of any other before it is given that fit's draws."""
        checking = copy.copy(self)
        checking._latest, checking._unchecked = None, set(map(id, self.fits))
        for fit in fits:
            checking._check(fit)
        return checking

    def _check(self, fit: Fit) -> None:
        if id(fit) in self._unchecked:
            self.models.require_unchanged(fit)
            self._unchecked.remove(id(fit))

    def posterior(self, fit: Fit) -> Posterior:
        model = self.models.of(fit)
        fitted = _Unread(fit.labels, fit.status, model, guarded(model.prepare, Table(fit.table)), {})
        del vars(fitted)["p"]
        vars(fitted)["read"] = partial(self._params, fit)
        return fitted

    def _params(self, fit: Fit) -> Params:
        latest = self._latest
        if latest is None or latest[0] is not fit:
            self._check(fit)
            latest = self._latest = fit, fit.params()
        return latest[1]

    def families(self, method: str) -> Iterator[tuple[Model, Study]]:
        """For each implementation of an output method among the models, one such model and its fits.

        A population counts as a fit of each of its people.
        """
        members: dict[object, list[tuple[Fit, Posterior]]] = {}
        for fit in (it for it in self.fits if it.count):
            model = self.model(fit.variant)
            one = model.one if isinstance(model, Hierarchy) else model
            if one.defines(method):
                fitted = self.posterior(fit)
                design = fitted.data["everyone"].design if isinstance(model, Hierarchy) else None
                split = design and (fitted.model.over, *design.varying)
                members.setdefault((getattr(type(one), method), split), []).append((fit, fitted))
        for found in members.values():
            family = self.among([fit for fit, _ in found])
            sweep, by, keep = (tuple(self.manifest[key]) for key in ("sweep", "by", "keep"))
            study = Study([fitted for _, fitted in found], sweep, by, keep, family._bare_table)
            study = by_person(study) if isinstance(study.fits[0].model, Hierarchy) else study
            yield study.fits[0].model, study


def stack(parts: Sequence[tuple[Mapping[str, str], Mapping[str, Any]]]) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(stacked(parts))
