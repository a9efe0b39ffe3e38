"""`anysampler init`."""

import runpy
import shutil
from argparse import Namespace
from pathlib import Path

import anysampler
from anysampler.core.errors import InputError, unknown


def examples() -> dict[str, Path]:
    """They lie beside the package in a wheel, and at the top of a checkout."""
    package = Path(anysampler.__file__).parent
    folders = (package.with_name("anysampler_examples"), package.parent.with_name("examples"))
    return {it.parent.name: it.parent for folder in folders for it in sorted(folder.glob("*/config.toml"))}


def run(options: Namespace) -> int:
    name, folder = options.name.replace("-", "_"), options.folder
    if name not in examples():
        raise unknown("example", options.name, ["plugin", *examples()])
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Choose an empty or new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        # Not copytree, which would carry over the permissions of a read-only install.
        for file in examples()[name].iterdir():
            if file.is_file():
                shutil.copyfile(file, folder / file.name)
        if (folder / "generate.py").exists():
            runpy.run_path(str(folder / "generate.py"), run_name="__main__")
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}.") from None
    print(f"Wrote the example. Next: anysampler fit {folder / 'config.toml'}")
    return 0
