"""Paths as a run folder holds them: never from the root, and never with the user's name."""

import getpass
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

_USER = "{user}"
_ROOTED = re.compile(r"(?<![\w.~/\\)\]}])(?:[A-Za-z]:)?[/\\](?=[^\s/\\])[^\n'\"]*")


def unrooted(text: str) -> str:
    """A message without the folders of this machine's absolute paths."""

    def shortened(match: re.Match[str]) -> str:
        path = match[0]
        ends = [it.end() for it in re.finditer(r"[/\\]+|$|(?=[\s,:;)])", path)][1:]
        end = next((at for at in reversed(ends) if os.path.isdir(path[:at])), 0)
        if not end:
            return path[:1] + unrooted(path[1:])
        return ("" if path[end - 1] in "/\\" else "a folder") + unrooted(path[end:])

    return _ROOTED.sub(shortened, text)


def route(start: Path, target: Path) -> str:
    """How to reach `target` from the folder `start`, for `follow`."""
    start, target, home = start.resolve(), Path(os.path.abspath(target)), Path(os.path.expanduser("~"))
    if home.name and target.is_relative_to(home) and not start.is_relative_to(home):
        way = Path("~", target.relative_to(home))
    else:
        way = Path(os.path.relpath(target, start)) if target.drive == start.drive else Path(target.name)
    # What lies within `start` travels with it, and must be found by other users too.
    return way.as_posix() if target.is_relative_to(start) else anonymous(way.as_posix())


def anonymous(way: str) -> str:
    return re.sub(rf"(?<![^\W_]){re.escape(_user())}(?![^\W_])", _USER, way)


def follow(start: Path, way: str) -> Path:
    return Path(os.path.normpath(start.resolve() / os.path.expanduser(way.replace(_USER, _user()))))


def routed(value: Any, base: Path) -> Any:
    """Settings with each absolute path as ``{"$path": route}``."""

    def replaced(item: Any) -> Any:
        if not isinstance(item, str | PurePath):
            return item
        return {"$path": route(base, Path(item))} if _is_rooted(os.fspath(item)) else os.fspath(item)

    return _mapped(value, replaced)


def followed(value: Any, base: Path) -> Any:
    """The settings that `routed` was given."""
    return _mapped(value, lambda item: str(follow(base, item["$path"])) if _is_route(item) else item)


def holds_paths(value: Any) -> bool:
    found: list[bool] = []
    _mapped(value, lambda item: found.append(isinstance(item, str) and _is_rooted(item)))
    return any(found)


def _mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping) and not _is_route(value):
        return {key: _mapped(item, function) for key, item in value.items()}
    return [_mapped(item, function) for item in value] if type(value) in (list, tuple) else function(value)


def _is_route(value: Any) -> bool:
    return isinstance(value, Mapping) and "$path" in value


def _is_rooted(text: str) -> bool:
    """A label such as /ba/ only looks like a path."""
    return os.path.isabs(text) and len(parts := Path(text).parts) > 1 and os.path.isdir(Path(*parts[:2]))


def _user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return _USER
