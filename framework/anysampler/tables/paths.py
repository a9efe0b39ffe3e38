"""The files that a path, a pattern or a list of those names."""

import glob
import os
import re
from pathlib import Path
from typing import Any, TypeGuard

from anysampler.core.errors import InputError
from anysampler.tables import limits


def named_files(source: Any, base: Path = Path()) -> list[Path]:
    """Each once. A pattern that matches nothing names itself, and a DataFrame names none."""
    files: dict[str, Path] = {}
    for one in source if isinstance(source, list | tuple) else [source] if is_path(source) else []:
        if not is_path(one):
            raise InputError(f"a list of tables holds paths, not a {type(one).__name__}.")
        for file in _matches(one, base) or [base / Path(one).expanduser()]:
            files.setdefault(os.path.abspath(file), file)
    return list(files.values())


def located(source: Any, base: Path = Path()) -> Any:
    """A path from `base`, or for a list or a pattern a list of files. Any other source stays as it is."""
    if not (isinstance(source, list | tuple) or _is_pattern(source, base)):
        return base / Path(source).expanduser() if is_path(source) else source
    if not (files := named_files(source, base)):
        raise InputError("the list of files is empty.")
    for file in filter(_is_pattern, files):
        raise InputError(f"no file matches {file}.")
    limits.require_bytes(sum(it.stat().st_size for it in files if it.is_file()))
    return files


def is_path(source: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def _is_pattern(source: Any, base: Path = Path()) -> bool:
    """A file whose own name has brackets is no pattern."""
    wild = is_path(source) and re.fullmatch(r"[^\0]*?[*?[][^\0]*", os.fspath(source))
    return bool(wild) and not os.path.exists(base / Path(source).expanduser())


def _matches(path: Any, base: Path) -> list[Path]:
    """In the order in which people count, s2 before s10, and without the lock files of Excel."""
    names = (
        glob.glob(os.path.expanduser(path), root_dir=base, recursive=True) if _is_pattern(path, base) else []
    )
    names.sort(key=lambda name: (re.sub(r"[0-9]+", lambda it: it[0].zfill(20), name), name))
    return [file for name in names if (file := base / name).is_file() and not file.name.startswith("~$")]
