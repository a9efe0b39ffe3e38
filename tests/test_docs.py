"""Runs each page of the manual from top to bottom, in an empty folder.

A block with a title is written to that file. In an `sh` block, each `anysampler` command is run.
"""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from support import ROOT

from anysampler.cli import main
from anysampler.planning.config import Config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


# The plugin page's code belongs in a package, which tests/kit/test_plugin.py builds from it.
@pytest.mark.parametrize(
    "page",
    [it for it in PAGES if it.name != "plugins.md" and BLOCK.search(it.read_text("utf-8"))],
    ids=lambda it: it.name,
)
def test_a_pages_code_and_configs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    scope = {"__name__": "__main__"}
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        assert language in ("python", "toml", "csv", "sh", "text")
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), scope)
        elif language == "toml":
            Config(tomllib.loads(text))
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in text.splitlines()):
                assert words[:1] != ["anysampler"] or main(words[1:]) == 0, words
    for name in [name for name in scope if name.startswith("test_")]:
        scope[name]()


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [it for it in targets if not (page.parent / it).exists()] == []
