"""`reconciler-inventory`: the script that Ansible runs for a dynamic inventory."""

import click

from reconciler.cli.main import run_command
from reconciler.cli.options import Flags


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--list", "everything", is_flag=True, help="Print every group and host.")
@click.option("--host", help="Print one host's variables.")
def dynamic_inventory(everything: bool, host: str | None) -> None:
    """An Ansible dynamic inventory of the clusters in $RECONCILER_CONFIG, or of kubectl's own."""
    from reconciler.cli.gather_hosts import gather_hosts
    from reconciler.inventory.text import as_json, for_script

    if everything == (host is not None):
        raise click.UsageError("Give either --list or --host NAME.")
    # A stale cluster is no failure here: Ansible would throw away the other clusters' hosts too.
    document = gather_hosts(Flags(), write=False)[0].document()
    answer = for_script(document) if everything else document["all"]["hosts"].get(host, {})
    click.echo(as_json(answer), nl=False)


def main() -> None:
    raise SystemExit(run_command(dynamic_inventory))
