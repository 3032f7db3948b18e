"""Flags and a config file, to one Config. A flag wins over the file."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import click
import platformdirs

from reconciler.cli.options import LOCAL_CONFIG, Flags
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.settings.placement import chosen_slots
from reconciler.settings.repo_url import check_ref, check_url, is_url
from reconciler.settings.schema import AD_HOC, App, Cluster, Config, Git, Only, Peer
from reconciler.source.identity import checkout_top, locate

_DEFAULT_CONFIG = Path("/etc/reconciler/config.yaml")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Setup:
    config: Config
    state_dir: Path
    file: Path | None


def config_file(flags: Flags) -> Path | None:
    """A SOURCE needs no config, and is given none by surprise."""
    if flags.config or flags.source:
        return flags.config
    if named := os.environ.get("RECONCILER_CONFIG"):
        return Path(named)
    return _DEFAULT_CONFIG if _DEFAULT_CONFIG.exists() else None


def configure(flags: Flags, *, need_apps: bool = True, dry_run: bool = False) -> Setup:
    _check(flags)
    config = Config()
    if file := config_file(flags):
        from reconciler.settings.load import load_config

        config = load_config(file)
    apps, chosen = _apps(config, flags, dry_run)
    if need_apps and not file and not apps:
        # A checkout's own config is never picked up unasked: it names clusters and key files.
        hint = f" Did you mean -c {LOCAL_CONFIG}?" if Path(LOCAL_CONFIG).is_file() else ""
        raise click.UsageError(
            f"Give a SOURCE (a Git URL or a folder), or a config file with -c.{hint}"
        )
    apps = {name: _overridden(app, flags) if name in chosen else app for name, app in apps.items()}
    config = replace(
        config,
        apps=apps,
        only=Only(frozenset(chosen) if len(chosen) < len(apps) else None, flags.cluster),
        clusters=_clusters(config, flags),
        inventory=replace(config.inventory, **_given(path=flags.inventory)),
        schedule=None if flags.interval else config.schedule,
        **_given(
            interval=flags.interval, listen=flags.listen, record_namespace=flags.record_namespace
        ),
    )
    if config.inventory.path:
        from reconciler.inventory.file import format_of

        format_of(config.inventory.path)  # Now, and not after the cluster has been changed.
    if need_apps and flags.cluster and apps and not chosen_slots(config):
        remedy = "Check --app and --cluster against each app's `cluster`."
        raise ReconcilerError(f"no chosen app goes to cluster {flags.cluster}", remedy=remedy)
    default_dir = os.environ.get("RECONCILER_CACHE_DIR") or platformdirs.user_cache_dir(
        "reconciler"
    )
    state_dir = flags.state_dir or config.state_dir or Path(default_dir, "state")
    return Setup(config, state_dir, file)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def _check(flags: Flags) -> None:
    # A script's unset variable must not come to mean the default branch, cluster or whole repo.
    for flag, values in {
        "SOURCE": [flags.source],
        "--ref": [flags.ref],
        "--path": flags.path,
        "--cluster": [flags.cluster],
        "--context": [flags.context],
        "--server": [flags.server],
    }.items():
        if "" in values:
            raise click.BadParameter("is empty. Give a value, or leave it out.", param_hint=flag)
    for flag, name in (("-n", flags.namespace), ("--record-namespace", flags.record_namespace)):
        if name is not None and not _DNS_LABEL.fullmatch(name):
            raise click.BadParameter("takes lower-case letters, digits and '-'", param_hint=flag)
    if flags.ref:
        _checked("--ref", check_ref, flags.ref)


def _checked(flag: str, check: Callable[[str], object], value: str) -> None:
    try:
        check(value)
    except ValueError as error:
        raise click.BadParameter(" ".join(map(str, error.args)), param_hint=flag) from None


def _clusters(config: Config, flags: Flags) -> dict[str, Cluster]:
    """The default cluster has the empty name, and is there when it is asked for or needed."""
    clusters = dict(config.clusters)
    if flags.cluster and flags.cluster not in clusters:
        remedy = suggest(flags.cluster, list(clusters))
        raise ReconcilerError(f"the config has no cluster {flags.cluster!r}", remedy=remedy)
    given = _given(kubeconfig=flags.kubeconfig, context=flags.context, host=flags.server)
    if given and flags.cluster:
        raise click.UsageError(
            "--cluster chooses one of the config's clusters, so it cannot go with --kubeconfig, "
            "--context or --server."
        )
    if given and any(app.cluster for app in config.apps.values()):
        raise click.UsageError(
            "The config names its apps' clusters, so --kubeconfig, --context and --server would "
            "not apply to them. Choose among them with --cluster."
        )
    return {"": Cluster(**given)} if given or not clusters else clusters


def _apps(config: Config, flags: Flags, dry_run: bool) -> tuple[dict[str, App], tuple[str, ...]]:
    if flags.source and not config.apps:
        return {AD_HOC: _ad_hoc_app(flags.source, flags)}, (AD_HOC,)
    if flags.path:
        raise click.UsageError("--path is for a SOURCE alone; a configured app has its own path.")
    apps = dict(config.apps)
    chosen = list(apps)
    if flags.source:
        from_source = _from_source(apps, flags.source, flags.ref, dry_run)
        apps, chosen = apps | from_source, list(from_source)
    for name in flags.app:
        if name not in chosen:
            raise ReconcilerError(f"the config has no app {name!r}", remedy=suggest(name, chosen))
    return apps, flags.app or tuple(chosen)


def _ad_hoc_app(source: str, flags: Flags) -> App:
    from reconciler.settings.checks import check_app_name

    if len(flags.app) > 1:
        raise click.UsageError("A SOURCE is one app, so --app can be given only once.")
    for name in flags.app:
        _checked("--app", check_app_name, name)
    repo, prefix = _repo_and_prefix(source)
    paths = tuple(posixpath.join(prefix, path.lstrip("/")) for path in flags.path)
    cluster = (flags.cluster,) if flags.cluster else ()
    name = flags.app[0] if flags.app else ""
    return App(
        name, repo, git=_git_from_environment(), path=paths or (prefix or ".",), cluster=cluster
    )


def _repo_and_prefix(source: str) -> tuple[str, str]:
    """A folder in a checkout is a path in that repo, so it may use the repo's other files."""
    if is_url(source):
        _checked("SOURCE", check_url, source)
        return source, ""
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise ReconcilerError(f"{source} does not exist", remedy="Give a Git URL or a folder.")
    folder = path if path.is_dir() else path.parent
    root = checkout_top(folder) or folder
    return str(root), "/".join(path.relative_to(root).parts)


def _git_from_environment() -> Git:
    def file(name: str) -> Path | None:
        value = os.environ.get(f"RECONCILER_GIT_{name}_FILE")
        return Path(value).absolute() if value else None

    return Git(
        username=os.environ.get("RECONCILER_GIT_USERNAME") or Git.username,
        token_env="RECONCILER_GIT_TOKEN" if os.environ.get("RECONCILER_GIT_TOKEN") else None,
        token_file=file("TOKEN"),
        ca_file=file("CA"),
        ssh_key_file=file("SSH_KEY"),
        known_hosts_file=file("KNOWN_HOSTS"),
    )


def _from_source(
    apps: dict[str, App], source: str, ref: str | None, dry_run: bool
) -> dict[str, App]:
    """The configured apps of that repo, read from it: for a pull request's checkout."""
    root, _ = _repo_and_prefix(source)
    repo = locate(root).repo
    found = {}
    for name, app in apps.items():
        if app.repo and (place := locate(app.repo)).repo == repo:
            unsigned = replace(app.git, allowed_signers_file=None, gpg_keys_file=None)
            address = root if is_url(root) else str(Path(root, place.prefix))
            ref_here = ref or (app.ref if is_url(root) else None)
            found[name] = replace(
                app, repo=address, ref=ref_here, git=unsigned if dry_run else app.git
            )
    if not found:
        remedy = "Check the checkout's origin against each app's repo."
        raise ReconcilerError(f"no app in the config comes from {repo}", remedy=remedy)
    return found


def _peers(flags: Flags) -> tuple[str, ...]:
    known = list(get_args(Peer))
    words = [word.strip().lower() for text in flags.expand for word in text.split(",")]
    if odd := [word for word in words if word not in known]:
        message = f"{odd[0]!r} is not known. {suggest(odd[0], known)}"
        raise click.BadParameter(message, param_hint="--expand")
    return tuple(dict.fromkeys(words))


def _source_overrides(flags: Flags) -> dict[str, str]:
    overrides = {}
    for url, place in flags.override_source:
        folder = Path(place).expanduser().resolve()
        if not is_url(url) or not (is_url(place) or (place and folder.is_dir())):
            message = "takes a URL, '=', and a folder that exists or another URL"
            raise click.BadParameter(message, param_hint="--override-source")
        overrides[url] = place if is_url(place) else str(folder)
    return overrides


def _overridden(app: App, flags: Flags) -> App:
    return replace(
        app,
        vars={**app.vars, **dict(flags.var)},
        parameters={**app.parameters, **dict(flags.param)},
        validate=replace(app.validate, strict=app.validate.strict and not flags.no_strict),
        wait=app.wait and not flags.no_wait,
        **_given(
            ref=flags.ref,
            namespace=flags.namespace,
            adopt=flags.adopt,
            expand=_peers(flags),
            source_overrides=_source_overrides(flags),
            wait_timeout=flags.timeout,
            record_namespace=flags.record_namespace,
            vault_password_file=flags.vault_password_file and flags.vault_password_file.absolute(),
        ),
    )
