"""Users' own Python files: running them, and getting their code to workers that cannot see this disk."""

import hashlib
import importlib
import sys
import types
from pathlib import Path
from weakref import WeakKeyDictionary

from anysampler.core.errors import LIBRARIES, InputError, blaming

_loaded: dict[Path, tuple[types.ModuleType, dict[Path, bytes]]] = {}
_of_helpers: WeakKeyDictionary[type, list[bytes]] = WeakKeyDictionary()


def source_file(name: str, base: Path) -> Path | None:
    """The file in a name of the form ``file.py:Class``."""
    file = name.rpartition(":")[0]
    return (base / file).resolve() if file.endswith(".py") and "\0" not in file else None


def load_file(file: Path) -> types.ModuleType:
    """Run a file, which may import the files beside it. It runs again once changed or forgotten."""
    if file in _loaded and all(_read(path) == source for path, source in _loaded[file][1].items()):
        return _loaded[file][0]
    sources = {file: _read(file)}
    module = types.ModuleType(
        f"anysampler_file_{hashlib.sha256(bytes(file) + sources[file]).hexdigest()[:16]}"
    )
    module.__file__, sys.modules[module.__name__] = str(file), module
    before = set(sys.modules)
    sys.path.insert(0, str(file.parent))
    importlib.invalidate_caches()
    # Python would take a helper's bytecode for current after an edit of the same size in the same second.
    wrote_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with blaming(f"loading {file.name}"):
            exec(compile(sources[file], file, "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = wrote_none
        sys.path.remove(str(file.parent))
        # Left in sys.modules, one study's helper would stand in for another's of the same name.
        for name in sorted(set(sys.modules) - before):
            path = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if path.is_relative_to(file.parent / name.partition(".")[0]) or path == file.with_name(
                f"{name}.py"
            ):
                sources[path] = _read(path)
                del sys.modules[name]
    # A class that a helper defines is known by these too, once the helper has left sys.modules.
    for it in vars(module).values():
        if isinstance(it, type) and it.__module__ not in sys.modules:
            _of_helpers[it] = list(sources.values())
    vars(module)["__sources__"] = list(sources.values())
    _loaded[file] = module, sources
    send_by_value(module)
    return module


def forget_files() -> None:
    """Have each file run afresh when it is next needed, since whatever it read may have changed."""
    _loaded.clear()


def sources_of(cls: type) -> list[bytes]:
    """The user's file that defines a class, and the files beside it that it imports."""
    return getattr(sys.modules.get(cls.__module__), "__sources__", _of_helpers.get(cls, []))


def source_hash(cls: type) -> str:
    return hashlib.sha256(b"".join(sources_of(cls))).hexdigest()


def send_by_value(module: types.ModuleType) -> None:
    """Unless it is installed, and so on the workers too."""
    import cloudpickle

    if not str(getattr(module, "__file__", "")).startswith(LIBRARIES):
        cloudpickle.register_pickle_by_value(module)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
