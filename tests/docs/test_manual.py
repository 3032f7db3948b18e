"""No example of the manual goes untried, its links lead somewhere, and it leaves nothing out."""

import importlib
import re

import pytest

from reconciler.cli.main import cli
from reconciler.settings.schema import App, Config
from reconciler.settings.shapes import settings_of
from tests.docs.manual import EXAMPLES, FENCE, NOT_RUN_HERE, PAGES, RUN, matching
from tests.support.paths import ROOT


def test_every_example_is_run_or_listed():
    for file in ROOT.glob("tests/docs/test_*.py"):
        importlib.import_module(f"tests.docs.{file.stem}")
    found = {name: matching(name) for name in [*RUN, *NOT_RUN_HERE]}

    assert {name: len(examples) for name, examples in found.items() if len(examples) != 1} == {}
    unrun = [f"{e.page}:{e.line}" for e in EXAMPLES if [e] not in found.values()]
    assert unrun == [], "give each a test with @runs, or a reason in NOT_RUN_HERE"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", FENCE.sub("", page.read_text()))
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]

    assert [(f, a) for f, a in targets if not f.exists() or (a and a not in anchors(f))] == []


def test_every_page_command_and_key_is_listed():
    def missing(words, page):
        text = (ROOT / page).read_text()
        return [word for word in words if word not in text]

    keys = [*settings_of(Config), *settings_of(App, keyed=True)]
    assert missing([f"docs/{page.name}" for page in ROOT.glob("docs/*.md")], "README.md") == []
    assert missing([f"`{name}" for name in cli.list_commands(None)], "docs/commands.md") == []
    assert missing([f"`{key}`" for key in keys], "docs/config.md") == []
