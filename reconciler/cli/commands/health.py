"""`reconciler health`: the verdict on each object in a file. It reports, and does not gate."""

import sys
from pathlib import Path

import click

from reconciler.cli.options import output_option


@click.command()
@click.argument(
    "files",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    metavar="[FILE]...",
)
@output_option("text", "json")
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
    from reconciler.cli.object_files import read_objects
    from reconciler.cli.output import say, say_json
    from reconciler.health.judge import Judge
    from reconciler.model.objects import Key
    from reconciler.report.wording import printable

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
        say_json(rows)
        return
    width = max((len(str(key)) for key, _ in verdicts), default=0)
    for key, verdict in verdicts:
        say(printable(f"{verdict.health:<11}  {key!s:<{width}}  {verdict.message}".rstrip()))
