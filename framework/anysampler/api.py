"""The Python interface: `fit`, `run`, `load`, `simulate`, and their result."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from anysampler.results.labels import typed
from anysampler.results.notebook import fits_panel, fits_text
from anysampler.results.predict import predict
from anysampler.results.recognition import Models
from anysampler.results.run import Run
from anysampler.results.simulate import simulate as simulate_config
from anysampler.results.statuses import warn_if_untrusted
from anysampler.storage import folder
from anysampler.storage.store import let_go
from anysampler.tables import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from xarray import DataTree

PathLike: TypeAlias = str | os.PathLike[str]
ConfigLike: TypeAlias = PathLike | Mapping[str, Any] | Config


class Result(Run):
    """One fit or a whole study."""

    def predict(
        self, table: Source | None = None, *, draws: int | None = None, best: bool = False
    ) -> DataFrame:
        """Predictive means and intervals for each row; or a row for each of `draws` (the `best`) draws."""
        return self.typed(predict(self, table, draws, best)[0], others=True)

    def to_datatree(
        self,
        *,
        log_likelihood: bool = False,
        predictive: bool = False,
        groups: bool = False,
        draws: int | None = None,
    ) -> DataTree:
        """The draws for ArviZ, thinned to `draws`; with `log_likelihood`, and predictions beside the data.

        With no argument it is what posterior.nc holds. With any, a study has a dimension for its groups.
        """
        from xarray import Dataset, DataTree

        from anysampler.results.arviz import arviz_groups

        if log_likelihood or predictive or groups or draws is not None:
            found = arviz_groups(self, log_likelihood, predictive, draws)
        else:
            found = {name: Dataset(it) for name, it in netcdf.groups(self.fits).items()}
        attrs = netcdf.attributes(self.manifest, self.fits)
        found = {"/": Dataset(), **found}
        return DataTree.from_dict({name: it.assign_attrs(attrs) for name, it in found.items()})

    def plot_names(self) -> list[str]:
        from anysampler.report import plots

        return list(plots(self))

    def plot(self, name: str, **options: Any) -> Figure:
        """Any figure of the report.

        Those of parameters take `parameters`. `predictive` takes `x`, `by`, `stat`, `response` and `bins`.
        """
        from anysampler.report import draw

        return draw(self, name, options)

    def report(self, out: PathLike | None = None) -> Path:
        """Write report.html and figures/, by default into the run folder, and return the page's path."""
        target = Path(out) if out else self.folder
        if target is None:
            raise InputError("this result has no run folder, so say where to write the report.")
        with _collecting_seldom():
            from anysampler.report import write_report

            return write_report(self, target)

    def __repr__(self) -> str:
        return fits_text(self)

    def _repr_html_(self) -> str:
        return fits_panel(self)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """At Python's usual rate, the search for garbage takes a fifth of a report's time."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def fit(
    model: str | Model | type[Model] | Mapping[str, Any],
    table: Source,
    *,
    sampler: str | Sampler | Mapping[str, Any] | None = None,
    discrepancy: str | Discrepancy | Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] = {},
    fixed: Mapping[str, Any] = {},
    sweep: Mapping[str, Sequence[Any]] = {},
    comparison: Mapping[str, Any] | None = None,
    population: Mapping[str, Any] | None = None,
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
    """Fit a model to a table, which is a path, a pattern, a list of those, a DataFrame or a dict of arrays.

    A model, sampler or discrepancy is a name, an instance, or a dict like its section of a config, as are
    `comparison` and `population`. Other keywords are those of `[data]`: `by`, `keep`, `where`, `columns` and
    so on. See `run` for the rest.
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
    sections = {"comparison": comparison, "population": population}
    settings |= {name: it for name, it in sections.items() if it is not None}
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
    result = fitted(
        Plan.of(as_config(config).having(changes)),
        Pool(workers, client),
        Path(out) if out else None,
        overwrite=overwrite,
        progress=progress,
        then=lambda result: report and result.report(),
    )
    _unpin(result)
    warn_if_untrusted(result.fits)
    return result


def fitted(plan: Plan, pool: Pool, out: Any, then: Callable[[Result], object], **more: Any) -> Result:
    """`run_plan`, with a result that knows its plan, and so the table's other columns."""

    def finish(result: Result) -> None:
        result.plan = plan
        then(result)

    return run_plan(plan, Result, pool, out, then=finish, **more)


def load(
    run_folder: PathLike,
    model: Model | type[Model] | None = None,
    *,
    project: PathLike | None = None,
    table: Source | None = None,
) -> Result:
    """Open a run folder, running no code from it.

    To predict or plot with a model that is neither installed nor in a file, pass it as `model`. `project` is
    the config's folder, for a run that has been moved away from it. `table` is the fitted table, for its
    other columns, if it does not lie in that folder.
    """
    result = opened(run_folder, project, table)
    if model is not None:
        result.models.adopt(model)
    _unpin(result)
    warn_if_untrusted(result.fits)
    return result


def _unpin(result: Result) -> None:
    """Windows can neither move nor delete a file that a result holds open."""
    if result.folder and sys.platform == "win32":
        let_go(result.folder)


def opened(run_folder: PathLike, project: PathLike | None = None, table: Source | None = None) -> Result:
    path = Path(run_folder)
    manifest, fits, study_tables = folder.read(path)
    models = Models(manifest, folder=path, project=Path(project) if project else None)
    result = Result(manifest, fits, study_tables, models, path)
    result.source = table
    return result


def simulate(config: ConfigLike, changes: Mapping[str, Any] = {}) -> tuple[DataFrame, DataFrame]:
    """The config's table with its responses simulated, and the true parameters."""
    simulation = simulate_config(as_config(config).having(changes))
    table = simulation.source.with_numbers(simulation.table)
    return typed(table, {}, others=True), typed(simulation.parameters, {}, others=True)


def as_config(config: ConfigLike) -> Config:
    if isinstance(config, Config):
        return config
    return Config(dict(config)) if isinstance(config, Mapping) else Config.read(Path(config))
