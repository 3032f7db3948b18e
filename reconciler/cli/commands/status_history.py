"""`status` and `history`. They read the cluster, so no daemon need be reachable."""

from typing import Any

import click

from reconciler.cli.options import app_argument, operating_options, output_option, verbose_option


@click.command()
@app_argument(required=False)
@operating_options
@output_option("text", "json")
@verbose_option
def status(app: str | None, output: str, verbose: int, **flags: Any) -> int:
    """Show each app's state, revision and health; for one APP, or with -v, its objects too."""
    from reconciler.cli.apps.lookup import operate
    from reconciler.cli.apps.status import show_status

    detailed = app is not None or verbose > 0
    return operate(app, flags, lambda found: show_status(found, output, detailed=detailed))


@click.command()
@app_argument(required=False)
@operating_options
@output_option("text", "json")
@verbose_option
def history(app: str | None, output: str, verbose: int, **flags: Any) -> int:
    """Show the passes that changed something or failed, the newest first."""
    from reconciler.cli.apps.lookup import operate
    from reconciler.cli.apps.status import show_history

    return operate(app, flags, lambda found: show_history(found, output, verbose=verbose > 0))
