"""`run`: the daemon."""

from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.options import DURATION, Flags, pass_options
from reconciler.cli.start_up import prepare_long_run

if TYPE_CHECKING:
    from reconciler.settings.schema import Config


@click.command()
@pass_options
@click.option("--interval", type=DURATION, help="How often Git is asked.  [default: 30s]")
@click.option("--listen", metavar="HOST:PORT", help="For probes, metrics, webhooks and the page.")
@click.option("--dry-run", is_flag=True, help="Only observe and report.")
def run(dry_run: bool, verbose: int, **flags: Any) -> None:
    """Keep the cluster equal to Git, and repair drift as it happens.

    SOURCE is a Git URL or a folder. Without it, the apps come from the config file.
    """
    from reconciler.cli.configure import configure
    from reconciler.cli.session import run_to_end
    from reconciler.daemon.logs import set_up_logging
    from reconciler.daemon.main import Daemon

    def read() -> "Config":
        return configure(Flags(**flags), dry_run=dry_run).config

    async def serve() -> None:
        await Daemon(setup.config, read, setup.file, setup.state_dir, dry_run=dry_run).run()

    setup = configure(Flags(**flags), dry_run=dry_run)
    set_up_logging(verbose=verbose > 0)
    prepare_long_run()
    run_to_end(serve())
