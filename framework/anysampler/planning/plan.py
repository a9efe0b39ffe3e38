"""From a config to the list of fits, refusing before any work whatever can be refused."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import spaced
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, refusing_exit, unknown, within
from anysampler.core.model import Model
from anysampler.core.plotting import stands_for
from anysampler.core.sampler import State
from anysampler.core.table import Table
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.preflight import preflight
from anysampler.fitting.summary import STATISTICS
from anysampler.planning.config import Config
from anysampler.planning.figures import ReportOptions, report_options
from anysampler.planning.variants import Variant, variants
from anysampler.population.model import Hierarchy
from anysampler.tables import Dataset, Selection, located, read

T = TypeVar("T")

FIT_COLUMNS = ("status", "evaluations", "seconds", "tolerance", "log_evidence", "log_evidence_se", "message")
_TAKEN = {*FIT_COLUMNS, *STATISTICS, "parameter", "metric", "score", "best", "draw", "low", "high"}
_TAKEN |= {"simplest", "score_diff", "score_diff_se", "free_parameters", "predictive_rmse", "ranking_note"}
_TAKEN |= {"elpd_loo", "elpd_loo_se", "pareto_k", "loo_refits"}
# A variant is refused if it fails on this many groups, spread through the table.
_GROUPS_TRIED = 20


@dataclass(frozen=True)
class Job:
    """All that one fit needs, wherever it runs."""

    index: int
    variant_index: int
    variant: Variant
    labels: dict[str, str]
    table: Table
    identity: int
    """A hash of the labels that set this fit apart, so that its seed is the same in any order."""
    shared: State = field(default_factory=dict)

    def problem(self) -> TableProblem:
        problem = self.variant.problem(self.table)
        problem.shared = self.shared
        return problem

    def seed(self, study_seed: int, stream: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(study_seed, spawn_key=(self.identity, stream))


@dataclass(frozen=True)
class Plan:
    config: Config
    variants: list[Variant]
    selections: list[Selection]
    datasets: list[Dataset]
    """Like `selections`, one for each variant."""
    jobs: list[Job]

    @classmethod
    @refusing_exit()
    def of(cls, config: Config, simulating: bool = False, tried: bool = True) -> "Plan":
        """With `simulating`, the responses may be blank or absent, and the sampler is not checked.

        Without `tried`, a faulty model is not refused: the testing kit reports its faults itself.
        """
        (found, rivals), cache = variants(config), dict[str, Dataset]()
        report = report_options(config.settings.get("report", {}))
        sections = [_data_section(it.get("data", {}), config.base) for _, it in config.combinations()]
        sources, selections = (
            [it[0] for it in sections],
            _beside_populations(found, [it[1] for it in sections]),
        )
        reading = partial(_read, cache, simulating)
        datasets = list(map(reading, found, sources, selections))
        count = sum(len(dataset.groups) for dataset in datasets)
        limits.require_at_most(limits.FITS, count, "fits", "Split the study.")
        found = _restricted(found, datasets, rivals)
        for variant, dataset in zip(found, datasets, strict=True):
            _on_some_group(variant, dataset, _try if tried and not simulating else _build)
        if tried and not simulating:
            with within("[report]"):
                _require_shown(report, found, selections, datasets, rivals)
        return cls.joining(config, found, selections, datasets)

    @classmethod
    def joining(
        cls, config: Config, found: list[Variant], selections: list[Selection], datasets: list[Dataset]
    ) -> "Plan":
        """With a job for each variant and group."""
        jobs: list[Job] = []
        for at, (variant, dataset) in enumerate(zip(found, datasets, strict=True)):
            for group in dataset.groups:
                labels = variant.labels | {column_name(key): value for key, value in group.labels.items()}
                own = [
                    sorted(variant.labels.items()),
                    [group.labels[key] for key in selections[at].by_columns],
                ]
                identity = int.from_bytes(hashlib.sha256(json.dumps(own).encode()).digest()[:16])
                jobs.append(Job(len(jobs), at, variant, labels, group.table, identity))
        return cls(config, found, selections, datasets, jobs)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for dataset in self.datasets for note in dataset.notes))

    @property
    def label_names(self) -> dict[str, list[str]]:
        by, keep = self.selections[0].by_columns, self.selections[0].keep_columns
        return {
            "sweep": list(self.variants[0].labels),
            "by": [*map(column_name, by)],
            "keep": [*map(column_name, keep)],
        }


def column_name(label: str) -> str:
    """A label's column in the outputs, which must not be one of the framework's own."""
    return f"{label}_label" if label in _TAKEN else label


def describe(labels: Mapping[str, str]) -> str:
    return ", ".join(x if key == "model.name" else f"{key} = {x}" for key, x in labels.items())


def _data_section(section: Mapping[str, Any], base: Path) -> tuple[Any, Selection]:
    with within("[data]"):
        for key in section.keys() - {"path", *Selection.declared}:
            raise unknown("option", key, ["path", *Selection.declared])
        source = located(section.get("path"), base)
        if not (isinstance(source, Path | list) or hasattr(source, "keys")):
            raise InputError('it needs the table\'s path, as in path = "trials.csv".')
        return source, Selection(**{key: value for key, value in section.items() if key != "path"})


def _beside_populations(found: list[Variant], selections: list[Selection]) -> list[Selection]:
    """A population's covariates are kept with its people, so they are no labels of the whole fit."""
    covariates = set[str]()
    for variant, selection in zip(found, selections, strict=True):
        if isinstance(model := variant.model, Hierarchy):
            if model.over in selection.by_columns:
                raise InputError(
                    f"[population]: over = {model.over!r} fits everyone together, but `by` under [data] "
                    f"fits each {model.over} alone. Remove it from `by`."
                )
            covariates |= {model.over, *model.covariates()}
    return [
        it.replace(keep=[name for name in it.keep_columns if name not in covariates]) if covariates else it
        for it in selections
    ]


def _read(
    cache: dict[str, Dataset], simulating: bool, variant: Variant, source: Any, selection: Selection
) -> Dataset:
    columns, fill = guarded(variant.model.table_columns), variant.model.responses()
    for name in fill:
        if name not in columns:
            raise InputError(f"the model's response: {unknown('column', name, columns)}")
    key = repr((source if isinstance(source, Path | list) else id(source), selection, columns, fill))
    if key not in cache:
        cache[key] = read(source, selection, columns, fill=fill if simulating else ())
    return cache[key]


def _restricted(found: list[Variant], datasets: list[Dataset], rivals: list[Model]) -> list[Variant]:
    """A setting for a parameter applies to the models that have it, and is an error only if none does."""
    own = [
        _on_some_group(variant, dataset, _parameters)
        for variant, dataset in zip(found, datasets, strict=True)
    ]
    known = dict.fromkeys(name for names in own for name in names)
    for model in rivals:
        with suppress(InputError):  # It may need columns that were not read.
            known |= dict.fromkeys(_on_some_group(replace(found[0], model=model), datasets[0], _parameters))
    for variant in found:
        for section, names in variant.named_parameters().items():
            for name in set(names) - known.keys():
                raise InputError(f"{section}: {unknown('parameter', name, known)}")
    return [variant.restricted(names) for variant, names in zip(found, own, strict=True)]


def _require_shown(
    report: ReportOptions,
    found: list[Variant],
    selections: list[Selection],
    datasets: list[Dataset],
    rivals: list[Model],
) -> None:
    """Refuse a column, response or parameter that the report would look for in vain."""
    responses = [name for variant in found for name in variant.model.responses()]
    for check in report.checks():
        if not any(it.model.defines("simulate") or it.model.defines("predict") for it in found):
            raise InputError("predictive: the model has no `simulate` or `predict` method.")
        for variant, selection, dataset in zip(found, selections, datasets, strict=True):
            for name in check.columns:
                if name not in dataset.groups[0].table and name not in variant.labels:
                    dataset.column(selection.columns.get(name, name), dataset.groups[0])
        headers = [it.sources[name] for it in datasets for name in responses if name in it.sources]
        if check.response not in (None, *responses, *headers):
            raise unknown("response", check.response, responses)
    # The config may name parameters of the rivals that it no longer sweeps.
    if report.parameters and not rivals:
        own = (_on_some_group(*pair, _quantities) for pair in zip(found, datasets, strict=True))
        known = [name for names in own for name in names]
        for name in report.parameter_names:
            if not any(stands_for(name, it) or name.startswith(f"{it}[") for it in known):
                raise unknown("parameter", name, known)


def _quantities(variant: Variant, table: Table) -> list[str]:
    problem = variant.problem(table)
    model, calls, p = problem.model, problem.calls, problem.space.probe
    with np.errstate(all="ignore"):
        derived = calls.quantities(model.derived, p, problem.data)
        return [*p, *derived, *calls.quantities(model.latents, p, problem.data, rng=np.random.default_rng(0))]


def _parameters(variant: Variant, table: Table) -> list[str]:
    if isinstance(variant.model, Hierarchy):
        return variant.model.parameters(table, variant.priors, variant.fixed)
    model = guarded(variant.model.resolve, table, variant.fixed)
    priors = guarded(model.priors, guarded(model.prepare, table))
    # Building the problem explains what is wrong with priors that are not a dict.
    return list(
        priors if isinstance(priors, Mapping) and priors else _build(replace(variant, fixed={}), table)
    )


def _build(variant: Variant, table: Table) -> Mapping[str, Any]:
    return variant.problem(table).space.parameters


def _try(variant: Variant, table: Table) -> None:
    preflight(variant.problem(table), variant.sampler)


def _on_some_group(variant: Variant, dataset: Dataset, attempt: Callable[[Variant, Table], T]) -> T:
    """One group's bad data should fail its own fit, not the study."""
    errors: list[InputError] = []
    for at in spaced(len(dataset.groups), _GROUPS_TRIED):
        try:
            with refusing_exit():
                return attempt(variant, dataset.groups[at].table)
        except InputError as error:
            errors.append(error)
    alike = len(errors) > 1 and len(set(map(str, errors))) == 1
    place = describe(variant.labels | ({} if alike else dataset.groups[0].labels))
    raise type(errors[0])(f"{place}: {errors[0]}" if place else str(errors[0])) from errors[0].__cause__
