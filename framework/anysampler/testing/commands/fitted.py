"""The plan of a finished run, made again so that its simulations come from the fitted values."""

from dataclasses import replace
from typing import Any

from anysampler.core.errors import InputError, within
from anysampler.core.prior import PriorSpec
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED
from anysampler.planning.config import Config
from anysampler.planning.paths import followed
from anysampler.planning.plan import Plan, column_name
from anysampler.planning.variants import Variant
from anysampler.registry import registry
from anysampler.results.recognition import prior_from
from anysampler.results.run import Run
from anysampler.tables import Dataset, Group, Selection
from anysampler.testing.designs import FittedJob

_IN_SESSION = "In Python, pass `recover` the result that `fit` or `run` returned."


def fitted_plan(run: Run, seed: int) -> Plan:
    """Of the groups whose fits are all trusted. It needs only what the run stores."""
    run.require_same_models()
    by = run.manifest["by"]
    doubtful = {tuple(map(fit.labels.get, by)) for fit in run.fits if fit.status not in TRUSTED}
    fits = [fit for fit in run.fits if tuple(map(fit.labels.get, by)) not in doubtful]
    if not fits:
        raise InputError("each group has a fit that is not to be trusted, so none can be simulated.")
    members: dict[int, list[Fit]] = {}
    for fit in fits:
        members.setdefault(fit.variant, []).append(fit)
    notes = ["Simulated from the fitted values: each data set from one posterior draw of one fit."]
    notes += [f"Left out {len(doubtful):,} of the groups, for fits not to be trusted."] * bool(doubtful)
    selections = [Selection(**run.manifest["variants"][at]["data"]) for at in members]
    datasets = [
        Dataset([_group(fit, selection) for fit in own], notes)
        for own, selection in zip(members.values(), selections, strict=True)
    ]
    settings = {"seed": seed, "comparison": run.manifest.get("comparison", {})}
    config = Config(
        settings, run.plan.config.base if run.plan else run.models.projects[0], run.manifest["name"]
    )
    plan = Plan.joining(config, [_variant(run, at) for at in members], selections, datasets)
    ordered = (fit for own in members.values() for fit in own)
    jobs = [FittedJob(**vars(job), fitted=fit.params()) for job, fit in zip(plan.jobs, ordered, strict=True)]
    return replace(plan, jobs=list(jobs))


def _group(fit: Fit, selection: Selection) -> Group:
    names, table = (*selection.by_columns, *selection.keep_columns), Table(fit.table)
    return Group({name: fit.labels[column_name(name)] for name in names}, table, table.lines - 1)


def _variant(run: Run, at: int) -> Variant:
    if run.plan:
        return run.plan.variants[at]
    described = followed(run.manifest["variants"][at], run.models.projects[0])
    priors = {name: _prior(name, words) for name, words in described["priors"].items()}
    parts = (_made(run, kind, described[kind]) for kind in ("discrepancy", "sampler"))
    names = {kind: described[kind]["name"] for kind in ("model", "discrepancy", "sampler")}
    variant = Variant(
        described["labels"], run.model(at), priors, described["fixed"], next(parts), next(parts), names
    )
    return replace(variant, metric=described.get("metric", variant.metric))


def _prior(name: str, words: str) -> PriorSpec:
    if (prior := prior_from(words)) is None:
        raise InputError(f"the run holds the prior of {name!r} only in words, as {words}. {_IN_SESSION}")
    return prior


def _made(run: Run, kind: str, settings: dict[str, Any]) -> Any:
    with within(f"the run's {kind}"):
        cls = registry().find(kind, settings["name"], run.models.projects[0])
        return cls(**{key: value for key, value in settings.items() if key != "name"})
