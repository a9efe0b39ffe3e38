"""`anysampler init`."""

import re
import runpy
import shutil
import unicodedata
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from string import Template

import anysampler
from anysampler.core.errors import InputError, unknown
from anysampler.registry import registry

_TEMPLATE = Path(__file__).with_name("plugin_template")


def examples() -> dict[str, Path]:
    """They lie beside the package in a wheel, and at the top of a checkout."""
    package = Path(anysampler.__file__).parent
    folders = (package.with_name("anysampler_examples"), package.parent.with_name("examples"))
    return {it.parent.name: it.parent for folder in folders for it in sorted(folder.glob("*/config.toml"))}


def run(options: Namespace) -> int:
    name, folder = options.name.replace("-", "_"), options.folder
    if name not in ("plugin", *examples()):
        raise unknown("example", options.name, ["plugin", *examples()])
    try:
        if folder.exists() and any(it.name != ".git" for it in folder.iterdir()):
            raise InputError(f"{folder} is not empty. Choose an empty or new folder.")
        print(_write_plugin(folder) if name == "plugin" else _write_example(examples()[name], folder))
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}.") from None
    return 0


def _write_example(example: Path, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    # Not copytree, which would carry over the permissions of a read-only install.
    for file in example.iterdir():
        if file.is_file():
            shutil.copyfile(file, folder / file.name)
    if (folder / "generate.py").exists():
        runpy.run_path(str(folder / "generate.py"), run_name="__main__")
    return f"Wrote the example. Next: anysampler fit {folder / 'config.toml'}"


def _write_plugin(folder: Path) -> str:
    """The folder names the package and its model, so that two plugins made this way do not clash."""
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    name = "-".join(re.findall("[a-z0-9]+", plain.lower())).removeprefix("anysampler-")
    package = f"anysampler_{name.replace('-', '_')}"
    if not name:
        raise InputError(f"{folder} names the plugin, so it needs a letter from a to z or a digit.")
    if name in registry().names("model") or find_spec(package):
        raise InputError(f"{folder} names the plugin, and {name!r} is taken. Choose another folder.")
    for source in _TEMPLATE.rglob("*.in"):
        parts = [package if part == "package" else part for part in source.relative_to(_TEMPLATE).parts]
        target = folder.joinpath(*parts).with_suffix("")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(Template(source.read_text("utf-8")).substitute(name=name, package=package), "utf-8")
    return f"Wrote a plugin with the model {name!r}. {folder / 'README.md'} says how to install it."
