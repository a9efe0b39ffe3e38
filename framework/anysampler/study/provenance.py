"""The manifest of a run: what was fitted, with hashes that tell whether another run is the same one."""

import hashlib
import json
import sys
import types
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from anysampler.core.options import Options
from anysampler.study.plan import Plan

FORMAT = 1
_PACKAGES = ("anysampler", "numpy", "scipy", "numba", "emcee")


def manifest(plan: Plan) -> dict[str, Any]:
    """Everything but the seed, which a resumed run takes from its folder."""
    variants = [
        {
            "labels": variant.labels,
            "data": selection.options(),
            **{
                kind: {"name": name, **getattr(variant, kind).options()}
                for kind, name in variant.names.items()
            },
            "priors": variant.priors,
            "fixed": variant.fixed,
            "model_hash": file_hash(type(variant.model)),
        }
        for variant, selection in zip(plan.variants, plan.selections, strict=True)
    ]
    data = hashlib.sha256()
    for dataset in {id(dataset): dataset for dataset in plan.datasets}.values():
        for group in dataset.groups:
            data.update(json.dumps([group.labels, list(group.table)]).encode())
            for values in group.table.values():
                data.update(values.tobytes())
    parts = [it for v in plan.variants for it in (v.model, v.sampler, v.discrepancy, *v.priors.values())]
    classes = dict.fromkeys(type(part) for part in parts if isinstance(part, Options))
    described = json.loads(json.dumps(variants, default=_plain))
    path = plan.config.settings["data"]["path"] if "path" in plan.config.settings.get("data", {}) else None
    return {
        "format": FORMAT,
        "name": plan.config.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": dict(_versions()),
        "base": str(plan.config.base.resolve()),
        "table": str(path) if isinstance(path, str | Path) else None,
        "fits": len(plan.jobs),
        **plan.label_names,
        "notes": plan.notes,
        "hashes": {
            "config": _digest([{key: x for key, x in it.items() if key != "model_hash"} for it in described]),
            "data": data.hexdigest()[:16],
            "source code": _digest([_source_hash(cls) for cls in classes]),
        },
        "variants": described,
    }


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def file_hash(cls: type) -> str | None:
    """Of the user's file that defines a class, and of the files beside it that it imports."""
    return getattr(sys.modules.get(cls.__module__), "__source_hash__", None)


def _source_hash(cls: type) -> str:
    """Of the code behind a class and its bases: their files, or their bytecode if they have none."""
    return _digest([_source(base) for base in cls.__mro__ if issubclass(base, Options)])


def _source(cls: type) -> Any:
    package = sys.modules.get(cls.__module__.partition(".")[0])
    if package is None or cls.__module__ == "__main__" or not getattr(package, "__file__", None):
        return _code(cls, set())
    return file_hash(cls) or _package_hash(package)


@cache
def _package_hash(package: types.ModuleType) -> str:
    file = Path(str(package.__file__))
    files = sorted(file.parent.rglob("*.py")) if hasattr(package, "__path__") else [file]
    return hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()


def _code(item: Any, seen: set[int]) -> Any:
    """What a class or function from a script or notebook does, following the names that it uses."""
    item = getattr(item, "py_func", getattr(item, "__func__", getattr(item, "fget", item)))
    if isinstance(item, type | types.FunctionType):
        if seen and (id(item) in seen or item.__module__ != "__main__"):
            return item.__qualname__
        seen.add(id(item))
    if isinstance(item, type):
        return {key: _code(x, seen) for key, x in vars(item).items() if not key.startswith(("__", "_abc"))}
    if isinstance(item, types.FunctionType):
        used = [item.__globals__.get(name) for name in _names(item.__code__)]
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        return [_code(it, seen) for it in (item.__code__, item.__defaults__, *used, *cells)]
    if isinstance(item, types.CodeType):
        return [item.co_code.hex(), item.co_names, [_code(it, seen) for it in item.co_consts]]
    if isinstance(item, np.ndarray):
        return hashlib.sha256(item.tobytes()).hexdigest()
    if isinstance(item, set | frozenset):
        return sorted(map(repr, item))
    return type(item).__name__ if " at 0x" in repr(item) else repr(item)


def _names(code: types.CodeType) -> list[str]:
    inner = (name for it in code.co_consts if isinstance(it, types.CodeType) for name in _names(it))
    return [*code.co_names, *inner]


def _plain(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    if isinstance(item, Mapping):
        return dict(item)
    return f"function {_digest(_code(item, set()))}" if isinstance(item, types.FunctionType) else repr(item)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
