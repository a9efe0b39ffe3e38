"""Carries out a plan: resumes what its folder holds, saves each fit as it ends, and writes the outputs."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from anysampler.core.calls import guarded
from anysampler.core.errors import refusing_exit
from anysampler.execution.fits import fit_task
from anysampler.execution.pools import Pool
from anysampler.execution.progress import progress_bar
from anysampler.execution.schedule import Schedule
from anysampler.execution.sharing import with_shared_work
from anysampler.fitting.fit import Fit, as_columns
from anysampler.planning.paths import unrooted
from anysampler.planning.plan import Plan
from anysampler.results.fit_set import FitSet
from anysampler.results.recognition import Models
from anysampler.storage.claims import default_folder
from anysampler.storage.codec import storable
from anysampler.storage.folder import claimed, difference_from, export, stored_checkpoints
from anysampler.storage.manifest import manifest as describe
from anysampler.storage.manifest import project
from anysampler.storage.shelf import Shelf
from anysampler.storage.store import FILE_NAME, Store

R = TypeVar("R", bound=FitSet)

_BETWEEN_CHECKPOINTS = 2.0


@refusing_exit()
def run_plan(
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
    manifest, seed = describe(plan, stored=bool(out)), plan.config.seed
    if callable(out):
        out = default_folder(
            out,
            plan.config.name,
            (manifest["hashes"], seed),
            FILE_NAME,
            partial(difference_from, plan, manifest),
        )
    with claimed(out, plan, manifest, overwrite) if out else nullcontext() as store:
        manifest["seed"] = secrets.randbelow(2**32) if seed is None else seed
        if store and out:
            manifest = store.read("run").get("manifest", manifest) | {"project": project(plan, manifest, out)}
            store.write([("run", "manifest", manifest)])
        shelf = Shelf(store)
        fits = _fit_all(plan, manifest["seed"], pool, store, shelf, progress, tell)
        models = Models(manifest, {at: variant.model for at, variant in enumerate(plan.variants)})
        results = kind(manifest, fits, {}, models, out)
        try:
            for model, study in results.families("study_tables"):
                tables = guarded(model.study_tables, study)
                results.study_tables |= {name: as_columns(name, table) for name, table in tables.items()}
        finally:
            if store and out:
                export(results, out, store)
        then(results)
        shelf.outlive_store()
    return results


def _fit_all(
    plan: Plan,
    seed: int,
    pool: Pool,
    store: Store | None,
    shelf: Shelf,
    progress: bool,
    tell: Callable[[str], None],
) -> list[Fit]:
    fits, paused = shelf.fits(), stored_checkpoints(store) if store else {}
    # A failure may have come from outside, such as a lack of memory, so it is tried again.
    fits = {index: fit for index, fit in fits.items() if fit.status != "failed"}
    total = len(plan.jobs)
    if fits or paused:
        tell(f"Resuming: {len(fits):,} of {total:,} fits are done, and {len(paused):,} part done.")
    saved: dict[int, float] = {}
    with pool, progress_bar("Fitting", total, progress) as show:
        jobs = [job for job in with_shared_work(plan.jobs, seed, pool, store) if job.index not in fits]
        for news in Schedule([fit_task(job, seed, paused.get(job.index)) for job in jobs], pool):
            records: list[tuple[str, int | str, Any]] = []
            ended = {}
            for index, result in news:
                if isinstance(result, Fit):
                    priors = {name: unrooted(text) for name, text in result.priors.items()}
                    message, doubt = unrooted(result.message), unrooted(result.loo_doubt)
                    ended[index] = replace(result, message=message, loo_doubt=doubt, priors=priors)
                    paused.pop(index, None)
                    continue
                paused[index] = result
                now = time.monotonic()
                if now - saved.setdefault(index, now - 1 - result.seconds) >= _BETWEEN_CHECKPOINTS:
                    saved[index] = now
                    if store and storable(result.state):
                        records.append(("checkpoint", index, vars(result)))
                    elif store:
                        saved[index] = math.inf
                        tell(
                            "The sampler's state is not plain data, so this fit would resume from its start."
                        )
            if store and records:
                store.write(records)
            fits |= shelf.put(ended)
            show(len(fits) + sum(checkpoint.progress for checkpoint in paused.values()))
    return [fits[job.index] for job in plan.jobs]
