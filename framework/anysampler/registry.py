"""Models, priors, discrepancies and samplers by name, gathered from plugins."""

import types
from functools import cache
from pathlib import Path
from typing import Any

import pluggy

from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError, blaming, unknown
from anysampler.core.model import Model
from anysampler.core.prior import Prior
from anysampler.core.sampler import Sampler
from anysampler.user_files import load_file, source_file

hookimpl = pluggy.HookimplMarker("anysampler")

KINDS: dict[str, tuple[type, str]] = {
    "model": (Model, "anysampler_models"),
    "prior": (Prior, "anysampler_priors"),
    "discrepancy": (Discrepancy, "anysampler_discrepancies"),
    "sampler": (Sampler, "anysampler_samplers"),
}
"""Each kind's abstract class, and the hook that returns a dict of its subclasses by name."""


class Registry:
    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        """Why each plugin that could not be loaded could not."""
        self._claims: dict[str, dict[str, dict[str, type]]] = {kind: {} for kind in KINDS}
        self._manager = pluggy.PluginManager("anysampler")
        hookspec = pluggy.HookspecMarker("anysampler")
        specs = types.SimpleNamespace(**{hook: hookspec(lambda: None) for _, hook in KINDS.values()})
        self._manager.add_hookspecs(specs)  # type: ignore[arg-type]

    def discover(self) -> None:
        """Register the installed plugins. One that fails leaves the others usable."""
        from importlib.metadata import entry_points

        for entry in entry_points(group="anysampler"):
            try:
                with blaming("loading it"):
                    self.register(entry.load(), f"{entry.name} ({entry.value})")
            except InputError as error:
                self.broken[entry.name] = str(error)

    def register(self, plugin: object, name: str) -> None:
        self._manager.register(plugin, name)
        try:
            self._manager.check_pending()
            offers = {kind: self._offers(kind, plugin) for kind in KINDS}
        except Exception:
            self._manager.unregister(plugin)
            raise
        for kind, classes in offers.items():
            for class_name, cls in classes.items():
                self._claims[kind].setdefault(class_name, {})[name] = cls

    def _offers(self, kind: str, plugin: object) -> dict[str, type]:
        others = self._manager.get_plugins() - {plugin}
        answers = self._manager.subset_hook_caller(KINDS[kind][1], others)()
        return {name: _subclass(kind, name, cls) for answer in answers for name, cls in answer.items()}

    def names(self, kind: str) -> list[str]:
        return sorted(self._claims[kind])

    def find(self, kind: str, name: str, base: Path = Path()) -> Any:
        """The class that `name` stands for: a registered name, or ``file.py:Class`` relative to `base`."""
        if file := source_file(name, base):
            classes = {key: it for key, it in vars(load_file(file)).items() if isinstance(it, type)}
            class_name = name.rpartition(":")[2]
            if class_name not in classes:
                raise unknown(f"class in {file.name}", class_name, classes)
            return _subclass(kind, name, classes[class_name])
        claims = self._claims[kind].get(name) or self._claims[kind].get(name.strip().lower())
        if not claims:
            failures = "".join(f"\nThe plugin {key!r} is broken: {why}" for key, why in self.broken.items())
            error = unknown(kind, name, self.names(kind))
            raise InputError(f'{error} For your own, write "file.py:Class".{failures}')
        if len(claims) > 1:
            raise InputError(
                f"the plugins {' and '.join(claims)} both claim the {kind} {name!r}. Remove one."
            )
        return next(iter(claims.values()))

    def name_of(self, kind: str, cls: type) -> str | None:
        return next((name for name, claims in self._claims[kind].items() if cls in claims.values()), None)


@cache
def registry() -> Registry:
    """The registry of everything installed."""
    installed = Registry()
    installed.discover()
    return installed


def _subclass(kind: str, name: str, cls: object) -> type:
    base = KINDS[kind][0]
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"{name!r} is not a subclass of anysampler.{base.__name__}.")
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise InputError(f"{name!r} must define {', '.join(f'`{method}`' for method in missing)}.")
    return cls
