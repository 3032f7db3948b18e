"""The `reconciler` command. A command's module is imported only when it is needed."""

import importlib
import io
import os
import signal
import sys
from typing import Any

import click

from reconciler.cli import exit_codes
from reconciler.cli.options import accept_common_flags
from reconciler.cli.start_up import prepare_short_run

# Each module under reconciler.cli.commands with its commands, in the order that --help shows.
_MODULES = {
    "demo": ("demo",),
    "init": ("init",),
    "doctor": ("doctor",),
    "plan_sync": ("plan", "sync"),
    "run": ("run",),
    "render_validate": ("render", "validate"),
    "inventory": ("inventory",),
    "health": ("health",),
    "status_history": ("status", "history"),
    "orders": ("approve", "pause", "resume", "rollback"),
    "remove_forget": ("remove", "forget"),
    "get_delete_stop": ("get", "delete", "stop"),
    "sandbox": ("sandbox",),
    "schema_completion": ("schema", "completion"),
}
_COMMANDS = {name: module for module, names in _MODULES.items() for name in names}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"reconciler.cli.commands.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        accept_common_flags(command)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="reconciler")
def cli() -> None:
    """Keep Kubernetes and OpenShift clusters equal to a Git repo.

    Exit codes: 0 in sync or done, 1 plan found changes, 2 failed, 3 held for approval.
    """


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _outlive_readers() -> None:
    """A reader that goes away, as `head` does, must not stop a sync or change an exit code."""
    for name in ("stdout", "stderr"):
        if old := getattr(sys, name):
            raw = io.BufferedWriter(_Forgiving(old.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(raw, old.encoding, old.errors, line_buffering=True))


def run_command(command: click.Command, args: list[str] | None = None) -> int:
    """Exit code 1 means "changes found" to scripts, so no failure may end with it."""
    from reconciler.model.errors import ReconcilerError

    _outlive_readers()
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
    prepare_short_run()
    code = run_command(cli)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # Tearing down the interpreter would cost a tenth of a quick pass, and a thread that is
        # stuck in a credential plugin would keep the process alive.
        os._exit(code)
