"""The tables and figures of a check or a recovery, and the folder that holds them."""

import base64
import hashlib
import json
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from pandas import DataFrame

from anysampler.api import PathLike
from anysampler.core.errors import InputError, blaming, unknown, within
from anysampler.core.outputs import Plot
from anysampler.fitting.fingerprint import Fingerprint, prior_fingerprint
from anysampler.planning.plan import Job, Plan
from anysampler.results.labels import typed
from anysampler.storage.claims import changed_model, claim, default_folder, make_own
from anysampler.storage.codec import decode, encode
from anysampler.storage.manifest import manifest
from anysampler.storage.written import Written
from anysampler.tables import write
from anysampler.testing.designs import FittedJob, problem_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Out: TypeAlias = PathLike | Callable[[str], Path] | None
"""A folder, or a function from a name that is particular to the work to a folder."""


@dataclass(frozen=True, repr=False)
class Outputs:
    seed: int
    tables: dict[str, DataFrame]
    plots: dict[str, Plot]
    notes: list[str]
    folder: Path | None

    def table(self, name: str) -> DataFrame:
        if name not in self.tables:
            raise unknown("table", name, self.tables)
        return self.tables[name]

    def plot(self, name: str, **options: Any) -> "Figure":
        from anysampler.report.canvas import render

        if name not in self.plots:
            raise unknown("plot", name, self.plots)
        with within(f"the figure {name}"):
            return render(self.plots[name].having(options))


def plot_name(kind: str, index: int, labels: Mapping[str, str]) -> str:
    """The number keeps apart variants whose labels differ only in what a file name cannot hold."""
    slug = re.sub("[^A-Za-z0-9]+", "_", "_".join(labels.values())).strip("_")[:60]
    return f"{kind}_{index + 1}_{slug}".rstrip("_") if labels else kind


Finished = TypeVar("Finished", bound=Outputs)


class Destination:
    """Claims a folder before any work, so that nothing is computed only to be refused."""

    def __init__(
        self, command: str, plan: Plan, jobs: Sequence[Job], simulations: int, out: Out, overwrite: bool
    ) -> None:
        described, seed = manifest(plan), plan.config.seed
        content = hashlib.sha256(repr((described["hashes"], seed, simulations)).encode())
        for draws in (x for job in jobs if isinstance(job, FittedJob) for x in job.fitted.values()):
            content.update(draws.tobytes())
        digest = content.hexdigest()[:12]
        self.seed: int = secrets.randbelow(2**32) if seed is None else seed
        self._file, self._plan, self._jobs = f"{command}.json", plan, jobs
        self._record: dict[str, Any] = {"digest": digest, "simulations": simulations, "manifest": described}
        if callable(out):
            out = default_folder(out, f"{plan.config.name}-{command}", digest, self._file, self._difference)
        self.folder = Path(out) if out else None
        if self.folder:
            make_own(self.folder, self._file)
            written, again = Written(self.folder), (self.folder / self._file).exists() and not overwrite
            claim(
                written, self._difference(self.folder) if again else None, [self._file, *written.names], plan
            )
            self.seed = json.loads((self.folder / self._file).read_bytes())["seed"] if again else self.seed
            text, blob = encode(list(map(_fingerprint, jobs)))
            self._record["fingerprints"] = [text, base64.b64encode(blob).decode()]

    def _difference(self, folder: Path) -> str | None:
        with suppress(OSError, KeyError, TypeError, ValueError):
            record = json.loads((folder / self._file).read_bytes())
            text, blob = record["fingerprints"]
            stored = decode(text, base64.b64decode(blob))
            if record["digest"] == self._record["digest"] and isinstance(record["seed"], int):
                changes = (
                    changed_model(job, it, problem_of) if it else "another model" * bool(_fingerprint(job))
                    for job, it in zip(self._jobs, stored, strict=True)
                )
                return next(filter(None, changes), None)
        return "another config, table or sampler"

    def deliver(self, outputs: Finished) -> Finished:
        """Write the outputs, and give them back with their labels in their natural types."""
        if self.folder:
            self._write(outputs, self.folder)
        jobs = self._plan.jobs
        labels = {name: {job.labels[name] for job in jobs} for name in jobs[0].labels}
        return replace(outputs, tables={name: typed(it, labels) for name, it in outputs.tables.items()})

    def _write(self, outputs: Outputs, folder: Path) -> None:
        from anysampler.report.canvas import save

        files = [f"{name}.csv" for name in outputs.tables]
        files += [f"figures/{name}.{extension}" for name in outputs.plots for extension in ("pdf", "png")]
        captions = {name: plot.caption for name, plot in outputs.plots.items()}
        record = {"seed": self.seed, "files": files, "captions": captions, **self._record}
        with Written(folder).replacing(lambda name: True) as stage:
            (stage / self._file).write_text(json.dumps(record, indent=2))
            for name, table in outputs.tables.items():
                write(table, stage / f"{name}.csv")
            for name, plot in outputs.plots.items():
                save(plot, stage / "figures" / name)


def _fingerprint(job: Job) -> Fingerprint:
    """Empty for a model too faulty to have one. The checks say what is wrong with it."""
    with suppress(InputError), blaming("the model"), np.errstate(all="ignore"):
        return prior_fingerprint(problem_of(job), job.variant.sampler)
    return {}
