"""The manual's fenced examples. A test claims one with `runs`, or it is listed here with a reason.

An example is named by its page and some of its words, as in `health.md: kind: Database`.
"""

import re
import shutil
import textwrap
from dataclasses import dataclass

import pytest

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "manifests-example/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)

NOT_RUN_HERE = {
    "README.md: make demo": "starts this suite; tests/e2e/test_example.py runs the demo",
    "architecture.md: ─►": "a diagram",
    **{
        f"{page}: {step}": "run by tests/expand/test_switching.py"
        for page in ("from-argocd.md", "from-flux.md")
        for step in ("--dry-run", "--replicas=0", "finalizers", "reconciler forget")
    },
    "install.md: python3 -m venv ~": "downloads packages: `make check-shipping` runs it",
    **{
        f"install.md: {step}": "needs root: `make check-shipping` types it into a booted Debian"
        for step in ("apt-get", "/etc/reconciler/config.yaml", "usermod", "reconciler-sync.timer")
    },
    "install.md: docker build": "needs Docker: `make check-shipping` uses Buildah and nspawn",
    "install.md: yaml-language-server": "needs an editor",
    "safety.md: pytest": "a longer run of one of this suite's tests",
}
LINES_NOT_RUN = {
    "install git+": "downloads packages",
    "gh pr comment": "needs GitHub",
    "exec deploy/reconciler": "needs a node that runs containers",
}
RUN = set()


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    text: str


def _examples(page):
    text, name = page.read_text(), str(page.relative_to(ROOT)).removeprefix("docs/")
    for match in FENCE.finditer(text):
        yield Example(name, text.count("\n", 0, match.start()) + 1, textwrap.dedent(match[3]))


EXAMPLES = [example for page in PAGES for example in _examples(page)]


def matching(name):
    page, _, words = name.partition(": ")
    return [example for example in EXAMPLES if example.page == page and words in example.text]


def commands(text):
    """Where an example has prompts, its other lines are output."""
    lines = re.split(r"(?<![\\|])\n", text.strip())
    return [line[2:] for line in lines if line.startswith("$ ")] or lines


def runs(**names):
    """Gives the test each named example's text, and notes that it is run."""
    RUN.update(names.values())
    texts = ["".join(example.text for example in matching(name)) for name in names.values()]
    return pytest.mark.parametrize(list(names), [texts], ids=[next(iter(names.values()))])


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def runnable(lines):
    return "\n".join(line for line in lines if not any(words in line for words in LINES_NOT_RUN))
