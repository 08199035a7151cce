"""The examples in the README and the docs run, and their links lead somewhere."""

import inspect
import re
import shutil
import sys
from types import ModuleType
from urllib.parse import unquote

import pytest

from tests.support import ROOT, need_module
from toolwire.testing import MockProvider

FENCE = re.compile(r"^( *)(`{3,})(\S*).*\n((?s:.*?))^\1\2$", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {
    "frameworks.md": ["langchain", "llama_index.core", "pydantic_ai"],
    "mcp.md": ["mcp_server_git"],
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    """Each Python block, compiled so that a traceback gives the page's own line."""
    text = page.read_text(encoding="utf-8")
    for block in FENCE.finditer(text):
        if block[3] == "python":
            source = re.sub(f"(?m)^{block[1]}", "", block[4])
            yield compile("\n" * text.count("\n", 0, block.start(4)) + source, page, "exec")


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ +(.*)", prose(page))
    return {
        re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings
    }


def run_test(function):
    """Run a test that a page defines. If it asks for the fixture, it gets a mock of its own."""
    if "mock_provider" not in inspect.signature(function).parameters:
        return function()
    with MockProvider() as mock, pytest.MonkeyPatch.context() as patch:
        for name, value in mock.env().items():
            patch.setenv(name, value)
        return function(mock_provider=mock)


@each_page
def test_examples_run(page, mock_provider, tmp_path, monkeypatch):
    for package in NEEDS.get(page.name, ()):
        need_module(package)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Dataclasses and pydantic look their annotations up in a real module.
    module = ModuleType("documented")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for code in examples(page):
        exec(code, vars(module))
        for name in [name for name in vars(module) if name.startswith("test_")]:
            if inspect.isfunction(vars(module)[name]):
                run_test(vars(module).pop(name))


@each_page
def test_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    broken = []
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", text):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (
            anchor and target.suffix == ".md" and anchor not in anchors(target)
        ):
            broken.append(link)
    assert broken == []


def test_every_note_code_is_documented():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = set(
        re.findall(r'"([a-z-]+)",\s+"(?:rewritten|relaxed|dropped)",\s+(?!"dropped"])', source)
    )
    pages = prose(ROOT / "docs" / "notes.md") + prose(ROOT / "docs" / "schemas.md")
    assert len(codes) > 50
    assert {code for code in codes if f"`{code}`" not in pages} == set()
