"""The tables and figures of a check or a recovery, and the folder that holds them."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pandas import DataFrame

from anysampler.api import PathLike
from anysampler.core.errors import InputError, unknown
from anysampler.core.outputs import Plot
from anysampler.study.folder import explained, replace_file
from anysampler.study.plan import Plan
from anysampler.study.provenance import manifest
from anysampler.tables import write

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

    def plot(self, name: str) -> "Figure":
        from anysampler.report.canvas import render

        if name not in self.plots:
            raise unknown("plot", name, self.plots)
        return render(self.plots[name])


def plot_name(kind: str, index: int, labels: Mapping[str, str]) -> str:
    """The number keeps apart variants whose labels differ only in what a file name cannot hold."""
    slug = re.sub("[^A-Za-z0-9]+", "_", "_".join(labels.values())).strip("_")[:60]
    return f"{kind}_{index + 1}_{slug}".rstrip("_") if labels else kind


class Destination:
    """Claims a folder before any work, so that nothing is computed only to be refused."""

    def __init__(self, command: str, plan: Plan, simulations: int, out: Out, overwrite: bool) -> None:
        described, seed = manifest(plan), plan.config.seed
        digest = hashlib.sha256(repr((described["hashes"], seed, simulations)).encode()).hexdigest()[:12]
        self.seed: int = secrets.randbelow(2**32) if seed is None else seed
        out = out(f"{plan.config.name}-{command}-{digest[:6]}") if callable(out) else out
        self.folder = Path(out) if out else None
        self._file, self._earlier = f"{command}.json", list[str]()
        self._record = {"digest": digest, "simulations": simulations, "manifest": described}
        if self.folder:
            with explained(self.folder):
                self._claim(self.folder, command, overwrite)

    def _claim(self, folder: Path, command: str, overwrite: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if all(it.name[0] == "." for it in folder.iterdir()):
            return
        try:
            earlier = json.loads((folder / self._file).read_bytes())
            digest, seed, self._earlier = earlier["digest"], int(earlier["seed"]), list(earlier["files"])
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            raise InputError(f"{folder} holds other files. Choose an empty or new folder.") from None
        if not overwrite and digest != self._record["digest"]:
            raise InputError(
                f"{folder} holds the results of `{command}` with another config, table or code. "
                "Choose another folder, or pass --overwrite to replace them."
            )
        self.seed = self.seed if overwrite else seed

    def write(self, outputs: Outputs) -> None:
        if not self.folder:
            return
        from anysampler.report.canvas import save

        files = [f"{name}.csv" for name in outputs.tables]
        files += [f"figures/{name}.{extension}" for name in outputs.plots for extension in ("pdf", "png")]
        with explained(self.folder):
            for file in [*self.folder.glob("*.csv"), *self.folder.glob("figures/*")]:
                if file.relative_to(self.folder).as_posix() in self._earlier:
                    file.unlink()
        captions = {name: plot.caption for name, plot in outputs.plots.items()}
        record = {"seed": self.seed, "files": files, "captions": captions, **self._record}
        replace_file(self.folder / self._file, json.dumps(record, indent=2).encode())
        for name, table in outputs.tables.items():
            write(table, self.folder / f"{name}.csv")
        for name, plot in outputs.plots.items():
            save(plot, self.folder / "figures" / name)
