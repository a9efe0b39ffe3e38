"""`anysampler list`."""

import inspect
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from anysampler.cli.init import examples
from anysampler.core.errors import InputError, unknown
from anysampler.core.model import Model
from anysampler.core.options import REQUIRED
from anysampler.registry import KINDS, registry
from anysampler.user_files import source_file


def run(options: Namespace) -> int:
    if options.name is None:
        _overview()
        return 0
    if source_file(options.name, Path()):
        kinds = ["model"]
    elif not (kinds := [kind for kind in KINDS if options.name.lower() in registry().names(kind)]):
        raise unknown("name", options.name, (name for kind in KINDS for name in registry().names(kind)))
    for kind in kinds:
        _details(kind, options.name, registry().find(kind, options.name))
    return 0


def _overview() -> None:
    for kind, (_, hook) in KINDS.items():
        print(hook.removeprefix("anysampler_").capitalize())
        _aligned((name, _headline(kind, name)) for name in registry().names(kind))
    print(f"Examples, for `anysampler init`\n  {', '.join(examples())}\n")
    for name, why in registry().broken.items():
        print(f"The plugin {name!r} is broken: {why}")
    print("`anysampler list NAME` shows options and defaults.")


def _headline(kind: str, name: str) -> str:
    try:
        return (registry().find(kind, name).__doc__ or "").strip().partition("\n")[0]
    except InputError as error:
        return f"unusable: {error}"


def _details(kind: str, name: str, cls: Any) -> None:
    print(f"{name} ({kind})\n\n{inspect.cleandoc(cls.__doc__ or '')}\n")
    if issubclass(cls, Model) and cls.columns:
        optional = {name for name, column in cls.columns.items() if getattr(column, "optional", False)}
        print(f"Columns: {', '.join(name + ' (optional)' * (name in optional) for name in cls.columns)}\n")
    if cls.declared:
        print("Options")
        _aligned((key + _default(spec.default), spec.doc) for key, spec in cls.declared.items())


def _default(value: object) -> str:
    if value is REQUIRED or value is None:
        return " (required)" * (value is REQUIRED)
    return f' = "{value}"' if isinstance(value, str) else f" = {str(value).lower()}"


def _aligned(rows: Iterable[tuple[str, str]]) -> None:
    rows = list(rows)
    width = max((len(left) for left, _ in rows), default=0)
    print(*(f"  {left:{width}}  {right}".rstrip() for left, right in rows), "", sep="\n")
