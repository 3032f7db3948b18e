"""Checks of this machine: programs, folders, and the secrets that only the daemon reads."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from reconciler.doctor.findings import Finding
from reconciler.model.errors import Problem
from reconciler.settings.repo_url import SCHEME, is_url
from reconciler.settings.schema import App, Config

_PROGRAMS = ("git", "ssh", "ssh-keygen", "gpg", "kustomize", "helm", "sops")


def check_programs(apps: list[App]) -> Finding:
    """Whether kustomize, helm or sops is needed shows when an app is rendered."""
    needed = {program for app in apps for program in _programs_for(app)}
    absent = [program for program in _PROGRAMS if not shutil.which(program)]
    errors = tuple(
        Problem(f"the program {program} is needed and is not on PATH", remedy="Install it.")
        for program in absent
        if program in needed
    )
    summary = f"found {', '.join(p for p in _PROGRAMS if p not in absent) or 'none'}"
    return Finding("programs", summary + (f"; no {', '.join(absent)}" if absent else ""), errors)


def _programs_for(app: App) -> Iterator[str]:
    if is_url(app.repo) or app.ref:
        yield "git"
    scheme = SCHEME.match(app.repo)
    if is_url(app.repo) and (not scheme or "ssh" in scheme[1].lower()):
        yield "ssh"
    if app.git.allowed_signers_file:
        yield "ssh-keygen"
    if app.git.gpg_keys_file:
        yield "gpg"


def check_files(config: Config, state_dir: Path) -> Finding:
    errors = [*_unwritable(state_dir, "the cache", "--state-dir"), *_missing_secrets(config)]
    summary = f"{state_dir} can hold the cache"
    if inventory := config.inventory.path:
        summary += f", and {inventory.parent} the inventory"
        errors += _unwritable(inventory.parent, "the inventory", "inventory.path")
    return Finding("files", summary, tuple(errors))


def _unwritable(folder: Path, what: str, setting: str) -> Iterator[Problem]:
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()):
        message = f"cannot write {what}: {nearest} is not a folder that this user may write to"
        yield Problem(message, remedy=f"Change its permissions, or {setting}.")


def _missing_secrets(config: Config) -> Iterator[Problem]:
    places = [("notifications.url", n.url_file, n.url_env) for n in config.notifications]
    if config.webhook:
        places.append(("webhook.secret", config.webhook.secret_file, config.webhook.secret_env))
    if config.page:
        places.append(("page.token", config.page.token_file, config.page.token_env))
    for key, file, variable in places:
        if file and not (os.access(file, os.R_OK) and file.is_file()):
            yield Problem(f"{key}_file: cannot read {file}", remedy="Check its path and owner.")
        # The variable is not quoted: people put the secret itself there by mistake.
        if variable and not os.environ.get(variable):
            yield Problem(f"{key}_env: the variable that it names is not set", remedy="Set it.")
