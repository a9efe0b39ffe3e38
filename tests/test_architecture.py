"""Imports point one way, and the framework knows no model."""

import ast
import re
from graphlib import TopologicalSorter

import pytest
from support import ROOT

import anysampler
from anysampler.registry import registry

PACKAGE = ROOT / "framework" / "anysampler"
_METHODS = {"core", "priors", "discrepancies", "montecarlo", "samplers"}
MAY_IMPORT = {
    "core": set(),
    "priors": {"core"},
    "discrepancies": {"core"},
    "montecarlo": {"core"},
    "samplers": {"core", "montecarlo"},
    "tables": {"core"},
    "lanes": {"core"},
    "compiled": set(),
    "user_files": {"core"},
    "registry": {"core", "user_files"},
    "built_in": {"registry", "population", *_METHODS},
    "fitting": {"core", "montecarlo", "registry"},
    "population": {"core", "priors", "montecarlo", "fitting"},
    "planning": {"core", "registry", "user_files", "tables", "fitting", "population"},
    "results": {"core", "registry", "user_files", "tables", "fitting", "population", "planning"},
    "storage": {"core", "user_files", "tables", "fitting", "population", "planning", "results"},
    "execution": {"core", "fitting", "population", "planning", "results", "storage"},
    "report": {"core", "fitting", "population", "planning", "results", "storage"},
    "api": {"core", "tables", "planning", "results", "storage", "execution", "report"},
}
MAY_IMPORT["testing"] = set(MAY_IMPORT)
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


def test_no_imports_go_in_a_circle():
    """Imports inside functions, and those for type checking, count too."""
    files = {
        ".".join(file.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): file
        for top in ("framework", "plugins")
        for file in (ROOT / top).rglob("*.py")
    }
    graph = {
        module: {name if name in files else name.rpartition(".")[0] for name in imports(file)} & files.keys()
        for module, file in files.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(files)
    assert len(list(TopologicalSorter(MAY_IMPORT).static_order())) == len(MAY_IMPORT)


def test_the_testing_kit_does_not_need_its_commands():
    for file in set((PACKAGE / "testing").glob("*.py")) - {PACKAGE / "testing" / "__init__.py"}:
        assert not [name for name in imports(file) if ".commands" in name], file


def test_bundled_plugins_use_only_the_public_names():
    for file in (ROOT / "plugins").rglob("*.py"):
        used = {name.partition(".")[2] for name in imports(file) if name.startswith("anysampler.")}
        assert used <= set(anysampler.__all__), file


def test_the_framework_names_no_model():
    names = re.compile(
        rf"\b({'|'.join(registry().names('model'))})\b|anysampler_(function|ebm|beta)", re.IGNORECASE
    )
    assert [str(file) for file in PACKAGE.rglob("*.py") if names.search(file.read_text())] == []
