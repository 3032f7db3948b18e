"""A running `reconciler run`, with its log."""

import json
import subprocess

from tests.support.cli import COMMAND
from tests.support.waiting import eventually


class Daemon:
    def __init__(self, arguments, log_file, **options):
        self._log_file = log_file
        with log_file.open("w") as log:
            self.process = subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=log, **options)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        running = self.process.poll() is None
        self.process.terminate()
        try:
            code = self.process.wait(30)
        finally:
            self.process.kill()
            print(self.text)
        assert failure or not running or code == 0
        assert failure or "internal error" not in self.text

    @property
    def text(self):
        return self._log_file.read_text()

    def events(self, event=None, **fields):
        """The log's lines that have this event and these fields."""
        wanted = {**fields, **({"event": event} if event else {})}
        lines = (json.loads(line) for line in self.text.split("\n")[:-1] if line.startswith("{"))
        return [line for line in lines if wanted.items() <= line.items()]

    def wait_for(self, event=None, count=1, **fields):
        def probe():
            assert self.process.poll() is None, self.text
            return self.events(event, **fields)[count - 1 :]

        return eventually(probe)[0]

    def finished(self, commit, **fields):
        return self.wait_for("pass finished", revision=commit[:8], **fields)
