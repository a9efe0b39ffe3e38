"""A run folder: opening one to write or to read, and never mixing two runs in it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from anysampler.core.errors import InputError
from anysampler.fitting.fit import Fit
from anysampler.study import netcdf
from anysampler.study.provenance import FORMAT
from anysampler.study.results import Results
from anysampler.study.store import FILE_NAME, Store
from anysampler.tables import write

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
        earlier = store.read("run").get("manifest")
        if earlier and overwrite:
            with explained(folder):
                for name in [
                    *_ALWAYS_OURS,
                    *(f"{table}.csv" for table in store.read("run").get("tables", [])),
                ]:
                    (folder / Path(name).name).unlink(missing_ok=True)
                shutil.rmtree(folder / "figures", ignore_errors=True)
            store.clear()
        elif earlier:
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
    replace_file(folder / "posterior.nc", netcdf.encode(results))
    replace_file(folder / "run.json", json.dumps(results.manifest, indent=2).encode())


def read(folder: Path) -> tuple[dict[str, Any], list[Fit], dict[str, Any]]:
    """The manifest, the finished fits and the study's tables."""
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}.")
    with closing(Store(folder, writing=False)) as store:
        run, fits = store.read("run"), store.read("fit")
    try:
        if run["manifest"]["format"] > FORMAT:
            raise InputError(f"{folder} was written by a later anysampler. Upgrade to open it.")
        if len(fits) < run["manifest"]["fits"]:
            done = f"{len(fits):,} of its {run['manifest']['fits']:,} fits"
            raise InputError(f"{folder} holds only {done}. Run the same `fit` again to finish the rest.")
        return run["manifest"], [Fit(**fit) for fit in fits.values()], run.get("study_tables", {})
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / FILE_NAME} is damaged: {error!r}.") from None


def replace_file(path: Path, content: bytes | memoryview) -> None:
    """The file appears whole or not at all."""
    temporary = path.with_name(f".{path.name}.tmp")
    with explained(path):
        try:
            temporary.write_bytes(content)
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
