"""A running `reconciler run`, with its log."""

import json
import subprocess
from contextlib import closing
from http.client import HTTPConnection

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

    def http(self, path, body=None, headers=None):
        """The status and text of an answer, for a daemon started with `listen: 127.0.0.1:0`."""
        self.wait_for("listening")
        port = self.events("listening")[-1]["port"]
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def finished(self, commit, **fields):
        return self.wait_for("pass finished", revision=commit[:8], **fields)
