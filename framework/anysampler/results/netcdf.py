"""The draws in netCDF: one fit in ArviZ's layout, or a study's draws end to end."""

from typing import Any, BinaryIO, TypeAlias

import numpy as np

from anysampler.core.arrays import Array
from anysampler.fitting.fit import Fit
from anysampler.population.tables import INDIVIDUALS
from anysampler.results.statuses import worst

Groups: TypeAlias = dict[str, dict[str, tuple[tuple[str, ...], Array]]]
"""Each variable's dimensions and values, by group."""

_ARVIZ_NAMES = {"log_density": "lp"}


def groups(fits: list[Fit]) -> Groups:
    return _single(fits[0]) if len(fits) == 1 else _stacked(fits)


def attributes(manifest: dict[str, Any], fits: list[Fit]) -> dict[str, str]:
    """Of the file and of each group, since a group is often taken alone."""
    return {
        "inference_library": "anysampler",
        "inference_library_version": manifest["versions"]["anysampler"],
        "seed": str(manifest["seed"]),
        "status": worst(fit.status for fit in fits),
        **({"message": fits[0].message} if len(fits) == 1 else {}),
    }


def write(manifest: dict[str, Any], fits: list[Fit], stream: BinaryIO) -> None:
    import h5netcdf
    import h5py

    with h5netcdf.File(stream, "w") as file:
        file.attrs.update(attributes(manifest, fits))
        for group_name, variables in groups(fits).items():
            group = file.create_group(group_name)
            group.attrs.update(attributes(manifest, fits))
            group.dimensions = {
                dim: n for dims, x in variables.values() for dim, n in zip(dims, x.shape, strict=True)
            }
            for name, (dims, x) in variables.items():
                if x.dtype.kind == "U":
                    group.create_variable(name, dims, h5py.string_dtype(), data=x.astype(object))
                else:
                    group.create_variable(name, dims, data=x.astype(np.int8) if x.dtype == bool else x)


def people_dimension(fit: Fit) -> str:
    """Named after `over`, as the first column of individuals.csv is."""
    name = next(iter(fit.tables[INDIVIDUALS])).replace("/", "_")
    while name in (*fit.draws, "chain", "draw", "row", "unit", "marginal"):
        name += "_"
    return name


def _single(fit: Fit) -> Groups:
    if not fit.draws:
        return {}
    shape = (fit.chains, fit.count // fit.chains)
    axes = {dim: ((dim,), np.arange(n)) for dim, n in zip(("chain", "draw"), shape, strict=True)}
    posterior: dict[str, Any] = dict(axes)
    for name, x in fit.draws.items():
        labels = fit.labels_of(name)
        dims = (f"{name}_row", f"{name}_entry")[2 - len(labels) :]
        dims = (people_dimension(fit),) if name in fit.personal else dims
        posterior[name] = (("chain", "draw", *dims), x.reshape(*shape, *map(len, labels)))
        posterior |= {dim: ((dim,), np.array(it)) for dim, it in zip(dims, labels, strict=True)}
    scores = {
        _ARVIZ_NAMES.get(name, name): (("chain", "draw"), x.reshape(shape)) for name, x in fit.scores.items()
    }
    return {"posterior": posterior, "sample_stats": axes | scores}


def _stacked(fits: list[Fit]) -> Groups:
    """Fits differ in their parameters, labels and numbers of draws, so each is padded with NaN."""
    counts = np.array([fit.count if fit.draws else 0 for fit in fits])
    rows = [slice(end - n, end) for end, n in zip(np.cumsum(counts), counts, strict=True)]
    chain = [np.arange(n) // max(n // fit.chains, 1) for fit, n in zip(fits, counts, strict=True)]
    posterior: dict[str, Any] = {
        "fit": (("draw",), np.arange(len(fits), dtype=np.int32).repeat(counts)),
        "chain": (("draw",), np.concatenate(chain).astype(np.int16)),
    }
    labels: dict[str, Any] = {
        name.replace("/", "_"): (("fit",), np.array([fit.labels[name] for fit in fits]))
        for name in fits[0].labels
    }
    labels["status"] = (("fit",), np.array([fit.status for fit in fits]))
    for name in dict.fromkeys(name for fit in fits for name in fit.draws):
        owners = [at for at, fit in enumerate(fits) if name in fit.draws]
        values = np.full((counts.sum(), max(fits[at].draws[name].shape[1] for at in owners)), np.nan)
        entries = np.full((len(fits), values.shape[1]), "", object)
        for at in owners:
            size = fits[at].draws[name].shape[1]
            values[rows[at], :size], entries[at, :size] = fits[at].draws[name], fits[at].entries[name] or ""
        if any(fits[at].entries[name] for at in owners):
            posterior[name] = (("draw", f"{name}_entry"), values)
            labels[f"{name}_label"] = (("fit", f"{name}_entry"), entries.astype(str))
        else:
            posterior[name] = (("draw",), values[:, 0])
    stats = {}
    for name in dict.fromkeys(name for fit in fits for name in fit.scores):
        parts = [fit.scores.get(name, np.full(n, np.nan)) for fit, n in zip(fits, counts, strict=True)]
        stats[_ARVIZ_NAMES.get(name, name)] = (("draw",), np.concatenate(parts))
    return (
        {"fits": labels, "posterior": posterior, "sample_stats": stats} if counts.any() else {"fits": labels}
    )
