"""Users' own Python files: running them, and getting their code to workers that cannot see this disk."""

import hashlib
import sys
import types
from pathlib import Path

from anysampler.core.errors import LIBRARIES, InputError, blaming

_loaded: dict[Path, tuple[types.ModuleType, dict[Path, bytes]]] = {}


def source_file(name: str, base: Path) -> Path | None:
    """The file in a name of the form ``file.py:Class``."""
    file = name.rpartition(":")[0]
    return (base / file).resolve() if file.endswith(".py") and "\0" not in file else None


def load_file(file: Path) -> types.ModuleType:
    """Run a file, which may import the files beside it. It runs again only once one of them has changed."""
    if file in _loaded and all(_read(path) == source for path, source in _loaded[file][1].items()):
        return _loaded[file][0]
    sources = {file: _read(file)}
    module = types.ModuleType(
        f"anysampler_file_{hashlib.sha256(bytes(file) + sources[file]).hexdigest()[:16]}"
    )
    module.__file__, sys.modules[module.__name__] = str(file), module
    before = set(sys.modules)
    sys.path.insert(0, str(file.parent))
    try:
        with blaming(f"loading {file.name}"):
            exec(compile(sources[file], file, "exec"), vars(module))
    finally:
        sys.path.remove(str(file.parent))
        # Left in sys.modules, one study's helper would stand in for another's of the same name.
        for name in sorted(set(sys.modules) - before):
            path = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if path.is_relative_to(file.parent / name.partition(".")[0]) or path == file.with_name(
                f"{name}.py"
            ):
                sources[path] = _read(path)
                del sys.modules[name]
    vars(module)["__source_hash__"] = hashlib.sha256(b"".join(sources.values())).hexdigest()
    _loaded[file] = module, sources
    send_by_value(module)
    return module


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
