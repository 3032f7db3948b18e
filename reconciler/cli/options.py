"""The flags that commands share. Each lands in the field of that name in `Flags`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])
# What `init` writes.
LOCAL_CONFIG = "reconciler.yaml"


@dataclass(frozen=True)
class Flags:
    source: str | None = None
    config: Path | None = None
    ref: str | None = None
    path: tuple[str, ...] = ()
    app: tuple[str, ...] = ()
    namespace: str | None = None
    var: tuple[tuple[str, str], ...] = ()
    param: tuple[tuple[str, str], ...] = ()
    vault_password_file: Path | None = None
    state_dir: Path | None = None
    expand: tuple[str, ...] = ()
    override_source: tuple[tuple[str, str], ...] = ()

    kubeconfig: Path | None = None
    context: str | None = None
    server: str | None = None
    cluster: str | None = None
    record_namespace: str | None = None

    inventory: Path | None = None
    no_wait: bool = False
    no_strict: bool = False
    timeout: float | None = None
    adopt: bool = False
    interval: float | None = None
    listen: str | None = None


class _Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        from reconciler.model.durations import parse_duration

        try:
            seconds = parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        return seconds or self.fail("must be more than zero", param, ctx)


class _Pair(click.ParamType[tuple[str, str]]):
    name = "KEY=VALUE"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        key, equals, text = str(value).partition("=")
        return (key, text) if key and equals else self.fail("must be KEY=VALUE", param, ctx)


class _Path(click.Path):
    """A script's unset variable must not come to mean the current folder."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("is empty. Give a value, or leave it out.", param, ctx)
        return super().convert(value, param, ctx)


DURATION = _Duration()
_FILE = _Path(dir_okay=False, path_type=Path)


def combined(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


config_option = click.option(
    "-c",
    "--config",
    type=_FILE,
    help="The config file.  [default: $RECONCILER_CONFIG, then /etc/reconciler/config.yaml]",
)
namespace_option = click.option("-n", "--namespace", help="For objects that name none.")
inventory_option = click.option(
    "--inventory", type=_FILE, help="The Ansible inventory to write: FILE.yaml or FILE.json."
)
verbose_option = click.option("-v", "--verbose", count=True, help="Say more.")
state_dir_option = click.option(
    "--state-dir",
    type=_Path(file_okay=False, path_type=Path),
    envvar="RECONCILER_STATE_DIR",
    help="For caches.  [default: the user's cache folder]",
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")

cluster_options = combined(
    click.option("--kubeconfig", type=_FILE, help="[default: as kubectl finds it]"),
    click.option("--context", help="The kubeconfig's context."),
    click.option("--server", help="The API server's address, in place of the kubeconfig's."),
    click.option("--cluster", help="Only this one of the config's clusters."),
    click.option(
        "--record-namespace", help="Where records are kept.  [default: reconciler-system]"
    ),
)

template_options = combined(
    click.option("--var", type=_Pair(), multiple=True, help="A Jinja variable."),
    click.option("-p", "--param", type=_Pair(), multiple=True, help="A Template parameter."),
    click.option("--vault-password-file", type=_FILE, help="For Ansible Vault files."),
)

source_options = combined(
    click.argument("source", required=False),
    config_option,
    click.option("--ref", help="A branch, tag or commit.  [default: the remote's HEAD]"),
    click.option("--path", multiple=True, help="A folder or file in the repo; may be repeated."),
    click.option("--app", multiple=True, help="The app's name; with a config, only this app."),
    namespace_option,
    template_options,
    click.option(
        "--expand",
        metavar="flux,argocd",
        multiple=True,
        help="Run these tools' objects as child apps, in place of applying them.",
    ),
    click.option(
        "--override-source",
        type=_Pair(),
        metavar="URL=FOLDER",
        multiple=True,
        help="Where a child app names URL, read this folder, or a mirror's URL.",
    ),
    state_dir_option,
)

pass_options = combined(
    source_options,
    cluster_options,
    inventory_option,
    click.option("--no-wait", is_flag=True, help="Do not wait for health."),
    click.option("--timeout", type=DURATION, help="For each wait.  [default: 120s]"),
    click.option("--no-strict", is_flag=True, help="Leave out unknown fields, with a warning."),
    click.option("--adopt", is_flag=True, help="Take over objects that another tool manages."),
    verbose_option,
)


operating_options = combined(config_option, cluster_options, state_dir_option)


def app_argument(*, required: bool) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """APP, which can also be given as `--app`, the way that `plan` and `sync` take it."""

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        @click.argument("app", required=False, metavar="APP" if required else "[APP]")
        @click.option("--app", "by_flag", metavar="APP", help="The same as APP.")
        @functools.wraps(command)
        def with_app(app: str | None, by_flag: str | None, **rest: Any) -> int:
            if (
                by_flag and app and rest.get("revision", "") is None
            ):  # `rollback --app APP REVISION`
                app, rest["revision"] = None, app
            given = [name for name in (app, by_flag) if name is not None]
            if len(given) > 1 or "" in given or (required and not given):
                raise click.UsageError("Name one app, either as APP or with --app.")
            return command(app=app or by_flag, **rest)

        if required:
            return with_app
        narrowing = click.option("-n", "--namespace", help="Without APP, this namespace's apps.")
        return narrowing(with_app)

    return decorate


def output_option(*formats: str) -> Callable[[_Command], _Command]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("-o", "--output", type=choice, default=formats[0], show_default=True)


@click.command()
@pass_options
@click.option("--interval")
@click.option("--listen")
def _common() -> None:
    """Never run: its options are those that a script may give to every command alike."""


# A command that changes the cluster must not pass over a flag that seems to narrow what it does.
_WOULD_MISLEAD = {
    **dict.fromkeys(("approve", "pause", "resume", "rollback"), ("ref", "path")),
    **dict.fromkeys(("remove", "forget"), ("ref", "path")),
    **dict.fromkeys(("get", "delete", "stop"), ("ref", "path", "app")),
}
# These take only -v. With --kubeconfig, `demo` would seem to use that cluster.
_SETTING_UP = ("demo", "init", "sandbox", "up", "down", "schema", "completion")


def accept_common_flags(command: click.Command) -> None:
    """Those that it has no use for are taken without effect, and left out of its help."""
    own = {flag for param in command.params for flag in param.opts}
    refused = _WOULD_MISLEAD.get(command.name or "", ())
    for option in _common.params:
        fits = option.name == "verbose" or command.name not in _SETTING_UP
        wanted = fits and option.name not in refused and own.isdisjoint(option.opts)
        if wanted and isinstance(option, click.Option):
            names = [*option.opts, f"unused_{option.name}"]
            bare = option.is_flag or option.count
            command.params.append(click.Option(names, count=bare, hidden=True, expose_value=False))
    for below in command.commands.values() if isinstance(command, click.Group) else ():
        accept_common_flags(below)
