"""A config as the user wrote it, and the combinations that its sweep stands for."""

import itertools
import math
import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from anysampler.core import limits
from anysampler.core.errors import InputError, unknown, within
from anysampler.core.model import METRICS
from anysampler.planning.paths import holds_paths, route, unrooted
from anysampler.tables import named_files

SECTIONS = ("data", "model", "population", "priors", "fixed", "discrepancy", "sampler")
_OF_THE_STUDY = ("sweep", "comparison", "report", "seed")
_MOST_BYTES = 10_000_000


@dataclass(frozen=True)
class Config:
    settings: dict[str, Any]
    base: Path = Path()
    """The folder that its paths are relative to."""
    name: str = "study"
    rivals: tuple[Any, ...] = ()
    """Models that it swept before one was chosen. Settings that are meant for them are no mistake."""

    def __post_init__(self) -> None:
        for key, value in self.settings.items():
            if key not in (*SECTIONS, *_OF_THE_STUDY):
                raise unknown("section", key, (*SECTIONS, *_OF_THE_STUDY))
            if key != "seed" and not isinstance(value, Mapping):
                raise InputError(f"{key} = {value!r} must be a section: write [{key}] and its keys below it.")
        seed = self.settings.get("seed")
        if seed is not None and (isinstance(seed, bool) or not isinstance(seed, Integral) or int(seed) < 0):
            raise InputError(f"seed = {seed!r}: it must be a whole number, 0 or more.")
        with within("[comparison]"):
            for key, value in self.settings.get("comparison", {}).items():
                if key != "metric":
                    raise unknown("option", key, ["metric"])
                if value not in METRICS:
                    raise unknown("metric", value, METRICS)

    @classmethod
    def read(cls, path: str | Path) -> "Config":
        path = Path(path)
        try:
            limits.require_at_most(_MOST_BYTES, path.stat().st_size, f"bytes in {path}", "Is it a config?")
            settings = tomllib.loads(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read the config {path}: {error.strerror}.") from None
        except (UnicodeError, tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
        folder = path.resolve().parent
        # A home folder's name is the user's.
        named = path.stem == "config" and folder != Path(os.path.expanduser("~"))
        return cls(settings, folder, folder.name if named else path.stem)

    @property
    def seed(self) -> int | None:
        return None if self.settings.get("seed") is None else int(self.settings["seed"])

    def having(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with dotted keys set. A key that is set is no longer swept."""
        settings = dict(self.settings)
        if "sweep" in settings:
            settings["sweep"] = {key: values for key, values in self.sweep().items() if key not in changes}
        for key, value in changes.items():
            parts = key.split(".", 1) if key.startswith("sweep.") else key.split(".")
            settings = _with(settings, parts, value)
        rivals = self.rivals or (self.sweep().get("model.name", ()) if "model.name" in changes else ())
        return Config(settings, self.base, self.name, tuple(rivals))

    def sweep(self) -> dict[str, list[Any]]:
        axes = dict(_flattened(self.settings.get("sweep", {})))
        for key, values in axes.items():
            section, _, rest = key.partition(".")
            if section not in SECTIONS or not rest or key in ("data.by", "data.keep"):
                raise InputError(
                    f'[sweep]: cannot sweep {key!r}. Name a key in a section, as in "model.name".'
                )
            if not isinstance(values, list | tuple) or not values:
                raise InputError(f"[sweep]: {key} needs a list of one or more values, not {values!r}.")
            if len(set(map(label, values))) < len(values):
                raise InputError(f"[sweep]: {key} lists a value twice.")
        count = math.prod(map(len, axes.values()))
        limits.require_at_most(limits.VARIANTS, count, "combinations in the sweep", "Split the study.")
        return axes

    def combinations(self) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
        """The labels and settings of each combination."""
        axes = self.sweep()
        labels = {key: _labels(key, values) for key, values in axes.items()}
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            yield {key: labels[key][label(it)] for key, it in chosen.items()}, self.having(chosen).settings

    def table_files(self) -> list[Path]:
        paths = self.sweep().get("data.path", [self.settings.get("data", {}).get("path")])
        return [file for it in paths for file in named_files(it, self.base)]


def assignment(text: str) -> tuple[str, Any]:
    """``KEY=VALUE`` from the command line. A value that is not TOML is text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: write KEY=VALUE, as in sampler.draws=500.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def label(value: Any) -> str:
    """How a swept value reads in a table."""
    if isinstance(value, Mapping):
        return (
            " ".join(str(x) if key == "name" else f"{key}={label(x)}" for key, x in value.items()) or "none"
        )
    if isinstance(value, bool):
        return str(value).lower()
    return value.__name__ if isinstance(value, type) else str(value)


def _labels(key: str, values: Sequence[Any]) -> dict[str, str]:
    """A class loses its file, unless another has its name."""
    labels = _without_roots(list(map(label, values)))
    if not key.endswith(".name"):
        return labels
    classes = {text: text.rpartition(":")[2] for text in labels}
    counts = Counter(it.casefold() for it in classes.values())
    return labels | {text: it for text, it in classes.items() if counts[it.casefold()] == 1}


def _without_roots(texts: Sequence[str]) -> dict[str, str]:
    """Absolute paths lose the folders that they share, since labels go into every table."""
    rooted = [Path(text) for text in texts if holds_paths(text)]
    shared = os.path.commonpath([it.parent for it in rooted]) if rooted else ""
    short = {it: route(Path(shared), Path(it)) if holds_paths(it) else unrooted(it) for it in texts}
    return short if len(set(short.values())) == len(texts) else {it: it for it in texts}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted ``model.name`` as nested tables."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _with(table: Any, parts: Sequence[str], value: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"cannot set {'.'.join(parts)} inside {table!r}, which is not a table.")
    return {**table, parts[0]: _with(table.get(parts[0], {}), parts[1:], value) if parts[1:] else value}
