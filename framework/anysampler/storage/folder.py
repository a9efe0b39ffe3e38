"""A run folder: opening one to write or to read, and never mixing two runs in it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from anysampler.core.errors import InputError
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import Checkpoint
from anysampler.planning.plan import Job, Plan
from anysampler.results import netcdf
from anysampler.results.fit_set import FitSet
from anysampler.storage.claims import changed_model, claim, make_own
from anysampler.storage.manifest import FORMAT
from anysampler.storage.migration import migrated
from anysampler.storage.shelf import Shelf
from anysampler.storage.store import FILE_NAME, Store, let_go
from anysampler.storage.written import LEDGER, Written, of_report
from anysampler.tables import write

_ALWAYS_WRITTEN = ("summary.csv", "fits.csv", "run.json", "posterior.nc")


def difference_from(plan: Plan, manifest: dict[str, Any], folder: Path) -> str | None:
    with closing(Store(folder, writing=True)) as store:
        return _difference(store, folder, plan, manifest)


@contextmanager
def claimed(folder: Path, plan: Plan, manifest: dict[str, Any], overwrite: bool) -> Iterator[Store]:
    """Lock a folder for this run. Of our files, it is left holding only earlier work of the same run."""
    make_own(folder, FILE_NAME)
    if overwrite:
        let_go(folder)
    with closing(Store(folder, writing=True)) as store:
        difference = None if overwrite else _difference(store, folder, plan, manifest)
        claim(written := _written(store, folder), difference, _ALWAYS_WRITTEN, plan)
        if overwrite:
            written.remove(written.names)
            store.clear()
        elif earlier := _stored_manifest(store, folder):
            # These do not affect the fits, so a run that resumes may change them.
            store.write([("run", "manifest", earlier | {key: manifest[key] for key in ("report", "tables")})])
        yield store


def _difference(store: Store, folder: Path, plan: Plan, manifest: Mapping[str, Any]) -> str | None:
    earlier = _stored_manifest(store, folder)
    if earlier is None:
        return None
    if earlier["format"] < FORMAT:
        return "an earlier format"
    differs = [part for part, digest in manifest["hashes"].items() if earlier["hashes"].get(part) != digest]
    differs += ["seed"] * (plan.config.seed not in (None, earlier["seed"]))
    if differs:
        return f"other {' and '.join(differs)}"
    begun: dict[int, Fit | Checkpoint] = {**stored_checkpoints(store), **Shelf(store).fits()}
    changes = (changed_model(plan.jobs[index], it.fingerprint, Job.problem) for index, it in begun.items())
    return next(filter(None, changes), None)


def _written(store: Store, folder: Path) -> Written:
    return Written(folder, store.read("run").get("tables", []))


def export(results: FitSet, folder: Path, store: Store) -> None:
    """Write the files that users read. The store holds all that they are made from."""
    names, written = results.table_names(), _written(store, folder)
    store.write([("run", "study_tables", results.study_tables)])
    with written.replacing(lambda name: not of_report(name)) as stage:
        for name in names:
            write(results.text_table(name), stage / f"{name}.csv")
        with (stage / "posterior.nc").open("w+b") as stream:
            netcdf.write(results.manifest, results.fits, stream)
        (stage / "run.json").write_text(json.dumps(results.manifest, indent=2))
    store.write([("run", "tables", names)])


def files_of(folder: Path) -> Written:
    """Of a folder that this process may or may not hold the lock of."""
    if (folder / LEDGER).exists() or not (folder / FILE_NAME).is_file():
        return Written(folder)
    with closing(Store(folder, writing=False)) as store:
        return _written(store, folder)


def read(folder: Path) -> tuple[dict[str, Any], list[Fit], dict[str, Any]]:
    """The manifest, the finished fits and the study's tables."""
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}.")
    with closing(Store(folder, writing=False)) as store:
        manifest, shelf = _stored_manifest(store, folder), Shelf(store)
        fits = shelf.fits()
        shelf.outlive_store()
        study_tables = store.read("run").get("study_tables", {})
    if manifest is None or len(fits) < manifest["fits"]:
        done = f"only {len(fits):,} of its {manifest['fits']:,} fits" if manifest else "no fits"
        raise InputError(f"{folder} holds {done}. Run the same `fit` again to finish the rest.")
    return *migrated(manifest, list(fits.values())), study_tables


def stored_checkpoints(store: Store) -> dict[int, Checkpoint]:
    with store.explained():
        return {index: Checkpoint(**fields) for index, fields in store.read("checkpoint").items()}


def _stored_manifest(store: Store, folder: Path) -> dict[str, Any] | None:
    manifest = store.read("run").get("manifest")
    with store.explained():
        later = manifest is not None and manifest["format"] > FORMAT
    if later:
        raise InputError(f"{folder} was written by a later anysampler. Upgrade to open it.")
    return manifest
