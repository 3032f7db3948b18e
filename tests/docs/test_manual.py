"""The manual's examples load, render or parse, and its links lead somewhere."""

import re
import shlex
import textwrap
from dataclasses import fields

import click
import pytest

from reconciler.cli.main import cli
from reconciler.render.interface import Request
from reconciler.render.pipeline import render
from reconciler.settings.load import load_config
from reconciler.settings.schema import App, Config
from reconciler.settings.shapes import settings_of
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "manifests-example/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(*languages):
    return [
        pytest.param(textwrap.dedent(match[3]), id=f"{page.name}:{position}")
        for page in PAGES
        for position, match in enumerate(FENCE.finditer(page.read_text()))
        if match[2] in languages
    ]


def is_config(text):
    keys = re.findall(r"^(\w+):", text, re.MULTILINE)
    return bool(keys) and set(keys) <= {field.name for field in fields(Config)}


@pytest.mark.parametrize("text", [block for block in blocks("yaml") if is_config(block.values[0])])
def test_a_config_loads(text, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "config.yaml").write_text(text)

    assert load_config(tmp_path / "config.yaml") != Config()


def stands_alone(text):
    """A whole manifest that names no other file and no variable."""
    return bool(re.search(r"^kind:", text, re.MULTILINE)) and not re.search(
        r"[fF]ile:|\{\{ |!vault", text
    )


@pytest.mark.parametrize(
    "text", [block for block in blocks("yaml") if stands_alone(block.values[0])]
)
def test_a_manifest_renders(text, tmp_path):
    (tmp_path / "example.yaml").write_text(text)

    assert render(Request(tmp_path, App("example", str(tmp_path)))).manifests


def commands():
    for block in blocks("sh", "bash", "console", "yaml"):
        text = block.values[0].replace("\\\n", " ")
        for line in re.findall(
            r"^ *(?:\$ |- |run: |- run: )?reconciler ([^|>&;#\n]+)", text, re.MULTILINE
        ):
            yield pytest.param(line.strip(), id=f"{block.id} {line.split()[0]}")


@pytest.mark.parametrize("line", list(commands()))
def test_a_command_takes_its_flags(line):
    command, words = cli, shlex.split(line)
    while isinstance(command, click.Group) and not words[0].startswith("-"):
        command = command.get_command(None, words.pop(0))
        assert command

    # The parser alone, since the files that the examples name are not here.
    _, extra, _ = command.make_parser(click.Context(command)).parse_args(words)

    assert extra == []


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
