"""Imports point one way, and the framework knows no model."""

import ast
import re

import pytest
from support import ROOT

import anysampler
from anysampler.registry import registry

PACKAGE = ROOT / "framework" / "anysampler"
MAY_IMPORT = {
    "core": set(),
    "priors": {"core"},
    "discrepancies": {"core"},
    "samplers": {"core"},
    "tables": {"core"},
    "lanes": {"core"},
    "compiled": set(),
    "user_files": {"core"},
    "registry": {"core", "user_files"},
    "built_in": {"registry", "priors", "discrepancies", "samplers"},
    "fitting": {"core", "registry"},
    "study": {"core", "registry", "user_files", "tables", "fitting"},
    "report": {"core", "fitting", "study"},
    "testing": {
        "core",
        "registry",
        "priors",
        "discrepancies",
        "samplers",
        "tables",
        "fitting",
        "study",
        "report",
        "api",
    },
    "api": {"core", "tables", "fitting", "study", "report"},
}
TOP = {"__init__", "__main__", "cli"}


def imports(file):
    """Each imported name, in full."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer_of(file):
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


@pytest.mark.parametrize("layer", sorted({layer_of(file) for file in PACKAGE.rglob("*.py")} - TOP))
def test_a_layer_imports_only_those_below_it(layer):
    for file in (it for it in PACKAGE.rglob("*.py") if layer_of(it) == layer):
        used = {name.split(".")[1] for name in imports(file) if name.startswith("anysampler.")}
        assert used <= MAY_IMPORT[layer] | {layer}, file


def test_bundled_plugins_use_only_the_public_names():
    for file in (ROOT / "plugins").rglob("*.py"):
        used = {name.partition(".")[2] for name in imports(file) if name.startswith("anysampler.")}
        assert used <= set(anysampler.__all__), file


def test_the_framework_names_no_model():
    names = re.compile(
        rf"\b({'|'.join(registry().names('model'))})\b|anysampler_(function|ebm|beta)", re.IGNORECASE
    )
    assert [str(file) for file in PACKAGE.rglob("*.py") if names.search(file.read_text())] == []
