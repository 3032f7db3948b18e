"""Results go to stdout; problems, logs and progress to stderr."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import click
import orjson

from reconciler.model.errors import Problem
from reconciler.report.text import problem_line
from reconciler.report.wording import printable


def say(text: str, *, err: bool = False) -> None:
    colour = (
        False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
    )
    click.echo(text, err=err, color=colour)


def say_json(value: Any) -> None:
    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))


def complain(level: str, problems: Iterable[Problem]) -> None:
    for problem in problems:
        say(problem_line(level, problem), err=True)


def say_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = [heading, *([printable(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    say("\n".join([click.style(lines[0], bold=True), *lines[1:]]))
