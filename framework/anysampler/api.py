"""The Python interface: `fit`, `run`, `load`, `simulate`, and their result."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError
from anysampler.core.errors import UntrustedFit as UntrustedFit
from anysampler.core.model import Model
from anysampler.core.sampler import Sampler
from anysampler.execution.pools import Pool
from anysampler.execution.run import run_plan
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan
from anysampler.results import netcdf
from anysampler.results.fit_set import FitSet
from anysampler.results.labels import typed
from anysampler.results.predict import predict
from anysampler.results.recognition import Models
from anysampler.results.simulate import simulate as simulate_config
from anysampler.results.statuses import warn_if_untrusted
from anysampler.storage import folder
from anysampler.tables import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from xarray import DataTree

PathLike: TypeAlias = str | os.PathLike[str]
ConfigLike: TypeAlias = PathLike | Mapping[str, Any] | Config


class Result(FitSet):
    """One fit or a whole study."""

    def predict(
        self, table: Source | None = None, *, draws: int | None = None, best: bool = False
    ) -> DataFrame:
        """Predictive means and intervals for each row; or a row for each of `draws` (the `best`) draws."""
        return self.typed(predict(self, table, draws, best)[0], others=True)

    def to_datatree(self) -> DataTree:
        """What posterior.nc holds. For a single fit, ArviZ takes it as it is."""
        from xarray import Dataset, DataTree

        attrs = netcdf.attributes(self.manifest, self.fits)
        groups = {name: Dataset(it, attrs=attrs) for name, it in netcdf.groups(self.fits).items()}
        return DataTree.from_dict({"/": Dataset(attrs=attrs), **groups})

    def plot_names(self) -> list[str]:
        from anysampler.report import plots

        return list(plots(self))

    def plot(self, name: str) -> Figure:
        """Any figure of the report."""
        from anysampler.report import draw

        return draw(self, name)

    def report(self, out: PathLike | None = None) -> Path:
        """Write report.html and figures/, by default into the run folder, and return the page's path."""
        from anysampler.report import write_report

        target = Path(out) if out else self.folder
        if target is None:
            raise InputError("this result has no run folder, so say where to write the report.")
        return write_report(self, target)

    def __repr__(self) -> str:
        count = f"{len(self.fits):,} fits" if len(self.fits) > 1 else "1 fit"
        summary = self.summary()
        shown = summary.to_string(index=False, max_rows=30) if len(summary) else self.fits[0].message
        return f"<Result: {count}, {self.status}>\n{shown}"


def fit(
    model: str | Model | type[Model] | Mapping[str, Any],
    table: Source,
    *,
    sampler: str | Sampler | Mapping[str, Any] | None = None,
    discrepancy: str | Discrepancy | Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] = {},
    fixed: Mapping[str, Any] = {},
    sweep: Mapping[str, Sequence[Any]] = {},
    draws: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    report: bool = False,
    progress: bool = True,
    **data: Any,
) -> Result:
    """Fit a model to a table, which is a path, a DataFrame or a dict of arrays.

    A model, sampler or discrepancy is a name, an instance, or a dict like its section of a config. Other
    keywords are those of `[data]`: `by`, `keep`, `where`, `columns` and so on. See `run` for the rest.
    """
    named = {"model": model, "sampler": sampler, "discrepancy": discrepancy}
    settings: dict[str, Any] = {
        kind: dict(it) if isinstance(it, Mapping) else {"name": it}
        for kind, it in named.items()
        if it is not None
    }
    if draws is not None:
        settings.setdefault("sampler", {})["draws"] = draws
    source = Path(table) if isinstance(table, os.PathLike) else table
    settings |= {
        "data": {"path": source, **data},
        "priors": priors,
        "fixed": fixed,
        "sweep": sweep,
        "seed": seed,
    }
    return run(
        settings, out, workers=workers, client=client, overwrite=overwrite, report=report, progress=progress
    )


def run(
    config: ConfigLike,
    out: PathLike | None = None,
    *,
    changes: Mapping[str, Any] = {},
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    report: bool = False,
    progress: bool = True,
) -> Result:
    """Run a config, which is a path or a dict, with `changes` to its dotted keys.

    With `out`, fits are saved to that run folder as they end, and running again resumes. `client` is a Dask
    client or a scheduler's address; without one, fits run on `workers` local processes, by default all cores.
    """
    if report and not out:
        raise InputError("a report needs a run folder: give `out`.")
    result = run_plan(
        Plan.of(as_config(config).having(changes)),
        Result,
        Pool(workers, client),
        Path(out) if out else None,
        overwrite=overwrite,
        progress=progress,
        then=lambda result: report and result.report(),
    )
    warn_if_untrusted(result.fits)
    return result


def load(
    run_folder: PathLike, model: Model | type[Model] | None = None, *, project: PathLike | None = None
) -> Result:
    """Open a run folder, running no code from it.

    To predict or plot with a model that is neither installed nor in a file, pass it as `model`. `project` is
    the config's folder, for a run that has been moved away from it.
    """
    result = opened(run_folder, project)
    if model is not None:
        result.models.adopt(model)
    warn_if_untrusted(result.fits)
    return result


def opened(run_folder: PathLike, project: PathLike | None = None) -> Result:
    path = Path(run_folder)
    manifest, fits, study_tables = folder.read(path)
    models = Models(manifest, folder=path, project=Path(project) if project else None)
    return Result(manifest, fits, study_tables, models, path)


def simulate(config: ConfigLike, changes: Mapping[str, Any] = {}) -> tuple[DataFrame, DataFrame]:
    """The config's table with its responses simulated, and the true parameters."""
    simulation = simulate_config(as_config(config).having(changes))
    table = simulation.source.with_numbers(simulation.table)
    return typed(table, {}, others=True), typed(simulation.parameters, {}, others=True)


def as_config(config: ConfigLike) -> Config:
    if isinstance(config, Config):
        return config
    return Config(dict(config)) if isinstance(config, Mapping) else Config.read(Path(config))
