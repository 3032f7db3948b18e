"""`reconciler sandbox`: a local control plane for trying things out and for users' own CI."""

import shlex
import sys
from pathlib import Path

import click

_directory = click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the kubeconfig, data and logs. Default: one in the user's cache.",
)


@click.group()
def sandbox() -> None:
    """Start or stop a local Kubernetes control plane.

    The API server and controllers are real. The node is simulated: containers do not run.
    """


@sandbox.command()
@_directory
@click.option("--openshift", is_flag=True, help="Also serve stand-ins for OpenShift's kinds.")
@click.option("--no-node", is_flag=True, help="Leave out the simulated node: pods stay Pending.")
def up(directory: Path | None, openshift: bool, no_node: bool) -> None:
    """Start an empty cluster in the background. Containers do not run in it.

    Use it as: eval "$(reconciler sandbox up)"
    """
    from reconciler.sandbox import detached, tools

    kubeconfig = detached.up(
        directory or detached.default_directory(),
        node=not no_node,
        openshift=openshift,
        progress=sys.stderr.isatty(),
    )
    where = f" --dir {shlex.quote(str(kubeconfig.parent))}" if directory else ""
    pods = "stay Pending" if no_node else "are only reported as running"
    click.echo(
        f"The sandbox is up. Containers do not run: pods {pods}.\n"
        f"kubectl: {tools.install(tools.CONTROL_PLANE) / 'kubectl'}\n"
        f"To stop it: reconciler sandbox down{where}",
        err=True,
    )
    click.echo(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}")


@sandbox.command()
@_directory
def down(directory: Path | None) -> None:
    """Stop the cluster and delete its data."""
    from reconciler.sandbox import detached

    directory = directory or detached.default_directory()
    stopped = detached.down(directory)
    click.echo(
        "The sandbox is down." if stopped else f"No sandbox is running in {directory}.", err=True
    )
