"""`reconciler init`: a first config for a repo."""

from pathlib import Path

import click

from reconciler.cli import options


@click.command()
@click.argument("source", default=".")
@click.option(
    "-c",
    "--config",
    "file",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default=options.LOCAL_CONFIG,
    show_default=True,
    help="The file to write, or - for stdout.",
)
@click.option("--ref", help="A branch, tag or commit.  [default: the remote's HEAD]")
@click.option("--path", multiple=True, help="Look only in this folder; may be repeated.")
@options.namespace_option
def init(
    source: str, file: Path, ref: str | None, path: tuple[str, ...], namespace: str | None
) -> None:
    """Write a config for the apps that a repo holds.

    SOURCE is a Git URL or a folder; by default, the current one. No file is overwritten.
    """
    import os
    import shlex
    import tempfile

    from reconciler.cli.configure import configure
    from reconciler.cli.init.config_text import config_text
    from reconciler.cli.init.proposals import propose
    from reconciler.cli.output import say
    from reconciler.model.errors import ReconcilerError
    from reconciler.report.wording import printable
    from reconciler.source.sources import Sources

    to_stdout = str(file) == "-"
    if not to_stdout and os.path.lexists(file):
        raise ReconcilerError(f"{file} exists", remedy="Name another file with -c, or use `-c -`.")
    flags = options.Flags(source, ref=ref, path=path, namespace=namespace)
    (given,) = configure(flags).config.apps.values()
    with tempfile.TemporaryDirectory(prefix="reconciler-") as scratch:
        sources = Sources(Path(scratch))
        with sources.checkout(given, sources.fetch(given)) as root:
            proposals = propose(root.resolve(), given)
    text = config_text(proposals, None if to_stdout else file.parent.resolve())
    for proposal in proposals:
        verdict = f"commented out: {proposal.doubt}" if proposal.doubt else proposal.summary
        say(printable(f"{proposal.app.name} ({proposal.app.path[0]}): {verdict}"), err=True)
    if to_stdout:
        click.echo(text, nl=False)
        return
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise ReconcilerError(f"cannot write {file}: {error.strerror}") from None
    todo = "Uncomment the apps that you want" if all(p.doubt for p in proposals) else "Look it over"
    say(
        f"\nWrote {file}. {todo}, then run: reconciler doctor -c {shlex.quote(str(file))}", err=True
    )
