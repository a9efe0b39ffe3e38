"""A run folder: opening one to write or to read, and never mixing two runs in it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from anysampler.core.errors import InputError
from anysampler.fitting.fit import Fit
from anysampler.study import netcdf
from anysampler.study.provenance import FORMAT
from anysampler.study.results import Results
from anysampler.study.store import FILE_NAME, Store
from anysampler.tables import write

T = TypeVar("T")

_ALWAYS_OURS = ("run.json", "posterior.nc", "report.html")


@contextmanager
def claimed(folder: Path, manifest: dict[str, Any], seed: int | None, overwrite: bool) -> Iterator[Store]:
    """Lock a folder for this run. It is left empty, or holding only earlier work of the same run."""
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / FILE_NAME).exists() and any(it.name[0] != "." for it in folder.iterdir()):
            raise InputError(
                f"{folder} holds other files and is not a run folder. Choose an empty or new one."
            )
    with closing(Store(folder, writing=True)) as store:
        if overwrite:
            with explained(folder):
                for name in [
                    *_ALWAYS_OURS,
                    *(f"{table}.csv" for table in store.read("run").get("tables", [])),
                ]:
                    (folder / Path(name).name).unlink(missing_ok=True)
                shutil.rmtree(folder / "figures", ignore_errors=True)
            store.clear()
        elif earlier := _stored_manifest(store, folder):
            differs = [
                part for part, digest in manifest["hashes"].items() if earlier["hashes"].get(part) != digest
            ]
            differs += ["seed"] * (seed not in (None, earlier["seed"]))
            if differs:
                raise InputError(
                    f"{folder} holds a run with other {' and '.join(differs)}. "
                    "Choose another folder, or pass --overwrite to replace that run."
                )
        yield store


def export(results: Results, folder: Path, store: Store) -> None:
    """Write the files that users read. The store holds all that they are made from."""
    names = results.table_names()
    store.write([("run", "study_tables", results.study_tables), ("run", "tables", names)])
    for name in names:
        write(results.table(name), folder / f"{name}.csv")
    with _replacing(folder / "posterior.nc") as stream:
        netcdf.write(results, stream)
    replace_file(folder / "run.json", json.dumps(results.manifest, indent=2).encode())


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
    return manifest, list(fits.values()), study_tables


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


def replace_file(path: Path, content: bytes) -> None:
    with _replacing(path) as stream:
        stream.write(content)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all."""
    temporary = path.with_name(f".{path.name}.tmp")
    with explained(path):
        try:
            with temporary.open("w+b") as stream:
                yield stream
            temporary.replace(path)
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from None
