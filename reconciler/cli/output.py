"""Results go to stdout; problems, questions, logs and progress to stderr."""

import asyncio
import os
import sys
from collections.abc import Iterable
from typing import Any

import click
import orjson

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.report.text import problem_line


def say(text: str, *, err: bool = False) -> None:
    colour = (
        False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
    )
    click.echo(text, err=err, color=colour)


def say_json(value: Any) -> None:
    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))


def say_data(value: Any, output: str) -> None:
    """As `json` or `yaml`."""
    if output == "json":
        say_json(value)
    else:
        from reconciler.formats.yaml_writer import dump

        say(dump(value).rstrip("\n"))


def complain(level: str, problems: Iterable[Problem]) -> None:
    for problem in problems:
        say(problem_line(level, problem), err=True)


async def confirm(question: str) -> None:
    """Raises ReconcilerError unless someone at a terminal says yes."""
    if not sys.stdin.isatty():
        raise ReconcilerError("nothing was done", remedy="With no terminal to ask on, add --yes.")
    # In a thread, since it is the event loop that hears Ctrl-C.
    if not await asyncio.to_thread(click.confirm, question, err=True):
        raise ReconcilerError("nothing was done")
