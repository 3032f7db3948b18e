"""Runs the real `main` in a new process that starts with the libraries already imported.

The suite runs the command a thousand times, and importing them is most of a short run.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_PRELOADED = [
    "aiohttp",
    "click",
    "git",
    "pydantic",
    "reconciler.cli.one_shot",
    "reconciler.cli.progress",
    "reconciler.engine.batch",
    "reconciler.engine.rendering",
    "reconciler.settings.load",
    __name__,
]
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(_PRELOADED)


def _child(args, env, folder, cwd):
    from reconciler.cli.main import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        mode = "w" if number else "r"
        with Path(folder, name).open(mode) as file:
            os.dup2(file.fileno(), number)
        setattr(sys, name, open(number, mode, encoding="utf-8", closefd=False))  # noqa: SIM115
    sys.argv = ["reconciler", *args]
    main()


def run_forked(args, env, stdin, cwd, timeout=200, started=None):
    """The exit code, stdout and stderr. `started` is told the process id."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stdin").write_text(stdin, encoding="utf-8")
        process = _context.Process(target=_child, args=(args, env, folder, cwd))
        process.start()
        if started:
            started(process.pid)
        process.join(timeout)
        process.kill()
        process.join()
        output = (Path(folder, name).read_text(encoding="utf-8") for name in ("stdout", "stderr"))
        return process.exitcode, *output
