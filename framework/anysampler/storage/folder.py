"""A run folder: opening one to write or to read, and never mixing two runs in it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from anysampler.core.errors import InputError
from anysampler.execution.work import Paused, change_in
from anysampler.fitting.fit import Fit
from anysampler.planning.plan import Plan, describe
from anysampler.results import netcdf
from anysampler.results.fit_set import FitSet
from anysampler.storage.manifest import FORMAT
from anysampler.storage.migration import migrated
from anysampler.storage.store import FILE_NAME, Store
from anysampler.storage.written import LEDGER, Written, explained, of_report
from anysampler.tables import write

T = TypeVar("T")


def default_folder(
    place: Callable[[str], Path], name: str, key: object, suits: Callable[[Path], bool]
) -> Path:
    """``NAME-HASH``. Work that differs only in what its model computes goes to ``NAME-HASH-2``, and so on."""
    first = place(f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:6]}")
    taken = sorted(it for it in first.parent.glob("*") if first.name in (it.name, it.name.rpartition("-")[0]))
    fresh = (first.with_name(f"{first.name}-{number}") if number > 1 else first for number in count(1))
    return next(filter(suits, taken), None) or next(it for it in fresh if it not in taken)


def resumable(plan: Plan, manifest: dict[str, Any], folder: Path) -> bool:
    if not (folder / FILE_NAME).exists():
        return not holds_files(folder)
    with closing(Store(folder, writing=True)) as store:
        return not _difference(store, folder, plan, manifest)


def holds_files(folder: Path) -> bool:
    return any(it.name[0] != "." for it in folder.glob("*"))


@contextmanager
def claimed(folder: Path, plan: Plan, manifest: dict[str, Any], overwrite: bool) -> Iterator[Store]:
    """Lock a folder for this run. Of our files, it is left holding only earlier work of the same run."""
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / FILE_NAME).exists() and holds_files(folder):
            raise InputError(
                f"{folder} holds other files and is not a run folder. Choose an empty or new one."
            )
    with closing(Store(folder, writing=True)) as store:
        if not overwrite and (difference := _difference(store, folder, plan, manifest)):
            raise InputError(
                f"{folder} holds a run with {difference}. "
                "Choose another folder, or pass --overwrite to replace that run."
            )
        written = _written(store, folder)
        written.require_free(["summary.csv", "fits.csv", "run.json", "posterior.nc"])
        written.require_spared(plan.config.table_files())
        if overwrite:
            written.remove(written.names)
            store.clear()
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
    begun: dict[int, Fit | Paused] = {**stored(store, "checkpoint", Paused), **stored(store, "fit", Fit)}
    for index, it in begun.items():
        if change := change_in(plan.jobs[index], it.fingerprint):
            where = describe(plan.jobs[index].labels)
            return f"another model: {change} differs{f' for {where}' * bool(where)}"
    return None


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
            netcdf.write(results, stream)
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
        manifest, fits = _stored_manifest(store, folder), stored(store, "fit", Fit)
        study_tables = store.read("run").get("study_tables", {})
    if manifest is None or len(fits) < manifest["fits"]:
        done = f"only {len(fits):,} of its {manifest['fits']:,} fits" if manifest else "no fits"
        raise InputError(f"{folder} holds {done}. Run the same `fit` again to finish the rest.")
    return *migrated(manifest, list(fits.values())), study_tables


def stored(store: Store | None, kind: str, record: type[T]) -> dict[int, T]:
    """The fits or checkpoints that have been saved, by their place in the study."""
    if store is None:
        return {}
    with store.explained():
        return {index: record(**fields) for index, fields in store.read(kind).items()}


def _stored_manifest(store: Store, folder: Path) -> dict[str, Any] | None:
    manifest = store.read("run").get("manifest")
    with store.explained():
        later = manifest is not None and manifest["format"] > FORMAT
    if later:
        raise InputError(f"{folder} was written by a later anysampler. Upgrade to open it.")
    return manifest
