"""Plays each folder here: commits, hand edits and checks, as its `case.yaml` lists them.

Folders `1/`, `2/` and `3/` hold an app's files at each commit. They name the namespace `case`,
for which a fresh one is put in.
"""

import base64
import re
from pathlib import Path

import pytest
import yaml

from tests.support.cli import reconciler

CASES = sorted(file.parent for file in Path(__file__).parent.glob("*/case.yaml"))
EXIT_CODES = {"ok": 0, "failed": 2, "held": 3, "any": None}
NAMESPACE = re.compile(rb'(namespace"?: "?)case(?![\w-])')


class Player:
    def __init__(self, folder, app, kubectl, audit):
        self.folder, self.app, self.kubectl, self.audit = folder, app, kubectl, audit
        self.output = ""

    def play(self, step):
        (action,) = step.keys() - {"expect", "writes", "equals", "exists", "missing"}
        getattr(self, f"_{action}")(step[action], step)

    def _commit(self, number, step):
        root, ours = self.folder / str(number), rb"\g<1>" + self.app.namespace.encode()
        files = dict.fromkeys(self.app.repo.git("ls-files").splitlines())
        for file in filter(Path.is_file, root.rglob("*")):
            files[str(file.relative_to(root))] = NAMESPACE.sub(ours, file.read_bytes())
        self.app.repo.commit(files)
        self._pass("again", step)

    def _pass(self, _, step):
        self.audit.mark()
        arguments = self.app.arguments("sync", "--no-wait", "-v")
        self.output = reconciler(*arguments, expect=EXIT_CODES[step["expect"]]).output
        if "writes" in step:
            assert len(self.audit.writes()) == step["writes"], self.audit.writes()

    def _kubectl(self, arguments, _):
        self.kubectl("-n", self.app.namespace, *arguments)

    def _check(self, arguments, step):
        done = self.kubectl.run("-n", self.app.namespace, *arguments)
        if step.get("missing"):
            assert "NotFound" in done.stderr, step
        else:
            assert done.returncode == 0, done.stderr
            assert step.get("exists") or done.stdout == step["equals"]

    def _output_has(self, text, _):
        assert text in self.output

    def _output_lacks(self, text, _):
        assert text not in self.output
        assert base64.b64encode(text.encode()).decode().rstrip("=") not in self.output


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder, app, kubectl, audit):
    player = Player(folder, app, kubectl, audit)
    for step in yaml.safe_load((folder / "case.yaml").read_text())["steps"]:
        player.play(step)
