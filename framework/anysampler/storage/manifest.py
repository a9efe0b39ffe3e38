"""The manifest of a run: what was fitted, with hashes of its config, data and sampler.

No hash covers the model, its priors or the discrepancy. Each fit's fingerprint does.
"""

import ast
import hashlib
import json
import sys
import types
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from anysampler.core.errors import LIBRARIES, InputError, blaming
from anysampler.core.options import Options
from anysampler.core.sampler import Sampler
from anysampler.planning.paths import anonymous, route, routed, unrooted
from anysampler.planning.plan import Job, Plan
from anysampler.planning.variants import Variant
from anysampler.population.model import Hierarchy
from anysampler.storage.codec import encode
from anysampler.tables import Selection
from anysampler.user_files import source_file, sources_of

FORMAT = 2
_PACKAGES = ("anysampler", "numpy", "scipy", "numba", "emcee")
_TRIAL_STEPS = 3


def manifest(plan: Plan, stored: bool = True) -> dict[str, Any]:
    """Everything but the seed, which a resumed run takes from its folder, and the way to the project.

    A run that is not `stored` is never resumed, so its samplers go unhashed.
    """
    base = plan.config.base.resolve()
    described = [_described(*pair, base) for pair in zip(plan.variants, plan.selections, strict=True)]
    data = hashlib.sha256()
    for dataset in {id(dataset): dataset for dataset in plan.datasets}.values():
        for group in dataset.groups:
            data.update(json.dumps([group.labels, list(group.table)]).encode())
            for values in group.table.values():
                data.update(values.tobytes())
    jobs = {type(job.variant.sampler): job for job in reversed(plan.jobs) if stored}
    return {
        "format": FORMAT,
        "name": plan.config.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": dict(_versions()),
        "tables": [_table(file, base) for file in plan.config.table_files()],
        "fits": len(plan.jobs),
        **plan.label_names,
        "notes": list(map(unrooted, plan.notes)),
        "hashes": {
            "config": _digest(described),
            "data": data.hexdigest()[:16],
            "sampler code": _digest([_sampler_code(job) for job in jobs.values()]),
        },
        "variants": described,
        **{key: dict(plan.config.settings.get(key, {})) for key in ("comparison", "report")},
    }


def project(plan: Plan, described: Mapping[str, Any], out: Path) -> dict[str, str]:
    """The ways to the config's folder: one holds if the project moves, and one if only the run does."""
    base = plan.config.base.resolve()
    files = any(source_file(it.names["model"], base) for it in plan.variants)
    if not (files or '"$path"' in json.dumps(described["variants"]) or out.resolve().is_relative_to(base)):
        return {}
    here = {"from_here": anonymous(route(Path(), base))} if base.is_relative_to(Path.cwd()) else {}
    return {"from_run": route(out, base), **here}


def heading(file: Path) -> str | None:
    """A hash of a table's first line, which marks it even after it is moved or gains rows."""
    with suppress(OSError), file.open("rb") as stream:
        return hashlib.sha256(stream.readline(100_000).strip()).hexdigest()[:16]
    return None


def _table(file: Path, base: Path) -> dict[str, str | None]:
    inside = file.resolve().is_relative_to(base)
    return {"path": route(base, file.resolve()) if inside else file.name, "heading": heading(file)}


def _described(variant: Variant, selection: Selection, base: Path) -> dict[str, Any]:
    population = {}
    if isinstance(variant.model, Hierarchy):
        population, variant = (
            {"population": variant.model.settings},
            replace(variant, model=variant.model.one),
        )
    settings = {
        "data": selection.options(),
        **population,
        **{
            kind: {"name": _name(name, base), **getattr(variant, kind).options()}
            for kind, name in variant.names.items()
        },
        "priors": variant.priors,
        "fixed": variant.fixed,
        "metric": variant.metric,
    }
    model = variant.model
    objects = {key: x is not model.declared[key].default for key, x in model.options().items() if _opaque(x)}
    described = {"labels": variant.labels, **routed(settings, base), "objects": objects}
    return dict(json.loads(json.dumps(described, default=_in_words, skipkeys=True)))


def _name(name: str, base: Path) -> str:
    file, _, cls = name.rpartition(":")
    return f"{route(base, base / file)}:{cls}" if source_file(name, base) else name


def _opaque(value: Any) -> bool:
    """Whether JSON cannot hold it."""
    try:
        json.dumps(routed(value, Path()), default=_listed)
    except (TypeError, ValueError):
        return True
    return False


def _listed(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    if isinstance(item, set | frozenset):
        return sorted(item, key=str)
    raise TypeError


def _in_words(item: Any) -> Any:
    """For a reader only. Nothing is rebuilt from it."""
    with suppress(TypeError):
        return _listed(item)
    if isinstance(item, Options) and " at 0x" not in repr(item):
        return unrooted(repr(item))
    return f"a {type(item).__name__}"


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def _sampler_code(job: Job) -> list[str]:
    """The files behind a sampler and its bases, anysampler's among them, or else what it does."""
    hashes: list[str] = []
    for cls in (it for it in type(job.variant.sampler).__mro__ if issubclass(it, Sampler)):
        package = sys.modules.get(cls.__module__.partition(".")[0])
        if sources := sources_of(cls):
            hashes += map(_syntax, sources)
        elif package is None or cls.__module__ == "__main__" or not getattr(package, "__file__", None):
            return [*hashes, _trial(job), _package_hash(sys.modules["anysampler"])]
        else:
            hashes.append(_package_hash(package))
    return hashes


@cache
def _package_hash(package: types.ModuleType) -> str:
    file = Path(str(package.__file__))
    files = sorted(file.parent.rglob("*.py")) if hasattr(package, "__path__") else [file]
    if package.__name__ == "anysampler" or str(file).startswith(LIBRARIES):
        return hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()
    return _digest([_syntax(it.read_bytes()) for it in files])


def _syntax(source: bytes) -> str:
    """Source code without its comments, docstrings and layout."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # A compiled extension.
        return hashlib.sha256(source).hexdigest()
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [it for it in body if not (type(it) is ast.Expr and type(it.value) is ast.Constant)]
    return ast.unparse(tree)


def _trial(job: Job) -> str:
    """The first steps of a sampler from a script or notebook, which has no file of its own."""
    sampler, rng = job.variant.sampler, np.random.default_rng(0)
    with suppress(InputError), blaming("the sampler"), np.errstate(all="ignore"):
        problem = job.problem()
        state = sampler.start(problem, rng)
        for _ in range(_TRIAL_STEPS):
            state = state if sampler.progress(problem, state) >= 1 else sampler.step(problem, state, rng)
        draws = sampler.finish(problem, state)
        text, blob = encode([state, sampler.progress(problem, state), draws and vars(draws)])
        return hashlib.sha256(text.encode() + blob).hexdigest()
    return ""


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
