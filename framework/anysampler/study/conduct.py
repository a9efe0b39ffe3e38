"""Carries out a plan: resumes what its folder holds, saves each fit as it ends, and writes the outputs."""

import hashlib
import os
import secrets
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

from anysampler.core.calls import guarded
from anysampler.fitting.fit import Fit, as_columns
from anysampler.fitting.loop import Checkpoint
from anysampler.study.folder import claimed, export, stored
from anysampler.study.plan import Plan
from anysampler.study.pools import Pool
from anysampler.study.progress import progress_bar
from anysampler.study.provenance import manifest as describe
from anysampler.study.results import Results
from anysampler.study.schedule import Schedule
from anysampler.study.store import Store

R = TypeVar("R", bound=Results)

_BETWEEN_CHECKPOINTS = 2.0


def conduct(
    plan: Plan,
    kind: type[R],
    pool: Pool,
    out: Path | Callable[[str], Path] | None = None,
    *,
    overwrite: bool = False,
    progress: bool = True,
    tell: Callable[[str], None] = lambda message: None,
    then: Callable[[R], object] = lambda results: None,
) -> R:
    """`out` may be a function of a name particular to this run. `then` runs under the folder's lock."""
    manifest = describe(plan)
    if callable(out):
        digest = hashlib.sha256(repr((manifest["hashes"], plan.config.seed)).encode()).hexdigest()[:6]
        out = out(f"{plan.config.name}-{digest}")
    seed = plan.config.seed
    with claimed(out, manifest, seed, overwrite) if out else nullcontext() as store:
        manifest["seed"] = secrets.randbelow(2**32) if seed is None else seed
        if store and out:
            places = {"base": manifest["base"], "relative_base": _relative(manifest["base"], out)}
            manifest = store.read("run").get("manifest", manifest) | places
            store.write([("run", "manifest", manifest)])
        fits = _fit_all(plan, manifest["seed"], pool, store, progress, tell)
        models = {at: variant.model for at, variant in enumerate(plan.variants)}
        results = kind(manifest, fits, {}, models, out)
        try:
            for model, study in results.families("study_tables"):
                tables = guarded(model.study_tables, study)
                results.study_tables |= {name: as_columns(name, table) for name, table in tables.items()}
        finally:
            if store and out:
                export(results, out, store)
        then(results)
    return results


def _relative(base: str, out: Path) -> str:
    """With this, a model file is still found after the whole project has moved."""
    return os.path.relpath(base, out.resolve()) if Path(base).drive == out.resolve().drive else base


def _fit_all(
    plan: Plan, seed: int, pool: Pool, store: Store | None, progress: bool, tell: Callable[[str], None]
) -> list[Fit]:
    fits, paused = stored(store, "fit", Fit), stored(store, "checkpoint", Checkpoint)
    # A failure may have come from outside, such as a lack of memory, so it is tried again.
    fits = {index: fit for index, fit in fits.items() if fit.status != "failed"}
    total = len(plan.jobs)
    if fits or paused:
        tell(f"Resuming: {len(fits):,} of {total:,} fits are done, and {len(paused):,} part done.")
    tasks = [(job, paused.get(job.index)) for job in plan.jobs if job.index not in fits]
    saved: dict[int, float] = {}
    with pool, progress_bar("Fitting", total, progress) as show:
        for news in Schedule(tasks, seed, pool):
            records: list[tuple[str, int | str, Any]] = []
            for index, result in news:
                if isinstance(result, Fit):
                    fits[index] = result
                    paused.pop(index, None)
                    records += [("fit", index, vars(result)), ("checkpoint", index, None)]
                    continue
                paused[index] = result
                if time.monotonic() - saved.setdefault(index, time.monotonic() - 1) >= _BETWEEN_CHECKPOINTS:
                    saved[index] = time.monotonic()
                    records.append(("checkpoint", index, vars(result)))
            if store and records:
                store.write(records)
            show(len(fits) + sum(checkpoint.progress for checkpoint in paused.values()))
    return [fits[job.index] for job in plan.jobs]
