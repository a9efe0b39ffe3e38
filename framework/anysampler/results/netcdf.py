"""The draws in netCDF: one fit in ArviZ's layout, or a study's draws end to end."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from anysampler.core.arrays import Array
from anysampler.fitting.fit import Fit
from anysampler.population.tables import INDIVIDUALS
from anysampler.results.statuses import worst

Groups: TypeAlias = dict[str, dict[str, tuple[tuple[str, ...], Any]]]
"""Each variable's dimensions and values, by group."""

_ARVIZ_NAMES = {"log_density": "lp"}
_VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class _EndToEnd:
    """A variable of a study, which is never whole in memory unless it is asked for as an array."""

    fits: list[Fit]
    counts: Array
    shape: tuple[int, ...]
    dtype: Any
    of: Callable[[int, Fit], Any]
    """A fit's values, from its place in the study; or None."""

    def blocks(self, most: float) -> Iterator[tuple[slice, Array]]:
        """Of whole fits, with about `most` values in each."""
        ends = np.cumsum(self.counts)
        starts, each = ends - self.counts, math.prod(self.shape[1:])
        for _, (first, *others) in groupby(
            np.flatnonzero(self.counts).tolist(), lambda at: starts[at] * each // most
        ):
            rows = slice(starts[first], ends[max([first, *others])])
            block = np.empty((rows.stop - rows.start, each), self.dtype)
            for at in (first, *others):
                own = block[starts[at] - rows.start : ends[at] - rows.start]
                x = self.of(at, self.fits[at])
                x = np.empty((len(own), 0)) if x is None else x.reshape(len(own), -1)
                own[:, : x.shape[1]] = x
                if x.shape[1] < each:
                    own[:, x.shape[1] :] = np.nan
            yield rows, block.reshape(-1, *self.shape[1:])


def groups(fits: list[Fit]) -> Groups:
    def whole(x: Array | _EndToEnd) -> Array:
        return next(x.blocks(math.inf))[1] if isinstance(x, _EndToEnd) else x

    return {
        group: {name: (dims, whole(x)) for name, (dims, x) in variables.items()}
        for group, variables in _outline(fits).items()
    }


def _outline(fits: list[Fit]) -> Groups:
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
        for group_name, variables in _outline(fits).items():
            group = file.create_group(group_name)
            group.attrs.update(attributes(manifest, fits))
            group.dimensions = {
                dim: n for dims, x in variables.values() for dim, n in zip(dims, x.shape, strict=True)
            }
            for name, (dims, x) in variables.items():
                if isinstance(x, _EndToEnd):
                    variable = group.create_variable(name, dims, x.dtype)
                    for rows, block in x.blocks(_VALUES_AT_ONCE):
                        variable[rows] = block
                elif x.dtype.kind == "U":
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

    def along_draws(of: Callable[[int, Fit], Any], dtype: Any = float, *width: int) -> _EndToEnd:
        return _EndToEnd(fits, counts, (int(counts.sum()), *width), dtype, of)

    posterior: dict[str, Any] = {
        "fit": (("draw",), along_draws(lambda at, fit: np.full(fit.count, at), np.int32)),
        "chain": (("draw",), along_draws(_chains, np.int16)),
    }
    labels: dict[str, Any] = {
        name.replace("/", "_"): (("fit",), np.array([fit.labels[name] for fit in fits]))
        for name in fits[0].labels
    }
    labels["status"] = (("fit",), np.array([fit.status for fit in fits]))
    for name in dict.fromkeys(name for fit in fits for name in fit.draws):
        entries = [fit.entries[name] or [] if name in fit.draws else [] for fit in fits]
        values = partial(_stored, "draws", name)
        if width := max(map(len, entries)):
            posterior[name] = (("draw", f"{name}_entry"), along_draws(values, float, width))
            padded = [[*it, *[""] * (width - len(it))] for it in entries]
            labels[f"{name}_label"] = (("fit", f"{name}_entry"), np.array(padded))
        else:
            posterior[name] = (("draw",), along_draws(values))
    stats = {}
    for name in dict.fromkeys(name for fit in fits for name in fit.scores):
        examples = {(fit.variant, name in fit.scores): fit for fit in fits}.values()
        dtype = np.result_type(*(fit.scores.get(name, np.float64()) for fit in examples))
        scores = along_draws(partial(_stored, "scores", name), np.int8 if dtype == np.bool_ else dtype)
        stats[_ARVIZ_NAMES.get(name, name)] = (("draw",), scores)
    return (
        {"fits": labels, "posterior": posterior, "sample_stats": stats} if counts.any() else {"fits": labels}
    )


def _chains(at: int, fit: Fit) -> Array:
    return np.arange(fit.count) // max(fit.count // fit.chains, 1)


def _stored(field: str, name: str, at: int, fit: Fit) -> Any:
    return getattr(fit, field).get(name)
