"""The `reconciler` command. A command's module is imported only when it is needed."""

import importlib
import os
import signal
import sys

import click

from reconciler.cli import exit_codes
from reconciler.cli.pipes import outlive_readers

# Each command's module under reconciler.cli, in the order that --help shows.
_COMMANDS = {
    "demo": "demo",
    "init": "init",
    "doctor": "doctor",
    "plan": "passes",
    "sync": "passes",
    "run": "run",
    "render": "offline",
    "validate": "offline",
    "inventory": "inventory",
    "health": "health",
    "status": "status",
    "history": "status",
    "approve": "orders",
    "pause": "orders",
    "resume": "orders",
    "rollback": "orders",
    "remove": "retire",
    "forget": "retire",
    "get": "objects",
    "delete": "objects",
    "stop": "objects",
    "sandbox": "sandbox",
    "schema": "schema",
    "completion": "schema",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"reconciler.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="reconciler")
def cli() -> None:
    """Keep Kubernetes and OpenShift clusters equal to a Git repo.

    Exit codes: 0 in sync or done, 1 plan found changes, 2 failed, 3 held for approval.
    """


def run_command(command: click.Command, args: list[str] | None = None) -> int:
    """Exit code 1 means "changes found" to scripts, so no failure may end with it."""
    from reconciler.model.errors import ReconcilerError

    outlive_readers()
    try:
        return int(command.main(args, standalone_mode=False) or exit_codes.OK)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 128 + signal.SIGINT
    except ReconcilerError as error:
        from reconciler.cli.output import complain

        complain("error", error.problems)
    except Exception as error:
        from reconciler.report.crash import crash_report

        click.echo(crash_report(error), err=True)
    return exit_codes.FAILED


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = run_command(cli)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # Tearing down the interpreter would cost a tenth of a quick pass, and a thread that is
        # stuck in a credential plugin would keep the process alive.
        os._exit(code)
