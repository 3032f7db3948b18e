"""`reconciler health`: the verdict on each object in a file. It reports, and does not gate."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from reconciler.model.objects import Manifest


@click.command()
@click.argument(
    "files",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    metavar="[FILE]...",
)
@click.option(
    "-o", "--output", type=click.Choice(["text", "json"], case_sensitive=False), default="text"
)
@click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    envvar="RECONCILER_CONFIG",
    help="A config file with health rules of your own.",
)
def health(files: tuple[str, ...], output: str, config: Path | None) -> None:
    """Say how each object in FILE, or on stdin, is doing.

    For example: kubectl get all -o yaml | reconciler health
    """
    import json

    from reconciler.health.judge import Judge
    from reconciler.model.objects import Key

    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a FILE, or pipe in the output of `kubectl get -o yaml`.")
    judge = Judge()
    if config:
        from reconciler.settings.load import load_config

        judge = Judge(load_config(config).health)
    objects = [m.body for file in files or ("-",) for m in read_objects(file)]
    verdicts = [(Key.of(obj), judge.assess(obj)) for obj in objects]
    if output == "json":
        rows = [
            {"kind": key.kind, "name": key.name, "health": v.health, "message": v.message}
            for key, v in verdicts
        ]
        click.echo(json.dumps(rows, indent=2))
        return
    width = max((len(str(key)) for key, _ in verdicts), default=0)
    for key, verdict in verdicts:
        click.echo(f"{verdict.health:<11}  {key!s:<{width}}  {verdict.message}".rstrip())


def read_objects(file: str) -> list[Manifest]:
    from reconciler.formats.limits import MAX_FILE_BYTES
    from reconciler.formats.yaml_reader import read_documents
    from reconciler.model.errors import ReconcilerError
    from reconciler.model.fields import dig
    from reconciler.model.objects import Origin
    from reconciler.render.plain import manifests_of

    name = "<stdin>" if file == "-" else file
    with click.open_file(file, "rb") as stream:
        # One byte more, so that the reader sees that a file is too large.
        documents = read_documents(stream.read(MAX_FILE_BYTES + 1), name)
    # An empty List is an answer; nothing at all is usually a kubectl that failed.
    manifests = manifests_of(documents, name)
    if not manifests and not any(dig(document.value, "kind") for document in documents):
        remedy = "Give it objects as `kubectl get -o yaml` or `-o json` prints them."
        raise ReconcilerError("holds no Kubernetes object", Origin(name), remedy=remedy)
    return manifests
