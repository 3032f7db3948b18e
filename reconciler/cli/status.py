"""`status` and `history`. They read the cluster, so no daemon need be reachable."""

from typing import Any

import click

from reconciler.cli.options import operating_options, output_option, verbose_option


@click.command()
@click.argument("app", required=False)
@operating_options
@output_option("text", "json")
def status(app: str | None, output: str, **flags: Any) -> int:
    """Show each app's state, revision and health; for one APP, its objects too."""
    from reconciler.cli.operating import operate
    from reconciler.cli.showing import show_status

    return operate(app, flags, lambda found: show_status(found, output, detailed=app is not None))


@click.command()
@click.argument("app", required=False)
@operating_options
@output_option("text", "json")
@verbose_option
def history(app: str | None, output: str, verbose: int, **flags: Any) -> int:
    """Show the passes that changed something or failed, the newest first."""
    from reconciler.cli.operating import operate
    from reconciler.cli.showing import show_history

    return operate(app, flags, lambda found: show_history(found, output, verbose=verbose > 0))
