"""The plugin's imports point one way, counting those inside functions."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

PLUGINS = ROOT / "plugins"


def imports():
    files = {
        ".".join(file.relative_to(PLUGINS).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (PLUGINS / "anysampler_function_learning").rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                graph[module] |= {node.module, *(f"{node.module}.{it.name}" for it in node.names)}
            elif isinstance(node, ast.Import):
                graph[module] |= {it.name for it in node.names}
    return {module: used & files.keys() for module, used in graph.items()}


def test_there_is_no_circle():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 10


def test_the_model_knows_nothing_of_the_report():
    used = {name for module, names in imports().items() if ".model." in module for name in names}
    assert {name.split(".")[1] for name in used} == {"model"}
